"""Plain text to tokens."""

from __future__ import annotations

import re
import unicodedata

from symderive.core.errors import InputError, Span
from symderive.core.names import canonical
from symderive.notation.spellings import SYMBOLS, is_letter
from symderive.notation.tokens import Space, Token, link

RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ⁿⁱᵀᵃᵇᵏᵐᵖᵗˣʸ"
_FRACTIONS = "¼-¾⅐-⅞"
_GREEK = "Α-Ωα-ωϑϕϖϱϵµ\U0001d6a8-\U0001d7cb"
_MARKS = "\u0300-\u036f"
_LATIN = rf"[^\W{_GREEK}{RAISED}{_FRACTIONS}]"
_LABEL = rf"(?:[^\W{RAISED}{_FRACTIONS}]|[{_MARKS}])*"
_MODULES = r"(?:(?:np|numpy|jnp|jax|sp|sym|sympy|math|mpmath|torch|scipy|special|linalg)\.)+"

# A Greek letter ends a name, as in 2πσ or λx, unless it is in a label or follows Δ.
_TOKEN = re.compile(
    rf"""(?P<space>[\s\u200b\ufeff\u2061\u2062]+)
    |(?P<number>(?:[0-9]+(?:_[0-9]{{3}})*(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)
    |(?P<raised>[{RAISED}]+)
    |(?P<fraction>[{_FRACTIONS}])
    |(?P<module>{_MODULES}(?=[A-Za-z]))?
     (?P<name>(?:Δ?[{_GREEK}][{_MARKS}0-9₀-₉ₐ-ₜᵢ-ᵪⱼ]*|(?![\d_])Δ?(?:(?!_){_LATIN}|[{_MARKS}])+)
              (?:_{_LABEL})?)
    |(?P<symbol>\.\.\.?|\.T\b|\*\*|[<>=!:~]=|=:|->|&&?|.)""",
    re.VERBOSE | re.DOTALL,
)
_SYMBOLS = SYMBOLS | {
    "**": ("^", "^"),
    "!=": ("sign", "≠"),
    "~": ("sign", "∼"),
    "~=": ("sign", "≈"),
    "&": ("and", "and"),
    "&&": ("and", "and"),
    "{": ("open", r"\{"),
    "}": ("close", r"\}"),
    **{mark: (mark, mark) for mark in ("..", ".T", "√")},
}
_WORDS = {"in": ("sign", "∈"), **{word: (word, word) for word in ("and", "or", "not")}}
_WORDS |= {word: ("unknown", word) for word in ("if", "else", "for")}
_MODULE_CONSTANTS = {"inf": "oo", "E": "e"}
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(,[0-9]{3})+(?![0-9])")
_REDUCTION = re.compile(r"(sum|prod|max|min|argmax|argmin)_(\w+)")
_BEFORE_OPERAND = re.compile(r"\(| +(?!(?:in|and|or)\b)[\w(|]")


def raised_tokens(run: str, start: int, end: int) -> list[Token]:
    """Superscript characters, as the tokens of `^{...}`."""
    tokens = [Token("^", "^", start, start), Token("open", "{", start, start)]
    for part in re.findall(r"\d+|.", unicodedata.normalize("NFKC", run)):
        kind = "number" if part.isdigit() else "top" if part == "T" else "name"
        kind, part = SYMBOLS.get(part, (kind, part))
        tokens.append(Token(kind, part, start, end))
    return [*tokens, Token("close", "}", end, end)]


def _braced(kind: str, text: str, start: int, end: int) -> list[Token]:
    parts = (("open", "{"), (kind, text), ("close", "}"))
    return [Token(*part, start, end) for part in parts]


def _name_tokens(match: re.Match[str]) -> list[Token]:
    start, end = match.span()
    name = canonical(match["name"])
    if match["module"]:
        name = _MODULE_CONSTANTS.get(name, name)
    reduction = _REDUCTION.fullmatch(name)
    if reduction and _BEFORE_OPERAND.match(match.string, end, match.endpos):
        kind, index = reduction.groups()
        if match.string[end] == "(" or (kind in ("sum", "prod") and is_letter(index)):
            head = [Token("reduction", kind, start, end), Token("_", "_", start, end)]
            return head + _braced("name", index, max(start, end - len(index)), end)
    return [Token(*_WORDS.get(name, ("name", name)), start, end)]


def _tokens(match: re.Match[str]) -> list[Token]:
    start, end = match.span()
    match match.lastgroup:
        case "name":
            return _name_tokens(match)
        case "number":
            return [Token("number", match[0].replace("−", "-").replace("_", ""), start, end)]
        case "raised":
            return raised_tokens(match[0], start, end)
        case "fraction":
            parts = unicodedata.normalize("NFKC", match[0]).split("⁄")
            digits = [token for part in parts for token in _braced("number", part, start, end)]
            return [Token("frac", "frac", start, end), *digits]
    return [Token(*_SYMBOLS.get(match[0], ("unknown", match[0])), start, end)]


def _refuse_thousands(source: str, start: int, end: int, in_brackets: bool) -> None:
    digits = _THOUSANDS.match(source, start, min(end, start + 40))
    if digits and (not in_brackets or ",0" in digits[0]):
        whole, apart = digits[0].replace(",", ""), digits[0].replace(",", ", ")
        raise InputError(
            f"{digits[0]} could be the number {whole} or the list {apart}.",
            "Write the one that you mean.",
            Span(*digits.span()),
            source,
        )


def _split_differentials(tokens: list[Token]) -> list[Token]:
    """Part `dx` into `d` and `x` in `d/dx`, `dy/dx` and `∫ ... dx`, unless it is a variable."""

    def is_glued(token: Token) -> bool:
        stem = token.text[1:].partition("_")[0].rstrip("0123456789")
        return token.kind == "name" and token.text[0] == "d" and is_letter(stem)

    glued = {position for position, token in enumerate(tokens) if is_glued(token)}
    if not glued:
        return tokens
    parted = set(glued) if any(token.kind == "integral" for token in tokens) else set()
    has_marker = any(token.text == "d" for token in tokens)
    for position in glued:
        slash = position - 1 - (position > 0 and tokens[position - 1].opens("("))
        if slash > 0 and tokens[slash].kind == "/" and (has_marker or slash - 1 in glued):
            parted |= {slash - 1, position, position + 1} & glued
    variables = {tokens[position].text for position in glued - parted}
    if any(tokens[position].text in variables for position in parted):
        return tokens
    result = []
    for position, token in enumerate(tokens):
        if position in parted:
            result.append(Token("name", "d", token.start, token.start + 1, token.space))
            token = Token("name", token.text[1:], token.start + 1, token.end)
        result.append(token)
    return result


def lex_text(source: str, span: Span) -> list[Token]:
    tokens: list[Token] = []
    space, depth = Space.NONE, 0
    for match in _TOKEN.finditer(source, *span):
        if match.lastgroup == "space":
            space = Space.BLANK
            continue
        found = _tokens(match)
        first = found[0]
        first.space, space = space, Space.NONE
        depth += (first.kind == "open") - (first.kind == "close")
        if first.kind == "number":
            _refuse_thousands(source, first.start, span.end, depth > 0)
        tokens += found
    return link(_split_differentials(tokens))
