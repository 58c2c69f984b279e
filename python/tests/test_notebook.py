"""docs/guide/walkthrough.ipynb: quickly with a tiny backbone, and as it stands in a kernel."""

import json
import os
import re

import pytest
from helpers import ROOT, save_tiny_model

NOTEBOOK = ROOT / "docs" / "guide" / "walkthrough.ipynb"
CHECKS = """
assert scores["mean"][1] > scores["mean"][0] + 1, scores
assert abs(scores["mean"] - rewards).max() < 1e-3, (scores, rewards)
assert fitted.evaluate().loc["spearman", "value"] > 0.6
assert "north" in open("report.html", encoding="utf-8").read()
"""


@pytest.fixture(autouse=True)
def in_docs(binary, tmp_path, monkeypatch):
    (tmp_path / "testdata").symlink_to(ROOT / "testdata")
    (tmp_path / "docs" / "guide").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "docs" / "guide")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_its_cells_run_with_a_tiny_backbone(tmp_path):
    ratings = (ROOT / "testdata" / "guide" / "ratings.csv").read_text(encoding="utf-8")
    save_tiny_model(tmp_path / "tiny", "encoder", sorted(set(re.findall(r"\w+|[^\w\s]+", ratings))))
    cells = json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    code = code.replace("sentence-transformers/all-MiniLM-L6-v2", "../../tiny")
    exec(code.replace("fit(ratings,", "fit(ratings, epochs=10, threads=1,") + CHECKS, {})


@pytest.mark.slow
def test_it_runs_in_a_kernel(monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python" / "src"), prepend=os.pathsep)
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS))
    nbclient.execute(notebook)
    nbformat.write(notebook, "executed.ipynb")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any(re.search(r"\r.*epoch \d", output.get("text", "")) for output in outputs)
    assert any("<iframe" in output.get("data", {}).get("text/html", "") for output in outputs)
