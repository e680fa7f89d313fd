"""What the declarations imply about signs. Sound but incomplete: False means "not shown".

A sign is asked of an expression wherever it is defined, so 1/x² counts as positive.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, reduce

import sympy
from sympy import Basic, Expr, S, oo

from symderive.core.arrays import Det, Element, Indicator, Prod, Total, substitute
from symderive.core.inequalities import (
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    POSITIVE,
    ZERO,
    Margin,
    fraction_signs,
    plus,
    raised,
    times,
)
from symderive.core.rational import atoms
from symderive.core.scope import Declaration, Scope

_ONE_SIDED = (POSITIVE, NONNEGATIVE, NEGATIVE, NONPOSITIVE)
_MOST_EXTREMES = 2
_DEFINITE = "positive definite"
_POSITIVE = (sympy.exp, sympy.cosh, sympy.sech, sympy.erfc)
_ODD_AND_RISING = (sympy.sign, sympy.erf, sympy.sinh, sympy.tanh, sympy.atan, sympy.asinh)
_POSITIVE_OF_POSITIVES = (sympy.gamma, sympy.beta, sympy.lowergamma)
_RANGES = {
    sympy.sin: (-1, 1, False),
    sympy.cos: (-1, 1, False),
    sympy.sign: (-1, 1, False),
    sympy.erf: (-1, 1, True),
    sympy.tanh: (-1, 1, True),
    sympy.erfc: (0, 2, True),
    Indicator: (0, 1, False),
    sympy.KroneckerDelta: (0, 1, False),
}


def is_positive(expr: Expr, scope: Scope) -> bool:
    return signs(expr, scope) == POSITIVE


def is_nonnegative(expr: Expr, scope: Scope) -> bool:
    return not signs(expr, scope) & NEGATIVE


def is_negative(expr: Expr, scope: Scope) -> bool:
    return signs(expr, scope) == NEGATIVE


def is_nonpositive(expr: Expr, scope: Scope) -> bool:
    return not signs(expr, scope) & POSITIVE


def side(expr: Expr, scope: Scope) -> int:
    """1 if `expr` is never negative, -1 if it is never positive, and 0 if neither is shown."""
    found = signs(expr, scope)
    return 1 if not found & NEGATIVE else -1 if not found & POSITIVE else 0


def signs(expr: Expr, scope: Scope) -> int:
    """The signs that `expr` may take, as a union of NEGATIVE, ZERO and POSITIVE."""
    expr = S(expr)
    return _of_rational(expr) if expr.is_Rational else _signs(expr, scope)


def is_integer(expr: Expr, scope: Scope) -> bool:
    if expr.is_Add or expr.is_Mul or isinstance(expr, sympy.Max | sympy.Min):
        return all(is_integer(arg, scope) for arg in expr.args)
    if isinstance(expr, Total):
        return is_integer(expr.body, scope)
    declared = declaration_of(expr, scope)
    return (
        declared.integer
        if declared
        else isinstance(expr, Indicator | sympy.KroneckerDelta) or bool(expr.is_integer)
    )


def declaration_of(expr: Basic, scope: Scope) -> Declaration | None:
    """The declaration of a scalar's symbol or of an array's element."""
    name = expr.array if isinstance(expr, Element) else expr
    declared = scope.get(name.name) if name.is_Symbol else None
    rank = len(expr.indices) if isinstance(expr, Element) else 0
    return declared if declared and len(declared.axes) == rank else None


def margins(condition: Basic) -> Iterator[Margin]:
    """The inequalities that a condition asserts, each as what is positive or not negative."""
    for part in sympy.And.make_args(condition):
        if isinstance(part, sympy.Gt | sympy.Ge | sympy.Lt | sympy.Le):
            yield Margin(part.gts - part.lts, isinstance(part, sympy.Gt | sympy.Lt))


def bound_margins(declared: Declaration) -> Iterator[Margin]:
    """The finite bounds of a declaration. A Max below or a Min above is several bounds."""
    for end, direction, closed, several in (
        (declared.lower, 1, declared.includes_lower, sympy.Max),
        (declared.upper, -1, declared.includes_upper, sympy.Min),
    ):
        if end not in (oo, -oo):
            for each in end.args if isinstance(end, several) else (end,):
                yield Margin(direction * (declared.element - each), not closed)


@lru_cache(maxsize=20_000)
def _signs(expr: Expr, scope: Scope) -> int:
    return _Prover(scope).signs(expr)


@lru_cache(maxsize=500)
def _stated(scope: Scope) -> tuple[tuple[Margin, frozenset[Expr]], ...]:
    found = [margin for each in scope if not each.axes for margin in bound_margins(each)]
    found += [margin for fact in scope.facts for margin in margins(fact)]
    return tuple((margin, frozenset(atoms([margin.expr]))) for margin in found)


def _of_rational(number: Expr) -> int:
    return POSITIVE if number.p > 0 else NEGATIVE if number.p else ZERO


def _of_number(number: Expr) -> int:
    """SymPy's own answer, which is certain for a number or for the assumptions of a symbol."""
    if number.is_extended_positive:
        return POSITIVE
    if number.is_extended_negative:
        return NEGATIVE
    return NONNEGATIVE if number.is_extended_nonnegative else ANY


class _Prover:
    """Signs by the form of an expression, and failing that by algebra on the inequalities."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.known: dict[Expr, int] = {}
        self.formal: dict[Expr, int] = {}

    def signs(self, expr: Expr) -> int:
        if expr.is_Rational:
            return _of_rational(expr)
        if expr not in self.known:
            # What is entered first stands in while a bound that leads back here is followed.
            found = self.known[expr] = self.by_form(expr)
            if found not in (POSITIVE, NEGATIVE, ZERO):
                found = self.known[expr] = (found & self.by_algebra(expr)) or found
            if found not in (POSITIVE, NEGATIVE, ZERO) and expr.is_Add:
                self.known[expr] = (found & self.by_cases(expr)) or found
        return self.known[expr]

    def by_form(self, expr: Expr) -> int:
        if expr not in self.formal:
            self.formal[expr] = ANY
            self.formal[expr] = self._by_form(expr)
        return self.formal[expr]

    def _by_form(self, expr: Expr) -> int:
        if expr.is_Add:
            found = reduce(plus, map(self.signs, expr.args))
            return _of_number(expr) if found == ANY and expr.is_number else found
        if expr.is_Mul:
            return reduce(times, map(self.signs, expr.args))
        if expr.is_Pow:
            return self._of_power(expr.base, expr.exp)
        if expr.is_Symbol or isinstance(expr, Element):
            return self._of_name(expr)
        found = self._of_function(expr)
        return _of_number(expr) if found == ANY and expr.is_number else found

    def _of_power(self, base: Expr, exponent: Expr) -> int:
        found = self.signs(base)
        if exponent.is_Integer:
            return raised(found, exponent.p)
        if found & NEGATIVE and exponent.is_Mul and is_integer(exponent / 2, self.scope):
            found = raised(found, 2)
        if exponent.is_Rational:
            return raised(found & NONNEGATIVE, exponent.p) or ANY
        return POSITIVE if found == POSITIVE else ANY if found & NEGATIVE else NONNEGATIVE

    def _of_name(self, name: Expr) -> int:
        declared = self._declared(name)
        if declared is None:
            return _of_number(name) if name.is_Symbol else ANY
        if declared.structure == _DEFINITE and name.indices[-1] == name.indices[-2]:
            return POSITIVE
        above = NONNEGATIVE if declared.includes_lower else POSITIVE
        below = NONPOSITIVE if declared.includes_upper else NEGATIVE
        found = ANY if declared.lower is -oo else plus(self.signs(declared.lower), above)
        if declared.upper is not oo and found & NEGATIVE:
            found &= plus(self.signs(declared.upper), below)
        return found or ANY

    def _declared(self, name: Expr) -> Declaration | None:
        """The declaration, with its bounds at this element's indices."""
        declared = declaration_of(name, self.scope)
        if declared is None or not declared.axes:
            return declared
        at = dict(zip((axis.index for axis in declared.axes), name.indices, strict=True))
        return replace(
            declared, lower=substitute(declared.lower, at), upper=substitute(declared.upper, at)
        )

    def _of_function(self, expr: Expr) -> int:
        args = expr.args
        if isinstance(expr, _POSITIVE):
            return POSITIVE
        if isinstance(expr, _ODD_AND_RISING):
            return self.signs(args[0])
        if isinstance(expr, sympy.Abs):
            return raised(self.signs(args[0]), 2)
        if isinstance(expr, sympy.log):
            return self.signs(args[0] - 1)
        if isinstance(expr, sympy.sin | sympy.cos) and not expr.is_number:
            angle = args[0] + (sympy.pi / 2 if isinstance(expr, sympy.cos) else 0)
            return self._positive_if(angle, sympy.pi - angle)
        if isinstance(expr, _POSITIVE_OF_POSITIVES):
            return self._positive_if(*args)
        if isinstance(expr, sympy.besselk | sympy.uppergamma):
            return self._positive_if(args[1])
        if isinstance(expr, sympy.besseli):
            return POSITIVE if args[0] == 0 else self._positive_if(args[0] + 1, args[1])
        if isinstance(expr, sympy.factorial):
            return self._positive_if(args[0] + 1)
        if isinstance(expr, sympy.binomial):
            whole = all(is_integer(arg, self.scope) for arg in args)
            found = self._positive_if(args[0] + 1, args[1] + 1, args[0] - args[1] + 1)
            return found & NONNEGATIVE if whole and self.signs(args[0] + 1) == POSITIVE else found
        if isinstance(expr, sympy.Max | sympy.Min):
            return self._of_extreme(expr)
        if isinstance(expr, sympy.Piecewise):
            return reduce(int.__or__, (self.signs(value) for value, _ in args))
        return self._of_node(expr)

    def _of_extreme(self, expr: Expr) -> int:
        pick = max if isinstance(expr, sympy.Max) else min
        found, *others = map(self.signs, expr.args)
        for other in others:
            pairs = ((a, b) for a in (1, 2, 4) for b in (1, 2, 4) if a & found and b & other)
            found = reduce(int.__or__, map(pick, pairs))
        return found

    def _of_node(self, expr: Expr) -> int:
        if isinstance(expr, Indicator | sympy.KroneckerDelta):
            return NONNEGATIVE
        if isinstance(expr, Det):
            matrix = expr.matrix
            declared = declaration_of(matrix.body, self.scope)
            whole = declared and matrix.body.indices[-2:] == matrix.bound
            return POSITIVE if whole and declared and declared.structure == _DEFINITE else ANY
        if isinstance(expr, sympy.Integral):
            inside = self._within(expr.limits, closed=False).signs(expr.function)
            ordered = all(self._is_ordered(*limit[1:]) for limit in expr.limits)
            return inside if ordered and inside in _ONE_SIDED else ANY
        if not isinstance(expr, Total | Prod):
            return ANY
        inside = self._within([expr.args[1:]], closed=True).signs(expr.body)
        if inside == ANY and isinstance(expr, Total):
            from symderive.core.definiteness import is_square_sum

            return NONNEGATIVE if is_square_sum(expr, self._within([], True).scope) else ANY
        if isinstance(expr, Prod):
            return ANY if inside & NEGATIVE else inside | POSITIVE
        filled = expr.last is oo or not self.signs(expr.last - expr.first) & NEGATIVE
        return plus(inside, inside) | (0 if filled else ZERO)

    def _is_ordered(self, lower: Expr, upper: Expr) -> bool:
        return lower is -oo or upper is oo or self.signs(upper - lower) == POSITIVE

    def _within(self, limits: Sequence[Sequence[Expr]], closed: bool) -> _Prover:
        """A prover for which bound symbols, hiding any of their names, lie in their limits."""
        bound = {each[0] for each in limits}
        hidden = {each.name for each in bound}
        # A fact about sums would lead back here, to the same question in a new prover.
        plain = (fact for fact in self.scope.facts if not fact.has(Total, Prod, sympy.Integral))
        facts = [fact for fact in plain if not fact.free_symbols & bound]
        above, below = (sympy.Ge, sympy.Le) if closed else (sympy.Gt, sympy.Lt)
        for variable, lower, upper in limits:
            ends = ((above, lower), (below, upper))
            facts += [
                kind(variable, end, evaluate=False) for kind, end in ends if not end.is_infinite
            ]
        kept = tuple(each for each in self.scope if each.name not in hidden)
        return _Prover(Scope((), kept, tuple(facts)))

    def _positive_if(self, *exprs: Expr) -> int:
        return POSITIVE if all(self.signs(each) == POSITIVE for each in exprs) else ANY

    def by_cases(self, expr: Expr) -> int:
        """A maximum or a minimum is one of its arguments."""
        extremes = [atom for atom in atoms([expr]) if isinstance(atom, sympy.Max | sympy.Min)]
        if not 0 < len(extremes) <= _MOST_EXTREMES:
            return ANY
        cases = (expr.xreplace({extremes[0]: arg}) for arg in extremes[0].args)
        return reduce(int.__or__, map(self.signs, cases))

    def by_algebra(self, expr: Expr) -> int:
        reached, found = atoms([expr]), []
        own = set(reached)
        waiting = list(_stated(self.scope))
        for atom in reached:
            related = [margin for margin, mentioned in waiting if atom in mentioned]
            waiting = [pair for pair in waiting if atom not in pair[1]]
            if atom in own and (expr.is_Add or atom is not expr):
                related += self._ranges(atom)
            found += related
            reached += [new for new in atoms(m.expr for m in related) if new not in reached]
        if not found and not expr.is_Add:
            return ANY
        return fraction_signs(expr, found, self.by_form)

    def _ranges(self, atom: Expr) -> Iterator[Margin]:
        """What is known of an atom besides its sign."""
        if isinstance(atom, Element) and (declared := self._declared(atom)):
            if declared.lower is not -oo:
                yield Margin(atom - declared.lower, not declared.includes_lower)
            if declared.upper is not oo:
                yield Margin(declared.upper - atom, not declared.includes_upper)
        elif atom.is_Symbol and atom.is_integer and atom.is_positive:
            yield Margin(atom - 1, False)
        elif isinstance(atom, Total) and atom.first == 0 and atom.last is not oo:
            if not self._within([atom.args[1:]], closed=True).signs(1 - atom.body) & NEGATIVE:
                yield Margin(sympy.Max(atom.last + 1, 0) - atom, False)
        elif atom.func in _RANGES:
            lower, upper, strict = _RANGES[atom.func]
            yield from (Margin(atom - lower, strict), Margin(upper - atom, strict))
        elif isinstance(atom, sympy.Max | sympy.Min | sympy.Abs):
            direction = -1 if isinstance(atom, sympy.Min) else 1
            args = (atom.args[0], -atom.args[0]) if isinstance(atom, sympy.Abs) else atom.args
            yield from (Margin(direction * (atom - arg), False) for arg in args)
        elif atom.is_number and (value := atom.evalf(20)).is_Float and abs(value) < 1e6:
            nearest = sympy.Rational(round(value * 10**6), 10**6)
            yield from (Margin(way * (atom - nearest) + S(1) / 10**6, True) for way in (1, -1))
        elif isinstance(atom, sympy.exp) or (atom.is_Pow and self.signs(atom.base) == POSITIVE):
            base, exponent = atom.as_base_exp()
            growth = times(self.signs(exponent), self.signs(base - 1))
            if growth in _ONE_SIDED:
                yield Margin(atom - 1 if growth & POSITIVE else 1 - atom, not growth & ZERO)
