"""From a file to its report: read it once for its facts, then again to judge each step."""

from __future__ import annotations

from os import PathLike

from symderive.documents.chains import Judge
from symderive.documents.directives import interpreted
from symderive.documents.formats.reader import read_document
from symderive.documents.passages import read_page
from symderive.documents.report import Report
from symderive.documents.steps import document_step


def review(path: str | PathLike[str], root: str | PathLike[str] | None = None) -> Report:
    document = read_document(path, root)
    blocks, notes = interpreted(document.blocks)
    page = read_page(blocks)
    findings = Judge(page).findings()
    steps = tuple(
        document_step(passage, number, findings[passage, number])
        for passage in page.passages
        if not passage.is_directive
        for number in range(len(passage.signs))
    )
    return Report(str(path), steps, (*document.notes, *notes))
