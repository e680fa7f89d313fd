"""How each name is used, which is what tells an index from a label and a call from a product."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import lru_cache

from symderive.notation import tree
from symderive.notation.tree import Node
from symderive.reference.reading.dots import without_dots

MOMENTS = {"E": "E", "Var": "Var", "var": "Var", "Cov": "Cov", "cov": "Cov"}
MOMENTS |= {"Corr": "Corr", "corr": "Corr", "std": "std", "SD": "std", "sd": "std"}
_MATRIX_CALLS = frozenset({"det", "tr", "inv", "diag", "vec", "logdet", "solve"})
INDEX_LETTERS = frozenset("ijkl")
_FREE_INDICES = frozenset("ij")

Binders = dict[str, tree.Range | None]  # each bound name, with its range if it counts
Position = tuple[str, int, int]  # a stem, the number of its scripts, and which of them


def stem_of(node: Node) -> str | None:
    """A name with its accents, without its scripts; None for what is no name."""
    match node:
        case tree.Name(text, font):
            return f"{text}_{font}" if font in ("cal", "frak") else text
        case tree.Text(text) if text.strip().isidentifier():
            return text.strip()
        case tree.Accent("vec", base):
            return stem_of(base)
        case tree.Accent(kind, base) if stem := stem_of(base):
            return f"{stem}_{kind}"
        case tree.Subscript(base) | tree.Superscript(base) | tree.Index(base):
            return stem_of(base)
    return None


def scripts_of(node: Node) -> tuple[Node, ...]:
    """The scripts on a name, raised ones first: x_j^{(i)} is element j of x^{(i)}."""
    if isinstance(node, tree.Superscript):
        return node.indices + scripts_of(node.base)
    if isinstance(node, tree.Subscript | tree.Index):
        return scripts_of(node.base) + node.indices
    return scripts_of(node.base) if isinstance(node, tree.Accent) else ()


def is_bold(node: Node) -> bool:
    """Whether a name is set as a vector or a matrix."""
    if isinstance(node, tree.Name):
        return node.font == "bold"
    base = getattr(node, "base", None)
    return getattr(node, "kind", "") == "vec" or (base is not None and is_bold(base))


def head_stem(head: Node) -> str | None:
    """The function that a head names, under any primes and powers."""
    while isinstance(head, tree.Power | tree.Transpose | tree.Derivative | tree.Nabla) or (
        isinstance(head, tree.Accent | tree.Subscript | tree.Superscript)
        and (not isinstance(head, tree.Accent) or head.kind == "prime")
    ):
        head = tree.children(head)[0]
    return stem_of(head)


def moment_of(node: Node) -> str | None:
    """ "E", "Var", "Cov", "Corr" or "std", for a node written as one of those."""
    if isinstance(node, tree.Index) and isinstance(node.base, tree.Name):
        # E[i] and Cov[i, j] are elements.
        picks = (
            p.text for index in node.indices for p in tree.walk(index) if isinstance(p, tree.Name)
        )
        return (
            None
            if all(name[0] in "ijklrst" for name in picks)
            else MOMENTS.get(node.base.text)
            if node.base.text[0].isupper()
            else None
        )
    if isinstance(node, tree.Apply):
        head = node.head.base if isinstance(node.head, tree.Subscript | tree.Power) else node.head
        if isinstance(head, tree.Name):
            return "Var" if head == tree.Name("V", "bb") else MOMENTS.get(head.text)
    inner = node.base if isinstance(node, tree.Subscript) else node
    return (
        "E"
        if isinstance(inner, tree.Listing) and (inner.brackets, len(inner.items)) == ("⟨⟩", 1)
        else None
    )


@dataclass
class Census:
    """Sets of stems by their use, over one tree or several.

    Attributes
    ----------
    bare
        Written with no scripts, other than as the head or a whole argument of a call.
    loose
        Written outside every sum, integral or limit that binds them.
    weights
        Each stem with no scripts, and whether it is bold there.
    indexed
        The positions of scripts that hold an index somewhere.
    nests
        For a stem and a number of scripts, the range that each script runs over.
    averaged, outside
        Written inside an expectation or a probability's event, and outside all of those.
    differentiated
        Names written alone under a derivative, which are therefore functions.
    marks
        "matrix", "sets", "conditioning", "events" and the like, for notation that occurs.
    """

    stems: set[str] = field(default_factory=set)
    bare: set[str] = field(default_factory=set)
    whole: set[str] = field(default_factory=set)
    loose: set[str] = field(default_factory=set)
    transposed: set[str] = field(default_factory=set)
    weights: set[tuple[str, bool]] = field(default_factory=set)
    indexed: set[Position] = field(default_factory=set)
    averaged: set[str] = field(default_factory=set)
    outside: set[str] = field(default_factory=set)
    differentiated: set[str] = field(default_factory=set)
    marks: set[str] = field(default_factory=set)
    calls: set[tree.Apply] = field(default_factory=set)
    by: set[Node] = field(default_factory=set)
    nests: dict[tuple[str, int], tuple[tree.Range | None, ...]] = field(default_factory=dict)
    ranges: dict[str, tree.Range] = field(default_factory=dict)

    @classmethod
    def merged(cls, parts: Iterable[Census]) -> Census:
        """The union. Where ranges differ, the earliest stands."""
        whole = cls()
        for part in reversed(list(parts)):
            for name in _FIELDS:
                getattr(whole, name).update(getattr(part, name))
        return whole

    def visit(self, node: Node, binders: Binders, averaged: bool) -> None:
        if stem := None if moment_of(node) else stem_of(node):
            self.name(node, stem, binders, averaged)
            if not scripts_of(node):
                self.bare.add(stem)
            return
        self.mark(node)
        if isinstance(node, tree.Apply):
            self.application(node, binders, averaged)
            return
        over = getattr(node, "over", None)
        if isinstance(node, tree.Limit):
            over = tree.Range(node.variable)
        if isinstance(node, tree.Call) and node.function == "tabulate":
            ranges = [each for each in node.arguments if isinstance(each, tree.Range)]
            binders = binders | {str(stem_of(each.variable or each)): each for each in ranges}
        elif over is not None and (bound := stem_of(over.variable or over)):
            binders = binders | {bound: over if isinstance(node, tree.Reduction) else None}
            if isinstance(node, tree.Reduction) and over.upper is not None:
                self.ranges.setdefault(bound, over)
        averaged = averaged or bool(moment_of(node))
        skipped = node.variable if isinstance(node, tree.Range) else None
        for child in tree.children(node):
            if child is not skipped:
                self.visit(child, binders, averaged)

    def name(self, node: Node, stem: str, binders: Binders, averaged: bool) -> None:
        scripts = scripts_of(node)
        self.stems.update(
            (stem, stem.removesuffix("_bar").removesuffix("_dot").removesuffix("_ddot"))
        )
        if stem not in binders:
            self.loose.add(stem)
            (self.averaged if averaged else self.outside).add(stem)
        if not scripts:
            self.whole.add(stem)
            self.weights.add((stem, is_bold(node)))
        for at, script in enumerate(scripts):
            inner = {part.text for part in tree.walk(script) if isinstance(part, tree.Name)}
            self.stems |= inner
            counted = any(binders.get(each) and each != stem for each in inner)
            if counted or inner & _FREE_INDICES or isinstance(node, tree.Index):
                self.indexed.add((stem, len(scripts), at))
            if not isinstance(script, tree.Name | tree.Number):
                self.visit(script, binders, False)
        ranges = tuple(binders.get(s.text) if isinstance(s, tree.Name) else None for s in scripts)
        known = self.nests.get((stem, len(scripts)), ())
        if sum(map(bool, ranges)) > sum(map(bool, known)):
            self.nests[stem, len(scripts)] = ranges

    def application(self, node: tree.Apply, binders: Binders, averaged: bool) -> None:
        self.calls.add(node)
        head = head_stem(node.head)
        if head is None or isinstance(node.head, tree.Derivative | tree.Nabla | tree.Transpose):
            self.mark(node.head)
        if head is None:
            self.visit(node.head, binders, averaged)
        elif not moment_of(node):
            named = next(part for part in tree.walk(node.head) if stem_of(part))
            self.name(named, head, binders, averaged)
        elif "|" in node.separators:
            self.marks.add("conditioning")
        for argument in node.arguments:
            is_event = isinstance(argument, tree.Chain) and not tree.keyword(argument)
            inside = averaged or bool(moment_of(node))
            if is_event and head in ("P", "Pr", "p"):
                self.marks.add("events")
                capitals = (stem_of(part) or "" for part in tree.walk(argument))
                self.averaged.update(stem for stem in capitals if stem[:1].isupper())
                inside = True
            if (event := tree.keyword(argument)) and head in ("P", "Pr", "p"):
                self.stems.update(filter(None, [stem_of(event[0])]))
                argument = event[1]
            if (stem := stem_of(argument)) and not moment_of(argument):
                self.name(argument, stem, binders, inside)
            else:
                self.visit(argument, binders, inside)

    def mark(self, node: Node) -> None:
        match node:
            case tree.Transpose(base) | tree.Norm(base):
                self.marks.add("matrix")
                self.transposed.add(stem_of(base) or "")
            case tree.Matrix() | tree.Subscript(tree.Number()):
                self.marks.add("matrix")
            case tree.Call(function) if function in _MATRIX_CALLS:
                self.marks.add("matrix")
            case tree.Product(_, operators):
                self.marks.update(["sets"] if set(operators) & set("∩∪∖") else ())
                self.marks.update(["matrix"] if set(operators) & set("@⊗⊙") else ())
            case tree.Derivative(body, variables):
                self.by.update(variables)
                if isinstance(body, tree.Call) and (stem_of(body.arguments[0]) or "").isupper():
                    body = body.arguments[0]  # The P of ∂ log P / ∂x is a function too.
                if (stem := stem_of(body)) and stem not in map(stem_of, variables):
                    self.differentiated.add(stem)


_FIELDS = [each.name for each in fields(Census)]


@lru_cache(maxsize=4096)
def survey(node: Node) -> tuple[Node, Census]:
    """A tree with its ellipses written out, and its census, which must not be changed."""
    if any(isinstance(part, tree.Dots) for part in tree.walk(node)):
        node = without_dots(node)
    census = Census()
    census.visit(node, {}, False)
    return node, census
