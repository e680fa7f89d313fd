"""Sums, products and powers of many operands, laid out so that loops do the least work."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import reduce
from itertools import groupby
from operator import mul

from symderive.calculus.graph import Axis, Graph, Node, reachable
from symderive.calculus.inputs import within
from symderive.calculus.rewriting import rebuilt, substitute

_NEUTRAL_ARGUMENTS = {"log": 1.0, "log1p": 0.0, "log1mexp": -1.0}
_DEEPEST_LOG = 6
_STRIDE = Fraction(2) ** 900


def _width(node: Node) -> tuple[int, list[int], bool]:
    return len(node.axes), sorted((axis.number for axis in node.axes), reverse=True), node.varies


def total(terms: Sequence[Node]) -> Node:
    """A sum in which the terms with the fewest axes are added first."""
    graph = terms[0].graph
    groups = groupby(sorted(terms, key=lambda term: len(term.axes)), lambda term: len(term.axes))
    return reduce(graph.add, (graph.total(list(group)) for _, group in groups))


def product(graph: Graph, above: Sequence[Node], below: Sequence[Node] = ()) -> Node:
    """A ratio of products whose narrowest factors are outermost, where a sum can take them out."""
    factors = [(node, True) for node in above] + [(node, False) for node in below]
    factors.sort(
        key=lambda pair: (_width(pair[0]), pair[0].op not in _NEUTRAL_ARGUMENTS), reverse=True
    )
    result = graph.one
    for _, group in groupby(factors, lambda pair: _width(pair[0])):
        members = list(group)
        result *= reduce(mul, (node for node, is_above in members if is_above), graph.one)
        result /= reduce(mul, (node for node, is_above in members if not is_above), graph.one)
    return result


def scaled(node: Node, factor: Fraction) -> Node:
    """A multiple of `node`, by a factor that may lie beyond the range of a float."""
    while factor and not 1 / _STRIDE <= abs(factor) <= _STRIDE:
        stride = _STRIDE if abs(factor) > 1 else 1 / _STRIDE
        node, factor = node * float(stride), factor / stride
    if abs(factor.numerator) == 1 and factor.denominator < 2**53 and not node.axes:
        return node * factor.numerator / factor.denominator
    return node * float(factor)


def integer_power(base: Node, exponent: int) -> Node:
    """By repeated squaring, whose derivatives are exact at 0."""
    if exponent <= 1:
        return base if exponent else base.graph.one
    half = integer_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def terms_of(node: Node) -> Iterator[Node]:
    """The terms of a sum, each with its sign."""
    stack = [(node, False)]
    while stack:
        term, negated = stack.pop()
        if term.op in ("add", "sub"):
            stack += [(term.args[1], negated != (term.op == "sub")), (term.args[0], negated)]
        elif term.op == "neg":
            stack.append((term.args[0], not negated))
        else:
            yield -term if negated else term


def summed(terms: Sequence[Node], axis: Axis) -> Node:
    """The sum of terms over an axis. Terms that need only a sum of the data leave the loop."""
    graph = terms[0].graph
    grouped = [_by_group(term, axis) for term in terms]
    if any(grouped):
        others = [term for term, found in zip(terms, grouped, strict=True) if not found]
        return total([*filter(None, grouped), *([summed(others, axis)] if others else [])])
    inside = [term for term in terms if _varies_along(term, axis)]
    outside = [graph.sum(term, axis) for term in terms if not _varies_along(term, axis)]
    if not any(term.varies for term in terms):
        inside, outside = list(terms), []
    return total([*outside, graph.sum(total(inside), axis)] if inside else outside)


def _by_group(term: Node, axis: Axis) -> Node | None:
    """The sum over i of [z[i] = k] f(i, k), in one pass that sends each row to its own k."""
    graph, found = term.graph, _without_delta(term, axis)
    if found is None:
        return None
    rest, label, at = found
    label, length = graph.real(label), at.attr.size
    known = within(label, graph.real(length))
    position = graph.integer(graph.select(known, label, 0))
    share = graph.select(known, substitute(rest, {at.attr: position}), 0)
    return graph.make("scatter", (share, position, at, length), (axis,))


def _without_delta(term: Node, axis: Axis) -> tuple[Node, Node, Node] | None:
    """The rest of a product, and the two sides of a delta in it: a label and an outer index."""
    if term.op == "select" and term.args[0].op == "eq" and term.args[2].equals(0):
        for label, side in (term.args[0].args, term.args[0].args[::-1]):
            at = side.args[0] if side.op == "real" else side
            if at.op == "index" and axis in label.axes and at.attr not in label.axes:
                return term.args[1], label, at
    factors = {"mul": term.args, "neg": term.args, "div": term.args[:1]}.get(term.op, ())
    for place, factor in enumerate(factors):
        if (
            len(factor.axes) > 1
            and factor.args[:1] != factor.args[1:]
            and (found := _without_delta(factor, axis))
        ):
            return rebuilt(term, [*term.args[:place], found[0], *term.args[place + 1 :]]), *found[
                1:
            ]
    return None


def _varies_along(term: Node, axis: Axis) -> bool:
    while term.op in ("neg", "mul", "div"):
        along = [arg for arg in term.args if axis in arg.axes]
        if len(along) != 1 or (term.op == "div" and along[0] is term.args[1]):
            break
        term = along[0]
    return term.varies and axis in term.axes


def reduced_product(body: Node, axis: Axis) -> Node:
    """A product over an axis, through logs. Zeros stay factors, so two derivatives are exact."""
    graph = body.graph
    is_zero = graph.eq(body, 0)
    zeros, negatives = (
        graph.sum(graph.select(test, 1, 0), axis) for test in (is_zero, graph.lt(body, 0))
    )
    logs = graph.sum(graph.log(graph.abs(graph.select(is_zero, 1, body))), axis)
    vanishing = graph.select(is_zero, body, 0)
    one, squares = graph.sum(vanishing, axis), graph.sum(vanishing * vanishing, axis)
    several = graph.select(graph.eq(zeros, 2), (one * one - squares) / 2, 0)
    rest = graph.select(graph.eq(zeros, 0), 1, graph.select(graph.eq(zeros, 1), one, several))
    return graph.power_sign(-graph.one, negatives) * graph.exp(logs) * rest


def zero_times_log(old: Node, args: list[Node]) -> Node:
    """The rule that a datum of 0 times a log is 0, as a likelihood needs."""
    node = rebuilt(old, args)
    if node.op != "mul" or node.kind != "real":
        return node
    for count, logs in (node.args, node.args[::-1]):
        if not count.varies and _has_log(logs) and _has_data(count):
            absent = node.graph.eq(count, 0)
            if count.axes <= logs.axes:
                return count * _neutralised(logs, absent)
            return node.graph.select(absent, 0, node)
    return node


def _is_linear(node: Node) -> bool:
    is_multiple = node.op == "mul" and node.args[0].op == "const"
    return is_multiple or node.op in ("add", "sub", "neg", "select")


def _has_log(node: Node, depth: int = _DEEPEST_LOG) -> bool:
    if node.op in _NEUTRAL_ARGUMENTS:
        return True
    return depth > 0 and _is_linear(node) and any(_has_log(arg, depth - 1) for arg in node.args)


def _has_data(node: Node) -> bool:
    return any(each.op == "load" for each in reachable([node]))


def _neutralised(node: Node, absent: Node, depth: int = _DEEPEST_LOG) -> Node:
    graph = node.graph
    if node.op in _NEUTRAL_ARGUMENTS:
        return graph.call(node.op, graph.select(absent, _NEUTRAL_ARGUMENTS[node.op], node.args[0]))
    if not _has_log(node, depth):
        return node
    return rebuilt(node, [_neutralised(arg, absent, depth - 1) for arg in node.args])


def real_constant(graph: Graph, number: Fraction) -> Node:
    try:
        return graph.const(float(number))
    except OverflowError:
        return graph.const(math.inf if number > 0 else -math.inf)
