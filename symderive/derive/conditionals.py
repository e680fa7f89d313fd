"""The conditional of one variable: its family, or a conjugate transform, or just its kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import sympy
from sympy import Add, Basic, Expr, Mul, S

from symderive.core.arrays import Axis, Tabulated, fresh_index, names_in, substitute
from symderive.core.claims import Claim, Step
from symderive.core.errors import InputError
from symderive.core.families.discrete import BERNOULLI, CATEGORICAL
from symderive.core.families.family import Family
from symderive.core.logs import log_of
from symderive.core.printing import to_text
from symderive.core.problem import Data, Joint
from symderive.core.rational import simplest, size
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import is_positive, side
from symderive.derive.conditions import all_of, assuming
from symderive.derive.distributions import Conditional, as_scalar
from symderive.derive.integrals import mentions_variables, needless
from symderive.derive.integration.ends import convergence
from symderive.derive.integration.substitution import substitutions
from symderive.derive.integration.task import Task
from symderive.derive.kernels import free_and_varying
from symderive.derive.marginals import in_plates, isolated
from symderive.derive.matching import Match, in_statistics, match, square_steps
from symderive.derive.tidy import exp_of, tidy
from symderive.derive.values import beyond_the_data

__all__ = ["Conditional", "conditional", "from_log_kernel"]

_MOST_CATEGORIES_WRITTEN = 12


def conditional(joint: Joint, name: str) -> Conditional:
    """The distribution of a variable given all the others. Raises `Divergent` if it has none."""
    variable = joint.scope.variable(name)
    if in_plates(joint, variable):
        from symderive.derive.plates import conditionals

        found: Conditional = conditionals.conditional(joint, variable)
    else:
        found = _of_scalar(joint, variable)
    scope, requires = beyond_the_data(found.requires, found.scope, joint.data)
    return replace(found, scope=scope, requires=requires)


def _of_scalar(joint: Joint, variable: Declaration) -> Conditional:
    part = isolated(joint, variable)
    if part.task.integrand == 0:
        raise InputError("This density is 0 on all of its support.", "Check its indicators.")
    task = part.task.of(_varying(part.task))
    _check_sign(task)
    found = _with_transform(task, joint.data, part.conditions)
    kept = found.log_kernel if joint.in_logs else task.integrand
    claim = Claim(joint.expr, kept, found.scope, "=+c" if joint.in_logs else "∝", found.requires)
    first = [Step(f"Keep what depends on {variable.name}", claim)] if joint.expr != kept else []
    return _after((*joint.steps, *first), found)


def from_log_kernel(
    log_kernel: Expr,
    support: Declaration,
    scope: Scope,
    data: Data | None = None,
    steps: Sequence[Step] = (),
) -> Conditional:
    """The conditional of `support.element`, in a kernel whose other elements are constants."""
    scalar = as_scalar(support)
    density = exp_of(substitute(log_kernel, {support.element: scalar.symbol}))
    others = tuple(each for each in scope if each.name != scalar.name)
    task = Task(density, scalar, Scope((), others, scope.facts))
    found = _with_transform(task.of(_varying(task)), data or Data(), S.true)

    def back(expr: Basic) -> Basic:
        return expr.xreplace({scalar.symbol: support.element})

    def restated(step: Step) -> Step:
        claim = step.claim
        if claim.scope.get(scalar.name) is None:
            return step
        sides = back(claim.left), back(claim.right)
        return Step(step.reason, Claim(*sides, own, claim.relation, found.requires))

    own = Scope((support,), tuple(each for each in scope if each.name != support.name), scope.facts)
    found = found.mapped(back)
    inner = found.transformed
    found = replace(
        found,
        support=support,
        scope=own,
        derivation=tuple(map(restated, found.derivation)),
        transformed=inner and replace(inner, derivation=tuple(map(restated, inner.derivation))),
    )
    return _after(tuple(steps), found)


def _after(steps: tuple[Step, ...], found: Conditional) -> Conditional:
    inner = found.transformed and _after(steps, found.transformed)
    return replace(found, derivation=steps + found.derivation, transformed=inner)


def _with_transform(task: Task, data: Data, given: Basic) -> Conditional:
    found = _of(task, data, given)
    if found.family not in (None, "GeneralizedInverseGaussian"):
        return found
    return replace(found, transformed=_transformed(task, found))


def _check_sign(task: Task) -> None:
    """Refuse a density whose one factor of unknown sign is a line with a root in the support."""
    unknown = [each for each in Mul.make_args(task.integrand) if not side(each, task.inside)]
    if len(unknown) != 1 or not unknown[0].as_base_exp()[1].is_odd:
        return
    line = task.expander.polynomial(unknown[0].as_base_exp()[0]) or []
    ends = ((task.lower, 1), (task.upper, -1))
    if len(line) == 2 and all(
        end.is_infinite or is_positive(-way * (line[0] / line[1] + end), task.scope)
        for end, way in ends
    ):
        raise InputError(
            f"The factor {to_text(unknown[0], task.scope)} changes sign in the range of {task.x}.",
            "A density is never negative: narrow the support, or use abs.",
        )


def _varying(task: Task) -> Expr:
    factors = task.expander.split(task.integrand, Mul)[1]
    exponent = Add(*(each.args[0] for each in factors if isinstance(each, sympy.exp)))
    others = (each for each in factors if not isinstance(each, sympy.exp))
    return Mul(*others, sympy.exp(free_and_varying(exponent, task.expander)[1]))


def _given_the_rest(task: Task) -> Scope:
    return task.inside.holding(task.scope.names)


def _of(task: Task, data: Data, given: Basic) -> Conditional:
    scope = _given_the_rest(task)
    # Constant factors were dropped, so what is left may be negative throughout.
    magnitude = (
        task.integrand
        if side(task.integrand, scope) > 0
        else sympy.Abs(task.integrand, evaluate=False)
    )
    log_kernel = log_of(magnitude, scope)
    unnamed = Conditional(task.support, scope, log_kernel, data=data, requires=given)
    count = task.upper - task.lower + 1
    if task.support.integer and (task.lower, task.upper) == (0, 1):
        return _named(unnamed, BERNOULLI, {"p": _first_of_two(task)})
    found = match(task)
    if found and found.conditions is not S.true:
        doubts = needless(found.conditions, task)
        found = None if any(mentions_variables(each, task.scope) for each in doubts) else found
    if found:
        return _matched(unnamed, found, task)
    converges = convergence(task)
    if task.support.integer and not count.is_infinite:
        return _named(unnamed, CATEGORICAL, {"p": _shares(task, count), "shift": task.lower})
    claim = Claim(sympy.log(magnitude, evaluate=False), log_kernel, scope, "=+c", given)
    unnamed = replace(unnamed, derivation=(Step("Take the log: no family has these terms", claim),))
    if converges is None:
        return unnamed
    return replace(unnamed, requires=all_of([given, converges], task.scope))


def _matched(unnamed: Conditional, found: Match, task: Task) -> Conditional:
    requires = all_of([unnamed.requires, found.conditions], Scope())
    collected = in_statistics(found)
    claim = Claim(unnamed.log_kernel, collected, unnamed.scope, "=+c", requires)
    steps = (
        [Step(f"Collect the log density in {task.x}", claim)] if claim.left != claim.right else []
    )
    steps += square_steps(found, task)
    worked = replace(unnamed, log_kernel=collected, requires=requires, derivation=tuple(steps))
    scope = assuming(task.scope, requires)
    return _named(worked, found.family, {k: tidy(v, scope) for k, v in found.parameters.items()})


def _named(unnamed: Conditional, family: Family, arguments: dict[str, Expr]) -> Conditional:
    arguments = {
        each.name: arguments[each.name]
        for each in family.parameters
        if arguments.get(each.name, each.default) != each.default
    }
    scope = assuming(unnamed.scope, unnamed.requires)
    normalised = family.log_density(unnamed.support.symbol, arguments, scope)
    claim = Claim(unnamed.log_kernel, normalised, unnamed.scope, "=+c", unnamed.requires)
    step = Step(f"This is the {family.name} log density, up to a constant", claim)
    return replace(unnamed, row=family, arguments=arguments, derivation=(*unnamed.derivation, step))


def _first_of_two(task: Task) -> Expr:
    """The probability of 1, as a sigmoid or as one weight over the sum of both."""
    no, yes = task.at(S.Zero), task.at(S.One)
    if 0 in (no, yes):
        return S(int(no == 0))
    against = tidy(no / yes, task.scope)
    if isinstance(against, sympy.exp):
        return 1 / (1 + against)
    no, yes = against.as_numer_denom()
    return min(yes / (no + yes), 1 / (1 + against), key=size)


def _shares(task: Task, count: Expr) -> Basic:
    if count.is_Integer and count <= _MOST_CATEGORIES_WRITTEN:
        weights = [tidy(task.at(task.lower + n), task.scope) for n in range(count)]
        total = simplest(Add(*weights))
        return sympy.ImmutableDenseNDimArray([each / total for each in weights])
    k = fresh_index("k", names_in(task.stated) | {each.name for each in task.scope})
    return Tabulated(task.at(task.lower + k) / task.stated, Axis(k, count))


def _is_cut(task: Task) -> bool:
    return task.lower is not -sympy.oo and (task.lower, task.upper) != (0, sympy.oo)


def _transformed(task: Task, plain: Conditional) -> Conditional | None:
    """The conditional of a function of the variable that is a member of a family."""
    # Where sigma is bounded, sigma**2 has no family, and 1/sigma**2 is a truncated Gamma.
    tried = chain(substitutions(task, rising=True), substitutions(task) if _is_cut(task) else ())
    for forward, backward, changed in tried:
        changed = changed.of(_varying(changed))
        found = match(changed)
        if found is None or (plain.row is not None and found.family is plain.row):
            continue
        inner = _of(changed, plain.data, plain.requires)
        if inner.row is None:
            continue
        slope = abs(backward.diff(changed.x))
        claim = Claim(task.at(backward) * slope, changed.integrand, inner.scope, "∝")
        reason = f"Change to {changed.x} = {to_text(forward)}, and multiply by the Jacobian"
        steps = (*plain.derivation, Step(reason, claim), *inner.derivation)
        scope = replace(inner.scope, parameters=(*inner.scope.parameters, task.support))
        return replace(inner, scope=scope, target=forward, backward=backward, derivation=steps)
    return None
