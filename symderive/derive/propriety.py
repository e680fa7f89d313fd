"""Whether a joint density has a finite integral."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

import sympy
from sympy import Add, Basic, Expr, Mul, S

from symderive.core.arrays import Element, Tabulated, symbol
from symderive.core.claims import Step
from symderive.core.display import Block, Text, conditions_block
from symderive.core.errors import Divergent, Unsupported
from symderive.core.families.table import lookup
from symderive.core.problem import Data, Joint, Statement
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import is_nonpositive
from symderive.derive.conditions import assuming
from symderive.derive.integrals import left_standing, mentions_variables
from symderive.derive.integration.ends import convergence
from symderive.derive.marginals import easiest_first, in_closed_form, isolated
from symderive.derive.results import Derived
from symderive.derive.values import beyond_the_data

Status = Literal["proper", "conditional", "improper", "undecided"]

_MOST_VARIABLES_QUICKLY = 4
_LARGEST, _LARGEST_QUICKLY = 800, 150

# These densities are bounded whatever their location is.
_LOCATIONS = {
    "Normal": "mean",
    "MultivariateNormal": "mean",
    "LogNormal": "log_mean",
    "StudentT": "location",
    "Laplace": "location",
    "VonMises": "location",
}


@dataclass(frozen=True, repr=False, eq=False)
class Propriety(Derived):
    """The verdict on a joint density. It is true or false only where that is certain.

    "conditional" means proper provided that `conditions` hold. `boundary` is where an improper
    density's integral fails.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.Density("exp(-x y)", over="x > 0, y > 0").is_proper()
    improper: The integral over y diverges at y = 0: the integrand goes as 1/y.
    """

    status: Status
    reason: str
    scope: Scope
    requires: Basic = S.true
    derivation: tuple[Step, ...] = ()
    boundary: str = ""

    @property
    def proper(self) -> bool | None:
        return {"proper": True, "improper": False}.get(self.status)

    def __bool__(self) -> bool:
        if self.proper is None:
            raise Unsupported(f"The verdict is neither yes nor no; read its .status. It is {self}")
        return self.proper

    def describe(self) -> list[Block]:
        return [Text(f"{self.status}: {self.reason}"), *conditions_block(self.requires, self.scope)]

    def to_dict(self) -> dict[str, Any]:
        named = ("status", "reason", "conditions", "boundary")
        return {name: str(getattr(self, name)) for name in named}


def is_proper(joint: Joint, quick: bool = False) -> Propriety:
    """The verdict, by integrating what can be integrated and testing the tails of the rest.

    With `quick`, a model that would take long to integrate is left undecided.
    """
    observed = _observed_if_generative(joint)
    if observed is not None and all(_is_bounded(each, joint.scope) for each in observed):
        reason = "Every variable has a proper prior, and the likelihood is bounded."
        return Propriety("proper", reason, joint.scope)
    verdict = Propriety("undecided", "There are too many variables to tell quickly.", joint.scope)
    if not quick or (observed is None and len(joint.scope.variables) <= _MOST_VARIABLES_QUICKLY):
        joint = replace(joint, scope=assuming(joint.scope, *_known_numbers(joint.data)))
        verdict = _with_data(
            by_integration(joint, _LARGEST_QUICKLY if quick else _LARGEST), joint.data
        )
    if verdict.status == "undecided" and not quick and (above := _dominating(joint)):
        bound = by_integration(above)
        if bound.status == "proper":
            reason = "It lies below a density in which the variables separate, and that is proper."
            return replace(bound, reason=reason)
    if verdict.status == "undecided" and observed is not None:
        reason = "Every variable has a proper prior, so it is proper for almost every data set."
        return Propriety("conditional", reason, joint.scope)
    return verdict


def _known_numbers(data: Data) -> Iterator[Basic]:
    """The sizes and the scalars that have values, as facts."""
    scalars = {symbol(name): float(value) for name, value in data.values.items() if not value.ndim}
    for name, value in {**data.sizes, **scalars}.items():
        yield from (
            kind(name, sympy.Rational(value), evaluate=False) for kind in (sympy.Ge, sympy.Le)
        )


def _with_data(verdict: Propriety, data: Data) -> Propriety:
    if verdict.status != "conditional":
        return verdict
    scope, requires = beyond_the_data(verdict.requires, verdict.scope, data)
    if requires is not S.true:
        return replace(verdict, scope=scope, requires=requires)
    reason = "Each integral in turn converges, for these data."
    return replace(verdict, status="proper", reason=reason, requires=requires)


def by_integration(joint: Joint, largest: int = _LARGEST) -> Propriety:
    scope, left, doubts = joint.scope, list(joint.scope.names), list[str]()
    try:
        while left:
            joint, left = in_closed_form(joint, left, largest)
            if left:
                joint = _past_one(joint, left, doubts)
    except Divergent as error:
        return Propriety("improper", str(error), scope, S.true, joint.steps, error.boundary)
    except Unsupported as error:
        doubts.append(str(error))
    if doubts:
        return Propriety("undecided", doubts[0], scope, S.true, joint.steps)
    if joint.conditions is S.true:
        return Propriety("proper", "Each integral in turn converges.", scope, S.true, joint.steps)
    reason = "Each integral in turn converges, for some values of the parameters."
    return Propriety("conditional", reason, joint.scope, joint.conditions, joint.steps)


def _past_one(joint: Joint, left: list[str], doubts: list[str]) -> Joint:
    """Take out a variable with no closed form, after testing every one for divergence."""
    parts = [isolated(joint, each) for each in easiest_first(joint, left) if not each.axes]
    if not parts:
        raise Unsupported(f"There is no closed form for the integral over {left[0]}.")
    settled = [part for part in parts if convergence(part.task) is not None]
    part = (settled or parts)[0]
    name = part.task.support.name
    if not settled:
        doubts.append(f"The integral over {name} has no closed form, and its tails are not known.")
    left.remove(name)
    return part.with_value(left_standing(part.task, ask_sympy=False))


def _dominating(joint: Joint) -> Joint | None:
    """A density above this one, up to a factor, with the terms that couple variables bounded."""
    variables = {each.symbol for each in joint.scope.variables}
    terms = []
    for term in Add.make_args(joint.log.expr):
        coupled = len(term.free_symbols & variables) > 1 or term.has(Element)
        if not coupled:
            terms.append(term)
        elif not is_nonpositive(term, joint.scope):
            bounds = [
                _separated(each, variables, joint.scope) for each in Add.make_args(term.expand())
            ]
            if None in bounds:
                return None
            terms += bounds
    return Joint(Add(*terms), joint.scope, True, joint.data, joint.conditions)


def _separated(term: Expr, variables: set[Expr], scope: Scope) -> Expr | None:
    """|c xᵃ yᵇ| is at most |c| (a|x|ⁿ + b|y|ⁿ)/n for n = a + b, and a wave is at most 1."""
    if len(term.free_symbols & variables) < 2 and not term.has(Element):
        return term
    if is_nonpositive(term, scope):
        return S.Zero
    weight, core = term.as_independent(*variables)
    factors = [
        f for f in Mul.make_args(core) if not isinstance(f, sympy.sin | sympy.cos | sympy.tanh)
    ]
    powers = [factor.as_base_exp() for factor in factors]
    if not all(base in variables and power.is_positive for base, power in powers):
        return None
    degree = sum(power for _, power in powers)
    return abs(weight) * Add(*(power * abs(base) ** degree / degree for base, power in powers))


def _observed_if_generative(joint: Joint) -> list[Statement] | None:
    """The statements about data, if the others draw each variable once, in some order."""
    if not joint.statements or joint.other_terms != 0:
        return None
    variables = {each.symbol: each for each in joint.scope.variables}
    parents: dict[Expr, set[Expr]] = {}
    observed = []
    for statement in joint.statements:
        target = (
            statement.target.body if isinstance(statement.target, Tabulated) else statement.target
        )
        name = target.array if isinstance(target, Element) else target
        if not target.free_symbols & variables.keys():
            observed.append(statement)
        elif (
            name in variables
            and name not in parents
            and _covers(statement, target, variables[name])
        ):
            values = sympy.Tuple(*(value for _, value in statement.parameters))
            parents[name] = values.free_symbols & variables.keys()
        else:
            return None
    try:
        TopologicalSorter(parents).prepare()
    except CycleError:
        return None
    return observed if len(parents) == len(variables) else None


def _covers(statement: Statement, target: Expr, variable: Declaration) -> bool:
    """Whether each element is drawn exactly once."""
    indices = target.indices if isinstance(target, Element) else ()
    whole = all(each.is_Symbol for each in indices) and len(set(indices)) == len(variable.axes)
    return whole and not statement.limits and all(a.index in indices for a in statement.axes)


def _is_bounded(statement: Statement, scope: Scope) -> bool:
    family, free = lookup(statement.family), _LOCATIONS.get(statement.family)
    shaping = (value for name, value in statement.parameters if name != free)
    return bool(family and family.discrete) or not any(
        mentions_variables(v, scope) for v in shaping
    )
