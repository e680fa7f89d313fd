"""From results to the terminal or to a file."""

from __future__ import annotations

import json
import math
import os
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symderive.core.errors import InputError
from symderive.core.files import replacing

if TYPE_CHECKING:
    from symderive.core.display import Described


def _plain(value: Any) -> Any:
    """JSON has no arrays of NumPy's, no infinity and no NaN."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(value: Any) -> str:
    return json.dumps(_plain(value), indent=2, default=str)


def refuse_overwriting(output: str | None, inputs: list[Any]) -> None:
    if output and os.path.exists(output):
        if any(os.path.exists(each) and os.path.samefile(each, output) for each in inputs):
            raise InputError("This is one of the inputs.", "Write to another file.", path=output)


def emit(text: str, options: Namespace) -> None:
    text = text.rstrip("\n") + "\n"
    if options.output is None:
        print(text, end="", flush=True)
        return
    refuse_overwriting(
        options.output, [*getattr(options, "data", ()), getattr(options, "model", "")]
    )
    with replacing(Path(options.output)) as scratch:
        scratch.write_text(text, encoding="utf-8")


def show(result: Described, options: Namespace) -> None:
    if options.format == "json":
        emit(as_json(result.to_dict()), options)
    elif options.format == "text":
        emit(str(result), options)
    else:
        emit(result.to_latex() if options.format == "latex" else result.to_markdown(), options)
