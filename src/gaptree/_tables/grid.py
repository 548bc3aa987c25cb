"""A sheet of text cells: find the header below any title rows, and serve the rows under it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gaptree._errors import InputError
from gaptree._kernels.text import Text
from gaptree._tables.labels import label, simplified
from gaptree._tables.numbers import is_number
from gaptree._tables.table import Column, Table

SAMPLE_ROWS = 200

Row = Sequence[str]


def extent(row: Row) -> int:
    """The position of the last filled cell."""
    size = len(row)
    while size and not row[size - 1].strip():
        size -= 1
    return size


def hint_count(row: Row, hints: Sequence[str]) -> int:
    return len({simplified(cell) for cell in row} & {simplified(hint) for hint in hints})


def find_header(rows: Sequence[Row], hints: Sequence[str], name: str) -> int:
    """Of the rows as wide as the data, the one with most of the expected column names, or else the first."""
    filled = [index for index, row in enumerate(rows[:SAMPLE_ROWS]) if extent(row)]
    if not filled:
        raise InputError(f"{name} is empty.")
    widths = Counter(extent(rows[index]) for index in filled)
    width = max(widths, key=lambda size: (size > 1, widths[size], size))
    wide = [
        index
        for index in filled
        if extent(rows[index]) >= width and sum(bool(cell.strip()) for cell in rows[index]) >= min(2, width)
    ] or filled
    named = max(wide[:20], key=lambda index: hint_count(rows[index], hints))
    if hint_count(rows[named], hints) >= min(2, len(hints) or 2):
        return named
    # A title can be as wide as a narrow table. Then a row of words follows it, above rows with numbers.
    numeric = [any(is_number(cell.strip()) for cell in rows[index][1:]) for index in wide[:20]]
    first_numeric = numeric.index(True) if True in numeric else 0
    settled = first_numeric > 1 and all(numeric[first_numeric:]) and wide[first_numeric - 1] > wide[0] + 1
    gap_above = settled and not extent(rows[wide[first_numeric - 1] - 1])
    return wide[first_numeric - 1] if gap_above else wide[0]


def column_names(header: Row) -> tuple[str, ...]:
    return tuple(label(cell) or unnamed(position) for position, cell in enumerate(header))


def unnamed(position: int) -> str:
    return f"column {position + 1}"


class GridTable(Table):
    def __init__(self, rows: Sequence[Row], hints: Sequence[str], name: str, decimal: str | None) -> None:
        header = find_header(rows, hints, name)
        self.name, self.decimal = name, decimal
        self._numbers = [index for index in range(header + 1, len(rows)) if extent(rows[index])]
        self._rows = [rows[index] for index in self._numbers]
        self.n_rows = len(self._rows)
        for index, row in zip(self._numbers, self._rows, strict=True):
            if len(row) > len(rows[header]) and extent(row) > len(rows[header]):
                raise InputError(
                    f"{name}, row {index + 1:,}: {extent(row)} cells under a header of {len(rows[header])} "
                    f"({row[extent(row) - 1]!r} has no column). Put quotes around text that holds the separator."
                )
        names = column_names(rows[header])
        used = [k for k, cell in enumerate(rows[header]) if cell.strip() or any(map(str.strip, self._cells(k)))]
        self.columns = tuple(names[position] for position in used)
        self._positions = dict(zip(self.columns, used, strict=True))

    def _cells(self, position: int) -> list[str]:
        return [row[position] if position < len(row) else "" for row in self._rows]

    def chunks(self, columns: Sequence[str]) -> Iterator[list[Column]]:
        if self._rows:
            yield [Text.of(self._cells(self._positions[name])) for name in columns]

    def row_number(self, row: int) -> int:
        return self._numbers[row] + 1
