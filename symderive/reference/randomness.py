"""Arbitrary stand-ins for what a claim leaves unknown: functions, densities and distributions.

A rule that holds for every smooth function, or every joint distribution, holds for these; and one
that does not is very unlikely to.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

from flint import arb, fmpq

from symderive.reference import matrices, terms
from symderive.reference.balls import (
    ONE,
    ZERO,
    Imprecise,
    Real,
    Unreadable,
    Value,
    entries,
    matrix,
    shape,
    shown,
)
from symderive.reference.terms import Term

if TYPE_CHECKING:
    from symderive.reference.evaluation import Evaluator
    from symderive.reference.points import Point

_NODES = 3


def _coefficients(point: Point, name: str, count: int, *details: object) -> list[Real]:
    key = (name, count, *details)
    if key not in point.coefficients:
        point.coefficients[key] = [point.fraction(name, details, k) for k in range(count)]
    return point.coefficients[key]


def _waves(point: Point, name: str, count: int) -> list[list[Real]]:
    """For each sine wave in a function of `count` numbers: its height, phase and frequencies."""
    waves = 1 if point.regime == "simple" else 2 + (count > 1)
    return [_coefficients(point, name, count + 2, wave) for wave in range(waves)]


def _smooth(point: Point, name: str, arguments: list[Real]) -> Real:
    level = point.value((name, (), 0))
    total = level + 3 if level > 0 else level
    for height, phase, *frequencies in _waves(point, name, len(arguments)):
        angle = sum((2 * w * x for w, x in zip(frequencies, arguments, strict=True)), 4 * phase)
        total = total + height * arb(angle).sin()
    return total


def describe_function(point: Point, name: str, count: int) -> str:
    if point.model.variables[name].invertible:
        return "an increasing function"
    letters = "stu"[1 if count == 1 else 0 :][:count] if count <= 3 else None
    if letters is None or point.regime != "simple":
        return "a sum of sine waves"
    ((height, phase, *frequencies),) = _waves(point, name, count)
    angle = " + ".join(f"{shown(2 * w)} {x}" for w, x in zip(frequencies, letters, strict=True))
    return f"{shown(point.value((name, (), 0)) + 3)} + {height} sin({angle} + {shown(4 * phase)})"


def _unknown(self: Evaluator, term: Term) -> Real:
    name, point = term.data[0], self.point
    arguments = [x for argument in term.args for x in entries(self.value(argument))]
    self.budget.left -= 4 * len(arguments)
    if not (self.model.variables[name].invertible and len(arguments) == 1):
        return _smooth(point, name, arguments)
    scale, bend, centre = _coefficients(point, name, 3)
    stretched = (arb(arguments[0] + centre).asinh() * (bend + fmpq(2, 3))).sinh()
    return point.value((name, (), 0)) / 9 + scale * stretched


def _inverse(self: Evaluator, term: Term) -> Real:
    name, point = term.data[0], self.point
    scale, bend, centre = _coefficients(point, name, 3)
    stretched = (self.scalar(term.args[0]) - point.value((name, (), 0)) / 9) / scale
    return (arb(stretched).asinh() / (bend + fmpq(2, 3))).sinh() - centre


def _nodes(point: Point, rows: int, columns: int) -> list[tuple[Value, Real]]:
    """The nodes, between 0 and 1, and the weights of an arbitrary measure."""
    found = []
    for node in range(_NODES):
        weight, *parts = _coefficients(point, "measure", rows * columns + 1, node)
        if rows == columns > 1:
            square = matrix(rows, rows, parts) / (2 * rows)
            found.append((square + square.transpose() + matrices.identity(rows), weight))
        else:
            found.append(
                (matrix(rows, columns, [(node + part) / _NODES for part in parts]), weight)
            )
    return found


def _line(point: Point, rows: int, columns: int) -> list[tuple[Value, Real]]:
    """An arbitrary measure on the whole line. Most points keep it where logarithms are real."""
    nodes = _nodes(point, rows, columns)
    is_spread = point.regime in ("negative", "signed") and not rows == columns > 1
    return [(x * (-3) ** at, w) for at, (x, w) in enumerate(nodes)] if is_spread else nodes


def measure(self: Evaluator, name: str, lower: Real, upper: Real) -> list[tuple[Value, Real]]:
    """An arbitrary measure on an interval, whose end is None where it is infinite."""
    sizes = self.model.sizes((name, 0))
    if lower is None and upper is None:
        return _line(self.point, *(self.sizes(sizes) if sizes else (1, 1)))
    if sizes:
        raise Unreadable("an integral over an array has limits")
    nodes = _nodes(self.point, 1, 1)
    start = upper if lower is None else lower
    length = -2 if lower is None else 3 if upper is None else upper - lower
    return [
        (start + length * x, weight * (length if lower is not None else 2)) for x, weight in nodes
    ]


def _functional(self: Evaluator, term: Term) -> Real:
    name, level, variable = term.data
    nodes = measure(self, variable, None, None)
    samples = [y for x, _ in nodes for y in entries(self.within(level, x, term.args[0]))]
    return _smooth(self.point, name, samples)


def _bell(self: Evaluator, name: str, slot: str, details: tuple, value: Value) -> Real:
    """One variable's density in one component of a mixture."""
    point, count = self.point, len(entries(value))
    centre, spread, *slopes = _coefficients(point, name, count + 2, slot, *details)

    def height(at: Value) -> Real:
        along = sum(x * (w if count > 1 else 1) for x, w in zip(entries(at), slopes, strict=True))
        gap = (along - 2 * centre) / (1 + spread)
        return arb(-gap * gap / 2).exp()

    if support := self.model.variables[name].supports.get(slot):
        first, last = map(self.count, support)
        return height(value) / sum(height(fmpq(k)) for k in range(first, last + 1))
    if not point.abstract:
        return height(value) / ((1 + spread) * (2 * arb.pi()).sqrt())
    key = ("total", name, slot, *details, shape(value), self.bits)
    if key not in point.coefficients:
        point.coefficients[key] = [sum(w * height(x) for x, w in _line(point, *shape(value)))]
    return height(value) / point.coefficients[key][0]


def _density(self: Evaluator, term: Term) -> Real:
    """A conditional of a mixture of products, whose marginals are all at hand and all agree."""
    name, slots, free = term.data
    arguments = list(zip(slots, map(self.count, term.args[::2]), term.args[1::2], strict=True))
    components = 1 if self.point.assumes("independent") else 3
    stated = {each.lower() for group in self.model.reader.context.independent for each in group}
    joint = given = ZERO
    for component, weight in enumerate(_coefficients(self.point, name, components)):
        factors = [
            _bell(self, name, slot, (which, component * (slot not in stated)), self.value(value))
            for slot, which, value in arguments
        ]
        condition = reduce(lambda a, b: a * b, factors[free:], weight)
        joint, given = (
            joint + reduce(lambda a, b: a * b, factors[:free], condition),
            given + condition,
        )
    self.budget.left -= 10 * len(slots)
    return joint / given


class Outcome:
    """One path through the sources of randomness, which are met as the body is evaluated."""

    def __init__(self, path: list[list[int]]) -> None:
        self.path = path
        self.taken: dict[tuple, int] = {}
        self.weight = ONE

    def of(self, source: tuple, weights: list[Real]) -> int:
        if source not in self.taken:
            if len(self.taken) == len(self.path):
                self.path.append([0, len(weights)])
            self.taken[source] = choice = self.path[len(self.taken)][0]
            self.weight = self.weight * weights[choice]
        return self.taken[source]


def source_of(point: Point, name: str, indices: tuple[int, ...]) -> tuple[tuple, list[Real]]:
    """What a random variable depends on, and the probabilities of that source's outcomes."""
    variable, model = point.model.variables[name], point.model
    is_alone = point.assumes("independent")
    is_spread = bool(indices) and (variable.spread or variable.identical or is_alone)
    source = name if is_alone or is_spread else variable.source
    is_fine = (
        bool(model.reader.census.marks & {"conditioning", "events", "sets"})
        or variable.structure == "event"
    )
    count = (
        2 if is_spread else 3 if source else 14 if is_fine else 2 if point.regime == "simple" else 5
    )
    shares = _coefficients(
        point, source, count, "outcomes", () if variable.identical else indices * is_spread
    )
    total = sum(shares)
    return (source, indices * is_spread), [share / total for share in shares]


def _chance(self: Evaluator, term: Term) -> Value:
    variable, outcome = term.args[0], self.value(term.args[1])
    if not isinstance(outcome, Outcome):
        return self.variable(variable, 1)
    name, indices = variable.data[0], tuple(map(self.count, variable.args))
    source, weights = source_of(self.point, name, indices)
    choice = outcome.of(source, weights)
    if len(weights) > 5 and "conditioning" in self.model.reader.census.marks:
        choice = self.point.chance(name, indices, choice) % 3
    return self.variable(variable, choice + 1, self.model.variables[name].identical)


def _expect(self: Evaluator, term: Term) -> Value:
    path: list[list[int]] = []
    total, mass = ZERO, ZERO
    while True:
        outcome = Outcome(path)
        found = self.within(term.binds, outcome, term.args[0])
        if found:
            total, mass = matrices.add(total, found[0] * outcome.weight), mass + outcome.weight
        del path[len(outcome.taken) :]
        while path and path[-1][0] == path[-1][1] - 1:
            path.pop()
        if not path:
            break
        path[-1][0] += 1
    is_event = len(term.data) > 2
    if mass == 0 or (
        is_event and "events" in self.model.reader.census.marks and total in (0, mass)
    ):
        raise Imprecise("an event is certain or impossible in the sample space")
    return total / mass


def _given(self: Evaluator, term: Term) -> tuple[Value, ...]:
    body, test = term.args
    return (self.value(body),) if test is terms.ONE or self.value(test) != 0 else ()


OPERATIONS: dict[str, Callable[[Evaluator, Term], Value]] = {
    "unknown": _unknown,
    "inverse": _inverse,
    "functional": _functional,
    "density": _density,
    "chance": _chance,
    "expect": _expect,
    "given": _given,
}
