"""The families of whole vectors and matrices, recognised by their statistics and support."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import sympy
from sympy import Add, Basic, Expr, Mul, S, oo

from symderive.calculus.symbolic.derivative import with_deltas
from symderive.core.arrays import (
    Element,
    InverseEntry,
    LogDet,
    MatrixFunction,
    Tabulated,
    Total,
    parts,
    substitute,
)
from symderive.core.claims import Step
from symderive.core.contractions import symbols_in
from symderive.core.definiteness import when_definite
from symderive.core.errors import Divergent
from symderive.core.families import multivariate
from symderive.core.families.family import Family
from symderive.core.matrices import inverse, written_part
from symderive.derive.conditions import all_of, all_positive
from symderive.derive.plates.elements import ElementKernel
from symderive.derive.plates.gaussian import Square, degree
from symderive.derive.plates.isolation import independent_axes
from symderive.derive.plates.reduction import Site
from symderive.derive.plates.summands import occurrences


class Block(NamedTuple):
    """A site's family, with the log of the integral of its kernel, which is found on demand."""

    family: Family
    arguments: dict[str, Basic]
    requires: Basic
    steps: list[Step]
    log_integral: Callable[[], Expr]


def block_of(site: Site) -> Block | None:
    declared = site.declared
    if site.blanket.count is not None:
        return _multinomial(site, site.blanket.count)
    if declared.structure == "simplex":
        return _dirichlet(site)
    if declared.structure == "positive definite":
        return _wishart(site) if len(site.event) == 2 else None
    unbounded = (declared.lower, declared.upper) == (-oo, oo) and not declared.integer
    if unbounded and len(site.event) == 1 and degree(site.kernel, site.name) <= 2:
        return _normal(site)
    return None


def _normal(site: Site) -> Block:
    square = Square(site)
    requires = square.requires
    how = ", and use the Woodbury identity for the inverse" if square.update else ""
    steps = [
        site.step(
            "Collect the linear and the quadratic terms", site.kernel, square.expanded, "=+c"
        ),
        site.step(f"Complete the square{how}", square.expanded, square.squared, "=+c"),
    ]
    arguments = {"mean": square.mean, "covariance": square.covariance}
    family = multivariate.MULTIVARIATE_NORMAL
    return Block(family, arguments, requires, steps, square.log_integral)


def _by_element(site: Site) -> ElementKernel | None:
    """The kernel of one element, where only a constraint on their sum ties the elements."""
    blanket, every = site.blanket, list(range(len(site.declared.axes)))
    loose = independent_axes(blanket.terms, site.declared)
    if site.axes != every[:-1] or not site.independent or every[-1] not in loose:
        return None
    kernel = ElementKernel(Site(blanket, every))
    return None if kernel.cuts else kernel


def _collected(site: Site, kernel: ElementKernel, what: str) -> list[Step]:
    total = Total.over(kernel.log, *site.event)
    return [site.step(f"Collect the coefficient of {what}", site.kernel, total, "=+c")]


def _dirichlet(site: Site) -> Block | None:
    kernel, statistic = _by_element(site), sympy.log(site.declared.element)
    if kernel is None or set(kernel.weights) - {statistic}:
        return None
    entry = kernel.weights.get(statistic, S.Zero) + 1
    concentration = Tabulated(entry, *site.event)
    return Block(
        multivariate.DIRICHLET,
        {"concentration": concentration},
        all_positive(_cases(concentration), site.scope),
        _collected(site, kernel, "the log of each element"),
        lambda: multivariate.log_beta(concentration) + Total.over(kernel.constant, *site.event),
    )


def _cases(vector: Tabulated) -> list[Expr]:
    """The typical entry, or each entry where some were given one by one."""
    if written_part(vector)[0] is None:
        return [vector.body]
    return [vector.at(S(at)) for at in range(vector.axes[0].size)]


def _multinomial(site: Site, count: Expr) -> Block | None:
    kernel, element = _by_element(site), site.declared.element
    factorial = sympy.loggamma(element + 1)
    if kernel is None or set(kernel.weights) - {element, factorial}:
        return None
    if kernel.weights.get(factorial) != -1 or (site.declared.lower, site.declared.upper) != (
        0,
        count,
    ):
        return None
    weight = sympy.exp(kernel.weights.get(element, S.Zero))
    total = Total.over(weight, *site.event)
    if isinstance(weight, Element) and weight.indices[-1] == element.indices[-1]:
        declared = site.scope.get(weight.array.name)
        total = S.One if declared and declared.structure == "simplex" else total
    constant = Total.over(kernel.constant, *site.event)
    return Block(
        multivariate.MULTINOMIAL,
        {"n": count, "p": site.sums.simplify(Tabulated(weight / total, *site.event))},
        S.true,
        [],
        lambda: count * sympy.log(total) - sympy.loggamma(count + 1) + constant,
    )


def _wishart(site: Site) -> Block | None:
    """A kernel that is linear in the log determinant, and in the matrix or in its inverse."""
    log_det, inverted = sympy.Dummy("logdet", real=True), sympy.Dummy("inverse", real=True)
    statistics = {}
    for part in parts(site.kernel):
        if isinstance(part, MatrixFunction) and _is_own(part.matrix, site):
            if isinstance(part, LogDet):
                statistics[part] = log_det
            elif isinstance(part, InverseEntry):
                statistics[part] = Element(inverted, *part.indices)
    kernel = site.kernel.xreplace(statistics)
    held = symbols_in(kernel) & {site.name, inverted}
    power = with_deltas(kernel, log_det, site.scope)
    if len(held) != 1 or symbols_in(power) & {log_det, *held} or degree(kernel, *held) != 1:
        return None
    (array,), (rows, columns), tidy = held, site.event, site.sums.simplify
    direct = array == site.name
    entry = site.declared.element if direct else Element(inverted, rows.index, columns.index)
    slope = Tabulated(with_deltas(kernel, entry, site.scope), rows, columns)
    rate = tidy(Tabulated(-slope.body - slope.at(columns.index, rows.index), rows, columns))
    power, d = tidy(power), rows.size
    df = sympy.expand_mul(2 * power + d + 1 if direct else -2 * power - d - 1)
    enough = all_positive([df - d + 1], site.scope)
    if enough is S.false:
        raise Divergent(f"The integral over {site.label} diverges: too few degrees of freedom.")
    own = Tabulated(site.declared.element, rows, columns)
    paired = (own if direct else inverse(own)).at(rows.index, columns.index)
    trace = Total.over(rate.at(rows.index, columns.index) * paired, rows, columns)
    collected = Add(Mul(power, LogDet(own)), -trace / 2)
    constant = substitute(
        kernel.xreplace(dict.fromkeys(occurrences(kernel, array), S.Zero)), {log_det: 0}
    )
    return Block(
        multivariate.WISHART if direct else multivariate.INVERSE_WISHART,
        {"df": df, "scale": tidy(inverse(rate)) if direct else rate},
        all_of([enough, when_definite(rate, site.scope, site.label)], site.scope),
        [
            site.step(
                "Write each quadratic form as a trace, and collect", site.kernel, collected, "=+c"
            )
        ],
        lambda: multivariate.log_wishart_integral(df, rate) + constant,
    )


def _is_own(matrix: Tabulated, site: Site) -> bool:
    return matrix.body in (site.entry(*matrix.bound), site.entry(*matrix.bound[::-1]))
