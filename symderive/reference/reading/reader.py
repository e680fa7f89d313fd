"""The reader, which turns trees into terms, and the algebra that needs no other module."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from symderive.notation import tree
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference import terms
from symderive.reference.balls import OutOfWork, Unreadable
from symderive.reference.context import Context
from symderive.reference.reading import algebra, calculus, calls, chance, names
from symderive.reference.reading.census import moment_of, stem_of, survey
from symderive.reference.reading.frames import Argument, Frame, Meaning
from symderive.reference.reading.glossary import Glossary
from symderive.reference.reading.relevance import gather
from symderive.reference.terms import Term, term
from symderive.reference.variables import Slot, Variable

_MOST_NODES = 200_000
_MOST_BINDERS = 40


class Reader:
    """Reads the sides of one claim, and whatever part of the context they reach.

    Where notation has two meanings it takes the likelier, unless the question is among `flips`.

    Attributes
    ----------
    asked
        The questions that had two answers, and whether the second is the better informed.
    doubts
        Why a failure would prove nothing, by the name that is to blame; "" blames the whole claim.
    assumed
        What was taken for granted, in words.
    """

    def __init__(
        self, sides: Sequence[Node], context: Context, flips: frozenset[str] = frozenset()
    ) -> None:
        self.context, self.flips = context, flips
        self.sides = [survey(side)[0] for side in sides]
        self.census, self.definitions, self.conditions = gather(sides, context)
        self.top = Frame()
        self.variables: defaultdict[str, Variable] = defaultdict(Variable)
        self.arrays: set[Slot] = set()
        self.asked: dict[str, bool] = {}
        self.doubts: dict[str, str] = {}
        self.assumed: dict[str, None] = {}
        self.used: set[str] = set()
        self.constants: set[str] = set()
        self.orders: dict[str, Term] = {}
        self.antiderivatives: set[str] = set()
        self.variate: Node | None = None
        self.work = 0
        stated = (context.shapes.get(stem) for stem in self.census.whole)
        self.has_matrices = "matrix" in self.census.marks or any(s and s.sizes for s in stated)
        self.is_averaging = "conditioning" in self.census.marks
        self.random = chance.random_names(self)
        self.glossary = Glossary(self)

    def flipped(self, question: str, informs: bool = False) -> bool:
        """Whether to take the less likely answer, which `question` states."""
        self.asked[question] = informs
        if question in self.flips:
            self.assumed[question] = None
        return question in self.flips

    def doubt(self, reason: str, name: str = "") -> None:
        self.doubts.setdefault(name, reason)

    def each(self, nodes: Iterable[Node], frame: Frame) -> list[Term]:
        return [self.read(node, frame) for node in nodes]

    def meaning(self, meaning: Meaning, frame: Frame) -> Term:
        if isinstance(meaning, Argument):
            return self.read(meaning.node, meaning.frame.under(frame))
        return meaning

    def read(self, node: Node, frame: Frame) -> Term:
        if type(node) is tree.Number:
            return terms.number(node.value)
        if known := frame.read.get(id(node)):
            return known[1]
        self.work += 1
        if self.work > _MOST_NODES or frame.depth > _MOST_BINDERS:
            raise OutOfWork("the claim is too large once its definitions are written out")
        try:
            found = self.glossary.quantity(node, frame) or self._plainly(node, frame)
        except Unreadable as obstacle:
            found = self.opaque(node, frame, str(obstacle))
        frame.read[id(node)] = node, found
        return found

    def _plainly(self, node: Node, frame: Frame) -> Term:
        if moment_of(node):
            return chance.moment(self, node, frame)
        if stem_of(node):
            return names.read_name(self, node, frame)
        if isinstance(node, tree.Apply):
            return calls.read_call(self, node, frame)
        if isinstance(node, calculus.KINDS):
            return calculus.read_operator(self, node, frame)
        return algebra.read_algebra(self, node, frame)

    def opaque(self, node: Node, frame: Frame, reason: str = "") -> Term:
        """A quantity with no known meaning: any function of whatever varies inside it."""
        text = to_text(node)
        self.doubt(reason or f"{text} has no definition", text)
        inner = (part for part in tree.walk(node) if isinstance(part, tree.Name | tree.Accent))
        moving = {stem: part for part in inner if (stem := stem_of(part))}
        moving |= {name: tree.Name(name) for name in frame.bindings if name in text}
        bumped = {bump.name for bump in frame.bumps}
        arguments = [
            self.read(part, frame)
            for stem, part in sorted(moving.items())
            if stem in frame.bindings or stem in bumped or (frame.outcome and stem in self.random)
        ]
        if frame.open:
            arguments += [bump.amount for bump in frame.bumps]
        return term("unknown", *arguments, data=(text,)) if arguments else terms.variable(text)

    def template(self, node: Node, bindings: dict[str, Meaning], frame: Frame) -> Term:
        """One of our own formulas, in which only `bindings` and its own indices are named."""
        return self.read(node, replace(frame, bindings=bindings, bumps=()))
