"""The ways that symbols and functions are spelled, in plain text and in LaTeX."""

from __future__ import annotations

from symderive.core.names import GREEK
from symderive.core.primitives import lookup


def _table(rows: dict[str, str]) -> dict[str, str]:
    return {spelling: meant for meant, spellings in rows.items() for spelling in spellings.split()}


# The first command of each row is the one that the printer uses.
_RELATIONS = {
    "=": "= ==",
    ":=": r":= ≔ ≜ ≝ \coloneqq \coloneq \triangleq \defeq \doteq",
    "=:": r"=: ≕ \eqqcolon",
    "≡": r"\equiv",
    "∝": r"\propto \varpropto",
    "≈": r"\approx ≃ ≅ \simeq \cong \approxeq \thickapprox \lessapprox \gtrapprox",
    "∼": r"\sim \thicksim",
    "<": r"< \lt",
    ">": r"> \gt",
    "≤": r"\leq <= ⩽ ≦ \le \leqslant \leqq",
    "≥": r"\geq >= ⩾ ≧ \ge \geqslant \geqq",
    "≪": r"\ll \lesssim",
    "≫": r"\gg \gtrsim",
    "≠": r"\neq \ne",
    "∈": r"\in",
    "∉": r"\notin",
    "⊂": r"\subset ⊆ \subseteq",
    "→": r"\to -> \rightarrow \longrightarrow \mapsto \uparrow \downarrow \searrow \nearrow",
    "←": r"\leftarrow \gets \longleftarrow",
    "⊥": r"\perp ⫫ \bot \indep \Perp",
    "≻": r"\succ",
    "⪰": r"\succeq \succcurlyeq",
    "≺": r"\prec",
    "⪯": r"\preceq \preccurlyeq",
}
_MARKS = {
    "+": "+",
    "-": "- − – ‐",
    "±": r"\pm",
    "∓": r"\mp",
    "*": r"\cdot * · ⋅ ∗ \ast \star \cdotp \centerdot",
    "×": r"\times",
    "/": r"/ ÷ ∕ ⁄ \div",
    "@": "@",
    "⊗": r"\otimes",
    "⊙": r"\odot",
    "∘": r"\circ",
    "∩": r"\cap",
    "∪": r"\cup",
    "∖": r"\setminus \backslash",
    "'": r"' ′ ’ \prime",
    "|": r"| \vert \lvert \rvert",
    "‖": r"\| ∥ \Vert \lVert \rVert \parallel",
    "mid": r"\mid ∣ \given",
    "dots": r"\dots ... … ⋯ \ldots \cdots \vdots \ddots \hdots \dotsc \dotsb \dotsm",
    "∂": r"\partial",
    "∇": r"\nabla",
    "top": r"\top ⊤ \intercal \T \transpose",
    "dagger": r"\dagger †",
    "and": r"\land ∧ \wedge",
    "or": r"\lor ∨ \vee",
    "not": r"\neg ¬ \lnot",
    "%": r"\%",
    ":": r": \colon",
    **{mark: mark for mark in ("!", ",", ";", ".", "^", "_")},
}
_OPENING = {"(": "(", "[": r"[ \lbrack", r"\{": r"\{ \lbrace", "⟨": r"\langle 〈"}
_OPENING |= {"⌊": r"\lfloor", "⌈": r"\lceil"}
_CLOSING = {")": ")", "]": r"] \rbrack", r"\}": r"\} \rbrace", "⟩": r"\rangle 〉"}
_CLOSING |= {"⌋": r"\rfloor", "⌉": r"\rceil"}
_REDUCTIONS = {
    "sum": r"\sum ∑",
    "prod": r"\prod ∏",
    "union": r"\bigcup",
    "intersection": r"\bigcap",
}
_INTEGRALS = {"∫": r"\int \oint", "∬": r"\iint", "∭": r"\iiint"}
_CONNECTIVES = {
    "⇒": r"\Rightarrow ⟹ ∴ \implies \Longrightarrow \therefore \leadsto",
    "⇔": r"\Leftrightarrow ⟺ \iff \Longleftrightarrow \leftrightarrow",
    "⇐": r"\Leftarrow \impliedby \Longleftarrow \because",
    "∀": r"\forall",
    "∃": r"\exists",
}
_CONSTANTS = {"oo": r"\infty ∞", "•": r"\bullet", "∅": r"\emptyset \varnothing"}
_CONSTANTS |= {"ell": r"\ell", "hbar": r"\hbar"}

_KINDS = {
    "sign": _RELATIONS,
    "open": _OPENING,
    "close": _CLOSING,
    "reduction": _REDUCTIONS,
    "integral": _INTEGRALS,
    "connective": _CONNECTIVES,
    "name": _CONSTANTS,
    "": _MARKS,
}

#: The kind and text of the token that each symbol or command stands for.
SYMBOLS = {
    spelling: (kind or meant, meant)
    for kind, rows in _KINDS.items()
    for meant, spellings in rows.items()
    for spelling in (*spellings.split(), *([] if meant.isascii() else [meant]))
}
LATEX = {meant: row.split()[0] for rows in _KINDS.values() for meant, row in rows.items()}

CLOSER = dict(zip(_OPENING, _CLOSING, strict=True)) | {"{": "}", "|": "|", "‖": "‖", ".": "|"}
PRODUCT_OPERATORS = frozenset("*×@⊗⊙∘∩∪∖")
TERM_SIGNS = frozenset("+-±∓")

ACCENTS = _table(
    {
        "hat": "hat widehat",
        "bar": "bar overline widebar",
        "tilde": "tilde widetilde",
        "vec": "vec Vec overrightarrow",
        "check": "check widecheck",
        **{accent: accent for accent in ("dot", "ddot", "breve", "underline")},
    }
)
FONTS = _table(
    {
        "bold": "mathbf boldsymbol bm pmb mathbfit symbf bold bf mat Mat",
        "cal": "mathcal mathscr cal",
        "bb": "mathbb mathds mathbbm Bbb",
        "frak": "mathfrak",
        "rm": "mathrm operatorname mathsf mathtt mathit mathup rm sf tt it",
    }
)

#: Functions beyond the primitives, which a Call may name, with their numbers of arguments.
OPERATORS = dict.fromkeys(("det", "tr", "inv", "diag", "rank", "vec", "logdet", "indicator"), 1)
OPERATORS |= {"solve": 2, "O": 1, "o": 1}
_OPERATOR_ALIASES = _table({"tr": "Tr trace Trace", "det": "Det", "diag": "Diag", "rank": "rk"})

EXTREMA = frozenset(("max", "min", "argmax", "argmin", "sup", "inf"))
MOMENTS = frozenset(("Var", "var", "Cov", "cov", "Corr", "corr", "Pr"))

#: Functions that are written without brackets too, as in `sin x`.
BRACKETLESS = frozenset(
    ("exp", "log", "log2", "log10", "sqrt", "det", "tr", "rank", "sign", "erf", "erfc", "logit")
) | {
    f"{arc}{name}{kind}"
    for arc in ("", "a")
    for name in ("sin", "cos", "tan", "cot", "sec", "csc")
    for kind in ("", "h")
}


def function_named(spelling: str) -> tuple[str, int | None] | None:
    """The name and the number of arguments of a known function."""
    if row := lookup(spelling):
        return row.name, row.arity
    name = _OPERATOR_ALIASES.get(spelling, spelling)
    return (name, OPERATORS[name]) if name in OPERATORS else None


def is_letter(name: str) -> bool:
    return name in GREEK or name == "ell" or (len(name) == 1 and name.isalpha())
