"""Which update each variable gets, and why."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from symderive.core.display import Block, Described, Table, Text
from symderive.core.names import canonical

TOGETHER = "all the variables move together"


class Update(NamedTuple):
    """`method` is "gibbs" for an exact draw, or else "slice", "hmc" or "nuts"."""

    method: str
    reason: str


class Plan(Described, Mapping[str, Update]):
    """The update of each variable by name, and `notes` on the choices made along the way.

    Examples
    --------
    >>> import symderive as sd
    >>> f = sd.Density("x^2 exp(-x y^2 - y^2 + 2y - 4x)", over="x > 0, y")
    >>> f.sample(method="gibbs", seed=1).plan["x"]
    Update(method='gibbs', reason='its conditional is Gamma')
    """

    def __init__(self, updates: Mapping[str, Update], notes: Iterable[str] = ()) -> None:
        self._updates, self.notes = dict(updates), tuple(notes)

    def __getitem__(self, name: str) -> Update:
        return self._updates[name if name in self._updates else canonical(str(name))]

    def __iter__(self) -> Iterator[str]:
        return iter(self._updates)

    def __len__(self) -> int:
        return len(self._updates)

    def describe(self) -> list[Block]:
        rows = [(name, *update) for name, update in self.items()]
        return [Table(("variable", "update", "why"), rows), *map(Text, self.notes)]

    def to_dict(self) -> dict[str, Any]:
        updates = {name: update._asdict() for name, update in self.items()}
        return {"updates": updates, "notes": list(self.notes)}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Plan:
        return cls(
            {name: Update(**each) for name, each in saved["updates"].items()}, saved["notes"]
        )
