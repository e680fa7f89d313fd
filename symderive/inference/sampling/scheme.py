"""One way to sample a joint, in formulas. It can be sent to another process and compiled there."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sympy import Basic, Expr

from symderive.core.arrays import Axis, Tabulated
from symderive.core.matrices import spare_axes
from symderive.core.problem import Joint
from symderive.core.scope import Declaration, Scope
from symderive.inference.sampling.coordinates import Coordinates
from symderive.inference.sampling.plan import Update


class Draw(NamedTuple):
    """An exact draw of `variable` at each position of `plate`, whose indices are in `arguments`.

    Positions that are not `independent` are drawn in turn. `backward` gives the variable from a
    drawn transform of it, which takes the variable's own place for the while.
    """

    variable: Declaration
    family: str
    arguments: tuple[Basic, ...]
    plate: tuple[Axis, ...] = ()
    independent: bool = True
    backward: Expr | None = None

    def at_each_site(self, argument: Basic) -> Basic:
        """An array with the plate's axes, and then the argument's own."""
        if not isinstance(argument, Tabulated):
            return Tabulated(argument, *self.plate) if self.plate else argument
        axes = spare_axes([axis.size for axis in argument.axes], argument, self.variable.element)
        return Tabulated(argument.at(*(axis.index for axis in axes)), *self.plate, *axes)

    def loosened(self, scope: Scope) -> Scope:
        """The scope of `backward`: the variable's bounds are not true of its transform."""
        loose = Declaration(self.variable.name, self.variable.axes)
        variables = (loose if each == self.variable else each for each in scope.variables)
        return replace(scope, variables=tuple(variables))


@dataclass(frozen=True)
class Scheme:
    """A sweep: the exact `draws`, a slice update of `sliced`, a Hamiltonian one of `flowing`.

    A scheme is equal only to its own copies, which share its `token`.
    """

    joint: Joint = field(compare=False)
    updates: Mapping[str, Update] = field(compare=False)
    draws: tuple[Draw, ...] = field(default=(), compare=False)
    sliced: Coordinates | None = field(default=None, compare=False)
    flowing: Coordinates | None = field(default=None, compare=False)
    token: uuid.UUID = field(default_factory=uuid.uuid4)

    @property
    def methods(self) -> set[str]:
        return {update.method for update in self.updates.values()}

    @property
    def only_block(self) -> Coordinates | None:
        """The coordinates of all the variables, if they are real and move together."""
        if self.draws or (self.sliced and self.flowing):
            return None
        whole_numbers = any(each.integer for each in self.joint.scope.variables)
        return None if whole_numbers else self.sliced or self.flowing
