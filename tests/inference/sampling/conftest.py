from pathlib import Path

import numpy as np
import pytest

import symderive as sd

EXAMPLES = Path(__file__).parents[3] / "examples"


def made_up_data():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(40, 4))
    y = X @ [2, 0, -1, 0] + rng.normal(size=40)
    times = np.arange(5.0)
    grid = np.linspace(0, 5, 12)
    eye = np.eye
    return {
        "change_point": {"y": np.r_[rng.poisson(4, 20), rng.poisson(1, 25)], "a": 1, "b": 0.5},
        "dirichlet_multinomial": {"c": [3, 0, 7], "N": 10, "alpha": [1, 0.5, 2]},
        "eight_schools": {"y": [28, 8, -3, 7, -1, 1, 18, 12], "s": [15, 10, 16, 11, 9, 11, 10, 18]},
        "gaussian_process": {
            "y": np.sin(grid) + 0.3 * rng.normal(size=12),
            "K": np.exp(-((grid[:, None] - grid) ** 2) / 2) + 1e-6 * eye(12),
            "a": 3,
            "b": 0.3,
        },
        "horseshoe": {"X": X, "y": y},
        "kalman_smoother": {
            "y": rng.normal(size=(15, 1)).cumsum(axis=0),
            "F": [[1, 0.5], [0, 0.9]],
            "H": [[1, 0]],
            "m": [0, 0],
            "P": eye(2),
            "Q": 0.2 * eye(2),
            "R": [[0.5]],
        },
        "kalman_update": {
            "y": [1],
            "H": [[1, 2]],
            "m": [0, 1],
            "P": [[2, 1], [1, 3]],
            "R": [[0.5]],
        },
        "lasso": {"X": X, "y": y, "r": 1, "d": 1},
        "lecture": {},
        "lda": {
            "d": np.repeat(np.arange(6), 20),
            "w": np.r_[rng.integers(0, 3, 60), rng.integers(3, 6, 60)],
            "K": 2,
            "V": 6,
            "D": 6,
            "alpha": 0.5,
            "eta": 0.5,
        },
        "mixture": {
            "y": np.r_[rng.normal(-3, 1, 30), rng.normal(4, 0.5, 50)],
            "alpha": [1, 1],
            "m0": 0,
            "v0": 25,
            "a": 2,
            "b": 1,
        },
        "normal_wishart": {"x": X[:, :3] + 1, "m0": [0, 0, 0], "W0": eye(3), "kappa": 1, "nu": 4},
        "probit": {"X": X, "y": 1 * (y > 0), "A": eye(4)},
        "pumps": {
            "k": [5, 1, 5, 14, 3, 19, 1, 1, 4, 22],
            "t": [94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5],
            "c": 0.1,
            "d": 1,
        },
        "rats": {
            "y": rng.normal(100, 10, (8, 1))
            + rng.normal(6, 1, (8, 1)) * times
            + rng.normal(size=(8, 5)),
            "x": times,
            "tau_0": 1e-6,
            "c": 1e-3,
            "d": 1e-3,
        },
        "regression": {"X": X, "y": y, "m0": np.zeros(4), "A": eye(4), "a": 2, "b": 1},
        "spike_and_slab": {"X": X, "y": y, "v0": 0.01, "v1": 4, "a": 1, "b": 1},
        "student_t": {"X": X, "y": y, "A": eye(4), "nu": 4, "a": 2, "b": 1},
    }


@pytest.fixture(scope="session")
def example(example_data):
    """An example model by name, with made-up data."""
    return lambda name: sd.model(EXAMPLES / f"{name}.model").given(**example_data[name])


@pytest.fixture(scope="session")
def lecture():
    return sd.Density("x^2 exp(-x y^2 - y^2 + 2y - 4x)", over="x > 0, y")


@pytest.fixture(scope="session")
def example_data():
    return made_up_data()
