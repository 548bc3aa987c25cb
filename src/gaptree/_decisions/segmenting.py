"""Which segment each line of a log belongs to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError
from gaptree._switching.coding import Grouping, Reading
from gaptree._tables.attributes import ProductTable
from gaptree._tables.cleaning import UNKNOWN, Coded, fold_case, merge_spellings
from gaptree._tables.dictionary import Dictionary
from gaptree._tables.labels import as_labels, check_distinct, positions
from gaptree._tables.sources import open_table
from gaptree._tables.table import Batch, Table
from gaptree._tables.times import moment, show_moment
from gaptree._typing import Floats, Ints, TableLike


@dataclass(frozen=True)
class Segmenting:
    title: str
    grouping: Grouping
    columns: Sequence[str] = ()  # of the log, beyond those that counting reads
    is_category: bool = False


def segmenting(
    log: Table,
    products: ProductTable,
    households: TableLike | None,
    by: str | None,
    periods: Sequence[object] | None,
    options: Mapping[str, Any],
) -> Segmenting:
    if (by is None) == (periods is None):
        raise InputError("Give either `by`, a column to segment on, or `periods`, the dates at which periods start.")
    if by is None:
        return Segmenting("period", lambda _, reading, times: _by_period(periods, reading, times))
    if households is not None:
        table = open_table(households, "household", [options["household"], by])
        key, column = table.find(options["household"], "household"), table.find(by, "by")
        rows = table.read([key, column])
        check_distinct(rows.labels(key), f"{table.name}, column {key!r}")
        return Segmenting(
            column, _by_household(rows.keys(key), merge_spellings(column, Coded.of(rows, column))[0].values())
        )
    if products.table.matches(by):
        states = dict(zip(products.products, merge_spellings(by, products.column(by, "by"))[0].values(), strict=True))
        return Segmenting(products.table.find(by, "by"), _by_product(states), is_category=True)
    column = log.find(by, "by")
    distinct = sorted(
        {text for batch in log.batches([column]) for text in batch.codes(column)[1][: _limits.SEGMENTS + 1]}
    )
    spelling = dict(
        zip(
            map(fold_case, distinct),
            merge_spellings(column, Coded(np.arange(len(distinct)), distinct))[0].values(),
            strict=True,
        )
    )

    def by_column(batch: Batch, *_: object) -> tuple[Ints, list[str]]:
        codes, labels = batch.codes(column)
        return _coded([*(spelling.get(fold_case(text), text) for text in labels), UNKNOWN], codes)

    return Segmenting(column, by_column, [column])


def _coded(values: Sequence[str], rows: Ints) -> tuple[Ints, list[str]]:
    segments, codes = np.unique(np.array(values, dtype=object), return_inverse=True)
    _limits.check_segments_seen(len(segments))
    return codes[rows], segments.tolist()


def _by_household(keys: Ints, values: Sequence[str]) -> Grouping:
    order = np.argsort(keys)
    (codes, segments), keys = _coded([*values, UNKNOWN], np.append(order, -1)), keys[order]

    def grouping(batch: Batch, reading: Reading, _: Floats) -> tuple[Ints, list[str]]:
        wanted = batch.keys(reading.columns["household"])
        at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return codes[np.where(keys[at] == wanted, at, -1)], segments

    return grouping


def _by_product(states: Mapping[str, str]) -> Grouping:
    products, segments = Dictionary(), {UNKNOWN: 0}

    def grouping(batch: Batch, reading: Reading, _: Floats) -> tuple[Ints, list[str]]:
        def judge(labels: list[str]) -> list[int]:
            wanted = [text for text in labels if text in states or reading.only is None or text in reading.only]
            if any(text not in states for text in wanted):
                positions(wanted, list(states), "products", "the product table")
            found = [segments.setdefault(states.get(text, UNKNOWN), len(segments)) for text in labels]
            _limits.check_segments_seen(len(segments) - 1)
            return found

        codes = products.code(batch, reading.columns["product"])
        return products.meanings(judge, 0).take(codes), list(segments)

    return grouping


def _by_period(starts: object, reading: Reading, times: Floats) -> tuple[Ints, list[str]]:
    dated = reading.times.is_dated
    cuts = sorted({moment(start, dated, "periods") for start in as_labels(starts)})
    if not cuts:
        raise InputError("`periods` is empty; give the dates at which periods start.")
    titles = [f"before {show_moment(cuts[0], dated)}", *(f"from {show_moment(cut, dated)}" for cut in cuts)]
    return np.searchsorted(cuts, times, side="right"), titles
