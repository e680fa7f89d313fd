"""Several chains of one sampler, run in short rounds: their warm-up, and then their draws.

Where a round ends changes no draw. Rounds are there for progress, for Ctrl-C and for memory.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from symderive.core.errors import Unsupported
from symderive.core.executors import run_each
from symderive.core.progress import progress
from symderive.inference.algebra import one_thread
from symderive.inference.sampling.loops import hamiltonian as tuned
from symderive.inference.sampling.loops.jumps import Modes
from symderive.inference.sampling.machine import Job, Stretch, run
from symderive.inference.sampling.metric import estimate
from symderive.inference.sampling.starts import Sampler

_ROUND_SECONDS, _REMOTE_ROUND_SECONDS, _ROUND_ENTRIES = 0.25, 3.0, 1 << 18
# The shares of the warm-up after which the metric is estimated anew. The rest tunes the step.
_WINDOWS = (0.02, 0.04, 0.07, 0.12, 0.2, 0.4, 0.8)
_WINDOWS_FROM_A_FIT = (0.25, 0.8)
_FEWEST_TRACED, _MOST_TRACED, _TRACED_ENTRIES = 25, 500, 5_000_000


@dataclass(frozen=True)
class Settings:
    """What the user asked for. `executor` is theirs if `remote`, and else our own threads."""

    draws: int
    chains: int
    warmup: int
    start: Any
    executor: Executor | None
    remote: bool


class Chains:
    """`arrays` hold each variable's draws, of which `done` are filled in."""

    def __init__(
        self,
        sampler: Sampler,
        settings: Settings,
        seed: np.random.SeedSequence,
        target_accept: float,
        room: int,
    ) -> None:
        self.sampler, self.settings, self.target_accept = sampler, settings, target_accept
        self.machine = sampler.machine
        self.modes = sampler.landscape.modes if sampler.scheme.flowing else None
        streams = (np.random.Generator(np.random.SFC64(own)) for own in seed.spawn(settings.chains))
        self.chains = [sampler.chain(rng, settings.start) for rng in streams]
        self.metrics, self.thin = sampler.metrics(), 1
        labels, entries = self.machine.labelling, self.machine.entries
        self.swapping = labels is not None and not all(
            labels.is_symmetric(self.machine.log, chain.state) for chain in self.chains
        )
        self.arrays = {
            each.name: np.empty(
                (settings.chains, room, *entries.shapes[each.name]),
                np.int64 if each.integer else float,
            )
            for each in entries.variables
        }
        self.diverged = np.zeros((settings.chains, room), bool)
        self._sweeps_a_second = 1e7 / (self.machine.work + self.machine.exact_work)
        self.restart()

    def restart(self) -> None:
        """Forget the draws so far, and carry on from where the chains are, in one labelling."""
        if (labels := self.machine.labelling) and not self.swapping:
            for chain in self.chains[1:]:
                chain.state = labels.matched(chain.state, self.chains[0].state)
        self.done, self._failures = 0, np.zeros(len(self.sampler.scheme.draws))
        for chain in self.chains:
            chain.tunings[:, [tuned.LEAPS, tuned.SATURATED, tuned.ACCEPTED]] = 0

    @property
    def filled(self) -> dict[str, np.ndarray]:
        return {name: array[:, : self.done] for name, array in self.arrays.items()}

    @property
    def notes(self) -> Iterator[str]:
        if self.modes:
            yield f"{len(self.modes.centres)} modes were found, and the chains jump between them."
        if (labels := self.machine.labelling) and self.swapping:
            yield f"The chains propose swaps of the labels that {labels.name} takes."
        elif labels:
            yield (
                f"The values of {labels.name} are interchangeable labels. The draws show one "
                "of many labellings that are equally likely, the same one in every chain."
            )

    def per_sweep(self, counter: int) -> float:
        """The mean of one of the Hamiltonian and slice updates' counters."""
        total = sum(chain.tunings[:, counter].sum() for chain in self.chains)
        return total / max(self.done * self.thin * len(self.chains), 1)

    @property
    def sweep_work(self) -> float:
        """Roughly the nanoseconds of one sweep. It is counted, since a clock would not repeat."""
        return self.machine.exact_work + self.machine.work * self.per_sweep(tuned.LEAPS)

    def _rounds(
        self, count: int, advance: Callable[[int], None], tracing: bool = False
    ) -> Iterator[list[Stretch]]:
        settings, machine = self.settings, self.machine
        model = machine.scheme if settings.remote else machine
        seconds = _REMOTE_ROUND_SECONDS if settings.remote else _ROUND_SECONDS
        while count:
            fitting = min(
                seconds * self._sweeps_a_second / self.thin, _ROUND_ENTRIES / machine.size
            )
            step, began = min(count, max(1, int(fitting))), time.perf_counter()
            jobs = [
                Job(model, chain, self.metrics, self.modes, step, self.thin, tracing, self.swapping)
                for chain in self.chains
            ]
            found = dict(run_each(run, jobs, settings.executor))
            stretches = [found[at] for at in range(len(jobs))]
            pace = step * self.thin / (time.perf_counter() - began)
            self._sweeps_a_second = max(pace, self._sweeps_a_second / 2)
            self.chains, count = [each.chain for each in stretches], count - step
            advance(step)
            yield stretches

    def warm_up(self, count: int) -> None:
        shares = _WINDOWS_FROM_A_FIT if self.sampler.landscape.gaussian else _WINDOWS
        ends = [int(share * count) for share in shares if self.machine.movers]
        with progress("Warming up", count) as advance:
            done = 0
            for end in ends:
                if end - done >= 5:
                    self._tune_step(7 if 5 * end <= count else tuned.MAX_DEPTH)
                    self._learn_metric(end - done, advance)
                    done = end
            self._tune_step(tuned.MAX_DEPTH)
            self.discard(count - done, advance)
        if self.sampler.scheme.flowing:
            logs = [chain.tunings[0, tuned.AVERAGE] for chain in self.chains]
            for chain, own in zip(self.chains, logs, strict=True):
                chain.tunings[0, [tuned.STEP, tuned.TARGET]] = np.exp(min(own, np.median(logs))), 0
        self.restart()

    def discard(self, count: int, advance: Callable[[int], None]) -> None:
        for _ in self._rounds(count, advance):
            pass

    def _tune_step(self, depth: int) -> None:
        """Start the dual averaging afresh. Early trajectories, in a poor metric, are kept short."""
        for chain in self.chains if self.sampler.scheme.flowing else ():
            tuning = chain.tunings[0]
            step = np.exp(tuning[tuned.AVERAGE]) if tuning[tuned.COUNT] else tuning[tuned.STEP]
            step = np.clip(step, 0.02, 2)
            tuning[[tuned.STEP, tuned.CENTRE, tuned.AVERAGE]] = step, np.log(step), np.log(step)
            tuning[[tuned.TARGET, tuned.COUNT, tuned.SHORTFALL]] = self.target_accept, 0, 0
            tuning[tuned.DEPTH] = depth * bool(tuning[tuned.DEPTH])

    def _learn_metric(self, count: int, advance: Callable[[int], None]) -> None:
        """From the chains together, each about its own mean or else about its nearest mode."""
        affordable = _TRACED_ENTRIES // (len(self.chains) * self.machine.size)
        traced = min(count, int(np.clip(affordable, _FEWEST_TRACED, _MOST_TRACED)))
        self.discard(count - traced, advance)
        rounds = list(self._rounds(traced, advance, tracing=True))
        states = np.concatenate([[each.kept for each in stretches] for stretches in rounds], axis=1)
        slopes = np.concatenate(
            [[each.slopes for each in stretches] for stretches in rounds], axis=1
        )
        for at, mover in enumerate(self.machine.movers):
            points = states[..., mover.place]
            if self.modes:
                points = points - _nearest_centres(points, self.modes)
            with np.errstate(all="ignore"), one_thread(mover.size):
                gradients = None if mover.kind == "slice" else _pooled(slopes)
                self.metrics[at] = estimate(_pooled(points), gradients, self.metrics[at])

    def extend(self, until: int) -> None:
        slices = self.machine.entries.slices
        with progress("Sampling", until - self.done) as advance:
            for stretches in self._rounds(max(until - self.done, 0), advance):
                rows = slice(self.done, self.done + len(stretches[0].kept))
                for at, stretch in enumerate(stretches):
                    for name, array in self.arrays.items():
                        array[at, rows] = stretch.kept[:, slices[name]].reshape(
                            array[at, rows].shape
                        )
                    self.diverged[at, rows] = stretch.diverged
                    self._failures += stretch.failures
                self.done = rows.stop
                self._check_failures()

    def _check_failures(self) -> None:
        """A rare overflow only skips an update. More than that means there is no conditional."""
        allowed = 3 + 0.002 * self.done * self.thin * len(self.chains)
        for draw, failures in zip(self.sampler.scheme.draws, self._failures, strict=True):
            if failures > allowed:
                raise Unsupported(
                    f"The conditional of {draw.variable.name} is not a proper distribution at the "
                    "values that the chains reached. Check the data, and give it a proper prior."
                )


def _pooled(traces: np.ndarray) -> np.ndarray:
    return (traces - traces.mean(axis=1, keepdims=True)).reshape(-1, traces.shape[2])


def _nearest_centres(points: np.ndarray, modes: Modes) -> np.ndarray:
    distances = [
        (((points - centre) @ inverse.T) ** 2).sum(axis=-1) / 2 + log_volume
        for centre, _, inverse, log_volume in zip(*modes, strict=True)
    ]
    return modes.centres[np.argmin(distances, axis=0)]
