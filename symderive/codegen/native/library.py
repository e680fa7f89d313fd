"""Scalar functions of the C library and of SciPy, called once a lane."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from importlib import import_module

from symderive.codegen.native.assembly import C_INT, REAL, Value, Variable

_FROM_C = {"exp", "log", "log1p", "expm1", "pow", "atan2", "erf", "erfc"} | {
    f"{inverse}{name}{hyperbolic}"
    for inverse in ("", "a")
    for name in ("sin", "cos", "tan")
    for hyperbolic in ("", "h")
}
_SCIPY_NAMES = {"loggamma": "gammaln", "digamma": "psi"}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def capsule_address(capsule: object) -> int:
    return _capsule_pointer(capsule, _capsule_name(capsule))


def python_address(name: str) -> int:
    """The address of a function in Python's C API."""
    return ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0


@cache
def lapack_address(name: str) -> int:
    return capsule_address(import_module("scipy.linalg.cython_lapack").__pyx_capi__[name])


@cache
def _scipy_address(name: str, arity: int) -> int:
    """Cython exports one function for each type; find the one that is all doubles."""
    exported = import_module("scipy.special.cython_special").__pyx_capi__
    signature = f"double ({'double, ' * arity}int __pyx_skip_dispatch)".encode()
    capsules = (capsule for key, capsule in exported.items() if _unfused(key) == name)
    return capsule_address(next(each for each in capsules if _capsule_name(each) == signature))


def _unfused(key: str) -> str:
    return key.removeprefix("__pyx_fuse_").lstrip("0123456789_")


def call(name: str, *args: Value) -> Value:
    """The library's function, in every lane."""
    code = args[0].code
    args = tuple(code.alike(*args))
    if args[0].lanes > 1:
        return code.module.outlined(_in_each_lane(name), *args)
    if name in _FROM_C:
        return code.external(name, *args, kind=REAL)
    address = _scipy_address(_SCIPY_NAMES.get(name, name), len(args))
    return code.call(address, *args, code.value(0, C_INT), kind=REAL)


@cache
def _in_each_lane(name: str) -> Callable[..., Value]:
    def body(*args: Value) -> Value:
        result = Variable(args[0])
        with args[0].code.loop(0, args[0].lanes) as lane:
            entry = call(name, *(arg.lane(lane) for arg in args))
            result.set(result.get().with_lane(lane, entry))
        return result.get()

    return body


def patched(usual: Value, valid: Value, name: str, *args: Value) -> Value:
    """`usual` in the lanes where it is `valid`, and the library's answer in the rare others."""
    result = Variable(usual)
    with usual.code.when((~valid).any(), rare=True):
        result.set(valid.where(usual, call(name, *args)))
    return result.get()
