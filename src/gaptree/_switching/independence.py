"""Switching as product sizes alone would have it, in each period if the range changed over time."""

import numpy as np

from gaptree._kernels.vector import loyalty
from gaptree._switching.timeline import LINES, SWITCHES_IN, SWITCHES_OUT, Timeline
from gaptree._typing import Floats


def quasi_independence(leaving: Floats, arriving: Floats) -> tuple[Floats, Floats]:
    """Factors whose products, off the diagonal, have these margins. Products run along the last axis."""
    rows = np.ascontiguousarray(leaving, float).reshape(-1, leaving.shape[-1])
    columns = np.ascontiguousarray(arriving, float).reshape(rows.shape)
    # Totals that differ, if only by rounding, would keep the factors drifting.
    columns = columns * _share(rows.sum(axis=1), columns.sum(axis=1))[:, None]
    push, pull = np.zeros(rows.shape), columns.copy()
    loyalty.factors(rows, columns, push, pull)
    return push.reshape(leaving.shape), pull.reshape(leaving.shape)


def size_index(counts: Floats, *, has_diagonal: bool) -> Floats:
    """For pictures: counts over what size alone would give, drawn towards 1 where both are small."""
    if has_diagonal:
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / (counts.sum() or 1)
    else:
        counts = counts - np.diag(counts.diagonal())
        expected = np.outer(*quasi_independence(counts.sum(axis=1), counts.sum(axis=0)))
        np.fill_diagonal(expected, np.nan)
    index: Floats = (counts + 1) / (expected + 1)
    return index


def _share(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros(part.shape), where=whole > 1e-100)


def steady_timing(n_products: int) -> tuple[Floats, Floats]:
    return np.ones((n_products, 1)), np.ones((n_products, 1))


def timing(timeline: Timeline | None) -> tuple[Floats, Floats] | None:
    """When each product is left and when it pulls (products x periods); None if none came or went.

    Products on the shelf at the same time trade buyers, which looks like loyalty to whatever they share.
    Fitting each period by itself removes that.
    """
    if timeline is None:
        return None
    activity = timeline.strata(loyalty.N_PERIODS)
    if not activity[..., SWITCHES_IN].any() or not _range_changes(activity[..., LINES]):
        return None
    push, pull = quasi_independence(activity[..., SWITCHES_OUT], activity[..., SWITCHES_IN])
    overall = quasi_independence(activity[..., SWITCHES_OUT].sum(axis=0), activity[..., SWITCHES_IN].sum(axis=0))
    return np.ascontiguousarray(_share(push, overall[0]).T), np.ascontiguousarray(_share(pull, overall[1]).T)


def _range_changes(lines: Floats) -> bool:
    """Whether products go unsold in more periods than chance allows, or one does so where it should sell well."""
    expected = np.outer(lines.sum(axis=1), lines.sum(axis=0)) / lines.sum()
    chance, unsold = np.exp(-expected), lines == 0
    excess = unsold.sum() - chance.sum() > 4 * np.sqrt((chance * (1 - chance)).sum()) + 2
    return bool(excess or (expected * unsold).sum(axis=0).max() > 30)
