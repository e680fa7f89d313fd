"""An author's comments: ``symderive: assume B < 0``, ``define r = y - X b`` and ``skip``."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from symderive.core.names import GREEK
from symderive.documents.formats.blocks import Block, Math
from symderive.notation.statements import read_display

_QUALITIES = re.compile(
    r"\s+(?:(?:is|are)\s+)?((?:(?:and|symmetric|positive|definite|negative|nonnegative|diagonal"
    r"|orthogonal|random|independent|integer|constant|scalar)\b[\s-]*)+)(?:,|$)"
)
_COMMANDS = "|".join([*sorted(GREEK), "log", "ln", "exp", "sin", "cos", "tan", "in"])
_BARE_COMMAND = re.compile(rf"(?<![\\A-Za-z])(?=(?:{_COMMANDS})(?![A-Za-z]))")
_USAGE = "Write `assume B < 0`, `assume A symmetric`, `define r = y - X b` or `skip`."


def _formula(text: str, line: int) -> Math:
    """LaTeX in which the backslashes of Greek letters may be left out."""
    latex = _BARE_COMMAND.sub(r"\\", text.replace("$", "").strip())
    latex = latex.replace("<=", r"\le ").replace(">=", r"\ge ").replace("!=", r"\ne ")
    return Math(latex, latex, line)


def _as_prose(text: str, line: int) -> Iterator[str | Math]:
    """ "A symmetric, x > 0" as the sentences "$A$ is symmetric. $x > 0$"."""
    *described, rest = _QUALITIES.split(text.replace("$", ""))
    for names, qualities in zip(described[::2], described[1::2], strict=True):
        yield _formula(names.replace(" and ", ", "), line)
        noun = " matrix" if re.search("diagonal|orthogonal", qualities) else ""
        yield f" is {qualities.strip()}{noun}. "
    if rest.strip():
        yield _formula(rest, line)


def _is_understood(parts: Sequence[str | Math]) -> bool:
    formulas = [read_display(part.text).statements for part in parts if isinstance(part, Math)]
    is_read = all(side.tree for found in formulas for one in found for side in one.sides)
    says_something = bool(parts) and (
        isinstance(parts[-1], str) or all(one.signs for one in formulas[-1])
    )
    return is_read and says_something


def interpreted(blocks: Sequence[Block]) -> tuple[list[Block], list[str]]:
    """`blocks` with each directive turned into what it states, and notes on those that fail.

    A ``skip`` becomes a directive with no parts.
    """
    found, notes = [], []
    for block in blocks:
        if block.kind != "directive":
            found.append(block)
            continue
        verb, _, text = " ".join(str(block.parts[0]).split()).partition(" ")
        parts = tuple(_as_prose(text, block.line))
        if verb.rstrip(",:.") == "skip":
            found.append(replace(block, parts=()))
        elif verb in ("assume", "define") and _is_understood(parts):
            found.append(replace(block, parts=parts))
        else:
            written = f"`{block.parts[0]}`"
            notes.append(f"{block.path}:{block.line}: {written} was not understood. {_USAGE}")
    return found, notes
