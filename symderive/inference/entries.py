"""Variables laid end to end in one vector, and the way back to their names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np

from symderive.core.errors import InputError
from symderive.core.names import canonical
from symderive.core.problem import Data
from symderive.core.scope import Declaration


class Entries:
    """Where each variable lies in the vector that kernels take."""

    def __init__(self, variables: Sequence[Declaration], data: Data) -> None:
        self.variables, self._labels = tuple(variables), data.labels
        self.shapes = {each.name: data.shape(each) for each in variables}
        self.slices: dict[str, slice] = {}
        self.size = 0
        for name, shape in self.shapes.items():
            self.slices[name] = slice(self.size, self.size + prod(shape))
            self.size += prod(shape)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each entry, such as "sigma", "b[0]" or, along labels, "a[north]"."""
        names = []
        for each in self.variables:
            sized = zip(each.axes, self.shapes[each.name], strict=True)
            for at in product(*(self._labels.get(axis.size, range(n)) for axis, n in sized)):
                names.append(f"{each.name}[{', '.join(map(str, at))}]" if at else each.name)
        return tuple(names)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name.replace(", ", ","): position for position, name in enumerate(self.names)}

    def position(self, name: object) -> int:
        """Where a scalar or one entry lies, in any spelling of its name."""
        stem, bracket, rest = str(name).partition("[")
        found = self._positions.get(canonical(stem.strip()) + bracket + rest.replace(", ", ","))
        if found is None:
            shown = ", ".join(self.names[:8]) + (", ..." if self.size > 8 else "")
            raise InputError(f"There is no entry {name}.", f"The entries are {shown}.")
        return found

    def positions(self, name: object) -> range:
        """Where a whole variable, or one entry, lies."""
        if (known := canonical(str(name))) in self.slices:
            return range(self.size)[self.slices[known]]
        return range(at := self.position(name), at + 1)

    def by_position(self, formula: str) -> str:
        """The text with each labelled entry, such as "a[north]", written as "a[1]"."""

        def numbered(entry: re.Match[str]) -> str:
            name = canonical(entry[1])
            at = self._positions.get(name + entry[2].replace(", ", ","))
            if at is None:
                return entry[0]
            place = np.unravel_index(at - self.slices[name].start, self.shapes[name])
            return f"{entry[1]}[{', '.join(map(str, place))}]"

        return re.sub(r"([^\W\d]\w*)(\[[^][]*\])", numbered, formula) if self._labels else formula

    def filled(self, values: Any, what: str) -> np.ndarray:
        """A vector from values by name, or in order. Entries that are not named are NaN."""
        vector = np.empty(self.size)
        vector.fill(np.nan)
        where: slice | int
        shape: tuple[int, ...]
        for name, value in values.items() if isinstance(values, Mapping) else [(None, values)]:
            if name is None:
                where, shape = slice(None), (self.size,)
            elif (known := name if name in self.slices else canonical(str(name))) in self.slices:
                where, shape = self.slices[known], self.shapes[known]
            else:
                where, shape = self.position(name), ()
            try:
                vector[where] = np.broadcast_to(value, shape).ravel() if shape else float(value)
            except (TypeError, ValueError):
                wanted = f"an array of shape {shape}" if shape else "a number"
                about = f" for {name}" if name else ""
                raise InputError(f"{what}{about} must be {wanted}, not {value!r}.") from None
        return vector


class Named(Mapping[str, Any]):
    """A float or an array for each variable. An entry has a name too: ``values["b[0]"]``."""

    def __init__(self, entries: Entries, vector: np.ndarray) -> None:
        self._entries, self._vector = entries, vector

    def __getitem__(self, name: object) -> Any:
        entries = self._entries
        known = name if name in entries.slices else canonical(str(name))
        if known in entries.slices:
            own, shape = self._vector[entries.slices[known]], entries.shapes[known]
            return own.reshape(shape).copy() if shape else own.item()
        try:
            return self._vector[entries.position(name)].item()
        except InputError as error:
            raise KeyError(f"{error.cause} {error.hint}") from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries.slices)

    def __len__(self) -> int:
        return len(self._entries.slices)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._vector, dtype=dtype)

    def __repr__(self) -> str:
        return repr(dict(self))

    def to_dict(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in self.items()}
