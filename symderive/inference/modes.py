"""The mode of a density, by solving, by coordinate iteration or by numeric search."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from symderive.core.display import Block, Described, Table, Text
from symderive.core.errors import InputError
from symderive.core.problem import Joint
from symderive.inference.entries import Entries, Named
from symderive.inference.search import NEGLIGIBLE_DROP, heading_text, rising_text, search
from symderive.inference.summit import Summit
from symderive.inference.surface import Surface, compiled, unbound_names

if TYPE_CHECKING:
    from symderive.inference.exact_mode import ExactMode

METHODS = ("auto", "analytic", "fixed-point", "numeric")
_MOST_ROWS, _ROWS_OF_ARRAY = 60, 10
_SINGULAR = {
    "flat": "The mode is not one point: the density is level along a ridge through it.",
    "degenerate": "The Hessian is singular at the mode.",
    "kink": "The mode is at a kink or at an edge of the density, where the slope is not zero.",
}


class Mode(Described, Named):
    """A highest point: a mapping from each variable's name to its value.

    Attributes
    ----------
    status
        "interior" for an ordinary peak. Else "boundary", "flat" (a ridge), "degenerate" (a peak
        with no curvature) or "kink".
    method
        How it was found.
    others
        The other modes that the search met, highest first. There may be more.
    """

    def __init__(
        self,
        surface: Surface,
        summits: list[Summit],
        above: Summit | None = None,
        method: str = "numeric",
        remark: str = "",
    ) -> None:
        self.surface, self.summits, self.summit = surface, summits, summits[0]
        self.status, self.method = self.summit.status, method
        self._above, self._remark = above, remark
        space, u = surface.space, self.summit.u
        if self.status == "boundary":
            x = space.to_declared(u + 100 * self.summit.heading)  # type: ignore[operator]
            vector = np.where(self.on_boundary & (np.abs(x) < 1e-15), 0.0, x)
        else:
            vector = u if space.is_identity else space.to_declared(u)
        super().__init__(space.declared, vector)

    @property
    def vector(self) -> np.ndarray:
        """The variables in declared order, flattened."""
        return np.array(self)

    @property
    def log_density(self) -> float:
        return -float(self.summit.potential) + 0.0

    @property
    def others(self) -> tuple[Mode, ...]:
        return tuple(Mode(self.surface, [each]) for each in self.summits[1:])

    @cached_property
    def on_boundary(self) -> np.ndarray:
        """Which entries of `vector` lie on the boundary of the support."""
        space, heading = self.surface.space, self.summit.heading
        touching = np.zeros(space.declared.size, bool)
        if heading is None:
            return touching
        for each in space.declared.variables:
            moving = heading[space.free.slices[each.name]] != 0
            part = space.declared.slices[each.name]
            if each.structure == "simplex":
                touching[part] = moving.any() & (space.to_declared(self.summit.u)[part] < 1e-9)
            else:
                touching[part] = moving.any() if each.structure else moving
        return touching

    @property
    def notes(self) -> tuple[str, ...]:
        """What is unusual about this mode, in sentences."""
        notes = [self._remark, _SINGULAR.get(self.status, "")]
        if self.status == "boundary":
            notes.append(
                f"The mode is on the boundary of the support: {self._at(self.on_boundary)}."
            )
        notes.append(self.only_local)
        for other in self.others[:3]:
            drop = self.log_density - other.log_density
            if drop > NEGLIGIBLE_DROP:
                break
            height = "as high" if drop < 1e-6 else f"{drop:.3g} lower in log density"
            notes.append(f"There is another mode, {height}, at {other._at(slice(None))}.")
        return tuple(filter(None, notes))

    @property
    def only_local(self) -> str:
        """A sentence if the search saw the density rise above this mode for ever, else empty."""
        if not self._above:
            return ""
        way = heading_text(self.surface, self._above)
        return f"This mode is only local: the density {rising_text(self._above)} as {way}."

    def _at(self, which: Any) -> str:
        chosen = np.arange(self._entries.size)[which]
        shown = [f"{self._entries.names[at]} = {self._vector[at]:.6g}" for at in chosen[:6]]
        return ", ".join(shown + ["..."] * (len(chosen) > 6))

    def describe(self) -> list[Block]:
        rows = [
            (name, f"{x:.12g}") for name, x in zip(self._entries.names, self._vector, strict=True)
        ]
        return [abridged(("name", "mode"), rows, self._entries), *map(Text, self.notes)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "mode": Named.to_dict(self),
            "log_density": self.log_density,
            "status": self.status,
            "method": self.method,
            "other_modes": [Named.to_dict(each) for each in self.others],
            "notes": list(self.notes),
        }


def abridged(header: tuple[str, ...], rows: list[Any], entries: Entries) -> Table:
    """A row for each entry and any further rows. A long table cuts each array short."""
    if entries.size <= _MOST_ROWS:
        return Table(header, rows)
    shown = []
    for name, part in entries.slices.items():
        own = rows[part]
        shown += own[:_ROWS_OF_ARRAY]
        if len(own) > _ROWS_OF_ARRAY:
            shown.append((f"... {len(own)} in {name}", *[None] * (len(header) - 1)))
    return Table(header, shown + rows[entries.size :])


def numeric_mode(surface: Surface, start: Any) -> Mode:
    summits, above, doubt = search(surface, start)
    return Mode(surface, summits, above, remark=doubt)


def find_mode(joint: Joint, method: str = "auto", start: Any = None) -> Mode | ExactMode:
    """The mode. The default solves where a parameter has no value, and else searches."""
    method = str(method).replace("_", "-").replace(" ", "-")
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}.", f"Use one of {', '.join(METHODS)}.")
    unbound = unbound_names(joint)
    if method == "analytic" or (method == "auto" and unbound):
        from symderive.inference.analytic import solve_mode

        return solve_mode(joint)
    if unbound:
        raise InputError(
            f"The {method} method needs a value for {', '.join(unbound)}.",
            'Bind values with .given(...), or use method="analytic".',
        )
    if method == "fixed-point":
        from symderive.inference.fixed_point import iterate

        surface = compiled(joint)
        summit, remark = iterate(surface, start)
        return Mode(surface, [summit], method=method, remark=remark)
    return numeric_mode(compiled(joint), start)
