"""The grammar that both syntaxes share, from lists and chains down to products."""

from __future__ import annotations

from symderive.core.errors import Span
from symderive.core.limits import NESTING_DEPTH
from symderive.notation import atoms, reductions, scripts, tree
from symderive.notation.cursor import Cursor
from symderive.notation.functions import starts_operator
from symderive.notation.spellings import PRODUCT_OPERATORS, TERM_SIGNS
from symderive.notation.tokens import Space, Token, too_deep
from symderive.notation.tree import Node

_OPERANDS = frozenset(
    ("name", "number", "open", "accent", "frac", "binom", "sqrt", "√", "dots", "∂", "∇")
) | {"reduction", "integral"}


class Reader(Cursor):
    """`joins_gaps` lets a wide gap lie between two factors, as it does where a side spans rows."""

    def __init__(
        self,
        source: str,
        tokens: list[Token],
        is_latex: bool,
        flipped: frozenset[str],
        has_bare_t: bool,
        joins_gaps: bool,
    ) -> None:
        super().__init__(source, tokens, is_latex, flipped)
        self.has_bare_t, self.joins_gaps = has_bare_t, joins_gaps
        self.depth = 0
        self.indices: frozenset[str] = frozenset()
        #: The spans of expressions that fill a pair of brackets, and so cannot reach further.
        self.enclosed: set[Span] = set()
        #: The spans of evaluations that only a bar on their right marks.
        self.barred: set[Span] = set()

    def deeper(self, levels: int) -> None:
        if self.depth + levels > NESTING_DEPTH:
            raise too_deep(self.source, self.tokens[min(self.position, self.end - 1)].span)

    def items(self) -> tuple[list[Node], list[str]]:
        """Expressions, and the separators between them."""
        items, separators = [self.expression()], []
        while self.peek().kind in (",", ";", "|", "‖", "mid"):
            separator = self.take().text.replace("mid", "|")
            separators.append("‖" if separator == "|" and self.accept("|", "mid") else separator)
            items.append(self.expression())
        return items, [mark if mark in ";|‖" else "," for mark in separators]

    def listing(self) -> Node:
        """One expression, or several as a Listing."""
        start = self.position
        items, separators = self.items()
        if not separators:
            return items[0]
        if {"|", "‖"} & set(separators[1:]) or separators[0] == "‖":
            raise self.error("A bar here has no partner.", self.span_from(start))
        brackets = "|" if separators[0] == "|" else ""
        return tree.Listing(brackets, tuple(items), span=self.span_from(start))

    def expression(self) -> Node:
        start = self.position
        node = self._negation() if self.peek().kind == "not" else self.sum()
        if self.peek().kind in ("sign", "..", ":"):
            node = self._chain(node, start)
        for connective in ("and", "or"):
            if self.peek().kind == connective:
                node = self._logic(connective, node, start)
        return node

    def _negation(self) -> Node:
        start, count = self.position, 0
        while self.accept("not"):
            self.deeper(count := count + 1)
        inner = self.position
        node = self._chain(self.sum(), inner)
        for _ in range(count):
            node = tree.Logic("not", (node,), span=self.span_from(start))
        return node

    def _logic(self, connective: str, first: Node, start: int) -> Node:
        operands = [first]
        while self.accept(connective):
            inner = self.position
            node = self._negation()
            if connective == "or" and self.peek().kind == "and":
                node = self._logic("and", node, inner)
            operands.append(node)
        return tree.Logic(connective, tuple(operands), span=self.span_from(start))

    def _chain(self, first: Node, start: int) -> Node:
        sides, signs = [self._range(first, start)], []
        while self.peek().kind == "sign":
            signs.append(sign_node(self.take()))
            inner = self.position
            sides.append(self._range(self.sum(), inner))
        if not signs:
            return sides[0]
        return tree.Chain(tuple(sides), tuple(signs), span=self.span_from(start))

    def _range(self, first: Node, start: int) -> Node:
        if self.peek().kind not in ("..", ":"):
            return first
        kind = self.take().kind
        is_open = kind == ".." and self.peek().kind in ("end", "close", ",")
        last = tree.Name("oo") if is_open else self.sum()
        return tree.Listing(kind, (first, last), span=self.span_from(start))

    def sum(self) -> Node:
        start = self.position
        terms = [self._with_signs(self._signs(), self.product())]
        while self.peek().kind in TERM_SIGNS:
            terms.append(self._with_signs(self._signs(), self.product()))
        if len(terms) > 1 and self.is_latex:
            terms = self._evaluate_together(reductions.absorb_terms(self, terms), start)
        return terms[0] if len(terms) == 1 else tree.Sum(tuple(terms), span=self.span_from(start))

    def _evaluate_together(self, terms: list[Node], start: int) -> list[Node]:
        """Let a bar with two limits that ends a sum, as in `x^2 - x |_0^1`, take all of it."""
        last = terms[-1]
        bar = last.body if isinstance(last, tree.Negate) else last
        if not (isinstance(bar, tree.Evaluated) and bar.upper and bar.span in self.barred):
            return terms
        nodes = (node for term in terms[:-1] for node in tree.walk(term))
        if any(isinstance(node, tree.Evaluated | tree.Integral) for node in nodes):
            return terms
        if len(terms) == 1 or not self.prefers("bar", True):
            return terms
        inner = bar.body if bar is last else tree.Negate(bar.body, span=last.span)
        body = tree.Sum((*terms[:-1], inner), span=tree.covering(terms[0], bar.body))
        return [tree.Evaluated(body, bar.at, bar.upper, span=self.span_from(start))]

    def signed_term(self) -> Node:
        return self._with_signs(self._signs(), self.product())

    def signed_factor(self) -> Node:
        return self._with_signs(self._signs(), self.factor(), is_factor=True)

    def _signs(self) -> range:
        start = self.position
        while self.accept(*TERM_SIGNS):
            self.deeper(self.position - start)
        return range(start, self.position)

    def _with_signs(self, signs: range, node: Node, is_factor: bool = False) -> Node:
        is_open = is_factor and self.is_open(node)
        for position in reversed(signs):
            sign, span = self.tokens[position].kind, self.span_from(position)
            if sign in "±∓":
                node = tree.PlusMinus(node, span=span)
            if sign in "-∓":
                node = tree.Negate(node, span=span)
                node = tree.Unsettled(node, right=True, span=span) if is_open else node
        return node

    def is_open(self, node: Node) -> bool:
        """Whether `node` may turn out to be a product that no brackets enclose."""
        is_single = isinstance(node, tree.Apply) and len(node.arguments) == 1
        return (is_single or isinstance(node, tree.Unsettled)) and node.span not in self.enclosed

    def at_factor(self) -> bool:
        """Whether another factor follows with no operator before it."""
        token = self.peek()
        if token.kind not in ("|", "‖"):
            return token.kind in _OPERANDS
        following = self.peek(1)
        if self.open_bars:
            hugs_next = token.space > following.space == Space.NONE and following.kind in _OPERANDS
            return hugs_next and token.bars >= self.open_bars + 2
        is_divergence = token.bars == 2 and following.kind == "|"
        return token.bars % 2 == 0 and not is_divergence and following.kind not in ("_", "^")

    def product(self, first: Node | None = None, start: int = -1, is_body: bool = False) -> Node:
        """Factors from left to right. The body of an operator stops at an evaluation bar."""
        start = self.position if first is None else start
        factors = [first or self.factor()]
        operators: list[str] = []
        # A slash divides all since the last slash, which keeps long products flat.
        undivided, undivided_start, nesting = 0, start, 0
        while True:
            kind = self.peek().kind
            if kind in PRODUCT_OPERATORS or self.at_factor():
                operators.append(self.take().kind if kind in PRODUCT_OPERATORS else self._joint())
                if undivided == len(factors):
                    undivided_start = self.position
                if operators[-1] not in ("", "*"):
                    undivided, undivided_start = 0, start
                factors.append(self._with_signs(self._signs(), self.factor(), is_factor=True))
            elif kind == "/":
                if undivided in (0, len(factors)):
                    self.deeper(nesting := nesting + 1)
                undivided = min(undivided, len(factors) - 1)
                span = self.span_from(undivided_start)
                numerator = tree.product_of(factors[undivided:], span, operators[undivided:])
                del factors[undivided:], operators[undivided:]
                factors.append(self._divided(numerator, undivided_start))
                undivided = len(factors)
            elif (
                kind == "|" and not (is_body or self.open_bars) and self.peek(1).kind in ("_", "^")
            ):
                self.deeper(nesting := nesting + 1)
                if not isinstance(factors[-1], tree.Derivative | tree.Nabla):
                    factors, operators = (
                        [tree.product_of(factors, self.span_from(start), operators)],
                        [],
                    )
                self.take()
                factors[-1] = scripts.evaluated(self, factors[-1], factors[-1].span.start)
                self.barred.add(factors[-1].span)
                undivided, undivided_start = 0, start
            else:
                return tree.product_of(factors, self.span_from(start), operators)

    def _joint(self) -> str:
        """Check that the factor here may follow the last one with no operator."""
        token, last = self.peek(), self.tokens[self.position - 1]
        after_digit = self.source[token.start - 1] in "0123456789"
        if token.kind == "number" and (last.kind == "number" or after_digit):
            hint = "Join their digits, or put an operator between them."
            raise self.error("Two numbers stand side by side.", Span(last.start, token.end), hint)
        if token.space >= Space.GAP and not self.joins_gaps:
            hint = "Give one formula at a time, or write the product with \\cdot."
            raise self.error("A wide gap parts this from what came before.", token.span, hint)
        return ""

    def _divided(self, numerator: Node, start: int) -> Node:
        self.take()
        first = self.position
        factors = [self._with_signs(self._signs(), self.factor(), is_factor=True)]
        is_open = self.is_open(factors[0])
        while self._continues_denominator():
            self._joint()
            factors.append(self.factor())
        denominator = tree.product_of(factors, self.span_from(first))
        node = tree.Quotient(numerator, denominator, span=self.span_from(start))
        if not is_open or len(factors) > 1:
            return node
        brackets = [token for token in self.tokens[first : self.position] if token.opens("(", "[")]
        is_tight = not brackets or brackets[0].space == Space.NONE
        if self.is_latex and self.prefers("slash", is_tight):
            return node
        return tree.Unsettled(
            node, right=True, strict=is_tight and not self.is_latex, span=node.span
        )

    def _continues_denominator(self) -> bool:
        token = self.peek()
        if not self.at_factor() or (self.is_latex and starts_operator(self)):
            return False
        if token.space == Space.NONE:
            return self.prefers("slash", True)
        return self.is_latex and token.space < Space.GAP and self.prefers("slash", False)

    def factor(self, may_apply: bool = True) -> Node:
        self.depth += 1
        try:
            self.deeper(-1)
            start = self.position
            return scripts.postfixed(self, atoms.atom(self), start, may_apply)
        finally:
            self.depth -= 1


def sign_node(token: Token) -> tree.Sign:
    return tree.Sign(token.text, token.style, span=token.span)
