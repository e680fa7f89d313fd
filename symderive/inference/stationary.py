"""Candidates for the points where a gradient vanishes. Nothing here is trusted until checked."""

from __future__ import annotations

from collections.abc import Sequence

import sympy
from sympy import Add, Dummy, Expr, Matrix, Mul, Symbol

from symderive.core import worker
from symderive.core.arrays import Element, Node, Total, parts
from symderive.core.contractions import symbols_in
from symderive.core.errors import Unsupported
from symderive.core.rational import simplest

_SECONDS = 8.0


def no_closed_form(reason: str) -> Unsupported:
    return Unsupported(f"The mode has no closed form here: {reason}.")


def outside_sums(expr: Expr, unknowns: frozenset[Symbol]) -> Expr:
    """`expr` with the unknowns taken out of its sums, which leaves statistics of the data."""

    def opened(total: Total) -> Expr:
        found = []
        for term in Add.make_args(sympy.expand(total.body)):
            inside = [f for f in Mul.make_args(term) if total.index in symbols_in(f)]
            if any(symbols_in(factor) & unknowns for factor in inside):
                raise no_closed_form("the variables do not come out of the sums over the data")
            count = total.last - total.first + 1
            found.append(term / Mul(*inside) * (total.with_body(Mul(*inside)) if inside else count))
        return Add(*found)

    return expr.replace(
        lambda part: isinstance(part, Total) and symbols_in(part) & unknowns, opened
    )


def adjugate_inverse(matrix: Matrix) -> Matrix:
    determinant = simplest(matrix.det(method="berkowitz"))
    return matrix.adjugate(method="berkowitz").applyfunc(lambda e: simplest(e / determinant))


def candidates(gradient: Sequence[Expr], unknowns: Sequence[Symbol]) -> list[tuple[Expr, ...]]:
    """Solutions of ``gradient = 0``. The list may be incomplete, and may hold false ones."""
    whole = sympy.Tuple(*gradient)
    nodes = [
        part for part in parts(whole) if isinstance(part, Node) and not isinstance(part, Element)
    ]
    nodes += [part for part in parts(whole) if isinstance(part, Element)]
    masks = {node: Dummy(real=True) for node in nodes if not symbols_in(node) & {*unknowns}}
    equations = Matrix(whole.xreplace(masks))
    if any(isinstance(part, Node) for each in equations for part in parts(each)):
        raise no_closed_form("a variable stands inside an indicator, a product or a matrix")
    slopes = equations.jacobian(unknowns)
    if slopes.has(*unknowns):
        try:
            found = worker.run(_solve, list(equations), list(unknowns), seconds=_SECONDS)
        except worker.OutOfTime:
            raise no_closed_form(f"the equations were not solved in {_SECONDS:g} s") from None
    elif simplest(slopes.det(method="berkowitz")) == 0:
        raise no_closed_form("the Hessian is singular, so the density has no single peak")
    else:
        found = [
            -adjugate_inverse(slopes) * equations.xreplace(dict.fromkeys(unknowns, sympy.S.Zero))
        ]
    back = {mask: node for node, mask in masks.items()}
    return [tuple(value.xreplace(back) for value in each) for each in found]


def _solve(equations: list[Expr], unknowns: list[Symbol]) -> list[tuple[Expr, ...]]:
    if (found := _real_roots(equations, unknowns)) is not None:
        return found
    # Declared real, an unknown would make `solve` drop roots that it cannot show to be real.
    plain = {each: Dummy() for each in unknowns}
    try:
        solved = sympy.solve([e.xreplace(plain) for e in equations], [*plain.values()], dict=True)
    except NotImplementedError:
        return []
    whole = (each for each in solved if len(each) == len(plain))
    return [tuple(each[unknown] for unknown in plain.values()) for each in whole]


def _real_roots(equations: list[Expr], unknowns: list[Symbol]) -> list[tuple[Expr, ...]] | None:
    """For rational equations in numbers: each unknown as a polynomial in one real root."""
    fractions = [sympy.together(each).as_numer_denom() for each in equations]
    spare, root = Dummy(), Symbol("r")
    # The extra equation rules out the zeros of the denominators.
    system = [top for top, _ in fractions] + [spare * Mul(*(under for _, under in fractions)) - 1]
    for form in (unknowns[0], sum((2 * k + 1) * each for k, each in enumerate(unknowns))):
        chosen = Dummy()
        try:
            basis = sympy.groebner([*system, chosen - form], spare, *unknowns, chosen, domain="QQ")
        except (sympy.PolynomialError, sympy.CoercionFailed):
            return None
        *rows, last = basis.exprs
        values = [each - row for each, row in zip(unknowns, rows[1:], strict=False)]
        if len(rows) == len(unknowns) + 1 and Matrix([*values, last]).free_symbols <= {chosen}:
            roots = dict.fromkeys(sympy.real_roots(last.xreplace({chosen: root})))
            return [
                tuple(value.xreplace({chosen: at}).expand() for value in values) for at in roots
            ]
    return None
