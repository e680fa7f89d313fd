import contextlib
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symderive.core.errors import InputError, LimitError, Span
from symderive.core.limits import NESTING_DEPTH
from symderive.notation import tree
from symderive.notation.parser import parse, readings
from symderive.notation.printer import to_latex, to_text
from symderive.notation.resolve import resolve
from symderive.notation.statements import read_display


def is_function(call):
    name = tree.stem(call.head)
    return name is None or name.text in ("f", "g", "p", "F", "E", "Var")


def shown(node):
    return to_text(resolve(node, is_function))


def table(rows):
    return [tuple(map(str.strip, row.split("=>"))) for row in rows.strip().splitlines()]


TEXT = r"""
-x^2 + 2^-x + 2^3^2                 => -x^2 + 2^(-x) + 2^(3^2)
2x + x**2 y + 1e-3                  => 2 x + x^2 y + 0.001
a/b c                               => (a/b) c
x(x+1)^2 + f(x)^2 + (x(x+1))^2      => x (x + 1)^2 + f(x)^2 + (x (x + 1))^2
q^k(1-q)^(n-k)                      => q^k*(1 - q)^(n - k)
e^-f(x)                             => e^(-f(x))
gamma*lambda + gamma(E)             => gamma*lambda + gamma(E)
sin x cos 2x + sin^2(x)             => sin(x) cos(2 x) + sin(x)^2
np.arctan(x)/sympy.ln(np.pi)        => atan(x)/log(pi)
λe^(−λx₀)·√(2πσ²)                   => lambda e^(-lambda x_0)*sqrt(2 pi sigma^2)
Xᵀ @ A⁻¹ @ y.T                      => X.T @ A^(-1) @ y.T
||x| - |y|| + 2|x||y|               => ||x| - |y|| + 2*|x|*|y|
sum_i(a[g[i]] y[i - 1])^2           => sum_i(a[g[i]] y[i - 1])^2
sum_sq + sum_i(x_i)                 => sum_sq + sum_i(x_i)
y[i] ~ Gamma(3, rate=2)             => y[i] ~ Gamma(3, rate = 2)
k in 0..n, 0 < x ≤ ∞                => k in 0..n, 0 < x <= oo
d/dx x^2 sin(x) + dy/dx             => diff(x^2 sin(x), x) + diff(y, x)
dx + dy/dx                          => dx + dy/dx
diff(x^3, x, 2)                     => diff(x^3, (x, 2))
integrate(x y, (x, 0, 1), y)        => Integral(Integral(x y, (x, 0, 1)), y)
where(x > 0 and x < 1, x, 0)        => Piecewise((x, x > 0 and x < 1), (0, True))
[[a], [b + 1]]                      => [[a], [b + 1]]
"""
LATEX = r"""
\frac12 xy + \sqrt[3]x + e^\frac1n + x^-1     => (1/2) x y + cbrt(x) + e^(1/n) + x^(-1)
\hat{\beta_1} + s^2_1 + x_i' + x^{(i)}        => beta_hat_1 + s_1^2 + x'_i + x^[i]
y_{ij} + \bar y_{i\cdot} + x_{max} + x_{(1)}  => y_[i, j] + y_bar_[i, •] + x_max + x_[(1)]
\mathrm{RSS} + \text{Exp}[x] + exp(x)         => RSS + exp(x) + exp(x)
\Gamma(x) + \gamma(x+1)                       => gamma(x) + gamma*(x + 1)
\Gamma(k=3, \theta=2)                         => Gamma(k = 3, theta = 2)
\log_2 {n \choose k} + \sin^{-1} x            => log2(binomial(n, k)) + asin(x)
\log p(x) \cdot y + \ln|x|                    => log(p(x))*y + log(|x|)
P(|X| > a | Y) + D(p || q) + \|x\|_2^2        => P(|X| > a | Y) + D(p ‖ q) + norm(x, 2)^2
a {\color{red} - b} + \underbrace{c}_{=0} d   => a - b + c d
\left( a \right. \\ \left. + b \right) c      => (a + b) c
A^\top B^{-T} + (1+r)^T + e^T                 => A.T*(B^(-1)).T + (1 + r)^T + e^T
\frac{d}{d+1} + a d x                         => d/(d + 1) + a d x
\frac{\partial \ell}{\partial \sigma^2}       => diff(ell, sigma^2)
\frac{d^2y}{dx^2} + \partial_y^2 \Psi         => diff(y, (x, 2)) + diff(Psi, (y, 2))
\frac{\partial}{\partial x} x^T A x           => diff(x.T A x, x)
\nabla f(x)^T v                               => ∇(f(x)).T v
h \frac{dL}{dx} \Big|_{x_0} k                 => h*[diff(L, x) at x_0] k
2 [x^2]_0^1                                   => 2 [x^2 from 0 to 1]
\int_0^1 x + 1 \, dx + 2                      => Integral(x + 1, (x, 0, 1)) + 2
\int_0^1 \int_0^x y \,dy\,dx                  => Integral(Integral(y, (y, 0, x)), (x, 0, 1))
\int dx\, e^x + \int \frac{dt}{t}             => Integral(e^x, x) + Integral(1/t, t)
\int_1^2 dx/x                                 => Integral(1/x, (x, 1, 2))
\int_S f(x) + 1                               => Integral(f(x), ? in S) + 1
\sum_{i,j=1}^n a_{ij} + b                     => Sum(Sum(a_[i, j], (j, 1, n)), (i, 1, n)) + b
\sum_{k \geq 0} x^k                           => Sum(x^k, (k, 0, oo))
\prod_i a_i \prod_i b_i \cdot c               => prod_i(a_i)*(prod_i(b_i)*c)
\arg\min_t \sum_i a_i t + t^2                 => argmin_t(sum_i(a_i t) + t^2)
\lim_{x \to 0^+} x \log x                     => Limit(x log(x), x, 0+)
\mathbb{1}\{x > 0\} \operatorname{Var} X      => indicator(x > 0) Var(X)
\begin{vmatrix} a & b \\ c & d \end{vmatrix}  => |[[a, b], [c, d]]|
\begin{cases} x & x>0 \\ 0, & \text{else} \end{cases} => Piecewise((x, x > 0), (0, True))
(fg)'(x) + 1e-3 + 2e-1                        => (f g)'(x) + 0.001 + 2 e - 1
T \sim \chi^2(n)                              => T ~ chi^2(n)
"""


@pytest.mark.parametrize(("source", "reading"), table(TEXT))
def test_plain_text(source, reading):
    assert shown(parse(source, "text")) == reading


@pytest.mark.parametrize(("source", "reading"), table(LATEX))
def test_latex(source, reading):
    node = parse(source, "latex")
    assert shown(node).replace("*[", " [") == reading.replace("*[", " [")
    assert to_latex(node)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"\log x y", ["log(x y)", "log(x) y"]),
        (r"1/2\sigma", ["1/(2 sigma)", "(1/2) sigma"]),
        (r"\sum_i a_i + b_i", ["sum_i(a_i + b_i)", "sum_i(a_i) + b_i"]),
        (r"\log(1 - q)^n", ["log((1 - q)^n)", "log(1 - q)^n"]),
        (r"T \gamma^T", ["T gamma.T", "T gamma^T"]),
        (r"x^2 - x \big|_0^1", ["[x^2 - x from 0 to 1]", "x^2 - [x from 0 to 1]"]),
        (r"\frac{d}{dx} x e^x", ["diff(x e^x, x)"]),
    ],
)
def test_doubtful_scope_gives_every_reading(source, expected):
    assert [shown(node) for node in readings(source)] == expected


ERRORS = r"""
1,000*x        => number 1000 or the list 1, 000
x/2sigma^2     => x/(2 sigma^2) or (x/2) sigma^2
1/x(x + 1)     => 1/(x (x + 1)) or
e^2x           => e^2 x or e^(2 x)
sin^-1(x)      => inverse function
sin(x, y)      => takes 1 argument
2 3            => Two numbers
(x + 1         => never closed
(x + 1]        => closed by
x + 1)         => closes no bracket
x +            => missing after
a if b else c  => Piecewise
x^{2} \foo     => \foo is not known
a \quad b = 1  => wide gap
\frac{-dy}{dx} => numerator
"""


@pytest.mark.parametrize(("source", "message"), table(ERRORS))
def test_errors_say_why(source, message):
    with pytest.raises(InputError) as caught:
        shown(parse(source))
    assert message in str(caught.value)
    assert caught.value.span is not None


def test_numbers_are_exact():
    assert parse("0.1") == tree.Number(Fraction(1, 10))
    assert parse(r"1{,}000.5") == tree.Number(Fraction(2001, 2))


def test_spans_count_from_the_whole_source():
    source = "y = (a + b)^2 - c  # note"
    node = parse(source, span=Span(4, 17))
    written = [source[slice(*part.span)] for part in (*node.terms, node.terms[0].base)]
    assert written == ["(a + b)^2", "- c", "a + b"]
    assert node == parse("(a+b)^2-c")


@pytest.mark.parametrize(
    "source",
    [
        "1e999999999",
        "9" * 5000,
        "(" * 5000 + "x" + ")" * 5000,
        "{" * 5000 + "x" + "}" * 5000,
        "-" * 5000 + "x",
        "x" + "^x" * 5000,
        "x" + "/x" * 5000,
        "x" + "'" * 5000,
        r"\log " * 5000 + "x",
        "x+" * 600_000,
    ],
    ids=lambda source: source[:8],
)
def test_limits(source):
    with pytest.raises(LimitError):
        parse(source)


@pytest.mark.parametrize("opening", ["(", "exp(", "f(", "1/(1 + ", r"\sqrt{"])
def test_nesting_up_to_the_limit(opening):
    closing = "}" if opening.endswith("{") else ")"
    depth = NESTING_DEPTH - 1
    assert "x" in shown(parse(opening * depth + "x" + closing * depth))


def test_long_sums_and_products_are_flat():
    assert len(parse(" - ".join(f"x{k}" for k in range(3000))).terms) == 3000
    assert len(parse("*".join(f"x{k}/y" for k in range(3000))).factors) == 3000


def _joined(factors):
    return tree.Product(tuple(factors), ("*",) * (len(factors) - 1))


def _larger(parts):
    x, k = tree.Name("x"), tree.Name("k")
    several = st.lists(parts, min_size=2, max_size=3)
    return st.one_of(
        several.map(lambda terms: tree.Sum(tuple(terms))),
        several.map(_joined),
        *(st.builds(kind, parts) for kind in (tree.Negate, tree.Bars, tree.Transpose)),
        *(st.builds(kind, parts, parts) for kind in (tree.Quotient, tree.Power)),
        st.builds(tree.Call, st.sampled_from(["log", "sqrt", "gamma", "floor"]), st.tuples(parts)),
        st.builds(tree.Apply, st.just(tree.Name("f")), st.tuples(parts)),
        st.builds(lambda a, b: tree.Integral(a, tree.Range(x, tree.one(), b)), parts, parts),
        st.builds(lambda a, b: tree.Reduction("sum", a, tree.Range(k, b, b)), parts, parts),
        st.builds(lambda a: tree.Derivative(a, (x,), (tree.one(),)), parts),
    )


TREES = st.recursive(
    st.sampled_from([tree.Name(name) for name in ("x", "y", "e", "sigma")])
    | st.integers(0, 400).map(lambda n: tree.Number(Fraction(n, 8))),
    _larger,
    max_leaves=8,
)


@settings(max_examples=300)
@given(TREES)
def test_printing_then_parsing_gives_the_tree_back(node):
    assert resolve(parse(to_text(node), "text"), is_function) == node
    assert resolve(parse(to_latex(node), "latex"), is_function) == node


PIECES = r"""
x y d e T f 1 2.5 0 + - * / ^ _ ' ! , ; | ( ) [ ] { } = < & : . .. ~ % ² √ ∂ ∫ ∇ ½ σ dx .T sum_i
log sin diff( Sum( max and not in \\ \{ \} \| \frac \sqrt \hat \sum \prod \int \lim \max \arg
\partial \nabla \left \right \big \mid \log \Gamma \to \quad \, \text{if} \text \mathrm \mathbb{E}
\over \binom \overset \underset \underbrace \label \dots \Delta \not \begin{cases} \end{cases}
\begin{pmatrix} \end{pmatrix} \begin{array} \langle \rangle \Rightarrow \substack \abs \
"""
SOUP = st.lists(st.sampled_from([*PIECES.split(), " ", "\n"]), max_size=14).map("".join) | st.text(
    max_size=20
)


@settings(max_examples=500)
@given(SOUP)
def test_only_our_own_errors_come_out(source):
    read_display(source)
    for syntax in ("text", "latex"):
        with contextlib.suppress(InputError):
            node = resolve(parse(source, syntax), is_function)
            assert to_text(node) and to_latex(node)
            assert not any(isinstance(part, tree.Unsettled) for part in tree.walk(node))
