"""Horizontal bars."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from gaptree._plots.style import BLUE, INK, TEXT, rows, short
from gaptree._typing import Floats


def bar_plot(
    labels: Sequence[str],
    values: Floats,
    title: str,
    spec: str,
    intervals: Floats | None = None,
    ax: Axes | None = None,
) -> Axes:
    """`spec` formats the values."""
    ax, ends = rows(ax, labels), np.maximum(values, 0)
    ax.barh(range(len(labels)), values, 0.66, color=BLUE)
    if intervals is not None:
        ax.hlines(range(len(labels)), intervals[:, 0], intervals[:, 1], colors=INK, linewidth=1)
        ends = np.fmax(ends, intervals[:, 1])
    write_values(ax, ends, [format(value, spec) for value in values])
    ax.xaxis.set_major_locator(MaxNLocator(6))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: format(value, spec)))
    ax.set_xlabel(short(title, 70), **TEXT)
    return ax


def write_values(ax: Axes, ends: Floats, texts: Sequence[str]) -> None:
    """To the right of each row's bar, with room made for them."""
    for row, (end, text) in enumerate(zip(ends, texts, strict=True)):
        ax.annotate(text, (end, row), (4, 0), textcoords="offset points", va="center", **TEXT)
    low, high = ax.get_xlim()
    ax.set_xlim(low, max(high, ends.max(initial=0) + 0.17 * (high - low)))
