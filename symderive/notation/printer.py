"""A tree as unambiguous plain text, to show how something was read, or as LaTeX."""

from __future__ import annotations

import re

from symderive.core.names import GREEK
from symderive.notation import tree
from symderive.notation.spellings import ACCENTS, LATEX
from symderive.notation.text_printer import Binds, TextPrinter
from symderive.notation.tree import Node

_FONTS = {
    "bold": "boldsymbol",
    "cal": "mathcal",
    "bb": "mathbb",
    "frak": "mathfrak",
    "rm": "mathrm",
}
_RAISED = {"prime": r"\prime", "star": "*", "dagger": r"\dagger"}
_COMMANDS = re.compile(r"exp|log|det|max|min|sup|inf|(sin|cos|tan|cot)h?|sec|csc")
_ESCAPES = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}"}


def to_text(node: Node) -> str:
    return TextPrinter().show(node)


def to_latex(node: Node) -> str:
    return _LatexPrinter().show(node)


def _escaped(words: str) -> str:
    return re.sub(r"[\\^~#$%&_{}]", lambda mark: _ESCAPES.get(mark[0], f"\\{mark[0]}"), words)


class _LatexPrinter(TextPrinter):
    def binds(self, node: Node) -> Binds:
        match node:
            case tree.Quotient() | tree.Transpose() | tree.Superscript() | tree.Evaluated():
                return Binds.POWER
            case tree.Accent(kind) if kind in _RAISED:
                return Binds.POWER
            case tree.Call("factorial" | "log" | "log2" | "log10") | tree.Norm():
                return Binds.POWER
            case tree.Reduction() | tree.Integral() | tree.Limit() | tree.Derivative():
                return Binds.PRODUCT
            case tree.Nabla() | tree.Differential() | tree.Cases():
                return Binds.PRODUCT
        return super().binds(node)

    def bracketed(self, opening: str, text: str, closing: str) -> str:
        left, right = (LATEX.get(m, f"\\{m}") for m in (opening, closing))
        return rf"\left{left} {text} \right{right}"

    def symbol(self, mark: str) -> str:
        return LATEX.get(mark, mark)

    def needs_operator(self, before: Node, part: str) -> bool:
        is_closed = isinstance(before, tree.Number | tree.Sum | tree.Quotient | tree.Call)
        return part[0].isdigit() or (part.startswith((r"\left(", r"\left[")) and not is_closed)

    def operator(self, mark: str) -> str:
        return " " if mark in ("", "@") else f" {LATEX[mark]} "

    def separator(self, mark: str) -> str:
        return r"\mid" if mark == "|" else r"\,\|\,"

    def arguments(self, bracket: str, inside: str) -> str:
        return self.bracketed(bracket, inside, {"(": ")", "[": "]", "{": "}"}[bracket])

    def limits(self, over: tree.Range) -> str:
        below = self.show(over.variable) if over.variable else ""
        if over.lower:
            below += "=" * bool(below) + self.show(over.lower)
        if over.domain:
            below += r" \in " * bool(below) + self.show(over.domain)
        if over.condition:
            below += ", " * bool(below) + self.show(over.condition)
        return f"_{{{below}}}" * bool(below) + (
            f"^{{{self.show(over.upper)}}}" if over.upper else ""
        )

    def name(self, text: str, font: str) -> str:
        base, _, label = text.partition("_")
        if base and label:
            return f"{self.name(base, font)}_{{{self.name(label, '')}}}"
        if text in GREEK or text in ("oo", "ell", "hbar", "•", "∅"):
            text = LATEX.get(text, f"\\{text}")
        elif len(text) > 1 and not text.isdigit():
            text = rf"\mathrm{{{_escaped(text)}}}"
        return rf"\{_FONTS[font]}{{{text}}}" if font else text

    def call(self, function: str, arguments: tuple[Node, ...]) -> str:
        first, inside = arguments[0], self.listed(arguments)
        match function:
            case "sqrt" | "cbrt":
                return rf"\sqrt{'[3]' * (function == 'cbrt')}{{{inside}}}"
            case "factorial":
                return f"{self.show(first, Binds.ATOM)}!"
            case "binomial":
                return rf"\binom{{{self.show(first)}}}{{{self.show(arguments[-1])}}}"
            case "floor" | "ceiling":
                opening, closing = "⌊⌋" if function == "floor" else "⌈⌉"
                return self.bracketed(opening, inside, closing)
            case "log" if len(arguments) == 2:
                head, inside = rf"\log_{{{self.show(arguments[1])}}}", self.show(first)
            case "log2" | "log10":
                head = rf"\log_{{{function[3:]}}}"
            case "gamma" | "Phi":
                head = f"\\{function.capitalize()}"
            case _ if _COMMANDS.fullmatch(function):
                head = f"\\{function}"
            case _:
                head = function if len(function) == 1 else rf"\operatorname{{{function}}}"
        return head + self.bracketed("(", inside, ")")

    def derivative(self, node: tree.Derivative) -> str:
        mark = r"\partial" if node.partial else r"\mathrm{d}"
        counts = [order.value for order in node.orders if isinstance(order, tree.Number)]
        is_counted = len(counts) == len(node.orders)
        total = str(sum(counts)) if is_counted else "+".join(map(self.show, node.orders))
        below = [
            f"{mark} {self.show(variable, Binds.ATOM)}"
            + f"^{{{self.show(order)}}}" * (order != tree.one(order.span))
            for variable, order in zip(node.variables, node.orders, strict=True)
        ]
        above = mark + f"^{{{total}}}" * (total != "1")
        return rf"\frac{{{above}}}{{{' '.join(below)}}} {self.show(node.body, Binds.POWER)}"

    def particular(self, node: Node) -> str:
        show, listed = self.show, self.listed
        match node:
            case tree.Name(text, font):
                return self.name(text, font)
            case tree.Text(text):
                return rf"\text{{{_escaped(text)}}}"
            case tree.Accent(kind, base) if kind in ACCENTS:
                wide = {"bar": "overline", "hat": "widehat"}.get(kind, kind)
                return rf"\{kind if tree.stem(base) else wide}{{{show(base)}}}"
            case tree.Accent(kind, base):
                return f"{self.base(base)}^{{{_RAISED[kind]}}}"
            case tree.Subscript(base, indices) | tree.Index(base, indices):
                return f"{self.base(base, '_')}_{{{listed(indices)}}}"
            case tree.Superscript(base, indices):
                label = listed(indices)
                return f"{self.base(base)}^{{{label if label in '+-' else f'({label})'}}}"
            case tree.Call(function, arguments):
                return self.call(function, arguments)
            case tree.Quotient(numerator, denominator):
                return rf"\frac{{{show(numerator)}}}{{{show(denominator)}}}"
            case tree.Power(base, exponent):
                return f"{self.base(base)}^{{{show(exponent)}}}"
            case tree.Transpose(base):
                return rf"{self.base(base)}^{{\top}}"
            case tree.Norm(body, order):
                return self.bracketed("‖", show(body), "‖") + (
                    f"_{{{show(order)}}}" if order else ""
                )
            case tree.Matrix(rows):
                cells = r" \\ ".join(" & ".join(map(show, row)) for row in rows)
                return rf"\begin{{pmatrix}} {cells} \end{{pmatrix}}"
            case tree.Cases(values, conditions):
                tests = [condition or tree.Text("otherwise") for condition in conditions]
                cells = r" \\ ".join(
                    f"{show(v)} & {show(t)}" for v, t in zip(values, tests, strict=True)
                )
                return rf"\begin{{cases}} {cells} \end{{cases}}"
            case tree.Reduction(kind, body, over):
                head = LATEX.get(kind, rf"\operatorname*{{{kind}}}")
                needed = Binds.PRODUCT if kind == "sum" else Binds.POWER
                return f"{head}{self.limits(over)} {show(body, needed)}"
            case tree.Integral(body, over):
                ends = self.limits(
                    tree.Range(None, over.lower, over.upper, over.domain, over.condition)
                )
                measure = (
                    rf" \, \mathrm{{d}}{show(over.variable, Binds.POWER)}" if over.variable else ""
                )
                return rf"\int{ends} {show(body, Binds.PRODUCT)}{measure}"
            case tree.Derivative():
                return self.derivative(node)
            case tree.Nabla(body, variable, order):
                lower = f"_{{{show(variable)}}}" if variable else ""
                return rf"\nabla{lower}{'^2' * (order == 2)} {show(body, Binds.ATOM)}"
            case tree.Differential(body):
                return rf"\mathrm{{d}}{show(body, Binds.ATOM)}"
            case tree.Evaluated(body, at, upper):
                above = f"^{{{show(upper)}}}" if upper else ""
                return rf"\left. {show(body)} \right|_{{{show(at)}}}{above}"
            case tree.Limit(body, variable, target, side):
                goal = f"{self.base(target)}^{side}" if side else show(target)
                return rf"\lim_{{{show(variable)} \to {goal}}} {show(body, Binds.PRODUCT)}"
            case tree.Range():
                return self.limits(node)
        return r"\dots"

    def base(self, node: Node, script: str = "^") -> str:
        """`node`, fit to take a script without doubling one."""
        if not tree.stem(node) and not isinstance(node, tree.Index):
            return self.show(node, Binds.ATOM)
        text = self.show(node)
        return f"{{{text}}}" if script in text else text
