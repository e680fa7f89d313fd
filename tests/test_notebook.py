"""The statistician's tutorial runs in a real kernel, and its results are right."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")
for needed in ("ipykernel", "matplotlib", "pandas"):
    pytest.importorskip(needed)

NOTEBOOK = Path(__file__).parents[1] / "docs" / "tutorials" / "statistician.ipynb"
PROBE = """
import json
print(json.dumps({
    "families": {name: each.family for name, each in conditionals.items()},
    "trusted": bool(draws.summary().trusted),
    "plots": plots.to_dict("list"),
    "draws": [draws[name].mean(axis=(0, 1)).tolist() for name in ("alpha", "beta")],
    "chain": [chain[name].mean(axis=0).tolist() for name in ("alpha", "beta")],
}))
"""


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    # A kernel that is merely named python3 may belong to another interpreter.
    spec = folder / "kernels" / "running" / "kernel.json"
    spec.parent.mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "running", "language": "python"}))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(PROBE))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(folder))
        patch.delenv("MPLBACKEND", raising=False)
        client = nbclient.NotebookClient(notebook, kernel_name="running", timeout=600)
        client.execute(cwd=str(folder))
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.fixture(scope="module")
def results(outputs):
    return json.loads(outputs[-1].text)


def shown(outputs, kind):
    return [output.data[kind] for output in outputs if kind in output.get("data", {})]


def test_every_conditional_is_named_and_confirmed(outputs, results):
    normal = dict.fromkeys(("alpha", "beta", "mu"), "Normal")
    assert results["families"] == normal | dict.fromkeys("uv", "InverseGamma")
    assert "".join(output.get("text", "") for output in outputs).count("confirmed") == 5


@pytest.mark.parametrize("sampler", ["draws", "chain"])
def test_both_samplers_agree_with_least_squares(results, sampler):
    plots = results["plots"]
    farms = np.equal.outer(plots["farm"], sorted(set(plots["farm"])))
    fitted = np.linalg.lstsq(np.column_stack([farms, plots["x"]]), plots["y"])[0]
    baselines, slope = results[sampler]
    assert baselines == pytest.approx(fitted[:-1], abs=0.4)  # The smallest farms are shrunk.
    assert slope == pytest.approx(fitted[-1], abs=0.03)
    assert results["trusted"]


def test_results_are_typeset_and_labelled(outputs):
    markdown = "\n".join(shown(outputs, "text/markdown"))
    assert r"\alpha_{j} \sim \operatorname{Normal}" in markdown
    assert r"| alpha\[Oak\] |" in markdown
    assert markdown.count("| gibbs |") == 5
    assert len(shown(outputs, "image/png")) == 1


def test_nothing_warns(outputs):
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
