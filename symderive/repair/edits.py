"""Small edits to one side of a claim, as splices into its author's own text."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import combinations, pairwise
from typing import NamedTuple

from symderive.core.errors import Span
from symderive.notation import tree
from symderive.notation.printer import to_latex, to_text
from symderive.notation.tree import Node
from symderive.reference.reading.census import stem_of

_KIN = ({"sin", "cos"}, {"sinh", "cosh"}, {"max", "min"}, {"exp", "log"})


class Edit(NamedTuple):
    change: str
    splices: tuple[tuple[Span, str], ...]


class Editor:
    """Proposes edits to `side`, borrowing names, factors and terms from the `other` side."""

    def __init__(
        self, source: str, is_latex: bool, side: Node, other: Node, is_other_here: bool
    ) -> None:
        self.source, self.is_latex, self.side = source, is_latex, side
        self.others = list(tree.walk(other))
        # Any error can be hidden by weakening an order term, so one is only lowered by 1.
        orders = (
            p for p in tree.walk(side) if isinstance(p, tree.Call) and p.function in ("O", "o")
        )
        fixed = {id(inner) for order in orders for inner in tree.walk(order)}
        self.parts = [part for part in tree.walk(side) if id(part) not in fixed]
        self.orders = [
            part for part in tree.walk(side) if id(part) in fixed and isinstance(part, tree.Power)
        ]
        self.foreign = set() if is_other_here else set(map(id, self.others))
        self.parents = {id(c): part for part in self.parts for c in tree.children(part)}
        self.sums = [part for part in self.parts if isinstance(part, tree.Sum)]
        self.products = [part for part in self.parts if isinstance(part, tree.Product)]

    def kinds(self) -> list[Callable[[], Iterator[Edit]]]:
        """The kinds of edit, the likeliest slips first."""
        return [
            self.restored,
            self.rates,
            self.signs,
            self.several_signs,
            self.exponents,
            self.names,
            self.numbers,
            self.matrices,
            self.functions,
            self.reciprocals,
            self.surplus,
            self.missing,
        ]

    def text(self, node: Node) -> str:
        if id(node) in self.foreign:
            return to_latex(node) if self.is_latex else to_text(node)
        return self.source[node.span.start : node.span.end]

    def extent(self, node: Node) -> Span:
        """A node's span with the round brackets that group it."""
        start, end = node.span
        before, after = self.source[:start].rstrip(), self.source[end:].lstrip()
        parent = self.parents.get(id(node))
        if parent is not None and not isinstance(parent, tree.Call | tree.Apply):
            for opening, closing in (("\\left(", "\\right)"), ("\\left[", "\\right]"), "()", "[]"):
                if before.endswith(opening) and after.startswith(closing):
                    return Span(
                        len(before) - len(opening), len(self.source) - len(after) + len(closing)
                    )
        return node.span

    def whole(self, node: Node) -> str:
        return self.source[slice(*self.extent(node))]

    def put(self, change: str, node: Node, text: str) -> Edit:
        """Replace a node. A script of one character gains the braces that it now needs."""
        is_script = self.source[: node.span.start].rstrip().endswith(("^", "_"))
        return Edit(change, ((node.span, self.script(text) if is_script else text),))

    def put_whole(self, change: str, node: Node, text: str) -> Edit:
        return Edit(change, ((self.extent(node), text),))

    def script(self, text: str) -> str:
        return text if len(text) == 1 else f"{{{text}}}" if self.is_latex else f"({text})"

    def fraction(self, above: str, below: str) -> str:
        return f"\\frac{{{above}}}{{{below}}}" if self.is_latex else f"{above}/({below})"

    def is_operand(self, node: Node) -> bool:
        """Whether a node is computed with, and is no part of a name, a range or a keyword."""
        parent = self.parents.get(id(node))
        if isinstance(parent, tree.Apply | tree.Chain):
            return tree.children(parent)[0] is not node
        names = (tree.Accent, tree.Subscript, tree.Superscript, tree.Index, tree.Range)
        return not isinstance(parent, names)

    def terms(self) -> Iterator[Node]:
        """Each term of a sum, and each lone term: the side, an argument or an exponent."""
        for part in self.parts:
            parent = self.parents.get(id(part))
            is_exponent = isinstance(parent, tree.Power) and parent.exponent is part
            if (
                parent is None
                or is_exponent
                or isinstance(parent, tree.Sum | tree.Call | tree.Matrix)
            ):
                yield from () if isinstance(part, tree.Sum) else (part,)

    def flipped(self, term: Node) -> tuple[Span, str]:
        parent, start = self.parents.get(id(term)), self.extent(term).start
        is_later = isinstance(parent, tree.Sum) and parent.terms[0] is not term
        if isinstance(term, tree.Negate):
            start = term.span.start
            gap = len(rest := self.source[start + 1 : term.span.end]) - len(rest.lstrip())
            return (Span(start, start + 1), "+") if is_later else (Span(start, start + 1 + gap), "")
        if is_later and (plus := self.source.rfind("+", 0, start)) >= 0:
            return Span(plus, plus + 1), "-"
        return self.put("", term, f"-{self.text(term)}").splices[0]

    def restored(self) -> Iterator[Edit]:
        """A bare expression that stands elsewhere in the claim inside a function."""
        wrapped = {}
        for part in (*self.parts, *self.others):
            is_exponential = isinstance(part, tree.Power) and part.base == tree.Name("e")
            if is_exponential or (isinstance(part, tree.Call) and len(part.arguments) == 1):
                wrapped[tree.children(part)[-1]] = part
        for part in self.parts:
            if (
                tree.children(part)
                and wrapped.get(part, parent := self.parents.get(id(part))) != parent
            ):
                yield self.put("a lost function", part, self.text(wrapped[part]))

    def signs(self) -> Iterator[Edit]:
        return (Edit("a sign", (self.flipped(term),)) for term in self.terms())

    def several_signs(self) -> Iterator[Edit]:
        for each in self.sums:
            yield Edit("the signs", tuple(map(self.flipped, each.terms)))
        for each in self.sums:
            for pair in combinations(each.terms[:6], 2):
                yield Edit("two signs", tuple(map(self.flipped, pair)))

    def exponents(self) -> Iterator[Edit]:
        for order in self.orders:
            if isinstance(order.exponent, tree.Number) and (power := order.exponent.value) > 1:
                lower = self.put("an order", order.exponent, str(power - 1))
                yield lower if power > 2 else self.put("an order", order, self.whole(order.base))
        for part in self.parts:
            if isinstance(part, tree.Power):
                yield self.put("an exponent", part, self.whole(part.base))
                exponent = self.text(part.exponent)
                if not isinstance(part.exponent, tree.Number):
                    shifts = (f"{exponent} + 1", f"{exponent} - 1")
                    yield from (self.put("an exponent", part.exponent, each) for each in shifts)
        for part in self.parts:
            parent = self.parents.get(id(part))
            is_free = self.is_operand(part) and not isinstance(parent, tree.Power)
            if is_free and (stem_of(part) or self.extent(part) != part.span):
                yield self.put_whole("an exponent", part, f"{self.whole(part)}^2")

    def numbers(self) -> Iterator[Edit]:
        for part in self.parts:
            if isinstance(part, tree.Number) and part.value.denominator == 1:
                near = (
                    part.value + 1,
                    part.value - 1,
                    part.value * 2,
                    part.value / 2,
                    part.value + 2,
                )
                is_exponent = getattr(self.parents.get(id(part)), "exponent", None) is part
                for value in dict.fromkeys(near):
                    if value.denominator == 1 and value >= Fraction(0):
                        yield self.put(
                            "an exponent" if is_exponent else "a number", part, str(value)
                        )
        for term in self.terms():
            body = term.body if isinstance(term, tree.Negate) else term
            if not isinstance(body, tree.Number) and not self.text(body)[:1].isdigit():
                half = "\\frac{1}{2}" if self.is_latex else "(1/2)"
                yield from (
                    self.put("a factor", body, f"{f} {self.text(body)}") for f in ("2", half)
                )

    def names(self) -> Iterator[Edit]:
        """One name for another, and one index for another."""
        pools: dict[bool, dict[str, None]] = {True: {}, False: {}}
        scripts = {
            id(i) for part in (*self.parts, *self.others) for i in getattr(part, "indices", ())
        }
        for part in (*self.parts, *self.others):
            if stem_of(part) or id(part) in scripts:
                pools[id(part) in scripts][self.text(part)] = None
        for part in self.parts:
            is_script = id(part) in scripts
            is_term = isinstance(self.parents.get(id(part)), tree.Sum) and isinstance(
                part, tree.Number
            )
            if is_script or is_term or (stem_of(part) and self.is_operand(part)):
                for name in list(pools[is_script])[:12]:
                    spaced = f"{name} " if name.startswith("\\") and name[-1].isalpha() else name
                    is_tight = self.source[part.span.end : part.span.end + 1].isalpha()
                    yield self.put(
                        "an index" if is_script else "a name", part, spaced if is_tight else name
                    )

    def matrices(self) -> Iterator[Edit]:
        transposes = [p for p in (*self.parts, *self.others) if isinstance(p, tree.Transpose)]
        if not transposes and not any(
            isinstance(p, tree.Call) and p.function in ("tr", "inv") for p in self.parts
        ):
            if not any((stem_of(part) or "").isupper() for part in self.parts):
                return
        marks = [
            self.source[self.extent(t.base).end : t.span.end]
            for t in transposes
            if id(t.base) in self.parents
        ]
        mark = marks[0] if marks else "^T" if self.is_latex else ".T"
        for part in self.parts:
            parent = self.parents.get(id(part))
            if isinstance(part, tree.Transpose):
                yield self.put("a transpose", part, self.whole(part.base))
            elif (
                stem_of(part)
                and self.is_operand(part)
                and not isinstance(parent, tree.Transpose | tree.Power)
            ):
                yield self.put("a transpose", part, self.text(part) + mark)
                yield self.put("an inverse", part, f"{self.text(part)}^{self.script('-1')}")
        for product in self.products:
            for first, second in pairwise(product.factors):
                swapped = (
                    (self.extent(a), self.whole(b)) for a, b in ((first, second), (second, first))
                )
                yield Edit("the order of two factors", tuple(swapped))

    def functions(self) -> Iterator[Edit]:
        slash = "\\" * self.is_latex
        for part in self.parts:
            if isinstance(part, tree.Call) and len(part.arguments) == 1:
                argument = part.arguments[0]
                inner = self.text(argument)
                yield self.put(
                    "a function", part, f"({inner})" if isinstance(argument, tree.Sum) else inner
                )
                for name in (n for kin in _KIN if part.function in kin for n in sorted(kin)):
                    yield self.put("a function", part, f"{slash}{name}({inner})")
        used = {p.function for p in (*self.parts, *self.others) if isinstance(p, tree.Call)}
        has_power_of_e = any(part == tree.Name("e") for part in (*self.parts, *self.others))
        for part in filter(self.is_operand, self.parts):
            text = self.text(part)
            if has_power_of_e or "exp" in used:
                yield self.put(
                    "a lost exponential",
                    part,
                    f"e^{self.script(text)}" if has_power_of_e else f"{slash}exp({text})",
                )
            if "log" in used:
                yield self.put("a lost logarithm", part, f"{slash}log({text})")
            if "sqrt" in used or getattr(self.parents.get(id(part)), "denominator", None) is part:
                yield self.put(
                    "a lost root", part, f"\\sqrt{{{text}}}" if self.is_latex else f"sqrt({text})"
                )

    def rates(self) -> Iterator[Edit]:
        """The inverse of a parameter, or of a function."""
        calls = [part for part in self.parts if isinstance(part, tree.Apply)]
        inverted = {call.head.base for call in calls if isinstance(call.head, tree.Power)}
        for call in calls:
            if call.head in inverted:
                yield self.put(
                    "an inverse", call.head, f"{self.text(call.head)}^{self.script('-1')}"
                )
            for argument in call.arguments[1:] if stem_of(call.head) not in ("p", "q", "f") else ():
                value = named[1] if (named := tree.keyword(argument)) else argument
                is_matrix = (stem_of(value) or "")[:1].isupper()
                text = self.text(value)
                inverse = f"{text}^{self.script('-1')}" if is_matrix else self.fraction("1", text)
                yield self.put("a rate for a scale, or the reverse", value, inverse)

    def reciprocals(self) -> Iterator[Edit]:
        for part in self.parts:
            if isinstance(part, tree.Quotient):
                above, below = self.text(part.numerator), self.text(part.denominator)
                yield self.put(
                    "an inverted fraction",
                    part,
                    self.fraction(below if self.is_latex else f"({below})", above),
                )
        for product in self.products:
            for factor in product.factors:
                yield self.put_whole("a reciprocal", factor, self.fraction("1", self.text(factor)))

    def surplus(self) -> Iterator[Edit]:
        for group, change in ((self.products, "a surplus factor"), (self.sums, "a surplus term")):
            for part in group:
                spans = [self.extent(child) for child in tree.children(part)]
                second = tree.children(part)[1]
                first_gone = Span(
                    spans[0].start,
                    spans[1].start if not isinstance(second, tree.Negate) else second.span.start,
                )
                for gone in (first_gone, *(Span(a.end, b.end) for a, b in pairwise(spans))):
                    yield Edit(change, ((gone, ""),))

    def missing(self) -> Iterator[Edit]:
        """A factor or a term that the other side has."""

        def borrowed(kind: type | tuple) -> list[Node]:
            found = (
                c for part in self.others if isinstance(part, kind) for c in tree.children(part)
            )
            return list(dict.fromkeys(c.body if isinstance(c, tree.Negate) else c for c in found))[
                :10
            ]

        own = [
            part for part in dict.fromkeys(self.parts) if stem_of(part) and self.is_operand(part)
        ]
        side, gap = self.side, " \\, " if self.is_latex else " "
        targets = [
            t.body if isinstance(t, tree.Negate) else t for t in getattr(side, "terms", (side,))
        ]
        for factor in (*borrowed((tree.Product, tree.Quotient)), *own[:6]):
            text = f"({self.text(factor)})" if isinstance(factor, tree.Sum) else self.text(factor)
            for target in targets[:6]:
                yield self.put("a missing factor", target, f"{text}{gap}{self.text(target)}")
                yield self.put(
                    "a missing divisor", target, self.fraction(self.text(target), self.text(factor))
                )
        for text in (*map(self.text, borrowed(tree.Sum)), "1"):
            for target in dict.fromkeys([side, *self.sums[:3]]):
                yield from (
                    self.put("a missing term", target, f"{self.text(target)} {s} {text}")
                    for s in "+-"
                )
