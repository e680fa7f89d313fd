import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from symderive.core.errors import InputError
from symderive.documents.formats.blocks import Math
from symderive.documents.formats.reader import read_document


def saved(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def formulas(document):
    return [
        (block.kind, " ".join(part.text.split()), part.line)
        for block in document.blocks
        for part in block.parts
        if isinstance(part, Math)
    ]


def directives(document):
    return [block.parts[0] for block in document.blocks if block.kind == "directive"]


MARKDOWN = r"""---
title: "$no$"
header-includes: \newcommand{\half}{\frac12}
---
# On $a$
It costs $5 and $6, or \$7; `$no$` is code, but $ b $, \(c\), $`d`$ and $$e$$ are not.
$$
f
=
\half

    + 1
$$ {#eq-f}
<!-- symderive: assume x > 0 -->
<!-- $no$ -->
```python
print("$no$")
```
```math
g
```
```{math}
:label: h
h
```
> $$
> i
> $$

    $no$

\begin{align} j \end{align}
\[ k \]
````{note}
{math}`l`
````
"""


@pytest.mark.parametrize("text", [MARKDOWN, "\ufeff" + MARKDOWN.replace("\n", "\r\n")])
def test_markdown(tmp_path, text):
    document = read_document(saved(tmp_path / "notes.Rmd", text))
    assert formulas(document) == [
        ("heading", "a", 5),
        *(("prose", letter, 6) for letter in "bcde"),
        ("display", r"f = \frac12 + 1 \label{eq-f}", 7),
        ("display", "g", 20),
        ("display", r"h \label{h}", 24),
        ("display", "i", 26),
        ("display", r"\begin{align} j \end{align}", 32),
        ("display", "k", 33),
        ("prose", "l", 35),
    ]
    assert directives(document) == ["assume x > 0"]


TEX = r"""\documentclass{beamer} \input{macros} \title{$no$}
\newcommand{\be}{\begin{equation}} \newcommand{\ee}{\end{equation}}
\begin{document}
\begin{frame}[t]{On $a$}
50\% of $\m$ % $no$
\verb|$no$| \begin{verbatim} $no$ \end{verbatim} \iffalse $no$ \fi
\begin{align*} b % symderive: skip \end{align*}
\end{align*}
\be c \ee \[ d \]
\input{missing} \input{../outside} \input{main}
\end{frame}
\end{document} $no$
"""


def test_tex(tmp_path):
    saved(tmp_path / "outside.tex", "$o$")
    saved(tmp_path / "book" / "macros.tex", r"\def\m{\mu}")
    main = saved(tmp_path / "book" / "main.tex", TEX)
    document = read_document(main, root=main.parent)
    found = formulas(document)
    assert found[:2] == [("heading", "a", 4), ("prose", r"\mu", 5)]
    assert [(text[-1], line) for _, text, line in found[2:]] == [("}", 7), ("c", 9), ("d", 9)]
    assert directives(document) == [r"skip \end{align*}"]
    causes = ("not found", "lies outside", "inputs itself")
    assert all(cause in note for cause, note in zip(causes, document.notes, strict=True))
    assert ("prose", "o", 1) in formulas(read_document(main, root=tmp_path))


def test_notebook_cells_share_macros(tmp_path):
    cells = [("markdown", [r"$\def\m{\mu}$"]), ("code", "'$no$'"), ("markdown", ["a\n", r"$$\m$$"])]
    notebook = {"cells": [{"cell_type": kind, "source": source} for kind, source in cells]}
    document = read_document(saved(tmp_path / "a.ipynb", json.dumps(notebook)))
    assert formulas(document) == [("display", r"\mu", 2)]
    assert document.blocks[-1].cell == 3


@pytest.mark.parametrize(("name", "text"), [("a.ipynb", "{"), ("a.ipynb", "[]"), ("a.pdf", "")])
def test_unreadable_files_are_named(tmp_path, name, text):
    with pytest.raises(InputError, match=name):
        read_document(saved(tmp_path / name, text))


PIECES = r"$ $$ ` ``` \[ \] \( # > { } % <!-- --> \def \a \input \section \begin{align} \end{align}"


@given(st.lists(st.sampled_from([*PIECES.split(), "x", "\n", "    ", " "])).map("".join))
def test_any_text_is_read(tmp_path_factory, text):
    for name in ("any.md", "any.tex"):
        document = read_document(saved(tmp_path_factory.getbasetemp() / name, text))
        assert all(1 <= line <= text.count("\n") + 1 for _, _, line in formulas(document))
