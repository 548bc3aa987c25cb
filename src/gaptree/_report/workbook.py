"""A tidy workbook: the findings on the first sheet, then one table to a sheet, with numbers as numbers."""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gaptree import _limits
from gaptree._errors import optional
from gaptree._tables.blocks import Block, Heading, Outline, Paragraph, Sheet, show

_EXCEL_ROWS = 1_048_575


def workbook(title: str, blocks: Sequence[Block], main: Mapping[str, Any]) -> bytes:
    sheets = [*(block for block in blocks if isinstance(block, Sheet) and len(block)), Sheet("Data", main)]
    _limits.check_limit(max(map(len, sheets)), _EXCEL_ROWS, "rows for one sheet", "Write a .csv instead.")
    content = io.BytesIO()
    with optional("xlsxwriter", "report").Workbook(content, {"in_memory": True}) as book:
        _write_summary(book, title, blocks)
        for sheet in sheets:
            _write_table(book, sheet)
    return content.getvalue()


def _write_summary(book: Any, title: str, blocks: Sequence[Block]) -> None:
    page = book.add_worksheet("Summary")
    page.set_column(0, 0, 120)
    page.hide_gridlines(2)
    lines: list[tuple[str, dict[str, Any]]] = [(title, {"bold": True, "font_size": 14})]
    for block in blocks:
        if isinstance(block, Heading | Paragraph):
            lines.append((block.text, {"bold": isinstance(block, Heading) or block.is_finding}))
        elif isinstance(block, Outline):
            lines += _indented(block, 0)
    for row, (text, style) in enumerate(lines):
        page.write_string(row, 0, text, book.add_format({"text_wrap": True, "valign": "top", **style}))


def _indented(outline: Outline, depth: int) -> Iterator[tuple[str, dict[str, Any]]]:
    yield f"{outline.label}  ({outline.detail})", {"indent": 2 * depth}
    for child in outline.children:
        yield from _indented(child, depth + 1)


def _write_table(book: Any, sheet: Sheet) -> None:
    stem = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", "", sheet.title.split(", with ")[0])
    stem = stem if len(stem) <= 28 else stem[:29].rsplit(" ", 1)[0][:28].rstrip(",")
    taken = {page.name.casefold() for page in book.worksheets()}
    page = book.add_worksheet(
        next(name for k in range(1, 1000) if (name := f"{stem} {k}" if k > 1 else stem).casefold() not in taken)
    )
    for column, (name, values) in enumerate(sheet.columns.items()):
        spec = sheet.formats.get(name, "")
        style = book.add_format({"num_format": _number_format(spec)})
        cells = values.tolist() if isinstance(values, np.ndarray) else values
        page.write_string(0, column, name, book.add_format({"bold": True, "bottom": 1}))
        for row, value in enumerate(cells, 1):
            # Always by type: the general `write` would turn "=A1" into a formula.
            if isinstance(value, int | float | np.number) and not isinstance(value, bool):
                if math.isfinite(value):
                    page.write_number(row, column, value, style)
            elif value is not None:
                page.write_string(row, column, show(value))
        page.set_column(
            column, column, min(max(len(name) + 2, *(len(show(value, spec)) for value in cells[:200]), 8) + 2, 70)
        )
    page.freeze_panes(1, 0)
    page.autofilter(0, 0, len(sheet), len(sheet.columns) - 1)


def _number_format(spec: str) -> str:
    match = re.fullmatch(r"\+?,?\.(\d)([f%])", ".4f" if spec == "p" else spec)
    if match is None:
        return "General"
    return ("#,##0." + "0" * int(match[1])).rstrip(".") + "%" * (match[2] == "%")
