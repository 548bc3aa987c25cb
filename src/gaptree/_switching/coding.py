"""From batches of a purchase table to coded lines, dealt into household folds."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError
from gaptree._kernels import folds, line_order
from gaptree._kernels.pool import in_order, thread_count
from gaptree._kernels.status import check
from gaptree._switching.audit import describe
from gaptree._switching.hands import Dealer, Hand, gather, widened
from gaptree._tables.dictionary import Dictionary
from gaptree._tables.labels import as_labels, indexed, natural
from gaptree._tables.sources import open_table
from gaptree._tables.table import Batch, Table
from gaptree._tables.times import TimeReader, moment, time_reader
from gaptree._typing import Bools, Floats, Ints, Records, TableLike

MEMORY_BUDGET = 1 << 28  # bytes of lines, and again of cells, that a file may hold before they go to disk
ROLES = ("household", "time", "product", "basket", "quantity", "revenue", "weight", "context")

Progress = Callable[[int, int | None], object]
Grouping = Callable[[Batch, "Reading", Floats], tuple[Ints, Sequence[str]]]
"""From a batch and its times: each line's segment (-1 for none) and the segments' labels."""


@dataclass(frozen=True)
class Reading:
    """How to read one log: the column for each role that has one, and which lines to keep."""

    columns: Mapping[str, str]
    times: TimeReader
    start: float = -math.inf
    end: float = math.inf
    only: frozenset[str] | None = None

    @property
    def has_details(self) -> bool:
        return any(role in self.columns for role in ROLES[3:])


def find_columns(table: Table, names: Mapping[str, Any]) -> dict[str, str]:
    """A job that needs no order has no "time" among its `names`."""
    required = [role for role in ROLES[:3] if role in names]
    columns = {role: table.find(names[role], role) for role in ROLES if role in required or names.get(role) is not None}
    if len({columns[role] for role in required}) < len(required):
        raise InputError("household, time and product must be different columns.")
    return columns


def plan_reading(columns: Mapping[str, str], batches: Iterator[Batch], options: Mapping[str, Any]) -> Reading:
    times = time_reader(columns.get("time", ""), options.get("date_order"), batches if "time" in columns else ())
    start, end, only = options.get("start"), options.get("end"), options.get("only")
    return Reading(
        columns,
        times,
        -math.inf if start is None else moment(start, times.is_dated, "start"),
        math.inf if end is None else moment(end, times.is_dated, "end", end=True),
        None if only is None else frozenset(as_labels(only)),
    )


def deal_batch(
    batch: Batch, reading: Reading, products: Dictionary, dealer: Dealer, grouping: Grouping | None = None
) -> Counter[str]:
    """Code a batch and give each segment's lines to the `dealer`. Returns what was left out, by reason."""
    columns = reading.columns
    values: dict[str, Any] = {
        "product": products.code(batch, columns["product"]),
        "household": batch.keys(columns["household"]),
        "time": reading.times.read(batch) if "time" in columns else np.zeros(len(batch)),
        **{role: batch.keys(columns[role]) for role in ("basket", "context") if role in columns},
        **{role: batch.numbers(columns[role]) for role in ("weight", "quantity", "revenue") if role in columns},
    }
    _limits.check_products_seen(len(products.labels))
    segment, segments = grouping(batch, reading, values["time"]) if grouping else (None, [""])
    audit: Counter[str] = Counter()
    dropped = np.zeros(len(batch), bool)
    for reason, faulty in _faults(reading, values, products, segment):
        if faulty.any():
            audit[reason] = int(np.count_nonzero(faulty & ~dropped))
            dropped |= faulty
    if "weight" in values:
        batch.require(columns["weight"], dropped | (values["weight"] > 0), "is not a weight; use a number from 0 up")
    if "revenue" in values:
        audit["kept_without_revenue"] = int(np.count_nonzero(np.isnan(values["revenue"]) & ~dropped))
        values["revenue"] = np.nan_to_num(values["revenue"])
    if segment is None:
        parts = {"": np.flatnonzero(~dropped) if dropped.any() else slice(None)} if not dropped.all() else {}
    else:
        rows = np.flatnonzero(~dropped)
        rows = rows[np.argsort(segment[rows].astype(np.int16), kind="stable")]
        sizes = np.bincount(segment[rows], minlength=len(segments))
        parts = {
            name: part for name, part in zip(segments, np.split(rows, np.cumsum(sizes)), strict=False) if len(part)
        }
    for name, part in parts.items():
        dealer.deal(name, {role: column[part] for role, column in values.items()}, reading.has_details)
    return audit


def _faults(
    reading: Reading, values: Mapping[str, Any], products: Dictionary, segment: Ints | None
) -> Iterator[tuple[str, Bools]]:
    """A line counts under the first reason that applies."""
    if math.isfinite(reading.start) or math.isfinite(reading.end):
        yield "outside_window", (values["time"] < reading.start) | (values["time"] > reading.end)
    if (only := reading.only) is not None:
        unwanted = products.meanings(lambda labels: [text not in only for text in labels], False)
        yield "other_products", unwanted.astype(bool).take(values["product"])
    yield "no_household", values["household"] == folds.MISSING_KEY
    yield "no_product", values["product"] < 0
    yield "no_time", np.isnan(values["time"])
    if "quantity" in values:
        yield "no_quantity", np.isnan(values["quantity"])
        yield "quantity_not_positive", values["quantity"] <= 0
    if "weight" in values:
        yield "zero_weight", values["weight"] == 0
    if segment is not None:
        yield "no_segment", segment < 0


@dataclass
class DealtLog:
    """The lines of one segment of a log, ready to be read fold by fold."""

    table: Table
    reading: Reading
    labels: tuple[str, ...]
    codes: Ints  # from a line's product code to its position in `labels`
    hands: Sequence[Hand]
    time_range: tuple[float, float]
    audit: Counter[str] = field(default_factory=Counter)
    budget: float = math.inf

    def fold(self, index: int) -> tuple[Records, Records | None]:
        return gather(self.hands, index, index + 1)

    def sorted_fold(self, index: int) -> tuple[Records, Records | None]:
        """Lines by household, context, time and product, with products as positions in `labels`."""
        lines, details = self.fold(index)
        lines = widened(lines)
        if not len(lines):
            return lines, details
        lines["product"] = self.codes[lines["product"]]
        ordered = np.empty_like(lines)
        check(line_order.sort(lines, details, "basket" in self.reading.columns, ordered))
        return ordered, None if details is None else details[ordered["row"]]

    def household_label(self, key: int) -> str:
        """Lines keep only a hash of a text id, so a message has to look the id up again."""
        column = self.reading.columns["household"]
        for batch in self.table.batches([column]):
            for row in np.flatnonzero(batch.keys(column) == key)[:1]:
                return batch.labels(column)[int(row)]
        return str(key)


def sorted_labels(known: Sequence[str], present: Ints) -> tuple[tuple[str, ...], Ints]:
    """The labels that occur, in natural order, and each one's position among them, by its code in `known`."""
    occurring = [known[code] for code in present.tolist()]
    position = indexed(sorted(set(occurring), key=natural))
    codes = np.zeros(len(known), np.int32)
    codes[present] = [position[text] for text in occurring]
    return tuple(position), codes


def nothing_left(table: Table, audit: Counter[str]) -> InputError:
    return InputError(f"{table.name} has no purchases to count. {describe(audit) if +audit else 'It is empty.'}")


def open_log(source: TableLike, options: Mapping[str, Any], workers: int) -> Table:
    return open_table(source, "purchase", [options.get(role) for role in ROLES], workers)


def deal_log(
    source: TableLike,
    options: Mapping[str, Any],
    workers: int,
    grouping: Grouping | None = None,
    also: Sequence[str] = (),
) -> dict[str, DealtLog]:
    """Read a log once. `options` are those of `count_switches`; `also` are columns that `grouping` needs."""
    workers = thread_count(workers)
    table = open_log(source, options, workers)
    columns = find_columns(table, options)
    batches = table.batches([*columns.values(), *also])
    first = next(batches, None)
    if first is None:
        raise nothing_left(table, Counter())
    reading = plan_reading(columns, chain([first], table.batches([columns.get("time", "")])), options)
    budget = MEMORY_BUDGET if table.is_streamed else math.inf
    products, dealer = Dictionary(), Dealer(budget)

    def deal(batch: Batch) -> tuple[int, Counter[str]]:
        return batch.start + len(batch), deal_batch(batch, reading, products, dealer, grouping)

    audit: Counter[str] = Counter()
    progress: Progress | None = options.get("progress")
    is_small = table.n_rows is not None and table.n_rows <= len(first)
    for done, left_out in in_order(deal, chain([first], batches), 1 if is_small else workers):
        audit += left_out
        if progress:
            progress(done, table.n_rows)
    if not dealer.piles:
        raise nothing_left(table, audit)
    logs = {}
    for name, pile in sorted(dealer.finish().items(), key=lambda item: natural(item[0])):
        labels, codes = sorted_labels(products.labels, np.flatnonzero(pile.present[: len(products.labels)]))
        logs[name] = DealtLog(
            table, reading, labels, codes, pile.hands, (pile.first_time, pile.last_time), audit, budget
        )
    return logs
