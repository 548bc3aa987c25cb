import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st

import gaptree as gt
from gaptree._structure.descent import Descent, Switches
from gaptree._structure.tree import switches_of


def test_each_branch_picks_its_own_attribute(market, tree):
    root = tree.root
    assert (root.attribute, root.established, root.pvalue, root.stability) == ("form", True, 0.001, 1)
    assert {state: child.attribute for state, child in root.children.items()} == {
        state: order[0] for state, order in market.hierarchy.items()
    }
    assert root.margin == pytest.approx(root.scores["form"] - root.scores[root.runner_up])
    for _, node in root.walk():
        if node.children:
            assert sorted(name for child in node.children.values() for name in child.labels) == sorted(node.labels)
            assert sum(child.share for child in node.children.values()) == pytest.approx(node.share)


def test_shuffled_attributes_seldom_give_a_split(market, matrix):
    rng = np.random.default_rng(0)
    shuffled = [{**market.products, "product": rng.permutation(market.products["product"])} for _ in range(60)]
    roots = [gt.partition(matrix, products, n_bootstrap=0, n_permutations=99).root for products in shuffled]
    assert sum(root.attribute is not None for root in roots) <= 7


def test_no_structure_is_an_answer():
    flat = gt.datasets.simulate_market(loyalty=0)
    tree = gt.partition(gt.count_switches(flat.purchases), flat.products)
    assert tree.root.attribute is None and tree.root.unexplained and tree.verdict.startswith("No structure")


def test_a_brand_that_replaces_another_is_no_structure():
    products = gt.datasets.simulate_market().products
    come, go = (
        [name for name, own in zip(products["product"], products["brand"], strict=True) if own == brand]
        for brand in ("Alder", "Birch")
    )
    matrix = gt.count_switches(gt.datasets.simulate_market(loyalty=0, launched=come, delisted=go).purchases)
    assert gt.partition(matrix, products).root.attribute is None
    assert gt.partition(gt.SwitchingMatrix(matrix.counts, matrix.labels), products).root.attribute == "brand"


def test_pinning_limits_and_pooling(market, matrix):
    pinned = gt.partition(matrix, market.products, order=["Label"], max_depth=2, min_share=0.1).root
    assert (pinned.attribute, pinned.pinned, pinned.established, len(pinned.children)) == ("label", True, False, 3)
    assert max(len(path) for path, _ in pinned.walk()) == 2
    lines = {
        "product": market.products["product"],
        "line": [f"{form} {k % 4}" for k, form in enumerate(market.products["form"])],
    }
    other = gt.partition(matrix, lines, min_share=0.1).root.children["Other"]
    assert len(other.pooled) >= 2 and not other.children


def test_too_few_products_split_without_being_established(example):
    root = gt.partition(*example).root
    assert (root.attribute, root.established, root.children["a"].attribute) == ("brand", False, "color")


def test_the_tree_is_a_probability_model(matrix, tree):
    model, products = Descent.fit(tree._paths(matrix.labels), switches_of(matrix)), np.arange(48)
    chances = model.probability(products[:, None], products[None]) * (1 - np.eye(48))
    assert chances.sum(axis=1) == pytest.approx(1)


@given(st.integers(2, 12), st.integers(1, 4), st.integers(0, 10**6))
def test_the_fit_of_that_model_against_its_twin(n, n_depths, seed):
    rng = np.random.default_rng(seed)
    paths = np.zeros((n_depths, n), np.int64)
    for depth in range(1, n_depths):
        is_leaf = np.append(rng.random(3**depth) < 0.2, True)
        paths[depth] = np.where(is_leaf[paths[depth - 1]], -1, 3 * paths[depth - 1] + rng.integers(3, size=n))
    counts = rng.poisson(rng.lognormal(0, 2, (n, n))) * (1 - np.eye(n))
    model = Descent.fit(paths, Switches(*counts.nonzero(), counts[counts > 0]))
    chances = model.probability(np.arange(n)[:, None], np.arange(n)[None]) * (1 - np.eye(n))
    assert chances == pytest.approx(twins.descent(paths, counts, 60), abs=1e-9)


def test_log_loss_is_near_the_truth_on_held_out_households(market, matrix):
    train, test = matrix.split()
    order = [int(name[1:]) - 1 for name in test.labels]
    truth = market.transitions[np.ix_(order, order)] * (1 - np.eye(48))
    switches = test.counts.toarray() * (1 - np.eye(48))
    best = -np.average(np.log(truth / truth.sum(axis=1, keepdims=True) + np.eye(48)), weights=switches)
    assert best < gt.partition(train, market.products).log_loss(test) < best + 0.08


def test_log_loss_places_products_it_has_not_seen(market, matrix):
    early = gt.count_switches(market.purchases, only=market.products["product"][3:])
    assert 2 < gt.partition(early, market.products).log_loss(matrix) < 4


def test_hierarchies_are_compared_on_held_out_households(market, matrix):
    result = gt.compare_hierarchies(matrix, market.products, {"by label": ["label"], "by form": ["form"]})
    loss = dict(zip(result.labels, result.log_loss, strict=True))
    assert loss["fitted tree"] < loss["by form"] < loss["share alone"] - 0.1
    assert loss["by label"] == pytest.approx(loss["share alone"], abs=0.01)
    assert (result.intervals[2:, 0] > 0).all() and (result.intervals[:, 1] >= result.difference).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"product": list("ABCDD")}, {}, "row 5, column 'product': 'D' is a duplicate"),
        ({"product": list("ABCDX")}, {}, "1 of 5 products are not listed.*'E'"),
        ({"product": list("abcde")}, {}, "5 of 5.*upper and lower case"),
        ({}, {"order": ["colour"]}, "Did you mean 'color'"),
        ({}, {"order": ["size", "size"]}, "duplicate"),
        ({}, {"criterion": "gini"}, "not an option"),
        ({}, {"n_bootstrap": 10**7}, "100,000"),
        ({}, {"n_permutations": 5}, "never reach"),
        ({f"a{k}": list("xyxyx") for k in range(200)}, {}, "limit is 200"),
    ],
)
def test_bad_products_and_options_name_their_cause(example, change, options, message):
    with pytest.raises(gt.InputError, match=message):
        gt.partition(example[0], example[1] | change, **options)
