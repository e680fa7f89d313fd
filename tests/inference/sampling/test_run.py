import os
import pickle
import signal
import tracemalloc
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import symderive as sd
from symderive.inference.sampling import chains, run
from symderive.inference.sampling.loops import sweeps

MODELS = sorted(path.stem for path in (Path(__file__).parents[3] / "examples").glob("*.model"))
SCHOOLS = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "s": [15, 10, 16, 11, 9, 11, 10, 18]}


def same(a, b):
    return list(a) == list(b) and all(np.array_equal(a[name], b[name]) for name in a)


@pytest.mark.parametrize("method", run.METHODS)
def test_every_method_gives_the_exact_moments(lecture, method):
    draws = lecture.sample(100_000, seed=1, method=method)
    assert draws["x"].shape == (4, 100_000)
    found = [draws["x"].mean(), draws["y"].mean(), draws["x"].std(), draws["y"].std()]
    assert found == pytest.approx([0.651059, 0.635971, 0.392087, 0.579438], abs=0.004)
    assert {each.method for each in draws.plan.values()} == {method.replace("auto", "nuts")}


@pytest.mark.filterwarnings("ignore::symderive.SamplingWarning")
@pytest.mark.parametrize("name", MODELS)
def test_every_example_samples_soundly_and_two_methods_agree(example, name):
    model = example(name)
    draws = model.sample(seed=1)
    assert draws.summary().trusted
    exact = {each.method for each in draws.plan.values()} == {"gibbs"}
    if name == "probit":  # Its walls leave no other method.
        return
    other = model.sample(seed=2, method="nuts" if exact else "gibbs", thin=1 if exact else 5)
    labelled = "interchangeable" in str(draws.plan)
    for variable in (each for each in draws.plan if draws[each].dtype == float):
        a, b = (each[variable].reshape(4000, -1) for each in (draws, other))
        a, b = (np.sort(a), np.sort(b)) if labelled else (a, b)
        share_below = (b < np.median(a, axis=0)).mean(axis=0)
        assert np.abs(share_below - 0.5).max() < 0.1, variable


def test_definitions_and_labels_come_with_the_draws():
    model = sd.model("""
        over mu, eta[j]
        eta[j] ~ Normal(0, sd=1)
        theta[j] = mu + 2 eta[j]
        y[i] ~ Normal(theta[g[i]], sd=1)
    """)
    draws = model.given(y=[1, 2, 9, 8], g=["north", "north", "south", "south"]).sample(seed=1)
    assert np.allclose(draws["θ"], draws["mu"][..., None] + 2 * draws["eta"])
    assert draws["theta[south]"].mean() > draws["theta[north]"].mean() + 4
    assert "theta[north]" in draws.summary()


@pytest.mark.parametrize("name", ["eight_schools", "mixture", "pumps"])
def test_a_seed_gives_the_same_draws_whatever_the_threads_and_rounds(example, name, monkeypatch):
    first = example(name).sample(300, seed=7)
    assert not same(first, example(name).sample(300, seed=8))
    with ThreadPoolExecutor(3) as pool:
        assert same(first, example(name).sample(300, seed=7, executor=pool))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(chains, "_ROUND_ENTRIES", 2000)
    assert same(first, example(name).sample(300, seed=7))


def test_a_run_without_a_seed_reports_one_that_repeats_it(lecture):
    first = lecture.sample()
    assert same(first, lecture.sample(seed=first.seed))
    assert same(first, pickle.loads(pickle.dumps(first)))


def test_a_dask_cluster_gives_the_same_draws_though_a_worker_is_killed(example):
    distributed = pytest.importorskip("distributed")
    expected = example("eight_schools").sample(seed=3)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        victim, inner = next(iter(client.run(os.getpid).values())), client.get_executor()

        class Killing(Executor):
            submitted = 0

            def submit(self, *args):
                future, self.submitted = inner.submit(*args), self.submitted + 1
                if self.submitted == 20:
                    os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
                return future

        killing = Killing()
        assert same(expected, example("eight_schools").sample(seed=3, executor=killing))
        assert killing.submitted > 20 and victim not in client.run(os.getpid).values()


def test_ctrl_c_keeps_the_draws_so_far(lecture, monkeypatch):
    whole, calls = lecture.sample(400_000, chains=1, seed=1, method="gibbs"), []

    def interrupted(job):
        calls.append(job.count)
        if sum(calls) > 300_000:
            raise KeyboardInterrupt
        return real(job)

    real = chains.run
    monkeypatch.setattr(chains, "run", interrupted)
    with pytest.warns(sd.SamplingWarning, match="Stopped early"):
        part = lecture.sample(400_000, chains=1, seed=1, method="gibbs")
    assert part.interrupted and 1000 < part["x"].shape[1] <= 300_000
    assert np.array_equal(part["x"], whole["x"][:, : part["x"].shape[1]])


def test_memory_is_the_draws_and_a_constant(lecture):
    lecture.sample(seed=1, method="gibbs")
    tracemalloc.start()
    draws = lecture.sample(2_000_000, seed=1, method="gibbs")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < draws["x"].nbytes + draws["y"].nbytes + 30e6


def test_the_loop_is_built_where_numba_has_no_folder_to_write_to(monkeypatch):
    from numba.core import caching

    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert isinstance(sweeps._loop(0)._cache, caching.NullCache)


def test_an_improper_joint_is_refused_with_the_reason():
    text = """
        over t[j], mu, tau > 0
        log += -log(tau)
        t[j] ~ Normal(mu, sd=tau)
        y[j] ~ Normal(t[j], sd=s[j])
    """
    with pytest.raises(sd.Divergent, match=r"improper.*tau"):
        sd.model(text).given(**SCHOOLS).sample()


def test_chains_start_where_they_are_told():
    island = sd.Density("indicator((x - 54321.5)^2 < 1)", over="x")
    with pytest.raises(sd.Unsupported, match="give start="):
        island.sample(method="slice")
    draws = island.sample(seed=1, method="slice", start={"x": 54321.4})
    assert draws["x"].std() == pytest.approx(3**-0.5, rel=0.06)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws must be"),
        ({"draws": 2.5}, "draws must be"),
        ({"chains": True}, "chains must be"),
        ({"seed": -1}, "seed must be"),
        ({"method": "metropolis"}, "no method"),
        ({"target_accept": 80}, "between 0 and 1"),
        ({"executor": 4}, "Executor"),
        ({"start": {"x": -1}}, "not inside the support"),
        ({"start": {"z": 1}}, "no entry z"),
        ({"draws": 10**12}, "at most"),
    ],
)
def test_bad_options_are_named(lecture, options, message):
    with pytest.raises(sd.InputError, match=message):
        lecture.sample(**options)


def test_missing_data_are_named():
    with pytest.raises(sd.InputError, match="value for a"):
        sd.Density("exp(-a x^2)", over="x").sample()


def test_a_partial_start_serves_exact_updates_and_labels(example):
    draws = example("mixture").sample(200, seed=1, start={"m": [4, -3]})
    assert draws["m"].mean(axis=(0, 1)) == pytest.approx([4, -3], abs=0.5)


@pytest.mark.parametrize("start", [0, 3])
def test_a_truncated_gamma_is_drawn_exactly(start):
    density = sd.Density(f"(x - {start})^2 exp(-x)", f"{start} < x < {start + 2}")
    draws = density.sample(4000, seed=1, method="gibbs")
    assert "TruncatedGamma" in str(draws.plan)
    assert draws["x"].mean() == pytest.approx(float(density.mean("x")), abs=0.015)
