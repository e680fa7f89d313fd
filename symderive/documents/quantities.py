"""Questions about the form of a side: which names it uses, and whether it only names something."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from fractions import Fraction
from functools import lru_cache

from symderive.notation import tree
from symderive.notation.tree import Node

INFINITY = tree.Name("oo")
ZERO = tree.Number(Fraction(0))
_CONSTANTS = frozenset({"pi", "e", "oo", "•"})
_CACHED_TREES = 4096


def stem(node: Node) -> str | None:
    """The name at the head of `node`, with its accents and without scripts or arguments."""
    match node:
        case tree.Name(text):
            return text
        case tree.Accent(kind, base) if inner := stem(base):
            return f"{inner}_{kind}"
        case tree.Subscript(base) | tree.Superscript(base) | tree.Apply(base):
            return stem(base)
    return None


def subject(node: Node) -> str | None:
    """The stem under which a definition of `node` is filed: σ for σ², and g for g⁻¹(y)."""
    head = node.head if isinstance(node, tree.Apply) else node
    return stem(head.base if isinstance(head, tree.Power) else head)


def letter(node: Node) -> str | None:
    """The name at the head of `node`, bare."""
    name = tree.stem(node.head if isinstance(node, tree.Apply) else node)
    return name.text if name else None


def is_name(node: Node) -> bool:
    """Whether `node` is one name, however it is decorated."""
    match node:
        case tree.Name(text):
            return text not in ("oo", "•")
        case tree.Accent(_, base) | tree.Subscript(base) | tree.Superscript(base):
            return is_name(base)
    return False


def is_named(node: Node) -> bool:
    """Whether `node` names a quantity and computes nothing: ``n``, ``σ²``, ``f(x)``, ``E[X]``."""
    match node:
        case tree.Power(base, tree.Number(value)) if value == 2:
            return is_name(base)
        case tree.Apply(head):
            return is_named(head) or isinstance(head, tree.Derivative | tree.Power)
    return is_name(node)


def is_quantity(node: Node) -> bool:
    """Whether `node` is a named quantity, or a plain function of one such as its derivative."""
    match node:
        case tree.Negate(body) | tree.Bars(body) | tree.Norm(body) | tree.Evaluated(body):
            return is_quantity(body)
        case tree.Derivative(body) | tree.Nabla(body) | tree.Transpose(body):
            return is_quantity(body)
        case tree.Power(base, tree.Number() | tree.Negate(tree.Number())):
            return is_quantity(base)
        case tree.Call("log" | "det" | "tr" | "rank", (argument,)):
            return is_quantity(argument)
        case tree.Listing("⟨⟩") | tree.Subscript(tree.Listing("⟨⟩")):
            return True
    return is_named(node)


def is_order(node: Node | None) -> bool:
    return isinstance(node, tree.Call) and node.function in ("O", "o")


def is_slope(node: Node) -> bool:
    """Whether `node` is a first derivative, which is set to 0 where a second is found to be."""
    found = [part for part in parts(node) if isinstance(part, tree.Derivative | tree.Nabla)]
    orders = [p.orders == (tree.one(),) if type(p) is tree.Derivative else True for p in found]
    return all(orders) and (bool(found) or (stem(node) or "").count("_prime") == 1)


def bound_variable(node: Node) -> Node | None:
    """The name that `node` binds, so that it means nothing outside."""
    match node:
        case tree.Reduction(over=over):
            return over.variable
        case tree.Integral(over=over) if over.lower is not None or over.domain is not None:
            return over.variable
        case tree.Limit(variable=variable):
            return variable
    return None


@lru_cache(_CACHED_TREES)
def stems(node: Node) -> frozenset[str]:
    """The stems of the free names in `node`. Scripts on a name are left out."""
    if is_name(node):
        return frozenset({stem(node) or ""}) - _CONSTANTS
    found = frozenset[str]().union(*map(stems, tree.children(node)))
    if isinstance(node, tree.Apply) and stem(node) == "pi":
        found |= {"pi"}
    bound = bound_variable(node)
    return found - {bound.text} if isinstance(bound, tree.Name) else found


@lru_cache(_CACHED_TREES)
def parts(node: Node) -> frozenset[Node]:
    """`node` and everything under it. The spans are those of any tree that reads the same."""
    return frozenset({node}).union(*map(parts, tree.children(node)))


def is_constant(node: Node) -> bool:
    """Whether `node` is a number, or is made of numbers alone."""
    return not stems(node)


def size(node: Node) -> int:
    return sum(1 for _ in tree.walk(node))


def contains(node: Node, kinds: type | tuple[type, ...]) -> bool:
    return any(isinstance(part, kinds) for part in parts(node))


def replaced(node: Node, values: Mapping[Node, Node]) -> Node:
    """`node` with each key of `values` replaced, outermost first. A name stays whole."""
    if node in values:
        return values[node]
    if is_name(node):
        return node
    return tree.rebuild(node, lambda child: replaced(child, values))


def as_ones(node: Node, names: Collection[Node]) -> Node:
    """`node` with 1 for each of `names`, which is left out wherever it is a factor."""
    if node in names:
        return tree.one()
    if is_name(node):
        return node
    node = tree.rebuild(node, lambda child: as_ones(child, names))
    if isinstance(node, tree.Transpose) and node.base == tree.one():
        return node.base
    if isinstance(node, tree.Product) and set(node.operators) <= {"", "*"}:
        return product(*[one for one in node.factors if one != tree.one()] or [tree.one()])
    return node


def unmarked(node: Node, marks: Collection[Node]) -> Node:
    """`node` with each accented name in `marks` bare, under its scripts too."""
    if node in marks and isinstance(node, tree.Accent):
        return node.base
    return tree.rebuild(node, lambda child: unmarked(child, marks))


def product(*factors: Node) -> Node:
    return tree.Product(factors, ("*",) * (len(factors) - 1)) if factors[1:] else factors[0]


def relation(left: Node, sign: str, right: Node) -> Node:
    return tree.Chain((left, right), (tree.Sign(sign),))


def arguments(node: Node) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    """The arguments of a call such as ``p(x, y | z)``: before a bar or semicolon, and after."""
    if not isinstance(node, tree.Apply):
        return (), ()
    marks = [k for k, separator in enumerate(node.separators, 1) if separator != ","]
    cut = marks[0] if marks else len(node.arguments)
    return node.arguments[:cut], node.arguments[cut:]
