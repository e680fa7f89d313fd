import mpmath
import numpy as np
import pytest
import sympy

import symderive as sd
from symderive.calculus.stable.nodes import Call
from symderive.codegen.kernel import Kernel
from symderive.codegen.source import source
from symderive.core.arrays import symbol
from symderive.core.errors import InputError
from symderive.core.primitives import INTERNAL, PRIMITIVES
from symderive.core.problem import Problem
from symderive.core.scope import Declaration, Scope
from symderive.reference import oracle

NAMES = ("value", "gradient", "hessian")


def arguments(formula, x):
    problem = formula.problem
    sizes = {size.name: n for size, n in problem.data.sizes.items()}
    data = {name: values.copy() for name, values in problem.data.values.items()}
    return {**data, **sizes, **formula.compile("numpy").bound.by_name(x)}


def test_every_shape_of_model_on_every_target(model, target, load):
    formula, x = model
    module, values = load(formula.source(target)), arguments(formula, x)
    expected = formula.compile("numpy").value_gradient_hessian(x)
    # Compiling for JAX is slow, and its Hessian holds every operation of the other two.
    for name, truth in list(zip(NAMES, expected, strict=True))[2 * (target == "jax") :]:
        assert module(name, truth.shape, values) == pytest.approx(truth, rel=1e-11, abs=1e-12)


T, U = symbol("t"), symbol("u")
SPECIAL_ARGUMENTS = {
    "acosh": (1 + T,),
    "log1mexp": (-T,),
    "polygamma": (sympy.S(2), T),
    "log_betainc": (U, sympy.S(7) / 2, T / 16),
    **{name: (U, sympy.S(3), T) for name in ("logit_likelihood", "logit_residual")},
    "logsumexp": (U, T, -T),
    "reflected_zeta": (sympy.S(3), T),
    "zeta": (sympy.S(3), T),
    "power_sign": (-T, sympy.S(3)),
    **dict.fromkeys(("asin", "acos", "atanh", "logit"), (T / 16,)),
    **{name: (sympy.S(7) / 4, T) for name in ("gammainc", "gammaincc", "ive", "kve")},
}
ROWS = [(row, row in INTERNAL) for row in PRIMITIVES + INTERNAL if row.name != "fixed"]
POINTS = [(0.3, 1.7), (12.6, 2.4)]


def row_arguments(row):
    return SPECIAL_ARGUMENTS.get(row.name, (T,) if row.arity == 1 else (U, T))


@pytest.fixture(scope="module")
def table():
    """Every primitive as one array formula, with its exact values and slopes in t."""
    meanings = [row.build(*row_arguments(row)) for row, _ in ROWS]
    entries = [
        Call(row.name, *row_arguments(row)) if internal else meaning
        for (row, internal), meaning in zip(ROWS, meanings, strict=True)
    ]
    mp, exact = mpmath.MPContext(), []
    mp.dps, step = 120, sympy.Rational(1, 10**15)
    for t, u in POINTS:
        shifted = [{"t": sympy.Rational(t) + way * step, "u": u} for way in (0, 1, -1)]
        found = [[mp.mpf(oracle.evaluate(each, at, 110)) for each in meanings] for at in shifted]
        slopes = [(a - b) * step.q / 2 for a, b in zip(*found[1:], strict=True)]
        exact.append((np.array(found[0], float), np.array(slopes, float)))
    scope = Scope((Declaration("t"),), (Declaration("u"),))
    return Problem(sympy.ImmutableDenseNDimArray(entries), scope), exact


def assert_rows(found, expected, tolerance):
    rows = zip(ROWS, np.ravel(found), expected, strict=True)
    assert not [row.name for (row, _), a, b in rows if not abs(a - b) <= tolerance * abs(b)]


def test_every_primitive_on_every_target(table, target, load):
    problem, exact = table
    module = load(source(problem, target))
    for (t, u), (values, slopes) in zip(POINTS, exact, strict=True):
        assert_rows(module("value", (len(ROWS),), {"t": t, "u": u}), values, 1e-12)
        assert_rows(module("jacobian", (len(ROWS), 1), {"t": t, "u": u}), slopes, 1e-11)


def test_every_primitive_natively(table):
    problem, exact = table
    kernel = Kernel(Problem(problem.expr, Scope(tuple(problem.scope))), "native")
    for point, (values, slopes) in zip(POINTS, exact, strict=True):
        assert_rows(kernel(point), values, 1e-12)
        assert_rows(kernel.jacobian(point)[:, 0], slopes, 1e-11)


GUARDED = (
    "Piecewise((sqrt(a), a > 0), (0, True)) + softplus(b) + log(Phi(a b))"
    " + log(2 + exp(b) + exp(a + 1))"
)


def test_jax_source_is_jittable_and_differentiable():
    jax, namespace = pytest.importorskip("jax"), {}
    exec(sd.Formula(GUARDED, over="a, b").source("jax"), namespace)
    found = jax.jit(jax.hessian(lambda x: namespace["value"](*x)))(np.array([-1.0, 0.0]))
    assert found.dtype == np.float64
    assert np.asarray(found) == pytest.approx(np.asarray(jax.jit(namespace["hessian"])(-1, 0)))


def test_torch_source_is_differentiable():
    torch, namespace = pytest.importorskip("torch"), {}
    exec(sd.Formula(GUARDED, over="a, b").source("torch"), namespace)
    x = torch.tensor([-1.0, 0.0], dtype=torch.float64)
    expected = namespace["hessian"](*x).numpy()
    automatic = torch.autograd.functional
    assert automatic.hessian(lambda x: namespace["value"](*x), x).numpy() == pytest.approx(expected)
    found = automatic.jacobian(lambda x: namespace["gradient"](*x), x)
    assert found.numpy() == pytest.approx(expected)


def test_awkward_names_stay_text(target, load):
    names = ["lambda", "np", "out", "v1", "int", "M_PI", 'a"""\\', "b*/c??/", "σ", "exp", "_real"]
    expr = sympy.exp(sum(k * symbol(name) for k, name in enumerate(names, 1)) / 66)
    problem = Problem(expr, Scope(tuple(map(Declaration, names))))
    text = source(problem, target)

    class Ones(dict):
        def __missing__(self, name):
            return 1.0

    assert load(text)("gradient", (11,), Ones()) == pytest.approx(np.e * np.arange(1, 12) / 66)


def test_source_shows_the_formula_and_does_not_grow_with_the_data(target):
    formula = sd.Formula("sum_i((y[i] - mu)^2)", over="mu")
    small, large = (formula.given(y=np.ones(n)).source(target) for n in (3, 3000))
    assert small == large
    assert "(y[i] - mu)**2" in small


def test_numpy_source_broadcasts_and_keeps_bound_numbers():
    namespace = {}
    exec(sd.Formula("c x^2 + y", over="x, y").given(c=np.pi).source(), namespace)
    assert namespace["gradient"]([[1], [2]], [0, 0, 0])[1, 2].tolist() == [4 * np.pi, 1]


def test_an_unknown_target_is_refused():
    with pytest.raises(InputError, match="numpy, c, jax, torch"):
        sd.Formula("x", over="x").source("cobol")
