"""Rewrites of a whole equation or inequality."""

from __future__ import annotations

from dataclasses import replace

from symderive.checker.comparison import Finding, Test, agree, equal, finite_sides, ordered
from symderive.checker.decide import WORK
from symderive.checker.judgement import conclusion, over_readings, tried
from symderive.checker.ranges import unless_sets_differ
from symderive.checker.trial import Plan
from symderive.checker.verdict import Verdict
from symderive.notation import tree
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference import matrices
from symderive.reference.balls import Imprecise, NoValue, Unreadable, shape
from symderive.reference.context import Context
from symderive.reference.model import Model
from symderive.reference.points import Point
from symderive.reference.solving import on_equations, require_checks, unknowns
from symderive.reference.terms import BINDERS, subterms

Relation = tuple[Node, str, Node]
_ORDERS = ("<", "≤", ">", "≥")


def same_solutions(
    first: Relation, second: Relation, context: Context, work: int = WORK // 2
) -> Verdict:
    """Whether `second` follows from `first`. Refuted only if neither follows from the other."""
    signs = ["=" if sign in (":=", "=:", "≡") else sign for _, sign, _ in (first, second)]
    sides = (first[0], first[2], second[0], second[2])

    def judge(model: Model) -> Verdict:
        if model.reader.orders or model.names & model.reader.constants:
            return Verdict("undecided", "a rewrite with an order term or a constant is not checked")
        if signs == ["=", "="]:
            return _equations(model)
        if set(signs) <= set(_ORDERS):
            return _inequalities(model, *signs)
        return Verdict("undecided", f"a rewrite from {signs[0]} to {signs[1]} is not checked")

    verdict = over_readings(lambda flips: Model(sides, context, flips), judge, work)
    verdict = unless_sets_differ(verdict, tree.Listing("", sides[:2]), tree.Listing("", sides[2:]))
    if verdict.holds:
        return verdict
    before, after = (f"{to_text(a)} {sign} {to_text(b)}" for a, sign, b in (first, second))
    return replace(verdict, reading=f"{before}, and so {after}")


def _rearranged(signs: tuple[int, ...]) -> Test:
    """Terms were only moved across, or rewritten on their own side."""

    def test(point: Point) -> Finding:
        before, after = (matrices.add(a, -b) for a, b in (finite_sides(point, at) for at in (0, 2)))
        is_alike = shape(before) == shape(after)
        return Finding(
            is_alike and any(agree(point, before, s * after) for s in signs), before, after
        )

    return test


def _implies(premise: int) -> Test:
    """The other equation holds at a solution of the one whose sides start at `premise`."""

    def test(point: Point) -> Finding:
        model = point.model
        left, right = model.sides[premise : premise + 2]
        conclusion = model.sides[2 - premise : 4 - premise]
        if model.equations:
            solved = on_equations(point, [(left, right), *model.equations])
        else:
            alone = [side.data[0] for side in (*conclusion, left, right) if side.op == "var"]
            names = unknowns(point, left.names | right.names)
            solved = on_equations(point, [(left, right)], [n for n in alone if n in names])
        require_checks(solved)
        return replace(equal(solved, 2 - premise), at=solved)

    return test


def _equations(model: Model) -> Verdict:
    plan, trial = tried(Plan(model, _rearranged((1, -1))))
    if trial.holds:
        return conclusion(plan, trial, "the differences of the sides agree")
    plan, trial = tried(Plan(model, _implies(0)))
    verdict = conclusion(plan, trial, "it holds on the solutions of the equation before,")
    if verdict.status != "refuted" or verdict.unless:
        return verdict
    before, after = ({p.op for p in subterms(*model.sides[at : at + 2])} for at in (0, 2))
    if (after - before) & BINDERS:
        return Verdict("undecided", "an operator was applied to both sides")
    if tried(Plan(model, _implies(2)))[1].holds:
        return Verdict("undecided", "it gives some of the solutions before it, but not all")
    return replace(verdict, reason="the equation before holds there, and this one does not")


def _inequalities(model: Model, before: str, after: str) -> Verdict:
    if before in "<>" or after in "≤≥":
        is_kept = (before in "<≤") == (after in "<≤")
        plan, trial = tried(Plan(model, _rearranged((1 if is_kept else -1,))))
        if trial.holds:
            return conclusion(plan, trial, "the differences of the sides agree")
    premise, consequence = ordered(before), ordered(after, 2)

    def test(point: Point) -> Finding:
        if not premise(point).holds:
            raise Imprecise(
                "no point satisfies the inequality before",
                model.sides[0].names | model.sides[1].names,
            )
        return consequence(point)

    plan, trial = tried(Plan(model, test, thorough=True))
    try:
        has_same_edge = trial.holds and tried(Plan(model, _implies(0)))[1].holds
    except (NoValue, Unreadable):
        has_same_edge = False
    if trial.holds and not has_same_edge:
        return Verdict("undecided", "it may follow from the inequality before, but says less")
    verdict = conclusion(plan, trial, "it holds wherever the inequality before does,")
    if verdict.status == "refuted":
        return replace(verdict, reason="the inequality before holds there, and this one does not")
    return verdict
