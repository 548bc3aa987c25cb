"""The timed jobs. Each takes a size and returns {contender: function}; the functions' answers must agree.

A contender named "gaptree..." is ours, and any other is a peer.
"""

import json
import os
import runpy
import subprocess
import sys
from copy import copy
from pathlib import Path

import numpy as np
import peers
import polars as pl
from grocery import COLUMNS, categories
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

import gaptree as gt
from gaptree._structure import choice
from gaptree._structure.model import LoyaltyModel

SCRATCH = Path(os.environ.get("GAPTREE_BENCH_SCRATCH", "."))
GROCERY = os.environ.get("GAPTREE_BENCH_GROCERY")
JOBS = {}
call_compiled = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "compiled.py"))["call"]
CHILD_PEAKS = []  # MiB
REPORT_PEAK = """
import atexit, pathlib, re, sys
status = pathlib.Path("/proc/self/status")
peak = lambda: re.search(r"VmHWM:\\s+(\\d+)", status.read_text())[1] if status.exists() else "nan"
atexit.register(lambda: print(peak(), file=sys.stderr))
"""
COMMAND = "from gaptree._cli import main; sys.exit(main())"


def job(*sizes, tolerance=0.0):
    def register(function):
        JOBS[function.__name__] = function, sizes, tolerance
        return function

    return register


def threaded(function):
    return {"gaptree, 1 worker": lambda: function(1), "gaptree, 2 workers": lambda: function(2)}


def compiled(name, *arguments):
    assert call_compiled(name, *arguments) == 0


def python(code, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", REPORT_PEAK + code, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    CHILD_PEAKS.append(float(done.stderr.split()[-1]) / 1024)
    return done.stdout


def command(*arguments):
    return json.loads(python(COMMAND, *arguments, "--json"))


def null_gaps(size, null):
    n, samples = size
    scores = np.random.default_rng(1).uniform(20, 60, n)
    options = {"null": null, "method": "simulate", "n_resamples": samples}
    return scores, {
        **threaded(lambda workers: gt.gap_test(scores, workers=workers, **options).pvalue),
        "NumPy": lambda: peers.numpy_gap_pvalues(scores, null, samples),
    }


@job((40, 10**6), (12, 10**5), (300, 10**5), (40, 10**7), tolerance=0.01)
def uniform_gaps(size):
    scores, contenders = null_gaps(size, "uniform")
    gaps, hits, n = -np.diff(np.sort(scores)[::-1]) / np.ptp(scores), np.empty(size[0] - 1, np.int64), size[0]

    def embedded():
        compiled("null_gaps", n, n - 1, 0.0, None, None, None, gaps, n - 1, 0, 0, size[1], hits)
        return (hits + 1) / (size[1] + 1)

    return {**contenders, "gaptree, compiled": embedded}


@job((40, 10**6), (12, 10**5), (300, 10**5), tolerance=0.08)
def normal_gaps(size):
    """Each side studentises by a pilot run of its own, which moves middling p-values by a few hundredths."""
    return null_gaps(size, "normal")[1]


@job(40, 2500)
def exact_gaps(n):
    scores = np.random.default_rng(1).uniform(20, 60, n)
    gaps, pvalues = -np.diff(np.sort(scores)[::-1]) / np.ptp(scores), np.empty(n - 1)

    def embedded():
        compiled("gap_law", n, n - 1, gaps, n - 1, pvalues)
        return pvalues

    return {"gaptree": lambda: gt.gap_test(scores, null="uniform").pvalue, "gaptree, compiled": embedded}


def purchase_log(lines, per_household=50, products=2000, skew=1.0, seed=1):
    """Shuffled lines with distinct times; 40% repeat a household's favourite, and the rest follow Zipf's law."""
    rng = np.random.default_rng(seed)
    popularity = np.cumsum(np.arange(1, products + 1) ** -skew)
    household = rng.integers(lines // per_household, size=lines)
    drawn = np.searchsorted(popularity, rng.random(lines) * popularity[-1])
    product = np.where(rng.random(lines) < 0.4, drawn[household], drawn)
    return pl.DataFrame({"household": household + 10**6, "time": rng.permutation(lines), "product": product})


def digest(counts):
    return [len(counts), counts.sum(), (counts.astype(float) ** 2).sum()]


def frame_contenders(frame):
    return {
        **threaded(lambda workers: digest(gt.count_switches(frame, workers=workers).counts.data)),
        "Polars": lambda: digest(peers.polars_pairs(frame)),
        "DuckDB": lambda: digest(peers.duckdb_pairs(frame)),
    }


@job(
    (10**7, 50, 2000, 1.0),
    (10**6, 50, 2000, 1.0),
    (10**5, 10, 100, 1.0),
    (5 * 10**6, 4, 30_000, 0.0),
    (5 * 10**6, 900, 60, 2.0),
)
def integer_log(size):
    frame, n = purchase_log(*size), size[2]
    log = (
        frame["household"].to_numpy(),
        frame["time"].to_numpy().astype(float),
        frame["product"].to_numpy().astype(np.int32),
    )

    def embedded():
        starts, columns, counts = np.empty(n + 1, np.int64), np.empty(len(frame), np.int32), np.empty(len(frame))
        compiled("count_pairs", len(frame), *log, None, None, None, n, np.inf, len(frame), starts, columns, counts)
        return digest(counts[: starts[-1]])

    return {**frame_contenders(frame), "gaptree, compiled": embedded}


@job((10**7, 50, 2000, 1.0), (10**6, 8, 300, 1.5))
def text_log(size):
    frame = purchase_log(*size)
    return frame_contenders(
        frame.with_columns(household=pl.format("HH-{}", "household"), product=pl.format("SKU{}", "product"))
    )


def as_exported(frame):
    """As a till system writes it: in order of time, with text ids, microseconds, and columns that are not needed."""
    return frame.sort("time").with_columns(
        household=pl.format("HH-{}", "household"),
        time=pl.col("time") + pl.duration(microseconds=pl.col("household") % 10**6),
        product=pl.format("SKU{}", "product"),
        store=pl.format("Store {}", pl.col("household") % 300),
        price=pl.col("product") % 700 / 100,
    )


@job(
    *((kind, 10**7, "plain") for kind in ("csv", "parquet")),
    *((kind, 10**7, "exported") for kind in ("csv", "parquet")),
    *((kind, 10**6, "plain") for kind in ("csv", "parquet")),
)
def file_to_matrix(size):
    """Whole processes."""
    kind, lines, style = size
    path = SCRATCH / f"log-{lines}-{style}.{kind}"
    frame = purchase_log(lines).with_columns(time=pl.from_epoch(pl.col("time") * 3 + 1_700_000_000))
    frame = as_exported(frame) if style == "exported" else frame
    frame.write_parquet(path) if kind == "parquet" else frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S%.f")
    ours = "import gaptree; print(gaptree.count_switches({!r}, workers={}).n_pairs)"
    query = peers.WINDOW_QUERY.format(source=f"'{path}'")
    query = f"SET enable_progress_bar = false; {query}"
    theirs = f"import duckdb; print(duckdb.connect(config={{'threads': 2}}).sql({query!r}).fetchnumpy()['n'].sum())"
    return {
        **threaded(lambda workers: [float(python(ours.format(str(path), workers)))]),
        "DuckDB": lambda: [float(python(theirs))],
    }


@job((3000, 12, 1_600_000), (200, 5, 10_000), (8000, 6, 3_000_000))
def papers_order(size):
    n, n_attributes, n_cells = size
    rng = np.random.default_rng(1)
    states = np.array(
        [rng.integers(k, size=n) for k in np.geomspace(2, 60, n_attributes).astype(int) + np.arange(n_attributes)],
        np.int32,
    )
    origins, destinations = np.divmod(rng.choice(n * n, n_cells, replace=False), n)
    alike = states[:, origins] == states[:, destinations]
    counts = csr_array((1.0 + rng.poisson(rng.random(n_attributes) * 4 @ alike), (origins, destinations)), (n, n))
    matrix, products = (
        gt.SwitchingMatrix(counts),
        {"product": np.arange(n), **{str(k): row for k, row in enumerate(states)}},
    )
    options = {"criterion": "adjusted", "n_bootstrap": 0, "n_permutations": 0}
    sparse = counts.indptr.astype(np.int64), counts.indices.astype(np.int32), counts.data

    def embedded():
        order, (raw, adjusted) = np.empty(n_attributes, np.int32), np.empty((2, n_attributes, n_attributes))
        compiled(
            "entropy_order", n, *sparse, n_attributes, states, n_attributes, np.zeros(n, np.int32), order, raw, adjusted
        )
        return order[:3]

    return {
        **threaded(
            lambda workers: list(map(int, gt.rank_attributes(matrix, products, workers=workers, **options).order[:3]))
        ),
        "gaptree, compiled": embedded,
        "NumPy": lambda: peers.numpy_entropy_order(counts, states)[:3],
    }


@job("SOFT DRINKS", "YOGURT", "simulated", tolerance=2e-3)
def default_tree(size):
    """1,000 bootstraps and 999 permutations."""
    if size == "simulated":
        market = gt.datasets.simulate_market(households=5000, n_products=300)
        matrix, products = gt.count_switches(market.purchases), market.products
    elif GROCERY:
        purchases, products = next(tables for name, *tables in categories(GROCERY) if name == size)
        matrix = gt.count_switches(purchases, **COLUMNS)
    else:
        return {}

    def grow(workers, model=LoyaltyModel):
        choice.LoyaltyModel = model
        root = gt.partition(matrix, products, n_bootstrap=1000, workers=workers).root
        return [
            value for node in (root, *root.children.values()) for value in (node.stability or 0, *node.gain.values())
        ]

    return {**threaded(grow), "NumPy": lambda: grow(1, peers.NumpyModel)}


@job(700, 60, 1500, tolerance=1.0)
def ordinal_map(size):
    """The answer is the stress, which is printed."""
    from scipy.optimize import isotonic_regression
    from sklearn.manifold import MDS

    rng = np.random.default_rng(1)
    given = pdist(rng.normal(size=(size, 4)) * [3, 2, 1, 0.5]) ** 1.5 * rng.lognormal(0, 0.1, size * (size - 1) // 2)
    square, order = squareform(given), np.argsort(given)
    scaling = MDS(metric_mds=False, metric="precomputed", init="classical_mds", n_init=1)

    def stress(points):
        distances = pdist(points)[order]
        return [np.linalg.norm(distances - isotonic_regression(distances).x) / np.linalg.norm(distances)]

    return {
        "gaptree": lambda: stress(gt.perceptual_map(square).coordinates),
        "scikit-learn": lambda: stress(scaling.fit_transform(square)),
    }


@job(40)
def concepts_command(size):
    path = SCRATCH / "scores.csv"
    scores = np.random.default_rng(1).uniform(20, 60, size).round(1)
    pl.DataFrame({"concept": [f"C{k}" for k in range(size)], "score": scores, "base": 150}).write_csv(path)
    return {
        "gaptree, command": lambda: [not python(COMMAND, "concepts", path)],
        "import scipy.stats": lambda: [bool(python("import scipy.stats"))],
    }


@job("-")
def importing(size):
    return {name: lambda name=name: [len(python(f"import {name.lower()}"))] for name in ("gaptree", "NumPy")}


@job("32 categories")
def whole_store(size):
    if not GROCERY:
        return {}
    files = [Path(GROCERY) / f"{name}.parquet" for name in ("purchases", "products")]
    return {
        **threaded(
            lambda workers: [len(gt.segment_trees(*files, "product_category", workers=workers, **COLUMNS).trees)]
        ),
        "gaptree, command": lambda: [
            len(command("segments", files[0], "--products", files[1], "--by", "product_category")["trees"])
        ],
    }


@job(1500, 15_000, tolerance=1.0)
def features(size):
    """The features that have no peer, for this many households or respondents. A copied tree is fitted afresh."""
    market = gt.datasets.simulate_market(households=size, n_products=150)
    log, products = pl.DataFrame(market.purchases).with_columns(region=pl.col("household") % 3), market.products
    ratings = pl.DataFrame(gt.datasets.simulate_ratings(base=size))
    matrix, scores = gt.count_switches(log), gt.score_concepts(ratings)
    tree, files = gt.partition(matrix, products), [SCRATCH / f"{name}.csv" for name in ("log", "products", "ratings")]
    for frame, path in zip((log, pl.DataFrame(products), ratings), files, strict=True):
        frame.write_csv(path)
    calls = {
        "score_concepts": lambda: gt.score_concepts(ratings),
        "gap_test": lambda: gt.gap_test(scores, workers=2),
        "place_concepts": lambda: gt.place_concepts({"new": 60}, scores, bases=150, workers=2),
        "rank_attributes": lambda: gt.rank_attributes(matrix, products, workers=2),
        "score_subgroups": lambda: gt.score_subgroups(ratings.with_columns(half=pl.col("respondent") % 2), "half"),
        "read_scores": lambda: gt.read_scores(scores.to_columns()),
        "pack_sizes and bands": lambda: gt.bands(gt.pack_sizes([f"{1 + k % 90} OZ" for k in range(size)])),
        "cluster": lambda: gt.cluster(gt.dissimilarity(matrix), products),
        "perceptual_map": lambda: gt.perceptual_map(gt.dissimilarity(matrix), products),
        "market_structure": lambda: gt.market_structure(log, products, workers=2),
        "compare_hierarchies": lambda: gt.compare_hierarchies(matrix, products, workers=2),
        "delist": lambda: gt.delist(copy(tree), "P1"),
        "safest_cuts": lambda: gt.safest_cuts(copy(tree)),
        "source_of_volume": lambda: gt.source_of_volume(log, "P1"),
        "segment_trees": lambda: gt.segment_trees(log, products, "region", workers=2),
        "hendry_test": lambda: gt.hendry_test(matrix, products, "form"),
        "duplication": lambda: gt.duplication(log),
        "switching_entropy": lambda: gt.switching_entropy(log, products, "brand"),
        "report": lambda: tree.report(SCRATCH / "tree.html"),
        "command concepts": lambda: command("concepts", files[2]),
    }
    flags = {
        "delist": ["--drop", "P1"],
        "volume": ["--focus", "P1"],
        "segments": ["--by", "region"],
        "hendry": ["--by", "form"],
    }
    for name in ("structure", "compare", "delist", "cuts", "volume", "segments", "hendry", "duplication", "entropy"):
        calls[f"command {name}"] = lambda name=name: command(
            name, files[0], "--products", files[1], *flags.get(name, ())
        )
    return unchecked(calls)


@job(1, 10, tolerance=1.0)
def tenfold(factor):
    """One thing grows at a time. With ten times the products come ten times the households."""
    rng = np.random.default_rng(1)
    few, many = (rng.normal(40, 8, n).round(1) for n in (40, 100 * factor))
    markets = [gt.datasets.simulate_market(households=3000 * k, n_products=200 * k) for k in (1, factor)]
    small, large = ((gt.count_switches(market.purchases), market.products) for market in markets)
    tree = gt.partition(*large)
    calls = {
        "concepts": lambda: gt.gap_test(many, workers=2),
        "concepts with bases": lambda: gt.gap_test(many, bases=150, workers=2),
        "gap resamples": lambda: gt.gap_test(few, n_resamples=100_000 * factor, workers=2),
        "tree products": lambda: gt.partition(*large, workers=2),
        "tree resamples": lambda: gt.partition(
            *small, n_bootstrap=1000 * factor, n_permutations=999 * factor, workers=2
        ),
        "delist products": lambda: gt.delist(copy(tree), "P1"),
        "cuts products": lambda: gt.safest_cuts(copy(tree)),
        "cluster products": lambda: gt.cluster(gt.dissimilarity(large[0]), large[1]),
    }
    return unchecked(calls)


def unchecked(calls):
    return {f"gaptree, {name}": lambda call=call: [call() is None] for name, call in calls.items()}
