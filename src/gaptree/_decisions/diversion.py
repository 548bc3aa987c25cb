"""Where a product's buyers go when they cannot have it.

A log-linear prior (size, the tree, shared attributes) is fitted on held-out households. Each product then has
its own loyalties, and each pair its own gamma-distributed affinity; observed switches in both directions update them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from gaptree._decisions.evidence import Evidence, Trades, softmax
from gaptree._structure.tree import Tree
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._switching.resampling import Entries
from gaptree._typing import Floats, Ints

_TRAINING_ROWS = 60  # the products with most switches carry nearly all the information
_MOST_ATTRIBUTES = 12
_RIDGE = 2.0
_FIRMNESS = [2.0**power for power in range(-2, 11)]
_SPREADS = [0.05, 0.1, 0.15, 0.2, 0.3, 0.45]


def rates(prior: Floats, sizes: Floats, firmness: float) -> Floats:
    """A pair's predicted flow is this times (firmness + its observed switches)."""
    return np.asarray(prior / (prior * sizes[:, None] + firmness))


def normalised(flows: Floats) -> Floats:
    shares: Floats = flows / flows.sum(axis=-1, keepdims=True)
    return shares


class Diversion:
    _fitted: ClassVar["WeakKeyDictionary[Tree, Diversion]"] = WeakKeyDictionary()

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
        self._trades = Trades(matrix, paths, states)
        self.evidence = self._trades.evidence()
        self._rows = np.sort(np.argsort(-self.evidence.sizes, kind="stable")[:_TRAINING_ROWS])
        self.coefficients = np.array([1.0, *[0.0] * (2 + len(states))])
        self.firmness, self.spread = 4.0, 0.1
        if not matrix.shares:
            self._hold_out(matrix.split(), paths, states)

    def _hold_out(self, halves: Sequence[SwitchingMatrix], paths: Ints, states: Ints) -> None:
        """Each half predicts the other's switches."""
        rows, seen = self._rows, [Trades(half, paths, states).evidence() for half in halves]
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
        observed = [half.traded[rows].toarray() for half in seen]

        @cache
        def priors(spread: float) -> list[Floats]:
            return [half.prior(rows, self.coefficients, spread) for half in seen]

        def fit(spread: float, firmness: float) -> float:
            total = 0.0
            for half, prior, switches, target in zip(seen, priors(spread), observed, targets, strict=True):
                chances = normalised(rates(prior, half.sizes[rows], firmness) * (firmness + switches))
                total += float(target[target > 0] @ np.log(chances[target > 0]))
            return total

        if any(target.any() for target in targets):
            for _ in range(2):
                self.firmness = max(_FIRMNESS, key=lambda firmness: fit(self.spread, firmness))
                self.spread = max(_SPREADS, key=lambda spread: fit(spread, self.firmness))

    def _targets(self, matrix: SwitchingMatrix) -> Floats:
        switches: Floats = matrix.counts[self._rows].toarray() * self.matrix._scale
        switches[np.arange(len(self._rows)), self._rows] = 0
        return switches

    def _score(self, features: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """The features less their expectation, flat, and the information in `targets`."""
        prior = softmax(np.tensordot(self.coefficients, features, 1), self._rows)
        centred = (features - (features * prior).sum(axis=2, keepdims=True)).reshape(len(features), -1)
        return centred, (centred * (prior * targets.sum(axis=1, keepdims=True)).ravel()) @ centred.T

    def prior(self, rows: Ints) -> Floats:
        return self.evidence.prior(rows, self.coefficients, self.spread)

    def flows(self, rows: Ints) -> Floats:
        """Rows x products, in proportion to where each row's buyers go."""
        evidence = self.evidence
        prior = self.prior(rows)
        flows: Floats = rates(prior, evidence.sizes[rows], self.firmness) * (
            self.firmness + evidence.traded[rows].toarray()
        )
        return flows

    def resampled_cells(self, draws: Ints) -> Iterator[Floats]:
        """The capped weights in each replicate."""
        if len(draws):
            yield from self._capped_entries.reweighted(draws)

    @cached_property
    def _capped_entries(self) -> Entries:
        return Entries.of(self.matrix, capped=True)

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

    def replicates(self, draws: Ints, rng: np.random.Generator) -> Iterator[Callable[[Ints], Floats]]:
        """`flows` with the households resampled, and with a draw of each pair's affinity for what they cannot show."""

        def flows(evidence: Evidence, coefficients: Floats, rows: Ints) -> Floats:
            prior = evidence.prior(rows, coefficients, self.spread, rng)
            affinity = rng.standard_gamma(self.firmness, prior.shape) + evidence.traded[rows].toarray()
            return np.asarray(rates(prior, evidence.sizes[rows], self.firmness) * affinity)

        for fold_weights, capped in zip(draws, self.resampled_cells(draws), strict=True):
            evidence = self._trades.evidence(capped, self.evidence.descent)
            yield partial(flows, evidence, self.coefficients + (fold_weights - 1.0) @ self._influence)
