"""A density that is known to have no finite integral has no draws."""

from __future__ import annotations

from weakref import WeakSet

from symderive.core.errors import Divergent
from symderive.core.problem import Joint
from symderive.derive.propriety import is_proper

_admitted: WeakSet[Joint] = WeakSet()


def refuse_improper(joint: Joint) -> None:
    if joint not in _admitted:
        verdict = is_proper(joint, quick=True)
        if verdict.status == "improper":
            message = f"The density is improper, so it has no draws. {verdict.reason}"
            raise Divergent(message, verdict.boundary)
        _admitted.add(joint)
