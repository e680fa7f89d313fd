"""``symderive derive``: the results that were asked for, or all the usual ones."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from symderive.api.density import Density
from symderive.cli.inputs import density_from
from symderive.cli.outputs import show
from symderive.core.display import Block, Described, Heading, Text
from symderive.core.errors import Divergent, Unsupported

# Beyond these, a Hessian and the marginals are long enough that they have to be asked for.
_VARIABLES_WITH_HESSIAN, _VARIABLES_WITH_MARGINALS = 6, 2


@dataclass(repr=False)
class Derivation(Described):
    """Titled results, each with its steps and its verdict where those were asked for."""

    blocks: list[Block] = field(default_factory=list)
    records: dict[str, Any] = field(default_factory=dict)
    refuted: bool = False

    def add(self, title: str, result: Any, options: Namespace) -> None:
        self.blocks += [Heading(title), *result.describe()]
        self.records[title] = record = result.to_dict()
        if options.steps and result.steps:
            self.blocks += result.steps.describe()
            record |= result.steps.to_dict()
        if options.verify and result.steps:
            verdict = result.verify()
            self.blocks += verdict.describe()
            record["verdict"] = verdict.to_dict()
            self.refuted |= verdict.status == "refuted"

    def excuse(self, title: str, reason: Exception) -> None:
        self.blocks += [Heading(title), Text(str(reason))]
        self.records[title] = {"error": str(reason)}

    def describe(self) -> list[Block]:
        return self.blocks

    def to_dict(self) -> dict[str, Any]:
        return self.records


def _choose_defaults(density: Density, options: Namespace) -> None:
    options.conditional = names = density.variables
    if not any(each.axes for each in density.joint.scope):
        options.gradient = not any(each.integer for each in density.joint.scope.variables)
        options.hessian = options.gradient and len(names) <= _VARIABLES_WITH_HESSIAN
        options.marginal = names if len(names) == _VARIABLES_WITH_MARGINALS else []


def _requests(density: Density, options: Namespace) -> Iterator[tuple[str, Callable[[], Any]]]:
    by = ", ".join(density.variables)
    if options.gradient:
        yield f"Gradient of the log density by {by}", density.log.gradient
    if options.hessian:
        yield f"Hessian of the log density by {by}", density.log.hessian
    for name in options.conditional:
        yield f"Conditional of {name}", partial(density.conditional, name)
    for names in options.marginal:
        yield f"Marginal of {names}", partial(density.marginal, names)
    for names in options.integrate:
        yield f"With {names} integrated out", partial(density.integrate, names)


def derive(options: Namespace) -> int:
    density, derivation = density_from(options), Derivation()
    chosen = next(_requests(density, options), None) is not None
    if not chosen:
        _choose_defaults(density, options)
        derivation.add("Density", density, options)
    for title, work in _requests(density, options):
        try:
            derivation.add(title, work(), options)
        except (Divergent, Unsupported) as reason:
            if chosen:
                raise
            derivation.excuse(title, reason)
    show(derivation, options)
    return derivation.refuted
