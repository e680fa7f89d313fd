"""Marginals and conditionals that a page never defines, because they follow from its joint."""

from __future__ import annotations

from dataclasses import replace

from symderive.documents.passages import Passage
from symderive.documents.quantities import INFINITY, arguments, is_named, product, stem
from symderive.documents.scope import Scope
from symderive.notation import tree
from symderive.notation.tree import Apply, Node

_DENSITY_LETTERS = ("p", "P", "pi", "f", "g", "q", "h")


def density_in(node: Node | None) -> Apply | None:
    """The call in ``p(x | y)``, ``log p(x | y)`` or ``-log p(x | y)``, of plain names."""
    match node:
        case tree.Negate(inner) | tree.Call("log", (inner,)):
            return density_in(inner)
        case Apply() if all(is_named(one) and type(one) is not Apply for one in arguments(node)[0]):
            return node
    return None


def support(variable: Node, scope: Scope, passage: Passage) -> tree.Range | None:
    """The interval that the page states for `variable`, if it does."""
    lower: Node = tree.Negate(INFINITY)
    upper: Node = INFINITY
    name = variable.base if isinstance(variable, tree.Power) else variable
    traits = [fact.trait for fact in scope.stated([stem(name) or ""], passage)]
    traits = [trait for trait in traits if trait.name == name]
    is_stated = any(trait.kind == "shape" and not trait.value for trait in traits)
    for bound in (trait.value[0] for trait in traits if trait.kind == "bound"):
        match bound:
            case tree.Chain((_, tree.Listing("()" | "[]" | "(]" | "[)", (lower, upper))), _):
                pass
            case tree.Chain((lower, _, upper), (tree.Sign("<" | "≤"), _)):
                pass
            case tree.Chain((first, second), (tree.Sign("<" | "≤" | ">" | "≥" as sign),)):
                other = second if first == name else first
                is_upper = (first == name) == (sign in "<≤")
                lower, upper = (lower, other) if is_upper else (other, upper)
            case _:
                return None
        is_stated = True
    return tree.Range(variable, lower, upper) if is_stated else None


def whole_line(variable: Node) -> tree.Range:
    return tree.Range(variable, tree.Negate(INFINITY), INFINITY)


def by_bayes(call: Node, scope: Scope, passage: Passage) -> Node | None:
    """The likelihood times the prior, if `call` is a posterior and the page has given both."""
    own, given = arguments(call)
    if not isinstance(call, Apply) or len(given) != 1 or "|" not in call.separators:
        return None
    commas = (",",) * (len(own) - 1)
    factors = (
        replace(call, arguments=given + own, separators=("|", *commas)),
        replace(call, arguments=own, separators=commas),
    )
    is_given = all(scope.facts.values.before(factor, passage.number) for factor in factors)
    return product(*factors) if is_given else None


def conditional_law(statement: Node, family: Node, scope: Scope, at: int) -> Apply | None:
    """``y | x ∼ N(m, v)`` speaks of the density ``p(y | x)``."""
    if not (isinstance(statement, tree.Listing) and statement.brackets == "|"):
        return None
    variate, *given = statement.items
    given = [one for item in given for one in getattr(item, "items", [item])]
    if not isinstance(family, Apply) or not is_named(variate):
        return None
    separators = ("|", *[","] * (len(given) - 1))
    for head in _DENSITY_LETTERS:
        if any(variate in arguments(v.target)[0] for v in scope.facts.definitions.before(head, at)):
            return Apply(tree.Name(head), (variate, *given), separators)
    return None
