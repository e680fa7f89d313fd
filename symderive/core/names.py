"""One spelling for each name, however it was typed."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

_LETTERS = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξοπρστυφχψω"
}
_LETTERS |= {letter.upper(): name.capitalize() for letter, name in _LETTERS.items()}
GREEK = frozenset(_LETTERS.values())

_ACCENTS = {"\u0302": "_hat", "\u0303": "_tilde", "\u0304": "_bar", "\u0305": "_bar"}
_SPELLED_OUT = str.maketrans(_LETTERS | _ACCENTS | {"ς": "sigma", "ħ": "hbar", "∞": "oo"})
_VARIANTS = {f"var{name}": name for name in GREEK} | {"infty": "oo"}
_LOWERED = re.compile("[₀-₉ₐ-ₜᵢ-ᵪⱼ]+")


@lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """The spelling that symderive uses. Variant letters, such as ϕ and φ, are one name.

    >>> canonical("σ"), canonical("\\\\varepsilon"), canonical("x₀")
    ('sigma', 'epsilon', 'x_0')
    """
    name = _LOWERED.sub(r"_\g<0>", name.replace("ℓ", "ell"))
    name = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", name).translate(_SPELLED_OUT))
    stem, joint, label = re.sub(r"[\\{}]", "", name).partition("_")
    return _VARIANTS.get(stem, stem) + joint + label
