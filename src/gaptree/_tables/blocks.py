"""What a result shows, in a form that the terminal, HTML and Excel each lay out in their own way."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    is_finding: bool = False


@dataclass(frozen=True)
class Sheet:
    """A table. `formats` are `format` specifications, or "p" for a p-value."""

    title: str
    columns: Mapping[str, Any]
    formats: Mapping[str, str] = field(default_factory=dict)
    shown: int = 40  # rows in the terminal and on the page; a workbook gets them all
    is_detail: bool = False  # left to reports

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def is_numeric(self, name: str) -> bool:
        return name in self.formats

    def rows(self) -> list[list[str]]:
        cells = [
            [show(value, self.formats.get(name, "")) for value in values[: self.shown]]
            for name, values in self.columns.items()
        ]
        return [list(row) for row in zip(*cells, strict=True)]


@dataclass(frozen=True)
class Outline:
    """A node of a tree."""

    label: str
    detail: str
    children: Sequence["Outline"] = ()


@dataclass(frozen=True)
class Picture:
    title: str
    draw: Callable[[], Any]  # returns matplotlib axes
    caption: str = ""


Block: TypeAlias = Heading | Paragraph | Sheet | Outline | Picture


def show(value: Any, spec: str = "") -> str:
    if value is None or (isinstance(value, float | np.floating) and math.isnan(value)):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if spec == "p":
        return "<0.001" if value < 0.00095 else f"{value:.3f}"
    if isinstance(value, tuple | list):
        return ", ".join(map(show, value))
    return format(value, spec or (",.6g" if isinstance(value, float) else ""))


def facts(title: str, values: Mapping[str, Any], *, is_detail: bool = True) -> Sheet:
    """A two-column table of settings or counts."""
    shown = {name.replace("_", " "): value for name, value in values.items() if value not in (None, (), [])}
    cells = [show(value, "," if type(value) is int else "") for value in shown.values()]
    return Sheet(title, {"item": list(shown), "value": cells}, is_detail=is_detail)


def names(labels: Sequence[str], most: int = 8) -> str:
    """Labels as a sentence lists them."""
    labels = list(labels)
    if len(labels) > most:
        return f"{', '.join(labels[:most])} and {len(labels) - most:,} more"
    return " and ".join(filter(None, [", ".join(labels[:-1]), *labels[-1:]]))


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if round(count) == 1 else plural or noun + 's'}"


def p_is(pvalue: float) -> str:
    return "p < 0.001" if pvalue < 0.00095 else f"p = {pvalue:.3f}"
