"""A model: lines of declarations, definitions, ``~`` statements and terms of the log density."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import sympy
from sympy import Expr

from symderive.core.arrays import index
from symderive.core.contractions import Limits, indices_in, summed
from symderive.core.errors import InputError, LimitError, Span
from symderive.core.families.table import lookup
from symderive.core.limits import FORMULA_CHARACTERS
from symderive.core.logs import log_of
from symderive.core.problem import Joint, Statement
from symderive.core.scope import Scope, around
from symderive.notation import tree
from symderive.notation.declarations import Written, parse_declarations
from symderive.notation.meaning.axes import Naming
from symderive.notation.meaning.distributions import distributed
from symderive.notation.meaning.formulas import until_settled
from symderive.notation.meaning.names import located
from symderive.notation.meaning.namespace import Defined, Namespace
from symderive.notation.meaning.reader import Reader
from symderive.notation.meaning.scopes import ScopeBuilder
from symderive.notation.meaning.trees import bare_names, prepared
from symderive.notation.parser import parse, syntax_of

_FORMS = (
    "A line is `over ...`, `where ...`, `name = formula`, `name ~ Family(...)`, "
    "`density = formula` or `log += formula`."
)
_DECLARING = re.compile(r"(over|where)\b(?!\s*[=~∼])\s*:?", re.IGNORECASE)
_SIGN = re.compile(r"\+=|:=|[~∼=]|\\sim\b")
_FOR = re.compile(r",?\sfor\s")
_CONTINUES = tuple(",+-−*/^@=~")


class Line(NamedTuple):
    """`kind` is "~", "=", "log" or "density". `loops` are the limits after `for`."""

    kind: str
    left: tree.Node | None
    right: tree.Node
    loops: tuple[Written, ...]
    span: Span


def read_model(source: str) -> Joint:
    if len(source) > FORMULA_CHARACTERS:
        raise LimitError(f"The model is over {FORMULA_CHARACTERS:,} characters.", "Use indices.")
    with located(source=source):
        blanked = re.sub(r"#[^\n]*|\ufeff", lambda comment: " " * len(comment[0]), source)
        names, lines = _parsed(blanked)
        if all(line.kind == "=" for line in lines):
            raise InputError("The model has no density.", _FORMS)
        return until_settled(lambda: _ModelReader(names, blanked).joint(lines))


def _logical_lines(source: str) -> Iterator[Span]:
    """A line goes on while a bracket is open or it ends in an operator or a comma."""
    start, depth = None, 0
    for found in re.finditer(r"\S(?:[^\n\r]*\S)?", source):
        start = found.start() if start is None else start
        depth += sum(map(found[0].count, "([{")) - sum(map(found[0].count, ")]}"))
        following = source[found.end() : found.end() + 200].lstrip()[:1]
        if depth <= 0 and not found[0].endswith(_CONTINUES) and following not in tuple("+-−*/"):
            yield Span(start, found.end() - found[0].endswith(";"))
            start, depth = None, 0
    if start is not None:
        yield Span(start, len(source.rstrip()))


def _part(source: str, start: int, end: int) -> tree.Node:
    return parse(source, syntax_of(source[start:end]), Span(start, end))


def _line(source: str, span: Span) -> Line:
    sign = _SIGN.search(source, *span)
    if sign is None:
        raise InputError("This line is not part of a model.", _FORMS, span)
    loop = _FOR.search(source, sign.end(), span.end)
    loops = tuple(parse_declarations(source, Span(loop.end(), span.end))) if loop else ()
    right = _part(source, sign.end(), loop.start() if loop else span.end)
    word = source[span.start : sign.start()].strip().lower()
    if word in ("log", "density") and sign[0] in ("=", "+=" if word == "log" else "="):
        return Line(word, None, right, loops, span)
    if sign[0] == "+=" or (loops and "=" in sign[0]):
        raise InputError("This line is not part of a model.", _FORMS, span)
    kind = "=" if "=" in sign[0] else "~"
    left = _part(source, span.start, sign.start())
    if kind == "~" and isinstance(left, tree.Index):
        # In x[t in 1..] the limits stand inside the brackets.
        inner = [at for at in left.indices if isinstance(at, tree.Chain)]
        loops += tuple(each for at in inner for each in parse_declarations(source, at.span))
        plain = tuple(at.sides[0] if isinstance(at, tree.Chain) else at for at in left.indices)
        left = replace(left, indices=plain)
    return Line(kind, left, right, loops, span)


def _parsed(source: str) -> tuple[Namespace, list[Line]]:
    declared: dict[str, list[Written]] = {}
    lines = []
    for span in _logical_lines(source):
        if word := _DECLARING.match(source, *span):
            found = parse_declarations(source, Span(word.end(), span.end))
            declared.setdefault(word[1].lower(), []).extend(found)
        else:
            lines.append(_line(source, span))
    names = Namespace(declared.get("over"), declared.get("where", []))
    heads = {line.span: _define(names, line) for line in lines if line.kind == "="}
    sides = [line.left for line in lines if line.left and line.kind == "~"]
    names.bare = bare_names([*sides, *(line.right for line in lines)])

    def ready(node: tree.Node, line: Line) -> tree.Node:
        return prepared(node, names, source[slice(*line.span)])

    for at, line in enumerate(lines):
        if line.kind == "~" and line.left:
            family = _family_call(line.right)
            arguments = tuple(ready(each, line) for each in family.arguments)
            right: tree.Node = tree.Apply(family.head, arguments, span=family.span)
            lines[at] = line._replace(left=ready(line.left, line), right=right)
        else:
            lines[at] = line._replace(right=ready(line.right, line))
        if name := heads.get(line.span):
            names.definitions[name] = names.definitions[name]._replace(body=lines[at].right)
    names.survey(side for line in lines for side in (line.left, line.right) if side)
    return names, lines


def _family_call(node: tree.Node) -> tree.Apply:
    match node:
        case tree.Apply():
            return node
        case tree.Call(function, arguments):
            return tree.Apply(tree.Name(function, span=node.span), arguments, span=node.span)
    raise InputError("A family must follow ~.", "Write it as in Normal(0, sd=1).", node.span)


def _define(names: Namespace, line: Line) -> str:
    head = line.left
    inner = getattr(head, "indices", ()) if isinstance(head, tree.Index) else ()
    inner = inner or getattr(head, "arguments", ())
    stem = (getattr(head, "base", None) or getattr(head, "head", None)) if inner else head
    name = stem and tree.flat_name(stem)
    letters = tuple(each.text for each in inner if isinstance(each, tree.Name))
    if not name or len(set(letters)) != len(inner):
        hint = "Define a name, as in m = ..., m[i] = ... or f(x) = ..."
        raise InputError("This cannot be defined.", hint, (head or line).span)
    if not names.is_free(name):
        raise InputError(
            f"{name} is already declared or defined.", "Use one line for it.", line.span
        )
    indexed = isinstance(head, tree.Index)
    names.definitions[name] = Defined(line.right, letters * indexed, letters * (not indexed))
    return name


@dataclass
class _ModelReader:
    names: Namespace
    source: str
    factors: list[tuple[str, Expr, list[Limits]]] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)

    def joint(self, lines: list[Line]) -> Joint:
        self.reader = reader = Reader(self.names)
        builder = ScopeBuilder(reader)
        for line in lines:
            reader.latex = syntax_of(self.source[slice(*line.span)]) == "latex"
            with located(tree.Node(span=line.span)):
                if line.kind == "~":
                    self.distribute(line)
                elif line.kind != "=":
                    self.add(line)
        plain = [name for name, each in self.names.definitions.items() if not each.arguments]
        defined = [(name, reader.defined(name).whole) for name in plain]
        scope, final = builder.finish(self.variables())
        statements = tuple(_named(each, final) for each in self.statements)
        definitions = tuple(
            (name, final(whole)) for name, whole in defined if not indices_in(whole)
        )
        if [(kind, limits) for kind, _, limits in self.factors] == [
            ("density", [])
        ] and not statements:
            return Joint(final(self.factors[0][1]), scope, definitions=definitions)
        other_terms = sympy.S.Zero
        for kind, body, limits in self.factors:
            term = log_of(final(body), scope) if kind == "density" else final(body)
            other_terms += summed(term, [Limits(*map(final, each)) for each in limits])
        return Joint(
            sympy.Add(other_terms, *(_log_density(each, scope) for each in statements)),
            scope,
            in_logs=True,
            statements=statements,
            definitions=definitions,
            other_terms=other_terms,
        )

    def variables(self) -> list[str]:
        """Those in `over`. Without that line: whatever has a ``~`` and is not in `where`."""
        drawn = [_drawn_name(each.target.body) for each in self.reader.supports]
        chosen = self.names.variable_names(self.reader.used)
        if self.names.variables is None and self.statements:
            allowed = set(chosen)
            return [name for name in dict.fromkeys(drawn) if name in allowed]
        return chosen

    def limits(self, line: Line) -> list[Limits]:
        found = []
        for loop in line.loops:
            if loop.name is None or loop.axes:
                raise InputError("This is no range of an index.", "Write: for t in 1..", loop.span)
            first, last = (
                self.reader.scalar(prepared(end, self.names, "", products=True)) + inward * is_open
                if end and end != tree.Name("oo")
                else otherwise
                for end, inward, is_open, otherwise in (
                    (loop.lower, 1, not loop.includes_lower, sympy.S.Zero),
                    (loop.upper, -1, not loop.includes_upper, self.reader.axis(loop.name).size - 1),
                )
            )
            found.append(Limits(index(loop.name), first, last))
        return found

    def add(self, line: Line) -> None:
        limits = self.limits(line)
        with self.reader.binding({each.index.name: each.index for each in limits}):
            for axis in self.reader.free_axes(line.right):
                raise InputError(
                    f"Nothing here runs over {axis.index}.",
                    f"Wrap the terms in sum_{axis.index}(...) or prod_{axis.index}(...).",
                )
            self.factors.append((line.kind, self.reader.scalar(line.right), limits))

    def distribute(self, line: Line) -> None:
        reader, call, limits = self.reader, line.right, self.limits(line)
        assert line.left and isinstance(call, tree.Apply)
        free = reader.free_axes(tree.Listing("", (line.left, call)))
        family = tree.flat_name(call.head) or ""
        with reader.binding({axis.index.name: axis.index for axis in free}), located(call):
            found = distributed(reader, line.left, family, call.arguments)
        name = _drawn_name(found.target.body)
        if name is None or not isinstance(line.left, tree.Name | tree.Index):
            raise InputError(
                "Only a name, or its elements, can follow a family.",
                "For a function of a variable, add the log density and its Jacobian with log +=.",
                line.left.span,
            )
        plates = [a for a in reader.free_axes(line.left) if a.index not in found.event_indices]
        used = indices_in(sympy.Tuple(*found.parameters.values()))
        for stray in (used | {each.index for each in limits}) - {a.index for a in plates}:
            if stray not in dict(found.broadcast):
                hint = f"Index the left side by {stray} too, or sum over it."
                raise InputError(f"The index {stray} is only on the right of ~.", hint)
        positions = getattr(found.target.body, "indices", ())
        is_partial = bool(limits) or not all(at.is_Symbol for at in positions)
        reader.supports.append(found._replace(is_partial=is_partial))
        self.statements.append(
            Statement(
                found.target.whole,
                found.family.name,
                tuple(found.parameters.items()),
                (*plates, *found.broadcast),
                tuple(limits),
            )
        )


def _named(statement: Statement, naming: Naming) -> Statement:
    axes, final = naming.over(statement.axes)
    return replace(statement.mapped(final), axes=axes)


def _drawn_name(target: Expr) -> str | None:
    named = getattr(target, "array", target)
    return named.name if named.is_Symbol and not named.is_integer else None


def _log_density(statement: Statement, scope: Scope) -> Expr:
    family = lookup(statement.family)
    assert family
    parameters = dict(statement.parameters)
    related = replace(around(scope.get, statement.target, *parameters.values()), facts=scope.facts)
    term = family.log_density(statement.target, parameters, related)
    partial = {at: Limits(at, first, last) for at, first, last in statement.limits}
    whole = map(Limits.of, statement.axes)
    return summed(term, [partial.get(each.index, each) for each in whole])
