"""One variable integrated out of textbook densities, beside SymPy's `integrate` and `summation`.

    python benchmarks/derivations.py

Each tool meets each case once, and SymPy is told the sign of every symbol. Our time includes
reading the text. An answer is right if it is closed and agrees with quadrature at one point.
"""

import statistics
import time

import mpmath
import sympy
from sympy import Abs, binomial, cos, erf, exp, factorial, log, oo, pi, sqrt

import symderive as sd
from symderive.core import worker

SYMPY_SECONDS = 10

a, b, s, t = sympy.symbols("a b s t", positive=True)
x, m = sympy.symbols("x m", real=True)
k, n = sympy.symbols("k n", integer=True, nonnegative=True)
WHERE = {a: "a > 0", b: "b > 0", s: "s > 0", m: "m", n: "n in 0..oo"}
POINT = {"a": "2.3", "b": "0.7", "s": "1.6", "m": "-0.4", "n": "5"}

LINE, HALF, UNIT = (x, -oo, oo), (t, 0, oo), (t, 0, 1)
CASES = [
    (exp(-a * x**2 + m * x), LINE),
    (exp(-((x - m) ** 2) / (2 * s**2) - (x - a) ** 2 / (2 * b)), LINE),
    (x**4 * exp(-((x - m) ** 2) / b), LINE),
    ((1 + (x - m) ** 2 / s) ** (-a - 1), LINE),
    (1 / (x**2 + 2 * m * x + m**2 + b), LINE),
    (exp(-Abs(x - m) / s), LINE),
    (exp(-Abs(x) - Abs(x - m)), LINE),
    (exp(-(x**2) / 2 - b * Abs(x - m)), LINE),
    (exp(a * x - b * exp(x)), LINE),
    (exp(-x / s) / (1 + exp(-x / s)) ** 2, LINE),
    (exp(-b * x**4), LINE),
    ((1 + erf(a * x + m)) * exp(-(x**2) / 2), LINE),
    ((1 + cos(m * x)) * exp(-b * x**2), LINE),
    (1 / ((1 + x**2) * (1 + (x - m) ** 2)), LINE),
    (t ** (a - 1) * exp(-t * (b + m**2)), HALF),
    (t ** (-a - 1) * exp(-(b + m**2) / t), HALF),
    (t ** (-n - 2) * exp(-b / (2 * t**2)), HALF),
    (exp(-((log(t) - m) ** 2) / (2 * s)) / t, HALF),
    (t ** (a - 1) * exp(-((t / s) ** a)), HALF),
    (t ** (a - 1) / (s + t) ** (a + b), HALF),
    (exp(-a * t - b / t) / sqrt(t**3), HALF),
    (t ** (m - 1) * exp(-a * t - b / t), HALF),
    (exp(-((t - m) ** 2) / 2), HALF),
    (log(t) * t ** (a - 1) * exp(-b * t), HALF),
    (t ** (a - 1) * (1 - t) ** (b + n), UNIT),
    ((2 + t) ** 2 * t**a * (1 - t) ** b, UNIT),
    (t ** (a - 1) * (1 - t**a) ** b, UNIT),
    (t ** (a - 1) * (s - t) ** b, (t, 0, s)),
    (t ** (a - 1) * exp(-b * t), (t, 0, s)),
    (t ** (-a - 1), (t, s, oo)),
    (exp(a * cos(x - m)), (x, -pi, pi)),
    (a**k / factorial(k), (k, 0, oo)),
    (k**2 * a**k / factorial(k), (k, 0, oo)),
    ((k + 1) * exp(-b * k), (k, 0, oo)),
    (binomial(n, k) * a**k * b ** (n - k), (k, 0, n)),
]


def at_point(expr):
    expr = sympy.S(expr)
    known = (each for each in expr.free_symbols if each.name in POINT)
    return expr.subs({each: sympy.Rational(POINT[each.name]) for each in known})


def reference(density, limits):
    variable, lower, upper = limits[0], *(float(at_point(end)) for end in limits[1:])
    f = sympy.lambdify(variable, at_point(density), "mpmath")
    if variable is k:
        return mpmath.fsum(f(mpmath.mpf(each)) for each in range(int(min(upper, 200)) + 1))
    if density.has(exp(x)):
        upper = 10
    return mpmath.quad(f, [lower, *(c for c in (-0.4, 0, 1, 4) if lower < c < upper), upper])


def by_symderive(density, limits):
    variable, lower, upper = limits
    over = f"k in {lower}..{upper}" if variable is k else f"{lower} < {variable} < {upper}"
    text, where = str(density), ", ".join(WHERE.values())
    start = time.process_time()
    found = sd.Density(text, over, where).integrate(variable.name).expr
    return found, time.process_time() - start


def timed_sympy(density, limits):
    start = time.process_time()
    found = (sympy.summation if limits[0] == k else sympy.integrate)(density, limits)
    return found, time.process_time() - start


def by_sympy(density, limits):
    from derivations import timed_sympy  # The worker imports it by this name.

    try:
        return worker.run(timed_sympy, density, limits, seconds=SYMPY_SECONDS)
    except worker.OutOfTime:
        return None, SYMPY_SECONDS


def outcome(found, wanted):
    if found is None or found.has(sympy.Integral, sympy.Sum):
        return "open"
    value = at_point(found).evalf(20)
    return "right" if value.is_finite and abs(complex(value) / wanted - 1) < 1e-6 else "wrong"


def main():
    tools = {"symderive": by_symderive, "SymPy": by_sympy}
    rows = {name: [] for name in tools}
    for tool in tools.values():
        tool(t * exp(-t), HALF)
    for density, limits in CASES:
        wanted, cells = reference(density, limits), []
        for name, tool in tools.items():
            found, seconds = tool(density, limits)
            rows[name].append((outcome(found, wanted), seconds))
            cells.append(f"{rows[name][-1][0]:>5} {1e3 * seconds:6.0f} ms")
        print(*cells, density, sep="   ")
    for name, results in rows.items():
        outcomes, seconds = zip(*results, strict=True)
        counts = ", ".join(f"{outcomes.count(each)} {each}" for each in ("right", "open", "wrong"))
        print(f"{name}: {counts}; median {1e3 * statistics.median(seconds):.1f} ms")


if __name__ == "__main__":
    main()
