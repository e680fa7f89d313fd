"""The table of functions. Adding one is adding a row."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import sympy
from sympy import Expr


@dataclass(frozen=True)
class Primitive:
    """A real function. `build` makes its SymPy expression; an arity of None takes two or more."""

    name: str
    build: Callable[..., Expr]
    aliases: tuple[str, ...] = ()
    arity: int | None = 1


def _row(name: str, *aliases: str, arity: int | None = 1) -> Primitive:
    return Primitive(name, getattr(sympy, name), aliases, arity)


PRIMITIVES = (
    _row("exp", "Exp"),
    _row("log", "ln", "Log"),
    _row("sqrt"),
    _row("cbrt"),
    *map(_row, ("sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh", "coth", "sech")),
    *(_row(f"a{name}", f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")),
    _row("atan2", "arctan2", arity=2),
    Primitive("abs", sympy.Abs, ("Abs", "fabs", "absolute")),
    _row("sign", "sgn"),
    _row("floor"),
    _row("ceiling", "ceil"),
    Primitive("max", sympy.Max, ("Max", "maximum"), None),
    Primitive("min", sympy.Min, ("Min", "minimum"), None),
    Primitive("mod", sympy.Mod, ("Mod",), 2),
    _row("gamma", "Gamma"),
    _row("loggamma", "lgamma", "gammaln"),
    _row("digamma", "psi"),
    _row("trigamma"),
    _row("polygamma", arity=2),
    _row("factorial"),
    _row("binomial", "choose", "comb", arity=2),
    _row("beta", arity=2),
    _row("lowergamma", arity=2),
    _row("uppergamma", arity=2),
    _row("harmonic"),
    _row("erf"),
    _row("erfc"),
    _row("besseli", "iv", arity=2),
    _row("besselk", "kv", arity=2),
    Primitive("Phi", lambda t: sympy.erfc(-t / sympy.sqrt(2)) / 2, ("ndtr",)),
    Primitive("log1p", lambda t: sympy.log(1 + t)),
    Primitive("expm1", lambda t: sympy.exp(t) - 1),
    Primitive("log2", lambda t: sympy.log(t) / sympy.log(2)),
    Primitive("log10", lambda t: sympy.log(t) / sympy.log(10)),
    Primitive("softplus", lambda t: sympy.log(1 + sympy.exp(t))),
    Primitive("sigmoid", lambda t: 1 / (1 + sympy.exp(-t)), ("expit", "logistic", "inv_logit")),
    Primitive("logit", lambda t: sympy.log(t / (1 - t))),
    Primitive("logaddexp", lambda a, b: sympy.log(sympy.exp(a) + sympy.exp(b)), (), 2),
    Primitive("hypot", lambda a, b: sympy.sqrt(a**2 + b**2), (), 2),
    Primitive("power", sympy.Pow, ("pow",), 2),
)

_BY_SPELLING = {spelling: row for row in PRIMITIVES for spelling in (row.name, *row.aliases)}


def lookup(spelling: str) -> Primitive | None:
    return _BY_SPELLING.get(spelling)
