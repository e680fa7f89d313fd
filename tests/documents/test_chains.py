"""Roles, scopes and blame, each on a page of a few lines."""

import json

import pytest

import symderive as sd

HOLDS = {"proved", "confirmed"}


@pytest.fixture
def check(tmp_path):
    def run(*blocks, name="page.md"):
        path = tmp_path / name
        path.write_text("\n\n".join(blocks), encoding="utf-8")
        return sd.check_document(path)

    return run


def statuses(report):
    return ["holds" if step.status in HOLDS else step.status for step in report.steps]


def test_a_definition_is_given_and_then_used(check):
    report = check("Let $r = a - b$.", "$$s = a^2 - 2ab + b^2 = r^2$$")
    assert statuses(report) == ["given", "given", "holds"]
    assert "line 1" in report.steps[-1].reason


def test_a_definition_may_follow_its_use(check):
    report = check("$$s = a^2 - 2ab + b^2 = r^2 + 0$$", "where $r = a - b$.")
    assert statuses(report)[1] == "holds"


def test_an_undefined_name_leaves_a_step_undecided(check):
    (_, step) = check("$$s = a^2 + b^2 = r^2 + 2 a b$$", "Here $r$ is the gap.").steps
    assert step.status == "undecided"
    assert " r " in step.reason


def test_the_nearest_definition_shadows(check):
    report = check("Let $f(x) = x^3$.", "Now let $f(x) = x^4$.", "# Slope", "$$f'(x) = 4x^3$$")
    assert statuses(report)[-1] == "holds"


def test_a_function_from_another_section_excuses_no_general_claim(check):
    limit = r"$$f'(x) = \lim_{h \to 0} \frac{f(x + h) - f(x - h)}{h}$$"
    report = check("# One", "Let $f(x) = 0 x + c$.", "# Two", limit)
    assert statuses(report)[-1] == "refuted"


def test_only_the_first_bad_link_is_blamed(check):
    report = check(r"$$q = (u + v)^2 \\ = u^2 + uv + v^2 \\ = v^2 + 2uv + u^2$$")
    assert statuses(report) == ["given", "refuted", "undecided"]
    assert report.refuted[0].repair.replace(" ", "") == "u^2+2uv+v^2"


def test_a_chain_resumes_after_an_aside(check):
    report = check(
        r"$$g = e^{t^2 + 2t} = e^{t^2} e^{2t}$$",
        "Complete the square:",
        "$$t^2 + 2t = (t + 1)^2 - 1$$",
        "$$= e^{(t + 1)^2} / e$$",
    )
    assert statuses(report) == ["given", "holds", "holds", "holds"]


@pytest.mark.parametrize(("solved", "status"), [("-", "holds"), ("+", "refuted")])
def test_a_rewrite_must_keep_the_solutions(check, solved, status):
    report = check(rf"$$a z + b = c \Rightarrow z = \frac{{c {solved} b}}{{a}}$$")
    assert statuses(report) == ["given", status]


def test_a_suspect_step_names_what_would_rescue_it(check):
    (_, step) = check(
        r"Let $A$ be an $n \times n$ matrix.", r"$$g = \nabla_z (z^\top A z) = 2 A z$$"
    ).steps
    assert step.status == "suspect"
    assert "A is symmetric" in step.reason


@pytest.mark.parametrize(
    ("directive", "step"),
    [
        ("assume A symmetric", r"g = u^\top A^\top w = u^\top A w"),
        ("assume theta < 0", r"g = \sqrt{\theta^2} = -\theta + 0"),
        ("assume u + w = 1", "g = u^2 + u w + 1 = u + 1"),
        ("assume X, Y independent", "g = E[X Y] + 1 = E[X] E[Y] + 1"),
        ("define r = a - b", "g = a^2 - b^2 = r (a + b)"),
    ],
)
def test_a_directive_supplies_what_a_step_needs(check, directive, step):
    assert statuses(check(f"$${step}$$"))[-1] != "holds"
    assert statuses(check(f"<!-- symderive: {directive} -->", f"$${step}$$")) == ["given", "holds"]


def test_skip_covers_the_next_formula_only(check):
    report = check("% symderive: skip", r"\[ 2 + 2 = 5 \]", r"\[ 2 + 3 = 6 \]", name="page.tex")
    assert statuses(report) == ["given", "refuted"]


def test_a_directive_that_is_not_understood_is_noted(check):
    (note,) = check("<!-- symderive: presume x > 0 -->", "$$x = 1$$").notes
    assert "page.md:1" in note
    assert "assume" in note


def test_an_unreadable_side_spoils_only_its_own_steps(check):
    report = check(r"$$y = x + ? = 2x = x + x$$")
    assert statuses(report) == ["unread", "unread", "holds"]


def test_a_repair_keeps_the_authors_macros(check):
    report = check(
        r"\newcommand{\m}{\hat{\mu}}", r"\[ s = (\m + 1)^2 = \m^2 - 2\m + 1 \]", name="a.tex"
    )
    assert report.refuted[0].repair == r"\m^2 + 2\m + 1"


def test_a_notebook_step_knows_its_cell(check):
    cells = [
        {"cell_type": "markdown", "source": ["Let $h(t) = t \\log t$."]},
        {"cell_type": "code", "source": ["x = 1"]},
        {"cell_type": "markdown", "source": ["Then\n", "\n", "$$h'(t) = \\log t - 1$$"]},
    ]
    (step,) = check(json.dumps({"cells": cells}), name="page.ipynb").refuted
    assert (step.cell, step.line) == (3, 3)


@pytest.mark.parametrize(
    ("step", "status"),
    [
        (r"\nabla E = (2 s t, s^2 + 3)^\top", "holds"),
        (r"\nabla E = \begin{pmatrix} 2 s t \\ s^2 - 3 \end{pmatrix}", "refuted"),
        (r"\nabla^2 E = \begin{bmatrix} 2t & 2s \\ 2s & 0 \end{bmatrix}", "holds"),
        (r"\nabla^2 E = \begin{bmatrix} 2t & 2s \\ s & 0 \end{bmatrix}", "refuted"),
        (r"E_{st} = 2s", "holds"),
    ],
)
def test_derivatives_take_their_variables_from_the_definition(check, step, status):
    assert statuses(check("$$E(s, t) = s^2 t + 3t$$", f"$${step}$$")) == ["given", status]


@pytest.mark.parametrize(
    "chain",
    [
        r"q = (\hat{b} + c + d)^2 x = (\hat{b}^2 + 2 b (c + d) + (c + d)^2) x",
        r"q = \sum_{i=1}^n (x_i - \bar{x})^2 = (n - 1) s_x",
    ],
    ids=["a lost hat", "a standard meaning"],
)
def test_a_one_sided_name_can_be_the_slip(check, chain):
    assert statuses(check(f"$${chain}$$")) == ["given", "refuted"]
