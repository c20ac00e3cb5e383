import errno
import json
import os
import pickle
from dataclasses import replace
from html.parser import HTMLParser
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import vectorbt as vbt

from pbo_vbt import regimes
from pbo_vbt.audit import pbo
from pbo_vbt.display import answers, figures
from pbo_vbt.errors import OptionError

MARKUP = '</script><img src="x">$body é'


class Page(HTMLParser):
    """A written page, as its elements and the text that a reader sees."""

    def __init__(self, result, folder, **options):
        super().__init__()
        self.elements, self.text = [], ""
        result.to_html(folder / "audit.html", **options)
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
    return Page(result, tmp_path_factory.mktemp("page"), title=f"title {MARKUP}", notes=f"notes {MARKUP}")


def test_the_page_holds_the_whole_audit(result, page):
    panels = [text for panel in figures.PANELS.values() for text in (panel.title, panel.reading)]
    table = [title + text for title, text in result.table()]
    for text in [result.verdict.text, *table, *panels]:
        assert text in page.text
    assert len(page.figures) == 6


def test_the_page_needs_nothing_from_outside(page):
    assert not any({"src", "href"} & set(attributes) for _, attributes in page.elements)
    assert "plotly.js v" in page.source


def test_labels_stay_text(page):
    for text in ("title ", "notes ", "="):
        assert text + MARKUP in page.text
    assert "img" not in page.tags
    assert page.tags.count("script") == 2


def test_a_missing_picture_is_explained(result, tmp_path):
    page = Page(pickle.loads(pickle.dumps(result)), tmp_path)
    assert len(page.figures) == 5
    assert f"Not shown: “{figures.PANELS['equity'].title}”. A pickled result" in page.text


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


@pytest.fixture(scope="module")
def portfolio():
    """Each trial buys both assets every 50 bars, and holds them for 10, 20 or 30."""
    labels = pd.MultiIndex.from_product([[10, 20, 30], ["A", "B"]], names=["hold", "symbol"])
    close = np.tile((1 + regimes.null(1400, 2)).cumprod(), 3)
    close, phase = pd.DataFrame(close, regimes.null(1400, 1).index, labels), np.arange(1400)[:, None] % 50
    exits = phase == labels.get_level_values("hold").to_numpy()
    return vbt.Portfolio.from_signals(close, phase == 0, exits, fees=0.001, slippage=0.0005, freq="1D")


def test_the_answers_come_first_and_the_audit_is_on_record(portfolio, tmp_path):
    result = replace(portfolio.pbo(S=4, across="symbol"), _made=86_400.0)
    text, returns = Page(result, tmp_path).text, portfolio.returns()[result.best].mean(axis=1)
    equity, dates = (1 + returns).cumprod(), result.best_returns.index
    expected = [
        f"Audited on 1970-01-02 at 00:00 UTC. Page written by pbo_vbt {version('pbo-vbt')}.",
        *(question + answer for question, answer in answers.answers(result)),
        "AssetsA, B",
        f"Dates{dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}",
        "Costs0.15% of the value traded",
        "hold: 10, 20, 30",
        "RuleThe highest mean Sharpe Ratio across symbol.",
        f"Max drawdown{(equity / equity.cummax().clip(1) - 1).min():.1%}",
        "Closed trades28 on each asset",
        f"Exposure{result.best / 50:.0%} of rows with a position",
        "walk_forward(train='3Y', test='6M')",
        f"Out of Sample{result.walk_forward('3Y', '6M').sharpe:.2f}",
    ]
    places = [text.index(part) for part in expected]
    assert places == sorted(places)


def test_a_pickled_result_keeps_its_record(portfolio, tmp_path):
    text = Page(pickle.loads(pickle.dumps(portfolio.pbo(S=4, across="symbol"))), tmp_path).text
    for part in ("AssetsA, B", "Costs0.15%", "Closed trades28", "Walk-forwardNot shown. A pickled result"):
        assert part in text


def test_what_bare_pnl_cannot_tell_is_said(tmp_path):
    pnl = regimes.null(300, 4).to_numpy() * 1e4
    result = pbo(pnl, S=4)
    text, total = Page(result, tmp_path).text, np.r_[0, pnl[:, result.best].cumsum()]
    drawdown = f"Max drawdown{(total - np.maximum.accumulate(total)).min():,.0f}"
    for part in ("CostsNot known", "Closed tradesNot known", drawdown, "walk_forward(train=100, test=20)"):
        assert part in text


def test_a_full_disk_leaves_the_earlier_page(result, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "audit.html"
    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*audit\.html"):
        result.to_html(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


@pytest.mark.skipif(os.name != "posix", reason="Needs POSIX links and modes.")
def test_a_replaced_page_keeps_its_link_and_stays_private(result, tmp_path):
    target = tmp_path / "filed.html"
    target.touch(0o600)
    (tmp_path / "audit.html").symlink_to(target)
    assert Page(result, tmp_path).source == target.read_text(encoding="utf-8")
    assert target.stat().st_mode & 0o777 == 0o600


def test_notes_must_be_text(result, tmp_path):
    with pytest.raises(OptionError, match="plain text"):
        result.to_html(tmp_path / "audit.html", notes=["one", "two"])
