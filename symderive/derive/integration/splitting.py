"""Rules that cut a task into several: at kinks, by terms, and about a centre."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import sympy
from sympy import Expr, Mul, S, oo

from symderive.core.arrays import parts
from symderive.core.rational import TooLarge, factors, is_zero
from symderive.core.signs import is_integer, is_nonnegative, side
from symderive.derive.conditions import all_of, assuming, decided, inequality
from symderive.derive.expansion import ONE, Terms, multiplied, written
from symderive.derive.integration.task import Integrated, Solver, Task
from symderive.derive.solving import zeros
from symderive.derive.tidy import settled


def _switches(task: Task) -> Iterator[Expr]:
    """The expressions at whose change of sign the integrand changes its formula."""
    for part in parts(task.integrand):
        if not (part.args and task.expander.varies(part)):
            continue
        if isinstance(part, sympy.Abs | sympy.sign):
            yield part.args[0]
        elif isinstance(part, sympy.Max | sympy.Min):
            yield from (a - b for a, b in combinations(part.args, 2))
        elif part.is_Relational:
            yield part.lhs - part.rhs
        elif part.is_Pow and not part.exp.is_Integer and not task.expander.varies(part.exp):
            yield from (base for base, power in factors(part.base)[1] if power % 2 == 0)


def _kinks(task: Task) -> Iterator[Expr]:
    for switch in _switches(task):
        # Among integers, a case may differ at the one point where its switch vanishes.
        if task.support.integer or not side(switch, task.inside):
            yield from zeros(switch, task.support, task.inside) or ()


def at_kinks(task: Task, solve: Solver) -> Integrated | None:
    """Split the range where an absolute value, an extreme or a case switches."""
    plain = settled(task.integrand, task.inside)
    if plain != task.integrand:
        reason = "In this range only one case occurs"
        return task.by_pieces(reason, [(S.One, task.of(plain))], solve)
    points = list(dict.fromkeys(_kinks(task)))
    for first, second in combinations(points, 2):
        if not side(second - first, task.scope):
            return _by_cases(task, second - first, solve)
    for point in points:
        if task.support.integer and not is_integer(point, task.scope):
            point = sympy.floor(point)
        ends = ((task.lower, 1), (task.upper, -1))
        gaps = [way * (point - end) for end, way in ends if not end.is_infinite]
        inside = [decided(inequality(gap, not task.support.integer), task.scope) for gap in gaps]
        if False in inside or task.lower == task.upper:
            continue
        open_gaps = [gap for gap in gaps if not is_nonnegative(gap, task.scope)]
        if open_gaps:
            return _by_cases(task, _plain_gap(open_gaps[0]), solve)
        pieces = [(S.One, piece) for piece in _cut(task, point)]
        return task.by_pieces(f"Split the range at {task.x} = {point}", pieces, solve)
    return None


def _plain_gap(gap: Expr) -> Expr:
    """Where an end is itself an extreme, which of its arguments it is must be settled first."""
    for part in parts(gap):
        if isinstance(part, sympy.Max | sympy.Min):
            return part.args[0] - part.args[1]
    return gap


def _cut(task: Task, point: Expr) -> Iterator[Task]:
    ranges = [(task.lower, point), (point, task.upper)]
    if task.support.integer:
        ranges = [(task.lower, point - 1), (point, point), (point + 1, task.upper)]
    for lower, upper in ranges:
        if upper - lower != -1 or not task.support.integer:
            piece = task.of(task.integrand, lower=lower, upper=upper)
            yield replace(piece, integrand=settled(task.integrand, piece.inside))


def _by_cases(task: Task, gap: Expr, solve: Solver) -> Integrated | None:
    """A kink may fall on either side of an end or of another kink, so there are two cases."""
    cases = inequality(gap, strict=False), inequality(-gap)
    results = []
    for case in cases:
        scope = assuming(task.scope, case)
        lower, upper = (settled(end, scope) for end in (task.lower, task.upper))
        narrower = replace(task.of(task.integrand, lower=lower, upper=upper), scope=scope)
        if (found := solve(narrower)) is None:
            return None
        results.append(found)
    conditions = all_of((each.conditions for each in results), task.scope)
    steps = [step for each in results for step in each.steps]
    above, below = (each.value for each in results)
    return task.result("Gather the cases", _gathered(gap, above, below), conditions, steps)


def _gathered(gap: Expr, above: Expr, below: Expr) -> Expr:
    """One formula in |gap| where the two cases mirror each other, and else a flat list of cases."""
    for name in sorted(gap.free_symbols, key=str):
        if (slope := gap.diff(name)).is_Rational and slope != 0:
            rest = name - gap / slope
            mirrored = above.xreplace({name: rest - gap / slope})
            if is_zero(mirrored.expand() - below.expand()):
                return above.xreplace({name: rest + abs(gap) / slope})
    if isinstance(above, sympy.Piecewise):
        return sympy.Piecewise((below, inequality(-gap)), *above.args)
    others = below.args if isinstance(below, sympy.Piecewise) else [(below, True)]
    return sympy.Piecewise((above, inequality(gap, strict=False)), *others)


def by_terms(task: Task, solve: Solver) -> Integrated | None:
    """Multiply out the factors that are sums, and integrate term by term."""
    sums = [each for each in Mul.make_args(task.integrand) if _is_sum(each, task)]
    # A factor that vanishes at an end belongs to the kernel, as 1 - x does to a Beta's.
    ends = [end for end in (task.lower, task.upper) if not end.is_infinite]
    inner = [each for each in sums if not any(_is_linear_at(each, end, task) for end in ends)]
    for chosen in dict.fromkeys((tuple(inner), tuple(sums))):
        rest = Mul(*(each for each in Mul.make_args(task.integrand) if each not in chosen))
        terms = _multiplied_out(chosen, task)
        if len(terms) > 1:
            pieces = [
                (weight, task.of(written(key, task.x) * rest)) for key, weight in terms.items()
            ]
            return task.by_pieces("Multiply out, and take the terms one by one", pieces, solve)
    return None


def _multiplied_out(sums: tuple[Expr, ...], task: Task) -> Terms:
    terms: Terms = {ONE: S.One}
    try:
        for factor in sums:
            terms = multiplied(terms, task.expander.terms(factor))
    except TooLarge:
        return {}
    return terms


def _is_sum(factor: Expr, task: Task) -> bool:
    base, power = factor.as_base_exp()
    hides_a_sum = isinstance(base, sympy.cosh | sympy.sinh | sympy.log)
    whole = power.is_Integer and power > 0
    return bool(whole and (base.is_Add or hides_a_sum) and task.expander.varies(base))


def _is_linear_at(factor: Expr, end: Expr, task: Task) -> bool:
    line = task.expander.polynomial(factor.as_base_exp()[0])
    return bool(line and len(line) == 2 and (line[0] + line[1] * end).expand() == 0)


def about_the_centre(task: Task, solve: Solver) -> Integrated | None:
    """Fold a range onto one side of the kernel's centre, where its square can be the variable."""
    if task.support.integer:
        return None
    x, centre = task.x, _centre(task)
    ends = [(-1, task.lower), (1, task.upper)]
    reaches = [(way, oo if end.is_infinite else way * (end - centre)) for way, end in ends]
    if any(reach == 0 or not is_nonnegative(reach, task.scope) for _, reach in reaches):
        return None
    pieces = [
        (S.One, task.of(task.at(centre + way * x), lower=S.Zero, upper=reach))
        for way, reach in reaches
    ]
    return task.by_pieces(f"Split at {x} = {centre}, and measure from there", pieces, solve)


def _centre(task: Task) -> Expr:
    for part in parts(task.integrand):
        if part.is_Pow and not (part.exp.is_Integer and part.exp > 0) and part.base.is_Add:
            rows = task.expander.polynomial(part.base)
            if rows and len(rows) == 3:
                return -rows[1] / rows[2] / 2
    for part in parts(task.integrand):
        if isinstance(part, sympy.exp):
            rows = task.expander.polynomial(part.args[0])
            if rows and len(rows) > 3:
                return -rows[-2] / rows[-1] / (len(rows) - 1)
    return S.Zero
