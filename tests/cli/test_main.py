import json
import subprocess
import sys
from pathlib import Path

import pytest

from symderive.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples"
LECTURE, NOTES = str(EXAMPLES / "lecture.model"), str(EXAMPLES / "notes-with-mistakes.md")


@pytest.fixture
def run(capsys):
    def call(*arguments):
        status = main([str(each) for each in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def line(tmp_path):
    (tmp_path / "line.model").write_text("over b\ny[i] ~ Normal(b x[i], sd=s)")
    (tmp_path / "line.csv").write_text("X;Y\n1;2,5\n2;5\n")
    return tmp_path / "line.model", "--data", tmp_path / "line.csv", "--set", "s=0.5"


def test_derive_gives_the_usual_results(run):
    status, out, _ = run("derive", LECTURE)
    assert status == 0
    assert "Gamma(shape=3, rate=y**2 + 4)" in out
    assert "2*exp(2*y - y**2)/(y**2 + 4)**3" in out


def test_derive_gives_steps_and_verdicts_as_json(run):
    _, out, _ = run("derive", LECTURE, "--marginal", "x", "--steps", "--verify", "--format", "json")
    (record,) = json.loads(out).values()
    assert record["verdict"]["status"] in ("proved", "confirmed")
    assert any("square" in step["reason"] for step in record["steps"])


def test_a_formula_may_start_with_a_minus(run):
    assert "variance=1/2" in run("derive", "-x^2", "--log", "--over", "x")[1]


def test_generated_code_runs(run):
    module = {}
    exec(run("code", LECTURE)[1], module)
    assert module["gradient"](1, 0).tolist() == [-2, 2]


def test_fit_reads_data_and_values(run, line):
    found = json.loads(run("fit", *line, "--format", "json")[1])
    assert (found["mode"]["b"], found["sd"]["b"]) == pytest.approx((2.5, 0.5 / 5**0.5))


def test_sample_repeats_with_a_seed(run, line):
    first, second = (run("sample", *line, "--seed", 3, "--format", "json") for _ in range(2))
    assert first[0] == 0
    assert json.loads(first[1]) == json.loads(second[1])


def test_audit_names_the_rule(run):
    status, out, _ = run("audit", LECTURE, "--at", "x=1, y=0.5")
    assert status == 0
    assert "ε^(2/3)" in out


def test_check_exits_1_only_for_a_refutation(run, tmp_path):
    (tmp_path / "right.md").write_text("$$(a + b)^2 = a^2 + 2ab + b^2$$")
    assert run("check", tmp_path)[0] == 0
    status, out, _ = run("check", NOTES, tmp_path, "--format", "json")
    assert status == 1
    assert len(json.loads(out)["reports"]) == 2


def test_processes_give_the_same_findings(run, tmp_path):
    (tmp_path / "wrong.tex").write_text(r"\[ (a + b)^2 = a^2 + ab + b^2 \]")
    assert run("check", NOTES, tmp_path, "-j", 2) == run("check", NOTES, tmp_path, "-j", 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["derive", "x^2 +* 1", "--over", "x"], "^"),
        (["derive", "exb(x)", "--over", "x"], "Did you mean exp?"),
        (["derive", "x", "--over", "2 < x < 1"], "empty"),
        (["derive", "x^2"], "--over"),
        (["derive", "absent.model"], "absent.model: No such file"),
        (["derive", "1/x", "--over", "x > 0", "--integrate", "x"], "diverges"),
        (["derive", LECTURE, "--conditional", "z"], "z is not one of the variables"),
        (["code", "9^9^9^9 x", "--over", "x"], "digits"),
        (["fit", LECTURE, "--start", "x"], "sets no number"),
        (["fit", "exp(-a x^2)", "--over", "x", "--data", "absent.csv"], "absent.csv: No such"),
        (["sample", "exp(-x y)", "--over", "x > 0, y > 0"], "improper"),
        (["audit", LECTURE, "--at", "x=1"], "y"),
        (["check", "absent.md"], "absent.md"),
        (["check", NOTES, "-o", NOTES], "one of the inputs"),
    ],
)
def test_bad_input_gives_status_2_and_a_message(run, arguments, cause):
    status, out, error = run(*arguments)
    assert (status, out) == (2, "")
    assert cause in error


def test_a_failed_run_leaves_the_output_file_alone(run, tmp_path):
    kept = tmp_path / "kept.py"
    kept.write_text("old")
    assert run("code", "exb(x)", "--over", "x", "-o", kept)[0] == 2
    assert kept.read_text() == "old"


def test_help_loads_nothing_heavy():
    script = "import sys, symderive.cli.main; print({'sympy', 'numpy', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
