"""Past a stated limit the refusal is quick and small, shown under caps on time and memory."""

import subprocess
import sys

import pytest

pytest.importorskip("resource")

SCRIPT = r"""
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import symderive as sd
for attempt in [
    lambda: sd.Formula("9^9^9^9"),
    lambda: sd.Formula("1e999999999 x"),
    lambda: sd.Formula("binomial(10^9, 10^8)"),
    lambda: sd.Formula("(" * 5000 + "x" + ")" * 5000),
    lambda: sd.Formula("x + " * 300_000 + "x"),
    lambda: sd.Formula("exp(x)").taylor(order=10**6),
    lambda: sd.Formula("(x + y + z + w)^200").taylor(order=90),
    lambda: sd.Formula("Sum(x^k, (k, 0, 10^12))").compile(),
    lambda: sd.Density("x^(10^9) exp(-x)", "x > 0").integrate("x"),
    lambda: sd.Density("exp(-x^2)", "x").sample(10**12),
]:
    try:
        attempt()
    except sd.LimitError:
        print("refused")
    else:
        print("accepted")
print(*(step.status for step in sd.check_document(sys.argv[1]).steps))
"""


def test_what_is_too_large_is_refused(tmp_path):
    page = tmp_path / "macros.tex"
    page.write_text(r"\def\a{\a\a} \[ \a = 1 \] \[ 9^{9^{9^9}} = 1 \] \[ 1 + 1 = 2 \]")
    command = [sys.executable, "-c", SCRIPT, page]
    *refusals, statuses = subprocess.check_output(command, text=True).splitlines()
    assert refusals == ["refused"] * 10
    assert statuses == "unread undecided proved"
