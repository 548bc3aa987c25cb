"""From batches of a purchase table to coded lines, dealt into household folds."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError
from gaptree._kernels import folds, line_order, records
from gaptree._kernels.pool import in_order
from gaptree._kernels.status import check
from gaptree._switching.audit import describe
from gaptree._switching.shelf import Shelf, Stored
from gaptree._tables.labels import as_labels, natural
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


class Dictionary:
    """Product codes in the order that threads meet them."""

    def __init__(self) -> None:
        self.codes: dict[str, int] = {}
        self._lock = threading.Lock()

    def code(self, labels: Sequence[str]) -> Ints:
        with self._lock:
            codes = [self.codes.setdefault(text, len(self.codes)) for text in labels]
        _limits.check_limit(len(self.codes), _limits.PRODUCTS, "or more products", "Is that the product column?")
        return np.array(codes, np.int32)


@dataclass
class Hand:
    """One batch's lines of one segment, sorted by fold."""

    lines: Stored
    details: Stored | None
    starts: list[int]
    products: Ints  # the codes that occur
    first_time: float
    last_time: float

    def fold(self, index: int) -> tuple[Records, Records | None]:
        part = slice(self.starts[index], self.starts[index + 1])
        return self.lines[part], None if self.details is None else self.details[part]


def join_hands(parts: Sequence[tuple[Records, Records | None]]) -> tuple[Records, Records | None]:
    """Fresh copies of a fold's lines and details, which a kernel may use up."""
    details = [part for _, part in parts if part is not None]
    return join([lines for lines, _ in parts]), join(details) if details else None


def deal_batch(
    batch: Batch, reading: Reading, code: Callable[[Sequence[str]], Ints], grouping: Grouping | None = None
) -> tuple[dict[str, Hand], Counter[str]]:
    """Each segment's hand, and what was left out by reason."""
    columns = reading.columns
    local, labels = batch.codes(columns["product"])
    values: dict[str, Any] = {
        "household": batch.keys(columns["household"]),
        "time": reading.times.read(batch) if "time" in columns else np.zeros(len(batch)),
        **{role: batch.keys(columns[role]) for role in ("basket", "context") if role in columns},
        **{role: batch.numbers(columns[role]) for role in ("weight", "quantity", "revenue") if role in columns},
    }
    segment, segments = grouping(batch, reading, values["time"]) if grouping else (None, [""])
    audit: Counter[str] = Counter()
    dropped = np.zeros(len(batch), bool)
    for reason, faulty in _faults(reading, values, local, labels, segment):
        if faulty.any():
            audit[reason] = int(np.count_nonzero(faulty & ~dropped))
            dropped |= faulty
    if "weight" in values:
        batch.require(columns["weight"], dropped | (values["weight"] > 0), "is not a weight; use a number from 0 up")
    if "revenue" in values:
        audit["kept_without_revenue"] = int(np.count_nonzero(np.isnan(values["revenue"]) & ~dropped))
        values["revenue"] = np.nan_to_num(values["revenue"])
    values["product"] = local
    codes = code(labels)
    if segment is None:
        parts = {"": np.flatnonzero(~dropped) if dropped.any() else slice(None)} if not dropped.all() else {}
    else:
        rows = np.flatnonzero(~dropped)
        rows = rows[np.argsort(segment[rows].astype(np.int16), kind="stable")]
        sizes = np.bincount(segment[rows], minlength=len(segments))
        parts = {
            name: part for name, part in zip(segments, np.split(rows, np.cumsum(sizes)), strict=False) if len(part)
        }
    return {name: _deal(values, part, codes, reading.has_details) for name, part in parts.items()}, audit


def _faults(
    reading: Reading, values: Mapping[str, Any], local: Ints, labels: Sequence[str], segment: Ints | None
) -> Iterator[tuple[str, Bools]]:
    """A line counts under the first reason that applies."""
    if math.isfinite(reading.start) or math.isfinite(reading.end):
        yield "outside_window", (values["time"] < reading.start) | (values["time"] > reading.end)
    if reading.only is not None:
        yield "other_products", np.array([*(text not in reading.only for text in labels), False])[local]
    yield "no_household", values["household"] == folds.MISSING_KEY
    yield "no_product", local < 0
    yield "no_time", np.isnan(values["time"])
    if "quantity" in values:
        yield "no_quantity", np.isnan(values["quantity"])
        yield "quantity_not_positive", values["quantity"] <= 0
    if "weight" in values:
        yield "zero_weight", values["weight"] == 0
    if segment is not None:
        yield "no_segment", segment < 0


def _deal(values: Mapping[str, Any], rows: Ints | slice, codes: Ints, has_details: bool) -> Hand:
    kept = {role: column[rows] for role, column in values.items()}
    present = codes if isinstance(rows, slice) else codes[np.bincount(kept["product"], minlength=len(codes)) > 0]
    lines = np.empty(len(kept["time"]), records.LINE)
    details = np.empty(len(lines), records.DETAIL) if has_details else None
    starts = np.empty(folds.N_FOLDS + 1, np.int64)
    extras = kept.get("basket"), kept.get("context"), kept.get("weight"), kept.get("quantity"), kept.get("revenue")
    check(folds.deal(kept["household"], kept["time"], kept["product"], codes, *extras, lines, details, starts))
    return Hand(lines, details, starts.tolist(), present, float(kept["time"].min()), float(kept["time"].max()))


@dataclass
class DealtLog:
    """The lines of one segment of a log, ready to be read fold by fold."""

    table: Table
    reading: Reading
    labels: tuple[str, ...]
    codes: Ints  # from a line's product code to its position in `labels`
    hands: Sequence[Hand]
    audit: Counter[str] = field(default_factory=Counter)
    budget: float = math.inf

    @property
    def time_range(self) -> tuple[float, float]:
        return min(hand.first_time for hand in self.hands), max(hand.last_time for hand in self.hands)

    def fold(self, index: int) -> tuple[Records, Records | None]:
        return join_hands([hand.fold(index) for hand in self.hands])

    def sorted_fold(self, index: int) -> tuple[Records, Records | None]:
        """Lines by household, context, time and product, with products as positions in `labels`."""
        lines, details = self.fold(index)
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


def join(parts: Sequence[Records]) -> Records:
    """NumPy copies bytes several times faster than it copies records."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def sorted_labels(known: Sequence[str], present: Ints) -> tuple[tuple[str, ...], Ints]:
    """The labels that occur, in natural order, and each known label's position among them."""
    order = sorted(present.tolist(), key=lambda code: natural(known[code]))
    codes = np.zeros(len(known), np.int32)
    codes[order] = np.arange(len(order))
    return tuple(known[code] for code in order), codes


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
    table = open_log(source, options, workers)
    columns = find_columns(table, options)
    batches = table.batches([*columns.values(), *also])
    first = next(batches, None)
    if first is None:
        raise nothing_left(table, Counter())
    reading = plan_reading(columns, chain([first], table.batches([columns.get("time", "")])), options)
    budget = MEMORY_BUDGET if table.is_streamed else math.inf
    dictionary, shelf = Dictionary(), Shelf(budget)

    def deal(batch: Batch) -> tuple[int, dict[str, Hand], Counter[str]]:
        hands, audit = deal_batch(batch, reading, dictionary.code, grouping)
        for hand in hands.values():
            hand.lines = shelf.put(hand.lines[:])
            hand.details = None if hand.details is None else shelf.put(hand.details[:])
        return batch.start + len(batch), hands, audit

    segments: dict[str, list[Hand]] = {}
    audit: Counter[str] = Counter()
    progress: Progress | None = options.get("progress")
    for done, hands, left_out in in_order(deal, chain([first], batches), workers):
        audit += left_out
        for name, hand in hands.items():
            segments.setdefault(name, []).append(hand)
        _limits.check_limit(len(segments), _limits.SEGMENTS, "or more segments", "Group them first.")
        if progress:
            progress(done, table.n_rows)
    if not segments:
        raise nothing_left(table, audit)
    known = list(dictionary.codes)
    logs = {}
    for name in sorted(segments, key=natural):
        labels, codes = sorted_labels(known, np.unique(np.concatenate([hand.products for hand in segments[name]])))
        logs[name] = DealtLog(table, reading, labels, codes, segments[name], audit, budget)
    return logs
