"""Case analysis on what is 0 or 1: indicators, branches, deltas and binary variables."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import sympy
from sympy import Basic, Expr, KroneckerDelta, Mul, S, Symbol

from symderive.core.arrays import Element, Indicator, parts, substitute
from symderive.core.contractions import indices_in, symbols_in
from symderive.core.logs import expand_logs
from symderive.core.scope import Scope
from symderive.core.signs import declaration_of, is_nonnegative
from symderive.derive.plates.summands import Summand, summands

_UNDEFINED = (S.ComplexInfinity, S.NaN, S.Infinity, S.NegativeInfinity)
_MOST_SWITCHES = 6


class Switch(NamedTuple):
    """`on` and `off` are 1 in one case each. `cases` are what each case puts in its place."""

    on: Expr
    off: Expr
    cases: tuple[dict[Basic, Basic], dict[Basic, Basic]]


class Constraint(NamedTuple):
    """The density is 0 unless `condition` holds wherever the weight of `term` is positive."""

    condition: Basic
    term: Summand


def _switches(expr: Expr, scope: Scope) -> Iterator[Switch]:
    for part in parts(expr):
        if isinstance(part, KroneckerDelta):
            yield Switch(part, 1 - part, ({part: S.One}, {part: S.Zero}))
        elif isinstance(part, Indicator | sympy.Piecewise):
            case = part.condition if isinstance(part, Indicator) else part.args[0][1]
            # Piecewise turns its conditions around, so one may be met in several spellings.
            same, opposite = (
                [each, each.reversed, each.canonical] if each.is_Relational else [each]
                for each in (case, ~case)
            )
            on, off = (
                dict.fromkeys(same, S(value)) | dict.fromkeys(opposite, S(not value))
                for value in (True, False)
            )
            yield Switch(Indicator(case), Indicator(~case), (on, off))
        elif is_binary(part, scope):
            yield Switch(part, 1 - part, ({part: S.One}, {part: S.Zero}))


def is_binary(part: Basic, scope: Scope) -> bool:
    declared = declaration_of(part, scope) if isinstance(part, Symbol | Element) else None
    return bool(declared and declared.integer and (declared.lower, declared.upper) == (0, 1))


def _stepped(on: Expr, off: Expr) -> Expr:
    """The difference, in which log Gamma(a + 1) - log Gamma(a) is log a."""
    if isinstance(on, sympy.loggamma) and isinstance(off, sympy.loggamma):
        lower, step = off.args[0], on.args[0] - off.args[0]
        if step == 1 or step == -1:
            return step * sympy.log(lower if step == 1 else lower - 1)
        if step.is_zero is None and _is_product_of_deltas(step):
            return step * sympy.log(lower)
    return on - off


def _is_product_of_deltas(expr: Expr) -> bool:
    return all(isinstance(factor, KroneckerDelta) for factor in Mul.make_args(expr))


class Cases:
    """Splits terms by case. What that drops is in `constants` and `constraints`."""

    def __init__(self, name: Symbol, scope: Scope, discrete: bool) -> None:
        self.name, self.scope, self.discrete = name, scope, discrete
        self.constants: list[Summand] = []
        self.constraints: list[Constraint] = []
        self.splits = 0

    def of(self, term: Summand, depth: int = _MOST_SWITCHES) -> list[Summand]:
        if term.core == 1:
            self.constants.append(term)
            return []
        known = indices_in(term.core)
        for switch in _switches(term.core, self.scope) if depth else ():
            if indices_in(switch.on) <= known and (found := self._split(term, switch)) is not None:
                self.splits += 1
                pieces = summands(found, self.name, term.weight, term.limits)
                return [each for piece in pieces for each in self.of(piece, depth - 1)]
        return [term]

    def _split(self, term: Summand, switch: Switch) -> Expr | None:
        if term.core == switch.on:
            return None
        on, off = (substitute(term.core, case) for case in switch.cases)
        on, off = expand_logs(on, self.scope), expand_logs(off, self.scope)
        own = self.name in symbols_in(switch.on)
        if own and isinstance(switch.on, Indicator) and (on.is_infinite or off.is_infinite):
            return self._constrain(term, switch, on, off)
        if on.has(*_UNDEFINED) or off.has(*_UNDEFINED):
            return None
        if own:
            return off + switch.on * _stepped(on, off) if self.discrete and off != 0 else None
        leaves = self.name not in symbols_in(on) or self.name not in symbols_in(off)
        return switch.on * on + switch.off * off if leaves else None

    def _constrain(self, term: Summand, switch: Switch, on: Expr, off: Expr) -> Expr | None:
        allowed, value = (switch.on, on) if off.is_infinite else (switch.off, off)
        if value.is_infinite or not isinstance(term.core, sympy.log):
            return None
        if not is_nonnegative(term.weight, self.scope):
            return None
        self.constraints.append(Constraint(allowed.condition, term))
        return value
