"""What sampling error allows each concept to be: its interval, its rank, and whether it may be the best."""

from dataclasses import dataclass
from itertools import groupby
from statistics import NormalDist

import numpy as np

from gaptree._concepts.scores import ConceptScores
from gaptree._typing import Bools, Floats, Ints

_ANCHORS = 12
_LEAST_OWN = 0.01  # of a variance: two concepts that every respondent rated alike may still differ in the next sample


@dataclass(frozen=True, eq=False)
class Standing:
    is_leader: Bools
    rank_intervals: Ints
    p_best: Floats


def z_value(alpha: float) -> float:
    return NormalDist().inv_cdf(1 - alpha / 2)


def intervals(scores: ConceptScores, alpha: float) -> Floats | None:
    """Wilson's for shares, and normal for other measures."""
    if scores.errors is None:
        return None
    z, full = z_value(alpha), scores._full
    centre, reach = scores.scores, z * scores.errors
    if full and scores.bases is not None:
        pull = z * z / scores.bases
        centre, reach = (centre + full * pull / 2) / (1 + pull), np.hypot(reach, full * pull / 2) / (1 + pull)
    return np.column_stack([centre - reach, centre + reach])


def stabilised(scores: ConceptScores) -> tuple[Floats, Floats]:
    """Values and errors on a scale where the errors are close to normal: Anscombe's arcsine, for shares."""
    assert scores.errors is not None
    if not scores._full or scores.bases is None:
        return scores.scores, np.maximum(scores.errors, 1e-12 * (np.abs(scores.scores).max() or 1))
    shares = (scores.scores / scores._full * scores.bases + 3 / 8) / (scores.bases + 3 / 4)
    return np.arcsin(np.sqrt(shares)), 0.5 / np.sqrt(scores.bases + 0.5)


def difference_errors(errors: Floats, correlation: Floats | None) -> Floats:
    variances = np.add.outer(errors**2, errors**2)
    if correlation is not None:
        variances *= np.maximum(1 - 2 * correlation * np.outer(errors, errors) / variances, _LEAST_OWN)
    spread: Floats = np.sqrt(variances)
    return spread


def standing(scores: ConceptScores, alpha: float, seed: int) -> Standing:
    """Each concept against all the others at once.

    A concept leads unless some rival beats it by more than the largest studentised margin would, with
    probability 1 - alpha, were they all alike (Gupta's subset selection). Ranks use the two-sided margin.
    """
    values, errors = stabilised(scores)
    values, errors, n = (values - values.max()) / errors.max(), errors / errors.max(), len(values)
    draws = np.random.default_rng(seed).standard_normal((n, int(np.clip(500_000 // n, 2_000, 20_000))), np.float32)
    if scores.correlation is not None:
        sizes, axes = np.linalg.eigh(scores.correlation)
        draws = ((axes * np.sqrt(np.maximum(sizes, _LEAST_OWN))) @ axes.T).astype(np.float32) @ draws
    draws *= errors[:, None].astype(np.float32)
    spread = difference_errors(errors, scores.correlation)

    def margins(concept: int) -> Floats:
        against = (draws - draws[concept]) / spread[concept, :, None].astype(np.float32)
        above, below = against.max(axis=0), -against.min(axis=0)
        return np.quantile([above, np.maximum(above, below)], 1 - alpha, axis=1)

    if scores.correlation is not None and n <= 300:
        one_sided, two_sided = np.transpose([margins(concept) for concept in range(n)])
    else:  # the margins depend smoothly on a concept's own error, so a few of them give the rest
        distinct, examples = np.unique(errors, return_index=True)
        chosen = np.unique(np.searchsorted(distinct, np.geomspace(distinct[0], distinct[-1], _ANCHORS) * (1 - 1e-12)))
        known = np.transpose([margins(int(concept)) for concept in examples[chosen]])
        one_sided, two_sided = (np.interp(errors, distinct[chosen], row) for row in known)
    behind = (values - values[:, None]) / spread
    ranks = [1 + (behind > two_sided[:, None]).sum(axis=1), n - (-behind > two_sided[:, None]).sum(axis=1)]
    winners = np.argmax(draws + values[:, None].astype(np.float32), axis=0)
    return Standing(
        behind.max(axis=1) <= one_sided, np.column_stack(ranks), np.bincount(winners, minlength=n) / len(winners)
    )


def letter(position: int) -> str:
    """A, B, ... Z, AA, AB, as spreadsheets name columns."""
    return (letter(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def letters(scores: ConceptScores) -> tuple[str, ...]:
    """The concepts that each one beats in a two-sided z-test, as in a crosstab: capitals at 95%, lower case at 90%."""
    assert scores.errors is not None
    if scores._full and scores.bases is not None:
        chosen = scores.scores * scores.bases
        pooled = np.add.outer(chosen, chosen) / np.add.outer(scores.bases, scores.bases)
        spread = np.sqrt(np.abs(pooled * (scores._full - pooled))) * difference_errors(
            scores.bases**-0.5, scores.correlation
        )
    else:
        spread = difference_errors(stabilised(scores)[1], scores.correlation)
    lead = np.subtract.outer(scores.scores, scores.scores)
    levels = (lead > z_value(0.10) * spread).astype(np.int8) + (lead > z_value(0.05) * spread)
    codes = [letter(position) for position in range(len(levels))]
    return tuple(_runs(row, codes) for row in levels)


def _runs(levels: Ints, codes: list[str]) -> str:
    parts, start = [], 0
    for level, run in groupby(levels.tolist()):
        stop = start + len(list(run))
        if level:
            text = f"{codes[start]}-{codes[stop - 1]}" if stop - start > 2 else " ".join(codes[start:stop])
            parts.append(text if level == 2 else text.lower())
        start = stop
    return " ".join(parts)
