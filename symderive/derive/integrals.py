"""One integral or sum: by rule where one applies, by SymPy at last, and else left standing."""

from __future__ import annotations

import sympy
from sympy import Add, And, Basic, Expr, Mul, S

from symderive.core.arrays import substitute
from symderive.core.errors import Divergent
from symderive.core.rational import size
from symderive.core.scope import Declaration, Scope
from symderive.core.signs import is_nonnegative
from symderive.derive.conditions import almost_everywhere
from symderive.derive.integration import known, splitting, substitution, weights
from symderive.derive.integration.ends import convergence, is_needed
from symderive.derive.integration.fractions import by_partial_fractions
from symderive.derive.integration.last_resort import by_sympy
from symderive.derive.integration.task import Integrated, Rule, Task
from symderive.derive.kernels import free_and_varying
from symderive.derive.matching import by_family

RULES: tuple[Rule, ...] = (
    by_family,
    known.term_by_term,
    splitting.at_kinks,
    weights.by_parts,
    known.by_faulhaber,
    known.less_its_head,
    known.by_table,
    weights.by_known_expectation,
    by_partial_fractions,
    splitting.by_terms,
    weights.under_the_integral,
    substitution.by_substitution,
    substitution.by_inner_function,
    splitting.about_the_centre,
)

_DEEPEST = 12
# The search ends once the tasks that it has failed on add up to this size.
_MOST_WASTE = 500


class _Search:
    """Applies the rules to a task and to all that it is reduced to."""

    def __init__(self) -> None:
        self.found: dict[Task, Integrated | None] = {}
        self.waste = 0

    def solve(self, task: Task) -> Integrated | None:
        if task.integrand == 0:
            return Integrated(S.Zero)
        if task not in self.found and task.depth <= _DEEPEST and self.waste < _MOST_WASTE:
            self.found[task] = None
            self.found[task] = self._best(task)
            self.waste += 10 + size(task.stated) if self.found[task] is None else 0
        return self.found.get(task)

    def _best(self, task: Task) -> Integrated | None:
        """The first answer that asks no more than convergence does, or else the first of all."""
        first = None
        for rule in RULES:
            result = rule(task, self.solve)
            if result is not None and not needless(result.conditions, task):
                return result
            first = first or result
        return first


def needless(conditions: Basic, task: Task) -> list[Basic]:
    """The conditions that a closed form asks for, but that convergence is not shown to need."""
    parts = And.make_args(almost_everywhere(conditions, task.scope))
    return [
        part
        for part in parts
        if part is not S.true and not _is_generic(part, task) and not is_needed(part, task)
    ]


def _is_generic(condition: Basic, task: Task) -> bool:
    return isinstance(condition, sympy.Ne) and not mentions_variables(condition, task.scope)


def mentions_variables(expr: Basic, scope: Scope) -> bool:
    return any(each.symbol in expr.free_symbols for each in scope.variables)


def closed_form(task: Task) -> Integrated | None:
    """The value by our own rules. Raises `Divergent`.

    Where a condition on the other variables fails, the integral is infinite.
    """
    if task.integrand == 0:
        return task.result("The integrand vanishes", S.Zero)
    search = _Search()
    found = by_family(task)
    if found is None or found.conditions is not S.true:
        convergence(task)
        found = search.solve(task)
    if found is None or found.conditions is S.true:
        return found
    for part in needless(found.conditions, task):
        if mentions_variables(part, task.scope):
            return _with_exception(found, part, task)
    return found._replace(conditions=almost_everywhere(found.conditions, task.scope))


def _with_exception(found: Integrated, condition: Basic, task: Task) -> Integrated | None:
    """Give its own case to the one value of a whole variable at which a closed form fails."""
    name, value = condition.args
    exception = sympy.Eq(name, value, evaluate=False)
    if condition != found.conditions or not (name.is_Symbol and value.is_Integer):
        return None
    if not isinstance(condition, sympy.Ne) and not is_nonnegative(
        condition.gts - condition.lts, task.scope
    ):
        return None
    integrand, lower, upper = (
        substitute(e, {name: value}) for e in (task.integrand, task.lower, task.upper)
    )
    try:
        special = closed_form(task.of(integrand, lower=lower, upper=upper))
    except Divergent:
        return None
    if special is None or special.conditions is not S.true:
        return None
    cases = sympy.Piecewise((special.value, exception), (found.value, True))
    return task.result("Gather the cases", cases, S.true, (*found.steps, *special.steps))


def left_standing(task: Task, ask_sympy: bool = True) -> Integrated:
    """For a task that no rule closes: SymPy's answer, or the integral itself."""
    converges = convergence(task)
    conditions = S.true if converges is None else almost_everywhere(converges, task.scope)
    if ask_sympy and (found := by_sympy(task, conditions, converges is not None)):
        return found
    constant, varying = task.expander.split(task.integrand, Mul)
    exponents = [each for each in varying if isinstance(each, sympy.exp)]
    free, inner = free_and_varying(Add(*(each.args[0] for each in exponents)), task.expander)
    core = Mul(sympy.exp(inner), *(each for each in varying if each not in exponents))
    value = constant * sympy.exp(free) * task.over(core)
    reason = f"No closed form was found; take out what does not depend on {task.x}"
    return Integrated(value, conditions, (task.step(reason, value, conditions),))


def integral(integrand: Expr, support: Declaration, scope: Scope) -> Integrated:
    """The integral or the sum over `support`, where `scope` declares the other names."""
    task = Task(integrand, support, scope)
    return closed_form(task) or left_standing(task)
