"""A labelled square matrix from a table: one row and column for each product, or from, to, count rows."""

from collections.abc import Sequence

import numpy as np

from gaptree._errors import InputError, listing
from gaptree._tables.labels import check_distinct, is_total, label, natural, positions, simplified
from gaptree._tables.sources import open_table
from gaptree._tables.table import Batch, Table, cells_of
from gaptree._typing import Bools, Floats, Ints, TableLike

Entries = tuple[list[str], Ints, Ints, Floats]
"""Labels, then the row, column and value of each cell."""

_FROM = ("from", "origin", "previous", "source", "fromproduct", "before", "prev")
_TO = ("to", "destination", "next", "target", "toproduct", "after", "current")


def read_square(source: TableLike) -> tuple[Entries, list[str]]:
    """The entries, and notes on what was left out."""
    table = open_table(source, "matrix", ("from", "to", "count"))
    check_distinct(table.columns, f"The columns of {table.name}")
    batch = table.read(table.columns)
    origin, destination = ([name for name in table.columns if simplified(name) in names] for names in (_FROM, _TO))
    rest = [name for name in table.columns if name not in (*origin, *destination)]
    counts = rest if len(rest) == 1 else table.matches("count")
    if len(origin) == len(destination) == len(counts) == 1:
        labels, rows, columns, values = _long(batch, origin[0], destination[0], counts[0])
        return _without_totals(table, labels, labels, rows, columns, values, listed=False)
    index = getattr(source, "index", None)
    if hasattr(index, "names") and index.names == [None] and type(index).__name__ != "RangeIndex":  # type: ignore[union-attr]
        row_labels, column_labels = [label(value) for value in source.index], list(table.columns)
    else:
        key = _label_column(batch)
        row_labels, column_labels = batch.labels(key), [name for name in table.columns if name != key]
    if not column_labels:
        raise InputError(f"{table.name} has one column; a matrix needs row labels and a column for each product.")
    check_distinct(row_labels, f"The rows of {table.name}")
    dense = np.column_stack([batch.numbers(name) for name in column_labels])
    corner = np.outer([is_total(text) for text in row_labels], [is_total(text) for text in column_labels])
    dense[corner & np.isnan(dense)] = 0
    for position, name in enumerate(column_labels):
        _check_counts(batch, name, dense[:, position])
    rows, columns = np.nonzero(dense)
    spelling = {text.casefold(): text for text in row_labels}
    if len(spelling) == len(row_labels):  # headers are matched whatever their case
        column_labels = [spelling.get(text.casefold(), text) for text in column_labels]
        check_distinct(column_labels, f"The columns of {table.name}")
    return _without_totals(table, row_labels, column_labels, rows, columns, dense[rows, columns], listed=True)


def _label_column(batch: Batch) -> str:
    """The first column, unless another's cells are the names of the columns."""
    names = batch.table.columns
    first, headers = range(min(len(batch), 5)), {name.casefold() for name in names}
    matches = {name: {label(cell).casefold() for cell in cells_of(batch.columns[name], first)} for name in names}
    named = [name for name in names if matches[name] <= headers and len(matches[name]) == len(first)]
    return (
        named[0]
        if named and not matches[names[0]] & headers
        else next((n for n in names if simplified(n) in _FROM), names[0])
    )


def _check_counts(batch: Batch, name: str, values: Floats) -> None:
    batch.require(name, ~np.isnan(values), "is missing (NaN); write 0 where there are no switches")
    batch.require(name, values >= 0, "is negative, and a count cannot be")


def _long(batch: Batch, origin: str, destination: str, count: str) -> Entries:
    ends = [batch.labels(origin), batch.labels(destination)]
    for name, labels in zip((origin, destination), ends, strict=True):
        batch.require(name, np.array(labels) != "", "should name a product")
    values = batch.numbers(count)
    _check_counts(batch, count, values)
    labels = sorted({*ends[0], *ends[1]}, key=natural)
    rows, columns = (positions(end, labels, "", "") for end in ends)
    repeated = np.ones(len(rows), bool)
    repeated[np.unique(rows * len(labels) + columns, return_index=True)[1]] = False
    batch.require(destination, ~repeated, "makes a duplicate of an earlier from, to pair; list each pair once")
    return labels, rows, columns, values


def _without_totals(
    table: Table,
    row_labels: Sequence[str],
    column_labels: Sequence[str],
    rows: Ints,
    columns: Ints,
    values: Floats,
    *,
    listed: bool,
) -> tuple[Entries, list[str]]:
    """Drop margins and align the columns to the rows. A brand called Total stays, as its counts are not sums."""
    margins = {
        text
        for labels, across, own, other in (
            (row_labels, column_labels, rows, columns),
            (column_labels, row_labels, columns, rows),
        )
        for position, text in enumerate(labels)
        if is_total(text) and (text not in across or _is_margin(own == position, other, values, across))
    }
    kept_rows, kept_columns = (
        [text for text in labels if text not in margins] for labels in (row_labels, column_labels)
    )
    if listed and set(kept_rows) != set(kept_columns):
        only_rows, only_columns = set(kept_rows) - set(kept_columns), set(kept_columns) - set(kept_rows)
        shape = "is not square" if len(kept_rows) != len(kept_columns) else "has row and column labels that differ"
        raise InputError(
            f"{table.name} {shape}: {len(kept_rows)} rows and {len(kept_columns)} columns. "
            f"Only in the rows: {listing(sorted(only_rows)) or 'none'}. "
            f"Only in the columns: {listing(sorted(only_columns)) or 'none'}."
        )
    index = {text: position for position, text in enumerate(kept_rows)}
    rows = np.array([index.get(text, -1) for text in row_labels])[rows]
    columns = np.array([index.get(text, -1) for text in column_labels])[columns]
    inside = (rows >= 0) & (columns >= 0)
    notes = [f"Left out {listing(sorted(margins))}, which holds totals."] if margins else []
    return (kept_rows, rows[inside], columns[inside], values[inside]), notes


def _is_margin(in_line: Bools, other: Ints, values: Floats, across: Sequence[str]) -> bool:
    ordinary = ~np.array([is_total(text) for text in across])
    line, rest = (np.bincount(other[part], values[part], len(across))[ordinary] for part in (in_line, ~in_line))
    # Shares are rounded before they are printed, so their total is only close.
    return bool(line.any() and np.allclose(line, rest, rtol=0.03))
