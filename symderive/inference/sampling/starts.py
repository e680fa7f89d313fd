"""Where chains begin: around the Laplace fit where there is one, and otherwise at random."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from symderive.core.errors import Unsupported
from symderive.inference.algebra import one_thread
from symderive.inference.entries import Named
from symderive.inference.sampling.coordinates import Coordinates, coordinates
from symderive.inference.sampling.landscape import Landscape, survey
from symderive.inference.sampling.loops import hamiltonian
from symderive.inference.sampling.machine import Chain, Job, Machine, Mover, run
from symderive.inference.sampling.metric import Metric
from symderive.inference.sampling.scheme import Scheme
from symderive.inference.sampling.smoothness import has_walls
from symderive.inference.transforms import FreeSpace

_TRIES = 400
_RADII = (2.0, 2.0, 0.3, 10.0, 2.0, 100.0, 1000.0)
# Labels can settle into a poor arrangement, so each chain is the best of a few short runs.
_AUDITIONS, _AUDITION_SWEEPS = 5, 30


class Sampler:
    """A compiled scheme, with what is known of its density before any draw is made."""

    def __init__(self, scheme: Scheme) -> None:
        self.scheme, self.machine = scheme, Machine(scheme)

    @cached_property
    def landscape(self) -> Landscape:
        block, joint = self.scheme.only_block, self.scheme.joint
        if block is None or has_walls(joint, joint.scope.names):
            return Landscape()
        return survey(block, self.machine.work)

    @cached_property
    def _drawn(self) -> Mover | None:
        """Coordinates for the variables that have exact updates, only to start them from."""
        joint, names = self.scheme.joint, [draw.variable.name for draw in self.scheme.draws]
        if not names:
            return None
        return Mover(
            coordinates(joint, names), joint.scope.variables, self.machine.entries, "slice"
        )

    def metrics(self) -> list[Metric]:
        if self.landscape.gaussian:
            root = self.landscape.fits[0].root
            with one_thread(len(root)):
                return [Metric.of_covariance(root @ root.T)]
        return [Metric.diagonal(np.ones(mover.size)) for mover in self.machine.movers]

    def chain(self, rng: np.random.Generator, start: Any) -> Chain:
        wanted = None if start is None else self._wanted(start)
        if wanted is not None or not self.machine.labelling:
            return self._feasible(rng, wanted)
        tried = [
            self._settled(self._feasible(own, None), _AUDITION_SWEEPS)
            for own in rng.spawn(_AUDITIONS)
        ]
        return max(
            tried, key=lambda chain: np.nan_to_num(self.machine.log(chain.state)[0], nan=-np.inf)
        )

    def _wanted(self, start: Any) -> dict[str, Any]:
        entries = self.machine.entries
        return dict(Named(entries, entries.filled(start, "The start")))

    def _settled(self, chain: Chain, sweeps: int) -> Chain:
        return run(Job(self.machine, chain, self.metrics(), None, 1, sweeps)).chain

    def _feasible(self, rng: np.random.Generator, wanted: Mapping[str, Any] | None) -> Chain:
        machine = self.machine
        tunings = np.zeros((len(machine.movers), hamiltonian.TUNING))
        for tuning, mover in zip(tunings, machine.movers, strict=True):
            tuning[hamiltonian.STEP] = mover.size**-0.25 * (0.8 if self.landscape.gaussian else 0.1)
            tuning[hamiltonian.DEPTH] = 5 * (mover.kind == "nuts")
        for attempt in range(_TRIES if wanted is None else 1):
            chain = Chain(rng, self._guess(rng, attempt, wanted), tunings)
            if self.scheme.draws and not self._is_inside(chain.state):
                # An exact draw lands inside the support wherever it starts from.
                chain = self._settled(chain, 3)
                rng = chain.rng
            if self._is_inside(chain.state):
                return chain
        where = "every starting point tried" if wanted is None else "the start"
        raise Unsupported(
            f"The density is zero or undefined at {where}. Declare the support in `over`, "
            "or give start={name: value} where the density is positive."
        )

    def _is_inside(self, state: np.ndarray) -> bool:
        routines = [mover.density for mover in self.machine.movers]
        if self.scheme.draws:
            routines.append(self.machine.log)
        return all(np.isfinite(routine(state)).all() for routine in routines)

    def _guess(
        self, rng: np.random.Generator, attempt: int, wanted: Mapping[str, Any] | None
    ) -> np.ndarray:
        machine, fits = self.machine, self.landscape.fits
        state, declared = np.zeros(machine.size), machine.entries.size
        if drawn := self._drawn:
            free = _point(drawn.coordinates, rng, attempt, wanted)
            state[drawn.targets] = drawn.declared(np.concatenate([state[:declared], free]))
        for mover in machine.movers:
            if self.landscape.gaussian and wanted is None:
                # Wider than the fit, so that chains which fail to mix will disagree.
                spread = 1.5 * 0.8**attempt * rng.standard_normal(mover.size)
                state[mover.place] = fits[0].centre + (fits[0].root * spread).sum(axis=1)
            else:
                state[mover.place] = _point(mover.coordinates, rng, attempt, wanted)
            mover.publish(state)
        return state


def _point(
    block: Coordinates, rng: np.random.Generator, attempt: int, wanted: Mapping[str, Any] | None
) -> np.ndarray:
    if wanted is None:
        radius = _RADII[attempt % len(_RADII)]
        return rng.uniform(-1, 1, block.size) * np.where(
            block.bounded, np.log(radius + 1) + 1, radius
        )
    whole = {name: 0.5 * (name in block.whole) for name in block.names}
    return FreeSpace(block.relaxed).start_at({name: wanted[name] + whole[name] for name in whole})
