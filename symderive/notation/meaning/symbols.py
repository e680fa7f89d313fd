"""Declarations that come as objects: SymPy's symbols, or those of an earlier formula."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeAlias

import sympy
from sympy import Basic

from symderive.core.arrays import parts
from symderive.core.errors import InputError
from symderive.core.scope import Declaration
from symderive.notation import tree
from symderive.notation.declarations import Written, WrittenAxis, parse_declarations
from symderive.notation.from_sympy import from_sympy, name_of, number
from symderive.notation.meaning.namespace import Namespace

Declared: TypeAlias = str | Basic | Iterable[Any] | None

_NAMED = sympy.Symbol | sympy.IndexedBase | sympy.MatrixSymbol


def declarations(given: Declared) -> list[Written]:
    if isinstance(given, str):
        return parse_declarations(given)
    if isinstance(given, _NAMED | sympy.Indexed):
        return [_implied(getattr(given, "base", given))]
    if isinstance(given, Iterable | sympy.MatrixBase):
        return [each for item in given for each in declarations(item)]
    if given is None:
        return []
    raise InputError(
        f"{given} declares no name.", 'Give text such as "x > 0, y", or a list of SymPy symbols.'
    )


def _implied(named: Basic) -> Written:
    """What a SymPy symbol's assumptions and shape declare."""
    written = Written(name_of(named), tree.NOWHERE, "", integer=bool(named.is_integer))
    lengths = getattr(named, "shape", None) or ()
    if isinstance(named, sympy.MatrixSymbol):
        lengths = tuple(each for each in lengths if each != 1)
    written = replace(written, axes=tuple(WrittenAxis(None, length=from_sympy(n)) for n in lengths))
    if named.is_nonnegative:
        return replace(written, lower=number(0), includes_lower=not named.is_positive)
    if named.is_nonpositive:
        return replace(written, upper=number(0), includes_upper=not named.is_negative)
    return written


def with_symbols_of(expr: Basic, names: Namespace) -> Namespace:
    """`names`, knowing the user's own symbols and what they imply."""
    found = list(parts(expr))
    labels = {part.args[0] for part in found if isinstance(part, sympy.IndexedBase | sympy.Idx)}
    indices = {s for p in found if isinstance(p, sympy.Indexed) for s in p.indices if s.is_Atom}
    indices |= {v for p in found if isinstance(p, sympy.Sum | sympy.Product) for v in p.variables}
    symbols: dict[str, Basic] = {}
    for part in found:
        if isinstance(part, _NAMED) and part not in labels and part not in indices:
            if symbols.setdefault(name_of(part), part) != part:
                raise InputError(
                    f"Two different symbols are called {name_of(part)}.",
                    "They differ in their assumptions or their kind. Use one of them throughout.",
                )
    implied = [_implied(each) for each in symbols.values()]
    informative = [each for each in implied if each != Written(each.name, tree.NOWHERE, "")]
    own = {name: each for name, each in symbols.items() if isinstance(each, sympy.Symbol)}
    return replace(names, implied=informative, written_symbols=own)


def redeclared(declared: Declaration) -> Written:
    """Enough of a declaration to read another formula by: its name and its axes."""
    axes = tuple(WrittenAxis(axis.index.name) for axis in declared.axes)
    return Written(declared.name, tree.NOWHERE, "", axes)
