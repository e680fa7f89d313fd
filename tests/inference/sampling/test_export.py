import runpy
from pathlib import Path

import numpy as np
import pytest

import symderive as sd
from symderive.inference.sampling.export import gibbs_source

EXAMPLES = Path(__file__).parents[3] / "examples"


def loaded(density):
    source, namespace = gibbs_source(density.joint), {}
    assert "import symderive" not in source and "from symderive" not in source
    exec(compile(source, "sampler.py", "exec"), namespace)
    return source, namespace["sample"]


def test_the_lecture_sampler_states_its_conditionals_and_has_the_exact_moments(lecture):
    source, sample = loaded(lecture)
    assert "# x ~ Gamma(shape=3, rate=y**2 + 4)" in source
    draws = sample(draws=8000, seed=1)
    assert [draws["x"].mean(), draws["y"].std()] == pytest.approx([0.651059, 0.579438], abs=0.02)


@pytest.mark.filterwarnings("ignore::symderive.SamplingWarning")
@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.model")))
def test_a_sampler_exported_without_data_agrees_with_the_compiled_one(name, example, example_data):
    _, sample = loaded(sd.model(EXAMPLES / f"{name}.model"))
    found = sample(example_data[name], draws=500, warmup=50, seed=1)
    expected = example(name).sample(seed=1, method="gibbs")
    labelled = "interchangeable" in str(expected.plan)
    for variable in expected.plan:
        assert found[variable].shape[1:] == expected[variable].shape[2:]
        a, b = expected[variable].reshape(4000, -1), found[variable].reshape(500, -1)
        if a.dtype == float:
            a, b = (np.sort(a), np.sort(b)) if labelled else (a, b)
            assert np.abs((b < np.median(a, axis=0)).mean(axis=0) - 0.5).max() < 0.3, variable


def test_unnamed_conditionals_get_a_slice_that_keeps_to_their_bounds():
    _, sample = loaded(sd.Density("exp(-x^3) / (1 + k^4)", over="0 < x < 1, k in 0..oo"))
    draws = sample(draws=1500, warmup=10, seed=1)
    assert draws["x"].mean() == pytest.approx(0.4333, abs=0.03)
    assert (draws["k"] == 0).mean() == pytest.approx(0.6335, abs=0.07)


def test_missing_data_are_named():
    with pytest.raises(ValueError, match="no value for"):
        loaded(sd.model(EXAMPLES / "pumps.model"))[1]({"k": [1]})


def test_the_example_hands_a_kernel_to_emcee():
    pytest.importorskip("emcee")
    found = runpy.run_path(str(EXAMPLES / "other_sampler.py"))
    assert [found["x"].mean(), found["y"].std()] == pytest.approx([0.651059, 0.579438], abs=0.04)


def test_an_axis_is_as_long_as_its_index_needs():
    _, sample = loaded(sd.model("over a[j]\na[j] ~ Normal(0, sd=1)\ny[i] ~ Normal(a[g[i]], sd=1)"))
    means = sample({"y": [4, 4, -6], "g": [0, 0, 2]}, seed=1)["a"].mean(axis=0)
    assert means == pytest.approx([8 / 3, 0, -3], abs=0.12)
