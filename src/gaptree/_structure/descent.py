"""A tree as a model of switching: from a product, stay in its branch with some probability, or draw by size."""

from dataclasses import dataclass

import numpy as np

from gaptree._typing import Floats, Ints

_PRIOR_SWITCHES = 20  # how firmly a node's weight is held to the mean of its depth
_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class Switches:
    """Off-diagonal cells among products numbered from 0."""

    origins: Ints
    destinations: Ints
    weights: Floats

    def pull(self, n_products: int) -> Floats:
        """Switches into each product, plus a half so that none is impossible."""
        return np.bincount(self.destinations, self.weights, n_products) + 0.5


@dataclass(frozen=True, eq=False)
class Descent:
    """P(j | i) is pull[j] times the sum of rates[d, i] over the depths d at which j shares i's node."""

    paths: Ints  # depths x products: the node of each, or -1 below its leaf
    pull: Floats
    rates: Floats

    @classmethod
    def fit(cls, paths: Ints, switches: Switches) -> "Descent":
        n_depths, n = paths.shape
        pull = switches.pull(n)
        nodes = paths + 1
        others = np.array([np.bincount(row, pull)[row] for row in nodes]) - pull
        is_open = (paths >= 0) & (others > 0.25)  # a node with nothing else in it cannot be entered
        reach = np.divide(1, others, out=np.zeros(others.shape), where=is_open)
        can_descend = np.vstack([is_open[1:], np.zeros(n, bool)])
        met = _meeting_depth(paths, switches.origins, switches.destinations)
        counts = np.bincount(met * n + switches.origins, switches.weights, n_depths * n).reshape(n_depths, n)

        stay = 0.3 * can_descend
        for _ in range(_ROUNDS):  # expectation-maximisation over the depth at which each switch was drawn
            rates = _stopping(stay) * reach
            explained = np.divide(counts, np.cumsum(rates, axis=0), out=np.zeros(counts.shape), where=counts > 0)
            reached = _from_below(rates * _from_below(explained))
            for depth in range(n_depths - 1):
                visits, descents = reached[depth] * can_descend[depth], reached[depth + 1]
                mean = (descents.sum() + 0.5) / (visits.sum() + 1)
                by_node = [np.bincount(nodes[depth], values)[nodes[depth]] for values in (descents, visits)]
                stay[depth] = (
                    (by_node[0] + _PRIOR_SWITCHES * mean) / (by_node[1] + _PRIOR_SWITCHES) * can_descend[depth]
                )
        return cls(paths, pull, _stopping(stay) * reach)

    def probability(self, origins: Ints, destinations: Ints) -> Floats:
        """Of switches between different products."""
        met = _meeting_depth(self.paths, origins, destinations)
        probabilities: Floats = np.cumsum(self.rates, axis=0)[met, origins] * self.pull[destinations]
        return probabilities


def _meeting_depth(paths: Ints, origins: Ints, destinations: Ints) -> Ints:
    met = np.zeros(np.broadcast_shapes(origins.shape, destinations.shape), np.intp)
    for nodes in paths[1:]:
        met += (nodes[origins] == nodes[destinations]) & (nodes[origins] >= 0)
    return met


def _stopping(stay: Floats) -> Floats:
    """The chance of drawing at each depth."""
    stops = 1 - stay
    stops[1:] *= np.cumprod(stay[:-1], axis=0)
    return stops


def _from_below(values: Floats) -> Floats:
    return np.cumsum(values[::-1], axis=0)[::-1]
