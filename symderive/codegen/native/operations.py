"""One node's instructions, given those of its arguments."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from symderive.calculus.graph import Node
from symderive.codegen.native import elementary, library, special
from symderive.codegen.native.assembly import INTEGER, REAL, Function, Operand, Value
from symderive.codegen.native.memory import as_value, plus, times

_INSTRUCTIONS: dict[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "lt", "le")},
    "div": operator.truediv,
    "eq": Value.equals,
    "ne": Value.differs,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "select": Value.where,
    "real": lambda a: a.to(REAL),
    "integer": lambda a: (abs(a) < 2.0**62).where(a, 0.0).to(INTEGER),
    "sqrt": lambda a: a.code.intrinsic("sqrt", a),
    "floor": lambda a: a.code.intrinsic("floor", a),
    "fma": lambda a, b, c: a.code.intrinsic("fmuladd", a, b, c),
}
# A library call in a vector would be made once for each lane.
_ON_VECTORS: dict[str, Callable[..., Value]] = {
    **{name: getattr(elementary, name) for name in ("exp", "expm1", "log", "log1p", "tanh")},
    **{name: getattr(special, name) for name in ("loggamma", "digamma", "erf", "erfc", "erfcx")},
    **{name: getattr(elementary, name) for name in ("sin", "cos", "atan", "sinh", "cosh")},
    "pow": elementary.power,
}
_ONLY_IN_LIBRARY = "tan asin acos atan2 asinh acosh atanh gamma gammainc gammaincc"
FUNCTIONS = frozenset((*_ON_VECTORS, *_ONLY_IN_LIBRARY.split(), "zeta", "ive", "kve"))
PRIMITIVES = FUNCTIONS | {"abs", "sqrt", "floor"}


def cost(node: Node) -> int:
    """Roughly how many instructions it takes."""
    return 25 if node.op in FUNCTIONS else 1


def apply(node: Node, args: Sequence[Operand], code: Function, inline: bool) -> Operand:
    """Without `inline`, a vector function is written once and called, which compiles faster."""
    if node.kind == "int" and (linear := _linear(node.op, args, code)) is not None:
        return linear
    values = [as_value(arg, code) for arg in args]
    if node.op in _INSTRUCTIONS:
        return _INSTRUCTIONS[node.op](*values)
    function = _own_function(node, max(value.lanes for value in values))
    if function is None:
        return library.call(node.op, *values)
    values = code.alike(*values)
    return function(*values) if inline else code.module.outlined(function, *values)


def _linear(op: str, args: Sequence[Operand], code: Function) -> Operand:
    if op == "add":
        return plus(args[0], args[1], code)
    if op == "sub":
        return plus(args[0], times(args[1], -1), code)
    if op == "neg":
        return times(args[0], -1)
    return times(args[1], args[0]) if op == "mul" and isinstance(args[0], int) else None


def _own_function(node: Node, lanes: int) -> Callable[..., Value] | None:
    if node.op == "zeta":
        order = node.args[0].attr if node.args[0].op == "const" else None
        return _ZETAS.get(order, special.zeta)
    if lanes == 1:
        return None
    if node.op == "log1p" and _is_decay(node.args[0]):
        return elementary.log1p_of_fraction
    return _ON_VECTORS.get(node.op)


def _zeta_of_order(order: int) -> Callable[..., Value]:
    return lambda _, x: special.zeta(order, x)


_ZETAS: dict[float | None, Callable[..., Value]] = {s: _zeta_of_order(s) for s in range(2, 9)}


def _is_decay(node: Node) -> bool:
    """Whether it is exp(-|t|)."""
    for op in ("exp", "neg"):
        if node.op != op:
            return False
        node = node.args[0]
    return node.op == "abs"
