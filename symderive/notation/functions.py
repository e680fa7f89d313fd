"""Calls of known functions, with or without brackets, and applications of other names."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from symderive.core.errors import Span
from symderive.core.names import GREEK
from symderive.notation import reductions, scripts, text_forms, tree
from symderive.notation.spellings import BRACKETLESS, EXTREMA, MOMENTS, function_named
from symderive.notation.tokens import Space, Token, is_differential
from symderive.notation.tree import Node

if TYPE_CHECKING:
    from symderive.notation.grammar import Reader

_Arguments = tuple[tuple[Node, ...], tuple[str, ...], str]
_LOGARITHMS: dict[Node, str] = {
    tree.Number(Fraction(2)): "log2",
    tree.Number(Fraction(10)): "log10",
}
_LOGARITHMS |= {tree.Name("e"): "log"}
_INDICATORS = (
    tree.one(),
    *(tree.Name(letter, font) for letter in "1I" for font in ("", "rm", "bb", "bold")),
)
_BRACKETS = ("(", "[", r"\{", "{")


def _known(reader: Reader, token: Token) -> tuple[str, int | None] | None:
    if token.kind != "name" or token.style not in ("", "cal" if token.text == "O" else ""):
        return None
    if reader.is_latex and token.text in GREEK and token.text != "Gamma":
        return None
    return function_named(token.text)


def _is_moment(token: Token) -> bool:
    return token.text in MOMENTS or (token.text == "E" and token.style in ("bb", "rm"))


def starts_operator(reader: Reader, ahead: int = 0) -> bool:
    """Whether a function or a large operator starts here, which ends an unbracketed argument."""
    token = reader.peek(ahead)
    if token.kind != "name":
        return token.kind in ("reduction", "integral", "∇", "∂", "dots")
    if token.style == "rm" and is_differential(reader.tokens, reader.position + ahead):
        return True
    known = _known(reader, token)
    is_call = known is not None and (known[0] in BRACKETLESS or reader.peek(ahead + 1).opens("("))
    return is_call or token.text in EXTREMA or token.text == "lim" or _is_moment(token)


def call(reader: Reader) -> Node | None:
    """What the name here starts, if it is a function or an operator that we know."""
    token, following = reader.peek(), reader.peek(1)
    if token.text == "lim" and following.kind == "_":
        return reductions.limit(reader)
    is_listed = token.text in ("max", "min") and following.kind == "open"
    is_alone = following.kind in ("end", "sign", ",", "+", "-") and token.text in ("max", "min")
    if token.text in EXTREMA and reader.is_latex and not (is_listed or is_alone):
        return reductions.reduction(reader)
    if not reader.is_latex and following.opens("(") and (form := text_forms.read(reader)):
        return form
    if reader.is_latex and _is_moment(token):
        return _moment(reader)
    known = _known(reader, token)
    if known is None or reader.at(reader.position - 1).text == "∼":
        return None
    name, arity = known
    if name in BRACKETLESS and _has_argument(reader):
        return _elementary(reader, name)
    brackets = ("(",) if len(name) == 1 or not reader.is_latex else _BRACKETS
    if not following.opens(*brackets) or (
        token.text in GREEK and following.space and not reader.is_latex
    ):
        return None
    start = reader.position
    reader.take()
    return _called(reader, name, arity, start, _arguments(reader))


def _has_argument(reader: Reader) -> bool:
    """In plain text a bare `sign` or `tr` may be a variable."""
    following = reader.peek(1)
    if reader.is_latex or following.opens("("):
        return following.kind != "end"
    if reader.peek().text in ("sign", "rank", "tr", "det", "sec", "logit", "trace"):
        return False
    return following.kind in ("name", "number", "open", "^", "√", "|", "frac")


def _arguments(reader: Reader) -> _Arguments:
    bracket = reader.peek().text[-1]
    with reader.bracketed():
        arguments, separators = reader.items()
    return tuple(arguments), tuple(separators), bracket


def _called(reader: Reader, name: str, arity: int | None, start: int, given: _Arguments) -> Node:
    arguments, separators, bracket = given
    token, span = reader.tokens[start], reader.span_from(start)
    if name == "log" and separators == (",",):
        return _logarithm(arguments[0], arguments[1], span)
    is_plain = set(separators) <= {","} and (
        name == "indicator" or not any(map(tree.keyword, arguments))
    )
    if is_plain and (arity in (None, len(arguments)) or name == "diag"):
        return tree.Call(name, arguments, span=span)
    if reader.is_latex or token.text[0].isupper() or token.text in GREEK or not is_plain:
        head = tree.Name(token.text, token.style, span=token.span)
        return tree.Apply(head, arguments, separators, bracket, span=span)
    cause = f"{token.text} takes {arity} argument{'s' * (arity != 1)}, not {len(arguments)}."
    raise reader.error(cause, span)


def _logarithm(argument: Node, base: Node, span: Span) -> Node:
    if base in _LOGARITHMS:
        return tree.Call(_LOGARITHMS[base], (argument,), span=span)
    return tree.Call("log", (argument, base), span=span)


def _elementary(reader: Reader, name: str) -> Node:
    """`\\log_2 x`, `\\sin^2 x`, `\\exp[...]` and the like."""
    start, token = reader.position, reader.take()
    base, power = scripts.limits(reader)
    head = tree.Name(token.text, span=token.span)
    if base is not None and name != "log":
        raise reader.error(f"{token.text} takes no subscript.", reader.span_from(start))
    if power == tree.MINUS_ONE and not reader.is_latex:
        cause = f"{token.text}^-1(x) could be the inverse function or 1/{token.text}(x)."
        raise reader.error(cause, reader.span_from(start), "Write the one that you mean.")
    if power == tree.MINUS_ONE and not function_named(f"a{name}"):
        return tree.Power(head, power, span=reader.span_from(start))
    if power == tree.MINUS_ONE:
        name, power = f"a{name}", None
    if reader.peek().opens("(", "[", r"\{") and not _power_is_inside(reader, name):
        node = _called(reader, name, 1, start, _arguments(reader))
    elif reader.peek().opens("{"):
        node = tree.Call(name, (reader.factor(),), span=reader.span_from(start))
    else:
        node = tree.Call(name, (_bare_argument(reader),), span=reader.span_from(start))
    if base is not None and isinstance(node, tree.Call):
        node = _logarithm(node.arguments[0], base, node.span)
    return node if power is None else tree.Power(node, power, span=node.span)


def _power_is_inside(reader: Reader, name: str) -> bool:
    """Whether `\\log (1 - p)^n` is the logarithm of a power."""
    opening = reader.peek()
    after = reader.at(opening.partner + 1)
    if not (reader.is_latex and opening.partner and after.kind in ("^", "!", "_")):
        return False
    if after.kind == "!" and name == "log":
        return True
    is_square = reader.at(opening.partner + 3).text == "2"
    return name == "log" and reader.prefers("power", not is_square)


def _bare_argument(reader: Reader) -> Node:
    """The argument in `\\sin 2x` or `\\log p(x)`: the factors that cling to the first."""
    start, first, second = reader.position, reader.peek(), reader.peek(1)
    is_set_apart = first.kind == "name" and second.opens("(") and second.space >= Space.THIN
    if is_set_apart and len(first.text) == 1 and not reader.prefers("argument", False):
        return tree.Name(first.text, first.style, span=reader.take().span)
    factors = [reader.signed_factor()]
    while reader.at_factor() and not starts_operator(reader) and reader.peek().space < Space.GAP:
        token, last = reader.peek(), factors[-1]
        is_multiple = isinstance(last, tree.Number) and token.kind == "name"
        if not (is_multiple and token.space == Space.NONE):
            is_complete = isinstance(last, tree.Apply | tree.Quotient | tree.Bars | tree.Call)
            clings = token.space < Space.THIN and token.kind in ("name", "accent", "sqrt")
            if not reader.prefers("argument", clings and not is_complete):
                break
        factors.append(reader.factor())
    node = tree.product_of(factors, reader.span_from(start))
    if reader.peek().kind != "/" or reader.peek().space or starts_operator(reader, ahead=1):
        return node
    is_angle = reader.peek(1).kind == "number" and reader.at(reader.position - 1).text == "pi"
    if not reader.prefers("ratio", is_angle):
        return node
    reader.take()
    return tree.Quotient(node, reader.factor(), span=reader.span_from(start))


def _moment(reader: Reader) -> Node | None:
    """`\\mathrm{Var} X` or `\\mathbb{E}_q \\log p`, with no brackets."""
    start, token, after = reader.position, reader.peek(), reader.position + 1
    if reader.at(after).kind == "_" and reader.at(after + 1).partner:
        after = reader.at(after + 1).partner + 1
    operand = reader.at(after)
    is_operand = operand.kind in ("name", "accent", "frac", "sqrt", "reduction", "∇")
    if not (is_operand or operand.bars >= 2 or operand.opens("|", "‖", "{")):
        return None
    head: Node = tree.Name(token.text, token.style, span=reader.take().span)
    if reader.accept("_"):
        head = tree.Subscript(head, (scripts.script(reader),), span=reader.span_from(start))
    return tree.Apply(head, (_bare_argument(reader),), span=reader.span_from(start))


def is_indicator(head: Node, arguments: Sequence[Node]) -> bool:
    if head not in _INDICATORS or len(arguments) != 1:
        return False
    event = arguments[0]
    event = event.items[0] if isinstance(event, tree.Listing) else event
    return isinstance(event, tree.Chain | tree.Logic)


def indicator(event: Node, span: Span) -> Node:
    events = event.items if isinstance(event, tree.Listing) else (event,)
    whole = events[0] if len(events) == 1 else tree.Logic("and", events, span=event.span)
    return tree.Call("indicator", (whole,), span=span)


def applied(reader: Reader, head: Node, start: int) -> Node:
    arguments, separators, bracket = _arguments(reader)
    if is_indicator(head, arguments):
        return indicator(arguments[0], reader.span_from(start))
    return tree.Apply(head, arguments, separators, bracket, span=reader.span_from(start))
