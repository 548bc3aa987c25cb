"""A matrix that arrives already counted, without the households behind it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError
from gaptree._kernels.folds import N_FOLDS
from gaptree._switching.folds import EMPTY_FOLD, Counts, Fold, make_cells, sum_cells
from gaptree._tables.labels import as_labels, check_distinct, positions
from gaptree._tables.sources import is_file
from gaptree._tables.square import Entries, read_square


def given_entries(counts: Any, labels: Iterable[object] | None) -> tuple[Entries, list[str]]:
    """The cells of whatever the user passed as a square matrix, and notes on reading it."""
    named = None if labels is None else as_labels(labels)
    counts = counts.collect() if type(counts).__name__ == "LazyFrame" else counts
    unlabelled_frame = type(getattr(counts, "columns", None)).__name__ == "RangeIndex"
    if (is_file(counts) or isinstance(counts, Mapping) or hasattr(counts, "columns")) and not unlabelled_frame:
        (known, origins, destinations, values), notes = read_square(counts)
        if named is not None:
            check_distinct(named, "The labels")
            moved = positions(known, named, "of the matrix's labels", "`labels`")
            known, origins, destinations = named, moved[origins], moved[destinations]
    else:
        (known, origins, destinations, values), notes = _array_entries(counts, named), []
    _limits.check_limit(len(known), _limits.PRODUCTS, "products", "Work on one category at a time.")
    return (known, origins, destinations, values), notes


def _array_entries(counts: Any, labels: list[str] | None) -> Entries:
    try:
        array = counts.tocoo() if hasattr(counts, "tocoo") else np.asarray(counts, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The matrix must be a square array of numbers. {error}") from None
    if len(array.shape) != 2 or array.shape[0] != array.shape[1] or not array.shape[0]:
        raise InputError(f"The matrix is not square: its shape is {array.shape}.")
    labels = as_labels(range(array.shape[0])) if labels is None else labels
    if len(labels) != array.shape[0]:
        raise InputError(f"The matrix has {array.shape[0]} rows but there are {len(labels)} labels; give one for each.")
    check_distinct(labels, "The labels")
    if isinstance(array, np.ndarray):
        origins, destinations = np.nonzero(array)
        values = array[origins, destinations]
    else:
        origins, destinations, values = array.row, array.col, array.data.astype(float)
    for cell in np.flatnonzero(~np.isfinite(values) | (values < 0))[:1]:
        flaw = "NaN (missing)" if np.isnan(values[cell]) else f"{values[cell]:g}"
        raise InputError(
            f"The cell from {labels[origins[cell]]!r} to {labels[destinations[cell]]!r} is {flaw}; "
            "cells must be finite and not negative."
        )
    return labels, origins, destinations, values


def holds_shares(counts: Counts) -> bool:
    """Whether the rows, the columns or the whole table sum to 1 or 100, give or take rounding."""
    n, weights = len(counts.row_starts) - 1, counts.weights
    fractional = bool((weights % 1 > 0).any())
    for ends in (counts.origins, counts.destinations):
        sums = np.bincount(ends, weights, n)
        sums = sums[sums > 0]
        if len(sums) > 1 and any(
            np.allclose(sums, whole, rtol=0.031) for whole in ((1, 100) if fractional else (100,))
        ):
            return True
    return fractional and any(np.isclose(weights.sum(), whole, rtol=0.005) for whole in (1, 100))


def random_folds(counts: Counts) -> list[Fold]:
    """Deal the pairs into folds at random, as if each came from a household of its own."""
    rng = np.random.default_rng(_limits.SEED)
    origins, whole = counts.origins, np.floor(np.minimum(counts.weights, 2.0**62)).astype(np.int64)
    small = whole <= N_FOLDS  # dealing these pair by pair avoids 256 draws for each cell
    cell = np.concatenate([np.repeat(np.flatnonzero(small), whole[small]), np.flatnonzero(counts.weights > whole)])
    weight = np.concatenate([np.ones(whole[small].sum()), (counts.weights - whole)[counts.weights > whole]])
    fold = rng.integers(N_FOLDS, size=len(cell), dtype=np.uint8)
    dealt = np.split(np.argsort(fold, kind="stable"), np.cumsum(np.bincount(fold, minlength=N_FOLDS))[:-1])
    large, left = np.flatnonzero(~small), whole[~small]
    folds = []
    for index, entries in enumerate(dealt):
        drawn = rng.binomial(left, 1 / (N_FOLDS - index))
        left = left - drawn
        cells, weights = np.concatenate([cell[entries], large]), np.concatenate([weight[entries], drawn])
        filled = make_cells(origins[cells], counts.destinations[cells], weights, weights)
        folds.append(replace(EMPTY_FOLD, cells=sum_cells([filled], len(counts.row_starts) - 1).cells()))
    return folds
