"""What the declarations imply about signs. Sound but incomplete: False means "not shown"."""

from __future__ import annotations

import sympy
from sympy import Expr

from symderive.core.arrays import Element, parts, substitute
from symderive.core.scope import Scope


def _with_known_signs(expr: Expr, scope: Scope) -> Expr:
    known = {}
    for part in parts(expr):
        name = part.array if isinstance(part, Element) else part
        declared = scope.get(name.name) if name.is_Symbol else None
        if declared is None or (declared.axes and name is part):
            continue
        if declared.lower.is_nonnegative:
            sign = "nonnegative" if declared.includes_lower else "positive"
            known[part] = declared.lower + sympy.Dummy(**{sign: True})
    return substitute(expr, known)


def is_positive(expr: Expr, scope: Scope) -> bool:
    return bool(_with_known_signs(expr, scope).is_positive)


def is_nonnegative(expr: Expr, scope: Scope) -> bool:
    return bool(_with_known_signs(expr, scope).is_nonnegative)
