"""Tests for a step that cannot be evaluated whole: things that any right answer must satisfy."""

from __future__ import annotations

from dataclasses import replace

from symderive.documents.densities import whole_line
from symderive.documents.findings import Finding
from symderive.documents.quantities import ZERO, is_name, replaced, stem
from symderive.documents.readings import Link, Reading, is_conceptual
from symderive.documents.trials import Examiner
from symderive.notation import tree
from symderive.notation.printer import to_text
from symderive.notation.tree import Node


def _wrong_coefficient(link: Link, examiner: Examiner) -> Finding | None:
    """An expansion of L must give back its coefficients, such as A = ∂²L/∂x² at the mode."""
    function, expansion = link.lefts[0], link.rights[0]
    if isinstance(function, tree.Call) and function.function == "exp":
        function, expansion = function.arguments[0], tree.Call("log", (expansion,))
    if not is_name(function):
        return None
    parts = set(tree.walk(expansion))
    for value, *_ in examiner.scope.definitions([expansion], link.passage):
        if value.target in parts and is_conceptual(value):
            meaning = value.bodies[-1][1]
            computed = replaced(meaning, {function: expansion})
            if computed is not meaning:
                equality = replace(link, relation="=", varies=())
                trial = examiner.trial(equality, Reading(computed, value.target))
                if trial.fails:
                    name, line = to_text(value.target), value.passage.line
                    return Finding("suspect", f"its {name} is not the {name} of line {line}", trial)
    return None


def _vanishing_variance(link: Link, head: Node | None, examiner: Examiner) -> Finding | None:
    """An integral that is 0 whatever its parameters are is no variance."""
    right = link.rights[0]
    if not (head and stem(head) in ("Var", "var") and isinstance(right, tree.Integral)):
        return None
    integrals = [part for part in tree.walk(link.lefts[0]) if isinstance(part, tree.Integral)]
    names = set(tree.walk(right.body))
    variables = [one.over.variable for one in (right, *integrals) if one.over.variable in names]
    if right.over.lower is None and variables and variables[0]:
        right = replace(right, over=whole_line(variables[0]))
    if examiner.trial(replace(link, relation="=", varies=()), Reading(right, ZERO)).holds:
        return Finding("suspect", "this integral is 0, so it cannot be a variance")
    return None


def symptom(link: Link, head: Node | None, examiner: Examiner) -> Finding | None:
    return _wrong_coefficient(link, examiner) or _vanishing_variance(link, head, examiner)
