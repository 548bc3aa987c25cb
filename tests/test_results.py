"""What every result promises: printing, frames, JSON, pickling, plots and reports."""

import base64
import csv
import dataclasses
import html
import itertools
import json
import pickle
import re
import shutil

import numpy as np
import openpyxl
import pytest
from matplotlib import pyplot
from matplotlib.text import Text

import gaptree as gt

HOSTILE = ["<b>", "=A1", "[red]", "2 for $5 or 3 for $7"]


@pytest.fixture(scope="module")
def results():
    market = gt.datasets.simulate_market(n_products=16, households=400)
    names = dict(zip(market.products["product"], [*HOSTILE, *market.products["product"][4:]], strict=True))
    log = {
        **market.purchases,
        "product": [names[name] for name in market.purchases["product"]],
        "region": market.purchases["household"] % 2,
    }
    forms = dict(zip(("Ground", "Instant", "Pods"), HOSTILE[1:], strict=True))
    products = {
        **market.products,
        "product": list(names.values()),
        "form": [forms[form] for form in market.products["form"]],
    }
    truth = dict(zip([*HOSTILE, *"abcdefghijkl"], [75, 73, 72, 70, *range(40, 16, -2)], strict=True))
    scores, quick = gt.score_concepts(gt.datasets.simulate_ratings(truth)), {"n_bootstrap": 20}
    whole = gt.market_structure(log, products, quantity="quantity", revenue="revenue", **quick)
    found = [
        *(scores, gt.gap_test(scores), gt.place_concepts({"new": 71}, scores, bases=150)),
        *(whole, whole.matrix, whole.order, whole.tree, whole.clusters, whole.map, gt.dissimilarity(whole.matrix)),
        gt.compare_hierarchies(whole.matrix, products),
        gt.delist(whole.tree, "<b>", walk_away=0.1, **quick),
        gt.safest_cuts(whole.tree, **quick),
        gt.source_of_volume(log, "=A1"),
        gt.segment_trees(log, products, "region", **quick),
        gt.hendry_test(whole.matrix, products, "form", **quick),
        gt.duplication(log),
        gt.switching_entropy(log, products, "form", **quick),
    ]
    return {type(result).__name__: result for result in found}


KINDS = [name for name in gt.__all__ if hasattr(getattr(gt, name), "to_dict")]


@pytest.fixture(params=KINDS)
def result(request, results):
    yield results[request.param]
    pyplot.close("all")


def test_results_are_frozen_picklable_and_strict_json(result):
    contents = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert contents["schema_version"] == 1
    assert pickle.loads(pickle.dumps(result)).to_dict() == contents
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.labels = ()
    assert len(repr(result)) > 80 and "<b>" not in result._repr_html_()


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_frames(result, backend):
    columns = result.to_columns()
    assert result.to_frame(backend).shape == (len(next(iter(columns.values()))), len(columns))


def assert_legible(ax):
    """No text is clipped by the figure or overlaps other text."""
    figure, drawn = ax.figure, []
    original = Text.draw
    with pytest.MonkeyPatch.context() as patch:
        figure.canvas.draw()
        patch.setattr(Text, "draw", lambda text, renderer: (drawn.append(text), original(text, renderer)))
        figure.canvas.draw()
    boxes = [
        (text.get_text(), Text.get_window_extent(text).padded(-1))
        for text in dict.fromkeys(drawn)
        if text.get_visible() and text.get_text().strip()
    ]
    assert boxes
    assert [
        text for text, box in boxes if not (figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max))
    ] == []
    assert [(a, b) for (a, first), (b, second) in itertools.combinations(boxes, 2) if first.overlaps(second)] == []


def pictures(result):
    return [block for block in result._blocks() if type(block).__name__ == "Picture"]


def test_plots_are_legible(result):
    assert pictures(result)
    for picture in pictures(result):
        assert_legible(picture.draw())
    ax = pyplot.figure().add_subplot()
    assert result.plot(ax) is ax


@pytest.mark.parametrize("n", [5, 1300])
def test_plots_are_legible_at_any_size(n):
    market = gt.datasets.simulate_market(n_products=n, households=6000)
    names = {
        name: f"WHOLE BEAN MEDIUM ROAST HOUSE BLEND IN A RESEALABLE BAG {name}" for name in market.products["product"]
    }
    log = {**market.purchases, "product": [names[name] for name in market.purchases["product"]]}
    products = {**market.products, "product": list(names.values()), "line": np.arange(n) % 90}
    whole = gt.market_structure(
        log, products, by=(), n_bootstrap=0, n_permutations=0, order=["form", "line"][: 1 + (n > 5)]
    )
    concepts = gt.gap_test(
        dict(zip(names.values(), np.random.default_rng(0).uniform(20, 60, n), strict=True)), bases=200, n_resamples=99
    )
    for result in (whole, whole.matrix, gt.delist(whole.tree, names["P1"], n_bootstrap=0), concepts):
        for picture in pictures(result):
            assert_legible(picture.draw())
            pyplot.close("all")


def test_every_report_format(result, tmp_path):
    for name in ("r.html", "r.xlsx", "r.csv", "r.png", "r.svg"):
        result.report(tmp_path / name)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<b>" not in page and "<script" not in page and "http:" not in page and "https:" not in page
    cells = [cell for sheet in openpyxl.load_workbook(tmp_path / "r.xlsx") for row in sheet for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG") and len(list(tmp_path.iterdir())) == 5
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("kind", ["GapTest", "Clusters"])
def test_labels_appear_as_typed(results, kind, tmp_path):
    for name in ("r.html", "r.xlsx", "r.csv"):
        results[kind].report(tmp_path / name)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    picture = base64.b64decode(re.search(r"base64,([^\"]+)", page)[1]).decode()
    cells = {cell.value for sheet in openpyxl.load_workbook(tmp_path / "r.xlsx") for row in sheet for cell in row}
    rows = {row[0] for row in csv.reader((tmp_path / "r.csv").read_text(encoding="utf-8-sig").splitlines())}
    for label in HOSTILE:
        assert f">{html.escape(label)}<" in page and f">{html.escape(label)}<" in picture and label in cells
        assert label in repr(results[kind]) or kind == "Clusters"
        assert ("'=A1" if label == "=A1" else label) in rows


def test_a_failed_report_leaves_the_old_file(results, tmp_path, monkeypatch):
    path = tmp_path / "r.csv"
    path.write_text("old")

    def full_disk(self, content):
        self.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(path), "write_bytes", full_disk)
    with pytest.raises(gt.InputError, match="No space left"):
        results["GapTest"].report(path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("width", [1280, 390])
def test_a_report_in_a_browser(results, tmp_path, width):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("Chromium is not installed")
    results["MarketStructure"].report(tmp_path / "r.html")
    problems, requests = [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": width, "height": 800})
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "r.html").as_uri())
        branch = page.locator(".tree details details").first
        assert not branch.locator(".leaf, details").first.is_visible()
        branch.locator("summary").first.click()
        assert branch.locator(".leaf, details").first.is_visible()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert problems == [] and [url for url in requests if not url.startswith(("data:", "file:"))] == []
