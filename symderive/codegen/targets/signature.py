"""The arguments of generated functions, under names that are safe in Python and in C."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Iterable

from symderive.calculus.graph import Array, Axis, Graph, Node
from symderive.calculus.program import Block, Program, Result
from symderive.core.primitives import OPERATIONS

_C_WORDS = """auto bool case char const default do double enum extern float goto inline int long
register restrict short signed sizeof static struct switch typedef union unsigned void volatile
asm typeof true false main abort calloc free linux unix errno NAN INFINITY NULL int64_t
size_t"""
_OUR_WORDS = """np jnp jax torch special math out batch value gradient hessian jacobian hvp
value_and_gradient"""
_RESERVED = {
    *keyword.kwlist,
    *_C_WORDS.split(),
    *_OUR_WORDS.split(),
    *(row.spellings.get("c", "") for row in OPERATIONS.values()),
}
# Temporaries, helper functions and the C library's macros.
_RESERVED_FORMS = re.compile(r"v\d+|_.*|sd_.*|[A-Z]+_[A-Z0-9_]{2,}|M_E")


class Signature:
    """Variables, then data, then the sizes that no array's shape gives."""

    def __init__(self, graph: Graph, arrays: Iterable[Array]) -> None:
        self.arrays = tuple(arrays)
        self._taken: set[str] = set()
        self._indices: dict[Axis, str] = {}
        self.names = {array: self.unused(array.name) for array in self.arrays}
        self.shaped: dict[Node, tuple[Array, int]] = {}
        for array in self.arrays:
            for at, length in enumerate(array.shape):
                if length.op == "size":
                    self.shaped.setdefault(length, (array, at - len(array.shape)))
        sizes = [node for node in graph.nodes.values() if node.op == "size"]
        self.sizes = {node: self.unused(_size_name(node.attr)) for node in sizes}
        self.loose_sizes = [node for node in sizes if node not in self.shaped]

    def index(self, axis: Axis) -> str:
        if axis not in self._indices:
            self._indices[axis] = self.unused(axis.name.partition("#")[0])
        return self._indices[axis]

    def unused(self, wanted: str) -> str:
        """An ASCII identifier like `wanted`, which nothing else has."""
        spelled = unicodedata.normalize("NFKD", wanted.replace("'", "_prime"))
        name = re.sub(r"\W+", "_", spelled, flags=re.ASCII).strip("_")[:40]
        name = name if name[:1].isalpha() else f"x{name}"
        if name in _RESERVED or _RESERVED_FORMS.fullmatch(name):
            name = f"{name.lower()}_" if not name.startswith("sd_") else f"x_{name}"
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _size_name(name: str) -> str:
    return name if name.startswith("n_") else f"n_{name}"


def recipe_program(name: str) -> Program:
    """A primitive's recipe as a function of its own, for a target that has no spelling for it."""
    row, graph = OPERATIONS[name], Graph()
    assert row.recipe is not None
    letters = "t" if row.arity == 1 else "abc"[: row.arity or 2]
    variables = tuple(Array(letter, (), "variable") for letter in letters)
    value = row.recipe(graph, *map(graph.load, variables))
    return Program(graph, variables, (Result(name, (), (Block(value),)),))
