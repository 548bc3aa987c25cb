"""The switches that stay inside a set of partitions, laid out as the kernels want them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gaptree._typing import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Flows:
    """Products are numbered from 0 and sorted by partition; cells are sorted by origin."""

    products: Ints  # each one's position in the whole matrix
    partitions: Ints
    states: Ints  # attributes x products
    shares: Floats  # of first purchases, in the whole matrix
    origins: Ints
    destinations: Ints
    cells: Ints  # each one's position in the whole matrix
    weights: Floats
    leaving: Floats  # products x periods
    arriving: Floats

    @cached_property
    def row_starts(self) -> Ints:
        return np.searchsorted(self.origins, np.arange(len(self.products) + 1))

    @cached_property
    def arrivals(self) -> Floats:
        return np.bincount(self.destinations, self.weights, len(self.products)).astype(float)

    @cached_property
    def nested_states(self) -> Ints:
        """States renumbered from 0 so that no two partitions share one."""
        return renumbered(self.partitions.astype(np.int64) * (int(self.states.max()) + 1) + self.states)

    @cached_property
    def switches(self) -> "Flows":
        """Without repeats of the same product."""
        return self._keeping(self.origins != self.destinations)

    def _keeping(self, cells: Bools | Ints) -> "Flows":
        kept = {name: getattr(self, name)[cells] for name in ("origins", "destinations", "cells", "weights")}
        return replace(self, **kept)

    def within(self, partitions: Ints) -> "Flows":
        """Only the switches inside these partitions, without the products whose partition is negative."""
        order = np.argsort(partitions, kind="stable")[np.count_nonzero(partitions < 0) :]
        position = np.zeros(len(partitions), np.int32)
        position[order] = np.arange(len(order))
        home = partitions[self.origins]
        inside = np.flatnonzero((home == partitions[self.destinations]) & (home >= 0))
        if (np.diff(order) < 0).any():
            inside = inside[np.argsort(position[self.origins[inside]], kind="stable")]
        kept = self._keeping(inside)
        return replace(
            kept,
            **{name: getattr(self, name)[order] for name in ("products", "shares", "leaving", "arriving")},
            partitions=np.unique(partitions[order], return_inverse=True)[1].astype(np.int32),
            states=self.states[:, order],
            origins=position[kept.origins],
            destinations=position[kept.destinations],
        )

    def collapsed(self, fine: int, coarse: int) -> "Flows":
        """The states of `fine` as products, each with the state of `coarse` that most switches into it have."""
        group = self.nested_states[fine]
        n = int(group.max()) + 1
        pair = np.unique(group.astype(np.int64) * len(group) + self.nested_states[coarse], return_inverse=True)[1]
        typical = np.empty(n, np.intp)
        by_weight = np.argsort(np.bincount(pair, self.arrivals)[pair], kind="stable")
        typical[group[by_weight]] = by_weight  # the last, and so the heaviest, is the one that stays
        between = np.flatnonzero(group[self.origins] != group[self.destinations])
        kept = self._keeping(between[np.argsort(group[self.origins[between]], kind="stable")])
        departures = np.bincount(self.origins, self.weights, len(group))
        return replace(
            kept,
            products=self.products[typical],
            partitions=self.partitions[typical],
            states=self.states[[coarse]][:, typical],
            shares=np.bincount(group, self.shares),
            origins=group[kept.origins],
            destinations=group[kept.destinations],
            leaving=_group_means(self.leaving, departures, group),
            arriving=_group_means(self.arriving, self.arrivals, group),
        )


def renumbered(codes: Ints) -> Ints:
    """Each row's codes as 0, 1, 2, ... in their own order."""
    if codes.max() > 16 * codes.shape[1]:
        return np.array([np.unique(row, return_inverse=True)[1] for row in codes], np.int32)
    return np.array([(np.cumsum(np.bincount(row) > 0) - 1)[row] for row in codes], np.int32)


def _group_means(values: Floats, weights: Floats, group: Ints) -> Floats:
    sums = np.column_stack([np.bincount(group, column * weights) for column in values.T])
    means: Floats = sums / np.maximum(np.bincount(group, weights), 1e-100)[:, None]
    return means
