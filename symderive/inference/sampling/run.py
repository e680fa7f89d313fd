"""`sample`: from a joint density to its draws."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from math import prod
from numbers import Integral, Real
from typing import Any

import numpy as np

from symderive.codegen.kernel import compile_kernel
from symderive.codegen.native.jit import thread_count
from symderive.core import limits
from symderive.core.arrays import Axis, Tabulated
from symderive.core.contractions import symbols_in
from symderive.core.errors import InputError, LimitError
from symderive.core.problem import Joint
from symderive.inference.entries import Entries
from symderive.inference.sampling.chains import Settings
from symderive.inference.sampling.draws import Draws
from symderive.inference.sampling.loops.hamiltonian import SATURATED
from symderive.inference.sampling.propriety import refuse_improper
from symderive.inference.sampling.screening import worst_efficiency
from symderive.inference.sampling.strategy import Strategy
from symderive.inference.sampling.summary import DIVERGENT_SHARE, SamplingWarning
from symderive.inference.surface import unbound_names

METHODS = ("auto", "gibbs", "slice", "hmc", "nuts")
_WARMUP = 500
# A definition with more numbers in its draws than this, and than the variables, is left out.
_DEFINED_ENTRIES, _ENTRIES_AT_ONCE = 30_000_000, 1 << 19


def sample(
    joint: Joint,
    draws: int = 1000,
    *,
    chains: int = 4,
    seed: int | np.random.Generator | None = None,
    method: str = "auto",
    warmup: int | None = None,
    thin: int | None = None,
    start: Mapping[str, Any] | None = None,
    target_accept: float | None = None,
    executor: Executor | None = None,
) -> Draws:
    """Draws from a density, by Markov chains.

    Parameters
    ----------
    draws, chains
        The draws to keep from each chain, and the number of chains.
    seed
        The same seed gives the same draws, whatever the threads or the executor.
    method
        "gibbs", "slice", "hmc" or "nuts". "auto" tries samplers until it finds one that mixes.
    warmup, thin
        The sweeps that tune each chain, and the sweeps from one kept draw to the next.
    start
        Values by name for every chain to start from.
    target_accept
        The acceptance rate that the Hamiltonian step is tuned to.
    executor
        A ``concurrent.futures`` executor to run the chains on, in place of threads.
    """
    _check_options(method, target_accept, executor)
    draws, chains = _count("draws", draws, 1), _count("chains", chains, 1)
    warmup = _WARMUP if warmup is None else _count("warmup", warmup, 0)
    thin = None if thin is None else _count("thin", thin, 1)
    if seed is None or isinstance(seed, np.random.Generator):
        seed = int(np.random.default_rng(seed).integers(2**53))
    seed = _count("seed", seed, 0)
    _admit(joint, chains, draws)
    threads = min(thread_count(), chains) if executor is None else 1
    with ThreadPoolExecutor(threads) if threads > 1 else nullcontext(executor) as pool:
        settings = Settings(draws, chains, warmup, start, pool, executor is not None)
        strategy = Strategy(joint, method, settings, seed, target_accept)
        try:
            strategy.run(thin)
        except KeyboardInterrupt:
            if strategy.running is None or not strategy.running.done:
                raise
    return _gathered(joint, strategy, seed)


def _count(name: str, value: Any, least: int) -> int:
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole or value < least:
        raise InputError(f"{name} must be a whole number, {least} or more, and not {value!r}.")
    return int(value)


def _check_options(method: str, target_accept: Any, executor: Any) -> None:
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}.", f"Choose one of {', '.join(METHODS)}.")
    if target_accept is not None and not (
        isinstance(target_accept, Real) and 0 < float(target_accept) < 1
    ):
        raise InputError(f"target_accept must lie between 0 and 1, and is {target_accept!r}.")
    if executor is not None and not isinstance(executor, Executor):
        hint = "For Dask, pass client.get_executor()."
        raise InputError("executor must be a concurrent.futures.Executor.", hint)


def _admit(joint: Joint, chains: int, draws: int) -> None:
    """Refuse a density that cannot be sampled, or a run that is too large."""
    if missing := unbound_names(joint):
        raise InputError(
            f"Sampling needs a value for {', '.join(missing)}.",
            f"Bind it with .given({missing[0]}=...), or declare it in `over`.",
        )
    size = Entries(joint.scope.variables, joint.data).size
    if not size:
        raise InputError("The density has no variables.", "Declare them in `over`.")
    if chains > limits.CHAINS or size * chains * draws > limits.DRAWN_NUMBERS:
        raise LimitError(
            f"A run takes at most {limits.CHAINS:,} chains and {limits.DRAWN_NUMBERS:,} numbers, "
            f"and this is {chains:,} chains of {draws:,} draws of {size:,}.",
            "Keep fewer draws, with thin= if they are correlated.",
        )
    refuse_improper(joint)


def _gathered(joint: Joint, strategy: Strategy, seed: int) -> Draws:
    chains, wanted, plan = strategy.running, strategy.settings.draws, strategy.plan
    assert chains is not None
    _warn(chains.filled, chains.diverged[:, : chains.done], wanted)
    arrays = {name: array[:, :wanted] for name, array in chains.filled.items()}
    sizes = {each.name: [axis.size for axis in each.axes] for each in joint.scope.variables}
    count, drawn = min(chains.done, wanted), sum(array.size for array in arrays.values())
    for name, formula in joint.definitions:
        own: tuple[Axis, ...] = formula.axes if isinstance(formula, Tabulated) else ()
        used = symbols_in(formula)
        if not used & {each.symbol for each in joint.scope.variables}:
            continue
        if missing := [
            each.name
            for each in joint.scope.parameters
            if each.symbol in used and each.name not in joint.data.values
        ]:
            plan.notes += (f"{name} is left out, since {missing[0]} has no value.",)
            continue
        lengths = getattr(formula, "shape", [axis.size for axis in own])
        shape = (len(chains.chains), count, *map(joint.data.length, lengths))
        if prod(shape) > max(drawn, _DEFINED_ENTRIES):
            plan.notes += (f"{name} is left out, since its draws are {prod(shape):,} numbers.",)
        else:
            arrays[name], sizes[name] = _defined(joint, formula, arrays, shape), lengths
    labels = {name: [*map(joint.data.labels.get, own)] for name, own in sizes.items()}
    diverging = chains.diverged[:, :count] if chains.sampler.scheme.flowing else None
    saturated = chains.per_sweep(SATURATED)
    return Draws(arrays, labels, plan, seed, diverging, saturated, interrupted=count < wanted)


def _defined(
    joint: Joint, formula: Any, arrays: Mapping[str, np.ndarray], shape: tuple[int, ...]
) -> np.ndarray:
    """A definition at every draw."""
    kernel, values = compile_kernel(replace(joint.log, expr=formula)), np.empty(shape)
    step = max(1, _ENTRIES_AT_ONCE // (kernel.dimension + prod(shape[2:])))
    for chain, own in enumerate(values):
        for first in range(0, len(own), step):
            parts = [arrays[name][chain, first : first + step] for name in joint.scope.names]
            own[first : first + step] = kernel(
                np.hstack([each.reshape(len(each), -1) for each in parts])
            )
    return values


def _warn(arrays: Mapping[str, np.ndarray], diverged: np.ndarray, wanted: int) -> None:
    efficiency, slowest = worst_efficiency(arrays)
    faults = [f"{slowest} has not mixed"] * (efficiency < 0.05)
    faults += [f"{diverged.sum()} draws diverged"] * bool(diverged.mean() > DIVERGENT_SHARE)
    if diverged.shape[1] < wanted:
        message = f"Stopped early: each chain has {diverged.shape[1]:,} of its {wanted:,} draws."
        warnings.warn(message, SamplingWarning, stacklevel=5)
    if faults:
        message = f"These draws are not to be trusted: {' and '.join(faults)}. See their summary."
        warnings.warn(message, SamplingWarning, stacklevel=5)
