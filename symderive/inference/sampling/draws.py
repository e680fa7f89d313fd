"""The draws of a run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from os import PathLike
from typing import Any

import numpy as np

from symderive.core.display import Block, Described
from symderive.core.errors import InputError
from symderive.core.names import canonical
from symderive.inference.sampling.plan import Plan
from symderive.inference.sampling.summary import Summary, summarise

Names = str | Iterable[str] | None


@dataclass(frozen=True, repr=False, eq=False)
class Draws(Described, Mapping[str, np.ndarray]):
    """The draws of each variable and definition by name, with shape (chains, draws, ...).

    One entry has a name too, such as ``draws["b[0]"]`` or, along labels, ``draws["a[north]"]``.

    Attributes
    ----------
    labels
        For each name, the labels along each of its axes, or None where there are none.
    plan
        The update that each variable got, and why.
    seed
        The seed that repeats the run, also where none was given.
    diverging
        Whether each draw's trajectory diverged, or None if no update was Hamiltonian.
    saturated
        The share of trajectories that were cut off at the greatest length.
    interrupted
        Whether the run was stopped before it had all its draws.

    Examples
    --------
    >>> import symderive as sd
    >>> f = sd.Density("x^2 exp(-x y^2 - y^2 + 2y - 4x)", over="x > 0, y")
    >>> draws = f.sample(20_000, seed=1)
    >>> draws["x"].shape, round(float(draws["x"].mean()), 2), draws.summary().trusted
    ((4, 20000), 0.65, True)
    """

    arrays: Mapping[str, np.ndarray]
    labels: Mapping[str, Sequence[Sequence[object] | None]]
    plan: Plan
    seed: int
    diverging: np.ndarray | None = None
    saturated: float = 0.0
    interrupted: bool = False

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __getitem__(self, name: object) -> np.ndarray:
        stem, bracket, rest = str(name).partition("[")
        stem = stem if stem in self.arrays else canonical(stem.strip())
        if stem not in self.arrays:
            raise KeyError(f"There are no draws of {name}. There are {', '.join(self.arrays)}.")
        if not bracket:
            return self.arrays[stem]
        wanted = f"{stem}[{rest}".replace(", ", ",")
        for entry, values in self._entries_of(stem):
            if entry.replace(", ", ",") == wanted:
                return values
        raise KeyError(f"There is no entry {name}. The first is {next(self._entries_of(stem))[0]}.")

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)

    def _entries_of(self, name: str) -> Iterator[tuple[str, np.ndarray]]:
        array = self.arrays[name]
        sized = zip(self.labels[name], array.shape[2:], strict=True)
        for at in product(*(enumerate(range(n) if own is None else own) for own, n in sized)):
            entry = f"{name}[{', '.join(str(label) for _, label in at)}]" if at else name
            yield entry, np.moveaxis(array, (0, 1), (-2, -1))[tuple(position for position, _ in at)]

    def entries(self, names: Names = None) -> dict[str, np.ndarray]:
        """The (chains, draws) array of each entry of these names, or of every name."""
        found: dict[str, np.ndarray] = {}
        for name in map(
            str, [names] if isinstance(names, str) else self if names is None else names
        ):
            try:
                values = self[name]
            except KeyError as error:
                raise InputError(error.args[0]) from None
            known = name if name in self.arrays else canonical(name)
            found |= {name: values} if "[" in name else self._entries_of(known)
        return found

    @property
    def divergences(self) -> int:
        return 0 if self.diverging is None else int(self.diverging.sum())

    def summary(self, names: Names = None) -> Summary:
        """Moments, quantiles and diagnostics, with a verdict on whether to trust the draws."""
        return self._summary if names is None else summarise(self, names)

    @cached_property
    def _summary(self) -> Summary:
        return summarise(self, None)

    def to_arviz(self) -> Any:
        """The draws as ArviZ holds them. It needs the `arviz` extra."""
        from symderive.inference.sampling.storage import to_arviz

        return to_arviz(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a NetCDF file, for `load_draws` or ArviZ. It needs the `arviz` extra."""
        from symderive.inference.sampling.storage import save

        save(self, path)

    def describe(self) -> list[Block]:
        return [*self.summary().describe(), *self.plan.describe()]

    def to_dict(self) -> dict[str, Any]:
        """The summary and the plan. The draws themselves go in a file, by `save`."""
        run = {"seed": self.seed, "divergences": self.divergences, "interrupted": self.interrupted}
        return {**self.summary().to_dict(), **run, "plan": self.plan.to_dict()}
