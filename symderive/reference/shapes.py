"""The sizes that must be equal if every operation is to conform."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache

from symderive.core.names import GREEK
from symderive.reference import terms
from symderive.reference.terms import Term
from symderive.reference.variables import Slot, Variable

Pair = tuple[int, int]
SCALAR = (0, 0)
LIKE_FIRST = frozenset({"neg", "dotted", "chance", "bump", "anchor", "expect", "given"})
LIKE_FIRST |= {"provided", "sum", "prod", "integral", "limit"}


def slot_of(term: Term) -> Slot | None:
    while term.op in ("neg", "dotted", "chance", "bump"):
        term = term.args[0]
    if term.op == "var":
        return term.data[0], len(term.args)
    return (term.data[0], 0) if term.op == "bound" and term.data[0] else None


def is_capital(name: str) -> bool:
    letter = name.partition("_")[0]
    return letter[:1].isupper() and (len(letter) == 1 or letter in GREEK)


@lru_cache(maxsize=1024)
def _picks(binder: Term) -> list[tuple[Term, int]]:
    """Each element that a binder's index picks, shifted or not, and in which argument."""
    found = []
    for part in terms.subterms(binder.args[0]):
        for at, index in enumerate(part.args if part.op in ("var", "entry") else ()):
            while index.op == "add" and index.args[1].op == "number":
                index = index.args[0]
            if index.op == "bound" and index.level == binder.binds and (at or part.op == "var"):
                found.append((part, at))
    return found


def _is_fixed(last: Term) -> bool:
    """Whether the end of a range can stand for a size, without itself needing one."""
    is_measured = any(part.op == "length" for part in terms.subterms(last))
    return not (last.free or last.traits & terms.INFINITE or is_measured)


class Shapes:
    """One attempt to make every operation conform, given which slots are arrays.

    A size is a class of equal sizes, numbered from 0, which is the size 1.
    """

    def __init__(
        self, groups: Sequence[Sequence[Term]], variables: Mapping[str, Variable], arrays: set[Slot]
    ) -> None:
        self.variables, self.arrays = variables, arrays
        self.parent = [0]
        self.value: dict[int, Term | list[int]] = {0: terms.ONE}
        self.pairs: dict[Hashable, Pair] = {}
        self.axes: dict[Hashable, int] = {}
        self.defaults: list[tuple[int, Term]] = []
        self.ties: dict[str, int] = {}
        self.conflicts = 0
        for group in groups:
            self.alike(group)
        self.link_elements()
        self.collapsed = [s for s in arrays if s in self.pairs and self.is_scalar(self.pairs[s])]
        self.conflicts += len(self.collapsed)

    def new(self, value: Term | list[int] | None = None) -> int:
        if isinstance(value, Term) and value in self.axes:
            return self.axes[value]
        if value is terms.ONE:
            return 0
        self.parent.append(size := len(self.parent))
        if value is not None:
            self.value[size] = value
            self.axes.update({value: size} if isinstance(value, Term) else {})
        return size

    def axis(self, key: Hashable) -> int:
        if key not in self.axes:
            self.axes[key] = self.new()
        return self.axes[key]

    def find(self, size: int) -> int:
        while self.parent[size] != size:
            size = self.parent[size]
        return size

    def is_scalar(self, pair: Pair) -> bool:
        return self.find(pair[0]) == self.find(pair[1]) == 0

    def unify(self, first: int, second: int) -> None:
        kept, other = self.find(first), self.find(second)
        if kept == other:
            return
        if kept not in self.value or (isinstance(self.value.get(other), list) and kept):
            kept, other = other, kept
        ours, theirs = self.value.get(kept), self.value.get(other)
        if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
            self.parent[other] = kept
            for pair in zip(ours, theirs, strict=True):
                self.unify(*pair)
        elif theirs is None or (isinstance(ours, list) and other):
            self.parent[other] = kept
            if isinstance(theirs, Term) and theirs.op == "var" and not theirs.args:
                self.ties[theirs.data[0]] = kept
        else:
            self.conflicts += 1 + (0 in (kept, other))

    def match(self, first: Pair, second: Pair) -> Pair:
        self.unify(first[0], second[0])
        self.unify(first[1], second[1])
        return first

    def alike(self, group: Sequence[Term]) -> Pair:
        pairs = [self.of(term) for term in group if term is not terms.ZERO]
        for pair in pairs[1:]:
            self.match(pairs[0], pair)
        return pairs[0] if pairs else SCALAR

    def scalars(self, group: Sequence[Term]) -> Pair:
        for term in group:
            self.match(SCALAR, self.of(term))
        return SCALAR

    def square(self, term: Term) -> Pair:
        self.unify(*(pair := self.of(term)))
        return pair

    def of(self, term: Term) -> Pair:
        if term not in self.pairs:
            self.pairs[term] = self.infer(term)
            if term.op in ("sum", "prod", "tabulate", "largest", "smallest"):
                self.run_along(term)
        return self.pairs[term]

    def of_slot(self, slot: Slot) -> Pair:
        if slot not in self.pairs:
            name, rank = slot
            stated = self.variables[name].sizes if not rank else None
            if stated is not None and len(stated) <= 2:
                pair = (*map(self.new, stated), 0, 0)[:2]
            elif slot not in self.arrays:
                pair = SCALAR
            elif name.endswith("·•"):
                pair = 0, self.new()
            else:
                pair = self.new(), self.new() if is_capital(name) else 0
            self.pairs[slot] = pair[0], pair[1]
            if self.variables[name].structure in ("symmetric", "positive definite") or (
                name == "I" and stated is None
            ):
                self.unify(*pair)
        return self.pairs[slot]

    def run_along(self, binder: Term) -> None:
        """The range of an index is, or suggests, the size of each axis that it picks from."""
        first, last = binder.args[1:]
        is_fixed = _is_fixed(last)
        for pick, at in _picks(binder):
            if pick.op == "var":
                size = self.axis((pick.data[0], len(pick.args), at))
            else:
                size = self.of(pick.args[0])[at - 1]
            if last.op == "axis":
                self.unify(size, self.axis(last))
            elif is_fixed and first in (terms.ZERO, terms.ONE):
                length = last if first is terms.ONE else terms.add(last, terms.ONE)
                self.defaults.append((size, length))

    def link_elements(self) -> None:
        """x_i runs along the vector x, and A_ij along both axes of the matrix A."""
        for key, size in list(self.axes.items()):
            if isinstance(key, tuple):
                name, rank, at = key
                stated = self.variables[name].sizes
                if stated is not None and len(stated) == rank:
                    self.unify(size, self.new(stated[at]))
                if at and at == rank - 1 and (name, at) in self.arrays:
                    self.unify(size, self.of_slot((name, at))[0])
                if (name, 0) in self.arrays and (name, rank) not in self.arrays and rank <= 2:
                    whole = self.of_slot((name, 0))
                    self.unify(size, whole[at])
                    if rank == 1 and stated is None:
                        self.unify(whole[1], 0)

    def infer(self, term: Term) -> Pair:
        op, args = term.op, term.args
        if op in ("var", "bound"):
            for at in range(len(args)):
                self.axis((term.data[0], len(args), at))
            self.scalars(args)
            return self.of_slot(slot) if (slot := slot_of(term)) else SCALAR
        if op in LIKE_FIRST:
            pair = self.of(args[0])
            self.scalars(args[1:] if op != "chance" else ())
            return pair
        if op == "mul":
            return self.product(args)
        if op in ("add", "hadamard"):
            return self.alike(args)
        if op == "div":
            self.scalars(args[1:])
            return self.of(args[0])
        if op == "pow":
            self.scalars(args[1:])
            return self.square(args[0]) if args[1].op == "number" else self.scalars(args[:1])
        if op == "cases":
            self.scalars(args[::2])
            return self.alike(args[1::2])
        if op == "call":
            return self.of(args[0]) if self.is_stated(args) else self.scalars(args)
        return self.of_matrices(term)

    def is_stated(self, args: Sequence[Term]) -> bool:
        """A function acts on each entry only of what is known to be an array."""
        slots = (slot_of(part) for part in terms.subterms(*args))
        return len(args) == 1 and any(s and not s[1] and self.variables[s[0]].sizes for s in slots)

    def product(self, factors: Sequence[Term]) -> Pair:
        rows, columns = self.of(factors[0])
        for factor in factors[1:]:
            height, width = pair = self.of(factor)
            if self.is_scalar((rows, columns)):
                rows, columns = pair
            elif factor.op == "dotted" and self.find(columns) == 0 != self.find(height):
                self.unify(rows, height)
                rows, columns = 0, width
            elif not self.is_scalar(pair):
                self.unify(columns, height)
                columns = width
        return rows, columns

    def of_matrices(self, term: Term) -> Pair:
        op, args = term.op, term.args
        pairs = [self.of(arg) for arg in args]
        match op:
            case "transpose":
                return pairs[0][::-1]
            case "outer":
                self.unify(pairs[0][1], pairs[1][1])
                return pairs[0][0], pairs[1][0]
            case "inv":
                return self.square(args[0])
            case "det" | "tr":
                self.square(args[0])
            case "inner" | "same" | "compare":
                self.alike(args)
            case "normal":
                self.alike(args[:2])
                for pair, size in zip(pairs[2:], pairs[0], strict=False):
                    self.match(pair, (size, size))
            case "length":
                self.unify(*((self.alike(args)[1], 0) if term.data == 1 else self.alike(args)))
            case "slice":
                return (pairs[0][0], 0) if term.data else (0, pairs[0][1])
            case "identity" | "ones" | "zeros":
                sizes = [self.new(arg) for arg in args] or [self.new()]
                return sizes[0], sizes[-1] if op == "identity" or args[1:] else 0
            case "diag":
                rows, columns = pairs[0]
                return (rows, rows) if self.find(columns) == 0 else (rows, 0)
            case "entry":
                if len(args) == 2:
                    self.unify(pairs[0][1], 0)
            case "vec" | "kronecker":
                return self.new(), 0 if op == "vec" else self.new()
            case "blocks":
                return self.blocks(args, term.data)
            case "tabulate":
                first, last = args[1:]
                length = terms.add(last, terms.ONE) if first is terms.ZERO else last
                size = self.axis(last) if last.op == "axis" else self.new()
                self.defaults += [(size, length)] if last.op != "axis" and _is_fixed(last) else []
                return (0, size) if term.data[0] else (size, pairs[0][1])
            case "derivative":
                return self.derivative(term, pairs[0], pairs[1])
        return SCALAR

    def derivative(self, term: Term, body: Pair, by: Pair) -> Pair:
        if self.is_scalar(by):
            return body
        if term.args[2] is terms.TWO:
            return by[0], by[0]
        pair = by if self.is_scalar(body) else (by[0], body[0] if self.find(body[0]) else body[1])
        return pair[::-1] if term.data[2] else pair

    def blocks(self, items: Sequence[Term], width: int) -> Pair:
        heights = [self.new() for _ in range(len(items) // width)]
        widths = [self.new() for _ in range(width)]
        by_rows = [items[at : at + width] for at in range(0, len(items), width)]
        by_columns = [items[at::width] for at in range(width)]
        for at, item in enumerate(items):
            if item is not terms.ZERO:
                self.match((heights[at // width], widths[at % width]), self.of(item))
        for line, size in (
            *zip(by_rows, heights, strict=True),
            *zip(by_columns, widths, strict=True),
        ):
            if all(item is terms.ZERO for item in line):
                self.unify(size, 0)
        rows, columns = (
            parts[0] if len(parts) == 1 else self.joined(parts) for parts in (heights, widths)
        )
        return rows, columns

    def joined(self, parts: list[int]) -> int:
        is_plain = all(self.find(part) == 0 for part in parts)
        return self.new(terms.number(len(parts)) if is_plain else parts)

    def unnamed(self) -> list[int]:
        """The sizes that nothing fixes or suggests."""
        known = {self.find(size) for size, _ in self.defaults} | self.value.keys()
        sizes = (size for slot in sorted(self.arrays) for size in self.pairs.get(slot, ()))
        return sorted(set(map(self.find, sizes)) - known)

    def length(self, size: int, depth: int = 0) -> Term:
        """A size as a term. One that nothing fixes becomes a new name."""
        root = self.find(size)
        value = self.value.get(root)
        if isinstance(value, list) and depth < 8:
            return terms.add(*(self.length(part, depth + 1) for part in value))
        if isinstance(value, Term):
            return value
        stated = (length for each, length in self.defaults if self.find(each) == root)
        if length := next(stated, None):
            return length
        variable = self.variables[name := f"#{root:03}"]
        variable.integer = variable.counts = True
        return terms.variable(name)
