"""Expressions as text in symderive's own input language."""

from __future__ import annotations

from collections.abc import Iterable

import sympy
from sympy import Basic, Expr
from sympy.printing.precedence import PRECEDENCE, precedence
from sympy.printing.str import StrPrinter

from symderive.core.arrays import Reduction, Total
from symderive.core.contractions import Limits, is_whole_axis
from symderive.core.scope import Scope
from symderive.core.typesetting import shapes
from symderive.core.typesetting.layout import arranged, condition_of, in_reading_order

_CALLS = {
    shapes.Inverted: "inv",
    shapes.Diagonal: "diag",
    shapes.Identity: "eye",
    shapes.Outer: "outer",
    shapes.Trace: "tr",
    shapes.Norm: "norm",
    shapes.FrobeniusNorm: "norm",
    shapes.Determinant: "det",
    shapes.LogDeterminant: "logdet",
    sympy.Abs: "abs",
    sympy.Max: "max",
    sympy.Min: "min",
}


class TextPrinter(StrPrinter):
    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self.scope = scope

    def _listed(self, items: Iterable[Basic], gap: str = ", ") -> str:
        return gap.join(map(self._print, items))

    def _print_Shown(self, call: Expr) -> str:
        return f"{_CALLS[call.func]}({self._listed(call.args)})"

    _print_Abs = _print_Max = _print_Min = _print_Identity = _print_Trace = _print_Shown

    def _print_Dummy(self, name: sympy.Dummy) -> str:
        return str(name.name)

    def _print_Exp1(self, _: Expr) -> str:
        return "exp(1)"

    def _print_NDimArray(self, array: sympy.NDimArray) -> str:
        return str(self._print(array.tolist()))

    def _print_Add(self, total: Expr, order: None = None) -> str:
        terms = (
            self.parenthesize(term, PRECEDENCE["Add"], strict=True)
            for term in in_reading_order(total)
        )
        first, *others = terms
        return first + "".join(f" - {t[1:]}" if t.startswith("-") else f" + {t}" for t in others)

    def _print_Mul(self, product: Expr) -> str:
        found = arranged(product)
        if found is None:
            return str(super()._print_Mul(product))
        # Beside another vector, a matrix product needs its brackets.
        alone = sum(each.has(shapes.Shown) for each in found.large) <= 1
        pieces = [self.parenthesize(each, PRECEDENCE["Mul"], strict=alone) for each in found.large]
        if found.above != 1:
            pieces.insert(0, self.parenthesize(found.above, PRECEDENCE["Mul"], strict=True))
        below = "" if found.below == 1 else "/" + self.parenthesize(found.below, PRECEDENCE["Mul"])
        return "-" * found.negative + "*".join(pieces) + below

    def _print_Pow(self, power: Expr, rational: bool = False) -> str:
        if power.exp.is_Integer and power.exp < -1:
            return f"1/{self._print(sympy.Pow(power.base, -power.exp, evaluate=False))}"
        return str(super()._print_Pow(power, rational))

    def _print_Element(self, element: Expr) -> str:
        array, *indices = element.args
        return self._print(array) + (f"[{self._listed(indices, ',')}]" if indices else "")

    _print_Whole = _print_Entry = _print_Element

    def _print_Transposed(self, node: Expr) -> str:
        return f"{self.parenthesize(node.args[0], PRECEDENCE['Pow'])}.T"

    def _print_Chain(self, chain: Expr) -> str:
        return " @ ".join(self.parenthesize(link, PRECEDENCE["Mul"]) for link in chain.args)

    _print_Form = _print_Chain

    def _print_Listed(self, listed: Expr) -> str:
        return f"[{self._print(listed.args[0])} for {self._listed(listed.args[1:])}]"

    def _print_Written(self, array: Expr) -> str:
        return f"[{self._listed(array.args)}]"

    def _print_Reduction(self, node: Reduction) -> str:
        adds = isinstance(node, Total)
        if is_whole_axis(Limits(*node.args[1:]), self.scope):
            return f"{'sum' if adds else 'prod'}_{node.index.name}({self._print(node.body)})"
        limits = self._listed(node.args[1:])
        return f"{'Sum' if adds else 'Product'}({self._print(node.body)}, ({limits}))"

    def _print_Indicator(self, indicator: Expr) -> str:
        return f"indicator({self._print(condition_of(indicator))})"

    _print_KroneckerDelta = _print_Indicator

    def _print_Partial(self, partial: Expr) -> str:
        return f"diff({self._listed(partial.args)})"

    def _print_Relational(self, relation: sympy.Rel) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op} {self._print(relation.rhs)}"

    def _print_And(self, both: Basic) -> str:
        joint = " and " if isinstance(both, sympy.And) else " or "
        level = precedence(both)
        return joint.join(
            f"({self._print(each)})"
            if not each.is_Relational and precedence(each) < level
            else self._print(each)
            for each in sympy.ordered(both.args)
        )

    _print_Or = _print_And

    def _print_AppliedPredicate(self, holds: Basic) -> str:
        return f"{self._print(holds.arguments[0])} is {holds.function.name.replace('_', ' ')}"

    def _print_Not(self, negation: Basic) -> str:
        return f"not ({self._print(negation.args[0])})"
