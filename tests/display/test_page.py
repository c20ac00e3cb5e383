import json
import pickle
from html.parser import HTMLParser

import pandas as pd
import pytest
import vectorbt as vbt

from pbo_vbt import regimes
from pbo_vbt.audit import pbo
from pbo_vbt.display import figures

MARKUP = '</script><img src="x">$body é'


class Page(HTMLParser):
    """A written page, as its elements and the text that a reader sees."""

    def __init__(self, result, folder):
        super().__init__()
        self.elements, self.text = [], ""
        result.to_html(folder / "audit.html")
        self.source = (folder / "audit.html").read_text(encoding="utf-8")
        self.feed(self.source)
        self.tags = [tag for tag, _ in self.elements]
        self.figures = [json.loads(a["data-figure"]) for _, a in self.elements if "data-figure" in a]

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.lasttag not in ("script", "style"):
            self.text += data


@pytest.fixture(scope="module")
def result():
    labels = pd.Index([f"{MARKUP}{trial}" for trial in range(5)], name=MARKUP)
    return pbo(regimes.null(64, 5).set_axis(labels, axis=1), S=4)


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    return Page(result, tmp_path_factory.mktemp("page"))


def test_the_page_holds_the_whole_audit(result, page):
    panels = [text for panel in figures.PANELS.values() for text in (panel.title, panel.reading)]
    table = [title + text for title, text in result.table() if title != "Screening"]
    for text in [result.verdict.text, str(result.screening), *table, *panels]:
        assert text in page.text
    assert len(page.figures) == 6


def test_the_page_needs_nothing_from_outside(page):
    assert not any({"src", "href"} & set(attributes) for _, attributes in page.elements)
    assert "plotly.js v" in page.source


def test_labels_stay_text(page):
    assert MARKUP in page.text
    assert "img" not in page.tags
    assert page.tags.count("script") == 2


def test_a_missing_picture_is_explained(result, tmp_path):
    page = Page(pickle.loads(pickle.dumps(result)), tmp_path)
    assert len(page.figures) == 5
    assert f"“{figures.PANELS['equity'].title}” is not shown" in page.text


def test_the_page_follows_the_theme(result, tmp_path, monkeypatch):
    monkeypatch.setitem(vbt.settings.plotting["layout"], "template", "vbt_dark")
    page = Page(result, tmp_path)
    dark = vbt.settings.plotting["themes"]["dark"]["template"]["layout"]["paper_bgcolor"]
    assert f"--paper: {dark};" in page.source
    assert page.figures[0]["layout"]["template"]["layout"]["paper_bgcolor"] == dark


def test_every_group_is_reported_and_the_worst_are_pictured(tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "MOST_GROUPS", 1)
    labels = pd.MultiIndex.from_product([range(3), ["A", MARKUP, "idle"]], names=["window", "symbol"])
    returns = regimes.null(64, 9).set_axis(labels, axis=1)
    returns.loc[:, (slice(None), "idle")] = 0.0
    grouped = pbo(returns, S=4)
    page = Page(grouped, tmp_path)
    for group in ("A", MARKUP):
        assert f"{grouped.name(group)}{grouped[group].verdict.code}{grouped[group].pbo:.3f}" in page.text
    assert str(grouped.errors["idle"]) in page.text
    assert "1 of 2 groups" in page.text
    assert len(page.figures) == 1 + 6
    assert "img" not in page.tags
