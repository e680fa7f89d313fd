"""Expected curvature: Fisher's information for `~` lines, and Gauss-Newton's for sums of squares.

Either is the Hessian of a stand-in for the log density, in which the data are averaged over what
the model at the mode predicts. Priors keep their own curvature.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy
from sympy import Basic, EulerGamma, Expr, Matrix, Symbol, pi, trigamma

from symderive.codegen.kernel import compile_kernel
from symderive.core.arrays import Tabulated, Total
from symderive.core.contractions import symbols_in
from symderive.core.errors import Unsupported
from symderive.core.families.family import Family
from symderive.core.families.table import lookup
from symderive.core.matrices import inverse, spare_axes
from symderive.core.problem import Joint, Problem, Statement
from symderive.core.scope import Declaration
from symderive.inference.entries import Named
from symderive.inference.least_squares import holds_data, terms
from symderive.inference.transforms import with_values

Freeze = Callable[[Any], Any]


def _student(df: Expr, location: Expr, scale: Expr) -> Matrix:
    by_df = (trigamma(df / 2) - trigamma((df + 1) / 2)) / 4
    by_df -= (df + 5) / (2 * df * (df + 1) * (df + 3))
    both, unit = -2 / (scale * (df + 1) * (df + 3)), 1 / ((df + 3) * scale**2)
    return Matrix([[by_df, 0, both], [0, (df + 1) * unit, 0], [both, 0, 2 * df * unit]])


def _weibull(shape: Expr, scale: Expr) -> Matrix:
    by_shape, both = ((1 - EulerGamma) ** 2 + pi**2 / 6) / shape**2, (EulerGamma - 1) / scale
    return Matrix([[by_shape, both], [both, (shape / scale) ** 2]])


# The families whose information does not follow from their mean and variance.
_INFORMATION: dict[str, Callable[..., Matrix]] = {
    "StudentT": _student,
    "Weibull": _weibull,
    "Laplace": lambda location, scale: sympy.eye(2) / scale**2,
    "LogNormal": lambda mean, variance: sympy.diag(1 / variance, 1 / (2 * variance**2)),
}


def _no_information(family: Family) -> Unsupported:
    return Unsupported(
        f'The expected curvature of this {family.name} has no closed form. Use "observed".'
    )


def _scalar_stand_in(
    family: Family, given: Mapping[str, Any], moving: list[str], freeze: Freeze
) -> Expr:
    x, names = sympy.Dummy(real=True), {name: sympy.Dummy(positive=True) for name in moving}
    frozen = {name: freeze(value) for name, value in given.items()}
    if any(symbols_in(end) & {*names.values()} for end in family.support({**given, **names})):
        raise _no_information(family)
    log = sympy.expand_log(family.log_density(x, {**given, **names}))
    log = sympy.Add(*(t for t in sympy.Add.make_args(log) if t.has(*names.values())))
    if log.is_polynomial(x) and not sympy.expand(log.diff(x, 3)):
        mean = log.xreplace({x: family.mean(frozen)})
        spread = log.diff(x, 2) / 2 * (family.variance(frozen) if log.diff(x, 2) else 0)
        return (mean + spread).xreplace({names[name]: given[name] for name in moving})
    order = [each.name for each in family.parameters]
    if family.name in _INFORMATION:
        rows = [order.index(name) for name in moving]
        values = (frozen[name] for name in order if name != "shift")
        information = _INFORMATION[family.name](*values)[rows, rows]
    else:
        information = -sympy.hessian(log, list(names.values())).expand()
        if not all(entry.is_polynomial(x) and not entry.diff(x, 2) for entry in information):
            raise _no_information(family)
        at = {x: family.mean(frozen), **{names[name]: frozen[name] for name in moving}}
        information = information.xreplace(at)
    gap = Matrix([given[name] - frozen[name] for name in moving])
    return -(gap.T * information * gap)[0] / 2


def _array_stand_in(family: Family, given: Mapping[str, Any], freeze: Freeze) -> Expr:
    if family.name in ("Categorical", "Multinomial") and isinstance(p := given["p"], Tabulated):
        return given.get("n", 1) * Total.over(freeze(p.body) * sympy.log(p.body), *p.axes)
    if family.name == "Categorical":
        return sympy.Add(*(freeze(each) * sympy.log(each) for each in given["p"]))
    if family.name != "MultivariateNormal":
        raise _no_information(family)
    covariance = given["covariance"]
    rows, columns = spare_axes([axis.size for axis in covariance.axes], *given.values())
    at = rows.index, columns.index
    trace = Total.over(inverse(covariance).at(*at) * freeze(covariance).at(*at), rows, columns)
    return family.log_density(freeze(given["mean"]), given) - trace / 2


def _change_by(
    statement: Statement, joint: Joint, variables: frozenset[Symbol], freeze: Freeze
) -> Expr:
    """What averaging over one line's data adds to the log density."""
    family, given = lookup(statement.family), dict(statement.parameters)
    assert family is not None
    moving = [name for name, value in given.items() if symbols_in(value) & variables]
    if not moving:
        return sympy.S.Zero
    if any(each.rank for each in family.parameters):
        change = _array_stand_in(family, given, freeze)
    else:
        change = _scalar_stand_in(family, given, moving, freeze)
    change -= family.log_density(statement.target, given, joint.scope)
    limits = {at: ends for at, *ends in statement.limits}
    for axis in reversed(statement.axes):
        change = Total(change, axis.index, *limits.get(axis.index, (0, axis.size - 1)))
    return change


def _averaged(joint: Joint, freeze: Freeze) -> Basic:
    variables = frozenset(each.symbol for each in joint.scope.variables)
    observed = [each for each in joint.statements if not symbols_in(each.target) & variables]
    if observed:
        return joint.log.expr + sum(_change_by(s, joint, variables, freeze) for s in observed)
    arrays = [each.symbol for each in joint.scope.parameters if each.axes]
    pieces, found, listed = [], False, list(terms(joint.log.expr, variables))
    for term in listed:
        weight, residual = term.weight, term.residual
        if residual is None:
            pieces.append(term.summed(weight))
        elif symbols_in(weight) & variables and not holds_data(residual, variables):
            pieces.append(term.summed(weight * residual**2))
        else:
            # The weight is -1/(2 variance), and that variance is the mean square of the residual.
            spread = -1 / (2 * freeze(weight)) if symbols_in(weight) & variables else 0
            pieces.append(term.summed(weight * ((residual - freeze(residual)) ** 2 + spread)))
            found = True
    other_data = (t for t in listed if t.residual is None and t.sums)
    if not found or any(t.weight.has(*arrays) for t in other_data):
        raise Unsupported(
            "Expected curvature needs a sum of squares, or a model whose data have `~` lines. "
            'Use curvature="observed".'
        )
    return sympy.Add(*pieces)


def stand_in(joint: Joint) -> tuple[Problem, dict[Declaration, Declaration]]:
    """The stand-in, and for each variable the parameter in it that holds its value at the mode."""
    copies = {v: Declaration(f"{v.name} at mode", v.axes) for v in joint.scope.variables}
    frozen = {each: copy.element for each, copy in copies.items()}
    expr = _averaged(joint, lambda part: with_values(sympy.S(part), frozen))
    scope = replace(joint.scope, parameters=(*joint.scope.parameters, *copies.values()))
    return Problem(expr, scope, joint.data), copies


def information(joint: Joint, mode: Named) -> np.ndarray:
    """Minus the expected Hessian of the log density, in the declared variables."""
    problem, copies = stand_in(joint)
    values = {copy.name: np.asarray(mode[each.name]) for each, copy in copies.items()}
    data = replace(joint.data, values={**joint.data.values, **values})
    return -compile_kernel(replace(problem, data=data), "numpy").hessian(np.asarray(mode))
