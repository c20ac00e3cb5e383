"""The code in the README, the manual and the quickstart runs, and their links lead somewhere."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def run(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize(
    "page", [page for page in PAGES[1:] if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(page)


def test_the_readme_shows_real_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(PAGES[0])
    printed = capsys.readouterr().out.splitlines()
    (shown,) = blocks(PAGES[0], "text")
    assert [line for line in shown.splitlines() if line not in printed] == ["..."]


def test_the_quickstart_audits_two_grids(capsys):
    runpy.run_path(ROOT / "examples" / "quickstart.py")
    printed = capsys.readouterr().out
    assert printed.count("Luck scores about 0.5") == 2
    assert re.findall(r"Did choosing help\? +(\w+)", printed) == ["Yes", "No"]
    assert re.findall(r"Is there an edge\? +(\w+)", printed) == ["Yes", "None"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("module", ["pbo_vbt.sharpe.selection", "pbo_vbt.core.metric"])
def test_the_examples_in_docstrings_run(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted > failed == 0
