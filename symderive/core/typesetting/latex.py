"""Expressions as a textbook would set them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import sympy
from sympy import Basic, Expr, Mul
from sympy.printing.latex import LatexPrinter, translate
from sympy.printing.precedence import PRECEDENCE, precedence

from symderive.core.arrays import Element, Partial, Reduction, Total
from symderive.core.contractions import Limits, is_whole_axis, symbols_in
from symderive.core.names import GREEK
from symderive.core.scope import Scope
from symderive.core.typesetting import shapes
from symderive.core.typesetting.layout import (
    arranged,
    condition_of,
    in_reading_order,
    is_plain_delta,
)

_LETTER = "|".join([*sorted(GREEK, key=lambda name: (-len(name), name)), "ell", "hbar", "[A-Za-z]"])
_NAME = re.compile(
    rf"(?P<letter>{_LETTER})(?:_?(?P<accent>bar|hat|tilde|dot))?(?P<primes>'*)"
    r"(?:(?P<digits>[0-9]+)|_(?P<label>.+))?"
)
_LONG_EXPONENT = 40


def _word(word: str) -> str:
    if re.fullmatch(rf"{_LETTER}|[0-9]+", word):
        return rf"\{word}" if word in ("ell", "hbar") else str(translate(word))
    # Nothing in a name may act as LaTeX.
    safe = re.sub(r"[_#$%&{}]", r"\\\g<0>", re.sub(r"[\\^~]", "?", word))
    return rf"\mathrm{{{safe}}}" if word.isascii() else rf"\text{{{safe}}}"


def name_in_latex(name: str, subscripts: Sequence[str] = ()) -> str:
    """A name with its own subscript and any indices in one subscript, as in m_{0,k}."""
    if element := re.fullmatch(r"(\w+)\[([\w,]+)\]", name):
        return name_in_latex(element[1], [*map(name_in_latex, element[2].split(",")), *subscripts])
    if found := _NAME.fullmatch(name):
        stem = _word(found["letter"])
        stem = (rf"\{found['accent']}{{{stem}}}" if found["accent"] else stem) + found["primes"]
        label = found["digits"] or found["label"]
        own = [",".join(map(_word, label.split("_")))] if label else []
    else:
        stem, own = _word(name), []
    short = all(len(each) == 1 and each.isalpha() for each in subscripts)
    below = ",".join([*own, *(["".join(subscripts)] if short and subscripts else subscripts)])
    return f"{stem}_{{{below}}}" if below else stem


def _bracketed(latex: str) -> str:
    return rf"\left({latex}\right)"


def _gap(factors: Sequence[Basic]) -> str:
    """What parts factors: beside a name of several letters, a thin space."""
    bases = (each.base if each.is_Pow and not each.exp.is_negative else each for each in factors)
    names = (each.args[0] if isinstance(each, Element | shapes.Whole) else each for each in bases)
    return r" \, " if any(n.is_Symbol and not _NAME.fullmatch(n.name) for n in names) else " "


class TextbookPrinter(LatexPrinter):
    def __init__(self, scope: Scope) -> None:
        super().__init__({"mat_str": "bmatrix", "mat_delim": "", "inv_trig_style": "full"})
        self.scope = scope

    def _operand(self, expr: Basic) -> str:
        """Something that takes a superscript or follows an operator's name."""
        listed = shapes.Listed | shapes.Written
        simple = shapes.Whole | shapes.Identity | shapes.Diagonal | listed | Element
        printed = str(self._print(expr))
        return printed if isinstance(expr, simple) or expr.is_Symbol else _bracketed(printed)

    def _factor(self, expr: Basic, last: bool) -> str:
        open_ended = isinstance(
            expr, Reduction | Partial | shapes.LogDeterminant | shapes.Determinant
        )
        printed = str(self._print(expr))
        loose = precedence(expr) < PRECEDENCE["Mul"] or (open_ended and not last)
        return _bracketed(printed) if loose else printed

    def _print_Symbol(self, name: sympy.Symbol, style: str = "plain") -> str:
        return name_in_latex(name.name)

    def _print_Element(self, element: Expr) -> str:
        array, *indices = element.args
        return name_in_latex(array.name, [self._print(each) for each in indices])

    _print_Whole = _print_Element

    def _print_NDimArray(self, array: sympy.NDimArray) -> str:
        if array.rank() not in (1, 2):
            return str(super()._print_NDimArray(array))
        return str(self._print(sympy.ImmutableMatrix(array.tolist())))

    def _print_Add(self, total: Expr, order: None = None) -> str:
        pieces = []
        for term in in_reading_order(total):
            printed = self._print(term)
            printed = _bracketed(printed) if term.is_Add else printed
            pieces.append(f"- {printed[1:].lstrip()}" if printed[0] == "-" else f"+ {printed}")
        return " ".join(pieces).removeprefix("+ ")

    def _print_Mul(self, product: Expr) -> str:
        found = arranged(product)
        if found is None:
            return self._scalars(product)
        large, arrays_seen = "", False
        for factor in found.large:
            entrywise = shapes.is_array(factor) and sum(map(shapes.is_array, found.large)) > 1
            printed = self._factor(factor, factor is found.large[-1])
            crowded = sum(each.has(shapes.Shown) for each in found.large) > 1
            bracket = crowded and isinstance(factor, shapes.Chain | shapes.Form)
            gap = _gap(product.args) if large or (found.above != 1 == found.below) else " "
            large += r" \odot " if entrywise and arrays_seen else gap
            large += _bracketed(printed) if bracket else printed
            arrays_seen |= entrywise
        sign = "-" * found.negative
        above = "" if found.above == 1 else self._factor(found.above, last=False)
        if found.below == 1:
            return sign + (above + large).strip()
        below = self._print(found.below)
        if found.below.has(Reduction, shapes.Shown) or not product.has(
            Reduction, Partial, shapes.Array
        ):
            whole = (
                self._print(found.large[0])
                if not above and len(found.large) == 1
                else above + large
            )
            return rf"{sign}\frac{{{whole.strip()}}}{{{below}}}"
        return rf"{sign}\frac{{{self._print(found.above)}}}{{{below}}}{large}"

    def _scalars(self, product: Expr) -> str:
        """A sum of fractions over a denominator is set as 1/denominator times a bracket."""
        sums = [factor for factor in product.args if factor.is_Add]
        if len(sums) == 1 and product.has(Element) and r"\frac" in self._print(sums[0]):
            rest = Mul(*(factor for factor in product.args if factor is not sums[0]))
            if sympy.denom(rest) != 1:
                return f"{self._print(rest)} {_bracketed(self._print(sums[0]))}"
        outer, self._settings["mul_symbol_latex"] = (
            self._settings["mul_symbol_latex"],
            _gap(product.args),
        )
        printed = str(super()._print_Mul(product))
        self._settings["mul_symbol_latex"] = outer
        return printed

    def _print_Pow(self, power: Expr) -> str:
        base, exponent = power.args
        plain = exponent.is_Rational and (exponent < 0 or exponent.p == 1)
        if plain or not isinstance(base, shapes.Shown | Reduction | Partial | Element):
            return str(super()._print_Pow(power))
        own = self._print(base) if isinstance(base, shapes.Norm) else self._operand(base)
        return f"{own}^{{{self._print(exponent)}}}"

    def _print_exp(self, power: Expr, exp: str | None = None) -> str:
        inner = self._print(power.args[0])
        if exp or len(inner) > _LONG_EXPONENT or power.has(Reduction, shapes.Shown):
            return rf"\exp{_bracketed(inner)}" + (f"^{{{exp}}}" if exp else "")
        return f"e^{{{inner}}}"

    def _print_loggamma(self, call: Expr, exp: str | None = None) -> str:
        printed = rf"\log\Gamma{_bracketed(self._print(call.args[0]))}"
        return f"{_bracketed(printed)}^{{{exp}}}" if exp else printed

    def _print_polygamma(self, call: Expr, exp: str | None = None) -> str:
        order, argument = call.args
        name = r"\psi" + (
            "'" * int(order) if order in (0, 1, 2) else f"^{{({self._print(order)})}}"
        )
        return name + _bracketed(self._print(argument)) + (f"^{{{exp}}}" if exp else "")

    def _print_Transposed(self, node: Expr) -> str:
        (matrix,) = node.args
        if isinstance(matrix, shapes.Inverted):
            return rf"{self._operand(matrix.args[0])}^{{-\top}}"
        return rf"{self._operand(matrix)}^{{\top}}"

    def _print_Inverted(self, node: Expr) -> str:
        return f"{self._operand(node.args[0])}^{{-1}}"

    def _print_Chain(self, chain: Expr) -> str:
        return _gap(chain.args).join(
            _bracketed(self._print(link))
            if link.is_Mul
            else self._factor(link, link is chain.args[-1])
            for link in chain.args
        )

    _print_Form = _print_Chain

    def _print_Outer(self, outer: Expr) -> str:
        column, row = outer.args
        return self._print_Chain(shapes.Chain(column, shapes.Transposed(row)))

    def _print_Identity(self, _: Expr) -> str:
        return "I"

    def _print_Diagonal(self, node: Expr) -> str:
        (inner,) = node.args
        if isinstance(inner, shapes.Listed):
            body, own = map(self._print, inner.args)
            return rf"\operatorname{{diag}}_{{{own}}}{_bracketed(body)}"
        return rf"\operatorname{{diag}}{_bracketed(self._print(inner))}"

    def _print_Trace(self, node: Expr) -> str:
        return rf"\operatorname{{tr}}{_bracketed(self._print(node.args[0]))}"

    def _print_Norm(self, node: Expr) -> str:
        kind = "_{F}" * isinstance(node, shapes.FrobeniusNorm)
        return rf"\left\lVert {self._print(node.args[0])} \right\rVert{kind}"

    def _print_Determinant(self, node: Expr) -> str:
        return rf"\det {self._operand(node.args[0])}"

    def _print_LogDeterminant(self, node: Expr) -> str:
        return rf"\log{self._print_Determinant(node)}"

    def _print_Listed(self, node: Expr) -> str:
        body, *indices = map(self._print, node.args)
        return rf"\left[{body}\right]_{{{','.join(indices)}}}"

    _print_Entry = _print_Listed

    def _print_Written(self, array: Expr) -> str:
        rows = (row.args if isinstance(row, shapes.Written) else [row] for row in array.args)
        body = r" \\ ".join(" & ".join(map(self._print, row)) for row in rows)
        return rf"\begin{{bmatrix}}{body}\end{{bmatrix}}"

    def _print_Reduction(self, node: Reduction) -> str:
        sign = r"\sum" if isinstance(node, Total) else r"\prod"
        own, first, last = map(self._print, node.args[1:])
        body = node.body
        if not is_whole_axis(Limits(*node.args[1:]), self.scope):
            return rf"{sign}_{{{own}={first}}}^{{{last}}} {self._factor(body, last=True)}"
        if isinstance(node, Total):
            own, body = self._with_conditions(node)
        return f"{sign}_{{{own}}} {self._factor(body, last=True)}"

    def _with_conditions(self, total: Total) -> tuple[str, Expr]:
        """What stands under the sign, as in i: z_i = k, and the body without those indicators."""
        own, factors = self._print(total.index), list(Mul.make_args(total.body))
        picks = {
            factor: condition
            for factor in factors
            if (condition := condition_of(factor)) is not None
            and total.index in symbols_in(factor)
            and not is_plain_delta(factor)
        }
        for factor, condition in picks.items():
            if isinstance(condition, sympy.Ne) and total.index in condition.args:
                own += rf" \neq {self._print(sum(condition.args) - total.index)}"
                factors.remove(factor)
                del picks[factor]
                break
        if picks and len(picks) < len(factors):
            own += r":\," + r",\,".join(map(self._print, picks.values()))
            factors = [factor for factor in factors if factor not in picks]
        return own, Mul(*factors)

    def _print_Indicator(self, indicator: Expr, exp: str | None = None) -> str:
        if is_plain_delta(indicator):
            return name_in_latex("delta", [self._print(each) for each in indicator.args])
        return rf"\mathbf{{1}}\left[{self._print(condition_of(indicator))}\right]"

    _print_KroneckerDelta = _print_Indicator

    def _print_Partial(self, partial: Partial) -> str:
        names = [self._print(each) for each in partial.by]
        if len(names) == 2 and all(isinstance(each, shapes.Whole) for each in partial.by):
            names[1] += r"^{\top}"
        below = r"\,".join(
            rf"\partial {name}" + f"^{{{count}}}" * (count > 1)
            for name, count in Counter(names).items()
        )
        order = f"^{{{len(names)}}}" * (len(names) > 1)
        return rf"\frac{{\partial{order}}}{{{below}}} {self._operand(partial.body)}"

    def _print_AppliedPredicate(self, holds: Basic) -> str:
        if holds.function != sympy.Q.positive_definite:
            return str(super()._print_AppliedPredicate(holds))
        return rf"{self._print(holds.arguments[0])} \succ 0"

    def _print_And(self, both: Basic) -> str:
        return str(self._print_LogOp(list(sympy.ordered(both.args)), r"\text{ and }"))

    def _print_Or(self, either: Basic) -> str:
        return str(self._print_LogOp(list(sympy.ordered(either.args)), r"\text{ or }"))
