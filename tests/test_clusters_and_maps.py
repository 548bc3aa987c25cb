import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import pdist, squareform

import gaptree as gt

TABLE_3 = [
    [1.526, 4.102, 4.467, 4.363, 3.607],
    [4.102, 0.000, 4.458, 4.184, 4.385],
    [4.467, 4.458, 1.681, 3.160, 4.206],
    [4.363, 4.184, 3.160, 1.808, 4.541],
    [3.607, 4.385, 4.206, 4.541, 2.109],
]
FIGURE_1 = [[-1.3730, -0.0055], [-0.2092, -1.5489], [1.1927, 0.6716], [1.3064, -0.2148], [-0.9168, 1.0976]]


def test_the_papers_dissimilarity_and_schedule(example):
    lift = gt.dissimilarity(example[0], measure="lift")
    assert lift.values == pytest.approx(np.array(TABLE_3), abs=5e-4)
    schedule = gt.cluster(lift).schedule
    assert schedule.pop("coefficient") == pytest.approx([3.15975, 3.60726, 4.24377, 4.36983], abs=5e-6)
    assert list(schedule.values())[1:] == [[3, 1, 1, 1], [4, 5, 2, 3], [0, 0, 2, 3], [0, 0, 0, 1], [4, 3, 4, 0]]


@pytest.mark.parametrize("measure", ["lift", "profile"])
def test_the_papers_three_clusters(example, measure):
    result = gt.cluster(gt.dissimilarity(example[0], measure=measure), example[1])
    assert set(result.clusters) == {("C", "D"), ("A", "E"), ("B",)}
    assert result.attribute_order == ("brand", "color", "size") and "brand a" in result.names


def test_two_twins_do_not_decide_the_cut():
    line = np.array([0, 0.01, 5, 9, 14, 21, 27, 34])[:, None]
    assert len(gt.cluster(squareform(pdist(line)), method="single").clusters) <= 4


def test_the_papers_map(example):
    result = gt.market_structure(*example, paper=True).map
    points = result.coordinates * np.sqrt(10 / (result.coordinates**2).sum())
    assert np.abs(points @ orthogonal_procrustes(points, FIGURE_1)[0] - FIGURE_1).max() < 0.048
    assert result.rsq == pytest.approx(0.936, abs=5e-4) and 0.1845 < result.stress < 0.201
    assert result.axis_attributes[0] == "brand" and result.point_stress.sum() == pytest.approx(1)


def test_profile_against_its_definition(matrix):
    traded = matrix._dense(matrix._counts.capped, np.arange(48)) * (1 - np.eye(48))
    traded = traded + traded.T
    expected = np.outer(traded.sum(axis=1), traded.sum(axis=1)) * (1 - np.eye(48))
    profiles = np.log((traded + 1) / (expected * traded.sum() / expected.sum() + 1))
    profiles[np.diag_indices(48)] = profiles.max(axis=1)
    result = gt.dissimilarity(matrix)
    assert result.values == pytest.approx(np.sqrt(np.maximum(2 - 2 * np.corrcoef(profiles), 0)), abs=1e-6)
    assert result.coverage == 1 and result.reliability > 0.9
    assert gt.dissimilarity(matrix, min_lines=400).coverage < 0.8


def test_a_product_seen_only_last_gets_no_invented_row():
    lift = gt.dissimilarity(gt.SwitchingMatrix([[4, 1, 3], [1, 4, 0], [0, 0, 0]]), measure="lift").values
    highest = 4 * 13 / 25
    assert lift[2, :2] == pytest.approx([highest - 13 / 8, highest])


@pytest.mark.parametrize("loss", ["stress", "sstress"])
@pytest.mark.parametrize(
    ("level", "bend"), [("ratio", lambda d: 3 * d), ("interval", lambda d: 5 + d), ("ordinal", np.exp)]
)
@pytest.mark.parametrize("n", [25, 160])
def test_scaling_recovers_a_planted_map(level, bend, loss, n):
    distances = pdist(np.random.default_rng(0).random((n, 2)))
    result = gt.perceptual_map(squareform(bend(distances)), level=level, loss=loss)
    assert result.stress < 0.005 and not result.degenerate
    assert np.corrcoef(pdist(result.coordinates), distances)[0, 1] > 0.999


def test_primary_ties_fit_at_least_as_well_as_secondary():
    tied = squareform(np.round(4 * pdist(np.random.default_rng(0).random((20, 2)))))
    primary, secondary = (gt.perceptual_map(tied, ties=ties).stress for ties in ("primary", "secondary"))
    assert primary < 0.02 < 0.05 < secondary


def test_degenerate_maps_are_explained():
    rng = np.random.default_rng(0)
    clumps = np.repeat(np.eye(3, 8) * 9, 6, axis=0) + rng.normal(size=(18, 8))
    assert "collapsed into clumps" in gt.perceptual_map(squareform(pdist(clumps))).notes[0]
    flat = gt.perceptual_map(1 - np.eye(9))
    assert flat.degenerate and "arbitrary" in flat.notes[0]


def test_groups_stand_in_for_many_products(market, matrix):
    result = gt.market_structure(matrix, market.products)
    assert result.by[0] == "form" and len(result.map.labels) <= 30
    assert result.agreement == "All three methods put form first."
    assert len(gt.market_structure(matrix, market.products, by=()).map.labels) == 48
    by_hand = gt.cluster(gt.dissimilarity(matrix), market.products, by=["form", "brand"], n_clusters=3)
    assert sorted(by_hand.names) == ["form Ground", "form Instant", "form Pods"]


def test_bad_tables_name_their_cause():
    with pytest.raises(gt.InputError, match="symmetric"):
        gt.cluster([[0, 1, 2], [5, 0, 1], [2, 1, 0]])
    with pytest.raises(gt.InputError, match="dims"):
        gt.perceptual_map(1 - np.eye(3), dims=3)
    with pytest.raises(gt.InputError, match="limit is 5,000"):
        gt.dissimilarity(
            gt.count_switches(
                {"household": np.arange(12_000) // 2, "time": np.arange(12_000), "product": np.arange(12_000)}
            ),
            measure="lift",
        )
