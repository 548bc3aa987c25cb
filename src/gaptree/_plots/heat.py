"""Tables as colours."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LinearSegmentedColormap

from gaptree._plots.style import BLUE, INK, ORANGE, TEXT, canvas, coloured, name_ticks, short, width_of
from gaptree._typing import Floats

_DIVERGING = LinearSegmentedColormap.from_list("gaptree", [ORANGE, "#FFFFFF", BLUE]).with_extremes(bad="#E4E7EB")
_RISING = LinearSegmentedColormap.from_list("gaptree", ["#FFFFFF", BLUE]).with_extremes(bad="#E4E7EB")


def _square(values: Floats, labels: Sequence[str], ax: Axes | None, **colours: Any) -> tuple[Axes, Colorbar]:
    """Long labels are numbered, and the columns carry only the numbers."""
    numbered, n = width_of(labels) > 0.9, len(labels)
    row_names = [f"{short(label, 54)} [{k + 1}]" for k, label in enumerate(labels)] if numbered else labels
    side = max(0.2 * n + 0.2, 3.0)
    ax = canvas(ax, side + width_of(row_names) + 1.7, side + (0.7 if numbered else width_of(labels) + 0.6))
    image = ax.pcolormesh(np.arange(n + 1) - 0.5, np.arange(n + 1) - 0.5, np.ma.masked_invalid(values), **colours)
    ax.invert_yaxis()
    name_ticks(ax.yaxis, row_names)
    name_ticks(
        ax.xaxis,
        [str(k + 1) for k in range(n)] if numbered else labels,
        rotation=90 * (not numbered and width_of(labels) > 0.8 * side / n),
        fontsize=8,
    )
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(image, ax=ax, shrink=min(1, 2.8 / side), aspect=18)
    bar.outline.set_visible(False)
    bar.ax.tick_params(labelsize=9, length=0, labelcolor=INK)
    return ax, bar


def index_map(
    index: Floats,
    labels: Sequence[str],
    edges: Sequence[int] = (),
    axes: tuple[str, str] = ("From", "To"),
    ax: Axes | None = None,
) -> Axes:
    """Observed over expected. Lines are drawn before the rows and columns in `edges`."""
    ax, bar = _square(np.log2(np.maximum(index, 1e-3)), labels, ax, cmap=_DIVERGING, vmin=-2, vmax=2)
    bar.set_ticks([-2, -1, 0, 1, 2], labels=["\u00bc", "\u00bd", "1", "2", "4"])
    bar.set_label("Times what size alone would give", **TEXT)
    for edge in edges:
        ax.axhline(edge - 0.5, color=INK, linewidth=0.7)
        ax.axvline(edge - 0.5, color=INK, linewidth=0.7)
    ax.set_ylabel(axes[0], **TEXT)
    ax.set_xlabel(axes[1], **TEXT)
    return ax


def distance_map(values: Floats, labels: Sequence[str], ax: Axes | None = None) -> Axes:
    ax, bar = _square(np.where(np.eye(len(labels)), np.nan, values), labels, ax, cmap=_RISING.reversed())
    bar.set_label("Dissimilarity", **TEXT)
    return ax


def share_map(
    values: Floats, row_names: Sequence[str], columns: Sequence[str], title: str, ax: Axes | None = None
) -> Axes:
    """Each cell carries its percentage."""
    columns = [short(name, 18) for name in columns] or ["(none)"]
    values = values if values.size else np.full((len(row_names), 1), np.nan)
    width = max(len(columns) * (width_of(columns) + 0.2), 4.2)
    ax = canvas(ax, width + width_of(row_names) + 0.4, 0.9 + 0.27 * max(len(row_names), 2))
    top = max(np.nan_to_num(values).max(), 0.1)
    ax.imshow(values, cmap=_RISING, vmin=0, vmax=top, aspect="auto", interpolation="nearest")
    for row, column in np.argwhere(~np.isnan(values)):
        colour = "white" if values[row, column] > 0.7 * top else INK
        ax.text(column, row, f"{values[row, column]:.0%}", ha="center", va="center", **coloured(colour))
    name_ticks(ax.yaxis, row_names)
    name_ticks(ax.xaxis, columns)
    ax.xaxis.tick_top()
    ax.spines[:].set_visible(False)
    ax.set_xlabel(title, **TEXT)
    return ax
