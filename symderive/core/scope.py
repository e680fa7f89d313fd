"""Declarations: what each name is, and where it lives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import sympy
from sympy import Basic, Expr, Symbol

from symderive.core.arrays import Axis, Element, names_in, symbol
from symderive.core.errors import InputError
from symderive.core.names import canonical

Structure = Literal["simplex", "symmetric", "positive definite"]


@dataclass(frozen=True)
class Declaration:
    """One name, its axes and its support.

    The bounds hold for each element, and may mention other names and the indices of `axes`.
    An integer's finite bounds are inclusive. A simplex lies along the last axis and has bounds 0
    and 1; "symmetric" and "positive definite" describe the last two axes. `written` is the
    user's own symbol, where the input was SymPy, so that results come back in it.
    """

    name: str
    axes: tuple[Axis, ...] = ()
    lower: Expr = -sympy.oo
    upper: Expr = sympy.oo
    includes_lower: bool = False
    includes_upper: bool = False
    integer: bool = False
    structure: Structure | None = None
    random: bool = False
    written: Symbol | None = None

    @property
    def symbol(self) -> Symbol:
        return symbol(self.name)

    @property
    def element(self) -> Expr:
        """The symbol of a scalar, or the typical element of an array."""
        indices = [axis.index for axis in self.axes]
        return Element(self.symbol, *indices) if indices else self.symbol

    @property
    def bounds(self) -> tuple[Basic, ...]:
        """The finite bounds on `element`, as inequalities."""
        above = sympy.Ge if self.includes_lower else sympy.Gt
        below = sympy.Le if self.includes_upper else sympy.Lt
        ends = ((above, self.lower), (below, self.upper))
        return tuple(
            relation(self.element, end, evaluate=False)
            for relation, end in ends
            if end not in (sympy.oo, -sympy.oo)
        )


@dataclass(frozen=True)
class Scope:
    """The variables in declared order, and every other name as a parameter (data included).

    Sizes and indices have no declaration. `facts` are further conditions known to hold.
    """

    variables: tuple[Declaration, ...] = ()
    parameters: tuple[Declaration, ...] = ()
    facts: tuple[Basic, ...] = ()

    def __iter__(self) -> Iterator[Declaration]:
        return iter(self.variables + self.parameters)

    def get(self, name: str) -> Declaration | None:
        return self._by_name.get(name)

    @cached_property
    def _by_name(self) -> dict[str, Declaration]:
        return {each.name: each for each in reversed(self.variables + self.parameters)}

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the variables."""
        return tuple(each.name for each in self.variables)

    def variable(self, name: str | Symbol) -> Declaration:
        """The variable that a user asked for, in any spelling of its name."""
        wanted = canonical(str(name))
        for each in self.variables:
            if each.name == wanted:
                return each
        raise InputError(
            f"{name} is not one of the variables ({', '.join(self.names) or 'there are none'}).",
            "Choose one of those, or declare it in `over`.",
        )

    def holding(self, names: Iterable[str]) -> Scope:
        """This scope with the named variables turned into parameters."""
        held = set(names)
        return Scope(
            tuple(each for each in self.variables if each.name not in held),
            tuple(each for each in self.variables if each.name in held) + self.parameters,
            self.facts,
        )

    def mapped(self, change: Callable[[Basic], Basic]) -> Scope:
        """This scope with `change` applied to every bound and fact."""

        def moved(each: Declaration) -> Declaration:
            return replace(each, lower=change(each.lower), upper=change(each.upper))

        facts = tuple(fact for fact in map(change, self.facts) if fact is not sympy.true)
        return Scope((*map(moved, self.variables),), (*map(moved, self.parameters),), facts)


def around(get: Callable[[str], Declaration | None], *exprs: Basic) -> Scope:
    """Just the declarations that bear on the signs of `exprs`: few, even in a long model."""
    found: dict[str, Declaration] = {}
    pending = names_in(*exprs)
    while pending:
        if (name := pending.pop()) not in found and (declared := get(name)):
            found[name] = declared
            pending |= names_in(declared.lower, declared.upper)
    return Scope((), tuple(found[name] for name in sorted(found)))
