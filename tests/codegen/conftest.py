import ctypes
import inspect
import re
import shutil
import subprocess

import numpy as np
import pytest

import symderive as sd


class PythonModule:
    """Exported Python, run with nothing of symderive in reach."""

    def __init__(self, text):
        assert "import symderive" not in text and "from symderive" not in text
        self.namespace = {}
        exec(text, self.namespace)
        if jax := self.namespace.get("jax"):
            for name in {"value", "gradient", "hessian", "jacobian"} & self.namespace.keys():
                function = self.namespace[name]
                sizes = [p for p in inspect.signature(function).parameters if p.startswith("n_")]
                quick = {"xla_backend_optimization_level": 0}
                self.namespace[name] = jax.jit(
                    function, static_argnames=sizes, compiler_options=quick
                )

    def __call__(self, name, shape, values):
        function = self.namespace[name]
        parameters = inspect.signature(function).parameters
        found = np.asarray(function(**{each: values[each] for each in parameters}))
        assert found.shape == shape and found.dtype == np.float64
        return found


class CModule:
    def __init__(self, text, folder):
        if not shutil.which("gcc"):
            pytest.skip("needs gcc")
        (folder / "formula.c").write_text(text)
        flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
        subprocess.run(["gcc", *flags, "formula.c", "-o", "f.so", "-lm"], cwd=folder, check=True)
        self.text, self.library = text, ctypes.CDLL(str(folder / "f.so"))

    def __call__(self, name, shape, values):
        declared = re.search(rf"^(?:void|double) {name}\(([^)]*)\)", self.text, re.MULTILINE)[1]
        out, arguments = np.full(shape, 7.0), []
        for kind, pointer, argument in re.findall(r"(double|int64_t) (\*?)(\w+)", declared):
            value = out if argument == "out" else values[argument]
            scalar = ctypes.c_double if kind == "double" else ctypes.c_int64
            array = np.require(value, scalar, "C")
            arguments.append(array.ctypes.data_as(ctypes.c_void_p) if pointer else scalar(value))
        function = getattr(self.library, name)
        function.restype = ctypes.c_double
        returned = function(*arguments)
        return out if shape else np.float64(returned)


@pytest.fixture(params=["numpy", "c", "jax", "torch"])
def target(request):
    if request.param in ("jax", "torch"):
        pytest.importorskip(request.param)
    return request.param


@pytest.fixture
def load(target, tmp_path):
    """From the text for `target` to a callable of a function's name, shape and arguments."""
    return lambda text: CModule(text, tmp_path) if target == "c" else PythonModule(text)


_RANDOM = np.random.default_rng(0)
_DATA = {
    "X": _RANDOM.normal(size=(7, 3)),
    "A": _RANDOM.normal(size=(3, 3)),
    "x": _RANDOM.normal(size=7),
    "y": np.array([0, 1, 1, 0, 1, 0, 1]),
    "g": np.array([0, 1, 2, 0, 1, 2, 2]),
    "G": _RANDOM.integers(0, 3, (7, 2)),
}
_MODELS = {
    "scalars": ("a^2 b + sin(a b)/c + a^c", "a, b, c"),
    "predictor": ("sum_i(y[i] X[i].T @ b - softplus(X[i].T @ b)) - b.T @ b/s", "b[k], s"),
    "gather": ("sum_i(softplus(a[g[i]] + b x[i])) + sum_j((a[j] - b)^2)", "a[j in 0..2], b"),
    "gathered sum": ("log(sum_i(exp(a[g[i]] x[i])))", "a[j in 0..2]"),
    "two-way gather": ("sum_i(sin(sum_l(a[G[i,l]]^2)))", "a[j in 0..2]"),
    "mixture": ("sum_i(log(sum_k(p[k] exp(-(x[i] - m[k])^2))))", "p[k in 0..2], m[k]"),
    "softmax": (
        "sum_i(log(sum_c(exp(sum_k(X[i,k] W[k,c])))) - X[i,0] W[0,g[i]])",
        "W[k,c in 0..2]",
    ),
    "shift": ("Sum((u[t] - r u[t - 1] - x[t])^4, (t, 1, 6))", "u[t in 0..6], r"),
    "triangle": ("sum_i(x[i] Sum(x[j] a^2, (j, 0, i))^2)", "a"),
    "matrices": ("log(det(S + A @ A.T)) + v.T @ inv(S + A @ A.T) @ v + det(S)", "S[k,k], v[k]"),
    "groups": ("sum_k(m[k] sin(sum_i(indicator(g[i] == k) (x[i] - m[k])^2 s)))", "m[k in 0..1], s"),
    "product": ("prod_i(x[i] - m)", "m"),
    "branch": ("sum_i(Piecewise((sqrt(x[i] a), x[i] > 0), (a^2, True)))", "a"),
}


@pytest.fixture(params=_MODELS)
def model(request):
    """A formula of each shape that the graph can take, with its data, and a point."""
    text, over = _MODELS[request.param]
    data = {name: values for name, values in _DATA.items() if re.search(rf"\b{name}\b", text)}
    formula = sd.Formula(text, over=over).given(**data)
    return formula, np.random.default_rng(1).uniform(0.5, 1.5, formula.compile("numpy").dimension)
