"""The percentile plot, and concepts with their intervals."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gaptree._plots.labels import place
from gaptree._plots.style import BLUE, GREY, RED, TEXT, canvas, coloured, key, rows, short
from gaptree._typing import Floats

_MOST_ROWS = 60


def percentile_plot(
    labels: Sequence[str],
    scores: Floats,
    gaps: Mapping[int, str],
    n_best: int,
    are_breaks: bool,
    fit: float,
    ax: Axes | None = None,
) -> Axes:
    """`scores` are best first; `gaps` has a caption for the gap below each of some ranks."""
    ax, n = canvas(ax, 7.5, 4.6), len(scores)
    ranks, size = np.arange(n, 0, -1), 26 if n <= 100 else 8
    ax.plot([1, n], [scores[-1], scores[0]], color=GREY, linewidth=1)
    ax.scatter(ranks, scores, size, [BLUE if k < n_best else GREY for k in range(n)], zorder=3, rasterized=n > 2000)
    ax.margins(0.09, 0.1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xticks([tick for tick in ax.get_xticks() if 0 < tick <= n])
    ax.set_xlabel("Position, from the lowest score to the highest", **TEXT)
    ax.set_ylabel("Score", **TEXT)
    title = "The line is an even spread" + ("" if np.isnan(fit) else f" (R\u00b2 {fit:.2f})")
    ax.set_title(title + ("" if are_breaks else "; no gap is significant"), loc="left", **TEXT)
    points, captions = [*zip(ranks, scores, strict=True)], []
    for k, caption in list(gaps.items())[:6]:
        ax.plot(
            [ranks[k] - 0.5] * 2,
            scores[k : k + 2],
            color=RED if are_breaks else GREY,
            linewidth=2.5,
            solid_capstyle="butt",
        )
        captions.append((len(points), caption))
        points.append((ranks[k] - 0.5, scores[k : k + 2].mean()))
    taken = []
    if n_best:
        hurdle = scores[n_best - 1]
        ax.axhline(hurdle, color=BLUE, linewidth=1, linestyle="--")
        where = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points", "va": "top"}
        taken.append(ax.annotate(f"hurdle {hurdle:.3g}", (0.01, hurdle), (0, -3), **coloured(BLUE, TEXT | where)))
    named = [(k, short(labels[k], 28)) for k in range(min(max(n_best, 3), 8, n))]
    place(
        ax,
        np.array(points, dtype=float),
        np.full(len(points), 3.5),
        [*captions, *named],
        taken,
        bbox={"color": "white", "pad": 1},
    )
    return ax


def interval_plot(
    labels: Sequence[str],
    scores: Floats,
    intervals: Floats | None,
    marked: Sequence[bool] = (),
    breaks: Iterable[int] = (),
    marked_as: str = "leaders",
    ax: Axes | None = None,
) -> Axes:
    """Of a long list it shows the marked concepts and the best of the rest."""
    is_marked = np.array(marked, bool) if len(marked) else np.zeros(len(labels), bool)
    shown = np.sort(np.argsort(~is_marked, kind="stable")[:_MOST_ROWS])
    ax = rows(ax, [labels[k] for k in shown])
    colours = [BLUE if flag else GREY for flag in is_marked[shown]]
    if intervals is not None:
        ax.hlines(range(len(shown)), intervals[shown, 0], intervals[shown, 1], colors=colours, linewidth=1.5)
    ax.scatter(scores[shown], range(len(shown)), 24, colours, zorder=3)
    lines = [
        ax.axhline(np.searchsorted(shown, k, "right") - 0.5, color=RED, linewidth=1, linestyle="--")
        for k in breaks
        if k < shown[-1]
    ]
    entries = [(marked_as, BLUE)] * bool(is_marked.any()) + [("natural break", RED)] * bool(lines)
    if entries:
        key(ax, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    ax.set_xlabel(
        "Score" + (f" ({len(shown)} of {len(labels):,} concepts)" if len(shown) < len(labels) else ""), **TEXT
    )
    return ax
