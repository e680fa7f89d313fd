"""Choose a sampler that mixes, by trying: a short run of each candidate, until one is sound."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from symderive.core.errors import Unsupported
from symderive.core.problem import Joint
from symderive.core.progress import progress
from symderive.inference.sampling.chains import Chains, Settings
from symderive.inference.sampling.coordinates import coordinates
from symderive.inference.sampling.plan import TOGETHER, Plan, Update
from symderive.inference.sampling.scheme import Scheme
from symderive.inference.sampling.screening import worst_efficiency
from symderive.inference.sampling.smoothness import has_walls
from symderive.inference.sampling.starts import Sampler

# The share of draws that must be effective, and the share that thinning aims for.
_SOUND, _THINNED_TO, _MOST_THINNING = 0.15, 0.4, 200
# A sampler this efficient is only slow, and thinning it is cheaper than deriving another.
_WORKABLE = 0.04
_SHORTEST_TRIAL, _LONGEST_TRIAL = 250, 1000
# Roughly the nanoseconds that further candidates may take, and that thinning may.
_BUDGET = 1e10
_ACCEPTANCE, _CAUTIOUS_ACCEPTANCES = 0.8, (0.95, 0.99)

_derived: WeakKeyDictionary[Joint, dict[Hashable, Any]] = WeakKeyDictionary()


class Trial(NamedTuple):
    title: str
    chains: Chains
    efficiency: float
    slowest: str
    divergences: int

    @classmethod
    def of(cls, title: str, chains: Chains) -> Trial:
        divergences = int(chains.diverged[:, : chains.done].sum())
        return cls(title, chains, *worst_efficiency(chains.filled), divergences)

    @property
    def is_sound(self) -> bool:
        return not self.divergences and self.efficiency >= _SOUND

    @property
    def merit(self) -> float:
        """Effective draws for the work, marked down heavily for divergences, which mean bias."""
        speed = self.efficiency**2 / math.sqrt(self.chains.sweep_work)
        return (1e12 if self.is_sound else speed) / (1 + self.divergences) ** 2

    def __str__(self) -> str:
        faults = [f"{self.divergences} of its draws diverged"] * bool(self.divergences)
        faults += [f"{self.slowest} mixed slowly"] * (self.efficiency < _SOUND)
        return f"{self.title} was tried, but {' and '.join(faults)}."


class Candidate(NamedTuple):
    title: str
    sampler: Callable[[], Sampler | None]
    target_accept: float | None = None


class Strategy:
    """`running` are the chains whose draws would be kept if the user stopped now."""

    def __init__(
        self, joint: Joint, method: str, settings: Settings, seed: int, target_accept: float | None
    ) -> None:
        self._memory = _derived.setdefault(joint, {})
        # A copy, so that the cache's entry goes when the user's density does.
        self.joint = self._once("joint", lambda: replace(joint))
        self.method, self.settings, self._target_accept = method, settings, target_accept
        self._seeds = np.random.SeedSequence(seed)
        self.trials: list[Trial] = []
        self.running: Chains | None = None
        self._notes: list[str] = []

    def _once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._memory:
            self._memory[key] = make()
        return self._memory[key]

    @property
    def best(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.merit)

    def _together(self, method: str) -> Sampler:
        def make() -> Sampler:
            names = self.joint.scope.names
            block = coordinates(self.joint, names)
            if method == "slice":
                updates = dict.fromkeys(names, Update(method, "along each direction of the metric"))
                return Sampler(Scheme(self.joint, updates, sliced=block))
            updates = dict.fromkeys(names, Update(method, TOGETHER))
            return Sampler(Scheme(self.joint, updates, flowing=block))

        return self._once(method, make)

    def _gibbs(self, flowing: tuple[str, ...] = (), method: str = "nuts") -> Sampler:
        from symderive.inference.sampling.gibbs import gibbs_scheme

        return self._once(
            (flowing, method), lambda: Sampler(gibbs_scheme(self.joint, flowing, method))
        )

    def _standardised(self, method: str) -> Sampler | None:
        from symderive.inference.sampling.standardise import gaussians, standardised

        found = self._once("gaussians", lambda: gaussians(self.joint))
        exact = all(each.complete for each in found)
        if not found or self.settings.start is not None or not (exact or self.trials):
            return None

        def make() -> Sampler:
            arrays = {} if exact else self.trials[-1].chains.filled
            return Sampler(standardised(self.joint, found, arrays, method))

        return self._once(("standardised", method), make) if exact else make()

    def _candidates(self) -> Iterator[Candidate]:
        """The samplers to try, in order. Later ones depend on how the earlier ones did."""
        method, variables = self.method, self.joint.scope.variables
        automatic, flow = method == "auto", "hmc" if method == "hmc" else "nuts"
        real = tuple(each.name for each in variables if not each.integer)
        gibbs, sliced = (
            Candidate("Gibbs", self._gibbs),
            Candidate("Slice sampling", lambda: self._together("slice")),
        )
        if method in ("gibbs", "slice"):
            yield gibbs if method == "gibbs" else sliced
            return
        mixed = len(real) < len(variables)
        gibbs_first = automatic and (mixed or has_walls(self.joint, real))
        if gibbs_first or not real:
            yield gibbs
        if real and mixed:
            yield Candidate(f"{flow.upper()} within Gibbs", lambda: self._gibbs(real, flow))
        elif real:
            yield Candidate(flow.upper(), lambda: self._together(flow))
            yield Candidate(f"{flow.upper()} in standard units", lambda: self._standardised(flow))
        flowed = [each for each in self.trials if each.chains.sampler.scheme.flowing]
        if flowed and self._target_accept is None:
            leader = max(flowed, key=lambda trial: trial.merit)
            for target in _CAUTIOUS_ACCEPTANCES:
                if leader.divergences and self._can_afford(leader, 3):
                    title = f"{leader.title.partition(' with')[0]} with target_accept={target}"
                    sampler = leader.chains.sampler
                    yield Candidate(title, lambda sampler=sampler: sampler, target)  # type: ignore[misc]
                    leader = self.trials[-1]
        if automatic and not gibbs_first and self._needs_another():
            yield gibbs
        small = sum(math.prod(self.joint.data.shape(each)) for each in variables) <= 20
        if automatic and small and not mixed and self._needs_another():
            yield sliced

    def _needs_another(self) -> bool:
        if not self.trials:
            return True
        workable = not self.best.divergences and self.best.efficiency >= _WORKABLE
        return not workable and self._can_afford(self.best, 1)

    def _can_afford(self, trial: Trial, times: float) -> bool:
        sweeps = self.settings.chains * (self.settings.warmup + trial.chains.done)
        return times * sweeps * trial.chains.sweep_work < _BUDGET

    def _try(self, title: str, sampler: Sampler, target_accept: float) -> Trial:
        settings = self.settings
        length = int(np.clip(settings.draws, _SHORTEST_TRIAL, _LONGEST_TRIAL))
        room = max(length, settings.draws)
        chains = Chains(sampler, settings, self._seeds.spawn(1)[0], target_accept, room)
        chains.warm_up(settings.warmup)
        self.running = self.best.chains if self.trials else chains
        chains.extend(_SHORTEST_TRIAL)
        # A costly candidate that is plainly failing need not finish its trial.
        if length * settings.chains * chains.sweep_work > _BUDGET / 20:
            if (early := Trial.of(title, chains)).efficiency < _WORKABLE / 2:
                return early
        chains.extend(length)
        return Trial.of(title, chains)

    def choose(self) -> Trial:
        refusals = []
        for title, make, target in self._candidates():
            try:
                if (sampler := make()) is None:
                    continue
                self.trials.append(
                    self._try(title, sampler, target or self._target_accept or _ACCEPTANCE)
                )
            except Unsupported as refusal:
                refusals.append(refusal)
                continue
            if self.trials[-1].is_sound:
                break
        if not self.trials:
            raise refusals[0]
        best = self.best
        self._notes = [str(each) for each in self.trials if each is not best]
        self.running, self.trials = best.chains, [best]
        return best

    def thinning(self, trial: Trial) -> int:
        """The sweeps to a draw that would make a slow sampler's draws mostly effective."""
        if self.method != "auto" or trial.efficiency >= _SOUND:
            return 1
        affordable = _BUDGET / (
            trial.chains.sweep_work * self.settings.chains * self.settings.draws
        )
        return int(
            np.clip(
                _THINNED_TO / max(trial.efficiency, 1e-9), 1, np.clip(affordable, 1, _MOST_THINNING)
            )
        )

    def run(self, thin: int | None) -> None:
        trial = self.choose()
        chains = trial.chains
        chains.thin = thin or self.thinning(trial)
        if chains.thin > 1:
            if not thin:
                self._notes.append(
                    f"{trial.slowest} mixes slowly, so one sweep in {chains.thin} is kept."
                )
            with progress("Warming up", self.settings.warmup // 4) as advance:
                chains.discard(self.settings.warmup // 4, advance)
            chains.restart()
        chains.extend(self.settings.draws)

    @property
    def plan(self) -> Plan:
        assert self.running is not None
        return Plan(self.running.sampler.scheme.updates, [*self._notes, *self.running.notes])
