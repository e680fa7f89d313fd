"""A row of the table of families, made from nothing but a density."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import permutations
from typing import Any

import sympy
from sympy import Basic, Expr, S

from symderive.core.arrays import substitute, symbol
from symderive.core.claims import Claim, Step
from symderive.core.errors import InputError
from symderive.core.families.family import Constraint, Family, Parameter
from symderive.core.families.statistics import PLACEHOLDER, Kernel, Reading
from symderive.core.logs import log_of
from symderive.core.printing import to_text
from symderive.core.problem import Data, Joint
from symderive.core.rational import factors, is_zero, simplest
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import bound_margins, is_positive, margins
from symderive.derive.marginals import integrate, isolated
from symderive.derive.tidy import exp_of, tidy
from symderive.derive.values import frozen, is_closed


def family_of(name: str, joint: Joint) -> Family:
    """The family of a density in one variable, whose other names are its parameters, in order."""
    if len(joint.scope.variables) != 1 or any(each.axes for each in joint.scope):
        raise InputError("A family has one scalar variable.", 'Declare it, as in over="x > 0".')
    (variable,), declared = joint.scope.variables, joint.scope.parameters
    task, total = isolated(joint, variable).task, integrate(joint, [variable.name])
    if total.conditions is not S.true:
        needed = to_text(total.conditions)
        raise InputError(f"{name} is a distribution only if {needed}.", "Declare that in `where`.")
    mass = total.expr if is_closed(total.expr) or not _is_one(total, task.stated) else S.One
    log_pdf = log_of(task.integrand, task.inside) - log_of(mass, task.scope)

    def at(expr: Expr, given: Mapping[str, Basic]) -> Expr:
        return substitute(expr, {symbol(key): value for key, value in given.items()})

    def scipy(_: Any, /, **numbers: Any) -> tuple[Any, dict[str, Any]]:
        return lambda: frozen(log_pdf, task.support, task.inside, Data(), numbers), {}

    return Family(
        name,
        tuple(Parameter(each.name, _constraint(each, joint.scope)) for each in declared),
        lambda **given: (at(task.lower, given), at(task.upper, given)),
        lambda x, /, **given: at(log_pdf, {**given, variable.name: x}),
        scipy=scipy,
        read=_Reader(task.kernel, mass, task.scope) if task.kernel else None,
        rule=f"the normalising constant of the {name} family",
        discrete=variable.integer,
    )


def _is_one(total: Joint, stated: Expr) -> bool:
    from symderive.checker.verify import verify

    return verify([Step("The density is normalised", Claim(stated, S.One, total.scope))]).holds


def _constraint(declared: Declaration, scope: Scope) -> Constraint:
    if declared.integer and declared.lower.is_nonnegative:
        return "count"
    if (declared.lower, declared.upper) == (0, 1):
        return "probability"
    return "positive" if is_positive(declared.symbol, scope) else "real"


class _Reader:
    """Finds the parameters at which the family's own kernel is a given one."""

    def __init__(self, own: Kernel, mass: Expr, scope: Scope) -> None:
        self.unknowns = {each.symbol: sympy.Dummy(each.name, real=True) for each in scope}
        self.own, self.integers = (
            own,
            [self.unknowns[each.symbol] for each in scope if each.integer],
        )
        self.mass = self._masked(tidy(mass / own.factor * exp_of(-own.offset), scope))
        stated = [m for each in scope for m in bound_margins(each)]
        stated += [m for fact in scope.facts for m in margins(fact)]
        self.needs = [self._masked(each.expr) for each in stated]

    def _masked(self, expr: Expr) -> Expr:
        return substitute(expr, self.unknowns)

    def __call__(self, kernel: Kernel) -> Reading | None:
        for equations in self._pairings(kernel):
            needs: list[Expr] = []
            found = _solved(equations, set(self.unknowns.values()), needs)
            if found is not None and all(found[each].is_integer for each in self.integers):
                needs += [substitute(each, found) for each in self.needs]
                parameters = {old.name: found[new] for old, new in self.unknowns.items()}
                return Reading(parameters, partial(substitute, self.mass, found), tuple(needs))
        return None

    def _pairings(self, kernel: Kernel) -> Iterator[list[tuple[Expr, Expr]]]:
        """The equations for each way to find the kernel's statistics among the family's."""
        ends = [(self.own.lower, kernel.lower), (self.own.upper, kernel.upper)]
        if any(a != b for a, b in ends if a.is_infinite or b.is_infinite):
            return
        for chosen in permutations(self.own.terms, len(kernel.terms)):
            pairs = dict(zip(chosen, kernel.terms, strict=True))
            if all(own.kind == other.kind for own, other in pairs.items()):
                sides = [pair for pair in ends if not pair[0].is_infinite]
                for own, other in pairs.items():
                    sides += (
                        p
                        for a, b in zip(own.slots, other.slots, strict=True)
                        for p in _aligned(a, b)
                    )
                weights = {own: kernel.terms[other] for own, other in pairs.items()}
                sides += [(w, weights.get(own, S.Zero)) for own, w in self.own.terms.items()]
                yield [(self._masked(own), other) for own, other in sides]


def _aligned(own: Expr, other: Expr) -> Iterator[tuple[Expr, Expr]]:
    """The constants that stand in the same places of two functions of the variable."""
    if not (own.has(PLACEHOLDER) and other.has(PLACEHOLDER)) or own == other:
        yield own, other
    elif own.is_Add or other.is_Add or own.is_Mul or other.is_Mul:
        as_add = own.is_Add or other.is_Add
        (a, u), (b, v) = (each.as_independent(PLACEHOLDER, as_Add=as_add) for each in (own, other))
        yield a, b
        yield from [(u, v)] if (u, v) == (own, other) else _aligned(u, v)
    elif own.func == other.func and len(own.args) == len(other.args):
        yield from (
            pair for a, b in zip(own.args, other.args, strict=True) for pair in _aligned(a, b)
        )
    else:
        yield own, other


def _solved(
    equations: list[tuple[Expr, Expr]], unknowns: set[Expr], needs: list[Expr]
) -> dict[Expr, Expr] | None:
    """Solve for one unknown at a time, and then insist that every equation holds."""
    found: dict[Expr, Expr] = {}
    left = list(equations)
    while unknowns - found.keys():
        for equation in left:
            own = substitute(equation[0], found)
            open_ = own.free_symbols & unknowns
            if len(open_) == 1 and not equation[1].has(PLACEHOLDER):
                value = _isolated(own, equation[1], next(iter(open_)), needs)
                if value is not None and not value.has(S.ComplexInfinity, S.NaN, S.ImaginaryUnit):
                    found[open_.pop()] = value
                    left.remove(equation)
                    break
        else:
            return None
    return found if all(is_zero(substitute(a, found) - b) for a, b in left) else None


def _isolated(expr: Expr, level: Expr, unknown: Expr, needs: list[Expr]) -> Expr | None:
    """The value of `unknown` at which `expr` is `level`. Of an even root, the positive one."""
    if expr == unknown:
        return simplest(level)
    if expr.is_Add or expr.is_Mul:
        constant, rest = expr.as_independent(unknown, as_Add=expr.is_Add)
        if rest != expr:
            return _isolated(
                rest, level - constant if expr.is_Add else level / constant, unknown, needs
            )
        roots = [
            base for base, power in factors(expr - level)[1] if power > 0 and base.has(unknown)
        ]
        linear = len(roots) == 1 and not (slope := roots[0].diff(unknown)).has(unknown)
        return simplest(unknown - roots[0] / slope) if linear else None
    if isinstance(expr, sympy.log):
        return _isolated(expr.args[0], sympy.exp(level), unknown, needs)
    base, power = expr.as_base_exp()
    if power == 1 or (base.has(unknown) and power.has(unknown)):
        return None
    if power != -1:
        needs.append(level)
    if power.has(unknown):
        return _isolated(power, sympy.log(level) / sympy.log(base), unknown, needs)
    return _isolated(base, level ** (1 / power), unknown, needs)
