"""Demand moving from one place to others."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from gaptree._plots.bars import write_values
from gaptree._plots.style import BLUE, GREY, INK, ORANGE, TEXT, canvas, rows, short, width_of
from gaptree._typing import Floats

_MOST_FLOWS = 10


def flow_plot(source: str, labels: Sequence[str], shares: Floats, walk_away: float, ax: Axes | None = None) -> Axes:
    """Ribbons as wide as the shares, which are in falling order."""
    flows = [(short(label), share, BLUE) for label, share in zip(labels[:_MOST_FLOWS], shares, strict=False)]
    if len(labels) > _MOST_FLOWS:
        flows.append((f"{len(labels) - _MOST_FLOWS:,} others", shares[_MOST_FLOWS:].sum(), GREY))
    if walk_away:
        flows.append(("leaves the category (assumed)", walk_away, ORANGE))
    thickness, gap = 2.2, 0.2  # inches
    left, right = width_of([source], 32) + 0.3, width_of([label for label, *_ in flows]) + 0.9
    height = thickness + gap * len(flows)
    ax = canvas(ax, left + 4 + right, height + 0.2)
    x = np.linspace(0, 4, 60)
    bend, start, end = (1 - np.cos(np.pi * x / 4)) / 2, (height - thickness) / 2, gap / 2
    ax.fill_between([-0.08, 0], start, start + thickness, color=INK, linewidth=0)
    ax.text(-0.16, height / 2, short(source, 32), ha="right", va="center", fontweight="bold", **TEXT)
    for label, share, colour in flows:
        top, size = start + (end - start) * bend, share * thickness
        ax.fill_between(x, top, top + size, color=colour, alpha=0.45, linewidth=0)
        ax.fill_between([4, 4.08], end, end + size, color=colour, linewidth=0)
        ax.text(4.16, end + size / 2, f"{share:.1%}  {label}", va="center", **TEXT)
        start, end = start + size, end + size + gap
    ax.set(xlim=(-left, 4 + right), ylim=(height, 0))
    ax.set_axis_off()
    return ax


def waterfall_plot(
    periods: Sequence[str], before: float, steps: Sequence[tuple[str, float]], title: str, ax: Axes | None = None
) -> Axes:
    changes = np.array([change for _, change in steps])
    levels = before + np.append(0, np.cumsum(changes))
    ax = rows(ax, [periods[0], *(label for label, _ in steps), periods[1]])
    colours = [GREY, *(BLUE if change > 0 else ORANGE for change in changes), GREY]
    ax.barh(range(len(colours)), [before, *changes, levels[-1]], 0.66, left=[0, *levels[:-1], 0], color=colours)
    ax.vlines(levels, np.arange(len(levels)) + 0.33, np.arange(len(levels)) + 0.67, colors=GREY, linewidth=0.6)
    ends = np.array([before, *np.maximum(levels[:-1], levels[1:]), levels[-1]])
    write_values(ax, ends, [f"{before:,.0f}", *(f"{change:+,.0f}" for change in changes), f"{levels[-1]:,.0f}"])
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    ax.set_xlabel(short(title, 70), **TEXT)
    return ax
