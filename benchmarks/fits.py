"""A fit with its covariance, once compiled, beside iminuit and SciPy's curve_fit.

    python benchmarks/fits.py

Every tool starts from the same point. The peers run with and without hand-written derivatives,
and at their default and at tight tolerances. A peer's time is its best among the runs that
are accurate: the mode within a thousandth of a deviation, and the deviations within 1%.
"""

import time
from functools import partial
from itertools import product

import numpy as np
from iminuit import Minuit
from scipy.optimize import curve_fit
from scipy.special import expit

import symderive as sd

RNG = np.random.default_rng(1)


def seconds(job):
    """The least CPU time of one call, over five batches."""
    job()
    start = time.process_time()
    job()
    count = max(1, int(0.05 / max(time.process_time() - start, 1e-6)))
    batches = []
    for _ in range(5):
        start = time.process_time()
        for _ in range(count):
            job()
        batches.append((time.process_time() - start) / count)
    return min(batches)


def by_symderive(density, start):
    fit = density.laplace(start=start)
    return fit.mode.vector, fit.covariance


def by_iminuit(potential, gradient, start, tolerance):
    fit = Minuit(potential, start, grad=gradient)
    fit.errordef, fit.tol = Minuit.LIKELIHOOD, tolerance
    fit.migrad().hesse()
    return np.array(fit.values), np.array(fit.covariance)


def iminuit_runs(potential, gradient, start):
    options = product((None, gradient), (0.1, 1e-4))
    return [partial(by_iminuit, potential, grad, start, tolerance) for grad, tolerance in options]


def curve_case(text, names, curve, slopes, truth, start, rows):
    x, noise = np.linspace(0.05, 5, rows), 0.02
    y = curve(x, *truth) + noise * RNG.standard_normal(rows)
    density = sd.model(f"over {names}\ny[i] ~ Normal({text}, sd={noise})").given(x=x, y=y)

    def potential(b):
        residuals = (curve(x, *b) - y) / noise
        return residuals @ residuals / 2

    def gradient(b):
        return (curve(x, *b) - y) @ slopes(x, *b) / noise**2

    def by_curve_fit(jacobian):
        mode, covariance = curve_fit(curve, x, y, start, jac=jacobian, absolute_sigma=True)
        return mode, covariance * noise**2

    peers = {
        "curve_fit": [partial(by_curve_fit, jacobian) for jacobian in (None, slopes)],
        "iminuit": iminuit_runs(potential, gradient, start),
    }
    return density, start, peers


def decay(rows):
    def slopes(x, a, r, c):
        fall = np.exp(-r * x)
        return np.column_stack([fall, -a * x * fall, np.ones_like(x)])

    def curve(x, a, r, c):
        return a * np.exp(-r * x) + c

    return curve_case(
        "a exp(-r x[i]) + c", "a, r, c", curve, slopes, (2.5, 1.3, 0.5), [1, 1, 0], rows
    )


def peak(rows):
    def curve(x, a, m, w, c):
        return a * np.exp(-(((x - m) / w) ** 2) / 2) + c

    def slopes(x, a, m, w, c):
        z = (x - m) / w
        bell = np.exp(-z * z / 2)
        return np.column_stack([bell, a * bell * z / w, a * bell * z * z / w, np.ones_like(x)])

    text = "a exp(-((x[i] - m)/w)^2/2) + c"
    return curve_case(text, "a, m, w, c", curve, slopes, (3, 2.4, 0.5, 1), [2, 2, 0.8, 0.5], rows)


def logistic(rows, columns=8):
    table = RNG.standard_normal((rows, columns))
    y = 1.0 * (RNG.random(rows) < expit(table @ RNG.normal(0, 0.5, columns)))
    density = sd.model("over b[k]\ny[i] ~ Bernoulli(logit=sum_k(X[i,k] b[k]))").given(X=table, y=y)

    def potential(b):
        t = table @ b
        return np.logaddexp(0, t).sum() - y @ t

    start = np.zeros(columns)
    runs = iminuit_runs(potential, lambda b: (expit(table @ b) - y) @ table, start)
    return density, start, {"iminuit": runs}


def is_accurate(found, mode, covariance):
    deviations = np.sqrt(np.diag(covariance))
    close = np.abs(found[0] - mode) <= 1e-3 * deviations
    return close.all() and np.allclose(np.sqrt(np.diag(found[1])), deviations, rtol=0.01)


def main():
    print(f"{'fit':10}{'rows':>8}{'symderive':>13}   peers")
    for case, rows in product((decay, peak, logistic), (100, 100_000)):
        density, start, peers = case(rows)
        ours = partial(by_symderive, density, start)
        answer, own = ours(), seconds(ours)
        cells = []
        for name, runs in peers.items():
            accurate = [run for run in runs if is_accurate(run(), *answer)]
            best = min(map(seconds, accurate or runs))
            cells.append(
                f"{name} {1e3 * best:.3g} ms ({best / own:.1f}x){'' if accurate else ' inexact'}"
            )
        print(f"{case.__name__:10}{rows:8}{1e3 * own:10.3g} ms   {', '.join(cells)}")


if __name__ == "__main__":
    main()
