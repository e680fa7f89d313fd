"""Numbers from results: by generated code where there is a closed form, else by quadrature."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import sympy
from sympy import Basic, Expr

from symderive.core.arrays import Indicator, Reduction, parts
from symderive.core.errors import InputError, Unsupported
from symderive.core.names import canonical
from symderive.core.printing import to_text
from symderive.core.problem import Data, Problem
from symderive.core.scope import Declaration, Scope

Known = dict[str, Any]

_DIGITS, _ROUGH_DIGITS = 15, 10
_DEEPEST_QUADRATURE = 2


def _is_standing(part: Basic) -> bool:
    endless = isinstance(part, Reduction) and (part.last - part.first).is_infinite
    return isinstance(part, sympy.Integral) or bool(endless)


def is_closed(expr: Basic) -> bool:
    """Whether `expr` has no integral and no endless sum."""
    return not any(map(_is_standing, parts(expr)))


def _from_data(data: Data) -> Known:
    return {**data.values, **{size.name: length for size, length in data.sizes.items()}}


def missing_names(expr: Basic, scope: Scope, data: Data, given: Known | None = None) -> list[str]:
    """The names in `expr` that have no value. An array's shape gives the sizes of its axes."""
    known = {*_from_data(data), *(given or ())}
    sizes = (axis.size for each in scope if each.name in known for axis in each.axes)
    known |= {each.name for size in sizes for each in size.free_symbols}
    return sorted({each.name for each in expr.free_symbols} - known)


def _known(scope: Scope, data: Data, values: Mapping[str, Any]) -> Known:
    """The data with the given values, each of them checked to be numbers of the right shape."""
    known = _from_data(data)
    sizes = {s.name for each in scope for axis in each.axes for s in axis.size.free_symbols}
    for written, value in values.items():
        name = canonical(written)
        declared = scope.get(name)
        if declared is None and name not in sizes:
            names = [each.name for each in scope]
            close = get_close_matches(name, names, 1)
            hint = f"Did you mean {close[0]}?" if close else f"The names are {', '.join(names)}."
            raise InputError(f"There is no name {written} here.", hint)
        try:
            known[name] = np.asarray(value, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"The value of {written} is not numeric.", "Give numbers.") from None
    for declared in scope:
        if declared.axes and declared.name in known:
            _measure(declared, known)
    scalars = [value for name, value in known.items() if _is_batched(name, value, scope)]
    try:
        np.broadcast_shapes(*map(np.shape, scalars))
    except ValueError:
        shapes = " and ".join(str(np.shape(each)) for each in scalars)
        raise InputError(f"Values of shapes {shapes} do not broadcast.", "Reshape them.") from None
    return known


def _is_batched(name: str, value: Any, scope: Scope) -> bool:
    declared = scope.get(name)
    return bool(np.ndim(value)) and not (declared and declared.axes)


def _measure(declared: Declaration, known: Known) -> None:
    shape = np.shape(known[declared.name])
    if len(shape) != len(declared.axes):
        raise InputError(
            f"{declared.name} has shape {shape}, but it is written {to_text(declared.element)}.",
            "Give one axis for each index.",
        )
    for axis, length in zip(declared.axes, shape, strict=True):
        wanted = known.setdefault(axis.size.name, length) if axis.size.is_Symbol else axis.size
        if not isinstance(wanted, Basic) or wanted.is_Integer:
            if wanted != length:
                raise InputError(
                    f"{declared.name} has {length} along {axis.index}, where others have {wanted}.",
                    "Arrays that share an index need the same length along it.",
                )


def _require(exprs: list[Basic], scope: Scope, known: Known) -> None:
    if missing := missing_names(sympy.Tuple(*exprs), scope, Data(), known):
        example = ", ".join(f"{name}=..." for name in missing)
        raise InputError(f"There is no value for {', '.join(missing)}.", f"Give {example}.")


def value_of(expr: Basic, scope: Scope, data: Data, values: Mapping[str, Any]) -> Any:
    """A float, or an array where the formula is one or a scalar is given several values."""
    known = _known(scope, data, values)
    _require([expr], scope, known)
    return _value(expr, scope, known)


def _value(expr: Basic, scope: Scope, known: Known, careful: bool = False) -> Any:
    """With `careful`, one point of a scalar formula is found with digits to spare."""
    from symderive.codegen.evaluate import evaluate

    if isinstance(expr, Expr) and expr.is_Number:
        return float(expr)
    if not is_closed(expr):
        return _point_by_point(expr, scope, known, _DIGITS)
    if careful and not any(np.ndim(known[each.name]) for each in expr.free_symbols):
        with suppress(Unsupported):
            return _point_by_point(expr, scope, known, _DIGITS)
    try:
        found = evaluate(expr, scope, known)
    except Unsupported:
        return _point_by_point(expr, scope, known, _DIGITS)
    return found if found.ndim else float(found)


def _depth(expr: Basic) -> int:
    depths: dict[Basic, int] = {}
    for part in parts(expr):
        own = len(part.limits) if isinstance(part, sympy.Integral) else _is_standing(part)
        depths[part] = own + max((depths[arg] for arg in part.args), default=0)
    return depths[expr]


def _point_by_point(expr: Basic, scope: Scope, known: Known, digits: int) -> Any:
    from symderive.reference.oracle import evaluate

    if _depth(expr) > _DEEPEST_QUADRATURE:
        raise Unsupported(
            f"{_depth(expr)} nested integrals have no closed form, and quadrature takes at most "
            f"{_DEEPEST_QUADRATURE}. Use .laplace() or .sample()."
        )
    used = {each.name for each in expr.free_symbols}
    batched = [name for name in known if name in used and _is_batched(name, known[name], scope)]
    columns = np.broadcast_arrays(*(known[name] for name in batched), 0)[:-1]
    fixed = {name: np.asarray(value).tolist() for name, value in known.items() if name in used}
    rows = zip(*(column.flat for column in columns), strict=True) if batched else [()]
    found = np.array(
        [
            evaluate(expr, fixed | dict(zip(batched, map(float, row), strict=True)), digits)
            for row in rows
        ],
        dtype=float,
    )
    found = found.reshape((columns[0].shape if batched else ()) + found.shape[1:])
    return found if found.ndim else float(found)


def estimate(expr: Basic, scope: Scope, data: Data) -> tuple[Any, Any]:
    """The value and its absolute error, for a formula whose every name has data."""
    known = _from_data(data)
    _require([expr], scope, known)
    check_point(scope, data, {})
    value = _value(expr, scope, known, careful=True)
    error = np.spacing(np.abs(value))
    if not is_closed(expr):
        error = np.maximum(
            4 * error, np.abs(value - _point_by_point(expr, scope, known, _ROUGH_DIGITS))
        )
    return value, error if np.ndim(error) else float(error)


def _holds(condition: Basic, scope: Scope, known: Known) -> Any:
    return np.asarray(_value(Indicator(condition), scope, known)) == 1


def _is_whole(declared: Declaration, known: Known) -> Any:
    return not declared.integer or declared.name not in known or known[declared.name] % 1 == 0


def check_point(
    scope: Scope, data: Data, values: Mapping[str, Any], free: Declaration | None = None
) -> Known:
    """Refuse values that break a declaration or a condition, other than those of `free`."""
    known = _known(scope, data, values)
    own = {free.symbol} if free else set()
    others = [each for each in scope if not each.axes and each.symbol not in own]
    for declared in others:
        if not np.all(_is_whole(declared, known)):
            raise InputError(f"{declared.name} is declared to be whole.", "Give a whole number.")
    for condition in (*(bound for each in others for bound in each.bounds), *scope.facts):
        open_ = condition.free_symbols & own or missing_names(condition, scope, Data(), known)
        if not open_ and not np.all(_holds(condition, scope, known)):
            raise InputError(
                f"The values do not satisfy {to_text(condition, scope)}.",
                "The result holds only where the declarations and its conditions do.",
            )
    return known


def frozen(
    log: Expr, support: Declaration, scope: Scope, data: Data, values: Mapping[str, Any]
) -> Any:
    """The SciPy distribution of a normalised log density, at one value of each other name."""
    from symderive.codegen.kernel import compile_kernel
    from symderive.derive.inversion import by_inversion

    known = check_point(scope, data, values, support) | {support.name: 0.0}
    _require([log, support.lower, support.upper], scope, known)
    if any(_is_batched(name, value, scope) for name, value in known.items()):
        raise Unsupported("With no SciPy family to broadcast over, give one value for each name.")
    free, varying = log.as_independent(support.symbol, as_Add=True)
    constant = _value(free, scope, known, careful=True)
    used = {each.name for each in varying.free_symbols} - {support.name}
    others = tuple(each for each in scope if each.name in used)
    fixed = replace(data, values={each.name: np.asarray(known[each.name]) for each in others})
    problem = Problem(varying, Scope((replace(support, integer=False),), others), fixed)
    kernel = compile_kernel(problem, "numpy")
    ends = (_value(end, scope, known) for end in (support.lower, support.upper))
    return by_inversion(
        lambda x: kernel(np.asarray(x)[..., None]) + constant, *ends, support.integer
    )


def log_density_at(
    log: Expr, bounds: Basic, scope: Scope, data: Data, values: Mapping[str, Any], own: Declaration
) -> Any:
    """A log density of the variable `own`, which is -inf wherever `bounds` fail."""
    known = check_point(scope, data, values, own)
    _require([log, bounds], scope, known)
    whole = _is_whole(own, known)
    inside = _holds(bounds, scope, known) & (np.all(whole) if own.axes else whole)
    if not np.ndim(inside) and not inside:
        return -math.inf
    with np.errstate(all="ignore"):
        found = np.where(inside, _value(log, scope, known, careful=True), -math.inf)
    return found if found.ndim else float(found)
