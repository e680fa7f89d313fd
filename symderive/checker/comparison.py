"""What one point says about a relation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from flint import arb, ctx, fmpq

from symderive.reference import matrices, terms
from symderive.reference.analysis import extended
from symderive.reference.balls import (
    ZERO,
    Diverges,
    Imprecise,
    NotReal,
    NoValue,
    Real,
    Undefined,
    Unreadable,
    Unsharp,
    Value,
    entries,
    precision,
    shape,
    size,
)
from symderive.reference.points import Point
from symderive.reference.quadrature import ACCURACY
from symderive.reference.solving import require_checks
from symderive.reference.terms import ESTIMATED, INFINITE, ROUGH, SERIES, Term


@dataclass(frozen=True)
class Finding:
    """The sides at a point, and at an `other` one where it takes two to tell.

    `margin` is by how much an inequality holds, relative to its sides. `at` is the point, if the
    test had to move it.
    """

    holds: bool
    left: Value | Undefined
    right: Value | Undefined
    note: str = ""
    other: tuple[Point, Value, Value] | None = None
    margin: float = 0.0
    at: Point | None = None


Test = Callable[[Point], Finding]


class OneSided(Undefined):
    """One side certainly has no real value where the other has one."""

    def __init__(self, failure: Undefined, point: Point, finding: Finding) -> None:
        super().__init__(str(failure))
        self.names, self.point, self.finding = failure.names, point, finding


def is_rough(point: Point) -> bool:
    return bool(point.model.traits & (SERIES if point.abstract else ROUGH))


def digits(point: Point) -> int:
    """How many digits must agree."""
    return (
        7
        if is_rough(point)
        else 12
        if point.solved or point.model.traits & (ESTIMATED | INFINITE)
        else 20
    )


def certain_sign(point: Point, left: Real, right: Real, scale: Real = None) -> int:
    """The sign of the difference; 0 if the two agree to enough digits. Else raises Imprecise."""
    if type(left) is type(right) is fmpq and not point.solved:
        return (left > right) - (left < right)
    gap = arb(left - right)
    scale = max(size(left), size(right)) if scale is None else scale
    tolerance = arb(10) ** -digits(point)
    if abs(gap) > _slack(point, gap, scale):
        return 1 if gap > 0 else -1
    is_zero = point.solved or arb(left).contains(0) or arb(right).contains(0)
    is_close = abs(gap) <= tolerance * scale or (is_zero and abs(gap) < tolerance)
    is_suspicious = is_rough(point) and point.accuracy == ACCURACY and not point.solved
    if is_close and not (is_suspicious and size(gap) > 10 * gap.rad() + scale * 1e-14):
        return 0
    raise Unsharp("the sides could not be told apart or together")


def _slack(point: Point, gap: Real, scale: Real) -> Real:
    """How large a difference must be to count. The width of an estimate is no proof."""
    if point.solved:
        return (scale + 1) * 10.0 ** (1 - digits(point))
    if is_rough(point):
        return (
            scale * (1e-6 if point.accuracy == ACCURACY else 1e-16)
            + gap.rad() * (point.accuracy > ACCURACY) * 1000
        )
    return scale * 1e-24 + gap.rad() * 1000 if point.model.traits & (ESTIMATED | INFINITE) else ZERO


def agree(point: Point, left: Value, right: Value) -> bool:
    if shape(left) != shape(right):
        for zero, other in ((left, right), (right, left)):
            if type(zero) is fmpq and zero == 0:
                return agree(point, other * 0, other)
        if point.model.guessed or 1 in (*shape(left), *shape(right)):
            raise Unreadable(
                "the sides have shapes {}×{} and {}×{}".format(*shape(left), *shape(right))
            )
        return False
    pairs = list(zip(entries(left), entries(right), strict=True))
    scale = max(size(x) for pair in pairs for x in pair) if len(pairs) > 1 else None
    return not any(certain_sign(point, a, b, scale) for a, b in pairs)


def _side(point: Point, side: Term) -> Value | Undefined:
    try:
        return extended(point.evaluator, side)
    except Diverges as failure:
        failure.sign *= side.op in terms.BINDERS
        if point.model.ops & {"unknown", "density"} and side.traits & ROUGH:
            raise Unreadable(
                "it converges only for some of the functions that it leaves unknown"
            ) from None
        if not _is_linear(side) or point.assumes("converges"):
            raise
        return failure
    except Undefined as failure:
        return failure


def _is_linear(side: Term) -> bool:
    """Whether a part that diverges must take the whole side with it."""
    inside = [part for part in side.args if part.traits & (ROUGH | ESTIMATED)]
    if side.op in terms.BINDERS:
        return side.op != "derivative"
    is_linear = side.op in ("add", "neg", "mul") or (side.op == "div" and inside == [side.args[0]])
    return is_linear and all(map(_is_linear, inside))


def sides(point: Point, at: int = 0) -> tuple[Value, Value]:
    """A pair of sides. One that diverges is given as its Diverges."""
    left, right = (_side(point, side) for side in point.model.sides[at : at + 2])
    for this, other in ((left, right), (right, left)):
        if isinstance(this, Undefined) and not isinstance(this, Diverges):
            if isinstance(other, NoValue) or not isinstance(this, NotReal):
                raise this
            raise OneSided(this, point, Finding(False, left, right))
    return left, right


def finite_sides(point: Point, at: int = 0) -> tuple[Value, Value]:
    left, right = (point.evaluator.value(side) for side in point.model.sides[at : at + 2])
    return left, right


def _sharpening(test: Callable[..., Finding]) -> Callable[..., Finding]:
    """A test that is repeated more finely where it cannot tell."""

    def sharpened(point: Point, *arguments: Any, **keywords: Any) -> Finding:
        try:
            return test(point, *arguments, **keywords)
        except Unsharp:
            if ctx.prec > 1000 or point.accuracy > ACCURACY:
                raise
        if is_rough(point):
            return sharpened(replace(point, accuracy=2 * ACCURACY), *arguments, **keywords)
        with precision(ctx.prec * 4):
            return sharpened(replace(point), *arguments, **keywords)

    return sharpened


@_sharpening
def equal(point: Point, at: int = 0) -> Finding:
    left, right = sides(point, at)
    if isinstance(left, Diverges) or isinstance(right, Diverges):
        return _infinite(point, left, right, at)
    if shape(left) == shape(right)[::-1] != shape(right) and point.model.ops & _EITHER_WAY:
        right = matrices.transpose(right)
    return Finding(agree(point, left, right), left, right)


_EITHER_WAY = frozenset({"derivative", "tabulate"})


def _infinite(point: Point, left: Value, right: Value, at: int) -> Finding:
    failures = [side for side in (left, right) if isinstance(side, Diverges)]
    if len(failures) == 1:
        return Finding(False, left, right, str(failures[0]) * (failures[0].names is not None))
    is_stated = any(side.traits & INFINITE for side in point.model.sides[at : at + 2])
    if not (is_stated and left.sign and right.sign):
        failures[0].names = frozenset().union(*(each.names or () for each in failures))
        raise failures[0]
    return Finding(left.sign == right.sign, left, right)


def ordered(relation: str, at: int = 0) -> Test:
    wanted = -1 if relation in "<≤" else 1

    def test(point: Point) -> Finding:
        left, right = sides(point, at)
        ends = [side.sign if isinstance(side, Diverges) else None for side in (left, right)]
        if ends != [None, None]:
            if 0 in ends or ends[0] == ends[1]:
                raise Imprecise("a side has no finite value")
            return Finding(((ends[0] or 0) - (ends[1] or 0)) * wanted > 0, left, right, margin=1)
        if {shape(left), shape(right)} != {(1, 1)}:
            raise Unreadable("an inequality between arrays has several meanings")
        found = certain_sign(point, left, right)
        if found == 0 and relation in "<>":
            if not arb(left - right) == 0:
                raise Unsharp("the sides of a strict inequality cannot be told apart")
            return Finding(False, left, right)
        margin = float(arb(left - right).mid() * wanted / (size(left) + size(right) + 1e-3))
        return Finding(found != -wanted, left, right, margin=margin)

    return _sharpening(test)


def _elsewhere(point: Point, varied: frozenset[str], gently: bool) -> Point:
    """An admissible point that differs from this one in the `varied` names alone."""
    if gently:
        moving = {k: v * fmpq(9, 8) for k, v in point.values.items() if k[0] in varied}
        other = point.moved(moving)
    else:
        other = point.moved({})
        other.values = {key: value for key, value in other.values.items() if key[0] not in varied}
        other.salts = point.salts | {name: point.salts.get(name, 0) + 1 for name in varied}
    require_checks(other)
    return other


def up_to_constant(varied: frozenset[str], factor: bool, by: frozenset[str] = frozenset()) -> Test:
    """The ratio (or else the difference) is constant, and the constants in `by` can change it."""

    def combined(left: Value, right: Value) -> Value:
        if not factor:
            return matrices.add(left, -right)
        first = entries(right)[0]
        if arb(first).contains(0):
            raise Imprecise("a side of a proportion vanishes")
        return entries(left)[0] / first

    def is_same(point: Point, constant: Value, left: Value, right: Value) -> bool:
        return agree(point, left, right * constant if factor else matrices.add(right, constant))

    def test(point: Point) -> Finding:
        left, right = finite_sides(point)
        constant = combined(left, right)
        if factor and arb(constant).contains(0):
            raise Imprecise("a side of a proportion vanishes")
        if not is_same(point, constant, left, right):
            return Finding(False, left, right)
        if by:
            changed = point.moved(
                {(name, (), 0): fmpq(7 + at, 3) for at, name in enumerate(sorted(by))}
            )
            if is_same(point, constant, *finite_sides(changed)):
                return Finding(agree(point, left, right), left, right)
        other = _elsewhere(point, varied, "anchor" in point.model.ops)
        there = finite_sides(other)
        if varied and all(point.values.get(k) == v for k, v in other.values.items()):
            raise Imprecise("the variables could not be moved", varied)
        note = f"the {'ratio' if factor else 'difference'} is not constant"
        return Finding(is_same(point, constant, *there), left, right, note, (other, *there))

    return _sharpening(test)
