"""A core Scope as a context, so that SymPy's claims and written ones meet one evaluator."""

from __future__ import annotations

import sympy
from sympy import Basic

from symderive.core.arrays import parts
from symderive.core.scope import Scope
from symderive.notation.from_sympy import from_sympy, name_of
from symderive.reference.context import Context, Shape


def context_of(scope: Scope, conditions: Basic = sympy.true, *exprs: Basic) -> Context:
    """The declarations of `scope`. Other symbols in `exprs` are scalars of their own kind."""
    facts = [*sympy.And.make_args(conditions), *scope.facts]
    shapes, integers = {}, set[str]()
    for declaration in scope:
        sizes = tuple(from_sympy(axis.size) for axis in declaration.axes)
        shapes[declaration.name] = Shape(sizes, declaration.structure)
        integers.update([declaration.name] if declaration.integer else ())
        facts += declaration.bounds
    everything = [part for expr in (*exprs, *facts) for part in parts(expr)]
    arrays = {part.args[0] for part in everything if hasattr(part, "array")}
    for symbol in dict.fromkeys(part for part in everything if isinstance(part, sympy.Symbol)):
        if name_of(symbol) not in shapes and symbol not in arrays:
            shapes[name_of(symbol)] = Shape()
            integers.update([name_of(symbol)] if symbol.is_integer else ())
            facts += [sympy.Gt(symbol, 0, evaluate=False)] if symbol.is_positive else []
    return Context(
        conditions=tuple(from_sympy(fact) for fact in facts if fact != sympy.true),
        shapes=shapes,
        integers=frozenset(integers),
        varies=scope.names,
        complete=True,
    )
