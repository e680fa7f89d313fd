"""Data files: a table with a header row, or JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from symderive.api.data.cells import decimal_mark, parse_column
from symderive.api.data.columns import match_columns
from symderive.core.errors import InputError
from symderive.core.files import accessing

_DIALECT_SAMPLE_CHARACTERS = 20_000
_SUMMARY_ROW = re.compile(r"(grand |sub)?total:?|sum:?|average:?|mean:?", re.IGNORECASE)


def read_data(path: Path, wanted: Collection[str], labels: Collection[str]) -> dict[str, Any]:
    """The columns or keys that the `wanted` names match. Those in `labels` may hold text."""
    try:
        with accessing(path):
            is_json = path.suffix.lower() == ".json"
            return (_read_json if is_json else _read_table)(path, wanted, labels)
    except InputError as error:
        error.path = error.path or str(path)
        raise


def _read_json(path: Path, wanted: Collection[str], labels: Collection[str]) -> dict[str, Any]:
    hint = 'Write an object of arrays, as in {"x": [1, 2]}, or a list of rows.'
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"This is not valid JSON: {error}.", hint) from None
    if isinstance(content, list) and all(isinstance(row, dict) for row in content):
        keys = dict.fromkeys(key for row in content for key in row)
        content = {key: [row.get(key) for row in content] for key in keys}
    if not isinstance(content, dict):
        raise InputError("The JSON gives its values no names.", hint)
    for name, keys_of_name in match_columns(content, wanted).items():
        for key in keys_of_name:
            texts = content[key]
            if isinstance(texts, list) and all(isinstance(each, str) for each in texts):
                places = [f"{path}: row {row}" for row in range(1, len(texts) + 1)]
                decimal = decimal_mark({key: texts}, places, ",")
                content[key] = parse_column(key, texts, places, decimal, name in labels)
    return content


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"The key {key!r} occurs twice.", "Keep one of them.")
        found[key] = value
    return found


def _read_table(path: Path, wanted: Collection[str], labels: Collection[str]) -> dict[str, Any]:
    import clevercsv

    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
        raise InputError(f"{path.suffix} files are not read.", "Save the table as CSV.")
    try:
        dialect = clevercsv.detect_dialect(path, num_chars=_DIALECT_SAMPLE_CHARACTERS)
        table = clevercsv.read_table(path, dialect)
    except (clevercsv.Error, clevercsv.exceptions.NoDetectionResult, UnicodeError, LookupError):
        raise InputError("This is not a table of text.", "Save it as CSV in UTF-8.") from None
    stripped = ([cell.strip() for cell in row] for row in table)
    rows = [(line, row) for line, row in enumerate(stripped, 1) if any(row)]

    header, body, matched = _split_at_header(rows, wanted)
    for line, row in body:
        _check_row(row, header, f"{path}:{line}")
    cells = {
        column: [row[at] if at < len(row) else "" for _, row in body]
        for columns in matched.values()
        for column in columns
        for at in [header.index(column)]
    }
    places = [f"{path}:{line}" for line, _ in body]
    decimal = decimal_mark(cells, places, getattr(dialect, "delimiter", ""))
    return {
        column: parse_column(column, cells[column], places, decimal, name in labels)
        for name, columns in matched.items()
        for column in columns
    }


def _split_at_header(
    rows: list[tuple[int, list[str]]], wanted: Collection[str]
) -> tuple[list[str], list[tuple[int, list[str]]], dict[str, list[str]]]:
    """The header is the row that names most of what the formula needs. A title may be above it."""
    matches = [match_columns(row, wanted) for _, row in rows[:50]]
    if not any(matches):
        first = (
            f" Its first row is {', '.join(rows[0][1][:12])[:200]}." if rows else " It is empty."
        )
        raise InputError(
            f"No row names a column {' or '.join(wanted)}.{first}",
            "Name the columns as the formula names its data.",
        )
    best = max(range(len(matches)), key=lambda at: len(matches[at]))
    if best + 1 == len(rows):
        raise InputError("There are no rows under the header.", "Add the data.")
    return rows[best][1], rows[best + 1 :], matches[best]


def _check_row(row: list[str], header: list[str], place: str) -> None:
    if any(row[len(header) :]):
        raise InputError(
            f"This row has {len(row)} cells and the header has {len(header)}.",
            "If the commas are decimal marks, quote the numbers or separate columns by semicolons.",
            path=place,
        )
    if row[0][:1].isalpha() and _SUMMARY_ROW.fullmatch(row[0]):
        raise InputError(f"The row {row[0]!r} looks like a summary.", "Delete it.", path=place)
