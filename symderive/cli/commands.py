"""The commands that are one call each: code, fit, sample and audit."""

from __future__ import annotations

from argparse import Namespace

from symderive.cli.inputs import assignments, density_from, formula_from
from symderive.cli.outputs import as_json, emit, refuse_overwriting, show
from symderive.core.errors import InputError


def code(options: Namespace) -> int:
    if options.gibbs and (options.formula or options.target != "numpy"):
        raise InputError("--gibbs writes NumPy code for a density.", "Drop --target and --formula.")
    if options.gibbs:
        source = density_from(options).gibbs_source()
    else:
        source = formula_from(options).source(options.target)
    described = {"target": options.target, "source": source}
    emit(as_json(described) if options.format == "json" else source, options)
    return 0


def fit(options: Namespace) -> int:
    start = assignments(options.start) or None
    show(density_from(options).laplace(start=start, curvature=options.curvature), options)
    return 0


def sample(options: Namespace) -> int:
    if options.save:
        from symderive.inference.sampling.storage import check_can_save

        refuse_overwriting(options.save, [options.model, *options.data])
        check_can_save(options.save)
    draws = density_from(options).sample(
        options.draws, chains=options.chains, seed=options.seed, method=options.method
    )
    if options.save:
        draws.save(options.save)
    show(draws, options)
    return 0


def audit(options: Namespace) -> int:
    from symderive.api import audit

    formula, at = formula_from(options), assignments(options.at)
    show(audit.audit(formula, at=at, dtype=options.dtype), options)
    return 0
