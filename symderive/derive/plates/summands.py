"""A log density as the terms that hold one variable, each under its own sums."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sympy import Add, Expr, Mul, S, Symbol

from symderive.core.arrays import Element, parts
from symderive.core.contractions import Limits, is_finite_sum, opened, split, summed, symbols_in


class Summand(NamedTuple):
    """`weight` times `core`, summed over `limits`. Only `core` holds the variable."""

    weight: Expr
    core: Expr
    limits: tuple[Limits, ...] = ()

    @property
    def bound(self) -> set[Symbol]:
        return {each.index for each in self.limits}

    @property
    def whole(self) -> Expr:
        return summed(self.weight * self.core, self.limits)


def total_of(terms: Iterable[Summand]) -> Expr:
    return Add(*(each.whole for each in terms))


def summands(
    expr: Expr, name: Symbol, weight: Expr = S.One, limits: tuple[Limits, ...] = ()
) -> Iterator[Summand]:
    """The terms of `expr`. Those that are free of `name` have the core 1."""
    free, holding = split(Add.make_args(expr), [name])
    if free and expr != 0:
        yield Summand(weight * Add(*free), S.One, limits)
    for term in holding:
        outside, inside = split(Mul.make_args(term), [name])
        core, scaled = Mul(*inside), Mul(weight, *outside)
        if core.is_Add:
            yield from summands(core, name, scaled, limits)
        elif is_finite_sum(core) and name not in symbols_in(core.first) | symbols_in(core.last):
            body, own = opened(core)
            yield from summands(body, name, scaled, (*limits, own))
        else:
            yield Summand(scaled, core, limits)


def apart(expr: Expr, name: Symbol) -> tuple[list[Summand], Expr]:
    """The terms that hold `name`, and the sum of the others."""
    terms = list(summands(expr, name))
    return [t for t in terms if t.core != 1], total_of(t for t in terms if t.core == 1)


def occurrences(expr: Expr, name: Symbol) -> list[Element]:
    return [part for part in parts(expr) if isinstance(part, Element) and part.array == name]
