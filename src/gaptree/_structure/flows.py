"""The switches that stay inside a set of partitions, laid out as the kernels want them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gaptree._kernels import selection
from gaptree._switching.folds import origins_of
from gaptree._typing import Floats, Ints


@dataclass(frozen=True, eq=False)
class Flows:
    """Products are numbered from 0 and sorted by partition; cells are sorted by origin."""

    products: Ints  # each one's position in the whole matrix
    partitions: Ints
    states: Ints  # attributes x products
    shares: Floats  # of first purchases, in the whole matrix
    row_starts: Ints
    destinations: Ints
    cells: Ints  # each one's position in the whole matrix
    weights: Floats
    leaving: Floats  # products x periods
    arriving: Floats

    @cached_property
    def origins(self) -> Ints:
        return origins_of(self.row_starts)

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
        rows = np.arange(len(self.products))
        return replace(self, **self._inside(rows, self.partitions, with_diagonal=False))

    def within(self, partitions: Ints) -> "Flows":
        """Only the switches inside these partitions, without the products whose partition is negative."""
        order = np.argsort(partitions, kind="stable")[np.count_nonzero(partitions < 0) :]
        ranked = partitions[order]
        return replace(
            self,
            **self._inside(order, partitions.astype(np.int32), with_diagonal=True),
            **{name: getattr(self, name).take(order, 0) for name in ("products", "shares", "leaving", "arriving")},
            partitions=np.cumsum(ranked != np.append(ranked[:1], ranked[:-1]), dtype=np.int32),
            states=self.states.take(order, 1),
        )

    def _inside(self, rows: Ints, partitions: Ints, *, with_diagonal: bool) -> dict[str, Any]:
        """The fields that hold the cells, once `rows` are the products."""
        row_starts, cells = np.empty(len(rows) + 1, np.int64), np.empty(len(self.cells) + 1, np.int64)
        selection.inside(self.row_starts, self.destinations, rows, partitions, with_diagonal, row_starts, cells)
        position = np.zeros(len(partitions), np.int32)
        position[rows] = np.arange(len(rows))
        return {"row_starts": row_starts, **self._cells(cells[: row_starts[-1]], position)}

    def _cells(self, kept: Ints, new_numbers: Ints) -> dict[str, Any]:
        destinations = new_numbers.take(self.destinations.take(kept))
        return {"destinations": destinations, "cells": self.cells.take(kept), "weights": self.weights.take(kept)}

    def collapsed(self, fine: int, coarse: int) -> "Flows":
        """The states of `fine` as products, each with the state of `coarse` that most switches into it have."""
        group = self.nested_states[fine]
        n = int(group.max()) + 1
        pair = np.unique(group.astype(np.int64) * len(group) + self.nested_states[coarse], return_inverse=True)[1]
        typical = np.empty(n, np.intp)
        by_weight = np.argsort(np.bincount(pair, self.arrivals)[pair], kind="stable")
        typical[group[by_weight]] = by_weight  # the last, and so the heaviest, is the one that stays
        between = np.flatnonzero(group[self.origins] != group[self.destinations])
        between = between[np.argsort(group[self.origins[between]], kind="stable")]
        departures = np.bincount(self.origins, self.weights, len(group))
        return replace(
            self,
            **self._cells(between, group),
            products=self.products[typical],
            partitions=self.partitions[typical],
            states=self.states[[coarse]][:, typical],
            shares=np.bincount(group, self.shares),
            row_starts=np.searchsorted(group[self.origins[between]], np.arange(n + 1)),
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
