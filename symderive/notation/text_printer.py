"""A tree as plain text that can be read only one way."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal
from enum import IntEnum
from fractions import Fraction

from symderive.notation import tree
from symderive.notation.tree import Node


class Binds(IntEnum):
    LIST = 0
    LOGIC = 1
    CHAIN = 2
    SUM = 3
    TERM = 4
    PRODUCT = 5
    POWER = 6
    ATOM = 7


_ASCII_SIGNS = {"≤": "<=", "≥": ">=", "≠": "!=", "∼": "~", "∈": "in", "→": "->"}


def _decimal(value: Fraction) -> str:
    if value.denominator == 1:
        return str(Decimal(value.numerator))
    places = value.denominator.bit_length()
    scaled, remainder = divmod(value.numerator * 10**places, value.denominator)
    if remainder:
        return f"({value})"
    digits = str(Decimal(scaled)).zfill(places + 1)
    return f"{digits[:-places]}.{digits[-places:]}".rstrip("0")


class TextPrinter:
    """What the two notations share, with the plain-text form of what they do not."""

    def show(self, node: Node, needed: Binds = Binds.LIST) -> str:
        while isinstance(node, tree.Unsettled):
            node = node.body
        text = self.shared(node) or self.particular(node)
        return self.bracketed("(", text, ")") if self.binds(node) < needed else text

    def binds(self, node: Node) -> Binds:
        match node:
            case tree.Listing("" | "|"):
                return Binds.LIST
            case tree.Logic():
                return Binds.LOGIC
            case tree.Chain() | tree.Listing(".." | ":"):
                return Binds.CHAIN
            case tree.Sum():
                return Binds.SUM
            case tree.Negate() | tree.PlusMinus():
                return Binds.TERM
            case tree.Product() | tree.Quotient():
                return Binds.PRODUCT
            case tree.Power():
                return Binds.POWER
        return Binds.ATOM

    def bracketed(self, opening: str, text: str, closing: str) -> str:
        return f"{opening}{text}{closing}"

    def symbol(self, mark: str) -> str:
        return _ASCII_SIGNS.get(mark, mark)

    def listed(self, items: Iterable[Node | None]) -> str:
        return ", ".join(self.show(item, Binds.LOGIC) for item in items if item is not None)

    def shared(self, node: Node) -> str:
        show = self.show
        match node:
            case tree.Number(value):
                return _decimal(value)
            case tree.Sum((first, *others)):
                return " ".join([show(first, Binds.TERM), *map(self.later_term, others)])
            case tree.Negate(body):
                return f"-{show(body, Binds.PRODUCT)}"
            case tree.PlusMinus(body):
                return f"{self.symbol('±')} {show(body, Binds.PRODUCT)}"
            case tree.Product(factors, operators):
                return self.product(factors, operators)
            case tree.Sign(relation):
                return self.symbol(relation)
            case tree.Chain((first, *sides), signs):
                links = zip(signs, sides, strict=True)
                rest = [f"{show(sign)} {self.side(side)}" for sign, side in links]
                return " ".join([self.side(first), *rest])
            case tree.Logic("not", (operand,)):
                return f"{self.symbol('not')} {show(operand, Binds.CHAIN)}"
            case tree.Logic(connective, operands):
                return f" {self.symbol(connective)} ".join(show(o, Binds.CHAIN) for o in operands)
            case tree.Apply(head, (first, *others), separators, bracket):
                marks = [f"{s} " if s in ",;" else f" {self.separator(s)} " for s in separators]
                rest = [m + show(o, Binds.LOGIC) for m, o in zip(marks, others, strict=True)]
                inside = "".join([show(first, Binds.LOGIC), *rest])
                return show(head, Binds.POWER) + self.arguments(bracket, inside)
            case tree.Listing(brackets, items):
                return self.listing(brackets, items)
            case tree.Bars(tree.Bars() as body):
                # Without brackets this would be read as a norm.
                return self.bracketed("|", f"({show(body, Binds.SUM)})", "|")
            case tree.Bars(body):
                return self.bracketed("|", show(body, Binds.SUM), "|")
        return ""

    def side(self, node: Node) -> str:
        is_range = isinstance(node, tree.Listing)
        return self.show(node, Binds.LIST if is_range else Binds.SUM)

    def later_term(self, term: Node) -> str:
        if isinstance(term, tree.Negate):
            return f"- {self.show(term.body, Binds.PRODUCT)}"
        return "+ " * (not isinstance(term, tree.PlusMinus)) + self.show(term, Binds.TERM)

    def product(self, factors: tuple[Node, ...], operators: tuple[str, ...]) -> str:
        parts = [self.show(factor, Binds.POWER) for factor in factors]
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
            return brackets.join(self.show(item, Binds.SUM) for item in items)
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
            variable += f" in {self.show(over.domain, Binds.SUM)}"
        return f"{variable}, {self.show(over.condition)}" if over.condition else variable

    def particular(self, node: Node) -> str:
        show, listed = self.show, self.listed
        match node:
            case tree.Name(text):
                return text
            case tree.Text(text):
                return f'"{text}"'
            case tree.Accent("prime", base):
                return f"{show(base, Binds.ATOM)}'"
            case tree.Accent(kind, base):
                return f"{show(base)}_{kind}" if tree.stem(base) else f"{kind}({show(base)})"
            case tree.Subscript(base, indices):
                label = listed(indices)
                return show(base, Binds.ATOM) + (f"_{label}" if label.isalnum() else f"_[{label}]")
            case tree.Superscript(base, indices):
                return f"{show(base, Binds.ATOM)}^[{listed(indices)}]"
            case tree.Index(base, indices):
                return f"{show(base, Binds.ATOM)}[{listed(indices)}]"
            case tree.Call(function, arguments):
                return f"{function}({listed(arguments)})"
            case tree.Quotient(numerator, denominator):
                return f"{show(numerator, Binds.PRODUCT)}/{show(denominator, Binds.POWER)}"
            case tree.Power(base, exponent):
                return f"{show(base, Binds.ATOM)}^{show(exponent, Binds.ATOM)}"
            case tree.Transpose(base):
                return (
                    f"({show(base)}).T"
                    if isinstance(base, tree.Number)
                    else f"{show(base, Binds.ATOM)}.T"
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
                lower = f"_{show(variable, Binds.ATOM)}" if variable else ""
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
