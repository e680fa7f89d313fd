"""From text to the first Hessian, and the speed of generated NumPy, beside their peers.

    python benchmarks/compile_time.py

Imports are warmed first and every cache is cleared before each build. Times are CPU times, the
best of several runs.
"""

import os
import time
from itertools import pairwise

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import jax
import jax.numpy as jnp
import numpy as np
import sympy

import symderive as sd
from symderive.calculus.lowering import lower_all

jax.config.update("jax_enable_x64", True)


def best(job, runs=3):
    times = []
    for _ in range(runs):
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
    return min(times), result


def cold(build):
    def job():
        sympy.core.cache.clear_cache()
        lower_all.cache_clear()
        return build()

    return job


def ours(text, names, backend):
    point = np.linspace(0.2, 0.9, len(names))
    return lambda: sd.Formula(text, over=", ".join(names)).compile(backend).hessian(point)


def with_jax(function, count):
    point = np.linspace(0.2, 0.9, count)
    return lambda: np.asarray(jax.jit(jax.hessian(lambda x: function(jnp, list(x))))(point))


def with_sympy(function, names):
    def build():
        symbols = sympy.symbols(names)
        matrix = sympy.hessian(function(sympy, symbols), symbols)
        return sympy.lambdify(symbols, matrix, cse=True)(*np.linspace(0.2, 0.9, len(names)))

    return build


def lecture(m, x):
    return 2 * m.log(x[0]) - x[0] * x[1] ** 2 - x[1] ** 2 + 2 * x[1] - 4 * x[0]


def coupled(m, x):
    chain = sum((b - a**2) ** 2 + m.sin(a * b) for a, b in pairwise(x))
    return chain + m.log(1 + sum(each**2 for each in x))


def saturation(m, x):
    return x[0] * m.exp(-x[1] * x[2]) * m.sin(x[0] + x[2]) / (1 + x[1] ** 2) + m.sqrt(x[0] + x[1])


def nested(m, x):
    u = x[0]
    for _ in range(12):
        u = 3 * u * (x[1] - u)
    return u


def long_sum(m, x):
    return sympy.Add(*(m.sin(k * x[0] + x[1]) / k for k in range(1, 3001)))


def written(function, count):
    names = [f"x{k}" for k in range(count)]
    return function(sympy, sympy.symbols(names)), names


def first_hessian():
    print(
        f"{'To the first Hessian, ms':26}{'native':>9}{'numpy':>9}{'JAX':>9}{'SymPy':>9}   ratios"
    )
    for function, count in ((lecture, 2), (saturation, 3), (coupled, 50)):
        expr, names = written(function, count)
        builds = [ours(str(expr), names, backend) for backend in ("native", "numpy")]
        builds += [with_jax(function, count), with_sympy(function, names)]
        runs = [3, 3, 2, 1 if count > 10 else 3]
        times, results = zip(*map(best, map(cold, builds), runs), strict=True)
        assert all(np.allclose(result, results[0]) for result in results)
        columns = "".join(f"{1e3 * each:9.0f}" for each in times)
        ratios = f"JAX {times[2] / times[0]:.1f}x, SymPy {times[3] / times[0]:.1f}x"
        print(f"{f'{function.__name__}, {count} variables':26}{columns}   {ratios}")
    for function in (nested, long_sum):
        expr, names = written(function, 2)
        text = str(expr)
        times = [best(cold(ours(text, names, backend)), 1)[0] for backend in ("native", "numpy")]
        print(f"{function.__name__:26}" + "".join(f"{1e3 * each:9.0f}" for each in times))


def generated_numpy():
    print(f"\n{'Hessian, us a call':36}{'generated':>11}{'lambdify':>11}   ratio")
    for function, count in ((lecture, 2), (saturation, 3), (coupled, 8)):
        expr, names = written(function, count)
        symbols, module = sympy.symbols(names), {}
        exec(sd.Formula(str(expr), over=", ".join(names)).source("numpy"), module)
        entries = sympy.lambdify(symbols, list(sympy.hessian(expr, symbols)), cse=True)

        def same_arrays(*x, entries=entries, count=count):
            found = entries(*(np.asarray(each, float)[()] for each in x))
            if not np.ndim(x[0]):
                return np.array(found, float).reshape(count, count)
            return np.stack(np.broadcast_arrays(*found), -1).reshape(-1, count, count)

        for points, calls in ((1, 3000), (1000, 100), (100_000, 3)):
            x = list(np.random.default_rng(0).uniform(0.2, 0.9, (count, points)).squeeze())
            assert np.allclose(module["hessian"](*x), same_arrays(*x))
            a, b = (
                best(lambda f=f, x=x, n=calls: [f(*x) is None for _ in range(n)])[0] / calls
                for f in (module["hessian"], same_arrays)
            )
            label = f"{function.__name__}, {count} variables, {points} points"
            print(f"{label:36}{1e6 * a:11.1f}{1e6 * b:11.1f}   {b / a:.2f}x")


if __name__ == "__main__":
    for warm in (ours("exp(x) y", ["x", "y"], "native"), with_jax(lecture, 2)):
        warm()
    first_hessian()
    generated_numpy()
