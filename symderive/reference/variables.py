"""What is known about each free name, gathered while reading and used to give it values."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from symderive.reference.terms import Term

Slot = tuple[str, int]  # a name, and the number of indices written on it
Key = tuple[str, tuple[int, ...], int]  # a name, its indices, and which outcome of it


class Bound(NamedTuple):
    """A lower (`side` 1) or upper (-1) bound. In `value`, level k is the element's kth index."""

    value: Term
    side: int
    inclusive: bool


@dataclass
class Variable:
    """A free name, or every element of an indexed one.

    `sizes` are the stated lengths of its axes, or None if no shape was stated. Random variables
    of one `source` may depend on each other, and `spread` gives each element a source of its own.
    A name with a `tie` takes that term's value. A density has `supports` for its summed variables.
    """

    integer: bool = False
    counts: bool = False
    indexes: bool = False
    bounds: list[Bound] = field(default_factory=list)
    sizes: tuple[Term | None, ...] | None = None
    structure: str | None = None
    source: str = ""
    spread: bool = False
    identical: bool = False
    invertible: bool = False
    options: tuple[Term, ...] = ()
    tie: Term | None = None
    supports: dict[str, tuple[Term, Term]] = field(default_factory=dict)
