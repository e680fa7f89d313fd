"""LaTeX documents and slides."""

from __future__ import annotations

import re
from collections.abc import Callable

from symderive.documents.formats.blocks import Document
from symderive.documents.formats.macros import Macros
from symderive.documents.formats.scanner import MATH_ENVIRONMENT, PARAGRAPH_END, Scanner
from symderive.notation.latex_source import argument_at

_MARK = re.compile(rf"{PARAGRAPH_END}|%[^\n]*|\$\$?|~|\\(?:[A-Za-z]+|.)")
_COMMENT_OR_ESCAPE = r"\\.|%[^\n]*"
_DOCUMENT = re.compile(r"^[^%\n]*?\\begin\s*\{document\}", re.MULTILINE)
_OPTIONS = re.compile(r"\*?(?:<[^<>\n]*>)?(?:\[[^\[\]\n]*\])?")
_TITLE = re.compile(r"[ \t]*\{")
_BARE_FILE = re.compile(r"[ \t]+([\w./-]+)")
_VERB = re.compile(r"\*?(\S).*?\1")
_LEVELS = {"part": 1, "chapter": 1, "section": 2, "subsection": 3, "subsubsection": 4}
_LEVELS |= {"paragraph": 5, "frametitle": 6}
_UNREAD = re.compile(r"[vV]erbatim\*?|lstlisting|minted|comment|tikzpicture|filecontents\*?|alltt")
_RESULTS = re.compile(
    r"theorem|thm|lemma|proposition|prop|corollary|definition|defn?|proof|example|exercise"
    r"|solution|remark|claim"
)
_FULL_NAMES = {"thm": "theorem", "prop": "proposition", "def": "definition", "defn": "definition"}
_STYLES = frozenset(("emph", "textbf", "textit", "underline", "noindent", "pause", "centering"))
_DISCARDED = {"url": 1, "href": 1, "includegraphics": 1, "newenvironment": 3, "renewenvironment": 3}
_CLOSERS = {"$$": r"\$\$", r"\[": r"\\\]", r"\(": r"\\\)"}


class TexScanner(Scanner):
    """`read_input` gives the blocks of the file that an `\\input` names, or says why not."""

    def __init__(
        self, text: str, path: str, macros: Macros, read_input: Callable[[str], Document | str]
    ) -> None:
        super().__init__(text, path, macros)
        self.read_input = read_input
        self._in_title = False

    def scan(self) -> None:
        body = _DOCUMENT.search(self.text)
        if body:
            self._read(0, body.end())
            self.end_paragraph()
            self.blocks = [block for block in self.blocks if block.kind == "directive"]
        self._read(body.end() if body else 0, len(self.text))
        self.end_paragraph()

    def _read(self, position: int, end: int) -> None:
        while position < end and (mark := _MARK.search(self.text, position, end)):
            self.words(self.text[position : mark.start()], position)
            after = self._marked(mark)
            if after is None:
                self.words(mark[0].replace("~", " "), mark.start())
            position = after or mark.end()
        self.words(self.text[position:end], position)

    def _marked(self, mark: re.Match[str]) -> int | None:
        """Read what starts with `mark` and return its end, or None if it is only text."""
        text, (start, end) = mark[0], mark.span()
        if text[0] == "\n" or text in (r"\item", r"\par"):
            self.end_paragraph()
            return end
        if text[0] == "%":
            self.comments(start, end)
            return end
        if text == "$":
            if (closing := self.closing_dollar(end)) is None:
                return None
            self.inline(end, closing)
            return closing + 1
        if closer := _CLOSERS.get(text) or self._closer_of_macro(text):
            return self._delimited(mark, closer)
        return self.environment(start, _COMMENT_OR_ESCAPE) or self._command(text[1:], start, end)

    def _closer_of_macro(self, name: str) -> str | None:
        """What ends a display that a macro such as `\\be` begins."""
        macro = self.macros.table.get(name)
        opening = macro and MATH_ENVIRONMENT.fullmatch(macro.body.strip())
        if not opening:
            return None
        ending = rf"\end{{{opening[1]}}}"
        names = [name for name, other in self.macros.table.items() if other.body.strip() == ending]
        return "|".join([re.escape(ending), *(f"{re.escape(name)}(?![A-Za-z])" for name in names)])

    def _delimited(self, mark: re.Match[str], closer: str) -> int:
        start = mark.end()
        closing = self.find(closer, start, _COMMENT_OR_ESCAPE)
        if not closing:
            self.note(start, f"This {mark[0]} is never closed.")
            return start
        if mark[0] == r"\(":
            self.inline(start, closing.start())
        else:
            self.display(start, self.text[start : closing.start()])
        return closing.end()

    def _argument(self, position: int) -> tuple[str | None, int]:
        options = _OPTIONS.match(self.text, position)
        return argument_at(self.text, options.end() if options else position)

    def _command(self, name: str, start: int, end: int) -> int | None:
        if name in ("begin", "end"):
            environment, end = self._argument(end)
            if name == "end":
                self.end_paragraph()
                return len(self.text) if environment == "document" else end
            return self._begin(environment or "", start, end)
        if name in _LEVELS:
            return self._heading(end, _LEVELS[name])
        if name in ("input", "include", "subfile"):
            return self._input(start, end)
        if name in _DISCARDED:
            for _ in range(_DISCARDED[name]):
                end = self._argument(end)[1]
            return end
        if name in ("verb", "lstinline") and (verbatim := _VERB.match(self.text, end)):
            return verbatim.end()
        if name == "iffalse" and (
            closing := self.find(r"\\(?:fi|else)\b", end, _COMMENT_OR_ESCAPE)
        ):
            return closing.end()
        if name == "endinput":
            return len(self.text)
        return end if name in _STYLES else None

    def _begin(self, environment: str, start: int, end: int) -> int:
        self.end_paragraph()
        if _UNREAD.fullmatch(environment):
            closing = self.find(re.escape(rf"\end{{{environment}}}"), end, "(?!)")
            return closing.end() if closing else end
        options = _OPTIONS.match(self.text, end)
        end = options.end() if options else end
        if environment.endswith("frame") and _TITLE.match(self.text, end):
            return self._heading(end, _LEVELS["frametitle"])
        if _RESULTS.fullmatch(kind := environment.rstrip("*").lower()):
            self.words(f"{_FULL_NAMES.get(kind, kind).capitalize()}. ", start)
        return end

    def _heading(self, position: int, level: int) -> int:
        self.end_paragraph()
        title, end = self._argument(position)
        if title and not self._in_title:
            self._in_title = True
            self._read(end - 1 - len(title), end - 1)
            self._in_title = False
            self.end_paragraph("heading", level)
        return end

    def _input(self, start: int, position: int) -> int:
        self.end_paragraph()
        bare = _BARE_FILE.match(self.text, position)
        name, end = (bare[1], bare.end()) if bare else argument_at(self.text, position)
        included = self.read_input(self.macros.expand(name or "", 0).text.strip())
        if isinstance(included, str):
            self.note(start, included)
        else:
            self.blocks += included.blocks
            self.notes += included.notes
        return end
