"""Findings as a compiler shows them, and as annotations for GitHub Actions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import TYPE_CHECKING

from symderive.documents.output.wording import FLAGGED, OPEN, details, place, summary

if TYPE_CHECKING:
    from symderive.documents.report import DocumentStep, Report

# A document must not be able to send escape codes to the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ANNOTATIONS = {"refuted": "error", "suspect": "warning"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def _shown(report: Report, reasons: bool) -> Iterator[DocumentStep]:
    return (step for step in report.steps if step.status in FLAGGED + OPEN * reasons)


def _explained(step: DocumentStep) -> str:
    source = indent("\n".join(line.strip() for line in step.source.splitlines()), "  | ")
    return "\n".join([source, *(f"  {label + ':':9}{text}" for label, text in details(step))])


def as_text(reports: Sequence[Report], reasons: bool = False) -> str:
    """Refuted and suspect steps, then a summary. `reasons` adds the undecided and the unread."""
    paragraphs = []
    for report in reports:
        for step in _shown(report, reasons):
            headline = ": ".join(filter(None, (place(step), step.status, step.reason)))
            paragraphs.append(f"{headline}\n{_explained(step)}")
        paragraphs += [f"{report.path}: note: {note}" for note in report.notes]
    return _CONTROL.sub("", "\n\n".join([*paragraphs, summary(reports)]))


def as_annotations(reports: Sequence[Report], reasons: bool = False) -> str:
    lines = []
    for report in reports:
        for step in _shown(report, reasons):
            # A notebook's lines count within a cell, so they would point at the wrong JSON.
            rows = "" if step.cell else f",line={step.line},endLine={step.last_line}"
            title = f"{step.status} at {place(step)}".translate(_IN_PROPERTY)
            message = f"{step.reason}\n{_explained(step)}".strip().translate(_IN_MESSAGE)
            level, path = _ANNOTATIONS.get(step.status, "notice"), step.path.translate(_IN_PROPERTY)
            lines.append(f"::{level} file={path}{rows},title={title}::{message}")
        path = report.path.translate(_IN_PROPERTY)
        lines += [f"::notice file={path}::{note.translate(_IN_MESSAGE)}" for note in report.notes]
    return _CONTROL.sub("", "\n".join([*lines, summary(reports).translate(_IN_MESSAGE)]))
