"""Definitions: finding the one that fits, and reading its body in place."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

from symderive.notation import tree
from symderive.notation.from_sympy import number
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference import terms
from symderive.reference.balls import Unreadable
from symderive.reference.context import Definition
from symderive.reference.reading.binders import bindings_for
from symderive.reference.reading.census import head_stem, moment_of, scripts_of, stem_of, survey
from symderive.reference.reading.frames import Argument, Frame, Meaning
from symderive.reference.reading.names import element, split
from symderive.reference.terms import Term
from symderive.reference.variables import Slot

if TYPE_CHECKING:
    from symderive.reference.reading.reader import Reader


class Glossary:
    """The definitions that a claim reaches, by what they define. The latest comes first."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.names: defaultdict[Slot, list[Definition]] = defaultdict(list)
        self.functions: defaultdict[str, list[Definition]] = defaultdict(list)
        self.quantities: defaultdict[type, list[Definition]] = defaultdict(list)
        for definition in reversed(reader.definitions):
            self._enter(definition)

    def _enter(self, definition: Definition) -> None:
        target, body = definition.target, definition.body
        if stem_of(target) and not moment_of(target):
            name, indices = split(self.reader, target)
            self.names[name, len(indices)].append(definition)
            return
        self.quantities[type(target)].append(definition)
        if isinstance(target, tree.Apply) and not moment_of(target):
            self.functions[head_stem(target.head) or ""].append(definition)
        elif isinstance(target, tree.Power) and stem_of(target.base):
            others = (each.target for each in self.reader.definitions)
            if target.base in others or (body and target.base in tree.walk(body)):
                return
            root = tree.Quotient(number(1), target.exponent)
            self._enter(Definition(target.base, body and tree.Power(body, root)))

    def expand(self, definition: Definition, bindings: dict[str, Meaning], frame: Frame) -> Term:
        """The body of a definition, with its formal names bound."""
        reader, target = self.reader, to_text(definition.target)
        if definition.body is None:
            raise Unreadable(f"the definition of {target} could not be read")
        reader.used.add(target)
        inner = replace(frame.binding(bindings), open=(*frame.open, definition))
        if bindings or id(definition) not in frame.read:
            body = reader.read(definition.body, inner)
            if not bindings:
                frame.read[id(definition)] = definition.body, body
        else:
            body = frame.read[id(definition)][1]
        if definition.relation == "=":
            return body
        reader.constants.add(name := f"the constant in {target}")
        join = terms.multiply if definition.relation == "∝" else terms.add
        return join(terms.variable(name), body)

    def quantity(self, node: Node, frame: Frame) -> Term | None:
        """The meaning of something like E(X) or R², if exactly that is defined."""
        for definition in self.quantities.get(type(node), ()):
            if definition.target == node and not is_open(definition, frame):
                is_rebound = isinstance(node, tree.Power) and self._is_bound(node.base, frame)
                return None if is_rebound else self.expand(definition, {}, frame)
        return None

    def _is_bound(self, node: Node, frame: Frame) -> bool:
        return bool(stem_of(node)) and split(self.reader, node)[0] in frame.bindings

    def name(
        self, name: str, scripts: list[Node], indices: list[Term], frame: Frame
    ) -> Term | None:
        for definition in self.names.get((name, len(scripts)), ()):
            formals = split(self.reader, definition.target)[1]
            pairs = list(zip(formals, scripts, strict=True))
            if not is_open(definition, frame) and all(_is_formal(f) or f == s for f, s in pairs):
                bindings: dict[str, Meaning] = {
                    str(stem_of(f)): Argument(s, frame) for f, s in pairs if f != s
                }
                return self.expand(definition, bindings, self._held(definition, frame))
        for definition in self.names.get((name, 0), ()) if scripts else ():
            stated = self.reader.context.shapes.get(name)
            if not (self.reader.has_matrices or (stated and stated.sizes)):
                self.reader.doubt(f"the definition of {name} is not applied to its elements", name)
            elif not is_open(definition, frame):
                return element(self.expand(definition, {}, self._held(definition, frame)), indices)
        return None if scripts else self._whole(name, frame)

    def _held(self, definition: Definition, frame: Frame) -> Frame:
        """Inside a function, a defined name may be data that its variables do not move."""
        formals = (part for each in frame.open for part in getattr(each.target, "arguments", ()))
        names = {stem_of(part.base if isinstance(part, tree.Power) else part) for part in formals}
        moving = {
            name for name in frame.bindings if name.partition("_")[0] in names or name in names
        }
        stems = survey(definition.body)[1].stems if definition.body else set()
        is_moved = any(name.partition("_")[0] in stems for name in moving) or frame.bumps
        if not (names and is_moved and self.reader.flipped("defined names are held fixed")):
            return frame
        kept = {name: meaning for name, meaning in frame.bindings.items() if name not in moving}
        return replace(frame, bindings=kept, bumps=())

    def _whole(self, name: str, frame: Frame) -> Term | None:
        """A vector whose elements are defined, or a function that is named without arguments."""
        for definition in self.names.get((name, 1), ()) if self.reader.has_matrices else ():
            (formal,) = split(self.reader, definition.target)[1]
            if _is_formal(formal) and not is_open(definition, frame):
                over = self.reader.census.ranges.get(str(stem_of(formal)), tree.Range(formal))
                return self.reader.read(tree.Call("tabulate", (definition.target, over)), frame)
        for definition in self.functions.get(name, ()):
            is_named = split(self.reader, definition.target.head)[0] == name  # type: ignore[attr-defined]
            if is_named and name in self.reader.census.differentiated:
                return None if is_open(definition, frame) else self.expand(definition, {}, frame)
        return None


def _is_formal(script: Node) -> bool:
    return isinstance(script, tree.Name)


def is_open(definition: Definition, frame: Frame) -> bool:
    return any(each is definition for each in frame.open)


def slot_of(argument: Node) -> str:
    """What an argument of a density is a value of: x for x, X = 0, x̂, x_0 or x²."""
    named = tree.keyword(argument)
    for part in tree.walk(named[0] if named else argument):
        if isinstance(part, tree.Name | tree.Text):
            return part.text.lower() if named or isinstance(part, tree.Text) else part.text
    return ""


def matched(
    reader: Reader, pairs: list[tuple[Node, Node]], frame: Frame, by_name: bool
) -> dict[str, Meaning] | None:
    """What the formal names stand for, or None if the arguments do not fit them."""
    bindings: dict[str, Meaning] = {}
    for formal, argument in pairs:
        if formal == argument:
            continue
        if by_name and slot_of(formal).lower() != slot_of(argument).lower():
            return None
        variable = formal.base if isinstance(formal, tree.Power) else formal
        if not stem_of(variable):
            return None
        indices = split(reader, variable)[1]
        if indices:
            given = split(reader, argument)[1] if stem_of(argument) == stem_of(formal) else []
            if len(given) != len(indices) or not all(map(_is_formal, indices)):
                return None
            bindings |= {
                str(stem_of(index)): Argument(value, frame)
                for index, value in zip(indices, given, strict=True)
            }
        elif by_name and _is_another(reader, variable, argument):
            return None
        else:
            named = tree.keyword(argument)
            value = Argument(named[1] if named else argument, frame)
            bindings |= bindings_for(reader, formal, value, frame)
    return bindings


def _is_another(reader: Reader, formal: Node, argument: Node) -> bool:
    """p(y|m_1) says nothing of p(y|m_2), nor p(y) of p(y_i)."""
    base = argument.base if isinstance(argument, tree.Power) else argument
    if not stem_of(base):
        return False
    return bool(split(reader, base)[1]) or scripts_of(formal) not in ((), scripts_of(base))
