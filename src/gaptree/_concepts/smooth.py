"""The default null: scores from any smooth shape that the data allow, plus sampling noise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gaptree._concepts.nulls import Shape, Simulation, simulated_pvalues
from gaptree._typing import Floats

_FENCE = 1.25  # a score this many interquartile ranges below the quartiles is a dud, and does not stretch the range
_FEW = 30  # below this many scores, their tails cannot be judged


@dataclass(frozen=True, eq=False)
class Sample:
    """Scores, best first."""

    scores: Floats
    noise: Floats | None  # standard errors, were the concepts alike
    steps: Floats  # the distance between the values that each score could have taken

    def top(self, count: int) -> "Sample":
        return Sample(self.scores[:count], None if self.noise is None else self.noise[:count], self.steps[:count])


def smooth_pvalues(sample: Sample, examined: int, alpha: float, run: Simulation) -> Floats:
    """Family-wise p-values. A wide gap hides the ones above it, so what lies above a break is tested again."""
    pvalues = _one_test(sample, examined, run)
    breaks = np.flatnonzero(pvalues <= alpha)
    if len(breaks) and breaks[0] >= 2:
        top = int(breaks[0])
        again = smooth_pvalues(sample.top(top + 1), top, alpha, run)
        # A retest happens only because of the break below it, so it can be no surer than that break.
        pvalues[:top] = np.minimum(pvalues[:top], np.maximum(again, pvalues[top]))
    return pvalues


def _one_test(sample: Sample, examined: int, run: Simulation) -> Floats:
    scores, n = sample.scores, len(sample.scores)
    if n < 3 or scores[0] == scores[-1]:
        return np.ones(examined)
    # Only the part of a gap that rounding cannot explain counts.
    floors = np.minimum.accumulate(scores - sample.steps / 2)[:-1]
    ceilings = np.maximum.accumulate((scores + sample.steps / 2)[::-1])[-2::-1]
    upper, lower = scores[n // 4], scores[n - 1 - n // 4]
    fenced = scores[scores >= lower - _FENCE * (upper - lower + sample.steps.max())]
    gaps = np.maximum(floors - ceilings, 0)[:examined] / (fenced[0] - fenced[-1] or scores[0] - scores[-1])
    # The question is which concepts are best, so nine tenths of alpha lean towards the top ranks.
    lean = 1 / (1 + (np.arange(1, examined + 1) / max(4, n / 8)) ** 4)
    attention = 0.1 + 0.9 * lean / lean.mean()
    shapes = (
        _shapes_without_noise(scores, len(fenced)) if sample.noise is None else _shapes_with_noise(scores, sample.noise)
    )
    rivals = [*shapes, *_skewed_shape(fenced, sample)]
    return np.asarray(
        np.array([simulated_pvalues(n, gaps, shape, run, _FENCE, attention) for shape in rivals]).max(axis=0)
    )


def _shapes_with_noise(scores: Floats, noise: Floats) -> Iterator[Shape]:
    """Uniform and bell-shaped true scores, plus each concept's own noise."""
    size = scores.std(ddof=1)
    scores, noise = scores / size, noise / size
    signal, least = _true_variance(scores, noise, 0.0), _true_variance(scores, noise, 1.645)
    if signal > 0:
        yield Shape(width=math.sqrt(12 * signal), noise=noise)
    # The less of the spread is real, the more the concepts with small bases stand out.
    yield Shape(noise=np.sqrt(least + noise**2))
    if signal > least and noise.max() > 1.1 * noise.min():
        yield Shape(noise=np.sqrt(signal + noise**2))


def _shapes_without_noise(scores: Floats, kept: int) -> Iterator[Shape]:
    """Uniform, bell-shaped, and the heavy tails that unequal bases would give."""
    n = len(scores)
    yield Shape()
    yield Shape(noise=np.ones(n))
    yield Shape(noise=(np.arange(n) + 1.5) ** -0.5)  # bases spread evenly, so a few are small
    if n < _FEW:
        yield Shape(noise=np.geomspace(0.1, 1, n))  # bases spread evenly on a log scale, from 10 to 1,000
        return
    if kept == n - 1:  # one dud does not make a heavy tail
        scores = np.append(scores[:-1], 2 * scores[-2] - scores[-3])
    z = _standardised(_closed(scores))
    heaviness = min((np.mean(z**4) + math.sqrt(24 / n) - 3) / 2, 1)  # from kurtosis plus its standard error
    if heaviness > 0:
        yield Shape(noise=np.sqrt(1 - heaviness + heaviness * z**2))


def _skewed_shape(fenced: Floats, sample: Sample) -> Iterator[Shape]:
    """An exponential tail with the field's skewness, if it has any to speak of."""
    n, size = len(sample.scores), sample.scores.std(ddof=1)
    noise = np.zeros(n) if sample.noise is None else sample.noise / size
    signal = 1.0 if sample.noise is None else _true_variance(sample.scores / size, noise, 0.0)
    skewness = float(np.mean(_standardised(_field(fenced)) ** 3))
    if abs(skewness) > min(0.5, 3 / math.sqrt(n)) and signal > 0:
        tail = min((abs(skewness) / 2) ** (1 / 3), math.sqrt(signal))
        yield Shape(tail=math.copysign(tail, skewness), noise=np.sqrt(max(signal - tail**2, 0) + noise**2))


def _closed(scores: Floats) -> Floats:
    """With the widest gap no wider than its neighbours, so that a real break is not mistaken for a long tail."""
    gaps = -np.diff(scores)
    widest = int(gaps.argmax())
    gaps[widest] = np.delete(gaps[max(widest - 1, 0) : widest + 2], min(widest, 1)).max()
    return -np.append(0, np.cumsum(gaps))


def _field(scores: Floats) -> Floats:
    """The larger side of the widest gap: the field that a cluster would stand out from."""
    return max(np.split(scores, [np.diff(scores).argmin() + 1]), key=len)


def _standardised(scores: Floats) -> Floats:
    centred: Floats = scores - scores.mean()
    return centred / (centred.std() or 1)


def _true_variance(scores: Floats, noise: Floats, z: float) -> float:
    """Paule and Mandel's estimate of the variance between true scores, or its lower bound at normal deviate z."""
    df = len(scores) - 1
    target = df * (1 - 2 / (9 * df) + z * math.sqrt(2 / (9 * df))) ** 3  # Wilson and Hilferty's chi-square
    variance = 0.0
    for _ in range(100):  # Newton's method on a convex curve, from the left
        precision = 1 / (noise**2 + variance + 1e-12)
        squares = (scores - precision @ scores / precision.sum()) ** 2
        excess = precision @ squares - target
        if excess < 1e-4 * df:
            break
        variance += excess / (precision**2 @ squares)
    return variance


def rounding_unit(scores: Floats) -> float:
    """The coarsest of 10, 5, 1, 0.5, 0.1 and so on that every score is a multiple of; 0 if there is none."""
    magnitude = 10.0 ** math.floor(math.log10(np.abs(scores).max() or 1))
    for unit in magnitude * np.array([1, 0.5, 0.1, 0.05, 0.01, 0.001]):
        if np.abs(scores / unit - np.round(scores / unit)).max() < 1e-3:
            return float(unit)
    return 0.0


def lattice_step(scores: Floats) -> float:
    """Small bases leave piles of tied scores a step apart. One lone pile may be a real cluster; a second is not."""
    values, counts = np.unique(scores, return_counts=True)
    gaps = np.diff(values)
    clearance = np.sort(np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))[counts > 1])
    # Any tie shows that the scores come in steps, which may be as wide as the narrowest gap.
    narrowest = min(gaps.min(initial=np.inf), 0.05 * np.abs(scores).max()) if len(clearance) else 0.0
    return float(max(clearance[-2] if len(clearance) > 2 else 0.0, narrowest))
