"""The commands that turn a structure into decisions."""

from pathlib import Path
from typing import Any

import gaptree as gt
from gaptree._cli.arguments import Arguments, Names, add_command, as_file, assignment, given, grouped
from gaptree._cli.markets import TREE_OPTIONS, add_bootstrap, add_market, add_tree_options, read_market
from gaptree._errors import InputError

_LOG = "purchases.csv --products products.csv"
_RESAMPLING = ("n_bootstrap", "seed")


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "delist",
        delist,
        "predict where demand goes if products are dropped",
        f"{_LOG} --drop 1042 1043 --walk-away 0.1",
    )
    parser.add_argument("--drop", action=Names, metavar="PRODUCT", required=True, help="the products to drop together")
    parser.add_argument(
        "--walk-away", type=float, metavar="SHARE", help="the share assumed to leave the category (default: 0)"
    )
    _add_range_options(parser)
    _add_range_options(
        add_command(commands, "cuts", cuts, "rank a whole range, safest cut first", f"{_LOG} --report cuts.xlsx")
    )

    example = f"{_LOG} --focus brand=Store --before 2025-01-01 2025-06-30 --after 2025-07-01 2025-12-31"
    parser = add_command(commands, "volume", volume, "split a change in volume into its sources", example)
    parser.add_argument("--focus", required=True, metavar="PRODUCT|ATTR=STATE", help="whose volume to explain")
    parser.add_argument("--before", nargs=2, metavar=("FIRST", "LAST"), help="default: the first half of the log")
    parser.add_argument("--after", nargs=2, metavar=("FIRST", "LAST"), help="default: the second half")
    parser.add_argument("--by", action=Names, help="group the competitors by these attributes")
    parser.add_argument("--measure", choices=["purchases", "units", "revenue"], help="default: units if known")
    _add_log(parser)

    examples = f"{_LOG} --by region", f"{_LOG} --by income --households households.csv", f"{_LOG} --by category"
    parser = add_command(commands, "segments", segments, "grow a tree for each segment, period or category", *examples)
    parser.add_argument("--by", metavar="COL", help="a column of the households, the products or the log")
    parser.add_argument("--households", type=Path, metavar="FILE", help="one row for each household")
    parser.add_argument(
        "--periods", action=Names, metavar="DATE", help="in place of --by: the dates at which periods start"
    )
    parser.add_argument("--min-switches", type=float, metavar="N", help="a segment with fewer is thin (default: 200)")
    add_market(parser, matrix=False)
    add_tree_options(parser)

    parser = add_command(
        commands, "hendry", hendry, "test a partition against switching in proportion to share", f"{_LOG} --by form"
    )
    parser.add_argument("--by", action=Names, required=True, help="the attributes that define the partitions")
    add_bootstrap(parser.add_argument)
    add_market(parser)

    parser = add_command(
        commands, "duplication", duplication, "tabulate who buys what else; needs no order", f"{_LOG} --by brand"
    )
    parser.add_argument("--by", action=Names, help="tabulate the states of these attributes")
    parser.add_argument("--top", type=int, metavar="N", help="how many of the most bought (default: 30)")
    _add_log(parser)

    parser = add_command(
        commands,
        "entropy",
        entropy,
        "test whether the last purchase is enough to predict the next",
        f"{_LOG} --attribute brand",
    )
    parser.add_argument("--attribute", metavar="NAME", help="default: the products themselves")
    parser.add_argument("--max-order", type=int, choices=[2, 3], help="default: 3")
    _add_log(parser)


def _add_log(parser: Any) -> None:
    add_bootstrap(parser.add_argument)
    add_market(parser, matrix=False, products=False)


def _add_range_options(parser: Any) -> None:
    parser.add_argument(
        "--recent", metavar="DAYS", help="weight by sales in this last stretch (default: 56), or 'none'"
    )
    parser.add_argument("--scope", type=assignment, action="append", metavar="ATTR=STATE", help="where demand may go")
    parser.add_argument("--active", action=Names, metavar="PRODUCT", help="the products still on the shelf")
    add_market(parser)
    add_tree_options(parser)


def _tree_and_reach(arguments: Arguments) -> tuple[gt.Tree, dict[str, Any]]:
    market = read_market(arguments)
    options = given(arguments, *TREE_OPTIONS, "seed", "workers")
    options["n_bootstrap"] = 0  # here it is for the intervals, and the tree's stability is not shown
    tree = gt.partition(market.matrix(), market.products, **options)
    recent = {"none": None, None: "auto"}.get(arguments.recent, arguments.recent)
    return tree, {
        "recent": recent,
        "scope": grouped(arguments.scope),
        **given(arguments, "active", "walk_away", *_RESAMPLING),
    }


def delist(arguments: Arguments) -> gt.Delisting:
    tree, options = _tree_and_reach(arguments)
    return gt.delist(tree, arguments.drop, **options)


def cuts(arguments: Arguments) -> gt.Cuts:
    tree, options = _tree_and_reach(arguments)
    return gt.safest_cuts(tree, **options)


def volume(arguments: Arguments) -> gt.SourceOfVolume:
    market, (name, sign, state) = read_market(arguments), arguments.focus.partition("=")
    if sign and name and market.products is None:
        raise InputError("A focus on an attribute's state needs `products`.")
    focus = {name: state} if sign and name else arguments.focus
    options = given(arguments, "before", "after", "by", "measure", *_RESAMPLING)
    return gt.source_of_volume(market.source, focus, market.products, **market.options, **options)


def segments(arguments: Arguments) -> gt.Segments:
    market = read_market(arguments)
    options = given(arguments, "by", "periods", "min_switches", *TREE_OPTIONS, "seed")
    households = as_file(arguments, arguments.households)
    return gt.segment_trees(market.source, market.products, households=households, **market.options, **options)


def hendry(arguments: Arguments) -> gt.HendryTest:
    market = read_market(arguments)
    return gt.hendry_test(market.matrix(), market.products, arguments.by, **given(arguments, *_RESAMPLING))


def duplication(arguments: Arguments) -> gt.Duplication:
    market = read_market(arguments, needs_time=False)
    return gt.duplication(
        market.source, market.products, **market.options, **given(arguments, "by", "top", *_RESAMPLING)
    )


def entropy(arguments: Arguments) -> gt.SwitchingEntropy:
    market = read_market(arguments)
    options = given(arguments, "attribute", "max_order", *_RESAMPLING)
    return gt.switching_entropy(market.source, market.products, **market.options, **options)
