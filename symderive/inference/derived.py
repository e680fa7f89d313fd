"""A user's formula for a quantity that is derived from a density's variables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sympy import Basic

from symderive.core.arrays import Tabulated
from symderive.core.names import canonical
from symderive.core.problem import Problem
from symderive.core.scope import Declaration, Scope
from symderive.inference.transforms import with_values
from symderive.notation.meaning.formulas import read_within


def read_derived(formula: Any, scope: Scope, definitions: Iterable[tuple[str, Basic]]) -> Problem:
    """The formula, which may use the names that a model defines."""
    named = dict(definitions)
    if isinstance(formula, str) and canonical(formula) in named:
        return Problem(named[canonical(formula)], scope)
    values = {
        Declaration(name, getattr(value, "axes", ())): value.body
        if isinstance(value, Tabulated)
        else value
        for name, value in named.items()
    }
    wider = replace(scope, parameters=(*scope.parameters, *values))
    read = read_within(formula._sympy_() if hasattr(formula, "problem") else formula, wider)
    parameters = tuple(each for each in read.scope.parameters if each.name not in named)
    return Problem(with_values(read.expr, values), replace(scope, parameters=parameters))
