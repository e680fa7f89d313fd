"""Whether ``a(b + c)`` is a call or a product, judged by how the whole page uses the name."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from symderive.core.names import GREEK
from symderive.documents.quantities import is_name, letter
from symderive.notation import tree
from symderive.notation.resolve import resolve
from symderive.notation.tree import Apply, Node

_USUAL_FUNCTIONS = frozenset(
    {"f", "g", "F", "G", "E", "Gamma", "Phi", "phi", "psi", "Psi", "ell", "O"}
)
_ARITHMETIC = (tree.Sum, tree.Product, tree.Quotient, tree.Power, tree.Negate, tree.Transpose)


def _head(call: Apply) -> Node:
    return call.head.base if isinstance(call.head, tree.Power | tree.Transpose) else call.head


def _is_plain_call(call: Apply) -> bool:
    """Nobody brackets one name, or a list, to multiply by it."""
    first = call.arguments[0]
    if isinstance(first, tree.Negate) or isinstance(call.head, tree.Transpose):
        return False
    return len(call.arguments) > 1 or is_name(first) or isinstance(first, tree.Chain)


def _operands(node: Node) -> set[Node]:
    """The names that `node` computes with."""
    heads = {id(part.head) for part in tree.walk(node) if isinstance(part, Apply)}
    return {
        child
        for part in tree.walk(node)
        if isinstance(part, (*_ARITHMETIC, tree.Call)) and id(part) not in heads
        for child in tree.children(part)
        if is_name(child)
    }


def _with_rows(node: Node) -> Node:
    """``(a b)ᵀ`` in front of a written-out matrix can only be meant as a row."""
    match node:
        case tree.Product(factors):
            for at, pair in enumerate(pairwise(factors)):
                match pair:
                    case tree.Transpose(tree.Listing("()", items)), tree.Matrix():
                        row = tree.Matrix((items,), span=pair[0].span)
                        return replace(node, factors=(*factors[:at], row, *factors[at + 1 :]))
    return tree.rebuild(node, _with_rows)


class Usage:
    """The names that a page calls, and those that it computes with."""

    def __init__(self, sides: Iterable[Node]) -> None:
        self.called: set[Node] = set()
        self.operands: set[Node] = set()
        for side in sides:
            self.operands |= _operands(side)
            for part in tree.walk(side):
                if isinstance(part, Apply) and _is_plain_call(part):
                    self.called.add(_head(part))

    def readings(self, side: Node) -> tuple[Node, ...]:
        """`side` with its calls settled: the likeliest way, then the other if there is doubt."""
        side = _with_rows(side)
        if not any(isinstance(part, Apply) for part in tree.walk(side)):
            return (resolve(side, bool),)
        side = self._with_order(side)
        nearby = _operands(side)

        def read(doubting: bool) -> Node:
            def is_function(call: Apply) -> bool:
                likely, is_doubtful = self._judge(call, nearby)
                return likely != (doubting and is_doubtful)

            return resolve(side, is_function)

        return tuple(dict.fromkeys((read(False), read(True))))

    def _judge(self, call: Apply, nearby: set[Node]) -> tuple[bool, bool]:
        """Whether `call` is likelier a call, and whether the other reading is plausible."""
        head = _head(call)
        if not is_name(head):
            return isinstance(head, tree.Derivative | tree.Nabla | Apply), False
        is_called, is_operand = self._is_called(head), head in self.operands
        if _is_plain_call(call):
            return True, head in nearby
        if is_operand:
            return is_called and head not in nearby, is_called and head not in nearby
        name = tree.stem(head)
        is_word = name is not None and len(name.text) > 1 and name.text not in GREEK
        is_operator = name is not None and name.font in ("bb", "rm", "cal")
        if is_called or is_word or is_operator:
            return True, False
        is_usual = letter(head) in _USUAL_FUNCTIONS or isinstance(call.arguments[0], tree.Number)
        return is_usual, True

    def _is_called(self, head: Node) -> bool:
        while head not in self.called and isinstance(head, tree.Accent) and head.kind == "prime":
            head = head.base
        return head in self.called

    def _with_order(self, side: Node) -> Node:
        """A closing ``+ θ(h²)`` is a handwritten O, on a page where θ is no quantity."""
        match side:
            case tree.Sum((*terms, Apply(tree.Name("theta" | "Theta") as head, (scale,)) as last)):
                is_power = isinstance(scale, tree.Power)
                if is_power and head not in self.operands:
                    return replace(side, terms=(*terms, tree.Call("O", (scale,), span=last.span)))
        return side
