"""`given`: values bound to names, with sizes and labels found and every value checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, TypeVar

import numpy as np
import sympy
from sympy import Basic, Expr, Symbol

from symderive.api.data.indexing import Use, check_positions, index_arrays, place, uses_in
from symderive.api.data.supports import check_support
from symderive.api.data.values import Given, Labels, as_given, from_table
from symderive.core.arrays import names_in, substitute, symbol
from symderive.core.contractions import symbols_in
from symderive.core.errors import InputError
from symderive.core.names import canonical
from symderive.core.problem import Data, Joint, Problem
from symderive.core.scope import Declaration

Bindable = TypeVar("Bindable", Problem, Joint)

# A larger array is borrowed, so that a compiled kernel's repacked copy is the only one.
COPIED_BYTES = 8_000_000
# Longer decimals stay data: as exact fractions they make SymPy's powers slow and unreadable.
_SUBSTITUTED_DIGITS = 4


def bind(subject: Bindable, tables: Sequence[Any], named: Mapping[str, Any]) -> Bindable:
    uses = uses_in(subject)
    binding = _Binding(subject, uses)
    raw: dict[str, Any] = {}
    for table in tables:
        ranks = {each.name: len(each.axes) for each in subject.scope}
        raw |= from_table(table, ranks, binding.index_arrays)
        if isinstance(table, Mapping):
            raw |= {key: table[key] for key in table if key in binding.size_symbols}
    raw |= {canonical(name): value for name, value in named.items()}

    data = binding.bind(raw)
    scope = subject.scope.holding(data.values)
    check_positions(uses, scope, data)
    for declared in scope:
        if declared.name in data.values:
            check_support(declared, scope, data)
    return _with_short_scalars_substituted(replace(subject, scope=scope, data=data))


class _Binding:
    """The sizes and labels that follow from the data, and which name gave each."""

    def __init__(self, subject: Problem | Joint, uses: list[Use]) -> None:
        scope, data = subject.scope, subject.data
        self.scope, self.uses = scope, uses
        self.values, self.sizes = dict(data.values), dict(data.sizes)
        self.labels = dict(data.labels)
        self.measured_by: dict[Basic, str] = {}
        self.first_seen: dict[Expr, Labels] = {}
        self.index_arrays = index_arrays(uses)
        ends = (end for each in scope for end in (each.lower, each.upper))
        mentioned = symbols_in(sympy.Tuple(subject.expr, *ends))
        self.size_symbols: dict[str, Symbol] = {
            each.name: each for each in mentioned if each.is_integer and each.is_positive
        }
        for axis in (axis for each in scope for axis in each.axes):
            self.size_symbols |= {each.name: each for each in axis.size.free_symbols}
            if axis.size.is_Symbol and not scope.get(axis.index.name):
                self.size_symbols.setdefault(axis.index.name, axis.size)

    def bind(self, raw: Mapping[str, Any]) -> Data:
        given: dict[Declaration, Given] = {}
        for name, value in raw.items():
            if name in self.values:
                raise InputError(f"{name} already has a value.", "Start from the unbound formula.")
            if name in self.size_symbols:
                self._measure(self.size_symbols[name], _as_size(name, value), f"{name}={value}")
            else:
                declared = self._declared(name)
                given[declared] = as_given(name, value, len(declared.axes))
        given |= self._coded({each: found for each, found in given.items() if found.is_labels})
        given = {each: self._aligned(each, found) for each, found in given.items()}
        for declared, found in given.items():
            self._measure_array(declared, found.values)
        self._measure_gathered_axes({each.name: found.values for each, found in given.items()})
        for declared, found in given.items():
            self.values[declared.name] = self._stored(declared, found.values)
        return Data(self.values, self.sizes, self.labels)

    def _declared(self, name: str) -> Declaration:
        if declared := self.scope.get(name):
            return declared
        names = [each.name for each in self.scope]
        close = get_close_matches(name, names, 1) or [n for n in names if n.lower() == name.lower()]
        hint = f"Did you mean {close[0]}?" if close else f"Its names are {', '.join(names)}."
        raise InputError(f"The formula has no name {name}.", hint)

    def _measure(self, size: Expr, length: int, source: str) -> None:
        remaining = size.xreplace({name: sympy.Integer(n) for name, n in self.sizes.items()})
        if remaining.is_number:
            if remaining != length:
                earlier = self.measured_by.get(size, f"its axis has {remaining}")
                raise InputError(
                    f"Lengths do not match: {source}, but {earlier}.",
                    "Arrays that share an index need the same length along it.",
                )
        elif (unknown := remaining.as_coeff_Add()[1]).is_Symbol:
            self.sizes[unknown] = length - int(remaining - unknown)
            self.measured_by[size] = source

    def _measure_array(self, declared: Declaration, values: np.ndarray) -> None:
        name, axes = declared.name, declared.axes
        if values.ndim != len(axes) and (values.ndim, len(axes)) != (0, 1):
            written = f"has {len(axes)} indices" if axes else "is a scalar"
            indices = f"[{','.join('ijkl'[: values.ndim])}]" if values.ndim else ""
            raise InputError(
                f"{name} has shape {values.shape}, but in the formula it {written}.",
                f"Reshape the data, or declare it as they are: where {name}{indices}.",
            )
        for axis, length in zip(axes, values.shape, strict=False):
            self._measure(axis.size, length, f"{name} has {length} along {axis.index}")

    def _measure_gathered_axes(self, arrays: Mapping[str, np.ndarray]) -> None:
        """An axis that only an index array reaches is as long as that array needs."""
        needed: dict[Expr, int] = {}
        for use in self.uses:
            if use.gathered and use.gathered[0] in arrays and use.size.is_Symbol:
                name, shift = use.gathered
                needed[use.size] = max(needed.get(use.size, 1), int(arrays[name].max()) + shift + 1)
        self.sizes = needed | self.sizes

    def _coded(self, columns: Mapping[Declaration, Given]) -> dict[Declaration, Given]:
        """Columns of labels as positions along the axis that they index."""
        axis_of = {use.gathered[0]: use.size for use in self.uses if use.gathered}
        seen: dict[Expr, dict[Any, None]] = {}
        for declared, column in columns.items():
            if declared.name not in axis_of:
                if column.categories and not isinstance(column.categories[0], str):
                    continue
                row = next(
                    (at for at, v in np.ndenumerate(column.values) if isinstance(v, str)), ()
                )
                raise InputError(
                    f"{place(declared.name, row)} is the text {column.values[row]!r}.",
                    f"Give numbers. Labels can only index an array, as in a[{declared.name}[i]].",
                )
            if column.categories:
                self.labels.setdefault(axis_of[declared.name], column.categories)
            seen.setdefault(axis_of[declared.name], {}).update(dict.fromkeys(column.values.flat))
        self.first_seen = {size: tuple(found) for size, found in seen.items()}
        for size, found in seen.items():
            labels = self.labels.setdefault(size, tuple(sorted(found, key=str)))
            self._measure(size, len(labels), f"there are {len(labels)} labels")
        return {
            declared: Given(
                _positions(declared.name, column.values, self.labels[axis_of[declared.name]])
                if declared.name in axis_of
                else column.values.astype(float)
            )
            for declared, column in columns.items()
        }

    def _aligned(self, declared: Declaration, found: Given) -> Given:
        """An array in the order of its axes' labels."""
        values = found.values
        own_labels = (*found.labels, *[None] * values.ndim)
        for at, (axis, own) in enumerate(
            zip(declared.axes[: values.ndim], own_labels, strict=False)
        ):
            if own is None:
                if self.first_seen.get(axis.size, ()) not in ((), self.labels.get(axis.size)):
                    raise InputError(
                        f"{declared.name} does not say which value belongs to which label.",
                        f"Pass a dict or a Series by label: {self.labels[axis.size][:3]}, ...",
                    )
            elif own != (labels := self.labels.setdefault(axis.size, own)):
                order = _positions(f"the labels of {declared.name}", np.array(labels, object), own)
                values = values.take(order.astype(int), axis=at)
        return Given(values)

    def _stored(self, declared: Declaration, values: np.ndarray) -> np.ndarray:
        if declared.name in self.index_arrays:
            check_support(
                Declaration(declared.name, declared.axes, integer=True),
                self.scope,
                Data({declared.name: values}),
            )
            values = np.clip(values, -(2.0**62), 2.0**62).astype(np.int64)
        elif values.nbytes <= COPIED_BYTES:
            values = values.copy()
        if values.ndim < len(declared.axes):
            values = np.full(Data(sizes=self.sizes).shape(declared), values)
        values = values.view()
        values.flags.writeable = False
        return values


def _as_size(name: str, value: Any) -> int:
    length = as_given(name, value, 0)
    if length.is_labels or length.values.ndim or length.values % 1 or length.values < 1:
        raise InputError(f"{name} is the size of an axis.", "Give a positive whole number.")
    return int(length.values)


def _positions(name: str, values: np.ndarray, labels: Labels) -> np.ndarray:
    position = {label: at for at, label in enumerate(labels)}
    try:
        return np.array([position[each] for each in values.flat], float).reshape(values.shape)
    except KeyError as error:
        raise InputError(
            f"The label {error} has no match in {name}.", "Use the same labels along one axis."
        ) from None


def _with_short_scalars_substituted(subject: Bindable) -> Bindable:
    """Whole numbers and short decimals go into the expression, so that results show them."""
    exact = {
        name: sympy.Rational(repr(float(value)))
        for name, value in subject.data.values.items()
        if value.ndim == 0 and _is_short(float(value)) and not _bounds_others(name, subject)
    }
    if not exact:
        return subject
    numbers = {symbol(name): value for name, value in exact.items()}
    given = ", ".join(f"{name} = {value}" for name, value in exact.items())
    undefined = InputError(f"The formula is undefined at {given}.", "Give other values.")
    try:
        result: Bindable = subject.mapped(lambda expr: substitute(expr, numbers))
    except (TypeError, ValueError, ZeroDivisionError):
        raise undefined from None
    if result.expr.has(sympy.nan, sympy.zoo, sympy.I):
        raise undefined
    if sympy.false in (result.conditions, *result.scope.facts):
        needed = sympy.And(subject.conditions, *subject.scope.facts)
        raise InputError(f"{given} is outside the conditions: {needed}.", "Give other values.")
    parameters = tuple(each for each in result.scope.parameters if each.name not in exact)
    values = {name: value for name, value in subject.data.values.items() if name not in exact}
    return replace(
        result,
        scope=replace(result.scope, parameters=parameters),
        data=replace(subject.data, values=values),
    )


def _bounds_others(name: str, subject: Problem | Joint) -> bool:
    """Whether its declaration still says something of an unbound name, as y < t does of t."""
    declared = subject.scope.get(name)
    return bool(declared and names_in(declared.lower, declared.upper) - subject.data.values.keys())


def _is_short(value: float) -> bool:
    if value.is_integer():
        return abs(value) <= 1000
    return 1e-3 <= abs(value) < 1000 and float(f"{value:.{_SUBSTITUTED_DIGITS}g}") == value
