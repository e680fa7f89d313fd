"""LaTeX to tokens. Layout becomes the space before a token, and every argument gets braces."""

from __future__ import annotations

import re

from symderive.core.errors import Span
from symderive.core.limits import NESTING_DEPTH
from symderive.core.names import GREEK, canonical
from symderive.notation.latex_layout import braces_matter, tidy
from symderive.notation.latex_source import BLANKS, argument_at
from symderive.notation.latex_words import CUSTOMARY, is_one_name, is_operator_word, read_words
from symderive.notation.spellings import ACCENTS, FONTS, SYMBOLS
from symderive.notation.text_lexer import RAISED, raised_tokens
from symderive.notation.tokens import Space, Token, link, too_deep

_PIECE = re.compile(
    rf"""(?P<space>(?:[\s$\u200b\ufeff]|%[^\n]*)+)
    |(?P<command>\\(?:[A-Za-z]+|.))
    |(?P<scientific>(?:1|[0-9]+\.[0-9]+)e[-+]?[0-9]+(?![\w^]))
    |(?P<number>(?:[0-9]+(?:(?:\{{,\}}|\\,|,(?=0))[0-9]{{3}}(?![0-9]))*(?:\.[0-9]+)?|\.[0-9]+))
    |(?P<letters>[A-Za-z]{{2,}}+(?:\\_[A-Za-z]{{2,}})+|[A-Za-z]+)
    |(?P<raised>[{RAISED}]+)
    |(?P<symbol>\.\.\.|[<>:]=|=:|[^\W\d_][₀-₉\u0300-\u036f]*|.)""",
    re.VERBOSE | re.DOTALL,
)
_OPTION = re.compile(r"\*?(?:\[[^\[\]]{0,30}\])?")
_ROW_OPTION = re.compile(r"\*?(?:\[\s*-?[\d.]+\s*[a-z]{2}\s*\])?")
_DEGREE = re.compile(r"\s*\[[^\[\]]{1,30}\]")
_DELIMITER = re.compile(r"\\[A-Za-z]+|\\?.", re.DOTALL)
_SIZE = re.compile(r"left|right|middle|[bB]igg?[lrm]?|mleft|mright")
_TEXT = re.compile(r"text(?:rm|sf|tt|it|bf|sc|up|normal)?|[mh]box|emph|(?:short)?intertext")
_IGNORED = re.compile(
    r"[!/()\[\]-]|(?:display|text|script|scriptscript)style|(?:no)?limits|nonumber|notag|hline"
    r"|(?:math)?strut|allowbreak|displaybreak|small|footnotesize|scriptsize|tiny|[lL]arge|relax"
    r"|normalsize|pause|qed|qedhere|checkmark|(?:black)?square|Box|boldmath|hfill|xspace|protect"
)
_DISCARDED = re.compile(r"[hv]?phantom|color|vspace|cline|noalign")
_WRAPPERS = re.compile(
    r"boxed|math(?:op|rel|bin|ord|clap|llap|rlap|normal)|ensuremath|smash|[bx]?cancel|lefteqn"
    r"|(?:under|over)(?:brace|bracket)|textcolor|shove(?:left|right)|alert"
)
_GRIDS = re.compile(r"(?:[pbBvV]|small)?matrix|[dr]?cases|array")
_SPACES = dict.fromkeys((",", ";", ":", ">", "thinspace"), Space.THIN)
_SPACES |= dict.fromkeys((" ", "\n", "\t", "\r", "space", "enspace"), Space.WIDE)
_SPACES |= dict.fromkeys(("quad", "qquad"), Space.GAP)
_FRACTIONS = dict.fromkeys(("frac", "dfrac", "tfrac", "cfrac", "nicefrac", "sfrac"), "frac")
_FRACTIONS |= dict.fromkeys(("binom", "dbinom", "tbinom"), "binom")
_FENCES = {"abs": "|", "norm": "‖"}
_NEGATED = {"=": "≠", "∈": "∉"}
_DEFINING = re.compile(r"\b(?:def|Delta|triangle)\b")


class _Lexer:
    def __init__(self, source: str, span: Span) -> None:
        self.source, (self.position, self.end) = source, span
        self.tokens: list[Token] = []
        self.labels: list[tuple[str, int]] = []
        self.space = Space.NONE
        self.font, self.depth = "", 0

    def emit(self, kind: str, text: str, start: int, style: str = "") -> Token:
        token = Token(kind, text, start, self.position, self.space, style)
        self.tokens.append(token)
        self.space = Space.NONE
        return token

    def widen(self, space: Space) -> None:
        doubled = min(space, self.space) >= Space.THIN and space >= Space.WIDE
        self.space = max(self.space, Space.GAP if doubled else space)

    def skip(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.source, self.position, self.end)
        self.position = found.end() if found else self.position
        return found[0] if found else ""

    def upcoming(self) -> str:
        """The next character that is no blank."""
        blanks = BLANKS.match(self.source, self.position, self.end)
        return self.source[blanks.end()] if blanks and blanks.end() < self.end else ""

    def raw_argument(self) -> str:
        start = self.position
        text, self.position = argument_at(self.source, start, self.end)
        if text and text[0] == "\\" and (text[1:] in FONTS or _TEXT.fullmatch(text[1:])):
            text, self.position = argument_at(self.source, self.position, self.end)
        if text is None:
            self.emit("unknown", "{", start)
        return text or ""

    def argument(self, font: str = "") -> int:
        """Read a group or a single token, in braces. Returns the position of the opening one."""
        self.skip(BLANKS)
        first, start, outer_font = len(self.tokens), self.position, self.font
        self.depth += 1
        if self.depth > NESTING_DEPTH:
            raise too_deep(self.source, Span(start, start + 1))
        self.font = font if font and (outer_font, font) != ("bold", "rm") else outer_font
        is_group = self.upcoming() == "{"
        self.position += is_group
        self.emit("open", "{", start)
        if is_group:
            while self.upcoming() not in ("}", ""):
                self.step()
            self.skip(BLANKS)
        elif self.upcoming() not in ("}", ""):
            self.step(single=True)
            if (
                self.tokens[-1].kind == "-"
                and self.source[self.position : self.position + 1].isdigit()
                and self.upcoming()
            ):
                self.step(single=True)
        if not is_group or self.upcoming():
            self.position += is_group
            self.space = Space.NONE
            self.emit("close", "}", self.position - is_group)
        self.depth, self.font = self.depth - 1, outer_font
        return first

    def wrapped(self, start: int, font: str = "", has_caption: bool = False) -> None:
        """Read an argument that only changes how its content looks."""
        first = self.argument(font)
        opening, closing = self.tokens[first], self.tokens[-1]
        if closing.text != "}" or closing is opening:
            return
        if has_caption and self.upcoming() in ("_", "^"):
            self.skip(BLANKS)
            self.position += 1
            self.raw_argument()
        opening.start, closing.end = start, self.position
        if len(self.tokens) == first + 3:
            only = self.tokens[first + 1]
            only.start, only.end, only.space = start, self.position, opening.space
            self.tokens[first:] = [only]
        elif not braces_matter(self.tokens, first, self.upcoming()):
            opening.kind = closing.kind = ""

    def step(self, single: bool = False) -> None:
        start = self.position
        piece = _PIECE.match(self.source, start, self.end)
        assert piece is not None
        kind, text = piece.lastgroup, piece[0]
        if single and kind in ("scientific", "number", "letters", "symbol"):
            kind, text = "number" if kind == "scientific" else kind, text[0]
        self.position += len(text)
        if kind == "space":
            self.widen(Space.BLANK)
        elif kind == "command":
            self.command(text[1:], start)
        elif kind == "letters":
            self.letters(text, start)
        elif kind == "number" and text != ".":
            is_symbol = self.font in ("bold", "bb") and text == "1"
            digits = re.sub(r"[^\d.]", "", text)
            self.emit("name" if is_symbol else "number", digits, start, self.font * is_symbol)
        elif kind == "scientific":
            self.emit("number", text, start)
        elif kind == "raised":
            self.tokens += raised_tokens(text, start, self.position)
        else:
            self.symbol(text, start)

    def name(self, text: str, start: int, font: str) -> None:
        is_plain = font == "rm" and (len(text) > 1 or text in "eij")
        self.emit("name", text, start, "" if is_plain or is_operator_word(text) else font)

    def letters(self, run: str, start: int) -> None:
        is_upright = self.font in ("rm", "cal") and not re.fullmatch("d[xyztu]", run)
        if len(run) > 1 and (is_upright or "_" in run or is_one_name(run, self.upcoming())):
            kind, text = read_words(run)
            self.name(text, start, self.font) if kind == "name" else self.emit(kind, text, start)
            return
        for offset, letter in enumerate(run, start):
            self.position = offset + 1
            self.name(letter, offset, "" if len(run) > 1 and self.font == "rm" else self.font)

    def symbol(self, text: str, start: int) -> None:
        if text == "{":
            self.position = start
            self.wrapped(start)
        elif text == "~":
            self.widen(Space.WIDE)
        elif text == "&":
            self.emit("&", text, start)
        elif text in SYMBOLS:
            self.emit(*SYMBOLS[text], start)
            if text in ("^", "_"):
                font, self.font = self.font, ""
                self.argument()
                self.font = font
        elif text[0].isalpha():
            self.name(canonical(text), start, self.font)
        else:
            self.emit("unknown", text, start)

    def command(self, name: str, start: int) -> None:
        if symbol := SYMBOLS.get(f"\\{name}"):
            kind, text = symbol
            for _ in range("∫∬∭".index(text) + 1 if kind == "integral" else 1):
                self.emit(kind, text, start)
        elif (letter := canonical(name.removeprefix("up"))) in GREEK:
            self.name(letter, start, self.font)
        elif name == "_":
            self.symbol(name, start)
        elif name in _SPACES:
            self.widen(_SPACES[name])
        elif name in _FRACTIONS:
            self.emit(_FRACTIONS[name], name, start)
            self.argument()
            self.argument()
        elif name in ACCENTS:
            self.emit("accent", ACCENTS[name], start)
            self.argument()
        elif name in ("rm", "bf", "cal", "sf", "tt", "it"):
            self.font = FONTS[name]
        elif name in FONTS:
            self.position += self.source.startswith("*", self.position, self.end)
            self.wrapped(start, FONTS[name])
        elif _SIZE.fullmatch(name):
            self.sized(name.removeprefix("m") if name != "middle" else name, start)
        elif _TEXT.fullmatch(name):
            kind, text = read_words(self.raw_argument())
            if kind == "name":
                self.name(text, start, "bold" if name == "textbf" else "rm")
            elif text:
                self.emit(*((text, text) if text in ",.;" else (kind, text)), start)
        elif not (self.structure(name, start) or self.layout(name, start)):
            if is_operator_word(name):
                self.name(name, start, "")
            elif name in CUSTOMARY:
                self.emit("name", CUSTOMARY[name][0], start, CUSTOMARY[name][1])
            else:
                self.emit("unknown", f"\\{name}", start)

    def sized(self, size: str, start: int) -> None:
        """A bracket after `\\left`, `\\big` or the like."""
        self.skip(BLANKS)
        written = self.skip(_DELIMITER)
        written = {"<": "⟨", ">": "⟩"}.get(written, written)
        kind, text = SYMBOLS.get(written, ("unknown", f"\\{size}{written}"))
        if size in ("left", "right") and kind != "unknown":
            self.emit("open" if size == "left" else "close", text, start, size)
        else:
            self.emit("mid" if size == "middle" and kind == "|" else kind, text, start)

    def structure(self, name: str, start: int) -> bool:
        """Read a command that arranges its arguments, if `name` is one."""
        if name == "sqrt":
            self.emit("sqrt", name, start)
            if degree := _DEGREE.match(self.source, self.position, self.end):
                while self.position < degree.end():
                    self.step()
            self.argument()
        elif name in ("over", "choose"):
            self.emit(name, name, start)
        elif name in _FENCES:
            self.position += self.source.startswith("*", self.position, self.end)
            self.emit("open", _FENCES[name], start)
            self.argument()
            self.emit("close", _FENCES[name], self.position)
        elif name in ("overset", "stackrel", "underset"):
            self.stacked(start)
        elif name == "xrightarrow":
            self.skip(_OPTION)
            self.emit("sign", "→", start, self.raw_argument())
        elif name == "not":
            self.skip(BLANKS)
            negated = _NEGATED.get(SYMBOLS.get(self.skip(_PIECE), ("", ""))[1])
            self.emit("sign" if negated else "unknown", negated or r"\not", start)
        elif name == "substack":
            for token in self.tokens[self.argument() :]:
                token.kind = "," if token.kind == "row" else token.kind
        elif _WRAPPERS.fullmatch(name):
            if name == "textcolor":
                self.skip(_OPTION)
                self.raw_argument()
            self.wrapped(start, has_caption=name.startswith(("under", "over")))
        else:
            return False
        return True

    def stacked(self, start: int) -> None:
        """A note over or under a sign, or the range under an operator."""
        note_start, first = self.position, len(self.tokens)
        note = self.raw_argument().strip()
        self.wrapped(start)
        last = next((token for token in reversed(self.tokens[first:]) if token.kind), None)
        if last and last.kind == "sign":
            last.style = note
            last.text = ":=" if last.text == "=" and _DEFINING.search(note) else last.text
        elif last and (last.kind == "reduction" or is_operator_word(last.text)):
            resume, self.position = self.position, note_start
            self.emit("_", "_", note_start)
            self.argument()
            self.position = self.tokens[-1].end = resume

    def layout(self, name: str, start: int) -> bool:
        """Read a command that only places things on the page, if `name` is one."""
        if name in ("\\", "cr", "newline"):
            self.skip(_ROW_OPTION)
            self.emit("row", "\\\\", start)
        elif name in ("begin", "end"):
            environment = self.raw_argument().rstrip("*")
            if name == "begin" and environment in ("array", "alignat", "alignedat"):
                self.skip(_OPTION)
                self.raw_argument()
            self.emit(name, environment if _GRIDS.fullmatch(environment) else "", start)
        elif name in ("label", "tag", "hspace") or _DISCARDED.fullmatch(name):
            self.skip(_OPTION)
            content = self.raw_argument().strip()
            if name in ("label", "tag"):
                self.labels.append((content, start))
            elif name == "hspace" and not content.startswith("-"):
                self.widen(Space.GAP)
        else:
            return bool(_IGNORED.fullmatch(name))
        return True


def lex_latex(source: str, span: Span) -> tuple[list[Token], list[tuple[str, int]]]:
    """The tokens, and each `\\label` or `\\tag` with its offset."""
    lexer = _Lexer(source, span)
    while lexer.position < lexer.end:
        lexer.step()
    return link(tidy(lexer.tokens)), lexer.labels
