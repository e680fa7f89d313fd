"""`add_family`: a user's own row in the table of families."""

from __future__ import annotations

from typing import Any

from symderive.api.density import Density
from symderive.core.errors import InputError
from symderive.core.families.family import Family
from symderive.core.families.table import register
from symderive.derive.new_families import family_of
from symderive.notation.meaning.symbols import Declared


def add_family(name: str, density: Any, over: Declared, where: Declared = None) -> Family:
    """Add a family, so that conditionals are named by it and models can draw from it.

    Parameters
    ----------
    name
        What results call it, and what a model writes after ``~``.
    density
        The density in one variable. It need not be normalised.
    over, where
        The variable with its support, and the parameters in the order in which they are written.

    Examples
    --------
    >>> import symderive as sd
    >>> sd.add_family("Maxwell", "v^2 exp(-v^2 / (2 a^2))", over="v > 0", where="a > 0")
    Maxwell(a)
    >>> sd.Density("x^2 exp(-2 x^2 / y^2)", over="x > 0, y > 0").conditional("x")
    Maxwell(a=y/2)
    """
    if not (isinstance(name, str) and name.isidentifier() and name[0].isupper()):
        raise InputError(
            f"{name!r} cannot name a family.", "Use one capitalised word, as in Gumbel."
        )
    family = family_of(name, Density(density, over, where).joint)
    register(family)
    return family
