"""A progress bar that appears only on a terminal or in a notebook, and only for a long run."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_QUIET_SECONDS = 0.7


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[..., None]]:
    """Gives ``advance(amount=1)``, to be called from one thread."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    watched = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
    started, done = time.monotonic(), 0
    bar: Any = None

    def advance(amount: int = 1) -> None:
        nonlocal bar, done
        done += amount
        if bar is None and watched and done < total and time.monotonic() > started + _QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task(title, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield advance
