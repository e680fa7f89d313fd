"""Independent jobs, run here or on any ``concurrent.futures`` executor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from contextlib import suppress
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def run_each(
    work: Callable[[Job], Result], jobs: Sequence[Job], executor: Executor | None = None
) -> Iterator[tuple[int, Result]]:
    """Each job's position and result, as they finish. Jobs that a dead pool lost are run here."""
    remaining = dict(enumerate(jobs))
    futures: dict[Future[Result], int] = {}
    try:
        with suppress(BrokenExecutor):
            for position, job in enumerate(jobs):
                if executor is not None:
                    futures[executor.submit(work, job)] = position
            for future in as_completed(futures):
                yield futures[future], future.result()
                del remaining[futures[future]]
    finally:
        for future in futures:
            future.cancel()
    for position, job in remaining.items():
        yield position, work(job)
