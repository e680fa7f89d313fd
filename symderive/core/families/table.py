"""The table of families: finding a row, adding one, and reading a model's call of one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from sympy import Basic, NDimArray, S

from symderive.core.arrays import Tabulated
from symderive.core.errors import InputError
from symderive.core.families import discrete, line, multivariate, positive
from symderive.core.families.family import Alias, Family, Parameter

_ROWS: dict[str, Family | Alias] = {
    row.name: row
    for module in (line, positive, discrete, multivariate)
    for row in (*module.FAMILIES, *module.ALIASES)
}
_BUILT_IN = frozenset(_ROWS)


def families() -> tuple[Family, ...]:
    """Every family, without the aliases. Of two that fit a kernel, the earlier is preferred."""
    return tuple(row for row in list(_ROWS.values()) if isinstance(row, Family))


def names() -> tuple[str, ...]:
    """Every name that a model may write after ``~``."""
    return tuple(_ROWS)


def lookup(name: str) -> Family | None:
    """The family of this name, or the one that this alias stands for."""
    row = _ROWS.get(name)
    return row.family if isinstance(row, Alias) else row


def parameters(name: str) -> tuple[Parameter, ...]:
    """The parameters of a family or of an alias, as they are written."""
    return _ROWS[name].parameters


def register(family: Family) -> None:
    """Add a row, or replace one that was added before."""
    if family.name in _BUILT_IN:
        raise InputError(f"{family.name} is already in the table.", "Choose another name.")
    _ROWS[family.name] = family


def bind(
    name: str, args: Sequence[Basic], kwargs: Mapping[str, Basic]
) -> tuple[Family, dict[str, Basic]]:
    """The family and its parameters, by the table's names, for ``name(*args, **kwargs)``.

    Parameters left at their defaults are absent. A scalar is passed on where an array is wanted,
    but not the other way round.
    """
    row = _ROWS.get(name)
    if row is None:
        close = get_close_matches(name.title(), _ROWS, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The families are {', '.join(_ROWS)}."
        raise InputError(f"{name} is not a family that symderive knows.", hint)
    usage = f"Write {_usage(row)}."
    if len(args) > len(row.parameters):
        raise InputError(f"{name} is given too many parameters.", usage)
    found: dict[str, Basic] = {}
    for parameter, value in zip(row.parameters, args, strict=False):
        if parameter.named:
            reason = "it is optional" if parameter.default is not None else "textbooks disagree"
            raise InputError(
                f"Parameter {len(found) + 1} of {name} must be named, because {reason}.", usage
            )
        found[parameter.name] = _of_rank(value, parameter, name)
    for keyword, value in kwargs.items():
        parameter = _called(row, keyword, usage)
        if parameter.name in found:
            raise InputError(f"The {parameter.name} of {name} is given twice.", usage)
        convert = parameter.spellings.get(keyword, S)
        found[parameter.name] = convert(_of_rank(value, parameter, name))
    for parameter in row.parameters:
        if parameter.name not in found and parameter.default is None:
            raise InputError(f"The {parameter.name} of {name} is missing.", usage)
    if isinstance(row, Alias):
        return row.family, {key: S(value) for key, value in row.convert(**found).items()}
    return row, {each.name: found[each.name] for each in row.parameters if each.name in found}


def _called(row: Family | Alias, keyword: str, usage: str) -> Parameter:
    for parameter in row.parameters:
        if keyword == parameter.name or keyword in parameter.spellings:
            return parameter
    raise InputError(f"{row.name} has no parameter called {keyword}.", usage)


def _of_rank(value: Basic, parameter: Parameter, name: str) -> Basic:
    if parameter.rank == 0 and isinstance(value, Tabulated | NDimArray):
        raise InputError(
            f"The {parameter.name} of {name} is one number, and this is an array.",
            "Give it an index, as in m[i].",
        )
    return S(value)


def _usage(row: Family | Alias) -> str:
    def written(parameter: Parameter) -> str:
        if not parameter.named:
            return parameter.name
        keywords = [*parameter.spellings]
        if "sd" not in keywords:
            keywords = list(dict.fromkeys([parameter.name, *keywords]))
        return " or ".join(f"{keyword}=..." for keyword in keywords)

    shown = (each for each in row.parameters if each.default is None or not each.named)
    return f"{row.name}({', '.join(map(written, shown))})"
