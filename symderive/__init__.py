"""Derive, check and compile the calculus of probability densities.

>>> import symderive as sd
>>> f = sd.Density("x^2 exp(-x y^2 - y^2 + 2y - 4x)", over="x > 0, y")
>>> f.conditional("x")
Gamma(shape=3, rate=y**2 + 4)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from symderive import numeric as numeric
    from symderive import plots as plots
    from symderive.api.audit import audit as audit
    from symderive.api.blackbox import assert_gradient as assert_gradient
    from symderive.api.blackbox import assert_hessian as assert_hessian
    from symderive.api.blackbox import check_gradient as check_gradient
    from symderive.api.blackbox import check_hessian as check_hessian
    from symderive.api.blackbox import laplace as laplace
    from symderive.api.check import check as check
    from symderive.api.density import Density as Density
    from symderive.api.density import model as model
    from symderive.api.documents import check_document as check_document
    from symderive.api.families import add_family as add_family
    from symderive.api.folders import check_documents as check_documents
    from symderive.api.formula import Formula as Formula
    from symderive.api.formula import complete_square as complete_square
    from symderive.core.errors import Divergent as Divergent
    from symderive.core.errors import InputError as InputError
    from symderive.core.errors import LimitError as LimitError
    from symderive.core.errors import SymderiveError as SymderiveError
    from symderive.core.errors import Unsupported as Unsupported
    from symderive.inference.sampling.storage import load_draws as load_draws
    from symderive.inference.sampling.summary import SamplingWarning as SamplingWarning

__version__ = "0.1.0"

# Each name loads on first use, so that importing the package costs nothing.
_NAMES_BY_MODULE = {
    "api.audit": ("audit",),
    "api.blackbox": (
        "assert_gradient",
        "assert_hessian",
        "check_gradient",
        "check_hessian",
        "laplace",
    ),
    "api.check": ("check",),
    "api.density": ("Density", "model"),
    "api.documents": ("check_document",),
    "api.families": ("add_family",),
    "api.folders": ("check_documents",),
    "api.formula": ("Formula", "complete_square"),
    "core.errors": ("Divergent", "InputError", "LimitError", "SymderiveError", "Unsupported"),
    "inference.sampling.storage": ("load_draws",),
    "inference.sampling.summary": ("SamplingWarning",),
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
_NAMESPACES = ("numeric", "plots")
__all__ = [*_HOMES, "numeric"]


def __getattr__(name: str) -> Any:
    if name in _NAMESPACES:
        return import_module(f"symderive.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'symderive' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"symderive.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_NAMESPACES])
