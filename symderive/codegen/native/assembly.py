"""Writing LLVM's text form, with operators on values.

A value is a scalar or a vector of lanes. Mixing the two repeats the scalar, and Python numbers are
constants, so one piece of Python emits both the scalar and the vector form of a computation.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

REAL, INTEGER, FLAG, POINTER, C_INT = "double", "i64", "i1", "ptr", "i32"
_SUFFIXES = {REAL: "f64", POINTER: "p0"}
_CASTS = {(REAL, INTEGER): "fptosi", (INTEGER, REAL): "sitofp", (FLAG, REAL): "uitofp"}
_CASTS |= {(FLAG, INTEGER): "zext", (C_INT, INTEGER): "sext", (INTEGER, C_INT): "trunc"}
_CASTS |= {(INTEGER, POINTER): "inttoptr", (POINTER, INTEGER): "ptrtoint"}
# LLVM's time grows with the square of a block's length, so long ones are cut.
_LONGEST_BLOCK = 200

# A Value or a Python number. Spelled Any because index arithmetic moves freely between the two.
Operand = Any


def _type(kind: str, lanes: int) -> str:
    return kind if lanes == 1 else f"<{lanes} x {kind}>"


def _literal(number: float, kind: str) -> str:
    if kind == REAL:
        return "0x" + struct.pack(">d", number).hex()
    if kind == POINTER:
        return f"inttoptr (i64 {number} to ptr)" if number else "null"
    return str(int(number))


def _operator(real: str, integer: str, reflected: bool = False) -> Callable[..., Value]:
    def apply(self: Value, other: Operand) -> Value:
        a, b = (other, self) if reflected else (self, other)
        if type(other) is not Value or other.lanes != self.lanes:
            a, b = self.code.alike(a, b)
        name = real if a.kind == REAL else integer
        return self.code.emit(f"{name} {a}, {b.name}", FLAG if "cmp" in name else a.kind, a.lanes)

    return apply


class Value:
    """A register or a constant. Adding an integer to a pointer moves it by that many words."""

    __slots__ = ("code", "kind", "lanes", "name")

    def __init__(self, code: Function, name: str, kind: str, lanes: int = 1) -> None:
        self.code, self.name, self.kind, self.lanes = code, name, kind, lanes

    @property
    def type(self) -> str:
        return _type(self.kind, self.lanes)

    def __str__(self) -> str:
        return f"{self.kind if self.lanes == 1 else self.type} {self.name}"

    def __add__(self, other: Operand) -> Value:
        if self.kind != POINTER:
            return self.__radd__(other)
        step = self.code.value(other, INTEGER)
        return self.code.emit(f"getelementptr double, {self}, {step}", POINTER, step.lanes)

    __radd__ = _operator("fadd", "add")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", True)
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", True)
    __floordiv__, __mod__ = _operator("", "sdiv"), _operator("frem", "srem")
    __and__, __or__, __xor__ = (_operator("", name) for name in ("and", "or", "xor"))
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "ashr")
    __lt__, __le__ = _operator("fcmp olt", "icmp slt"), _operator("fcmp ole", "icmp sle")
    __gt__, __ge__ = _operator("fcmp ogt", "icmp sgt"), _operator("fcmp oge", "icmp sge")
    equals, differs = _operator("fcmp oeq", "icmp eq"), _operator("fcmp une", "icmp ne")

    def __neg__(self) -> Value:
        if self.kind != REAL:
            return 0 - self
        return self.code.emit(f"fneg {self}", REAL, self.lanes)

    def __invert__(self) -> Value:
        return self ^ True

    def __abs__(self) -> Value:
        return self.code.intrinsic("fabs", self)

    def to(self, kind: str) -> Value:
        """The same number as another kind."""
        return self if kind == self.kind else self._cast(_CASTS[self.kind, kind], kind)

    def bits(self) -> Value:
        """A real's bits as an integer, or the reverse."""
        return self._cast("bitcast", INTEGER if self.kind == REAL else REAL)

    def _cast(self, how: str, kind: str) -> Value:
        return self.code.emit(f"{how} {self} to {_type(kind, self.lanes)}", kind, self.lanes)

    def where(self, then: Operand, otherwise: Operand) -> Value:
        a, b = self.code.alike(then, otherwise, lanes=self.lanes)
        return self.code.emit(f"select {self}, {a}, {b}", a.kind, a.lanes)

    def at_most(self, bound: Operand) -> Value:
        """NaN stays NaN, here and in `at_least`."""
        return (self > bound).where(bound, self)

    def at_least(self, bound: Operand) -> Value:
        return (self < bound).where(bound, self)

    def any(self) -> Value:
        if self.lanes == 1:
            return self
        return self.code.emit(f"bitcast {self} to i{self.lanes}", f"i{self.lanes}").differs(0)

    def lane(self, which: Operand) -> Value:
        if self.lanes == 1:
            return self
        return self.code.emit(f"extractelement {self}, {self.code.value(which)}", self.kind)

    def with_lane(self, which: Operand, entry: Value) -> Value:
        text = f"insertelement {self}, {entry}, {self.code.value(which)}"
        return self.code.emit(text, self.kind, self.lanes)

    def shuffled(self, picks: Sequence[int], other: Value | None = None) -> Value:
        """The chosen lanes of this vector followed by `other`."""
        if len(picks) == 1:
            return self.lane(picks[0])
        mask = f"<{len(picks)} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"
        text = f"shufflevector {self}, {other or self}, {mask}"
        return self.code.emit(text, self.kind, len(picks))

    def pieces(self, lanes: int) -> list[Value]:
        if self.lanes <= lanes:
            return [self]
        return [self.shuffled(range(at, at + lanes)) for at in range(0, self.lanes, lanes)]

    def spread(self, lanes: int) -> Value:
        """A scalar repeated in every lane."""
        if self.lanes == lanes:
            return self
        if not self.name.startswith("%"):
            return Value(self.code, f"splat ({self})", self.kind, lanes)
        return Value(self.code, "poison", self.kind, 2).with_lane(0, self).shuffled([0] * lanes)

    def load(self, kind: str = REAL, lanes: int = 1) -> Value:
        """What a pointer points to. A vector of pointers gathers."""
        if self.lanes == 1:
            return self.code.emit(f"load {_type(kind, lanes)}, {self}, align 1", kind, lanes)
        code, lanes = self.code, self.lanes
        name = f"llvm.masked.gather.v{lanes}{_SUFFIXES.get(kind, kind)}.v{lanes}p0"
        every, unset = code.value(True).spread(lanes), Value(code, "poison", kind, lanes)
        return code.external(name, self, code.value(1, C_INT), every, unset, kind=kind, lanes=lanes)

    def prefetch(self, writing: bool = False) -> None:
        """Ask for a cache line. Any address is safe."""
        flags = (self.code.value(flag, C_INT) for flag in (writing, 3, 1))
        self.code.external("llvm.prefetch.p0", self, *flags)

    def store(self, value: Operand) -> None:
        self.code.do(f"store {self.code.value(value)}, {self}, align 1")


class Variable:
    """A value that loops and branches may change."""

    def __init__(self, first: Value) -> None:
        self.kind, self.lanes, self.slot = first.kind, first.lanes, first.code.stack(first.type)
        self.set(first)

    def get(self) -> Value:
        return self.slot.load(self.kind, self.lanes)

    def set(self, value: Operand) -> None:
        self.slot.store(self.slot.code.value(value, self.kind).spread(self.lanes))


class Function:
    """A function under construction."""

    def __init__(self, module: Module, name: str, kinds: Sequence[tuple[str, int]]) -> None:
        self.module, self.name, self._numbers = module, name, count()
        self.arguments = [Value(self, f"%a{at}", *kind) for at, kind in enumerate(kinds)]
        self._slots: list[str] = []
        self.lines: list[str] = []

    def do(self, text: str) -> None:
        self.lines.append(text)

    def emit(self, text: str, kind: str, lanes: int = 1) -> Value:
        number = next(self._numbers)
        self.lines.append(f"%v{number} = {text}")
        if number % _LONGEST_BLOCK == 0:
            self.lines.append(f"br label %next{number}\nnext{number}:")
        return Value(self, f"%v{number}", kind, lanes)

    def value(self, operand: Operand, kind: str | None = None) -> Value:
        if isinstance(operand, Value):
            return operand
        kind = kind or {bool: FLAG, int: INTEGER}.get(type(operand), REAL)
        return Value(self, _literal(operand, kind), kind)

    def alike(self, *operands: Operand, lanes: int = 1) -> list[Value]:
        """The operands as values of one type."""
        kind = None
        for operand in operands:
            if isinstance(operand, Value):
                kind, lanes = operand.kind, max(lanes, operand.lanes)
        return [self.value(operand, kind).spread(lanes) for operand in operands]

    def ramp(self, lanes: int) -> Value:
        """The vector 0, 1, 2, ..."""
        return Value(self, f"<{', '.join(f'i64 {at}' for at in range(lanes))}>", INTEGER, lanes)

    def stack(self, type: str) -> Value:
        name = f"%s{next(self._numbers)}"
        self._slots.append(f"{name} = alloca {type}, align 64")
        return Value(self, name, POINTER)

    def call(
        self, callee: str | int | Value, *args: Operand, kind: str = "", lanes: int = 1
    ) -> Any:
        """Call a function by name, address or pointer. With no `kind` it returns nothing."""
        target = f"@{callee}" if isinstance(callee, str) else self.value(callee, POINTER).name
        listed = ", ".join(str(self.value(arg)) for arg in args)
        if kind:
            return self.emit(f"call {_type(kind, lanes)} {target}({listed})", kind, lanes)
        return self.do(f"call void {target}({listed})")

    def external(self, name: str, *args: Operand, kind: str = "", lanes: int = 1) -> Any:
        """Call a function that LLVM or the C library supplies."""
        listed = ", ".join(self.value(arg).type for arg in args)
        self.module.parts[name] = f"declare {_type(kind or 'void', lanes)} @{name}({listed})"
        return self.call(name, *args, kind=kind, lanes=lanes)

    def intrinsic(self, name: str, *operands: Operand) -> Value:
        """One of LLVM's functions whose arguments and result have one type."""
        values = self.alike(*operands)
        kind, lanes = values[0].kind, values[0].lanes
        suffix = (f"v{lanes}" if lanes > 1 else "") + _SUFFIXES.get(kind, kind)
        return self.external(f"llvm.{name}.{suffix}", *values, kind=kind, lanes=lanes)

    @contextmanager
    def writing(self, lines: list[str]) -> Iterator[None]:
        """Write at the end of other lines for a while."""
        before, self.lines = self.lines, lines
        yield
        self.lines = before

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Hold back what is written, so that more can still be put in front of it."""
        lines: list[str] = []
        with self.writing(lines):
            yield
        self.lines.extend(lines)

    def _labels(self, *names: str) -> list[str]:
        number = next(self._numbers)
        return [f"{name}{number}" for name in names]

    @contextmanager
    def when(self, condition: Value, rare: bool = False) -> Iterator[None]:
        then, after = self._labels("then", "after")
        weights = ", !prof !0" if rare else ""
        self.do(f"br {condition}, label %{then}, label %{after}{weights}\n{then}:")
        yield
        self.do(f"br label %{after}\n{after}:")

    @contextmanager
    def repeat(self) -> Iterator[Callable[[Value], None]]:
        """An endless loop. Yields a function that leaves it unless a condition holds."""
        top, after = self._labels("top", "after")

        def proceed_if(condition: Value) -> None:
            (body,) = self._labels("body")
            self.do(f"br {condition}, label %{body}, label %{after}\n{body}:")

        self.do(f"br label %{top}\n{top}:")
        yield proceed_if
        self.do(f"br label %{top}\n{after}:")

    @contextmanager
    def loop(self, start: Operand, stop: Operand, step: int = 1) -> Iterator[Value]:
        counter = Variable(self.value(start))
        with self.repeat() as proceed_if:
            index = counter.get()
            proceed_if(index < stop)
            yield index
            counter.set(index + step)

    def leave(self, result: Value) -> None:
        """Return early."""
        self.do(f"ret {result}\n{self._labels('unreached')[0]}:")

    def finish(self, result: Value | None = None) -> None:
        listed = ", ".join(map(str, self.arguments))
        head = f"define {result.type if result else 'void'} @{self.name}({listed}) #0 {{"
        lines = [head, *self._slots, *self.lines, f"ret {result or 'void'}", "}"]
        self.module.parts[self.name] = "\n".join(lines)


class Module:
    """Functions that are compiled together."""

    def __init__(self) -> None:
        self.parts: dict[str, str] = {}
        self._shared: dict[tuple[Any, ...], tuple[str, Value | None]] = {}
        self._numbers = count()

    def function(self, name: str, *kinds: str) -> Function:
        return Function(self, f"{name}.{next(self._numbers)}", [(kind, 1) for kind in kinds])

    def outlined(self, body: Callable[..., Value | None], *args: Value) -> Any:
        """``body(*args)`` as a call to a function that is written once for these types."""
        kinds = [(arg.kind, arg.lanes) for arg in args]
        if (key := (body, *kinds)) not in self._shared:
            function = Function(self, f"shared.{next(self._numbers)}", kinds)
            function.finish(result := body(*function.arguments))
            self._shared[key] = function.name, result
        name, result = self._shared[key]
        kind, lanes = (result.kind, result.lanes) if result else ("", 1)
        return args[0].code.call(name, *args, kind=kind, lanes=lanes)

    def __str__(self) -> str:
        closing = (
            'attributes #0 = { nounwind "prefer-vector-width"="512" }',
            '!0 = !{!"branch_weights", i32 1, i32 2000}',
            "!1 = !{i32 1}",
        )
        return "\n".join([*self.parts.values(), *closing])
