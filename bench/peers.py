"""What a user could write instead, as well as we can write it."""

import numpy as np
from scipy.sparse import csr_array

from gaptree._structure.model import Fit

TINY = 1e-20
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


class NumpyModel:
    """The loyalty model's kernels in NumPy, vectorised over all replicates, and like them in single precision.

    Arrays are products x replicates. The bootstrap is one matrix product of per-fold sums.
    """

    def __init__(self, study, flows, attributes, *, repeats=False):
        self.study, self.flows, self.repeats, self.states = study, flows, repeats, flows.nested_states[attributes]
        self.n = len(flows.products)
        self.fit = self.score(lambda ends, kept: np.bincount(ends, flows.weights * kept, self.n)[:, None], 1)

    def resampled(self):
        entries, cells = self.study.entries, np.arange(len(self.flows.cells))
        weights = (entries.weights * self.study.matrix._scale).astype(np.float32)
        by_fold = csr_array((weights, entries.folds.astype(np.int32), entries.starts))[self.flows.cells]
        draws = self.study.fold_weights.T[: by_fold.shape[1]].astype(np.float32)

        def sums(ends, kept):
            chosen = csr_array((np.ones(len(cells), np.float32) * kept, (ends, cells)), (self.n, len(cells)))
            return (chosen @ by_fold).toarray() @ draws

        return self.score(sums, draws.shape[1])

    def score(self, sums, count):
        flows, n, fits = self.flows, self.n, []
        if not len(flows.cells):
            return Fit(*np.zeros((3, count, len(self.states))))
        rows, columns = sums(flows.origins, True), sums(flows.destinations, True)
        pull = columns if self.repeats else quasi_independent_pull(rows, columns)
        timing = (np.ones((n, 1)),) * 2 if self.repeats else (flows.leaving, flows.arriving)
        leaving, arriving = (values.astype(rows.dtype) for values in timing)
        own = (leaving * arriving).sum(axis=1, keepdims=True) * pull * (not self.repeats)
        reach = leaving @ (arriving.T @ pull) - own + TINY
        self.baseline = rows, arriving * pull[:, :1], leaving / reach[:, :1]
        for state in self.states:
            near = np.empty_like(pull)
            for members in np.split(np.argsort(state, kind="stable"), np.cumsum(np.bincount(state))[:-1]):
                near[members] = leaving[members] @ (arriving[members].T @ pull[members])
            kept = sums(flows.origins, state[flows.origins] == state[flows.destinations])
            into = csr_array((np.ones(n, rows.dtype), (state, np.arange(n)))) @ columns
            near -= own
            near /= reach
            gain, loyalty = loyalty_gain(rows, kept, near)
            fits.append([gain, xlogx(into.sum(axis=0)) - xlogx(into).sum(axis=0), loyalty])
        return Fit(*np.transpose(fits, (1, 2, 0)).astype(float))

    def permuted_gains(self):
        flows, n, count = self.flows, self.n, self.study.n_permutations + 1
        rows, mass, view = (values.astype(np.float32) for values in self.baseline)
        own = (view * mass).sum(axis=1, keepdims=True)
        by_origin = csr_array((flows.weights.astype(np.float32), np.arange(len(flows.cells)), flows.row_starts))
        shuffles = np.tile(np.arange(n), (count, 1))
        np.random.default_rng(0).permuted(shuffles[1:], axis=1, out=shuffles[1:])
        gains = []
        for state in self.states:
            size = int(state.max()) + 1
            for part in np.array_split(shuffles, 8):
                states = np.ascontiguousarray(state.astype(np.min_scalar_type(size))[part].T)
                kept = by_origin @ (states.take(flows.origins, 0) == states.take(flows.destinations, 0))
                slots = states + size * np.arange(len(part))
                spread = csr_array((np.ones(slots.size, np.float32), slots.ravel(), np.arange(n + 1) * len(part)))
                near = ((spread.T @ mass).take(slots, 0) @ view[:, :, None])[..., 0]
                gains.append(loyalty_gain(rows, kept, near - own)[0])
        return np.concatenate(gains).reshape(len(self.states), count).astype(float)


def quasi_independent_pull(rows, columns):
    pull, tolerance = columns, 2e-4 if rows.dtype == np.float32 else 1e-8
    for _ in range(200):
        push = rows / np.maximum(pull.sum(axis=0) - pull, TINY)
        previous, pull = pull, columns / np.maximum(push.sum(axis=0) - push, TINY)
        if np.abs(pull - previous).max() <= tolerance * pull.max():
            break
    return pull


def loyalty_gain(rows, kept, expected):
    edge, tolerance = (1e-6, 3e-2) if kept.dtype == np.float32 else (1e-9, 1e-4)
    usable = np.abs(expected - 0.5) < 0.5 - edge
    expected, kept, switches = np.where(usable, expected, 0.5), kept * usable, (rows * usable).sum(axis=0)
    rest, w = 1 - expected, np.zeros(expected.shape[1], kept.dtype)
    for _ in range(60):
        inverse = 1 / (expected + w * rest)
        ratio = kept * inverse
        level, slope = ratio.sum(axis=0), np.einsum("ij,ij,ij->j", ratio, inverse, rest)
        step = np.clip(level * (level - switches) / (switches * slope + TINY), 0, 1 - edge - w)
        w += step
        if (step < tolerance * (w + 1e-6)).all():
            break
    gain = np.einsum("ij,ij->j", kept, np.log1p(w * rest / expected)) + (switches - kept.sum(axis=0)) * np.log1p(-w)
    return np.maximum(gain, 0), w
