"""Integer variables that name positions along an axis, such as a mixture's clusters.

Gibbs updates stay within one labelling. Where every labelling is as likely, the chains are made to
agree on one. Where they differ, the chains propose swaps.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from symderive.inference.entries import Entries
from symderive.inference.sampling.routines import Routine
from symderive.inference.sampling.scheme import Scheme


class Labelling(NamedTuple):
    """The entries of the state that hold a label, and those that each label owns, axis by axis."""

    name: str
    holders: np.ndarray
    owned: list[np.ndarray]

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.owned[0])

    def relabelled(self, state: np.ndarray, order: np.ndarray) -> np.ndarray:
        """The state with the label order[k] renamed k."""
        state = state.copy()
        state[self.holders] = np.argsort(order)[state[self.holders].astype(int)]
        for owned in self.owned:
            state[owned] = state[owned[order]]
        return state

    def is_symmetric(self, log: Routine, state: np.ndarray) -> bool:
        """A rotation and one exchange generate every relabelling."""
        orders = np.roll(np.arange(self.count), 1), np.r_[1, 0, 2 : self.count]
        heights = [log(self.relabelled(state, order))[0] for order in orders]
        return bool(np.allclose(heights, log(state)[0], rtol=1e-12, atol=1e-9))

    def matched(self, state: np.ndarray, model: np.ndarray) -> np.ndarray:
        """The state relabelled to agree with `model` as far as it can."""
        from scipy.optimize import linear_sum_assignment

        agreement = np.zeros((self.count, self.count))
        np.add.at(agreement, (model[self.holders].astype(int), state[self.holders].astype(int)), 1)
        return self.relabelled(state, linear_sum_assignment(agreement, maximize=True)[1])


def labelling(scheme: Scheme, entries: Entries) -> Labelling | None:
    """The first array of labels, provided that all it would move has exact updates."""
    drawn = {draw.variable.name for draw in scheme.draws}
    for label in entries.variables:
        if not (label.integer and label.axes and label.lower == 0):
            continue
        alike = [
            each
            for each in entries.variables
            if each.integer and (each.lower, each.upper) == (0, label.upper)
        ]
        moved, owned = {each.name for each in alike}, []
        for each in entries.variables:
            for at, axis in enumerate(each.axes):
                if axis.size == label.upper + 1:
                    places = np.moveaxis(
                        np.r_[entries.slices[each.name]].reshape(entries.shapes[each.name]), at, 0
                    )
                    owned.append(places.reshape(len(places), -1))
                    moved.add(each.name)
        if owned and len(owned[0]) > 1 and moved <= drawn:
            return Labelling(
                label.name, np.r_[tuple(entries.slices[each.name] for each in alike)], owned
            )
    return None
