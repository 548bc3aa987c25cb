"""The household bootstrap: a matrix's cells fold by fold, and random weights for the folds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gaptree import _limits
from gaptree._errors import check_count, check_fraction
from gaptree._kernels.cells import Parts
from gaptree._kernels.folds import N_AT_ONCE, N_FOLDS, draw, reweigh
from gaptree._kernels.pool import spans
from gaptree._kernels.status import check
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._typing import Bools, Floats, Ints

_CELLS_AT_ONCE = 1 << 23


@dataclass(frozen=True, eq=False)
class Entries:
    """Cell c of a matrix is the sum of entries starts[c]:starts[c + 1], one for each fold that has it."""

    starts: Ints
    folds: Ints
    weights: Floats

    @classmethod
    def of(cls, matrix: SwitchingMatrix, *, capped: bool = False) -> "Entries":
        counts, filled = matrix._counts, np.flatnonzero(_filled(matrix)).astype(np.uint8)
        lists = [matrix._folds[fold].cells[:] for fold in filled.tolist()]
        size = sum(map(len, lists))
        entries = np.zeros(len(counts.weights) + 1, np.int64), np.empty(size, np.uint8), np.empty(size)
        if size:
            check(Parts(lists).spread(filled, counts.row_starts, counts.destinations, capped, *entries))
        return cls(*entries)

    @property
    def cells(self) -> Ints:
        """Each entry's cell."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def by_fold(self, groups: Ints, n_groups: int) -> Floats:
        """Folds x groups: the sums of the cells in each group; a negative group leaves a cell out."""
        group = groups[self.cells].astype(np.int64)
        inside = group >= 0
        sums = np.bincount(group[inside] * N_FOLDS + self.folds[inside], self.weights[inside], n_groups * N_FOLDS)
        return sums.reshape(n_groups, N_FOLDS).T.astype(float)

    def reweighted(self, fold_weights: Ints) -> Iterator[Floats]:
        """Every cell's weight in each replicate."""
        n_cells = len(self.starts) - 1
        for start, stop in spans(len(fold_weights), min(N_AT_ONCE, _CELLS_AT_ONCE // (n_cells + 1) + 1)):
            draws, out = np.zeros((N_FOLDS, N_AT_ONCE)), np.empty((stop - start, n_cells))
            draws[:, : stop - start] = fold_weights[start:stop].T
            reweigh(self.starts, self.folds, self.weights, draws, out)
            yield from out


def fold_weights(filled: Bools, n_bootstrap: int, seed: int) -> Ints:
    """Replicates x folds: how often each of the `filled` folds is drawn."""
    weights = np.zeros((n_bootstrap if filled.any() else 0, N_FOLDS), np.uint8)
    draw(np.flatnonzero(filled).astype(np.uint8), seed, weights)
    return weights


def matrix_fold_weights(matrix: SwitchingMatrix, n_bootstrap: int, seed: int) -> Ints:
    """No replicates where there is nothing to resample: shares, or a single household."""
    if not n_bootstrap or matrix.shares:
        return np.empty((0, N_FOLDS), np.uint8)
    filled = _filled(matrix)
    return fold_weights(filled, n_bootstrap if filled.sum() > 1 else 0, seed)


def _filled(matrix: SwitchingMatrix) -> Bools:
    return np.array([len(fold.cells) > 0 for fold in matrix._folds])


def bootstrap_sums(by_fold: Floats, n_bootstrap: int, seed: int) -> Floats:
    """Replicates of the sum over the first axis, which is the folds."""
    flat = by_fold.reshape(N_FOLDS, -1)
    filled = np.count_nonzero(flat, axis=1) > 0
    replicates = fold_weights(filled, n_bootstrap, seed) @ flat if filled.sum() > 1 else flat[:0]
    return replicates.reshape(len(replicates), *by_fold.shape[1:])


def check_resampling(n_bootstrap: int, confidence: float, seed: int) -> None:
    check_count("n_bootstrap", n_bootstrap, 0, _limits.REPLICATES)
    check_fraction("confidence", confidence)
    _limits.check_seed(seed)


def percentile_interval(replicates: Floats, confidence: float) -> Floats:
    """Low and high along a new last axis; NaN without replicates."""
    if not len(replicates):
        return np.full((*replicates.shape[1:], 2), np.nan)
    return np.moveaxis(np.quantile(replicates, [(1 - confidence) / 2, (1 + confidence) / 2], axis=0), 0, -1)
