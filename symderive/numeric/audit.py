"""The audit of finite differences at a point, against theory."""

from __future__ import annotations

from dataclasses import dataclass
from math import isnan
from typing import Any

from symderive.core.display import Block, Described, Heading, Table, Text
from symderive.numeric.sweep import Sweep


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Described):
    """How each difference formula fares at a point, and how many digits generated code keeps.

    Attributes
    ----------
    sweeps
        A `Sweep` for each of "forward", "central", "second" and "mixed". ``audit["central"]``
        gives one.
    variables
        The entries along which the differences were taken.
    precision
        The digits that the generated float64 code loses at the point.
    """

    dtype: str
    epsilon: float
    variables: tuple[str, ...]
    sweeps: dict[str, Sweep]
    precision: Described

    def __getitem__(self, formula: str) -> Sweep:
        return self.sweeps[formula]

    @property
    def two_thirds(self) -> float:
        """ε^(2/3): the least error of a central first difference, on a function of unit scale."""
        return self.epsilon ** (2 / 3)

    def _row(self, sweep: Sweep) -> list[str]:
        def beside(measured: float, exponent: Any) -> str:
            return f"{measured:.1e} (ε^({exponent}) = {self.epsilon ** float(exponent):.1e})"

        def slope(measured: float, theory: int) -> str:
            return "none" if isnan(measured) else f"{measured:.2f} ({theory})"

        slopes = [
            slope(sweep.truncation_slope, sweep.stencil.accuracy),
            slope(sweep.roundoff_slope, -sweep.stencil.derivative),
        ]
        if not sweep.truncation.any():
            return [sweep.stencil.name, *slopes, "any long step: the formula is exact", ""]
        best = (
            beside(sweep.best_step, sweep.step_exponent),
            beside(sweep.floor, sweep.floor_exponent),
        )
        return [sweep.stencil.name, *slopes, *best]

    def _rule(self) -> list[Block]:
        sentences = [
            f"ε^(2/3) = {self.two_thirds:.1e} is the least error of a central difference, for a "
            "function of unit scale. It is not a step."
        ]
        sentences += [
            f"With that step, the {name} difference is off by {sweep.error_at(self.two_thirds):.1e}"
            f" on a true {sweep.size:.3g}. With its best step, it is off by {sweep.floor:.1e}."
            for name in ("central", "second")
            if (sweep := self.sweeps.get(name))
        ]
        return [Text(each) for each in sentences]

    def describe(self) -> list[Block]:
        header = "formula", "truncation slope", "round-off slope", "best step", "error floor"
        return [
            Heading(f"Finite differences in {self.dtype}, ε = {self.epsilon:.1e}"),
            Text(
                f"Absolute errors, in the worst entry along {', '.join(self.variables)}. "
                "Theory is in brackets."
            ),
            Table(header, [self._row(each) for each in self.sweeps.values()]),
            *self._rule(),
            Heading("Generated code"),
            *self.precision.describe(),
        ]

    def to_dict(self) -> dict[str, Any]:
        def of(sweep: Sweep) -> dict[str, Any]:
            measured = "truncation_slope", "roundoff_slope", "best_step", "floor"
            curves = "steps", "truncation", "roundoff", "total"
            return {
                **{name: getattr(sweep, name) for name in measured},
                "theory_step": self.epsilon ** float(sweep.step_exponent),
                "theory_floor": self.epsilon ** float(sweep.floor_exponent),
                "error_at_two_thirds": sweep.error_at(self.two_thirds),
                **{name: getattr(sweep, name).tolist() for name in curves},
            }

        return {
            "dtype": self.dtype,
            "epsilon": self.epsilon,
            "variables": list(self.variables),
            "formulas": {name: of(each) for name, each in self.sweeps.items()},
            "precision": self.precision.to_dict(),
        }
