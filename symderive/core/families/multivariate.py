"""Families of vectors and matrices."""

from __future__ import annotations

from symderive.core.families.family import Alias, Family

FAMILIES: tuple[Family, ...] = ()
ALIASES: tuple[Alias, ...] = ()
