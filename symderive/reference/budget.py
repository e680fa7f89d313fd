"""Budgets of work, counted in operations and never in time, so that verdicts repeat."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

OUT_OF_WORK = "the budget of work ran out"

_CURRENT = threading.local()


@dataclass
class Budget:
    """The work that is left, and the integrals that it has already paid for."""

    left: float
    integrals: dict[Hashable, Any] = field(default_factory=dict)


def current_budget() -> Budget:
    return _CURRENT.budget


@contextmanager
def budget(operations: float) -> Iterator[Budget]:
    """The budget of every evaluator that this thread makes meanwhile. An outer one pays for it."""
    outer = getattr(_CURRENT, "budget", None)
    start = min(operations, outer.left) if outer else operations
    _CURRENT.budget = own = Budget(start, outer.integrals) if outer else Budget(start)
    try:
        yield own
    finally:
        _CURRENT.budget = outer
        if outer:
            outer.left -= start - own.left
