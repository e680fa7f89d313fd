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

from symderive.core.arrays import Binder, Element, Indicator, Prod, Reduction, parts, size
from symderive.core.errors import InputError, Unsupported
from symderive.core.names import canonical
from symderive.core.printing import to_text
from symderive.core.problem import Data, Joint, Problem
from symderive.core.scope import Declaration, Scope
from symderive.derive.conditions import assuming
from symderive.derive.ranks import is_about_rank, rank_holds

Known = dict[str, Any]

_DIGITS, _ROUGH_DIGITS = 15, 12
_DEEPEST_IN_BALLS = 2
_ROUNDING = 1e-12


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
    extents = (e for each in scope for e in (each.lower, each.upper, *(a.size for a in each.axes)))
    sizes = {each.name for extent in extents for each in extent.free_symbols}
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
        return _point_by_point(expr, scope, known)
    if careful and not any(np.ndim(known[each.name]) for each in expr.free_symbols):
        with suppress(Unsupported):
            return _point_by_point(expr, scope, known)
    try:
        found = evaluate(expr, scope, known)
    except Unsupported:
        return _point_by_point(expr, scope, known)
    return found if found.ndim else float(found)


def _depth(expr: Basic) -> int:
    depths: dict[Basic, int] = {}
    for part in parts(expr):
        own = len(part.limits) if isinstance(part, sympy.Integral) else _is_standing(part)
        depths[part] = own + max((depths[arg] for arg in part.args), default=0)
    return depths[expr]


def _point_by_point(expr: Basic, scope: Scope, known: Known) -> Any:
    used = {each.name for each in expr.free_symbols}
    batched = [name for name in known if name in used and _is_batched(name, known[name], scope)]
    columns = np.broadcast_arrays(*(known[name] for name in batched), 0)[:-1]
    rows = zip(*(column.flat for column in columns), strict=True) if batched else [()]
    points = (known | dict(zip(batched, row, strict=True)) for row in rows)
    found = np.array([_exactly(_gridded(expr, scope, at)[0], at, _DIGITS) for at in points])
    found = found.reshape((columns[0].shape if batched else ()) + found.shape[1:])
    return found if found.ndim else float(found)


def _exactly(expr: Basic, known: Known, digits: int) -> Any:
    from symderive.reference.oracle import evaluate

    used = {each.name for each in expr.free_symbols}
    values = {name: np.asarray(value).tolist() for name, value in known.items() if name in used}
    return np.array(evaluate(expr, values, digits), dtype=float)


def _gridded(expr: Basic, scope: Scope, known: Known) -> tuple[Basic, list[Basic]]:
    """`expr` with numbers for the integrals that are too slow in ball arithmetic.

    Those are the nested ones and those over data. Each variant has one of them off by its error.
    """
    slow = [each for each in _outermost(expr) if _depth(each) > 1 or each.has(Element)]
    found = {}
    for integral in slow:
        from symderive.derive.cubature import MOST_DIMENSIONS, cubature

        try:
            if _depth(integral) > MOST_DIMENSIONS:
                raise Unsupported(
                    f"{_depth(integral)} nested integrals have no closed form, and quadrature "
                    f"takes at most {MOST_DIMENSIONS}. Use .laplace() or .sample()."
                )
            found[integral] = cubature(integral, scope, _as_data(integral, scope, known))
        except Unsupported:
            if _depth(integral) > _DEEPEST_IN_BALLS:
                raise
    best = {integral: value for integral, (value, _) in found.items()}
    variants = [expr.xreplace(best | {integral: rough}) for integral, (_, rough) in found.items()]
    return expr.xreplace(best), variants


def _outermost(expr: Basic) -> set[Basic]:
    if isinstance(expr, sympy.Integral):
        return {expr}
    return set() if isinstance(expr, Binder) else set().union(*map(_outermost, expr.args))


def _as_data(expr: Basic, scope: Scope, known: Known) -> Data:
    """The known values of the names in `expr`, as a kernel takes them."""
    used = [each for each in scope if each.symbol in expr.free_symbols and each.name in known]
    values = {each.name: np.asarray(known[each.name]) for each in used}
    sizes = {size(name): int(value) for name, value in known.items() if not scope.get(name)}
    return Data(values, sizes)


def estimate(expr: Basic, scope: Scope, data: Data) -> tuple[Any, Any]:
    """The value and its absolute error, for a formula whose every name has data."""
    known = check_point(scope, data, {})
    _require([expr], scope, known)
    if is_closed(expr):
        value = _value(expr, scope, known, careful=True)
        return value, np.spacing(np.abs(value))
    best, variants = _gridded(expr, scope, known)
    value = _exactly(best, known, _DIGITS)
    others = [
        _exactly(best, known, _ROUGH_DIGITS),
        *(_exactly(v, known, _DIGITS) for v in variants),
    ]
    error = 4 * np.spacing(np.abs(value)) + sum(np.abs(value - other) for other in others)
    return (value, error) if value.ndim else (float(value), float(error))


def _holds(condition: Basic, scope: Scope, known: Known) -> Any:
    if is_about_rank(condition):
        return rank_holds(condition, lambda matrix: _value(matrix, scope, known))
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


def beyond_the_data(conditions: Basic, scope: Scope, data: Data) -> tuple[Scope, Basic]:
    """The scope with the conditions that the data clearly meet as facts, and the other ones."""

    def is_met(part: Basic) -> bool:
        if not part.is_Relational or not is_closed(part) or missing_names(part, scope, data):
            return False
        if is_about_rank(part):
            return bool(_holds(part, scope, _known(scope, data, {})))
        terms = [
            value_of(each, scope, data, {}) for each in sympy.Add.make_args(part.lhs - part.rhs)
        ]
        clear = abs(sum(terms)) > _ROUNDING * sum(map(abs, terms))
        return clear and bool(part.func(sum(terms), 0))

    if not data.values:
        return scope, conditions
    met = list(filter(is_met, sympy.And.make_args(conditions)))
    others = (part for part in sympy.And.make_args(conditions) if part not in met)
    return assuming(scope, *met), sympy.And(*others)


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
    others = tuple(each for each in scope if each.name != support.name)
    del known[support.name]
    fixed = _as_data(varying, scope, known)
    problem = Problem(varying, Scope((replace(support, integer=False),), others), fixed)
    kernel = compile_kernel(problem, "numpy")
    lower, upper = (_value(end, scope, known) for end in (support.lower, support.upper))
    return by_inversion(
        lambda x: kernel(np.asarray(x)[..., None]) + constant, lower, upper, support.integer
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


def density_at(joint: Joint, values: Mapping[str, Any]) -> Any:
    """The density at a point: 0 off the support, and an error where a condition fails."""
    scope, variables = assuming(joint.scope, joint.conditions), joint.scope.variables
    known = _known(scope, joint.data, values)
    bounds = [Prod.over(Indicator(b), *v.axes) for v in variables for b in v.bounds]
    _require([joint.density, *bounds], scope, known)
    inside = _value(sympy.Mul(*bounds), scope, known) == 1
    for each in variables:
        inside &= np.all(_is_whole(each, known)) if each.axes else _is_whole(each, known)
    if np.any(inside):
        unbounded = tuple(Declaration(each.name, each.axes) for each in variables)
        check_point(replace(scope, variables=unbounded), joint.data, values)
    elif not np.ndim(inside):
        return 0.0
    with np.errstate(all="ignore"):
        found = np.where(inside, _value(joint.density, scope, known), 0.0)
    return found if found.ndim else float(found)
