"""What every derived result has: steps, conditions and a second opinion."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sympy import Basic

from symderive.core.claims import Step
from symderive.core.display import Described, Steps
from symderive.core.printing import to_plain
from symderive.core.scope import Scope

if TYPE_CHECKING:
    from symderive.checker.verdict import Verdict


class Verifiable(Described):
    """A result whose `steps` the checker can test."""

    @property
    def steps(self) -> Steps:
        raise NotImplementedError

    def verify(self) -> Verdict:
        """Ask the independent checker whether every step holds."""
        from symderive.checker.verify import verify

        return verify(self.steps)


class Derived(Verifiable):
    """A result that `derivation` led to, and that holds in `scope` where `requires` does."""

    scope: Scope
    requires: Basic
    derivation: tuple[Step, ...]

    @property
    def steps(self) -> Steps:
        """The derivation, as a textbook would give it."""
        return Steps(self.derivation)

    @property
    def conditions(self) -> Basic:
        """A SymPy Boolean: what the result needs beyond the declarations."""
        return to_plain(self.requires, self.scope)
