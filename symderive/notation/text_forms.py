"""SymPy's and NumPy's call-like spellings of sums, integrals, derivatives and cases."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING

from symderive.core.errors import Span
from symderive.notation import tree
from symderive.notation.tree import Listing, Name, Node, Number

if TYPE_CHECKING:
    from symderive.notation.grammar import Reader

_Builder = Callable[[Sequence[Node], Span], Node | None]


def _range(limits: Node) -> tree.Range | None:
    match limits:
        case Listing("()" | "[]", (variable, lower, upper)) if tree.stem(variable):
            return tree.Range(variable, lower, upper, span=limits.span)
        case tree.Chain((variable, Listing("..", (lower, upper))), (tree.Sign("∈" | "="),)):
            return tree.Range(variable, lower, upper, span=limits.span)
    return tree.Range(limits, span=limits.span) if tree.stem(limits) else None


def _ranged(kind: str, arguments: Sequence[Node], span: Span) -> Node | None:
    node, *limits = arguments
    if len(limits) == 3 and not isinstance(limits[1], Listing) and not all(map(tree.stem, limits)):
        limits = [Listing("()", tuple(limits), span=span)]
    if not limits:
        whole = tree.Range(span=span)
        return None if kind == "integral" else tree.Reduction(kind, node, whole, span=span)
    for over in map(_range, limits):
        if over is None:
            return None
        if kind == "integral":
            node = tree.Integral(node, over, span=span)
        else:
            node = tree.Reduction(kind, node, over, span=span)
    return node


def _derivative(arguments: Sequence[Node], span: Span) -> Node | None:
    variables: list[Node] = []
    orders: list[Node] = []
    for argument in arguments[1:]:
        match argument:
            case Number() if variables:
                orders[-1] = argument
            case Listing("()", (variable, order)):
                variables.append(variable)
                orders.append(order)
            case Number() | Listing():
                return None
            case _:
                variables.append(argument)
                orders.append(Number(Fraction(1), span=argument.span))
    if not variables:
        return None
    return tree.Derivative(arguments[0], tuple(variables), tuple(orders), span=span)


def _piecewise(arguments: Sequence[Node], span: Span) -> Node | None:
    pairs = [piece.items for piece in arguments if isinstance(piece, Listing)]
    if len(pairs) < len(arguments) or any(len(pair) != 2 for pair in pairs):
        return None
    conditions = tuple(None if test == Name("True") else test for _, test in pairs)
    return tree.Cases(tuple(value for value, _ in pairs), conditions, span=span)


def _fixed(arity: int, build: Callable[..., Node]) -> _Builder:
    return lambda arguments, span: (
        replace(build(*arguments), span=span) if len(arguments) == arity else None
    )


def _norm(arguments: Sequence[Node], span: Span) -> Node | None:
    order = arguments[1] if len(arguments) == 2 else None
    return tree.Norm(arguments[0], order, span=span) if len(arguments) <= 2 else None


def _relation(sign: str) -> _Builder:
    return _fixed(2, lambda a, b: tree.Chain((a, b), (tree.Sign(sign, span=tree.covering(a, b)),)))


# Each form is given by an example, for error messages, under all of its spellings.
_FORMS: dict[str, tuple[str, _Builder]] = {
    name: (example, build)
    for names, example, build in (
        ("Sum sum summation", "(x^k, (k, 0, n))", partial(_ranged, "sum")),
        ("Product prod product", "(x + k, (k, 0, n))", partial(_ranged, "prod")),
        ("Integral integral integrate", "(x^2, (x, 0, 1))", partial(_ranged, "integral")),
        ("Derivative derivative diff", "(x^3, x, 2)", _derivative),
        ("Limit limit", "(sin(x)/x, x, 0)", _fixed(3, tree.Limit)),
        ("Piecewise", "((x, x > 0), (0, True))", _piecewise),
        ("where", "(x > 0, x, 0)", _fixed(3, lambda c, a, b: tree.Cases((a, b), (c, None)))),
        ("Rational", "(1, 2)", _fixed(2, tree.Quotient)),
        ("square", "(x)", _fixed(1, lambda x: tree.Power(x, Number(Fraction(2), span=x.span)))),
        ("dot matmul", "(A, x)", _fixed(2, lambda a, b: tree.Product((a, b), ("@",)))),
        ("transpose", "(A)", _fixed(1, tree.Transpose)),
        ("norm", "(x)", _norm),
        ("Matrix array", "([[a, b], [c, d]])", _fixed(1, lambda rows: rows)),
        ("Eq", "(a, b)", _relation("=")),
        ("Ne", "(a, b)", _relation("≠")),
    )
    for name in names.split()
}


def read(reader: Reader) -> Node | None:
    """The form whose name and opening bracket stand here, if it is one."""
    start, name = reader.position, reader.peek().text
    if name not in _FORMS:
        return None
    reader.take()
    with reader.bracketed():
        arguments, separators = reader.items()
    reader.deeper(len(arguments) if name != "Piecewise" else 0)
    example, build = _FORMS[name]
    span = reader.span_from(start)
    node = build(arguments, span) if set(separators) <= {","} else None
    if node is None:
        raise reader.error(f"{name} cannot take these arguments.", span, f"Write {name}{example}.")
    return node
