"""The arguments of `check`, as the checker's context."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from numbers import Real
from typing import Any

import sympy

from symderive.api.claim_spellings import with_subscripts, with_transposes
from symderive.api.facade import Facade
from symderive.core.errors import InputError
from symderive.core.names import canonical
from symderive.core.problem import Data
from symderive.core.scope import Scope
from symderive.documents.calls import Usage
from symderive.notation import tree
from symderive.notation.declarations import Written, comma_separated, parse_declarations
from symderive.notation.from_sympy import from_sympy, number
from symderive.notation.parser import parse, syntax_of
from symderive.notation.tree import Node
from symderive.reference.context import Context, Definition, Law, Shape
from symderive.reference.scopes import context_of

_CHOICES = re.compile(r"(in|∈)\s*\\?\{\s*-")
_INDEPENDENT = re.compile(r"\s+(?:are\s+)?(independent|iid)$")
_MOST_DATA = 2500


def _joined(first: Context, second: Context) -> Context:
    return replace(
        first,
        conditions=first.conditions + second.conditions,
        definitions=first.definitions + second.definitions,
        shapes={**second.shapes, **first.shapes},
        integers=first.integers | second.integers,
    )


def claim_context(
    claim: object, chain: Node, where: str, define: Mapping[str, Any], over: str | Sequence[str]
) -> tuple[Context, list[Node]]:
    """The context, and the trees that show which names are called and which are not."""
    if not isinstance(where, str) or not isinstance(define, Mapping):
        hint = 'Write where="x > 0" and define={"f(x)": "x^2"}.'
        raise InputError("`where` takes text, and `define` a mapping.", hint)
    context = _declared(where)
    declared = [tree.Negate(tree.Name(name)) for name in context.shapes]
    if isinstance(claim, sympy.Basic):
        context = _joined(context, context_of(Scope(), sympy.true, claim))
    for name, value in define.items():
        context = _joined(context, _defined(with_subscripts(parse(str(name))), value))
    written = [part for each in context.definitions for part in (each.target, each.body) if part]
    usage = Usage([*tree.children(chain), *written, *declared])

    def settled(node: Node) -> Node:
        return usage.readings(node)[0]

    definitions = tuple(replace(d, body=d.body and settled(d.body)) for d in context.definitions)
    names = over.split(",") if isinstance(over, str) else map(str, over)
    context = replace(
        context,
        definitions=definitions,
        conditions=tuple(map(settled, context.conditions)),
        varies=tuple(canonical(name.strip()) for name in names if name.strip()),
    )
    return context, [*written, *declared]


def _declared(where: str) -> Context:
    shapes, conditions, laws = {}, [], []
    independent: list[frozenset[str]] = []
    integers, random = set[str](), set[str]()
    for written in _declarations(where, independent):
        if written.condition is not None:
            match condition := with_transposes(with_subscripts(written.condition)):
                case tree.Chain((target, family), (tree.Sign("∼"),)):
                    laws.append(Law(target, family))
                case tree.Chain(sides, (tree.Sign("⊥"), *_)):
                    independent.append(frozenset(filter(None, map(tree.flat_name, sides))))
                case _:
                    conditions.append(condition)
            continue
        name, subject = str(written.name), with_subscripts(tree.Name(str(written.name)))
        is_indexed = isinstance(subject, tree.Subscript) and name[-1] in "ijk"
        is_bare = not (written.random or written.structure or written.lower or written.upper)
        if written.axes or written.structure or (is_bare and not is_indexed) or name in ("e", "pi"):
            shapes[name] = _shape(written)
        conditions += _bounds(written, subject)
        integers.update([name.partition("_")[0] if is_indexed else name] if written.integer else ())
        random.update([name] if written.random else ())
    return Context(
        conditions=tuple(conditions),
        shapes=shapes,
        integers=frozenset(integers),
        random=frozenset(random),
        independent=tuple(independent),
        laws=tuple(laws),
    )


def _declarations(where: str, independent: list[frozenset[str]]) -> Iterator[Written]:
    """The declarations. Those like "X and Y independent" go to `independent` instead."""
    bare: list[Written] = []
    for span in comma_separated(where):
        if match := _INDEPENDENT.search(text := where[span.start : span.end]):
            names = map(canonical, re.split(r"\s+(?:and\s+)?", text[: match.start()]))
            independent.append(frozenset([*names, *(str(each.name) for each in bare)]))
            if match[1] == "iid":
                for name in independent[-1]:
                    law = tree.Chain((tree.Name(name), tree.Text("one law")), (tree.Sign("∼"),))
                    yield Written(None, span, where, condition=law)
            bare = []
            continue
        if _CHOICES.search(text):
            yield Written(None, span, where, condition=parse(where, syntax_of(text), span))
            continue
        for written in parse_declarations(where, span):
            if written.name and written == Written(written.name, written.span, where):
                bare.append(written)
            else:
                yield from (*bare, written)
                bare = []
    yield from bare


def _shape(written: Written) -> Shape:
    sizes = [
        axis.length
        or (tree.Sum((axis.last, number(1))) if axis.last else tree.Name(str(axis.name)))
        for axis in written.axes
    ]
    unsized = (
        (None,) if written.structure == "simplex" else (None, None) if written.structure else ()
    )
    return Shape(tuple(sizes) or unsized, written.structure)


def _bounds(written: Written, subject: Node) -> Iterator[Node]:
    if written.axes and all(axis.name for axis in written.axes):
        subject = tree.Index(subject, tuple(tree.Name(str(axis.name)) for axis in written.axes))
    ends = (
        (written.lower, ">≥"[written.includes_lower]),
        (written.upper, "<≤"[written.includes_upper]),
    )
    for end, sign in ends:
        if end is not None:
            yield tree.Chain((subject, with_subscripts(end)), (tree.Sign(sign),))


def _defined(target: Node, value: Any) -> Context:
    if isinstance(value, Facade):
        return _of_facade(target, value)
    if isinstance(value, str):
        return Context(
            definitions=(Definition(target, with_transposes(with_subscripts(parse(value)))),)
        )
    if isinstance(value, Real) and not isinstance(value, sympy.Basic) and math.isfinite(value):
        return Context(definitions=(Definition(target, number(Fraction(str(value)))),))
    if not isinstance(value, sympy.Basic | sympy.MatrixBase):
        hint = "Give text, a number, SymPy, a Formula or a Density."
        raise InputError(f"A definition cannot be a {type(value).__name__}.", hint)
    expr = value.as_immutable() if isinstance(value, sympy.MatrixBase) else value
    context = context_of(Scope(), sympy.true, expr)
    return replace(context, shapes={}, definitions=(Definition(target, from_sympy(expr)),))


def _of_facade(target: Node, facade: Facade) -> Context:
    """A Formula or a Density: both a name, and a function of its variables."""
    subject = facade._subject
    expr = getattr(subject, "density", subject.expr)
    body, names = from_sympy(expr), tuple(map(tree.Name, subject.scope.names))
    definitions = [*_of_data(subject.data), Definition(target, body)]
    if names and not isinstance(target, tree.Apply):
        call = tree.Apply(target, tuple(map(with_subscripts, names)), (",",) * (len(names) - 1))
        definitions.append(Definition(call, body))
    return replace(context_of(subject.scope, subject.conditions, expr), definitions=(*definitions,))


def _of_data(data: Data) -> Iterator[Definition]:
    def literal(value: Any) -> Node:
        if isinstance(value, list):
            return tree.Listing("[]", tuple(map(literal, value)))
        return number(Fraction(repr(value)))

    for size, length in data.sizes.items():
        yield Definition(tree.Name(size.name), number(length))
    for name, array in data.values.items():
        is_small = array.size <= _MOST_DATA and array.ndim <= 2
        yield Definition(tree.Name(name), literal(array.tolist()) if is_small else None)
