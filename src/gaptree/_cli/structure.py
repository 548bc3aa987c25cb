"""`gaptree structure` and `gaptree compare`."""

from typing import Any

import gaptree as gt
from gaptree._cli.arguments import Arguments, Names, add_command, assignment, given
from gaptree._cli.markets import TREE_OPTIONS, add_market, add_tree_options, read_market


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "structure",
        structure,
        "find how a market is structured: decision tree, clusters and map",
        "purchases.csv --products products.csv --report market.html",
        "store.parquet --products products.csv --where category=COFFEE --order size",
        "--matrix matrix.csv --products products.csv --paper",
    )
    add_market(parser)
    add_tree_options(parser)
    add = parser.add_argument_group("clusters and map").add_argument
    add("--paper", action="store_true", help="all the paper's settings at once")
    add("--by", action=Names, help="cluster and map the groups that these attributes define")
    add("--measure", choices=["profile", "lift"], help="default: profile")
    add(
        "--linkage",
        dest="method",
        choices=["average", "single", "complete", "weighted", "ward"],
        help="default: average",
    )
    add("--clusters", dest="n_clusters", type=int, metavar="N", help="default: cut at the largest jump")
    add("--level", choices=["ordinal", "interval", "ratio"], help="default: ordinal")
    add("--loss", choices=["stress", "sstress"], help="default: stress")
    add("--ties", choices=["primary", "secondary"], help="default: primary")
    add("--dims", type=int, metavar="N", help="default: 2")

    example = "purchases.csv --products products.csv --hierarchy ours=brand,size"
    parser = add_command(commands, "compare", compare, "compare hierarchies on held-out households", example)
    parser.add_argument(
        "--hierarchy", type=assignment, action="append", metavar="NAME=A,B", help="one of your own; repeatable"
    )
    add_market(parser)
    add_tree_options(parser, pins=False)


def structure(arguments: Arguments) -> gt.MarketStructure:
    market = read_market(arguments)
    scaling = ("paper", "by", "measure", "method", "n_clusters", "level", "loss", "ties", "dims")
    options = given(arguments, *TREE_OPTIONS, *scaling, "seed")
    return gt.market_structure(market.source, market.products, **market.options, **options)


def compare(arguments: Arguments) -> gt.HierarchyComparison:
    market = read_market(arguments)
    own = {name: order.split(",") for name, order in arguments.hierarchy or ()}
    return gt.compare_hierarchies(
        market.matrix(), market.products, own, **given(arguments, *TREE_OPTIONS, "seed", "workers")
    )
