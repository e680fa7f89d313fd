import pytest

from symderive.core.errors import InputError
from symderive.core.files import read_text, replacing


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "a.txt"
    path.write_bytes("σ\r\nμ\r\n".encode(encoding))
    assert read_text(path) == "σ\nμ\n"


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.md: No such file"):
        read_text(tmp_path / "absent.md")


def test_a_failed_write_loses_nothing(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(KeyError), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyError
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
