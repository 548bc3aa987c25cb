"""Multidimensional scaling: coordinates whose distances follow the dissimilarities."""

from dataclasses import dataclass

import numpy as np

from gaptree._typing import Floats


class Transform:
    """The admissible function of the dissimilarities that lies closest to given distances."""

    def __init__(self, dissimilarities: Floats, level: str, ties: str) -> None:
        self.level, self.ties = level, ties
        self.values = dissimilarities / dissimilarities.max()
        # Rounding in the last digits must not turn a tie into an order.
        rounded = np.round(self.values, 12)
        self.order = np.argsort(rounded)
        self.starts = np.flatnonzero(np.diff(rounded[self.order], prepend=-1))
        self.sizes = np.diff(self.starts, append=len(rounded))
        self.tied = np.flatnonzero(np.repeat(self.sizes > 1, self.sizes))
        self.tie_groups = np.repeat(np.arange(np.count_nonzero(self.sizes > 1)), self.sizes[self.sizes > 1])
        # As a stable sort would leave them, which takes five times as long.
        self.order[self.tied] = np.sort(self.tie_groups * len(rounded) + self.order[self.tied]) % len(rounded)

    def fit(self, distances: Floats, power: int) -> Floats:
        """Disparities for `distances`, both raised to `power`."""
        if self.level == "ordinal":
            return self._monotone(distances)
        if self.level == "ratio":
            target = self.values**power
            return np.asarray(target * float(target @ distances / (target @ target)))
        return self._linear(distances, power)

    def _linear(self, distances: Floats, power: int) -> Floats:
        centred = self.values - self.values.mean()
        plain = distances ** (1 / power)
        fitted: Floats = plain.mean() + centred * max(centred @ plain / (centred @ centred or 1), 0)
        for _ in range(6 if power == 2 else 0):  # Gauss-Newton for (a + b x)^2
            slopes = np.array([fitted, fitted * centred])
            step = np.linalg.lstsq(2 * slopes @ slopes.T, slopes @ (distances - fitted**2), rcond=None)[0]
            fitted = fitted + step[0] + step[1] * centred
        return fitted**power

    def _monotone(self, distances: Floats) -> Floats:
        from scipy.optimize import isotonic_regression

        order = self.order
        if self.ties == "secondary":  # tied dissimilarities keep one disparity
            means = np.add.reduceat(distances[order], self.starts) / self.sizes
            fitted = np.repeat(isotonic_regression(means, weights=self.sizes).x, self.sizes)
        else:  # they may take whichever order fits best
            if len(self.tied):
                members = order[self.tied]
                order[self.tied] = members[np.argsort(self.tie_groups + distances[members] / (1.001 * distances.max()))]
            fitted = isotonic_regression(distances[order]).x
        disparities = np.empty(len(distances))
        disparities[order] = fitted
        return disparities


@dataclass(frozen=True, eq=False)
class Solution:
    coordinates: Floats
    distances: Floats
    disparities: Floats


def classical(square: Floats, dims: int) -> Floats:
    """Torgerson's scaling, the starting point."""
    from scipy.sparse.linalg import eigsh

    products = -0.5 * square**2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    if len(square) > 20 * dims + 100:
        sizes, axes = eigsh(products, dims, which="LA", v0=rng.random(len(square)), tol=1e-8)
    else:
        sizes, axes = np.linalg.eigh(products)
    start: Floats = axes[:, -dims:] * np.sqrt(np.maximum(sizes[-dims:], 1e-6 * sizes[-1]))
    return start + rng.normal(0, 1e-7 * start.std(), start.shape)  # parts points that start in one place


def scale(dissimilarities: Floats, dims: int, level: str, loss: str, ties: str) -> Solution:
    """Minimise Kruskal's stress, or S-stress, with the disparities fitted afresh at every step."""
    from scipy.optimize import minimize
    from scipy.spatial.distance import pdist, squareform

    transform, power = Transform(dissimilarities, level, ties), 2 if loss == "sstress" else 1
    start = classical(squareform(transform.values), dims)
    n = len(start)

    def stress_and_gradient(flat: Floats) -> tuple[float, Floats]:
        points = flat.reshape(n, dims)
        distances = pdist(points, "sqeuclidean" if power == 2 else "euclidean")
        pull = distances - transform.fit(distances, power)
        total = distances @ distances
        stress = pull @ pull / total
        pull -= stress * distances
        if power == 1:
            pull /= np.maximum(distances, 1e-100, out=distances)
        sums = squareform(pull, checks=False) @ np.column_stack([points, np.ones(n)])
        return float(stress), (sums[:, -1:] * points - sums[:, :-1]).ravel() * (2 * power / total)

    # Small maps are cheap, so they are fitted to the last digit.
    options = {"maxiter": 2000, "ftol": 1e-14 if n <= 100 else 1e-7, "gtol": 1e-12}
    found = minimize(
        stress_and_gradient, start.ravel() / np.linalg.norm(start), jac=True, method="L-BFGS-B", options=options
    )  # type: ignore[call-overload]
    points = _principal_axes(found.x.reshape(n, dims))
    distances = pdist(points)
    factor = distances @ dissimilarities / (distances @ distances)
    return Solution(points * factor, distances * factor, transform.fit(distances * factor, 1))


def _principal_axes(points: Floats) -> Floats:
    centred = points - points.mean(axis=0)
    rotated: Floats = centred @ np.linalg.svd(centred, full_matrices=False)[2].T
    return rotated * np.where(rotated[0] > 0, -1.0, 1.0)
