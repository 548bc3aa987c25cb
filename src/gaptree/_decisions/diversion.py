"""Where a product's buyers go when they cannot have it.

A log-linear prior (size, the tree, shared attributes) is fitted on held-out households. Each pair of products
then has its own gamma-distributed affinity, which the pair's observed switches in both directions update.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from gaptree._structure.descent import Descent
from gaptree._structure.tree import Tree, switches_of
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._switching.resampling import Entries
from gaptree._typing import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TRAINING_ROWS = 60  # the products with most switches carry nearly all the information
_MOST_ATTRIBUTES = 12
_RIDGE = 2.0
_FIRMNESS = 2.0 ** np.arange(-2, 11, 0.5)


def traded(matrix: SwitchingMatrix, capped: Floats) -> "csr_array":
    """The mean of the two directions, without repeats. Capping keeps one busy household from speaking for all."""
    from scipy.sparse import csr_array

    counts, n = matrix._counts, len(matrix.labels)
    weights = capped * (counts.origins != counts.destinations) * (matrix._scale / 2)
    one_way = csr_array((weights, counts.destinations, counts.row_starts), shape=(n, n))
    return csr_array(one_way + one_way.T)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one set of households shows."""

    traded: "csr_array"
    sizes: Floats
    descent: Descent
    states: Ints

    @classmethod
    def of(cls, matrix: SwitchingMatrix, paths: Ints, states: Ints) -> "Evidence":
        both_ways = traded(matrix, matrix._counts.capped)
        return cls(both_ways, both_ways.sum(axis=1), Descent.fit(paths, switches_of(matrix)), states)

    def features(self, rows: Ints) -> Floats:
        """Features x rows x products: log size, log lift under the tree, all attributes alike, each one alike."""
        products = np.arange(len(self.sizes))
        alike = self.states[:, rows, None] == self.states[:, None, :]
        lift = self.descent.probability(rows[:, None], products[None]) / self.descent.pull
        sizes = np.broadcast_to(np.log(self.sizes + 0.25), lift.shape)
        return np.array([sizes, np.log(lift + 1e-300), alike.all(axis=0), *alike], dtype=float)


def softmax(scores: Floats, rows: Ints) -> Floats:
    """Over the products other than each row's own."""
    scores[np.arange(len(rows)), rows] = -np.inf
    chances: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)


def rates(prior: Floats, sizes: Floats, firmness: float) -> Floats:
    """A pair's predicted flow is this times (firmness + its observed switches)."""
    return prior / (prior * sizes[:, None] + firmness)


def normalised(flows: Floats) -> Floats:
    shares: Floats = flows / flows.sum(axis=-1, keepdims=True)
    return shares


class Diversion:
    _fitted: "WeakKeyDictionary[Tree, Diversion]" = WeakKeyDictionary()

    @classmethod
    def of(cls, tree: Tree) -> "Diversion":
        if tree not in cls._fitted:
            cls._fitted[tree] = cls(tree)
        return cls._fitted[tree]

    def __init__(self, tree: Tree) -> None:
        self.matrix = matrix = tree._matrix
        attributes, paths = tree._attributes.of(matrix.labels), tree._paths(matrix.labels)
        gains = [tree.root.gain.get(name, 0) for name in attributes.names]
        states = attributes.codes[np.argsort(gains, kind="stable")[::-1][:_MOST_ATTRIBUTES]]
        self.evidence = Evidence.of(matrix, paths, states)
        self._rows = np.sort(np.argsort(-self.evidence.sizes, kind="stable")[:_TRAINING_ROWS])
        self.coefficients = np.array([1.0, 1.0, *[0.0] * (1 + len(states))])
        self.firmness = 4.0
        if not matrix.shares:
            self._hold_out(matrix.split(), paths, states)

    def _hold_out(self, halves: Sequence[SwitchingMatrix], paths: Ints, states: Ints) -> None:
        """Each half predicts the other's switches."""
        rows, seen = self._rows, [Evidence.of(half, paths, states) for half in halves]
        features, targets = [half.features(rows) for half in seen], [self._targets(half) for half in halves[::-1]]
        start = self.coefficients
        for _ in range(25):
            gradient, curvature = _RIDGE * (start - self.coefficients), _RIDGE * np.eye(len(start))
            for values, target in zip(features, targets, strict=True):
                centred, information = self._score(values, target)
                gradient, curvature = gradient + centred @ target.ravel(), curvature + information
            step = np.linalg.solve(curvature, gradient)
            self.coefficients = self.coefficients + step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-3:
                break
        fits = np.zeros(len(_FIRMNESS))
        for half, values, target in zip(seen, features, targets, strict=True):
            prior, observed, hit = self.prior(values, rows), half.traded[rows].toarray(), target > 0
            for k, firmness in enumerate(_FIRMNESS):
                chances = normalised(rates(prior, half.sizes[rows], firmness) * (firmness + observed))
                fits[k] += target[hit] @ np.log(chances[hit])
        self.firmness = float(_FIRMNESS[fits.argmax()]) if fits.any() else self.firmness

    def _targets(self, matrix: SwitchingMatrix) -> Floats:
        switches: Floats = matrix.counts[self._rows].toarray() * self.matrix._scale
        switches[np.arange(len(self._rows)), self._rows] = 0
        return switches

    def _score(self, features: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """The features less their expectation, flat, and the information in `targets`."""
        prior = self.prior(features, self._rows)
        centred = (features - (features * prior).sum(axis=2, keepdims=True)).reshape(len(features), -1)
        return centred, (centred * (prior * targets.sum(axis=1, keepdims=True)).ravel()) @ centred.T

    def prior(self, features: Floats, rows: Ints) -> Floats:
        return softmax(np.tensordot(self.coefficients, features, 1), rows)

    def flows(self, rows: Ints) -> Floats:
        """Rows x products, in proportion to where each row's buyers go."""
        evidence = self.evidence
        prior = self.prior(evidence.features(rows), rows)
        flows: Floats = rates(prior, evidence.sizes[rows], self.firmness) * (
            self.firmness + evidence.traded[rows].toarray()
        )
        return flows

    @cached_property
    def capped_entries(self) -> Entries:
        return Entries.of(self.matrix, "capped")

    @cached_property
    def _influence(self) -> Floats:
        """Folds x coefficients: how far one more copy of a fold would move the coefficients."""
        counts, entries, n = self.matrix._counts, Entries.of(self.matrix), len(self.matrix.labels)
        centred, information = self._score(self.evidence.features(self._rows), self._targets(self.matrix))
        origins, destinations = counts.origins[entries.cells], counts.destinations[entries.cells]
        used = np.isin(origins, self._rows) & (origins != destinations)
        at = np.searchsorted(self._rows, origins[used]) * n + destinations[used]
        weights = entries.weights[used] * self.matrix._scale
        scores = np.array(
            [np.bincount(entries.folds[used], weights * values[at], len(self.matrix._folds)) for values in centred]
        )
        influence: Floats = np.linalg.solve(information + _RIDGE * np.eye(len(centred)), scores).T
        return influence

    def replicate(self, rows: Ints, features: Floats, fold_weights: Floats, rng: np.random.Generator) -> Floats:
        """`flows` with the households resampled, and with a draw of each pair's affinity for what they cannot show."""
        both_ways = traded(self.matrix, self.capped_entries.reweighted(fold_weights))
        sizes, coefficients = both_ways.sum(axis=1), self.coefficients + (fold_weights - 1) @ self._influence
        resized = coefficients[0] * np.log((sizes + 0.25) / (self.evidence.sizes + 0.25))
        prior = softmax(np.tensordot(coefficients, features, 1) + resized, rows)
        affinity = rng.standard_gamma(self.firmness, prior.shape) + both_ways[rows].toarray()
        flows: Floats = rates(prior, sizes[rows], self.firmness) * affinity
        return flows
