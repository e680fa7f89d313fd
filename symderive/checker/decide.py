"""Deciding one relation between two trees."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

from flint import arb

from symderive.checker import orders
from symderive.checker.comparison import Test, equal, finite_sides, ordered, up_to_constant
from symderive.checker.judgement import conclusion, over_readings, tried
from symderive.checker.proof import is_identity
from symderive.checker.ranges import unless_sets_differ
from symderive.checker.trial import Plan
from symderive.checker.verdict import Verdict
from symderive.checker.witness import witness
from symderive.core.errors import Unsupported
from symderive.notation import tree
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference.balls import BITS, NoValue, entries, exact, precision
from symderive.reference.budget import current_budget
from symderive.reference.context import Assumption, Context
from symderive.reference.model import Model
from symderive.reference.points import Point
from symderive.reference.reading.census import stem_of
from symderive.reference.reading.densities import sides_of
from symderive.reference.solving import search

WORK = 150_000
_SYNONYMS = {":=": "=", "=:": "=", "≡": "="}


def decide(left: Node, relation: str, right: Node, context: Context, work: int = WORK) -> Verdict:
    """Whether ``left relation right`` holds wherever the context admits and both sides are real.

    `relation` is a sign of the syntax tree, or "=+c" for equality up to an added constant. `work`
    is the budget, in operations.
    """
    relation = _SYNONYMS.get(relation, relation)
    variate = _variate(left, right)

    def judge(model: Model) -> Verdict:
        varied = _varied(model, _varies(left, context))
        if relation in ("∝", "=+c"):
            return _up_to_constants(model, varied, [relation == "∝"], frozenset())
        if model.reader.orders.keys() & model.names:
            return _order(model, relation)
        if relation in ("<", "≤", ">", "≥"):
            return _inequality(model, relation)
        if relation not in ("=", "≈", "≠"):
            return Verdict("undecided", f"claims with {relation} are not checked")
        verdict = _equality(model, varied)
        if verdict.status == "refuted" and _holds_rounded(model, left, right):
            verdict = replace(verdict, unless=(Assumption("rounded"),))
        if relation == "≠":
            return _negated(model, verdict)
        return _approximation(model, verdict) if relation == "≈" else verdict

    verdict = over_readings(
        lambda flips: Model((left, right), context, flips, variate), judge, work
    )
    if (verdict := unless_sets_differ(verdict, left, right)).holds:
        return verdict
    return replace(verdict, reading=f"{to_text(left)} {relation} {to_text(right)}")


def arrays_in(left: Node, right: Node, context: Context) -> frozenset[str]:
    """The names that are taken for arrays, though nothing says so."""
    try:
        return frozenset(Model((left, right), context).guessed)
    except (Unsupported, RecursionError):
        return frozenset()


def survives(
    left: Node, relation: str, right: Node, context: Context, arrays: frozenset[str]
) -> bool:
    """A quick first look, within the current budget, that turns away most false equations.

    It also turns away a claim that holds only because some of `arrays` have become scalars.
    """
    try:
        with precision(BITS):
            model = Model((left, right), context, variate=_variate(left, right))
            reader = model.reader
            current_budget().left -= model.cost
            if not arrays & model.names <= set(model.guessed):
                return False
            if relation == "∝" and (varied := _varied(model, _varies(left, context))):
                return search(Point(model, 1), up_to_constant(varied, True), 6)[1].holds
            if relation != "=" or reader.orders or reader.constants or reader.antiderivatives:
                return True
            abstract = all(part.data[2:] for part in model.parts if part.op == "integral")
            return search(Point(model, 1, abstract=abstract), equal, 6)[1].holds
    except (Unsupported, RecursionError):
        return False


def _variate(left: Node, right: Node) -> Node | None:
    """The variable of a density that is written with none, as in p(y|x) = N(μ, σ²)."""
    variates = _variates(left) or _variates(right)
    return variates[0] if len(variates) == 1 else None


def _variates(side: Node) -> list[Node]:
    """The arguments in which a side like p(x|y), or its logarithm, is a density."""
    if isinstance(side, tree.Negate) or (isinstance(side, tree.Call) and side.function == "log"):
        return _variates(tree.children(side)[0])
    arguments = sides_of(side)[0] if isinstance(side, tree.Apply) else ()
    variables = [each.base if isinstance(each, tree.Power) else each for each in arguments]
    return variables if all(map(stem_of, variables)) else []


def _varies(left: Node, context: Context) -> tuple[str, ...]:
    return context.varies or tuple(tree.flat_name(each) or "" for each in _variates(left))


def _varied(model: Model, stated: tuple[str, ...]) -> frozenset[str] | None:
    """The free names that the stated ones come down to, or None if none is stated."""
    stems = {*stated, *(name[:-2] for name in stated if name.endswith(("_i", "_j")))}
    found = stems & model.names or model.reader.antiderivatives
    return frozenset(found) if found or model.reader.context.complete else None


def _concluded(model: Model, test: Test, agreement: str = "the sides agree") -> Verdict:
    return conclusion(*tried(Plan(model, test)), agreement)


def _equality(model: Model, varied: frozenset[str] | None) -> Verdict:
    if model.reader.antiderivatives:
        return _up_to_constants(
            model, frozenset(model.reader.antiderivatives), [False], frozenset()
        )
    constants = model.names & model.reader.constants
    plan, trial = tried(Plan(model, equal))
    if constants and not trial.holds:
        return _up_to_constants(model, varied, [False, True], constants)
    verdict = conclusion(plan, trial)
    if verdict.holds and not (model.shapes and model.shapes.arrays) and is_identity(*model.sides):
        reason = "the sides reduce to the same expression, and the numbers agree"
        return replace(verdict, status="proved", reason=reason)
    return verdict


def _up_to_constants(
    model: Model, stated: frozenset[str] | None, factors: list[bool], constants: frozenset[str]
) -> Verdict:
    left, right = (side.names - model.reader.constants for side in model.sides)
    variables = {part.data[0] for part in model.parts if part.op == "var"}
    movable = {name for name in variables if not model.variables[name].counts}
    shared = frozenset((left & right & movable) or (left | right) & movable)

    def over(varied: frozenset[str]) -> Verdict:
        names = ", ".join(sorted(varied))
        verdicts = []
        for factor in factors:
            constant = f"the {'ratio' if factor else 'difference'} is constant in {names or 'all'}"
            verdicts.append(_concluded(model, up_to_constant(varied, factor, constants), constant))
            if verdicts[-1].holds:
                return verdicts[-1]
        return next((each for each in verdicts if each.status == "undecided"), verdicts[0])

    verdict = over(shared if stated is None else stated)
    if verdict.status == "refuted" and model.equations:
        return Verdict("undecided", "the variables are constrained, and cannot be moved freely")
    if stated is not None or verdict.status != "refuted" or len(shared) < 2:
        return verdict
    usual = frozenset(name for name in shared if name.partition("_")[0] == "x")
    if usual and usual != shared and (in_x := over(usual)).holds:
        return in_x
    steady = [name for name in sorted(shared)[:6] if over(frozenset({name})).holds]
    if not steady:
        return verdict
    reason = (
        f"it holds as a function of {' or '.join(steady)} only, and which names vary is not stated"
    )
    return Verdict("undecided", reason)


def _order(model: Model, relation: str) -> Verdict:
    if relation not in ("=", "≈"):
        return Verdict("undecided", "an inequality with an order term is not checked")
    name, centre, directions = orders.small_quantity(model)
    verdicts = []
    for outward in directions:
        agreement = (
            f"the error has the stated order as {name} tends to {'∞' if outward else 'its limit'}"
        )
        plan, trial = tried(Plan(model, orders.of_order(name, centre, outward)))
        if trial.holds:
            return Verdict("confirmed", f"{agreement}, at {len(trial.agreed)} points")
        verdicts.append(conclusion(plan, trial))
    return verdicts[0]


def _inequality(model: Model, relation: str) -> Verdict:
    # Stand-ins cannot show a bound, since few of them come near it, nor break one that rests on
    # some property of the real thing.
    if model.ops & {"unknown", "functional"} or model.doubts:
        if relation in "≤≥" and (verdict := _concluded(model, equal)).holds:
            return verdict
        return Verdict("undecided", "an inequality about unknown quantities is not sampled")
    return conclusion(*tried(Plan(model, ordered(relation), thorough=True)), "the inequality holds")


def _negated(model: Model, verdict: Verdict) -> Verdict:
    if verdict.holds:
        point = Point(model, 0, "simple")
        try:
            finding = equal(point)
        except NoValue:
            return Verdict("undecided", "the sides agree wherever they were tried")
        return Verdict("refuted", "the sides agree", witness(point, finding))
    if verdict.status == "refuted" and not model.names:
        return Verdict("confirmed", "the sides certainly differ")
    return Verdict(
        "undecided", "the sides are not identical, and whether they ever meet is not checked"
    )


def _holds_rounded(model: Model, *sides: Node) -> bool:
    """Whether a side that is one decimal is the other side, rounded or cut off."""
    literals = [side.body if isinstance(side, tree.Negate) else side for side in sides]
    places = [each.decimals for each in literals if isinstance(each, tree.Number) and each.decimals]
    if model.names or not places:
        return False
    try:
        left, right = finite_sides(Point(model))
    except NoValue:
        return False
    return bool(
        abs(arb(entries(left)[0] - entries(right)[0])) < exact(Fraction(1, 10 ** min(places)))
    )


def _approximation(model: Model, exactly: Verdict) -> Verdict:
    if exactly.holds:
        return exactly
    if Assumption("rounded") in exactly.unless:
        return Verdict("confirmed", "the sides agree to the digits written")
    for name in sorted(model.names & set(orders.SMALL)):
        if tried(Plan(model, orders.approximate(name)))[1].holds:
            return Verdict("confirmed", f"the sides agree to leading order as {name} tends to 0")
    return Verdict("undecided", "≈ does not say how close the sides should be")
