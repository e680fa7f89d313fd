"""Check the derivations in a document."""

from __future__ import annotations

from os import PathLike

from symderive.documents.report import Report
from symderive.documents.review import review


def check_document(path: str | PathLike[str], root: str | PathLike[str] | None = None) -> Report:
    r"""Check every step of every derivation in a Markdown, LaTeX or notebook file.

    Parameters
    ----------
    path
        A ``.md``, ``.qmd``, ``.Rmd``, ``.tex`` or ``.ipynb`` file.
    root
        The folder that ``\input`` may not leave. By default, the repository that holds `path`.

    Returns
    -------
    Report
        One step for each relation sign, with its line and status. A refuted step has a witness
        and, where a small edit mends it, the repair.

    Raises
    ------
    InputError
        If the file cannot be read. A formula that cannot be read is only an ``unread`` step.

    Examples
    --------
    >>> import symderive as sd
    >>> report = sd.check_document("examples/notes-with-mistakes.md")
    >>> [step.line for step in report.refuted]
    [35, 49, 55]
    """
    return review(path, root)
