"""From trials to a verdict, over every plausible reading of a claim."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from symderive.checker.comparison import digits
from symderive.checker.trial import Plan, Trial, is_sharp
from symderive.checker.verdict import Verdict
from symderive.checker.witness import is_shown, witness
from symderive.reference import terms
from symderive.reference.balls import BITS, NoValue, OutOfWork, Unreadable, precision
from symderive.reference.budget import OUT_OF_WORK, budget, current_budget
from symderive.reference.model import Model
from symderive.reference.shapes import is_capital

Reading = Callable[[frozenset[str]], Model]
Judge = Callable[[Model], Verdict]

_PARTIAL = "both sides are real, though at some points only one is"
_MISFIT = "the shapes of its arrays do not fit together"
_MOST_READINGS = 7
_WORK_IN_DOUBT = 5


def over_readings(read: Reading, judge: Judge, work: int) -> Verdict:
    """The claim holds if it does under some reading, and is refuted only if under none it might."""
    with precision(BITS), budget(work):
        first, model = _under(read, judge, frozenset())
        asked = model.reader.asked if model and not first.holds else {}
        for question in list(asked)[:_MOST_READINGS]:
            other, flipped = _under(read, judge, frozenset({question}))
            # A reading that fits only with thinner arrays holds too easily to excuse anything.
            if first.status == "refuted" and model and flipped and flipped.axes < model.axes:
                continue
            if other.holds:
                return other
            if (asked[question] or first.reason == _MISFIT) and other.status == "refuted":
                first = other
            elif first.status == "refuted" and other.reason == OUT_OF_WORK:
                first = replace(first, status="undecided", witness=None, reason=other.reason)
            elif first.status == "refuted" and other.unless and not first.unless:
                first = other
        return first


def _under(read: Reading, judge: Judge, flips: frozenset[str]) -> tuple[Verdict, Model | None]:
    try:
        model = read(flips)
    except (OutOfWork, RecursionError):
        return Verdict("undecided", "the claim is too large once written out"), None
    current_budget().left -= model.cost
    try:
        verdict = Verdict("undecided", _MISFIT) if _has_collapsed(model) else judge(model)
        if verdict.holds and _has_thin_matrix(model):
            verdict = Verdict(
                "undecided", "it holds only if a capital is a vector: state its shape"
            )
    except (Unreadable, OutOfWork, NoValue) as obstacle:
        verdict = Verdict("undecided", str(obstacle))
    except RecursionError:
        verdict = Verdict("undecided", "the claim is nested too deeply")
    half = len(model.sides) // 2
    left, right = (terms.add(*sides).names for sides in (model.sides[:half], model.sides[half:]))
    arrays = [f"arrays: {', '.join(model.guessed)}"] if model.guessed else []
    verdict = replace(
        verdict,
        assumed=(*model.assumed, *arrays, *verdict.assumed),
        free=_written(model, left | right),
        one_sided=_written(model, left ^ right),
        used=model.used,
    )
    return verdict, model


def _has_collapsed(model: Model) -> bool:
    """Whether an array fits only as 1 by 1, where nearly any claim about it would hold."""
    return (
        any(name in model.guessed for name, _ in model.shapes.collapsed) if model.shapes else False
    )


def _has_thin_matrix(model: Model) -> bool:
    """Whether a capital fits only as a vector, as it does beside a dropped transpose."""
    if model.shapes is None or "chance" in model.ops:
        return False
    guessed = [(name, 0) for name in model.guessed if (name, 0) in model.shapes.arrays]
    thin = [slot[0] for slot in guessed if terms.ONE in (model.sizes(slot) or ())]
    return any(map(is_capital, thin)) and not all(map(is_capital, thin))


def _written(model: Model, names: frozenset[str]) -> frozenset[str]:
    """Names as the context spells them: a function goes by its head."""
    functions = (name for name in names if name.endswith((".)", "(·)")))
    plain = {name: name.rpartition("(")[0] for name in functions}
    return frozenset(plain.get(n, n) for n in names - model.reader.constants if is_shown(n))


def doubts_of(model: Model) -> list[str]:
    """Why a failure under this model would prove nothing."""
    doubts, variables = list(model.doubts), model.variables
    if model.guessed and model.shapes and model.shapes.conflicts:
        doubts.append("the shapes of its arrays are not plain")
    if "chance" in model.ops:
        if "density" in model.ops:
            doubts.append("how its densities and its random variables are related is not stated")
        if model.reader.context.laws:
            doubts += [f"the distribution of {name} is not used" for name in model.lawful]
    if "±" in model.names and not all("±" in side.names for side in model.sides):
        doubts.append("± leaves the sign open")
    if "i" in model.names and not variables["i"].integer and "i" not in model.reader.context.shapes:
        doubts.append("i may be the imaginary unit")
    primed = (name for name in sorted(model.names) if re.fullmatch(r"[fghuvy]+(_prime)+", name))
    doubts += [
        f"{name} may be a derivative" for name in primed if not model.reader.context.complete
    ]
    slots = {(part.data[0], len(part.args)) for part in model.parts if part.op == "var"}
    for name, rank in sorted(slots):
        if variables[name].structure == "orthogonal":
            doubts.append(f"{name} is not made orthogonal")
        sizes = None if rank else model.sizes((name, 0))
        for other, count in sorted(slots) if sizes else ():
            stem, _, label = other.partition("_")
            is_linked = (
                other == name
                and count == 2 - (terms.ONE in (sizes or ()))
                and not model.sizes((other, count))
            )
            is_part = count or "•" in label or (label.isdigit() and not model.sizes((other, 0)))
            is_kin = other == name or (
                stem.lower() == name.lower() and (not label or not label.isalpha())
            )
            if is_kin and is_part and not is_linked and variables[other].sizes is None:
                doubts.append(f"whether {other} is a part of {name} is not stated")
    return doubts


def _has_sharp_integrand(model: Model) -> bool:
    scalars = (p for p in model.parts if p.op != "bars" or not model.sizes(p.args[0]))
    return any(part.level and is_sharp(part) for part in scalars)


def tried(plan: Plan) -> tuple[Plan, Trial]:
    """A trial by an arbitrary measure if that settles it, being far cheaper than quadrature."""
    integrals = [part for part in plan.model.parts if part.op == "integral"]
    if integrals:
        general = replace(plan, abstract=True)
        if all(integral.data[2:] for integral in integrals):
            return general, general.run()
        is_on_both = all(side.traits & terms.INTEGRAL for side in plan.model.sides)
        is_formal = is_on_both or "density" in plan.model.ops
        if is_formal and not (
            plan.thorough or "anchor" in plan.model.ops or _has_sharp_integrand(plan.model)
        ):
            if (trial := general.run()).holds:
                return general, trial
    nested = (p for each in integrals for p in terms.subterms(each.args[0]) if p.op == "integral")
    if any(part.op == "density" for part in terms.subterms(*nested)):
        return plan, Trial(obstacle="it is no identity for every density and every range")
    if plan.model.doubts and plan.model.traits & terms.ROUGH:
        # Only an agreement could come of it, which is unlikely, so little is spent on it.
        with budget(current_budget().left / _WORK_IN_DOUBT):
            return plan, plan.run()
    return plan, plan.run()


def conclusion(plan: Plan, trial: Trial, agreement: str = "the sides agree") -> Verdict:
    model = plan.model
    if trial.holds:
        count, (point, _) = len(trial.agreed), trial.agreed[-1]
        where = f" at {count} points" if count > 1 else ""
        assumed = ["the integrals converge"] if plan.abstract else []
        assumed += [_PARTIAL] if trial.is_partial else []
        exactness = "" if plan.thorough else f" to {digits(point)} digits"
        return Verdict("confirmed", f"{agreement}{exactness}{where}", assumed=(*assumed,))
    if trial.failure is None:
        return Verdict("undecided", trial.obstacle)
    doubts = doubts_of(model)
    if not plan.abstract and any(part.op == "integral" and part.data[2:] for part in model.parts):
        doubts.append("the range of an integral is not stated")
    try:
        failure, unless = plan.rescue(trial.failure)
    except OutOfWork:
        failure, unless = trial.failure, ()
    if doubts and not unless:
        return Verdict("undecided", f"the sides differ, but {doubts[0]}")
    if doubts:
        return Verdict("undecided", f"it holds if {' and '.join(map(str, unless))}", unless=unless)
    return Verdict("refuted", failure[1].note, witness(*failure), unless=unless)
