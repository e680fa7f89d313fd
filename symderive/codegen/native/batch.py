"""A kernel at many points: one in each lane if its loops are short, else one after another."""

from __future__ import annotations

import ctypes
import math
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from symderive.codegen.native.assembly import INTEGER, POINTER, REAL, Module, Operand, Value
from symderive.codegen.native.body import Body
from symderive.codegen.native.jit import MachineCode, host, thread_count
from symderive.codegen.native.memory import Arena, Buffer
from symderive.codegen.native.rows import MOST_VECTOR_NODES
from symderive.codegen.native.storage import aligned_empty
from symderive.codegen.native.tasks import length
from symderive.codegen.native.threads import CHUNK_WORK, Closure, for_each_chunk

_LONGEST_AXIS_IN_LANES, _MOST_ENTRIES_IN_LANES = 48, 1 << 14
# Up to this many entries a point move between memory and lanes by shuffles of registers.
_MOST_SHUFFLED = 64
# In entries: results that outgrow the cache, and the most that is kept for the next call.
_LARGE, _MOST_KEPT = 1 << 21, 1 << 26
_STREAMED_WORK = 120
# How many numbers ahead memory is asked for.
_AHEAD = 512
_Signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)


class _Recycled:
    """Memory for one large result. Once the caller has dropped it, the next call fills it again.

    Fresh pages from the system cost as much as the results themselves.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._spare: deque[np.ndarray] = deque(maxlen=1)

    def is_ready(self, count: int) -> bool:
        return any(len(spare) == count * math.prod(self.shape) for spare in list(self._spare))

    def take(self, count: int) -> np.ndarray:
        size, memory = count * math.prod(self.shape), None
        with suppress(IndexError):
            memory = self._spare.pop()
        if memory is None or len(memory) != size:
            memory = aligned_empty((size,))
        # Every view of the result refers to this array, and none to `memory`.
        lent = np.asarray(memory.data)
        if size <= _MOST_KEPT:
            weakref.finalize(lent, self._spare.append, memory).atexit = False
        return lent.reshape(count, *self.shape)


class Batch:
    """The code reads a list of integers: the counts of points and of steps in a chunk, whether to
    stream, then each input's address and two strides, then each result's address.
    """

    def __init__(self, body: Body) -> None:
        self._body, self._memory = body, [_Recycled(shape) for shape in body.shapes]
        self._sizes = [math.prod(shape) for shape in body.shapes]
        self._arity, self._work, self._threads = body.arity, body.work, thread_count()
        longest = max((length(axis) for node in body.nodes for axis in node.axes), default=0)
        small = body.dimension + sum(self._sizes) <= _MOST_ENTRIES_IN_LANES
        small = small and len(body.nodes) <= MOST_VECTOR_NODES
        self.lanes = host().lanes if small and longest <= _LONGEST_AXIS_IN_LANES else 1
        code = Module().function("batch", POINTER, POINTER, INTEGER)
        self._write(*code.arguments)
        self._code = MachineCode(str(code.module), body.concrete.storage, math.inf)
        self._function = _Signature(self._code.address(code.name))

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each input has shape (count, dimension), for a count of at least `lanes`."""
        count = len(inputs[0])
        large = count * sum(self._sizes) > _LARGE
        # Stores that bypass the cache win only where memory is in place and is the bottleneck.
        stream = large and self._work < _STREAMED_WORK
        stream = stream and all(each.is_ready(count) for each in self._memory)
        results = [
            each.take(count) if large else np.empty((count, *each.shape)) for each in self._memory
        ]
        words = [count, max(2, CHUNK_WORK // (self.lanes * (self._work + 1))), stream]
        words += [word for each in inputs for word in (each.ctypes.data, *each.strides)]
        words += [result.ctypes.data for result in results]
        arguments, workspace = np.array(words, np.int64), np.empty(self._workspace)
        self._function(arguments.ctypes.data, workspace.ctypes.data, self._threads)
        return results

    def _write(self, arguments: Value, workspace: Value, threads: Value) -> None:
        arena, lanes = Arena(workspace), self.lanes
        count, each = ((arguments + at).load(INTEGER) for at in (0, 1))
        steps = (count + (lanes - 1)) // lanes
        chunks = (steps // each).at_least(1)

        def run_chunk(closure: Closure, chunk: Value) -> None:
            start = closure.capture(arguments)
            total = 3 + 3 * self._arity + len(self._sizes)
            words = [(start + at).load(INTEGER) for at in range(total)]
            first = chunk * words[1]
            is_last = (chunk + 1).equals(closure.capture(chunks))
            with closure.code.loop(
                first, is_last.where(closure.capture(steps), first + words[1])
            ) as step:
                # As in a loop over rows, the last step repeats some points.
                self._write_step(closure.arena, (step * lanes).at_most(words[0] - lanes), words[2:])
            closure.code.do("fence seq_cst")

        for_each_chunk(arena, chunks, threads, run_chunk)
        self._workspace = arena.workspace_words
        arena.code.finish()

    def _write_step(self, arena: Arena, point: Value, words: Sequence[Value]) -> None:
        stream, lanes = words[0] > 0, self.lanes
        inputs = [arena.buffer(self._body.dimension, lanes) for _ in range(self._arity)]
        for at, tile in enumerate(inputs):
            address, between_points, between_entries = words[1 + 3 * at : 4 + 3 * at]
            _read(tile, address + point * between_points, between_points, between_entries)
        addresses = zip(words[1 + 3 * self._arity :], self._sizes, strict=True)
        results = [Buffer(address.to(POINTER) + point * size, size) for address, size in addresses]
        if lanes == 1:
            return self._body.write(arena, inputs, results, None)
        tiles = [arena.buffer(size, lanes) for size in self._sizes]
        self._body.write(arena, inputs, tiles, None)
        for tile, result in zip(tiles, results, strict=True):
            _write_out(tile, result, stream & (point & lanes - 1).equals(0))
        return None


def _each_entry(tile: Buffer, action: Callable[[Operand], None]) -> None:
    if tile.size <= _MOST_SHUFFLED:
        for entry in range(tile.size):
            action(entry)
    else:
        with tile.pointer.code.loop(0, tile.size) as position:
            action(position)


def _read(tile: Buffer, address: Value, between_points: Value, between_entries: Value) -> None:
    """Fill the tile from points with any strides, which are in bytes."""
    code, lanes = address.code, tile.lanes

    def contiguous(entry: Operand) -> None:
        start = (address + between_entries * entry).to(POINTER)
        tile.set(entry, start.load(REAL, lanes))
        (start + _AHEAD).prefetch()

    def scattered(entry: Operand) -> None:
        starts = (address + between_entries * entry for _ in range(lanes))
        entries = [
            (start + between_points * lane).to(POINTER).load() for lane, start in enumerate(starts)
        ]
        tile.set(entry, _vector(entries))

    with code.when(between_points.equals(8)):
        _each_entry(tile, contiguous)
    with code.when(between_points.differs(8)):
        _each_entry(tile, scattered)


def _vector(entries: Sequence[Value]) -> Value:
    vector = entries[0].spread(len(entries))
    for lane, entry in enumerate(entries[1:], 1):
        vector = vector.with_lane(lane, entry)
    return vector


def _write_out(tile: Buffer, result: Buffer, stream: Value) -> None:
    """Transpose the tile, so that each point's entries lie together."""
    code, size, lanes = stream.code, tile.size, tile.lanes
    if size > _MOST_SHUFFLED:
        with code.loop(0, lanes) as lane, code.loop(0, size) as entry:
            result.set(lane * size + entry, (tile.pointer + (entry * lanes + lane)).load())
        return
    vectors = dict(zip(range(0, size * lanes, lanes), _interleaved(tile), strict=True))
    with code.when(stream):
        for start, vector in vectors.items():
            code.do(f"store {vector}, {result.pointer + start}, align {8 * lanes}, !nontemporal !1")
    with code.when(~stream):
        for start, vector in vectors.items():
            (result.pointer + start).store(vector)
            (result.pointer + (start + max(_AHEAD, 2 * size * lanes))).prefetch(writing=True)


def _interleaved(tile: Buffer) -> list[Value]:
    """The tile's numbers in order of point. Runs of 2, 4, ... entries come together first."""
    size, lanes = tile.size, tile.lanes
    vectors = [tile.get(entry) for entry in range(size)]
    order = [(entry, point) for entry in range(size) for point in range(lanes)]
    for run in (*(run for run in (2, 4, 8) if run < size and run <= lanes), size):
        places = {number: divmod(at, lanes) for at, number in enumerate(order)}
        order = [each[2] for each in sorted((at[0] // run, at[1], at) for at in order)]
        picks = [places[number] for number in order]
        vectors = [_picked(vectors, picks[at : at + lanes]) for at in range(0, len(picks), lanes)]
    return vectors


def _picked(vectors: Sequence[Value], picks: Sequence[tuple[int, int]]) -> Value:
    """A vector of the given lanes of the given vectors."""
    first, *others = dict.fromkeys(source for source, _ in picks)
    found, kept = vectors[first], [lane for _, lane in picks]
    for other in others or [first]:
        taken = [
            len(picks) + lane if source == other else kept[at]
            for at, (source, lane) in enumerate(picks)
        ]
        found, kept = found.shuffled(taken, vectors[other]), list(range(len(picks)))
    return found
