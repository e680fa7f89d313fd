"""One self-contained HTML page: every step typeset as MathML and marked with its status."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape, unescape
from typing import TYPE_CHECKING
from xml.etree.ElementTree import tostring

from symderive.documents.output.wording import FLAGGED, details, summary

if TYPE_CHECKING:
    from symderive.documents.report import DocumentStep, Report

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.1rem; margin-top: 2.5rem; overflow-wrap: anywhere }
nav a { margin-right: .8em; white-space: nowrap; color: var(--mark) }
.step { display: grid; grid-template-columns: 7rem minmax(0, 1fr); gap: 0 1rem; margin: .4rem 0;
  padding: .5rem .8rem; border-left: 4px solid var(--mark);
  background: color-mix(in srgb, var(--mark) 7%, transparent) }
.step b { color: var(--mark); display: block }
.step p { margin: .2rem 0; overflow-wrap: anywhere }
.math { overflow: auto hidden; padding: .3rem 0; font-size: 1.1rem }
math { math-style: normal; white-space: nowrap }
.word { padding: 0 .17em }
code { font-size: .9rem }
small, .why { opacity: .75; font-size: .85rem }
.proved, .confirmed { --mark: #1a7f37 } .refuted { --mark: #d1242f } .suspect { --mark: #bc6c00 }
.given { --mark: #4776b8 } .undecided, .unread { --mark: #7d8590 }
"""
# Anything else, such as href or style, would let a document's text act on the page.
_ATTRIBUTES = frozenset(
    [
        "accent",
        "accentunder",
        "columnalign",
        "displaystyle",
        "fence",
        "form",
        "linethickness",
        "lspace",
        "mathvariant",
        "maxsize",
        "minsize",
        "movablelimits",
        "rspace",
        "scriptlevel",
        "separator",
        "stretchy",
        "width",
    ]
)


def typeset(latex: str, source: str) -> str:
    """MathML, or the source as text where the converter does not know the LaTeX."""
    from latex2mathml.converter import convert_to_element

    try:
        root = convert_to_element(latex)
    except Exception:  # the converter's errors have no common base
        return f"<code>{escape(source)}</code>"
    for element in root.iter():
        element.text = element.text and unescape(element.text)
        element.attrib = {k: v for k, v in element.attrib.items() if k in _ATTRIBUTES}
        if element.tag == "mi" and (element.text == ";" or len(element.text or "") > 1):
            element.set("class", "word")
    return tostring(root, encoding="unicode", short_empty_elements=False)


def _line(step: DocumentStep, report: Report) -> str:
    where = [step.path] * (step.path != report.path) + [f"cell {step.cell}"] * bool(step.cell)
    return escape(", ".join([*where, f"line {step.line}"]))


def _step(step: DocumentStep, report: Report, anchor: str) -> str:
    body = [f'<div class="math">{typeset(step.latex, step.source)}</div>']
    body += [f'<p class="why">{escape(step.reason)}</p>'] if step.reason else []
    body += [f"<p><small>{k}</small> <code>{escape(v)}</code></p>" for k, v in details(step)]
    body += [f'<div class="math">{typeset(step.repair, "")}</div>'] if step.repair else []
    return (
        f'<div class="step {step.status}" id="{anchor}">'
        f"<div><b>{step.status}</b><small>{_line(step, report)}</small></div>"
        f"<div>{''.join(body)}</div></div>"
    )


def _section(report: Report, number: int) -> str:
    anchored = [(f"step-{number}-{at}", step) for at, step in enumerate(report.steps)]
    links = (
        f'<a class="{step.status}" href="#{anchor}">{_line(step, report)}</a> '
        for anchor, step in anchored
        if step.status in FLAGGED
    )
    return "\n".join(
        [
            f"<h2>{escape(summary([report]))}</h2><nav>{''.join(links)}</nav>",
            *(f'<p class="why">{escape(note)}</p>' for note in report.notes),
            *(_step(step, report, anchor) for anchor, step in anchored),
        ]
    )


def as_page(reports: Sequence[Report]) -> str:
    overall = f"<p>{escape(summary(reports))}</p>" if len(reports) != 1 else ""
    sections = "\n".join(_section(report, number) for number, report in enumerate(reports))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Checked derivations</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>Checked derivations</h1>{overall}\n{sections}\n</body></html>\n"
    )
