"""Normalising constants, expectations and moments: exact where possible, else by quadrature."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from numbers import Integral
from typing import Any

import sympy
from sympy import Add, Basic, Expr

from symderive.core.arrays import Tabulated, symbol
from symderive.core.claims import Claim, Step
from symderive.core.display import Block, Text, conditions_block, math
from symderive.core.errors import Divergent, InputError, Unsupported
from symderive.core.logs import log_of
from symderive.core.printing import to_plain, to_text
from symderive.core.problem import Data, Joint
from symderive.core.scope import Scope
from symderive.core.signs import side
from symderive.derive.conditionals import conditional
from symderive.derive.conditions import all_of, assuming
from symderive.derive.marginals import in_closed_form, in_plates, integrate, integrate_in_place
from symderive.derive.propriety import by_integration
from symderive.derive.results import Derived
from symderive.derive.tidy import exp_of, tidy
from symderive.derive.values import check_point, estimate, is_closed, missing_names, value_of

# With more, the unused ones go once for all. With few, each moment may choose its own order.
_FEW_VARIABLES = 5


@dataclass(frozen=True, repr=False, eq=False)
class Quantity(Derived):
    """A number, a vector or a matrix that was found by integration.

    `expr` is the formula, with an Integral where there is no closed form. Once every parameter has
    a value, `value` is the number and `error` estimates its absolute error. Calling it gives the
    number for other values.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.Density("x^(a - 1) exp(-x)", over="x > 0", where="a > 0").moment("x", 2)
    a*(a + 1)
    """

    formula: Basic
    scope: Scope
    data: Data
    requires: Basic
    derivation: tuple[Step, ...]

    @property
    def expr(self) -> Basic:
        return to_plain(self.formula, self.scope)

    @property
    def exact(self) -> bool:
        """Whether `expr` is a closed form."""
        return is_closed(self.formula)

    @cached_property
    def _estimate(self) -> tuple[Any, Any]:
        return estimate(self.formula, assuming(self.scope, self.requires), self.data)

    @property
    def value(self) -> Any:
        return self._estimate[0]

    @property
    def error(self) -> Any:
        return self._estimate[1]

    @property
    def log_value(self) -> float:
        """The log of a positive number, such as a marginal likelihood too small for a float."""
        log = log_of(self.formula, self.scope)
        return estimate(log, assuming(self.scope, self.requires), self.data)[0]

    def __float__(self) -> float:
        return float(self.value)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        import numpy as np

        return np.array(self.value, dtype=dtype)

    def __call__(self, /, **values: Any) -> Any:
        check_point(assuming(self.scope, self.requires), self.data, values)
        return value_of(self.formula, self.scope, self.data, values)

    @property
    def _is_numeric(self) -> bool:
        """Whether a number says more than the formula does."""
        plain = self.exact and not self.formula.free_symbols
        return not plain and not missing_names(self.formula, self.scope, self.data)

    def describe(self) -> list[Block]:
        if not self._is_numeric:
            shown = math(self.formula, scope=self.scope)
            return [shown, *conditions_block(self.requires, self.scope)]
        import numpy as np

        digits = np.array2string(np.asarray(self.value), precision=12, floatmode="maxprec")
        if (
            not np.ndim(self.value)
            and self.value in (0, np.inf)
            and side(self.formula, self.scope) > 0
        ):
            digits = f"exp({self.log_value:.12g})"
        elif not self.exact:
            digits += f" ± {np.max(self.error):.0e}"
        if self.exact:
            return [math(self.formula, scope=self.scope), Text(f"which is {digits}")]
        return [Text(f"{digits}, by quadrature")]

    def to_dict(self) -> dict[str, Any]:
        import numpy as np

        found = {"text": str(self), "exact": self.exact, "conditions": str(self.conditions)}
        if missing_names(self.formula, self.scope, self.data):
            return found
        return found | {k: np.asarray(getattr(self, k)).tolist() for k in ("value", "error")}


class _Expectations:
    """Expectations under one joint, which share its normalising constant."""

    def __init__(self, joint: Joint, used: set[Expr]) -> None:
        if any(in_plates(joint, each) for each in joint.scope.variables):
            joint = _without_plates(joint, used)
        elif len(joint.scope.variables) > _FEW_VARIABLES:
            joint = in_closed_form(joint, [n for n in joint.scope.names if symbol(n) not in used])[
                0
            ]
        self.joint = joint
        self.in_sums = any(in_plates(joint, each) for each in joint.scope.variables)
        self.total = self._integrated(joint, True)
        self.steps, self.conditions = [*self.total.steps], self.total.conditions
        self.mass = _density(self.total)
        if self.mass == 0:
            raise InputError("This density integrates to 0.", "A density is never negative.")

    def of(self, formula: Expr) -> Expr:
        joint = self.joint
        if not any(each.symbol in formula.free_symbols for each in joint.scope.variables):
            return formula
        try:
            self._check_absolutely(formula)
            found = self._integrated(self._weighted(formula), is_closed(self.mass))
        except Divergent as error:
            message = f"The expectation of {to_text(formula, joint.scope)} does not exist. {error}"
            raise Divergent(message, error.boundary) from None
        self.conditions = all_of([self.conditions, found.conditions], self.total.scope)
        self.steps += found.steps
        return self.simplified("Divide by the normalising constant", found.expr / self.mass)

    def _integrated(self, joint: Joint, ask_sympy: bool) -> Joint:
        if self.in_sums:
            return integrate_in_place(joint)
        return integrate(joint, joint.scope.names, ask_sympy)

    def _weighted(self, formula: Expr) -> Joint:
        joint = self.joint
        return Joint(formula * _density(joint), joint.scope, False, joint.data, self.conditions)

    def _check_absolutely(self, formula: Expr) -> None:
        """Signs may cancel in an inner integral and hide that the expectation does not exist."""
        if len(self.joint.scope.variables) == 1 or self.in_sums or side(formula, self.joint.scope):
            return
        square = by_integration(self._weighted(formula**2))
        if square.status == "proper" or (
            square.proper is None and square.requires == self.conditions
        ):
            return
        size = by_integration(self._weighted(abs(formula)))
        if size.status == "improper":
            raise Divergent(size.reason, size.boundary)
        if size.status == "undecided" and square.status == "improper":
            raise Unsupported(f"It is not known whether the expectation of {formula} exists.")
        needs = square.requires if size.status == "undecided" else size.requires
        self.conditions = all_of([self.conditions, needs], self.total.scope)

    def simplified(self, reason: str, raw: Expr) -> Expr:
        scope = self.total.scope
        value = tidy(raw, assuming(scope, self.conditions))
        if value != raw:
            self.steps.append(Step(reason, Claim(raw, value, scope, conditions=self.conditions)))
        return value

    def quantity(self, formula: Basic) -> Quantity:
        steps = tuple(dict.fromkeys(self.steps))
        return Quantity(formula, self.total.scope, self.joint.data, self.conditions, steps)


def _density(joint: Joint) -> Expr:
    return exp_of(joint.expr) if joint.in_logs else joint.expr


def _without_plates(joint: Joint, used: set[Expr]) -> Joint:
    """A joint of scalars that has those in `used`, with a lone one taken out of the sums."""
    if arrays := [v.name for v in joint.scope.variables if v.axes and v.symbol in used]:
        raise Unsupported(
            f"Expectations are found for scalar variables, and {arrays[0]} is an array. "
            "Use .mean(name), .laplace() or .sample()."
        )
    joint, left = in_closed_form(joint, [n for n in joint.scope.names if symbol(n) not in used])
    joint = integrate(joint, [name for name in left if joint.scope.variable(name).axes])
    if len(joint.scope.variables) != 1:
        return joint
    law = conditional(joint, joint.scope.names[0])
    scope = replace(joint.scope, variables=(law.support,))
    return Joint(law.log_kernel, scope, True, joint.data, law.requires, law.derivation)


def normalizer(joint: Joint) -> Quantity:
    """The integral over every variable."""
    total = integrate(joint, joint.scope.names)
    return Quantity(_density(total), total.scope, joint.data, total.conditions, total.steps)


def normalize(joint: Joint) -> Joint:
    """The density over its integral."""
    total = integrate(joint, joint.scope.names)
    if total.expr == 0 and not joint.in_logs:
        raise InputError("This density integrates to 0.", "A density is never negative.")
    conditions = all_of([joint.conditions, total.conditions], joint.scope)
    raw = joint.expr - total.expr if joint.in_logs else joint.expr / total.expr
    expr = raw if joint.in_logs else tidy(raw, assuming(joint.scope, conditions))
    steps = total.steps
    if expr != raw:
        claim = Claim(raw, expr, joint.scope, conditions=conditions)
        steps += (Step("Divide by the normalising constant", claim),)
    return Joint(
        expr, joint.scope, joint.in_logs, joint.data, conditions, steps, (), joint.definitions
    )


def expectation(joint: Joint, formula: Basic) -> Quantity:
    """The expectation of a formula, or of each entry of an array of them."""
    if isinstance(formula, Tabulated):
        raise Unsupported("Give one formula, or a list of them, with no free index.")
    under = _Expectations(joint, formula.free_symbols)
    is_array = isinstance(formula, sympy.NDimArray)
    return under.quantity(formula.applyfunc(under.of) if is_array else under.of(formula))


def _symbols(joint: Joint) -> list[Expr]:
    if not joint.scope.variables:
        raise InputError("This density has no variables left.", "Its .expr is the integral.")
    return [each.symbol for each in joint.scope.variables]


def mean(joint: Joint, name: str | None = None) -> Quantity:
    """The mean of a variable, or the vector of all the means."""
    if name is None and any(in_plates(joint, each) for each in joint.scope.variables):
        means = [expectation(joint, each) for each in _symbols(joint)]
        requires = all_of((each.requires for each in means), means[0].scope)
        steps = tuple(step for each in means for step in each.derivation)
        vector = sympy.ImmutableDenseNDimArray([each.formula for each in means])
        return Quantity(vector, means[0].scope, joint.data, requires, steps)
    if name is None:
        return expectation(joint, sympy.ImmutableDenseNDimArray(_symbols(joint)))
    variable = joint.scope.variable(name)
    if not variable.axes:
        return expectation(joint, variable.symbol)
    marginal = integrate(joint, [other for other in joint.scope.names if other != variable.name])
    law = conditional(marginal, variable.name)
    if law.row is None or not getattr(law, "independent", True):
        raise Unsupported(f"The marginal of {name} has no named family. Use .sample().")
    found = law.row.mean(law.arguments)
    plate = variable.axes[: len(variable.axes) - law.row.rank]
    if plate:
        body, axes = (found.body, found.axes) if isinstance(found, Tabulated) else (found, ())
        found = Tabulated(body, *plate, *axes)
    return Quantity(found, law.scope, joint.data, law.requires, law.derivation)


def moment(joint: Joint, name: str, order: int, central: bool = False) -> Quantity:
    """A moment of one variable, about 0 or about its mean."""
    if not isinstance(order, Integral) or order < 0:
        raise InputError(
            f"The order of a moment is 0, 1, 2, ..., and this is {order!r}.",
            'For another power, use .expectation("x^p").',
        )
    x = joint.scope.variable(name).symbol
    under = _Expectations(joint, {x})
    if not central or order == 0:
        return under.quantity(under.of(x**order))
    raw = [under.of(x**k) for k in range(order + 1)]
    terms = (sympy.binomial(order, k) * raw[k] * (-raw[1]) ** (order - k) for k in range(order + 1))
    return under.quantity(under.simplified("Expand the power of the deviation", Add(*terms)))


def covariance(joint: Joint) -> Quantity:
    """The covariance matrix, in the order in which the variables are declared."""
    variables = _symbols(joint)
    under = _Expectations(joint, set(variables))
    means = {x: under.of(x) for x in variables}
    entries = {}
    for x, y in combinations_with_replacement(variables, 2):
        raw = under.of(x * y) - means[x] * means[y]
        entries[x, y] = entries[y, x] = under.simplified("Take away the product of the means", raw)
    rows = [[entries[x, y] for y in variables] for x in variables]
    return under.quantity(sympy.ImmutableDenseNDimArray(rows))
