"""The support solved for one variable: its own range, and what is left for the others."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import sympy
from sympy import Basic, Expr, Mul, S

from symderive.core.arrays import Indicator
from symderive.core.errors import InputError
from symderive.core.inequalities import Margin
from symderive.core.logs import as_gammas
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import bound_margins, is_integer, is_nonnegative, is_positive, margins
from symderive.derive.conditions import assuming, decided, inequality
from symderive.derive.solving import solve_positive
from symderive.derive.tidy import extreme


class Solved(NamedTuple):
    """`density` is in the variable of `support`, whose bounds mention only names in `rest`.

    What could not be solved for is an Indicator in `density`. `needs` are the facts about the
    parameters without which the density's own indicators would leave nothing.
    """

    density: Expr
    support: Declaration
    rest: Scope
    needs: tuple[Basic, ...] = ()


def including(scope: Scope, variable: Declaration) -> Scope:
    return replace(scope, variables=(*scope.variables, variable))


def solved_for(name: str, density: Expr, scope: Scope) -> Solved:
    """Turn the bounds that mention a variable into bounds on it, as 0 < x < y gives y > x."""
    variable = scope.variable(name)
    uncut, cuts = _without_cuts(density, variable, scope)
    rest, stated = _without(variable, scope)
    declared = _solved(density, variable, rest, stated)
    if not cuts:
        return declared
    try:
        found = _solved(uncut, variable, rest, stated + cuts)
    except InputError:
        return declared._replace(density=S.Zero)
    return found._replace(needs=tuple(f for f in found.rest.facts if f not in declared.rest.facts))


def _solved(density: Expr, variable: Declaration, rest: Scope, stated: list[Margin]) -> Solved:
    if not stated and not (variable.lower.free_symbols or variable.upper.free_symbols):
        return Solved(density, variable, rest)
    ends: dict[int, list[Margin]] = {1: [], -1: []}
    for way, end, closed in _ends(variable):
        ends[way] += [Margin(each, not closed) for each in _several(end, way)]
    needs, whole = [], including(rest, variable)
    for margin in stated:
        solution = solve_positive(margin.expr, variable, whole)
        if solution is None:
            density *= Indicator(inequality(*margin))
            continue
        needs += [Margin(each, margin.strict) for each in solution.needs]
        for way, found in ((1, solution.lower), (-1, solution.upper)):
            ends[way] += [_as_end(each, way, margin.strict, variable, rest) for each in found]
    strict = not variable.integer
    needs += [Margin(b.expr - a.expr, strict) for a, b in product(ends[1], ends[-1])]
    for need in needs:
        rest, cut = restricted(rest, need)
        density *= cut
    return Solved(density, _with_ends(variable, ends, rest), rest)


def restricted(scope: Scope, margin: Margin) -> tuple[Scope, Expr]:
    """The scope in which `margin` holds too, and an Indicator for what no bound can say."""
    holds = decided(inequality(*margin), scope)
    if holds is False and not is_nonnegative(margin.expr, scope):
        raise InputError("The support is empty: the bounds contradict each other.", "Check them.")
    mentioned = [each for each in scope.variables if each.symbol in margin.expr.free_symbols]
    if holds or (margin.strict and mentioned and is_nonnegative(margin.expr, scope)):
        return scope, S.One
    if not mentioned:
        return assuming(scope, inequality(*margin)), S.One
    for variable in _dependents_first(mentioned):
        solution = None if variable.axes else solve_positive(margin.expr, variable, scope)
        if solution is None:
            continue
        ends = {way: [Margin(end, not closed)] for way, end, closed in _ends(variable)}
        for way, found in ((1, solution.lower), (-1, solution.upper)):
            new = [_as_end(each, way, margin.strict, variable, scope) for each in found]
            ends[way] = ends.get(way, []) + new
        narrower = _with_ends(variable, ends, scope)
        scope = replace(
            scope, variables=tuple(narrower if v is variable else v for v in scope.variables)
        )
        pairs = product(ends[1], ends[-1])
        needs = [*solution.needs, *(b.expr - a.expr for a, b in pairs)]
        return _restricted_without(variable.name, scope, needs, not variable.integer)
    return scope, Indicator(inequality(*margin))


def _restricted_without(
    name: str, scope: Scope, needs: Iterable[Expr], strict: bool
) -> tuple[Scope, Expr]:
    """Keep one variable's range from being empty, judging by the other declarations alone."""
    variable = scope.variable(name)
    others = replace(scope, variables=tuple(v for v in scope.variables if v is not variable))
    cuts = []
    for need in needs:
        others, cut = restricted(others, Margin(need, strict))
        cuts.append(cut)
    ordered = tuple(variable if v is variable else others.variable(v.name) for v in scope.variables)
    return replace(others, variables=ordered), Mul(*cuts)


def _dependents_first(variables: list[Declaration]) -> list[Declaration]:
    """Those that no other's bounds mention, latest first: a bound on one cannot make a cycle."""
    used = set().union(*(end.free_symbols for v in variables for end in (v.lower, v.upper)))
    return [each for each in reversed(variables) if each.symbol not in used]


def _ends(variable: Declaration) -> list[tuple[int, Expr, bool]]:
    ends = (
        (1, variable.lower, variable.includes_lower),
        (-1, variable.upper, variable.includes_upper),
    )
    return [each for each in ends if not each[1].is_infinite]


def _several(end: Expr, way: int) -> tuple[Expr, ...]:
    return end.args if isinstance(end, sympy.Max if way > 0 else sympy.Min) else (end,)


def _as_end(end: Expr, way: int, strict: bool, variable: Declaration, scope: Scope) -> Margin:
    """An end and whether it is left out. An integer's ends are whole and included."""
    if not variable.integer:
        return Margin(end, strict)
    if not is_integer(end, scope):
        end = (sympy.floor if (way > 0) == strict else sympy.ceiling)(end)
    return Margin(end + way * strict, False)


def _with_ends(variable: Declaration, ends: dict[int, list[Margin]], scope: Scope) -> Declaration:
    lower, upper = (extreme((m.expr for m in ends[way]), way, scope) for way in (1, -1))

    def closed(end: Expr, way: int) -> bool:
        binding = [m for m in ends[way] if m.expr == end or m.expr in _several(end, way)]
        return bool(binding) and not any(m.strict for m in binding)

    return replace(
        variable,
        lower=lower,
        upper=upper,
        includes_lower=closed(lower, 1),
        includes_upper=closed(upper, -1),
    )


def _without(variable: Declaration, scope: Scope) -> tuple[Scope, list[Margin]]:
    """The scope with nothing about the variable, and the inequalities that were taken from it."""
    x, taken = variable.symbol, []

    def freed(each: Declaration) -> Declaration:
        if each.axes or x not in each.lower.free_symbols | each.upper.free_symbols:
            return each
        if each.lower == -each.upper:
            taken.append(Margin(each.upper - abs(each.symbol), not each.includes_upper))
        else:
            taken.extend(m for m in bound_margins(each) if x in m.expr.free_symbols)
        kept = {1: list[Margin](), -1: []}
        for way, end, closed in _ends(each):
            kept[way] = [Margin(e, not closed) for e in _several(end, way) if not e.has(x)]
        return _with_ends(each, kept, Scope())

    variables = tuple(freed(each) for each in scope.variables if each is not variable)
    parameters = tuple(map(freed, scope.parameters))
    facts = tuple(fact for fact in scope.facts if x not in fact.free_symbols)
    taken += [m for fact in scope.facts if x in fact.free_symbols for m in margins(fact)]
    return Scope(variables, parameters, facts), taken


def _without_cuts(density: Expr, variable: Declaration, scope: Scope) -> tuple[Expr, list[Margin]]:
    """The density without its indicators, and the inequalities outside which it vanishes."""
    kept, cuts = [], list[Margin]()
    for factor in Mul.make_args(density):
        base, power = factor.as_base_exp()
        if isinstance(base, Indicator) and base.has(variable.symbol) and power.is_positive:
            found = list(margins(base.condition))
            if len(found) == len(sympy.And.make_args(base.condition)):
                cuts += found
                continue
        kept.append(factor)
        # The reciprocal of the Gamma function vanishes at 0, -1, ...
        for argument, own in as_gammas(base) if variable.integer else ():
            divides = (own * power).is_negative and argument.has(variable.symbol)
            whole = all(is_integer(each, scope) for each in (argument, *base.args))
            if divides and whole and not is_positive(argument, scope):
                if not isinstance(base, sympy.binomial) or is_nonnegative(base.args[0], scope):
                    cuts.append(Margin(argument - 1, False))
    return (Mul(*kept) if cuts else density), cuts
