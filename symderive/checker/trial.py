"""Putting a relation to the test at point after point."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace

from flint import fmpq

from symderive.checker.comparison import Finding, OneSided, Test, is_rough
from symderive.reference import terms
from symderive.reference.balls import BITS, NoValue, OutOfWork, precision
from symderive.reference.budget import budget, current_budget
from symderive.reference.context import Assumption
from symderive.reference.functions import KINKED
from symderive.reference.model import Model
from symderive.reference.points import Point, Regime
from symderive.reference.solving import require_checks, search

Sample = tuple[Point, Finding]

_OPENING: tuple[Regime, ...] = ("simple", "small", "negative", "large", "signed", "plain", "large")
_LATER: tuple[Regime, ...] = ("far", "edge", "signed", "edge", "small", "edge")
_FEWEST = 3
_FINE_BITS = 2048
_FINE_WORK = 60_000
_DESCENT = tuple(fmpq(1, 2**k) for k in (1, 3, 5, 8, 11))


@dataclass
class Trial:
    """The points that agreed, and then the one that did not or the obstacle that ended it.

    It `is_partial` if at some point only one side was real.
    """

    agreed: list[Sample] = field(default_factory=list)
    failure: Sample | None = None
    obstacle: str = ""
    is_partial: bool = False

    @property
    def holds(self) -> bool:
        return self.failure is None and not self.obstacle


@dataclass(frozen=True)
class Plan:
    """How to try a claim. A `thorough` plan, for an inequality, also hunts for its worst point."""

    model: Model
    test: Test
    abstract: bool = False
    thorough: bool = False
    assumptions: frozenset[Assumption] = frozenset()

    def extent(self) -> tuple[int, int, int]:
        """The fewest and the most points, and the work after which the fewest will do."""
        model = self.model
        if not model.names and "axis" not in model.ops:
            return 1, 1, 0
        if self.thorough:
            return 8, 160, int(min(60_000, current_budget().left / 12))
        has_indices = any(each.indexes for each in model.variables.values())
        moving = [part for part in model.parts if part.names]
        if model.traits & terms.ROUGH and not self.abstract:
            return (7, 9, 20_000) if any(map(is_sharp, moving)) else (_FEWEST, 5, 5_000)
        if any(map(is_sharp, moving)):
            return 7, 70, 4_000
        if any(map(_has_branches, moving)):
            return 5, 10, 1_000
        return (6, 8, 2_000) if has_indices else (_FEWEST, 5, 500)

    def run(self) -> Trial:
        trial, (fewest, most, enough) = Trial(), self.extent()
        work, lopsided = current_budget(), list[OneSided]()
        start = work.left
        try:
            for number in range(most + fewest + 3):
                if len(trial.agreed) >= (fewest if start - work.left > enough else most):
                    break
                if number == (_FEWEST + 1 if most > 1 else 1) and not trial.agreed:
                    break
                try:
                    found = self._try(number, 12 if len(trial.agreed) < _FEWEST else 4, lopsided)
                except NoValue as failure:
                    trial.obstacle = str(failure)
                    continue
                if not found[1].holds:
                    return Trial(trial.agreed, found)
                trial.agreed.append(found)
            if len(trial.agreed) >= min(fewest, _FEWEST):
                trial.obstacle, cost = "", (start - work.left) / len(trial.agreed)
                with budget(enough if self.thorough else _FINE_WORK):
                    trial.failure = (
                        self._worst(trial) if self.thorough else self._finely(trial, cost)
                    )
        except OutOfWork as failure:
            trial.obstacle = str(failure) if len(trial.agreed) < min(fewest, _FEWEST + 2) else ""
        if not trial.agreed and self._is_never_real(lopsided):
            return Trial([], (lopsided[0].point, lopsided[0].finding))
        trial.is_partial = bool(lopsided)
        return trial

    def _try(self, number: int, tries: int, lopsided: list[OneSided]) -> Sample:
        later = _LATER[(number - len(_OPENING)) % len(_LATER)]
        regime = _OPENING[number] if number < len(_OPENING) else later

        def test(point: Point) -> Finding:
            try:
                return self.test(point)
            except OneSided as failure:
                lopsided.append(failure)
                raise

        return search(
            Point(self.model, number, regime, self.assumptions, self.abstract), test, tries
        )

    def _is_never_real(self, lopsided: list) -> bool:
        """Whether one side had a value time and again, and the other never."""
        names = self.model.names
        is_same_side = len({isinstance(each.finding.left, NoValue) for each in lopsided}) == 1
        return is_same_side and len(names) <= 2 and len(lopsided) >= (8 if names else 1)

    def _finely(self, trial: Trial, cost: float) -> Sample | None:
        """One more look at many digits, if it is cheap, for a difference as slight as e^-1000."""
        point, model = trial.agreed[-1][0], self.model
        if is_rough(point) and not model.names and cost < 10_000:
            point, bits = replace(point, accuracy=2 * point.accuracy), BITS
        elif cost < 150 and not model.traits and not point.solved and model.ops & {"call", "pow"}:
            functions = {part.data for part in model.parts if part.op == "call"}
            is_quick = not model.names and functions <= {"exp", "log", "sqrt", "tanh"}
            point, bits = replace(point), _FINE_BITS * (16 if is_quick else 1)
        else:
            return None
        with precision(bits), suppress(NoValue):
            if not (finding := self.test(point)).holds:
                return point, finding
        return None

    def _worst(self, trial: Trial) -> Sample | None:
        """Walk downhill from the points where an inequality held most narrowly."""
        if self.model.equations or self.model.traits & terms.ROUGH:
            return None
        narrowest = sorted(trial.agreed, key=lambda e: e[1].margin)
        for point, finding in [*narrowest[:1], *(each for each in narrowest[1:] if each[1].margin)][
            :3
        ]:
            for step in _DESCENT:
                for _ in range(4):
                    before = finding
                    for key in self._movable(point)[:6]:
                        point, finding = self._downhill(point, finding, key, step)
                        if not finding.holds:
                            return point, finding
                    if finding is before:
                        break
        return None

    def _movable(self, point: Point) -> list:
        variables = self.model.variables
        known = ((key, variables[key[0]]) for key in point.values)
        return [
            key
            for key, each in known
            if not (each.integer or each.structure or each.options or each.invertible)
            and not point.assumes("symmetric", key[0])
        ]

    def _downhill(self, point: Point, finding: Finding, key: tuple, step: fmpq) -> Sample:
        value = point.values[key]
        for direction in (1, -1):
            other = point.moved({key: value + direction * step * max(1, abs(value).floor())})
            try:
                require_checks(other, bounds=True)
                found = self.test(other)
            except NoValue:
                continue
            if not found.holds or found.margin < finding.margin:
                return other, found
        return point, finding

    def rescue(self, failure: Sample) -> tuple[Sample, tuple[Assumption, ...]]:
        """The most telling failure, and the fewest unsaid assumptions that would remove it."""
        needed = _unsaid(self.model, *failure)

        def under(assumptions: list[Assumption]) -> Trial:
            return replace(self, assumptions=frozenset(assumptions)).run()

        if not needed:
            return failure, ()
        if not (kindest := under(needed)).holds:
            is_better = any(each.kind == "symmetric" for each in needed)
            return (is_better and kindest.failure) or failure, ()
        for assumption in needed[:8] if len(needed) > 1 else ():
            fewer = [each for each in needed if each != assumption]
            needed = fewer if fewer and under(fewer).holds else needed
        return failure, tuple(needed)


def is_sharp(part: terms.Term) -> bool:
    """Whether a term plainly changes its formula somewhere."""
    return part.op in ("compare", "bars") or (part.op == "call" and part.data in KINKED - {"sqrt"})


def _has_branches(part: terms.Term) -> bool:
    """Whether a term is a root, which hides an absolute value."""
    is_whole = part.op == "pow" and part.args[1].op == "number" and part.args[1].data.q == 1
    return (part.op == "pow" and not is_whole) or (part.op == "call" and part.data == "sqrt")


def _unsaid(model: Model, point: Point, finding: Finding) -> list[Assumption]:
    """What an author might have assumed that is not so at this point."""
    variables, found = model.variables, []
    if isinstance(finding.left, NoValue) or isinstance(finding.right, NoValue):
        found.append(Assumption("converges"))
    if model.ops & {"chance", "density"}:
        found.append(Assumption("independent"))
    if sum(variables[name].indexes for name in model.names) > 1:
        found.append(Assumption("distinct"))
    for name in sorted(model.names):
        sizes = model.sizes((name, 0))
        if sizes and sizes[0] is sizes[1] and variables[name].structure != "positive definite":
            found.append(Assumption("symmetric", name))
    values = (finding.at or point).values | (finding.other[0].values if finding.other else {})
    if any(not value > 0 for key, value in values.items() if not variables[key[0]].structure):
        reals = (name for name in sorted(model.names) if not variables[name].integer)
        found += [Assumption("positive", name) for name in reals if model.sizes((name, 0)) is None]
    return found
