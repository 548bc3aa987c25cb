"""Numbers as people write them: 51.4%, 51,4, 1,234.50, $3, (2)."""

import math
import re
from collections.abc import Iterable

NOT_AVAILABLE = frozenset({"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "-", ".", "#null!", "\\n"})

_DECORATION = re.compile(r"^[$€£¥]\s*|(?<=^-)[$€£¥]|\s*[%$€£¥]$|(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


def _bare(text: str) -> str:
    text = text.replace("\u2212", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    return _DECORATION.sub("", text)


def _read(text: str, decimal: str) -> float | None:
    thousands = "," if decimal == "." else "."
    if thousands in text:
        if not _GROUPED[decimal].fullmatch(text):
            return None
        text = text.replace(thousands, "")
    text = text.replace(decimal, ".")
    return float(text) if _PLAIN.fullmatch(text) else None


def parse_number(text: str, decimal: str | None) -> float:
    """NaN if missing. `decimal` settles values such as 1,234; a ValueError's message says what is wrong."""
    if text.casefold() in NOT_AVAILABLE:
        return math.nan
    text = _bare(text)
    if decimal is None and _EITHER.fullmatch(text):
        raise ValueError("could have a decimal mark or a thousands separator; say which with the `decimal` option")
    for mark in ",." if decimal == "," else ".,":
        value = _read(text, mark)
        if value is not None:
            return value
    raise ValueError("is not a number")


def is_number(text: str) -> bool:
    return any(_read(_bare(text), mark) is not None for mark in ".,")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the cells' unambiguous numbers agree on."""
    marks = set()
    for cell in cells:
        readable = [mark for mark in ".," if _read(_bare(cell.strip()), mark) is not None]
        if len(readable) == 1:
            marks.add(readable[0])
    return marks.pop() if len(marks) == 1 else None
