"""`count_switches`: the way in from a purchase log."""

from collections.abc import Iterable, Mapping
from typing import Any

from gaptree._errors import InputError, listing
from gaptree._switching.coding import Progress, deal_log
from gaptree._switching.counting import count_log
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._tables.attributes import ProductTable
from gaptree._tables.labels import as_labels
from gaptree._typing import TableLike


def count_switches(
    purchases: TableLike,
    *,
    household: str = "household",
    time: str = "time",
    product: str = "product",
    basket: str | None = None,
    quantity: str | None = None,
    revenue: str | None = None,
    weight: str | None = None,
    context: str | None = None,
    max_interval: object = None,
    start: object = None,
    end: object = None,
    only: Iterable[object] | None = None,
    date_order: str | None = None,
    max_lines: int | str | None = "auto",
    check_order: bool = True,
    progress: Progress | None = None,
    workers: int = 1,
) -> SwitchingMatrix:
    """Count how often a household's purchase of one product is followed by another.

    Each pair of consecutive occasions adds 1, spread evenly over the products before and after.

    Args:
        purchases: One row for each line bought, in any order: a table, a path or a Spark DataFrame.
        household: The column of shopper ids.
        time: The column of dates, timestamps or sequence numbers.
        product: The column of product codes.
        basket: A column whose lines are one occasion even if their times differ.
        quantity: A column of units. Lines with zero or less are not purchases.
        revenue: A column of line values, for `delist` to report.
        weight: A column with one weight for each household.
        context: A column such as channel or use occasion; pairs form only within one value.
        max_interval: The longest time between a pair: days, a timedelta, or a number on the time column's scale.
        start: The first date or time to keep.
        end: The last date or time to keep.
        only: The products to keep.
        date_order: "dmy", "mdy" or "ymd", for dates that could be read in more than one way.
        max_lines: Households with more lines are left out, and counted in the audit. "auto" catches a store's
            default card: over 2,000 lines and over 100 times the typical household. None keeps all.
        check_order: Whether to refuse a log that is sorted by product rather than by time.
        progress: Called with the lines read so far and an estimate of all lines, or None.
        workers: Threads to use; -1 is all cores. The result does not depend on it.

    >>> m = count_switches({"household": [1, 1, 1], "time": [1, 2, 3], "product": ["a", "b", "b"]})
    >>> m.counts.toarray()
    array([[0., 1.],
           [0., 1.]])
    """
    options = dict(locals())
    if type(purchases).__module__.startswith("pyspark."):
        from gaptree._switching.spark import count_on_spark

        return count_on_spark(purchases, options, workers)
    return count_log(deal_log(purchases, options, workers)[""], options, workers)


def log_options(
    given: Mapping[str, Any], product: str, table: ProductTable | None, where: Mapping[str, object] | None
) -> dict[str, Any]:
    """All the options of `count_switches`, for a function that passes some on. `where` narrows `only`."""
    defaults = count_switches.__kwdefaults__ or {}
    if unknown := given.keys() - defaults.keys():
        raise TypeError(f"Unexpected option {listing(sorted(unknown))}.")
    options = {**defaults, **given, "product": product}
    del options["workers"]
    if where:
        if table is None:
            raise InputError("`where` needs the product table.")
        matching, only = set(table.matching(where)), options["only"]
        options["only"] = matching if only is None else matching & set(as_labels(only))
    return options
