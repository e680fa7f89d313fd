"""From a command's options to the density or formula that they describe."""

from __future__ import annotations

import json
import os
import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from symderive.api.density import Density, model
from symderive.api.facade import listed
from symderive.api.formula import Formula
from symderive.core.errors import InputError

Bound = TypeVar("Bound", Density, Formula)
_FILE_NAME = re.compile(r"[\w ./\\:~-]*\w\.[A-Za-z]{2,}")


def assignments(texts: Sequence[str]) -> dict[str, Any]:
    """Values written as "a=2, b=[1, 0.5]"."""
    found = {}
    for text in listed(texts):
        name, _, value = (part.strip() for part in text.partition("="))
        try:
            found[name] = json.loads(value) if value.startswith("[") else float(value)
        except (ValueError, RecursionError):
            raise InputError(
                f"{text!r} sets no number.", "Write it as in a=2.5 or b=[1,2]."
            ) from None
    return found


def _with_data(subject: Bound, options: Namespace) -> Bound:
    if options.data or options.set:
        return subject.given(*options.data, **assignments(options.set))
    return subject


def density_from(options: Namespace) -> Density:
    text = options.model
    if os.path.isfile(text) or _FILE_NAME.fullmatch(text) or text == "/dev/stdin":
        if options.over or options.where or options.log:
            hint = "Put `over` and `where` lines in the file."
            raise InputError("--over, --where and --log are for a formula.", hint, path=text)
        return _with_data(model(Path(text)), options)
    if "~" in text and not options.over:
        return _with_data(model(text), options)
    if not options.over:
        raise InputError(
            f"There is no file {text[:80]!r}, and a formula needs its variables.",
            'Name a model file, or add --over, as in --over "x > 0, y".',
        )
    given = {"log" if options.log else "text": text}
    return _with_data(Density(over=options.over, where=options.where, **given), options)


def formula_from(options: Namespace) -> Formula:
    if options.formula:
        return _with_data(Formula(options.model, options.over, options.where), options)
    return density_from(options).log
