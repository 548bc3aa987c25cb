"""Put labels next to points without letting them overlap or leave the axes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from gaptree._plots.style import GREY, TEXT
from gaptree._typing import Floats

_DIRECTIONS = [(1, 0), (-1, 0), (0, 1), (0, -1), (0.7, 0.7), (-0.7, 0.7), (0.7, -0.7), (-0.7, -0.7)]


def place(
    ax: Axes, points: Floats, radii: Floats, labels: Iterable[tuple[int, str]], taken: Sequence[Text] = (), **style: Any
) -> None:
    """Label the given points in turn, each at the nearest free spot; one with no room goes without.

    `radii` are in typographic points. Call this last: it relies on the layout as it stands.
    """
    figure = ax.get_figure(root=True)
    assert figure is not None
    figure.draw_without_rendering()
    dots = figure.dpi / 72
    centres, frame = ax.transData.transform(points), ax.get_window_extent()
    used = [text.get_window_extent() for text in taken]
    for index, label in labels:
        note = ax.annotate(
            label, tuple(points[index]), (0, 0), textcoords="offset points", ha="center", va="center", **(TEXT | style)
        )
        note.set_in_layout(False)
        size, best = np.array(note.get_window_extent().size) + 4 * dots, None
        for distance in (0, 8, 18, 32, 50):
            for direction in np.array(_DIRECTIONS):
                offset = direction * (radii[index] + distance) * dots + np.sign(direction) * size / 2
                box = Bbox.from_bounds(*(centres[index] + offset - size / 2), *size)
                if not (frame.contains(*box.min) and frame.contains(*box.max)) or box.count_overlaps(used):
                    continue
                covered = np.hypot(*(np.clip(centres, box.min, box.max) - centres).T) < radii * dots - 1
                cost = distance + 25 * min(int(covered.sum()), 3)
                if best is None or cost < best[0]:
                    best = cost, distance, offset, box
        if best is None:
            note.remove()
            continue
        note.xyann = tuple(best[2] / dots)
        used.append(best[3])
        if best[1]:
            edge = np.clip(centres[index], best[3].min, best[3].max)
            ax.add_artist(_leader(ax, points[index], ax.transData.inverted().transform(edge)))


def _leader(ax: Axes, start: Floats, end: Floats) -> Line2D:

    return Line2D(*zip(start, end, strict=True), color=GREY, linewidth=0.5, transform=ax.transData)
