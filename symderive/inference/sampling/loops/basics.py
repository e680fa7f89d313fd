"""How the loops are compiled, what they work on, and how they call a model."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

# Nothing in a loop allocates, so the atomic counting of references to arrays is switched off.
OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
# These are called only from other compiled code, and a wrapper for Python is slow to compile.
compiled = numba.njit(no_cpython_wrapper=True, **OPTIONS)
inlined = numba.njit(no_cpython_wrapper=True, forceinline=True, **OPTIONS)
# Only sums are reordered: tests for NaN and infinity must survive.
summing = numba.njit(
    no_cpython_wrapper=True, forceinline=True, fastmath={"reassoc", "contract"}, **OPTIONS
)


class Call(NamedTuple):
    """A model's compiled function, and the address of one chain's working memory for it."""

    address: int
    memory: int


class Block(NamedTuple):
    """Unconstrained coordinates, ``state[first : first + len(scale)]``, that move together.

    `density` gives their log density, and then its gradient if the update needs one. `declared`
    gives the entries `targets` of the state, which they stand for. The metric is the map from
    whitened coordinates, ``scale * (z + basis' (stretch * (basis z)))``.
    """

    density: Call
    declared: Call
    targets: np.ndarray
    first: int
    scale: np.ndarray
    basis: np.ndarray
    stretch: np.ndarray
    tuning: np.ndarray
    work: np.ndarray


_C_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


def evaluate(function: Call, state: np.ndarray, out: np.ndarray) -> None:
    """What `call` does, from Python."""
    _C_FUNCTION(function.address)(state.ctypes.data, out.ctypes.data, function.memory)


@intrinsic
def call(typing: Any, address: Any, memory: Any, state: Any, out: Any) -> Any:
    """Run the C function ``void f(double *state, double *out, void *memory)``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        arrays = [
            context.make_array(signature.args[at])(context, builder, args[at]).data for at in (2, 3)
        ]
        pointers = [*arrays, builder.inttoptr(args[1], arrays[0].type)]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in pointers])
        builder.call(builder.inttoptr(args[0], kind.as_pointer()), pointers)
        return context.get_dummy_value()

    return numba.void(address, memory, state, out), emit


@inlined
def copy(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@summing
def dot(a: np.ndarray, b: np.ndarray, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@summing
def stretch(block: Block, vector: np.ndarray) -> None:
    """Apply the metric's symmetric part in place, one orthogonal direction at a time."""
    size = len(block.scale)
    for k in range(len(block.stretch)):
        direction = block.basis[k]
        amount = block.stretch[k] * dot(direction, vector, size)
        for i in range(size):
            vector[i] += amount * direction[i]


@inlined
def log_density(block: Block, state: np.ndarray, out: np.ndarray) -> float:
    """The log density, which is -inf wherever it is not a finite number."""
    call(block.density.address, block.density.memory, state, out)
    return out[0] if np.isfinite(out[0]) else -np.inf


@inlined
def publish(block: Block, state: np.ndarray, scratch: np.ndarray) -> None:
    """Bring the declared variables into line with the block's coordinates."""
    call(block.declared.address, block.declared.memory, state, scratch)
    for i in range(len(block.targets)):
        state[block.targets[i]] = scratch[i]
