"""A tree as a model of switching: from a product, stay in its branch with some probability, or draw by size."""

from dataclasses import dataclass

import numpy as np

from gaptree._kernels.descent import Fit
from gaptree._typing import Floats, Ints

_ROUNDS, _WARM_ROUNDS = 60, 12


@dataclass(frozen=True, eq=False)
class Switches:
    """Off-diagonal cells among products numbered from 0."""

    origins: Ints
    destinations: Ints
    weights: Floats


@dataclass(frozen=True, eq=False)
class Descent:
    """P(j | i) is pull[j] times the sum of rates[d, i] over the depths d at which j shares i's node."""

    paths: Ints  # depths x products: the node of each, or -1 below its leaf
    pull: Floats
    stay: Floats  # depths x products: the chance of going on down towards the product
    rates: Floats

    @classmethod
    def fit(cls, paths: Ints, switches: Switches) -> "Descent":
        arrivals = np.bincount(switches.destinations, switches.weights, paths.shape[1])
        places = meeting_places(paths, switches.origins, switches.destinations)
        return cls.from_sums(paths, np.bincount(places, switches.weights, paths.size), arrivals)

    @classmethod
    def from_sums(cls, paths: Ints, by_place: Floats, arrivals: Floats, start: "Descent | None" = None) -> "Descent":
        """`by_place` sums the switches by their `meeting_places`. From a `start`, a few rounds are enough."""
        (n_depths, n), nodes = paths.shape, paths + 1
        counts, arrivals = by_place.reshape(paths.shape).astype(float), arrivals + 0.5  # no product is impossible
        slots = (nodes + (nodes.max() + 1) * np.arange(n_depths)[:, None]).astype(np.int64)
        is_open = (paths >= 0) & (np.bincount(slots.ravel())[slots] > 1)  # a node with nothing else cannot be entered
        can_descend = np.vstack([is_open[1:], np.zeros(n, bool)])
        pull, stay = (start.pull.copy(), start.stay.copy()) if start else (arrivals.copy(), 0.3 * can_descend)
        rates, n_rounds = np.empty(paths.shape), _WARM_ROUNDS if start else _ROUNDS
        Fit(slots, is_open.view(np.uint8), pull, stay, rates).run(counts, arrivals, n_rounds)
        return cls(paths, pull, stay, rates)

    def probability(self, origins: Ints, destinations: Ints) -> Floats:
        """Of switches between different products."""
        met = _meeting_depth(self.paths, origins, destinations)
        probabilities: Floats = np.cumsum(self.rates, axis=0)[met, origins] * self.pull[destinations]
        return probabilities


def meeting_places(paths: Ints, origins: Ints, destinations: Ints) -> Ints:
    """For each switch, a flat index into `paths`: its origin, at the depth of the last node that both ends share."""
    return _meeting_depth(paths, origins, destinations) * len(paths[0]) + origins


def _meeting_depth(paths: Ints, origins: Ints, destinations: Ints) -> Ints:
    met = np.zeros(np.broadcast_shapes(origins.shape, destinations.shape), np.intp)
    for nodes in paths[1:]:
        met += (nodes[origins] == nodes[destinations]) & (nodes[origins] >= 0)
    return met
