import numpy as np
import pytest

import symderive as sd
from symderive.codegen.kernel import compile_kernel
from symderive.inference.transforms import FreeSpace

LOWER = [0, 3, 4, 6, 7, 8]


@pytest.mark.parametrize(
    ("log", "over", "independent"),
    [
        ("x + y + z", "x > 1, y < -2, -1 < z < 3", [0, 1, 2]),
        ("x + y + z", "0 < x < y, 1 < y < 2, z > x y", [0, 1, 2]),
        ("sum_k(b[k]) + s", "s > 0, b[k in 0..1] > s", [0, 1, 2]),
        ("p[0, 1]", "p[j in 0..1, k in 0..2] in simplex", [0, 1, 3, 4]),
        ("tr(S)", "S[n in 0..2, n] positive definite", LOWER),
        ("S[0, 1]", "S[n in 0..2, n] symmetric", LOWER),
    ],
)
def test_the_maps_invert_and_the_log_jacobian_is_their_volume(log, over, independent):
    density = sd.Density(log=log, over=over)
    space = FreeSpace(density.joint, "numpy")
    u = np.random.default_rng(0).normal(size=(4, len(independent)))
    x = space.to_declared(u)
    assert space.to_free(x) == pytest.approx(u)
    slopes = sd.numeric.jacobian(space.to_declared, u[0]).value
    assert space.jacobian(u[0]) == pytest.approx(slopes, abs=1e-9)
    plain, weighted = (compile_kernel(space.joint(each).log, "numpy") for each in (False, True))
    assert plain(u) == pytest.approx(density.log.compile("numpy")(x))
    volume = np.linalg.slogdet(slopes[independent])[1]
    assert weighted(u[0]) - plain(u[0]) == pytest.approx(volume, abs=1e-9)


def test_points_outside_the_support_have_no_coordinates():
    space = FreeSpace(sd.Density("x y", over="0 < x < y, y > 0").joint, "numpy")
    assert np.isfinite(space.to_free(np.array([[1.0, 2], [2, 1]]))).all(axis=1).tolist() == [
        True,
        False,
    ]


def test_a_count_is_refused():
    with pytest.raises(sd.Unsupported, match="whole values"):
        FreeSpace(sd.Density("k x", over="k in 0..3, x").joint)
