from html.parser import HTMLParser

from symderive.documents.output.page import as_page
from symderive.documents.output.text import as_annotations, as_text
from symderive.documents.report import Counterexample, DocumentStep, Report

WRONG = DocumentStep(
    "a,b.md",
    7,
    8,
    "refuted",
    "x^2 =\n 2x",
    "x^2 = 2x",
    "x^2 = 2*x",
    "the sides differ",
    Counterexample((("x", "1"),), "1", "2"),
    "x x",
)
OPEN = DocumentStep("a,b.md", 9, 9, "undecided", "f = g", "f = g", reason="f is not defined")
REPORT = Report("a,b.md", (WRONG, OPEN))


def test_text_shows_place_step_reading_witness_and_repair():
    assert as_text([REPORT]).splitlines() == [
        "a,b.md:7: refuted: the sides differ",
        "  | x^2 =",
        "  | 2x",
        "  read as: x^2 = 2*x",
        "  witness: at x = 1: left 1, right 2",
        "  repair:  x x   (rechecked)",
        "",
        "a,b.md: 2 steps: 1 refuted, 1 undecided.",
    ]


def test_reasons_come_on_request():
    assert "a,b.md:9: undecided: f is not defined" in as_text([REPORT], reasons=True)


def test_an_annotation_is_one_escaped_line():
    annotation, _ = as_annotations([REPORT]).splitlines()
    assert annotation.startswith("::error file=a%2Cb.md,line=7,endLine=8,title=")


def test_a_document_s_text_stays_text_on_the_page():
    text = r"\text{<script>x</script>} \href{http://example.invalid}{y} \style{color:red}{z}"
    step = DocumentStep("<img>", 1, 1, "refuted", text, text, text, text, None, text)
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.feed(as_page([Report("<img>", (step, WRONG), (text,))]).partition("<body>")[2])
    assert "msup" in tags
    assert not {"script", "img", "style", "src"} & set(tags)
    assert tags.count("href") == 2  # the links to the two steps
