"""An author's LaTeX macros, and their expansion within a bound."""

from __future__ import annotations

import re
from typing import NamedTuple

from symderive.core.errors import InputError, LimitError, Span
from symderive.core.limits import MACRO_EXPANSION_CHARACTERS, NESTING_DEPTH
from symderive.documents.formats.blocks import Expansion, Math
from symderive.notation.latex_source import argument_at
from symderive.notation.spellings import ACCENTS, FONTS

DEFINITION = re.compile(
    r"\\(?:(?:new|renew|provide)command|DeclareRobustCommand|DeclareMathOperator"
    r"|DeclarePairedDelimiter|[gex]?def|let)(?![A-Za-z])\*?"
)
_COMMAND = re.compile(r"%[^\n]*|\\(?:[A-Za-z]+|.)", re.DOTALL)
_OPTIONAL = re.compile(r"\s*\[((?:[^\[\]{}]|\{[^{}]*\})*)\]")
_PARAMETERS = re.compile(r"\s*((?:#\d)*)\s*(?=\{)")
_EQUALS = re.compile(r"\s*=?")
_SLOT = re.compile(r"(\\[A-Za-z]+)?#([1-9#])")
_ENDS_IN_COMMAND = re.compile(r"\\[A-Za-z]+\Z")
_WANTS_ARGUMENT = re.compile(
    rf"(?:[_^]|\\(?:[dt]?frac(?:\s*(?:\\[A-Za-z]+|\w|\{{[^{{}}]*\}}))?|sqrt"
    rf"|{'|'.join([*ACCENTS, *FONTS])}))\s*\Z"
)


class Macro(NamedTuple):
    """`is_final` marks a copy of a built-in command, which a later redefinition leaves alone."""

    body: str
    parameters: int = 0
    default: str | None = None
    is_final: bool = False
    may_be_starred: bool = False


def _joined(before: str, after: str) -> str:
    """`after`, with a space if it would otherwise lengthen the command that ends `before`."""
    return f" {after}" if after[:1].isalpha() and _ENDS_IN_COMMAND.search(before[-40:]) else after


class Macros:
    """The macros defined so far in one document."""

    def __init__(self) -> None:
        self.table: dict[str, Macro] = {}
        self._runaways: dict[str, str] = {}
        self._budget = 0

    def define(self, source: str, start: int) -> int:
        """Take in the definition at `start`, and return where it ends."""
        definer = DEFINITION.match(source, start)
        assert definer is not None
        name, position = argument_at(source, definer.end())
        macro, position = self._meaning(definer[0], source, position)
        name = (name or "").strip()
        if macro and not ("provide" in definer[0] and name in self.table):
            self.table[name] = macro
            self._runaways.clear()
        return position

    def _meaning(self, definer: str, source: str, position: int) -> tuple[Macro | None, int]:
        count, default = 0, None
        if definer == r"\let" and (equals := _EQUALS.match(source, position)):
            other, position = argument_at(source, equals.end())
            return self.table.get(other or "", Macro(other or "", is_final=True)), position
        if definer.endswith("def"):
            parameters = _PARAMETERS.match(source, position)
            if not parameters:
                return None, position
            count, position = len(parameters[1]) // 2, parameters.end()
        elif (declared := _OPTIONAL.match(source, position)) and declared[1].strip() in set(
            "0123456789"
        ):
            count, position = int(declared[1]), declared.end()
            if optional := _OPTIONAL.match(source, position):
                default, position = optional[1], optional.end()
        body, position = argument_at(source, position)
        if body is None:
            return None, position
        body = _COMMAND.sub(lambda found: "" if found[0][0] == "%" else found[0], body)
        if "Operator" in definer:
            return Macro(rf"\operatorname{{{body}}}"), position
        if "Delimiter" in definer:
            closing, position = argument_at(source, position)
            return Macro(rf"\left{body} #2 \right{closing}", 2, "", may_be_starred=True), position
        alias = self.table.get(body.strip())
        return alias if alias and alias.parameters and not count else Macro(
            body, count, default
        ), position

    def expand(self, source: str, line: int) -> Math:
        """The formula `source` with its macros expanded. Definitions in it take effect."""
        self._budget = MACRO_EXPANSION_CHARACTERS
        try:
            text, expansions = self._expanded(source, 0)
        except InputError as error:
            return Math(source, source, line, problem=error.cause)
        return Math(text, source, line, tuple(expansions))

    def _expanded(self, source: str, depth: int) -> tuple[str, list[Expansion]]:
        parts: list[str] = []
        expansions = []
        copied = length = position = 0
        tail = ""
        while command := _COMMAND.search(source, position):
            start, position = command.span()
            if DEFINITION.match(command[0]):
                result, position = "", self.define(source, start)
            elif command[0] in self.table:
                result, position = self._use(command[0], source, position, depth)
            else:
                continue
            parts.append(source[copied:start])
            length += start - copied
            tail = (tail + parts[-1])[-60:]
            if result and _WANTS_ARGUMENT.search(tail):
                result = f"{{{result}}}"
            result = _joined(tail, result)
            tail = (tail + result)[-60:]
            result += _joined(tail, source[position : position + 1])[:-1]
            parts.append(result)
            expansions.append(Expansion(Span(length, length + len(result)), Span(start, position)))
            copied, length = position, length + len(result)
        return "".join([*parts, source[copied:]]), expansions

    def _use(self, name: str, source: str, position: int, depth: int) -> tuple[str, int]:
        macro = self.table[name]
        arguments = []
        position += macro.may_be_starred and source.startswith("*", position)
        if macro.default is not None:
            optional = _OPTIONAL.match(source, position)
            arguments.append(optional[1] if optional else macro.default)
            position = optional.end() if optional else position
        while len(arguments) < macro.parameters:
            argument, position = argument_at(source, position)
            if argument is None:
                raise InputError(f"The macro {name} lacks an argument.")
            arguments.append(argument)

        def filled(slot: re.Match[str]) -> str:
            command, number = slot[1] or "", slot[2]
            value = (
                arguments[int(number) - 1]
                if number <= str(len(arguments)) and number != "#"
                else "#"
            )
            self._spend(name, len(value), depth)
            is_followed = macro.body[slot.end() : slot.end() + 1]
            return command + _joined(command, value) + _joined(value, is_followed)[:-1]

        self._spend(name, len(macro.body) + 1, depth)
        body = _SLOT.sub(filled, macro.body)
        if macro.is_final:
            return body, position
        if body in self._runaways:
            raise LimitError(self._runaways[body])
        was_first = self._budget > MACRO_EXPANSION_CHARACTERS // 2
        try:
            return self._expanded(body, depth + 1)[0], position
        except LimitError as error:
            # Remembered, so that each further use is refused at once.
            if was_first and not depth:
                self._runaways[body] = error.cause
            raise

    def _spend(self, name: str, characters: int, depth: int) -> None:
        self._budget -= characters
        if self._budget < 0 or depth > NESTING_DEPTH:
            raise LimitError(
                f"The macro {name} calls itself, or the macros here expand to more than "
                f"{MACRO_EXPANSION_CHARACTERS:,} characters."
            )
