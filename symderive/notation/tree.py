"""The syntax tree: what was written, with nothing evaluated or simplified.

Nodes are frozen and hashable, and equal when they read the same, wherever they stand. Grouping
brackets leave no node and lie outside the span of what they enclose. Sums and products are flat.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, TypeVar

from symderive.core.errors import Span

NOWHERE = Span(0, 0)


@dataclass(frozen=True)
class Node:
    span: Span = field(default=NOWHERE, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Number(Node):
    """An exact literal, never negative. `decimals` counts the digits written after the point."""

    value: Fraction
    decimals: int = field(default=0, compare=False, repr=False)


@dataclass(frozen=True)
class Name(Node):
    """A name, with Greek spelled out. `pi`, `e` and `oo` are names too, and "•" is a dot index.

    `font` is "", "bold", "cal", "bb", "frak", or "rm" for one upright letter. A plain-text name is
    never split, so `x_0` is one Name there and a Subscript in LaTeX.
    """

    text: str
    font: str = ""


@dataclass(frozen=True)
class Text(Node):
    """Words inside a formula."""

    text: str


@dataclass(frozen=True)
class Dots(Node):
    """An ellipsis, standing as a term, a factor, an item or a matrix entry."""


@dataclass(frozen=True)
class Accent(Node):
    """`kind` is hat, bar, tilde, vec, dot, ddot, check, breve, underline, star, dagger or prime.

    On a name it lies inside any subscript: `x_i'` is `x'_i`, and `\\hat{x_i}` is `\\hat{x}_i`.
    """

    kind: str
    base: Node


@dataclass(frozen=True)
class Subscript(Node):
    """`y_{ij}` or `y_{i,j}`, with two indices. Whether they index or label is decided later."""

    base: Node
    indices: tuple[Node, ...]


@dataclass(frozen=True)
class Superscript(Node):
    """A raised mark that is no power: `x^{(i)}`, `f^{(n)}`, `\\theta^\\text{old}`, `x^+`."""

    base: Node
    indices: tuple[Node, ...]


@dataclass(frozen=True)
class Index(Node):
    """`X[i, k]` in plain text."""

    base: Node
    indices: tuple[Node, ...]


@dataclass(frozen=True)
class Call(Node):
    """A known function: a primitive by its row's name, or one of `spellings.OPERATORS`.

    Roots, `n!`, binomials, floor and ceiling brackets, and the orders "O" and "o" are calls.
    A logarithm to a base other than 2 or 10 has the base as its second argument.
    """

    function: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class Apply(Node):
    """`head(...)`, `head[...]` or `head\\{...\\}`: a call or a product, until `resolve` says.

    `separators` holds the ",", ";", "|" or "‖" between neighbouring arguments. A keyword argument
    is a Chain, as the event in `P(X = x)` is; see `keyword`.
    """

    head: Node
    arguments: tuple[Node, ...]
    separators: tuple[str, ...] = ()
    bracket: str = "("


@dataclass(frozen=True)
class Unsettled(Node):
    """Marks `x(y)^2` and the like, whose grouping depends on an Apply. `resolve` removes it.

    `left` and `right` say that the first or last child of `body` stood without brackets, so that
    only its nearest factor belongs there. With `strict`, a product on the right is an error.
    """

    body: Node
    left: bool = False
    right: bool = False
    strict: bool = False


@dataclass(frozen=True)
class Sum(Node):
    """Two or more terms. A subtracted term is a Negate, whose span starts at the sign."""

    terms: tuple[Node, ...]


@dataclass(frozen=True)
class Negate(Node):
    body: Node


@dataclass(frozen=True)
class PlusMinus(Node):
    """`±body`, as a term. `∓body` is the Negate of it."""

    body: Node


@dataclass(frozen=True)
class Product(Node):
    """Two or more factors, taken from left to right, with an operator between neighbours.

    An operator is "" (juxtaposition), "*" (a star or a dot), "×", "@", "⊗", "⊙", "∘", "∩", "∪"
    or "∖".
    """

    factors: tuple[Node, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Quotient(Node):
    numerator: Node
    denominator: Node


@dataclass(frozen=True)
class Power(Node):
    base: Node
    exponent: Node


@dataclass(frozen=True)
class Transpose(Node):
    """`A.T`, `Aᵀ`, `A^\\top`, and `A^T` on any base but `e` or a number."""

    base: Node


@dataclass(frozen=True)
class Bars(Node):
    """`|body|`: an absolute value, a determinant or the size of a set."""

    body: Node


@dataclass(frozen=True)
class Norm(Node):
    body: Node
    order: Node | None = None


@dataclass(frozen=True)
class Listing(Node):
    """Items, by their `brackets`.

    "()" and "[]" are tuples, lists or intervals; "(]" and "[)" intervals; "{}" a set; "⟨⟩" a mean
    or an inner product; "" bare commas; ".." the integers `0..n`; ":" the slice `1:n`; "|" the
    first item given the others; and "{|}" the set of the first item such that the others hold.
    """

    brackets: str
    items: tuple[Node, ...]


@dataclass(frozen=True)
class Matrix(Node):
    """A LaTeX matrix, with rows of equal length. In plain text it is a Listing of Listings."""

    rows: tuple[tuple[Node, ...], ...]


@dataclass(frozen=True)
class Cases(Node):
    """The first value whose condition holds. None is "otherwise"; one in words is a Text."""

    values: tuple[Node, ...]
    conditions: tuple[Node | None, ...]


@dataclass(frozen=True)
class Range(Node):
    """What a sum or an integral runs over. Any part may be missing.

    Limits are inclusive. `domain` is the set of `x \\in S` or `\\int_S`, and `condition` is
    whatever else restricts the variable, such as `i \\neq j`.
    """

    variable: Node | None = None
    lower: Node | None = None
    upper: Node | None = None
    domain: Node | None = None
    condition: Node | None = None


@dataclass(frozen=True)
class Reduction(Node):
    """`kind` is sum, prod, max, min, argmax, argmin, sup, inf, union or intersection.

    Several indices give nested nodes, the first outermost.
    """

    kind: str
    body: Node
    over: Range


@dataclass(frozen=True)
class Integral(Node):
    """One integral sign; multiple ones nest. With no differential, `over.variable` is None."""

    body: Node
    over: Range


@dataclass(frozen=True)
class Derivative(Node):
    """`body` differentiated `orders[k]` times by `variables[k]`, which may be `\\sigma^2`."""

    body: Node
    variables: tuple[Node, ...]
    orders: tuple[Node, ...]
    partial: bool = field(default=True, compare=False)


@dataclass(frozen=True)
class Nabla(Node):
    """`\\nabla_variable^order body`. Order 2 is a Hessian or a Laplacian."""

    body: Node
    variable: Node | None = None
    order: int = 1


@dataclass(frozen=True)
class Differential(Node):
    """`\\mathrm{d}x` outside an integral or a derivative. An italic `dx` there is a product."""

    body: Node


@dataclass(frozen=True)
class Evaluated(Node):
    """`[body]_at^upper`, or `body|_at`. `at` may be a value, a Chain `x = a`, or a Listing."""

    body: Node
    at: Node
    upper: Node | None = None


@dataclass(frozen=True)
class Limit(Node):
    """`side` is "+" from above, "-" from below, or ""."""

    body: Node
    variable: Node
    target: Node
    side: str = ""


@dataclass(frozen=True)
class Sign(Node):
    """A relation: one of = := =: ≡ ∝ ≈ ∼ < ≤ > ≥ ≪ ≫ ≠ ∈ ∉ ⊂ → ← ⊥ ≻ ⪰ ≺ ⪯, or ":".

    `note` is the source of what is set over or under it, such as `\\eqref{eq:mean}` or `!`.
    """

    relation: str
    note: str = ""


@dataclass(frozen=True)
class Chain(Node):
    """Sides, with a sign between neighbours."""

    sides: tuple[Node, ...]
    signs: tuple[Sign, ...]


@dataclass(frozen=True)
class Logic(Node):
    """`connective` is "and", "or", or "not" with one operand."""

    connective: str
    operands: tuple[Node, ...]


MINUS_ONE = Negate(Number(Fraction(1)))

AnyNode = TypeVar("AnyNode", bound=Node)


def _field_names(node: Node) -> tuple[str, ...]:
    """All but the span, which is keyword-only and so is left out of patterns."""
    return node.__match_args__


def _collect(value: object, found: list[Node]) -> None:
    if isinstance(value, Node):
        found.append(value)
    elif isinstance(value, tuple):
        for item in value:
            _collect(item, found)


def children(node: Node) -> list[Node]:
    """The nodes directly under `node`, in the order of its fields."""
    found: list[Node] = []
    for name in _field_names(node):
        _collect(getattr(node, name), found)
    return found


def walk(node: Node) -> Iterator[Node]:
    """`node` and everything under it, parents first."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(children(node)))


def _mapped(value: Any, change: Callable[[Node], Node]) -> Any:
    if isinstance(value, Node):
        return change(value)
    if isinstance(value, tuple):
        items = [_mapped(item, change) for item in value]
        return (
            value if all(new is old for new, old in zip(items, value, strict=True)) else (*items,)
        )
    return value


def rebuild(node: AnyNode, change: Callable[[Node], Node]) -> AnyNode:
    """`node` with `change` applied to each child. It keeps its span."""
    changed = {}
    for name in _field_names(node):
        old = getattr(node, name)
        if (new := _mapped(old, change)) is not old:
            changed[name] = new
    return replace(node, **changed) if changed else node


def covering(first: Node, last: Node) -> Span:
    return Span(first.span.start, last.span.end)


def one(span: Span = NOWHERE) -> Number:
    return Number(Fraction(1), span=span)


def product_of(factors: Sequence[Node], span: Span, operators: Sequence[str] = ()) -> Node:
    """The only factor, or their Product, by juxtaposition unless `operators` are given."""
    if len(factors) == 1:
        return factors[0]
    return Product(tuple(factors), tuple(operators) or ("",) * (len(factors) - 1), span=span)


def stem(node: Node) -> Name | None:
    """The name under any accents and scripts, if `node` is such a decorated name."""
    while isinstance(node, Accent | Subscript | Superscript):
        node = node.base
    return node if isinstance(node, Name) else None


def keyword(argument: Node) -> tuple[Node, Node] | None:
    """The two sides of an argument written `name = value`."""
    if isinstance(argument, Chain) and [sign.relation for sign in argument.signs] == ["="]:
        return argument.sides[0], argument.sides[1]
    return None


def flat_name(node: Node) -> str | None:
    """A decorated name as one identifier, reading its scripts as labels; else None.

    `\\hat{\\beta}_0` gives "beta_hat_0", and `\\sigma_{xy}` gives "sigma_xy". Fonts are dropped.
    """
    match node:
        case Name(text):
            return text
        case Accent(kind, base) if inner := flat_name(base):
            return f"{inner}_{kind}"
        case Subscript(base, indices) | Superscript(base, indices) if inner := flat_name(base):
            labels = [str(i.value) if isinstance(i, Number) else flat_name(i) for i in indices]
            joint = "_" if isinstance(node, Subscript) else "__"
            name = inner + joint + "".join(filter(None, labels))
            return name if all(labels) and name.isidentifier() else None
    return None
