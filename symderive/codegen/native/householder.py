"""The triangular factor of a tall matrix.

LAPACK's is many times slower on a narrow one, and its last bits may depend on its threads.
"""

from __future__ import annotations

import ctypes
from functools import cache

import numpy as np

from symderive.codegen.native.assembly import INTEGER, POINTER, REAL, Module, Value
from symderive.codegen.native.elementary import copysign
from symderive.codegen.native.jit import MachineCode
from symderive.codegen.native.memory import product_plus, sum_of_lanes
from symderive.codegen.native.storage import aligned_empty

_STRIP = 64
_NEGLIGIBLE = 1e-280
_Signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 2)


def triangular_factor(rows: np.ndarray) -> np.ndarray:
    """The upper triangular R for which R'R is rows' rows. Squares of entries must be in range."""
    rows, width = np.ascontiguousarray(rows), rows.shape[1]
    triangle, strip = np.zeros((width, width)), aligned_empty((width, _STRIP))
    code, name = _compiled()
    addresses = (each.ctypes.data for each in (rows, triangle, strip))
    _Signature(code.address(name))(*addresses, *rows.shape)
    return triangle


@cache
def _compiled() -> tuple[MachineCode, str]:
    code = Module().function("factorise", POINTER, POINTER, POINTER, INTEGER, INTEGER)
    rows, triangle, strip, count, width = code.arguments
    with code.loop(0, count, _STRIP) as first:
        with code.loop(0, _STRIP) as row, code.loop(0, width) as column:
            entry = (rows + ((first + row).at_most(count - 1) * width + column)).load()
            (strip + (column * _STRIP + row)).store((first + row < count).where(entry, 0.0))
        with code.loop(0, width) as column:
            _reflect(triangle + column * width, strip, column, width)
    code.finish()
    return MachineCode(str(code.module)), code.name


def _reflect(row: Value, strip: Value, pivot: Value, width: Value) -> None:
    """Householder's reflection that moves one column of the strip into one row of the triangle."""
    code, vector = row.code, (strip + pivot * _STRIP).load(REAL, _STRIP)
    squares = sum_of_lanes(vector * vector)
    with code.when(squares > _NEGLIGIBLE):
        old = (row + pivot).load()
        new = -copysign(code.intrinsic("sqrt", old * old + squares), old)
        (row + pivot).store(new)
        head = old - new
        scale = 1.0 / (new * head)
        with code.loop(pivot + 1, width) as column:
            top, below = row + column, strip + column * _STRIP
            entry, entries = top.load(), below.load(REAL, _STRIP)
            share = (head * entry + sum_of_lanes(vector * entries)) * scale
            top.store(product_plus((share, head), entry))
            below.store(product_plus((share, vector), entries))
