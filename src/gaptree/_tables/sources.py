"""Turn whatever the user passed as a table into a `Table`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from gaptree._errors import InputError, check_choice, optional
from gaptree._kernels.pool import thread_count
from gaptree._tables.frames import DictTable, FrameTable
from gaptree._tables.labels import label
from gaptree._tables.table import Table
from gaptree._typing import TableLike


@dataclass(frozen=True)
class File:
    """A path with reading options, accepted wherever a table is.

    `sheet` is an Excel sheet's name, or its position from 0. `decimal` is "." or ",", and settles
    numbers such as 1,234 when nothing else in the file does.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    sheet: str | int | None = None
    decimal: str | None = None


def is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike | File)


def open_table(source: TableLike, what: str, hints: Sequence[object] = (), workers: int = 1) -> Table:
    """`what` names a frame in messages. `hints` are expected column names, which help to find the header."""
    if isinstance(source, Table):
        return source
    if isinstance(source, Mapping):
        return DictTable(source, f"The {what} table")
    if not is_file(source):
        return FrameTable(source, f"The {what} table")
    file = source if isinstance(source, File) else File(source)
    if file.decimal is not None:
        check_choice("decimal", file.decimal, (".", ","))
    path = Path(file.path).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    try:
        return _open_file(path, file, [label(hint) for hint in hints if hint is not None], thread_count(workers))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error


def _open_file(path: Path, file: File, hints: Sequence[str], threads: int) -> Table:
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".parquet", ".parq", ".pq"):
        from gaptree._tables.parquet import ParquetTable

        return ParquetTable(path, threads)
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        from gaptree._tables.excel import read_excel

        return read_excel(path, file.sheet, hints, file.decimal)
    if suffix in (".sav", ".zsav"):
        return _read_spss(path)
    from gaptree._tables.delimited import read_delimited

    return read_delimited(path, hints, file.decimal, threads)


def _read_spss(path: Path) -> Table:
    pyreadstat = optional("pyreadstat", "spss")
    try:
        data, about = pyreadstat.read_sav(str(path), output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"{path} cannot be read as an SPSS file: {error}.") from error
    table = DictTable(data, str(path))
    table.value_labels = {
        column: {label(code): label(text) for code, text in spelling.items()}
        for column, spelling in about.variable_value_labels.items()
    }
    table.captions = {column: label(text) for column, text in about.column_names_to_labels.items() if text}
    return table
