"""Inequalities and zeros in one variable, solved only where the whole answer is certain."""

from __future__ import annotations

from typing import NamedTuple

import sympy
from sympy import Expr, Mul, S

from symderive.core.inequalities import NEGATIVE, POSITIVE, ZERO
from symderive.core.rational import factors, simplest
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import is_nonnegative, is_nonpositive, is_positive, side, signs
from symderive.derive.expansion import Expander

# Rising functions with their inverses, and the bound on their size where they have one.
_INVERSES = {
    sympy.log: (sympy.exp, None),
    sympy.sinh: (sympy.asinh, None),
    sympy.asinh: (sympy.sinh, None),
    sympy.atanh: (sympy.tanh, None),
    sympy.tanh: (sympy.atanh, S.One),
    sympy.atan: (sympy.tan, sympy.pi / 2),
}


class Solution(NamedTuple):
    """The variable lies above each of `lower` and below each of `upper`; `needs` are positive."""

    lower: tuple[Expr, ...] = ()
    upper: tuple[Expr, ...] = ()
    needs: tuple[Expr, ...] = ()


def _all(*solutions: Solution | None) -> Solution | None:
    if None in solutions:
        return None
    return Solution(*(sum(column, ()) for column in zip(*solutions, strict=True)))  # type: ignore[misc]


def solve_positive(margin: Expr, variable: Declaration, scope: Scope) -> Solution | None:
    """Where `margin` is positive, if that is an interval of the variable."""
    return _Solver(variable, scope).beyond(margin, S.Zero, 1)


def zeros(expr: Expr, variable: Declaration, scope: Scope) -> list[Expr] | None:
    """Points that include every zero in the variable's support, or None if they are not found."""
    if not signs(expr, scope) & ZERO:
        return []
    solver, found = _Solver(variable, scope), []
    for base, power in factors(expr)[1]:
        if power < 0 or not solver.varies(base) or not signs(base, scope) & ZERO:
            continue
        if isinstance(base, sympy.Abs) or (base.is_Pow and not solver.varies(base.exp)):
            inner = zeros(base.args[0], variable, scope)
        else:
            inner = solver.crossings(base)
        if inner is None:
            return None
        found += inner
    return list(dict.fromkeys(found))


class _Solver(Expander):
    def crossings(self, expr: Expr) -> list[Expr] | None:
        rows = self.polynomial(expr)
        if rows and len(rows) == 2:
            return [simplest(-rows[0] / rows[1])]
        for way in (1, -1):
            found = self.beyond(expr, S.Zero, way)
            if found is None:
                continue
            if all(is_positive(each, self.scope) for each in found.needs):
                return [*found.lower, *found.upper]
        return None

    def beyond(self, expr: Expr, level: Expr, way: int) -> Solution | None:
        """Where `expr` is above `level` (way 1) or below it (way -1)."""
        if not self.varies(expr):
            return Solution(needs=(way * (expr - level),))
        if expr == self.x:
            bound = (simplest(level),)
            return Solution(lower=bound) if way > 0 else Solution(upper=bound)
        if expr.is_Add or expr.is_Mul:
            return self._peeled(expr, level, way)
        if expr.func in _INVERSES:
            inverse, reach = _INVERSES[expr.func]
            if reach and not all(is_positive(reach + w * level, self.scope) for w in (1, -1)):
                return None
            return self.beyond(expr.args[0], inverse(level), way)
        if isinstance(expr, sympy.tan) and is_positive(sympy.cos(expr.args[0]), self.scope):
            return self.beyond(expr.args[0], sympy.atan(level), way)
        if isinstance(expr, sympy.Min if way > 0 else sympy.Max):
            return _all(*(self.beyond(arg, level, way) for arg in expr.args))
        if isinstance(expr, sympy.Abs):
            return self._raised(expr.args[0], S.One, level, way, even=True)
        base, exponent = expr.as_base_exp()
        if expr is base or (self.varies(base) and self.varies(exponent)):
            return None
        if self.varies(base):
            return self._raised(base, exponent, level, way, even=bool(exponent.is_even))
        slope = side(base - 1, self.scope) if is_positive(base, self.scope) else 0
        crossing = sympy.log(level) / sympy.log(base)
        return self._of_positive(level, way, self.beyond(exponent, crossing, way * slope), slope)

    def _peeled(self, expr: Expr, level: Expr, way: int) -> Solution | None:
        constant, varying = self.split(expr, expr.func)
        if len(varying) == 1 and expr.is_Add:
            return self.beyond(varying[0], level - constant, way)
        if len(varying) == 1:
            sign = _strict_side(constant, self.scope)
            return self.beyond(varying[0], level / constant, way * sign) if sign else None
        rows = self.polynomial(expr)
        if rows and len(rows) == 2:
            return self._line(rows[1], level - rows[0], way)
        if rows and len(rows) == 3 and (sign := _strict_side(rows[2], self.scope)):
            centre = simplest(-rows[1] / rows[2] / 2)
            height = simplest((level - rows[0]) / rows[2] + centre**2)
            return self._raised(self.x - centre, S(2), height, way * sign, even=True)
        return self._by_factors(way * (expr - level))

    def _line(self, slope: Expr, level: Expr, way: int) -> Solution | None:
        sign = _strict_side(slope, self.scope)
        return self.beyond(self.x, level / slope, way * sign) if sign else None

    def _by_factors(self, margin: Expr) -> Solution | None:
        """Drop the factors of known sign, denominators among them."""
        number, found = factors(margin)
        known = [(base, power, _strict_side(base, self.scope)) for base, power in found]
        open_factors = [(base, power) for base, power, sign in known if not sign]
        if len(open_factors) != 1 or open_factors[0][1] != 1 or len(found) == 1:
            return None
        sign = sympy.sign(number) * Mul(*(S(sign) ** power for _, power, sign in known if sign))
        return self.beyond(open_factors[0][0], S.Zero, int(sign))

    def _raised(
        self, base: Expr, exponent: Expr, level: Expr, way: int, even: bool
    ) -> Solution | None:
        slope = _strict_side(exponent, self.scope)
        radius = simplest(level) ** (1 / exponent) if level != 0 else level
        sign = side(base, self.scope) if exponent.is_Integer else 1
        if sign > 0 or (sign and even):
            found = self.beyond(sign * base, radius, way * slope)
        elif even and way * slope < 0:
            found = _all(self.beyond(base, -radius, 1), self.beyond(base, radius, -1))
        elif even:
            found = None
        elif sign < 0:
            return self._raised(-base, exponent, -level, -way, even)
        else:
            return self.beyond(base, level, way) if level == 0 and exponent > 0 else None
        return self._of_positive(level, way, found, slope)

    def _of_positive(
        self, level: Expr, way: int, crossed: Solution | None, slope: int
    ) -> Solution | None:
        """Compare something positive with `level`, given the answer for a positive level."""
        if is_nonpositive(level, self.scope):
            return Solution() if way > 0 else Solution(needs=(S.NegativeOne,))
        if not slope:
            return None
        if is_nonnegative(level, self.scope):
            return crossed
        return _all(crossed, Solution(needs=(level,))) if way < 0 else None


def _strict_side(expr: Expr, scope: Scope) -> int:
    return {POSITIVE: 1, NEGATIVE: -1}.get(signs(expr, scope), 0)
