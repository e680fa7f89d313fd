"""Every function that users can type, at one point, across points and across rows."""

import numpy as np
import pytest

import symderive as sd
from symderive.core.primitives import PRIMITIVES

VALUES = np.linspace(0.11, 0.93, 19)


def call(row, argument):
    argument = f"1 + {argument}" if row.name == "acosh" else argument
    return f"{row.name}({argument})" if row.arity == 1 else f"{row.name}(2, {argument})"


@pytest.mark.parametrize("start", range(0, len(PRIMITIVES), 6))
def test_primitives_agree_with_numpy(start):
    rows = PRIMITIVES[start : start + 6]
    alone = sd.Formula("[" + ", ".join(call(row, "t") for row in rows) + "]", over="t")
    summed = " + ".join(call(row, "t x[i]") for row in rows)
    over_rows = sd.Formula(f"sum_i({summed})", over="t").given(x=VALUES)
    kernel, expected = alone.compile(), alone.compile("numpy").value(VALUES[:, None])
    np.testing.assert_allclose(kernel.value(VALUES[:, None]), expected, rtol=1e-13)
    np.testing.assert_allclose(kernel.value(VALUES[:1]), expected[0], rtol=1e-13)
    found, expected = (over_rows.compile(on).gradient([1.0]) for on in ("native", "numpy"))
    np.testing.assert_allclose(found, expected, rtol=1e-11)
