"""A dendrogram with its cut."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from gaptree._plots.style import GREY, PALETTE, TEXT, rows, short
from gaptree._typing import Floats, Ints

_MOST_ROWS = 40


def dendrogram_plot(
    merges: Floats, labels: Sequence[str], clusters: Ints, volumes: Floats, ax: Axes | None = None
) -> Axes:
    """Only the last merges are drawn; a folded twig goes by its best seller."""
    n = len(labels)
    first = max(n - _MOST_ROWS, 0)
    leader, cluster = list(range(n)), clusters.tolist()
    for left, right in merges[:, :2].astype(int):
        leader.append(max(leader[left], leader[right], key=volumes.__getitem__))
        cluster.append(cluster[left] if cluster[left] == cluster[right] else -1)
    twigs, pending = [], [2 * n - 2]
    while pending:
        node = pending.pop()
        if node >= n + first:
            pending += merges[node - n, 1::-1].astype(int).tolist()
        else:
            twigs.append(node)
    names = [labels[k] if k < n else f"{short(labels[leader[k]], 36)} + {merges[k - n, 3] - 1:,.0f}" for k in twigs]
    ax = rows(ax, names)
    at = {node: (0.0, float(row)) for row, node in enumerate(twigs)}
    for stage in range(first, n - 1):
        ends, height = merges[stage, :2].astype(int), merges[stage, 2]
        at[n + stage] = height, (at[ends[0]][1] + at[ends[1]][1]) / 2
        for end in ends:
            colour = PALETTE[cluster[end] % (len(PALETTE) - 1)] if cluster[end] >= 0 else GREY
            ax.plot(
                [at[end][0], height, height], [at[end][1], at[end][1], at[n + stage][1]], color=colour, linewidth=1.4
            )
    made = n - int(clusters.max()) - 1
    if 0 < made < n - 1:
        ax.axvline(float(np.mean(merges[made - 1 : made + 1, 2])), color=GREY, linewidth=1, linestyle="--")
    ax.grid(False)
    ax.set_xlim(left=0)
    ax.set_xlabel("Dissimilarity", **TEXT)
    return ax
