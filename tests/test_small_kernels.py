"""Text, numbering, selection and resampling kernels, each against the obvious Python."""

import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csr_array
from scipy.stats import random_table

import gaptree as gt
from gaptree._decisions.memory import _random_tables
from gaptree._kernels import selection
from gaptree._kernels.folds import MISSING_KEY
from gaptree._kernels.numbering import Numbering
from gaptree._kernels.text import Text
from gaptree._switching.resampling import Entries, matrix_fold_weights
from gaptree._tables.labels import label
from gaptree._tables.table import keys_of
from gaptree._tables.times import parse_clock, parse_day

INTEGERS = st.integers(0, 19).flatmap(lambda digits: st.integers(-(10**digits), 10**digits)).map(str)
NEAR_NUMBERS = st.text("0123456789" * 3 + "-.,/:?e\u00b0", max_size=22)


@given(st.lists(INTEGERS | INTEGERS.map("{}.00".format) | NEAR_NUMBERS, min_size=1, max_size=40))
def test_keys_are_equal_where_labels_are_and_an_integer_is_its_own(texts):
    labels, keys = [label(text) for text in texts], keys_of(Text.of(texts)).tolist()
    for text, key in zip(labels, keys, strict=True):
        if re.fullmatch(r"0|-?[1-9]\d*", text) and abs(int(text)) < 2**63:
            assert key == int(text)
        else:
            assert abs(key) > 10**9 and (key == MISSING_KEY) == (text == "")
    assert len(set(keys)) >= len(set(labels))


@given(st.lists(NEAR_NUMBERS | st.decimals(-1e9, 1e9, places=7).map("{:f}".format), min_size=1, max_size=40))
def test_decimals_are_read_as_python_reads_them_or_left_for_it(texts):
    values = np.empty(len(texts))
    rest = Text.of(texts).decimals(ord("."), values)
    left = [""] * len(texts) if rest is None else rest.take(range(len(texts)))
    for text, value, unread in zip(texts, values, left, strict=True):
        if re.fullmatch(r"-?(\d+\.?\d*|\.\d+)", text):
            assert (value, unread) == (float(text), "")
        else:
            assert unread == text and (text or np.isnan(value))


CLOCK = r"[0-2]?[0-9]:[0-6][0-9](:[0-6][0-9](\.[0-9]{1,9})?)?( ?(Z|UTC|PM|[+-][0-2][0-9](:?[0-5][0-9])?))?"


DAY = r"(0000|0001|1900|1969|2000|2023|2024|9999|20x4)-[01][0-9]-[0-3][0189][ T]|1/3/24 "


@given(st.lists(st.tuples(st.from_regex(DAY, fullmatch=True), st.from_regex(CLOCK, fullmatch=True)), min_size=1))
def test_timestamps_are_read_as_python_reads_them_or_left_for_it(stamps):
    seconds = np.empty(len(stamps))
    rests = Text.of([day + clock for day, clock in stamps]).timestamps(seconds)
    for row, (day, clock) in enumerate(stamps):
        days, clocks = ("" if rest is None else rest.take([row])[0] for rest in rests)
        assert days in ("", day) and clocks in ("", clock)
        assert seconds[row] == (0 if days else parse_day(day, None)) + (0 if clocks else parse_clock(clock))


def test_every_day_of_two_centuries_is_plain_and_no_other():
    texts = [f"{y}-{m:02}-{d:02}" for y in range(1890, 2110) for m in range(14) for d in range(33)]
    seconds, days = np.empty(len(texts)), np.arange("1901", "2100", dtype="M8[D]")
    is_plain = keys_of(Text.of(texts).timestamps(seconds)[0]) == MISSING_KEY
    assert np.array(texts)[is_plain].tolist() == days.astype(str).tolist()
    assert np.array_equal(seconds[is_plain], days.astype("M8[s]").astype(float))


@pytest.mark.parametrize("distinct", [3, 1000, 200_000])
def test_numbering_goes_on_from_batch_to_batch(distinct):
    rng, numbering, known = np.random.default_rng(0), Numbering(), {MISSING_KEY: -1}
    for keys in np.append(rng.integers(distinct, size=99_999) << 20, MISSING_KEY).reshape(4, -1):
        codes, firsts = np.empty((2, len(keys)), np.int32)
        before = len(known) - 1
        new = firsts[: numbering.add(keys, codes, firsts)]
        assert codes.tolist() == [known.setdefault(key, len(known) - 1) for key in keys.tolist()]
        assert codes[new].tolist() == list(range(before, len(known) - 1))


@pytest.mark.parametrize("n", [30, 300, 70_000])
@pytest.mark.parametrize("per_row", [5, 200])
def test_short_and_long_rows_come_out_sorted(n, per_row):
    ends = np.repeat([0, 7, n - 1], per_row), np.random.default_rng(0).integers(n, size=3 * per_row)
    given = coo_array((np.arange(1.0, 3 * per_row + 1), ends), (n, n))
    found, expected = gt.SwitchingMatrix(given).counts, given.tocsr()
    assert np.array_equal(found.indices, expected.indices) and np.array_equal(found.data, expected.data)


@given(st.integers(1, 9), st.booleans(), st.integers(0, 10**6))
def test_the_cells_inside_partitions(n, with_diagonal, seed):
    rng = np.random.default_rng(seed)
    counts, partitions = csr_array(rng.poisson(0.7, (n, n))), rng.integers(3, size=n, dtype=np.int32)
    rows = rng.permutation(n)[: rng.integers(n + 1)]
    starts, cells = np.empty(len(rows) + 1, np.int64), np.empty(counts.nnz + 1, np.int64)
    selection.inside(counts.indptr.astype(np.int64), counts.indices, rows, partitions, with_diagonal, starts, cells)
    for k, row in enumerate(rows):
        ends = {cell: counts.indices[cell] for cell in range(*counts.indptr[row : row + 2])}
        inside = [cell for cell, j in ends.items() if partitions[j] == partitions[row] and (with_diagonal or j != row)]
        assert cells[starts[k] : starts[k + 1]].tolist() == inside


def test_reweighted_cells_are_the_folds_added_as_often_as_drawn(matrix):
    draws = matrix_fold_weights(matrix, 11, 0)
    for times, weights in zip(draws, Entries.of(matrix).reweighted(draws), strict=True):
        dense = np.zeros((48, 48))
        for count, fold in zip(times, matrix._folds, strict=True):
            dense[fold.cells["origin"], fold.cells["destination"]] += count * fold.cells["weight"]
        assert weights == pytest.approx(dense[matrix.counts.nonzero()])


def test_random_tables_follow_their_exact_law():
    table = np.array([[3, 0, 1], [0, 2, 0], [1, 1, 1]])
    drawn = Counter(map(tuple, _random_tables(table, 40_000, np.random.default_rng(0)).reshape(9, -1).T.tolist()))
    law = random_table(table.sum(axis=1), table.sum(axis=0)).pmf(np.reshape(list(drawn), (-1, 3, 3)))
    assert law.sum() > 0.999 and np.array(list(drawn.values())) / 40_000 == pytest.approx(law, abs=0.006)
