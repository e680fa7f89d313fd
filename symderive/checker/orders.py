"""Claims about a limit of small steps: O(h²), o(h) and ≈."""

from __future__ import annotations

import math

from flint import arb, ctx, fmpq

from symderive.checker.comparison import Finding, Test, finite_sides, is_rough
from symderive.reference import matrices, terms
from symderive.reference.balls import (
    ONE,
    ZERO,
    Imprecise,
    Real,
    Unreadable,
    Value,
    entries,
    log_size,
    precision,
)
from symderive.reference.model import Model
from symderive.reference.points import Point
from symderive.reference.terms import Term

SMALL = ("h", "epsilon", "delta", "Delta", "eta")
_LARGE = ("n", "N", "m", "k", "T")


def _magnitude(value: Value) -> Real:
    return sum(abs(arb(each)) for each in entries(value))


def small_quantity(model: Model) -> tuple[str, Term, list[bool]]:
    """The name that an order is in, its limit, and whether to try infinity for that."""
    scales = [scale for name, scale in model.reader.orders.items() if name in model.names]
    inner = scales[-1]
    while inner.op in ("pow", "bars", "norm", "neg"):
        inner = inner.args[0]
    if inner.op == "add" and len(inner.args) == 2 and inner.args[0].op == "var":
        return inner.args[0].data[0], terms.negate(inner.args[1]), [False]
    names = inner.names or model.names - model.reader.orders.keys()
    usual = [name for name in (*SMALL, *_LARGE) if name in names]
    if len(usual or names) != 1:
        raise Unreadable("which name the order is in is not plain")
    (name,) = usual or names
    if name in SMALL or name in _LARGE:
        return name, terms.ZERO, [name in _LARGE]
    is_alone = model.sides[1].op != "add"
    is_reciprocal = inner.op == "div" or (
        scales[-1].op == "pow" and str(scales[-1].args[1].data)[0] == "-"
    )
    return name, terms.ZERO, [True] if is_reciprocal else [False, True][: 1 + is_alone]


def _approaching(point: Point, name: str, centre: Term, outward: bool, bits: int) -> Point:
    scale, start = fmpq(2) ** (bits if outward else -bits), point.evaluator.value(centre)
    keys = [key for key in point.values if key[0] == name]
    moved = {key: start + scale * (1 if len(keys) == 1 else point.values[key]) for key in keys}
    return point.moved(moved)


def _steps(point: Point, outward: bool) -> tuple[int, ...]:
    if is_rough(point):
        return 3, 5, 7
    return (4, 7, 10) if outward and point.model.ops & {"sum", "prod"} else (10, 20, 40)


def of_order(name: str, centre: Term, outward: bool) -> Test:
    """What is left over, divided by the order term, stays bounded; or, for o, tends to zero."""

    def test(point: Point) -> Finding:
        right = point.model.sides[1]
        orders = sorted(point.model.reader.orders.keys() & point.model.names)
        absorbing = [each for each in orders if each in right.names] or orders
        finite_sides(point)
        ratios, seen = [], []
        with precision(ctx.prec + 500):
            for bits in (steps := _steps(point, outward)):
                near = _approaching(point, name, centre, outward, bits)
                without, with_ = (
                    finite_sides(
                        near.moved({(o, (), 0): c if o in absorbing else ONE for o in orders})
                    )
                    for c in (ZERO, ONE)
                )
                error = matrices.add(without[0], -without[1])
                unit = _magnitude(matrices.add(matrices.add(with_[0], -with_[1]), -error))
                if not unit > 0:
                    raise Imprecise("an order term vanishes")
                if not _magnitude(error) > 0 and _magnitude(error) < unit / 1e6:
                    return Finding(True, *without)
                ratios.append(log_size(_magnitude(error) / unit) / math.log(2))
                seen.append((near, *without))
        early, late = (ratios[k + 1] - ratios[k] for k in (0, 1))
        is_little = all(each.startswith("o") for each in absorbing)
        if late < (-0.5 if is_little else 0.02 if steps[0] >= 10 else 0.2):
            return Finding(True, *without)
        if not (min(early, late) > 0.9 or (is_little and abs(late) < 0.01)):
            raise Imprecise("the order of the error could not be measured")
        power = late / (steps[2] - steps[1])
        growth = (
            f"grows like {name}^{power * (1 if outward else -1):.2g}"
            if late > 0.5
            else "does not vanish"
        )
        return Finding(
            False,
            *seen[0][1:],
            f"the error divided by the order term {growth}",
            seen[1],
            at=seen[0][0],
        )

    return test


def approximate(name: str) -> Test:
    """The error vanishes faster than anything that the sides keep of a small step."""

    def test(point: Point) -> Finding:
        finite_sides(point)
        with precision(ctx.prec + 500):
            near, nearer, nearest = (
                finite_sides(_approaching(point, name, terms.ZERO, False, bits))
                for bits in (20, 40, 80)
            )
            error = _magnitude(matrices.add(nearer[0], -nearer[1]))
            changes = [
                _magnitude(matrices.add(a, -b)) for a, b in zip(nearer, nearest, strict=True)
            ]
            # A side that does not change with the step is the limit that the other tends to.
            kept = min(changes) if all(change > 0 for change in changes) else _magnitude(nearer[0])
            return Finding(bool(error < kept / 1000), *near)

    return test
