"""`gap_test`: from scores to breaks, clusters and leaders."""

from itertools import pairwise
from typing import Any

import numpy as np

from gaptree import _limits
from gaptree._concepts import comparisons
from gaptree._concepts.nulls import Shape, Simulation, exact_pvalues, simulated_pvalues
from gaptree._concepts.scores import ConceptScores, as_scores
from gaptree._concepts.smooth import Sample, lattice_step, rounding_unit, smooth_pvalues
from gaptree._concepts.verdict import GapTest
from gaptree._errors import InputError, check_choice, check_count, check_fraction
from gaptree._kernels.pool import thread_count
from gaptree._typing import Floats


def gap_test(
    scores: Any,
    *,
    bases: Any = None,
    errors: Any = None,
    unit: str | None = None,
    null: str = "smooth",
    among: str | int = "all",
    alpha: float = 0.05,
    method: str = "auto",
    n_resamples: int | None = None,
    seed: int = _limits.SEED,
    workers: int = 1,
) -> GapTest:
    """Find natural breaks between concept scores and, given bases or errors, the concepts that may be the best.

    The null hypothesis is that the scores come from one smooth distribution, with no clusters.

    Args:
        scores: A sequence, {label: score}, a Series, a table for `read_scores`, or the result of `score_concepts`.
            Higher is better.
        bases: Respondents behind each score: one number, a sequence, {label: base} or a column name.
            With bases, scores are percentages, or proportions if none is above 1.
        errors: Standard errors, in the same forms, for means and other measures.
        unit: "percent" or "proportion", to settle scores that are all below 1.
        null: "smooth" allows for sampling noise and rounding. "uniform" is the paper's test, which finds breaks
            among identical concepts far too often. "normal" is a plain bell curve.
        among: Examine the gaps among "all" concepts, the "upper" half, or this many from the top.
        alpha: The chance of any false break, and of the true best missing from the leaders.
        method: "simulate", or "exact" for the uniform null. "auto" is exact where it can be.
        n_resamples: Samples drawn from each null shape; by default 99,999, and fewer past 200 concepts.
        seed: The same seed gives the same answer.
        workers: Threads to use; -1 is all cores. The result does not depend on it.

    >>> scores = {"A": 71, "B": 69, **{f"C{k}": 30 + k for k in range(12)}}
    >>> r = gap_test(scores, bases=400)
    >>> r.leaders, r.best_cluster, r.hurdle
    (('A', 'B'), ('A', 'B'), 69.0)
    """
    check_choice("null", null, ("smooth", "uniform", "normal"))
    check_choice("method", method, ("auto", "simulate", "exact"))
    check_fraction("alpha", alpha)
    _limits.check_seed(seed)
    if method == "exact" and null != "uniform":
        raise InputError(f"Only null='uniform' has an exact law; use method='simulate' with null={null!r}.")
    ranked = as_scores(scores, bases, errors, unit)
    n = len(ranked.labels)
    if n < 3:
        raise InputError(f"Too few scores: a gap test needs at least 3 concepts, and there are {n}.")
    if ranked.errors is not None:
        _limits.check_limit(n, _limits.CONCEPTS_WITH_BASES, "concepts with bases or errors", "Leave those out.")
    ranked, examined = ranked._best_first(), _examined(among, n)
    exact = null == "uniform" and method != "simulate"
    run = Simulation(_resamples(n_resamples, n, alpha, exact), int(seed), thread_count(workers))

    gaps = ranked.scores[:-1] - ranked.scores[1:]
    shares = np.minimum(gaps / (np.ptp(ranked.scores) or 1), 1)
    pvalue = np.full(n - 1, np.nan)
    if null == "smooth":
        pvalue[:examined] = smooth_pvalues(_sample(ranked), examined, alpha, run)
    elif exact:
        pvalue[:examined] = exact_pvalues(n, shares[:examined])
    else:
        shape = Shape(noise=np.ones(n) if null == "normal" else None)
        pvalue[:examined] = simulated_pvalues(n, shares[:examined], shape, run)
    with np.errstate(divide="ignore"):
        p_single = np.exp((n - 2) * np.log1p(-shares))
        p_sidak = -np.expm1(examined * np.log1p(-p_single))

    edges = [0, *(np.flatnonzero(pvalue <= alpha) + 1).tolist(), n]
    clusters = tuple(ranked.labels[start:stop] for start, stop in pairwise(edges))
    # A break that only sheds the worst does not make the rest the best; the paper draws no such line.
    is_best = len(clusters) > 1 and (null == "uniform" or edges[1] <= (n + (n > 3)) // 2)
    return GapTest(
        labels=ranked.labels,
        scores=ranked.scores,
        bases=ranked.bases,
        errors=ranked.errors,
        gaps=gaps,
        p_single=p_single,
        p_sidak=p_sidak,
        pvalue=pvalue,
        clusters=clusters,
        best_cluster=clusters[0] if is_best else (),
        hurdle=float(ranked.scores[edges[1] - 1]) if is_best else None,
        **_comparisons(ranked, alpha, seed),
        null=null,
        among=among if isinstance(among, str) else int(among),
        alpha=float(alpha),
        method="exact" if exact else "simulate",
        n_resamples=None if exact else run.n_resamples,
        seed=int(seed),
        _scores=ranked,
    )


def _examined(among: str | int, n: int) -> int:
    """The number of gaps."""
    if isinstance(among, str):
        check_choice("among", among, ("all", "upper"))
        return n - 1 if among == "all" else max(n // 2 - 1, 1)
    check_count("among", among, 2, n)
    return among - 1


def _resamples(asked: int | None, n: int, alpha: float, exact: bool) -> int:
    count = max(min(100_000, max(20_000_000 // n, 1_000)), min(int(20 / alpha), 10**6)) - 1 if asked is None else asked
    check_count("n_resamples", count, 1, _limits.RESAMPLES)
    if not exact and (count + 1) * alpha < 1:
        raise InputError(f"n_resamples={count} can never reach alpha={alpha}; use at least {1 / alpha:,.0f}.")
    return int(count)


def _sample(ranked: ConceptScores) -> Sample:
    scores, noise = ranked.scores, ranked.errors
    steps = np.full(len(scores), rounding_unit(scores))
    steps += lattice_step(scores) if ranked._steps is None else ranked._steps
    if ranked._full and ranked.bases is not None:
        pooled = np.average(scores, weights=ranked.bases)
        noise = np.sqrt(np.abs(pooled * (ranked._full - pooled)) / ranked.bases)
    if noise is not None and ranked.correlation is not None:
        noise = _unshared(noise, ranked.correlation)
    return Sample(scores, noise, steps)


def _unshared(errors: Floats, correlation: Floats) -> Floats:
    """The part of each error that does not move all the scores together, since only that opens gaps."""
    covariance, n = correlation * np.outer(errors, errors), len(errors)
    shared = (covariance.sum() - covariance.trace()) / (n * (n - 1))
    own: Floats = np.sqrt(np.maximum(errors**2 - shared, 0.05 * errors**2))
    return own


def _comparisons(ranked: ConceptScores, alpha: float, seed: int) -> dict[str, Any]:
    if ranked.errors is None:
        return {}
    standing = comparisons.standing(ranked, alpha, seed)
    return {
        "leaders": tuple(name for name, leads in zip(ranked.labels, standing.is_leader, strict=True) if leads),
        "intervals": comparisons.intervals(ranked, alpha),
        "rank_intervals": standing.rank_intervals,
        "p_best": standing.p_best,
        "letters": comparisons.letters(ranked),
    }
