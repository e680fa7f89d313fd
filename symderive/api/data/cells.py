"""A column of text cells, as numbers in either convention or as labels."""

from __future__ import annotations

import re
from unicodedata import normalize

from symderive.core.errors import InputError

_LONGEST_CODE = 3  # the genotypes Aa and aa are no slip
_MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", "-", ".", "?"}


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping} \u00a0\u202f']\d{{3}})+"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_FLOAT = {
    decimal: str.maketrans({decimal: ".", "−": "-"} | dict.fromkeys(grouping + " \u00a0\u202f'"))
    for decimal, grouping in (".,", ",.")
}
_TRUTH = {"true": 1.0, "false": 0.0}


def decimal_mark(cells: dict[str, list[str]], places: list[str], separator: str) -> str:
    """The mark that the numbers prove: 1,234 could be read both ways, as could 1.234 beside ";"."""
    unsure = None
    for column, texts in cells.items():
        for place, text in zip(places, texts, strict=True):
            marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
            if len(marks) == 1:
                return marks[0]
            if marks and ("," in text or ("." in text and separator == ";")):
                unsure = unsure or (column, text, place)
    if unsure:
        column, text, place = unsure
        raise InputError(
            f"{text} in column {column} could be {text.replace(',', '.')} "
            f"or {re.sub('[.,]', '', text)}.",
            "Save it with commas between columns, a decimal point and no thousands separator.",
            path=place,
        )
    return "."


def parse_column(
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
    return numbers if len(numbers) == len(texts) else _distinct_labels(column, texts, places)


def _distinct_labels(column: str, texts: list[str], places: list[str]) -> list[str]:
    """Labels that look the same are the same. Words that nearly do are probably a slip."""
    labels = [" ".join(normalize("NFKC", text).split()) for text in texts]
    spelled: dict[str, str] = {}
    for label, place in zip(labels, places, strict=True):
        first = spelled.setdefault(label.casefold().rstrip("."), label)
        if first != label and len(label) > _LONGEST_CODE:
            raise InputError(
                f"Column {column} has both {first!r} and {label!r}.",
                "Spell one label one way, or make two labels differ by more than case.",
                path=place,
            )
    return labels
