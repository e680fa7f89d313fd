"""Ordering tasks into loops: as few passes as their dependencies allow, the longest outermost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from symderive.calculus.graph import Axis, Node
from symderive.codegen.native import matrices
from symderive.codegen.native.assembly import Operand, Value
from symderive.codegen.native.gram import Gram, sides, strip_rows
from symderive.codegen.native.jit import host
from symderive.codegen.native.memory import Accumulator, Buffer, sum_of_lanes, whole_lines
from symderive.codegen.native.rows import Plan, Rows, plan_rows
from symderive.codegen.native.scope import Scope, Table
from symderive.codegen.native.storage import SMALL
from symderive.codegen.native.tasks import (
    LARGEST_ACCUMULATOR,
    Need,
    Survey,
    Task,
    cell,
    length,
    longest_first,
    volume,
    work,
)
from symderive.codegen.native.threads import CHUNK_WORK, MOST_CHUNKS, Closure, for_each_chunk

# A chunk must do this much for each number that it clears and hands back.
_WORK_FOR_EACH_SUM = 2000


def run(scope: Scope, tasks: Sequence[Task]) -> None:
    """Write the code of the tasks, and of the tables that they need."""
    survey = Survey(frozenset(scope.fixed), scope.lanes > 1, scope.table)
    queue, started = list(tasks), set[Need]()
    waiting: dict[Task, frozenset[Need]] = {}
    filling: dict[Task, tuple[Need, Table]] = {}
    for task in queue:
        waiting[task] = survey.needs(task)
        for need in sorted(waiting[task] - started, key=_need_order):
            table, filler = _start_table(scope, *need)
            started.add(need)
            filling[filler] = need, table
            queue.append(filler)
    done: set[Need] = set()
    while waiting:
        ready = [task for task, needs in waiting.items() if needs <= done]
        # Long loops wait for everything else, so that the most tasks share them.
        first = min((task.axes[:1] for task in ready), key=lambda axes: axes and (volume(axes),))
        group = [task for task in ready if task.axes[:1] == first]
        run_ready(scope, group)
        for task in group:
            del waiting[task]
            if task in filling:
                need, table = filling[task]
                _finish_table(scope, need[0], table)
                done.add(need)


def _need_order(need: Need) -> list[int]:
    return [need[0].number, *(axis.number for axis in need[1])]


def _start_table(scope: Scope, node: Node, free: tuple[Axis, ...]) -> tuple[Table, Task]:
    """Room for a node's values along its `free` axes, and the task that fills it."""
    graph, value, width, entry = node.graph, node, 1, node.graph.const(0)
    axes, adds = longest_first(free), False
    if node.op == "scatter":
        width, entry = node.args[3].attr, node.args[1]
    elif node.op in ("logdet", "argmax"):
        entry, size = cell(graph, node.bound), length(node.bound[0])
        width = matrices.entries(size) if node.op == "logdet" else size + 1
    # A sum that is shorter than a free axis is left for the inside of that axis's loop.
    if node.bound and (node.op != "sum" or not axes or volume(node.bound) >= length(axes[0])):
        value, adds = node.args[0], node.op in ("sum", "scatter")
        axes = tuple(sorted((*node.bound[::-1], *axes), key=length, reverse=True))
    buffer = scope.arena.buffer(volume(free) * width, scope.lanes)
    if adds:
        buffer.clear()
    place = cell(graph, free) * width + entry
    fixed = {axis: scope.fixed.get(axis) for axis in node.axes.difference(free)}
    return Table(buffer, free, width, fixed), Task(value, axes, buffer, place, adds)


def _finish_table(scope: Scope, node: Node, table: Table) -> None:
    if node.op in ("logdet", "argmax"):
        buffer, size = table.buffer, length(node.bound[0])
        with scope.code.loop(0, buffer.size, table.width) as start:
            one = Buffer(buffer.pointer + start * buffer.lanes, table.width, buffer.lanes)
            if node.op == "logdet":
                matrices.invert(one, size, scope.arena)
            else:
                matrices.find_largest(one, size)
    scope.tables.setdefault(node, []).append(table)


def run_ready(scope: Scope, tasks: Sequence[Task]) -> None:
    """Write tasks that start with the same axis, and whose tables are filled."""
    if not tasks or not tasks[0].axes:
        for task in tasks:
            _write(scope, task)
        return
    axis, code = tasks[0].axes[0], scope.code
    plan = plan_rows(scope, axis, tasks) if scope.lanes == 1 else None
    if plan is None:
        with code.aside(), code.loop(0, length(axis)) as position:
            run(scope.inside(axis, position), [_inner(task) for task in tasks])
    elif scope.frame.threads is None or not _sweep_in_chunks(
        scope, scope.frame.threads, plan, tasks
    ):
        _sweep(scope, plan, tasks, 0, plan.steps)


def _inner(task: Task) -> Task:
    return replace(task, axes=task.axes[1:])


def _write(scope: Scope, task: Task) -> None:
    node, target, place = task.value, scope.local(task.target), scope.value(task.place)
    if not task.adds:
        return target.set(place, scope.value(node).spread(scope.lanes))
    fused = node.op == "mul" and scope.home(node) is scope and not scope.table(node)
    factors = [scope.value(each).spread(scope.lanes) for each in (node.args if fused else [node])]
    shared = target.lanes == 1 or isinstance(target, Accumulator)
    return target.add(place, factors, scope.rows.mask if scope.rows and shared else None)


def _sweep(scope: Scope, plan: Plan, tasks: Sequence[Task], first: Operand, last: Operand) -> None:
    """The steps from `first` up to `last` of a vector loop."""
    code, lanes, sums = scope.code, min(plan.lanes, host().lanes), []
    products = {task: pair for task in tasks if (pair := sides(task))}
    stride = strip_rows(products.values()) // plan.lanes if products else plan.steps
    grams = [Gram(*each, stride * plan.lanes, lanes, scope) for each in products.items()]
    inner = [task for gram in grams for task in gram.tasks]
    # Sums that outnumber the registers are quicker in memory than spilled and fetched back.
    crowded = len(tasks) > host().registers * 3 // 4
    allocate = scope.arena.in_memory if crowded else scope.arena.take
    for task in (task for task in tasks if task not in products):
        size = task.target.size
        if task.adds and plan.axis not in task.place.axes and size <= LARGEST_ACCUMULATOR:
            partial = Accumulator(allocate(size * lanes), size, lanes)
            partial.clear()
            sums.append((scope.local(task.target), partial))
            inner.append(replace(_inner(task), target=partial))
        else:
            inner.append(_inner(task))
    with code.aside(), code.loop(first, last, stride) as start:
        stop = (start + stride).at_most(last)
        with code.loop(start, stop) as step:
            rows = Rows(plan, step)
            for strip in (strip for gram in grams for strip in gram.strips):
                strip.row, strip.mask = (step - start) * plan.lanes, rows.mask
            run(scope.inside(plan.axis, rows.position, rows), inner)
        for gram in grams:
            gram.multiply((stop - start) * plan.lanes)
    for gram in grams:
        gram.finish()
    for target, partial in sums:
        _add_into(target, partial)


def _add_into(target: Buffer, partial: Buffer) -> None:
    if target.size == 1:
        return target.add(0, [sum_of_lanes(partial.get(0))])
    with target.pointer.code.loop(0, target.size) as at:
        return target.add(at, [sum_of_lanes(partial.get(at))])


def _sweep_in_chunks(scope: Scope, threads: Value, plan: Plan, tasks: Sequence[Task]) -> bool:
    """Split a long loop for threads, if that pays.

    The chunks depend on the sizes alone. Each has its own sums, and these are added in order, so
    the results do not depend on the number of threads.
    """
    offsets: dict[Buffer, int] = {}
    words = 0
    for task in tasks:
        if task.adds and task.owner is not plan.axis and task.target not in offsets:
            offsets[task.target], words = words, words + task.target.size
    words = whole_lines(words + 1)
    total = sum(volume(task.axes) for task in tasks) + work(plan.moving)
    chunks = min(
        MOST_CHUNKS,
        total // max(CHUNK_WORK, _WORK_FOR_EACH_SUM * words),
        SMALL // words,
        plan.steps // 2,
    )
    if chunks < 4:
        return False
    code, partials = scope.code, scope.arena.take(chunks * words)

    def own(start: Value) -> dict[Buffer, Buffer]:
        return {target: Buffer(start + at, target.size) for target, at in offsets.items()}

    def sweep_chunk(closure: Closure, chunk: Value) -> None:
        start = closure.capture(partials) + chunk * words
        Buffer(start, words).clear()
        targets = own(start)
        mine = [replace(task, target=targets.get(task.target, task.target)) for task in tasks]
        first, last = ((chunk + end) * plan.steps // chunks for end in (0, 1))
        _sweep(scope.within(closure), plan, mine, first, last)

    for_each_chunk(scope.arena, code.value(chunks), threads, sweep_chunk)
    with code.loop(0, chunks) as chunk:
        for target, partial in own(partials + chunk * words).items():
            _add_into(target, partial)
    return True
