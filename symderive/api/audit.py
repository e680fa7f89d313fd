"""`audit`: what finite differences and generated code lose at a point."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy
from mpmath import isfinite, libmp
from numpy.typing import DTypeLike

from symderive.api.blackbox import as_formula, point_of
from symderive.api.density import Density
from symderive.api.facade import listed
from symderive.api.formula import Formula
from symderive.codegen.precision import precision_audit
from symderive.core.arrays import Tabulated
from symderive.core.errors import InputError
from symderive.inference.entries import Entries
from symderive.numeric.audit import Audit
from symderive.numeric.stencils import float_type
from symderive.numeric.sweep import DIGITS, sweeps
from symderive.reference.oracle import evaluate

_AXES = 3


def _axes(entries: Entries, by: Any) -> list[int]:
    if by is not None:
        return list(dict.fromkeys(at for name in listed(by) for at in entries.positions(name)))
    return np.unique(np.linspace(0, entries.size - 1, _AXES).round().astype(int)).tolist()


def audit(
    formula: Formula | Density | str,
    at: Any,
    dtype: DTypeLike = "float64",
    by: str | Sequence[str] | None = None,
) -> Audit:
    """Split the error of each difference formula into truncation and round-off, over a sweep of h.

    Parameters
    ----------
    formula
        A scalar formula, or a density, which stands for its log.
    at
        The point, by name or in order.
    dtype
        "float64" or "float32": the type of the point, the values and the formula's arithmetic.
    by
        The entries to difference along. By default all of them, or three from a longer list.

    Examples
    --------
    >>> import symderive as sd
    >>> central = sd.audit("exp(x)", at={"x": 1})["central"]
    >>> round(central.truncation_slope), round(central.roundoff_slope)
    (2, -1)
    """
    formula, kind = as_formula(formula), float_type(dtype)
    problem = formula.problem
    if isinstance(problem.expr, Tabulated | sympy.NDimArray):
        raise InputError("An audit takes a formula with one value.", "Choose one of its entries.")
    kernel, (entries, point) = formula.compile("numpy"), point_of(formula, at)
    sizes = {size.name: length for size, length in problem.data.sizes.items()}

    def exact(x: tuple[Fraction, ...]) -> Fraction | None:
        flat = np.array(x, object)
        values = {
            name: flat[part].reshape(entries.shapes[name]) for name, part in entries.slices.items()
        }
        found = evaluate(problem.expr, {**sizes, **problem.data.values, **values}, DIGITS)
        return Fraction(*map(int, libmp.to_rational(found._mpf_))) if isfinite(found) else None

    if exact(tuple(map(Fraction, point.tolist()))) is None:
        raise InputError("The formula has no value at this point.", "Choose one inside its domain.")
    axes = _axes(entries, by)
    found = sweeps(kernel, exact, point.astype(kind), axes)
    if not found:
        raise InputError("No step from this point stays in the domain.", "Choose one inside it.")
    return Audit(
        kind.__name__,
        float(np.finfo(kind).eps),
        tuple(entries.names[axis] for axis in axes),
        {each.stencil.name: each for each in found},
        precision_audit(problem, point),
    )
