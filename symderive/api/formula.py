"""`Formula`: any real expression, or array of them, with its calculus and its code."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sympy
from sympy import Basic, Expr

from symderive.api.facade import Facade, Names, listed
from symderive.core.arrays import Element, Tabulated
from symderive.core.claims import Claim, Step
from symderive.core.display import Block, Math, Steps, math
from symderive.core.errors import InputError
from symderive.core.names import canonical
from symderive.core.problem import Problem
from symderive.derive.results import Verifiable
from symderive.notation.meaning.formulas import read_formula, read_within
from symderive.notation.meaning.symbols import Declared

if TYPE_CHECKING:
    from symderive.codegen.kernel import Kernel
    from symderive.derive.squares import CompletedSquare


class Formula(Facade[Problem]):
    """A real expression, or an array of them.

    Parameters
    ----------
    text
        Plain text, LaTeX or a SymPy expression.
    over
        The variables, as declarations or SymPy symbols. By default every name that is not in
        `where`, in alphabetical order.
    where
        Declarations of the other names: parameters and data.
    syntax
        "text" or "latex". By default a backslash or a brace means LaTeX.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.Formula("x^2 y + sin(y)", over="x, y").gradient()
    [2*x*y, x**2 + cos(y)]
    """

    def __init__(
        self, text: Any, over: Declared = None, where: Declared = None, syntax: str | None = None
    ) -> None:
        self._subject = self._checked(read_formula(text, over, where, syntax))

    @property
    def problem(self) -> Problem:
        """The internal form, which the layers below take."""
        return self._subject

    def gradient(self, *by: Names) -> Any:
        """The gradient by the variables, or by the names or elements given, such as "b[k]".

        Where arrays are mixed with other variables, the result has a Formula for each name.
        """
        from symderive.derive.derivatives import gradient

        return _wrapped(gradient(self.problem, self._by(by)))

    def hessian(self, *by: Names) -> Any:
        """The second derivatives. With mixed variables, a Formula for each pair of names."""
        from symderive.derive.derivatives import hessian

        return _wrapped(hessian(self.problem, self._by(by)))

    def jacobian(self, *by: Names) -> Any:
        """The derivatives of an array formula, with one row for each of its entries."""
        from symderive.derive.derivatives import jacobian

        return _wrapped(jacobian(self.problem, self._by(by)))

    def derivative(self, *by: Names) -> Formula:
        """The derivative by each name or element in turn, as in ``derivative("x", "x")``."""
        from symderive.derive.derivatives import derivative

        if not by and len(self.variables) != 1:
            raise InputError("There is no one variable to differentiate by.", "Name it.")
        return self._of(derivative(self.problem, *self._by(by or self.variables) or ()))

    def taylor(self, at: Mapping[Any, Any] | None = None, order: int = 2) -> Formula:
        """The Taylor polynomial about `at`, whose values are numbers or formulas (default 0)."""
        from symderive.derive.derivatives import taylor

        scope, centre = self._scope, {}
        for name, value in (dict.fromkeys(self.variables, 0) if at is None else at).items():
            found = read_within(value, scope)
            scope, centre[self._scope.variable(name).name] = found.scope, found.expr
        return self._of(taylor(replace(self.problem, scope=scope), centre, order))

    def complete_square(self, name: str | Basic) -> CompletedSquare:
        """This quadratic in `name`, as a coefficient times a square, plus a remainder."""
        from symderive.derive.squares import complete_square

        return complete_square(self.problem, self._scope.variable(name).name)

    def compile(self, backend: str = "native") -> Kernel:
        """A kernel for the value and the derivatives, on the "native" or the "numpy" backend."""
        from symderive.codegen.kernel import compile_kernel

        return compile_kernel(self.problem, backend)

    def source(self, target: str = "numpy") -> str:
        """A standalone module for "numpy", "c", "jax" or "torch"."""
        from symderive.codegen.source import source

        return source(self.problem, target)

    def _value(self, values: dict[str, Any]) -> Any:
        from symderive.derive.values import value_of

        self._check_conditions(values)
        return value_of(self.problem.expr, self._scope, self.problem.data, values)

    def __neg__(self) -> Formula:
        expr, steps = self.problem.expr, self.problem.steps
        negated = Tabulated(-expr.body, *expr.axes) if isinstance(expr, Tabulated) else -expr
        if steps and not isinstance(expr, Tabulated | sympy.NDimArray):
            last = steps[-1].claim
            if last.relation == "=" and last.right == expr:
                claim = Claim(-last.left, negated, self._scope, conditions=last.conditions)
                steps += (Step("Change the sign", claim),)
        return self._of(replace(self.problem, expr=negated, steps=steps))

    def __getitem__(self, position: int | tuple[int, ...]) -> Formula:
        if not isinstance(self.problem.expr, sympy.NDimArray):
            raise TypeError("only a formula that is a list of scalars has items")
        items = self.problem.expr.tolist()
        for at in position if isinstance(position, tuple) else (position,):
            items = items[at]
        expr = sympy.ImmutableDenseNDimArray(items) if isinstance(items, list) else items
        return self._of(replace(self.problem, expr=expr))

    def _by(self, names: tuple[Names, ...]) -> list[Expr] | None:
        return [self._name_or_element(each) for each in listed(names)] or None

    def _name_or_element(self, written: str | Basic) -> Expr:
        if declared := self._scope.get(canonical(str(written))):
            return declared.symbol
        found = read_within(written, self._scope).expr
        found = found.body if isinstance(found, Tabulated) else found
        if isinstance(found, Element) and self._scope.get(found.array.name):
            return found
        return self._scope.variable(written).symbol


class Blocks(Verifiable, Mapping[Any, Formula]):
    """Derivatives by several variables that include an array: a Formula by name, or by pair."""

    def __init__(self, problems: Mapping[Any, Problem]) -> None:
        self._formulas = {key: Formula._of(problem) for key, problem in problems.items()}

    def __getitem__(self, key: Any) -> Formula:
        spelled = tuple(map(canonical, key)) if isinstance(key, tuple) else canonical(key)
        return self._formulas[spelled]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._formulas)

    def __len__(self) -> int:
        return len(self._formulas)

    @property
    def steps(self) -> Steps:
        return Steps(dict.fromkeys(step for each in self.values() for step in each.steps))

    def describe(self) -> list[Block]:
        blocks: list[Block] = []
        for key, formula in self.items():
            by = [math(sympy.Symbol(name)) for name in (key if isinstance(key, tuple) else [key])]
            latex = "".join(rf"\partial_{{{each.latex}}}" for each in by)
            label = Math(f"by {', '.join(each.text for each in by)}: ", latex + r":\quad ")
            blocks.append(math(label, formula._math))
        return blocks

    def to_dict(self) -> dict[str, Any]:
        return {", ".join(listed(key)): each.to_dict() for key, each in self.items()}


def _wrapped(result: Problem | Mapping[Any, Problem]) -> Formula | Blocks:
    return Formula._of(result) if isinstance(result, Problem) else Blocks(result)


def complete_square(
    formula: Any, variable: str | Basic, where: Declared = None, syntax: str | None = None
) -> CompletedSquare:
    """Complete the square in `variable`. The coefficients may be symbolic.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.complete_square("a y^2 + 2 b y", "y").centre
    -b/a
    """
    if isinstance(formula, Formula):
        return formula.complete_square(variable)
    read = Formula(formula, variable, where, syntax)
    return read.complete_square(read.variables[0])
