"""Published figures and known answers on public data. Skipped unless GAPTREE_DATA names the folder."""

import pandas as pd
import pytest
from test_spark import spark  # noqa: F401
from test_switching import same_bits

import gaptree as gt
from gaptree._switching import coding


@pytest.mark.parametrize(
    ("level", "ties", "published"),
    [("ratio", "primary", 0.0172132), ("ordinal", "primary", 0.0005337), ("ordinal", "secondary", 0.0009977)],
)
def test_ekmans_colours(public_data, level, ties, published):
    result = gt.perceptual_map(public_data / "ekman/dissimilarity.csv", level=level, ties=ties)
    assert result.stress**2 == pytest.approx(published, abs=5e-8)


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("cuisines/ratings.csv", {"concept": "item", "rating": "response"}),
        ("cuisines/raw_wide.csv", {"concepts": "Please rate*"}),
        ("coffee-ratings/ratings.csv", {"concept": "item", "scale": (1, 9)}),
        (
            "cola/Cola.sav",
            {"concepts": "Q6_*", "scale": ["Hate", "Dislike", "Neither like nor dislike", "Like", "Love"]},
        ),
    ],
)
def test_ratings_reproduce_their_scores(public_data, path, options):
    published = pd.read_csv((public_data / path).with_name("scores.csv"), index_col="item")
    for measure, column in (("top2", "top2_pct"), ("mean", "mean")):
        scores = gt.score_concepts(public_data / path, measure=measure, **options)
        rows = published.loc[[name.lstrip("Ê") for name in scores.labels]]  # the original has a stray byte there
        assert scores.scores == pytest.approx(rows[column].to_numpy(), abs=1e-4) and scores.bases == pytest.approx(
            rows.n.to_numpy()
        )


def test_verdicts(public_data):
    assert gt.gap_test(public_data / "cuisines/scores.csv").leaders == ("Italy",)
    assert gt.gap_test(gt.score_concepts(public_data / "cuisines/ratings.csv", concept="item")).leaders == ("Italy",)
    assert (
        gt.gap_test(
            gt.score_concepts(public_data / "coffee-ratings/ratings.csv", concept="item", scale=(1, 9))
        ).best_cluster
        == ()
    )


def test_panels(public_data):
    result = gt.market_structure(
        *(public_data / f"margarine-panel/{name}.csv" for name in ("purchases", "products")), time="order"
    )
    assert result.matrix.n_pairs == 3954 and result.order.order == ("brand", "form")
    assert result.order.levels[0].gain["brand"] == pytest.approx(42.29, abs=0.005)
    assert not gt.market_structure(
        *(public_data / f"catsup-panel/{name}.csv" for name in ("purchases", "products")), time="order"
    ).order.established
    with pytest.raises(gt.InputError, match="sorted by product"):
        gt.count_switches(public_data / "tuna-panel/purchases.csv", time="order")


@pytest.mark.filterwarnings("ignore")
def test_grocery_in_memory_on_disk_and_on_spark(public_data, spark, monkeypatch, tmp_path):  # noqa: F811
    path, options = (
        public_data / "grocery/purchases.parquet",
        {"time": "timestamp", "basket": "basket", "quantity": "quantity"},
    )
    in_memory = gt.count_switches(pd.read_parquet(path), **options)
    monkeypatch.setattr(coding, "MEMORY_BUDGET", 0)
    assert same_bits(in_memory, gt.count_switches(path, **options, workers=2))
    pd.read_parquet(path).to_parquet(tmp_path / "log", coerce_timestamps="us")  # Spark cannot read nanoseconds
    assert same_bits(in_memory, gt.count_switches(spark.read.parquet(str(tmp_path / "log")), **options))
