"""Moments and diagnostics of draws, and a plain verdict on whether to trust them."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symderive.core.display import Block, Described, Table, Text
from symderive.inference.sampling.screening import spaced

if TYPE_CHECKING:
    from symderive.inference.sampling.draws import Draws, Names

DIVERGENT_SHARE = 0.001
_FEWEST_EFFECTIVE, _FEWEST_DRAWS = 400, 4
# Unless they are named, entries past this many of one array are represented by a spread of them.
_ENTRIES_OF_AN_ARRAY, _ROWS_SHOWN = 100, 40


class SamplingWarning(UserWarning):
    """A run's draws are not to be trusted, or it was stopped early."""


class Row(NamedTuple):
    """One entry. `mcse` is the Monte Carlo error of its mean."""

    mean: float
    sd: float
    q05: float
    median: float
    q95: float
    mcse: float
    ess_bulk: float
    ess_tail: float
    r_hat: float


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Described, Mapping[str, Row]):
    """A `Row` for each entry by name, and the `problems` that speak against the draws."""

    rows: Mapping[str, Row]
    chains: int
    draws: int
    problems: tuple[str, ...]
    remarks: tuple[str, ...]

    @property
    def trusted(self) -> bool:
        return not self.problems

    def __getitem__(self, name: str) -> Row:
        return self.rows[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def describe(self) -> list[Block]:
        size = f"{self.chains} chain{'s' * (self.chains > 1)} of {self.draws:,} draws"
        verdict = "The diagnostics find no fault." if self.trusted else "DO NOT TRUST THESE DRAWS."
        header = ("", "mean", "sd", "5%", "median", "95%", "mcse", "ess bulk", "ess tail", "r-hat")
        names, blocks = _shown(list(self.rows)), []
        if len(names) < len(self.rows):
            blocks.append(Text(f"{len(self.rows) - len(names)} more rows are in .summary().rows."))
        table = Table(header, [(name, *_cells(self.rows[name])) for name in names])
        return [
            Text(f"{size}. {verdict}"),
            *map(Text, self.problems),
            table,
            *blocks,
            *map(Text, self.remarks),
        ]

    def to_dict(self) -> dict[str, Any]:
        rows = {
            name: {
                key: value if math.isfinite(value) else None for key, value in row._asdict().items()
            }
            for name, row in self.rows.items()
        }
        said = {"trusted": self.trusted, "problems": [*self.problems], "remarks": [*self.remarks]}
        return {"chains": self.chains, "draws": self.draws, **said, "summary": rows}


def _shown(names: list[str]) -> list[str]:
    """All the rows, or the first few of each array."""
    stems: dict[str, list[str]] = {}
    for name in names:
        stems.setdefault(name.partition("[")[0], []).append(name)
    most = _ROWS_SHOWN if len(names) <= _ROWS_SHOWN else max(3, _ROWS_SHOWN // (2 * len(stems)))
    return [name for own in stems.values() for name in own[:most]]


def _cells(row: Row) -> list[str]:
    # Enough digits to show the spread, however far from zero it lies.
    ratio = abs(row.mean) / row.sd if row.sd else 0
    digits = 3 + (min(int(math.log10(ratio)) + 1, 12) if 1 < ratio < math.inf else 0)
    forms = (f".{digits}g", ".3g", *[f".{digits}g"] * 3, ".2g", ".0f", ".0f", ".3f")
    return [
        "" if math.isnan(value) else format(value, form)
        for value, form in zip(row, forms, strict=True)
    ]


def _row(values: np.ndarray) -> Row:
    from arviz_stats.base import array_stats

    x = values.astype(float)
    described = (x.mean(), x.std(), *np.quantile(x, [0.05, 0.5, 0.95]))
    diagnosed = [math.nan] * 4
    if x.shape[1] >= _FEWEST_DRAWS and x.min() < x.max() and np.isfinite(x.std()):
        # In standard units, since the library takes a very small spread for none at all.
        z = (x - x.mean()) / x.std()
        tail = (
            array_stats.ess(z, method="tail", prob=(0.05, 0.95))
            if values.dtype.kind == "f"
            else math.nan
        )
        halves = z if len(z) > 1 else z[:, : z.shape[1] // 2 * 2].reshape(2, -1)
        diagnosed = [
            array_stats.mcse(z) * x.std(),
            array_stats.ess(z),
            tail,
            array_stats.rhat(halves),
        ]
    return Row(*map(float, (*described, *diagnosed)))


def _worst(values: Mapping[str, float], form: str) -> str:
    """The first of some entries, which are in order of badness."""
    name, others = next(iter(values)), len(values) - 1
    return f"{values[name]:{form}} for {name}" + f" (and {others} more)" * bool(others)


def _problems(draws: Draws, rows: Mapping[str, Row], count: int) -> Iterator[str]:
    # Among many entries, a few pass 1.01 by chance.
    limit = 1.01 if len(rows) <= 10 else 1.02 if len(rows) <= 100 else 1.03
    ranked = sorted(rows.items(), key=lambda item: -np.nan_to_num(item[1].r_hat))
    if apart := {name: row.r_hat for name, row in ranked if row.r_hat > limit}:
        yield (
            f"The chains disagree: R-hat is {_worst(apart, '.3f')}. "
            "They need longer, or they sit in different modes."
        )
    sizes = sorted(
        (np.fmin(row.ess_bulk, row.ess_tail), name)
        for name, row in rows.items()
        if row.ess_bulk > 0
    )
    if few := {name: size for size, name in sizes if size < _FEWEST_EFFECTIVE}:
        yield (
            f"Too few draws are effective: {_worst(few, '.0f')}, where {_FEWEST_EFFECTIVE} are "
            "needed. Draw more, or use the default method."
        )
    elif count < _FEWEST_EFFECTIVE // 4:
        yield "There are too few draws to judge."
    if wild := [name for name, row in rows.items() if not math.isfinite(row.mean + row.sd)]:
        yield f"Some draws of {wild[0]} are not finite. The density may be improper."
    real = (name for name in draws.plan if draws[name].dtype.kind == "f" and draws[name].size)
    if count > 1 and (
        stuck := [name for name in real if (draws[name] == draws[name][:, :1]).all()]
    ):
        yield f"{stuck[0]} never moved."
    if draws.divergences > DIVERGENT_SHARE * count:
        yield (
            f"{draws.divergences} draws diverged, so part of the density is out of the sampler's "
            "reach. Declare every bound in `over`, or raise target_accept."
        )


def _remarks(draws: Draws, count: int) -> Iterator[str]:
    if 0 < draws.divergences <= DIVERGENT_SHARE * count:
        yield f"{draws.divergences} of the draws diverged, which is no more than one in a thousand."
    if draws.saturated > 0.05:
        yield f"{draws.saturated:.0%} of the trajectories were cut off at the greatest length."
    if draws.interrupted:
        yield "The run was stopped early."


def summarise(draws: Draws, names: Names) -> Summary:
    chosen, remarks = {}, []
    if names is not None:
        chosen = draws.entries(names)
    for name in draws if names is None else ():
        own = list(draws.entries(name).items())
        chosen |= (own[at] for at in spaced(len(own), _ENTRIES_OF_AN_ARRAY))
        if len(own) > _ENTRIES_OF_AN_ARRAY:
            remarks.append(
                f"{_ENTRIES_OF_AN_ARRAY} of the {len(own):,} entries of {name} were examined. "
                f'.summary("{name}") takes them all.'
            )
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        rows = {name: _row(values) for name, values in chosen.items()}
    chains, length = next(iter(draws.values())).shape[:2]
    problems = tuple(_problems(draws, rows, chains * length))
    return Summary(rows, chains, length, problems, (*_remarks(draws, chains * length), *remarks))
