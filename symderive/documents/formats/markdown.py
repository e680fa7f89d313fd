"""Markdown as GitHub, Jekyll, MyST, Quarto, R Markdown and Jupyter write it."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

from symderive.documents.formats.macros import DEFINITION
from symderive.documents.formats.scanner import PARAGRAPH_END, Scanner

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MARK = re.compile(
    rf"{PARAGRAPH_END}|\n(?=[ \t]*(?:[-*+]|\d+\.) )|<!--|<(?:pre|code|script|style)\b|\$`|\$\$?"
    r"|(?:\{math\})?`+|\\\\?[(\[]|\\(?:[A-Za-z]+|.)|^[ \t]*%+[ \t]*symderive:.*",
    re.MULTILINE,
)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?=[\w#-])(?:.*\n)*?(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_MATH_FENCE = re.compile(r"math|\{math\}.*|\{=(?:la)?tex\}")
_PROSE_FENCE = re.compile(
    r"\{(?:prf:\w+|admonition|note|tip|hint|warning|important|caution|attention|seealso|margin"
    r"|sidebar|dropdown|toggle|exercise|solution|proof|theorem|lemma|definition|example)\b.*"
)
_OPTIONS = re.compile(r"(?:[ \t]*:[\w-]+:.*\n)*")
_OPTION_LABEL = re.compile(r":(?:label|name):[ \t]*([\w:.-]+)")
_LABEL = re.compile(
    r"[ \t]*(?:\{#([\w:.-]+)[^}\n]*\}|\(([\w:.-]+)\)(?=[ \t]*$))|\s*:eqlabel:`([\w:.-]+)`",
    re.MULTILINE,
)
_STARTS_MATH = re.compile(r"\s*(?:\$\$|\\\[|\\begin\{)")
_QUOTE = re.compile(r"^(?:[ \t]*>)+", re.MULTILINE)
_PRICE = re.compile(
    r"\s*\d[\d,.]*[kKMB]?[,.;)]?\s+(?:[A-Za-z]{2}.*|[-–+=]\s*)?|[^\\=^_<>+]*\s", re.DOTALL
)
_NEAR = 200
_WORD = re.compile(r"\w")
_BLANK_LINE = re.compile(PARAGRAPH_END)


@cache
def _block_parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # A line of "=" is far likelier to be part of an equation than to underline a heading.
    return MarkdownIt("commonmark").disable(["inline", "lheading", "html_block", "reference"])


class MarkdownScanner(Scanner):
    def scan(self) -> None:
        matter = _FRONT_MATTER.match(self.text) if self.cell is None else None
        position = matter.end() if matter else 0
        for definition in DEFINITION.finditer(self.text, 0, position):
            self.macros.define(self.text[:position], definition.start())
        self._blocks(position, len(self.text), depth=0)

    def _blocks(self, position: int, end: int, depth: int) -> None:
        """Headings and code, which markdown-it finds, and the prose between them."""
        first_line = self.line(position)
        for token in _block_parser().parse(self.text[position:end]):
            if token.type not in ("fence", "code_block", "heading_open") or not token.map:
                continue
            start, stop = (min(end, self.line_start(first_line + line)) for line in token.map)
            if token.type == "code_block" and _STARTS_MATH.match(self.text, start):
                continue
            position = self._prose(position, start, end if token.type == "code_block" else start)
            if position <= start:
                self.end_paragraph()
                self._special(token, start, stop, depth)
                position = stop
        self._prose(position, end, end)
        self.end_paragraph()

    def _special(self, token: Token, start: int, end: int, depth: int) -> None:
        if token.type == "heading_open":
            self._prose(self.text.index(token.markup, start) + len(token.markup), end, end)
            self.end_paragraph("heading", len(token.markup))
        elif token.type == "fence":
            line = self.line(start) + 1
            body, stop = self.line_start(line), self.line_start(line + token.content.count("\n"))
            options = _OPTIONS.match(self.text, body, stop)
            label = _OPTION_LABEL.search(options[0]) if options else None
            body = options.end() if options else body
            if _MATH_FENCE.fullmatch(token.info.strip()) and "=" not in token.info:
                self._display(start, body, stop, label[1] if label else "")
            elif (
                _PROSE_FENCE.match(token.info) or _MATH_FENCE.fullmatch(token.info)
            ) and depth < 5:
                self._blocks(body, stop, depth + 1)

    def _prose(self, position: int, end: int, reach: int) -> int:
        """Read up to `end`. A formula that starts before it may run on as far as `reach`."""
        while position < end and (mark := _MARK.search(self.text, position, end)):
            self.words(self.text[position : mark.start()], position)
            after = self._marked(mark, reach)
            if after is None:
                self.words(mark[0], mark.start())
            position = after or mark.end()
        self.words(self.text[position:end], position)
        return max(position, end)

    def _marked(self, mark: re.Match[str], reach: int) -> int | None:
        """Read what starts with `mark` and return its end, or None if it is only text."""
        text, (start, end) = mark[0], mark.span()
        if text[0] == "\n":
            self.end_paragraph()
            return end
        if "symderive:" in text:
            self.comments(start, end)
            return end
        if text[0] == "<":
            return self._html(text, end)
        if text == "$":
            return self._dollars(end, reach)
        if text in ("$$", r"\[", r"\\["):
            return self._displayed(mark, reach)
        if text[-1] not in "`(":
            return self.environment(start)
        closer = "`$" if text == "$`" else text.removeprefix("{math}").replace("(", ")")
        closing = self.find(re.escape(closer), end, skipped="(?!)")
        if (
            not closing
            or closing.end() > reach
            or _BLANK_LINE.search(self.text, end, closing.start())
        ):
            return None
        if text[0] == "`":
            self.words(self.text[start : closing.end()], start)
        else:
            self.inline(end, closing.start())
        return closing.end()

    def _html(self, opening: str, start: int) -> int | None:
        closing = self.find("-->" if opening == "<!--" else f"</{opening[1:]}>", start, "(?!)")
        if not closing:
            return None
        content = self.text[start : closing.start()].strip()
        if opening == "<!--" and content.startswith("symderive:"):
            self.directive(content.removeprefix("symderive:"), start)
        return closing.end()

    def _dollars(self, start: int, reach: int) -> int | None:
        end = self.closing_dollar(start)
        if end is None or end >= reach or self.text[end + 1 : end + 2].isdigit():
            return None
        content = self.text[start:end]
        is_loose = content[-1:].isspace() and len(content.split()) > 1
        if "`" in content or (is_loose and _PRICE.fullmatch(content)):
            return None
        self.inline(start, end)
        return end + 1

    def _displayed(self, mark: re.Match[str], reach: int) -> int | None:
        start, line_start = mark.end(), self.line_start(self.line(mark.start()))
        closing = self.find(re.escape(mark[0].replace("[", "]")), start)
        follows_words = bool(_WORD.search(self.text, max(line_start, start - _NEAR), mark.start()))
        if not closing or closing.end() > reach:
            if mark[0] == "$$" and not follows_words:
                self.note(start, "This $$ is never closed.")
            return None
        end = closing.start()
        is_one_line = self.line(start) == self.line(end)
        if follows_words and _BLANK_LINE.search(self.text, start, end):
            return None
        label = _LABEL.match(self.text, closing.end())
        after = label.end() if label else closing.end()
        line_end = self.line_start(self.line(after) + 1)
        rest = self.text[after : min(line_end, after + _NEAR)]
        has_words_after = _WORD.search(rest.partition("<!--")[0])
        if is_one_line and (follows_words or has_words_after) and not label:
            if mark[0] != "$$" and not re.search(r"[\\=^_]", self.text[start:end]):
                return None
            self.inline(start, end)
        else:
            self._display(line_start, start, end, label[label.lastindex or 0] if label else "")
        return after

    def _display(self, line_start: int, start: int, end: int, label: str) -> None:
        source = self.text[start:end]
        if _QUOTE.match(self.text, line_start):
            source = _QUOTE.sub(lambda quote: " " * len(quote[0]), source)
        self.display(start, source, label)
