import numpy as np
import pytest

from symderive.core.arrays import Axis, Element, InverseEntry, Tabulated, index, size, symbol
from symderive.core.families.multivariate import FAMILIES
from symderive.core.families.table import bind
from symderive.reference.oracle import evaluate

SCALE = np.array([[2.0, 0.5, 0.0], [0.5, 1.0, -0.25], [0.0, -0.25, 1.5]])
NUMBERS = {
    "mean": np.array([1.0, -2.0, 0.5]),
    "covariance": SCALE,
    "scale": SCALE,
    "concentration": np.array([0.5, 2.0, 3.0]),
    "n": 7,
    "p": np.array([0.25, 0.125, 0.625]),
    "df": 12.5,
}
every_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)


def named(name, rank):
    axes = [Axis(index(letter), size("d")) for letter in "ij"[:rank]]
    element = Element(symbol(name), *(axis.index for axis in axes))
    return Tabulated(element, *axes) if rank else symbol(name)


def symbolic(family):
    return {each.name: named(each.name, each.rank) for each in family.parameters}


def numbers(family):
    return {each.name: NUMBERS[each.name] for each in family.parameters}


def value(expr, **more):
    return np.array(evaluate(expr, NUMBERS | {"d": 3} | more), float)


@every_family
def test_log_density_agrees_with_scipy(family):
    draw = family.draw(np.random.default_rng(0), numbers(family))
    frozen = family.to_scipy(numbers(family))
    expected = frozen.logpmf(draw) if family.discrete else frozen.logpdf(draw)
    log = family.log_density(named("x", family.rank), symbolic(family))
    assert value(log, x=draw) == pytest.approx(expected)


@every_family
def test_draws_have_the_stated_moments(family):
    draws = family.draw(np.random.default_rng(1), numbers(family), 20_000)
    mean, variance = value(family.mean(symbolic(family))), value(family.variance(symbolic(family)))
    spread = np.cov(draws.T) if family.rank == 1 else draws.var(axis=0)
    assert draws.mean(axis=0) == pytest.approx(mean, abs=0.03 * np.sqrt(variance.max()))
    assert spread == pytest.approx(variance, abs=0.15 * variance.max())


@every_family
def test_leading_axes_give_one_draw_each(family):
    stacked = {name: np.stack([each] * 4) for name, each in numbers(family).items()}
    draws = family.draw(np.random.default_rng(2), stacked)
    assert draws.shape == (4, *[3] * family.rank)
    assert not np.array_equal(draws[0], draws[1])


def test_a_precision_is_never_inverted():
    family, parameters = bind(
        "MultivariateNormal", [named("mean", 1)], {"precision": named("scale", 2)}
    )
    log = family.log_density(named("p", 1), parameters)
    expected = family.to_scipy({"mean": NUMBERS["mean"], "covariance": np.linalg.inv(SCALE)})
    assert not log.has(InverseEntry)
    assert value(log) == pytest.approx(expected.logpdf(NUMBERS["p"]))
