"""The common phrases of mathematical prose, and what they say about the formula that follows."""

from __future__ import annotations

import re
from enum import Flag, auto


class Cue(Flag):
    """What the words around a formula announce."""

    NONE = 0
    DEFINES = auto()
    ASSUMES = auto()
    SOLVES = auto()
    REWRITES = auto()
    IDENTITY = auto()
    SPECIAL = auto()
    BECAUSE = auto()
    TWO_VALUED = auto()
    ROUGH = auto()
    DENIES = auto()
    UP_TO_CONSTANT = auto()


# These count when they follow a formula, too.
TRAILING = Cue.UP_TO_CONSTANT | Cue.DENIES


def _words(*alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(alternatives)})(?![a-z])", re.IGNORECASE)


_CUES = {
    Cue.DEFINES: _words(
        r"let|where|(?:re)?defin\w+|denot\w+|put|write|call(?:ed)?|introduc\w+|substitut\w+"
        r"|consider|take|choose|pick|is given by|abbreviat\w+|notation"
    ),
    Cue.ASSUMES: _words(
        r"suppos\w+|assum\w+|if|iff|when(?:ever)?|provided|unless|subject to|s\.t|requir\w+|must"
        r"|constrain\w+|conditions?|satisf\w+|hypothesis|imposi?\w+|fulfill?\w*|holds? only"
    ),
    Cue.SOLVES: _words(
        r"set(?:ting)?|solv\w+|solutions?|equat(?:e|ing)|roots?|stationary|critical|vanish\w*"
        r"|fixed[- ]point|equilibrium|intersect\w*|to zero|equations?|system"
    ),
    Cue.REWRITES: _words(
        r"divid\w+|multipl(?:y|ying|ied)|rearrang\w+|solving|both sides|equivalent(?:ly)?"
        r"|isolat\w+|exponentiat\w+|squaring|invert\w+|cancel\w*"
    ),
    Cue.IDENTITY: _words(
        r"complet\w+ the square|expand\w*|expansion|identity|factori[sz]\w+|factoring"
        r"|simplif\w+|by parts|partial fractions|collect\w+|(?:note|observe|notice|recall) that"
        r"|(?:product|chain|quotient) rule|differentiat\w+|integrat\w+"
    ),
    Cue.SPECIAL: _words(
        r"let|consider|take|choose|redefin\w+"
        r"|cases?|example|instance|e\.g|in particular|special\w*|another|other|instead|now"
        r"|similarly|likewise|analogous\w*|alternative\w*|whereas|under|at|unit|otherwise|else"
        r"|new|updat\w+|exercise|limit|versus|while|without"
    ),
    Cue.BECAUSE: _words(
        r"since|because|the fact|propert\w+|orthogonal\w*|orthonormal|uncorrelated|idempotent"
        r"|commut\w+|unbiased|cent(?:e?red)|zero[- ]mean|mean zero|equal|same|identical\w*"
    ),
    Cue.TWO_VALUED: _words(
        r"binary|indicators?|one-hot|(?:plus or minus|zero or) one|0 or 1|spins?"
    ),
    Cue.ROUGH: _words(
        r"approx\w*|roughly|neglect\w*|ignor\w+|drop\w*|omit\w*|truncat\w+|asymptotic\w*|taylor"
        r"|(?:first|second|leading|lowest)[- ]order|lineari[sz]\w+|large|small|stirling"
    ),
    Cue.DENIES: _words(
        r"not|false|wrong(?:ly)?|incorrect(?:ly)?|mistak\w+|fallac\w+|tempt\w+|naive\w*|cannot"
        r"|\w+n['’]t|contradiction|erroneous\w*"
    ),
    Cue.UP_TO_CONSTANT: _words(
        r"up to (?:an? |some |the )?(?:\w+ ){0,2}(?:constants?|factors?|terms?|normali[sz]ation)"
        r"|(?:drop|ignor|omit|neglect|discard|remov|absorb|keep)\w* (?:\w+ ){0,3}"
        r"(?:constants?|terms?|factors?)|unnormali[sz]ed"
    ),
}


def cues(words: str) -> Cue:
    """Everything that `words` announce."""
    found = Cue.NONE
    for cue, pattern in _CUES.items():
        if pattern.search(words):
            found |= cue
    return found


_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bs\.t)(?<!\beq)(?<!\bEq)[.!?]\s+(?=\S)")
REACH = 400


def last_sentence(words: str) -> str:
    """The sentence that is open, or was the last to close, at the end of `words`."""
    return _SENTENCE_END.split(words[-REACH:].rstrip())[-1]


def continuation(words: str) -> str:
    """The start of `words`, as far as it goes on with a sentence that is already open."""
    words = words[:REACH].lstrip()
    return "" if words[:1].isupper() else _SENTENCE_END.split(words)[0]


_LINK = re.compile(r"\]\([^()\s]*\)|[\[\]*]|</?\w+ ?/?>")


def plain(words: str) -> str:
    """`words` without the marks of links and emphasis."""
    return _LINK.sub("", words)


_REFERENCE = re.compile(r"(?:\\(?:eq|c|C|auto)?ref\s*\{|:eqref:`|\{eq\}`|@(?=eq-))([^{}`\s]+)")


def references(words: str) -> frozenset[str]:
    """The labels of the equations that `words` cite."""
    cited = _REFERENCE.findall(words)
    return frozenset(label.rstrip(".") for labels in cited for label in labels.split(","))
