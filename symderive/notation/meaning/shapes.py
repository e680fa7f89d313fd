"""Which undeclared name makes an expression an array, where the notation needs one."""

from __future__ import annotations

from collections.abc import Iterator

from symderive.notation import tree
from symderive.notation.meaning.namespace import CONSTANTS, Namespace


def guessed_rank(name: str) -> int:
    """A capital is a matrix and a small letter a vector, as in print."""
    return 2 if name[0].isupper() else 1


def carriers(node: tree.Node, names: Namespace, added: bool = False) -> Iterator[str]:
    """The names that could carry the shape of `node`, likeliest first.

    Where `node` is only `added` to an array it may well be a scalar, so a declaration is believed,
    and of a product's factors only a capital is taken for an array.
    """
    match node:
        case tree.Name(name) if name in names.definitions:
            yield from carriers(names.definitions[name].body, names, added)
        case tree.Name(name):
            taken = name in names.ranks or name in names.axis_names or name in CONSTANTS
            if not (taken or (added and name in names.declared)):
                yield name
        case tree.Negate(inner) | tree.Transpose(inner) | tree.Power(inner):
            yield from carriers(inner, names, added)
        case tree.Quotient(above, below):
            yield from carriers(above, names, added)
            yield from () if added else carriers(below, names)
        case tree.Sum(terms) | tree.Call(arguments=terms):
            found = [name for term in terms for name in carriers(term, names, added)]
            yield from sorted(found, key=names.declared.__contains__)
        case tree.Product(factors):
            found = [name for factor in factors[::-1] for name in carriers(factor, names, added)]
            capitals = [name for name in found if guessed_rank(name) == 2]
            yield from capitals if added else capitals + found
