import numpy as np
import pytest
from scipy import stats

import symderive as sd

pytest.importorskip("matplotlib").use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pytest.importorskip("matplotlib.pyplot").close("all")


def test_the_exact_marginal_is_drawn_beside_the_gaussian():
    fit = sd.Density("x^4 exp(-2x - (y - x)^2)", over="x > 0, y").laplace()
    exact, gaussian = sd.plots.marginals(fit).axes[0].lines[:2]
    x, density = exact.get_data()
    assert density == pytest.approx(stats.gamma(5, scale=0.5).pdf(x), abs=2e-3)
    assert gaussian.get_ydata() == pytest.approx(stats.norm(2, 1).pdf(gaussian.get_xdata()))


def test_contours_carry_the_ellipse_and_its_axes():
    fit = sd.Density("x^4 exp(-2x - (y - x)^2 - z^2)", over="x > 0, y, z").laplace()
    (ax,) = sd.plots.contours(fit, "y", "x", probability=0.5).axes
    assert ax.lines[1].get_xydata() == pytest.approx(fit.ellipse("y", "x", 0.5).points())
    major, minor = (np.diff(line.get_xydata(), axis=0)[0] for line in ax.lines[2:4])
    assert major @ minor == pytest.approx(0, abs=1e-9) and ax.get_xlabel() == "y"


def test_the_audit_marks_two_thirds_on_each_formula():
    audit = sd.audit("exp(x)", at=1, dtype="float32")
    levels = [ax.lines[3].get_ydata()[0] for ax in sd.plots.audit(audit).axes]
    assert levels == pytest.approx([2.0 ** (-23 * 2 / 3)] * 3)
