"""CSV and TSV, plain or gzipped. A small file is read whole; a large one streams through DuckDB."""

import csv
import gzip
import io
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, TextIO, cast

from gaptree._errors import InputError
from gaptree._tables import duck
from gaptree._tables.grid import SAMPLE_ROWS, GridTable, column_names, extent, find_header
from gaptree._tables.numbers import decimal_mark
from gaptree._tables.table import Column, Table

HEAD_BYTES = 1 << 21
_BUFFER_BYTES = 1 << 24  # small enough that DuckDB reuses the memory
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "windows-1252"]


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if _is_gzipped(path) else path.open("rb") as file:
            yield cast("IO[bytes]", file)
    except (UnicodeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read as text ({error}); save it again as UTF-8 CSV.") from error


def read_delimited(path: Path, hints: Sequence[str], decimal: str | None, threads: int) -> Table:
    import chardet

    with _open_bytes(path) as file:
        head = file.read(HEAD_BYTES)
        whole = not file.read(1)
        encoding = chardet.detect(head, include_encodings=_ENCODINGS, max_bytes=HEAD_BYTES)["encoding"]
        if encoding is None:
            raise InputError(f"{path} is not a text file. Excel, Parquet and SPSS files need their usual extension.")
        text = head.decode(encoding, "strict" if whole else "ignore")
    lines = list(islice(io.StringIO(text, newline=""), SAMPLE_ROWS))
    separator = max("\t;|,", key=lambda candidate: _regularity(lines, candidate))
    sample = list(_records(iter(lines), separator, path, strict=False))
    # A comma-separated file is from a country of decimal points, unless its numbers show otherwise.
    decimal = (
        decimal or decimal_mark(cell for row in sample for cell in row[:50]) or ("." if separator == "," else None)
    )
    if whole:
        rows = list(_records(io.StringIO(text, newline=""), separator, path, strict=True))
        return GridTable(rows, hints, str(path), decimal)
    table = _LargeTable(path, encoding, separator, sample, find_header(sample, hints, str(path)), threads)
    table.decimal = decimal
    table.n_rows = None if _is_gzipped(path) else text.count("\n") * path.stat().st_size // HEAD_BYTES
    return table


def _records(lines: Iterator[str], separator: str, path: Path, *, strict: bool) -> Iterator[list[str]]:
    """`strict` refuses a quote that is never closed, which would swallow the rows after it."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if strict and row and row[-1].endswith(("\n", "\r")) and row[-1].count(separator) >= len(row):
                raise csv.Error(f"the quote before {row[-1][:30]!r} is never closed")
            yield row
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num:,}: {error}. Check the quotes.") from error


def _regularity(lines: Sequence[str], separator: str) -> int:
    """How many lines this separator cuts into the same number of cells."""
    widths = Counter(len(row) for line in lines for row in csv.reader([line[:100_000]], delimiter=separator))
    return max((count for width, count in widths.items() if width > 1), default=0)


class _LargeTable(Table):
    is_streamed = True

    def __init__(
        self, path: Path, encoding: str, separator: str, sample: Sequence[Sequence[str]], header: int, threads: int
    ) -> None:
        self.name, self.columns = str(path), column_names(sample[header])
        self._path, self._encoding, self._separator = path, encoding, separator
        self._header, self._threads = header, threads
        self._width = max(len(row) for row in sample[header:-1] or sample)

    @contextmanager
    def _body(self) -> Iterator[TextIO]:
        with _open_bytes(self._path) as file:
            text = io.TextIOWrapper(file, self._encoding, newline=None)
            list(islice(_records(text, self._separator, self._path, strict=False), self._header + 1))
            yield text

    def chunks(self, columns: Sequence[str]) -> Iterator[list[Column]]:
        with ExitStack() as stack:
            path, has_header = self._path, True
            if self._header or not self._encoding.lower().startswith("utf-8"):
                # DuckDB reads only UTF-8 reliably, and counts title rows in its own way.
                path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gaptree-"))) / "body.csv"
                has_header = False
                with self._body() as body, path.open("w", encoding="utf-8", newline="") as copy:
                    shutil.copyfileobj(body, copy)
            names = [f"c{position}" for position in range(self._width)]
            types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
            query = f"""
                SELECT {", ".join(names[self.columns.index(column)] for column in columns)}
                FROM read_csv({duck.file_list([path])}, auto_detect = false, header = {has_header},
                    columns = {{{types}}}, delim = {duck.literal(self._separator)}, quote = '"', escape = '"',
                    comment = '', hive_partitioning = false, compression = '{"gzip" if _is_gzipped(path) else "none"}',
                    buffer_size = {_BUFFER_BYTES})
                WHERE coalesce({", ".join(names)}) IS NOT NULL
            """
            yield from duck.stream(stack.enter_context(duck.connect(self.name, self._threads)), query)

    def row_number(self, row: int) -> int:
        with self._body() as body:
            records = enumerate(_records(body, self._separator, self._path, strict=False), self._header + 2)
            return next(islice((number for number, record in records if extent(record)), row, None), row + 2)
