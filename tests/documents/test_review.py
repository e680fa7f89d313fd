"""Whole documents: notes with marked mistakes, and random derivations with one planted."""

import pickle
import tempfile
from pathlib import Path

import pytest
import sympy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import symderive as sd

NOTES = sorted((Path(__file__).parent / "notes").iterdir())
EXAMPLE = Path(__file__).parents[2] / "examples" / "notes-with-mistakes.md"


@pytest.mark.parametrize("path", NOTES, ids=lambda path: path.name)
def test_exactly_the_lines_marked_wrong_are_refuted(path):
    lines = enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
    marked = {number for number, line in lines if line.endswith(("% wrong", "wrong -->"))}
    assert {step.line for step in sd.check_document(path).refuted} == marked


def test_the_example_holds_once_its_repairs_are_made(tmp_path):
    report = sd.check_document(EXAMPLE)
    assert pickle.loads(pickle.dumps(report)) == report == sd.check_document(EXAMPLE)
    text = EXAMPLE.read_text(encoding="utf-8")
    assert len(report.refuted) == 3
    for step in report.refuted:
        assert step.witness.left != step.witness.right
        sign = r"\propto" if r"\propto" in step.source else "="
        text = text.replace(step.source, f"{step.source.rpartition(sign)[0]}{sign} {step.repair}")
    mended = tmp_path / "mended.md"
    mended.write_text(text, encoding="utf-8")
    counts = sd.check_document(mended).counts
    assert counts["refuted"] == counts["suspect"] == counts["undecided"] == 0


LAYOUTS = {
    "aligned.md": ("$$\n\\begin{{aligned}} {} &= {}", " \\\\\n&= {}", "\n\\end{aligned}\n$$"),
    "displays.md": ("$${} = {}$$", "\n\nand so\n\n$$= {}$$", ""),
    "align.tex": ("\\begin{{align*}} {} = & {}", " \\\\\n= & \\; {}", ".\n\\end{align*}"),
    "eqnarray.tex": (
        "\\begin{{eqnarray}} {} &=& {}",
        " \\nonumber \\\\\n&=& {}",
        "\\end{eqnarray}",
    ),
}
STYLES = st.fixed_dictionaries(
    {
        "mul_symbol": st.sampled_from([None, "dot", "times", "\\,"]),
        "fold_short_frac": st.booleans(),
        "ln_notation": st.booleans(),
        "order": st.sampled_from([None, "rev-lex"]),
    }
)
SPELLINGS = st.sampled_from([("\\frac", "\\dfrac"), ("\\left(", "\\left( "), ("^{2}", "^2")])
COEFFICIENTS = st.integers(-5, 5).filter(bool)


@st.composite
def derivations(draw):
    """Four forms of one expression, each made from the last by SymPy."""
    names = draw(st.permutations(["x", "y", "t", "mu", "alpha", "s", "theta_0"]))
    x, y = sympy.symbols(names[:2])
    a, b, c, d = (draw(COEFFICIENTS) for _ in range(4))
    outer = draw(st.sampled_from([1, sympy.exp(-x * y), 1 / (x**2 + 1), sympy.log(y**2 + 2)]))
    polynomial = (a * x + b * y) ** 2 + (x + c) * (y + d)
    forms = [polynomial, sympy.expand(polynomial)]
    forms += [sympy.collect(forms[1], x), sympy.horner(forms[1], y)]
    assume(forms[1].free_symbols == {x, y})
    return forms, outer


def checked(forms, outer, layout, style, spelling):
    first, *others = (sympy.latex(form * outer, **style).replace(*spelling) for form in forms)
    opening, row, closing = LAYOUTS[layout]
    text = opening.format("Q", first) + "".join(map(row.format, others)) + closing
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, layout)
        path.write_text(f"We compute\n\n{text}\n", encoding="utf-8")
        return [step.status for step in sd.check_document(path).steps]


@given(derivations(), st.sampled_from(sorted(LAYOUTS)), STYLES, SPELLINGS)
def test_a_true_derivation_holds(derivation, layout, style, spelling):
    first, *later = checked(*derivation, layout, style, spelling)
    assert first == "given"
    assert len(later) == 3
    assert set(later) <= {"proved", "confirmed"}


@settings(max_examples=20)
@given(derivations(), st.sampled_from(sorted(LAYOUTS)), STYLES, SPELLINGS, st.data())
def test_a_planted_mistake_is_blamed_on_its_own_step(derivation, layout, style, spelling, data):
    forms, outer = derivation
    at = data.draw(st.integers(1, 3))
    term = data.draw(st.sampled_from(sympy.Add.make_args(forms[at])))
    forms[at] += term * data.draw(st.sampled_from([-2, 1]))
    statuses = checked(forms, outer, layout, style, spelling)
    assert [number for number, status in enumerate(statuses) if status == "refuted"] == [at]
