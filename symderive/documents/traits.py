"""What a page says about a name: its shape, that it is random, an integer, positive, and so on."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from symderive.documents.passages import Paragraph, Passage
from symderive.documents.quantities import ZERO, contains, is_name, relation, stem
from symderive.notation import tree
from symderive.notation.tree import Node


class Trait(NamedTuple):
    """`kind` is shape, structure, bound, law, independent, random, fixed, integer or constant."""

    kind: str
    name: Node
    value: tuple[Node, ...] | str = ()


_ADJECTIVES = {
    ("structure", "positive definite"): r"positive[- ]definite|(?:covariance|precision) matri",
    ("structure", "diagonal"): r"(?<![-\w])diagonal matri|^diagonal$",
    ("structure", "orthogonal"): r"ortho(?:gon|norm)al matri|^orthonormal",
    ("structure", "symmetric"): r"(?<![-\w])symmetric|semi-?definite",
    ("structure", "simplex"): r"probability vector|(?:category|class) probabilities|simplex",
    ("random", ""): r"\brandom\b",
    ("fixed", ""): r"\b(?:constants?|fixed|deterministic|non-?random)\b",
    ("integer", ""): r"\bintegers?\b|natural numbers?",
    ("constant", ""): r"(?:normali[sz]\w+|proportionality|integration|some) constants?",
}
_SIGNS = {
    ">": r"(?<![-\w])positive(?![- ](?:semi|definite))",
    "≥": r"\bnon-?negative(?![- ]definite)",
    "<": r"(?<![-\w])negative(?![- ](?:semi|definite|log|of|expected))",
}

_MARK = r"⟦\d+⟧"
_NAMES = rf"(?P<names>{_MARK}(?:(?:,|,? and) {_MARK}){{0,8}})"
_STOP = r"(?:of|with|and|or|in|on|to|for|from|by|that|which|between|is|are|not|where|then|if|as)\b"
_WORD = rf"(?!{_STOP})(?:[\w-]+|{_MARK}(?:-\w+)?)"
_NOUN = r"(?:matri(?:x|ces)|(?:vector|variable|constant|integer|number|scalar)s?|probabilities)"
_PREDICATE = re.compile(
    rf"{_NAMES} (?:is|are|be|being|denotes?) (?P<words>{_WORD}(?:(?:,| and)? {_WORD}){{0,7}})"
)
_APPOSITION = re.compile(rf"(?<!\S)(?P<words>(?:{_WORD} ){{0,5}}{_NOUN}) {_NAMES}")
_INDEPENDENT_OF = re.compile(rf"(?P<names>{_MARK} (?:is|are|be) (?:\w+ )?independent of {_MARK})")
_INDEPENDENT = re.compile(r"(?<!conditionally )(?<!linearly )\b(?:independent\b|i\.?i\.?d)")


def described(names: Sequence[Node], words: str) -> Iterator[Trait]:
    """What `words`, such as "independent positive random variables", say about `names`."""
    for name in names:
        found: dict[str, str] = {}
        for (kind, value), pattern in _ADJECTIVES.items():
            if re.search(pattern, words):
                found.setdefault(kind, value)
        yield from (Trait(kind, name, value) for kind, value in found.items())
        for sign, pattern in _SIGNS.items():
            if re.search(pattern, words):
                yield Trait("bound", name, (relation(name, sign, ZERO),))
        if re.search(r"\bscalars?$", words):
            yield Trait("shape", name)
        if _INDEPENDENT.search(words):
            yield Trait("independent", name, tuple(names))


def _sizes(node: Node) -> tuple[Node, ...]:
    """The sizes in ``n × p``. A column has one axis."""
    if not isinstance(node, tree.Product) or set(node.operators) != {"×"}:
        return (node,)
    return node.factors[:1] if node.factors[1:] == (tree.one(),) else node.factors


def listed_names(node: Node | None) -> list[Node]:
    """The names in ``x`` or ``x, y``, skipping an ellipsis."""
    is_list = isinstance(node, tree.Listing) and node.brackets == ""
    items = node.items if isinstance(node, tree.Listing) and is_list else [node]
    return [item for item in items if item is not None and is_name(item)]


def _marked(paragraph: Paragraph, words: str) -> list[Passage]:
    formulas = [paragraph.formulas[int(k)] for k in re.findall(r"⟦(\d+)⟧", words)]
    return [formula[0] for formula in formulas if formula]


def _is_credible(trait: Trait, names: Sequence[Node], words: str) -> bool:
    """In "μ and Σ are the mean and covariance matrix" only one is a matrix. Σ_XY need be none."""
    if trait.kind != "structure":
        return True
    is_cross = isinstance(trait.name, tree.Subscript) and len(set(trait.name.indices)) > 1
    return not is_cross and (len(names) == 1 or "matrix" not in words)


def in_prose(paragraph: Paragraph) -> Iterator[tuple[Passage, Trait]]:
    """The traits that a paragraph gives to the names in it."""
    if not paragraph.formulas:
        return
    for pattern in (_PREDICATE, _APPOSITION, _INDEPENDENT_OF):
        for match in pattern.finditer(paragraph.words):
            subjects = _marked(paragraph, match["names"])
            names = [name for one in subjects for name in listed_names(one.sides[0].tree)]
            words = match.groupdict().get("words", "independent")
            words = re.split(rf"(?<=matrix)|(?<=vector) |,? (?:and )?{_MARK}$", words)[0]
            traits = [one for one in described(names, words) if _is_credible(one, names, words)]
            for size in _marked(paragraph, words)[:1]:
                sizes = _sizes(size.tree) if size.tree else ()
                is_array = re.search("matri|vector", words)
                if is_array and sizes and (isinstance(size.tree, tree.Product) or "-dim" in words):
                    traits += [
                        Trait("shape", name, sizes)
                        for name in names
                        if stem(name) not in ("i", "j", "k")
                    ]
            yield from ((subjects[0], trait) for trait in traits)


def _membership(names: Sequence[Node], domain: Node) -> Iterator[Trait]:
    for name in names:
        match domain:
            case tree.Power(tree.Name("R", _) | tree.Subscript(tree.Name("R", _)), exponent):
                yield Trait("shape", name, _sizes(exponent))
            case tree.Name("R", "bb"):
                yield Trait("shape", name)
            case tree.Name(_, "cal"):
                pass
            case _:
                yield Trait("bound", name, (relation(name, "∈", domain),))


def in_formula(statement: Node, is_assumed: bool) -> Iterator[Trait]:
    """The traits that a whole statement, such as ``0 < x < 1`` or ``X ∼ N(0, 1)``, states."""
    if not isinstance(statement, tree.Chain):
        return
    first, second = statement.sides[:2]
    signs = [sign.relation for sign in statement.signs]
    names = listed_names(first)
    if signs == ["∈"]:
        yield from _membership(names, second)
    elif signs == ["⊥"]:
        yield from described([*names, *listed_names(second)], "independent random")
    elif signs in (["≻"], ["⪰"]) and second == ZERO:
        yield from described(names, "positive definite" if signs == ["≻"] else "symmetric")
    elif signs[0] == "∼" and isinstance(second, tree.Apply | tree.Call | tree.Subscript):
        is_joint = len(names) > 1 and not contains(first, tree.Dots)
        yield from described(names, f"random {statement.signs[0].note.replace('ind', 'iid')}")
        yield from (Trait("law", name, (second,)) for name in names if not is_joint)
    elif set(signs) <= {"<", "≤", ">", "≥", "≠"}:
        bounds = list(_bounds(statement))
        names = [part for part in tree.walk(statement) if is_name(part)]
        if is_assumed and not bounds and not contains(statement, tree.Apply):
            bounds = [Trait("bound", name, (statement,)) for name in names[:1]]
        yield from bounds


def _bounds(chain: tree.Chain) -> Iterator[Trait]:
    """Bounds on single names. A list stands for each of its names, as in ``a, b > 0``."""
    for at in (1,) if len(chain.sides) == 3 else (0, 1):
        names = listed_names(chain.sides[at])
        for name in names:
            sides = (*chain.sides[:at], name, *chain.sides[at + 1 :])
            yield Trait("bound", name, (tree.Chain(sides, chain.signs),))
        if names:
            return
