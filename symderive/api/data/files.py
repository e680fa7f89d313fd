"""Data files: a table with a header row, or JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from symderive.api.data.columns import match_columns
from symderive.core.errors import InputError
from symderive.core.files import accessing

_DIALECT_SAMPLE_CHARACTERS = 20_000
_MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "-", ".", "?"}
_SUMMARY_ROW = re.compile(r"(grand |sub)?total:?|sum:?|average:?|mean:?", re.IGNORECASE)


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping} \u00a0\u202f']\d{{3}})+"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_FLOAT = {
    decimal: str.maketrans({decimal: ".", "−": "-"} | dict.fromkeys(grouping + " \u00a0\u202f'"))
    for decimal, grouping in (".,", ",.")
}
_TRUTH = {"true": 1.0, "false": 0.0}


def read_data(path: Path, wanted: Collection[str], labels: Collection[str]) -> dict[str, Any]:
    """The columns or keys that the `wanted` names match. Those in `labels` may hold text."""
    try:
        with accessing(path):
            is_json = path.suffix.lower() == ".json"
            return _read_json(path) if is_json else _read_table(path, wanted, labels)
    except InputError as error:
        error.path = error.path or str(path)
        raise


def _read_json(path: Path) -> dict[str, Any]:
    hint = 'Write an object of arrays, as in {"x": [1, 2]}, or a list of rows.'
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"This is not valid JSON: {error}.", hint) from None
    if isinstance(content, list) and all(isinstance(row, dict) for row in content):
        keys = dict.fromkeys(key for row in content for key in row)
        return {key: [row.get(key) for row in content] for key in keys}
    if not isinstance(content, dict):
        raise InputError("The JSON gives its values no names.", hint)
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
        table = clevercsv.read_table(path, num_chars=_DIALECT_SAMPLE_CHARACTERS)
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
    decimal = _decimal_mark(cells, places)
    return {
        column: _parse_column(column, cells[column], places, decimal, name in labels)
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


def _decimal_mark(cells: dict[str, list[str]], places: list[str]) -> str:
    """The mark that the numbers prove, since 1,234 alone could be read both ways."""
    unsure = None
    for column, texts in cells.items():
        for place, text in zip(places, texts, strict=True):
            marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
            if len(marks) == 1:
                return marks[0]
            if marks and "," in text:
                unsure = unsure or (column, text, place)
    if unsure:
        column, text, place = unsure
        raise InputError(
            f"{text} in column {column} could be {text.replace(',', '.')} "
            f"or {text.replace(',', '')}.",
            "Save the numbers with a decimal point and no thousands separator.",
            path=place,
        )
    return "."


def _parse_column(
    column: str, texts: list[str], places: list[str], decimal: str, may_be_labels: bool
) -> list[float] | list[str]:
    is_number, numbers = _NUMBER[decimal].fullmatch, []
    for place, text in zip(places, texts, strict=True):
        if is_number(text):
            numbers.append(float(text.translate(_TO_FLOAT[decimal])))
        elif text.lower() in _TRUTH:
            numbers.append(_TRUTH[text.lower()])
        elif not text or (text.lower() in _MISSING and (not may_be_labels or text == "NA")):
            raise InputError(
                f"Column {column} has a missing value ({text or 'an empty cell'}).",
                "Fill it in or delete the row.",
                path=place,
            )
        elif not may_be_labels:
            raise InputError(
                f"{text[:40]!r} in column {column} is not a number"
                f" with the decimal mark {decimal!r} that this file uses.",
                "Write the bare number, or delete the row.",
                path=place,
            )
    return numbers if len(numbers) == len(texts) else texts
