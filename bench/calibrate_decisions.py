"""How well `delist` predicts, whether its intervals cover, and whether the market tests hold their level.

python bench/calibrate_decisions.py [--grocery FOLDER] [--seeds 300]
"""

import argparse
from datetime import timedelta

import numpy as np
import polars as pl
from grocery import COLUMNS, categories, halves

import gaptree as gt
from gaptree.datasets import simulate_market


def gain_over_share(tree, train, product, went, recent=None):
    """Summed log-likelihood gains over proportion to share, and the switches behind them."""
    counts = train.counts
    share = dict(zip(train.labels, counts.sum(axis=0) - counts.diagonal() + 0.5, strict=True))
    total = sum(share.values()) - share[product]
    shares = gt.delist(tree, product, recent=recent, n_bootstrap=0).shares
    known = {name: weight for name, weight in went.items() if name in shares}
    return np.array(
        [sum(w * np.log(shares[name] * total / share[name]) for name, w in known.items()), sum(known.values())]
    )


def destinations(matrix, product):
    if product not in matrix.labels:
        return {}
    row = matrix.counts[[matrix.labels.index(product)]]
    return {matrix.labels[k]: weight for k, weight in zip(row.indices, row.data, strict=True)}


def held_out_households(folder):
    gains = []
    for _, purchases, products in categories(folder):
        train, test = halves(purchases)
        tree, best = gt.partition(train, products, n_bootstrap=0), np.argsort(-train.counts.sum(axis=1))[:25]
        sums = sum(gain_over_share(tree, train, train.labels[k], destinations(test, train.labels[k])) for k in best)
        gains.append(sums[0] / sums[1])
    print(
        f"held-out households: {np.mean(gains):.3f} nats per switch better than share; worst category {min(gains):.3f}"
    )


def real_exits(folder):
    """Products with 20 or more lines whose sales stop between week 12 and 8 weeks before the end.

    The truth is the next purchase of each household whose last one before the exit was that product.
    """
    exits = []
    for name, purchases, products in categories(folder):
        window = purchases["timestamp"].min() + timedelta(weeks=12), purchases["timestamp"].max() - timedelta(weeks=8)
        ends, when = purchases.group_by("product").agg(pl.len(), end=pl.col("timestamp").max()), pl.col("timestamp")
        for product, lines, end in ends.filter(pl.col("len") >= 20, pl.col("end").is_between(*window)).iter_rows():
            before, after = purchases.filter(when <= end), purchases.filter(when > end)
            buyers = before.filter(when == when.max().over("household"), product=product)
            following = after.join(buyers, on="household", how="semi").filter(when == when.min().over("household"))
            weighted = following.with_columns(weight=1 / pl.len().over("household"))
            went = {str(to): weight for to, weight in weighted.group_by("product").agg(pl.sum("weight")).iter_rows()}
            if went:
                train = gt.count_switches(before, **COLUMNS)
                tree = gt.partition(train, products, n_bootstrap=0)
                plain, recent = (gain_over_share(tree, train, str(product), went, recent) for recent in (None, "auto"))
                exits.append([plain[0], recent[0], plain[1], lines, name == "CANDY - PACKAGED"])
    exits = np.array(exits)
    subsets = {
        "all": exits,
        "40 or more lines": exits[exits[:, 3] >= 40],
        "packaged candy": exits[exits[:, 4] > 0],
        "the rest": exits[exits[:, 4] == 0],
    }
    for title, rows in subsets.items():
        plain, recent = rows[:, :2].sum(axis=0) / rows[:, 2].sum()
        print(f"real exits, {title} ({len(rows)}): {plain:.3f} nats better than share, {recent:.3f} with recency")


def coverage(seeds):
    """The truth is where the product's buyers go next once it is off the shelf, which the simulator knows exactly."""
    covered = []
    for seed in range(seeds):
        market = simulate_market(seed=seed)
        product = f"P{np.random.default_rng(seed).integers(72) + 1}"
        tree = gt.partition(gt.count_switches(market.purchases), market.products, n_bootstrap=0)
        truth = market.transitions[int(product[1:]) - 1].copy()
        truth[int(product[1:]) - 1] = 0
        truth = dict(zip(market.products["product"], truth / truth.sum(), strict=True))
        result = gt.delist(tree, product, recent=None)
        inside = [low <= truth[name] <= high for name, (low, high) in result.intervals.items()]
        brands = result.by("brand")
        true_brand = {
            brand: sum(t for t, own in zip(truth.values(), market.products["brand"], strict=True) if own == brand)
            for brand in brands["brand"]
        }
        by_brand = [
            low <= true_brand[brand] <= high
            for brand, low, high in zip(brands["brand"], brands["low"], brands["high"], strict=True)
        ]
        covered.append([np.mean(inside), np.mean(inside[:5]), np.mean(by_brand)])
    print(
        "90% intervals cover: all products {:.3f}, the top five {:.3f}, brands {:.3f}".format(*np.mean(covered, axis=0))
    )


def levels(seeds):
    rejected = []
    quick = {"n_bootstrap": 0, "n_permutations": 0, "max_depth": 0}
    for seed in range(seeds):
        market, flat = simulate_market(seed=seed, households=900), simulate_market(seed=seed, households=900, loyalty=0)
        regional = {**market.purchases, "region": market.purchases["household"] % 3}
        hendry = gt.hendry_test(gt.count_switches(flat.purchases), flat.products, "brand", n_bootstrap=199)
        pvalues = [
            gt.segment_trees(regional, market.products, "region", **quick).pvalue,
            gt.segment_trees(market.purchases, market.products, periods=["2025-07-01"], **quick).pvalue,
            hendry.pvalue,
            hendry.fit_pvalue,
            gt.switching_entropy(
                market.purchases, market.products, "form", n_bootstrap=0, n_permutations=199, seed=seed
            ).pvalue,
        ]
        rejected.append(np.array(pvalues) <= 0.05)
    print(
        "rejected at 5%: segments {:.3f}, periods {:.3f}, partition {:.3f}, its fit {:.3f}, order {:.3f}".format(
            *np.mean(rejected, axis=0)
        )
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grocery")
    parser.add_argument("--seeds", type=int, default=300)
    arguments = parser.parse_args()
    coverage(arguments.seeds)
    levels(arguments.seeds)
    if arguments.grocery:
        held_out_households(arguments.grocery)
        real_exits(arguments.grocery)
