"""Running chunks of a loop in threads that live for one call."""

from __future__ import annotations

import os
from collections.abc import Callable

from symderive.codegen.native.assembly import C_INT, INTEGER, POINTER, Value
from symderive.codegen.native.jit import thread_count
from symderive.codegen.native.memory import Arena, whole_lines

# In the units of `tasks.work`, about what it costs to start a thread twice.
CHUNK_WORK = 4_000_000
MOST_CHUNKS = 64
# Some systems give a new thread far less stack than the main one has.
_STACK_BYTES, _ATTRIBUTE_WORDS = 8 << 20, 16


class Closure:
    """The function that threads run. Its first word of scratch points to the captured values."""

    def __init__(self, outer: Arena) -> None:
        self.code = outer.code.module.function("worker", POINTER)
        (scratch,) = self.code.arguments
        self.context = scratch.load(POINTER)
        self.arena = Arena(scratch + 1)
        self.captured: dict[str, tuple[Value, Value]] = {}
        self._start = self.code.lines

    def capture(self, value: Value) -> Value:
        """A scalar of the calling function."""
        if not value.name.startswith("%"):
            return Value(self.code, value.name, value.kind)
        if value.name not in self.captured:
            with self.code.writing(self._start):
                slot = self.context + (len(self.captured) + 1)
                self.captured[value.name] = value, slot.load(value.kind)
        return self.captured[value.name][1]


def for_each_chunk(
    arena: Arena, chunks: Value, threads: Value, body: Callable[[Closure, Value], None]
) -> None:
    """Run `body` for every chunk. Threads take the next chunk as they come free."""
    closure, code = Closure(arena), arena.code
    worker = closure.code
    with worker.aside(), worker.repeat() as proceed_if:
        chunk = worker.emit(f"atomicrmw add {closure.context}, i64 1 monotonic", INTEGER)
        proceed_if(chunk < closure.capture(chunks))
        body(closure, chunk)
    worker.finish(worker.value(0, POINTER))

    context = arena.take(len(closure.captured) + 1)
    context.store(0)
    for slot, (value, _) in enumerate(closure.captured.values(), 1):
        (context + slot).store(value)
    most = min(thread_count(), MOST_CHUNKS) if os.name == "posix" else 1
    each = whole_lines(closure.arena.workspace_words + 1)
    scratch = arena.take(most * each)
    count = threads.at_most(chunks >> 1).at_most(most).at_least(1)
    with code.loop(0, count) as thread:
        (scratch + thread * each).store(context)
    if most == 1:
        code.call(worker.name, scratch, kind=POINTER)
        return
    handles, failures = arena.take(most), arena.take(most)
    start, null = Value(code, f"@{worker.name}", POINTER), code.value(0, POINTER)
    attributes = arena.take(_ATTRIBUTE_WORDS)
    code.external("pthread_attr_init", attributes, kind=C_INT)
    code.external("pthread_attr_setstacksize", attributes, _STACK_BYTES, kind=C_INT)
    with code.loop(1, count) as thread:
        arguments = handles + thread, attributes, start, scratch + thread * each
        (failures + thread).store(code.external("pthread_create", *arguments, kind=C_INT))
    code.external("pthread_attr_destroy", attributes, kind=C_INT)
    code.call(worker.name, scratch, kind=POINTER)
    with code.loop(1, count) as thread, code.when((failures + thread).load(C_INT).equals(0)):
        code.external("pthread_join", (handles + thread).load(POINTER), null, kind=C_INT)
