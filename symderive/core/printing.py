"""Our expressions as plain SymPy, as text and as LaTeX."""

from __future__ import annotations

import sympy
from sympy import Basic

from symderive.core.arrays import Element, Indicator, Prod, Total, parts
from symderive.core.scope import Scope


def to_plain(expr: Basic) -> Basic:
    """What users get as ``.expr``: SymPy's own classes, and symbols with no assumptions."""
    plain: dict[Basic, Basic] = {}
    for part in parts(expr):
        args = [plain[arg] for arg in part.args]
        if part.is_Symbol:
            plain[part] = sympy.Symbol(part.name)
        elif isinstance(part, Element):
            plain[part] = sympy.IndexedBase(args[0])[tuple(args[1:])]
        elif isinstance(part, Total | Prod):
            kind = sympy.Sum if isinstance(part, Total) else sympy.Product
            plain[part] = kind(args[0], tuple(args[1:]))
        elif isinstance(part, Indicator):
            plain[part] = sympy.Piecewise((1, args[0]), (0, True))
        else:
            plain[part] = part.func(*args) if args else part
    return plain[expr]


def to_text(expr: Basic, scope: Scope | None = None) -> str:
    return sympy.sstr(to_plain(expr))


def to_latex(expr: Basic, scope: Scope | None = None) -> str:
    return sympy.latex(to_plain(expr))
