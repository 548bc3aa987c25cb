"""What one set of households shows about which products stand in for which."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gaptree._structure.descent import Descent, meeting_places
from gaptree._switching.folds import origins_of
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._typing import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Evidence:
    traded: "csr_array"  # the mean of the two directions, without repeats
    sizes: Floats
    descent: Descent
    states: Ints

    def features(self, rows: Ints) -> Floats:
        """Features x rows x products: the tree's log chance, log size, all attributes alike, each one alike."""
        alike = self.states[:, rows, None] == self.states[:, None, :]
        chance = self.descent.probability(rows[:, None], np.arange(len(self.sizes))[None])
        sizes = np.broadcast_to(np.log(self.sizes + 0.5), chance.shape)
        return np.array([np.log(chance + 1e-300), sizes, alike.all(axis=0), *alike], dtype=float)

    def prior(self, rows: Ints, coefficients: Floats, spread: float, rng: np.random.Generator | None = None) -> Floats:
        """Rows x products. Each row's loyalty to each attribute may stray from the market's by about `spread`.

        With `rng`, the part of that straying which the row's own switches leave open is drawn at random.
        """
        features = self.features(rows)
        scores, alike = np.tensordot(coefficients, features, 1), features[3:].transpose(1, 0, 2)
        chances = softmax(scores.copy(), rows)[:, None]
        alike = alike - (alike * chances).sum(axis=2, keepdims=True)
        gradient = alike @ self.traded[rows].toarray()[..., None]
        if rng is not None:
            gradient += rng.standard_normal(gradient.shape) / spread
        information = self.sizes[rows, None, None] * (alike * chances) @ alike.transpose(0, 2, 1)
        strays = np.linalg.solve(information + np.eye(len(self.states)) / spread**2, gradient)
        return softmax(scores + (strays * alike).sum(axis=1), rows)


class Trades:
    """The pairs of products with a switch in either direction, which stay the same from replicate to replicate."""

    def __init__(self, matrix: SwitchingMatrix, paths: Ints, states: Ints) -> None:
        from scipy.sparse import csr_array

        self.matrix, self.paths, self.states = matrix, paths, states
        counts, n = matrix._counts, len(matrix.labels)
        numbers = np.arange(1.0, len(counts.weights) + 1) * (counts.origins != counts.destinations)
        one_way = csr_array((numbers, counts.destinations, counts.row_starts), shape=(n, n))
        self._pairs = csr_array(one_way + 1j * one_way.T)  # each pair's two cells, counted from 1
        self._there, self._back = self._pairs.data.real.astype(np.intp), self._pairs.data.imag.astype(np.intp)
        self._places = meeting_places(paths, origins_of(self._pairs.indptr), self._pairs.indices)

    def evidence(self, capped: Floats | None = None, start: Descent | None = None) -> Evidence:
        """Capped weights keep one busy household from speaking for all."""
        from scipy.sparse import csr_array

        halves = np.append(0, self.matrix._counts.capped if capped is None else capped) * (self.matrix._scale / 2)
        weights = halves.take(self._there) + halves.take(self._back)
        traded = csr_array((weights, self._pairs.indices, self._pairs.indptr), shape=self._pairs.shape)
        by_place = np.bincount(self._places, weights, self.paths.size).astype(float)
        sizes = by_place.reshape(self.paths.shape).sum(axis=0)
        return Evidence(traded, sizes, Descent.from_sums(self.paths, by_place, sizes, start), self.states)


def softmax(scores: Floats, rows: Ints) -> Floats:
    """Over the products other than each row's own."""
    scores[np.arange(len(rows)), rows] = -np.inf
    chances: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))
