"""Arithmetic, matrices, conditions and the known functions."""

from __future__ import annotations

from fractions import Fraction
from functools import cache
from typing import TYPE_CHECKING

import sympy

from symderive.core.primitives import lookup
from symderive.notation import tree
from symderive.notation.from_sympy import from_sympy
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference import terms
from symderive.reference.balls import Unreadable
from symderive.reference.functions import FUNCTIONS
from symderive.reference.reading import binders, calculus, names, sets, standard
from symderive.reference.reading.census import stem_of
from symderive.reference.reading.frames import Frame
from symderive.reference.terms import Term, term

if TYPE_CHECKING:
    from symderive.reference.reading.reader import Reader

_PRODUCTS = {"⊗": "kronecker", "⊙": "hadamard", "∘": "hadamard"}
_OF_MATRICES = frozenset({"det", "tr", "inv", "diag", "vec", "rank"})


def read_algebra(reader: Reader, node: Node, frame: Frame) -> Term:
    match node:
        case tree.Sum(items):
            return terms.add(*reader.each(items, frame))
        case tree.Negate(body):
            return terms.negate(reader.read(body, frame))
        case tree.Product():
            return _product(reader, node, frame)
        case tree.Quotient(above, below):
            return term("div", reader.read(above, frame), reader.read(below, frame))
        case tree.Power(base, exponent):
            return power(reader.read(base, frame), reader.read(exponent, frame))
        case tree.Call():
            return _known_call(reader, node, frame)
        case tree.PlusMinus(body):
            reader.variables["±"].structure = "sign"
            return terms.multiply(terms.variable("±"), reader.read(body, frame))
        case tree.Bars(body):
            return sets.size_of(reader, body, frame) or term("bars", reader.read(body, frame))
        case tree.Cases(values, conditions):
            tests = (sets.truth(reader, each, frame) if each else terms.ONE for each in conditions)
            pairs = zip(tests, reader.each(values, frame), strict=True)
            return term("cases", *(part for pair in pairs for part in pair))
        case tree.Chain() | tree.Logic():
            return sets.truth(reader, node, frame)
        case tree.Dots():
            raise Unreadable("the terms that the dots stand for are not plain")
    return _array(reader, node, frame)


def power(base: Term, exponent: Term) -> Term:
    if base is terms.call("exp", terms.ONE):
        return terms.call("exp", exponent)
    return term("pow", base, exponent)


def _product(reader: Reader, node: tree.Product, frame: Frame) -> Term:
    if set(node.operators) & set("∩∪∖"):
        raise Unreadable("sets are not evaluated")
    first, *others = reader.each(node.factors, frame)
    factors = [first]
    for operator, factor in zip(node.operators, others, strict=True):
        if operator in _PRODUCTS:
            factors = [term(_PRODUCTS[operator], terms.multiply(*factors), factor)]
        elif operator == "@" or (operator == "*" and reader.has_matrices):
            factors.append(term("dotted", factor))
        else:
            factors.append(factor)
    return terms.multiply(*factors)


def _array(reader: Reader, node: Node, frame: Frame) -> Term:
    match node:
        case tree.Transpose(base):
            return _transposed(reader, base, frame)
        case tree.Norm(body, order):
            kind = "2" if order is None else to_text(order)
            if kind in ("1", "2", "F", "oo"):
                return term("norm", reader.read(body, frame), data=kind)
        case tree.Matrix(rows):
            return _blocks(reader, rows, frame)
        case tree.Listing("⟨⟩", (left, right)):
            return term("inner", reader.read(left, frame), reader.read(right, frame))
        case tree.Listing("[]" | "()", items) if items:
            rows = tuple(
                item.items if isinstance(item, tree.Listing) else (item,) for item in items
            )
            if len(set(map(len, rows))) == 1:
                if len(rows[0]) == 1 and reader.flipped("a list is a row"):
                    rows = (items,)
                return _blocks(reader, rows, frame)
        case tree.Subscript(tree.Number(value)) if value in (0, 1):
            return standard.special_matrix(reader, node, "ones" if value else "zeros", frame)
        case tree.Subscript(base, indices) | tree.Index(base, indices):
            if names.BULLET not in indices and len(indices) <= 2:
                picked = names.read_indices(reader, node, indices, frame)
                return names.element(reader.read(base, frame), picked)
        case tree.Accent("prime", base) if reader.has_matrices:
            return _transposed(reader, base, frame)
        case tree.Accent("prime", base):
            variable = calculus.variable_of(reader, tree.Sum((base,)))
            return reader.read(
                tree.Derivative(base, (variable,), (tree.Number(Fraction(1)),)), frame
            )
        case tree.Superscript(base, (exponent,)) if not reader.has_matrices:
            reader.doubt(f"{to_text(node)} may not be a power")
            return power(reader.read(base, frame), reader.read(exponent, frame))
    raise Unreadable(f"{to_text(node)} cannot be evaluated")


def _transposed(reader: Reader, base: Node, frame: Frame) -> Term:
    if isinstance(base, tree.Listing) and base.brackets in ("[]", "()"):
        if not any(isinstance(item, tree.Listing) for item in base.items):
            return term("transpose", _blocks(reader, [base.items], frame))
    elif isinstance(base, tree.Call) and base.function == "tabulate":
        column = reader.read(base, frame)
        return term("transpose", column) if reader.flipped("a list is a column") else column
    body = reader.read(base, frame)
    if "T" in reader.census.bare and stem_of(base) and reader.flipped("a raised T is a power"):
        return power(body, reader.read(tree.Name("T"), frame))
    return term("transpose", body)


def _blocks(reader: Reader, rows: tuple | list, frame: Frame) -> Term:
    items = [item for row in rows for item in row]
    if any(isinstance(item, tree.Dots) for item in items):
        raise Unreadable("the entries that the dots stand for are not plain")
    return term("blocks", *reader.each(items, frame), data=len(rows[0]))


@cache
def _composite(name: str, count: int) -> Node:
    """A row of the table of primitives, in terms of the basic functions."""
    row = lookup(name)
    if row is None:
        raise Unreadable(f"{name} cannot be evaluated")
    built = from_sympy(row.build(*(sympy.Symbol(f"a{k}", real=True) for k in range(count))))
    if isinstance(built, tree.Call) and built.function == name:
        raise Unreadable(f"{name} cannot be evaluated")
    return built


def function(reader: Reader, name: str, arguments: list[Term], frame: Frame) -> Term:
    """A primitive, by the name of its row."""
    if name in ("factorial", "binomial"):
        for argument in arguments:
            if argument.op in ("var", "add"):
                names.mark_integers(reader, argument, "integer")
    if name in FUNCTIONS:
        return terms.call(name, *arguments)
    formals = {f"a{k}": argument for k, argument in enumerate(arguments)}
    return reader.template(_composite(name, len(arguments)), dict(formals), frame)


def _known_call(reader: Reader, node: tree.Call, frame: Frame) -> Term:
    name = node.function
    if name == "tabulate":
        return binders.tabulate(reader, node, frame)
    if name == "indicator":
        return sets.truth(reader, node.arguments[0], frame)
    if name == "binomial" and (counts := _multinomial_counts(node.arguments[1])):
        whole = tree.Call("factorial", node.arguments[:1])
        return reader.read(tree.Quotient(whole, counts), frame)
    arguments = reader.each(node.arguments, frame)
    if name == "diag" and len(arguments) > 1:
        if any(isinstance(each, tree.Dots) for each in node.arguments):
            raise Unreadable("the blocks that the dots stand for are not plain")
        cells = (
            a if i == j else terms.ZERO
            for i, a in enumerate(arguments)
            for j in range(len(arguments))
        )
        return term("blocks", *cells, data=len(arguments))
    if name in _OF_MATRICES:
        return term(name, *arguments)
    if name == "logdet":
        return terms.call("log", terms.call("abs", term("det", *arguments)))
    if name == "solve":
        return terms.multiply(term("inv", arguments[0]), arguments[1])
    if name in ("O", "o"):
        reader.orders[order := f"{name}#{len(reader.orders)}"] = arguments[0]
        return terms.multiply(terms.variable(order), arguments[0])
    if name == "log" and len(arguments) == 2:
        return term("div", *(terms.call("log", each) for each in arguments))
    if name in ("max", "min") and len(arguments) == 1:
        raise Unreadable(f"{to_text(node)} does not say what it ranges over")
    return function(reader, name, arguments, frame)


def _multinomial_counts(node: Node) -> Node | None:
    """The product of factorials under a multinomial coefficient."""
    if isinstance(node, tree.Call) and node.function == "tabulate":
        body, over = node.arguments
        assert isinstance(over, tree.Range)
        return tree.Reduction("prod", tree.Call("factorial", (body,)), over)
    if isinstance(node, tree.Listing):
        factorials = tuple(tree.Call("factorial", (item,)) for item in node.items)
        return tree.Product(factorials, ("*",) * (len(factorials) - 1))
    return None
