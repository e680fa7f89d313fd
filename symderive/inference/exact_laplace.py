"""The Laplace approximation in closed form."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

import sympy
from sympy import Basic, Expr, ImmutableMatrix, S

from symderive.calculus.symbolic.derivative import differentiate
from symderive.core.arrays import substitute
from symderive.core.claims import Claim, Step
from symderive.core.display import Block, Math, Table, Text, math
from symderive.core.errors import InputError, Unsupported
from symderive.core.printing import to_text
from symderive.core.problem import Joint
from symderive.core.scope import Scope
from symderive.derive.conditions import assuming
from symderive.derive.results import Derived
from symderive.derive.tidy import tidy
from symderive.inference.analytic import solve_mode
from symderive.inference.derived import read_derived
from symderive.inference.exact_mode import ByName, ExactMode
from symderive.inference.expected import stand_in
from symderive.inference.geometry import PrincipalAxes
from symderive.inference.laplace import Propagated
from symderive.inference.stationary import adjugate_inverse, outside_sums


@dataclass(frozen=True, repr=False, eq=False)
class ExactLaplace(Derived):
    """A Gaussian approximation whose parts are SymPy expressions. They hold under `conditions`.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.Density("x^k exp(-r x)", over="x > 0", where="k > 0, r > 0").laplace().covariance
    Matrix([[k/r**2]])
    """

    mode: ExactMode
    curvature: str
    precision: ImmutableMatrix
    spread: ImmutableMatrix
    scope: Scope
    requires: Basic
    derivation: tuple[Step, ...]
    regular = True

    def _tidy(self, expr: Expr) -> Expr:
        return tidy(expr, assuming(self.scope, self.requires))

    def _shown(self, expr: Expr) -> Expr:
        return self.mode.found[0].for_users(expr)

    def _roots(self, variances: list[Expr]) -> ByName:
        roots = (self._shown(self._tidy(sympy.sqrt(each))) for each in variances)
        return ByName(dict(zip(self.names, roots, strict=True)))

    @property
    def names(self) -> tuple[str, ...]:
        return self.mode.found[0].joint.scope.names

    @property
    def hessian(self) -> ImmutableMatrix:
        return (-self.precision).applyfunc(self._shown)

    @property
    def covariance(self) -> ImmutableMatrix:
        return self.spread.applyfunc(self._shown)

    @property
    def sd(self) -> ByName:
        return self._roots(list(self.spread.diagonal()))

    @property
    def conditional_sd(self) -> ByName:
        return self._roots([1 / each for each in self.precision.diagonal()])

    @property
    def correlation(self) -> ImmutableMatrix:
        def entry(i: int, j: int) -> Expr:
            both = self._tidy(self.spread[i, i] * self.spread[j, j])
            return (
                self._shown(self._tidy(self.spread[i, j] / sympy.sqrt(both))) if i != j else S.One
            )

        return ImmutableMatrix(*self.spread.shape, entry)

    @property
    def _log_evidence(self) -> Expr:
        height = self._tidy(
            substitute(
                _opened(self.mode.found[0].joint.log.expr, self.mode), self.mode.found[0].point
            )
        )
        determinant = self._tidy(self.precision.det(method="berkowitz"))
        return height + len(self.names) * sympy.log(2 * sympy.pi) / 2 - sympy.log(determinant) / 2

    @property
    def log_evidence(self) -> Expr:
        return self._shown(self._log_evidence)

    @property
    def principal_axes(self) -> PrincipalAxes:
        """For two variables: the deviations along the axes, longest first, and their directions."""
        if self.spread.rows != 2:
            raise Unsupported("Principal axes have a closed form for two variables only.")
        a, c, _, b = self.covariance
        gap, angle = sympy.sqrt((a - b) ** 2 + 4 * c**2), sympy.atan2(2 * c, a - b) / 2
        deviations = tuple(sympy.sqrt((a + b + sign * gap) / 2) for sign in (1, -1))
        cos, sin = sympy.cos(angle), sympy.sin(angle)
        return PrincipalAxes(deviations, ImmutableMatrix([[cos, sin], [-sin, cos]]))

    def propagate(self, formula: Any) -> Propagated:
        """The value at the mode of a scalar formula, and its deviation to first order."""
        joint, point = self.mode.found[0].joint, self.mode.found[0].point
        read = read_derived(formula, joint.scope, joint.definitions)
        if not isinstance(read.expr, Expr) or hasattr(read.expr, "axes"):
            raise InputError("A fit in closed form propagates to one number at a time.")
        slopes = ImmutableMatrix(
            [substitute(differentiate(read.expr, x, scope=read.scope), point) for x in point]
        )
        variance = self._tidy((slopes.T * self.spread * slopes)[0])
        found = substitute(read.expr, point), sympy.sqrt(variance), variance
        return Propagated(*(self._shown(self._tidy(each)) for each in found))

    def describe(self) -> list[Block]:
        def cell(expr: Expr) -> Math:
            return math(expr, scope=self.scope)

        point, spread = self.mode.found[0].point, self.spread
        rows = [
            (cell(x), cell(at), cell(spread[k, k]), cell(self._tidy(1 / self.precision[k, k])))
            for k, (x, at) in enumerate(point.items())
        ]
        blocks: list[Block] = [Table(("name", "mode", "variance", "conditional variance"), rows)]
        for (i, x), (j, y) in product(enumerate(point), repeat=2):
            if i < j:
                blocks.append(
                    Text("Covariance of ", cell(x), " and ", cell(y), ": ", cell(spread[i, j]))
                )
        return [*blocks, Text("Log evidence: ", cell(self._log_evidence)), *self.mode.remarks()]

    def to_dict(self) -> dict[str, Any]:
        return self.mode.to_dict() | {
            "names": list(self.names),
            "covariance": [[to_text(e, self.scope) for e in row] for row in self.spread.tolist()],
            "curvature": self.curvature,
            "log_evidence": to_text(self._log_evidence, self.scope),
        }


def _opened(expr: Expr, mode: ExactMode) -> Expr:
    return outside_sums(expr, frozenset(mode.found[0].point))


def _expected_hessian(mode: ExactMode) -> ImmutableMatrix:
    (problem, copies), point = stand_in(mode.found[0].joint), mode.found[0].point
    thawed = {copy.symbol: each.symbol for each, copy in copies.items()}

    def entry(x: Expr, y: Expr) -> Expr:
        second = substitute(differentiate(problem.expr, x, y, scope=problem.scope), thawed)
        return substitute(_opened(second, mode), point)

    return ImmutableMatrix([[entry(x, y) for y in point] for x in point])


def exact_laplace(joint: Joint, curvature: str) -> ExactLaplace:
    mode = solve_mode(joint)
    if mode.found[0].kind != "maximum":
        raise Unsupported("The Hessian is singular at the mode, so Laplace does not apply.")
    hessian = _expected_hessian(mode) if curvature == "expected" else mode.found[0].hessian
    scope = assuming(mode.scope, mode.requires)
    precision = (-hessian).applyfunc(lambda entry: tidy(entry, scope))
    spread = adjugate_inverse(precision).applyfunc(lambda entry: tidy(entry, scope))
    steps = []
    for i, j in product(range(spread.rows), repeat=2):
        pairs = zip(hessian.row(i), spread.col(j), strict=True)
        left = sympy.Add(*(sympy.Mul(-h, c, evaluate=False) for h, c in pairs), evaluate=False)
        reason = f"The covariance inverts minus the Hessian: row {i + 1} times column {j + 1}"
        steps.append(
            Step(
                reason, Claim(left, S(int(i == j)), mode.scope, conditions=mode.found[0].conditions)
            )
        )
    derivation = (*mode.derivation, *steps)
    return ExactLaplace(mode, curvature, precision, spread, mode.scope, mode.requires, derivation)
