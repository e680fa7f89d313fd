"""Which axes are one axis, and what their sizes and indices are finally called."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count

from sympy import Basic, Expr, Symbol

from symderive.core.arrays import Axis, Binder, fresh_index, index, size, substitute
from symderive.core.errors import InputError

_INDEX_LETTERS = frozenset("ijklrst")
_UNNAMED = "_"


class Axes:
    """A union-find over provisional sizes: one for each axis name and each array dimension."""

    def __init__(self) -> None:
        self._parent: dict[Expr, Expr] = {}
        self._names: dict[Symbol, str | None] = {}
        self._counter = count()
        self.running: set[str] = set()
        self.any_fresh = False
        self.suggested: dict[Expr, str] = {}

    def named(self, name: str) -> Symbol:
        provisional = size(f"#{name}")
        self._names[provisional] = name
        return provisional

    def anonymous(self) -> Symbol:
        provisional = size(f"#{next(self._counter)}")
        self._names[provisional] = None
        return provisional

    def fresh(self, length: Expr) -> Axis:
        """An axis whose index clashes with nothing, until `Naming` gives it a letter."""
        self.any_fresh = True
        return Axis(index(f"{_UNNAMED}{next(self._counter)}"), length)

    def find(self, length: Expr) -> Expr:
        while length in self._parent:
            length = self._parent[length]
        return length

    def resolved(self, expr: Expr) -> Expr:
        """`expr` with one size for each set of axes that are known to be the same."""
        return expr.xreplace({each: self.find(each) for each in expr.free_symbols})

    def is_open(self, length: Expr) -> bool:
        """Whether nothing but the data will fix this size."""
        return self.find(length) in self._names

    def names_of(self, length: Expr) -> list[str]:
        root = self.find(length)
        return [name for each, name in self._names.items() if name and self.find(each) == root]

    def unify(self, first: Expr, second: Expr) -> None:
        first, second = self.find(first), self.find(second)
        if first == second:
            return
        for provisional, other in ((second, first), (first, second)):
            if provisional in self._names and not other.has(provisional):
                self._parent[provisional] = other
                return
        raise InputError(
            f"An axis of size {first} is matched with one of size {second}.".replace("#", ""),
            "Check the shapes, the transposes and the order of the indices.",
        )

    def naming(self, taken: set[str], first: Iterable[Expr] = ()) -> Naming:
        """The final names. The sizes in `first` get the earliest spare letters."""
        members: dict[Expr, list[str]] = {self.find(each): [] for each in first}
        for provisional, name in self._names.items():
            members.setdefault(self.find(provisional), []).extend([name] if name else [])
        used = {*taken, *filter(None, self._names.values())}
        roots: dict[Basic, Expr] = {}
        letters = {}
        for root, names in members.items():
            indices = [name for name in names if name in self.running or is_index_name(name)]
            suggested = [each for at, each in self.suggested.items() if self.find(at) == root]
            letter = (indices or suggested or [_spare_letter(used)])[0]
            if root in self._names:
                called = next((name for name in names if name not in indices), f"n_{letter}")
                roots[root] = size(called + "_" * (called in taken))
            letters[root] = letter

        def final(length: Expr) -> Expr:
            root = self.find(length)
            if root in roots:
                return roots[root]
            return root.xreplace({s: final(s) for s in root.free_symbols if s in self._names})

        sizes: dict[Basic, Expr] = {each: final(each) for each in self._names}
        by_size = {final(root): letter for root, letter in letters.items()}
        return Naming(sizes, by_size, taken, bool(sizes) or self.any_fresh)


def _spare_letter(used: set[str]) -> str:
    letter: str = fresh_index("i", used).name
    used.add(letter)
    return letter


def is_index_name(name: str) -> bool:
    """Whether a name reads as an index, so that its axis's size needs another one."""
    return name in _INDEX_LETTERS


def is_unnamed(running: Symbol) -> bool:
    return bool(running.name.startswith(_UNNAMED))


def _lettered(
    axes: Iterable[Axis], letters: dict[Expr, str], taken: set[str]
) -> dict[Basic, Symbol]:
    """A letter for each unnamed index: its axis's own, where that is not `taken`."""
    axes, renamed = list(axes), {}
    taken = taken | {axis.index.name for axis in axes}
    for axis in axes:
        if is_unnamed(axis.index):
            own = letters.get(axis.size, "i")
            others = set(letters.values()) - {own}
            renamed[axis.index] = fresh_index(own, taken | others)
            taken.add(renamed[axis.index].name)
    return renamed


def _with_letters(expr: Basic, letters: dict[Expr, str], values: set[str]) -> Basic:
    """`expr` with a readable letter for each index that matrix notation made up."""
    done: dict[Basic, Basic] = {}

    def visit(part: Basic) -> Basic:
        if part not in done:
            args = part.args
            if isinstance(part, Binder):
                axes = getattr(part, "axes", None) or [Axis(part.index, part.last + 1)]
                taken = values | {each.name for each in part.free_symbols}
                if renamed := _lettered(axes, letters, taken):
                    args = tuple(substitute(arg, renamed) for arg in args)
            args = tuple(map(visit, args))
            done[part] = part if args == part.args else part.func(*args)
        return done[part]

    return visit(expr)


@dataclass(frozen=True)
class Naming:
    """Gives an expression its final sizes and index letters. `values` are the names in use."""

    sizes: dict[Basic, Expr]
    letters: dict[Expr, str]
    values: set[str]
    is_needed: bool

    def __call__(self, expr: Basic) -> Basic:
        if not self.is_needed:
            return expr
        return _with_letters(substitute(expr, self.sizes), self.letters, self.values)

    def over(self, axes: Iterable[Axis]) -> tuple[tuple[Axis, ...], Callable[[Basic], Basic]]:
        """The final form of `axes`, and the naming of an expression in which they are free."""
        sized = [Axis(axis.index, self(axis.size)) for axis in axes]
        renamed = _lettered(sized, self.letters, self.values)
        final = tuple(Axis(renamed.get(axis.index, axis.index), axis.size) for axis in sized)
        return final, lambda expr: self(substitute(expr, renamed))
