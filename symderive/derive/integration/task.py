"""One integral or sum to be found, and a closed form for it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import sympy
from sympy import Add, Basic, Expr, S

from symderive.core.arrays import Total, names_in, substitute, symbol
from symderive.core.claims import Claim, Step
from symderive.core.families.statistics import Kernel
from symderive.core.scope import Declaration, Scope
from symderive.derive.conditions import all_of, assuming
from symderive.derive.expansion import Expander
from symderive.derive.kernels import kernel_of
from symderive.derive.supports import including
from symderive.derive.tidy import tidy

_MOST_PIECES_SHOWN = 6


class Integrated(NamedTuple):
    """The value of an integral or a sum, where `conditions` hold."""

    value: Expr
    conditions: Basic = S.true
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Task:
    """`integrand` over `support`. `scope` declares every name but the variable."""

    integrand: Expr
    support: Declaration
    scope: Scope
    depth: int = field(default=0, compare=False)

    @property
    def x(self) -> Expr:
        return self.support.symbol

    @property
    def lower(self) -> Expr:
        return self.support.lower

    @property
    def upper(self) -> Expr:
        return self.support.upper

    @cached_property
    def inside(self) -> Scope:
        """The scope under the integral sign, where a continuous range is taken as open."""
        closed = self.support.integer
        support = replace(self.support, includes_lower=closed, includes_upper=closed)
        return including(self.scope, support)

    @cached_property
    def expander(self) -> Expander:
        return Expander(self.support, self.inside)

    @cached_property
    def kernel(self) -> Kernel | None:
        return kernel_of(self.integrand, self.support, self.inside)

    @cached_property
    def stated(self) -> Expr:
        return self.over(self.integrand)

    def over(self, integrand: Expr) -> Expr:
        """The unevaluated integral or sum of something over this range."""
        if self.support.integer:
            return Total(integrand, self.x, self.lower, self.upper)
        # The constructor would spend longer on folding cases than the rules spend on the integral.
        node = Expr.__new__(sympy.Integral, integrand, sympy.Tuple(self.x, self.lower, self.upper))
        node.is_commutative = True
        return node

    def of(self, integrand: Expr, **support: Expr | str) -> Task:
        """A task that this one is reduced to."""
        return Task(integrand, replace(self.support, **support), self.scope, self.depth + 1)  # type: ignore[arg-type]

    def at(self, value: Expr) -> Expr:
        return substitute(self.integrand, {self.x: value})

    def unused(self, *letters: str) -> Expr:
        """A symbol that occurs nowhere in this task."""
        taken = names_in(self.stated) | {each.name for each in self.scope}
        numbered = (f"{letters[0]}{number}" for number in range(1, len(taken) + 2))
        return symbol(next(name for name in (*letters, *numbered) if name not in taken))

    def step(self, reason: str, right: Expr, conditions: Basic = S.true) -> Step:
        return Step(reason, Claim(self.stated, right, self.scope, conditions=conditions))

    def result(
        self, reason: str, value: Expr, conditions: Basic = S.true, steps: Iterable[Step] = ()
    ) -> Integrated | None:
        """The tidied value, with a last step that states it. None if the conditions cannot hold."""
        if conditions is S.false or value.has(S.NaN, S.ComplexInfinity):
            return None
        value = tidy(value, assuming(self.scope, conditions))
        return Integrated(value, conditions, (*steps, self.step(reason, value, conditions)))

    def by_pieces(
        self, reason: str, pieces: Iterable[tuple[Expr, Task]], solve: Solver
    ) -> Integrated | None:
        """This task as a weighted sum of others, if each of them has a closed form."""
        found = []
        for weight, piece in pieces:
            if (result := solve(piece)) is None:
                return None
            found.append((weight, piece, result))
        conditions = all_of((result.conditions for *_, result in found), self.scope)
        value = Add(*(weight * result.value for weight, _, result in found))
        if len(found) > _MOST_PIECES_SHOWN:
            return self.result(reason, value, conditions)
        rewritten = Add(*(weight * piece.stated for weight, piece, _ in found))
        steps = [self.step(reason, rewritten, conditions)]
        steps += dict.fromkeys(step for *_, result in found for step in result.steps)
        closing = "Add the pieces" if len(found) > 1 else "Put this back"
        return self.result(closing, value, conditions, steps)


Solver = Callable[[Task], Integrated | None]
Rule = Callable[[Task, Solver], Integrated | None]
