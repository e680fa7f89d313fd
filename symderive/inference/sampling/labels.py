"""Give interchangeable labels, such as a mixture's clusters, the same meaning in every chain."""

from __future__ import annotations

import numpy as np

from symderive.core.scope import Declaration
from symderive.inference.sampling.machine import Chain, Machine


def _relabelled(
    machine: Machine, label: Declaration, state: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """The state with the label order[k] renamed k, in its values and along the axes it indexes."""
    entries, state = machine.entries, state.copy()
    for each in entries.variables:
        own = state[entries.slices[each.name]].reshape(entries.shapes[each.name])
        if each.integer and (each.lower, each.upper) == (label.lower, label.upper):
            own[...] = np.argsort(order)[own.astype(int)]
        for at, axis in enumerate(each.axes):
            if axis.size == label.upper + 1:
                own[...] = own.take(order, at)
    return state


def align(machine: Machine, chains: list[Chain]) -> list[str]:
    """Relabel chains to match the first, wherever that leaves the density as it was.

    Gives the names of the labels that are interchangeable.
    """
    entries, found = machine.entries, []
    sizes = {axis.size for each in entries.variables for axis in each.axes}
    drawn = {draw.variable.name for draw in machine.scheme.draws}
    for label in entries.variables:
        if not (label.integer and label.axes and label.lower == 0 and label.upper + 1 in sizes):
            continue
        count, place = machine.scheme.joint.data.length(label.upper + 1), entries.slices[label.name]
        first = chains[0].state
        # A block's coordinates cannot be relabelled, so it must hold nothing that would change.
        moved = [
            each
            for each in entries.variables
            if each.integer or label.upper + 1 in {a.size for a in each.axes}
        ]
        shuffles = np.roll(np.arange(count), 1), np.arange(count)[::-1]
        heights = [machine.log(_relabelled(machine, label, first, order))[0] for order in shuffles]
        symmetric = np.allclose(heights, machine.log(first)[0], rtol=1e-12, atol=1e-9)
        if count < 2 or not symmetric or any(each.name not in drawn for each in moved):
            continue
        from scipy.optimize import linear_sum_assignment

        for chain in chains[1:]:
            agreement = np.zeros((count, count))
            np.add.at(agreement, (first[place].astype(int), chain.state[place].astype(int)), 1)
            order = linear_sum_assignment(agreement, maximize=True)[1]
            chain.state = _relabelled(machine, label, chain.state, order)
        found.append(label.name)
    return found
