"""Calls: of defined functions, of those with a standard meaning, and of unknown ones."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from symderive.notation import tree
from symderive.notation.from_sympy import number
from symderive.notation.printer import to_text
from symderive.notation.tree import Apply, Node
from symderive.reference import terms
from symderive.reference.balls import Unreadable
from symderive.reference.reading import algebra, binders, chance, densities, laws, names
from symderive.reference.reading.census import head_stem, scripts_of, stem_of
from symderive.reference.reading.frames import Argument, Frame, Meaning
from symderive.reference.reading.glossary import is_open, matched
from symderive.reference.terms import Term, term

if TYPE_CHECKING:
    from symderive.reference.reading.reader import Reader

_STANDARD = {("Gamma", 1): "gamma", ("B", 2): "beta", ("Phi", 1): "Phi", ("zeta", 1): "zeta"}
_STANDARD |= {("psi", 1): "digamma", ("gamma", 2): "lowergamma", ("Gamma", 2): "uppergamma"}
_STANDARD |= {("erf", 1): "erf", ("erfinv", 1): "erfinv", ("Beta", 2): "beta"}
# These are more often some other function, so they are tried second.
_POSSIBLE = {("sigma", 1): "sigmoid", ("Psi", 1): "digamma"}
_GENERIC = frozenset({"f", "g", "h", "u", "v", "w", "y", "F", "G", "L", "phi", "Psi", "ell"})
_FORMAL = tree.Name("ξ")


def read_call(reader: Reader, node: Apply, frame: Frame) -> Term:
    head = node.head
    match head:
        case tree.Derivative(body) | tree.Nabla(body):
            return _derivative_at(reader, node, body, frame)
        case tree.Power(base, exponent) if exponent == number(-1):
            return _inverse(reader, replace(node, head=base), frame)
    if not stem_of(head):
        raise Unreadable(f"{to_text(head)} is not a function that can be evaluated")
    if found := _defined(reader, node, frame):
        return found
    if (primed := _primes(head)) and len(node.arguments) == 1:
        call = replace(node, head=primed[0], arguments=(_FORMAL,))
        at = frame.binding({"ξ": Argument(node.arguments[0], frame)})
        return reader.read(tree.Derivative(call, (_FORMAL,), (primed[1],)), at)
    return (
        laws.named_density(reader, node, frame)
        or _by_distribution_function(reader, node, frame)
        or chance.probability(reader, node, frame)
        or densities.read_density(reader, node, frame)
        or _standard(reader, node, frame)
        or _unknown(reader, node, frame)
    )


def _primes(head: Node) -> tuple[Node, Node] | None:
    """The function under primes or a raised order, and that order."""
    if isinstance(head, tree.Superscript) and len(head.indices) == 1:
        order = head.indices[0]
        is_order = isinstance(order, tree.Number) or stem_of(order) in ("n", "k", "m", "r")
        return (head.base, order) if is_order or isinstance(order, tree.Sum) else None
    if isinstance(head, tree.Subscript):
        inner = _primes(head.base)
        return inner and (replace(head, base=inner[0]), inner[1])
    count = 0
    while isinstance(head, tree.Accent) and head.kind in ("prime", "dot", "ddot"):
        count += 1 + (head.kind == "ddot")
        head = head.base
    return (head, number(count)) if count else None


def _derivative_at(reader: Reader, node: Apply, function: Node, frame: Frame) -> Term:
    """(∂f/∂x)(a, b): the derivative of f in its own variables, taken at the arguments."""
    formals = node.arguments
    for definition in reader.glossary.functions.get(stem_of(function) or "", ()):
        if len(definition.target.arguments) == len(formals):  # type: ignore[attr-defined]
            formals = definition.target.arguments  # type: ignore[attr-defined]
            break
    else:
        by = getattr(node.head, "variables", ())
        formals = by[:1] if len(formals) == 1 and by else formals
    bindings: dict[str, Meaning] = {}
    for formal, argument in zip(formals, node.arguments, strict=True):
        if formal != argument:
            bindings |= binders.bindings_for(reader, formal, Argument(argument, frame), frame)
    head = node.head
    if stem_of(function) and not reader.glossary.names.get((stem_of(function) or "", 0)):
        head = replace(head, body=replace(node, head=function, arguments=formals))  # type: ignore[call-arg]
    return reader.read(head, frame.binding(bindings))


def _defined(reader: Reader, node: Apply, frame: Frame) -> Term | None:
    """The body of the definition that fits: one with the same names if there is one."""
    name, scripts = names.split(reader, node.head)
    by_name = densities.is_density(reader, node)
    for strictly in (True,) if by_name else (True, False):
        for definition in reader.glossary.functions.get(head_stem(node.head) or "", ()):
            target = definition.target
            assert isinstance(target, Apply)
            if not stem_of(target.head) or is_open(definition, frame):
                continue
            own, formals = names.split(reader, target.head)
            if (own, len(formals), target.separators) != (name, len(scripts), node.separators):
                continue
            pairs = zip((*formals, *target.arguments), (*scripts, *node.arguments), strict=True)
            bindings = matched(reader, list(pairs), frame, strictly)
            if bindings is not None:
                return reader.glossary.expand(definition, bindings, frame)
    return None


def _by_distribution_function(reader: Reader, node: Apply, frame: Frame) -> Term | None:
    """Beside F_X, the density f_X is its derivative and P(X ≤ t) its value."""
    heads = {call.head for call in reader.census.calls}
    match node:
        case Apply(tree.Subscript(tree.Name("f"), of), (_,)):
            if (head := tree.Subscript(tree.Name("F"), of)) in heads:
                return reader.read(
                    replace(node, head=replace(head, base=tree.Accent("prime", head.base))), frame
                )
        case Apply(
            tree.Name("P" | "Pr"), (tree.Chain((variable, end), (tree.Sign("≤" | ">" as sign),)),)
        ):
            if (head := tree.Subscript(tree.Name("F"), (variable,))) in heads:
                below = reader.read(Apply(head, (end,)), frame)
                return below if sign == "≤" else terms.subtract(terms.ONE, below)
    return None


def _standard(reader: Reader, node: Apply, frame: Frame) -> Term | None:
    stem, scripts, count = str(stem_of(node.head)), scripts_of(node.head), len(node.arguments)
    if stem in ("Gamma", "psi") and len(scripts) == count == 1:
        return _multivariate(reader, stem, scripts[0], node.arguments[0], frame)
    row = None if scripts or set(node.separators) - {","} else _STANDARD.get((stem, count))
    if (stem, count) in _POSSIBLE and reader.flipped(f"{stem} is the {_POSSIBLE[stem, count]}"):
        row = _POSSIBLE[stem, count]
    if stem == "phi" and count == 1 and not scripts and "Phi" in reader.census.stems:
        return reader.read(Apply(tree.Accent("prime", tree.Name("Phi")), node.arguments), frame)
    if row is None:
        return None
    if stem in ("psi", "gamma", "zeta", "Phi") and reader.flipped(f"{stem} is any function"):
        return None
    return algebra.function(reader, row, reader.each(node.arguments, frame), frame)


def _multivariate(reader: Reader, stem: str, size: Node, argument: Node, frame: Frame) -> Term:
    """The multivariate gamma function, or its logarithmic derivative."""
    index = tree.Name("κ")
    lowered = tree.Quotient(tree.Sum((number(1), tree.Negate(index))), number(2))
    shifted, over = (tree.Sum((argument, lowered)),), tree.Range(index, number(1), size)
    if stem == "psi":
        reader.doubt(f"psi_{to_text(size)} may be a polygamma function")
        return reader.read(tree.Reduction("sum", tree.Call("digamma", shifted), over), frame)
    root = tree.Power(tree.Call("acos", (number(-1),)), tree.Negate(lowered))
    factor = tree.Product((root, tree.Call("gamma", shifted)), ("*",))
    return reader.read(tree.Reduction("prod", factor, over), frame)


def _inverse(reader: Reader, node: Apply, frame: Frame) -> Term:
    stem = stem_of(node.head)
    if stem is None or len(node.arguments) != 1:
        raise Unreadable(f"the inverse of {to_text(node.head)} cannot be evaluated")
    argument = reader.read(node.arguments[0], frame)
    if stem == "erf":
        return terms.call("erfinv", argument)
    if node.head == tree.Name("Phi"):
        centred = terms.add(terms.multiply(terms.TWO, argument), terms.MINUS_ONE)
        return terms.multiply(terms.call("sqrt", terms.TWO), terms.call("erfinv", centred))
    name = _function_name(reader, node)
    if reader.glossary.functions.get(stem):
        reader.doubt(f"the inverse of the defined function {name} is not worked out", name)
    reader.variables[name].invertible = True
    return term("inverse", argument, data=(name,))


def _function_name(reader: Reader, node: Apply) -> str:
    name = names.split(reader, node.head)[0]
    return f"{name}({''.join(f'.{separator}' for separator in node.separators)}.)"


def _unknown(reader: Reader, node: Apply, frame: Frame) -> Term:
    name, stem = _function_name(reader, node), str(stem_of(node.head))
    is_upright = any(
        getattr(part, "font", "") in ("rm", "bb", "cal") for part in tree.walk(node.head)
    )
    if reader.glossary.functions.get(stem):
        reader.doubt(f"no definition of {stem} fits {to_text(node)}", name)
    elif stem not in _GENERIC or is_upright or scripts_of(node.head):
        reader.doubt(f"{to_text(node.head)} has no definition", name)
    scripts = names.split(reader, node.head)[1]
    indices = names.read_indices(reader, node.head, scripts, frame)
    arguments = [argument_value(reader, argument, frame) for argument in node.arguments]
    return term("unknown", *indices, *arguments, data=(name,))


def argument_value(reader: Reader, argument: Node, frame: Frame) -> Term:
    named = tree.keyword(argument)
    if isinstance(argument, tree.Chain) and named is None:
        return reader.opaque(argument, frame)
    return reader.read(named[1] if named else argument, frame)
