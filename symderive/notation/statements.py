"""One displayed formula, split into statements whose sides are read one by one."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from symderive.core.errors import InputError, Span
from symderive.notation.grammar import Reader, sign_node
from symderive.notation.latex_lexer import lex_latex
from symderive.notation.latex_source import balanced
from symderive.notation.parser import read_all_ways, refuse_long, uses_bare_t
from symderive.notation.spellings import PRODUCT_OPERATORS, TERM_SIGNS
from symderive.notation.tokens import Space, Token, outermost
from symderive.notation.tree import Node, Sign

_BINARY = PRODUCT_OPERATORS | TERM_SIGNS | {"/"}
_LEADS = frozenset(("connective", "text", "and", "or", ":"))
_PUNCTUATION = frozenset((",", ".", ";"))
_ITEM_LABEL = re.compile(r"\((?:[a-e]|i{1,3}|iv|\d{1,2})\)[\s\\]")
_ARROWS = ("⇒", "⇔", "⇐")
_FORWARD = (*_ARROWS, "and", "or", "where", "with")


@dataclass(frozen=True)
class Side:
    """What stands between two signs. If it could not be read, `problem` says why.

    `others` are less likely readings of the same text.
    """

    tree: Node | None
    span: Span
    others: tuple[Node, ...] = ()
    problem: str = ""


@dataclass(frozen=True)
class Statement:
    """A chain of sides, or a side alone.

    `lead` is what introduces it: "⇒", "⇔", "⇐", "∀", ":", words such as "where", or nothing.
    """

    sides: tuple[Side, ...]
    signs: tuple[Sign, ...]
    lead: str
    span: Span
    labels: tuple[str, ...] = ()

    @property
    def continues(self) -> bool:
        """Whether it starts with a sign, so that each sign stands before the side of its number."""
        return len(self.signs) == len(self.sides)


@dataclass(frozen=True)
class Display:
    statements: tuple[Statement, ...]
    labels: tuple[str, ...] = ()


@dataclass
class _Draft:
    """A statement as ranges of tokens."""

    lead: str
    start: int
    sides: list[tuple[int, int]] = field(default_factory=list)
    signs: list[Token] = field(default_factory=list)


class _Splitter:
    """Works on `units`: the positions of the tokens that lie inside no brackets."""

    def __init__(self, source: str, tokens: list[Token]) -> None:
        self.source, self.tokens = source, tokens
        self.units = list(outermost(tokens, 0, len(tokens)))

    def token(self, unit: int) -> Token:
        return self.tokens[self.units[unit]]

    def position(self, unit: int) -> int:
        return self.units[unit] if unit < len(self.units) else len(self.tokens)

    def is_lead(self, unit: int) -> bool:
        """Words join statements, unless they stand where a quantity should."""
        token = self.token(unit)
        if token.kind != "text":
            return token.kind in _LEADS
        before = self.token(unit - 1).kind if unit else ""
        after = self.token(unit + 1) if unit + 1 < len(self.units) else None
        is_operand = (
            after is not None and after.kind in ("sign", "_", "^") and not self.is_prose(unit)
        )
        return not (is_operand or before == "sign" or before in _BINARY)

    def is_prose(self, unit: int) -> bool:
        return unit > 0 and self.token(unit).space < Space.ROW

    def starts_condition(self, unit: int) -> bool:
        """Whether only a small space parts a statement from the last, as in `y = 1 \\; x > 0`."""
        token, before = self.token(unit), self.token(unit - 1)
        if token.space < Space.THIN or token.kind != "name" or unit + 1 == len(self.units):
            return False
        sign = self.token(unit + 1)
        if sign.kind != "sign" or before.kind not in ("name", "number", "open") or unit < 3:
            return False
        is_wide = token.space == Space.WIDE or r"\;" in self.source[before.end : token.start][-4:]
        return sign.text == "∈" or (is_wide and (sign.text != "=" or before.kind == "number"))

    def stretches(self) -> list[tuple[int, int, bool]]:
        """Runs between the places where a statement may end, and whether each has a sign."""
        cuts = [0]
        for unit in range(1, len(self.units)):
            token, before = self.token(unit), self.token(unit - 1)
            is_marked = before.kind in _PUNCTUATION or self.is_lead(unit) or self.is_lead(unit - 1)
            if token.space >= Space.GAP or is_marked or self.starts_condition(unit):
                cuts.append(unit)
        return [
            (start, end, any(self.token(unit).kind == "sign" for unit in range(start, end)))
            for start, end in pairwise([*cuts, len(self.units)])
        ]

    def pieces(self) -> list[tuple[int, int]]:
        """Stretches, joined wherever a side or a list goes on."""
        stretches = self.stretches()
        # Whether each stretch begins a statement, as `b,` does in `a = 1, b, c > 0`.
        leads_to_sign = [is_signed for _, _, is_signed in stretches]
        for number in reversed(range(len(stretches) - 1)):
            start, end, _ = stretches[number]
            following = self.token(end)
            is_listed = self.token(start).kind == "name" and self.token(end - 1).kind == ","
            if is_listed and following.space < Space.GAP and self.token(start - 2).kind != "dots":
                leads_to_sign[number] |= leads_to_sign[number + 1]
            leads_to_sign[number] |= following.kind == "sign" and following.space < Space.ROW
        pieces: list[tuple[int, int]] = []
        has_sign = False
        for (start, end, is_signed), is_leading in zip(stretches, leads_to_sign, strict=True):
            if pieces and self.goes_on(start, has_sign, is_leading):
                pieces[-1], has_sign = (pieces[-1][0], end), has_sign or is_signed
            else:
                pieces.append((start, end))
                has_sign = is_signed
        return pieces

    def goes_on(self, unit: int, had_sign: bool, has_sign: bool) -> bool:
        token, before = self.token(unit), self.token(unit - 1)
        if self.is_lead(unit) or self.is_lead(unit - 1) or token.kind == before.kind == "sign":
            return False
        if token.kind in _PUNCTUATION or before.kind == "sign" or before.kind in _BINARY:
            return True
        if token.kind == "sign":
            return before.kind not in _PUNCTUATION and token.space < Space.ROW
        if before.kind in _PUNCTUATION:
            is_list = before.kind == "," and token.space < Space.GAP
            return is_list and not (had_sign and has_sign)
        if token.kind in _BINARY:
            is_indented = token.after_ampersand and token.space == Space.ROW and token.kind != "-"
            return not (had_sign and has_sign) or is_indented or token.kind not in TERM_SIGNS
        is_remark = (
            token.kind == "name"
            and len(token.text) > 1
            and "\\text" in self.source[token.start : token.end]
        )
        return (
            token.space == Space.ROW
            and token.after_ampersand
            and had_sign
            and not (has_sign or is_remark)
        )

    def trimmed(self, start: int, end: int) -> tuple[int, int]:
        """A piece without an item's label or closing punctuation."""
        while end > start and self.token(end - 1).kind in _PUNCTUATION:
            end -= 1
        is_labelled = end > start + 1 and _ITEM_LABEL.match(self.source, self.token(start).start)
        if is_labelled and self.token(start + 1).kind in ("name", "frac", "accent", "reduction"):
            start += 1
        return start, end

    def drafts(self) -> list[_Draft]:
        drafts: list[_Draft] = []
        main: _Draft | None = None
        leads: list[str] = []
        starts_row = True
        for start, end in self.pieces():
            if self.token(start).space == Space.ROW:
                # Words at the end of a row are a remark on that row.
                leads = leads if starts_row else [lead for lead in leads if lead in _FORWARD]
                starts_row = True
            if self.is_lead(start):
                leads.append(self.token(start).text.strip(",.: ") or ":")
                continue
            start, end = self.trimmed(start, end)
            if start == end:
                continue
            if self.token(start).kind == "sign" and main:
                self.extend(main, start, end)
            else:
                lead = " ".join(leads)
                drafts.append(_Draft(lead, self.token(start).start))
                self.extend(drafts[-1], start, end)
                if not main or not main.signs or starts_row or lead.startswith(_ARROWS):
                    main = drafts[-1]
            leads, starts_row = [], False
        return drafts

    def extend(self, draft: _Draft, start: int, end: int) -> None:
        first, last = self.position(start), self.position(end)
        if self.tokens[first].opens("(") and self.tokens[first].partner == last - 1:
            inside = outermost(self.tokens, first + 1, last - 1)
            kinds = [self.tokens[position].kind for position in inside]
            if "sign" in kinds and not {",", *_LEADS} & set(kinds):
                first, last = first + 1, last - 1
        signs = [p for p in outermost(self.tokens, first, last) if self.tokens[p].kind == "sign"]
        if draft.signs and signs and draft.sides[-1][0] == draft.sides[-1][1]:
            del draft.signs[-1], draft.sides[-1]
        for before, after in pairwise([first - 1, *signs, last]):
            if before >= first:
                draft.signs.append(self.tokens[before])
            if before >= first or after > first:
                draft.sides.append((before + 1, after))


def _side(source: str, tokens: list[Token], start: int, end: int, has_bare_t: bool) -> Side:
    if start == end:
        offset = tokens[start - 1].end
        return Side(None, Span(offset, offset), problem="Nothing follows the sign.")
    span = balanced(source, Span(tokens[start].start, tokens[end - 1].end))
    new_reader = partial(Reader, source, tokens, True, has_bare_t=has_bare_t, joins_gaps=True)
    try:
        likeliest, *others = read_all_ways(new_reader, start, end)[0]
    except InputError as error:
        return Side(None, span, problem=error.cause)
    return Side(likeliest, span, tuple(others))


def read_display(source: str) -> Display:
    """The statements of a displayed or inline LaTeX formula. It never raises on bad input.

    >>> first, second = read_display(r"a &= b + \\\\ &\\quad c \\\\ &= d, \\quad x > 0.").statements
    >>> len(first.sides), [sign.relation for sign in second.signs]
    (3, ['>'])
    """
    whole = Span(0, len(source))
    try:
        refuse_long(whole)
        tokens, labels = lex_latex(source, whole)
    except InputError as error:
        return Display((Statement((Side(None, whole, problem=error.cause),), (), "", whole),))
    drafts = _Splitter(source, tokens).drafts() if tokens else []
    has_bare_t = uses_bare_t(tokens)
    starts = [draft.start for draft in drafts]
    owned: dict[int, list[str]] = {}
    for label, offset in labels:
        owned.setdefault(max(0, bisect_right(starts, offset) - 1), []).append(label)
    statements = []
    for number, draft in enumerate(drafts):
        sides = tuple(_side(source, tokens, *side, has_bare_t) for side in draft.sides)
        signs, span = tuple(map(sign_node, draft.signs)), Span(draft.start, sides[-1].span.end)
        statements.append(Statement(sides, signs, draft.lead, span, tuple(owned.get(number, ()))))
    return Display(tuple(statements), tuple(label for label, _ in labels))
