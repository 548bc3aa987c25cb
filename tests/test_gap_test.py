import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaptree as gt

FIELD = {f"field {k}": 25 + 0.6 * k for k in range(30)}
TOP = {"A": 70.0, "B": 68.5, "C": 67.0}


def quick(scores, **options):
    return gt.gap_test(scores, **{"n_resamples": 499, **options})


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(
    ("n", "truth", "sizes", "digits"),
    [
        (39, 0, [150], 9),
        (39, 0, [75, 150, 400], 0),
        (39, 7, [1000], 9),
        (3, 0, [150], 9),
        (8, 0, [10], 9),
        (200, 0, [10, 30, 1000], 0),
    ],
)
def test_smooth_databanks_seldom_have_a_break(n, truth, sizes, digits, known):
    rng, false = np.random.default_rng(n), 0
    for seed in range(60):
        bases = rng.choice(sizes, n)
        scores = np.round(100 * rng.binomial(bases, rng.normal(38, truth, n).clip(1, 99) / 100) / bases, digits)
        false += len(quick(scores, bases=bases if known else None, seed=seed).clusters) > 1
    assert false <= 7


def test_the_papers_null_finds_breaks_among_identical_concepts():
    rng = np.random.default_rng(0)
    false = [len(gt.gap_test(rng.binomial(150, 0.38, 39) / 1.5, null="uniform").clusters) > 1 for _ in range(300)]
    assert np.mean(false) == pytest.approx(0.42, abs=0.08)


@pytest.mark.parametrize(("lead", "base", "least"), [(20, 150, 0.68), (15, 600, 0.92)])
def test_power(lead, base, least):
    rng, found = np.random.default_rng(1), []
    for _ in range(120):
        field = rng.uniform(25, 45, 36)
        scores = 100 * rng.binomial(base, np.append([field.max() + lead] * 3, field) / 100) / base
        found.append(set(quick(scores, bases=base).best_cluster) == {"0", "1", "2"})
    assert np.mean(found) >= least


@pytest.mark.parametrize("bases", [None, 400])
def test_a_dud_neither_hides_the_best_nor_crowns_the_rest(bases):
    assert gt.gap_test({**TOP, **FIELD, "dud": 1}, bases=bases).best_cluster == tuple(TOP)
    shed = gt.gap_test({**{name: score + 50 for name, score in FIELD.items()}, "dud": 1}, bases=bases)
    assert (shed.best_cluster, shed.hurdle, shed.clusters[-1]) == ((), None, ("dud",))
    assert "only sheds the worst" in shed.verdict


def test_what_lies_above_a_break_is_tested_again():
    scores = [97, 96.6, 96.2, *np.linspace(88, 82, 17), *np.linspace(12, 2, 20)]
    assert [len(cluster) for cluster in gt.gap_test(scores, bases=5000).clusters] == [3, 17, 20]


@pytest.mark.parametrize("null", ["smooth", "uniform", "normal"])
def test_equal_scores_have_no_gap(null):
    result = gt.gap_test([40] * 5, bases=100, null=null)
    assert (result.pvalue == 1).all() and result.best_cluster == () and len(result.leaders) == 5
    assert "no significant gap" in result.verdict
    assert any("almost no power" in note for note in result.notes)


def test_the_true_best_is_among_the_leaders():
    rng, bases = np.random.default_rng(2), np.array([20, 50, 100, 400, 1000, 150])
    results = [gt.gap_test(100 * rng.binomial(bases, 0.38) / bases, bases=bases, null="uniform") for _ in range(150)]
    assert np.mean([len(result.leaders) / 6 for result in results]) >= 0.93


def test_figures_for_each_concept():
    result = gt.gap_test({"A": 60, "B": 50, "C": 48, "D": 20}, bases=150)
    assert result.intervals[1] == pytest.approx([42.1, 57.9], abs=0.01)  # Wilson's
    assert result.letters == ("b C D", "D", "D", "")  # z is 1.74 against B and 2.09 against C
    assert result.rank_intervals[[0, 3], 0].tolist() == [1, 4]
    assert result.p_best.sum() == pytest.approx(1) and result.p_best[0] == pytest.approx(0.945, abs=0.015)
    assert result.verdict.startswith("The leaders are A")


def test_without_bases_there_are_no_leaders():
    result = gt.gap_test(TOP | FIELD)
    assert result.leaders is None and result.hurdle == 67
    assert any("Sampling error is unknown" in note for note in result.notes)


def test_proportions_are_not_read_as_tiny_percentages():
    percent = gt.gap_test(TOP | FIELD, bases=200)
    shares = {name: score / 100 for name, score in (TOP | FIELD).items()}
    proportions = gt.gap_test(shares, bases=200)
    assert proportions.leaders == percent.leaders and proportions.pvalue == pytest.approx(percent.pvalue, abs=1e-4)
    assert len(gt.gap_test(shares, bases=200, unit="percent").leaders) == 33


def test_means_work_with_standard_errors():
    result = gt.gap_test({"A": 4.6, **{f"c{k}": 3 + k / 40 for k in range(20)}}, errors=0.05)
    assert result.leaders == result.best_cluster == ("A",)


def test_numpy_scalars_are_accepted_as_options():
    assert quick(FIELD, seed=np.int64(3), among=np.int64(9)).to_dict() == quick(FIELD, seed=3, among=9).to_dict()


def test_every_form_of_scores_agrees():
    scores, bases = TOP | FIELD, {name: 100 + 7 * k for k, name in enumerate(TOP | FIELD)}
    table = {"concept": list(scores), "score": list(scores.values()), "base": list(bases.values())}
    forms = [
        quick(scores, bases=bases),
        quick(pd.Series(scores), bases=pd.Series(bases).iloc[::-1]),
        quick(scores, bases=list(bases.values())),
        quick(table),
        quick(pd.DataFrame(table).set_index("concept"), bases="base"),
    ]
    assert all(form.to_dict() == forms[0].to_dict() for form in forms)


@given(st.lists(st.floats(0, 100).map(lambda x: round(x, 3)), min_size=3, max_size=25), st.sampled_from([None, 1, 30]))
def test_clusters_partition_the_concepts(scores, bases):
    result = quick(scores, bases=bases)
    assert sum(result.clusters, ()) == result.labels
    assert ((result.pvalue > 0) & (result.pvalue <= 1)).all()
    assert bases is None or result.labels[0] in result.leaders


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ([1, 2], {}, "at least 3"),
        ([], {}, "at least 3"),
        ({"a": 1, "b": np.nan, "c": 3}, {}, "'b' is missing"),
        ([1, 2, np.inf], {}, "finite"),
        ([1, 2, "x"], {}, "'x'.*not a number"),
        ({1: 5, "1": 6, 2: 7}, {}, "duplicate '1'"),
        ([10, 20, 130], {"bases": 100}, "130.*from 0 to 100"),
        ([10, 20, 30], {"bases": [100, 100]}, "3 scores but 2 bases"),
        ([10, 20, 30], {"bases": 0}, "at least 1"),
        ([10, 20, 30], {"null": "flat"}, "'smooth', 'uniform', 'normal'"),
        ([10, 20, 30], {"method": "exact"}, "Only null='uniform'"),
        ([10, 20, 30], {"among": 7}, "from 2 to 3"),
        ([10, 20, 30], {"alpha": 5}, "between 0 and 1"),
        ([10, 20, 30], {"n_resamples": 5}, "never reach"),
        ([10, 20, 30], {"n_resamples": 10**12}, "100,000,000"),
        ([10, 20, 30], {"workers": 0}, "workers"),
        (np.arange(100_001.0), {}, "limit is 100,000"),
    ],
)
def test_bad_input_names_its_cause(scores, options, message):
    with pytest.raises(gt.InputError, match=message):
        gt.gap_test(scores, **options)


def test_placing_new_concepts():
    placed = gt.place_concepts({"star": 69, "plain": 33.7}, TOP | FIELD, bases=400, databank_bases=400)
    assert placed.percentiles == pytest.approx([100 * 32 / 33, 100 * 15 / 33])
    assert (placed.hurdle, placed.clears, placed.joined, placed.left) == (67, (True, False), ("star",), ())
    assert placed.p_clears == pytest.approx([0.728, 0], abs=0.005)
    assert placed.ranks.tolist() == [2, 20]


def test_placing_without_a_hurdle_or_on_another_scale():
    assert gt.place_concepts(40, FIELD).clears is None
    assert gt.place_concepts(0.69, TOP | FIELD, bases=400, databank_bases=400).scores == pytest.approx([69])
    with pytest.raises(gt.InputError, match="one scale"):
        gt.place_concepts(0.69, TOP | FIELD)
    with pytest.raises(gt.InputError, match="duplicate 'A'"):
        gt.place_concepts({"A": 50}, TOP | FIELD)
