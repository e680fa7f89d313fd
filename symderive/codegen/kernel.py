"""A formula compiled for its value and its derivatives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from symderive.calculus.derivatives import program
from symderive.calculus.lowering import lower
from symderive.codegen.bound import Bound
from symderive.codegen.numpy_backend import NumpyMethod
from symderive.core.errors import InputError
from symderive.core.problem import Problem

BACKENDS = ("native", "numpy")


class _Method:
    """Compiles on first use, then steps aside: the kernel holds the compiled function itself."""

    def __init__(self, *wanted: str, doc: str) -> None:
        self.wanted, self.__doc__ = wanted, doc

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, kernel: Kernel | None, owner: type) -> Callable[..., Any]:
        if kernel is None:
            return self  # type: ignore[return-value]
        with kernel.lowered.lock:
            if self.name not in vars(kernel):
                vars(kernel)[self.name] = kernel._compiled(self.name, self.wanted)
        return vars(kernel)[self.name]


class Kernel:
    """The value and the derivatives of a formula, at one point or a batch of them.

    A point `x` has shape ``(..., d)``: the variables in declared order, each flattened. Results
    are new float64 arrays. Each method is compiled when it is first used.

    Attributes
    ----------
    dimension : int
        The number d of entries in a point.
    backend : str
        "native" or "numpy".

    Examples
    --------
    >>> import symderive as sd
    >>> kernel = sd.Formula("x^2 y", over="x, y").compile(backend="numpy")
    >>> float(kernel([3, 2]))
    18.0
    >>> kernel.gradient([[3, 2], [1, 1]])
    array([[12.,  9.],
           [ 2.,  1.]])
    """

    value = _Method("value", doc="value(x), of shape (...). Calling the kernel does the same.")
    gradient = _Method("gradient", doc="gradient(x), of shape (..., d).")
    hessian = _Method("hessian", doc="hessian(x), of shape (..., d, d) and exactly symmetric.")
    hvp = _Method("hvp", doc="hvp(x, v), the Hessian times v, without forming the Hessian.")
    jacobian = _Method("jacobian", doc="jacobian(x) of an array formula: (..., *shape, d).")
    value_and_gradient = _Method("value", "gradient", doc="Both, from one pass.")
    value_gradient_hessian = _Method(
        "value", "gradient", "hessian", doc="All three, from one pass."
    )

    def __init__(self, problem: Problem, backend: str) -> None:
        if backend not in BACKENDS:
            raise InputError(f"There is no backend {backend!r}.", 'Choose "native" or "numpy".')
        self._problem, self.backend = Problem(problem.expr, problem.scope, problem.data), backend
        self.lowered = lower(problem)
        sizes = {size.name: length for size, length in problem.data.sizes.items()}
        with self.lowered.lock:
            self.bound = Bound(self.lowered, problem.data.values, sizes)
        self.dimension = self.bound.dimension

    def __call__(self, x: ArrayLike) -> Any:
        return self.value(x)

    def __reduce__(self) -> tuple[type, tuple[Problem, str]]:
        return Kernel, (self._problem, self.backend)

    def __repr__(self) -> str:
        return f"Kernel({', '.join(self._problem.scope.names)}; {self.backend})"

    def _compiled(self, name: str, wanted: tuple[str, ...]) -> Callable[..., Any]:
        if self.backend == "numpy":
            return NumpyMethod(wanted, self.bound, name, self.__reduce__())
        from symderive.codegen.native.kernel import compile_program

        return compile_program(program(self.lowered, *wanted), self.bound, name, self.__reduce__())


def compile_kernel(problem: Problem, backend: str = "native") -> Kernel:
    return Kernel(problem, backend)
