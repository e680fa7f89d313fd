"""A failing point, written out for a reader."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from symderive.checker.comparison import Finding
from symderive.checker.verdict import Witness
from symderive.reference.balls import Diverges, NoValue, Value, shown
from symderive.reference.points import Point
from symderive.reference.randomness import describe_function, source_of


def is_shown(name: str) -> bool:
    """Whether a name is the author's, and not one that we made."""
    return "#" not in name and not name.startswith("the constant")


def _nested(items: Mapping[tuple[int, ...], Value]) -> str:
    """A whole array as nested lists, or else the elements that were needed."""
    if () in items and len(items) == 1:
        return shown(items[()])
    rows: defaultdict[int, dict] = defaultdict(dict)
    for indices, value in sorted(items.items()):
        rows[indices[0] if indices else 0][indices[1:]] = value
    if list(rows) == list(range(1, len(rows) + 1)):
        return f"[{', '.join(map(_nested, rows.values()))}]"
    return "{" + ", ".join(f"{at}: {_nested(row)}" for at, row in rows.items()) + "}"


def _values(point: Point) -> dict[str, str]:
    model = point.model
    tables: defaultdict[str, defaultdict[int, dict]] = defaultdict(lambda: defaultdict(dict))
    for (name, indices, outcome), value in point.values.items():
        if is_shown(name):
            tables[name][outcome][indices] = value
    found = {}
    for name, outcomes in sorted(tables.items()):
        found[name] = " or ".join(_nested(items) for _, items in sorted(outcomes.items()))
        weights = (
            source_of(point, name, next(iter(outcomes[max(outcomes)])))[1] if max(outcomes) else ()
        )
        if len(weights) == len(outcomes):
            found[name] += f" (with probabilities {', '.join(map(shown, weights))})"
    for part in model.parts:
        if part.op in ("unknown", "inverse") and part.data[0] in found:
            del found[name := part.data[0]]
            count = len(part.args)
            formals = f"({', '.join('stu'[count == 1 :][:count])})" if 0 < count <= 3 else ""
            found[name.partition("(")[0] + formals] = describe_function(point, name, count)
        elif part.op == "density":
            found[part.data[0]] = "a mixture of Normal densities"
    return found


def _side(value: Value | NoValue, digits: int) -> str:
    if isinstance(value, Diverges):
        return {1: "∞", -1: "-∞", 0: "not finite"}[value.sign]
    return "not real" if isinstance(value, NoValue) else shown(value, digits)


def witness(point: Point, finding: Finding) -> Witness:
    point = finding.at or point
    digits = next((d for d in (6, 12, 30) if _side(finding.left, d) != _side(finding.right, d)), 6)
    values, left, right = _values(point), _side(finding.left, digits), _side(finding.right, digits)
    if finding.other is not None:
        other, *there = finding.other
        moved = _values(other)
        values = {
            n: v if moved.get(n, v) == v else f"{v} and {moved[n]}" for n, v in values.items()
        }
        left, right = (
            f"{a} and {shown(b, digits)}" for a, b in zip((left, right), there, strict=True)
        )
    return Witness(values, left, right)
