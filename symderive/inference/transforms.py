"""The maps between a density's support and unconstrained space.

A bound becomes an exponential or a logistic, a simplex a softmax with its last entry pinned, and a
positive definite matrix a Cholesky factor with a log diagonal. Each free variable keeps the name
of the variable that it stands for.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import sympy
from sympy import Basic, Expr, exp, log, oo

from symderive.core.arrays import Axis, Element, Tabulated, Total, parts, substitute, symbol
from symderive.core.contractions import symbols_in
from symderive.core.errors import InputError, Unsupported
from symderive.core.matrices import spare_axes
from symderive.core.problem import Joint, Problem
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import is_positive
from symderive.inference.entries import Entries

if TYPE_CHECKING:
    from symderive.codegen.kernel import Kernel


class _Map(NamedTuple):
    """`value` is the declared variable's typical element, in the `free` variables."""

    free: Declaration
    value: Expr
    log_jacobian: Expr = sympy.S.Zero


def with_values(expr: Basic, values: Mapping[Declaration, Expr]) -> Basic:
    """`expr` with each variable replaced by a typical element, all at once."""
    by_symbol = {each.symbol: (each, value) for each, value in values.items()}
    done: dict[Basic, Basic] = {}
    for part in parts(expr):
        args = tuple(done[arg] for arg in part.args)
        if isinstance(part, Element) and part.array in by_symbol:
            declared, value = by_symbol[part.array]
            indices = (axis.index for axis in declared.axes)
            done[part] = substitute(value, dict(zip(indices, args[1:], strict=True)))
        elif part in by_symbol and not by_symbol[part][0].axes:
            done[part] = by_symbol[part][1]
        else:
            done[part] = part if args == part.args else part.func(*args)
    return done[expr]


def whole(element: Expr, axes: tuple[Axis, ...]) -> Expr:
    return Tabulated(element, *axes) if axes else element


def _is_bounded(declared: Declaration) -> bool:
    return (declared.lower, declared.upper) != (-oo, oo)


def in_order_of_bounds(variables: tuple[Declaration, ...]) -> list[Declaration]:
    needs = {
        each: [v for v in variables if v.symbol in symbols_in(each.lower) | symbols_in(each.upper)]
        for each in variables
    }
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        names = " and ".join(dict.fromkeys(each.name for each in error.args[1]))
        raise Unsupported(
            f"The bounds of {names} go round in a circle. Bound each by earlier variables only."
        ) from None


def _barrier(joint: Joint) -> Expr:
    """0 where the conditions hold that no map enforces, and minus infinity elsewhere.

    They are plain facts, bounds that the variables put on data, and that no interval is empty.
    """
    scope, variables = joint.scope, {each.symbol for each in joint.scope.variables}
    walls: list[tuple[Basic, tuple[Axis, ...]]] = [(fact, ()) for fact in scope.facts]
    for each in scope.parameters:
        walls += [(bound, each.axes) for bound in each.bounds if each.name in joint.data.values]
    for each in scope.variables:
        others = replace(scope, variables=tuple(v for v in scope.variables if v != each))
        if len(each.bounds) == 2 and not is_positive(each.upper - each.lower, others):
            walls.append((each.upper > each.lower, each.axes))
    return sympy.Add(
        *(
            Total.over(sympy.Piecewise((0, wall), (-oo, True)), *axes)
            for wall, axes in walls
            if symbols_in(wall) & variables
        )
    )


class FreeSpace:
    """Unconstrained coordinates for a joint whose sizes are known.

    Points are arrays of shape ``(..., d)``. `declared` lays out the joint's own variables, and
    `free` the coordinates, of which a simplex or a matrix has fewer. `bounded` marks the
    coordinates that are logarithms or log odds.
    """

    def __init__(self, joint: Joint, backend: str = "native") -> None:
        if counts := [each.name for each in joint.scope.variables if each.integer]:
            raise Unsupported(
                f"{', '.join(counts)} takes whole values, so the density has no slope along it. "
                "Sum it out with .integrate(...), or fix it with .given(...)."
            )
        self._log, self._backend = joint.log, backend
        self.declared = Entries(joint.scope.variables, joint.data)
        self._tables: dict[Declaration, np.ndarray] = {}
        maps: dict[Declaration, _Map] = {}
        for each in in_order_of_bounds(joint.scope.variables):
            known = {other: its.value for other, its in maps.items()}
            maps[each] = self._structured(each) if each.structure else self._interval(each, known)
        self._maps = {each: maps[each] for each in joint.scope.variables}
        self._moved = {v: its.value for v, its in self._maps.items() if its.value != v.element}
        variables = tuple(each.free for each in self._maps.values())
        parameters = (*joint.scope.parameters, *self._tables)
        mapped = {each.symbol for each in joint.scope.variables}
        facts = [fact for fact in joint.scope.facts if not symbols_in(fact) & mapped]
        self.barrier = _barrier(joint)
        self.scope = Scope(variables, tuple(map(self._unbound, parameters)), tuple(facts))
        tables = {each.name: table for each, table in self._tables.items()}
        self.data = replace(joint.data, values={**joint.data.values, **tables})
        self.free = Entries(variables, self.data)
        curved = [v in self._moved and v.structure != "symmetric" for v in self._maps]
        self.bounded = np.repeat(curved, [prod(self.data.shape(v)) for v in variables])
        self.factor_rows = list(self._factor_rows())
        for _, row in self.factor_rows:
            self.bounded[row] = False
        self.is_identity = not self._moved

    def _factor_rows(self) -> Iterator[tuple[int, slice]]:
        """For each row of a Cholesky factor, the coordinates on and left of its diagonal."""
        for each in self.declared.variables:
            if each.structure == "positive definite":
                part, n = self.free.slices[each.name], self.declared.shapes[each.name][-1]
                for first in range(part.start, part.stop, n * (n + 1) // 2):
                    for k in range(1, n):
                        left = first + k * (k + 1) // 2
                        yield left + k, slice(left, left + k)

    def _unbound(self, parameter: Declaration) -> Declaration:
        """The parameter, less any bound in a variable whose name now means something else."""
        moved = {each.symbol for each in self._moved}
        if (symbols_in(parameter.lower) | symbols_in(parameter.upper)) & moved:
            return replace(parameter, lower=-oo, upper=oo)
        return parameter

    def _interval(self, declared: Declaration, known: Mapping[Declaration, Expr]) -> _Map:
        free, u = Declaration(declared.name, declared.axes), declared.element
        lower, upper = with_values(declared.lower, known), with_values(declared.upper, known)
        if not _is_bounded(declared):
            return _Map(free, u)
        if lower == -oo or upper == oo:
            value, slope = lower + exp(u) if upper == oo else upper - exp(u), u
        else:
            value = lower + (upper - lower) / (1 + exp(-u))
            slope = log(upper - lower) - log(1 + exp(-u)) - log(1 + exp(u))
        return _Map(free, value, Total.over(slope, *declared.axes))

    def _table(self, name: str, axes: tuple[Axis, ...], table: np.ndarray) -> Callable[..., Expr]:
        """Fixed numbers that the map looks up, under a name that no formula can have."""
        integer = table.dtype.kind == "i"
        declared = Declaration(f"{name} {len(self._tables)}", axes, integer=integer)
        self._tables[declared] = table
        return lambda *indices: Element(symbol(declared.name), *indices)

    def _structured(self, declared: Declaration) -> _Map:
        rank = 1 if declared.structure == "simplex" else 2
        outer, inner = declared.axes[:-rank], declared.axes[-rank:]
        if rank == 2 and _is_bounded(declared):
            raise Unsupported(f"The matrix {declared.name} cannot also have bounds on its entries.")
        n = self._log.data.length(inner[0].size)
        count = n - 1 if rank == 1 else n * (n + 1) // 2
        if not count:
            raise Unsupported(f"The simplex {declared.name} has one entry, which can only be 1.")
        packed, spare = spare_axes([sympy.Integer(count), inner[0].size], declared.element)
        free = Declaration(declared.name, (*outer, packed))
        i, j, k = inner[0].index, inner[-1].index, spare.index

        def u(place: Expr) -> Expr:
            return Element(declared.symbol, *(axis.index for axis in outer), place)

        if rank == 1:
            place = self._table("place", inner, np.minimum(np.arange(n), n - 2))
            kept = self._table("kept", inner, 1.0 * (np.arange(n) < n - 1))
            total = Total.over(exp(kept(k) * u(place(k))), spare)
            slope = Total.over(free.element, packed) - n * log(total)
            return _Map(free, exp(kept(i) * u(place(i))) / total, Total.over(slope, *outer))
        places = np.zeros((n, n), np.int64)
        places[np.tril_indices(n)] = np.arange(count)
        place = self._table("place", inner, np.maximum(places, places.T))
        if declared.structure == "symmetric":
            return _Map(free, u(place(i, j)))
        below = self._table("below", inner, np.tri(n, k=-1))
        on = self._table("on", inner, np.eye(n))

        def factor(row: Expr) -> Expr:
            return below(row, k) * u(place(row, k)) + on(row, k) * exp(u(place(k, k)))

        slope = n * log(2) + Total.over((n + 1 - k) * u(place(k, k)), spare)
        return _Map(free, Total.over(factor(i) * factor(j), spare), Total.over(slope, *outer))

    def problem(self, expr: Basic) -> Problem:
        """A formula in the declared variables, as one in the free ones."""
        return Problem(with_values(expr, self._moved), self.scope, self.data)

    def joint(self, jacobian: bool) -> Joint:
        """The log density at the mapped point. With `jacobian`, the density of the coordinates."""
        expr = self.problem(self._log.expr + self.barrier).expr
        expr += self._log_jacobian if jacobian else 0
        return Joint(expr, self.scope, in_logs=True, data=self.data)

    @property
    def _log_jacobian(self) -> Expr:
        return sympy.Add(*(each.log_jacobian for each in self._maps.values()))

    def _compiled(self, problem: Problem) -> Kernel:
        from symderive.codegen.kernel import compile_kernel

        return compile_kernel(problem, self._backend)

    @cached_property
    def _forward(self) -> dict[str, Kernel]:
        return {
            each.name: self._compiled(Problem(whole(value, each.axes), self.scope, self.data))
            for each, value in self._moved.items()
        }

    @cached_property
    def _backward(self) -> dict[str, Kernel]:
        """For each bounded variable, the ratio whose log is its coordinate."""
        kernels = {}
        for each in (each for each in self._moved if not each.structure):
            above = each.element - each.lower if each.lower != -oo else 1
            under = each.upper - each.element if each.upper != oo else 1
            ratio = whole(under if each.lower == -oo else above / under, each.axes)
            kernels[each.name] = self._compiled(replace(self._log, expr=ratio))
        return kernels

    @cached_property
    def log_jacobian(self) -> Kernel:
        """The log of the volume that the map gives to a unit of free space."""
        return self._compiled(Problem(self._log_jacobian, self.scope, self.data))

    def to_declared(self, u: np.ndarray) -> np.ndarray:
        x = np.empty((*u.shape[:-1], self.declared.size))
        for name, part in self.declared.slices.items():
            if name in self._forward:
                x[..., part] = np.reshape(self._forward[name](u), (*u.shape[:-1], -1))
            else:
                x[..., part] = u[..., self.free.slices[name]]
        return x

    def to_free(self, x: np.ndarray) -> np.ndarray:
        """The coordinates of declared points. They are not finite outside the open support."""
        batch, u = x.shape[:-1], np.empty((*x.shape[:-1], self.free.size))
        with np.errstate(all="ignore"):
            for each in self._maps:
                own = x[..., self.declared.slices[each.name]]
                if each.structure:
                    own = _packed(each, own.reshape(*batch, *self.declared.shapes[each.name]))
                elif each.name in self._backward:
                    own = np.log(self._backward[each.name](x))
                u[..., self.free.slices[each.name]] = own.reshape(*batch, -1)
        return u

    def start_at(self, start: Any) -> np.ndarray:
        """The coordinates of a user's start. Variables that it leaves out start in mid-support."""
        wanted = self.declared.filled(start, "The start")
        if self.is_identity and np.isfinite(wanted.sum()):
            return wanted
        given, u = ~np.isnan(wanted), np.zeros(self.free.size)
        if given.all():
            u = self.to_free(wanted)
            if np.isfinite(u.sum()):
                return u
        for _ in self.declared.variables:
            u = self.to_free(np.where(given, wanted, self.to_declared(u)))
            u[~np.isfinite(u)] = 0
        outside = given & ~np.isclose(self.to_declared(u), wanted, rtol=1e-5, atol=1e-12)
        if outside.any():
            at = outside.argmax()
            raise InputError(
                f"The start {self.declared.names[at]} = {wanted[at]:g} is not inside the support.",
                "Start strictly inside it, and give a start for any variable that bounds this one.",
            )
        return u

    def jacobian(self, u: np.ndarray) -> np.ndarray:
        """The derivative of each declared entry by each coordinate, at one point."""
        slopes = np.zeros((self.declared.size, self.free.size))
        for name, part in self.declared.slices.items():
            if name in self._forward:
                slopes[part] = self._forward[name].jacobian(u).reshape(-1, self.free.size)
            else:
                np.fill_diagonal(slopes[part, self.free.slices[name]], 1.0)
        return slopes


def _packed(declared: Declaration, value: np.ndarray) -> np.ndarray:
    """The coordinates of simplexes or matrices, which lie along the last axes."""
    if declared.structure == "simplex":
        adds_up = np.abs(value.sum(axis=-1, keepdims=True) - 1) < 1e-6
        return np.where(adds_up, np.log(value[..., :-1]) - np.log(value[..., -1:]), np.nan)
    rows, columns = np.tril_indices(value.shape[-1])
    if declared.structure == "symmetric":
        return value[..., rows, columns]
    definite = (np.linalg.eigvalsh(np.nan_to_num(value))[..., :1] > 0)[..., None]
    factor = np.linalg.cholesky(np.where(definite, value, np.eye(value.shape[-1])))
    packed = np.where(definite, factor, np.nan)[..., rows, columns]
    return np.where(rows == columns, np.log(packed), packed)
