"""Effective draws a second, beside NumPyro, nutpie and JAGS.

    python benchmarks/sampling.py [model ...]

Each sampler runs in a process of its own, on one thread, with four chains and its default
warm-up. The figure is the bulk effective size of the worst entry, over CPU time. "Whole" is a
fresh process from its start to 1,000 draws a chain; symderive's loops are already cached on disk.
"Warm" is a later call in that process, for more draws, warm-up included and compiling left out.

nutpie gets the density and its gradient written by hand and compiled by numba, which is its best
case: through PyMC it takes longer to start.
"""

import compileall
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
}
os.environ.update(ONE_THREAD)

import numpy as np  # noqa: E402

CHAINS, SHORT = 4, 1000
LONG = {
    "lecture": 50_000,
    "schools": 20_000,
    "logistic": 2000,
    "groups": 2000,
    "regression": 2000,
}


def data_for(model):
    rng = np.random.default_rng(0)
    if model == "schools":
        y, s = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
        return {"y": np.array(y, float), "s": np.array(s, float)}
    if model == "logistic":
        X = rng.normal(size=(1000, 10))
        return {"X": X, "y": 1.0 * (rng.logistic(size=1000) < X @ rng.normal(0, 0.5, 10))}
    if model == "groups":
        g, x = rng.integers(0, 50, 2000), rng.normal(size=2000)
        return {"g": g, "x": x, "y": 1.0 * rng.poisson(np.exp(rng.normal(1, 0.5, 50)[g] + 0.3 * x))}
    if model == "regression":
        X = rng.normal(size=(500, 1)) + 0.5 * rng.normal(size=(500, 8))
        return {"X": X, "y": X @ rng.normal(size=8) + rng.standard_t(4, 500)}
    return {}


TEXTS = {
    "lecture": "over x > 0, y\ndensity = x^2 exp(-x y^2 - y^2 + 2y - 4x)",
    "schools": """
        over mu, tau > 0, eta[j]
        mu ~ Normal(0, sd=5)
        tau ~ HalfCauchy(5)
        eta[j] ~ Normal(0, sd=1)
        y[j] ~ Normal(mu + tau eta[j], sd=s[j])
    """,
    "logistic": """
        over b[k]
        b[k] ~ Normal(0, sd=5)
        y[i] ~ Bernoulli(logit=sum_k(X[i,k] b[k]))
    """,
    "groups": """
        over mu, tau > 0, b, a[j]
        mu ~ Normal(0, sd=5)
        tau ~ HalfNormal(sd=1)
        b ~ Normal(0, sd=5)
        a[j] ~ Normal(mu, sd=tau)
        y[i] ~ Poisson(exp(a[g[i]] + b x[i]))
    """,
    "regression": """
        over s > 0, b[k]
        s ~ HalfNormal(sd=5)
        b[k] ~ Normal(0, sd=5)
        y[i] ~ StudentT(4, sum_k(X[i,k] b[k]), s)
    """,
}


def joined(arrays):
    return np.concatenate([np.reshape(each, (*each.shape[:2], -1)) for each in arrays], axis=2)


def with_symderive(model, data, method="auto"):
    import symderive as sd

    density = sd.model(TEXTS[model]).given(**data)
    return lambda draws, seed: density.sample(
        draws, chains=CHAINS, seed=seed, method=method
    ).values()


def with_numpyro(model, data):
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as law
    from numpyro import sample
    from numpyro.infer import NUTS

    numpyro.enable_x64()

    def lecture():
        x = sample("x", law.ImproperUniform(law.constraints.positive, (), ()))
        y = sample("y", law.ImproperUniform(law.constraints.real, (), ()))
        numpyro.factor("f", 2 * jnp.log(x) - x * y**2 - y**2 + 2 * y - 4 * x)

    def schools(y, s):
        mu, tau = sample("mu", law.Normal(0, 5)), sample("tau", law.HalfCauchy(5))
        sample("y", law.Normal(mu + tau * sample("eta", law.Normal().expand([8])), s), obs=y)

    def logistic(X, y):
        sample("y", law.Bernoulli(logits=X @ sample("b", law.Normal(0, 5).expand([10]))), obs=y)

    def groups(g, x, y):
        mu, tau = sample("mu", law.Normal(0, 5)), sample("tau", law.HalfNormal(1))
        a, b = sample("a", law.Normal(mu, tau).expand([50])), sample("b", law.Normal(0, 5))
        sample("y", law.Poisson(jnp.exp(a[g] + b * x)), obs=y)

    def regression(X, y):
        b, s = sample("b", law.Normal(0, 5).expand([8])), sample("s", law.HalfNormal(5))
        sample("y", law.StudentT(4, X @ b, s), obs=y)

    kernel, warmup = NUTS(locals()[model]), 500
    first = kernel.init(jax.random.key(0), warmup, model_kwargs=data)

    # One compiled scan, since MCMC.run compiles anew on every call.
    def chain(key, draws):
        def step(state, _):
            state = kernel.sample(state, (), data)
            return state, state.z

        trace = jax.lax.scan(step, first._replace(rng_key=key), length=warmup + draws)[1]
        return jax.vmap(kernel.postprocess_fn((), data))({n: z[warmup:] for n, z in trace.items()})

    compiled = jax.jit(chain, static_argnums=1)

    def run(draws, seed):
        chains = [compiled(key, draws) for key in jax.random.split(jax.random.key(seed), CHAINS)]
        return [np.stack([each[name] for each in chains]) for name in chains[0]]

    return run


def by_hand(model, data):
    """The dimension, and a function that fills in the gradient and gives the log density."""
    y, s, X, g, x = map(data.get, "ysXgx")

    def lecture(u, slope):
        a, b = np.exp(u[0]), u[1]
        slope[0], slope[1] = 3 - a * (b * b + 4), 2 - 2 * b * (a + 1)
        return 3 * u[0] - (a + 1) * b * b + 2 * b - 4 * a

    def schools(u, slope):
        tau = np.exp(u[1])
        log = -(u[0] ** 2) / 50 - np.log1p(tau**2 / 25) + u[1]
        slope[0], slope[1] = -u[0] / 25, 1 - 2 * tau**2 / (25 + tau**2)
        for j in range(8):
            r = (y[j] - u[0] - tau * u[2 + j]) / s[j]
            log -= (r * r + u[2 + j] ** 2) / 2
            slope[0] += r / s[j]
            slope[1] += r / s[j] * tau * u[2 + j]
            slope[2 + j] = r / s[j] * tau - u[2 + j]
        return log

    def logistic(u, slope):
        t, log = X @ u, -(u @ u) / 50
        for i in range(len(t)):
            small = np.exp(-abs(t[i]))
            log += y[i] * t[i] - max(t[i], 0) - np.log1p(small)
            t[i] = y[i] - (1 if t[i] > 0 else small) / (1 + small)
        slope[:] = t @ X - u / 25
        return log

    def groups(u, slope):
        tau, gaps = np.exp(u[1]), u[3:] - u[0]
        spread = gaps @ gaps / tau**2
        log = -(u[0] ** 2 + u[2] ** 2) / 50 - tau**2 / 2 - 49 * u[1] - spread / 2
        slope[0], slope[1] = gaps.sum() / tau**2 - u[0] / 25, spread - 49 - tau**2
        slope[2], slope[3:] = -u[2] / 25, -gaps / tau**2
        for i in range(len(y)):
            t = u[3 + g[i]] + u[2] * x[i]
            rate = np.exp(t)
            log += y[i] * t - rate
            slope[2] += (y[i] - rate) * x[i]
            slope[3 + g[i]] += y[i] - rate
        return log

    def regression(u, slope):
        scale, b = np.exp(u[0]), u[1:]
        r = (y - X @ b) / scale
        pull = 5 * r / (4 + r * r)
        slope[0], slope[1:] = pull @ r - 499 - scale**2 / 25, pull @ X / scale - b / 25
        return -2.5 * np.log1p(r * r / 4).sum() - 499 * u[0] - (scale**2 + b @ b) / 50

    sizes = {"lecture": 2, "schools": 10, "logistic": 10, "groups": 53, "regression": 9}
    return sizes[model], locals()[model]


def with_nutpie(model, data):
    """By the entry that PyMC uses, which calls C functions and so never enters Python."""
    import numba
    import nutpie
    from numba.types import CPointer, double, int64, uint64, voidptr
    from nutpie import _lib
    from nutpie.sample import CompiledModel

    size, function = by_hand(model, data)
    compiled, doubles = numba.njit(function, fastmath=True, error_model="numpy"), CPointer(double)

    @numba.cfunc(int64(uint64, doubles, doubles, doubles, voidptr))
    def density(_, u, slope, log, __):
        log[0] = compiled(numba.carray(u, size), numba.carray(slope, size))
        return 0 if np.isfinite(log[0]) else 4

    @numba.cfunc(int64(uint64, uint64, doubles, doubles, voidptr))
    def keep(_, __, u, out, ___):
        for at in range(size):
            out[at] = u[at]
        return 0

    def start(seed):
        return np.random.default_rng(seed).uniform(-1, 1, size)

    class Model(CompiledModel):
        n_dim, shapes, coords = size, {"u": (size,)}, {}

        def _make_sampler(self, settings, _, cores, progress, store):
            logp = _lib.LogpFunc(density.address, 0, self)
            expand = _lib.ExpandFunc(size, size, keep.address, 0, self)
            sizes = {}
            names = _lib.PyVariable.new_variables(["u"], ["float64"], [(size,)], sizes, {})
            inner = _lib.PyMcModel(logp, expand, names, size, sizes, {}, start, None)
            return _lib.PySampler.from_pymc(settings, cores, inner, progress, store)

    built = Model(dims={})

    def run(draws, seed):
        trace = nutpie.sample(
            built, draws=draws, chains=CHAINS, cores=1, seed=seed, progress_bar=False
        )
        return [trace.posterior["u"].values]

    return run


def cpu_time():
    """Of this process and the children that it has waited for."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def effective(draws):
    from arviz_stats.base import array_stats

    return float(array_stats.ess(joined(draws), chain_axis=0, draw_axis=1).min())


# The density as it is given, by the zeros trick, and rewritten as a model with conjugate updates.
JAGS_MODELS = {
    "the density as given": """model {
        x ~ dunif(0, 50)
        y ~ dunif(-50, 50)
        zero ~ dpois(5 - 2 * log(x) + x * y^2 + y^2 - 2 * y + 4 * x)
    }""",
    "a conjugate rewriting": """model {
        x ~ dgamma(2.5, 4)
        y ~ dnorm(1, 2)
        zero ~ dnorm(y, 2 * x)
    }""",
}


def jags(model):
    """Its start-up and the writing of its output are left out of the time."""

    def run(folder, draws, save):
        script = f"model in m\ndata in d\ncompile, nchains({CHAINS})\ninitialize\nupdate 500\n"
        script += f"monitor x\nmonitor y\nupdate {draws}\n" + "coda *\n" * save
        for name, text in {"m": model, "d": "zero <- 0\n", "s": script}.items():
            (folder / name).write_text(text)
        start = cpu_time()
        subprocess.run(["jags", "s"], cwd=folder, check=True, capture_output=True)
        return cpu_time() - start

    with tempfile.TemporaryDirectory() as name:
        folder, count = Path(name), 100_000
        seconds = min(run(folder, count, False) for _ in range(3)) - run(folder, 1, False)
        run(folder, count, True)
        chains = [np.loadtxt(folder / f"CODAchain{n + 1}.txt")[:, 1] for n in range(CHAINS)]
    return effective(np.split(np.array(chains), 2, axis=1)) / seconds


def measure(sampler, model):
    data = data_for(model)
    if sampler == "gibbs":
        run, long = with_symderive(model, data, "gibbs"), 100_000
    else:
        run, long = globals()[f"with_{sampler}"](model, data), LONG[model]
    first = list(run(SHORT, 1))
    whole = cpu_time()
    if sampler == "numpyro":  # It compiles for each length.
        run(long, 2)
    start = cpu_time()
    second = list(run(long, 3))
    warm = cpu_time() - start
    print(json.dumps([effective(second) / warm, effective(first) / whole]))


def rates(sampler, model):
    command = [sys.executable, __file__, "--measure", sampler, model]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return np.array(json.loads(output.splitlines()[-1]))


def main(models):
    import symderive

    # As an installation does, and as the peers have it.
    compileall.compile_dir(Path(symderive.__file__).parent, quiet=1)
    for sampler in ("symderive", "gibbs"):  # Fills the cache on disk.
        rates(sampler, "lecture")
    print(f"{'warm / whole':12}{'symderive':>24}{'NumPyro':>24}{'nutpie':>24}{'ratio':>16}")
    for model in models:
        found = [rates(sampler, model) for sampler in ("symderive", "numpyro", "nutpie")]
        cells = "".join(f"{f'{warm:,.0f} / {whole:,.0f}':>24}" for warm, whole in found)
        warm, whole = found[0] / np.maximum(found[1], found[2])
        print(f"{model:12}{cells}{f'{warm:.1f} / {whole:.1f}':>16}", flush=True)
    if "lecture" in models and shutil.which("jags"):
        ours = rates("gibbs", "lecture")[0]
        print(f"Gibbs on lecture, warm: {ours:,.0f}")
        for title, model in JAGS_MODELS.items():
            theirs = jags(model)
            print(f"JAGS on {title}: {theirs:,.0f}, ratio {ours / theirs:.1f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*sys.argv[2:])
    else:
        main(sys.argv[1:] or list(TEXTS))
