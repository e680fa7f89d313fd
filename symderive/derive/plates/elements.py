"""The kernel of one scalar, or of one element of a plate, in its sufficient statistics."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import sympy
from sympy import Add, Basic, Expr, Mul, S

from symderive.core.arrays import Binder, Element, parts
from symderive.core.claims import Step
from symderive.core.contractions import summed, symbols_in
from symderive.core.matrices import common_factor
from symderive.core.naming import shifted
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import is_integer, margins
from symderive.core.squares import completed
from symderive.derive.conditions import assuming, decided, inequality
from symderive.derive.plates.extremes import Extreme, extreme_of, settled
from symderive.derive.plates.reduction import Site, without
from symderive.derive.plates.separation import Weights, by_statistic, in_powers
from symderive.derive.plates.summands import Summand, apart, summands, total_of
from symderive.derive.plates.switches import Cases, Constraint, is_binary
from symderive.derive.tidy import extreme


class Cut(NamedTuple):
    """Where `applies` holds, the variable is above (`way` 1) or below (-1) `end`."""

    applies: Basic
    way: int
    end: Expr

    def given(self, fact: Basic, scope: Scope) -> Cut:
        opposed = self.applies == ~fact
        holds = False if opposed else decided(self.applies, assuming(scope, fact))
        return self if holds is None else self._replace(applies=S(holds))


def _positive(expr: Expr, scope: Scope) -> Basic:
    """The condition that `expr` is positive: y = 1 rather than 2 y > 1, where y is 0 or 1."""
    condition = inequality(expr)
    if condition.is_Relational and is_binary(flag := condition.lhs, scope):
        cases = [condition.func(value, condition.rhs) for value in (0, 1)]
        if set(cases) == {S.true, S.false}:
            return (sympy.Eq if cases[1] else sympy.Ne)(flag, 1)
    holds = decided(condition, scope)
    return condition if holds is None else S(holds)


def signed(weight: Expr, statistic: Expr) -> Expr:
    """The product, as -(a + b) x rather than (-a - b) x."""
    negative = weight.is_Add and all(term.could_extract_minus_sign() for term in weight.args)
    return Mul(-1, -weight, statistic) if negative else weight * statistic


class ElementKernel:
    """A site's kernel as `constant` plus the sum of each statistic times its weight."""

    def __init__(self, site: Site) -> None:
        self.site, self.cuts, self.extremes = site, list[Cut](), list[Extreme]()
        terms, constant = self._by_cases()
        found = by_statistic(terms, site.name, site.scope)
        self._constant = constant + found.pop(S.One, S.Zero)
        tidy = site.sums.simplify
        weights = ((tidy(statistic), tidy(weight)) for statistic, weight in found.items())
        self.weights: Weights = {statistic: weight for statistic, weight in weights if weight != 0}

    @cached_property
    def log(self) -> Expr:
        """The weighted sum, in the joint's own names."""
        final = self.site.final
        return Add(
            *(
                final(weight * statistic)
                if shifted(statistic)
                else signed(final(weight), final(statistic))
                for statistic, weight in self.weights.items()
            )
        )

    @property
    def constant(self) -> Expr:
        return self.site.sums.simplify(self._constant)

    @property
    def is_entangled(self) -> bool:
        """Whether the variable is still inside a sum or an index."""
        element, name = self.site.declared.element, self.site.name
        inside = (
            part for statistic in self.weights for part in parts(statistic) if part != element
        )
        return any(isinstance(p, Binder | Element) and name in symbols_in(p) for p in inside)

    @property
    def is_enumerated(self) -> bool:
        support = self.support()
        finite = not (support.upper - support.lower).has(S.Infinity, S.NegativeInfinity)
        return support.integer and finite and self.is_entangled

    def by_precision(self) -> dict[str, Expr] | None:
        """A Normal's parameters as textbooks give them where several precisions add up."""
        site, element = self.site, self.site.declared.element
        powers = in_powers(self.weights, site.name, site.scope)
        if set(powers) - {S.One, element, element**2}:
            return None
        precision, linear = (
            site.final(site.sums.simplify(weight))
            for weight in (-2 * powers.get(element**2, S.Zero), powers.get(element, S.Zero))
        )
        if not precision.is_Add:
            return None
        shared = common_factor([*Add.make_args(precision), *Add.make_args(linear)])
        precision, linear = (
            Add(*(t / shared for t in Add.make_args(e))) for e in (precision, linear)
        )
        return {"mean": completed(precision, linear)[0], "variance": 1 / (shared * precision)}

    @property
    def others(self) -> Scope:
        """Every other name, with the whole array among them, as it is given to a scalar rule."""
        rest = without(self.site.given, self.site.declared)
        whole = (self.site.declared,) if self.site.declared.axes else ()
        named = (
            Declaration(each.name.name, integer=self.site.declared.integer)
            for each in self.extremes
        )
        return replace(rest, parameters=(*rest.parameters, *whole, *named))

    def steps(self) -> list[Step]:
        site = self.site
        first = site.first_step()
        if self.log == site.kernel:
            return [first]
        reason = f"Collect the coefficient of each function of {site.label}"
        if self.cuts:
            reason = f"Turn the indicators into bounds on {site.label}, and collect the rest"
        steps = [first, site.step(reason, site.kernel, self.log, "=+c")]
        if not self.cuts or self.extremes:
            return steps
        # Beyond the cuts the log is not finite, so the claims are made within them.
        inside = replace(site.given, variables=(self.support(),))
        return [
            replace(step, claim=replace(step.claim, scope=inside))
            if site.independent or step is not first
            else step
            for step in steps
        ]

    def _by_cases(self) -> tuple[list[Summand], Expr]:
        site = self.site
        cases = Cases(site.name, site.scope, site.declared.integer)
        terms = [case for term in summands(site.kernel, site.name) for case in cases.of(term)]
        constant = total_of(cases.constants)
        if cases.splits:
            terms, more = apart(site.sums.simplify(total_of(terms)), site.name)
            constant += more
        for constraint in cases.constraints:
            cuts = self._cuts(constraint)
            self.cuts += cuts
            terms += [] if cuts else [constraint.term]
        return terms, constant

    def _cuts(self, constraint: Constraint) -> list[Cut]:
        """A linear condition as bounds on the variable. None of them, if it is not one."""
        site, term = self.site, constraint.term
        found = list(margins(constraint.condition))
        whole = len(found) == len(sympy.And.make_args(constraint.condition))
        if not whole:
            return []
        active = _positive(site.sums.simplify(summed(term.weight, term.limits)), site.scope)
        cuts = []
        for margin in found:
            terms = summands(margin.expr, site.name)
            weights = by_statistic(terms, site.name, site.scope)
            offset, slope = weights.pop(S.One, S.Zero), weights.pop(site.declared.element, S.Zero)
            end = -offset / slope if slope != 0 else S.NaN
            if weights or slope == 0 or (site.declared.integer and not is_integer(end, site.scope)):
                return []
            for way in (1, -1):
                applies = sympy.And(active, _positive(way * slope, site.scope))
                step = way * int(site.declared.integer and margin.strict)
                if applies is not S.false:
                    cuts.append(Cut(applies, way, end + step))
        if symbols_in(constraint.condition) & term.bound:
            return self._tightest(cuts, term)
        return cuts

    def _tightest(self, cuts: list[Cut], term: Summand) -> list[Cut]:
        """Cuts that hold for every row of a sum, as one cut each."""
        always = all(cut.applies is S.true for cut in cuts) and term.weight.is_positive
        found = [e for cut in cuts if (e := extreme_of(cut.end, cut.way, term, self.site))]
        names = [each.name for each in (*self.extremes, *found)]
        if not always or len(found) < len(cuts) or len(set(names)) < len(names):
            return []
        cuts = [Cut(S.true, each.way, settled(each, self.site)) for each in found]
        self.extremes += [each for each, cut in zip(found, cuts, strict=True) if cut.end.is_Symbol]
        return cuts

    def support(self) -> Declaration:
        """The declaration, narrowed by the cuts."""
        declared, ends = self.site.declared, {}
        for way, own in ((1, declared.lower), (-1, declared.upper)):
            mine = [cut for cut in self.cuts if cut.way == way]
            ends[way] = self._end(own, mine, way)
        return replace(declared, lower=self.site.final(ends[1]), upper=self.site.final(ends[-1]))

    def _end(self, end: Expr, cuts: list[Cut], way: int) -> Expr:
        if not cuts:
            return end
        cut, *others = cuts
        narrowed = self._end(extreme([end, cut.end], way, self.site.scope), others, way)
        return sympy.Piecewise((narrowed, cut.applies), (self._end(end, others, way), True))
