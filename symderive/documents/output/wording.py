"""What every layout says about a step and about a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from symderive.documents.report import DocumentStep, Report

FLAGGED = ("refuted", "suspect")
OPEN = ("undecided", "unread")


def place(step: DocumentStep) -> str:
    cell = "" if step.cell is None else f":cell {step.cell}"
    return f"{step.path}{cell}:{step.line}"


def details(step: DocumentStep) -> list[tuple[str, str]]:
    """Labelled lines: how the step was read, where it fails, and what mends it."""
    lines = [("read as", step.reading)] if step.reading else []
    if witness := step.witness:
        point = ", ".join(f"{name} = {value}" for name, value in witness.point)
        sides = f"left {witness.left}, right {witness.right}"
        lines.append(("witness", f"at {point}: {sides}" if point else sides))
    if step.repair:
        lines.append(("repair", f"{step.repair}   (rechecked)"))
    return lines


def summary(reports: Sequence[Report]) -> str:
    counts = Counter(step.status for report in reports for step in report.steps)
    files = reports[0].path if len(reports) == 1 else f"{len(reports)} files"
    if not counts:
        return f"{files}: no steps were found."
    outcomes = {
        "refuted": counts["refuted"],
        "suspect": counts["suspect"],
        "hold": counts["proved"] + counts["confirmed"],
        "given": counts["given"],
        "undecided": counts["undecided"],
        "unread": counts["unread"],
    }
    listed = ", ".join(f"{n} {word}" for word, n in outcomes.items() if n or word == "refuted")
    return f"{files}: {counts.total()} step{'s' * (counts.total() != 1)}: {listed}."
