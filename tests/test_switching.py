import pickle
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array

import gaptree as gt
from gaptree._switching import coding, folds, hands
from gaptree._tables import frames, table

NAMES = ("household", "time", "product", "basket", "context", "weight")
LINES = st.lists(
    st.tuples(
        st.integers(0, 4), st.integers(0, 9), st.integers(0, 5), st.none() | st.integers(0, 5), st.sampled_from("xy")
    ),
    min_size=1,
    max_size=90,
)


def cells(matrix):
    columns = matrix.to_columns()
    return dict(zip(zip(columns["from"], columns["to"], strict=True), columns["count"], strict=True))


def same_bits(a, b):
    folds_agree = all(
        np.array_equal(x.cells[:], y.cells[:])
        and np.array_equal(x.sales, y.sales)
        and np.array_equal(x.amounts, y.amounts)
        for x, y in zip(a._folds, b._folds, strict=True)
    )
    return a.to_dict() == b.to_dict() and folds_agree and np.array_equal(a._timeline.activity, b._timeline.activity)


@given(LINES, st.sets(st.sampled_from(NAMES[3:])), st.none() | st.integers(0, 3))
def test_pairs_against_their_twin(lines, used, longest):
    lines = [
        (h, t, p, b if "basket" in used else None, c if "context" in used else 0, 1 + h / 3 if "weight" in used else 1)
        for h, t, p, b, c in lines
    ]
    log = dict(zip(NAMES, zip(*lines, strict=True), strict=True))
    matrix = gt.count_switches(log, **{name: name for name in used}, max_interval=longest, check_order=False)
    expected = twins.count_switches(lines, np.inf if longest is None else longest)
    assert cells(matrix) == pytest.approx({cell: weights[0] for cell, weights in expected.items()})
    assert matrix._counts.capped == pytest.approx([expected[cell][1] for cell in cells(matrix)])


def test_a_long_household_with_bunched_times_against_the_twin():
    rng = np.random.default_rng(0)
    lines = [(k % 2, float(rng.integers(300)) if k else 1e12, rng.integers(4), None, 0, 1) for k in range(900)]
    matrix = gt.count_switches(dict(zip(NAMES, zip(*lines, strict=True), strict=True)))
    assert cells(matrix) == pytest.approx({cell: weights[0] for cell, weights in twins.count_switches(lines).items()})


@pytest.fixture(scope="module")
def messy():
    rng, n = np.random.default_rng(0), 90_000
    frame = pd.DataFrame(
        {name: rng.integers(size, size=n) for name, size in zip(NAMES, (900, 40, 60, 50, 2), strict=False)}
    )
    return frame.assign(weight=1 + frame.household / 7, quantity=rng.random(n), revenue=rng.random(n))


EVERYTHING = {name: name for name in (*NAMES[3:], "quantity", "revenue")}


def test_row_order_workers_batches_and_disk_change_no_bit(messy, monkeypatch, tmp_path):
    reference = gt.count_switches(messy, **EVERYTHING)
    monkeypatch.setattr(frames, "BATCH_ROWS", 7001)
    monkeypatch.setattr(table, "BATCH_ROWS", 9000)
    monkeypatch.setattr(hands, "_SPILL_BYTES", 1_000_000)
    monkeypatch.setattr(folds, "_CELLS_AT_ONCE", 5000)
    monkeypatch.setattr(coding, "MEMORY_BUDGET", 10_000)
    shuffled = messy.sample(frac=1, random_state=1)
    shuffled.to_parquet(tmp_path / "log.parquet", index=False)
    assert same_bits(reference, gt.count_switches(shuffled, **EVERYTHING, workers=3))
    on_disk = gt.count_switches(tmp_path / "log.parquet", **EVERYTHING, workers=2)
    assert type(on_disk._folds[-1].cells).__name__ == "OnDisk" or type(on_disk._folds[-2].cells).__name__ == "OnDisk"
    assert same_bits(reference, on_disk) and same_bits(reference, pickle.loads(pickle.dumps(on_disk)))


@pytest.mark.parametrize("odd_time", [-1, 0.5, 2**32 - 1, 2**32])
def test_batches_with_and_without_whole_times_mix_in_memory_and_on_disk(odd_time, monkeypatch):
    rng = np.random.default_rng(0)
    lines = [(k % 7, odd_time if k < 7 else rng.integers(90), rng.integers(4), None, 0, 1) for k in range(400)]
    log = pd.DataFrame(lines, columns=NAMES).astype({"time": float})
    expected = {cell: weights[0] for cell, weights in twins.count_switches(lines).items()}
    entropy = gt.switching_entropy(log).entropy
    monkeypatch.setattr(frames, "BATCH_ROWS", 100)
    monkeypatch.setattr(table, "BATCH_ROWS", 100)
    monkeypatch.setattr(coding, "MEMORY_BUDGET", 0)
    assert cells(gt.count_switches(log)) == pytest.approx(expected)
    monkeypatch.setattr(frames.FrameTable, "is_streamed", True)
    assert cells(gt.count_switches(log)) == pytest.approx(expected)
    monkeypatch.setattr(frames.FrameTable, "is_streamed", False)
    assert np.array_equal(gt.switching_entropy(log).entropy, entropy)


def test_the_timeline_holds_each_switch_once_when_baskets_outgrow_the_first_buffer(messy):
    matrix = gt.count_switches(messy, basket="basket")
    assert sum(len(fold.cells) for fold in matrix._folds) > 2 * len(messy)
    switches = matrix.counts.toarray() * (1 - np.eye(len(matrix.labels)))
    _, arrivals, departures = matrix._timeline.strata(1)[0].T
    assert arrivals == pytest.approx(switches.sum(axis=0), rel=1e-4)
    assert departures == pytest.approx(switches.sum(axis=1), rel=1e-4)


@pytest.mark.parametrize("spell", [str, float, lambda value: f" {value}.0"])
def test_an_id_lands_in_the_same_fold_however_it_is_typed(messy, spell):
    respelled = messy.assign(household=messy.household.map(spell), product=messy["product"].map(spell))
    assert same_bits(gt.count_switches(messy), gt.count_switches(respelled))


def test_folds_never_change():
    """Pickled matrices are added fold by fold, so the hash is part of their format."""
    matrix = gt.count_switches({"household": [1, 1, "a", "a"], "time": [1, 2, 1, 2], "product": list("wxyz")})
    assert [index for index, fold in enumerate(matrix._folds) if len(fold.cells)] == [41, 219]


def test_halves_and_sums(messy):
    whole = gt.count_switches(messy, **EVERYTHING)
    first, second = whole.split()
    assert first.n_households + second.n_households == 900 and 400 < first.n_households < 500
    assert cells(first + second) == pytest.approx(cells(whole))
    early = (messy.household < 300) & (messy["product"] > 5) & (messy.time < 9)
    parts = [messy[early], messy[messy.household >= 300]]
    total = sum(gt.count_switches(part, **EVERYTHING) for part in parts)
    together = gt.count_switches(pd.concat(parts), **EVERYTHING)
    assert cells(total.split()[0]) == pytest.approx(cells(together.split()[0]))
    assert np.array_equal(total._timeline.activity, together._timeline.activity)
    with pytest.raises(gt.InputError, match="different `max_interval`"):
        whole + gt.count_switches(messy, **EVERYTHING, max_interval=3)


def test_everything_left_out_is_counted():
    rows = [
        (1, 1, "a", 1),
        (None, 2, "a", 1),
        (1, None, "a", 1),
        (1, 3, "", 1),
        (1, 4, "a", 0),
        (1, 5, "a", -1),
        (1, 6, "a", None),
    ]
    rows += [(1, 7, "z", 1), (1, 8, "b", 2), (1, 9, "b", 1), (1, 99, "a", 1)]
    log = dict(zip(("household", "time", "product", "quantity"), zip(*rows, strict=True), strict=True))
    matrix = gt.count_switches(log, quantity="quantity", end=50, only=["a", "b"], max_interval=2)
    assert cells(matrix) == {("b", "b"): 1}
    reasons = (
        "no_household",
        "no_time",
        "no_product",
        "no_quantity",
        "outside_window",
        "other_products",
        "pairs_too_far_apart",
    )
    assert {reason: n for reason, n in matrix.audit.items() if n} == dict.fromkeys(reasons, 1) | {
        "quantity_not_positive": 2
    }


@pytest.mark.parametrize("longest", [30, "30 days", timedelta(days=30), np.timedelta64(720, "h")])
def test_intervals_and_windows_with_dates(longest):
    log = {
        "household": [1] * 4,
        "time": ["2024-01-01", "2024-01-31", "2024-03-05 18:00", "2024-03-06"],
        "product": list("abcd"),
    }
    assert cells(gt.count_switches(log, max_interval=longest)) == {("a", "b"): 1, ("c", "d"): 1}
    assert cells(gt.count_switches(log, start="2024-01-02", end="2024-03-05")) == {("b", "c"): 1}


def test_elapsed_times_are_days():
    log = pd.DataFrame({"household": 1, "time": pd.to_timedelta([1, 2, 9], "D"), "product": list("abc")})
    assert cells(gt.count_switches(log, max_interval=3)) == {("a", "b"): 1}


def test_a_default_card_is_left_out_but_heavy_buyers_are_not(market):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(market.purchases).assign(time=lambda frame: frame.time.astype("int64"))
    card = pd.DataFrame(
        {"household": 0, "time": np.arange(50_000), "product": rng.choice(market.products["product"], 50_000)}
    )
    matrix = gt.count_switches(pd.concat([log, card]))
    assert cells(matrix) == cells(gt.count_switches(log)) and matrix.audit["outsized_household"] == 50_000
    assert gt.count_switches(card).n_pairs == 49_999
    assert gt.count_switches(pd.concat([log, card]), max_lines=None).n_households == 1501


def test_a_log_sorted_by_product_is_refused(market):
    log = (
        pd.DataFrame(market.purchases)
        .sort_values(["household", "product"])
        .assign(time=lambda frame: range(len(frame)))
    )
    with pytest.raises(gt.InputError, match="sorted by product within household"):
        gt.count_switches(log)
    assert gt.count_switches(log, check_order=False).n_pairs == 16_500


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"time": "tme"}, "no column 'tme'. Did you mean 'time'.*'household', 'time', 'product'"),
        ({"w": [1, 2]}, {"weight": "w"}, "varies within household 'Ann'"),
        ({"w": [1, None]}, {"weight": "w"}, "row 2, column 'w'"),
        ({"time": np.array([1, np.inf])}, {}, "not a finite number"),
        ({"time": [2**60, 2**60 + 1]}, {}, "ordered exactly"),
        ({"time": ["10:00", "10:05"]}, {}, "time of day with no date"),
        ({"time": [1]}, {}, "differ in length"),
        ({"household": [None, None]}, {}, "2 lines without a household"),
        ({}, {"max_interval": "3 weeks"}, "a number, as the times are"),
        ({"household": [1] * 2001, "time": [1] * 2001, "product": range(2001)}, {}, "more than 2,000 products"),
    ],
)
def test_bad_logs_name_their_cause(change, options, message):
    with pytest.raises(gt.InputError, match=message):
        gt.count_switches({"household": ["Ann", "Ann"], "time": [1, 2], "product": ["a", "b"], **change}, **options)


def test_matrices_are_aligned_by_label(example):
    matrix, _ = example
    frame = pd.DataFrame(matrix.counts.toarray(), matrix.labels, matrix.labels)
    forms = [
        frame.iloc[:, ::-1],
        frame.iloc[::-1].reset_index(),
        frame.reset_index().iloc[:, ::-1],
        frame.rename(columns=str.lower),
        matrix.to_columns(),
    ]
    assert all(cells(gt.SwitchingMatrix(form)) == cells(matrix) for form in forms)
    assert cells(gt.SwitchingMatrix(coo_array(frame.to_numpy()), matrix.labels)) == cells(matrix)
    assert cells(sum(matrix.split())) == cells(matrix)


def test_the_papers_brand_matrix(example):
    assert example[0].by(example[1], "brand").counts.toarray().tolist() == [[39, 2, 4], [3, 11, 3], [4, 1, 33]]


@pytest.mark.parametrize(
    ("counts", "labels", "message"),
    [
        ([[1, 2, 3], [4, 5, 6]], None, "not square"),
        ([[1, np.nan], [1, 1]], "ab", "'a' to 'b' is NaN"),
        ([[1, 1], [-2, 1]], "ab", "'b' to 'a' is -2"),
        ([[1, 1], [1, 1]], "aa", "duplicate 'a'"),
        ([[1, 1], [1, 1]], "abc", "3 labels"),
        ({"from": ["a", "b"], "a": [1, 1], "c": [1, 1]}, None, "labels that differ.*'b'.*'c'"),
        ({"from": ["a", "a"], "to": ["b", "b"], "count": [1, 2]}, None, "duplicate"),
    ],
)
def test_bad_matrices_name_their_cause(counts, labels, message):
    with pytest.raises(gt.InputError, match=message):
        gt.SwitchingMatrix(counts, labels and list(labels))
