from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

TUTORIALS = Path(__file__).parents[2] / "tutorials"
QUICK_UMAP = (Path(__file__).parents[1] / "quick_umap.py").read_text()


@pytest.mark.parametrize("name", ["spatial_domains", "cancer_subtypes", "many_sections"])
def test_a_tutorial_runs_and_draws_its_figures(name, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel draws inline only without it
    notebook = nbformat.read(TUTORIALS / f"{name}.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells), "Store tutorials without their outputs."
    if any("sc.tl.umap" in cell.source for cell in cells):
        notebook.cells.insert(0, nbformat.v4.new_code_cell(QUICK_UMAP))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in cells:
        drawn = any("image/png" in output.get("data", {}) for output in cell.outputs)
        assert drawn == (".pl." in cell.source), cell.source
    assert not list(tmp_path.iterdir())
