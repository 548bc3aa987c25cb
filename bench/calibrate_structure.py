"""How often the defaults find a planted structure, invent one, and agree with themselves on real categories.

python bench/calibrate_structure.py [--grocery FOLDER] [--simulator FILE] [--seeds 200]

FILE is an independent simulator with BUYERS and simulate(seed, buyers, households, trips, many_state_decoy).
"""

import argparse
import runpy

import numpy as np
import polars as pl
from grocery import COLUMNS, categories, halves
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform

import gaptree as gt
from gaptree.datasets import simulate_market

PLAIN = {"n_bootstrap": 0, "n_permutations": 0}


def shuffled(products, rng):
    return {**products, "product": rng.permutation(np.asarray(products["product"]))}


def splits(matrix, products, seed):
    return gt.partition(matrix, products, n_bootstrap=0, max_depth=1, seed=seed).root.attribute is not None


def independent_markets(path, seeds):
    simulator = runpy.run_path(path)
    for buyers in simulator["BUYERS"]:
        found = np.zeros(3)
        for seed in range(seeds):
            for case, size in enumerate([{}, {"households": 150, "trips": 6, "many_state_decoy": True}]):
                purchases, products, planted = simulator["simulate"](seed, buyers, **size)
                matrix = gt.count_switches(purchases)
                found[case] += list(gt.rank_attributes(matrix, products, **PLAIN).order[:3]) == planted
                if not case:
                    found[2] += splits(matrix, shuffled(products, np.random.default_rng(seed)), seed)
        print(
            "{}: order found {:.3f} at 1,500 x 12, {:.3f} at 150 x 6; false splits {:.3f}".format(
                buyers, *found / seeds
            )
        )


def own_markets(seeds):
    found = np.zeros(3)
    for seed in range(seeds):
        market = simulate_market(seed=seed)
        root = gt.partition(gt.count_switches(market.purchases), market.products, n_bootstrap=0, max_depth=2).root
        seconds = {state: child.attribute for state, child in root.children.items()}
        found[0] += seconds == {state: order[0] for state, order in market.hierarchy.items()}
        # One brand replaces another in mid-year, in a market with no loyalty.
        brands = list(zip(market.products["product"], market.products["brand"], strict=True))
        come, go = ([name for name, brand in brands if brand == wanted] for wanted in ("Alder", "Birch"))
        churned = simulate_market(seed=seed, loyalty=0, launched=come, delisted=go)
        matrix = gt.count_switches(churned.purchases)
        found[1] += splits(matrix, churned.products, seed)
        found[2] += splits(gt.SwitchingMatrix(matrix.counts, matrix.labels), churned.products, seed)
    print(
        "own: each branch's attribute found {:.3f}; false splits with churn {:.3f} ({:.3f} without dates)".format(
            *found / seeds
        )
    )


def cophenetic_agreement(matrices):
    tables = [gt.dissimilarity(matrix) for matrix in matrices]
    common = sorted(set(tables[0].labels) & set(tables[1].labels))
    heights = []
    for table in tables:
        rows = [table.labels.index(name) for name in common]
        heights.append(cophenet(linkage(squareform(table.values[np.ix_(rows, rows)], checks=False), "average")))
    return np.corrcoef(heights)[0, 1]


def real_categories(folder):
    rng, rows = np.random.default_rng(2027), []
    for name, purchases, products in categories(folder):
        matrix, parts = gt.count_switches(purchases, **COLUMNS), halves(purchases)
        decoys = products.with_columns(flag=rng.random(len(products)) < 0.04, code=rng.integers(40, size=len(products)))
        tops = [gt.rank_attributes(part, products, **PLAIN).order[0] for part in parts]
        scrambled = purchases.with_columns(pl.col("product").shuffle(2027))
        rows.append(
            [
                gt.rank_attributes(matrix, decoys, **PLAIN).order[0] in ("flag", "code"),
                gt.rank_attributes(matrix, decoys, criterion="adjusted", **PLAIN).order[0] in ("flag", "code"),
                tops[0] == tops[1],
                cophenetic_agreement(parts),
                cophenetic_agreement(halves(scrambled)),
                np.mean(
                    [splits(matrix, shuffled(products.to_dict(), rng), seed) for seed in rng.integers(10**6, size=40)]
                ),
            ]
        )
        print(f"  {name:<32}{tops[0]:<18}{tops[1]:<18}", np.round(rows[-1], 2), flush=True)
    sums, means = np.sum(rows, axis=0), np.mean(rows, axis=0)
    print(
        f"of {len(rows)}: random attribute on top {sums[0]:.0f} (the paper's {sums[1]:.0f}), halves agree {sums[2]:.0f}"
    )
    print(f"cophenetic correlation {means[3]:.3f}, shuffled {means[4]:.3f}; false splits {means[5]:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grocery")
    parser.add_argument("--simulator")
    parser.add_argument("--seeds", type=int, default=200)
    arguments = parser.parse_args()
    if arguments.grocery:
        real_categories(arguments.grocery)
    if arguments.simulator:
        independent_markets(arguments.simulator, arguments.seeds)
    own_markets(arguments.seeds)
