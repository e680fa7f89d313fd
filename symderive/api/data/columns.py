"""Which columns of a table belong to which names of a formula."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Any

from symderive.core.errors import InputError
from symderive.core.names import canonical


def _loosely(name: str) -> str:
    return re.sub(r"[\s_.\-]+", "", canonical(name.strip())).casefold()


def match_columns(columns: Iterable[Any], wanted: Collection[str]) -> dict[str, list[Any]]:
    """For each name its column, or else the numbered columns X1, X2, ... of a matrix.

    An exact spelling wins. Otherwise letter case, spaces and underscores do not count.
    """
    columns = list(columns)
    spare = [(column, _loosely(str(column))) for column in columns if column not in wanted]
    matched = {}
    for name in wanted:
        key = _loosely(name)
        found = [column for column in columns if column == name]
        found = found or [column for column, loose in spare if loose == key]
        if len(found) > 1:
            raise InputError(
                f"The columns {' and '.join(map(repr, found))} could each be {name}.",
                "Rename one of them.",
            )
        numbered = re.compile(rf"{re.escape(key)}\[?(\d+)\]?")
        by_number = {
            int(m[1]): column for column, loose in spare if (m := numbered.fullmatch(loose))
        }
        if found or by_number:
            matched[name] = found or [by_number[number] for number in sorted(by_number)]
    return matched
