"""What a user could write instead, as well as we can write it."""

import numpy as np
from scipy.sparse import csr_array

from gaptree._structure.study import Fit, Study

WINDOW_QUERY = """
    SELECT product, following, count(*) AS n FROM (
        SELECT product, lead(product) OVER (PARTITION BY household ORDER BY time) AS following FROM {source}
    ) WHERE following IS NOT NULL GROUP BY ALL
"""


def numpy_gap_pvalues(scores, null, n_samples):
    """Float32, in blocks that stay in cache."""
    rng, n, block = np.random.default_rng(0), len(scores), 4000
    observed = -np.diff(np.sort(scores)[::-1]) / np.ptp(scores)

    def draw(size):
        if null == "uniform":
            gaps = np.log(1 - rng.random((n - 1, size), np.float32))
            return gaps, gaps.sum(axis=0)
        values = rng.standard_normal((size, n), np.float32)
        values.sort()
        values = np.ascontiguousarray(values.T)
        return (values[1:] - values[:-1])[::-1], values[-1] - values[0]

    if null == "normal":
        pilot = np.divide(*draw(16384))
        centre, spread = pilot.mean(axis=1, keepdims=True), pilot.std(axis=1, keepdims=True)
        observed = (observed - centre[:, 0]) / spread[:, 0]
    largest = np.empty(n_samples, np.float32)
    for start in range(0, n_samples, block):
        gaps, total = draw(min(block, n_samples - start))
        if null == "uniform":
            largest[start : start + block] = gaps.min(axis=0) / total
        else:
            gaps /= total
            gaps -= centre
            gaps /= spread
            largest[start : start + block] = gaps.max(axis=0)
    largest.sort()
    return (n_samples - np.searchsorted(largest, observed.astype(np.float32)) + 1) / (n_samples + 1)


def polars_pairs(frame):
    import polars as pl

    ordered = frame.lazy().sort("household", "time").with_columns(following=pl.col("product").shift(-1))
    pairs = ordered.filter(pl.col("household") == pl.col("household").shift(-1))
    return pairs.group_by("product", "following").len().collect()["len"].to_numpy()


def duckdb_pairs(frame):
    import duckdb

    with duckdb.connect(config={"threads": 2}) as connection:
        connection.register("log", frame)
        return connection.sql(WINDOW_QUERY.format(source="log")).fetchnumpy()["n"]


def numpy_entropy_order(counts, states):
    """The paper's order by bincount, dropping the cells that leave their partition at each level."""
    origins = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    destinations, weights = counts.indices.astype(np.intp), counts.data
    shares, partitions = counts.sum(axis=1) / counts.sum(), np.zeros(counts.shape[0], np.intp)
    left, order = list(range(len(states))), []
    while left:
        scores, sizes = [], np.bincount(origins, minlength=len(shares))
        for state in states[left]:
            n = state.max() + 1
            found, row = np.unique(partitions * n + state, return_inverse=True)
            table = np.bincount(np.repeat(row * n, sizes) + state[destinations], weights, len(found) * n).reshape(-1, n)
            totals, owner = table.sum(axis=1), found // n
            information = np.bincount(owner, xlogx(totals) - xlogx(table).sum(axis=1))
            scale = np.bincount(owner, totals) * np.log(np.bincount(owner))
            scores.append(np.bincount(partitions, shares) @ (information / np.where(scale > 0, scale, np.inf)))
        order.append(left.pop(int(np.argmin(np.round(scores, 11)))))
        partitions = np.unique(partitions * len(shares) + states[order[-1]], return_inverse=True)[1]
        inside = np.flatnonzero(np.repeat(partitions, sizes) == partitions[destinations])
        origins, destinations, weights = origins[inside], destinations[inside], weights[inside]
    return order


def xlogx(values):
    return values * np.log(np.where(values > 0, values, 1))


class NumpyStudy(Study):
    """The default tree with its two kernels replaced by NumPy, vectorised over all replicates.

    Arrays are products x replicates. The bootstrap is one matrix product of per-fold sums.
    """

    def fit(self, flows, attributes, *, repeats=False, resampled=False):
        n, states = len(flows.products), flows.nested_states[attributes]
        if not len(flows.cells):
            return Fit(*np.zeros((3, len(self.fold_weights) if resampled else 1, len(attributes))))
        if resampled:
            entries = self.entries
            by_fold = csr_array((entries.weights * self.matrix._scale, entries.folds, entries.starts))[flows.cells]
        cells = np.arange(len(flows.cells))

        def sums(ends, kept=1.0):
            if not resampled:
                return np.bincount(ends, flows.weights * kept, n)[:, None]
            folds = (csr_array((np.ones(len(cells)) * kept, (ends, cells)), (n, len(cells))) @ by_fold).toarray()
            return folds @ self.fold_weights.T[: folds.shape[1]]

        rows, columns = sums(flows.origins), sums(flows.destinations)
        pull = columns if repeats else quasi_independent_pull(rows, columns)
        leaving, arriving = (np.ones((n, 1)),) * 2 if repeats else (flows.leaving, flows.arriving)
        own = (leaving * arriving).sum(axis=1, keepdims=True) * pull * (not repeats)
        reach, fits = leaving @ (arriving.T @ pull) - own, []
        for state in states:
            near = np.empty_like(pull)
            for members in np.split(np.argsort(state, kind="stable"), np.cumsum(np.bincount(state))[:-1]):
                near[members] = leaving[members] @ (arriving[members].T @ pull[members])
            kept = sums(flows.origins, state[flows.origins] == state[flows.destinations])
            into = csr_array((np.ones(n), (state, np.arange(n)))) @ columns
            gain, loyalty = loyalty_gain(rows, kept, (near - own) / (reach + 1e-100))
            fits.append([gain, xlogx(into.sum(axis=0)) - xlogx(into).sum(axis=0), loyalty])
        return Fit(*np.transpose(fits, (1, 2, 0)))

    def permuted_gains(self, flows, attributes):
        n, count = len(flows.products), self.n_permutations
        rows, columns = (np.bincount(ends, flows.weights, n)[:, None] for ends in (flows.origins, flows.destinations))
        mass = flows.arriving * quasi_independent_pull(rows, columns)
        own = (flows.leaving * mass).sum(axis=1, keepdims=True)
        reach = flows.leaving @ mass.sum(axis=0)[:, None] - own + 1e-100
        by_origin = csr_array((flows.weights.astype(np.float32), np.arange(len(flows.cells)), flows.row_starts))
        shuffles = np.random.default_rng(0).permuted(np.tile(np.arange(n), (count, 1)), axis=1)
        gains = []
        for state in flows.nested_states[attributes]:
            size = int(state.max()) + 1
            for part in np.array_split(shuffles, 8):
                states = np.ascontiguousarray(state.astype(np.min_scalar_type(size))[part].T)
                kept = by_origin @ (states[flows.origins] == states[flows.destinations])
                slots = states + size * np.arange(len(part))
                spread = csr_array((np.ones(slots.size), slots.ravel(), np.arange(n + 1) * len(part)))
                near = ((spread.T @ mass)[slots] @ flows.leaving[:, :, None])[..., 0]
                gains.append(loyalty_gain(rows, kept, (near - own) / reach)[0])
        return np.concatenate(gains).reshape(len(attributes), count).T


def quasi_independent_pull(rows, columns):
    pull = columns
    for _ in range(200):
        push = rows / np.maximum(pull.sum(axis=0) - pull, 1e-100)
        previous, pull = pull, columns / np.maximum(push.sum(axis=0) - push, 1e-100)
        if np.abs(pull - previous).max() <= 1e-7 * pull.max():
            break
    return pull


def loyalty_gain(rows, kept, expected):
    usable = np.abs(expected - 0.5) < 0.5 - 1e-9
    expected, kept, switches = np.where(usable, expected, 0.5), kept * usable, (rows * usable).sum(axis=0)
    rest, w = 1 - expected, np.zeros(expected.shape[1])
    for _ in range(60):
        inverse = 1 / (expected + w * rest)
        ratio = kept * inverse
        level, slope = ratio.sum(axis=0), np.einsum("ij,ij,ij->j", ratio, inverse, rest)
        step = np.clip(level * (level - switches) / (switches * slope + 1e-100), 0, 1 - 1e-9 - w)
        w += step
        if (step < 1e-4 * (w + 1e-6)).all():
            break
    gain = np.einsum("ij,ij->j", kept, np.log1p(w * rest / expected)) + (switches - kept.sum(axis=0)) * np.log1p(-w)
    return np.maximum(gain, 0), w
