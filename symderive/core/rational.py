"""Fast algebra of rational functions, in which all that is not rational is an opaque atom.

FLINT does in microseconds what SymPy's `cancel` and `factor` do in tens of milliseconds.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from math import comb
from typing import Any

import sympy
from sympy import Add, Basic, Expr, Mul, Rational, S

Polynomial = Any  # flint.fmpq_mpoly
Factors = list[tuple[Expr, int]]

_HIGHEST_POWER = 40
_MOST_TERMS, _MOST_TERMS_FACTORED = 1_000, 150


class TooLarge(Exception):
    """Multiplying out would take more terms than any tidy result has."""


@lru_cache(maxsize=20_000)
def size(expr: Basic) -> int:
    """Roughly how many symbols and operations it takes to write `expr`."""
    if expr.is_Rational:
        return 1 if 1 in (expr.q, abs(expr.p)) else 2
    if expr.is_Pow and expr.exp in (S.NegativeOne, S.Half, -S.Half):
        return size(expr.base) + 1
    if expr.is_Add or expr.is_Mul:
        return sum(size(arg) + 1 for arg in expr.args if expr.is_Add or arg != -1) - 1
    return 1 + sum(map(size, expr.args))


@lru_cache(maxsize=20_000)
def _as_power(expr: Expr) -> tuple[Expr, int]:
    """`expr` as a whole power of something simpler, so that exp(-t) and exp(t) share an atom."""
    if expr.is_Pow and expr.exp.is_Rational and abs(expr.exp.p) <= _HIGHEST_POWER:
        if expr.exp.is_Integer:
            return expr.base, expr.exp.p
        if expr.exp.p != 1:
            return expr.base ** Rational(1, expr.exp.q), expr.exp.p
    if isinstance(expr, sympy.exp):
        power = expr.args[0].as_coeff_Mul(rational=True)[0].p
        if expr.args[0].is_Add and expr.args[0].could_extract_minus_sign():
            power = -1
        if power != 1 and abs(power) <= _HIGHEST_POWER:
            return sympy.exp(expr.args[0] / power), power
    return expr, 1


def atoms(exprs: Iterable[Expr]) -> list[Expr]:
    """What the expressions are rational functions of."""
    found: list[Expr] = []
    seen: set[Expr] = set()
    stack = list(exprs)
    while stack:
        part = stack.pop()
        if part in seen or part.is_Rational:
            continue
        seen.add(part)
        if part.is_Add or part.is_Mul:
            stack.extend(part.args)
        elif (power := _as_power(part))[1] != 1:
            stack.append(power[0])
        else:
            found.append(part)
    return found


@lru_cache(maxsize=20_000)
def _rank(atom: Expr) -> Any:
    return (0, atom.name) if atom.is_Symbol else (1, sympy.default_sort_key(atom))


class Ring:
    """Polynomials in the atoms of some expressions. Its methods may raise `TooLarge`."""

    def __init__(self, *exprs: Expr) -> None:
        import flint

        self.atoms = sorted(atoms(exprs), key=_rank)
        self.context = flint.fmpq_mpoly_ctx.get(("t", len(self.atoms) or 1), "deglex")
        self.generators = self.context.gens()
        self.one = self.context.constant(1)
        self._fractions = {
            atom: (generator, self.one)
            for atom, generator in zip(self.atoms, self.generators, strict=False)
        }

    def fraction(self, expr: Expr) -> tuple[Polynomial, Polynomial]:
        """The numerator and the denominator, in lowest terms."""
        if expr not in self._fractions:
            self._fractions[expr] = self._converted(expr)
        return self._fractions[expr]

    def _converted(self, expr: Expr) -> tuple[Polynomial, Polynomial]:
        if expr.is_Rational:
            return self.one * expr.p / expr.q, self.one
        if not (expr.is_Add or expr.is_Mul):
            base, power = _as_power(expr)
            top, bottom = self.fraction(base)[:: 1 if power > 0 else -1]
            power = abs(power)
            if bottom.is_zero() or comb(len(top) + len(bottom) + power - 2, power) > _MOST_TERMS:
                raise TooLarge
            return top**power, bottom**power
        top, bottom = self.fraction(expr.args[0])
        for arg in expr.args[1:]:
            over, under = self.fraction(arg)
            if expr.is_Mul:
                top, bottom = top * over, bottom * under
            elif under == bottom:
                top = top + over
            else:
                common = bottom.gcd(under)
                under = under / common
                top, bottom = top * under + over * (bottom / common), bottom * under
            if len(top) + len(bottom) > _MOST_TERMS:
                raise TooLarge
        if bottom.is_one():
            return top, bottom
        common = top.gcd(bottom)
        return top / common, bottom / common

    def coefficients(self, polynomial: Polynomial, position: int) -> list[Polynomial]:
        """The coefficients of the powers of one atom, from the constant up."""
        rows: list[dict[Any, Any]] = [{} for _ in range(max(polynomial.degrees()[position], 0) + 1)]
        for powers, coefficient in polynomial.terms():
            rows[powers[position]][(*powers[:position], 0, *powers[position + 1 :])] = coefficient
        return [self.context.from_dict(row) for row in rows]

    def expression(self, polynomial: Polynomial) -> Expr:
        """The polynomial, multiplied out."""
        terms = []
        for powers, coefficient in polynomial.terms():
            pairs = zip(self.atoms, powers, strict=False)
            factors = (atom if power == 1 else atom ** int(power) for atom, power in pairs if power)
            terms.append(Mul(_rational(coefficient), *factors))
        return Add(*terms)

    def factors(self, top: Polynomial, bottom: Polynomial) -> tuple[Expr, Factors]:
        """A fraction as a number times powers of irreducible polynomials."""
        number, found = S.One, []
        for side, polynomial in ((1, top), (-1, bottom)):
            if len(polynomial) > _MOST_TERMS_FACTORED:
                raise TooLarge
            content, irreducibles = polynomial.factor()
            number *= _rational(content) ** side
            found += [(self.expression(each), side * int(power)) for each, power in irreducibles]
        return number, found

    def factored(self, top: Polynomial, bottom: Polynomial) -> Expr:
        number, found = self.factors(top, bottom)
        for position, (base, power) in enumerate(found):
            if number < 0 and power % 2 and base.is_Add and base.args[0].is_negative is True:
                number, found[position] = -number, (-base, power)
        return Mul(number, *(base**power for base, power in found))


def _rational(number: Any) -> Expr:
    return Rational(int(number.p), int(number.q))


@lru_cache(maxsize=5_000)
def factors(expr: Expr) -> tuple[Expr, tuple[tuple[Expr, int], ...]]:
    """A number and the powers of irreducible polynomials whose product is `expr`."""
    ring = Ring(expr)
    try:
        number, found = ring.factors(*ring.fraction(expr))
    except TooLarge:
        return S.One, ((expr, 1),)
    return number, tuple(found)


def is_zero(expr: Expr) -> bool:
    """Whether `expr` cancels to nothing as a rational function. False means "not shown"."""
    if not expr.args:
        return expr == 0
    ring = Ring(expr)
    try:
        return bool(ring.fraction(expr)[0].is_zero())
    except TooLarge:
        return False


def _is_monomial(expr: Expr) -> bool:
    return not any(factor.as_base_exp()[0].is_Add for factor in Mul.make_args(expr))


@lru_cache(maxsize=5_000)
def simplest(expr: Expr) -> Expr:
    """The shortest of `expr` as it is, factored, and multiplied out.

    Examples
    --------
    >>> from sympy.abc import a, b, c
    >>> simplest(-1 / (a - c**2 / b))
    -b/(a*b - c**2)
    """
    if _is_monomial(expr) or expr.has(S.Infinity, S.NegativeInfinity, S.NaN):
        return expr
    ring = Ring(expr)
    try:
        top, bottom = ring.fraction(expr)
        factored = ring.factored(top, bottom)
    except TooLarge:
        return expr
    if top.is_zero():
        return S.Zero
    forms = [factored, expr]
    if len(bottom) == 1 and 2 * len(top) < size(expr):
        under = ring.expression(bottom)
        forms.append(Add(*(term / under for term in Add.make_args(ring.expression(top)))))
    return min(forms, key=lambda form: size(form) - (form is factored))
