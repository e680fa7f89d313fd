"""A Python builtin that checks its arguments, makes fresh results and runs a kernel's code.

One entry, compiled once, serves every kernel. It finds what to do in the bytes of its ``self``.
Whatever is not a contiguous float64 vector of the right length goes to a Python fallback.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any, SupportsIndex

import numpy as np

from symderive.codegen.native.assembly import (
    C_INT,
    INTEGER,
    POINTER,
    Function,
    Module,
    Operand,
    Value,
    Variable,
)
from symderive.codegen.native.jit import MachineCode
from symderive.codegen.native.library import capsule_address, python_address

_FLOAT64 = np.dtype(np.float64)
# In words. Every object starts with the same header, which ends with its type.
_HEADER = object.__basicsize__ // 8
_DATA, _NDIM, _SHAPE, _STRIDES, _DTYPE = (_HEADER + at for at in (0, 1, 2, 3, 5))
_BYTES_DATA, _TUPLE_ITEMS = (bytes.__basicsize__ - 1) // 8, tuple.__basicsize__ // 8
_NEW_FROM_DESCR = 94
_METH_FASTCALL_WITH_KEYWORDS = 0x82

_FIELDS = ("address", "fallback", "arity", "dimension", "workspace", "threads", "long", "results")
_RESULT_WORDS, _MOST_RESULTS, _STACK_WORKSPACE = 33, 4, 2048


class Description(bytes):
    """The entry's instructions, which keep what they point to alive."""

    code: MachineCode
    fallback: Callable[..., Any] | None
    owner: Any

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # A builtin is pickled as the attribute of its own name on its ``self``.
        return self.owner


def builtin(
    name: str,
    owner: Any,
    code: MachineCode,
    fallback: Callable[..., Any] | None,
    shapes: Sequence[Sequence[int]],
    **fields: int,
) -> Callable[..., Any]:
    """The function that calls ``f(pointers, workspace, threads)`` at an `address` in `code`.

    The pointers are those of its `arity` arguments, then those of the results. A `long` call
    releases the GIL. `owner` is the ``__reduce__`` of an object whose attribute `name` is this
    function.
    """
    fields |= {"fallback": id(fallback), "results": len(shapes)}
    words = [fields[field] for field in _FIELDS]
    for shape in shapes:
        words += [len(shape), *shape, *[0] * (_RESULT_WORDS - 1 - len(shape))]
    description = Description(struct.pack(f"{len(words)}q", *words))
    description.code, description.fallback, description.owner = code, fallback, owner
    return _new_builtin(ctypes.byref(_definition(name, fields["arity"])), description, None)


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(python_address("PyCFunction_NewEx"))
_keep_forever = ctypes.PYFUNCTYPE(None, ctypes.py_object)(python_address("Py_IncRef"))


@cache
def _definition(name: str, arity: int) -> _MethodDefinition:
    doc = f"{name}($self, {', '.join('xv'[:arity])})\n--\n\nCompiled for this CPU."
    definition = _MethodDefinition(
        name.encode(), _entry(), _METH_FASTCALL_WITH_KEYWORDS, doc.encode()
    )
    # Python reads a builtin's definition while freeing it, which may be as late as shutdown.
    _keep_forever(definition)
    return definition


@cache
def _entry() -> int:
    module = Module()
    code = module.function("entry", POINTER, POINTER, INTEGER, POINTER)
    _Entry(code).write()
    compiled = MachineCode(str(module))
    _keep_forever(compiled)
    return compiled.address(code.name)


class _Entry:
    def __init__(self, code: Function) -> None:
        self.code, self.null = code, code.value(0, POINTER)
        self.words = code.arguments[0] + _BYTES_DATA
        self.field = {name: (self.words + at).load(INTEGER) for at, name in enumerate(_FIELDS)}
        self.pointers = code.stack(f"[{2 + _MOST_RESULTS} x ptr]")

    def python(self, name: str, *args: Operand, kind: str = POINTER) -> Any:
        return self.code.call(python_address(name), *args, kind=kind)

    def object(self, constant: object) -> Value:
        return self.code.value(id(constant), POINTER)

    def write(self) -> None:
        self._take_arguments()
        result = self._make_results()
        self._run(result)
        self.code.finish(result)

    def _fall_back_unless(self, condition: Value) -> None:
        with self.code.when(~condition, rare=True):
            fallback = self.field["fallback"].to(POINTER)
            self.code.leave(self.python("PyObject_Vectorcall", fallback, *self.code.arguments[1:]))

    def _take_arguments(self) -> None:
        _, arguments, count, keywords = self.code.arguments
        self._fall_back_unless(count.equals(self.field["arity"]) & keywords.equals(0))
        with self.code.loop(0, count) as at:
            array = (arguments + at).load(POINTER)

            def word(offset: int, kind: str = POINTER) -> Value:
                return (array + offset).load(kind)

            self._fall_back_unless(word(_HEADER - 1).equals(id(np.ndarray)))
            self._fall_back_unless(word(_NDIM, C_INT).equals(1) & word(_DTYPE).equals(id(_FLOAT64)))
            length, stride = word(_SHAPE).load(INTEGER), word(_STRIDES).load(INTEGER)
            contiguous = stride.equals(8) | (length < 2)
            self._fall_back_unless(length.equals(self.field["dimension"]) & contiguous)
            (self.pointers + at).store(word(_DATA))

    def _fail_if_null(self, pointer: Value, owned: Value) -> None:
        with self.code.when(pointer.equals(0), rare=True):
            self.python("Py_DecRef", owned, kind="")
            self.code.leave(self.python("PyErr_NoMemory"))

    def _make_results(self) -> Value:
        """The one result, or a tuple of them."""
        code, count = self.code, self.field["results"]
        result = Variable(self.null)
        with code.when(count > 1):
            result.set(self.python("PyTuple_New", count))
            self._fail_if_null(result.get(), self.null)
        with code.loop(0, count) as at:
            shape = self.words + (at * _RESULT_WORDS + len(_FIELDS))
            ndim, made, data = shape.load(INTEGER), Variable(self.null), Variable(self.null)
            with code.when(ndim.equals(0)):
                made.set(self.python("PyType_GenericAlloc", self.object(np.float64), 0))
                self._fail_if_null(made.get(), result.get())
                data.set(made.get() + _HEADER)
            with code.when(ndim > 0):
                made.set(self._new_array(ndim, shape + 1))
                self._fail_if_null(made.get(), result.get())
                data.set((made.get() + _DATA).load(POINTER))
            (self.pointers + (at + self.field["arity"])).store(data.get())
            with code.when(count > 1):
                (result.get() + (at + _TUPLE_ITEMS)).store(made.get())
            result.set((count > 1).where(result.get(), made.get()))
        return result.get()

    def _new_array(self, ndim: Value, shape: Value) -> Value:
        table = capsule_address(import_module("numpy._core._multiarray_umath")._ARRAY_API)
        function = ctypes.c_void_p.from_address(table + 8 * _NEW_FROM_DESCR).value or 0
        self.python("Py_IncRef", self.object(_FLOAT64), kind="")
        kinds, null = (self.object(np.ndarray), self.object(_FLOAT64)), self.null
        flags = self.code.value(0, C_INT)
        return self.code.call(
            function, *kinds, ndim.to(C_INT), shape, null, null, flags, null, kind=POINTER
        )

    def _run(self, result: Value) -> None:
        code, words = self.code, self.field["workspace"]
        workspace, state = (
            Variable(code.stack(f"[{_STACK_WORKSPACE} x double]")),
            Variable(self.null),
        )
        with code.when(words > _STACK_WORKSPACE):
            workspace.set(self.python("PyMem_RawMalloc", words * 8))
            self._fail_if_null(workspace.get(), result)
        with code.when(self.field["long"] > 0):
            state.set(self.python("PyEval_SaveThread"))
        code.call(
            self.field["address"].to(POINTER), self.pointers, workspace.get(), self.field["threads"]
        )
        with code.when(self.field["long"] > 0):
            self.python("PyEval_RestoreThread", state.get(), kind="")
        with code.when(words > _STACK_WORKSPACE):
            self.python("PyMem_RawFree", workspace.get(), kind="")
