"""A scheme compiled to machine code, and one stretch of one chain run on it.

A chain's state is one vector: the declared variables, the site that is being drawn, the
Hamiltonian block's coordinates, and the slice block's.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
import sympy
from sympy import Basic

from symderive.core.arrays import Tabulated, substitute
from symderive.core.contractions import symbols_in
from symderive.core.scope import Declaration, Scope
from symderive.inference.entries import Entries
from symderive.inference.sampling.coordinates import Coordinates
from symderive.inference.sampling.labels import labelling
from symderive.inference.sampling.loops import exact, hamiltonian
from symderive.inference.sampling.loops.basics import Block, Call
from symderive.inference.sampling.loops.jumps import NO_MODES, Modes
from symderive.inference.sampling.loops.swaps import NO_LABELS, Labels
from symderive.inference.sampling.loops.sweeps import advance
from symderive.inference.sampling.loops.variates import SCALAR_FAMILIES
from symderive.inference.sampling.metric import Metric
from symderive.inference.sampling.routines import Routine
from symderive.inference.sampling.scheme import Draw, Scheme

_SITE = Declaration("drawn site")
_NO_BLOCK = Block(
    Call(0, 0),
    Call(0, 0),
    np.empty(0, np.int64),
    0,
    *Metric.diagonal(np.empty(0)),
    np.empty(0),
    np.empty((0, 0)),
)


class Mover:
    """Some coordinates, compiled. They follow the variables `before` in the state."""

    def __init__(
        self, coordinates: Coordinates, before: tuple[Declaration, ...], entries: Entries, kind: str
    ) -> None:
        self.coordinates, self.kind, self.size = coordinates, kind, coordinates.size
        own, standing = coordinates.scope, {each.name for each in before}
        parameters = tuple(each for each in own.parameters if each.name not in standing)
        self._scope = Scope((*before, *own.variables), parameters, own.facts)
        first = sum(prod(coordinates.data.shape(each)) for each in before)
        self.place = slice(first, first + self.size)
        self.targets = np.r_[tuple(entries.slices[name] for name in coordinates.names)]
        self.declared = Routine(coordinates.values, self._scope, coordinates.data)

    @cached_property
    def density(self) -> Routine:
        own = self.coordinates
        return Routine([own.log], self._scope, own.data, own.scope.names * (self.kind != "slice"))

    def publish(self, state: np.ndarray) -> None:
        state[self.targets] = self.declared(state)

    def block(self, metric: Metric, tuning: np.ndarray, held: list[np.ndarray]) -> Block:
        work = np.empty((hamiltonian.ROWS, self.size + 1))
        calls = self.density.call(held), self.declared.call(held)
        return Block(*calls, self.targets, self.place.start, *metric, tuning, work)


class _Drawer:
    """An exact update, compiled, with its row of the table of updates."""

    def __init__(self, draw: Draw, scope: Scope, scheme: Scheme, entries: Entries) -> None:
        data, variable = scheme.joint.data, draw.variable
        lengths = [data.length(axis.size) for axis in draw.plate]
        self.row = np.zeros(1, exact.UPDATE)[0]
        self.row["family"], self.row["sites"] = exact.FAMILIES.index(draw.family), prod(lengths)
        self.row["cursor"] = -1 if draw.independent else entries.size
        formulas, start = [], 0
        for at, argument in enumerate(draw.arguments):
            own = argument.axes if isinstance(argument, Tabulated) else ()
            count = prod(data.length(axis.size) for axis in own)
            if own:
                self.row["length"] = data.length(own[0].size)
            # The draws of arrays work in the place of their parameters, so none can be shared.
            varies = own or symbols_in(argument) & {axis.index for axis in draw.plate}
            repeated = bool(draw.independent and draw.plate and varies)
            formulas.append(
                draw.at_each_site(argument) if repeated else _at_site(argument, draw, lengths)
            )
            self.row["starts"][at], self.row["strides"][at] = start, count * repeated
            start += count * (prod(lengths) if repeated else 1)
        self.parameters, self.back = Routine(formulas, scope, data), None
        if draw.backward is not None:
            self.back = Routine([draw.at_each_site(draw.backward)], draw.loosened(scope), data)
        places = np.r_[entries.slices[variable.name]].reshape(entries.shapes[variable.name])
        along = [variable.axes.index(axis) for axis in draw.plate]
        self.targets = np.moveaxis(places, along, range(len(along))).ravel()
        self.event = 1 if draw.family in SCALAR_FAMILIES else places.size // max(prod(lengths), 1)


def _at_site(argument: Basic, draw: Draw, lengths: list[int]) -> Basic:
    """The argument at the position that the state's site, counted row by row, stands for."""
    positions, rest = {}, _SITE.symbol
    for axis, length in zip(draw.plate[:0:-1], lengths[:0:-1], strict=True):
        outer = sympy.floor((rest + sympy.S.Half) / length)
        positions[axis.index], rest = rest - length * outer, outer
    return substitute(argument, positions | {axis.index: rest for axis in draw.plate[:1]})


class Machine:
    def __init__(self, scheme: Scheme) -> None:
        self.scheme, joint = scheme, scheme.joint
        self.entries = Entries(joint.scope.variables, joint.data)
        before = (*joint.scope.variables, _SITE)
        scope = replace(joint.scope, variables=before)
        self._drawers = [_Drawer(draw, scope, scheme, self.entries) for draw in scheme.draws]
        self.labelling = labelling(scheme, self.entries)
        self.movers: list[Mover] = []
        flow = "hmc" if "hmc" in scheme.methods else "nuts"
        for coordinates, kind in ((scheme.flowing, flow), (scheme.sliced, "slice")):
            if coordinates:
                self.movers.append(Mover(coordinates, before, self.entries, kind))
                before += coordinates.scope.variables
        self.size = self.entries.size + 1 + sum(each.size for each in self.movers)
        used = symbols_in(joint.log.expr)
        read = (
            joint.data.values[each.name] for each in joint.scope.parameters if each.symbol in used
        )
        # Roughly the nanoseconds of one evaluation of the density, and of the exact updates.
        self.work = 50 + 5 * self.size + sum(each.size for each in read)
        self.exact_work = sum(self._cost(each) for each in self._drawers)

    def _cost(self, drawer: _Drawer) -> int:
        sites, length = int(drawer.row["sites"]), int(drawer.row["length"])
        in_turn = sites if drawer.row["cursor"] >= 0 else 1
        return in_turn * self.work + sites * (
            10 + 10 * length + (drawer.event > 1) * length**3 // 2
        )

    @cached_property
    def log(self) -> Routine:
        """The joint log density."""
        joint = self.scheme.joint
        return Routine([joint.log.expr], joint.scope, joint.data)

    def exact(self, swapping: bool, held: list[np.ndarray]) -> exact.Exact | None:
        if not self._drawers:
            return None
        rows, first = np.array([each.row for each in self._drawers]), 0
        for row, drawer in zip(rows, self._drawers, strict=True):
            row["address"], row["memory"] = drawer.parameters.call(held)
            if drawer.back:
                row["back_address"], row["back_memory"] = drawer.back.call(held)
            row["targets"], first = first, first + len(drawer.targets)
        labels = NO_LABELS
        if swapping and (own := self.labelling):
            labels = Labels(
                self.log.call(held), own.holders, np.ascontiguousarray(np.hstack(own.owned))
            )
        return exact.Exact(
            rows,
            np.concatenate([each.targets for each in self._drawers]),
            np.empty(max(max(each.parameters.size, len(each.targets)) for each in self._drawers)),
            np.empty(max(each.event for each in self._drawers) + 1),
            labels,
        )


# In a worker, a scheme arrives anew with every job. Equal schemes share their machine.
_machine_for = lru_cache(maxsize=6)(Machine)


@dataclass
class Chain:
    """All that one chain carries from sweep to sweep. `tunings` has a row for each mover."""

    rng: np.random.Generator
    state: np.ndarray
    tunings: np.ndarray

    def copy(self) -> Chain:
        bits = np.random.SFC64(0)
        bits.state = self.rng.bit_generator.state  # type: ignore[assignment]
        return Chain(np.random.Generator(bits), self.state.copy(), self.tunings.copy())


class Job(NamedTuple):
    """`count` draws, `thin` sweeps apart. While `tracing`, whole states and gradients are kept."""

    model: Machine | Scheme
    chain: Chain
    metrics: list[Metric]
    modes: Modes | None
    count: int  # type: ignore[assignment]
    thin: int = 1
    tracing: bool = False
    swapping: bool = False


class Stretch(NamedTuple):
    """What came of a job. `failures` counts, for each exact update, the draws it could not make."""

    chain: Chain
    kept: np.ndarray
    diverged: np.ndarray
    slopes: np.ndarray
    failures: np.ndarray


def run(job: Job) -> Stretch:
    """The job is left as it was, so an executor may run it again."""
    machine = job.model if isinstance(job.model, Machine) else _machine_for(job.model)
    chain = job.chain.copy()
    held: list[np.ndarray] = []
    sliced = flowing = None
    for mover, metric, tuning in zip(machine.movers, job.metrics, chain.tunings, strict=True):
        if mover.kind == "slice":
            sliced = mover.block(metric, tuning, held)
        else:
            flowing = mover.block(metric, tuning, held)
    drawn, scratch = machine.exact(job.swapping, held), np.empty(machine.entries.size)
    kept = np.empty((job.count, machine.size if job.tracing else machine.entries.size))
    slopes = np.empty((job.count, len(flowing.scale)) if job.tracing and flowing else (0, 0))
    diverged = np.zeros(job.count, bool)
    # Each mix of updates is compiled apart, so Gibbs with and without a slice is made one mix.
    updates = drawn, sliced or (drawn and _NO_BLOCK), flowing, job.modes or NO_MODES
    advance(chain.rng, chain.state, *updates, scratch, job.thin, kept, diverged, slopes)
    failures = drawn.updates["failures"] / drawn.updates["sites"].clip(1) if drawn else np.empty(0)
    return Stretch(chain, kept, diverged, slopes, failures)
