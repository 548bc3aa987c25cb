import numpy as np
import pandas as pd
import pyreadstat
import pytest

import gaptree as gt

WIDE = {
    "respondent": [1, 2, 3, 4, 5],
    "A": [5, 4, 1, "N/A", 5],
    "B": [1, 5, 2, 3, None],
    "weight": [1, 1, 2, 2, 4],
    "sex": ["F", "f", "M", "M", None],
}
LONG = pd.DataFrame(WIDE).melt(["respondent", "weight", "sex"], var_name="concept", value_name="rating")


@pytest.mark.parametrize(
    ("options", "scores"),
    [
        ({}, {"A": 75, "B": 25}),
        ({"measure": "top1"}, {"A": 50, "B": 25}),
        ({"measure": "top3"}, {"A": 75, "B": 50}),
        ({"measure": "mean"}, {"A": 3.75, "B": 2.75}),
        ({"measure": "ratio"}, {"A": 2, "B": 1}),
        ({"scale": (5, 1)}, {"A": 25, "B": 50}),
        ({"scale": (5, 1), "measure": "mean"}, {"A": 2.25, "B": 3.25}),
        ({"scale": (1, 4), "missing": [5]}, {"A": 50, "B": 100 / 3}),
        ({"weight": "weight"}, {"A": 75, "B": 100 / 6}),
        ({"where": {"sex": "F"}}, {"A": 100, "B": 50}),
    ],
)
def test_measures_in_long_and_wide_data(options, scores):
    for result in (gt.score_concepts(LONG, **options), gt.score_concepts(WIDE, concepts=["A", "B"], **options)):
        assert dict(zip(result.labels, result.scores, strict=True)) == pytest.approx(scores)


def test_bases_and_what_was_left_out():
    result = gt.score_concepts(LONG, weight="weight")
    assert result.bases == pytest.approx([8**2 / 22, 6**2 / 10])
    assert result.audit == {"blank": 1, "not_applicable": 1}
    assert "answered 4 or 5" in result.notes[0] and "effective" in result.notes[1]


def test_subgroups():
    groups = gt.score_subgroups(LONG, "sex")
    assert {name: group.bases.sum() for name, group in groups.items()} == {"F": 4, "M": 3, "unknown": 1}


def test_answer_labels_as_the_scale():
    answers = {"concept": ["A"] * 4, "rating": ["Yes", " maybe", "No", "Don't know"]}
    result = gt.score_concepts(answers, respondent=None, scale=["No", "Maybe", "Yes"], measure="mean")
    assert (result.scores[0], result.audit) == (2, {"dont_know": 1})


def test_spss_value_labels(tmp_path):
    path, codes = (
        tmp_path / "survey.sav",
        {1: "Don t Know", 2: "Hate", 3: "Dislike", 4: "Neither", 5: "Like", 6: "Love"},
    )
    frame = pd.DataFrame({"Q1_A": [1.0, 6, 5, 2], "Q1_B": [2.0, 3, 6, np.nan]})
    pyreadstat.write_sav(
        frame, path, column_labels=["Q1. Fizz", "Q1. Pop"], variable_value_labels=dict.fromkeys(frame, codes)
    )
    for scale in ((2, 6), list(codes.values())[1:]):
        result = gt.score_concepts(path, concepts="Q1_*", scale=scale)
        assert result.labels == ("Fizz", "Pop") and result.scores == pytest.approx([200 / 3, 100 / 3])
        assert result.audit == {"blank": 1, "dont_know": 1}
    with pytest.raises(gt.InputError, match="code 1 is 'Don t Know'"):
        gt.score_concepts(path, concepts="Q1_*")


def test_correlated_ratings_sharpen_the_comparison():
    rng = np.random.default_rng(0)
    mood = rng.integers(1, 5, 200)
    wide = {"A": mood + (rng.random(200) < 0.15), "B": mood, "C": mood - (rng.random(200) < 0.1) * (mood > 1)}
    scores = gt.score_concepts(wide, concepts=list(wide), measure="mean")
    assert scores.correlation == pytest.approx(np.corrcoef(list(wide.values())))
    assert scores.errors == pytest.approx([values.std(ddof=1) / np.sqrt(200) for values in wide.values()])
    assert gt.gap_test(scores).leaders == ("A",)
    assert "B" in gt.gap_test(dict(zip(scores.labels, scores.scores, strict=True)), errors=scores.errors).leaders


def test_row_order_changes_nothing():
    ratings = pd.DataFrame(gt.datasets.simulate_ratings(base=40)).assign(
        weight=lambda frame: 1 + frame.respondent % 7 / 3
    )
    results = [
        gt.score_concepts(frame, weight="weight").to_dict()
        for frame in (ratings, ratings.sample(frac=1, random_state=0))
    ]
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"rating": 99}, {}, r"row 1, column 'rating': '99' is outside the scale \(1 to 5\)"),
        ({"respondent": 2}, {}, "already rated"),
        ({"weight": -1}, {"weight": "weight"}, "not a weight"),
        ({"weight": 9}, {"weight": "weight"}, "differs from this respondent's weight"),
        ({}, {"measure": "top5"}, "does not fit"),
        ({}, {"measure": "median"}, "not an option"),
        ({}, {"rating": "ratings"}, "Did you mean 'rating'"),
        ({}, {"where": {"sex": "X"}}, "'x'"),
        ({"concept": "C"}, {"measure": "ratio"}, "Nobody gave 'C' the bottom answer"),
    ],
)
def test_bad_ratings_name_their_cause(change, options, message):
    ratings = LONG.copy()
    for column, value in change.items():
        ratings.loc[0, column] = value
    with pytest.raises(gt.InputError, match=message):
        gt.score_concepts(ratings, **options)
