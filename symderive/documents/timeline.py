"""Things that a page says, filed by subject, so that the nearest to any place is found quickly."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Hashable
from operator import itemgetter
from typing import Generic, TypeVar

Item = TypeVar("Item")

# Looking no further than this keeps the cost of a step the same in a page and in a book.
_REACH = 24
_position = itemgetter(0)


class Timeline(Generic[Item]):
    def __init__(self) -> None:
        self._entries: dict[Hashable, list[tuple[int, Item]]] = {}

    def add(self, subject: Hashable, position: int, item: Item) -> None:
        insort(self._entries.setdefault(subject, []), (position, item), key=_position)

    def __contains__(self, subject: Hashable) -> bool:
        return subject in self._entries

    def before(self, subject: Hashable, position: int) -> list[Item]:
        """What stands before `position`, nearest first."""
        entries = self._entries.get(subject, [])
        end = bisect_left(entries, position, key=_position)
        return [item for _, item in reversed(entries[max(0, end - _REACH) : end])]

    def after(self, subject: Hashable, position: int) -> list[Item]:
        """What stands after `position`, nearest first."""
        entries = self._entries.get(subject, [])
        start = bisect_left(entries, position + 1, key=_position)
        return [item for _, item in entries[start : start + _REACH]]

    def around(self, subject: Hashable, position: int) -> list[Item]:
        return self.before(subject, position) + self.after(subject, position)
