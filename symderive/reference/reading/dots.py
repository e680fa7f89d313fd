"""Ellipses: ``x_1 + ... + x_n`` is a sum whose body is found by comparing its ends."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from symderive.notation import tree
from symderive.notation.tree import Node

INDEX = tree.Name("ι")
GUESSED = tree.Name("ϰ")  # the index of a series whose pattern is only a guess
_ONE = tree.Number(Fraction(1))


def without_dots(node: Node) -> Node:
    """`node`, with each run whose pattern is plain written as a sum, a product or a table."""
    node = tree.rebuild(node, without_dots)
    match node:
        case tree.Sum(items) if run := _run(items):
            return _spliced(node, "sum", items, run)
        case tree.Sum((*earlier, first, second, last)) if _is_dots(last):
            if tail := _continued(first, second):
                return replace(node, terms=(*earlier, tail)) if earlier else tail
        case tree.Product(items, signs) if set(signs) <= {"", "*", "×"} and (run := _run(items)):
            return _spliced(node, "prod", items, run)
        case tree.Listing("[]" | "()" | "", items) if table := _table(items):
            return tree.Call("tabulate", table, span=node.span)
        case tree.Call("max" | "min" as kind, items) if table := _table(items):
            return tree.Reduction(kind, *table, span=node.span)
        case tree.Call("diag", items) if table := _table(items):
            return replace(node, arguments=(tree.Call("tabulate", table),))
        case tree.Matrix((items,)) if table := _table(items):
            row = tree.Transpose(tree.Product((_ONE, tree.Call("tabulate", table)), ("",)))
            return replace(row, span=node.span)
        case tree.Matrix(rows) if len(rows[0]) == 1 and (table := _table([r[0] for r in rows])):
            return tree.Product((_ONE, tree.Call("tabulate", table)), ("",), span=node.span)
    return node


def _continued(first: Node, second: Node) -> Node | None:
    """The endless sum in which each number that differs between two terms keeps its stride."""
    is_negative = [isinstance(each, tree.Negate) for each in (first, second)]
    first, second = (
        each.body if isinstance(each, tree.Negate) else each for each in (first, second)
    )
    if isinstance(second, tree.Power) and second.base == first:
        first = tree.Power(first, _ONE)
    strides: list[Fraction] = []

    def progression(a: Node, b: Node) -> Node:
        if not (isinstance(a, tree.Number) and isinstance(b, tree.Number)):
            strides.append(Fraction(0))
            return a
        strides.append(b.value - a.value)
        return tree.Sum((a, tree.Product((tree.Number(abs(strides[-1])), GUESSED), ("*",))))

    body = _merged(first, second, progression)
    if not strides or min(strides) <= 0:
        return None
    if is_negative[0] != is_negative[1]:
        body = tree.Product((tree.Power(tree.Negate(_ONE), GUESSED), body), ("*",))
    over = tree.Range(GUESSED, tree.Number(Fraction(0)), tree.Name("oo"))
    return tree.Reduction("sum", tree.Negate(body) if is_negative[0] else body, over)


Run = tuple[int, int, Node, tree.Range]


def _spliced(node: Node, kind: str, items: tuple[Node, ...], run: Run) -> Node:
    start, end, body, over = run
    kept = (*items[:start], tree.Reduction(kind, body, over, span=node.span), *items[end:])
    if len(kept) == 1:
        return kept[0]
    if kind == "sum":
        return tree.Sum(kept, span=node.span)
    return tree.Product(kept, ("*",) * (len(kept) - 1), span=node.span)


def _table(items: tuple[Node, ...] | list[Node]) -> tuple[Node, tree.Range] | None:
    run = _run(tuple(items))
    return run[2:] if run and run[:2] == (0, len(items)) else None


def _is_dots(node: Node) -> bool:
    return isinstance(node.body if isinstance(node, tree.Negate) else node, tree.Dots)


def _run(items: tuple[Node, ...]) -> Run | None:
    """The stretch of `items` around the one ellipsis, its typical item, and its range."""
    gaps = [at for at, item in enumerate(items) if _is_dots(item)]
    if len(gaps) != 1 or not 0 < gaps[0] < len(items) - 1:
        return None
    start, end = gaps[0] - 1, gaps[0] + 2
    differences: set[tuple[Node, Node]] = set()
    body = _generalised(items[start], items[end - 1], differences)
    if len(differences) != 1:
        return None
    ((first, last),) = differences
    if not isinstance(first, tree.Number) or first.value.denominator != 1:
        return None
    while start and first.value and _is_instance(items[start - 1], body, first.value - 1):
        start, first = start - 1, tree.Number(first.value - 1)
    # 1 + 3 + ... + n counts in twos, and so does anything with a like term left over.
    if start and body == INDEX and isinstance(items[start - 1], tree.Number):
        return None
    if start and isinstance(skipped := _position(items[start - 1], body), tree.Number):
        return None if skipped.value < first.value else (start, end, body, _range(first, last))
    while end < len(items) and (later := _position(items[end], body)) and _follows(later, last):
        end, last = end + 1, later
    return start, end, body, _range(first, last)


def _range(first: Node, last: Node) -> tree.Range:
    return tree.Range(INDEX, first, last)


def _follows(later: Node, last: Node) -> bool:
    return last == tree.Sum((later, tree.Negate(_ONE)))


def _position(item: Node, body: Node) -> Node | None:
    differences: set[tuple[Node, Node]] = set()
    _generalised(body, item, differences)
    pairs = list(differences)
    return pairs[0][1] if len(pairs) == 1 and pairs[0][0] == INDEX else None


def _is_instance(item: Node, body: Node, at: Fraction) -> bool:
    return _position(item, body) == tree.Number(at)


def _generalised(first: Node, last: Node, differences: set[tuple[Node, Node]]) -> Node:
    """What the two have in common, with the index wherever they differ."""

    def note(a: Node, b: Node) -> Node:
        differences.add((a, b))
        return INDEX

    return _merged(first, last, note)


def _merged(first: Node, last: Node, join: Callable[[Node, Node], Node]) -> Node:
    if first == last:
        return first
    hollow = [tree.rebuild(each, lambda _: INDEX) for each in (first, last)]
    if hollow[0] != hollow[1] or not tree.children(first):
        return join(first, last)
    others = iter(tree.children(last))
    return tree.rebuild(first, lambda child: _merged(child, next(others), join))
