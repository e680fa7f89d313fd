"""The meanings that need no definition: constants, means, special matrices and their parts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from symderive.notation import tree
from symderive.notation.from_sympy import number
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference import terms
from symderive.reference.reading import names
from symderive.reference.reading.census import is_bold, scripts_of, stem_of
from symderive.reference.reading.dots import INDEX
from symderive.reference.reading.frames import Argument, Frame, Meaning
from symderive.reference.terms import Term, term

if TYPE_CHECKING:
    from symderive.reference.reading.reader import Reader

_CONSTANT_WORDS = frozenset({"const", "constant", "Const", "cst", "cte"})


def meaning_of(reader: Reader, node: Node, name: str, frame: Frame) -> Term | None:
    """What a name means on any page that does not say otherwise."""
    stem, scripts, census = str(stem_of(node)), scripts_of(node), reader.census
    is_stated = name in reader.context.shapes
    if name == "oo":
        return terms.INFINITY
    if is_stated and stem != "I" and not stem.endswith("_bar"):
        return None
    if name == "pi" and not _is_parameter(reader, "pi"):
        return term("pi")
    if name == "e" and "e" not in census.transposed:
        return terms.call("exp", terms.ONE)
    if name in _CONSTANT_WORDS:
        reader.constants.add(name := f"const#{node.span.start}")
        return terms.variable(name)
    if stem.endswith("_bar") and isinstance(_spine(node)[-2:][0], tree.Accent):
        return _mean(reader, node, frame)
    if stem == "delta" and len(scripts) == 2 and ("delta", 1, 0) not in census.indexed:
        if {("delta", 2, 0), ("delta", 2, 1)} <= census.indexed and not reader.flipped(
            _NO_KRONECKER
        ):
            return terms.compare(
                reader.read(scripts[0], frame), "=", reader.read(scripts[1], frame)
            )
        return None
    if len(scripts) == 2 and reader.has_matrices and (part := _of_matrix(reader, node, frame)):
        return part
    if len(scripts) == 1 and reader.has_matrices and (part := _line_of_matrix(reader, node, frame)):
        return part
    if derivative := _slope(reader, node, frame):
        return derivative
    if stem in ("0", "1"):
        return special_matrix(reader, node, "ones" if stem == "1" else "zeros", frame)
    is_sized = len(scripts) == 1 and (stem, 1, 0) not in census.indexed and _is_size(scripts[0])
    is_scalar = is_stated and not reader.context.shapes[name].sizes
    if stem == "I" and not is_scalar and (is_sized or (reader.has_matrices and not scripts)):
        if reader.has_matrices or not reader.flipped(f"{to_text(node)} is no identity matrix"):
            return special_matrix(reader, node, "identity", frame)
    if stem == "J" and is_sized and "I" in census.stems:
        return special_matrix(reader, tree.Subscript(node, scripts), "ones", frame)
    if (
        isinstance(node, tree.Accent)
        and node.kind == "prime"
        and reader.has_matrices
        and not scripts
    ):
        plain = _spine(node)[1]
        if stem_of(plain) in census.bare and not reader.flipped(f"{to_text(node)} is a name"):
            return term("transpose", reader.read(plain, frame))
    return None


_NO_KRONECKER = "delta with two indices is not Kronecker's"


def _of_matrix(reader: Reader, node: Node, frame: Frame) -> Term | None:
    """a_ij is an entry of A, and a_i• a row, if A is there."""
    stem, scripts = str(stem_of(node)), scripts_of(node)
    capital, picks = stem.capitalize(), [each for each in scripts if each != names.BULLET]
    is_part = (
        picks
        and len(names.split(reader, node)[1]) == len(picks)
        and (capital != stem or names.BULLET in scripts)
    )
    stated = reader.context.shapes.get(capital)
    if not is_part or not (capital in reader.census.bare or (stated and len(stated.sizes) == 2)):
        return None
    whole, indices = (
        reader.read(tree.Name(capital), frame),
        names.read_indices(reader, node, picks, frame),
    )
    if names.BULLET not in scripts:
        return term("entry", whole, *indices)
    return term("slice", whole, *indices, data=scripts.index(picks[0]))


def _line_of_matrix(reader: Reader, node: Node, frame: Frame) -> Term | None:
    """A vector x_i is a row of X, or else a column, if X is there."""
    stem, census = str(stem_of(node)), reader.census
    is_vector = is_bold(node) or stem in census.transposed
    picks = names.split(reader, node)[1]
    if not (is_vector and picks and stem not in census.whole and stem.capitalize() in census.bare):
        return None
    reader.doubt(f"that {to_text(node)} is a part of {stem.capitalize()} is a guess")
    parts = (
        reader.read(tree.Name(stem.capitalize()), frame),
        *names.read_indices(reader, node, picks, frame),
    )
    if reader.flipped(f"{to_text(node)} is a column"):
        return term("slice", *parts, data=1)
    row = term("slice", *parts, data=0)
    return row if reader.flipped(f"{to_text(node)} lies flat") else term("transpose", row)


def _slope(reader: Reader, node: Node, frame: Frame) -> Term | None:
    """A dot on a defined name is its derivative in t."""
    if isinstance(node, tree.Accent) and node.kind in ("dot", "ddot"):
        if (stem_of(node.base), 0) in reader.glossary.names:
            order = number(1 + (node.kind == "ddot"))
            return reader.read(tree.Derivative(node.base, (tree.Name("t"),), (order,)), frame)
    return None


def _is_size(script: Node) -> bool:
    if isinstance(script, tree.Number):
        return script.value > 1
    return isinstance(script, tree.Sum | tree.Subscript) or (
        isinstance(script, tree.Name) and (script.text.islower() or script.text in "NDKMT")
    )


def _is_parameter(reader: Reader, name: str) -> bool:
    """Whether the page gives a constant's letter a range, or differentiates by it."""
    bounded = (part for each in reader.conditions for part in tree.children(each))
    is_bounded = any(part == tree.Name(name) for part in bounded) and any(
        isinstance(each, tree.Chain) and each.sides[len(each.sides) > 2] == tree.Name(name)
        for each in reader.conditions
    )
    return is_bounded or tree.Name(name) in reader.census.by


def special_matrix(reader: Reader, node: Node, kind: str, frame: Frame) -> Term:
    """I, 1 or 0, with the sizes in its subscript or else whatever sizes fit where it stands."""
    sizes = reader.each(scripts_of(node), frame)
    for size in sizes:
        names.mark_integers(reader, size, "counts")
    return term(kind, *sizes, data=None if sizes else node.span)


def _usual_range(reader: Reader) -> tree.Range | None:
    to_n = tree.Range(INDEX, number(1), tree.Name("n")) if "n" in reader.census.bare else None
    return reader.census.ranges.get("i", to_n)


def _mean(reader: Reader, node: Node, frame: Frame) -> Term | None:
    """A bar is a mean over the scripts that are dotted or left off."""
    plain = next(part.base for part in _spine(node) if isinstance(part, tree.Accent))
    stem, given = stem_of(plain), scripts_of(node)
    nests = sorted(
        (count, nest)
        for (of, count), nest in reader.census.nests.items()
        if of == stem and (count > len(given) or (count == len(given) and names.BULLET in given))
    )
    if nests:
        nest = nests[-1][1]
    elif not given and (stem, 1, 0) in reader.census.indexed and (usual := _usual_range(reader)):
        nest = (usual,)
    elif not given and reader.has_matrices and stem in reader.census.bare and stem.islower():
        stated = reader.context.shapes.get(stem)
        size = stated.sizes[0] if stated and stated.sizes else None
        size = size or (tree.Name("n") if "n" in reader.census.bare else None)
        nest = (tree.Range(INDEX, size and number(1), size),)
    else:
        if stem in reader.census.loose - reader.census.whole:
            reader.doubt(f"what {to_text(node)} is a mean over is not stated", str(stem_of(node)))
        return None
    scripts = [*given, *[names.BULLET] * (len(nest) - len(given))]
    if not all(over for over, script in zip(nest, scripts, strict=True) if script == names.BULLET):
        return None
    ranges = [over or tree.Range(script) for over, script in zip(nest, scripts, strict=True)]
    total: Node = tree.Subscript(plain, tuple(over.variable or over for over in ranges))
    count: Node = number(1)
    bindings: dict[str, Meaning] = {}
    for over, script in reversed(list(zip(ranges, scripts, strict=True))):
        if script == names.BULLET:
            one = tree.Sum((count, tree.Product((number(0), total), ("*",))))
            count = tree.Reduction("sum", count if over.upper else one, over)
            total = tree.Reduction("sum", total, over)
        elif script != over.variable:
            bindings[str(stem_of(over.variable or over))] = Argument(script, frame)
    reader.assumed[f"{to_text(node)} is a mean"] = None
    return reader.read(tree.Quotient(total, count), frame.binding(bindings))


def _spine(node: Node) -> list[Node]:
    base = getattr(node, "base", None)
    return [node] if base is None else [node, *_spine(base)]
