"""Sufficient statistics, and a log kernel as their weighted sum: what a family is matched on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol

PLACEHOLDER = sympy.Dummy("t", real=True)

_FORMS: dict[str, Callable[..., Expr]] = {
    "power": lambda x, exponent: x**exponent,
    "log": lambda x, root, side: sympy.log(side * (x - root) if side else abs(x - root)),
    "log squared": lambda x: sympy.log(x) ** 2,
    "log quadratic": lambda x, centre, spread: sympy.log((x - centre) ** 2 + spread),
    "distance": lambda x, centre: abs(x - centre),
    "exp": lambda x, rate: sympy.exp(rate * x),
    "cos": lambda x, frequency: sympy.cos(frequency * x),
    "sin": lambda x, frequency: sympy.sin(frequency * x),
    "loggamma": lambda x, offset, side: sympy.loggamma(offset + side * x),
    "other": lambda x, form: form.xreplace({PLACEHOLDER: x}),
}


class Statistic(NamedTuple):
    """A function of the variable in canonical form. `slots` are its constants, such as a root."""

    kind: str
    slots: tuple[Expr, ...] = ()

    def at(self, x: Expr) -> Expr:
        return _FORMS[self.kind](x, *self.slots)


def statistic(kind: str, *slots: Expr | int) -> Statistic:
    return Statistic(kind, tuple(map(S, slots)))


LINEAR, SQUARE, RECIPROCAL = (statistic("power", exponent) for exponent in (1, 2, -1))
LOG, LOG_SQUARED = statistic("log", 0, 1), statistic("log squared")
COS, SIN = statistic("cos", 1), statistic("sin", 1)
LOG_FACTORIAL = statistic("loggamma", 1, 1)


@dataclass(frozen=True)
class Kernel:
    """`factor` times exp(`offset` + Σ coefficient · statistic), from `lower` to `upper`.

    No coefficient is zero. The form holds where each of `assumed` is positive. `offset` is the
    constant that came of multiplying out, which a completed square will largely cancel.
    """

    variable: Symbol
    terms: Mapping[Statistic, Expr]
    lower: Expr
    upper: Expr
    factor: Expr = S.One
    offset: Expr = S.Zero
    assumed: tuple[Expr, ...] = ()

    def only(self, *statistics: Statistic) -> tuple[Expr, ...] | None:
        """The coefficients of these statistics, unless the kernel holds another."""
        if any(each not in statistics for each in self.terms):
            return None
        return tuple(self.terms.get(each, S.Zero) for each in statistics)

    def find(self, kind: str, *excluded: Statistic) -> Statistic | None:
        """The first statistic of a kind, whatever its slots."""
        found = (each for each in self.terms if each.kind == kind and each not in excluded)
        return next(found, None)

    @property
    def log(self) -> Expr:
        """The weighted sum, without the constants."""
        return sympy.Add(*(weight * each.at(self.variable) for each, weight in self.terms.items()))


class Reading(NamedTuple):
    """A family's parameters for a kernel, and the kernel's integral or sum without the constants.

    That is ``mass()`` times exp(`exponent`), which is apart so that it can cancel against the
    offset. The mass is found only on demand, since it may be the factorial of a large count.
    `needs` are what must be positive, where the parameters' own constraints do not say it plainly.
    """

    parameters: dict[str, Expr]
    mass: Callable[[], Expr]
    needs: tuple[Expr, ...] | None = None
    exponent: Expr = S.Zero
