"""The derivative of any expression by a scalar or by an element of an array.

Everything is real. At a kink abs has slope 0, and a tie in max or min goes to the first argument.
Jumps, such as those of sign and floor, contribute nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import sympy
from sympy import Add, Basic, Expr, KroneckerDelta, Mul, S

from symderive.calculus.symbolic.sums import Sums
from symderive.core.arrays import (
    Axis,
    Det,
    Element,
    Indicator,
    InverseEntry,
    MatrixFunction,
    Partial,
    Prod,
    Tabulated,
    Total,
    parts,
    substitute,
)
from symderive.core.contractions import has_arrays, indices_in, is_index, opened, private_index
from symderive.core.errors import Unsupported
from symderive.core.naming import guarded
from symderive.core.printing import to_text
from symderive.core.scope import Scope
from symderive.core.signs import is_positive

_STEPWISE = (Indicator, KroneckerDelta, sympy.sign, sympy.floor, sympy.ceiling, sympy.Heaviside)


def differentiate(expr: Expr, *by: Expr, scope: Scope) -> Expr:
    """The derivative by each of `by` in turn, in time linear in the shared graph.

    An Element in `by` leaves its indices free in the result. The entries of a symmetric matrix
    count as independent, as they do in a compiled kernel.
    """
    if not has_arrays(expr):
        for variable in by:
            expr = with_deltas(expr, variable, scope)
        return expr
    context, axes = [expr], [axis for variable in by for axis in axes_of(variable, scope)]
    arrays = [variable.array for variable in by if isinstance(variable, Element)]
    for count, variable in enumerate(by, 1):
        sums = Sums(scope, context, axes, unordered=arrays if count < len(by) else ())
        expr = sums.simplify(with_deltas(expr, variable, scope))
    return guarded(expr)


def axes_of(variable: Expr, scope: Scope) -> list[Axis]:
    """The axes that the free indices of an element run over."""
    declared = scope.get(variable.array.name) if isinstance(variable, Element) else None
    pairs = zip(variable.indices, declared.axes, strict=True) if declared else ()
    return [Axis(position, axis.size) for position, axis in pairs if is_index(position)]


def with_deltas(expr: Expr, variable: Expr, scope: Scope) -> Expr:
    """The derivative straight from the chain rule, with its sums and deltas left standing."""
    hidden = {each: private_index(each) for each in indices_in(variable)}
    slope = _Slopes(variable.xreplace(hidden), scope).of(expr)
    return substitute(slope, {new: old for old, new in hidden.items()})


class _Slope(NamedTuple):
    """A number is kept beside its bracket, or SymPy would turn 2 (y - mu) into 2 y - 2 mu."""

    number: Expr
    rest: Expr

    def times(self, *factors: Expr) -> _Slope:
        numbers, rests = zip(*(factor.as_coeff_Mul() for factor in factors), strict=True)
        return _Slope(Mul(self.number, *numbers), Mul(self.rest, *rests))


def _sum(terms: list[_Slope]) -> _Slope:
    if len(terms) == 1:
        return terms[0]
    return _Slope(S.One, Add(*(Mul(*term) for term in terms)))


def _through_log(argument: Expr) -> tuple[Expr, Expr] | None:
    """The u of log|u| or of log(1 + exp(u)), and the slope in it as textbooks write that."""
    if isinstance(argument, sympy.Abs):
        return argument.args[0], 1 / argument.args[0]
    one, growth = argument.as_coeff_Add()
    if one == 1 and isinstance(growth, sympy.exp):
        return growth.args[0], 1 / (1 + sympy.exp(-growth.args[0]))
    return None


@cache
def _partial(function: type, arity: int, place: int) -> sympy.Lambda | None:
    """SymPy's own rule for one argument of a function, where it has one in closed form."""
    args = sympy.symbols(f"t:{arity}", cls=sympy.Dummy, real=True)
    try:
        slope = function(*args).fdiff(place + 1)
    except (AttributeError, sympy.core.function.ArgumentIndexError):
        return None
    return None if slope.has(sympy.Derivative, sympy.meijerg) else sympy.Lambda(args, slope)


class _Slopes:
    def __init__(self, variable: Expr, scope: Scope) -> None:
        self.variable, self.scope = variable, scope
        self.known: dict[Basic, _Slope] = {variable: _Slope(S.One, S.One)}
        self.moving: set[Basic] = {variable}

    def of(self, expr: Expr) -> Expr:
        # SymPy compares equal copies of a shared graph as trees, so no copy is kept.
        met = {part: part for part in parts(expr)}
        for part in list(met):
            if isinstance(part, Element):
                self._element(part)
            elif part not in self.moving and not self.moving.isdisjoint(part.args):
                self.moving.add(part)
                if isinstance(part, Expr) and not isinstance(part, _STEPWISE):
                    number, rest = self._rule(part)
                    self.known[part] = _Slope(number, met.setdefault(rest, rest))
        return self.value(expr)

    def value(self, part: Basic) -> Expr:
        return Mul(*self.known[part]) if part in self.known else S.Zero

    def _element(self, element: Element) -> None:
        if not self.moving.isdisjoint(element.indices):
            raise Unsupported(
                f"{to_text(self.variable)} is an index in {to_text(element)}, so there is no "
                "derivative by it. Differentiate by the other variables."
            )
        if isinstance(self.variable, Element) and element.array == self.variable.array:
            deltas = map(KroneckerDelta, element.indices, self.variable.indices)
            self.known[element] = _Slope(S.One, Mul(*deltas))
            self.moving.add(element)

    def _rule(self, part: Expr) -> _Slope:
        if isinstance(part, Total) and self.moving.isdisjoint(part.args[1:]):
            number, rest = self.known.get(part.body, (S.Zero, S.Zero))
            return _Slope(number, part.with_body(rest))
        if isinstance(part, Tabulated):
            return _Slope(S.One, Tabulated(self.value(part.body), *part.axes))
        whole: dict[type, Callable[[Expr], Expr]] = {
            Total: self._refuse,
            Prod: self._product,
            MatrixFunction: self._matrix_function,
            Partial: lambda node: Partial(*node.args, self.variable),
            sympy.Piecewise: self._branches,
            sympy.Integral: self._integral,
        }
        for kind, rule in whole.items():
            if isinstance(part, kind):
                return _Slope(*rule(part).as_coeff_Mul())
        if isinstance(part, sympy.log) and (shortcut := _through_log(part.args[0])):
            inner, slope = shortcut
            return self.known.get(inner, _Slope(S.Zero, S.Zero)).times(slope)
        moving = [(place, arg) for place, arg in enumerate(part.args) if arg in self.known]
        return _sum([self.known[arg].times(*self._local(part, place)) for place, arg in moving])

    def _local(self, part: Expr, place: int) -> tuple[Expr, ...]:
        """The factors of the partial derivative by one argument."""
        args = part.args
        if part.is_Add:
            return (S.One,)
        if part.is_Mul:
            return args[:place] + args[place + 1 :]
        if part.is_Pow:
            base, power = args
            return (part, sympy.log(base)) if place else (power, base ** (power - 1))
        if isinstance(part, sympy.Abs):
            return (sympy.sign(args[0]),)
        if isinstance(part, sympy.Mod):
            return (-sympy.floor(args[0] / args[1]) if place else S.One,)
        if isinstance(part, sympy.Max | sympy.Min):
            beats, ties = (
                (sympy.Gt, sympy.Ge) if isinstance(part, sympy.Max) else (sympy.Lt, sympy.Le)
            )
            wins = [beats(args[place], other) for other in args[:place]]
            wins += [ties(args[place], other) for other in args[place + 1 :]]
            return (Indicator(sympy.And(*wins)),)
        found = _partial(part.func, len(args), place)
        if found is None:
            return (self._refuse(part),)
        return (found.expr.xreplace(dict(zip(found.variables, args, strict=True))),)

    def _refuse(self, part: Expr) -> Expr:
        raise Unsupported(
            f"The derivative of {to_text(part)} by {to_text(self.variable)} has no closed form. "
            "sd.numeric.gradient gives it by differences."
        )

    def _product(self, product: Prod) -> Expr:
        if not self.moving.isdisjoint(product.args[1:]):
            return self._refuse(product)
        slope = self.value(product.body)
        if is_positive(product.body, self.scope):
            return product * Total(slope / product.body, *product.args[1:])
        # Dividing by a factor would fail where it is 0.
        body, (other, first, last) = opened(product)
        rest = Prod(body, other, first, product.index - 1) * Prod(
            body, other, product.index + 1, last
        )
        return Total(slope * rest, *product.args[1:])

    def _matrix_function(self, node: MatrixFunction) -> Expr:
        matrix = node.matrix
        axes = [Axis(private_index(), axis.size) for axis in matrix.axes]
        row, column = (axis.index for axis in axes)
        change = self.value(matrix).at(row, column)
        if isinstance(node, InverseEntry):
            left, right = node.indices
            sides = InverseEntry(matrix, left, row) * InverseEntry(matrix, column, right)
            return -Total.over(sides * change, *axes)
        trace = Total.over(InverseEntry(matrix, column, row) * change, *axes)
        return node * trace if isinstance(node, Det) else trace

    def _branches(self, cases: sympy.Piecewise) -> Expr:
        return sympy.Piecewise(*((self.value(value), condition) for value, condition in cases.args))

    def _integral(self, integral: sympy.Integral) -> Expr:
        """Leibniz's rule."""
        *inner, (name, lower, upper) = integral.limits
        body = sympy.Integral(integral.function, *inner) if inner else integral.function
        slope = S.Zero if name == self.variable else self.of(body)
        total = S.Zero if slope == 0 else sympy.Integral(slope, (name, lower, upper))
        for sign, end in ((-1, lower), (1, upper)):
            if end in self.known:
                total += sign * self.value(end) * substitute(body, {name: end})
        return total
