"""The end of a reading: sizes and indices get their names, and every name its declaration."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import sympy
from sympy import Basic, Expr

from symderive.core.arrays import substitute, symbol
from symderive.core.errors import InputError
from symderive.core.families.family import Parameter
from symderive.core.scope import Declaration, Scope, around
from symderive.core.signs import is_nonnegative, is_positive
from symderive.notation import tree
from symderive.notation.declarations import Written
from symderive.notation.meaning.axes import Naming, is_index_name
from symderive.notation.meaning.distributions import Distributed, constraint_on, support_of
from symderive.notation.meaning.matrices import Value
from symderive.notation.meaning.names import located
from symderive.notation.meaning.reader import Reader
from symderive.notation.meaning.trees import prepared

_NOUNS = ("probability", "count")
_SIZE_NAMES = frozenset("nNmMpdDJKT")


class ScopeBuilder:
    """Collects declarations before the formulas are read, and narrows them as families ask."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.names, self.axes = reader, reader.names, reader.axes
        self.declarations: dict[str, Declaration] = {}
        self.narrowed: list[Declaration] = []
        self.facts: list[Basic] = []
        for written in self.names.written:
            with located(tree.Node(span=written.span), written.source):
                self._add(written)

    def _add(self, written: Written) -> None:
        if written.condition is not None:
            self.facts.append(
                self.reader.condition(self._prepared(written.condition, written)).body
            )
        elif written.name in self.names.declared:
            declared = self._declared(written, str(written.name))
            if self.declarations.setdefault(declared.name, declared) is not declared:
                self.narrowed.append(declared)

    def _prepared(self, node: tree.Node, written: Written) -> tree.Node:
        return prepared(node, self.names, written.source[slice(*written.span)], products=True)

    def _declared(self, written: Written, name: str) -> Declaration:
        reader = self.reader
        if written.structure and name not in self.names.ranks:
            raise self.names.reshape(name, 1 if written.structure == "simplex" else 2)
        axes = self.declaration(name).axes
        if written.axes and len(written.axes) != len(axes):
            raise InputError(
                f"{name} is declared with {len(written.axes)} indices and used with {len(axes)}.",
                "Make them agree.",
            )
        local: dict[str, Expr] = {}
        for own, axis in zip(written.axes, axes, strict=False):
            if own.name:
                self.axes.unify(self.axes.named(own.name), axis.size)
                local.setdefault(own.name, axis.index)
            if end := own.last or own.length:
                length = reader.scalar(self._prepared(end, written)) + (1 if own.last else 0)
                self.axes.unify(reader.as_size(length), axis.size)
        if written.structure in ("symmetric", "positive definite"):
            if len(axes) < 2:
                raise InputError(f"{name} needs two axes.", f"Write {name}[n,n].")
            self.axes.unify(axes[-2].size, axes[-1].size)

        def bound(node: tree.Node | None, otherwise: Expr) -> Expr:
            if node is None:
                return otherwise
            node = self._prepared(node, written)
            indices = {a.index.name for a in reader.free_axes(node)}
            with reader.binding(
                {n: at for n, at in local.items() if n in indices or is_index_name(n)}
            ):
                found = reader.value(node)
            if found.rank not in (0, len(axes)):
                raise InputError(f"A bound of {name} has another shape.", "Write the indices.")
            return reader.matrices.along(found, axes) if found.axes else found.body

        on_simplex = written.structure == "simplex"
        return Declaration(
            name,
            axes,
            bound(written.lower, sympy.S.Zero if on_simplex else -sympy.oo),
            bound(written.upper, sympy.S.One if on_simplex else sympy.oo),
            written.includes_lower,
            written.includes_upper,
            written.integer,
            written.structure,
            written.random,
        )

    def declaration(self, name: str) -> Declaration:
        axes = tuple(map(self.axes.fresh, self.reader.dimensions(name)))
        return self.declarations.get(name) or Declaration(name, axes)

    def _narrow(self, narrower: Declaration) -> None:
        self.declarations[narrower.name] = self._within(narrower)

    def _impose_support(self, found: Distributed) -> None:
        if narrower := constraint_on(found.target, support_of(found)):
            length, wanted = narrower.upper + 1, self.declarations[narrower.name].upper + 1
            # z in 0..2 says how many categories there are.
            if wanted.is_integer and length.is_Symbol and self.axes.is_open(length):
                self.axes.unify(wanted, length)
            self._narrow(narrower)

    def _refuse_mixed_supports(self, variables: Collection[str]) -> None:
        """One array has one support, so lines for parts of it must not imply more than they say."""
        partial: dict[str, list[Declaration]] = {}
        for found in self.reader.supports:
            if found.is_partial and (name := found.target.body.array.name) in variables:
                partial.setdefault(name, []).append(replace(support_of(found), name=name))
        for name, supports in partial.items():
            narrowed = {self._within(each) for each in supports}
            if narrowed != {self.declarations[name]} and (len(narrowed) > 1 or len(supports) == 1):
                raise InputError(
                    f"Only a part of {name} follows a family with a bounded support.",
                    f"Declare that support for all of {name} in `over`, or name the part apart.",
                )

    def _impose_constraint(
        self, value: Value, parameter: Parameter, variables: Collection[str]
    ) -> None:
        body, allowed = value.body, parameter.declaration
        is_cone = allowed.lower == 0 and allowed.upper is sympy.oo and not allowed.integer
        if is_cone or allowed.structure == "positive definite":
            scope = around(self.declarations.get, body)
            own = {axis.index for axis in value.axes}
            factors = sympy.Mul.make_args(body)
            body = sympy.Mul(*(f for f in factors if f.has(*own) or not is_positive(f, scope)))
            body = body.base if is_cone and body.is_Pow and body.exp == -1 else body
        is_one_element = any(at.is_number for at in getattr(body, "indices", ()))
        if not is_one_element and (narrower := constraint_on(value._replace(body=body), allowed)):
            if self.declarations[narrower.name].integer and body != value.body:
                # A switch may turn a rate off, as z does in Poisson(r z).
                narrower = replace(narrower, includes_lower=True)
            self._narrow(narrower)
        elif not value.axes:
            facts = [substitute(each, {allowed.symbol: body}) for each in allowed.bounds]
            if sympy.false in facts or (allowed.integer and body.is_number and not body.is_Integer):
                raise InputError(
                    f"This parameter cannot be {value.body}.",
                    f"It must be {'a ' * (parameter.constraint in _NOUNS)}{parameter.constraint}.",
                )
            if not any(s.is_integer or s.name in variables for s in body.free_symbols):
                self.facts += facts

    def finish(self, variables: Collection[str]) -> tuple[Scope, Naming]:
        """The scope, and what gives an expression its final sizes and indices."""
        variables = dict.fromkeys(variables)
        every = [*self.declarations, *sorted(self.reader.used.keys() - self.declarations.keys())]
        self.declarations = {name: self.declaration(name) for name in every}
        for narrower in self.narrowed:
            self._narrow(narrower)
        self._refuse_mixed_supports(variables)
        for found in self.reader.supports:
            self._impose_support(found)
        for found in self.reader.supports:
            for node, value, parameter in found.constrained:
                with located(node):
                    self._impose_constraint(value, parameter, variables)
        self._infer_sizes(variables)
        self.reader.refuse_ambiguous_powers()
        shapes = (
            [self.axes.find(a.size) for a in each.axes] for each in self.declarations.values()
        )
        oblong = [length for shape in shapes if len(set(shape)) > 1 for length in shape]
        final = self.axes.naming(set(every), oblong)
        finished = {name: self._finished(name, final) for name in every}
        scope = Scope(
            tuple(finished[name] for name in variables),
            tuple(finished[name] for name in every if name not in variables),
            tuple(dict.fromkeys(map(final, self.facts))),
        )
        for declared in scope:
            self._refuse_empty(declared, scope)
        return replace(scope, facts=_undecided(scope.facts)), final

    def _within(self, narrower: Declaration) -> Declaration:
        """The declaration of this name, with the support of `narrower` imposed on it."""
        declared = self.declarations[narrower.name]
        moved = {a.index: b.index for a, b in zip(narrower.axes, declared.axes, strict=False)}
        moved = {old: new for old, new in moved.items() if old.is_Symbol}
        scope = around(
            self.declarations.get, declared.lower, declared.upper, narrower.lower, narrower.upper
        )
        changes: dict[str, object] = {}
        for end, sign, tightest in (("lower", 1, sympy.Max), ("upper", -1, sympy.Min)):
            old, new = getattr(declared, end), substitute(getattr(narrower, end), moved)
            old, new = self.axes.resolved(old), self.axes.resolved(new)
            included = getattr(declared, f"includes_{end}"), getattr(narrower, f"includes_{end}")
            if old == new:
                changes[f"includes_{end}"] = all(included)
            elif old.is_infinite or (new.is_finite and is_nonnegative(sign * (new - old), scope)):
                changes |= {end: new, f"includes_{end}": included[1]}
            elif not new.is_infinite and not is_nonnegative(sign * (old - new), scope):
                changes[end] = tightest(old, new)
        return replace(
            declared,
            **changes,  # type: ignore[arg-type]
            integer=declared.integer or narrower.integer,
            structure=narrower.structure or declared.structure,
        )

    def _infer_sizes(self, variables: Collection[str]) -> None:
        """Sizes that show only in a sum's last limit, or in the range of an index variable."""
        reader, axes = self.reader, self.axes
        starts = {name for each in reader.limited for name in each.first.free_symbols}
        lengths: dict[Expr, set[Expr]] = {}
        for dimension, _, last in reader.limited:
            lengths.setdefault(axes.find(dimension), set()).add(last + 1)
        for dimension, found in lengths.items():
            length, named = found.pop(), axes.names_of(dimension)
            if found or not axes.is_open(dimension) or not length.is_Symbol or length in starts:
                continue
            if length.is_integer:
                axes.unify(length, dimension)
            elif length.name not in variables and (length.name in _SIZE_NAMES or not named):
                raise self.names.make_size(length.name)
        for dimension, array, by in reader.gathers:
            chooser = self.declarations.get(by)
            if chooser is None:
                continue
            length = chooser.upper + 1
            if by in variables and not chooser.integer:
                hint = f"Declare it as in {by} in 0..2, or give it a Categorical distribution."
                raise InputError(f"{by} indexes {array}, so it must be a whole number.", hint)
            if by not in variables:
                positions = Declaration(by, (), sympy.S.Zero, dimension - 1, True, True, True)
                self._narrow(positions)
            elif chooser.lower == 0 and length.is_integer and axes.is_open(dimension):
                if array in variables or not length.is_number:
                    axes.unify(length, dimension)

    def _finished(self, name: str, naming: Naming) -> Declaration:
        declared = self.declarations[name]
        axes, final = naming.over(declared.axes)
        lower, upper = final(declared.lower), final(declared.upper)
        declared = replace(
            declared,
            axes=axes,
            lower=lower,
            upper=upper,
            includes_lower=declared.includes_lower and not lower.is_infinite,
            includes_upper=declared.includes_upper and not upper.is_infinite,
            written=self.names.written_symbols.get(name),
        )
        return _on_integers(declared) if declared.integer else declared

    def _refuse_empty(self, declared: Declaration, scope: Scope) -> None:
        lower, upper = declared.lower, declared.upper
        if lower is sympy.oo or upper is -sympy.oo:
            empty = True
        elif lower.is_infinite or upper.is_infinite:
            empty = False
        else:
            related = around(scope.get, lower, upper)
            others = Scope((), tuple(each for each in related if each is not declared), scope.facts)
            empty = (is_positive if declared.integer else is_nonnegative)(lower - upper, others)
        circular = symbol(declared.name) in lower.free_symbols | upper.free_symbols
        if empty or circular:
            written = self.names.declared.get(declared.name)
            raise InputError(
                f"The support of {declared.name} is empty: it lies above {lower} and below {upper}."
                if empty
                else f"The bounds of {declared.name} mention {declared.name} itself.",
                "Correct the bounds, the lower one first.",
                written.span if written else None,
                written.source if written else None,
            )


def _on_integers(declared: Declaration) -> Declaration:
    """An integer's bounds made inclusive."""
    lower, upper = declared.lower, declared.upper
    if not lower.is_infinite and not declared.includes_lower:
        lower = sympy.floor(lower) + 1
    if not upper.is_infinite and not declared.includes_upper:
        upper = sympy.ceiling(upper) - 1
    return replace(
        declared,
        lower=sympy.ceiling(lower) if lower.is_number else lower,
        upper=sympy.floor(upper) if upper.is_number else upper,
        includes_lower=not lower.is_infinite,
        includes_upper=not upper.is_infinite,
    )


def _undecided(facts: tuple[Basic, ...]) -> tuple[Basic, ...]:
    if sympy.false in facts:
        raise InputError("One of the conditions can never hold.", "Correct it.")
    return tuple(each for fact in facts for each in sympy.And.make_args(fact) if each != sympy.true)
