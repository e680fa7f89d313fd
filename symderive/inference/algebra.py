"""Linear algebra on one thread: it rounds the same everywhere, and stays fast on a busy machine."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

# Below this dimension BLAS starts no threads in any case.
_SMALL = 12
_lock = threading.RLock()


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_thread(dimension: int) -> Iterator[None]:
    if dimension < _SMALL:
        yield
        return
    with _lock, _libraries().limit(limits=1, user_api="blas"):
        yield
