"""Names: which scripts are indices, and whether a name is bound, defined, standard or free."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from symderive.notation import tree
from symderive.notation.from_sympy import number
from symderive.notation.printer import to_text
from symderive.notation.tree import Node
from symderive.reference import terms
from symderive.reference.balls import Unreadable
from symderive.reference.reading import standard
from symderive.reference.reading.census import head_stem, is_bold, scripts_of, stem_of
from symderive.reference.reading.dots import INDEX
from symderive.reference.reading.frames import Frame, Meaning
from symderive.reference.terms import Term, term
from symderive.reference.variables import Bound

if TYPE_CHECKING:
    from symderive.reference.reading.reader import Reader

BULLET = tree.Name("•")


def _is_label(script: Node) -> bool:
    """Whether a script could not be an index, wherever it stood."""
    if isinstance(script, tree.Name):
        is_word = len(script.text) > 2 and not script.text.startswith(("ell", "tau", "nu"))
        return script.font in ("rm", "cal") or is_word
    return isinstance(script, tree.Text | tree.Listing | tree.Chain | tree.Apply)


def split(reader: Reader, node: Node) -> tuple[str, list[Node]]:
    """A decorated name as its name, labels included, and its indices."""
    stem, scripts = str(stem_of(node)), scripts_of(node)
    if not scripts:
        return (f"{stem}_vec" if _has_plain_twin(reader, node, stem) else stem), []
    if isinstance(node, tree.Index):
        name, indices = split(reader, node.base)
        return name, [*indices, *node.indices]
    stated = reader.context.shapes.get(stem)
    is_element = stated is not None and len(stated.sizes) == len(scripts)
    is_element = is_element and tree.flat_name(node) not in reader.context.shapes
    labels: list[str] = []
    indices = []
    for at, script in enumerate(scripts):
        counts = (stem, len(scripts), at) in reader.census.indexed
        counts = counts or script == INDEX or (is_element and _within_axis(script))
        if counts and script != BULLET and not _is_label(script):
            indices.append(script)
            labels += "·" * (BULLET in scripts)
        else:
            labels.append(tree.flat_name(script) or to_text(script))
    joint = "__" if isinstance(node, tree.Superscript) else "_"
    return (stem + joint + "".join(labels) if labels else stem), indices


def _has_plain_twin(reader: Reader, node: Node, stem: str) -> bool:
    """Whether a bold name stands beside another quantity of its letter, as r does in physics."""
    if (stem, False) not in reader.census.weights or not is_bold(node):
        return False
    stated = reader.context.shapes.get(stem)
    return not (stated and stated.sizes) and not reader.flipped(f"bold and plain {stem} are one")


def _within_axis(script: Node) -> bool:
    """Whether a script on a stated array picks an element. In μ_0 and μ_n it is a label."""
    return isinstance(script, tree.Name) and script.text in "klt"


def mark_integers(reader: Reader, limit: Term, role: str) -> None:
    """Note that the names in a limit or an index are whole numbers that `role` ("counts"...)."""
    if limit.op == "var":
        variable = reader.variables[limit.data[0]]
        variable.integer = True
        setattr(variable, role, True)
    elif limit.op in ("add", "neg", "mul", "div"):
        for part in limit.args:
            mark_integers(reader, part, role)


def read_indices(reader: Reader, node: Node, indices: Sequence[Node], frame: Frame) -> list[Term]:
    """Indices as terms that count from 1."""
    found = reader.each(indices, frame)
    for index in found:
        mark_integers(reader, index, "indexes")
    if isinstance(node, tree.Index):
        return [terms.add(index, terms.ONE) for index in found]
    nest = reader.census.nests.get((str(stem_of(node)), len(scripts_of(node))), ())
    if len(nest) == len(found) and reader.has_matrices:
        from_zero = (over is not None and over.lower == number(0) for over in nest)
        return [terms.add(i, terms.ONE) if z else i for i, z in zip(found, from_zero, strict=True)]
    return found


def element(array: Term, indices: Sequence[Term]) -> Term:
    if not indices:
        return array
    if array.op == "var" and not array.args:
        return terms.variable(array.data[0], *indices)
    if array.op == "chance":
        return term("chance", element(array.args[0], indices), array.args[1])
    return term("entry", array, *indices)


def read_name(reader: Reader, node: Node, frame: Frame) -> Term:
    name, scripts = split(reader, node)
    bound = frame.bindings.get(name)
    if bound is not None and not scripts:
        return _bumped(reader.meaning(bound, frame), name, [], frame)
    indices = read_indices(reader, node, scripts, frame)
    if bound is not None and (isinstance(node, tree.Index) or _binds_elements(reader, name, bound)):
        found = element(reader.meaning(bound, frame), indices)
    else:
        found = (
            reader.glossary.name(name, scripts, indices, frame)
            or standard.meaning_of(reader, node, name, frame)
            or free_variable(reader, node, name, indices, frame)
        )
    return _bumped(found, name, indices, frame)


def _binds_elements(reader: Reader, name: str, bound: Meaning) -> bool:
    """Whether x_i is an element of a bound x. It is not in ``∫ (x - x_i)² dx``."""
    if isinstance(bound, Term) and bound.op == "bound" and not bound.data[0]:
        return False
    stated = reader.context.shapes.get(name)
    if stated is not None:
        return bool(stated.sizes)
    return name not in reader.census.bare or reader.has_matrices


def _bumped(found: Term, name: str, indices: Sequence[Term], frame: Frame) -> Term:
    for bump in frame.bumps:
        if bump.name == name and not indices:
            found = term("bump", found, bump.amount, *bump.indices)
        elif bump.name == name and len(indices) == len(bump.indices):
            same = (terms.compare(a, "=", b) for a, b in zip(indices, bump.indices, strict=True))
            found = terms.add(found, terms.multiply(bump.amount, *same))
    return found


def free_variable(reader: Reader, node: Node, name: str, indices: list[Term], frame: Frame) -> Term:
    stem = str(stem_of(node))
    if name not in reader.variables or reader.variables[name].sizes is None:
        _declare(reader, name)
    variable = reader.variables[name]
    stated = reader.context.shapes.get(tree.flat_name(node) or "") if indices else None
    if is_bold(node) or (stated and stated.sizes) or BULLET in scripts_of(node):
        reader.arrays.add((name, len(indices)))
    if variable.sizes and len(variable.sizes) == len(indices):
        for index, size in zip(indices, variable.sizes, strict=True):
            _keep_within(reader, index, size)
    found = terms.variable(name, *indices)
    if stem in reader.census.differentiated and not reader.context.complete:
        return _dependent(reader, found, frame)
    if name in reader.random or stem in reader.random:
        return (
            term("chance", found, frame.outcome or terms.ZERO)
            if frame.outcome or reader.is_averaging
            else found
        )
    return found


def _declare(reader: Reader, name: str) -> None:
    variable, context = reader.variables[name], reader.context
    variable.integer = variable.integer or name in context.integers
    if name in context.constants:
        reader.constants.add(name)
    if (stated := context.shapes.get(name)) is not None:
        variable.sizes, variable.structure = (), stated.structure
        variable.sizes = tuple(
            reader.read(size, reader.top) if size else None for size in stated.sizes
        )
        for size in filter(None, variable.sizes):
            mark_integers(reader, size, "counts")


def _keep_within(reader: Reader, index: Term, size: Term | None) -> None:
    """Bound a free index, or an array of indices, by the axis that it picks from."""
    origin = terms.ONE
    if index.op == "add" and index.args[1:] == (terms.ONE,):
        index, origin = index.args[0], terms.ZERO
    if index.op == "var" and size is not None and not size.names & index.names:
        last = terms.add(size, origin, terms.MINUS_ONE)
        bounds = reader.variables[index.data[0]].bounds
        bounds += [
            end for end in (Bound(origin, 1, True), Bound(last, -1, True)) if end not in bounds
        ]


def _as_called(reader: Reader, call: tree.Apply, by: list[Node], frame: Frame) -> Term:
    """The L of ∂L/∂x beside L(x_0 + h, y_0) is L(x, y)."""
    name = str(head_stem(call.head))
    first = (
        [part for part in tree.walk(a) if isinstance(part, tree.Name)][:1] for a in call.arguments
    )
    formals: list[Node] = [part for parts in first for part in parts]
    if not set(by) <= set(formals) or len(set(formals)) < len(call.arguments):
        formals = by
    if len(formals) != len(call.arguments) or (formals is by and by[1:]):
        raise Unreadable(f"the arguments of {name} are not stated")
    return reader.read(replace(call, head=tree.Name(name), arguments=(*formals,)), frame)


def _dependent(reader: Reader, plain: Term, frame: Frame) -> Term:
    """A name written alone under a derivative: a function of all that is differentiated by."""
    name, by = plain.data[0], sorted(reader.census.by, key=to_text)
    calls = (call for call in reader.census.calls if head_stem(call.head) == name)
    if call := min(calls, key=to_text, default=None):
        return _as_called(reader, call, by, frame)
    if any(stem_of(each) in reader.census.differentiated for each in by):
        reader.doubt(f"how {name} depends on the other names is not stated", name)
    free = [each for each in by if stem_of(each) not in reader.census.differentiated]
    arguments = reader.each(free, frame)
    if not reader.has_matrices:
        return term("unknown", *plain.args, *arguments, data=(name,))
    # An array varies along two fixed directions.
    reader.doubt(f"how {name} depends on the other names is not stated", name)
    moves = (
        terms.multiply(
            term("unknown", *arguments, data=(f"{name}#{k}",)), terms.variable(f"{name}_#{k}")
        )
        for k in range(2)
    )
    return terms.add(plain, *moves)
