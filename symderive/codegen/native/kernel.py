"""A program as a Python function, or as a C function for other compiled code to call."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from symderive.calculus.program import Program
from symderive.codegen.bound import Bound
from symderive.codegen.native.assembly import INTEGER, POINTER, Module
from symderive.codegen.native.batch import Batch
from symderive.codegen.native.body import Body, Pointer
from symderive.codegen.native.concrete import Concrete
from symderive.codegen.native.entry import builtin
from symderive.codegen.native.jit import MachineCode, host, thread_count
from symderive.codegen.native.memory import Arena, Buffer

# Work of some microseconds, against which releasing the GIL costs nothing.
_LONG_CALL = 400_000

_shared: weakref.WeakKeyDictionary[Bound, Concrete] = weakref.WeakKeyDictionary()


def _body(program: Program, bound: Bound) -> Body:
    concrete = _shared.get(bound) or _shared.setdefault(bound, Concrete(bound))
    with concrete.lock:
        return Body.of(program, concrete)


def compile_program(program: Program, bound: Bound, name: str, owner: Any) -> Callable[..., Any]:
    """The function from points, and directions if it takes them, to the program's results.

    It pickles as the attribute `name` of the object whose ``__reduce__`` is `owner`.
    """
    body = _body(program, bound)
    function = Module().function("kernel", POINTER, POINTER, INTEGER)
    pointers, workspace, threads = function.arguments
    sizes = [*[body.dimension] * body.arity, *map(math.prod, body.shapes)]
    buffers = [Buffer((pointers + at).load(POINTER), size) for at, size in enumerate(sizes)]
    arena = Arena(workspace)
    body.write(arena, buffers[: body.arity], buffers[body.arity :], threads)
    function.finish()
    code = MachineCode(str(function.module), body.concrete.storage, body.work)
    fields = {
        "address": code.address(function.name),
        "arity": body.arity,
        "dimension": body.dimension,
        "workspace": arena.workspace_words,
        "threads": thread_count(),
        "long": body.work > _LONG_CALL,
    }
    one_point = builtin(name, owner, code, None, body.shapes, **fields)
    return builtin(name, owner, code, _AnyPoints(one_point, body, bound), body.shapes, **fields)


class _AnyPoints:
    """Lists, other types, other strides and batches."""

    def __init__(self, one_point: Callable[..., Any], body: Body, bound: Bound) -> None:
        self._one_point, self._body, self._bound = one_point, body, bound
        self._shapes, self._arity = body.shapes, body.arity

    @cached_property
    def _batch(self) -> Batch:
        with self._body.concrete.lock:
            return Batch(self._body)

    def __call__(self, *args: Any, **named: Any) -> Any:
        if self._arity == 1:
            inputs = [self._bound.points(*args, **named)]
        else:
            inputs = list(self._bound.points_and_directions(*args, **named))
        *batch, dimension = inputs[0].shape
        if not batch:
            return self._one_point(*map(_in_order, inputs))
        count = math.prod(batch)
        rows = [each.reshape(count, dimension) for each in inputs]
        results = self._batch(rows) if count >= 2 * host().lanes else self._one_by_one(rows)
        shaped = [
            each.reshape(*batch, *shape) for each, shape in zip(results, self._shapes, strict=True)
        ]
        return shaped[0] if len(shaped) == 1 else tuple(shaped)

    def _one_by_one(self, rows: list[np.ndarray]) -> list[np.ndarray]:
        results = [np.empty((len(rows[0]), *shape)) for shape in self._shapes]
        for at, point in enumerate(zip(*map(_in_order, rows), strict=True)):
            found = self._one_point(*point)
            for result, part in zip(results, found if len(results) > 1 else [found], strict=True):
                result[at] = part
        return results


def _in_order(points: np.ndarray) -> np.ndarray:
    """Exactly the array that the entry takes."""
    return np.ascontiguousarray(points).view(np.float64)


def pointer(program: Program, bound: Bound) -> Pointer:
    return _body(program, bound).pointer()
