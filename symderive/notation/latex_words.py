"""Which runs of letters in LaTeX are one name, which are products, and which are prose."""

from __future__ import annotations

import re

from symderive.core.names import GREEK, canonical
from symderive.notation.spellings import BRACKETLESS, EXTREMA, MOMENTS, function_named

_OPERATOR_WORDS = EXTREMA | MOMENTS | {"lim", "arg", "const", "diag", "KL"}
_ACRONYMS = frozenset(("MSE", "RSS", "TSS", "SSE", "SSR", "SST", "MAE", "ELBO", "AIC", "BIC"))
_PROSE = re.compile(
    "all|also|and|any|as|at|because|but|by|else|for|from|given|hence|holds|if|iff|in|is|let|of|on"
    "|or|otherwise|since|so|some|that|then|therefore|thus|to|using|when|whenever|where|while|with",
    re.IGNORECASE,
)
_PRONOUNCEABLE = re.compile(r"(?!d.d|.*(?:abc|xy|uv|pq))[A-Za-z](?=[a-z]*[aeiou])[a-z]{3,}")
_NAME = re.compile(r"[^\W\d_]+(?:-?[^\W_]+)*")

#: Commands that documents use without defining them, as a name and a font.
CUSTOMARY = {letter: (letter, "bb") for letter in "ERNZP"} | {
    "Prob": ("P", "bb"),
    "dd": ("d", "rm"),
}


def is_operator_word(word: str) -> bool:
    """Whether `word` is the name of a function, with or without its backslash."""
    known = function_named(word) if len(word) > 1 and word not in GREEK else None
    return known is not None or word in _OPERATOR_WORDS


def is_one_name(letters: str, following: str) -> bool:
    """Whether italic letters are a word, such as `exp` or `loss`, and so no product."""
    if len(letters) == 2:
        return letters == "ln" or (
            letters in ("tr", "KL", "Pr", "Ga", "IG") and following in ("(", "[")
        )
    known = function_named(letters)
    if letters in _OPERATOR_WORDS or letters in _ACRONYMS or letters in GREEK:
        return True
    if known and (known[0] in BRACKETLESS or following == "("):
        return True
    return bool(_PRONOUNCEABLE.fullmatch(letters)) and letters != "".join(sorted(letters))


def read_words(content: str) -> tuple[str, str]:
    """The kind and text of the token for `\\text{content}`: a name, a connective or prose."""
    words = " ".join(re.sub(r"\\[ ,;:!]|~|\\q?quad", " ", content).split())
    if words.strip(", ") in ("and", "or"):
        return words.strip(", "), words.strip(", ")
    name = "const" if words in ("const.", "constant") else words.replace(r"\_", "_")
    if is_operator_word(name.replace("arg ", "arg")):
        return "name", name.replace(" ", "")
    is_padded = content != content.strip() and len(name) > 1
    if _NAME.fullmatch(name.replace("_", "")) and not _PROSE.fullmatch(name) and not is_padded:
        return "name", canonical(name.replace("-", ""))
    return "text", words
