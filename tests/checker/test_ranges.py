import symderive as sd


def test_a_set_on_one_side_is_a_stated_assumption():
    verdict = sd.check(r"\int_S p(x) dx = 1")
    assert verdict.status == "confirmed"
    assert "S is the whole range" in verdict.assumed
