"""A claim once it is read: its terms, and all that an admissible point must satisfy."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, permutations

from symderive.notation import tree
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference import terms
from symderive.reference.balls import Real, Unreadable
from symderive.reference.context import Context
from symderive.reference.guessing import infer_shapes
from symderive.reference.reading import chance, names, sets
from symderive.reference.reading.census import stem_of
from symderive.reference.reading.frames import Frame
from symderive.reference.reading.reader import Reader
from symderive.reference.shapes import Shapes
from symderive.reference.terms import Term, term
from symderive.reference.variables import Bound, Slot

Equation = tuple[Term, Term]


class Model:
    """The terms of some trees, which come in pairs of one shape unless `paired` is false.

    Attributes
    ----------
    checks, equations
        Terms that must be true, and pairs that must be equal, at an admissible point.
    names
        Every free name and unknown function that the sides reach.
    doubts
        Reasons why a failure would prove nothing.
    """

    def __init__(
        self,
        sides: Sequence[Node],
        context: Context,
        flips: frozenset[str] = frozenset(),
        variate: Node | None = None,
        paired: bool = True,
    ) -> None:
        self.reader = reader = Reader(sides, context, flips)
        reader.variate = variate
        self.variables = reader.variables
        self.sides = reader.each(reader.sides, reader.top)
        self.names = frozenset().union(*(side.names for side in self.sides))
        self.used, self.assumed = frozenset(reader.used), list(reader.assumed)
        self.checks: list[Term] = []
        self.equations: list[Equation] = []
        self.ties: list[Equation] = []
        self.doubts = [reader.doubts.pop("")] if "" in reader.doubts else []
        self._read_conditions()
        chance.assign_sources(reader)
        self.parts = list(terms.subterms(*self.sides))
        self.ops = {part.op for part in self.parts}
        step = 1 + paired
        self.shapes = self._shapes(
            [self.sides[at : at + step] for at in range(0, len(sides), step)]
        )
        self._plain: dict[Slot, bool] = {}
        self._sizes: dict[Hashable, tuple[Term, Term] | None] = {}
        self.doubts += [reader.doubts[name] for name in sorted(self.names & reader.doubts.keys())]

    @cached_property
    def traits(self) -> int:
        return terms.add(*self.sides, *(side for pair in self.equations for side in pair)).traits

    @cached_property
    def landmarks(self) -> list[Real]:
        """The numbers near which the sides may change their formula."""
        literals = {abs(part.data) for part in self.parts if part.op == "number"}
        return sorted(literals | {terms.ZERO.data, terms.ONE.data})

    @cached_property
    def has_elements(self) -> bool:
        """Whether the work grows with the sizes."""
        is_indexed = any(part.op == "var" and part.args for part in self.parts)
        return is_indexed or bool(self.shapes and self.shapes.arrays)

    @property
    def cost(self) -> int:
        """What reading it took, in operations."""
        return 100 + self.reader.work * (8 if self.shapes is None else 16)

    @property
    def axes(self) -> int:
        """How many axes its arrays have in all."""
        sizes = (self.sizes(slot) or () for slot in (self.shapes.arrays if self.shapes else ()))
        return sum(size is not terms.ONE for pair in sizes for size in pair)

    def _shapes(self, groups: list[list[Term]]) -> Shapes | None:
        reader = self.reader
        others = [*self.equations, *self.ties, *([check] for check in self.checks)]
        beside = terms.subterms(*(each for group in others for each in group))
        needs = _NEED_SHAPES & (self.ops | {part.op for part in beside})
        is_plain = not reader.has_matrices and not reader.arrays and not needs
        if is_plain and not any(each.sizes for each in self.variables.values()):
            return None
        is_guessed = (
            reader.has_matrices or bool(reader.arrays) or bool(self.ops & {"identity", "length"})
        )
        shapes = infer_shapes([*groups, *others], self.variables, reader.arrays, is_guessed)
        self._name_sizes(shapes)
        for name, size in shapes.ties.items():
            if name not in (length := shapes.length(size)).names:
                self.variables[name].tie = self.variables[name].tie or length
        for key, pair in list(shapes.pairs.items()):
            if isinstance(key, tuple) or key.op in ("identity", "ones", "zeros"):  # type: ignore[attr-defined]
                shapes.length(pair[0]), shapes.length(pair[1])
        for size in list(shapes.axes.values()):
            shapes.length(size)
        return shapes

    def _name_sizes(self, shapes: Shapes) -> None:
        """In (2π)^n |Σ|, n is the size of Σ, though nothing says so."""
        taken = {name for name, _ in shapes.arrays} | self.reader.context.shapes.keys()
        free = (name for name in _SIZE_LETTERS if name in self.names - taken)
        lengths = [*shapes.value.values(), *(length for _, length in shapes.defaults)]
        placed = frozenset().union(*(each.names for each in lengths if isinstance(each, Term)))
        letters = [name for name in free if name not in placed][:2]
        sizes = shapes.unnamed() if letters else []
        choices = (
            list(islice(permutations(sizes, min(len(letters), len(sizes))), 5)) if sizes else []
        )
        for at, chosen in enumerate(choices[:4]):
            meaning = f"{' and '.join(letters[: len(chosen)])} counts rows or columns"
            if self.reader.flipped(f"{meaning} ({at})", informs=len(choices) == 1):
                self.assumed.append(meaning)
                for name, size in zip(letters, chosen, strict=False):
                    shapes.defaults.append((size, terms.variable(name)))
                    self.variables[name].integer = self.variables[name].counts = True
        if choices[4:]:
            self.doubts.append(f"which size {letters[0]} stands for is not stated")

    def is_plain(self, name: str, rank: int) -> bool:
        """Whether a slot is a scalar that is drawn freely, with no axis to keep within."""
        if (found := self._plain.get((name, rank))) is None:
            variable = self.variables[name]
            found = not (variable.tie or variable.sizes or self.sizes((name, rank)))
            self._plain[name, rank] = found
        return found

    def sizes(self, key: Hashable) -> tuple[Term, Term] | None:
        """The rows and columns of a slot or a term, or None for a scalar."""
        if self.shapes is None:
            return None
        if key not in self._sizes:
            pair = self.shapes.pairs.get(key, (0, 0))
            lengths = self.shapes.length(pair[0]), self.shapes.length(pair[1])
            self._sizes[key] = None if self.shapes.is_scalar(pair) else lengths
        return self._sizes[key]

    @cached_property
    def guessed(self) -> list[str]:
        """The arrays whose shapes were not stated."""
        arrays = self.shapes.arrays if self.shapes else ()
        unstated = (name for name, _ in arrays if self.variables[name].sizes is None)
        return sorted(set(unstated) & self.names)

    @property
    def lawful(self) -> list[str]:
        """The random variables here whose distributions are stated."""
        targets = (law.target for law in self.reader.context.laws)
        return sorted(self.names & {f(each) for each in targets for f in (stem_of, tree.flat_name)})

    def _read_conditions(self) -> None:
        reader, found = self.reader, []
        for condition in reader.conditions:
            for link in sets.links(condition):
                try:
                    found += [(each, reader.doubts.pop("", "")) for each in self._restrict(link)]
                except Unreadable as obstacle:
                    for stem in filter(None, map(stem_of, tree.walk(condition))):
                        reader.doubt(str(obstacle), stem)
        reader.doubts.pop("", None)
        reached, before = set(self.names), -1
        while before < len(reached):
            before = len(reached)
            for name in list(reached):
                variable = self.variables[name]
                ends = (*(bound.value for bound in variable.bounds), *(variable.sizes or ()))
                reached.update(*(end.names for end in ends if end))
            reached.update(*(test.names for test, _ in found if test.names & reached))
        for test, doubt in found:
            if test.names & reached:
                self.doubts += filter(None, [doubt])
                self._require(test)

    def _require(self, test: Term) -> None:
        if test.op != "compare" or test.data != "=":
            self.checks.append(test)
            return
        for side, other in (test.args, test.args[::-1]):
            if side.op == "inv" or (side.op == "pow" and side.args[1] is terms.MINUS_ONE):
                side, other = side.args[0], term("pow", other, terms.MINUS_ONE)
            if side.op == "var" and not side.args and self._can_tie(side.data[0], other):
                self.variables[side.data[0]].tie = other
                self.ties.append((side, other))
                return
        indices = (part for part in terms.subterms(test) if part.op == "var")
        if any(self.variables[part.data[0]].indexes for part in indices):
            self.doubts.append("a constraint holds for every index, and is imposed for one only")
        self.equations.append((test.args[0], test.args[1]))

    def _can_tie(self, name: str, value: Term) -> bool:
        reached, pending = set(), list(value.names)
        while pending:
            if (other := pending.pop()) not in reached:
                reached.add(other)
                pending += tie.names if (tie := self.variables[other].tie) else ()
        return name not in reached and not self.variables[name].tie

    def _restrict(self, link: sets.Link) -> list[Term]:
        """Put what a condition says into its variable if possible. Gives what is left to test."""
        left, relation, right = link
        reader = self.reader
        variable = self.variables[names.split(reader, left)[0]] if stem_of(left) else None
        if relation == "∈":
            if interval := sets.interval_of(right):
                if variable is not None and interval.integer:
                    variable.integer = True
                return [
                    test for each in sets.bounds_of(left, interval) for test in self._restrict(each)
                ]
            if variable and isinstance(right, tree.Listing) and right.brackets == "{}":
                variable.options = tuple(reader.each(right.items, reader.top))
            return []
        if relation in ("≻", "⪰") and variable is not None:
            variable.structure = "positive definite"
            return []
        if relation == "≻":
            return [sets.holds(reader, link, reader.top)]
        if relation == "":
            return [sets.truth(reader, left, reader.top)]
        if relation not in sets.COMPARISONS:
            raise Unreadable(f"the condition on {to_text(left)} cannot be imposed")
        if sets.is_infinite(left) or sets.is_infinite(right):
            return []
        if relation == "=" and self._is_simplex(left, right):
            return []
        if relation not in "=≠":
            for side, sign, end in (
                (left, relation, right),
                (right, sets.MIRRORED[relation], left),
            ):
                if stem_of(side) and (is_indexed := self._bound(side, sign, end)) is not None:
                    if is_indexed or not reader.read(end, reader.top).names:
                        return []
                    break
        return [
            terms.compare(reader.read(left, reader.top), relation, reader.read(right, reader.top))
        ]

    def _bound(self, side: Node, relation: str, end: Node) -> bool | None:
        """Bound a free name, if `side` is one, and say whether it is indexed."""
        reader, frame = self.reader, Frame()
        name, scripts = names.split(reader, side)
        for script in scripts:
            if not isinstance(script, tree.Name):
                return None
            frame, index = frame.deeper()
            index = terms.add(index, terms.MINUS_ONE) if isinstance(side, tree.Index) else index
            frame = frame.binding({script.text: index})
        subject, value = reader.read(side, frame), reader.read(end, frame)
        if subject.op != "var" or name in value.names:
            return None
        bound = Bound(value, 1 if relation in ">≥" else -1, relation in "≤≥")
        self.variables[name].bounds.append(bound)
        return bool(scripts)

    def _is_simplex(self, left: Node, right: Node) -> bool:
        total, one = self.reader.each((left, right), self.reader.top)
        if one is not terms.ONE or total.op != "sum" or total.args[1] is not terms.ONE:
            return False
        element = total.args[0]
        if element.op != "var" or [arg.op for arg in element.args] != ["bound"]:
            return False
        name = element.data[0]
        self.variables[name] = replace(
            self.variables[name], structure="simplex", sizes=total.args[2:]
        )
        return True


_SIZE_LETTERS = ("n", "N", "p", "d", "D", "k", "m", "v")
_NEED_SHAPES = frozenset(
    {"axis", "entry", "identity", "ones", "zeros", "blocks", "tabulate", "length"}
)
