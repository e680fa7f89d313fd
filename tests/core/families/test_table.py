import numpy as np
import pytest
import sympy
from sympy import Rational, exp, log

from symderive.core.arrays import symbol
from symderive.core.errors import InputError
from symderive.core.families.table import bind, families, lookup

EXAMPLES = {
    "real": Rational(1, 3),
    "nonnegative": Rational(1, 3),
    "positive": Rational(9, 2),
    "probability": Rational(2, 5),
    "count": sympy.Integer(7),
    "simplex": sympy.Array([Rational(1, 5), Rational(1, 2), Rational(3, 10)]),
}
ROWS = [row for row in families() if row.rank == 0 and row.scipy and row.moments]
m, s = symbol("m"), symbol("s")


def member(family):
    exact = {each.name: EXAMPLES[each.constraint] for each in family.parameters}
    exact |= {name: sympy.Integer(n) for name, n in [("upper", 5), ("shift", 2)] if name in exact}
    return exact, {name: np.array(value, dtype=float)[()] for name, value in exact.items()}


@pytest.mark.parametrize("family", ROWS, ids=lambda family: family.name)
def test_every_row_agrees_with_scipy(family):
    exact, numbers = member(family)
    frozen = family.to_scipy(numbers)
    for point in frozen.ppf([0.2, 0.7]):
        found = family.log_density(Rational(point), exact)
        wanted = frozen.logpmf(point) if family.discrete else frozen.logpdf(point)
        assert float(found) == pytest.approx(wanted, abs=1e-10)
    if family.name != "VonMises":
        assert float(family.mean(exact)) == pytest.approx(frozen.mean())
        assert float(family.variance(exact)) == pytest.approx(frozen.var()) or frozen.var() > 1e300
        assert [float(end) for end in family.support(exact)] == pytest.approx(frozen.support())


@pytest.mark.parametrize("family", ROWS, ids=lambda family: family.name)
def test_draws_lie_in_the_support_and_follow_the_density(family):
    exact, numbers = member(family)
    draws = family.draw(np.random.default_rng(1), numbers, 4000)
    lower, upper = map(float, family.support(exact))
    assert lower <= draws.min() and draws.max() <= upper
    frozen = family.to_scipy(numbers)
    if family.name == "VonMises":
        draws = np.angle(np.exp(1j * (draws - numbers["location"]))) + numbers["location"]
    cut = frozen.ppf(0.4)
    assert np.mean(draws <= cut) == pytest.approx(frozen.cdf(cut), abs=0.03)


@pytest.mark.parametrize(
    ("name", "args", "kwargs", "family", "parameters"),
    [
        ("Normal", [m], {"sd": s}, "Normal", {"mean": m, "variance": s**2}),
        ("Normal", [m], {"precision": s}, "Normal", {"mean": m, "variance": 1 / s}),
        ("Gamma", [m], {"scale": s}, "Gamma", {"shape": m, "rate": 1 / s}),
        ("Cauchy", [m, s], {}, "StudentT", {"df": 1, "location": m, "scale": s}),
        ("Exponential", [], {"rate": s}, "Gamma", {"shape": 1, "rate": s}),
        ("ChiSquared", [m], {}, "Gamma", {"shape": m / 2, "rate": Rational(1, 2)}),
        ("Geometric", [m], {}, "NegativeBinomial", {"successes": 1, "p": m}),
        ("HalfNormal", [], {"sd": s}, "TruncatedNormal", {"location": 0, "scale": s, "lower": 0}),
    ],
)
def test_spellings_and_aliases(name, args, kwargs, family, parameters):
    assert bind(name, args, kwargs) == (lookup(family), parameters)


@pytest.mark.parametrize(
    ("name", "args", "kwargs", "message"),
    [
        ("Normal", [m, s], {}, "must be named.*\n.*sd=... or variance=... or precision=..."),
        ("Gamma", [m, s], {}, "rate=... or scale=..."),
        ("Normal", [m], {"sd": s, "variance": s}, "given twice"),
        ("Normal", [m], {"sigma": s}, "no parameter called sigma"),
        ("Beta", [m], {}, "b of Beta is missing"),
        ("Bernoulli", [m, s], {}, "too many"),
        ("Poison", [m], {}, "Did you mean Poisson"),
    ],
)
def test_a_call_that_is_unclear_is_refused(name, args, kwargs, message):
    with pytest.raises(InputError, match=message):
        bind(name, args, kwargs)


def test_a_logit_never_becomes_a_probability():
    family, parameters = bind("Bernoulli", [], {"logit": m})
    assert family.log_density(s, parameters) == s * m - log(1 + exp(m))
