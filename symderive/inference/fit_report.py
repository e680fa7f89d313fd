"""How a numeric Laplace fit shows itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from symderive.core.display import Block, Table, Text
from symderive.core.errors import SymderiveError
from symderive.inference.modes import abridged

if TYPE_CHECKING:
    from symderive.inference.laplace import Laplace, Propagated

_WHOLE_CORRELATIONS = 8


def _listed(names: list[str]) -> str:
    if len(names) > 8:
        return f"{', '.join(names[:6])} and {len(names) - 6} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _deviation(sd: float, flat: bool) -> str | float:
    return sd if np.isfinite(sd) else "not identified" if flat and sd > 0 else "none"


def _derived(fit: Laplace) -> dict[str, Propagated]:
    """A model's named scalars that depend on its variables."""
    joint, found = fit.mode.surface.joint, {}
    for name, expr in joint.definitions if joint else ():
        if not hasattr(expr, "axes") and not hasattr(expr, "shape"):
            try:
                found[name] = fit.propagate(name)
            except SymderiveError:  # It needs data that the density itself does not.
                continue
    return {name: each for name, each in found.items() if each.sd != 0}


def _correlations(fit: Laplace) -> list[Block]:
    kept, matrix = np.flatnonzero(np.isfinite(np.asarray(fit.sd))), fit.correlation
    names = [fit.names[at] for at in kept]
    if len(kept) < 2:
        return []
    matrix = matrix[np.ix_(kept, kept)]
    if len(kept) <= _WHOLE_CORRELATIONS:
        rows = [
            [
                names[i],
                *(
                    f"{round(matrix[i, j], 3) + 0:.3f}" if j < i else ""
                    for j in range(len(kept) - 1)
                ),
            ]
            for i in range(1, len(kept))
        ]
        return [Table(("correlation", *names[:-1]), rows)]
    strongest = np.argsort(-np.abs(np.tril(matrix, -1)), axis=None)[:3]
    pairs = zip(*np.unravel_index(strongest, matrix.shape), strict=True)
    listed = "; ".join(f"{names[j]} with {names[i]}, {matrix[i, j]:.3f}" for i, j in pairs)
    return [Text(f"The strongest correlations: {listed}.")]


def _offset_data(fit: Laplace) -> str | None:
    """Data, such as timestamps, whose offset can make a sound fit look singular."""
    for name, values in () if fit.regular else fit.mode.surface.space.data.values.items():
        if values.size and 0 < np.ptp(values) < 1e-6 * np.abs(values).max():
            return name
    return None


def _value(x: float, sd: float) -> str:
    """Nine digits, or as many as a tiny deviation needs."""
    digits = np.log10(abs(x) / sd) + 3 if x and 0 < sd < np.inf else 0
    return f"{x:.{int(np.clip(digits, 9, 17))}g}"


def notes(fit: Laplace) -> list[str]:
    found, deviations = list(fit.mode.notes), np.asarray(fit.sd)
    lost = [fit.names[at] for at in np.flatnonzero(np.isinf(deviations))]
    for direction in fit.flat_directions[:4]:
        if len(direction) > 1:
            moves = ", ".join(f"{name}: {move:+.5g}" for name, move in list(direction.items())[:8])
            found.append(f"The flat direction is ({moves}{', ...' * (len(direction) > 8)}).")
    if fit.mode.status == "flat" and fit.ridge and not fit.ridge.is_straight:
        found.append("The ridge is curved, so that direction, and any sum, holds only locally.")
    if lost and fit.mode.status == "degenerate":
        found.append(f"Laplace does not apply to {_listed(lost)}: the peak has no curvature there.")
    elif lost:
        only = (
            f", only {_listed([each.formula for each in fit.identified])}" if fit.identified else ""
        )
        found.append(
            f"The density does not identify {_listed(lost)}{only}. A prior, or other data, "
            "would cure this."
        )
    if offset := _offset_data(fit):
        found.append(
            f"Rounding may be the cause: {offset} varies by under a millionth of its size. "
            "Subtract a constant from it, and fit again."
        )
    elif fit.mode.status == "kink":
        found.append("Laplace does not apply. Sample the density instead.")
    if fit.mode.status == "boundary":
        held = [fit.names[at] for at in np.flatnonzero(fit.mode.on_boundary)]
        found.append(
            f"Laplace does not apply to {_listed(held)}, which is held there for the rest."
        )
    return found


def report(fit: Laplace) -> list[Block]:
    flat = fit.mode.status != "degenerate"
    columns = zip(
        fit.names, fit.mode.vector, np.asarray(fit.sd), np.asarray(fit.conditional_sd), strict=True
    )
    rows: list[Any] = [
        (
            name,
            None if flat and sd == np.inf else _value(x, sd),
            _deviation(sd, flat),
            held if np.isfinite(held) else None,
        )
        for name, x, sd, held in columns
    ]
    derived = [*fit.identified, *((name, d.value, d.sd) for name, d in _derived(fit).items())]
    rows += [(name, _value(value, sd), _deviation(sd, flat), None) for name, value, sd in derived]
    header = "name", "mode", "sd", "conditional sd"
    blocks = [abridged(header, rows, fit.mode.surface.space.declared), *_correlations(fit)]
    if fit.chi_square:
        blocks.append(Text(fit.chi_square.sentence()))
    if fit.regular:
        evidence = round(fit.log_evidence, 6) + 0
        blocks.append(Text(f"Log evidence {evidence}, from the {fit.curvature} curvature."))
        blocks += fit.quality().describe()
    return blocks + [Text(note) for note in notes(fit)]


def as_dict(fit: Laplace) -> dict[str, Any]:
    return fit.mode.to_dict() | {
        "sd": fit.sd.to_dict(),
        "conditional_sd": fit.conditional_sd.to_dict(),
        "names": list(fit.names),
        "covariance": fit.covariance.tolist(),
        "correlation": fit.correlation.tolist(),
        "curvature": fit.curvature,
        "log_evidence": fit.log_evidence,
        "chi_square": fit.chi_square._asdict() if fit.chi_square else None,
        "derived": {name: {"value": d.value, "sd": d.sd} for name, d in _derived(fit).items()},
        "flat_directions": list(fit.flat_directions),
        "identified": [each._asdict() for each in fit.identified],
        "quality": fit.quality().to_dict() if fit.regular else None,
        "notes": notes(fit),
    }
