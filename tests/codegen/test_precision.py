import json

import symderive as sd
from symderive.codegen.precision import precision_audit
from symderive.core.printing import to_text


def test_stable_code_loses_nothing():
    found = precision_audit(sd.Formula("log(1 + exp(x))", over="x").problem, [40])
    assert found.digits_lost < 1
    assert found.culprit is None


def test_the_cancelling_subexpression_is_found():
    formula = sd.Formula("y^2 + sin((x + 1)^2 - x^2 - 2x)", over="x, y")
    found = precision_audit(formula.problem, [1e7 + 0.1, 2])
    assert 10 < found.losses["value"].digits < 15
    assert found.culprit.is_Add
    assert "sin" not in to_text(found.culprit) and "y" not in to_text(found.culprit)
    assert "lost in" in str(found)
    assert json.loads(json.dumps(found.to_dict()))["value"]["culprit"] == to_text(found.culprit)


def test_the_row_at_fault_is_named():
    formula = sd.Formula("sum_i((x[i] + b)^2 - x[i]^2 - 2 x[i] b)", over="b")
    found = precision_audit(formula.given(x=[1, 2e7 + 0.1, 3]).problem, [0.3])
    assert "x[1]" in to_text(found.culprit)
