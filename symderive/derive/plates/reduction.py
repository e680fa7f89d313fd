"""The log joint as one variable sees it, or one position along its plates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import sympy
from sympy import Add, Basic, Expr, KroneckerDelta, Symbol

from symderive.calculus.symbolic.sums import Sums
from symderive.core.arrays import (
    Element,
    Indicator,
    MatrixFunction,
    Partial,
    Total,
    substitute,
    symbol,
)
from symderive.core.claims import Claim, Step
from symderive.core.contractions import is_finite_sum, symbols_in
from symderive.core.errors import Unsupported
from symderive.core.naming import guarded
from symderive.core.printing import to_text
from symderive.core.problem import Joint
from symderive.core.scope import Declaration, Scope
from symderive.derive.plates.isolation import Position, independent_axes
from symderive.derive.plates.summands import apart, occurrences, total_of


def _count(joint: Joint, declared: Declaration) -> Expr | None:
    for each in joint.statements:
        if each.family == "Multinomial" and each.target.body.array == declared.symbol:
            own = zip(each.target.body.indices, declared.axes, strict=True)
            return substitute(dict(each.parameters)["n"], {at: axis.index for at, axis in own})
    return None


def count_constraints(joint: Joint, names: set[Symbol]) -> list[Expr]:
    """That the counts of a Multinomial add up, as logs of indicators, where `names` matter."""
    found = []
    for each in joint.statements:
        if each.family == "Multinomial":
            total = Total.over(each.target.body, *each.target.axes)
            adds_up = sympy.Eq(total, dict(each.parameters)["n"], evaluate=False)
            if names & symbols_in(adds_up):
                found.append(Total.over(sympy.log(Indicator(adds_up)), *each.axes))
    return found


def without(scope: Scope, variable: Declaration) -> Scope:
    """The scope with no trace of a variable, in its declarations or in its facts."""

    def freed(each: Declaration) -> Declaration:
        if variable.symbol in symbols_in(each.lower):
            each = replace(each, lower=-sympy.oo, includes_lower=False)
        if variable.symbol in symbols_in(each.upper):
            each = replace(each, upper=sympy.oo, includes_upper=False)
        return each

    return Scope(
        tuple(freed(each) for each in scope.variables if each.name != variable.name),
        tuple(map(freed, scope.parameters)),
        tuple(fact for fact in scope.facts if variable.symbol not in symbols_in(fact)),
    )


def for_identities(conditions: Basic) -> Basic:
    """Definiteness makes an integral converge. The algebra on the way holds without it."""
    parts = sympy.And.make_args(conditions)
    return sympy.And(*(each for each in parts if not isinstance(each, sympy.AppliedPredicate)))


def _without_numbers(log: Expr) -> Expr:
    """A log density without its terms such as log(2 pi), inside sums over whole plates too."""
    if isinstance(log, Total) and all(s.is_positive for s in symbols_in(log.last - log.first)):
        return log.with_body(_without_numbers(log.body)) if is_finite_sum(log) else log
    return Add(*(_without_numbers(t) for t in log.args if symbols_in(t))) if log.is_Add else log


class Blanket:
    """The terms of a joint that hold a variable, and the `rest`.

    A constraint ties the last `event_rank` axes. `count` is what a Multinomial draw adds up to.
    """

    def __init__(self, joint: Joint, declared: Declaration) -> None:
        self.joint, self.declared, self.name = joint, declared, declared.symbol
        self.log = joint.log.expr
        self.count = _count(joint, declared)
        # Bounds that mention the variable become terms, so they must not also be taken as known.
        others = without(joint.scope, declared)
        scope = replace(others, variables=(*others.variables, declared))
        self.terms, self.rest = apart(self.log + Add(*self._bounds()), self.name)
        if any(term.core.has(MatrixFunction, KroneckerDelta) for term in self.terms):
            plain = Sums(scope, [self.log]).simplify(total_of(self.terms))
            self.terms, more = apart(plain, self.name)
            self.rest += more
        tied = {None: 0, "simplex": 1}.get(declared.structure, 2)
        self.event_rank = tied if self.count is None else 1
        free = len(declared.axes) - self.event_rank
        self.independent = [a for a in independent_axes(self.terms, declared) if a < free]
        self.coupled = [a for a in range(len(declared.axes)) if a not in self.independent]

    def _bounds(self) -> Iterator[Expr]:
        """What the other declarations ask of this variable, as logs of indicators."""
        for each in self.joint.scope:
            for bound in each.bounds:
                if self.name not in symbols_in(bound.rhs):
                    continue
                if each.name == self.declared.name:
                    raise Unsupported(f"The bounds of {each.name} mention {each.name} itself.")
                yield Total.over(sympy.log(Indicator(bound)), *each.axes)
        if self.count is None:
            yield from count_constraints(self.joint, {self.name})
        for fact in self.joint.scope.facts:
            if self.name in symbols_in(fact):
                yield sympy.log(Indicator(fact))


class Site:
    """One position along `axes`. The array's other axes make up one draw, the `event`.

    Its expressions are in a scope of its own, and `final` takes them back to the joint's.
    """

    def __init__(self, blanket: Blanket, axes: Sequence[int]) -> None:
        self.blanket, self.declared, self.name = blanket, blanket.declared, blanket.name
        self.axes = sorted(axes)
        own = self.declared.axes
        self.plate = tuple(own[axis] for axis in self.axes)
        self.event = tuple(axis for axis in own if axis not in self.plate)
        self.independent = set(axes) <= set(blanket.independent)
        others = replace(self.declared, name=f"{self.declared.name} elsewhere")
        self._others = symbol(others.name)

        whole = blanket.joint.scope
        self.given = whole.holding(set(whole.names) - {self.declared.name})
        rest = without(self.given, self.declared)
        self.scope = Scope((self.declared,), (*rest.parameters, others), rest.facts)
        self.sums = Sums(self.scope, [blanket.log], own)

    @cached_property
    def kernel(self) -> Expr:
        """The terms that hold this position. Over independent positions they add up to all."""
        terms = self.blanket.terms
        if not self.axes:
            return self.sums.simplify(total_of(terms))
        return self.sums.simplify(Position(self.declared, self.axes, self._others).kernel(terms))

    def final(self, expr: Basic) -> Basic:
        return guarded(expr.xreplace({self._others: self.name}))

    def is_stable_at(self, centre: Basic) -> bool:
        """Whether to integrate a Normal by its kernel's value at the mean, which loses no digits.

        Where the mean holds another location or a label, the expanded form shows it more plainly.
        """
        held = (e for e in self.blanket.joint.scope.variables if e.symbol in symbols_in(centre))
        return all((each.bounds or each.structure) and not each.integer for each in held)

    def entry(self, *indices: Expr) -> Element:
        """The element of this position's draw at `indices`."""
        moved = dict(zip((axis.index for axis in self.event), indices, strict=True))
        return substitute(self.declared.element, moved)

    @property
    def label(self) -> str:
        indices = (axis.index.name if axis in self.plate else ":" for axis in self.declared.axes)
        inside = ",".join(indices).rstrip(",:")
        return f"{to_text(self.name)}[{inside}]" if inside else to_text(self.name)

    def step(
        self, reason: str, left: Expr, right: Expr, relation: Literal["=", "=+c"] = "="
    ) -> Step:
        conditions = for_identities(self.blanket.joint.conditions)
        return Step(
            reason, Claim(self.final(left), self.final(right), self.given, relation, conditions)
        )

    def apart_from_others(self, step: Step) -> Step:
        """A claim up to a constant, in which this position is a variable and the others are not."""
        claim = step.claim
        if self.independent or claim.relation == "=" or claim.scope.names != (self.declared.name,):
            return step
        (declared,), here = claim.scope.variables, [axis.index for axis in self.plate]
        own = replace(declared, name=self.label, axes=self.event, written=None)
        moved = {}
        for each in occurrences(sympy.Tuple(claim.left, claim.right), self.name):
            if [each.indices[axis] for axis in self.axes] == here:
                along = [at for axis, at in enumerate(each.indices) if axis not in self.axes]
                moved[each] = Element(own.symbol, *along) if along else own.symbol
        scope = Scope((own,), (*claim.scope.parameters, self.declared), claim.scope.facts)
        left, right = claim.left.xreplace(moved), claim.right.xreplace(moved)
        return Step(step.reason, replace(claim, left=left, right=right, scope=scope))

    def first_step(self) -> Step:
        """That the kernel is all of the log joint that this position can change."""
        log, reason = self.blanket.log, f"Keep the terms that hold {self.label}"
        kernel = self.kernel
        if self.independent:
            reason += ": no term holds two of them" if self.plate else ""
            return self.step(reason, _without_numbers(log), Total.over(kernel, *self.plate), "=+c")
        element = self.declared.element
        if not self.declared.integer:
            return self.step(reason, Partial(log, element), Partial(kernel, element))
        lowest = self.declared.lower if self.declared.lower.is_finite else sympy.S.Zero
        change = kernel - substitute(kernel, {element: lowest})
        return self.step(reason, log - self._with_value(log, lowest), change)

    def _with_value(self, expr: Expr, value: Expr) -> Expr:
        """`expr` with this one element of the array set to `value`."""
        here = [sympy.Dummy(axis.index.name, integer=True) for axis in self.plate]
        moved = {
            each: each + sympy.Mul(*map(KroneckerDelta, each.indices, here)) * (value - each)
            for each in occurrences(expr, self.name)
        }
        named = dict(zip(here, (axis.index for axis in self.plate), strict=True))
        return substitute(expr.xreplace(moved), named)
