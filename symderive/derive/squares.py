"""Completing the square in a scalar."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy
from sympy import Add, Basic, Expr, Mul, S

from symderive.calculus.symbolic.sums import simplify_sums
from symderive.core.arrays import Tabulated, Total
from symderive.core.claims import Claim, Step
from symderive.core.display import Block, conditions_block, math
from symderive.core.errors import InputError, Unsupported
from symderive.core.printing import to_plain, to_text
from symderive.core.problem import Problem
from symderive.core.rational import simplest
from symderive.core.scope import Scope
from symderive.core.squares import completed
from symderive.derive.conditions import all_of, nonzero
from symderive.derive.expansion import Expander, degree, written
from symderive.derive.kernels import free_and_varying
from symderive.derive.results import Derived


class Square(NamedTuple):
    """coefficient · (variable - centre)² + remainder."""

    variable: Expr
    coefficient: Expr
    centre: Expr
    remainder: Expr

    @property
    def expr(self) -> Expr:
        return Add(Mul(self.coefficient, (self.variable - self.centre) ** 2), self.remainder)

    def step(self, quadratic: Expr, scope: Scope, conditions: Basic = S.true) -> Step:
        claim = Claim(quadratic, self.expr, scope, conditions=conditions)
        return Step(f"Complete the square in {self.variable}", claim)


def square_of(coefficients: Sequence[Expr], variable: Expr) -> Square:
    """The square, from a quadratic's coefficients in rising order."""
    constant, linear, leading = coefficients
    centre, height = completed(-2 * leading, linear)
    return Square(variable, leading, simplest(centre), simplest(constant + simplest(height)))


@dataclass(frozen=True, repr=False)
class CompletedSquare(Derived):
    """A quadratic as ``coefficient*(x - centre)**2 + remainder``.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.complete_square("y^2 + 6y + c", "y")
    c + (y + 3)**2 - 9
    """

    square: Square
    scope: Scope
    requires: Basic
    derivation: tuple[Step, ...]

    @property
    def expr(self) -> Basic:
        return to_plain(self.square.expr, self.scope)

    @property
    def coefficient(self) -> Basic:
        return to_plain(self.square.coefficient, self.scope)

    @property
    def centre(self) -> Basic:
        return to_plain(self.square.centre, self.scope)

    @property
    def remainder(self) -> Basic:
        return to_plain(self.square.remainder, self.scope)

    def describe(self) -> list[Block]:
        shown = math(self.square.expr, scope=self.scope)
        return [shown, *conditions_block(self.requires, self.scope)]

    def to_dict(self) -> dict[str, Any]:
        named = ("expr", "coefficient", "centre", "remainder", "conditions")
        return {"text": str(self)} | {name: str(getattr(self, name)) for name in named}


def complete_square(problem: Problem, name: str) -> CompletedSquare:
    """Complete the square in one scalar variable of a formula."""
    variable, scope = problem.scope.variable(name), problem.scope
    if variable.axes or isinstance(problem.expr, Tabulated | sympy.NDimArray):
        raise Unsupported(
            "This completes the square of one number in a scalar variable. For a vector, the "
            "conditional of Density(log=...) gives the centre and the inverse coefficient."
        )
    x, expander = variable.symbol, Expander(variable, scope)
    free, varying = free_and_varying(_summed_by_powers(problem.expr, expander), expander)
    rows = [S.Zero] * 3
    for key, coefficient in expander.terms(varying).items():
        if (power := degree(key)) is not None and power < len(rows):
            rows[power] = simplest(coefficient)
        elif simplest(coefficient) != 0:
            raise InputError(
                f"This is not a quadratic in {name}: it has a term in {to_text(written(key, x))}.",
                "Give the quadratic part alone, such as the exponent of a Gaussian.",
            )
    if rows[2] == 0:
        raise InputError(f"There is no term in {name}^2.", "A square needs one.")
    square = square_of(rows, x)
    square = square._replace(remainder=simplest(square.remainder + free))
    needed = nonzero(rows[2], scope) if square.centre != 0 else S.true
    conditions = all_of([problem.conditions, needed], scope)
    collected = Add(free, *(row * x**power for power, row in enumerate(rows)))
    steps = [*problem.steps]
    if collected != problem.expr:
        steps.append(Step(f"Collect the powers of {name}", Claim(problem.expr, collected, scope)))
    steps.append(square.step(collected, scope, conditions))
    return CompletedSquare(square, scope, conditions, tuple(steps))


def _summed_by_powers(expr: Expr, expander: Expander) -> Expr:
    """`expr` with the powers of the variable taken out of the sums over data."""
    changes = {}
    for total in expr.atoms(Total):
        limits = total.args[1:]
        if expander.varies(total.body) and not any(map(expander.varies, limits)):
            terms = expander.terms(_summed_by_powers(total.body, expander))
            if all(degree(key) is not None for key in terms):
                sums = (written(key, expander.x) * Total(c, *limits) for key, c in terms.items())
                changes[total] = simplify_sums(Add(*sums), expander.scope)
    return expr.xreplace(changes)
