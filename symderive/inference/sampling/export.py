"""A model's Gibbs sampler, as a Python module that needs nothing of ours."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy
from sympy import Add, Basic, Expr, KroneckerDelta, oo

from symderive.calculus.graph import Graph
from symderive.calculus.lowering import lower_all
from symderive.calculus.program import Program
from symderive.codegen.targets import python
from symderive.codegen.targets.dialects import NUMPY
from symderive.codegen.targets.signature import Signature
from symderive.core.arrays import substitute
from symderive.core.contractions import symbols_in
from symderive.core.errors import Unsupported
from symderive.core.printing import to_text
from symderive.core.problem import Joint
from symderive.core.scope import Declaration, Scope
from symderive.derive.conditionals import Conditional
from symderive.inference.sampling.coordinates import wall
from symderive.inference.sampling.export_parts import DRAWS, DRIVER, HELPERS
from symderive.inference.sampling.gibbs import draw_of, usable
from symderive.inference.sampling.propriety import refuse_improper
from symderive.inference.sampling.scheme import Draw
from symderive.inference.transforms import in_order_of_bounds, whole, with_values

_ABOUT = """A Gibbs sampler, derived by symderive.

Call sample(data, draws=1000, seed=1), where data holds a value for each name in NEEDED.
Indices count from 0. Run several seeds, and compare the chains before you trust them.
"""


def gibbs_source(joint: Joint) -> str:
    """The source of a NumPy module whose ``sample`` function runs the derived Gibbs sampler."""
    refuse_improper(joint)
    return _Module(joint).text()


def _comment(text: str) -> list[str]:
    return [
        f"# {line}" for line in "".join(c if c.isprintable() else "\n" for c in text).split("\n")
    ]


def _middle(variable: Declaration) -> Expr:
    """A typical element inside the support."""
    lower, upper = variable.lower, variable.upper
    if variable.structure == "simplex":
        return sympy.S.One / variable.axes[-1].size
    if variable.structure:
        return KroneckerDelta(*(axis.index for axis in variable.axes[-2:]))
    if lower == -oo:
        return sympy.S.Zero if upper == oo else upper - 1
    if upper == oo:
        return lower + 1
    if variable.integer and variable.axes:
        # Labels start spread over their values, so that no class starts empty.
        return lower + sympy.Mod(variable.axes[0].index, upper - lower + 1)
    return sympy.floor((lower + upper) / 2) if variable.integer else (lower + upper) / 2


class _Module:
    def __init__(self, joint: Joint) -> None:
        self.joint = joint
        self._names = Signature(Graph(), ())
        self._updates: list[str] = []
        self._formulas: list[str] = []
        self._needed: dict[str, None] = {}

    def _call(self, title: str, formulas: Sequence[Basic], scope: Scope, **locally: str) -> str:
        """Define a function of what the formulas use, and give the text of a call to it."""
        used = {each.name for formula in formulas for each in symbols_in(formula)}
        scope = scope.holding(set(scope.names) - used)
        first, *_ = lowered = lower_all(tuple(formulas), scope)
        with first.lock:
            results = (replace(each.value, name=f"out{at}") for at, each in enumerate(lowered))
            signature = Signature(first.graph, (*first.variables, *first.parameters))
            name = self._names.unused(title)
            program = Program(first.graph, first.variables, tuple(results))
            self._formulas.append(python.function(name, program, signature, NUMPY))
        wanted = [each.name for each in signature.arrays] + [
            each.attr for each in signature.loose_sizes
        ]
        self._needed |= dict.fromkeys(each for each in wanted if each not in locally)
        return f"{name}({', '.join(locally.get(each, f'known[{each!r}]') for each in wanted)})"

    def _exact(self, draw: Draw, found: Conditional) -> Iterator[str]:
        assert found.row is not None
        variable, scope = draw.variable, self.joint.scope
        names = (
            ["log_weights", "first"]
            if draw.family == "Enumerated"
            else [each.name for each in found.row.parameters]
        )
        arguments, spelled = dict(zip(names, draw.arguments, strict=True)), DRAWS[draw.family]
        if arguments.get("shift", 0) == 0:
            arguments.pop("shift", None)
        else:
            spelled = f"shift + {spelled}"
        title, listed = f"parameters of {variable.name}", ", ".join(arguments)
        if not draw.independent:
            sites = [Declaration(f"site {axis.index}", integer=True) for axis in draw.plate]
            places = {axis.index: site.symbol for axis, site in zip(draw.plate, sites, strict=True)}
            formulas = [substitute(each, places) for each in arguments.values()]
            scope = replace(scope, parameters=(*scope.parameters, *sites))
            local = {site.name: f"at[{at}]" for at, site in enumerate(sites)}
            yield f"value = known[{variable.name!r}] = known[{variable.name!r}].copy()"
            yield f"for at in np.ndindex(value.shape[:{len(sites)}]):"
            yield f"    {listed} = {self._call(title, formulas, scope, **local)}"
            yield f"    value[at] = {spelled}"
            yield "return value"
            return
        formulas = [draw.at_each_site(each) for each in arguments.values()]
        yield f"{listed} = {self._call(title, formulas, scope)}"
        along = [variable.axes.index(axis) for axis in draw.plate]
        if along != list(range(len(along))):
            spelled = f"np.moveaxis({spelled}, {list(range(len(along)))}, {along})"
        if draw.backward is not None:
            yield f"drawn = {spelled}"
            back, local = [draw.at_each_site(draw.backward)], {variable.name: "drawn"}
            spelled = self._call(f"{variable.name} from drawn", back, draw.loosened(scope), **local)
        yield f"return {spelled}"

    def _sliced(self, variable: Declaration) -> Iterator[str]:
        joint, name = self.joint, variable.name
        if variable.structure:
            raise Unsupported(
                f"The conditional of {name} has no named family, and its elements cannot be "
                "updated one at a time. Use .sample(), which moves them together."
            )
        terms = [
            each for each in Add.make_args(joint.log.expr) if variable.symbol in symbols_in(each)
        ]
        yield from _comment(f"{name} has no exact draw here. Up to a constant, its log density is")
        yield from _comment(to_text(Add(*terms), joint.scope))
        for each in joint.scope:
            terms += [
                wall(bound, each) for bound in each.bounds if variable.symbol in symbols_in(bound)
            ]
        terms += [
            wall(fact, Declaration(""))
            for fact in joint.scope.facts
            if variable.symbol in symbols_in(fact)
        ]
        loose = Scope(
            tuple(Declaration(each.name, each.axes) for each in joint.scope.variables),
            tuple(Declaration(each.name, each.axes) for each in joint.scope.parameters),
        )
        call = self._call(f"log density of {name}", [Add(*terms)], loose, **{name: "value"})
        option = ", whole=True" * variable.integer
        yield f"return slice_update(rng, lambda value: {call}, known[{name!r}]{option})"

    def _update(self, variable: Declaration) -> str:
        found = usable(self.joint, variable, DRAWS)
        draw = found and draw_of(self.joint, variable, found)
        leading = draw and (draw.independent or variable.axes[: len(draw.plate)] == draw.plate)
        if found and draw and leading:
            lead = "" if " ~ " in str(found) else f"{variable.name} ~ "
            lines = [*_comment(lead + str(found)), *self._exact(draw, found)]
        else:
            lines = [*self._sliced(variable)]
        name = self._names.unused(f"update {variable.name}")
        self._updates.append(
            f"def {name}(rng, known):\n" + textwrap.indent("\n".join(lines), "    ")
        )
        return f"    {variable.name!r}: {name},\n"

    def _start(self) -> Iterator[str]:
        middles: dict[Declaration, Expr] = {}
        for each in in_order_of_bounds(self.joint.scope.variables):
            middles[each] = with_values(_middle(each), middles)
            call = self._call(
                f"start of {each.name}", [whole(middles[each], each.axes)], self.joint.scope
            )
            yield f"known[{each.name!r}] = np.array({call}{', dtype=int' * each.integer})"

    def _sizes(self) -> Iterator[str]:
        """The sizes that the data's shapes and indices give. The rest of `_needed` is passed."""
        arrays = [each for each in self.joint.scope.parameters if each.name in self._needed]
        for each in arrays:
            for at, axis in enumerate(each.axes):
                if axis.size.is_Symbol and axis.size.name in self._needed:
                    del self._needed[axis.size.name]
                    yield f"known[{axis.size.name!r}] = known[{each.name!r}].shape[{at}]"
        for each in arrays:
            size = each.upper + 1
            if each.integer and each.axes and size.is_Symbol and size.name in self._needed:
                del self._needed[size.name]
                yield f"known.setdefault({size.name!r}, known[{each.name!r}].max() + 1)"

    def text(self) -> str:
        joint = self.joint
        order = sorted(joint.scope.variables, key=lambda each: each.integer)
        updates = "".join(map(self._update, order))
        start, used = list(self._start()), list(self._needed)
        sizes = list(self._sizes())
        needed = [name for name in self._needed if name not in joint.scope.names]
        bound = {size.name: length for size, length in joint.data.sizes.items()}
        bound |= {name: value.item() for name, value in joint.data.values.items() if not value.ndim}
        defaults = {name: bound[name] for name in used if name in bound}
        tables = f"NEEDED = {needed!r}\nDEFAULTS = {defaults!r}\nUPDATES = {{\n{updates}}}"
        driver = DRIVER.format(sizes="\n    ".join(sizes), start="\n    ".join(start))
        written = "\n".join(self._updates)
        helpers = [
            text for name, text in HELPERS.items() if re.search(rf"(?<![.\w]){name}\(", written)
        ]
        dialect = replace(NUMPY, imports={**NUMPY.imports, "stats": "from scipy import stats"})
        parts = [
            *self._updates,
            tables,
            driver.replace("\n    \n", "\n"),
            *helpers,
            *self._formulas,
        ]
        return python.module(dialect, parts, _ABOUT)
