"""Stream a DuckDB query in batches, within a fixed amount of memory."""

import glob
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gaptree._errors import InputError
from gaptree._kernels.arrow import Chunk, Stream, StreamError
from gaptree._tables.table import Column

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_list(paths: Sequence[Path]) -> str:
    """DuckDB expands wildcards in every path, so they are escaped."""
    return "[" + ", ".join(literal(glob.escape(str(path.resolve()))) for path in paths) + "]"


@contextmanager
def connect(name: str, threads: int) -> Iterator["DuckDBPyConnection"]:
    import duckdb

    with tempfile.TemporaryDirectory(prefix="gaptree-") as scratch:
        config = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "temp_directory": scratch,
            "threads": threads,
        }
        with duckdb.connect(config=config) as connection:  # type: ignore[arg-type]
            connection.execute("SET enable_progress_bar = false; SET streaming_buffer_size = '64MB'")
            try:
                yield connection
            except (duckdb.Error, StreamError) as error:
                if isinstance(error, duckdb.InterruptException):
                    raise KeyboardInterrupt from error
                cause = " ".join(str(error).split("Possible")[0].split("LINE 1")[0].split())
                if "state machine" in cause:  # DuckDB gives neither a line nor a reason
                    cause = "Its lines end in different ways, or a quote is out of place; save it again as CSV."
                raise InputError(f"{name} cannot be read. {cause[:400]}") from error


def stream(connection: "DuckDBPyConnection", query: str, timestamps: Sequence[int] = ()) -> Iterator[list[Column]]:
    """Batches of a query whose columns are VARCHAR, BIGINT or DOUBLE. Those in `timestamps` are microseconds."""
    source = Stream(connection.sql(query))
    for chunk in source:
        columns = [_column(chunk, index, layout) for index, layout in enumerate(source.formats)]
        yield [np.asarray(column).view("M8[us]") if k in timestamps else column for k, column in enumerate(columns)]


def _column(chunk: Chunk, index: int, layout: str) -> Column:
    if layout == "l":
        integers = np.empty(len(chunk), np.int64)
        chunk.integers(index, integers)
        return integers
    if layout == "g":
        floats = np.empty(len(chunk))
        chunk.floats(index, floats)
        return floats
    return chunk.text(index)
