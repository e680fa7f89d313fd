import pytest

import symderive as sd

FORMULA = sd.Formula("sum_i(a[site[i]] dose[i] gain[i])", over="a[j]")
CLEAN = "site,dose,gain\nnorth,1.5,2\nsouth,1200.25,-3\n"


def bound(tmp_path, content, name="data.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return FORMULA.given(path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", "\n\n,,\n"),
        "Trial results,,\n\n" + CLEAN,
        "Trial results\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("site,dose,gain", "Site, DOSE ,Gain"),
        CLEAN.replace("1200.25", '"1,200.25"').replace("-3", "−3"),
        "site;dose;gain\nnorth;1,5;2\nsouth;1.200,25;-3\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    formula = bound(tmp_path, content)
    assert formula.labels == {"a": ("north", "south")}
    assert formula(a=[1, 10]) == 3 - 36007.5


@pytest.mark.parametrize(
    "content",
    [
        '{"site": ["north", "south"], "dose": ["1.5", "4"], "Gain": [2, -3], "note": "x"}',
        '[{"site": "north", "dose": 1.5, "gain": 2}, {"site": "south", "dose": 4, "gain": -3}]',
    ],
)
def test_json_holds_columns_or_rows(tmp_path, content):
    assert bound(tmp_path, content.encode("utf-8-sig"), "data.json")(a=[1, 10]) == 3 - 120


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("d.csv", "site;dose;gain\nnorth;1,234;2\n", r"d\.csv:2: 1,234 .* could be 1\.234 or 1234"),
        ("d.csv", CLEAN.replace("-3", ""), r"d\.csv:3: Column gain has a missing value"),
        ("d.csv", CLEAN.replace("-3", "3 kg"), r"d\.csv:3: '3 kg' in column gain is not a number"),
        ("d.csv", CLEAN.replace("1.5", "1,5"), r"d\.csv:2: This row has 4 cells"),
        ("d.csv", CLEAN + "Total,1201.75,-1\n", r"d\.csv:4: .* summary"),
        ("d.csv", "site;dose;gain\nnorth;1.234;2\n", r"could be 1\.234 or 1234"),
        ("d.csv", CLEAN + "North,1,1\n", r"d\.csv:4: .* both 'north' and 'North'"),
        ("d.csv", "p,q\n1,2\n", "No row names a column"),
        ("d.csv", "", "empty"),
        ("d.csv", "dose,Gain,GAIN\n1,2,3\n", "could each be gain"),
        ("d.json", '{"dose": [1,]}', "not valid JSON"),
        ("d.json", '{"dose": [1], "dose": [2]}', "occurs twice"),
        ("d.xlsx", "PK", "Save the table as CSV"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(tmp_path, name, content, cause):
    with pytest.raises(sd.InputError, match=cause):
        bound(tmp_path, content, name)
