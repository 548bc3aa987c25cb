"""False breaks, power and leader coverage of `gap_test`, on simulated databanks.

python bench/calibrate_concepts.py [--runs 2000] [--sizes 3 8 39 200 1000]
"""

import argparse
import itertools

import numpy as np

import gaptree as gt

TRUTHS = {
    "identical": lambda rng, n: np.full(n, 38.0),
    "uniform": lambda rng, n: rng.uniform(25, 51, n),
    "bell": lambda rng, n: np.clip(rng.normal(38, 7, n), 1, 99),
    "skewed": lambda rng, n: np.clip(24 + rng.gamma(2, 5, n), 1, 99),
}
BASES = {
    "10": lambda rng, n: np.full(n, 10),
    "150": lambda rng, n: np.full(n, 150),
    "1000": lambda rng, n: np.full(n, 1000),
    "75/150/400": lambda rng, n: rng.choice([75, 150, 400], n),
    "10-1000 even": lambda rng, n: rng.integers(10, 1001, n),
    "10-1000 log": lambda rng, n: np.exp(rng.uniform(np.log(10), np.log(1000), n)).round().astype(int),
}
RESAMPLES = 499  # a Monte Carlo test holds its level at any number


def survey(rng, truth, bases, rounded=False):
    scores = 100 * rng.binomial(bases, truth / 100) / bases
    return scores.round() if rounded else scores


def pvalues(scores, bases, seed):
    """The gap test alone; the leaders would take most of the time."""
    from gaptree._concepts.gap_test import _sample
    from gaptree._concepts.nulls import Simulation
    from gaptree._concepts.scores import ConceptScores, shares_with_bases
    from gaptree._concepts.smooth import smooth_pvalues

    labels = tuple(range(len(scores)))
    known = ConceptScores(labels=labels, scores=scores)
    known = known if bases is None else shares_with_bases(labels, scores, bases.astype(float), "percent")
    return smooth_pvalues(_sample(known._best_first()), len(scores) - 1, 0.05, Simulation(RESAMPLES, seed, 1))


def false_breaks(runs, sizes, truths):
    print("Share of databanks with a break at alpha 0.05: with bases / without, then the same rounded to whole points")
    for n, truth in itertools.product(sizes, truths):
        cells = []
        for design, draw_bases in BASES.items():
            rng, found = np.random.default_rng([2027, n]), np.zeros(4)
            for run in range(runs):
                bases = draw_bases(rng, n)
                scores = survey(rng, TRUTHS[truth](rng, n), bases)
                cases = itertools.product((scores, scores.round()), (bases, None))
                found += [(pvalues(*case, run) <= 0.05).any() for case in cases]
            cells.append(f"{design}: " + "/".join(f"{share:.3f}" for share in found / runs))
        print(f"n={n:<5}{truth:<10}", " | ".join(cells), flush=True)


def power(runs):
    print("Three concepts above a 25-45% field, n = 39: best cluster is exactly those three (any larger cluster)")
    for lead, base, dud in [(20, 150, 0), (15, 600, 0), (20, 150, 20), (15, 600, 20)]:
        rng, found = np.random.default_rng(2027), np.zeros((2, 2))
        for run in range(runs):
            field = rng.uniform(25, 45, 36)
            field[0] = field.min() - dud if dud else field[0]
            scores = survey(rng, np.append([field.max() + lead] * 3, field), base)
            for row, bases in enumerate((base, None)):
                best = gt.gap_test(scores, bases=bases, n_resamples=4999, seed=run).best_cluster
                found[row] += [set(best) == {"0", "1", "2"}, len(best) > 19]
        (a, b), (c, d) = found / runs
        print(f"  lead {lead}, base {base}, dud {dud} below: with bases {a:.3f} ({b:.3f}), without {c:.3f} ({d:.3f})")


def coverage(runs):
    print("The true best is among the leaders; with identical concepts, the first stands for it")
    for n, truth in itertools.product((3, 8, 39), ("identical", "uniform")):
        cells = []
        for design, draw_bases in BASES.items():
            rng, covered = np.random.default_rng([2027, n]), 0
            for run in range(runs):
                bases, true = draw_bases(rng, n), TRUTHS[truth](rng, n)
                result = gt.gap_test(survey(rng, true, bases), bases=bases, unit="percent", null="uniform", seed=run)
                covered += str(true.argmax()) in result.leaders
            cells.append(f"{design}: {covered / runs:.3f}")
        print(f"n={n:<5}{truth:<10}", " | ".join(cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--sizes", type=int, nargs="*", default=[3, 8, 39, 200, 1000])
    parser.add_argument("--truths", nargs="*", choices=TRUTHS, default=list(TRUTHS))
    parser.add_argument("--only", choices=["breaks", "power", "leaders"])
    arguments = parser.parse_args()
    if arguments.only in (None, "power"):
        power(arguments.runs)
    if arguments.only in (None, "breaks"):
        false_breaks(arguments.runs, arguments.sizes, arguments.truths)
    if arguments.only in (None, "leaders"):
        coverage(arguments.runs)
