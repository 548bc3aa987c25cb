from collections.abc import Mapping
from typing import Any

import numpy as np

from gaptree._errors import InputError, check_count


def simulate_ratings(
    true_scores: Mapping[str, float] | None = None, *, base: int = 150, seed: int = 0
) -> dict[str, Any]:
    """Five-point purchase intent in long form, from a separate sample of `base` respondents for each concept.

    `true_scores` are top-two-box percentages. By default three concepts stand well clear of a field of 21.
    """
    check_count("base", base, 1, 10**7)
    rng = np.random.default_rng(seed)
    if true_scores is None:
        truth = rng.permutation([70, 68, 67, *np.linspace(44, 24, 21)])
        true_scores = {f"Concept {chr(ord('A') + position)}": score for position, score in enumerate(truth)}
    chances = np.repeat(np.array(list(true_scores.values()), dtype=float) / 100, base)
    if not ((chances >= 0) & (chances <= 1)).all():
        raise InputError("true_scores must be percentages from 0 to 100.")
    n = len(chances)
    ratings = np.where(
        rng.random(n) < chances, rng.choice([4, 5], n, p=[0.6, 0.4]), rng.choice([1, 2, 3], n, p=[0.2, 0.3, 0.5])
    )
    return {"respondent": np.arange(n) + 1, "concept": np.repeat(list(true_scores), base), "rating": ratings}
