"""Turn whatever the user passed as a table into a `Table`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from gaptree._errors import InputError, check_choice, listing, optional
from gaptree._kernels.pool import thread_count
from gaptree._tables.frames import DictTable, FrameTable
from gaptree._tables.grid import SAMPLE_ROWS, GridTable, extent, hint_count
from gaptree._tables.labels import cell_text, label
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
        return _read_excel(path, file, hints)
    if suffix in (".sav", ".zsav"):
        return _read_spss(path)
    from gaptree._tables.delimited import read_delimited

    return read_delimited(path, hints, file.decimal, threads)


def _read_excel(path: Path, file: File, hints: Sequence[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as workbook:
            names = workbook.sheet_names
            if file.sheet is not None:
                names = [_named_sheet(path, names, file.sheet)]
            cells = {name: workbook.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from error

    def fit(name: str) -> tuple[int, bool]:
        rows = [[cell_text(cell) for cell in row] for row in cells[name][:SAMPLE_ROWS]]
        return max((hint_count(row, hints) for row in rows), default=0), sum(extent(row) > 1 for row in rows) > 1

    best = max(map(fit, names))
    likely = [name for name in names if fit(name) == best]
    if len(likely) > 1 and any(best):
        raise InputError(f"{path} has tables on sheets {listing(likely, 20)}; choose one with the `sheet` option.")
    rows = [[cell_text(cell) for cell in row] for row in cells[likely[0]]]
    return GridTable(rows, hints, f"{path} (sheet {likely[0]!r})", file.decimal or ".")


def _named_sheet(path: Path, names: Sequence[str], sheet: str | int) -> str:
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    for name in names:
        if name.strip().casefold() == str(sheet).strip().casefold():
            return name
    raise InputError(f"{path} has no sheet {sheet!r}. Its sheets are {listing(names, 20)}.")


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
