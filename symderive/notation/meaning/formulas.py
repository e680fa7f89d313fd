"""One formula, from text, LaTeX or SymPy, with its declarations."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any, TypeVar

import sympy
from sympy import Basic

from symderive.core.arrays import substitute
from symderive.core.errors import InputError, LimitError
from symderive.core.problem import Problem
from symderive.core.scope import Scope
from symderive.notation import tree
from symderive.notation.from_sympy import from_sympy
from symderive.notation.meaning.matrices import Value
from symderive.notation.meaning.names import located
from symderive.notation.meaning.namespace import Namespace, Reshaped
from symderive.notation.meaning.reader import Reader
from symderive.notation.meaning.scopes import ScopeBuilder
from symderive.notation.meaning.symbols import Declared, declarations, redeclared, with_symbols_of
from symderive.notation.meaning.trees import bare_names, prepared
from symderive.notation.parser import parse, syntax_of

Result = TypeVar("Result")


def until_settled(read: Callable[[], Result]) -> Result:
    """Read again whenever a name turns out to be an array or a size. Each does so once."""
    while True:
        try:
            with suppress(Reshaped):
                return read()
        except RecursionError:
            raise LimitError("The formula is nested too deeply.", "Split it up.") from None


def read_formula(
    source: Any, over: Declared = None, where: Declared = None, syntax: str | None = None
) -> Problem:
    """The formula with its scope. With no `over`, every undeclared name is a variable."""
    if syntax not in (None, "text", "latex"):
        raise InputError(f"{syntax!r} is not a syntax.", 'Use "text" or "latex".')
    variables = None if over is None else declarations(over)
    return _read(source, Namespace(variables, declarations(where), syntax=syntax))


def read_within(source: Any, scope: Scope) -> Problem:
    """A further formula in the names of an earlier one. New names join its parameters."""
    names = Namespace([*map(redeclared, scope.variables)], [*map(redeclared, scope.parameters)])
    names.sizes = {each.name for d in scope for a in d.axes for each in a.size.free_symbols}
    names.axis_names |= names.sizes
    found = _read(source, names)
    own = {each.name: each for each in scope}
    sizes = {
        new.size: old.size
        for each in found.scope
        for new, old in zip(each.axes, own.get(each.name, each).axes, strict=True)
        if new.size.is_Symbol
    }
    added = tuple(each for each in found.scope if each.name not in own)
    merged = replace(scope, parameters=scope.parameters + added)
    return Problem(substitute(found.expr, sizes), merged)


def _read(source: Any, names: Namespace) -> Problem:
    text = source if isinstance(source, str) else None
    with located(source=text):
        if text is None:
            expr = _as_sympy(source)
            root = from_sympy(expr)
            names = with_symbols_of(expr, names)
        else:
            root = parse(text, names.syntax)
            names.bare = bare_names([root])
            root = prepared(root, names, text)
        names.survey([root])
        is_latex = text is not None and (names.syntax or syntax_of(text)) == "latex"
        return until_settled(lambda: _problem(root, names, is_latex))


def _as_sympy(source: Any) -> Basic:
    if isinstance(source, Basic | sympy.MatrixBase | sympy.NDimArray | Real):
        return sympy.S(source.as_immutable() if hasattr(source, "as_immutable") else source)
    if isinstance(source, Sequence) and not isinstance(source, str | bytes):
        return sympy.Tuple(*map(_as_sympy, source))
    raise InputError(
        f"A formula cannot be made from {type(source).__name__}.",
        'Give one text, as in "[x y, x + y]", or SymPy expressions.',
    )


def _problem(root: tree.Node, names: Namespace, is_latex: bool) -> Problem:
    reader = Reader(names)
    reader.latex = is_latex
    builder = ScopeBuilder(reader)
    free = reader.free_axes(root)
    with reader.binding({axis.index.name: axis.index for axis in free}):
        found = reader.value(root)
    scope, final = builder.finish(names.variable_names(reader.used))
    whole = final(Value(found.body, (*free, *found.axes)).whole)
    is_literal = found.axes and not free and whole.has(sympy.KroneckerDelta)
    return Problem(_written_out(whole) if is_literal else whole, scope)


def _written_out(array: Basic) -> Basic:
    """A list as the array of its items."""
    if not all(axis.size.is_Integer for axis in array.axes):
        return array

    def items(*positions: int) -> Any:
        if len(positions) == len(array.axes):
            return array.at(*positions)
        return [items(*positions, at) for at in range(array.axes[len(positions)].size)]

    return sympy.ImmutableDenseNDimArray(items())
