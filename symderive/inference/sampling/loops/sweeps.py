"""The one loop that runs a chain, and its cache on disk."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
from numpy.random import Generator

from symderive.inference.sampling.loops.basics import OPTIONS, Block, copy, publish
from symderive.inference.sampling.loops.exact import Exact, update_all
from symderive.inference.sampling.loops.hamiltonian import CHOSEN_SLOPE, transition
from symderive.inference.sampling.loops.jumps import Modes, jump
from symderive.inference.sampling.loops.slicing import scan


def _loop(edition: int) -> Callable[..., int]:
    def advance(
        rng: Generator,
        state: np.ndarray,
        exact: Exact | None,
        sliced: Block | None,
        flowing: Block | None,
        modes: Modes,
        scratch: np.ndarray,
        thin: int,
        kept: np.ndarray,
        diverged: np.ndarray,
        slopes: np.ndarray,
    ) -> int:
        """Fill each row of `kept` with the start of the state after `thin` more sweeps.

        `slopes` takes the Hamiltonian block's gradients, if it has rows. Numba compiles only the
        updates that are not None.
        """
        moved = True
        for row in range(len(kept)):
            for _ in range(thin):
                if exact is not None:
                    update_all(rng, exact, state)
                    moved = True
                if sliced is not None and len(sliced.scale):
                    scan(rng, sliced, state)
                    publish(sliced, state, scratch)
                    moved = True
                if flowing is not None:
                    if len(modes.centres):
                        jump(rng, flowing, modes, state)
                        moved = True
                    diverged[row] |= transition(rng, flowing, state, moved)
                    publish(flowing, state, scratch)
                    moved = False
            copy(state, kept[row], kept.shape[1])
            if flowing is not None and len(slopes):
                copy(flowing.work[CHOSEN_SLOPE, 1:], slopes[row], slopes.shape[1])
        return edition

    try:
        return numba.njit(nogil=True, cache=True, **OPTIONS)(advance)
    except RuntimeError:  # There is no folder that numba may write to.
        return numba.njit(nogil=True, **OPTIONS)(advance)


# Numba's cache notices changes to this file and to a closure's values, but not to other files.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
advance = _loop(zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES)))
