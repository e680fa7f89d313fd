"""What one row of the table of families holds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import sympy
from sympy import Basic, Expr, S, oo

from symderive.core.errors import Unsupported
from symderive.core.families.statistics import Kernel, Reading
from symderive.core.logs import expand_logs
from symderive.core.scope import Declaration, Scope, Structure

Constraint = Literal[
    "real", "positive", "nonnegative", "probability", "count", "simplex", "positive definite"
]
Parameters = Mapping[str, Basic]

_RANGES: dict[Constraint, dict[str, Any]] = {
    "real": {},
    "positive": {"lower": S.Zero},
    "nonnegative": {"lower": S.Zero, "includes_lower": True},
    "probability": {
        "lower": S.Zero,
        "upper": S.One,
        "includes_lower": True,
        "includes_upper": True,
    },
    "count": {"lower": S.Zero, "includes_lower": True, "integer": True},
    "simplex": {"lower": S.Zero, "upper": S.One, "includes_lower": True, "structure": "simplex"},
    "positive definite": {"structure": "positive definite"},
}


@dataclass(frozen=True)
class Parameter:
    """A named parameter with `rank` axes. One with a `default` may be left out.

    `spellings` are the other keywords that a model may give, each with its conversion. Where
    textbooks disagree, `named` refuses a bare position.
    """

    name: str
    constraint: Constraint = "real"
    default: Expr | None = None
    spellings: Mapping[str, Callable[[Any], Basic]] = field(default_factory=dict)
    named: bool = False
    rank: int = 0

    @property
    def declaration(self) -> Declaration:
        """The constraint, as bounds on each element."""
        return Declaration(self.name, **_RANGES[self.constraint])

    def margins(self, value: Expr) -> tuple[Expr, ...]:
        """What must be positive for a scalar value to give a distribution that is not a point."""
        if self.constraint == "probability":
            return (value, 1 - value)
        return (value,) if self.constraint == "positive" else ()


SHIFT = Parameter("shift", default=S.Zero, named=True)


@dataclass(frozen=True, eq=False)
class Family:
    """One family. Its methods take a mapping of parameters, in which defaults may be missing.

    The callable fields take the parameters by keyword. Those of a family with the parameter
    `SHIFT` never see it: they describe the variable less its shift.

    Attributes
    ----------
    bounds
        The ends of the support, which are inclusive where `discrete`.
    log_pdf
        The normalised log density at its first argument.
    moments
        The mean and the variance. Either is oo or nan where it does not exist.
    scipy
        From `scipy.stats` and numbers, a distribution and the keywords that freeze it.
    sampler
        From a Generator, a size and numbers, draws. SciPy's are used where there is none.
    read
        Recognises a kernel by its sufficient statistics and its support.
    rule
        How a textbook names the integral or sum that normalises the family.
    rank, structure
        The number of axes of one draw, and its constraint.
    """

    name: str
    parameters: tuple[Parameter, ...]
    bounds: Callable[..., tuple[Expr | int, Expr | int]]
    log_pdf: Callable[..., Expr]
    moments: Callable[..., tuple[Basic, Basic]] | None = None
    scipy: Callable[..., tuple[Any, dict[str, Any]]] | None = None
    sampler: Callable[..., Any] | None = None
    read: Callable[[Kernel], Reading | None] | None = None
    rule: str = ""
    discrete: bool = False
    rank: int = 0
    structure: Structure | None = None

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(each.name for each in self.parameters)})"

    @property
    def shifts(self) -> bool:
        return self.parameters[-1:] == (SHIFT,)

    def complete(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter in order, with the defaults filled in."""
        return {each.name: parameters.get(each.name, each.default) for each in self.parameters}

    def support(self, parameters: Parameters) -> tuple[Expr, Expr]:
        own, shift = self._symbolic(parameters)
        lower, upper = map(S, self.bounds(**own))
        return lower + shift, upper if upper is oo else upper + shift

    def log_density(self, x: Expr, parameters: Parameters, scope: Scope | None = None) -> Expr:
        """The normalised log density on the support. `scope` lets log(σ²) become 2 log σ."""
        own, shift = self._symbolic(parameters)
        return expand_logs(self.log_pdf(x - shift if shift else x, **own), scope or Scope())

    def mean(self, parameters: Parameters) -> Basic:
        own, shift = self._symbolic(parameters)
        mean = self._moments(own)[0]
        return mean + shift if shift else mean

    def variance(self, parameters: Parameters) -> Basic:
        return self._moments(self._symbolic(parameters)[0])[1]

    def to_scipy(self, numbers: Mapping[str, Any]) -> Any:
        """The frozen SciPy distribution, for parameters that are floats or arrays."""
        import scipy.stats

        if self.scipy is None:
            raise Unsupported(f"SciPy has no {self.name} distribution.")
        own, shift = self._numeric(numbers)
        distribution, keywords = self.scipy(scipy.stats, **own)
        return distribution(**keywords, **({"loc": shift} if self.shifts else {}))

    def draw(self, rng: Any, numbers: Mapping[str, Any], size: Any = None) -> Any:
        """Draws from a NumPy Generator. Parameters that are arrays broadcast."""
        if self.sampler is None:
            return self.to_scipy(numbers).rvs(size=size, random_state=rng)
        own, shift = self._numeric(numbers)
        return self.sampler(rng, size, **own) + (np.int64(shift) if self.discrete else shift)

    def _moments(self, own: Parameters) -> tuple[Basic, Basic]:
        if self.moments is None:
            raise Unsupported(f"The table has no moments for {self.name}.")
        mean, variance = self.moments(**own)
        return S(mean), S(variance)

    def _symbolic(self, parameters: Parameters) -> tuple[dict[str, Basic], Expr]:
        own = {name: S(value) for name, value in self.complete(parameters).items()}
        return own, own.pop("shift") if self.shifts else S.Zero

    def _numeric(self, numbers: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
        own = {
            name: float(value) if isinstance(value, Basic) else value
            for name, value in self.complete(numbers).items()
        }
        shift = own.pop("shift") if self.shifts else 0
        return own, shift if "shift" in numbers else 0


@dataclass(frozen=True, eq=False)
class Alias:
    """Another way to write members of `family`. `convert` gives the family's parameters."""

    name: str
    parameters: tuple[Parameter, ...]
    family: Family
    convert: Callable[..., dict[str, Any]]


def where(condition: Basic, value: Expr, otherwise: Expr = oo) -> Expr:
    """A moment that exists only under a condition."""
    return sympy.Piecewise((value, condition), (otherwise, True))


def variance_parameter(name: str) -> Parameter:
    spellings = {"sd": lambda sd: sd**2, "variance": S, "precision": lambda value: 1 / value}
    return Parameter(name, "positive", spellings=spellings, named=True)


RATE = Parameter("rate", "positive", spellings={"scale": lambda scale: 1 / scale}, named=True)
SHAPE = Parameter("shape", "positive")
SCALE = Parameter("scale", "positive")
LOCATION = Parameter("location")
