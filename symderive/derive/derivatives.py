"""Gradients, Hessians, Jacobians and Taylor expansions, with their steps."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, combinations_with_replacement, product
from math import factorial, prod

import sympy
from sympy import Add, Basic, Expr, ImmutableDenseNDimArray, Mul, NDimArray, Symbol

from symderive.calculus.symbolic.derivative import axes_of, differentiate, with_deltas
from symderive.calculus.symbolic.sums import simplify_sums
from symderive.core.arrays import Element, Partial, Tabulated, Total, parts, substitute
from symderive.core.claims import Claim, Step
from symderive.core.contractions import has_arrays, indices_in, is_index, symbols_in
from symderive.core.errors import InputError, LimitError, Unsupported
from symderive.core.limits import TAYLOR_ORDER, TAYLOR_TERMS
from symderive.core.naming import index_for
from symderive.core.printing import to_text
from symderive.core.problem import Problem
from symderive.core.scope import Declaration, Scope

By = Sequence[Expr] | None
_UNDEFINED = (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.I)


def gradient(problem: Problem, by: By = None) -> Problem | dict[str, Problem]:
    """The first derivatives of a scalar, by every variable unless `by` names some.

    Scalar variables give one list, and a single array variable gives an array of its own shape.
    Anything else gives a dict by name.
    """
    _require_scalar(problem, "gradient")
    return jacobian(problem, by)


def jacobian(problem: Problem, by: By = None) -> Problem | dict[str, Problem]:
    """The first derivatives of every entry. The variables run along the last axes."""
    variables = _variables(problem.scope, by)
    if not isinstance(problem.expr, Tabulated) and _all_scalar(variables, problem.scope):
        entries = [_entry(each, problem, v) for each in _entries(problem.expr) for v in variables]
        return _gathered(problem, entries, (*getattr(problem.expr, "shape", ()), len(variables)))
    blocks = {_name(each): derivative(problem, each) for each in variables}
    return blocks if len(blocks) > 1 else blocks.popitem()[1]


def hessian(problem: Problem, by: By = None) -> Problem | dict[tuple[str, str], Problem]:
    """The second derivatives of a scalar: one matrix, or a dict of blocks by pair of names."""
    _require_scalar(problem, "Hessian")
    variables = _variables(problem.scope, by)
    if not _all_scalar(variables, problem.scope):
        pairs = product(variables, repeat=2)
        blocks = {(_name(a), _name(b)): derivative(problem, a, b) for a, b in pairs}
        return blocks if len(blocks) > 1 else blocks.popitem()[1]
    first = [_entry(problem.expr, problem, each) for each in variables]
    second: dict[tuple[int, int], tuple[Expr, list[Step]]] = {}
    for row, column in combinations_with_replacement(range(len(variables)), 2):
        a, b = variables[row], variables[column]
        slope = differentiate(first[row][0], b, scope=problem.scope)
        claim = Claim(Partial(problem.expr, a, b), slope, problem.scope, "=", problem.conditions)
        reason = f"Differentiate the derivative in {_name(a)} with respect to {_name(b)}"
        second[column, row] = slope, []
        second[row, column] = slope, [Step(reason, claim)]
    start = replace(problem, steps=(*problem.steps, *(s for _, steps in first for s in steps)))
    return _gathered(start, [second[place] for place in sorted(second)], (len(variables),) * 2)


def derivative(problem: Problem, *by: Expr) -> Problem:
    """The derivative by each of `by` in turn. An array variable adds its axes to the result."""
    expr, scope = problem.expr, problem.scope
    variables = _with_indices(_variables(scope, by), expr, scope)
    if isinstance(expr, NDimArray):
        if not _all_scalar(variables, scope):
            raise Unsupported(
                "A list of formulas has no single derivative by an array. Take one entry at a time."
            )
        entries = [_entry(each, problem, *variables) for each in _entries(expr)]
        return _gathered(problem, entries, expr.shape)
    result, steps = _entry(expr, problem, *variables)
    return replace(problem, expr=result, steps=(*problem.steps, *steps))


def _entry(expr: Expr, problem: Problem, *by: Expr) -> tuple[Expr, list[Step]]:
    """One derivative, and the steps to it."""
    scope = problem.scope
    body, axes = (expr.body, list(expr.axes)) if isinstance(expr, Tabulated) else (expr, [])
    steps = []
    for count, variable in enumerate(by, 1):
        axes += [axis for axis in axes_of(variable, scope) if axis not in axes]
        slope = differentiate(body, *by[:count], scope=scope)
        lines = [Partial(body, *by[:count]), slope]
        reasons = [f"Differentiate{' again' * (count > 1)} with respect to {_name(variable)}"]
        if count == 1 and (middle := _halfway(body, variable, slope, scope)):
            lines.insert(1, middle[0])
            reasons = [reasons[0] + middle[1], middle[2]]
        lines = [Tabulated(line, *axes) if axes else line for line in lines]
        for reason, left, right in zip(reasons, lines, lines[1:], strict=False):
            steps.append(Step(reason, Claim(left, right, scope, "=", problem.conditions)))
    return lines[-1], steps


def _halfway(body: Expr, variable: Expr, slope: Expr, scope: Scope) -> tuple[Expr, str, str] | None:
    """The line that a textbook would show before the result, with the reasons on either side."""
    name = variable.array if isinstance(variable, Element) else variable
    terms = [term for term in Add.make_args(body) if name in symbols_in(term)]
    if len(terms) > 1:
        line = Add(*(Partial(term, variable) for term in terms))
        return line, ", term by term", "Apply the product and chain rules to each term"
    if not has_arrays(body):
        return None
    line, axes = with_deltas(body, variable, scope), axes_of(variable, scope)
    if len({to_text(Tabulated(e, *axes) if axes else e, scope) for e in (line, slope)}) > 1:
        fixed = line.has(sympy.KroneckerDelta)
        return line, ", by the chain rule", "Sum out the deltas" if fixed else "Collect the sums"
    return None


def _gathered(
    problem: Problem, entries: list[tuple[Expr, list[Step]]], shape: tuple[int, ...]
) -> Problem:
    array = ImmutableDenseNDimArray([value for value, _ in entries], shape)
    steps = (step for _, found in entries for step in found)
    return replace(problem, expr=array, steps=(*problem.steps, *steps))


def _entries(expr: Basic) -> list[Expr]:
    return sympy.flatten(expr) if isinstance(expr, NDimArray) else [expr]


def _require_scalar(problem: Problem, wanted: str) -> None:
    if isinstance(problem.expr, Tabulated | NDimArray):
        raise InputError(
            f"The {wanted} is that of a scalar, and this formula is an array.", "Use .jacobian()."
        )


def _variables(scope: Scope, by: By) -> list[Expr]:
    chosen = list(by or (each.symbol for each in scope.variables if not each.integer))
    if not chosen:
        raise InputError(
            "There is no continuous variable to differentiate by.", "Declare one in `over`."
        )
    return chosen


def _name(variable: Expr) -> str:
    whole = isinstance(variable, Element) and all(map(is_index, variable.indices))
    return to_text(variable.array if whole else variable)


def _all_scalar(variables: Iterable[Expr], scope: Scope) -> bool:
    return not any(indices_in(each) for each in _with_indices(variables, sympy.S.Zero, scope))


def _with_indices(variables: Iterable[Expr], expr: Basic, scope: Scope) -> list[Expr]:
    """Each whole array as its typical element, in indices that are not yet in use."""
    variables = list(variables)
    taken = {each.name for part in (expr, *variables) for each in symbols_in(part)}
    taken |= {each.name for each in expr.bound} if isinstance(expr, Tabulated) else set()
    elements = []
    for variable in variables:
        declared = scope.get(variable.name) if isinstance(variable, Symbol) else None
        indices = []
        for axis in declared.axes if declared else ():
            own = axis.index.name not in taken
            indices.append(axis.index if own else index_for(axis.size, scope, taken))
            taken.add(indices[-1].name)
        elements.append(Element(variable, *indices) if indices else variable)
    return elements


def taylor(problem: Problem, at: Mapping[str, Expr], order: int = 2) -> Problem:
    """The Taylor polynomial in the variables that `at` names, up to total degree `order`.

    An array is expanded about one number for every entry, or about the array that a symbol names.
    """
    _require_scalar(problem, "Taylor expansion")
    if not isinstance(order, int) or order < 0:
        raise InputError(f"The order must be a whole number, not {order!r}.", "Try order=2.")
    if order > TAYLOR_ORDER or math.comb(order + len(at), order) > TAYLOR_TERMS:
        cause = f"A Taylor polynomial may have order {TAYLOR_ORDER} and {TAYLOR_TERMS:,} terms."
        raise LimitError(cause, "Lower the order, or expand in fewer variables.")
    centres = {problem.scope.variable(name): sympy.S(value) for name, value in at.items()}
    scope = _with_centres(problem.scope, centres)
    point = _Point(centres, scope)
    point.require_smooth(problem.expr)
    terms, steps = [point.value(problem.expr)], list(problem.steps)
    slopes: dict[tuple[Expr, ...], Expr] = {(): problem.expr}
    for degree in range(1, order + 1):
        for names in combinations_with_replacement([each.symbol for each in centres], degree):
            by = _with_indices(names, problem.expr, scope)
            if any(map(indices_in, by)):
                slope = differentiate(problem.expr, *by, scope=scope)
            else:
                slope = slopes[names] = differentiate(slopes[names[:-1]], by[-1], scope=scope)
            axes = [axis for each in by for axis in axes_of(each, scope)]
            sides = (
                Tabulated(s, *axes) if axes else s for s in (Partial(problem.expr, *by), slope)
            )
            reason = f"Differentiate with respect to {', '.join(map(_name, by))}"
            left, right = sides
            steps.append(Step(reason, Claim(left, right, scope, "=", problem.conditions)))
            weight = point.value(slope) / prod(map(factorial, Counter(names).values()))
            terms.append(Total.over(_kept(weight, [v - point.value(v) for v in by]), *axes))
    expansion = simplify_sums(Add(*terms), scope)
    return replace(problem, expr=expansion, scope=scope, steps=tuple(steps))


def _kept(weight: Expr, offsets: list[Expr]) -> Expr:
    """The product, with 2 (x - 1) left as it is."""
    if weight.is_Number and weight not in (0, 1) and len(offsets) == 1 and offsets[0].is_Add:
        return Mul(weight, offsets[0], evaluate=False)
    return Mul(weight, *offsets)


def _with_centres(scope: Scope, centres: Mapping[Declaration, Expr]) -> Scope:
    """The scope, with any new name in the point of expansion as a parameter."""
    added = {}
    for declared, centre in centres.items():
        for each in symbols_in(centre):
            if scope.get(each.name) is None and not each.is_integer:
                like = replace(declared, name=each.name, written=None)
                added[each.name] = like if each == centre else Declaration(each.name)
    return replace(scope, parameters=(*scope.parameters, *added.values()))


class _Point:
    def __init__(self, centres: Mapping[Declaration, Expr], scope: Scope) -> None:
        self.centres = {declared.symbol: centre for declared, centre in centres.items()}
        self.scope = scope
        self.text = ", ".join(f"{name} = {to_text(value)}" for name, value in self.centres.items())

    def value(self, expr: Expr) -> Expr:
        values = dict(self.centres)
        for part in parts(expr):
            if isinstance(part, Element) and part.array in self.centres:
                centre = self.centres[part.array]
                declared = self.scope.get(centre.name) if centre.is_Symbol else None
                values[part] = (
                    Element(centre, *part.indices) if declared and declared.axes else centre
                )
        found = expr.xreplace(values) if has_arrays(expr) else substitute(expr, values)
        if not isinstance(found, sympy.Integral) and found.has(*_UNDEFINED):
            raise InputError(
                f"{to_text(expr)} has no finite real value at {self.text}.",
                "Expand about a point where the formula is smooth.",
            )
        return found

    def require_smooth(self, expr: Expr) -> None:
        for part in parts(expr):
            if isinstance(part, sympy.Abs | sympy.sign):
                gaps = list(part.args)
            elif isinstance(part, sympy.Max | sympy.Min | sympy.Rel):
                gaps = [a - b for a, b in combinations(part.args, 2)]
            elif isinstance(part, sympy.floor | sympy.ceiling | sympy.Mod):
                gaps = [sympy.Mod(*(*part.args, 1)[:2])]
            else:
                continue
            if any(gap != 0 and self.value(gap) == 0 for gap in gaps):
                raise InputError(
                    f"{to_text(part)} has a kink or a jump at {self.text}.",
                    "Expand about a point where the formula is smooth.",
                )
