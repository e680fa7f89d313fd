"""Where a reader stands: what each name is bound to, and how many binders are open."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from symderive.notation.tree import Node
from symderive.reference.context import Definition
from symderive.reference.terms import Term, term


class Argument(NamedTuple):
    """A tree that stands for a formal name. It is read where it is used, in its own frame."""

    node: Node
    frame: Frame


class Bump(NamedTuple):
    """One element of an array, moved by `amount` so as to differentiate by it."""

    name: str
    indices: tuple[Term, ...]
    amount: Term


Meaning = Term | Argument


@dataclass(frozen=True, eq=False)
class Frame:
    """`outcome` is the outcome of the nearest expectation. `open` definitions are being read."""

    bindings: Mapping[str, Meaning] = field(default_factory=dict)
    bumps: tuple[Bump, ...] = ()
    depth: int = 0
    outcome: Term | None = None
    open: tuple[Definition, ...] = ()
    read: dict[int, tuple[Node, Term]] = field(default_factory=dict, init=False)

    def binding(self, bindings: Mapping[str, Meaning]) -> Frame:
        if not bindings:
            return self
        bumps = tuple(bump for bump in self.bumps if bump.name not in bindings)
        return replace(self, bindings={**self.bindings, **bindings}, bumps=bumps)

    def deeper(self, name: str = "") -> tuple[Frame, Term]:
        """The frame inside a binder, and its variable, which has the shape of `name`."""
        return replace(self, depth=self.depth + 1), term("bound", data=(name, self.depth + 1))

    def under(self, other: Frame) -> Frame:
        """This frame's names, inside the binders that are open in `other`."""
        if (self.depth, self.outcome) == (other.depth, other.outcome):
            return self
        return replace(self, depth=other.depth, outcome=other.outcome)
