import numpy as np
import pytest

import symderive as sd
from symderive.inference.sampling.draws import Draws
from symderive.inference.sampling.plan import Plan, Update
from symderive.plots.draws import corner, trace

pytest.importorskip("matplotlib").use("Agg")


@pytest.fixture
def draws():
    rng = np.random.default_rng(0)
    arrays = {
        "b": rng.normal(size=(2, 50, 30)),
        "k": rng.poisson(2, (2, 50)),
        "c": np.ones((2, 50)),
    }
    labels = {"b": [[f"${n}$^" for n in range(30)]], "k": [], "c": []}
    plan = Plan(dict.fromkeys(arrays, Update("nuts", "")))
    return Draws(arrays, labels, plan, 0, diverging=arrays["k"] > 4)


def test_a_trace_shows_each_chain_and_marks_divergences(draws):
    figure = trace(draws, ["k", "c", "b[$1$^]"])
    figure.canvas.draw()
    first, second, ticks = figure.axes[0].lines
    assert np.array_equal([first.get_ydata(), second.get_ydata()], draws["k"])
    assert len(ticks.get_xdata()) == draws.divergences > 0


def test_a_corner_plots_each_pair_below_the_diagonal(draws):
    figure = corner(draws, ["k", "b[$0$^]"])
    figure.canvas.draw()
    assert len(figure.axes) == 3
    assert np.array_equal(figure.axes[1].lines[0].get_ydata(), draws["b"][..., 0].ravel())


def test_a_plot_of_too_many_entries_is_cut_short_or_refused(draws):
    assert len(trace(draws).axes) == 16
    with pytest.raises(sd.InputError, match="these are 30"):
        corner(draws, "b")
