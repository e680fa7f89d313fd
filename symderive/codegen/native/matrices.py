"""Inverses and determinants, and the position of a largest entry, over filled buffers."""

from __future__ import annotations

import math

from symderive.codegen.native import elementary, library
from symderive.codegen.native.assembly import C_INT, Value, Variable
from symderive.codegen.native.memory import Arena, Buffer

# Larger matrices go to LAPACK. Smaller ones are inverted in every lane at once.
_LARGEST_OWN = 12
_LAPACK_BLOCK = 32


def entries(order: int) -> int:
    """The room that `invert` needs: the matrix, its log determinant and its determinant."""
    return order * order + 2


def invert(matrix: Buffer, order: int, arena: Arena) -> None:
    """Replace a matrix by its inverse, followed by log |det| and det. Singular gives NaN."""
    pivots = arena.buffer(order, matrix.lanes)
    (_eliminate if order <= _LARGEST_OWN else _call_lapack)(matrix, pivots, order, arena)
    code, one = arena.code, arena.code.value(1.0).spread(matrix.lanes)
    log, determinant = Variable(one - 1.0), Variable(one)
    with code.loop(0, order) as at:
        pivot = pivots.get(at)
        determinant.set(determinant.get() * pivot)
        size = abs(pivot)
        log.set(log.get() + (elementary.log(size) if size.lanes > 1 else library.call("log", size)))
    matrix.set(order * order, log.get())
    matrix.set(order * order + 1, determinant.get())
    singular = ~(log.get() > -math.inf)
    with code.when(singular.any(), rare=True), code.loop(0, order * order) as at:
        matrix.set(at, singular.where(math.nan, matrix.get(at)))


def _eliminate(matrix: Buffer, pivots: Buffer, order: int, arena: Arena) -> None:
    """Gauss and Jordan on [A | I]. Rows are exchanged by selection, so lanes may disagree."""
    code, width = arena.code, 2 * order
    rows = arena.buffer(order * width, matrix.lanes)
    with code.loop(0, order) as row, code.loop(0, order) as column:
        rows.set(row * width + column, matrix.get(row * order + column))
        rows.set(row * width + column + order, row.equals(column).where(1.0, 0.0))
    with code.loop(0, order) as step:
        top = step * width
        with code.loop(step + 1, order) as row:
            larger = abs(rows.get(row * width + step)) > abs(rows.get(top + step))
            with code.loop(step, width) as column:
                upper, lower = rows.get(top + column), rows.get(row * width + column)
                rows.set(top + column, larger.where(lower, upper))
                # With one row negated, an exchange keeps the determinant.
                rows.set(row * width + column, larger.where(-upper, lower))
        pivot = rows.get(top + step)
        pivots.set(step, pivot)
        with code.loop(step, width) as column:
            rows.set(top + column, rows.get(top + column) / pivot.equals(0.0).where(1.0, pivot))
        with code.loop(0, order) as row, code.when(row.differs(step)):
            factor = -rows.get(row * width + step)
            with code.loop(step, width) as column:
                rows.add(row * width + column, (factor, rows.get(top + column)))
    with code.loop(0, order) as row, code.loop(0, order) as column:
        matrix.set(row * order + column, rows.get(row * width + column + order))


def _call_lapack(matrix: Buffer, pivots: Buffer, order: int, arena: Arena) -> None:
    code, room = arena.code, _LAPACK_BLOCK * order
    copy, exchanges, work = arena.take(order * order), arena.take(order), arena.take(room)
    size, work_size, status = (code.stack(C_INT) for _ in range(3))
    size.store(code.value(order, C_INT))
    work_size.store(code.value(room, C_INT))

    def entry(buffer: Buffer, at: Value) -> Value:
        return buffer.pointer + (at * buffer.lanes + lane)

    with code.loop(0, matrix.lanes) as lane:
        with code.loop(0, order * order) as at:
            (copy + at).store(entry(matrix, at).load())
        code.call(library.lapack_address("dgetrf"), size, size, copy, size, exchanges, status)
        with code.loop(0, order) as at:
            pivot = (copy + at * (order + 1)).load()
            partner = code.emit(f"getelementptr i32, {exchanges}, {at}", "ptr").load(C_INT)
            entry(pivots, at).store(partner.equals((at + 1).to(C_INT)).where(pivot, -pivot))
        code.call(
            library.lapack_address("dgetri"), size, copy, size, exchanges, work, work_size, status
        )
        with code.loop(0, order * order) as at:
            entry(matrix, at).store((copy + at).load())


def find_largest(vector: Buffer, length: int) -> None:
    """Write the first position of the largest entry after the last entry."""
    code = vector.pointer.code
    largest, position = Variable(vector.get(0)), Variable(code.value(0.0).spread(vector.lanes))
    with code.loop(1, length) as at:
        entry = vector.get(at)
        larger = entry > largest.get()
        largest.set(larger.where(entry, largest.get()))
        position.set(larger.where(at.to("double"), position.get()))
    vector.set(length, position.get())
