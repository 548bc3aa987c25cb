"""Slow, obvious versions of the kernels."""

import math
from collections import defaultdict
from itertools import pairwise

import mpmath
import numpy as np
from scipy.optimize import minimize_scalar


def gap_law(n, examined, x):
    with mpmath.workdps(60 + examined):
        terms = (
            (-1) ** (j + 1) * mpmath.binomial(examined, j) * max(1 - j * mpmath.mpf(x), 0) ** (n - 2)
            for j in range(1, examined + 1)
        )
        return float(mpmath.fsum(terms))


def null_gaps(n, width, tail, noise, fence, samples, seed=1):
    """Samples x gaps, best first, over the range."""
    rng = np.random.default_rng(seed)
    shape = samples, n
    scores = -np.sort(
        -(width * rng.random(shape) + tail * rng.exponential(size=shape) + noise * rng.normal(size=shape))
    )
    upper, lower = scores[:, n // 4, None], scores[:, n - 1 - n // 4, None]
    inside = scores >= lower - fence * (upper - lower) if fence else True
    return -np.diff(scores) / (scores[:, :1] - np.where(inside, scores, np.inf).min(axis=1, keepdims=True))


def count_switches(lines, max_interval=math.inf):
    """{(from, to): (weight, capped weight)} from (household, time, product, basket, context, weight) tuples."""
    basket_times = defaultdict(list)
    for household, time, _, basket, _, _ in lines:
        basket_times[household, basket].append(time)
    chains, weights = defaultdict(lambda: defaultdict(set)), {}
    for household, time, product, basket, context, weight in lines:
        chains[household, context][time if basket is None else min(basket_times[household, basket])].add(str(product))
        weights[household] = weight
    own = defaultdict(float)
    for (household, _), occasions in chains.items():
        for before, after in pairwise(sorted(occasions)):
            if after - before <= max_interval:
                for i in occasions[before]:
                    for j in occasions[after]:
                        own[household, i, j] += 1 / len(occasions[before]) / len(occasions[after])
    cells = defaultdict(lambda: np.zeros(2))
    for (household, i, j), weight in own.items():
        leaving = sum(w for (h, a, b), w in own.items() if (h, a) == (household, i) and a != b)
        cells[i, j] += weights[household] * weight * np.array([1, 1 / max(leaving, 1)])
    return cells


def entropy(counts):
    shares = np.array([count for count in counts if count > 0]) / sum(counts)
    return float(-shares @ np.log(shares))


def switching_entropy(counts, states, partitions):
    """Raw and adjusted."""
    raw = adjusted = 0
    bought = counts.sum(axis=0) + counts.sum(axis=1) > 0
    for partition in set(partitions):
        members = [k for k, own in enumerate(partitions) if own == partition and bought[k]]
        names = sorted({states[k] for k in members})
        table = np.zeros((len(names), len(names)))
        for i in members:
            for j in members:
                table[names.index(states[i]), names.index(states[j])] += counts[i, j]
        if len(names) > 1 and table.any():
            value = sum(row.sum() * entropy(row) for row in table if row.any()) / table.sum()
            share = counts[members].sum() / counts.sum()
            raw, adjusted = raw + share * value, adjusted + share * value / math.log(len(names))
    return raw, adjusted


def loyalty(counts, states, partitions, overlap=1.0):
    """G, H and w. `overlap` says how much each pair of products was on sale at the same time."""
    states, partitions = np.array(states), np.array(partitions)
    allowed = (partitions[:, None] == partitions) & ~np.eye(len(counts), dtype=bool)
    observed, fitted = counts * allowed, allowed * 1.0
    for _ in range(500):
        fitted *= (observed.sum(axis=1) / np.maximum(fitted.sum(axis=1), 1e-300))[:, None]
        fitted *= observed.sum(axis=0) / np.maximum(fitted.sum(axis=0), 1e-300)
    same, fitted = states[:, None] == states, fitted * overlap
    e = (fitted * same).sum(axis=1) / np.maximum(fitted.sum(axis=1), 1e-300)
    rows = [(e[i], observed[i] @ same[i], observed[i] @ ~same[i]) for i in range(len(e)) if 1e-9 < e[i] < 1 - 1e-9]

    def loss(w):
        return -sum(kept * math.log((w + (1 - w) * e) / e) + lost * math.log(1 - w) for e, kept, lost in rows)

    best = minimize_scalar(loss, bounds=(0, 1 - 1e-9), options={"xatol": 1e-10})
    information = 0
    for partition in set(partitions):
        arrivals = [observed[:, (partitions == partition) & (states == state)].sum() for state in set(states)]
        information += sum(arrivals) * entropy(arrivals) if any(arrivals) else 0
    return max(-best.fun, 0), information, best.x


def descent(paths, counts, n_rounds):
    """Products x products: the chance of each switch, after this many rounds of expectation-maximisation."""
    same = (paths[:, :, None] == paths[:, None]) & (paths >= 0)[:, None]
    fellows = same & ~np.eye(len(counts), dtype=bool)  # depths x from x to
    can_descend = np.vstack([fellows[1:].any(axis=2), np.zeros(len(counts), bool)])
    arrivals = counts.sum(axis=0) + 0.5
    pull, stay = arrivals, 0.3 * can_descend
    for _ in range(n_rounds + 1):
        stops = (1 - stay) * np.vstack([np.ones(len(counts)), np.cumprod(stay, axis=0)[:-1]])
        offered = fellows / np.maximum(fellows @ pull, 1e-300)[..., None]
        chances = stops[..., None] * offered * pull
        drawn = (chances * counts / np.maximum(chances.sum(axis=0), 1e-300)).sum(axis=2)
        reached = np.cumsum(drawn[::-1], axis=0)[::-1]
        for depth, (visits, descents) in enumerate(
            zip(reached * can_descend, (reached - drawn) * can_descend, strict=True)
        ):
            mean = (descents.sum() + 0.5) / (visits.sum() + 1)
            stay[depth] = (same[depth] @ descents + 20 * mean) / (same[depth] @ visits + 20) * can_descend[depth]
        pull = arrivals / ((drawn[..., None] * offered).sum(axis=(0, 1)) + 0.5)
        pull *= arrivals.sum() / pull.sum()
    return chances.sum(axis=0)
