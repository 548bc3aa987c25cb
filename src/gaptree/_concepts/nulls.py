"""Family-wise p-values of gaps under one null model: exactly, or by simulation."""

from dataclasses import dataclass

import numpy as np

from gaptree._kernels import gap_law
from gaptree._kernels.pool import in_order, spans
from gaptree._kernels.status import check
from gaptree._kernels.vector import null_gaps
from gaptree._typing import Floats, Ints

_SCORES_PER_TASK = 1 << 22


@dataclass(frozen=True)
class Simulation:
    n_resamples: int
    seed: int
    workers: int


@dataclass(frozen=True, eq=False)
class Shape:
    """Score i is width * uniform + tail * exponential + noise[i] * normal; no noise means plain uniform."""

    width: float = 0.0
    tail: float = 0.0
    noise: Floats | None = None


def exact_pvalues(n: int, gaps: Floats) -> Floats:
    """For the examined gaps between n uniform scores, as shares of the range."""
    pvalues = np.empty(len(gaps))
    check(gap_law.pvalues(n, len(gaps), np.ascontiguousarray(gaps), pvalues))
    return pvalues


def simulated_pvalues(
    n: int, gaps: Floats, shape: Shape, run: Simulation, fence: float = 0.0, attention: Floats | None = None
) -> Floats:
    """The chance that the largest examined gap is as wide as each of `gaps`, which are shares of the range.

    Each gap is studentised by the mean and spread of its own rank, except in the paper's test, where all ranks are
    alike. `attention` gives ranks unequal shares of alpha: studentised gaps have a tail like exp(-z), so adding
    log(attention) to one multiplies its chance of being the largest by about that much.
    """
    null = null_gaps.Null(n, len(gaps), shape.width, shape.tail, shape.noise, fence)
    centre: Floats = np.zeros(len(gaps))
    spread: Floats = np.ones(len(gaps))
    if n > 2 and (shape.noise is not None or attention is not None):
        centre, spread = _moments(null, n, len(gaps), run)
    if attention is not None:
        centre = centre - np.log(attention) * spread
    thresholds = (gaps - centre) / spread

    def count(span: tuple[int, int]) -> Ints:
        hits = np.empty(len(gaps), np.int64)
        check(null.exceedances(centre, spread, thresholds, run.seed, *span, hits))
        return hits

    hits = sum(in_order(count, _tasks(n, run.n_resamples), run.workers), np.zeros(len(gaps), np.int64))
    return np.where(gaps > 0, (hits + 1) / (run.n_resamples + 1), 1.0)


def _moments(null: "null_gaps.Null", n: int, examined: int, run: Simulation) -> tuple[Floats, Floats]:
    """From a pilot run on streams of its own, so that the p-values stay exact whatever its error."""
    size = null_gaps.BLOCK_SIZE * min(max(run.n_resamples // 8 // null_gaps.BLOCK_SIZE, 2), 64)

    def add_up(span: tuple[int, int]) -> Floats:
        sums = np.zeros((2, examined))
        check(null.moments(run.seed + 2**63, *span, sums))
        return sums

    mean, square = sum(in_order(add_up, _tasks(n, size), run.workers), np.zeros((2, examined))) / size
    return mean, np.sqrt(np.maximum(square - mean**2, 1e-6 * mean**2 + 1e-30))


def _tasks(n: int, n_samples: int) -> list[tuple[int, int]]:
    return spans(n_samples, null_gaps.BLOCK_SIZE * max(_SCORES_PER_TASK // (n * null_gaps.BLOCK_SIZE), 1))
