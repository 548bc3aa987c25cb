"""A tree as a model of switching: from a product, stay in its branch with some probability, or draw by size."""

from dataclasses import dataclass

import numpy as np

from gaptree._typing import Floats, Ints

_PRIOR_SWITCHES = 20  # how firmly a node's weight is held to the mean of its depth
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
    def fit(cls, paths: Ints, switches: Switches, start: "Descent | None" = None) -> "Descent":
        """By expectation-maximisation over the depth at which each switch was drawn; briefly, from a `start`."""
        (n_depths, n), nodes = paths.shape, paths + 1
        arrivals = np.bincount(switches.destinations, switches.weights, n) + 0.5  # so that no product is impossible
        met = _meeting_depth(paths, switches.origins, switches.destinations)
        counts = np.bincount(met * n + switches.origins, switches.weights, n_depths * n).reshape(n_depths, n)
        slots = (nodes + (nodes.max() + 1) * np.arange(n_depths)[:, None]).ravel()

        def node_sums(values: Floats) -> Floats:
            return np.asarray(
                np.bincount(slots, np.broadcast_to(values, paths.shape).ravel())[slots].reshape(paths.shape)
            )

        def per_pull(values: Floats, pull: Floats) -> Floats:
            return np.asarray(np.divide(values, node_sums(pull) - pull, out=np.zeros(paths.shape), where=is_open))

        is_open = (paths >= 0) & (node_sums(np.ones(n)) > 1)  # a node with nothing else in it cannot be entered
        can_descend = np.vstack([is_open[1:], np.zeros(n, bool)])
        pull, stay = (start.pull, start.stay) if start else (arrivals, 0.3 * can_descend)
        for _ in range(_WARM_ROUNDS if start else _ROUNDS):
            rates = per_pull(_stopping(stay), pull)
            explained = np.divide(counts, np.cumsum(rates, axis=0), out=np.zeros(counts.shape), where=counts > 0)
            drawn = rates * _from_below(explained)
            reached = _from_below(drawn)
            visits, descents = reached * can_descend, (reached - drawn) * can_descend
            mean = (descents.sum(axis=1, keepdims=True) + 0.5) / (visits.sum(axis=1, keepdims=True) + 1)
            stay = (node_sums(descents) + _PRIOR_SWITCHES * mean) / (node_sums(visits) + _PRIOR_SWITCHES) * can_descend
            # Arrivals overstate the pull of products in a loyal branch, which are offered to switchers more often.
            offers = per_pull(drawn, pull)
            pull = arrivals / ((node_sums(offers) - offers).sum(axis=0) + 0.5)
            pull *= arrivals.sum() / pull.sum()
        return cls(paths, pull, stay, per_pull(_stopping(stay), pull))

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
