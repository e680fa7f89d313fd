"""The sign of a rational function, given polynomial inequalities in its atoms.

A set of signs is a union of the bits NEGATIVE, ZERO and POSITIVE. The search factors, completes
squares, and takes the slack of an inequality as a new variable, within a fixed budget.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sympy import Expr

from symderive.core.rational import Polynomial, Ring, TooLarge

NEGATIVE, ZERO, POSITIVE = 1, 2, 4
NONPOSITIVE, NONNEGATIVE, ANY = NEGATIVE | ZERO, ZERO | POSITIVE, 7

# The budget is in terms looked at. Nothing with more than the most terms is rewritten.
_BUDGET, _MOST_TERMS = 600, 60
_DEPTH = 4


class Margin(NamedTuple):
    """`expr` is positive or, unless `strict`, zero."""

    expr: Expr
    strict: bool


def negated(signs: int) -> int:
    return (signs & ZERO) | (NEGATIVE if signs & POSITIVE else 0) | (POSITIVE * (signs & NEGATIVE))


def plus(a: int, b: int) -> int:
    if a & negated(b) & ~ZERO:
        return ANY
    return ((a | b) & ~ZERO) | (a & b & ZERO)


def times(a: int, b: int) -> int:
    return (b if a & POSITIVE else 0) | (negated(b) if a & NEGATIVE else 0) | (a & ZERO)


def raised(signs: int, power: int) -> int:
    if power % 2 == 0 and signs & NEGATIVE:
        signs = signs & ~NEGATIVE | POSITIVE
    return (signs & ~ZERO or signs) if power < 0 else signs


class _Known(NamedTuple):
    """The signs of the generators, and of some polynomials in them."""

    generators: tuple[int, ...]
    polynomials: tuple[tuple[Polynomial, int], ...]


def fraction_signs(expr: Expr, margins: Sequence[Margin], of_atom: Callable[[Expr], int]) -> int:
    """The signs that `expr` may take where the margins hold."""
    ring = Ring(expr, *(margin.expr for margin in margins))
    search = _Search(ring)
    generators = tuple(map(of_atom, ring.atoms)) or (ANY,)
    try:
        top, bottom = ring.fraction(expr)
        stated = []
        for margin in margins:
            over, under = ring.fraction(margin.expr)
            signs = POSITIVE if margin.strict else NONNEGATIVE
            below = raised(_termwise(under, generators), -1)
            one_sided = below in (POSITIVE, NEGATIVE)
            stated.append((over, times(signs, below)) if one_sided else (over * under, signs))
    except TooLarge:
        return ANY
    known = _settled(generators, stated)
    return times(search.signs(top, known, _DEPTH), raised(search.signs(bottom, known, _DEPTH), -1))


def _settled(generators: Sequence[int], stated: Sequence[tuple[Polynomial, int]]) -> _Known:
    """Move what is said of a lone generator to its sign, and drop what the signs imply."""
    generators = list(generators)
    for polynomial, signs in stated:
        if len(polynomial) == 1 and polynomial.total_degree() == 1:
            position = polynomial.degrees().index(1)
            own = signs if polynomial.leading_coefficient() > 0 else negated(signs)
            generators[position] = (generators[position] & own) or own
    telling = (pair for pair in stated if _termwise(pair[0], generators) & ~pair[1])
    return _Known(tuple(generators), tuple(telling))


def _termwise(polynomial: Polynomial, generators: Sequence[int]) -> int:
    found = ZERO
    for powers, coefficient in polynomial.terms():
        term = POSITIVE if coefficient > 0 else NEGATIVE
        for signs, power in zip(generators, powers, strict=True):
            if power and signs != POSITIVE:
                term = times(term, raised(signs, power))
        if (found := plus(found, term)) == ANY:
            break
    return found


class _Search:
    def __init__(self, ring: Ring) -> None:
        self.ring = ring
        self.budget = _BUDGET

    def signs(self, polynomial: Polynomial, known: _Known, depth: int) -> int:
        found = _termwise(polynomial, known.generators)
        self.budget -= 1 + len(polynomial)
        if found not in (POSITIVE, NEGATIVE, ZERO) and self.budget > 0:
            for signs in self._arguments(polynomial, known, depth):
                found = (found & signs) or found
                if found in (POSITIVE, NEGATIVE, ZERO) or self.budget < 0:
                    break
        return found

    def _arguments(self, polynomial: Polynomial, known: _Known, depth: int) -> Iterator[int]:
        """Sets of signs, each of which is sure to hold the polynomial's."""
        for stated, signs in known.polynomials:
            if not stated.is_constant() and (shared := polynomial[stated.monomial(0)]):
                multiple = shared / stated.leading_coefficient()
                rest = _termwise(polynomial - multiple * stated, known.generators)
                yield plus(signs if multiple > 0 else negated(signs), rest)
        if depth == 0 or len(polynomial) > _MOST_TERMS:
            return
        content, factors = polynomial.factor()
        if len(factors) > 1 or factors[0][1] > 1:
            found = POSITIVE if content > 0 else NEGATIVE
            for factor, power in factors:
                found = times(found, raised(self.signs(factor, known, depth), int(power)))
            yield found
            return
        degrees = polynomial.degrees()
        for position, degree in enumerate(degrees):
            if degree % 2 and known.generators[position] == ANY and _is_free(position, known):
                return
        for position, degree in enumerate(degrees):
            if degree and degree % 2 == 0:
                yield self._by_square(polynomial, position, known, depth - 1)
            elif degree == 1 and known.generators[position] != ANY and depth < _DEPTH:
                rest, slope = self.ring.coefficients(polynomial, position)
                if (
                    term := times(known.generators[position], self.signs(slope, known, depth - 1))
                ) != ANY:
                    yield plus(term, self.signs(rest, known, depth - 1))
        for stated, signs in known.polynomials:
            for position, degree in enumerate(stated.degrees()):
                if degree == 1 and degrees[position] > 0:
                    yield self._by_slack(polynomial, stated, signs, position, known, depth - 1)

    def _by_square(self, polynomial: Polynomial, position: int, known: _Known, depth: int) -> int:
        """4a(a u² + b u + c) is a square plus 4ac - b²."""
        rows = self.ring.coefficients(polynomial, position)
        if sum(not row.is_zero() for row in rows[1:-1]) > (not rows[len(rows) // 2].is_zero()):
            return ANY
        c, b, a = rows[:: len(rows) // 2]
        leading = self.signs(a, known, depth)
        if leading & NEGATIVE and leading & POSITIVE:
            return ANY
        gap = self.signs(4 * a * c - b * b, known, depth)
        if gap & NEGATIVE:
            return ANY
        where_flat = self.signs(c, known, depth) if leading & ZERO else 0
        return (leading & ~ZERO) | (gap & ZERO) | where_flat

    def _by_slack(
        self,
        polynomial: Polynomial,
        stated: Polynomial,
        signs: int,
        position: int,
        known: _Known,
        depth: int,
    ) -> int:
        """Let a generator stand for `stated`, which is linear in it and whose signs are known."""
        self.budget -= sum(len(each) for each, _ in known.polynomials)
        if len(stated) ** polynomial.degrees()[position] > _BUDGET:
            return ANY
        rest, slope = self.ring.coefficients(stated, position)
        direction = _termwise(slope, known.generators)
        if direction not in (POSITIVE, NEGATIVE):
            return ANY
        solved = self.ring.generators[position] - rest
        if direction == NEGATIVE:
            solved, slope = -solved, -slope

        def rewritten(each: Polynomial) -> Polynomial:
            rows = self.ring.coefficients(each, position)
            highest = len(rows) - 1
            return sum(row * solved**k * slope ** (highest - k) for k, row in enumerate(rows))

        others = [
            (rewritten(each), own)
            for each, own in known.polynomials
            if each is not stated and len(each) * len(stated) ** each.degrees()[position] <= _BUDGET
        ]
        others.append((solved, known.generators[position]))
        generators = (*known.generators[:position], signs, *known.generators[position + 1 :])
        return self.signs(rewritten(polynomial), _settled(generators, others), depth)


def _is_free(position: int, known: _Known) -> bool:
    return not any(stated.degrees()[position] > 0 for stated, _ in known.polynomials)
