"""Every example in the README, the manual and the docstrings runs and prints what it shows."""

import doctest
import importlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
DOCUMENTED = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "symderive").rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """Examples may write files, so they run beside a copy of the examples folder."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_examples(page, clone):
    text = "\n".join(blocks(page, "python"))
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    result = doctest.DocTestRunner(optionflags=FLAGS).run(test)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("page", pages_with("console"))
def test_console_examples(page, clone):
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ symderive (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            run = subprocess.run(
                [sys.executable, "-m", "symderive", *shlex.split(command)],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                check=False,
            )
            assert doctest.OutputChecker().check_output(shown, run.stdout, FLAGS), run.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [each for each in targets if not (page.parent / each).exists()] == []


@pytest.mark.parametrize("module", DOCUMENTED)
def test_docstring_examples(module, clone):
    result = doctest.testmod(importlib.import_module(module), optionflags=FLAGS)
    assert result.attempted and not result.failed
