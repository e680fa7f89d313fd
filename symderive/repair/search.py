"""Finding the side that was meant. An edit is offered only after its own text rechecks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal

from symderive.checker.decide import arrays_in, decide, survives
from symderive.checker.verdict import Repair
from symderive.core.errors import InputError
from symderive.notation import tree
from symderive.notation.parser import parse
from symderive.notation.resolve import resolve
from symderive.notation.tree import Node
from symderive.reference.budget import budget
from symderive.reference.context import Context
from symderive.repair.edits import Edit, Editor

_WORK = 120_000
_WORK_PER_CHARACTER = 4


def repair(
    left: Node,
    relation: str,
    right: Node,
    context: Context,
    source: str,
    syntax: str = "latex",
    prepare: Callable[[Node], Node] = lambda node: node,
    work: int = _WORK,
) -> Repair | None:
    """A small edit to one side under which the claim holds, if the search finds one.

    Only a side that is written in `source`, at its span, is edited. `prepare` is whatever was done
    to the sides between parsing and resolving them.
    """
    sides = {"right": right, "left": left}
    heads = {
        part.head
        for side in sides.values()
        for part in tree.walk(side)
        if isinstance(part, tree.Apply)
    }

    def read(text: str) -> Node | None:
        try:
            return resolve(prepare(parse(text, syntax)), lambda call: call.head in heads)
        except InputError:
            return None

    written = {
        name: side for name, side in sides.items() if read(source[slice(*side.span)]) == side
    }
    seen, arrays = {left, right}, arrays_in(left, right, context)
    with budget(work) as allowance:
        for name, edit in _edits(source, syntax == "latex", sides, written):
            text = _spliced(source, sides[name], edit)
            allowance.left -= len(text) * _WORK_PER_CHARACTER
            if allowance.left < 0:
                break
            # Copying the other side would hold, but would not be what the author meant.
            if (side := read(text)) is None or side in seen:
                continue
            seen.add(side)
            first, last = (side, right) if name == "left" else (left, side)
            is_likely = survives(first, relation, last, context, arrays)
            if is_likely and decide(first, relation, last, context, work).holds:
                return Repair(name, sides[name].span, text, edit.change)
    return None


def _edits(
    source: str, is_latex: bool, sides: dict, written: dict
) -> Iterator[tuple[Literal["left", "right"], Edit]]:
    others = {"left": "right", "right": "left"}
    editors = {
        name: Editor(source, is_latex, side, sides[others[name]], others[name] in written)
        for name, side in written.items()
    }
    for kinds in zip(*(editor.kinds() for editor in editors.values()), strict=True):
        for name, kind in zip(editors, kinds, strict=True):
            yield from ((name, edit) for edit in kind())


def _spliced(source: str, side: Node, edit: Edit) -> str:
    pieces, at = [], side.span.start
    for span, text in sorted(edit.splices):
        pieces += [source[at : span.start], text]
        at = span.end
    return "".join([*pieces, source[at : side.span.end]]).strip()
