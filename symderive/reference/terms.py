"""Terms: what a syntax tree means, with every name, definition and ambiguity settled.

Equal terms are one object. A binder owns a level, counted from 1 by its depth of nesting, and its
first argument is the body in which ``bound`` terms of that level stand for its variable. Arrays
count from 1.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from fractions import Fraction
from typing import Any
from weakref import WeakValueDictionary

from flint import fmpq

# What a term holds somewhere inside it.
INTEGRAL, SERIES, ESTIMATED, INFINITE = 1, 2, 4, 8
ROUGH = INTEGRAL | SERIES

BINDERS = frozenset(
    {"sum", "prod", "largest", "smallest", "integral", "derivative", "limit", "expect"}
    | {"tabulate", "functional", "at"}
)
_NAMED = frozenset({"var", "unknown", "inverse", "density", "functional"})
_TRAITS = {"integral": INTEGRAL, "derivative": ESTIMATED, "limit": ESTIMATED, "oo": INFINITE}


class Term:
    """An operation on terms. `data` starts with any name that it carries, then a binder's level."""

    free: int
    traits: int
    names: frozenset[str]

    __slots__ = ("__weakref__", "args", "data", "free", "level", "names", "op", "traits")

    def __init__(self, op: str, args: tuple[Term, ...], data: Any) -> None:
        self.op, self.args, self.data = op, args, data
        names: frozenset[str] = frozenset(data[:1] if op in _NAMED else ())
        free, traits = 1 << data[1] if op == "bound" else 0, 0
        for arg in args:
            free, traits = free | arg.free, traits | arg.traits
            names = names | arg.names if names else arg.names
        if op in BINDERS:
            free = args[0].free & ~(1 << self.binds)
            for arg in args[1:]:
                free |= arg.free
        if traits & INFINITE:
            traits = _past_infinity(op, args, data, traits)
        self.free, self.names, self.traits = free, names, traits | _TRAITS.get(op, 0)
        self.level = max(free.bit_length() - 1, 0)

    @property
    def binds(self) -> int:
        return self.data[1]

    def __repr__(self) -> str:
        shown = [repr(part) for part in (self.data, *self.args) if part is not None]
        return f"{self.op}({', '.join(shown)})"


def _past_infinity(op: str, args: tuple[Term, ...], data: Any, traits: int) -> int:
    """Limits and saturating functions take in an infinity, and are finite themselves."""
    if op in BINDERS and not args[0].traits & INFINITE:
        return traits & ~INFINITE | (SERIES if op in ("sum", "prod") else 0)
    if op == "compare" or (op == "call" and data in ("exp", "erf", "erfc", "atan", "tanh")):
        return traits & ~INFINITE | ESTIMATED
    return traits


_TERMS: WeakValueDictionary[Hashable, Term] = WeakValueDictionary()


def term(op: str, *args: Term, data: Any = None) -> Term:
    # An fmpq hashes slowly, and not at all while Python is shutting down.
    key = (op, args, (int(data.p), int(data.q)) if op == "number" else data)
    found = _TERMS.get(key)
    if found is None:
        found = _TERMS[key] = Term(op, args, data)
    return found


def number(value: Fraction | int) -> Term:
    return term("number", data=fmpq(value.numerator, value.denominator))


ZERO, ONE, MINUS_ONE, TWO = map(number, (0, 1, -1, 2))
INFINITY = term("oo")


def variable(name: str, *indices: Term) -> Term:
    return term("var", *indices, data=(name,))


def add(*terms: Term) -> Term:
    return term("add", *terms) if len(terms) > 1 else terms[0] if terms else ZERO


def multiply(*factors: Term) -> Term:
    return term("mul", *factors) if len(factors) > 1 else factors[0] if factors else ONE


def negate(body: Term) -> Term:
    return term("number", data=-body.data) if body.op == "number" else term("neg", body)


def subtract(left: Term, right: Term) -> Term:
    return add(left, negate(right))


def call(name: str, *arguments: Term) -> Term:
    return term("call", *arguments, data=name)


def compare(left: Term, relation: str, right: Term) -> Term:
    """1 where the relation holds, and 0 elsewhere."""
    return term("compare", left, right, data=relation)


def subterms(*roots: Term) -> Iterator[Term]:
    """Each distinct term once, parents first."""
    seen, pending = set(), list(reversed(roots))
    while pending:
        if (current := pending.pop()) not in seen:
            seen.add(current)
            yield current
            pending.extend(reversed(current.args))
