"""Where a formula indexes its arrays, and the proof that no index leaves its axis."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import sympy
from sympy import Basic, Expr, Symbol

from symderive.core.arrays import Element, Reduction, Tabulated, parts, symbol
from symderive.core.contractions import indices_in
from symderive.core.errors import InputError
from symderive.core.printing import to_text
from symderive.core.problem import Data, Joint, Problem
from symderive.core.scope import Scope

Ranges = tuple[tuple[Symbol, Expr, Expr], ...]


class Use(NamedTuple):
    """One index of one element, the size of its axis, and the indices that run around it.

    A branch on an index may keep a guarded use in range, which its kernel checks.
    """

    element: Element
    position: Expr
    size: Expr
    ranges: Ranges
    is_guarded: bool

    @property
    def gathered(self) -> tuple[str, int] | None:
        """The name and the shift where the position is another array, as in a[g[i] - 1]."""
        shift, rest = self.position.as_coeff_Add()
        return (rest.array.name, int(shift)) if isinstance(rest, Element) else None


def _uses(exprs: Iterable[Basic], scope: Scope) -> Iterator[Use]:
    if not any(each.axes for each in scope):
        return
    declared = {each.name: each for each in scope}
    stack: list[tuple[Basic, Ranges, bool]] = [(expr, (), False) for expr in exprs]
    seen = set()
    while stack:
        if (item := stack.pop()) in seen:
            continue
        seen.add(item)
        part, ranges, is_guarded = item
        if isinstance(part, Element):
            for position, axis in zip(part.indices, declared[part.array.name].axes, strict=True):
                yield Use(part, position, axis.size, ranges, is_guarded)
        elif isinstance(part, Reduction):
            ranges += ((part.index, part.first, part.last),)
        elif isinstance(part, Tabulated):
            ranges += tuple((axis.index, sympy.S.Zero, axis.size - 1) for axis in part.axes)
        elif isinstance(part, sympy.Piecewise):
            is_guarded |= any(indices_in(condition) for _, condition in part.args)
        stack.extend((arg, ranges, is_guarded) for arg in part.args)


def uses_in(subject: Problem | Joint) -> list[Use]:
    definitions = subject.definitions if isinstance(subject, Joint) else ()
    return list(_uses([subject.expr, *(expr for _, expr in definitions)], subject.scope))


def index_arrays(uses: Iterable[Use]) -> set[str]:
    """The names whose values are positions along some axis."""
    inner = (part for use in uses for part in parts(use.position))
    return {part.array.name for part in inner if isinstance(part, Element)}


def _extreme(use: Use, highest: bool, scope: Scope, data: Data) -> Expr:
    """The lowest or highest value of a position, which is linear in what it mentions."""

    def push(position: Expr, atom: Expr, low: Expr, high: Expr) -> Expr:
        slope = position.coeff(atom)
        if not slope.is_number:
            slope = slope.xreplace({each: 1 for each in slope.free_symbols if each.is_positive})
        rising = (slope > 0) == sympy.true
        return position.xreplace({atom: high if rising == highest else low})

    position = use.position
    for atom in sympy.Add.make_args(position):
        atom = atom.as_coeff_Mul()[1]
        name = atom.array if isinstance(atom, Element) else atom
        if name.is_Symbol and (declared := scope.get(name.name)):
            values = data.values.get(declared.name)
            if values is None:
                low, high = declared.lower, declared.upper
                if not (declared.integer and low.is_finite and high.is_finite):
                    return sympy.nan
            else:
                low, high = int(values.min()), int(values.max())
            position = push(position, atom, sympy.S(low), sympy.S(high))
    for running, first, last in reversed(use.ranges):
        position = push(position, running, first, last)
    return position


def check_positions(uses: Iterable[Use], scope: Scope, data: Data) -> None:
    """Refuse an index that is shown to leave its axis, at the sizes known so far."""
    sizes = {name: sympy.Integer(n) for name, n in data.sizes.items()}
    sizes |= {symbol(k): sympy.Integer(int(v)) for k, v in data.values.items() if v.ndim == 0}
    for use in uses:
        is_empty = any((last - first).xreplace(sizes).is_negative for _, first, last in use.ranges)
        if is_empty or (use.is_guarded and not use.gathered):
            continue
        length = use.size.xreplace(sizes)
        low, high = (_extreme(use, end, scope, data).xreplace(sizes) for end in (False, True))
        if low.is_negative or (high - length).is_nonnegative:
            raise _out_of_range(use, low if low.is_negative else high, length, data)


def _out_of_range(use: Use, reached: Expr, length: Expr, data: Data) -> InputError:
    element, axis = to_text(use.element), f"its axis, which runs from 0 to {to_text(length - 1)}"
    if use.gathered and (values := data.values.get(use.gathered[0])) is not None:
        name, shift = use.gathered
        row = tuple(at[0] for at in (values == int(reached) - shift).nonzero())
        return InputError(
            f"{place(name, row)} is {values[row]}, so {element} leaves {axis}.",
            f"Indices count from 0. If {name} counts from 1, subtract 1 or pass it as labels.",
        )
    return InputError(
        f"{element} reaches position {to_text(reached)} and leaves {axis}.",
        "Indices count from 0 and never wrap. Give the index its limits: "
        "Sum(..., (t, 1, n - 1)) in a formula, or `for t in 1..` after a model's line.",
    )


def place(name: str, row: tuple[int, ...]) -> str:
    """An entry of a data array, as the formula indexes it and as a table counts it."""
    return f"{name}[{', '.join(map(str, row))}] (row {row[0] + 1})" if row else name
