"""The checker's answer about one claim."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, Literal

from symderive.core.display import Block, Described, Text
from symderive.core.errors import Span
from symderive.reference.context import Assumption

Status = Literal["proved", "confirmed", "refuted", "undecided"]


@dataclass(frozen=True)
class Witness:
    """An admissible point at which the two sides certainly differ, and their values there."""

    point: dict[str, str]
    left: str
    right: str

    def __str__(self) -> str:
        place = ", ".join(f"{name} = {value}" for name, value in self.point.items())
        return f"{f' at {place}' if place else ''}: left {self.left}, right {self.right}"


@dataclass(frozen=True)
class Repair:
    """A side that was rechecked and holds. `text` replaces `span`, the whole of that side."""

    side: Literal["left", "right"]
    span: Span
    text: str
    change: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False)
class Verdict(Described):
    """What the checker found.

    Attributes
    ----------
    status
        "proved": an exact reduction, and the numbers agree. "confirmed": the sides agree at every
        point tried. "refuted": they certainly differ at `witness`. "undecided": see `reason`.
    reading
        The claim as it was read, in plain text with every product and call made explicit.
    assumed
        What the checker inferred rather than was told, such as shapes and signs.
    free, one_sided
        The names and unknown functions that were given values, and those among them that only one
        side reaches. A missing definition usually shows as a one-sided name.
    used
        The targets of the definitions that the claim reached.
    unless
        Assumptions, not stated, under which a claim that failed does hold.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.check("sqrt(x^2) = x", where="x > 0").holds
    True
    """

    status: Status
    reason: str = ""
    witness: Witness | None = None
    reading: str = ""
    repair: Repair | None = None
    assumed: tuple[str, ...] = ()
    free: frozenset[str] = frozenset()
    one_sided: frozenset[str] = frozenset()
    used: frozenset[str] = frozenset()
    unless: tuple[Assumption, ...] = ()

    @property
    def holds(self) -> bool:
        """Whether the claim was proved or confirmed."""
        return self.status in ("proved", "confirmed")

    def __bool__(self) -> bool:
        return self.holds

    def describe(self) -> list[Block]:
        if self.witness is None:
            lines = [f"{self.status}: {self.reason}."]
        else:
            mended = ""
            if self.repair is not None:
                place = " on the left" if self.repair.side == "left" else ""
                mended = f" It holds with {self.repair.text}{place}."
            if self.unless:
                mended += f" It holds if {' and '.join(map(str, self.unless))}."
            lines = [f"refuted{self.witness}.{mended}"]
            lines += [f"{self.reason[0].upper()}{self.reason[1:]}."] if self.reason else []
        if self.reading and not self.holds:
            lines.append(f"Read as: {self.reading}")
        if self.assumed:
            lines.append(f"Assumed: {'; '.join(self.assumed)}.")
        return [Text(line) for line in lines]

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "reason": self.reason,
            "witness": self.witness and asdict(self.witness),
            "reading": self.reading,
            "repair": self.repair and self.repair.text,
            "assumed": list(self.assumed),
            "unless": list(map(str, self.unless)),
        }
