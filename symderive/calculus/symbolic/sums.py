"""Simplify sums over indices: contract deltas, take out constants, cancel inverses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import sympy
from sympy import Add, Basic, Expr, KroneckerDelta, Mul, Symbol

from symderive.calculus.symbolic.brackets import Brackets, factored, groups
from symderive.calculus.symbolic.ranges import Ranges
from symderive.core.arrays import (
    Axis,
    Element,
    Indicator,
    InverseEntry,
    MatrixFunction,
    Reduction,
    Tabulated,
    Total,
    parts,
    substitute,
)
from symderive.core.contractions import (
    Contraction,
    Limits,
    flattened,
    has_arrays,
    indices_in,
    is_finite_sum,
    is_index,
    opened,
    split,
    symbols_in,
    unguarded,
)
from symderive.core.matrices import reduced
from symderive.core.naming import (
    Naming,
    guarded,
    with_private_indices,
)
from symderive.core.scope import Scope

_PASSES = 4


def simplify_sums(expr: Basic, scope: Scope, axes: Iterable[Axis] = ()) -> Basic:
    """`expr` with its index algebra done. `axes` give the ranges of its free indices."""
    return guarded(Sums(scope, [expr], axes).simplify(expr)) if has_arrays(expr) else expr


class Sums:
    """The index algebra of one scope. `context` shows which arrays are used as indices."""

    def __init__(
        self,
        scope: Scope,
        context: Sequence[Basic] = (),
        axes: Iterable[Axis] = (),
        unordered: Iterable[Symbol] = (),
    ) -> None:
        self.scope = scope
        self.ranges = Ranges(scope, context, axes)
        self._brackets = Brackets(context)
        self.named = Naming(scope, unordered)
        self._done: dict[Basic, Basic] = {}

    def simplify(self, expr: Basic) -> Basic:
        # Terms combine only once they are named alike, and that can allow more.
        taken = frozenset(each.name for each in indices_in(expr))
        for _ in range(_PASSES):
            before, expr = expr, self.named(self.visit(expr), taken)
            if expr == before:
                break
        return expr

    def visit(self, expr: Basic) -> Basic:
        if not expr.args or isinstance(expr, Element):
            return expr
        if expr not in self._done:
            self._done[expr] = self._visit(expr)
        return self._done[expr]

    def _visit(self, expr: Basic) -> Basic:
        if isinstance(expr, Reduction):
            body, limits = opened(expr)
            self.ranges.add(limits)
            if is_finite_sum(expr):
                return self.contract(map(self.visit, Mul.make_args(body)), [limits])
            return expr.func(self.visit(body), *limits)
        if isinstance(expr, Tabulated):
            table = with_private_indices(expr)
            self.ranges.add(*map(Limits.of, table.axes))
            return Tabulated(self.visit(table.body), *table.axes)
        if isinstance(expr, Indicator):
            return self.ranges.indicator(self.visit(expr.condition))
        if (product := unguarded(expr)) is not expr:
            return self.visit(product)
        args = tuple(map(self.visit, expr.args))
        if isinstance(expr, MatrixFunction):
            return reduced(expr.func(*args), self.scope)
        if expr.is_Pow and isinstance(args[0], Indicator) and args[1].is_positive:
            return args[0]
        if expr.is_Mul and any(isinstance(arg, KroneckerDelta | Indicator) for arg in args):
            return self.contract(args, [])
        return expr if args == expr.args else expr.func(*args)

    def contract(self, factors: Iterable[Expr], limits: Sequence[Limits]) -> Expr:
        """The sum over `limits` of a product of simplified factors."""
        term = self._brackets.oriented(flattened(factors, limits))
        self.ranges.add(*term.limits)
        if term.number == 0:
            return term.number
        rules = self._contract_delta, self._distribute, self._narrow, self._cancel, self._spread
        for rule in rules if term.limits else ():
            if (found := rule(term)) is not None:
                return found
        return self._nest(term._replace(factors=self._through_gathers(term.factors)))

    def _solved(self, delta: Expr, term: Contraction) -> tuple[Limits, Expr] | None:
        """The bound index that a delta fixes, and its value."""
        if not isinstance(delta, KroneckerDelta):
            return None
        gap = delta.args[0] - delta.args[1]
        in_limits = {each for own in term.limits for each in symbols_in(own.last - own.first)}
        for own in reversed(term.limits):
            slope = gap.coeff(own.index)
            value = own.index - slope * gap
            if slope not in (1, -1) or own.index in symbols_in(value) | in_limits:
                continue
            # Summing by group costs less than repeating each group's own sums for every member.
            _, users = split(term.factors, [own.index])
            by_group = value.has(Element) and symbols_in(value) & term.bound
            if self.ranges.is_integer(value) and not (by_group and any(map(_is_grouped, users))):
                return own, value
        return None

    def _contract_delta(self, term: Contraction) -> Expr | None:
        for position, delta in enumerate(term.factors):
            if found := self._solved(delta, term):
                own, value = found
                others = term.factors[:position] + term.factors[position + 1 :]
                factors = [self._put(each, own.index, value) for each in others]
                rest = [each for each in term.limits if each is not own]
                return self.contract([term.number, *factors, *self.ranges.within(value, own)], rest)
        return None

    def _put(self, factor: Expr, old: Expr, new: Expr) -> Expr:
        replaced = substitute(factor, {old: new})
        return factor if replaced is factor else self.visit(replaced)

    def _distribute(self, term: Contraction) -> Expr | None:
        """Multiply out a bracket that hides a delta."""

        def hides(expr: Expr) -> bool:
            if expr.is_Add or expr.is_Mul:
                return any(map(hides, expr.args))
            if is_finite_sum(expr):
                return hides(expr.body) and not _is_grouped(expr)
            return self._solved(expr, term) is not None

        for position, factor in enumerate(term.factors):
            if factor.is_Add and hides(factor):
                others = (term.number, *term.factors[:position], *term.factors[position + 1 :])
                hiding, plain = sympy.sift(factor.args, hides, binary=True)
                pieces = [*hiding, Add(*plain)]
                return Add(*(self.contract([*others, piece], term.limits) for piece in pieces))
        return None

    def _narrow(self, term: Contraction) -> Expr | None:
        """Turn an indicator such as [i < c] into a limit."""
        for factor in term.factors:
            slack = self.ranges.slack(factor.condition) if isinstance(factor, Indicator) else None
            if slack is None:
                continue
            for own in term.limits:
                slope = slack.coeff(own.index)
                edge = own.index - slope * slack
                if slope not in (1, -1) or symbols_in(edge) & term.bound:
                    continue
                if self.ranges.is_nonnegative(edge - own.first if slope == 1 else own.last - edge):
                    narrow = own._replace(first=edge) if slope == 1 else own._replace(last=edge)
                    return self._over_narrower(term, factor, own, narrow)
        return None

    def _over_narrower(self, term: Contraction, spent: Expr, own: Limits, narrow: Limits) -> Expr:
        # Ranges are remembered by index, so the narrower range needs an index of its own.
        body, narrow = opened(Total(Mul(*(f for f in term.factors if f != spent)), *narrow))
        limits = [
            narrow
            if each is own
            else Limits(*sympy.Tuple(*each).xreplace({own.index: narrow.index}))
            for each in term.limits
        ]
        return self.contract([term.number, body], limits)

    def _cancel(self, term: Contraction) -> Expr | None:
        """Replace a matrix times its inverse by the identity."""
        for entry in term.factors:
            for side in (0, 1) if isinstance(entry, InverseEntry) else ():
                shared, kept = entry.indices[side], entry.indices[1 - side]
                whole = Limits.of(Axis(shared, entry.matrix.axes[0].size))
                others, users = split(term.factors, [shared])
                if whole not in term.limits or len(users) != 2:
                    continue
                users.remove(entry)
                for far in indices_in(users[0]) - {shared}:
                    matrix = entry.matrix.at(*((shared, far) if side else (far, shared)))
                    apart = shared not in symbols_in(entry.matrix) | symbols_in(kept)
                    if apart and self.named(users[0]) == self.named(matrix):
                        rest = [each for each in term.limits if each != whole]
                        return self.contract(
                            [term.number, *others, KroneckerDelta(kept, far)], rest
                        )
        return None

    def _spread(self, term: Contraction) -> Expr | None:
        """Sum a lone bracket term by term, but keep residuals and common factors whole."""
        outside, inside = split(term.factors, term.bound)
        for position, factor in enumerate(inside):
            if factor.is_Add and len(found := factored(factor.args, term.bound)) > 1:
                inside[position : position + 1] = found
                return self.contract([term.number, *outside, *inside], term.limits)
        if len(inside) != 1 or not inside[0].is_Add:
            return None
        pieces = groups(inside[0].args, term.bound)
        if pieces == [inside]:
            return None
        totals = (self.contract(group, term.limits) for group in pieces)
        return Add(*(Mul(term.number, *outside, total) for total in totals))

    def _through_gathers(self, factors: tuple[Expr, ...]) -> tuple[Expr, ...]:
        """Beside delta(z[i], k), write k for z[i]."""
        for position in range(len(factors)):
            delta = factors[position]
            if isinstance(delta, KroneckerDelta):
                plain, gather = sorted(delta.args, key=lambda arg: not is_index(arg))
                span = self.ranges.of(gather) if isinstance(gather, Element) else None
                if is_index(plain) and span and span == self.ranges.of(plain):
                    factors = tuple(
                        each if place == position else self._put(each, gather, plain)
                        for place, each in enumerate(factors)
                    )
        return factors

    def _nest(self, term: Contraction) -> Expr:
        """Give each sum the least scope, cheapest first, as one multiplies matrices."""
        factors = [part for factor in term.factors for part in Mul.make_args(factor)]
        pending = list(term.limits)

        def cost(own: Limits) -> tuple[int, list[str]]:
            used = {
                each for factor in split(factors, [own.index])[1] for each in symbols_in(factor)
            }
            return sum(map(is_index, used)), sorted(s.name for s in used if not is_index(s))

        while pending:
            in_limits = {s for each in pending for s in symbols_in(sympy.Tuple(*each[1:]))}
            own = min((each for each in reversed(pending) if each.index not in in_limits), key=cost)
            pending.remove(own)
            factors, inside = split(factors, [own.index])
            factors.append(Total(Mul(*inside), *own) if inside else self.ranges.count(own))
        return Mul(term.number, *factors)


def _is_grouped(expr: Expr) -> bool:
    """Whether it holds a sum over the members of a group."""
    return any(
        isinstance(delta, KroneckerDelta) and delta.has(Element) and part.index in symbols_in(delta)
        for part in parts(expr)
        if isinstance(part, Total)
        for delta in Mul.make_args(part.body)
    )
