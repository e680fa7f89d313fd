"""A finding as a reader sees it: in the author's own LaTeX, with its place."""

from __future__ import annotations

import re

from symderive.core.errors import Span
from symderive.documents.findings import Finding
from symderive.documents.passages import Passage, Side
from symderive.documents.report import Counterexample, DocumentStep

_ENVIRONMENT = re.compile(r"(\\begin\{\w+\*?\}|\\end\{\w+\*?\})")
_LAYOUT = re.compile(
    r"\\\\(?:\[[^\]]*\])?|(?<!\\)&|\\(?:label|tag)\*?\{[^{}]*\}|\\no(?:number|tag)|(?<!\\)%.*"
)


def _one_line(latex: str) -> str:
    """`latex` without the marks that align rows, except inside a matrix or the like."""
    depth, pieces = 0, []
    for piece in _ENVIRONMENT.split(latex):
        depth += piece.startswith(r"\begin{") - piece.startswith(r"\end{")
        pieces.append(piece if depth > 0 else _LAYOUT.sub(" ", piece))
    return " ".join("".join(pieces).split())


def _repair(finding: Finding, right: Side) -> str | None:
    """The mended right side, with the author's macros wherever the edit left them alone."""
    repair = finding.repair
    if repair is None or repair.side != "right":
        return None
    math, span = right.math, repair.span
    old, new = math.text[slice(*span)], repair.text
    same_start = _common_length(old, new)
    same_end = _common_length(old[same_start:][::-1], new[same_start:][::-1])
    edit = Span(span.start + same_start, span.end - same_end)
    for use in math.expansions:
        if use.text.start < edit.start < use.text.end:
            edit = Span(use.text.start, edit.end)
        if use.text.start < edit.end < use.text.end:
            edit = Span(edit.start, use.text.end)
    edit = Span(max(edit.start, span.start), min(edit.end, span.end))
    before = (
        math.written(Span(right.span.start, edit.start)) if edit.start > right.span.start else ""
    )
    after = math.written(Span(edit.end, right.span.end)) if edit.end < right.span.end else ""
    middle = new[edit.start - span.start : len(new) - (span.end - edit.end)]
    gap = (
        " "
        if re.search(r"\\[A-Za-z]+$", before) and math.expansions and middle[:1].isalpha()
        else ""
    )
    return _one_line(before + gap + middle + after)


def _reason(finding: Finding) -> str:
    """Why a step has its status. A repair of the left side is told here."""
    repair, parts = finding.repair, [finding.reason]
    if repair is not None:
        parts.append(f"the slip is {repair.change}")
    if repair is not None and repair.side == "left":
        parts.append(f"it holds with {_one_line(repair.text)} on the left")
    return "; ".join(filter(None, parts)) or "the sides differ"


def _common_length(one: str, other: str) -> int:
    differing = (k for k, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def document_step(passage: Passage, number: int, finding: Finding) -> DocumentStep:
    """The record of sign `number` of a passage."""
    math, sign = passage.math, passage.signs[number]
    at = number + (not passage.continues)
    left, right = passage.sides[at - 1] if at else None, passage.sides[at]
    span = Span(left.span.start if left else sign.span.start, max(right.span.end, sign.span.end))
    verdict = finding.trial.verdict if finding.trial and finding.is_flagged else None
    found = None if verdict is None else verdict.witness
    witness = Counterexample((*found.point.items(),), found.left, found.right) if found else None
    return DocumentStep(
        path=passage.block.path,
        line=math.line_at(sign.span.start),
        last_line=math.line_at(span.end - 1),
        status=finding.status,
        source=math.written(span),
        latex=_one_line(math.text[slice(*span)]),
        reading="" if verdict is None else verdict.reading,
        reason=_reason(finding),
        witness=witness,
        repair=_repair(finding, right),
        cell=passage.block.cell,
    )
