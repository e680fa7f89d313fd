"""What checking a document found: one record for each relation sign."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from symderive.core.display import Block, Described, Text
from symderive.documents.output.page import as_page
from symderive.documents.output.text import as_text

Status = Literal["proved", "confirmed", "refuted", "suspect", "undecided", "given", "unread"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class Counterexample:
    """A point at which the two sides of a step differ, printed."""

    point: tuple[tuple[str, str], ...]
    left: str
    right: str


@dataclass(frozen=True)
class DocumentStep:
    """One relation sign of a document and what became of it.

    Attributes
    ----------
    path : str
        The file that holds the sign: the document, or a file that it inputs.
    line, last_line : int
        The lines of the sign and of the end of its right side, from 1.
    status : str
        ``proved``, ``confirmed``, ``refuted``, ``suspect`` (fails, but another reading may
        excuse it), ``undecided``, ``given`` (a definition, assumption or condition) or ``unread``.
    source, latex : str
        The step as its author wrote it, and with macros expanded.
    reading : str
        How the step was understood, in plain text. Filled for refuted and suspect steps.
    reason : str
        Why the step has its status. For a suspect step, what would rescue it.
    witness : Counterexample or None
        Where the sides differ.
    repair : str or None
        LaTeX for the right side, rechecked, with which the step holds.
    cell : int or None
        In a notebook, the cell's number from 1.
    """

    path: str
    line: int
    last_line: int
    status: Status
    source: str
    latex: str
    reading: str = ""
    reason: str = ""
    witness: Counterexample | None = None
    repair: str | None = None
    cell: int | None = None


@dataclass(frozen=True, repr=False)
class Report(Described):
    """The steps of one document, in reading order, and notes such as a missing ``\\input``."""

    path: str
    steps: tuple[DocumentStep, ...]
    notes: tuple[str, ...] = ()

    @property
    def counts(self) -> dict[Status, int]:
        """How many steps have each status, zeros included."""
        found = Counter(step.status for step in self.steps)
        return {status: found[status] for status in STATUSES}

    @property
    def refuted(self) -> tuple[DocumentStep, ...]:
        """The steps that are wrong under every plausible reading."""
        return tuple(step for step in self.steps if step.status == "refuted")

    def describe(self) -> list[Block]:
        return [Text(as_text([self]))]

    def to_html(self) -> str:
        """One self-contained page with every step typeset and marked."""
        return as_page([self])

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "counts": self.counts}
