"""Data checked against what their declarations and families allow."""

from __future__ import annotations

import numpy as np
from sympy import Expr

from symderive.api.data.indexing import place
from symderive.core.arrays import Tabulated
from symderive.core.errors import InputError
from symderive.core.printing import to_text
from symderive.core.problem import Data
from symderive.core.scope import Declaration, Scope

_TOLERANCE = 1e-8
_HINT = "Correct the data, or change the declaration or the family."


def check_support(declared: Declaration, scope: Scope, data: Data) -> None:
    values = data.values[declared.name]

    def require(allowed: np.ndarray, what: str) -> None:
        if not np.all(allowed):
            row = tuple(np.argwhere(~allowed)[0]) if values.ndim else ()
            found = f"{place(declared.name, row)} is {values[row]:.15g}"
            raise InputError(f"{found}, outside its support: it must be {what}.", _HINT)

    if declared.integer:
        require(values == np.round(values), "a whole number")
    ends = (
        (declared.lower, declared.includes_lower, np.greater, "at least", "above"),
        (declared.upper, declared.includes_upper, np.less, "at most", "below"),
    )
    for end, included, inside, closed_words, open_words in ends:
        if (bound := _bound(end, declared, scope, data)) is not None:
            allowed = inside(values, bound) | (included & (values == bound))
            require(allowed, f"{closed_words if included else open_words} {to_text(end)}")
    if declared.structure and (fault := _structural_fault(values, declared.structure)):
        raise InputError(f"{declared.name} {fault}.", _HINT)


def _bound(end: Expr, declared: Declaration, scope: Scope, data: Data) -> np.ndarray | float | None:
    """A bound's value, or None where it is infinite or depends on a name with no value yet."""
    if end.is_number:
        return float(end) if end.is_finite else None
    whole = Tabulated(end, *declared.axes) if declared.axes else end
    known = dict(data.values) | {name.name: length for name, length in data.sizes.items()}
    if not all(name.name in known for name in whole.free_symbols):
        return None
    from symderive.codegen.evaluate import evaluate

    return evaluate(whole, scope, known)


def _structural_fault(values: np.ndarray, structure: str) -> str | None:
    if structure == "simplex":
        sums = np.atleast_1d(values.sum(axis=-1))
        worst = sums.flat[np.argmax(np.abs(sums - 1))]
        return f"sums to {worst:.10g}, not 1" if abs(worst - 1) > _TOLERANCE else None
    if np.abs(values - values.swapaxes(-1, -2)).max() > _TOLERANCE * np.abs(values).max():
        return "is not symmetric"
    if structure == "positive definite" and np.linalg.eigvalsh(values).min() <= 0:
        return "is not positive definite"
    return None
