"""Draws as ArviZ holds them, and in the NetCDF files that it reads."""

from __future__ import annotations

import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from symderive.core.errors import InputError
from symderive.core.extras import require
from symderive.core.files import accessing, replacing
from symderive.inference.sampling.draws import Draws
from symderive.inference.sampling.plan import Plan

_FORMAT = 1
_ENGINE = "h5netcdf"


def _dimensions(name: str, rank: int) -> list[str]:
    return [f"{name}_dim_{at}" for at in range(rank)]


def _tree(draws: Draws) -> Any:
    xarray = require("xarray", "arviz")
    if clash := {"chain", "draw"} & set(draws):
        raise InputError(f"ArviZ keeps the name {clash.pop()} for itself.", "Rename the variable.")
    chains, length = next(iter(draws.values())).shape[:2]
    steps = {"chain": np.arange(chains), "draw": np.arange(length)}
    variables, coordinates = {}, dict(steps)
    for name, array in draws.items():
        dimensions = _dimensions(name, array.ndim - 2)
        variables[name] = ([*steps, *dimensions], array)
        for dimension, labels, size in zip(
            dimensions, draws.labels[name], array.shape[2:], strict=True
        ):
            coordinates[dimension] = np.arange(size) if labels is None else np.array(_plain(labels))
    about = {
        "format": _FORMAT,
        "plan": draws.plan.to_dict(),
        "labels": {
            name: [own and _plain(own) for own in each] for name, each in draws.labels.items()
        },
        "seed": draws.seed,
        "saturated": draws.saturated,
        "interrupted": draws.interrupted,
    }
    attributes = {"inference_library": "symderive", "symderive": json.dumps(about)}
    groups = {"posterior": xarray.Dataset(variables, coordinates, attributes)}
    if draws.diverging is not None:
        groups["sample_stats"] = xarray.Dataset({"diverging": ([*steps], draws.diverging)}, steps)
    return xarray.DataTree.from_dict(groups)


def _plain(labels: Any) -> list[Any]:
    """Labels as numbers or text, which any reader of the file can hold."""
    values = (each.item() if isinstance(each, np.number) else each for each in labels)
    return [each if isinstance(each, int | float) else str(each) for each in values]


def to_arviz(draws: Draws) -> Any:
    arviz, tree = require("arviz", "arviz"), _tree(draws)
    # From version 1 on, ArviZ works on the tree itself.
    return arviz.from_datatree(tree) if arviz.__version__.startswith("0.") else tree


def check_can_save(path: str | PathLike[str]) -> None:
    """Refuse before a long run what `save` would refuse after it."""
    for module in ("xarray", _ENGINE):
        require(module, "arviz")
    if Path(path).suffix.lower() in (".csv", ".json", ".npy", ".npz", ".txt", ".zarr"):
        raise InputError("Draws are saved as NetCDF.", "End the name with .nc.", path=str(path))
    if Path(path).is_dir() or not Path(path).resolve().parent.is_dir():
        raise InputError("A file cannot be made there.", "Check the folder.", path=str(path))


def save(draws: Draws, path: str | PathLike[str]) -> None:
    check_can_save(path)
    with replacing(Path(path)) as scratch:
        _tree(draws).to_netcdf(scratch, engine=_ENGINE)


def load_draws(path: str | PathLike[str]) -> Draws:
    """The draws in a file that `Draws.save` wrote. It needs the `arviz` extra.

    Examples
    --------
    >>> import tempfile, symderive as sd
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sd.Density("exp(-x^2)", over="x").sample(seed=1).save(f"{folder}/draws.nc")
    ...     sd.load_draws(f"{folder}/draws.nc")["x"].shape
    (4, 1000)
    """
    xarray = require("xarray", "arviz")
    require(_ENGINE, "arviz")
    with accessing(Path(path)), open(path, "rb") as file:
        try:
            with xarray.open_datatree(file, engine=_ENGINE) as tree:
                return _from_tree(tree.load(), str(path))
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError):
            cause = "This is not a file of draws from symderive, or it is damaged."
            raise InputError(cause, "Give a file that .save(...) wrote.", path=str(path)) from None


def _from_tree(tree: Any, path: str) -> Draws:
    posterior = tree["posterior"]
    about = json.loads(posterior.attrs["symderive"])
    if about["format"] > _FORMAT:
        cause = f"This file has format {about['format']}, and this version reads up to {_FORMAT}."
        raise InputError(cause, "Upgrade symderive, or open it with ArviZ.", path=path)
    return Draws(
        {name: posterior[name].values for name in about["labels"]},
        {name: [own and tuple(own) for own in each] for name, each in about["labels"].items()},
        Plan.from_dict(about["plan"]),
        about["seed"],
        tree["sample_stats/diverging"].values if "sample_stats" in tree else None,
        about["saturated"],
        about["interrupted"],
    )
