"""Infix text with the brackets that keep the graph's order of operations, in Python or C."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

LOOSE, SUM, PRODUCT, UNARY, ATOM = range(5)
LONGEST_INLINED = 48

_OPERATORS = {
    "add": ("+", SUM),
    "sub": ("-", SUM),
    "mul": ("*", PRODUCT),
    "div": ("/", PRODUCT),
    "lt": ("<", LOOSE),
    "le": ("<=", LOOSE),
    "eq": ("==", LOOSE),
    "ne": ("!=", LOOSE),
}


class Code(NamedTuple):
    text: str
    binding: int = ATOM

    def at_least(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def infix(op: str, args: Sequence[Code]) -> Code | None:
    """Arithmetic or a comparison, and None for any other operation."""
    if op == "neg":
        return Code(f"-{args[0].at_least(ATOM)}", UNARY)
    if op not in _OPERATORS:
        return None
    (sign, binding), (a, b) = _OPERATORS[op], args
    if op == "add" and a.binding == UNARY and a.text.startswith("-"):
        return Code(f"{b.at_least(SUM)} - {a.text[1:]}", SUM)
    return Code(f"{a.at_least(max(binding, SUM))} {sign} {b.at_least(binding + 1)}", binding)


def call(function: str, *args: Code | str) -> Code:
    texts = (arg if isinstance(arg, str) else arg.text for arg in args)
    return Code(f"{function}({', '.join(texts)})")


def wrapped(opening: str, items: Sequence[str], closing: str) -> str:
    """A bracketed list, on several lines if it is long."""
    joined = ", ".join(items)
    if len(opening + joined + closing) <= 96:
        return opening + joined + closing
    rows = [""]
    for item in items:
        if rows[-1] and len(rows[-1] + item) > 88:
            rows.append("")
        rows[-1] += f"{item}, "
    return "\n    ".join([opening, *map(str.rstrip, rows)]) + f"\n{closing}"


def with_helpers(functions: Sequence[str], calls: str, define: Callable[[str], str]) -> list[str]:
    """The functions, and then every helper that the pattern `calls` finds in them or in those."""
    texts, defined = [text.strip() for text in functions], set[str]()
    for text in texts:
        for name in sorted(set(re.findall(calls, text)) - defined):
            defined.add(name)
            texts.append(define(name).strip())
    return texts


def number(value: float, infinity: str, nan: str) -> Code:
    text = repr(value).replace("inf", infinity).replace("nan", nan)
    return Code(text, UNARY if text.startswith("-") else ATOM)
