import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st

import gaptree as gt

PAPER = {"criterion": "adjusted", "n_bootstrap": 0, "n_permutations": 0}


@pytest.mark.parametrize("options", [PAPER, {"criterion": "adjusted"}])
def test_the_papers_reference_values(example, options):
    result = gt.rank_attributes(*example, **options)
    assert result.order == ("brand", "color", "size")
    assert result.levels[0].scores == pytest.approx({"brand": 0.49138, "color": 0.74389, "size": 0.68736}, abs=5e-6)
    assert result.levels[0].raw_entropy["color"] == pytest.approx(0.51563, abs=5e-6)
    assert result.levels[1].scores == pytest.approx({"color": 0.36338, "size": 0.71182}, abs=5e-6)


def check_against_twin(counts, states, options):
    products = {"product": range(len(counts)), **states}
    result = gt.rank_attributes(gt.SwitchingMatrix(counts, shares=False), products, attributes=list(states), **options)
    partitions = [()] * len(counts)
    for level in result.levels:
        for name in level.scores:
            expected = twins.switching_entropy(counts, list(states[name]), partitions)
            assert (level.raw_entropy[name], level.adjusted_entropy[name]) == pytest.approx(expected, abs=1e-9)
        partitions = [(*path, state) for path, state in zip(partitions, states[level.attribute], strict=True)]
    return result


@given(st.integers(2, 12), st.integers(1, 14), st.integers(0, 10**6), st.sampled_from(["adjusted", "loyalty"]))
def test_entropy_against_its_twin(n, n_attributes, seed, criterion):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(0.7, (n, n)) * rng.random((n, n))
    counts[0, 1] += 1
    counts[-1] *= seed % 2 or n == 2  # a product seen only last
    states = {f"a{k}": rng.integers(1 + k % 5, size=n) for k in range(n_attributes)}
    result = check_against_twin(counts, states, PAPER | {"criterion": criterion})
    assert criterion == "loyalty" or all(
        level.scores[level.attribute] <= min(level.scores.values()) + 1e-9 for level in result.levels
    )


def test_an_attribute_with_many_states_against_the_twin():
    rng = np.random.default_rng(0)
    check_against_twin(
        rng.poisson(0.2, (400, 400)) * 1.0, {"few": np.arange(400) % 2, "many": np.arange(400) % 301}, PAPER
    )


def test_threads_change_no_bit():
    rng, n = np.random.default_rng(0), 1200
    counts = rng.random((n, n)) * (rng.random((n, 1)) < 0.9)
    products = {"product": np.arange(n), **{f"a{k}": rng.integers(k, size=n) for k in (2, 3, 4, 5, 6, 7, 8, 9, 400)}}
    products["a2"] = np.arange(n) % 40 == 0  # lopsided, so that it goes first and most cells stay
    results = [gt.rank_attributes(gt.SwitchingMatrix(counts), products, workers=k, **PAPER) for k in (1, 2, 13)]
    assert results[0].order[0] == "a2"
    assert results[0].to_dict() == results[1].to_dict() == results[2].to_dict()


def test_thousands_of_states_need_no_square_table():
    from scipy.sparse import coo_array

    n = 60_000
    matrix = gt.SwitchingMatrix(coo_array((np.ones(2 * n), (np.arange(2 * n) % n, np.arange(2 * n) * 7 // 3 % n))))
    result = gt.rank_attributes(
        matrix, {"product": np.arange(n), "line": np.arange(n) // 2, "odd": np.arange(n) % 2}, **PAPER
    )
    assert result.order == ("line", "odd")


def test_a_product_never_bought_changes_nothing(example):
    matrix, products = example
    padded = gt.SwitchingMatrix(np.pad(matrix.counts.toarray(), (0, 1)), [*matrix.labels, "F"])
    listed = {name: [*values, "F"] for name, values in products.items()}
    for options in (PAPER, {"n_bootstrap": 0}):
        assert gt.rank_attributes(padded, listed, **options).levels[0].scores == pytest.approx(
            gt.rank_attributes(*example, **options).levels[0].scores
        )
    assert gt.dissimilarity(padded, measure="lift").labels == matrix.labels
