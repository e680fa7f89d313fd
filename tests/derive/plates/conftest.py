"""Random points for any model, and the laws that its conditionals and marginals obey there."""

import itertools

import numpy as np
import pytest

from symderive.codegen.evaluate import evaluate
from symderive.core.arrays import Tabulated


def _random(declared, point, scope, rng):
    shape = tuple(int(evaluate(axis.size, scope, point)) for axis in declared.axes)
    if declared.structure == "simplex":
        return rng.dirichlet(np.full(shape[-1], 3.0), shape[:-1])
    if declared.structure:
        root = rng.normal(size=shape)
        return root @ root.mT + np.eye(shape[-1])
    lower, upper = (
        float(end) if end.is_number else np.min(_elementwise(end, declared, scope, point))
        for end in (declared.lower, declared.upper)
    )
    if declared.integer:
        return rng.integers(lower, min(upper, lower + 5) + 1, shape)
    if np.isfinite(lower):
        return lower + rng.uniform(0.2, 0.8, shape) * min(upper - lower, 3)
    return rng.normal(size=shape)


def _elementwise(end, declared, scope, point):
    return evaluate(Tabulated(end, *declared.axes) if declared.axes else end, scope, point)


def sizes_of(scope):
    ends = [end for each in scope for end in (each.upper, *(axis.size for axis in each.axes))]
    return {s.name for end in ends for s in end.free_symbols if s.is_positive}


class Trial:
    """A model at one random point, with small unequal sizes."""

    def __init__(self, density, **fixed):
        self.density, self.rng = density, np.random.default_rng(7)
        scope = self.scope = density.joint.scope
        lengths = itertools.cycle((3, 5, 2, 4))
        self.point = {name: next(lengths) for name in sorted(sizes_of(scope))} | fixed
        for each in sorted(scope, key=lambda each: bool(each.upper.free_symbols)):
            self.point.setdefault(each.name, _random(each, self.point, scope, self.rng))

    def log(self, point, density=None):
        joint = (density or self.density).joint
        return float(evaluate(joint.log.expr, joint.scope, point))

    def moved(self, name, place=()):
        """The point with a new value of one variable, or of one position of it."""
        old = np.asarray(self.point[name])
        for _ in range(200):
            new = old.copy()
            new[place] = _random(self.scope.get(name), self.point, self.scope, self.rng)[place]
            point = self.point | {name: new}
            if not np.array_equal(old, new) and np.isfinite(self.log(point)):
                return point
        raise AssertionError(f"found no other value of {name}")

    def check_conditional(self, name, density=None):
        """The log joint less the log conditional must not change when the variable does."""
        found = (density or self.density).conditional(name)
        name = name.partition("[")[0]
        for indices, place in self._places(found, name):
            other = self.moved(name, place)
            change = self.log(other, density) - self.log(self.point, density)
            before, after = (self._logpdf(found, each | indices) for each in (self.point, other))
            assert after - before == pytest.approx(change, rel=1e-7, abs=1e-8)
        return found

    def _logpdf(self, found, point):
        plate = {axis.index.name for axis in getattr(found, "plate", ())}
        names = {each.name for each in found.scope} | sizes_of(found.scope)
        return found.logpdf(**{k: v for k, v in point.items() if k in names | plate})

    def _places(self, found, name):
        if getattr(found, "independent", True):
            return [({}, ())]
        axes = self.scope.get(name).axes
        lengths = dict(zip(axes, np.shape(self.point[name]), strict=True))
        return [
            (
                {axis.index.name: at for axis, at in zip(found.plate, chosen, strict=True)},
                tuple(
                    dict(zip(found.plate, chosen, strict=True)).get(a, slice(None)) for a in axes
                ),
            )
            for chosen in itertools.product(*(range(lengths[axis]) for axis in found.plate))
        ]

    def check_marginal(self, *names):
        """The joint is the marginal times the conditional, constants and all."""
        density = self.density
        for name in names:
            law = self._logpdf(density.conditional(name), self.point)
            whole, density = self.log(self.point, density), density.integrate(name)
            assert self.log(self.point, density) + law == pytest.approx(whole, rel=1e-9)
        return density


@pytest.fixture
def trial():
    return Trial
