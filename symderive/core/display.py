"""Results describe themselves once, as blocks. The layouts here only arrange them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import sympy
from sympy import Basic

from symderive.core.claims import Step
from symderive.core.printing import to_latex, to_text
from symderive.core.scope import Declaration, Scope


class Math(NamedTuple):
    """Mathematics that is already printed, both ways."""

    text: str
    latex: str


def math(*pieces: Basic | Math | str, scope: Scope | None = None) -> Math:
    """Expressions side by side. A str is our own punctuation, such as " = ", never user text."""
    printed = [_printed(piece, scope) for piece in pieces]
    return Math("".join(p.text for p in printed), "".join(p.latex for p in printed))


_SIGNS = str.maketrans(
    {"∝": r"\propto", "~": r"\sim", "|": r"\mid", "≈": r"\approx", "·": r"\cdot"}
)


def _printed(piece: Basic | Math | str, scope: Scope | None) -> Math:
    if isinstance(piece, Math):
        return piece
    if isinstance(piece, str):
        return Math(piece, piece.translate(_SIGNS))
    return Math(to_text(piece, scope), to_latex(piece, scope))


Cell: TypeAlias = Basic | Math | str | float | None


@dataclass(frozen=True)
class Heading:
    text: str


class Text:
    """A sentence: words, which are escaped, mixed with numbers and inline mathematics."""

    def __init__(self, *cells: Cell) -> None:
        self.cells = cells


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


Block = Heading | Text | Math | Table


def conditions_block(conditions: Basic, scope: Scope | None = None) -> list[Block]:
    if conditions == sympy.true:
        return []
    return [Text("provided that ", math(conditions, scope=scope))]


def distribution(family: str, parameters: Iterable[tuple[str, Basic]], scope: Scope) -> Math:
    """A family with its parameters by name, as in ``Gamma(shape=3, rate=b)``."""

    def word(name: str, command: str) -> Math:
        return Math(name, rf"\{command}{{{LatexLayout().words(name)}}}")

    listed = [
        piece
        for name, value in parameters
        for piece in (Math(", ", r",\ "), word(name, "text"), "=", value)
    ]
    opening, closing = Math("(", r"\left("), Math(")", r"\right)")
    return math(word(family, "operatorname"), opening, *listed[1:], closing, scope=scope)


def declared(declarations: Iterable[Declaration], scope: Scope) -> Math:
    """Declarations as a user would write them."""
    pieces = [piece for each in declarations for piece in (Math(", ", r",\ "), *_declared(each))]
    return math(*pieces[1:], scope=scope)


def _declared(each: Declaration) -> list[Basic | Math | str]:
    name = each.element
    if each.structure:
        words = " in simplex" if each.structure == "simplex" else f" {each.structure}"
        return [name, Math(words, rf"\text{{{words}}}")]
    if each.integer:
        dots = Math("..", r", \dots, ")
        return [name, Math(" in ", r" \in \{"), each.lower, dots, each.upper, Math("", r"\}")]
    below, above = (
        Math(" <= ", r" \le ") if included else " < "
        for included in (each.includes_lower, each.includes_upper)
    )
    if each.upper is sympy.oo:
        sign = Math(" >= ", r" \ge ") if each.includes_lower else " > "
        return [name] if each.lower is -sympy.oo else [name, sign, each.lower]
    return [*([each.lower, below] * (each.lower is not -sympy.oo)), name, above, each.upper]


def steps_blocks(steps: Iterable[Step]) -> list[Block]:
    blocks: list[Block] = []
    for number, step in enumerate(steps, 1):
        claim = step.claim
        sign = " ∝ " if claim.relation == "∝" else " = "
        tail = Math(" + const", r" + \text{const}") if claim.relation == "=+c" else ""
        blocks.append(Text(f"{number}. {step.reason}"))
        blocks.append(math(claim.left, sign, claim.right, tail, scope=claim.scope))
        blocks += conditions_block(claim.conditions, claim.scope)
    return blocks


class Layout:
    """Plain text for the terminal. Subclasses lay the same blocks out in a markup."""

    gap = "\n"

    def render(self, blocks: Iterable[Block]) -> str:
        return self.gap.join(map(self.block, blocks)).lstrip("\n")

    def block(self, block: Block) -> str:
        if isinstance(block, Heading):
            return self.heading(self.words(block.text))
        if isinstance(block, Text):
            return "".join(map(self.cell, block.cells))
        if isinstance(block, Math):
            return self.display(block)
        return self.table([list(map(self.cell, row)) for row in (block.header, *block.rows)])

    def cell(self, cell: Cell) -> str:
        if isinstance(cell, Basic | Math):
            return self.inline(math(cell))
        if isinstance(cell, Real) and not isinstance(cell, Integral):
            return f"{cell:.6g}"
        return "" if cell is None else self.words(str(cell))

    def words(self, text: str) -> str:
        return text

    def heading(self, text: str) -> str:
        return f"\n{text}"

    def inline(self, formula: Math) -> str:
        return formula.text

    def display(self, formula: Math) -> str:
        return "    " + formula.text.replace("\n", "\n    ")

    def table(self, rows: list[list[str]]) -> str:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join(line for line in lines if line)


class MarkdownLayout(Layout):
    gap = "\n\n"

    def words(self, text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|$#&]", r"\\\g<0>", text).replace("\n", "  \n")

    def heading(self, text: str) -> str:
        return f"**{text}**"

    def inline(self, formula: Math) -> str:
        # A bare bar would end a table's cell.
        return "$" + formula.latex.replace(r"\|", r"\Vert ").replace("|", r"\vert ").strip() + "$"

    def display(self, formula: Math) -> str:
        return f"$${formula.latex}$$"

    def table(self, rows: list[list[str]]) -> str:
        header, *body = rows
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


class LatexLayout(Layout):
    gap = "\n\n"

    def words(self, text: str) -> str:
        from pylatexenc.latexencode import unicode_to_latex

        return str(unicode_to_latex(text, unknown_char_warning=False))

    def heading(self, text: str) -> str:
        return rf"\paragraph{{{text}}}"

    def inline(self, formula: Math) -> str:
        return f"${formula.latex}$"

    def display(self, formula: Math) -> str:
        return rf"\[ {formula.latex} \]"

    def table(self, rows: list[list[str]]) -> str:
        header, *body = (" & ".join(f"{{{cell}}}" for cell in row) + r" \\" for row in rows)
        opening = rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}"
        return "\n".join([opening, header + r" \hline", *body, r"\end{tabular}"])


class Described:
    """A result that shows itself everywhere from one `describe`.

    Declare a dataclass that inherits this with ``repr=False``, or it will replace `__repr__`.
    """

    def describe(self) -> list[Block]:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON-ready values."""
        return {"text": str(self)}

    def to_latex(self) -> str:
        return LatexLayout().render(self.describe())

    def to_markdown(self) -> str:
        return MarkdownLayout().render(self.describe())

    def __repr__(self) -> str:
        blocks = self.describe()
        # Mathematics is indented under words, and a result that opens with it has none above.
        opening = [Text(each) for each in takewhile(lambda b: isinstance(b, Math), blocks)]
        return Layout().render([*opening, *blocks[len(opening) :]])

    def _repr_markdown_(self) -> str:
        return self.to_markdown()


class Steps(Described, tuple[Step, ...]):
    """The steps of a derivation: a tuple that shows itself as a textbook would."""

    def describe(self) -> list[Block]:
        return steps_blocks(self) or [Text("As given: there are no steps.")]

    def to_dict(self) -> dict[str, Any]:
        return {"steps": [{"reason": step.reason, "text": str(Steps([step]))} for step in self]}
