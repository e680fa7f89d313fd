"""Slow and trustworthy values of SymPy expressions, and points at which to take them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from itertools import product
from typing import Any

import mpmath
import numpy as np
import sympy
from flint import arb, arb_mat
from sympy import Basic

from symderive.core.errors import InputError, Unsupported
from symderive.core.names import canonical
from symderive.core.scope import Scope
from symderive.notation import tree
from symderive.notation.from_sympy import from_sympy, number
from symderive.reference.analysis import extended
from symderive.reference.balls import (
    BITS,
    Diverges,
    Imprecise,
    NoValue,
    Undefined,
    Value,
    entries,
    exact,
    precision,
)
from symderive.reference.budget import budget
from symderive.reference.context import Shape
from symderive.reference.model import Model
from symderive.reference.points import Point
from symderive.reference.scopes import context_of
from symderive.reference.solving import search
from symderive.reference.terms import ROUGH
from symderive.reference.variables import Key

_DOUBLINGS = 6


def _rational(value: Any) -> Value:
    if isinstance(value, Basic):
        value = Fraction(*map(int, sympy.Rational(value).as_numer_denom()))
    elif hasattr(value, "_mpf_"):
        value = Fraction(*map(int, mpmath.libmp.to_rational(value._mpf_)))
    return exact(value.item() if isinstance(value, np.generic) else value)


def evaluate(expr: Basic, values: Mapping[Any, Any], digits: int = 30) -> Any:
    """`expr` at exactly these values, as an mpmath number or nested lists of them.

    Values go by name, and may be numbers or arrays. The size of an axis follows from the arrays
    that are summed along it. The result is nan where there is no real value.

    >>> x = sympy.Symbol("x")
    >>> float(evaluate(sympy.log(1 + sympy.exp(x)), {"x": -200}))
    1.3838965267367376e-87
    """
    arrays = {canonical(str(name)): np.asarray(v, dtype=object) for name, v in values.items()}
    model = _model(expr, tuple((name, array.shape) for name, array in arrays.items()))
    known: dict[Key, Value] = {
        (name, tuple(k + 1 for k in at), 0): _rational(array[at])
        for name, array in arrays.items()
        for at in np.ndindex(array.shape)
    }
    with precision(BITS), budget(math.inf):
        known = _sizes(model) | known
        if missing := model.names - {name for name, _, _ in known} - arrays.keys():
            raise InputError(f"There is no value for {', '.join(sorted(missing))}.")
        found = _sharp_value(model, known, math.ceil(digits * math.log2(10)))
        return _in_mpmath(found, digits)


@lru_cache(maxsize=16)
def _model(expr: Basic, lengths: tuple[tuple[str, tuple[int, ...]], ...]) -> Model:
    context = context_of(Scope(), sympy.true, expr)
    shapes = {name: Shape(tuple(map(number, shape))) for name, shape in lengths}
    context = replace(context, shapes={**context.shapes, **shapes}, conditions=())
    return Model([from_sympy(expr)], context, paired=False)


@lru_cache(maxsize=16)
def _mpmath_context(digits: int) -> Any:
    context = mpmath.MPContext()
    context.dps = digits
    return context


def _sizes(model: Model) -> dict[Key, Value]:
    """The sizes that the given arrays settle."""
    found: dict[Key, Value] = {}
    for size, length in model.shapes.defaults if model.shapes else ():
        stated = model.shapes.length(size)  # type: ignore[union-attr]
        if stated.op == "number" and len(length.names) == 1:
            key = min(length.names), (), 0
            at_zero = Point(model, values={key: exact(0)}).evaluator.value(length)
            found[key] = max(stated.data - at_zero, found.get(key, 0))
    return found


def _sharp_value(model: Model, known: dict[Key, Value], bits: int) -> Value | float:
    for doubling in range(_DOUBLINGS):
        with precision((bits + 30) << doubling):
            evaluator = Point(model, values=dict(known), accuracy=min(bits, 100)).evaluator
            try:
                found = extended(evaluator, model.sides[0])
            except Undefined as failure:
                found = failure
            except Imprecise:
                if model.traits & ROUGH or doubling == _DOUBLINGS - 1:
                    raise
                continue
            if isinstance(found, Undefined):
                return math.inf * (found.sign if isinstance(found, Diverges) else 0)
            balls = map(arb, entries(found))
            if model.traits & ROUGH or all(x == 0 or x.rel_accuracy_bits() >= bits for x in balls):
                break
    return found


def _in_mpmath(value: Value, digits: int) -> Any:
    context = _mpmath_context(digits)

    def converted(entry: Value) -> Any:
        if isinstance(entry, float):
            return context.mpf(entry)
        with precision(context.prec + 10):
            ball = arb(entry)
        return context.mpf(0 if ball.contains(0) else tuple(map(int, ball.mid().man_exp())))

    if type(value) is not arb_mat:
        return converted(value)
    rows = [list(map(converted, row)) for row in value.tolist()]
    return [row[0] for row in rows] if value.ncols() == 1 else rows


def admissible_points(
    scope: Scope, count: int, seed: int = 0, conditions: Basic = sympy.true
) -> list[dict[str, Any]]:
    """Simple rational values, within their bounds, for every name and size of a scope.

    >>> from symderive.core.scope import Declaration
    >>> (point,) = admissible_points(Scope((Declaration("x", lower=sympy.S(7)),)), 1)
    >>> point["x"] > 7
    True
    """
    declarations = list(scope)
    sizes = {each for d in declarations for axis in d.axes for each in axis.size.free_symbols}
    written = [*(d.element for d in declarations), *sorted(sizes, key=str)]
    context = context_of(scope, conditions, *written)
    model = Model([tree.Call("max", tuple(map(from_sympy, written)))], context, paired=False)

    def plain(value: Value, integer: bool) -> Any:
        return int(value) if integer else Fraction(int(value.p), int(value.q))

    def values(point: Point) -> dict[str, Any]:
        found = {str(size): int(point.value((str(size), (), 0))) for size in sizes}
        for d in declarations:
            shape = [int(axis.size.subs({s: found[str(s)] for s in sizes})) for axis in d.axes]
            places = product(*(range(1, length + 1) for length in shape))
            items = [plain(point.value((d.name, at, 0)), d.integer) for at in places]
            found[d.name] = np.array(items, dtype=object).reshape(shape).tolist()
        return found

    with precision(BITS), budget(math.inf):
        starts = (Point(model, 1000 * seed + k, ("plain", "signed")[k % 2]) for k in range(count))
        try:
            return [search(start, values, 200)[1] for start in starts]
        except NoValue as failure:
            raise Unsupported(f"No admissible point was found: {failure}.") from None
