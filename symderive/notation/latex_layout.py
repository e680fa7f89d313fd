"""Tell the LaTeX that carries meaning from the LaTeX that only lays a formula out."""

from __future__ import annotations

from itertools import pairwise, takewhile

from symderive.notation.latex_words import is_operator_word
from symderive.notation.spellings import PRODUCT_OPERATORS, TERM_SIGNS
from symderive.notation.tokens import Space, Token

_LOOSE = TERM_SIGNS | {"sign", ",", "&", "row", "mid", "connective", "text", "begin"}
_INCOMPLETE = PRODUCT_OPERATORS | {"/", "reduction", "integral", "∂", "∇", "^", "_", "'"}
_LONGEST_ROW = 200
_MATRIX_FENCES = {"vmatrix": "|", "Vmatrix": "‖"}


def braces_matter(tokens: list[Token], opening: int, following: str) -> bool:
    """Whether the braces from `opening` to the last token may stay as a group.

    They print as nothing, so `a {- b}` is a difference. But in `{a + b}^2` and `\\log{a + b}`
    they can only have been meant as brackets.
    """
    inside = [token for token in tokens[opening + 1 : -1] if token.kind]
    depth, kinds = 0, set()
    for token in inside:
        depth -= token.kind == "close"
        if depth < 0:
            return False
        if not depth:
            kinds.add(token.kind)
        depth += token.kind == "open"
    if depth or not inside or is_operator_word(inside[-1].text):
        return False
    before = tokens[opening - 1] if opening else Token("", "", 0, 0)
    if kinds & {"over", "choose"} or before.kind == "/" or is_operator_word(before.text):
        return True
    if inside[0].kind in _INCOMPLETE or inside[-1].kind in _INCOMPLETE or inside[0].text == "d":
        return False
    return following in ("^", "_", "'") or not kinds & _LOOSE


def _settle_invisible_brackets(tokens: list[Token]) -> None:
    """Keep `\\left.` before an evaluation bar. Elsewhere it only lets a bracket span rows."""
    lefts: list[Token] = []
    for position, token in enumerate(tokens):
        if token.style == "left" and token.kind == "open":
            lefts.append(token)
        elif token.style == "right" and token.kind == "close" and lefts:
            left = lefts.pop()
            has_limits = any(
                after.kind in ("_", "^") for after in tokens[position + 1 : position + 2]
            )
            if (left.text, token.text) == (".", "|") and has_limits:
                continue
            for dot, other in ((left, token), (token, left)):
                if dot.text == ".":
                    dot.kind = ""
                    other.kind = {"|": "mid", "‖": "‖"}.get(other.text, other.kind)


def _is_system(first_row: list[Token]) -> bool:
    """Whether a row of cases is an equation, rather than a value and its condition."""
    kinds = [token.kind for token in first_row if token.kind in ("&", ",", "text", "sign")]
    is_aligned = any((a.kind, b.kind) == ("&", "sign") for a, b in pairwise(first_row))
    return kinds[:1] == ["sign"] or is_aligned


def _grid_kind(environment: str, before: Token | None, following: list[Token]) -> str:
    """Whether an environment is a "matrix", "cases", or "" for mere rows of statements."""
    if environment.endswith("matrix"):
        return "matrix"
    if environment.endswith("cases"):
        first_row = list(takewhile(lambda token: token.kind != "row", following))
        return "" if (not before or before.kind != "sign") and _is_system(first_row) else "cases"
    return "matrix" if environment and before and before.opens("(", "[", "|") else ""


def _settle_environments(tokens: list[Token]) -> list[Token]:
    """Grids become brackets around cells. In other environments `&` and `\\\\` become space."""
    result: list[Token] = []
    grids: list[str] = []
    space, after_ampersand = Space.NONE, False
    for position, token in enumerate(tokens):
        in_grid = bool(grids and grids[-1])
        if token.kind == "begin":
            has_brace = bool(result) and result[-1].opens(r"\{")
            if has_brace:
                token.start, token.text = result.pop().start, "cases"
            following = tokens[position : position + _LONGEST_ROW]
            kind = _grid_kind(token.text, result[-1] if result else None, following)
            grids.append(kind)
            if kind:
                fence = _MATRIX_FENCES.get(token.text, "")
                token.kind, token.text, token.style = "open", kind, fence
            else:
                token.kind, token.space = "", Space.ROW if has_brace else token.space
        elif token.kind == "end":
            token.kind = "close" if grids and grids.pop() else ""
        elif token.kind == "row" and not in_grid:
            token.kind, space, after_ampersand = "", Space.ROW, False
        elif token.kind == "&" and not in_grid:
            token.kind, space, after_ampersand = "", max(space, Space.GAP), True
        space = max(space, token.space)
        if token.kind:
            token.space, token.after_ampersand = space, after_ampersand
            space, after_ampersand = Space.NONE, False
            result.append(token)
    return result


def _join_words(tokens: list[Token]) -> list[Token]:
    result: list[Token] = []
    for token in tokens:
        last = result[-1] if result else token
        if last.text == "arg" and token.text in ("max", "min"):
            last.text, last.end = f"arg{token.text}", token.end
        elif result and (last.text, token.text) in ((":", "="), ("⊥", "⊥")):
            last.kind, last.text, last.end = "sign", ":=" if last.text == ":" else "⊥", token.end
        elif last.text != "const" or token.kind != ".":
            result.append(token)
    return result


def tidy(tokens: list[Token]) -> list[Token]:
    """The tokens that carry meaning. Those whose kind is empty pass their space on, and go."""
    _settle_invisible_brackets(tokens)
    return _join_words(_settle_environments(tokens))
