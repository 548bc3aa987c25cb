"""What every source of rows offers: named columns, batches of them, and errors that say where."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gaptree._errors import InputError, listing
from gaptree._kernels.folds import MISSING_KEY
from gaptree._kernels.numbering import Numbering
from gaptree._kernels.text import Text
from gaptree._tables.labels import cell_text, label, simplified
from gaptree._tables.numbers import parse_number
from gaptree._typing import Floats, Ints

Column: TypeAlias = Text | NDArray[Any]
"""Text, int64 with MISSING_KEY, float64 with NaN, or datetime64 with NaT."""

BATCH_ROWS = 1 << 17  # few enough that the arrays of a batch stay in cache, and their memory is reused


class Table(ABC):
    name: str
    columns: tuple[str, ...]
    n_rows: int | None = None  # an estimate, for progress
    is_streamed = False  # a file that is never in memory whole
    decimal: str | None = "."
    value_labels: Mapping[str, Mapping[str, str]] = {}  # SPSS: {column: {code: label}}
    captions: Mapping[str, str] = {}  # SPSS: {column: question}

    @abstractmethod
    def chunks(self, columns: Sequence[str]) -> Iterator[list[Column]]:
        """The named columns, a non-empty run of rows at a time."""

    def row_number(self, row: int) -> int:
        """What a person would call the row with this index."""
        return row + 1

    def place(self, row: int) -> str:
        return f"{self.name}, row {self.row_number(row)}"

    def matches(self, name: object) -> list[str]:
        wanted = label(name)
        exact = [column for column in self.columns if column == wanted]
        return exact or [column for column in self.columns if simplified(column) == simplified(wanted)]

    def find(self, name: object, option: str) -> str:
        """The column that `name` means, whatever its case and spacing."""
        found = self.matches(name)
        if len(found) > 1:
            raise InputError(f"{self.name} has {len(found)} columns called {name!r}; rename all but one.")
        if not found:
            raise InputError(
                f"{self.name} has no column {name!r}.{self._suggestion(label(name))} "
                f"Its columns are {listing(self.columns, 30)}; name the right one with the `{option}` option."
            )
        return found[0]

    def _suggestion(self, name: str) -> str:
        from difflib import get_close_matches

        simple = {simplified(column): column for column in self.columns}
        close = [key for key in simple if simplified(name) in key] or get_close_matches(simplified(name), simple, 1)
        return f" Did you mean {simple[min(close, key=len)]!r}?" if close else ""

    def batches(self, columns: Sequence[str]) -> Iterator["Batch"]:
        columns = list(dict.fromkeys(columns))
        start = 0
        for chunk in _gathered(self.chunks(columns)):
            yield Batch(self, start, dict(zip(columns, chunk, strict=True)))
            start += len(chunk[0])

    def read(self, columns: Sequence[str]) -> "Batch":
        """All rows as one batch."""
        batches = list(self.batches(columns))
        if not batches:
            raise InputError(f"{self.name} is empty: it has no rows of data.")
        if len(batches) == 1:
            return batches[0]
        return Batch(self, 0, {name: _joined([batch.columns[name] for batch in batches]) for name in columns})


def _gathered(chunks: Iterable[list[Column]]) -> Iterator[list[Column]]:
    """Small chunks put together, since each batch costs a slice of every household fold."""
    pending: list[list[Column]] = []
    for chunk in chain(chunks, [[]]):
        pending += [chunk] if chunk else []
        if pending and (not chunk or sum(len(part[0]) for part in pending) >= BATCH_ROWS // 2):
            yield [_joined(parts) for parts in zip(*pending, strict=True)]
            pending = []


def _joined(parts: Sequence[Column]) -> Column:
    if len(parts) == 1:
        return parts[0]
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    if len(arrays) == len(parts) and len({array.dtype for array in arrays}) == 1:
        return np.concatenate(arrays)
    return Text.join([part if isinstance(part, Text) else Text.of(cells_of(part, range(len(part)))) for part in parts])


def cells_of(column: Column, rows: Sequence[int]) -> list[str]:
    if isinstance(column, Text):
        return column.take(rows)
    values = column[np.asarray(rows, dtype=np.intp)]
    if values.dtype.kind == "i":
        return ["" if value == MISSING_KEY else str(value) for value in values.tolist()]
    return [cell_text(value) for value in values]


def keys_of(column: Column) -> Ints:
    """An int64 for each cell that is the same for one label in any source; MISSING_KEY where it is missing."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind == "i":
            return column
        if column.dtype.kind == "f":
            missing = np.isnan(column)
            if (missing | ((np.abs(column) < 2.0**63) & (column == np.floor(column)))).all():
                return np.where(missing, float(MISSING_KEY), column).astype(np.int64)
        codes, firsts = factorize(column.view(np.int64))
        return np.append(keys_of(Text.of(cells_of(column, firsts))), MISSING_KEY)[codes]
    keys = np.empty(len(column), np.int64)
    column.keys(keys)
    return keys


def factorize(keys: Ints, numbering: Numbering | None = None) -> tuple[Ints, list[int]]:
    """Codes in order of appearance, -1 where missing, and the first row of each that is new to `numbering`."""
    codes, firsts = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    return codes, firsts[: (numbering or Numbering()).add(keys, codes, firsts)].tolist()


@dataclass(frozen=True)
class Batch:
    table: Table
    start: int
    columns: Mapping[str, Column]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def fail(self, name: str, row: int, problem: str) -> NoReturn:
        value = cells_of(self.columns[name], [row])[0]
        shown = repr(value[:80]) if value else "the empty cell"
        raise InputError(f"{self.table.place(self.start + int(row))}, column {name!r}: {shown} {problem}.")

    def require(self, name: str, good: NDArray[np.bool_], problem: str) -> None:
        if not good.all():
            self.fail(name, int(good.argmin()), problem)

    def keys(self, name: str) -> Ints:
        return keys_of(self.columns[name])

    def codes(self, name: str) -> tuple[Ints, list[str]]:
        """A code for each row, -1 where missing, and the label of each code."""
        codes, firsts = factorize(self.keys(name))
        return codes, self.labels_at(name, firsts)

    def labels_at(self, name: str, rows: Sequence[int]) -> list[str]:
        texts = cells_of(self.columns[name], rows)
        return [label(text) for text in texts] if "." in "".join(texts) else texts  # the cells are trimmed already

    def labels(self, name: str, *, spelled: bool = False) -> list[str]:
        """Each row's label, empty where missing. `spelled` puts SPSS value labels in place of their codes."""
        codes, labels = self.codes(name)
        spelling = self.table.value_labels.get(name, {}) if spelled else {}
        labels = [*(spelling.get(text, text) for text in labels), ""]
        return [labels[code] for code in codes.tolist()]

    def numbers(self, name: str) -> Floats:
        """Float64, NaN where missing."""
        column = self.columns[name]
        if isinstance(column, Text):
            column = self._parse_numbers(name, column)
        if column.dtype.kind == "M":
            self.fail(name, 0, "is a date, not a number")
        if column.dtype.kind == "f":
            self.require(name, ~np.isinf(column), "is not a finite number")
            return column
        values = column.astype(np.float64)
        if column.min() == MISSING_KEY:
            values[column == MISSING_KEY] = np.nan
        return values

    def _parse_numbers(self, name: str, column: Text) -> Floats:
        plain = np.empty(len(column))
        rest = column.decimals(ord(self.table.decimal or "\0"), plain)
        if rest is None:
            return plain
        codes, firsts = factorize(keys_of(rest))
        values = []
        for row, text in zip(firsts, rest.take(firsts), strict=True):
            try:
                values.append(parse_number(text, self.table.decimal))
            except ValueError as error:
                self.fail(name, row, str(error))
        return np.where(codes < 0, plain, np.array(values)[codes])
