"""The map of a market, and the Shepard diagram of its fit."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from gaptree._plots.labels import place
from gaptree._plots.style import BLUE, GREY, ORANGE, PALETTE, TEXT, canvas, key, short, width_of
from gaptree._typing import Floats

_MOST_LABELS = 30
_MOST_DOTS = 3000


def map_plot(
    coordinates: Floats,
    labels: Sequence[str],
    volumes: Floats,
    states: Sequence[str] | None,
    attribute: str,
    titles: Sequence[str],
    ax: Axes | None = None,
) -> Axes:
    """The first two axes. The best sellers are labelled: by name or, if names are long, by number with a key."""
    points = np.column_stack([coordinates, np.zeros(len(labels))])[:, :2]
    ranked = np.argsort(-volumes, kind="stable")
    named = ranked[:_MOST_LABELS].tolist()
    colours, legend = _colours(states, volumes)
    numbered = width_of([labels[k] for k in named]) > 1.2
    listed = (
        [(f"{number}. {short(labels[k], 54)}", colours[k]) for number, k in enumerate(named, 1)] if numbered else []
    )
    side = width_of([label for label, _ in listed or legend] + [attribute], 60) + 0.6
    below = 0.25 * (1 + (len(legend) + 1) // 2) if listed and legend else 0
    ax = canvas(ax, 6.2 + side, max(5.6, 0.195 * len(listed) + 0.6) + below)
    areas = 8 + volumes / volumes.max() * (150 if np.ptp(volumes) == 0 else 900 if len(labels) <= 60 else 300)
    ax.scatter(
        points[ranked, 0],
        points[ranked, 1],
        areas[ranked],
        [colours[k] for k in ranked],
        alpha=0.75,
        edgecolors="white",
        linewidths=0.6,
    )
    ax.margins(0.14)
    ax.set_aspect("equal", "datalim")
    ax.set(xticks=[], yticks=[])
    ax.set_xlabel(short(titles[0], 60), **TEXT)
    ax.set_ylabel(short(titles[1], 60) if len(titles) > 1 else "", **TEXT)
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left"}
    if listed:
        key(ax, listed, labelspacing=0.35, **beside)
    if legend:
        under = {"loc": "upper left", "bbox_to_anchor": (0, -0.05), "ncols": 2, "alignment": "left"}
        key(ax, legend, **(under if listed else beside)).set_title(short(attribute, 40))
    place(
        ax,
        points,
        np.sqrt(areas) / 2,
        [(k, str(number) if numbered else short(labels[k])) for number, k in enumerate(named, 1)],
    )
    return ax


def _colours(states: Sequence[str] | None, volumes: Floats) -> tuple[list[str], list[tuple[str, str]]]:
    if states is None:
        return [BLUE] * len(volumes), []
    sizes: Counter[str] = Counter()
    for state, volume in zip(states, volumes, strict=True):
        sizes[state] += volume
    colour = dict(zip((state for state, _ in sizes.most_common()), PALETTE, strict=False))
    legend = [(short(state, 34), own) for state, own in colour.items()]
    others = [(f"{len(sizes) - len(colour):,} more", GREY)] * (len(sizes) > len(colour))
    return [colour.get(state, GREY) for state in states], legend + others


def shepard_plot(
    dissimilarities: Floats, distances: Floats, disparities: Floats, stress: float, ax: Axes | None = None
) -> Axes:
    ax = canvas(ax, 5.5, 3.8)
    order = np.lexsort((disparities, dissimilarities))
    shown = order[np.unique(np.linspace(0, len(order) - 1, _MOST_DOTS).astype(int))]
    few = len(shown) < 200
    ax.scatter(
        dissimilarities[shown], distances[shown], 18 if few else 6, BLUE, alpha=0.8 if few else 0.35, linewidths=0
    )
    ax.plot(dissimilarities[shown], disparities[shown], color=ORANGE, linewidth=2)
    ax.set_xlabel("Dissimilarity", **TEXT)
    ax.set_ylabel("Distance on the map", **TEXT)
    sample = f" ({len(shown):,} of {len(order):,} pairs)" if len(shown) < len(order) else ""
    ax.set_title(f"Stress {stress:.3f}{sample}", loc="left", **TEXT)
    return ax
