"""``name(...)`` where the name is no primitive: a definition, a named density, or a mistake."""

from __future__ import annotations

from difflib import get_close_matches
from typing import TYPE_CHECKING

import sympy

from symderive.core import primitives
from symderive.core.errors import InputError
from symderive.core.families import table
from symderive.notation import tree
from symderive.notation.meaning.distributions import distributed
from symderive.notation.meaning.matrices import Value

if TYPE_CHECKING:
    from symderive.notation.meaning.reader import Reader

_IN_PRINT = {("B", 2): "beta", ("Beta", 2): "beta", ("gamma", 2): "lowergamma"}
_IN_PRINT |= {("Gamma", 2): "uppergamma"}


def applied(reader: Reader, node: tree.Apply) -> Value:
    name, arguments = tree.flat_name(node.head) or "", node.arguments
    if name in reader.names.definitions:
        return reader.defined(name, *map(reader.scalar, arguments))
    if node.separators[:1] in ((";",), ("|",)) and (name == "N" or table.lookup(name)):
        return _named_density(reader, name, arguments[0], arguments[1:])
    if name in ("eye", "identity") and len(arguments) == 1:
        length = reader.scalar(arguments[0])
        return reader.matrices.identity(reader.as_size(length))
    if name == "norm" and arguments:
        return reader.read(tree.Norm(*arguments[:2]))
    if name in ("dot", "outer") and len(arguments) == 2:
        left, right = (reader.operand(each, 1) for each in arguments)
        return reader.matrices.product(left, right._replace(row=name == "outer"))
    if function := _IN_PRINT.get((name, len(arguments))) or (primitives.lookup(name) and name):
        return reader.call(function, arguments)
    raise _unknown(name, node)


def _named_density(
    reader: Reader, name: str, target: tree.Node, arguments: tuple[tree.Node, ...]
) -> Value:
    if name == "N" and len(arguments) == 2:
        # In print, N(x; m, v) takes the variance.
        mean, spread = arguments
        many = reader.value(target).axes
        keyword = tree.Name("covariance" if many else "variance")
        if not tree.keyword(spread):
            spread = tree.Chain((keyword, spread), (tree.Sign("="),))
        name, arguments = "MultivariateNormal" if many else "Normal", (mean, spread)
    found = distributed(reader, target, name, arguments)
    log = found.family.log_density(found.target.whole, found.parameters)
    x, (lower, upper) = found.target.body, found.family.support(found.parameters)
    reader.supports.append(found)
    if found.family.rank == 0 and not (x.is_Symbol or hasattr(x, "array")):
        if lower.is_finite or upper.is_finite:
            raise InputError(f"{name} has a bounded support.", "Apply it to a bare name.")
    return Value(sympy.exp(log), found.broadcast)


def _unknown(name: str, node: tree.Apply) -> InputError:
    if table.lookup(name):
        hint = f"Write its density as {name}(x; ...), or use ~ in a model."
        return InputError(f"{name} is a family, not a function.", hint, node.head.span)
    spellings = [each for row in primitives.PRIMITIVES for each in (row.name, *row.aliases)]
    close = get_close_matches(name, spellings, 1, 0.65) if len(name) > 1 else []
    hint = f"Did you mean {close[0]}? " if close else ""
    return InputError(
        f"{name or 'This'} is not a function that symderive knows.",
        f"{hint}For a product, write {name} * (...) or declare {name}.",
        node.head.span,
    )
