"""The limits of sums and products: which can be compiled, and how far they may move."""

from __future__ import annotations

from collections.abc import Mapping

import sympy
from sympy import Expr, Symbol

from symderive.core import limits
from symderive.core.arrays import Element, Reduction, parts
from symderive.core.errors import LimitError, Unsupported
from symderive.core.scope import Scope
from symderive.core.signs import declaration_of

_LONGEST_UNROLLED = 12


def check(first: Expr, last: Expr) -> None:
    if first.is_infinite or last.is_infinite:
        raise Unsupported("An infinite sum or product cannot be compiled. Give it a finite limit.")
    if (span := last - first).is_Number and span >= limits.COMPILED_SUM_TERMS:
        raise LimitError(
            f"A compiled sum or product may have {limits.COMPILED_SUM_TERMS:,} terms at most.",
            "Shorten its range.",
        )


def unrolled(expr: Reduction) -> range | None:
    """The values of a short numeric range that indexes no array."""
    if not (expr.first.is_Integer and expr.last.is_Integer):
        return None
    elements = (part for part in parts(expr.body) if isinstance(part, Element))
    if expr.last - expr.first >= _LONGEST_UNROLLED or any(e.has(expr.index) for e in elements):
        return None
    return range(expr.first, expr.last + 1)


def widest(limit: Expr, way: int, ranges: Mapping[Symbol, tuple[Expr, Expr]], scope: Scope) -> Expr:
    """`limit` moved up (`way` 1) or down as far as its indices and variables can take it."""
    if limit in ranges:
        return ranges[limit][way > 0]
    if limit.is_Add or isinstance(limit, sympy.Max | sympy.Min | sympy.floor | sympy.ceiling):
        return limit.func(*(widest(arg, way, ranges, scope) for arg in limit.args))
    factor, rest = limit.as_coeff_Mul()
    if factor != 1 and rest != 1:
        return factor * widest(rest, way if factor > 0 else -way, ranges, scope)
    declared = declaration_of(limit, scope)
    if declared and declared.name in scope.names:
        end = declared.upper if way > 0 else declared.lower
        return limit if end.is_infinite else end
    return limit
