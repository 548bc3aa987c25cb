"""Pick the format from the extension, and write the file whole or not at all."""

import csv
import io
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gaptree._errors import InputError, listing, optional
from gaptree._tables.blocks import Block, Picture
from gaptree._tables.labels import cell_text
from gaptree._tables.numbers import is_number

_NEEDS = {
    ".html": ("jinja2", "matplotlib"),
    ".xlsx": ("xlsxwriter",),
    ".csv": (),
    ".png": ("matplotlib",),
    ".svg": ("matplotlib",),
}


def check_destination(path: str | os.PathLike[str]) -> Path:
    """Cheap enough to call before the work whose result is to be written."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in _NEEDS:
        raise InputError(f"Cannot tell how to write {target}; end its name in one of {listing(_NEEDS)}.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: the folder {target.parent} does not exist.")
    for module in _NEEDS[target.suffix.lower()]:
        optional(module, "report")
    return target


def write_report(
    path: str | os.PathLike[str], title: str, blocks: Sequence[Block], columns: Callable[[], Mapping[str, Any]]
) -> None:
    target = check_destination(path)
    kind = target.suffix.lower()[1:]
    if kind == "html":
        from gaptree._report.page import page

        content = page(title, blocks).encode()
    elif kind == "xlsx":
        from gaptree._report.workbook import workbook

        content = workbook(title, blocks, columns())
    elif kind == "csv":
        content = _csv(columns())
    else:
        from gaptree._report.pictures import render

        content = render(next(block for block in blocks if isinstance(block, Picture)), kind)[0]
    _write_whole(target, content)


def _write_whole(target: Path, content: bytes) -> None:
    draft = target.resolve().with_name(f".gaptree-{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(target.resolve())
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)


def _csv(columns: Mapping[str, Any]) -> bytes:
    text = io.StringIO()
    rows = zip(
        *(values.tolist() if isinstance(values, np.ndarray) else values for values in columns.values()), strict=True
    )
    csv.writer(text).writerows([_inert(value) for value in row] for row in (columns, *rows))
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def _inert(value: object) -> str:
    """A spreadsheet would run a cell that starts like a formula; its own mark for "this is text" stops that."""
    text = cell_text(value)
    return (
        "'" + text if text.startswith(("=", "+", "-", "@")) and isinstance(value, str) and not is_number(text) else text
    )
