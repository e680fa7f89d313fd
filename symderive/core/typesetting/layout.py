"""What text and LaTeX agree on: the order of terms and factors."""

from __future__ import annotations

from typing import NamedTuple

import sympy
from sympy import Basic, Expr, KroneckerDelta

from symderive.core.arrays import Element, Indicator, Node, Partial, Reduction
from symderive.core.contractions import indices_in, is_index
from symderive.core.typesetting.shapes import Shown, Whole, is_array


def _is_negative(term: Expr) -> bool:
    return bool(term.as_coeff_Mul()[0] < 0)


def _length(term: Expr) -> int:
    return sum(1 for _ in sympy.preorder_traversal(term.as_coeff_Mul()[1]))


def in_reading_order(total: Expr) -> list[Expr]:
    """The terms of a sum, led by a positive one: y - mu, and never -mu + y."""
    terms = total.as_ordered_terms()
    if any(
        isinstance(part, Node | Shown) for term in terms for part in sympy.preorder_traversal(term)
    ):
        return sorted(terms, key=lambda term: (_is_negative(term), term.is_Number, _length(term)))
    positive = next((t for t in terms if not _is_negative(t) and not t.is_Number), terms[0])
    if _is_negative(terms[0]):
        terms.insert(0, terms.pop(terms.index(positive)))
    return terms


class Factors(NamedTuple):
    """A product with arrays or sums in it: scalars lead and divide, and large factors follow."""

    negative: bool
    above: Expr
    large: list[Expr]
    below: Expr


def arranged(product: Expr) -> Factors | None:
    """None for a product of plain scalars, which SymPy lays out well."""
    number, rest = product.as_coeff_Mul()
    above, large, below = [abs(number).as_numer_denom()[0]], [], [number.as_numer_denom()[1]]
    for factor in rest.as_ordered_factors():
        base, power = factor.as_base_exp()
        if factor.is_Pow and _is_negative(power):
            below.append(base**-power)
        elif isinstance(base, Shown | Reduction | Partial | Indicator | KroneckerDelta) or (
            factor.has(Reduction, Shown)
        ):
            large.append(factor)
        else:
            above.append(factor)
    if not large:
        return None
    # A bracketed coefficient stands before a function, as in (a + sum_i(k[i])) log(x).
    if all(factor.is_Add for factor in large):
        calls, above = sympy.sift(above, lambda factor: bool(factor.is_Function), binary=True)
        large += calls
    large.sort(
        key=lambda f: (isinstance(f, Reduction | Partial), is_array(f), not isinstance(f, Whole))
    )
    return Factors(bool(number < 0), _undistributed(above), large, _undistributed(below))


def _undistributed(factors: list[Expr]) -> Expr:
    factors = [each for each in factors if each != 1]
    return sympy.Mul(*factors, evaluate=False)


def condition_of(factor: Basic) -> Basic | None:
    """The condition that an indicator or a delta stands for."""
    if isinstance(factor, KroneckerDelta):
        left, right = sorted(
            factor.args, key=lambda arg: (not arg.has(Element), not indices_in(arg))
        )
        return sympy.Eq(left, right, evaluate=False)
    return factor.condition if isinstance(factor, Indicator) else None


def is_plain_delta(factor: Basic) -> bool:
    return isinstance(factor, KroneckerDelta) and all(map(is_index, factor.args))
