"""What each name in a formula or a model is: declared, defined, an axis, or left to inference."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sympy import Symbol

from symderive.core.errors import InputError
from symderive.core.names import GREEK
from symderive.notation import tree
from symderive.notation.declarations import Written
from symderive.notation.meaning.axes import is_index_name

CONSTANTS = ("pi", "e", "oo")


class Reshaped(Exception):
    """A name has turned out to be an array or a size, so everything is read again."""


class Defined(NamedTuple):
    """``name[indices] = body``, or ``name(arguments) = body``."""

    body: tree.Node
    indices: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()


def distinct_nodes(roots: Iterable[tree.Node]) -> Iterator[tree.Node]:
    """Every node once, parents first, even where SymPy input shares subtrees."""
    seen, pending = set(), list(roots)[::-1]
    while pending:
        node = pending.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            pending.extend(reversed(tree.children(node)))


def index_names(position: tree.Node) -> Iterator[str]:
    """The names in one index, leaving out the arrays that it gathers from."""
    if isinstance(position, tree.Name):
        yield position.text
    elif not isinstance(position, tree.Index):
        for child in tree.children(position):
            yield from index_names(child)


@dataclass
class Namespace:
    variables: list[Written] | None = None
    parameters: list[Written] = field(default_factory=list)
    implied: list[Written] = field(default_factory=list)
    definitions: dict[str, Defined] = field(default_factory=dict)
    ranks: dict[str, int] = field(default_factory=dict)
    axis_names: set[str] = field(default_factory=set)
    sizes: set[str] = field(default_factory=set)
    bare: set[str] = field(default_factory=set)
    written_symbols: dict[str, Symbol] = field(default_factory=dict)
    uses_matrices: bool = False
    syntax: str | None = None
    declared: dict[str, Written] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        for each in self.written:
            if each.name is None:
                continue
            if each.name in self.declared and any(each is v for v in self.variables or ()):
                raise InputError(
                    f"{each.name} is declared twice.",
                    f"Give both bounds at once, as in 0 < {each.name} < 1.",
                    each.span,
                    each.source,
                )
            self.declared.setdefault(each.name, each)
            if each.axes:
                self.ranks[each.name] = len(each.axes)
                self.axis_names |= {axis.name for axis in each.axes if axis.name}
        for name in self.axis_names & self.declared.keys():
            if not self.is_variable(name):
                del self.declared[name]

    @property
    def written(self) -> list[Written]:
        return [*(self.variables or ()), *self.parameters, *self.implied]

    def variable_names(self, used: Iterable[str]) -> list[str]:
        """Those in `over`, or else in alphabetical order every name that is not in `where`."""
        if self.variables is None:
            return sorted(set(used) - {each.name for each in self.parameters})
        for each in self.variables:
            if each.name is None:
                hint = "Solve it for one name, as in 0 < x < 1 - y."
                raise InputError("This declares no variable.", hint, each.span, each.source)
        return [str(each.name) for each in self.variables]

    def survey(self, roots: Iterable[tree.Node]) -> None:
        """Note which names are indexed, which are axes, and whether matrices are about."""
        declared_axes, running = set(self.axis_names), set[object]()
        for node in distinct_nodes(roots):
            if isinstance(node, tree.Range):
                running.add(node.variable and tree.flat_name(node.variable))
            match node:
                case tree.Index(base, positions):
                    running.update(map(tree.flat_name, positions))
                    if (name := tree.flat_name(base)) and name not in self.definitions:
                        self.ranks[name] = max(self.ranks.get(name, 0), len(positions))
                    names = (name for at in positions for name in index_names(at))
                    self.axis_names |= {name for name in names if self.is_free(name)}
                case tree.Reduction(over=tree.Range(tree.Name(name), None)):
                    self.axis_names.add(name)
                case tree.Product(operators=operators) if "@" in operators:
                    self.uses_matrices = True
                case tree.Transpose() | tree.Call("inv" | "det" | "logdet" | "tr" | "solve"):
                    self.uses_matrices = True
        # In x[n - 1 - i], with x[n] declared, n is the size.
        self.sizes |= {name for name in declared_axes - running if not is_index_name(name)}

    def is_variable(self, name: str) -> bool:
        return any(each.name == name for each in self.variables or ())

    def is_free(self, name: str) -> bool:
        return name not in self.declared and name not in self.definitions

    def is_index(self, name: str) -> bool:
        """Whether this name, standing in brackets, runs along an axis."""
        return name in self.axis_names and name not in self.sizes and self.is_free(name)

    def make_size(self, name: str) -> Reshaped:
        if self.is_variable(name) or name in self.sizes:
            raise InputError(f"The size of an axis cannot depend on {name}.", "Fix the size.")
        self.declared.pop(name, None)
        self.axis_names.add(name)
        self.sizes.add(name)
        return Reshaped()

    def reshape(self, name: str, rank: int) -> Reshaped:
        self.ranks[name] = rank
        return Reshaped()

    def other_reading(self, name: str) -> list[str] | None:
        """The known names that an undeclared one could be a product of, as xy is of x and y."""
        if name in GREEK or not name.isalpha():
            return None
        known = (self.bare | self.declared.keys() | self.definitions.keys()) - self.axis_names
        known -= {name, "e"}
        splits: dict[int, list[str]] = {0: []}
        for end in range(1, min(len(name), 30) + 1):
            for start in list(splits):
                if name[start:end] in known:
                    splits.setdefault(end, [*splits[start], name[start:end]])
        return splits.get(len(name))
