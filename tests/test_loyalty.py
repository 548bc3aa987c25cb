import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st

import gaptree as gt
from gaptree._kernels import vector
from gaptree._structure import study as study_module
from gaptree._structure.study import Settings, Study
from gaptree._tables.attributes import read_products

PLAIN = {"n_bootstrap": 0, "n_permutations": 0}


def study_of(matrix, products, n_bootstrap=20):
    described = read_products(products, "product").attributes(matrix.labels)
    return Study(matrix, described, Settings("loyalty", 0.05, n_bootstrap, 999, 0), 1)


def test_reference_values_on_the_papers_example(example):
    result = gt.rank_attributes(*example)
    assert result.order == ("brand", "color", "size") and not result.established
    assert (result.levels[0].gain["brand"], result.levels[0].information["brand"]) == pytest.approx(
        (8.48469, 34.74112), abs=5e-6
    )
    assert result.levels[0].adjusted_entropy["brand"] == pytest.approx(0.49138, abs=5e-6)


@given(st.integers(8, 16), st.integers(0, 10**6))
def test_loyalty_against_its_twin_at_every_level(n, seed):
    rng = np.random.default_rng(seed)
    states = {name: rng.permutation(n) % size for name, size in (("a", 2), ("b", 3), ("c", 2))}
    counts = 0.5 + rng.poisson(1 + 3 * (states["a"][:, None] == states["a"]) + (states["b"][:, None] == states["b"]))
    result = gt.rank_attributes(gt.SwitchingMatrix(counts, shares=False), {"product": range(n), **states}, **PLAIN)
    partitions = np.zeros(n, int)
    for level in result.levels[:2]:
        for name in level.gain:
            gain, information, w = twins.loyalty(counts, states[name], partitions)
            assert (level.gain[name], level.information[name]) == pytest.approx((gain, information), abs=1e-4)
            assert gain < 1e-3 or level.loyalty[name] == pytest.approx(w, abs=1e-4)
        partitions = partitions * 3 + states[level.attribute]


def test_replicates_and_periods_against_the_twin():
    market = gt.datasets.simulate_market(n_products=20, launched=["P1", "P2", "P3"])
    matrix = gt.count_switches(market.purchases)
    study = study_of(matrix, market.products)
    fit, (leaving, arriving) = study.fit(study.flows.switches, np.arange(5), resampled=True), study.timing
    for replicate in (0, 17):
        counts = np.zeros((20, 20))
        for fold, weight in zip(matrix._folds, study.fold_weights[replicate], strict=True):
            counts[fold.cells["origin"], fold.cells["destination"]] += weight * fold.cells["weight"]
        expected = [
            twins.loyalty(counts, states, np.zeros(20), leaving @ arriving.T)[:2] for states in study.attributes.codes
        ]
        assert np.transpose([fit.gain[replicate], fit.information[replicate]]) == pytest.approx(
            np.array(expected), abs=1e-3
        )


def test_permutations_against_the_twin(example):
    from itertools import permutations

    study, counts = study_of(*example), example[0].counts.toarray()
    every = [
        [twins.loyalty(counts, states[list(order)], np.zeros(5))[0] for states in study.attributes.codes]
        for order in permutations(range(5))
    ]
    drawn = study.permuted_gains(study.flows.switches, np.arange(3))
    assert np.abs(drawn[:, None] - every).max(axis=2).min(axis=1).max() < 1e-4  # one permutation serves all attributes
    assert drawn.mean(axis=0) == pytest.approx(np.mean(every, axis=0), rel=0.25)


@pytest.mark.parametrize("isa", vector.AVAILABLE)
def test_instruction_set_workers_and_column_order_change_nothing(market, matrix, tree, isa, monkeypatch):
    monkeypatch.setattr(study_module, "loyalty", vector.load("loyalty", isa))
    monkeypatch.setattr(study_module, "_WORK_PER_TASK", 1000)
    reversed_table = {name: values[::-1] for name, values in reversed(market.products.items())}
    assert gt.partition(matrix, reversed_table, workers=3).to_dict() == tree.to_dict()


def test_a_lopsided_random_flag_fools_only_the_paper(market, matrix):
    products = {**market.products, "flag": np.arange(48) == np.argmin(matrix.counts.sum(axis=0))}
    assert gt.rank_attributes(matrix, products, criterion="adjusted", **PLAIN).order[0] == "flag"
    assert gt.rank_attributes(matrix, products, **PLAIN).order[0] == "form"


@pytest.mark.parametrize(("maker_loyalty", "top"), [(1.5, "maker"), (0, "brand")])
def test_a_coarser_attribute_is_promoted_only_with_loyalty_of_its_own(maker_loyalty, top):
    brand = np.arange(48) // 4
    maker = brand // 3
    rates = 1 + 40 * (brand[:, None] == brand) + maker_loyalty * (maker[:, None] == maker)
    matrix = gt.SwitchingMatrix(np.random.default_rng(0).poisson(rates))
    level = gt.rank_attributes(matrix, {"product": range(48), "brand": brand, "maker": maker}).levels[0]
    assert level.scores["brand"] > level.scores["maker"] and level.attribute == top and level.stability > 0.8


def test_household_weights_do_not_inflate_the_evidence(market):
    gains = [
        gt.rank_attributes(
            gt.count_switches({**market.purchases, "w": np.full(18_000, w)}, weight="w"), market.products, **PLAIN
        )
        .levels[0]
        .gain
        for w in (1, 5000)
    ]
    assert gains[0] == pytest.approx(gains[1])


def test_shares_are_not_sample_sizes(market, matrix):
    counts = matrix.counts.toarray()
    results = [
        gt.rank_attributes(
            gt.SwitchingMatrix(whole * counts / counts.sum(axis=1, keepdims=True), matrix.labels), market.products
        )
        for whole in (1, 100)
    ]
    level = results[0].levels[0]
    assert results[0].order == results[1].order and level.scores == pytest.approx(results[1].levels[0].scores)
    assert (level.attribute, level.pvalue, level.stability, level.established) == ("form", None, None, False)
