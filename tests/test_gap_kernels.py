import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st

import gaptree as gt
from gaptree._concepts.nulls import exact_pvalues
from gaptree._kernels import vector


def with_gap(n, gap, spread):
    """Scores with this range, whose third gap is `gap`."""
    return 51.4 - np.append([0, 0.3, 0.6], np.linspace(0.6 + gap, spread, n - 3))


def test_the_papers_reference_values():
    everywhere = gt.gap_test(with_gap(39, 3.5, 26.7), null="uniform")
    upper = gt.gap_test(with_gap(39, 3.5, 26.7), null="uniform", among="upper")
    assert everywhere.p_single[2] == pytest.approx(0.0055225, abs=5e-8)
    assert everywhere.pvalue[2] == pytest.approx(0.2007881, abs=5e-8)
    assert upper.pvalue[2] == pytest.approx(0.0974225, abs=5e-8)
    assert np.isnan(upper.pvalue).tolist() == [False] * 18 + [True] * 20
    assert everywhere.p_sidak[2] == pytest.approx(0.190, abs=5e-4)
    assert everywhere.p_sidak[2] < everywhere.pvalue[2]  # so it is not the upper bound that the paper claims


def test_the_papers_upper_half_arithmetic_and_hurdle():
    spread = 3.5 / (1 - 0.00494 ** (1 / 37))
    result = gt.gap_test(with_gap(39, 3.5, spread), null="uniform", among="upper", alpha=0.1)
    assert result.p_sidak[2] == pytest.approx(0.085, abs=5e-4)
    assert result.best_cluster == ("0", "1", "2")
    assert result.hurdle == pytest.approx(50.8)


def test_critical_gaps_invert_the_single_gap_law():
    result = gt.gap_test(with_gap(39, 3.5, 26.7), null="uniform")
    assert result.critical_gaps([result.p_single[2], 0.5]) == pytest.approx([3.5, 26.7 * (1 - 0.5 ** (1 / 37))])


@pytest.mark.parametrize("multiple", [0.4, 0.55, 0.58, 0.6, 0.7, 1, 1.5, 4])
def test_exact_law_against_high_precision(multiple):
    x = multiple * np.log(2499) / 2499
    assert exact_pvalues(2500, np.full(2499, x))[0] == pytest.approx(twins.gap_law(2500, 2499, x), rel=1e-11, abs=0)


@given(st.integers(3, 120), st.floats(0, 1), st.floats(1e-6, 1))
def test_exact_law_anywhere(n, part, x):
    examined = 1 + int(part * (n - 2))
    assert exact_pvalues(n, np.full(examined, x))[0] == pytest.approx(twins.gap_law(n, examined, x), abs=1e-12)


def test_exact_law_at_a_hundred_thousand_follows_its_gumbel_limit():
    n = 100_000
    x = np.linspace(0, 2 * np.log(n) / n, n - 1)
    pvalues = exact_pvalues(n, x)
    assert (np.diff(pvalues) <= 1e-12).all()
    assert pvalues == pytest.approx(-np.expm1(-n * np.exp(-n * x)), abs=2e-3)


@pytest.mark.parametrize(("n", "among"), [(3, "all"), (39, "all"), (39, "upper"), (200, 10)])
def test_simulation_agrees_with_the_exact_law(n, among):
    scores = np.random.default_rng(n).random(n)
    exact, simulated = (
        gt.gap_test(scores, null="uniform", among=among, method=m).pvalue for m in ("exact", "simulate")
    )
    error = np.sqrt(exact * (1 - exact) / 99_999)
    assert not (np.abs(simulated - exact) > 4 * error + 3e-5).any()


def kernel_moments(module, n, width, tail, noise, fence):
    sums = np.zeros((2, n - 1))
    assert module.Null(n, n - 1, width, tail, noise, fence).moments(3, 0, 256 * 200, sums) == 0
    return sums / (256 * 200)


@pytest.mark.parametrize(
    ("n", "width", "tail", "fence"), [(3, 0, 0, 0), (16, 0, 0, 1.25), (17, 4, 0, 0), (39, 1, -1, 1.25), (70, 0, 2, 0)]
)
def test_null_gaps_against_their_twin(n, width, tail, fence):
    noise = np.linspace(0.3, 1, n)
    expected = twins.null_gaps(n, width, tail, noise, fence, 51_200)
    for observed, values in zip(
        kernel_moments(vector.null_gaps, n, width, tail, noise, fence), (expected, expected**2), strict=True
    ):
        assert (np.abs(observed - values.mean(axis=0)) < 4.5 * values.std(axis=0) * np.sqrt(2 / 51_200)).all()


def test_normal_null_against_its_twin():
    scores = np.sort(np.random.default_rng(5).normal(size=20))[::-1]
    null = twins.null_gaps(20, 0, 0, 1, 0, 100_000)
    studentise = lambda gaps: (gaps - null.mean(axis=0)) / null.std(axis=0)  # noqa: E731
    expected = (studentise(null).max(axis=1)[:, None] >= studentise(-np.diff(scores) / np.ptp(scores))).mean(axis=0)
    assert gt.gap_test(scores, null="normal").pvalue == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize("isa", vector.AVAILABLE)
@pytest.mark.parametrize("noise", [None, np.linspace(0.5, 1, 21)])
def test_every_instruction_set_gives_the_same_bits(isa, noise):
    own, baseline = (
        kernel_moments(vector.load("null_gaps", name), 21, 2, 0.5, noise, 1.25) for name in (isa, "baseline")
    )
    assert np.array_equal(own, baseline)


def test_workers_and_row_order_change_nothing():
    rng = np.random.default_rng(0)
    scores = {f"c{k}": float(rng.integers(20, 60)) for k in range(60)}
    bases = {name: int(rng.integers(50, 500)) for name in scores}
    one = gt.gap_test(scores, bases=bases)
    other = gt.gap_test(dict(reversed(scores.items())), bases=bases, workers=3)
    assert one.to_dict() == other.to_dict()
