"""One spelling for each label, whichever file or frame it came from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, repeat
from numbers import Integral

import numpy as np

from gaptree._errors import InputError, listing
from gaptree._typing import Ints

_SPACE = " \0\t\n\v\f\r\xa0"  # what text.pyx trims
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)\.0+")
_TOTAL = re.compile(r"(grand|sub|row|col|column|overall)?(total|totals|sum)(sample|row|column|all|allconcepts)?")


def cell_text(value: object) -> str:
    """A cell as a file would hold it; empty when it is missing."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.datetime64) and np.isnat(value):
        return ""
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def label(value: object) -> str:
    """123, "123" and 123.0 are one label; "0123" is another."""
    text = cell_text(value).strip(_SPACE)
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def as_labels(values: object) -> list[str]:
    """One label or several."""
    if isinstance(values, str | Integral | float) or not isinstance(values, Iterable):
        return [label(values)]
    return [label(value) for value in values]


def natural(text: str) -> str:
    """A sort key: whole numbers by value, then text."""
    return text.zfill(40) + text if text.isdigit() and text.isascii() and len(text) < 40 else "~" + text


def simplified(name: str) -> str:
    """A header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def is_total(text: str) -> bool:
    return _TOTAL.fullmatch(simplified(text)) is not None


def check_distinct(labels: Sequence[str], what: str) -> None:
    if "" in labels:
        raise InputError(f"{what}: entry {labels.index('') + 1} has no label; give every one a name.")
    seen: set[str] = set()
    repeated = []
    for text in labels:
        if text in seen:
            repeated.append(text)
        seen.add(text)
    if repeated:
        raise InputError(f"{what}: duplicate {listing(dict.fromkeys(repeated))}; list each once.")


def indexed(labels: Iterable[str]) -> dict[str, int]:
    return dict(zip(labels, count()))


def positions(wanted: Sequence[str], known: Sequence[str] | Mapping[str, int], what: str, where: str) -> Ints:
    """Each wanted label's index in `known`, or an error that says how many are absent and the likely reason."""
    if len(wanted) == len(known) and tuple(wanted) == tuple(known):
        return np.arange(len(known))
    index = known if isinstance(known, Mapping) else indexed(known)
    found = np.fromiter(map(index.get, wanted, repeat(-1)), np.intp, len(wanted))
    if absent := [wanted[row] for row in np.flatnonzero(found < 0).tolist()]:
        raise InputError(
            f"{len(absent):,} of {len(wanted):,} {what} are not listed in {where}: {listing(absent)}. "
            + _likely_cause(absent, list(known))
        )
    return found


def _likely_cause(absent: Sequence[str], known: Sequence[str]) -> str:
    causes = {
        "leading zeros were lost on one side; save the codes as text": lambda text: text.lstrip("0"),
        "they differ in upper and lower case; spell them alike": str.casefold,
        "they differ in spaces or punctuation; spell them alike": simplified,
    }
    for cause, loosen in causes.items():
        loose = {loosen(text): text for text in known}
        match = next((text for text in absent if loosen(text) in loose), None)
        if match is not None:
            return f"It has {loose[loosen(match)]!r} for {match!r}, so probably {cause}."
    if any(re.fullmatch(r"\d[.,]\d+E\+\d+", text) for text in (*absent, *known)):
        return "A spreadsheet seems to have rounded long codes to scientific notation; export them again as text."
    return "Add them there, or leave them out."
