"""A tree as unambiguous plain text, to show how something was read, or as LaTeX."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import IntEnum
from fractions import Fraction

from symderive.core.names import GREEK
from symderive.notation import tree
from symderive.notation.spellings import ACCENTS, LATEX
from symderive.notation.tree import Node


class _Binds(IntEnum):
    LIST = 0
    LOGIC = 1
    CHAIN = 2
    SUM = 3
    TERM = 4
    PRODUCT = 5
    POWER = 6
    ATOM = 7


_ASCII_SIGNS = {"≤": "<=", "≥": ">=", "≠": "!=", "∼": "~", "∈": "in", "→": "->"}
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
    return _Text().show(node)


def to_latex(node: Node) -> str:
    return _Latex().show(node)


def _escaped(words: str) -> str:
    return re.sub(r"[\\^~#$%&_{}]", lambda mark: _ESCAPES.get(mark[0], f"\\{mark[0]}"), words)


def _decimal(value: Fraction) -> str:
    places = next((n for n in _candidate_places(value) if 10**n % value.denominator == 0), None)
    if places is None:
        return f"({value})"
    whole, part = divmod(value.numerator * 10**places // value.denominator, 10**places)
    return f"{whole}.{part:0{places}}".rstrip("0") if places else str(whole)


def _candidate_places(value: Fraction) -> tuple[int, ...]:
    return 0, min(value.denominator.bit_length(), 4_200)


class _Text:
    """What the two notations share, with the plain-text form of what they do not."""

    def show(self, node: Node, needed: _Binds = _Binds.LIST) -> str:
        while isinstance(node, tree.Unsettled):
            node = node.body
        text = self.shared(node) or self.particular(node)
        return self.bracketed("(", text, ")") if self.binds(node) < needed else text

    def binds(self, node: Node) -> _Binds:
        match node:
            case tree.Listing("" | "|"):
                return _Binds.LIST
            case tree.Logic():
                return _Binds.LOGIC
            case tree.Chain() | tree.Listing(".." | ":"):
                return _Binds.CHAIN
            case tree.Sum():
                return _Binds.SUM
            case tree.Negate() | tree.PlusMinus():
                return _Binds.TERM
            case tree.Product() | tree.Quotient():
                return _Binds.PRODUCT
            case tree.Power():
                return _Binds.POWER
        return _Binds.ATOM

    def bracketed(self, opening: str, text: str, closing: str) -> str:
        return f"{opening}{text}{closing}"

    def symbol(self, mark: str) -> str:
        return _ASCII_SIGNS.get(mark, mark)

    def listed(self, items: Iterable[Node | None]) -> str:
        return ", ".join(self.show(item, _Binds.LOGIC) for item in items if item is not None)

    def shared(self, node: Node) -> str:
        show = self.show
        match node:
            case tree.Number(value):
                return _decimal(value)
            case tree.Sum((first, *others)):
                return " ".join([show(first, _Binds.TERM), *map(self.later_term, others)])
            case tree.Negate(body):
                return f"-{show(body, _Binds.PRODUCT)}"
            case tree.PlusMinus(body):
                return f"{self.symbol('±')} {show(body, _Binds.PRODUCT)}"
            case tree.Product(factors, operators):
                return self.product(factors, operators)
            case tree.Sign(relation):
                return self.symbol(relation)
            case tree.Chain((first, *sides), signs):
                links = zip(signs, sides, strict=True)
                rest = [f"{show(sign)} {self.side(side)}" for sign, side in links]
                return " ".join([self.side(first), *rest])
            case tree.Logic("not", (operand,)):
                return f"{self.symbol('not')} {show(operand, _Binds.CHAIN)}"
            case tree.Logic(connective, operands):
                return f" {self.symbol(connective)} ".join(show(o, _Binds.CHAIN) for o in operands)
            case tree.Apply(head, (first, *others), separators, bracket):
                marks = [f"{s} " if s in ",;" else f" {self.separator(s)} " for s in separators]
                rest = [m + show(o, _Binds.LOGIC) for m, o in zip(marks, others, strict=True)]
                inside = "".join([show(first, _Binds.LOGIC), *rest])
                return show(head, _Binds.POWER) + self.arguments(bracket, inside)
            case tree.Listing(brackets, items):
                return self.listing(brackets, items)
            case tree.Bars(body):
                return self.bracketed("|", show(body, _Binds.SUM), "|")
        return ""

    def side(self, node: Node) -> str:
        is_range = isinstance(node, tree.Listing)
        return self.show(node, _Binds.LIST if is_range else _Binds.SUM)

    def later_term(self, term: Node) -> str:
        if isinstance(term, tree.Negate):
            return f"- {self.show(term.body, _Binds.PRODUCT)}"
        return "+ " * (not isinstance(term, tree.PlusMinus)) + self.show(term, _Binds.TERM)

    def product(self, factors: tuple[Node, ...], operators: tuple[str, ...]) -> str:
        parts = [self.show(factor, _Binds.POWER) for factor in factors]
        result = [parts[0]]
        for before, operator, part in zip(factors, operators, parts[1:], strict=False):
            if not operator and self.needs_operator(before, part):
                operator = "*"
            result += [self.operator(operator), part]
        return "".join(result)

    def needs_operator(self, before: Node, part: str) -> bool:
        """Whether juxtaposition would read as a call, an index or a longer number."""
        if part[0] in "([":
            return not (isinstance(before, tree.Number | tree.Sum) or self.is_coefficient(before))
        return part[0] in "0123456789|"

    def is_coefficient(self, node: Node) -> bool:
        return isinstance(node, tree.Name) and len(node.text) == 1 and node.text not in "fghoOd"

    def operator(self, mark: str) -> str:
        return {"": " ", "*": "*"}.get(mark, f" {mark} ")

    def separator(self, mark: str) -> str:
        return mark

    def arguments(self, bracket: str, inside: str) -> str:
        return f"({inside})"

    def listing(self, brackets: str, items: tuple[Node, ...]) -> str:
        if brackets in ("..", ":"):
            return brackets.join(self.show(item, _Binds.SUM) for item in items)
        inside = self.listed(items)
        if "|" in brackets:
            inside = f"{self.listed(items[:1])} {self.separator('|')} {self.listed(items[1:])}"
        return self.bracketed(brackets[0], inside, brackets[-1]) if brackets[1:] else inside

    def limits(self, over: tree.Range) -> str:
        variable = self.show(over.variable) if over.variable else "?"
        if over.lower or over.upper:
            ends = [self.show(end) if end else "?" for end in (over.lower, over.upper)]
            variable = f"({variable}, {', '.join(ends)})"
        if over.domain:
            variable += f" in {self.show(over.domain, _Binds.SUM)}"
        return f"{variable}, {self.show(over.condition)}" if over.condition else variable

    def particular(self, node: Node) -> str:
        show, listed = self.show, self.listed
        match node:
            case tree.Name(text):
                return text
            case tree.Text(text):
                return f'"{text}"'
            case tree.Accent("prime", base):
                return f"{show(base, _Binds.ATOM)}'"
            case tree.Accent(kind, base):
                return f"{show(base)}_{kind}" if tree.stem(base) else f"{kind}({show(base)})"
            case tree.Subscript(base, indices):
                label = listed(indices)
                return show(base, _Binds.ATOM) + (f"_{label}" if label.isalnum() else f"_[{label}]")
            case tree.Superscript(base, indices):
                return f"{show(base, _Binds.ATOM)}^[{listed(indices)}]"
            case tree.Index(base, indices):
                return f"{show(base, _Binds.ATOM)}[{listed(indices)}]"
            case tree.Call(function, arguments):
                return f"{function}({listed(arguments)})"
            case tree.Quotient(numerator, denominator):
                return f"{show(numerator, _Binds.PRODUCT)}/{show(denominator, _Binds.POWER)}"
            case tree.Power(base, exponent):
                return f"{show(base, _Binds.ATOM)}^{show(exponent, _Binds.ATOM)}"
            case tree.Transpose(base):
                return (
                    f"({show(base)}).T"
                    if isinstance(base, tree.Number)
                    else f"{show(base, _Binds.ATOM)}.T"
                )
            case tree.Norm(body, order):
                return f"norm({listed((body, order))})"
            case tree.Matrix(rows):
                return f"[{', '.join(f'[{listed(row)}]' for row in rows)}]"
            case tree.Cases(values, conditions):
                tests = [condition or tree.Name("True") for condition in conditions]
                pieces = [f"({listed(pair)})" for pair in zip(values, tests, strict=True)]
                return f"Piecewise({', '.join(pieces)})"
            case tree.Reduction(kind, body, tree.Range(index, None, None, None, None)):
                return f"{kind}{f'_{show(index)}' if index else ''}({listed([body])})"
            case tree.Reduction(kind, body, over):
                name = {"sum": "Sum", "prod": "Product"}.get(kind, kind)
                return f"{name}({listed([body])}, {self.limits(over)})"
            case tree.Integral(body, over):
                return f"Integral({listed([body])}, {self.limits(over)})"
            case tree.Derivative(body, variables, orders):
                pairs = zip(variables, orders, strict=True)
                steps = [
                    show(v) if n == tree.one(n.span) else f"({listed((v, n))})" for v, n in pairs
                ]
                return f"diff({listed([body])}, {', '.join(steps)})"
            case tree.Nabla(body, variable, order):
                lower = f"_{show(variable, _Binds.ATOM)}" if variable else ""
                return f"∇{'²' * (order == 2)}{lower}({show(body)})"
            case tree.Differential(body):
                return f"d({show(body)})"
            case tree.Evaluated(body, at, upper):
                place = f"from {show(at)} to {show(upper)}" if upper else f"at {show(at)}"
                return f"[{show(body)} {place}]"
            case tree.Limit(body, variable, target, side):
                return f"Limit({listed((body, variable, target))}{side})"
            case tree.Range():
                return self.limits(node)
        return "..."


class _Latex(_Text):
    def binds(self, node: Node) -> _Binds:
        match node:
            case tree.Quotient() | tree.Transpose() | tree.Superscript() | tree.Evaluated():
                return _Binds.POWER
            case tree.Accent(kind) if kind in _RAISED:
                return _Binds.POWER
            case tree.Call("factorial" | "log" | "log2" | "log10") | tree.Norm():
                return _Binds.POWER
            case tree.Reduction() | tree.Integral() | tree.Limit() | tree.Derivative():
                return _Binds.PRODUCT
            case tree.Nabla() | tree.Differential() | tree.Cases():
                return _Binds.PRODUCT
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
                return f"{self.show(first, _Binds.ATOM)}!"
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
            f"{mark} {self.show(variable, _Binds.ATOM)}"
            + f"^{{{self.show(order)}}}" * (order != tree.one(order.span))
            for variable, order in zip(node.variables, node.orders, strict=True)
        ]
        above = mark + f"^{{{total}}}" * (total != "1")
        return rf"\frac{{{above}}}{{{' '.join(below)}}} {self.show(node.body, _Binds.POWER)}"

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
                needed = _Binds.PRODUCT if kind == "sum" else _Binds.POWER
                return f"{head}{self.limits(over)} {show(body, needed)}"
            case tree.Integral(body, over):
                ends = self.limits(
                    tree.Range(None, over.lower, over.upper, over.domain, over.condition)
                )
                measure = (
                    rf" \, \mathrm{{d}}{show(over.variable, _Binds.POWER)}" if over.variable else ""
                )
                return rf"\int{ends} {show(body, _Binds.PRODUCT)}{measure}"
            case tree.Derivative():
                return self.derivative(node)
            case tree.Nabla(body, variable, order):
                lower = f"_{{{show(variable)}}}" if variable else ""
                return rf"\nabla{lower}{'^2' * (order == 2)} {show(body, _Binds.ATOM)}"
            case tree.Differential(body):
                return rf"\mathrm{{d}}{show(body, _Binds.ATOM)}"
            case tree.Evaluated(body, at, upper):
                above = f"^{{{show(upper)}}}" if upper else ""
                return rf"\left. {show(body)} \right|_{{{show(at)}}}{above}"
            case tree.Limit(body, variable, target, side):
                goal = f"{self.base(target)}^{side}" if side else show(target)
                return rf"\lim_{{{show(variable)} \to {goal}}} {show(body, _Binds.PRODUCT)}"
            case tree.Range():
                return self.limits(node)
        return r"\dots"

    def base(self, node: Node, script: str = "^") -> str:
        """`node`, fit to take a script without doubling one."""
        if not tree.stem(node) and not isinstance(node, tree.Index):
            return self.show(node, _Binds.ATOM)
        text = self.show(node)
        return f"{{{text}}}" if script in text else text
