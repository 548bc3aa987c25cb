from itertools import permutations

import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

import gaptree as gt
from gaptree._kernels import vector
from gaptree._structure import model
from gaptree._structure.model import LoyaltyModel
from gaptree._structure.study import Settings, Study
from gaptree._tables.attributes import read_products

PLAIN = {"n_bootstrap": 0, "n_permutations": 0}


def study_of(matrix, products, n_bootstrap=20, n_permutations=999):
    described = read_products(products, "product").attributes(matrix.labels)
    return Study(matrix, described, Settings("loyalty", 0.05, n_bootstrap, n_permutations, 0), 1)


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
    fit, (leaving, arriving) = LoyaltyModel(study, study.flows.switches, np.arange(5)).resampled(), study.timing
    for replicate in (0, 17):
        counts = np.zeros((20, 20))
        for fold, weight in zip(matrix._folds, study.fold_weights[replicate], strict=True):
            counts[fold.cells["origin"], fold.cells["destination"]] += float(weight) * fold.cells["weight"]
        expected = [
            twins.loyalty(counts, states, np.zeros(20), leaving @ arriving.T)[:2] for states in study.attributes.codes
        ]
        assert np.transpose([fit.gain[replicate], fit.information[replicate]]) == pytest.approx(
            np.array(expected), abs=1e-3
        )


@pytest.mark.parametrize("n_permutations", [99, 999])
def test_permutations_against_the_twin(example, n_permutations):
    study, counts = study_of(*example, n_permutations=n_permutations), example[0].counts.toarray()
    every = [
        [twins.loyalty(counts, states[list(order)], np.zeros(5))[0] for states in study.attributes.codes]
        for order in permutations(range(5))
    ]
    drawn = LoyaltyModel(study, study.flows.switches, np.arange(3)).permuted_gains().T
    assert len(drawn) == min(120, n_permutations + 1) and drawn[0] == pytest.approx(every[0], abs=1e-4)
    assert np.abs(drawn[:, None] - every).max(axis=2).min(axis=1).max() < 1e-4  # one permutation serves all attributes
    assert len(drawn) < 120 or np.sort(drawn, axis=0) == pytest.approx(np.sort(every, axis=0), abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_market_is_tested_exactly_whatever_the_seed(example, seed):
    assert gt.rank_attributes(*example, seed=seed).levels[0].pvalue == pytest.approx(8 / 120)


def test_random_permutations_with_periods_follow_the_law_of_the_twin():
    market = gt.datasets.simulate_market(n_products=20, launched=["P1", "P2", "P3"])
    matrix, rng = gt.count_switches(market.purchases), np.random.default_rng(0)
    study = study_of(matrix, market.products)
    model, together = LoyaltyModel(study, study.flows.switches, np.arange(5)), study.timing[0] @ study.timing[1].T
    drawn, states = model.permuted_gains(), study.attributes.codes[-1]
    slow = [
        twins.loyalty(matrix.counts.toarray(), rng.permutation(states), np.zeros(20), together)[0] for _ in range(150)
    ]
    assert drawn[:, 0] == pytest.approx(model.fit.gain[0], rel=1e-4, abs=1e-3)
    assert ks_2samp(drawn[-1, 1:].round(2), np.round(slow, 2), method="asymp").pvalue > 0.001


def test_attributes_permuted_together_score_as_they_do_alone():
    """Seven attributes, among them more states than one word has bits for."""
    rng, n = np.random.default_rng(0), 1200
    products = {"product": range(n), **{f"a{k}": rng.integers(k, size=n) for k in (2, 3, 600, 601, 602, 603, 604)}}
    study = study_of(gt.SwitchingMatrix(rng.poisson(0.02, (n, n))), products, n_permutations=40)
    alone = [LoyaltyModel(study, study.flows.switches, np.array([k])).permuted_gains()[0] for k in range(7)]
    assert np.array_equal(LoyaltyModel(study, study.flows.switches, np.arange(7)).permuted_gains(), alone)


@pytest.mark.parametrize("mean", [0.3, 30, 1e5])
def test_single_precision_replicates_hold_up_from_sparse_counts_to_huge_ones(mean):
    rng = np.random.default_rng(0)
    sizes, states = rng.lognormal(0, 1.5, 40), {"a": np.arange(40) % 3, "b": np.minimum(np.arange(40), 30)}
    rates = mean * np.outer(sizes, sizes) * (1 + mean**-0.5 * (states["a"][:, None] == states["a"]))
    study = study_of(gt.SwitchingMatrix(rng.poisson(rates)), {"product": range(40), **states}, n_bootstrap=0)
    model = LoyaltyModel(study, study.flows.switches, np.arange(2))
    assert model.permuted_gains()[:, 0] == pytest.approx(model.fit.gain[0], rel=2e-3, abs=1e-2)


@pytest.mark.parametrize("isa", vector.AVAILABLE)
def test_instruction_set_workers_and_column_order_change_nothing(market, matrix, tree, isa, monkeypatch):
    for kernel in ("loyalty", "permutations"):
        monkeypatch.setattr(model, kernel, vector.load(kernel, isa))
    monkeypatch.setattr(model, "_WORK_PER_TASK", 1000)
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
