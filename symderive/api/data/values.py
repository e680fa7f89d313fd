"""Whatever users hold their data in, as arrays with labels along their axes."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from symderive.api.data.columns import match_columns
from symderive.api.data.files import read_data
from symderive.api.data.indexing import place
from symderive.core.errors import InputError

Labels = tuple[Any, ...]


class Given(NamedTuple):
    """One name's values: floats, or objects if they are labels.

    `labels` name the positions along each axis, where the source does. `categories` are the
    levels that a categorical column declares, in its order.
    """

    values: np.ndarray
    labels: tuple[Labels | None, ...] = ()
    categories: Labels | None = None

    @property
    def is_labels(self) -> bool:
        return bool(self.values.dtype == object)


def from_table(table: Any, ranks: Mapping[str, int], labels: Collection[str]) -> dict[str, Any]:
    """The values that a dict, a frame or a file holds for the names in `ranks`."""
    if isinstance(table, str | PathLike):
        table = read_data(Path(table), ranks, labels)
    elif getattr(getattr(table, "dtype", None), "names", None):
        table = {name: table[name] for name in table.dtype.names}
    if not isinstance(table, Mapping) and not hasattr(table, "columns"):
        raise InputError(
            f"A {type(table).__name__} has no names for its values.",
            "Name it, as in .given(y=values), or pass a dict, a frame or a file's path.",
        )
    columns = list(table if isinstance(table, Mapping) else table.columns)
    found = {}
    for name, matched in match_columns(columns, ranks).items():
        if ranks[name] == 2 and np.ndim(table[matched[0]]) == 1:
            found[name] = {column: table[column] for column in matched}
        elif len(matched) == 1 and not _is_numbered(name, matched[0]):
            found[name] = table[matched[0]]
    if not found:
        raise InputError(
            f"The data ({', '.join(map(str, columns))[:200]}) name nothing in the formula.",
            f"It has {', '.join(ranks)}. Rename the columns, or bind each by its name.",
        )
    return found


def _is_numbered(name: str, column: Any) -> bool:
    return str(column).rstrip("] ")[-1:].isdigit() and not name[-1].isdigit()


def as_given(name: str, value: Any, rank: int) -> Given:
    if isinstance(value, Mapping):
        if rank == 2:
            columns = [as_given(f"{name}[:, {key!r}]", value[key], 1).values for key in value]
            return Given(_array(name, columns).T, (None, tuple(value)))
        return Given(_array(name, list(value.values())), (tuple(value),))
    if hasattr(value, "columns"):
        labels = (_text_labels(getattr(value, "index", ())), _text_labels(value.columns))
        return Given(_array(name, value.to_numpy()), labels)
    categories = getattr(getattr(value, "dtype", None), "categories", None)
    if hasattr(categories, "tolist") or hasattr(categories, "to_list"):
        return Given(_array(name, np.array(list(value), object), True), (), tuple(categories))  # type: ignore[arg-type]
    rows = getattr(value, "index", ())
    return Given(_array(name, value), () if callable(rows) else (_text_labels(rows),))


def _text_labels(labels: Any) -> Labels | None:
    return tuple(labels) if len(labels) and isinstance(labels[0], str) else None


def _array(name: str, value: Any, categorical: bool = False) -> np.ndarray:
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(float), np.nan)
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(
            f"The rows of {name} differ in length.",
            "Stack them in one column, with an index column.",
        ) from None
    if array.size == 0:
        raise InputError(f"{name} is empty.", "Give at least one value.")
    if array.dtype.kind in "OUST":
        array = np.array(value, object)
        _refuse_missing(name, np.frompyfunc(_is_missing, 1, 1)(array))
        if categorical or any(isinstance(each, str | bytes) for each in array.flat):
            return array
    try:
        if array.dtype.kind in "cmMV":
            raise TypeError
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"{name} holds {type(array.flat[0]).__name__} values.", "Convert them to real numbers."
        ) from None
    if not np.isfinite(array).all():
        _refuse_missing(name, np.isnan(array))
        row = tuple(np.argwhere(np.isinf(array))[0]) if array.ndim else ()
        raise InputError(f"{place(name, row)} is infinite.", "Correct it or drop the row.")
    return array


def _is_missing(value: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA will not say.
    same = value == value
    return value is None or not isinstance(same, bool | np.bool_) or not same


def _refuse_missing(name: str, missing: Any) -> None:
    if np.any(missing):
        row = tuple(np.argwhere(missing)[0]) if np.ndim(missing) else ()
        raise InputError(f"{place(name, row)} is missing.", "Fill it in or drop the row.")
