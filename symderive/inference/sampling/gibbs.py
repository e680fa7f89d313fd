"""From the derived conditionals to exact updates, with a fallback where there is none."""

from __future__ import annotations

from collections.abc import Collection
from math import prod

import sympy
from sympy import Basic

from symderive.core.arrays import Tabulated, substitute
from symderive.core.contractions import symbols_in
from symderive.core.errors import Unsupported
from symderive.core.matrices import spare_axes
from symderive.core.printing import to_text
from symderive.core.problem import Joint
from symderive.core.scope import Declaration
from symderive.derive.conditionals import Conditional, conditional
from symderive.inference.sampling.coordinates import coordinates
from symderive.inference.sampling.plan import Update
from symderive.inference.sampling.scheme import Draw, Scheme
from symderive.inference.sampling.smoothness import has_walls

_MOST_WEIGHTS = 20_000_000
# Past this many numbers, a gradient is cheaper than a slice along each.
_MOST_SLICED = 3


def usable(joint: Joint, variable: Declaration, families: Collection[str]) -> Conditional | None:
    """The conditional of the variable or of a transform of it, if it is in one of `families`."""
    try:
        found = conditional(joint, variable.name)
    except Unsupported:
        return None
    if _is_enumerable(found, joint) or found.family in families:
        return found
    inner = found.transformed
    return inner if inner and inner.family in families and _is_independent(inner) else None


def _is_independent(found: Conditional) -> bool:
    return getattr(found, "independent", True)


def _is_enumerable(found: Conditional, joint: Joint) -> bool:
    """Whether the number of values is fixed, and small enough to weigh each."""
    if found.family not in ("Bernoulli", "Categorical"):
        return False
    support = found.support
    count = sympy.S(support.upper - support.lower + 1)
    weights = sympy.S((count * prod(axis.size for axis in support.axes)).xreplace(joint.data.sizes))
    fixed = not symbols_in(count) & {each.symbol for each in joint.scope}
    return fixed and not (weights.is_number and weights > _MOST_WEIGHTS)


def draw_of(joint: Joint, variable: Declaration, found: Conditional) -> Draw:
    assert found.row is not None
    plate, support, family = getattr(found, "plate", ()), found.support, found.row.name
    arguments: tuple[Basic, ...] = tuple(map(sympy.S, found.row.complete(found.arguments).values()))
    if _is_enumerable(found, joint):
        # The log weights cannot overflow, as the probabilities' numerators may.
        count = support.upper - support.lower + 1
        (axis,) = spare_axes([count], found.log_kernel, variable.element, support.lower)
        weight = substitute(found.log_kernel, {support.element: support.lower + axis.index})
        family, arguments = "Enumerated", (Tabulated(weight, axis), support.lower)
    backward = None if found.backward is None else found.inverse(variable.element)
    if family == "TruncatedGamma":
        # The loops take four numbers, so this family's shift is added to its draw afterwards.
        arguments, shift, element = arguments[:4], arguments[4], variable.element
        if shift != 0:
            backward = substitute(
                element if backward is None else backward, {element: element + shift}
            )
    return Draw(variable, family, arguments, plate, _is_independent(found), backward)


def _reason(found: Conditional, variable: Declaration) -> str:
    subject = "its conditional"
    if found.target is not None:
        subject = f"the conditional of {to_text(found.target)}"
    indices = ", ".join(axis.index.name for axis in getattr(found, "plate", ()))
    if indices:
        manner = (
            f", for every {indices} at once"
            if _is_independent(found)
            else f", by {indices} in turn"
        )
    else:
        manner = ", as one block" if variable.axes else ""
    return f"{subject} is {found.family}{manner}"


def gibbs_scheme(joint: Joint, flowing: Collection[str] = (), method: str = "nuts") -> Scheme:
    """Exact updates wherever there are any, except that `flowing` get the Hamiltonian `method`."""
    from symderive.inference.sampling.loops.exact import FAMILIES

    updates, draws, left = {}, [], []
    # Labels go last, so that they are first drawn given parameters that have seen the data.
    for variable in sorted(joint.scope.variables, key=lambda each: each.integer):
        if variable.name in flowing:
            updates[variable.name] = Update(
                method, "it moves together with the other real variables"
            )
        elif found := usable(joint, variable, FAMILIES):
            draws.append(draw_of(joint, variable, found))
            updates[variable.name] = Update("gibbs", _reason(found, variable))
        else:
            left.append(variable)
    smooth = [each for each in left if not each.integer and not has_walls(joint, [each.name])]
    if sum(prod(joint.data.shape(each)) for each in smooth) > _MOST_SLICED:
        flowing = [*flowing, *(each.name for each in smooth)]
    for each in left:
        fallback = method if each.name in flowing else "slice"
        updates[each.name] = Update(fallback, "its conditional has no family to draw from")
    sliced = [each.name for each in left if each.name not in flowing]
    return Scheme(
        joint,
        {name: updates[name] for name in joint.scope.names},
        tuple(draws),
        coordinates(joint, sliced) if sliced else None,
        coordinates(joint, flowing) if flowing else None,
    )
