"""The table of functions. Adding one is adding a row."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import sympy
from sympy import Expr

from symderive.core import recipes
from symderive.core.recipes import ROOT_2, Builder, Node

Rule = Callable[..., Node]


@dataclass(frozen=True)
class Primitive:
    """A real function. `build` makes its SymPy expression; an arity of None takes two or more.

    `partials` and `recipe` take a graph builder and the arguments' nodes. `partials` gives one
    node an argument, and where it gives None or is missing, the recipe is differentiated instead.
    A target with no entry in `spellings` follows the recipe too. A row with none of the three
    never reaches generated code: it is built from others, or the stable rewrites take it apart.
    """

    name: str
    build: Callable[..., Expr]
    aliases: tuple[str, ...] = ()
    arity: int | None = 1
    partials: Rule | None = None
    recipe: Rule | None = None
    spellings: Mapping[str, str] = field(default_factory=dict, compare=False)


def _row(
    names: str,
    partials: Rule | None = None,
    spellings: str = "",
    recipe: Rule | None = None,
    build: Callable[..., Expr] | None = None,
    arity: int | None = 1,
) -> Primitive:
    """`spellings` are for NumPy, C, JAX and PyTorch in turn, with a dash where there is none."""
    name, *aliases = names.split()
    targets = zip(("numpy", "c", "jax", "torch"), spellings.split(), strict=False)
    spelled = {target: spelling for target, spelling in targets if spelling != "-"}
    meaning = build or getattr(sympy, name)
    return Primitive(name, meaning, tuple(aliases), arity, partials, recipe, spelled)


def _common(names: str, partials: Rule, **columns: Any) -> Primitive:
    """A row that every target's own library has under the same name."""
    name = names.split()[0]
    return _row(names, partials, f"np.{name} {name} jnp.{name} torch.{name}", **columns)


def _special(name: str, c: str = "-", jax: bool = True, torch: bool = True) -> str:
    in_jax, in_torch = f"special.{name}" if jax else "-", f"torch.special.{name}" if torch else "-"
    return f"special.{name} {c} {in_jax} {in_torch}"


def _flat(f: Builder, *args: Node) -> tuple[Node, ...]:
    return (f.zero,) * len(args)


def _share_of_maximum(f: Builder, a: Node, b: Node) -> Node:
    return f.select(f.lt(a, b), 0, f.select(f.eq(a, b), 0.5, 1))


def _power_partials(f: Builder, x: Node, p: Node) -> tuple[Node, Node]:
    """At x = 0 these are the limits from the right, with no 0 times infinity."""
    at_zero = f.eq(x, 0)
    lowered = f.select(f.call("and", at_zero, f.eq(p, 0)), 0, p - 1)
    return p * f.pow(x, lowered), f.pow(x, p) * f.log(f.select(at_zero, 1, x))


def _softmax(f: Builder, *exponents: Node) -> tuple[Node, ...]:
    return tuple(f.share(*pair) for pair in recipes.exponential_shares(f, exponents)[1])


def _direction_partials(f: Builder, a: Node, b: Node) -> tuple[Node, Node]:
    turn = f.direction(b, a) / f.hypot(a, b)
    return turn * f.direction(b, a), -turn * f.direction(a, b)


def _gamma_density(f: Builder, a: Node, x: Node) -> Node:
    at_zero = f.eq(x, 0)
    inside = f.exp((a - 1) * f.log(x) - x - f.loggamma(a))
    return f.branch(at_zero, f.pow(x, a - 1) / f.gamma(a), inside)


def _regularised_gamma(f: Builder, a: Node, x: Node, upper: bool) -> Node:
    return f.exp(recipes.log_incomplete_gamma(f, a, x, upper) - f.loggamma(a))


def _sigmoid(t: Expr) -> Expr:
    return 1 / (1 + sympy.exp(-t))


def _ndtr(t: Expr) -> Expr:
    return sympy.erfc(-t / sympy.sqrt(2)) / 2


def _mills(t: Expr) -> Expr:
    return sympy.exp(-(t**2) / 2) / sympy.sqrt(2 * sympy.pi) / _ndtr(t)


def _erfcx(u: Expr) -> Expr:
    return sympy.exp(u**2) * sympy.erfc(u)


def _log_of(function: Callable[..., Expr]) -> Callable[..., Expr]:
    return lambda *args: sympy.log(function(*args))


_ERF_SLOPE = 2 / math.sqrt(math.pi)

# fmt: off
PRIMITIVES = (
    _common("exp Exp", lambda f, t: f.exp(t)),
    _common("log ln Log", lambda f, t: 1 / t),
    _common("sqrt", lambda f, t: 0.5 / f.sqrt(t)),
    _row("cbrt"),
    _common("sin", lambda f, t: f.cos(t)),
    _common("cos", lambda f, t: -f.sin(t)),
    _common("tan", lambda f, t: 1 + f.tan(t) * f.tan(t)),
    _row("cot", recipe=lambda f, t: 1 / f.tan(t)),
    _row("sec", recipe=lambda f, t: 1 / f.cos(t)),
    _row("csc", recipe=lambda f, t: 1 / f.sin(t)),
    _common("sinh", lambda f, t: f.cosh(t)),
    _common("cosh", lambda f, t: f.sinh(t)),
    _common("tanh", lambda f, t: 4 * f.sigmoid_slope(2 * t), recipe=recipes.tanh),
    _row("coth", recipe=lambda f, t: 1 / f.tanh(t)),
    _row("sech", recipe=lambda f, t: f.exp(-f.log_cosh(t))),
    _common("asin arcsin", lambda f, t: 1 / f.sqrt(f.one_less_square(t))),
    _common("acos arccos", lambda f, t: -1 / f.sqrt(f.one_less_square(t))),
    _common("atan arctan", lambda f, t: 1 / (1 + t * t)),
    _common("asinh arcsinh", lambda f, t: 1 / f.hypot(t, 1)),
    _common("acosh arccosh", lambda f, t: 1 / f.sqrt(t - 1) / f.sqrt(t + 1)),
    _common("atanh arctanh", lambda f, t: 1 / f.one_less_square(t)),
    _common("atan2 arctan2", arity=2,
            partials=lambda f, y, x: (x / (x * x + y * y), -y / (x * x + y * y))),
    _row("abs Abs fabs absolute", lambda f, t: f.sign(t), "np.abs fabs jnp.abs torch.abs",
         build=sympy.Abs),
    _row("sign sgn", _flat, "np.sign - jnp.sign -", recipes.sign),
    _common("floor", _flat),
    _row("ceiling ceil", _flat, "np.ceil ceil jnp.ceil torch.ceil", lambda f, t: -f.floor(-t)),
    _row("max Max maximum",
         lambda f, a, b: (_share_of_maximum(f, a, b), _share_of_maximum(f, b, a)),
         "np.maximum - jnp.maximum torch.maximum", recipes.maximum, sympy.Max, None),
    _row("min Min minimum",
         lambda f, a, b: (_share_of_maximum(f, b, a), _share_of_maximum(f, a, b)),
         "np.minimum - jnp.minimum torch.minimum", lambda f, a, b: -f.max(-a, -b), sympy.Min, None),
    _row("mod Mod", lambda f, a, b: (f.one, -f.floor(a / b)), "np.mod - jnp.mod torch.remainder",
         lambda f, a, b: a - b * f.floor(a / b), sympy.Mod, 2),
    _row("gamma Gamma", lambda f, x: f.gamma(x) * f.digamma(x),
         _special("gamma", "tgamma", torch=False),
         lambda f, x: f.gamma_sign(x) * f.exp(f.loggamma(x))),
    _row("loggamma lgamma gammaln", lambda f, x: f.digamma(x), _special("gammaln", "lgamma")),
    _row("digamma psi", lambda f, x: f.trigamma(x), _special("digamma"), recipes.digamma),
    _row("trigamma", lambda f, x: -2 * f.reflected_zeta(3, x), "", recipes.trigamma),
    _row("polygamma", arity=2),
    _row("factorial"),
    _row("binomial choose comb", arity=2),
    _row("beta", arity=2),
    _row("lowergamma", arity=2),
    _row("uppergamma", arity=2),
    _row("harmonic"),
    _row("erf", lambda f, t: _ERF_SLOPE * f.exp(-t * t), _special("erf", "erf")),
    _row("erfc", lambda f, t: -_ERF_SLOPE * f.exp(-t * t), _special("erfc", "erfc")),
    _row("besseli iv", recipe=lambda f, v, x: f.ive(v, x) * f.exp(f.abs(x)), arity=2,
         partials=lambda f, v, x: (None, (f.besseli(v - 1, x) + f.besseli(v + 1, x)) / 2)),
    _row("besselk kv", recipe=lambda f, v, x: f.kve(v, x) * f.exp(-x), arity=2),
    _row("Phi ndtr", build=_ndtr),
    _common("log1p", lambda f, t: 1 / (1 + t), build=lambda t: sympy.log(1 + t)),
    _common("expm1", lambda f, t: f.exp(t), build=lambda t: sympy.exp(t) - 1),
    _row("log2", build=lambda t: sympy.log(t) / sympy.log(2)),
    _row("log10", build=lambda t: sympy.log(t) / sympy.log(10)),
    _row("softplus", lambda f, t: f.sigmoid(t), "- - jax.nn.softplus -", recipes.softplus,
         lambda t: sympy.log(1 + sympy.exp(t))),
    _row("sigmoid expit logistic inv_logit", lambda f, t: f.sigmoid_slope(t),
         "- - jax.nn.sigmoid torch.sigmoid", recipes.sigmoid, _sigmoid),
    _row("logit", build=lambda t: sympy.log(t / (1 - t))),
    _row("logaddexp",
         lambda f, a, b: (f.sigmoid(recipes.gap(f, a, b)), f.sigmoid(-recipes.gap(f, a, b))),
         "np.logaddexp - jnp.logaddexp torch.logaddexp", recipes.logaddexp,
         lambda a, b: sympy.log(sympy.exp(a) + sympy.exp(b)), 2),
    _common("hypot", lambda f, a, b: (f.direction(a, b), f.direction(b, a)), recipe=recipes.hypot,
            build=lambda a, b: sympy.sqrt(a**2 + b**2), arity=2),
    _row("power pow", build=sympy.Pow, arity=2),
)

# What the stable rewrites and the derivatives above are written in. Users cannot call these.
INTERNAL = (
    _common("pow", _power_partials, build=sympy.Pow, arity=2),
    _row("fixed", _flat, "- - jax.lax.stop_gradient torch.detach", lambda f, t: t, lambda t: t),
    _row("sigmoid_slope", lambda f, t: -f.sigmoid_slope(t) * f.tanh(t / 2), "",
         recipes.sigmoid_slope, lambda t: _sigmoid(t) * _sigmoid(-t)),
    _row("logit_likelihood", lambda f, y, n, t: (t, -f.softplus(t), f.logit_residual(y, n, t)), "",
         recipes.logit_likelihood, lambda y, n, t: y * t - n * sympy.log(1 + sympy.exp(t)), 3),
    _row("logit_residual", lambda f, y, n, t: (f.one, -f.sigmoid(t), -n * f.sigmoid_slope(t)), "",
         recipes.logit_residual, lambda y, n, t: y - n * _sigmoid(t), 3),
    _row("logsumexp", _softmax, "", recipes.logsumexp,
         lambda *args: sympy.log(sum(map(sympy.exp, args))), None),
    _row("log1mexp", lambda f, t: -f.inverse_expm1(-t), "", recipes.log1mexp,
         lambda t: sympy.log(1 - sympy.exp(t))),
    _row("inverse_expm1", lambda f, t: f.inverse_expm1(t) * f.inverse_expm1(-t), "",
         lambda f, t: 1 / f.expm1(t), lambda t: 1 / (sympy.exp(t) - 1)),
    _row("one_less_square", lambda f, t: -2 * t, "", lambda f, t: (1 - t) * (1 + t),
         lambda t: 1 - t**2),
    _row("log_cosh", lambda f, t: f.tanh(t), "", recipes.log_cosh, _log_of(sympy.cosh)),
    _row("direction", _direction_partials, "", lambda f, a, b: a / f.hypot(a, b),
         lambda a, b: a / sympy.sqrt(a**2 + b**2), 2),
    _row("share", lambda f, a, b: (f.share(b, a) / (a + b), -f.share(a, b) / (a + b)), "",
         lambda f, a, b: a / (a + b), lambda a, b: a / (a + b), 2),
    _row("power_sign", _flat, "", recipes.power_sign, lambda x, p: sympy.sign(x) ** p, 2),
    _row("gamma_sign", _flat, "", lambda f, x: f.power_sign(x, f.floor(x)),
         lambda x: sympy.sign(sympy.gamma(x))),
    _row("erfcx", lambda f, u: -ROOT_2 * f.erfcx(u) * f.mills_gap(-ROOT_2 * u), _special("erfcx"),
         recipes.erfcx, _erfcx),
    _row("mills", lambda f, t: -f.mills(t) * f.mills_gap(t), "",
         lambda f, t: math.sqrt(2 / math.pi) / f.erfcx(-t / ROOT_2), _mills),
    _row("mills_gap", recipe=recipes.mills_gap, build=lambda t: t + _mills(t)),
    _row("log_ndtr", lambda f, t: f.mills(t), _special("log_ndtr", jax=False), recipes.log_ndtr,
         _log_of(_ndtr)),
    _row("log_erfc", lambda f, u: -ROOT_2 * f.mills(-ROOT_2 * u), "", recipes.log_erfc,
         _log_of(sympy.erfc)),
    _row("log_erfcx", lambda f, u: -ROOT_2 * f.mills_gap(-ROOT_2 * u), "", recipes.log_erfcx,
         _log_of(_erfcx)),
    _row("zeta", lambda f, s, x: (None, -s * f.zeta(s + 1, x)),
         _special("zeta", jax=False, torch=False), recipes.zeta, arity=2),
    _row("reflected_zeta", lambda f, s, x: (None, -s * f.reflected_zeta(s + 1, x)), "",
         recipes.reflected_zeta, sympy.zeta, 2),
    _row("log_rising", recipe=recipes.log_rising, arity=2,
         build=lambda x, a: sympy.loggamma(x + a) - sympy.loggamma(x)),
    _row("gammainc", lambda f, a, x: (None, _gamma_density(f, a, x)), "special.gammainc",
         partial(_regularised_gamma, upper=False),
         lambda a, x: sympy.lowergamma(a, x) / sympy.gamma(a), 2),
    _row("gammaincc", lambda f, a, x: (None, -_gamma_density(f, a, x)), "special.gammaincc",
         partial(_regularised_gamma, upper=True),
         lambda a, x: sympy.uppergamma(a, x) / sympy.gamma(a), 2),
    _row("log_lowergamma", recipe=partial(recipes.log_incomplete_gamma, upper=False),
         build=_log_of(sympy.lowergamma), arity=2),
    _row("log_uppergamma", recipe=partial(recipes.log_incomplete_gamma, upper=True),
         build=_log_of(sympy.uppergamma), arity=2),
    _row("log_betainc", recipe=recipes.log_betainc, arity=3,
         build=lambda a, b, x: sympy.log(sympy.betainc(a, b, 0, x))),
    _row("xlogx", lambda f, t: 1 + f.log(t), "", lambda f, t: t * f.log(f.select(f.eq(t, 0), 1, t)),
         lambda t: t * sympy.log(t)),
    _row("ive", lambda f, v, x: (None, (f.ive(v - 1, x) + f.ive(v + 1, x)) / 2
                                 - f.sign(x) * f.ive(v, x)),
         "special.ive", recipes.ive, lambda v, x: sympy.besseli(v, x) * sympy.exp(-abs(x)), 2),
    _row("kve", lambda f, v, x: (None, f.kve(v, x) - (f.kve(v - 1, x) + f.kve(v + 1, x)) / 2),
         "special.kve", recipes.kve, lambda v, x: sympy.besselk(v, x) * sympy.exp(x), 2),
    _row("log_besseli", recipe=recipes.log_besseli, build=_log_of(sympy.besseli), arity=2),
    _row("log_besselk", recipe=recipes.log_besselk, build=_log_of(sympy.besselk), arity=2),
)
# fmt: on

_BY_SPELLING = {spelling: row for row in PRIMITIVES for spelling in (row.name, *row.aliases)}

# The rows that may be a graph node's operation.
OPERATIONS = {row.name: row for row in PRIMITIVES + INTERNAL if row.partials or row.recipe}


def lookup(spelling: str) -> Primitive | None:
    return _BY_SPELLING.get(spelling)
