"""The arguments of every command that reads a purchase log or a matrix."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gaptree as gt
from gaptree._cli.arguments import Arguments, Names, add_file_options, as_file, assignment, given, grouped
from gaptree._errors import InputError, listing
from gaptree._structure.market import as_matrix
from gaptree._tables.attributes import ProductTable, read_products
from gaptree._tables.sources import open_table
from gaptree._tables.table import Table

_USUAL_NAMES = {
    "household": ("household", "household_id", "customer", "customer_id", "shopper", "shopper_id", "panelist"),
    "time": ("time", "timestamp", "datetime", "date", "purchase_date", "transaction_date", "order", "sequence", "week"),
    "product": ("product", "product_id", "sku", "upc", "ean", "item"),
    "basket": ("basket", "basket_id"),
    "quantity": ("quantity", "qty", "units"),
    "revenue": ("revenue", "sales_value"),
}
_COUNTING = ("weight", "context", "max_interval", "start", "end", "only", "date_order", "max_lines", "check_order")
TREE_OPTIONS = ("attributes", "order", "criterion", "max_depth", "min_share", "alpha", "n_bootstrap", "n_permutations")


def add_market(parser: Any, *, matrix: bool = True, products: bool = True) -> None:
    parser.add_argument(
        "file",
        type=Path,
        nargs="?" if matrix else None,
        metavar="FILE",
        help="the purchase log: CSV, Parquet, Excel or SPSS",
    )
    add = parser.add_argument_group("input").add_argument
    if matrix:
        add("--matrix", type=Path, metavar="FILE", help="a switching matrix, in place of a log")
        add(
            "--counts",
            dest="shares",
            action="store_false",
            default=None,
            help="its cells are counts, though rows sum to 100",
        )
    add(
        "--products",
        type=Path,
        metavar="FILE",
        required=products,
        help="one row for each product, one column for each attribute",
    )
    add("--products-sheet", metavar="NAME", help="the Excel sheet of that file")
    add_file_options(add)
    add = parser.add_argument_group("the log (columns are found by their usual names; '' ignores one)").add_argument
    for role in _USUAL_NAMES:
        add(f"--{role}", metavar="COL", help=f"default: {', '.join(_USUAL_NAMES[role][:4])}")
    add("--weight", metavar="COL", help="household weights")
    add("--context", metavar="COL", help="pairs form only within one value, such as a channel")
    add("--max-interval", metavar="DAYS", help="the longest time between a pair of purchases")
    add("--start", metavar="DATE", help="the first date to keep")
    add("--end", metavar="DATE", help="the last date to keep")
    add("--where", type=assignment, action="append", metavar="COL=VALUE", help="keep the products with this value")
    add("--only", action=Names, metavar="PRODUCT", help="keep these products")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="for dates that could be read either way")
    add("--max-lines", type=int, metavar="N", help="leave out households with more lines (default: only outsized ones)")
    add(
        "--no-check-order",
        dest="check_order",
        action="store_false",
        default=None,
        help="accept a log that seems sorted by product",
    )


def add_tree_options(parser: Any, *, pins: bool = True) -> None:
    add = parser.add_argument_group("the tree").add_argument
    add("--attributes", action=Names, help="default: all but constant and identifier columns")
    add("--max-depth", type=int, metavar="N", help="default: 4")
    add("--min-share", type=float, metavar="SHARE", help="smaller branches are pooled (default: 0.02)")
    add("--permutations", dest="n_permutations", type=int, metavar="N", help="default: 999; 0 turns the test off")
    if pins:
        add("--order", action=Names, help="attributes to pin to the top levels")
        add("--criterion", choices=["loyalty", "adjusted"], help="default: loyalty")
        add("--alpha", type=float, help="default: 0.05")
        add_bootstrap(add)


def add_bootstrap(add: Any) -> None:
    add("--bootstrap", dest="n_bootstrap", type=int, metavar="N", help="household resamples; 0 turns them off")


@dataclass(frozen=True)
class Market:
    source: Table | gt.SwitchingMatrix
    products: ProductTable | None
    options: dict[str, Any]  # for any function that takes a log

    def matrix(self) -> gt.SwitchingMatrix:
        assert self.products is not None
        counting = dict(self.options)
        product, where, workers = (counting.pop(name) for name in ("product", "where", "workers"))
        return as_matrix(self.source, self.products, product, where, workers, counting)


def read_market(arguments: Arguments, *, needs_time: bool = True) -> Market:
    matrix = getattr(arguments, "matrix", None)
    if (matrix is None) == (arguments.file is None):
        raise InputError("Give either a purchase log or `matrix`.")
    options = {**given(arguments, *_COUNTING, "workers"), "where": grouped(arguments.where)}
    source: Table | gt.SwitchingMatrix
    if matrix:
        source = gt.SwitchingMatrix(as_file(arguments, matrix, arguments.sheet), shares=arguments.shares)
        options |= {"product": "product", **given(arguments, *_USUAL_NAMES)}
    else:
        hints = [getattr(arguments, role) or usual[0] for role, usual in _USUAL_NAMES.items()]
        source = open_table(as_file(arguments, arguments.file, arguments.sheet), "purchase", hints, arguments.workers)
        roles = [
            role for role in _USUAL_NAMES if role != "time" or needs_time or given(arguments, "time", "start", "end")
        ]
        options |= {role: name for role in roles if (name := _column(source, role, getattr(arguments, role)))}
        options["progress"] = arguments.progress
    products = None
    if arguments.products:
        file = as_file(arguments, arguments.products, arguments.products_sheet)
        table = open_table(file, "product", [options.setdefault("product", "product")])
        products = read_products(
            table,
            options["product"] if table.matches(options["product"]) else _column(table, "product", None) or "product",
        )
    return Market(source, products, options)


def _column(table: Table, role: str, named: str | None) -> str | None:
    """The column that the user named, or the only one with a usual name."""
    if named is not None:
        return named
    found = [name for name in _USUAL_NAMES[role] if table.matches(name)]
    if role == "time":  # beside a date, "time" is only the time of day, and "order" or "week" is redundant
        found = [name for name in found if name not in ("order", "sequence", "week")] or found
    elif role in found:
        return role
    if len(found) > 1:
        raise InputError(f"{table.name} has columns {listing(found)}; say which is the {role} with `{role}`.")
    return found[0] if found else role if role in ("household", "time", "product") else None
