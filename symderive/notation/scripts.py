"""What follows an operand: scripts, primes, factorials, indices and arguments."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

from symderive.core.errors import InputError, LimitError, Span
from symderive.notation import functions, tree
from symderive.notation.spellings import is_letter
from symderive.notation.tokens import Space, Token, outermost
from symderive.notation.tree import Node

if TYPE_CHECKING:
    from symderive.notation.grammar import Reader

_RAISED_ACCENTS = {"'": "prime", "*": "star", "dagger": "dagger"}
_RAISED_WORDS = frozenset(("new", "old", "opt", "obs", "max", "min", "MLE", "MAP", "OLS"))
_INDEX_LETTERS = frozenset("ijklmnpqrst")
_COUNTERS = frozenset("ijklmst")
_E = tree.Name("e")


def postfixed(reader: Reader, node: Node, start: int, may_apply: bool) -> Node:
    """`node`, which began at token `start`, with all that is attached to it."""
    attached = 0
    while True:
        token = reader.peek()
        if token.kind == "open":
            applied = _bracket_after(reader, node, start, may_apply)
            if applied is None:
                return node
            node = applied
        elif token.kind in ("^", "_", "'", "!", ".T", "top") or (
            token.kind == "%" and reader.is_latex
        ):
            node = _marked(reader, node, start)
        else:
            return node
        reader.deeper((attached := attached + 1) - 1)


def _marked(reader: Reader, node: Node, start: int) -> Node:
    is_open, kind = reader.is_open(node), reader.peek().kind
    is_open_right = False
    if kind == "^" and not reader.peek(1).opens("{"):
        node, is_open_right = _text_power(reader, node, start)
    elif kind == "^":
        node = _raised_after_lowered(reader, node, start)
    elif reader.accept("_"):
        node = _lowered(reader, node, start)
    else:
        reader.take()
        span = reader.span_from(start)
        if kind == "!" and reader.peek().kind == "!":
            raise reader.error("Double factorials are not known.", span, "Write it as a product.")
        if kind == "!":
            node = tree.Call("factorial", (node,), span=span)
        elif kind == "%":
            node = tree.Quotient(node, tree.Number(Fraction(100), span=span), span=span)
        else:
            node = accented("prime", node, span) if kind == "'" else tree.Transpose(node, span=span)
    if is_open or is_open_right:
        return tree.Unsettled(node, is_open, is_open_right, span=node.span)
    return node


def accented(kind: str, base: Node, span: Span) -> Node:
    if isinstance(base, tree.Subscript) and tree.stem(base):
        return replace(base, base=accented(kind, base.base, span), span=span)
    return tree.Accent(kind, base, span=span)


def _text_power(reader: Reader, base: Node, start: int) -> tuple[Node, bool]:
    reader.take()
    first = reader.position
    factors = [reader.signed_factor()]
    is_open = reader.is_open(factors[0])
    is_exponential = base == _E or isinstance(base, tree.Number)
    while is_exponential and reader.at(reader.position - 1).kind == "number":
        is_tight = reader.peek().kind == "name" and reader.peek().space == Space.NONE
        if not (is_tight and reader.prefers("exponent", False)):
            break
        factors.append(reader.factor())
    exponent = tree.product_of(factors, reader.span_from(first))
    return tree.Power(base, exponent, span=reader.span_from(start)), is_open


def _raised_after_lowered(reader: Reader, node: Node, start: int) -> Node:
    """Read `x^2_i` as `x_i^2`."""
    raised, after = reader.position, reader.peek(1).partner + 1
    if after > 1 and reader.at(after).kind == "_":
        reader.position = after + 1
        node = _lowered(reader, node, start)
        resume, reader.position = reader.position, raised + 1
        node = _raised(reader, node, start)
        reader.position = resume
        return replace(node, span=reader.span_from(start))
    reader.take()
    return _raised(reader, node, start)


def script(reader: Reader) -> Node:
    """What stands after a `^` or `_`."""
    if not reader.peek().opens("{"):
        if reader.peek().kind == "number":
            with reader.up_to(reader.position + 1):
                return reader.factor()
        if reader.peek().kind != "open":
            sign = reader.peek().kind in ("-", "+")
            with reader.up_to(min(reader.end, reader.position + 1 + sign)):
                return reader.sum()
    with reader.bracketed():
        return reader.listing()


def _content(reader: Reader, most: int) -> list[Token]:
    """The tokens in the braces that open here, if there are no more than `most`."""
    opening = reader.peek()
    is_short = opening.opens("{") and 0 < opening.partner <= reader.position + most + 1
    return reader.tokens[reader.position + 1 : opening.partner] if is_short else []


def _is_top(token: Token) -> bool:
    return token.kind == "top" or (token.text, token.style) in (("T", "rm"), ("t", "rm"), ("T", ""))


def is_transposition(tokens: list[Token], position: int) -> bool:
    mark = tokens[position : position + 4]
    return len(mark) == 4 and mark[0].kind == "^" and _is_top(mark[2]) and mark[3].text == "}"


def _raised(reader: Reader, base: Node, start: int) -> Node:
    marks, closing = _content(reader, 4), reader.peek().partner
    span = Span(reader.tokens[start].start, reader.tokens[closing].end)
    kinds = [token.kind for token in marks]
    is_exponential = base == _E or isinstance(base, tree.Number)
    node = None
    if kinds and set(kinds) <= set(_RAISED_ACCENTS):
        node = base
        for kind in kinds:
            node = accented(_RAISED_ACCENTS[kind], node, span)
    elif kinds in (["+"], ["-"]):
        node = tree.Superscript(base, (tree.Name(kinds[0], span=marks[0].span),), span=span)
    elif (word := "".join(token.text for token in marks)) in _RAISED_WORDS and tree.stem(base):
        node = tree.Superscript(base, (tree.Name(word, span=span),), span=span)
    elif marks and _is_top(marks[-1]) and kinds[:-1] in ([], ["-"]):
        is_letter_t = marks[-1].kind == "name" and not marks[-1].style
        if not is_letter_t or not (is_exponential or _is_power_of_t(reader, base)):
            one = tree.Number(Fraction(1), span=marks[0].span)
            inverse = tree.Power(base, tree.Negate(one, span=one.span), span=span)
            node = tree.Transpose(inverse if kinds[:-1] else base, span=span)
    if node:
        reader.position = closing + 1
        return node
    opening = reader.peek(1)
    in_brackets = opening.opens("(", "[") and opening.partner == closing - 1
    exponent = script(reader)
    if tree.stem(base) and not is_exponential and _is_label(reader, exponent, in_brackets):
        labels = exponent.items if isinstance(exponent, tree.Listing) else (exponent,)
        return tree.Superscript(base, labels, span=span)
    return tree.Power(base, exponent, span=span)


def _is_power_of_t(reader: Reader, base: Node) -> bool:
    if isinstance(base, tree.Sum) and tree.one() in base.terms:
        return True
    return reader.has_bare_t and reader.prefers("transpose", False)


def _is_label(reader: Reader, raised: Node, in_brackets: bool) -> bool:
    match raised:
        case tree.Name(text):
            return in_brackets or not (is_letter(text) or text == "oo")
        case tree.Text() | tree.Listing():
            return True
        case tree.Sum((tree.Name(text), tree.Number() | tree.Negate(tree.Number()))):
            return in_brackets and reader.prefers("superscript", text in _COUNTERS)
    return in_brackets and isinstance(raised, tree.Number | tree.Subscript)


def _lowered(reader: Reader, base: Node, start: int) -> Node:
    indices = _indices(reader)
    span = reader.span_from(start)
    if not tree.stem(base) and any(map(tree.keyword, indices)) and reader.peek().kind != "^":
        at = indices[0] if len(indices) == 1 else tree.Listing("", indices, span=span)
        return tree.Evaluated(base, at, span=span)
    if functions.is_indicator(base, indices):
        return functions.indicator(indices[0], span)
    return tree.Subscript(base, indices, span=span)


def _indices(reader: Reader) -> tuple[Node, ...]:
    opening, first, marks = reader.peek(), reader.position, _content(reader, 20)
    if simple := _simple_indices(marks):
        reader.position = opening.partner + 1
        return simple
    try:
        node = script(reader)
    except InputError as error:
        if isinstance(error, LimitError) or not marks or opening.partner >= reader.end:
            raise
        reader.position = opening.partner + 1
        label = " ".join(token.text for token in marks if token.text not in "{}")
        return (tree.Text(label, span=reader.span_from(first)),)
    if marks and marks[0].opens("(") and marks[0].partner == opening.partner - 1:
        is_listed = isinstance(node, tree.Listing)
        return (node if is_listed else tree.Listing("()", (node,), span=reader.span_from(first)),)
    if isinstance(node, tree.Product) and not any(node.operators):
        return node.factors if all(map(tree.stem, node.factors)) else (node,)
    return node.items if isinstance(node, tree.Listing) and not node.brackets else (node,)


def _simple_indices(marks: list[Token]) -> tuple[Node, ...]:
    """Letters, digits and dots with nothing between them: indices, or one word."""
    if not marks or any(token.kind not in ("name", "number", "*") for token in marks):
        return ()
    word = "".join(token.text for token in marks)
    if len(marks) == len(word) > 2 and word.isalpha():
        if word == "min" or not set(word) <= _INDEX_LETTERS:
            return (tree.Name(word, span=Span(marks[0].start, marks[-1].end)),)
    is_multiple = marks[0].kind == "number" and len(marks) == 2 and marks[1].text in "kmnN"
    is_multiple &= marks[0].text not in ("0", "1")
    indices: list[Node] = []
    for token in marks:
        if token.kind != "number":
            indices.append(tree.Name(token.text.replace("*", "•"), token.style, span=token.span))
        elif is_multiple or not token.text.isdigit() or len(token.text) > 9:
            return ()
        else:
            parts = token.text if token.text[0] == "0" else [token.text]
            indices += [tree.Number(Fraction(int(part)), span=token.span) for part in parts]
    return tuple(indices)


def has_limits(reader: Reader, position: int) -> bool:
    """Whether a lower and an upper limit stand here, rather than indices and a power."""
    first, opening = reader.at(position), reader.at(position + 1)
    second = reader.at(opening.partner + 1)
    if not opening.partner or {first.kind, second.kind} != {"_", "^"}:
        return False
    lower = position + 1 if first.kind == "_" else opening.partner + 2
    inside = reader.tokens[lower + 1 : reader.at(lower).partner]
    return not all(token.text in ("i", "j", "k", ",") for token in inside)


def limits(reader: Reader) -> tuple[Node | None, Node | None]:
    """What is written below and above, in either order."""
    found: dict[str, Node] = {}
    while (kind := reader.peek().kind) in ("_", "^") and kind not in found:
        reader.take()
        found[kind] = script(reader)
    return found.get("_"), found.get("^")


def evaluated(reader: Reader, body: Node, offset: int) -> Node:
    at, upper = limits(reader)
    span = Span(offset, reader.tokens[reader.position - 1].end)
    if at is None:
        raise reader.error("This evaluation bar has no lower limit.", span)
    return tree.Evaluated(body, at, upper, span=span)


def _may_be_function(head: Node) -> bool:
    match head:
        case tree.Power(base, tree.Number() | tree.Negate(tree.Number())) | tree.Transpose(base):
            return base != _E and _may_be_function(base)
        case tree.Accent("prime"):
            return True
        case tree.Derivative(body) | tree.Nabla(body):
            return _may_be_function(body)
    name = tree.stem(head)
    return name is not None and name.text != "oo"


def _is_coefficient(name: str) -> bool:
    return name not in ("f", "g", "h") and is_letter(name.partition("_")[0].rstrip("0123456789"))


def _bracket_after(reader: Reader, head: Node, start: int, may_apply: bool) -> Node | None:
    """An index or an application, or None if the bracket here starts another factor."""
    opening = reader.peek()
    if not opening.opens("(", "[", r"\{") or not opening.partner or opening.space >= Space.GAP:
        return None
    inside = outermost(reader.tokens, reader.position + 1, opening.partner)
    kinds = {reader.tokens[position].kind for position in inside}
    if not reader.is_latex and opening.text == "[" and not kinds & {"|", ";", "mid"}:
        if opening.space or isinstance(head, tree.Number):
            return None
        is_open = reader.is_open(head)
        with reader.bracketed():
            indices = tuple(reader.items()[0])
        node = tree.Index(head, indices, span=reader.span_from(start))
        return tree.Unsettled(node, left=True, span=node.span) if is_open else node
    is_unit = head == tree.Number(Fraction(1)) and "sign" in kinds
    if not (may_apply and (is_unit or _may_be_function(head))):
        return None
    is_enclosed = reader.tokens[start].opens("(", "[") and not isinstance(head, tree.Accent)
    if is_enclosed and "," not in kinds:
        return None
    if opening.text == "[" and has_limits(reader, opening.partner + 1):
        return None
    is_spaced = not reader.is_latex and opening.space and not kinds & {",", "|", "sign"}
    if is_spaced and isinstance(head, tree.Name) and _is_coefficient(head.text):
        return None
    return functions.applied(reader, head, start)
