"""A sheet of an Excel or OpenDocument workbook."""

from collections.abc import Sequence
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from gaptree._errors import InputError, listing
from gaptree._tables.grid import SAMPLE_ROWS, GridTable, extent, hint_count
from gaptree._tables.labels import cell_text
from gaptree._tables.table import Table


def read_excel(path: Path, sheet: str | int | None, hints: Sequence[str], decimal: str | None) -> Table:
    """Without `sheet`, the one that has the expected columns or, failing that, the only one with a table."""
    has_merges = path.suffix.lower() != ".ods"  # the reader cannot list those of OpenDocument
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            names = workbook.sheet_names if sheet is None else [_named_sheet(path, workbook.sheet_names, sheet)]
            sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names}
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from error

    def fit(name: str) -> tuple[int, bool]:
        rows = _cells(sheets[name], SAMPLE_ROWS, False)
        return max((hint_count(row, hints) for row in rows), default=0), sum(extent(row) > 1 for row in rows) > 1

    best = max(map(fit, names))
    likely = [name for name in names if fit(name) == best]
    if len(likely) > 1 and any(best):
        raise InputError(f"{path} has tables on sheets {listing(likely, 20)}; choose one with the `sheet` option.")
    return GridTable(
        _cells(sheets[likely[0]], None, has_merges), hints, f"{path} (sheet {likely[0]!r})", decimal or "."
    )


def _cells(sheet: CalamineSheet, n_rows: int | None, has_merges: bool) -> list[list[str]]:
    """A value merged down a column belongs to every row that it spans."""
    rows = [[cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False, nrows=n_rows)]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1] if left == right and rows and left < len(rows[0]) else ():
            row[left] = rows[top][left]
    return rows


def _named_sheet(path: Path, names: Sequence[str], sheet: str | int) -> str:
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    for name in names:
        if name.strip().casefold() == str(sheet).strip().casefold():
            return name
    raise InputError(f"{path} has no sheet {sheet!r}. Its sheets are {listing(names, 20)}.")
