"""The smallest operands: numbers, names, fractions, roots and whatever brackets enclose."""

from __future__ import annotations

import re
from fractions import Fraction
from typing import TYPE_CHECKING

from symderive.core.errors import InputError, LimitError, Span
from symderive.core.limits import NUMBER_DIGITS
from symderive.notation import derivatives, functions, integrals, reductions, scripts, tree
from symderive.notation.spellings import is_letter
from symderive.notation.tokens import Space, Token, outermost
from symderive.notation.tree import Node

if TYPE_CHECKING:
    from symderive.notation.grammar import Reader

_ROUNDING = {"⌊": "floor", "⌈": "ceiling"}
_OTHERWISE = re.compile(r"\W*(otherwise|else|elsewhere|o\.?w)\W*", re.IGNORECASE)
_IF = re.compile(r"\W*(if|for|when|whenever|where)?\W*", re.IGNORECASE)
_COMPOUND = (tree.Sum, tree.Product, tree.Quotient, tree.Reduction, tree.Integral, tree.Call)


def atom(reader: Reader) -> Node:
    token, start = reader.peek(), reader.position
    match token.kind:
        case "name" | "∂" if derivative := derivatives.from_marker(reader):
            return derivative
        case "name":
            return functions.call(reader) or _name(reader)
        case "number":
            return _number(reader, reader.take())
        case "open" if token.text in ("matrix", "cases"):
            return _grid(reader)
        case "open":
            return _group(reader)
        case "|" | "‖":
            return _bars(reader)
        case "frac":
            return derivatives.from_fraction(reader) or _fraction(reader)
        case "binom":
            return _fraction(reader)
        case "sqrt" | "√":
            return _root(reader)
        case "accent":
            reader.take()
            return scripts.accented(token.text, _group(reader), reader.span_from(start))
        case "reduction":
            return reductions.reduction(reader)
        case "integral":
            return integrals.integral(reader)
        case "∇":
            return derivatives.nabla(reader)
        case "dots":
            return tree.Dots(span=reader.take().span)
        case "text":
            return tree.Text(token.text, span=reader.take().span)
        case "*" if reader.is_latex and reader.peek(1).kind in ("end", ",", ";", "|", "mid"):
            return tree.Name("•", span=reader.take().span)
    raise reader.unexpected()


def _number(reader: Reader, token: Token) -> Node:
    digits, _, exponent = token.text.lower().partition("e")
    if len(digits) > NUMBER_DIGITS or len(exponent) > 9 or abs(int(exponent or 0)) > NUMBER_DIGITS:
        cause = f"This number would take more than {NUMBER_DIGITS:,} digits."
        raise LimitError(cause, "Use a name for it.", token.span, reader.source)
    value = Fraction(int(digits)) if token.text.isdigit() else Fraction(token.text)
    return tree.Number(value, len(digits.partition(".")[2]), span=token.span)


def _name(reader: Reader) -> Node:
    token, following = reader.take(), reader.peek()
    is_increment = reader.is_latex and token.text == "Delta" and following.kind == "name"
    if is_increment and is_letter(following.text) and reader.prefers("increment", True):
        span = Span(token.start, reader.take().end)
        return tree.Name(f"Delta{following.text}", following.style, span=span)
    base, _, label = token.text.rpartition("_")
    if base and label in reader.indices:
        index = tree.Name(label, span=token.span)
        return tree.Subscript(tree.Name(base, span=token.span), (index,), span=token.span)
    return tree.Name(token.text, token.style, span=token.span)


def _fraction(reader: Reader) -> Node:
    start, kind = reader.position, reader.take().kind
    upper, lower = _group(reader), _group(reader)
    return _stacked(kind == "frac", upper, lower, reader.span_from(start))


def _stacked(is_fraction: bool, upper: Node, lower: Node, span: Span) -> Node:
    if is_fraction:
        return tree.Quotient(upper, lower, span=span)
    return tree.Call("binomial", (upper, lower), span=span)


def _root(reader: Reader) -> Node:
    start, degree = reader.position, None
    if reader.take().kind == "√":
        factors = [reader.factor(may_apply=False)]
        while reader.at_factor() and reader.peek().space == Space.NONE:
            is_closed = reader.tokens[start + 1].kind == "open" or reader.peek().kind == "√"
            if is_closed or not reader.prefers("root", False):
                break
            factors.append(reader.factor())
        body = tree.product_of(factors, reader.span_from(start + 1))
    else:
        degree = _group(reader) if reader.peek().opens("[") else None
        body = _group(reader)
    span = reader.span_from(start)
    if degree is None or degree in (tree.Number(Fraction(2)), tree.Number(Fraction(3))):
        return tree.Call(
            "cbrt" if degree == tree.Number(Fraction(3)) else "sqrt", (body,), span=span
        )
    one = tree.Number(Fraction(1), span=degree.span)
    return tree.Power(body, tree.Quotient(one, degree, span=degree.span), span=span)


def _bars(reader: Reader) -> Node:
    start, opening = reader.position, reader.take()
    reader.open_bars += 1
    body = reader.sum()
    reader.open_bars -= 1
    if not reader.accept(opening.kind):
        raise reader.error("This bar has no partner.", opening.span, "Close it, or write abs(...).")
    return _fenced(reader, opening.kind, body, start)


def _fenced(reader: Reader, bar: str, body: Node, start: int) -> Node:
    if bar == "|" and isinstance(body, tree.Bars) and reader.at(start + 1).text == "|":
        bar, body = "‖", body.body
    if bar == "|":
        return tree.Bars(body, span=reader.span_from(start))
    order = scripts.script(reader) if reader.accept("_") else None
    return tree.Norm(body, order, span=reader.span_from(start))


def _group(reader: Reader) -> Node:
    start, opening = reader.position, reader.peek()
    with reader.bracketed(any_closer=opening.text in ("(", "[")):
        if opening.text == r"\{" and (members := _set_builder(reader)):
            items, separators = members, ["such that"]
        else:
            items, separators = _row(reader) or reader.items()
        if not separators and reader.peek().kind in ("over", "choose"):
            is_fraction, lower = reader.take().kind == "over", reader.expression()
            span = Span(opening.start, reader.tokens[opening.partner].end)
            items = [_stacked(is_fraction, items[0], lower, span)]
    span = reader.span_from(start)
    brackets = (opening.text + reader.tokens[opening.partner].text).replace("\\", "")
    if separators == ["such that"]:
        return tree.Listing("{|}", tuple(items), span=span)
    if separators[:1] == ["|"] and brackets in ("()", "[]") and set(separators[1:]) <= {","}:
        return tree.Listing("|", tuple(items), span=span)
    if brackets not in ("()", "[]", "(]", "[)") and opening.text in ("(", "["):
        raise reader.error(f"This `{opening.text}` is closed by `{brackets[1:]}`.", span)
    if set(separators) - {",", ";"} or (separators and opening.text in ("|", "‖", ".", *_ROUNDING)):
        raise reader.error("These brackets hold a separator that they cannot.", span)
    if separators or opening.text == "⟨":
        return tree.Listing("" if opening.text == "{" else brackets, tuple(items), span=span)
    return _enclosed(reader, brackets, items[0], start)


def _enclosed(reader: Reader, brackets: str, body: Node, start: int) -> Node:
    """What one expression means in these brackets."""
    opening, span = reader.tokens[start], reader.span_from(start)
    if brackets in ("(]", "[)"):
        raise reader.error(f"This `{brackets[0]}` is closed by `{brackets[1]}`.", span)
    if opening.text in _ROUNDING:
        return tree.Call(_ROUNDING[opening.text], (body,), span=span)
    if opening.text in ("|", "‖"):
        return _fenced(reader, opening.text, body, start)
    if opening.text == "." or (brackets == "[]" and scripts.has_limits(reader, reader.position)):
        return scripts.evaluated(reader, body, span.start)
    before, after = reader.tokens[start - 1] if start else None, reader.peek()
    stands_alone = (not before or before.text in ("[", ",")) and after.kind in ("end", ",")
    is_list = brackets == "[]" and not reader.is_latex and stands_alone
    core = body.body if isinstance(body, tree.Negate | tree.Unsettled) else body
    is_set = opening.text == r"\{" and not isinstance(core, _COMPOUND)
    reader.enclosed.add(body.span)
    return tree.Listing(brackets, (body,), span=span) if is_list or is_set else body


def _set_builder(reader: Reader) -> list[Node] | None:
    for position in outermost(reader.tokens, reader.position + 1, reader.end):
        token = reader.tokens[position]
        if token.kind in (":", "mid") or (
            token.kind == "|" and token.bars % 2 and _is_free(reader, position)
        ):
            with reader.up_to(position):
                member = reader.listing()
            reader.take()
            return [member, *reader.items()[0]]
    return None


def _is_free(reader: Reader, bar: int) -> bool:
    """Whether this bar is the first in its brackets, and so closes nothing."""
    return all(
        reader.tokens[before].kind != "|" for before in range(bar - 1, reader.position - 1, -1)
    )


def _row(reader: Reader) -> tuple[list[Node], list[str]] | None:
    """The entries of a transposed vector that only wide spaces part: `(a \\ b)^T`."""
    if not scripts.is_transposition(reader.tokens, reader.end + 1):
        return None
    tokens, ends = reader.tokens, []
    for position in outermost(tokens, reader.position, reader.end):
        token, before = tokens[position], tokens[position - 1]
        is_parted = Space.WIDE <= token.space < Space.ROW and token.kind in ("name", "number")
        if is_parted and before.kind in ("name", "number", "close"):
            ends.append(position)
    entries = []
    for end in [*ends, reader.end] if ends else ():
        with reader.up_to(end):
            entries.append(reader.expression())
    return (entries, [","] * len(ends)) if ends else None


def _grid(reader: Reader) -> Node:
    start, opening = reader.position, reader.peek()
    with reader.bracketed():
        rows = [_cells(reader, end, opening.text) for end in _ends(reader, "row")]
        reader.position = reader.end
    rows, span = [row for row in rows if row], reader.span_from(start)
    if len({len(row) for row in rows}) != 1:
        raise reader.error("The rows here are empty or of unequal length.", span)
    if opening.text == "cases":
        values, conditions = zip(*rows, strict=True)
        return tree.Cases(values, conditions, span=span)
    matrix = tree.Matrix(tuple(tuple(filter(None, row)) for row in rows), span=span)
    return _fenced(reader, opening.style, matrix, start) if opening.style else matrix


def _ends(reader: Reader, *kinds: str) -> list[int]:
    inside = outermost(reader.tokens, reader.position, reader.end)
    return [*(position for position in inside if reader.tokens[position].kind in kinds), reader.end]


def _cells(reader: Reader, end: int, kind: str) -> list[Node | None]:
    cells: list[Node | None] = []
    with reader.up_to(end):
        if reader.position < end and kind == "cases":
            cells += _case(reader)
        elif reader.position < end:
            for cell_end in _ends(reader, "&"):
                with reader.up_to(cell_end):
                    cells.append(reader.expression())
                reader.take()
    reader.position = end + 1
    return cells


def _case(reader: Reader) -> tuple[Node, Node | None]:
    value = reader.sum()
    while reader.accept(",", "&", ";", ":") or (
        reader.peek().kind == "text" and _IF.fullmatch(reader.peek().text) and reader.accept("text")
    ):
        continue
    start, end = reader.position, reader.end
    while end > start and reader.tokens[end - 1].kind in (",", ".", ";"):
        end -= 1
    if start == end:
        raise reader.error("This case has no condition.", value.span)
    span = Span(reader.tokens[start].start, reader.tokens[end - 1].end)
    words = " ".join(token.text for token in reader.tokens[start:end])
    condition: Node | None = None
    if not _OTHERWISE.fullmatch(words):
        try:
            with reader.up_to(end):
                condition = reader.listing()
        except LimitError:
            raise
        except InputError:
            condition = tree.Text(words, span=span)
    reader.position = reader.end
    return value, condition
