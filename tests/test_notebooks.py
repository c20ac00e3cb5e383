from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "examples").glob("*.ipynb"))


@pytest.fixture(params=NOTEBOOKS, ids=lambda path: path.stem)
def notebook(request):
    return nbformat.read(request.param, as_version=4)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def pictures(notebook):
    return [output.data for output in outputs(notebook) if output.output_type == "display_data"]


def complaints(notebook):
    return [out for out in outputs(notebook) if out.output_type == "error" or out.get("name") == "stderr"]


def test_the_notebooks_are_found():
    assert len(NOTEBOOKS) == 4


def test_it_is_stored_clean_with_pictures_that_show_without_scripts(notebook):
    assert pictures(notebook)
    assert all("image/png" in picture for picture in pictures(notebook))
    assert not complaints(notebook)
    assert "widgets" not in notebook.metadata


def test_it_runs_without_a_warning_and_draws_every_picture(notebook, tmp_path, monkeypatch):
    monkeypatch.setenv("PLOTLY_RENDERER", "json")  # Needs no browser.
    monkeypatch.setenv("TQDM_DISABLE", "1")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    stored = len(pictures(notebook))
    NotebookClient(notebook, timeout=600).execute(cwd=tmp_path)
    assert not complaints(notebook)
    assert len(pictures(notebook)) == stored
