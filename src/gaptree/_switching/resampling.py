"""The household bootstrap: a matrix's cells fold by fold, and random weights for the folds."""

from dataclasses import dataclass

import numpy as np

from gaptree import _limits
from gaptree._errors import check_count, check_fraction
from gaptree._kernels.folds import N_FOLDS
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._typing import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Entries:
    """Cell c of a matrix is the sum of entries starts[c]:starts[c + 1], one for each fold that has it."""

    starts: Ints
    folds: Ints
    weights: Floats

    @classmethod
    def of(cls, matrix: SwitchingMatrix, field: str = "weight") -> "Entries":
        counts, n = matrix._counts, len(matrix.labels)
        keys = counts.origins.astype(np.int64) * n + counts.destinations
        sizes, places = np.zeros(len(keys), np.int64), []
        for fold in matrix._folds:
            cells = fold.cells[:]
            places.append(
                np.searchsorted(keys, cells["origin"].astype(np.int64) * n + cells["destination"]).astype(np.int32)
            )
            sizes[places[-1]] += 1
        starts = np.concatenate([[0], np.cumsum(sizes)])
        cursor, folds, weights = starts[:-1].copy(), np.empty(starts[-1], np.int32), np.empty(starts[-1])
        for index, (fold, place) in enumerate(zip(matrix._folds, places, strict=True)):
            at = cursor[place]
            folds[at], weights[at], cursor[place] = index, fold.cells[:][field], at + 1
        return cls(starts, folds, weights)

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

    def reweighted(self, fold_weights: Floats) -> Floats:
        """Every cell's weight in one replicate."""
        return np.add.reduceat(self.weights * fold_weights[self.folds], self.starts[:-1])


def fold_weights(filled: Bools, n_bootstrap: int, seed: int) -> Floats:
    """Replicates x folds: how often each of the `filled` folds is drawn."""
    n = int(filled.sum())
    if not (n and n_bootstrap):
        return np.empty((0, N_FOLDS))
    weights = np.zeros((n_bootstrap, N_FOLDS))
    drawn = np.random.default_rng(seed).integers(n, size=(n_bootstrap, n)) + n * np.arange(n_bootstrap)[:, None]
    weights[:, filled] = np.bincount(drawn.ravel(), minlength=n_bootstrap * n).reshape(n_bootstrap, n)
    return weights


def matrix_fold_weights(matrix: SwitchingMatrix, n_bootstrap: int, seed: int) -> Floats:
    """No replicates where there is nothing to resample: shares, or a single household."""
    if not n_bootstrap or matrix.shares:
        return np.empty((0, N_FOLDS))
    filled = np.array([len(fold.cells) > 0 for fold in matrix._folds])
    return fold_weights(filled, n_bootstrap if filled.sum() > 1 else 0, seed)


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
