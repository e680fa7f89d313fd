"""Which matrices are positive definite, and which quadratic forms are never negative.

Sound but incomplete. A product is a square when its indices fall into two mirror halves, joined
only by definite matrices and by weights that are not negative.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import sympy
from sympy import Add, Basic, Expr, KroneckerDelta, Mul, S, Symbol

from symderive.core.arrays import Det, Element, Indicator, InverseEntry, Tabulated, Total
from symderive.core.contractions import (
    Contraction,
    flattened,
    is_finite_sum,
    is_index,
    split,
    symbols_in,
    unguarded,
)
from symderive.core.errors import Divergent
from symderive.core.matrices import scale_and_rest, weighted_terms, written_part
from symderive.core.naming import Naming, with_private_indices
from symderive.core.printing import to_text
from symderive.core.scope import Scope
from symderive.core.signs import declaration_of, is_nonnegative, is_positive

Mirror = dict[Symbol, Symbol]
_MOST_INDICES = 6


def when_definite(matrix: Tabulated, scope: Scope, name: str) -> Basic:
    """The condition for `matrix`, which is symmetric, to be positive definite."""
    if matrix.body != 0 and is_semidefinite(matrix, scope):
        return sympy.true if _has_definite_term(matrix, scope) else when_invertible(matrix, scope)
    written, rest = written_part(matrix)
    if written is not None and (rest.body == 0 or is_semidefinite(rest, scope)):
        square = written.tomatrix()
        minors = (square[:size, :size].det().factor() for size in range(1, square.rows + 1))
        if all(is_positive(minor, scope) for minor in minors):
            return sympy.true
    if is_semidefinite(Tabulated(-matrix.body, *matrix.axes), scope):
        raise Divergent(
            f"The integral over {name} diverges: {to_text(matrix, scope)} is not definite.",
            f"{name} -> oo",
        )
    return sympy.Q.positive_definite(matrix)


def when_invertible(matrix: Tabulated, scope: Scope) -> Basic:
    """The condition for a semidefinite matrix to be definite."""
    scale, rest = scale_and_rest(matrix)
    return sympy.Gt(Det(rest if is_positive(scale, scope) else matrix), 0)


def is_definite(matrix: Tabulated, scope: Scope) -> bool:
    return is_semidefinite(matrix, scope) and _has_definite_term(matrix, scope)


def is_semidefinite(matrix: Tabulated, scope: Scope) -> bool:
    matrix = with_private_indices(matrix)
    row, column = matrix.bound
    return all(_is_square(term, {row: column}, scope) for term in _terms(matrix))


def _terms(matrix: Tabulated) -> Iterator[Contraction]:
    body = Add(*map(unguarded, Add.make_args(matrix.body)))
    return (flattened(pair) for pair in weighted_terms(body, matrix.bound))


def _has_definite_term(matrix: Tabulated, scope: Scope) -> bool:
    total = S.Zero
    for term in _terms(matrix):
        links, weights = sympy.sift(
            term.factors, lambda factor: _is_link(factor, matrix.bound, scope), binary=True
        )
        total += Mul(term.number, *weights) if len(links) == 1 and not term.limits else 0
    # In a chain, the first position has its prior and each later one has its transition.
    for start in total.atoms(KroneckerDelta):
        at = sum(start.args)
        if 0 in start.args and is_index(at) and total.has(later := Indicator(at >= 1)):
            cases = ({start: S(first), later: S(1 - first)} for first in (0, 1))
            return all(is_positive(total.xreplace(case), scope) for case in cases)
    return is_positive(total, scope)


def _is_link(factor: Expr, pair: Sequence[Symbol], scope: Scope) -> bool:
    """Whether it is the entry of a definite matrix at these two indices."""
    if isinstance(factor, KroneckerDelta):
        return set(factor.args) == set(pair)
    if not isinstance(factor, Element | InverseEntry) or set(factor.indices[-2:]) != set(pair):
        return False
    if split(factor.args[:-2], pair)[1]:
        return False
    if isinstance(factor, InverseEntry):
        # A semidefinite matrix that has an inverse is definite.
        return is_semidefinite(factor.matrix, scope)
    declared = declaration_of(factor, scope)
    return bool(declared and declared.structure == "positive definite")


def _mirrors(term: Contraction, given: Mirror) -> Iterator[Mirror]:
    """Each way to pair some bound indices, as a left one and a right one of the same range."""
    if not term.limits:
        yield given
        return
    own, *rest = term.limits
    yield from _mirrors(term._replace(limits=tuple(rest)), given)
    for other in rest:
        if other[1:] == own[1:]:
            left = term._replace(limits=tuple(each for each in rest if each is not other))
            yield from _mirrors(left, given | {own.index: other.index})
            yield from _mirrors(left, given | {other.index: own.index})


def _is_square(term: Contraction, given: Mirror, scope: Scope) -> bool:
    if len(term.limits) > _MOST_INDICES:
        return False
    return any(_is_mirrored(term, mirror, scope) for mirror in _mirrors(term, given))


def _is_mirrored(term: Contraction, mirror: Mirror, scope: Scope) -> bool:
    left, right, weights, linked = list[Expr](), list[Expr](), [term.number], set()
    for factor in term.factors:
        on_left, on_right = (symbols_in(factor) & set(side) for side in (mirror, mirror.values()))
        if on_left and on_right:
            own = min(on_left, key=str)
            if own in linked or not _is_link(factor, (own, mirror[own]), scope):
                return False
            linked.add(own)
        else:
            (left if on_left else right if on_right else weights).append(factor)
    named = Naming(scope)
    reflected, others = Counter(named(f.xreplace(mirror)) for f in left), Counter(map(named, right))
    # Beside delta(a, b), a factor in a alone is a weight on the diagonal.
    diagonal = {s for f in term.factors if isinstance(f, KroneckerDelta) for s in f.args}
    spare = [*(reflected - others).elements(), *(others - reflected).elements()]
    paired = {*mirror, *mirror.values()}
    if any(not symbols_in(each) & paired <= diagonal & paired for each in spare):
        return False
    on_diagonal = all(KroneckerDelta(a, b) in term.factors for a, b in mirror.items())
    return (on_diagonal or not spare) and is_nonnegative(Mul(*weights, *spare), scope)


def is_square(term: Contraction, scope: Scope) -> bool:
    """Whether a product under sums is never negative."""
    return _is_square(term, {}, scope)


def is_square_sum(form: Total, scope: Scope) -> bool:
    """Whether a nested sum is never negative because it is a form such as r' A r."""
    nested = is_finite_sum(form) and form.body.has(Total)
    return nested and is_square(flattened([form]), scope)
