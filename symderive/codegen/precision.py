"""The digits that generated code loses at a point, and the subexpression that loses them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, islice
from typing import Any

import numpy as np
import sympy
from sympy import Basic, Expr

from symderive.codegen.kernel import Kernel
from symderive.core import display
from symderive.core.arrays import Element, Partial, Reduction, Tabulated, substitute, symbol
from symderive.core.printing import to_text
from symderive.core.problem import Problem
from symderive.core.scope import Scope
from symderive.reference import oracle

_ALL_DIGITS = 16.0
_WORTH_A_SEARCH = 3.0
_ENTRIES, _CANDIDATES = 4, 24
_QUANTITIES = ("value", "gradient", "hessian")


@dataclass(frozen=True)
class Loss:
    """The worst entry of the value, the gradient or the Hessian. `by` names the entry."""

    by: tuple[Expr, ...]
    computed: float
    exact: float
    digits: float
    culprit: Expr | None = None


@dataclass(frozen=True, repr=False)
class Precision(display.Described):
    """Float64 code against exact arithmetic at one point, by "value", "gradient" and "hessian"."""

    losses: dict[str, Loss]
    scope: Scope

    @property
    def digits_lost(self) -> float:
        return max(loss.digits for loss in self.losses.values())

    @property
    def culprit(self) -> Expr | None:
        """The smallest subexpression that loses the digits, where more than three are lost."""
        return max(self.losses.values(), key=lambda loss: loss.digits).culprit

    def describe(self) -> list[display.Block]:
        rows = [
            (self._entry(name, loss), loss.computed, loss.exact, f"{loss.digits:.1f}")
            for name, loss in self.losses.items()
        ]
        table = display.Table(("worst entry", "float64", "exact", "digits lost"), rows)
        if self.culprit is None:
            return [table, display.Text("No subexpression loses more than three digits here.")]
        culprit = display.math(self.culprit, scope=self.scope)
        return [table, display.Text("The digits are lost in ", culprit, ".")]

    def to_dict(self) -> dict[str, Any]:
        return {
            name: {
                "by": [to_text(each, self.scope) for each in loss.by],
                "computed": loss.computed,
                "exact": loss.exact,
                "digits_lost": loss.digits,
                "culprit": None if loss.culprit is None else to_text(loss.culprit, self.scope),
            }
            for name, loss in self.losses.items()
        }

    def _entry(self, name: str, loss: Loss) -> str:
        by = ", ".join(to_text(each, self.scope) for each in loss.by)
        return f"{name} by {by}" if by else name


def precision_audit(problem: Problem, point: np.ndarray) -> Precision:
    """The audit of a scalar formula at a flat point. Derivatives are by four entries at most."""
    probe = _Probe(problem, np.asarray(point, float))
    chosen = np.unique(np.linspace(0, len(probe.entries) - 1, _ENTRIES).round().astype(int))
    losses = {}
    for order, name in enumerate(_QUANTITIES):
        entries = list(combinations_with_replacement(chosen.tolist(), order))
        pairs = {at: probe.both(problem.expr, at) for at in entries}
        defined = {at: pair for at, pair in pairs.items() if not math.isnan(pair[1])}
        if defined:
            scale = max(abs(exact) for _, exact in defined.values())
            at = max(defined, key=lambda at: _digits_lost(*defined[at], scale))
            digits = _digits_lost(*defined[at], scale)
            culprit = probe.culprit(problem.expr, at) if digits > _WORTH_A_SEARCH else None
            losses[name] = Loss(tuple(probe.entries[k] for k in at), *defined[at], digits, culprit)
    return Precision(losses, problem.scope)


def _digits_lost(computed: float, exact: float, scale: float = 0.0) -> float:
    """An exact 0 has no digits of its own, and is measured against `scale`."""
    if computed == exact or math.isnan(exact):
        return 0.0
    error = abs(computed - exact) / (abs(exact) or scale or 1.0)
    lost = math.log10(error / math.ulp(0.5)) if 0 < error < math.inf else _ALL_DIGITS
    return min(max(lost, 0.0), _ALL_DIGITS)


class _Probe:
    def __init__(self, problem: Problem, point: np.ndarray) -> None:
        self.problem, self.point = problem, point
        sizes = {size.name: length for size, length in problem.data.sizes.items()}
        variables = self._kernel(problem.expr).bound.by_name(point)
        self.values = {**sizes, **problem.data.values, **variables}
        self.entries = [
            Element(symbol(name), *at) if at else symbol(name)
            for name, values in variables.items()
            for at in np.ndindex(values.shape)
        ]

    def _kernel(self, expr: Basic) -> Kernel:
        return Kernel(Problem(expr, self.problem.scope, self.problem.data), "numpy")

    def both(self, expr: Expr, at: tuple[int, ...]) -> tuple[float, float]:
        """The value of `expr`, or its derivative by the entries `at`: in float64, and exactly."""
        computed = getattr(self._kernel(expr), _QUANTITIES[len(at)])(self.point)[at]
        wanted = Partial(expr, *(self.entries[k] for k in at)) if at else expr
        return float(computed), float(oracle.evaluate(wanted, self.values, 20))

    def culprit(self, expr: Expr, at: tuple[int, ...]) -> Expr:
        """Walk down for as long as one operand, alone, loses digits."""
        losses = {
            operand: max(_digits_lost(*self.both(operand, at[:n])) for n in range(len(at) + 1))
            for operand in islice(self._operands(expr), _CANDIDATES)
        }
        worst = max(losses, key=losses.__getitem__, default=None)
        return (
            expr if worst is None or losses[worst] <= _WORTH_A_SEARCH else self.culprit(worst, at)
        )

    def _operands(self, expr: Expr) -> Iterator[Expr]:
        if isinstance(expr, Reduction):
            yield from self._worst_row(expr)
            return
        operands = [pair.expr for pair in expr.args] if expr.is_Piecewise else expr.args
        for each in operands:
            is_operation = isinstance(each, Expr) and each.args and not isinstance(each, Element)
            if is_operation and not isinstance(each, Tabulated):
                yield each

    def _worst_row(self, total: Reduction) -> Iterator[Expr]:
        body = substitute(total.body, {total.index: total.index + total.first})
        rows = Tabulated(body, (total.index, total.last - total.first + 1))
        exact = np.array(oracle.evaluate(rows, self.values, 20), float).ravel()
        losses = list(map(_digits_lost, self._kernel(rows)(self.point).tolist(), exact.tolist()))
        if losses:
            yield rows.at(sympy.Integer(int(np.argmax(losses))))
