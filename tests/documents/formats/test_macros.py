import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symderive.core.errors import Span
from symderive.documents.formats.macros import Macros
from symderive.notation.parser import parse


@pytest.mark.parametrize(
    ("source", "meaning"),
    [
        (r"\newcommand{\sq}[2][2]{{#2}^{#1}} \sq{a} + \sq[3]b", "a^2 + b^3"),
        (r"\newcommand\x{a} \providecommand{\x}{b} \x \renewcommand{\x}{c} \x", "ac"),
        (r"\def\p#1#2{\alpha#1#2y} \p x\beta", r"\alpha x \beta y"),
        (r"\def\ab{ab} x^\ab + \frac\ab\ab", r"x^{ab} + \frac{ab}{ab}"),
        (r"\let\old\phi \def\phi{2\old} \phi", r"2\phi"),
        (r"\DeclareMathOperator*{\trc}{tr} \trc(A)", r"\mathrm{tr}(A)"),
        (r"\DeclarePairedDelimiter\size{\lvert}{\rvert} \size*{x}", "|x|"),
        (r"\def\v#1{\hat{#1}} \def\w{\v} \w{x}", r"\hat x"),
    ],
)
def test_expansion(source, meaning):
    assert parse(Macros().expand(source, 1).text, "latex") == parse(meaning, "latex")


def test_spans_lead_back_to_the_authors_source():
    math = Macros().expand("\\def\\m{\\mathbf{m}}a + \\m^2\n= b", 7)
    start = math.text.index(r"\mathbf")
    assert math.written(Span(start, math.text.index("\n"))) == r"\m^2"
    assert math.line_at(math.text.index("=")) == 8


@pytest.mark.parametrize("source", [r"\def\a{\a\a} \a", r"\def\a#1{\a{#1#1}} \a x"])
def test_runaway_macros_are_stopped(source):
    macros = Macros()
    assert "calls itself" in macros.expand(source, 1).problem
    assert macros.expand("x", 1).problem == ""


PIECES = r"\def \let \newcommand \DeclareMathOperator \a \b { } [ ] [1] [2] #1 #2 # x ^ = %"


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=16).map("".join))
def test_any_source_maps_back_into_itself(source):
    math = Macros().expand(source, 1)
    assert all(0 <= end <= len(source) for end in math.source_span(Span(0, len(math.text))))
