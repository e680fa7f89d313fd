"""How a page writes its named densities, wherever on the page it says so."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from symderive.core.names import canonical
from symderive.documents.passages import Page, Passage
from symderive.documents.quantities import (
    arguments,
    is_named,
    letter,
    stems,
)
from symderive.notation import tree
from symderive.notation.tree import Node
from symderive.reference.context import Definition

_NAMING = re.compile(r"(?:distribution|density|pdf|law)\s+(\w+|⟦\d+⟧)\s*(?:[:,]|is|has)", re.I)


def _spelled_out(passage: Passage) -> Definition | None:
    """``Gam(t; k, θ) = ...``, with names for all its arguments."""
    target, body = passage.sides[0].tree, passage.sides[1].tree
    own, given = arguments(target) if target else ((), ())
    if target is None or body is None or len(own) != 1 or not given:
        return None
    is_plain_density = letter(target) in ("p", "P", "q", "f", "g", "pi", "L", "Pr")
    is_formal = all(is_named(one) and stems(one) <= stems(body) for one in own + given)
    return Definition(target, body) if is_formal and not is_plain_density else None


def _named_in_words(passage: Passage, uses: dict[str, tree.Apply], page: Page) -> Definition | None:
    """ "The Gamma distribution Γ: f(t) = ...", whose parameters are the other names in it."""
    target, body = passage.sides[0].tree, passage.sides[1].tree
    naming = _NAMING.search(passage.before)
    if not (naming and body and isinstance(target, tree.Apply) and len(target.arguments) == 1):
        return None
    neighbour = page.passages[passage.number - 1].sides[0].tree
    written = neighbour if naming[1].startswith("⟦") else tree.Name(canonical(naming[1]))
    use = uses.get(letter(written) or "") if written else None
    formals = use and _formals(
        use, body, target.arguments[0], page.passages[passage.number + 1 : passage.number + 7]
    )
    if not (use and formals):
        return None
    separators = (";", *[","] * (len(formals) - 1))
    return Definition(tree.Apply(use.head, (*target.arguments, *formals), separators), body)


def _formals(use: tree.Apply, body: Node, variate: Node, later: Sequence[Passage]) -> list[Node]:
    """The parameters in the order of a use's keywords, or else of the lines that explain them."""
    keywords = [pair[0] for pair in map(tree.keyword, use.arguments) if pair]
    explained = [one.sides[0].tree for one in later]
    parameters = stems(body) - stems(variate)
    for names in (keywords, dict.fromkeys(explained)):
        formals = [name for name in names if name and is_named(name) and stems(name) <= parameters]
        if frozenset[str]().union(*map(stems, formals)) == parameters:
            return formals
    return []


def conventions(page: Page) -> Iterator[tuple[Passage, Definition]]:
    """The densities that the page defines for itself, wherever it does so."""
    uses = {
        letter(side.tree) or "": side.tree
        for passage in page.passages
        for side in passage.sides[1:]
        if isinstance(side.tree, tree.Apply) and side.tree.separators
    }
    for passage in page.passages:
        if passage.signs and not passage.continues and passage.signs[0].relation in ("=", ":="):
            if found := _spelled_out(passage) or _named_in_words(passage, uses, page):
                yield passage, found
