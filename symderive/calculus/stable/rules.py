"""Which rewrite each kind of expression gets. Lowering asks from the top down."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

import sympy
from sympy import Add, Basic, Expr, Mul, S

from symderive.calculus.stable import series, sums
from symderive.calculus.stable.magnitudes import Magnitudes
from symderive.calculus.stable.nodes import (
    Call,
    Exponentials,
    below,
    is_call,
    is_small,
    softplus_argument,
)
from symderive.core.arrays import Element, Indicator, Total
from symderive.core.scope import Scope

Rule = Callable[[Expr], Expr | None]

_CANCELLATIONS = (
    sums.complement,
    sums.erf_difference,
    sums.common_denominator,
    sums.conjugate,
    sums.close_values,
)
_AMONG_LOGS = (
    sums.shifted_exponents,
    sums.logit_likelihood,
    sums.scaled_erfc,
    sums.log_ndtr,
    sums.log_ratio,
    sums.gamma_ratio,
)
_THROUGH_LOGS = (sympy.beta, sympy.RisingFactorial)


def _first(rules: Iterable[Rule], expr: Expr) -> Expr | None:
    return next((found for rule in rules if (found := rule(expr)) is not None), None)


def _repeated(rules: Iterable[Rule], expr: Expr) -> Expr:
    while expr.is_Add and (found := _first(rules, expr)) is not None:
        expr = found
    return expr


def _base_and_power(factor: Expr) -> tuple[Expr, Expr]:
    return factor.args if factor.is_Pow else (factor, S.One)


def _is_monomial(term: Basic) -> bool:
    """Whether a term is a modest number times modest powers of names, and needs no rule."""
    for factor in term.args if term.is_Mul else (term,):
        base, power = _base_and_power(factor)
        if base.is_Rational:
            if base.p.bit_length() > 64 or base.q.bit_length() > 64 or power is not S.One:
                return False
        elif not (
            isinstance(base, sympy.Symbol | Element) and power.is_Integer and abs(power.p) < 9
        ):
            return False
    return True


class Stabiliser:
    """`rewritten(expr)` is an equal expression that rounds better, or None to lower it as it is."""

    def __init__(self, scope: Scope) -> None:
        self._simplified = cache(lambda expr: _repeated(_CANCELLATIONS, expr))
        self._magnitudes = Magnitudes(scope, self._simplified)
        self.rewritten = cache(self._rewritten)

    def _rewritten(self, expr: Basic) -> Expr | None:
        if all(map(_is_monomial, expr.args if expr.is_Add else (expr,))):
            return None
        if expr.is_Add:
            return self._of_sum(expr)
        if expr.is_Mul:
            with_series = partial(series.of_product, direct=self._direct)
            return _first(
                (_guarded, with_series, self._of_product, _share, _entropy, _rescaled), expr
            )
        if expr.is_Pow:
            return self._of_product(expr) or self._of_power(*expr.args)
        if isinstance(expr, sympy.log):
            return series.of_log(expr, self._direct) or self._direct(expr)
        if is_call(expr, "ln") or is_call(expr, "ln_abs"):
            return self._of_log_of_softplus(expr) or _plain_log(expr)
        if is_call(expr, "ln1mexp"):
            return self._of_log1mexp(*expr.operands)
        if isinstance(expr, sympy.binomial):
            return self._of_binomial(expr)
        if isinstance(expr, _THROUGH_LOGS):
            return self._through_logs(expr)
        return self._of_function(expr)

    def _direct(self, expr: Expr) -> Expr:
        """The best form that uses no series."""
        if isinstance(expr, sympy.log):
            return self._magnitudes.log(expr.args[0])
        if expr.is_Add:
            return Call("sum", *Add.make_args(self._simplified(expr)))
        if (found := self._of_product(expr)) is not None:
            return found
        pairs = map(_base_and_power, expr.args)
        return Call("product", *((self._direct(b) if b.is_Add else b) ** p for b, p in pairs))

    def _of_sum(self, expr: Expr) -> Expr | None:
        simple = self._simplified(expr)
        if simple.is_Add and (found := series.of_sum(expr, self._direct)) is not None:
            return found
        if simple is not expr and simple != expr:
            return simple
        if len(expr.args) == 2 and len(series.without_common_exponential(expr)) > 1:
            return self._through_logs(expr, with_sums=True)
        terms = [self._with_logs_open(term) for term in expr.args]
        if terms != list(expr.args):
            return Add(*terms)
        return _first(_AMONG_LOGS, expr)

    def _with_logs_open(self, term: Expr) -> Expr:
        """A term with its one log taken apart, so that it can meet its neighbours."""
        factors = Mul.make_args(term)
        logs = [each for each in factors if isinstance(each, sympy.log | sympy.loggamma)]
        if len(logs) != 1 or series.is_removable(term):
            return term
        (log,) = logs
        opened = self.rewritten(log) if isinstance(log, sympy.log) else Call("loggamma", *log.args)
        return Mul(opened, *(each for each in factors if each is not log))

    def _of_product(self, expr: Expr) -> Expr | None:
        """Through logs, where factors may overflow although the product does not."""
        if expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp.p < 9:
            return None
        wild, with_sums = 0, False
        for factor in Mul.make_args(expr):
            base, power = _base_and_power(factor)
            base = self._simplified(base) if base.is_Add else base
            is_sum = isinstance(base, Add | Total | sympy.sinh | sympy.cosh) or any(
                is_call(each, "expm1") for each in Mul.make_args(base)
            )
            if power.is_Integer and power > 0:
                is_left_whole = is_sum and not isinstance(base, sympy.Function)
                wild += not is_left_whole and self._magnitudes.split(factor).is_wild
            elif self._magnitudes.split(base).is_wild:
                # A root or a reciprocal of something huge, or of a pole, may be an ordinary number.
                wild, with_sums = wild + 2, with_sums or is_sum
            else:
                wild += self._magnitudes.split(factor).is_wild
        return self._through_logs(expr, with_sums) if wild > 1 else None

    def _through_logs(self, expr: Expr, with_sums: bool = False) -> Expr:
        split = self._magnitudes.split
        kept, opened = list[Expr](), list[Expr]()
        for factor in Mul.make_args(expr):
            base, power = _base_and_power(factor)
            stays = isinstance(base, Add | Total) and power.is_Integer and power > 0
            stays = stays and not with_sums and (not base.is_Add or self._simplified(base).is_Add)
            (kept if stays else opened).append(factor)
        # A ratio of sums is measured from one pivot, which then cancels.
        on_top = [each for each in opened if each.is_Add or isinstance(each, sympy.sinh)]
        folded = not any(
            isinstance(w, Exponentials)
            for each in on_top
            for w in Mul.make_args(split(each).weight)
        )
        splits = [split(factor, False, folded) for factor in opened]
        exponent = _repeated([sums.shifted_exponents], Add(*(each.exponent for each in splits)))
        weights = [factor for each in splits for factor in Mul.make_args(each.weight)]
        return Call("product", *kept, *weights, *_exponential(exponent))

    def _of_power(self, base: Expr, power: Expr) -> Expr | None:
        if power.is_Rational and power.q == 2 and power > 1:
            # As a product with a square root it would have no slope at 0.
            return None if self._magnitudes.is_positive(base) else Call("pow", base, power)
        if power.is_Rational and power.q == 2 and base.is_Add and len(base.args) == 2:
            sides = [_square_root(term) for term in base.args]
            return None if None in sides else Call("hypot", *sides) ** power.p
        if base.is_Symbol or (power.is_Rational and abs(power) <= 64):
            return None
        if base.is_Add and series.is_removable(power * sympy.log(base)):
            near = Call("exp", power * sympy.log(base))
            return Call("branch", below(0, base), near, Call("pow", base, power))
        if self._magnitudes.is_positive(base):
            return Call("exp", power * self._magnitudes.log(base))
        if base.is_Add and base.as_coeff_Add()[0] == 1:
            near = Call("exp", power * Call("log1p", base - 1))
            return Call("branch", below(Call("abs", base - 1), 0.5), near, Call("pow", base, power))
        return None

    def _of_binomial(self, expr: Expr) -> Expr:
        n, k = expr.args
        if k.is_Integer and 0 <= k <= 12:
            return Call("product", *(n - j for j in range(k)), 1 / sympy.factorial(k))
        # A count that a float holds exactly is rounded to it, and the derivatives are untouched.
        close = self._through_logs(expr)
        whole = Call("and", *(Call("eq", Call("floor", each), each) for each in (n, k)))
        exact = Call("and", whole, below(Call("abs", close), 1e13))
        error = Call("sum", Call("floor", close + S.Half), -close)
        return Call("sum", close, Call("fixed", Call("select", exact, error, 0)))

    def _of_log1mexp(self, t: Expr) -> Expr:
        weight, exponent = self._magnitudes.split(-t)
        if exponent is S.Zero or not self._magnitudes.is_positive(weight):
            return Call("log1mexp", t)
        return _log_of_small(self._magnitudes.log(-t), (S(1) / 24, 0), Call("log1mexp", t))

    def _of_log_of_softplus(self, call: Call) -> Expr | None:
        (argument,) = call.operands
        logs = self.rewritten(argument) if isinstance(argument, sympy.log) else None
        if logs is None or (t := softplus_argument(logs)) is None:
            return None
        return _log_of_small(t, (S(5) / 24, -S(1) / 8), Call("log", logs))

    def _of_function(self, expr: Basic) -> Expr | None:
        args = expr.args
        if isinstance(expr, sympy.factorial):
            return Call("gamma", args[0] + 1)
        if isinstance(expr, sympy.polygamma):
            return _polygamma(*args)
        if isinstance(expr, sympy.harmonic) and (len(args) == 1 or args[1] == 1):
            return _harmonic(args[0])
        if isinstance(expr, sympy.harmonic):
            return Call("reflected_zeta", args[1], 1) - Call("reflected_zeta", args[1], args[0] + 1)
        if isinstance(expr, sympy.zeta):
            return Call("reflected_zeta", args[0], args[1] if len(args) > 1 else 1)
        if isinstance(expr, sympy.lowergamma | sympy.uppergamma):
            if args[0].is_number and 0 < args[0] < 100:
                name = "gammainc" if isinstance(expr, sympy.lowergamma) else "gammaincc"
                return Call("gamma", args[0]) * Call(name, *args)
            return self._through_logs(expr)
        if isinstance(expr, sympy.betainc):
            ends = [sympy.betainc(*args[:2], 0, end) if end != 0 else S.Zero for end in args[2:]]
            return self._through_logs(expr) if args[2] == 0 else ends[1] - ends[0]
        if isinstance(expr, sympy.expint):
            order, x = args
            return Call("exp", (order - 1) * Call("log", x) + Call("log_uppergamma", 1 - order, x))
        if isinstance(expr, sympy.acos | sympy.acosh) and args[0].as_coeff_Add()[0] == 1:
            way, name = (-1, "asin") if isinstance(expr, sympy.acos) else (1, "asinh")
            return 2 * Call(name, Call("sqrt", way * (args[0] - 1) / 2))
        if isinstance(expr, sympy.Heaviside):
            step = Call("select", below(args[0], 0), 0, 1)
            return Call("select", Call("eq", args[0], 0), args[1], step)
        return S.Zero if isinstance(expr, sympy.DiracDelta) else None


def _guarded(product: Expr) -> Expr | None:
    """An indicator times a function is 0 where the indicator is, whatever the function does."""
    tests = [each.condition for each in product.args if isinstance(each, Indicator)]
    if not tests:
        return None
    rest = Mul(*(each for each in product.args if not isinstance(each, Indicator)))
    if is_small(rest) and not rest.has(sympy.Function, sympy.Pow, Call, Exponentials):
        return None
    return sympy.Piecewise((rest, sympy.And(*tests)), (0, True), evaluate=False)


def _share(product: Expr) -> Expr | None:
    """a/(a + b) and a/sqrt(a^2 + b^2), whose slopes cancel in the quotient rule for large a."""
    for base, power in map(_base_and_power, product.args):
        if not (base.is_Add and len(base.args) == 2 and power in (-1, -S.Half)):
            continue
        sides: Sequence[Expr] = base.args if power == -1 else tuple(map(_square_root, base.args))
        for a, b in () if None in sides else (sides, sides[::-1]):
            number, rest = a.as_coeff_Mul()
            if not rest.is_number and set(Mul.make_args(rest)) <= set(product.args):
                others = set(product.args) - {*Mul.make_args(rest), base**power}
                return Mul(Call("share" if power == -1 else "direction", a, b), *others) / number
    return None


def _entropy(product: Expr) -> Expr | None:
    """p log p, which is 0 at 0."""
    for log in product.args:
        if isinstance(log, sympy.log) or is_call(log, "ln"):
            p = log.args[-1]
            if p in product.args and not p.is_Add:
                return Mul(
                    Call("xlogx", p), *(each for each in product.args if each not in (log, p))
                )
    return None


def _rescaled(product: Expr) -> Expr | None:
    """A constant beyond the range of a float, spread over the powers that it multiplies."""
    number, rest = product.as_coeff_Mul()
    bits = number.p.bit_length() - number.q.bit_length() if number.is_Rational else 0
    powers = list(map(_base_and_power, Mul.make_args(rest)))
    if abs(bits) < 900 or not all(power.is_Integer for _, power in powers):
        return None
    step = S(2) ** int(bits / sum(abs(power) for _, power in powers))
    scaled = (Call("product", step ** sympy.sign(p), base) ** p for base, p in powers)
    return Call("product", number / step ** sum(abs(power) for _, power in powers), *scaled)


def _log_of_small(log_u: Expr, terms: tuple[Expr, Expr | int], direct: Expr) -> Expr:
    """A function that is log u - u/2 + ... where u is so small that it may underflow."""
    rest = Call("polynomial", Call("exp", log_u), 0, -S.Half, *terms)
    return Call("branch", below(log_u, -10), Call("sum", log_u, rest), direct)


def _plain_log(call: Call) -> Expr:
    (argument,) = call.operands
    one, rest = argument.as_coeff_Add()
    if call.name == "ln":
        return Call("log1p", rest) if one == 1 else Call("log", argument)
    logs = Call("log", Call("abs", argument))
    return Call("branch", below(-0.5, rest), Call("log1p", rest), logs) if one == 1 else logs


def _exponential(exponent: Expr) -> list[Expr]:
    """The factors of exp(exponent), as sigmoids where it is nothing else."""
    sigmoids = []
    for term in Add.make_args(exponent):
        count, logs = term.as_coeff_Mul()
        if (t := softplus_argument(logs)) is None or not (count.is_Integer and count < 0):
            return [Call("exp", exponent)]
        sigmoids.append(Call("sigmoid", -t) ** -count)
    if len(sigmoids) == 2 and all(is_call(each, "sigmoid") for each in sigmoids):
        t, other = (each.operands[0] for each in sigmoids)
        return [Call("sigmoid_slope", t)] if t == -other else sigmoids
    return sigmoids


def _square_root(term: Expr) -> Expr | None:
    """The root of a term that is plainly a square."""
    roots = []
    for base, power in map(_base_and_power, Mul.make_args(term)):
        if not (power.is_even or (base.is_Rational and base > 0)):
            return None
        roots.append(base ** (power / 2))
    return Mul(*roots)


def _polygamma(order: Expr, x: Expr) -> Expr:
    if order in (0, 1):
        return Call("digamma" if order == 0 else "trigamma", x)
    higher = (
        -Call("power_sign", -1, order)
        * Call("gamma", order + 1)
        * Call("reflected_zeta", order + 1, x)
    )
    if order.is_Integer:
        return (-1) ** (order + 1) * Call("gamma", order + 1) * Call("reflected_zeta", order + 1, x)
    return Call("branch", Call("eq", order, 0), Call("digamma", x), higher)


def _harmonic(x: Expr) -> Expr:
    """Near 0, digamma(x + 1) and Euler's constant cancel."""
    series = (S.NegativeOne**k * sympy.zeta(k).evalf(17) for k in range(2, 12))
    near = x * Call("polynomial", x, *series)
    return Call("branch", below(Call("abs", x), 0.01), near, Call("digamma", x + 1) + S.EulerGamma)
