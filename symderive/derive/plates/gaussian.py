"""Complete the square in a vector: its Normal conditional, and the integral over it."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import sympy
from sympy import Add, Basic, Expr, KroneckerDelta, Mul, S, log, pi

from symderive.calculus.symbolic.derivative import with_deltas
from symderive.core.arrays import Axis, Element, InverseEntry, LogDet, Tabulated, Total
from symderive.core.contractions import (
    flattened,
    is_finite_sum,
    is_whole_axis,
    private_index,
    split,
    symbols_in,
)
from symderive.core.definiteness import is_definite, is_square, when_definite, when_invertible
from symderive.core.matrices import (
    diagonal_of,
    inverse,
    quadratic_form,
    scale_and_rest,
    uninverted,
)
from symderive.core.squares import completed
from symderive.derive.plates.reduction import Site
from symderive.derive.plates.summands import Summand, apart, occurrences


def degree(expr: Basic, name: sympy.Symbol) -> float:
    """The degree in the elements of an array, which is infinite for anything but a polynomial."""
    if name not in symbols_in(expr):
        return 0
    if isinstance(expr, Element):
        return 1 if not split(expr.indices, [name])[1] else sympy.oo
    if expr.is_Add or expr.is_Mul:
        return (max if expr.is_Add else sum)(degree(arg, name) for arg in expr.args)
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return int(expr.exp) * degree(expr.base, name)
    if is_finite_sum(expr) and not split(expr.args[1:], [name])[1]:
        return degree(expr.body, name)
    if isinstance(expr, sympy.Piecewise) and not split((case for _, case in expr.args), [name])[1]:
        return max(degree(value, name) for value, _ in expr.args)
    return sympy.oo


def _axis(size: Expr) -> Axis:
    return Axis(private_index(), size)


def times(*arrays: Tabulated) -> Tabulated:
    """The matrix product. Only the last factor may be a vector."""
    left, *others = arrays
    if not others:
        return left
    right = times(*others)
    rows, shared = (_axis(axis.size) for axis in left.axes)
    columns = [_axis(axis.size) for axis in right.axes[1:]]
    entry = left.at(rows.index, shared.index) * right.at(shared.index, *(c.index for c in columns))
    return Tabulated(Total.over(entry, shared), rows, *columns)


def plus(left: Tabulated, right: Tabulated, sign: int = 1) -> Tabulated:
    axes = [_axis(axis.size) for axis in left.axes]
    indices = [axis.index for axis in axes]
    return Tabulated(left.at(*indices) + sign * right.at(*indices), *axes)


def dot(left: Tabulated, right: Tabulated) -> Expr:
    shared = _axis(left.axes[0].size)
    return Total.over(left.at(shared.index) * right.at(shared.index), shared)


class Factor(NamedTuple):
    """The term -r' weight r / 2 of a log density, for a `residual` r with this `jacobian`."""

    residual: Tabulated
    weight: Tabulated
    jacobian: Tabulated

    @property
    def is_direct(self) -> bool:
        """Whether the residual is the variable less a constant, or its negative."""
        rows, columns = self.jacobian.axes
        delta = KroneckerDelta(*self.jacobian.bound)
        return rows.size == columns.size and self.jacobian.body in (delta, -delta)

    @property
    def by_covariance(self) -> bool:
        return uninverted(scale_and_rest(self.weight)[1]) is not None


class Square:
    """A kernel that is linear' x - x' precision x / 2 + constant, in a site's vector x."""

    def __init__(self, site: Site) -> None:
        self.site, self.tidy = site, site.sums.simplify
        (axis,) = site.event
        rows, columns = _axis(axis.size), _axis(axis.size)
        slope = self.tidy(Tabulated(self._slope(site.kernel, rows), rows))
        self.linear = self.tidy(self.at(slope, Tabulated(S.Zero, rows)))
        curvature = self._slope(slope.at(rows.index), columns)
        self.precision = self.tidy(Tabulated(-curvature, rows, columns))
        self.vector = Tabulated(site.entry(rows.index), rows)

    def _slope(self, expr: Expr, axis: Axis) -> Expr:
        return with_deltas(expr, self.site.entry(axis.index), self.site.scope)

    def at(self, expr: Basic, value: Tabulated) -> Basic:
        """`expr` with the vector set to `value`."""
        along = self.site.declared.axes.index(self.site.event[0])
        # Private indices keep a sum in `expr` from capturing one of the value's.
        hidden = self.site.sums.visit(expr)
        found = occurrences(hidden, self.site.name)
        return hidden.xreplace({each: value.at(each.indices[along]) for each in found})

    @cached_property
    def requires(self) -> Basic:
        """That the precision is positive definite, unless the kernel's own squares show it."""
        site = self.site
        found = when_definite(self.precision, site.scope, site.label)
        if found is S.true:
            return found
        curved = [term for term in self._terms if degree(term.core, site.name) == 2]
        flat = (flattened([-term.weight, term.core], term.limits) for term in curved)
        if not all(is_square(term, site.scope) for term in flat):
            return found
        if any(factor and factor.is_direct for factor in map(self._factor, curved)):
            return S.true
        return when_invertible(self.precision, site.scope)

    @cached_property
    def _terms(self) -> list[Summand]:
        return apart(self.site.kernel, self.site.name)[0]

    @cached_property
    def _completed(self) -> tuple[Tabulated, Expr]:
        return completed(self.precision, self.linear, self._solve, dot)

    @property
    def mean(self) -> Tabulated:
        return self.update.mean if self.update else self._completed[0]

    def _solve(self, matrix: Tabulated, vector: Tabulated) -> Tabulated:
        """The solution, term by term if the inverse then cancels, and else as one product."""
        inverse_scale, inverted = scale_and_rest(inverse(matrix))
        scale, vector = scale_and_rest(vector)
        solved = []
        for term in Add.make_args(vector.body):
            solved.append(self.tidy(times(inverted, Tabulated(term, *vector.axes))))
            if solved[-1].has(InverseEntry):
                solved = [times(inverted, vector)]
                break
        axis = _axis(vector.axes[0].size)
        entry = Add(*(each.at(axis.index) for each in solved))
        return self.tidy(Tabulated(Mul(inverse_scale, scale, entry), axis))

    @cached_property
    def covariance(self) -> Tabulated:
        return self.update.covariance if self.update else self.tidy(inverse(self.precision))

    def _named(self, expr: Expr) -> Expr:
        return self.site.sums.named(expr, frozenset(axis.index.name for axis in self.site.plate))

    @property
    def squared(self) -> Expr:
        return self._named(-quadratic_form(plus(self.vector, self.mean, -1), self.precision) / 2)

    @cached_property
    def expanded(self) -> Expr:
        square = quadratic_form(self.vector, self.precision)
        return self._named(dot(self.linear, self.vector) - square / 2)

    def log_integral(self) -> Expr:
        """The log of the integral. Where `linear` holds another block, a Schur complement shows."""
        volume = self.vector.axes[0].size * (log(2) + log(pi)) / 2
        if self.update:
            return volume + self.update.log_integral + apart(self.site.kernel, self.site.name)[1]
        if self.site.is_stable_at(self.linear):
            peak = self.at(self.site.kernel, self.mean)
        else:
            origin = Tabulated(S.Zero, *self.vector.axes)
            peak = self.at(self.site.kernel, origin) + self._completed[1]
        return volume - LogDet(self.precision) / 2 + peak

    @cached_property
    def update(self) -> Update | None:
        """The Woodbury form, where it avoids inverting a covariance and inverts nothing larger."""
        if len(self._terms) != 2:
            return None
        factors = [factor for factor in map(self._factor, self._terms) if factor]
        if len(factors) != 2:
            return None
        for prior, seen in (factors, factors[::-1]):
            same_size = seen.residual.axes[0].size == prior.residual.axes[0].size
            diagonal = diagonal_of(seen.weight) is not None
            if prior.is_direct and prior.by_covariance:
                if seen.by_covariance or (same_size and diagonal):
                    return Update(self, prior, seen)
        return None

    def _factor(self, term: Summand) -> Factor | None:
        name = self.site.name
        flat = flattened([term.weight, term.core], term.limits)
        weights, held = split(flat.factors, [name])
        if len(held) == 1 and held[0].is_Pow and held[0].exp == 2:
            held = [held[0].base] * 2
        whole = all(is_whole_axis(each, self.site.scope) for each in flat.limits)
        owns = [symbols_in(each) & flat.bound for each in held]
        if len(held) != 2 or not whole or any(len(own) != 1 for own in owns):
            return None
        (left,), (right,) = owns
        size = flat.limits[0].last + 1
        if flat.bound != {left, right} or any(each.last + 1 != size for each in flat.limits):
            return None
        residual, other = (
            Tabulated(r, (at, size)) for r, at in zip(held, (left, right), strict=True)
        )
        if self.tidy(residual) != self.tidy(other):
            return None
        weight, columns = Mul(-2 * flat.number, *weights), _axis(self.vector.axes[0].size)
        if left == right:
            right = private_index()
            weight *= KroneckerDelta(left, right)
        jacobian = Tabulated(self._slope(residual.body, columns), (left, size), columns)
        matrix = self.tidy(Tabulated(weight, (left, size), (right, size)))
        if not is_definite(matrix, self.site.scope):
            return None
        return Factor(residual, matrix, self.tidy(jacobian))


class Update:
    """A prior N(m, P) and an observation of H x with noise R, in terms of S = H P H' + R."""

    def __init__(self, square: Square, prior: Factor, seen: Factor) -> None:
        tidy, vector = square.tidy, square.vector
        sign = -1 if prior.jacobian.body.could_extract_minus_sign() else 1
        centre = tidy(plus(vector, prior.residual, -sign))
        spread, noise = tidy(inverse(prior.weight)), tidy(inverse(seen.weight))
        # The residual is taken as y - H x, whichever way round it was written.
        sign = -1 if seen.jacobian.body.could_extract_minus_sign() else 1
        design = Tabulated(sign * seen.jacobian.body, *seen.jacobian.axes)
        surprise = square.at(Tabulated(-sign * seen.residual.body, *seen.residual.axes), centre)
        turned = Tabulated(design.body, *design.axes[::-1])
        total = tidy(plus(times(design, spread, turned), noise))
        solver = inverse(total)
        self.mean = tidy(plus(centre, times(spread, turned, solver, surprise)))
        self.covariance = tidy(plus(spread, times(spread, turned, solver, design, spread), -1))
        logs = LogDet(spread) + LogDet(noise) - LogDet(total)
        self.log_integral = (logs - quadratic_form(tidy(surprise), solver)) / 2
