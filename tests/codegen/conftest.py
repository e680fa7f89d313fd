import ctypes
import inspect
import re
import shutil
import subprocess

import numpy as np
import pytest


class PythonModule:
    """Exported Python, run with nothing of symderive in reach."""

    def __init__(self, text):
        assert "import symderive" not in text and "from symderive" not in text
        self.namespace = {}
        exec(text, self.namespace)

    def __call__(self, name, shape, values):
        function = self.namespace[name]
        wanted = inspect.signature(function).parameters
        found = np.asarray(function(**{k: v for k, v in values.items() if k in wanted}))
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
