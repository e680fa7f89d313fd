"""Optional packages, imported on first use."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from symderive.core.errors import Unsupported


def require(module: str, extra: str) -> Any:
    """The module, or an error that gives the command which installs its extra."""
    try:
        return import_module(module)
    except ImportError:
        raise Unsupported(
            f"This needs {module.partition('.')[0]}. "
            f'Install it from symderive\'s source folder with: pip install ".[{extra}]"'
        ) from None
