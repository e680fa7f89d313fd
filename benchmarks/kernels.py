"""Native kernels beside jitted JAX on five models, and their growth up to ten million rows.

python benchmarks/kernels.py [models | rows]

Both run on one core, by process time. JAX's data and results stay on its device.
"""

import os
import statistics
import sys
import time
import timeit
import tracemalloc

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

import numpy as np

import symderive as sd

LINEAR = "sum_k(X[i,k] b[k])"
rng = np.random.default_rng(0)


def poisson(rows, jnp=None, special=None):
    X = rng.normal(size=(rows, 7)) / 3
    data = {"X": X, "y": rng.poisson(np.exp(X.sum(axis=1))) * 1.0}
    text = f"sum_i(y[i] {LINEAR} - exp({LINEAR}) - loggamma(y[i] + 1))"

    def log_density(b, X, y):
        return jnp.sum(y * (X @ b) - jnp.exp(X @ b) - special.gammaln(y + 1))

    return text, "b[k]", data, log_density


def survival(rows, jnp, special):
    """Weibull times, some of them censored."""
    data = {"X": rng.normal(size=(rows, 5)), "t": rng.weibull(1.5, rows)}
    data["d"] = (rng.random(rows) < 0.7) * 1.0
    hazard = f"log(a) + (a - 1) log(t[i]) + {LINEAR}"
    text = f"sum_i(d[i] ({hazard}) - t[i]^a exp({LINEAR}))"

    def log_density(p, X, t, d):
        eta, a = X @ p[:-1], p[-1]
        return jnp.sum(d * (jnp.log(a) + (a - 1) * jnp.log(t) + eta) - t**a * jnp.exp(eta))

    return text, "b[k], a > 0", data, log_density


def mixture(rows, jnp, special):
    text = "sum_i(log(sum_k(w[k] exp(-(y[i] - m[k])^2/(2 s[k]^2))/s[k])))"

    def log_density(p, y):
        w, m, s = p.reshape(3, 3)
        terms = jnp.log(w / s) - (y[:, None] - m) ** 2 / (2 * s**2)
        return special.logsumexp(terms, axis=1).sum()

    over = "w[k in 0..2] > 0, m[k in 0..2], s[k in 0..2] > 0"
    return text, over, {"y": rng.normal(size=rows)}, log_density


def student(rows, jnp, special):
    data = {"X": rng.normal(size=(rows, 19)), "y": rng.standard_t(4, rows)}
    constant = "loggamma((v + 1)/2) - loggamma(v/2) - log(v)/2 - log(s)"
    text = f"sum_i({constant} - (v + 1)/2 log(1 + ((y[i] - {LINEAR})/s)^2/v))"

    def log_density(p, X, y):
        b, s, v = p[:-2], p[-2], p[-1]
        constant = special.gammaln((v + 1) / 2) - special.gammaln(v / 2) - jnp.log(s * v**0.5)
        return jnp.sum(constant - (v + 1) / 2 * jnp.log1p(((y - X @ b) / s) ** 2 / v))

    return text, "b[k], s > 0, v > 0", data, log_density


def time_series(rows, jnp, special):
    """An autoregression whose variance follows the last value."""
    variance = "(w + a y[t - 1]^2)"
    term = f"log{variance} + (y[t] - m - p y[t - 1] - q y[t - 2])^2/{variance}"
    text = f"-Sum({term}, (t, 2, {rows - 1}))/2"

    def log_density(point, y):
        m, p, q, w, a = point
        variance = w + a * y[1:-1] ** 2
        return (
            -jnp.sum(jnp.log(variance) + (y[2:] - m - p * y[1:-1] - q * y[:-2]) ** 2 / variance) / 2
        )

    return text, "m, p, q, w > 0, a > 0", {"y": rng.normal(size=rows)}, log_density


def best_times(*calls):
    """Seconds a call, as the least over interleaved rounds."""
    timers = [timeit.Timer(call, timer=time.process_time) for call in calls]
    counts = [1 + int(2e-3 / max(timer.timeit(1), 1e-6)) for timer in timers]
    rounds = [
        [timer.timeit(n) / n for timer, n in zip(timers, counts, strict=True)] for _ in range(7)
    ]
    return np.min(rounds, axis=0)


def compare(model, rows, order):
    import jax
    from jax.scipy import special

    jax.config.update("jax_enable_x64", True)
    text, over, data, log_density = model(rows, jax.numpy, special)
    kernel = sd.Formula(text, over=over).given(**data).compile()
    ours = kernel.value_gradient_hessian if order == 2 else kernel.value_and_gradient
    x = rng.uniform(0.2, 0.9, kernel.dimension)
    arguments = [jax.numpy.asarray(each) for each in (x, *data.values())]

    @jax.jit
    def theirs(*arguments):
        first = jax.value_and_grad(log_density)(*arguments)
        return (*first, jax.hessian(log_density)(*arguments)) if order == 2 else first

    for found, expected in zip(ours(x), theirs(*arguments), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9 * np.abs(expected).max())
    return best_times(lambda: ours(x), lambda: theirs(*arguments)[0].block_until_ready())


def models():
    print(f"{'model':12}{'rows':>8}  {'up to':9}{'ours, us':>10}{'JAX, us':>11}{'ratio':>8}")
    ratios = []
    for model in (poisson, survival, mixture, student, time_series):
        for rows in (1_237, 100_003):
            for order, name in ((1, "gradient"), (2, "Hessian")):
                ours, theirs = best = compare(model, rows, order)
                ratios.append(theirs / ours)
                times = "".join(f"{each * 1e6:11.1f}" for each in best)
                print(f"{model.__name__:12}{rows:8}  {name:8}{times}{ratios[-1]:8.1f}")
    print(f"least {min(ratios):.1f}x, geometric mean {statistics.geometric_mean(ratios):.1f}x")


def rows():
    print(f"{'rows':>10}{'ns a row':>10}{'data, MB':>10}{'peak beyond it, MB':>20}")
    for count in (100_000, 1_000_000, 10_000_000):
        text, over, data, _ = poisson(count)
        tracemalloc.start()
        kernel, x = sd.Formula(text, over=over).given(**data).compile(), np.full(7, 0.5)
        kernel.value(x), kernel.value_and_gradient(x), kernel.hessian(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        (seconds,) = best_times(lambda kernel=kernel, x=x: kernel.hessian(x))
        size = sum(each.nbytes for each in data.values())
        print(f"{count:10}{seconds / count * 1e9:10.2f}{size / 1e6:10.0f}{peak / 1e6:20.0f}")


if __name__ == "__main__":
    for part in (models, rows):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
