"""Claims and steps: what the deriver says, in a form that the checker can test."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import sympy
from sympy import Basic

from symderive.core.scope import Scope


@dataclass(frozen=True)
class Claim:
    """`left` equals `right` wherever `scope` and `conditions` hold, for every free index.

    The sides may hold unevaluated `sympy.Integral`, `Total` and `Partial` nodes. With "∝" their
    ratio is constant in the scope's variables, and with "=+c" their difference is.
    """

    left: Basic
    right: Basic
    scope: Scope
    relation: Literal["=", "∝", "=+c"] = "="
    conditions: Basic = sympy.true


@dataclass(frozen=True)
class Step:
    """One line of a derivation: its reason as a textbook gives it, and what it claims."""

    reason: str
    claim: Claim
