"""What is known when a claim is read: the record that documents and `check` hand to the checker.

Trees are resolved, so every Apply is a call, and a name is its `flat_name`.
Whatever the context leaves open is inferred from
use, and the verdict says what was assumed.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from symderive.notation.tree import Node

Structure = Literal["symmetric", "positive definite", "simplex", "diagonal", "orthogonal"]
Kind = Literal["positive", "symmetric", "independent", "distinct", "converges", "rounded"]

_WORDS = {
    "positive": "{} > 0",
    "symmetric": "{} is symmetric and positive definite",
    "independent": "the random variables are independent",
    "distinct": "the free indices differ",
    "converges": "its sums and integrals converge",
    "rounded": "its decimals are rounded",
}


class Assumption(NamedTuple):
    """Something that an author may have left unsaid."""

    kind: Kind
    name: str = ""

    def __str__(self) -> str:
        return _WORDS[self.kind].format(self.name)


@dataclass(frozen=True)
class Definition:
    """`target` stands for `body`: exactly, up to a factor ("∝") or up to a term ("=+c").

    The target is a name (``n``, ``σ^2``), an indexed name (``r_i``), a call whose arguments are
    formal (``f(x, y)``, ``p(y|x)``), or any quantity that has no value of its own (``E(X)``,
    ``KL[P||Q]``). A `body` of None says that the page defines the target in a way that could not
    be read, so a claim that depends on it is never refuted.
    """

    target: Node
    body: Node | None
    relation: Literal["=", "∝", "=+c"] = "="


@dataclass(frozen=True)
class Shape:
    """The sizes of a name's axes, as trees (``n``, ``p + 1``, ``3``); None is a size not stated.

    No sizes means a scalar.
    """

    sizes: tuple[Node | None, ...] = ()
    structure: Structure | None = None


@dataclass(frozen=True)
class Law:
    """``target ~ family``, where `family` is a call such as ``N(μ, σ²)``."""

    target: Node
    family: Node


@dataclass(frozen=True)
class Context:
    """Everything that a claim may rely on.

    Attributes
    ----------
    conditions
        Relations that hold: bounds, memberships, and equations that constrain the free names.
    definitions
        In order of priority: of two that fit, the later wins. Only those that a claim reaches are
        used. Cycles are cut by leaving a name free.
    conventions
        The document's own densities. ``Definition(G(t; μ, σ²), body)`` lets ``G(μ=..., σ²=...)``
        and ``G(x; ..., ...)`` be read; the first formal is the variate.
    shapes, integers
        What is stated about a name. The rest is inferred.
    constants
        Unknown constants, such as K and K'. A claim holds if some value of them makes it hold.
    random, independent, laws
        Random variables; groups of mutually independent ones (a group of one indexed name makes
        its elements independent); and stated distributions.
    varies
        The names in which the ratio of a ∝ must be constant. If empty, they are the arguments of
        the density on the left, and failing that every name that both sides share.
    complete
        Whether every name is a plain value, with no dependence on another that goes unwritten.
    """

    conditions: tuple[Node, ...] = ()
    definitions: tuple[Definition, ...] = ()
    conventions: tuple[Definition, ...] = ()
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    integers: frozenset[str] = frozenset()
    constants: frozenset[str] = frozenset()
    random: frozenset[str] = frozenset()
    independent: tuple[frozenset[str], ...] = ()
    laws: tuple[Law, ...] = ()
    varies: tuple[str, ...] = ()
    complete: bool = False
