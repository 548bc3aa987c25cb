import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaptree as gt

QUICK = {"n_bootstrap": 0, "n_permutations": 0, "max_depth": 1}


def test_delisting_finds_the_true_destinations(market, tree):
    covered = []
    for number in (0, 7, 21, 40):
        truth = np.delete(market.transitions[number], number)
        names = np.delete(market.products["product"], number)
        result = gt.delist(tree, f"P{number + 1}", recent=None, n_bootstrap=60)
        assert np.abs([result.shares[name] for name in names] - truth / truth.sum()).sum() < 0.25
        covered += [
            result.intervals[name][0] <= share <= result.intervals[name][1]
            for name, share in zip(names, truth / truth.sum(), strict=True)
        ]
    assert np.mean(covered) > 0.85


def test_shares_units_and_revenue_add_up(market, tree):
    result = gt.delist(tree, ["P1", "P2"], walk_away=0.25, n_bootstrap=20)
    log = pd.DataFrame(market.purchases).groupby("product")[["quantity", "revenue"]].sum()
    assert not {"P1", "P2"} & result.shares.keys() and sum(result.shares.values()) == pytest.approx(0.75)
    assert sum(result.units.values()) == pytest.approx(0.75 * log.quantity[["P1", "P2"]].sum())
    assert result.revenue["P3"] == pytest.approx(result.units["P3"] * log.revenue["P3"] / log.quantity["P3"])
    assert result.by("form")["share"].sum() == pytest.approx(0.75)


def test_scope_and_active_range(market, tree):
    pods = {
        name for name, form in zip(market.products["product"], market.products["form"], strict=True) if form == "Pods"
    }
    assert gt.delist(tree, "P1", scope={"form": "pods"}, n_bootstrap=0).shares.keys() == pods - {"P1"}
    assert gt.delist(tree, "P1", active=["P1", "P9"], n_bootstrap=0).shares == {"P9": pytest.approx(1)}
    for options, message in [
        ({"active": ["P1"]}, "at least one"),
        ({"walk_away": 20}, "between 0 and 1"),
        ({"scope": {"form": "Tea"}}, "'Tea'"),
    ]:
        with pytest.raises(gt.InputError, match=message):
            gt.delist(tree, "P1", **options)


def test_demand_does_not_go_to_a_product_that_has_gone():
    market = gt.datasets.simulate_market(n_products=24, delisted=["P2"])
    tree = gt.partition(gt.count_switches(market.purchases), market.products, **QUICK)
    recent, ever = (gt.delist(tree, "P1", recent=recent, n_bootstrap=0).shares["P2"] for recent in ("auto", None))
    assert recent < 0.1 * ever


def test_safest_cuts_agree_with_delisting_each(tree):
    cuts = gt.safest_cuts(tree)
    assert (np.diff(cuts.stays) <= 1e-12).all() and (cuts.intervals[:, 0] <= cuts.stays + 1e-9).all()
    for k in (0, 20):
        home = next(node.labels for node in tree.leaves.values() if cuts.labels[k] in node.labels)
        shares = gt.delist(tree, cuts.labels[k], n_bootstrap=0).shares
        assert cuts.stays[k] == pytest.approx(sum(shares.get(name, 0) for name in home))
        assert cuts.substitutes[k] == next(iter(shares))


def test_source_of_volume_by_hand():
    rows = [
        (1, 1, "b", 4),
        (1, 2, "a", 3),
        (2, 2, "a", 2),
        (3, 1, "a", 5),
        (4, 1, "a", 1),
        (4, 1, "c", 1),
        (4, 2, "a", 4),
    ]
    rows += [(5, 1, "a", 4), (5, 2, "c", 1)]
    log = dict(zip(("household", "time", "product", "quantity"), zip(*rows, strict=True), strict=True))
    result = gt.source_of_volume(log, "a", quantity="quantity")
    parts = dict(zip(result.sources, zip(result.won, result.lost, strict=True), strict=True))
    others = {"new buyers": (2, 0), "lapsed buyers": (0, 5), "more buying": (2, 0), "less buying": (0, 3)}
    assert parts == {"b": (3, 0), "c": (1, 1), **others}
    assert (result.before, result.after) == (10, 9)


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(1, 4), st.sampled_from("abcd"), st.floats(0.1, 9)), max_size=50)
)
def test_the_sources_add_up_to_the_change(rows):
    rows = [*rows, (0, 1, "a", 1.0), (1, 4, "b", 1.0)]
    log = pd.DataFrame(rows, columns=["household", "time", "product", "quantity"]).assign(
        w=lambda frame: 1 + frame.household
    )
    products = {"product": list("abcd"), "brand": list("xxyz")}
    result = gt.source_of_volume(log, {"brand": "x"}, products, quantity="quantity", weight="w", n_bootstrap=0)
    own = log[log["product"].isin(["a", "b"])]
    assert result.net.sum() == pytest.approx(result.change, abs=1e-9)
    assert result.change == pytest.approx((own.quantity * own.w * np.where(own.time > 2, 1, -1)).sum(), abs=1e-9)


def test_segments_that_differ_and_one_that_is_thin(market):
    loyal, flat = (pd.DataFrame(m.purchases) for m in (market, gt.datasets.simulate_market(n_products=48, loyalty=0)))
    log = pd.concat([loyal, flat.assign(household=flat.household + 5000)])
    regions = {"household": log.household.unique(), "region": ["tiny"] * 5 + ["North"] * 1495 + ["South"] * 1500}
    result = gt.segment_trees(log, market.products, "region", households=regions, n_bootstrap=0)
    assert result.differ and result.thin == ("tiny",) and result.trees["tiny"] is result.overall
    assert (result.trees["North"].root.attribute, result.trees["South"].root.attribute) == ("form", None)


def test_segments_and_periods_that_do_not_differ(market):
    log = {**market.purchases, "store": np.array(["a", "B", "b "])[market.purchases["household"] % 3]}
    by_store = gt.segment_trees(log, market.products, "store", **QUICK)
    by_period = gt.segment_trees(log, market.products, periods=["2025-07-01"], **QUICK)
    assert len(by_store.trees) == 2 and list(by_period.trees) == ["before 2025-07-01", "from 2025-07-01"]
    assert not by_store.differ and not by_period.differ


def test_every_category_in_one_call(market):
    result = gt.segment_trees(market.purchases, market.products, "form", n_bootstrap=0)
    alone = gt.market_structure(market.purchases, market.products, where={"form": "Pods"}, n_bootstrap=0).tree
    assert result.trees["Pods"].to_dict() == alone.to_dict() and result.overall is None and result.pvalue is None


def test_hendry(market, matrix):
    real, fake = (gt.hendry_test(matrix, market.products, name, n_bootstrap=99) for name in ("form", "label"))
    assert real.pvalue == 0.01 and real.fit_pvalue == 0.01 and real.within_index > 1.5
    assert real.expected.sum(axis=1) == pytest.approx(real.observed.sum(axis=1))
    assert real.expected.sum(axis=0) == pytest.approx(real.observed.sum(axis=0))
    assert fake.within_index == pytest.approx(1, abs=0.15)


def test_hendrys_own_market_fits():
    rng, form = np.random.default_rng(0), np.arange(12) % 3
    size = rng.uniform(1, 3, 12)
    matrix = gt.SwitchingMatrix(rng.poisson(8 * np.outer(size, size) * (1 + 3 * (form[:, None] == form))))
    result = gt.hendry_test(matrix, dict(enumerate(form)), n_bootstrap=99)
    assert result.pvalue == 0.01 and result.fit_pvalue > 0.1


def test_duplication_by_hand():
    result = gt.duplication({"household": [1, 1, 1, 2, 2, 3, 4], "product": list("aababac")})
    assert result.labels == ("a", "b", "c") and result.penetration.tolist() == [0.75, 0.5, 0.25]
    assert (result.duplication[0, 1], result.duplication[1, 0], result.duplication[2, 0]) == (2 / 3, 1, 0)


def test_higher_order_entropy(market):
    markov = gt.switching_entropy(market.purchases, market.products, "form")
    assert markov.pvalue > 0.05 and markov.pvalues[1] == 0.001 and markov.entropy[1] < 0.7 < markov.entropy[0]
    cycle = gt.switching_entropy(
        {"household": np.arange(1100) // 11, "time": np.arange(1100), "product": list("aabb") * 275}
    )
    assert cycle.pvalue == 0.001 and cycle.entropy == pytest.approx([np.log(2), np.log(2), 0, 0], abs=1e-9)
