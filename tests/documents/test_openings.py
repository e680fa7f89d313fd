import pytest

import symderive as sd


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (r"$$(u + 3)^2 = u^2 + 9$$", "refuted"),
        (r"$$\sqrt{p + q} = \sqrt{p} + \sqrt{q}$$", "refuted"),
        (r"$$e^{s + t} = e^s + e^t$$", "refuted"),
        (r"Solve $$(u + 3)^2 = u^2 + 9$$", "given"),
        (r"Suppose that $$(p + q)^2 = p^2 + q^2$$", "given"),
        (r"$$u^2 + v^2 = 4$$", "given"),
        (r"$$u^2 - u = 3u - 3$$", "given"),
    ],
)
def test_a_lone_equation_is_a_claim_only_if_it_opens_a_bracket(tmp_path, line, status):
    (page := tmp_path / "page.md").write_text(line)
    assert [step.status for step in sd.check_document(page).steps] == [status]
