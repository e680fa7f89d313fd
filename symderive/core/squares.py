"""Completing a square, in any algebra that can solve and multiply."""

from __future__ import annotations

from collections.abc import Callable
from operator import mul
from typing import Any

from sympy import Expr


def completed(
    precision: Any,
    linear: Any,
    solve: Callable[[Any, Any], Any] = lambda precision, linear: linear / precision,
    dot: Callable[[Any, Any], Expr] = mul,
) -> tuple[Any, Expr]:
    """The centre m and the height c for which -xᵀPx/2 + hᵀx = c - (x - m)ᵀP(x - m)/2.

    The defaults are those of the 1 by 1 case.
    """
    centre = solve(precision, linear)
    return centre, dot(linear, centre) / 2
