"""`cluster`: agglomerate products, cut the dendrogram, and read the attributes off the clusters."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree._errors import check_choice, check_count
from gaptree._result import Result, result
from gaptree._structure.dissimilarity import Dissimilarity, condensed, described
from gaptree._tables import blocks
from gaptree._tables.attributes import Attributes
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet
from gaptree._typing import Floats, Ints, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLUSTERS = 15  # and half the products: lower down, the largest jump is often just the merging of two twins
_TYPICAL = 0.7  # a state names a cluster if it has this share of its purchases


@result
class Clusters(Result):
    """Products grouped by how closely they compete.

    Attributes:
        labels: The products, or attribute groups.
        linkage: The merges, in SciPy's format.
        clusters: The members of each cluster, in the order in which the clusters formed.
        names: Each cluster's name, from the states that set it apart.
        attribute_order: The attributes, from the most constant inside clusters to the least; None without them.
        constancy: For each attribute, how much more often than chance two members share a state: 1 is always.
        method: The linkage method.
    """

    _title = "Clusters of competing products"

    labels: tuple[str, ...]
    linkage: Floats
    clusters: tuple[tuple[str, ...], ...]
    names: tuple[str, ...]
    attribute_order: tuple[str, ...] | None
    constancy: Mapping[str, float]
    method: str
    _membership: Ints
    _points: Dissimilarity

    @property
    def schedule(self) -> dict[str, list[Any]]:
        """The agglomeration schedule as SPSS prints it: a cluster goes by its first member, counted from 1."""
        n = len(self.labels)
        first, rows = list(range(n)), []
        for stage, (left, right, height, _) in enumerate(self.linkage.tolist(), 1):
            a, b = sorted((int(left), int(right)), key=first.__getitem__)
            first.append(first[a])
            rows.append([stage, first[a] + 1, first[b] + 1, height, max(a - n + 1, 0), max(b - n + 1, 0), 0])
            for merged in (a, b):
                if merged >= n:
                    rows[merged - n][-1] = stage
        columns = ("stage", "cluster_1", "cluster_2", "coefficient", "formed_1", "formed_2", "next_stage")
        return dict(zip(columns, map(list, zip(*rows, strict=True)), strict=True))

    def to_columns(self) -> dict[str, Any]:
        return {
            "product": list(self.labels),
            "cluster": self._membership + 1,
            "name": [self.names[k] for k in self._membership],
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The dendrogram, coloured by cluster. With many products, its twigs are folded."""
        from gaptree._plots.dendrogram import dendrogram_plot

        return dendrogram_plot(self.linkage, self.labels, self._membership, self._points._volumes, ax=ax)

    def _contents(self) -> dict[str, Any]:
        return {
            **super()._contents(),
            "schedule": self.schedule,
            "coverage": self._points.coverage,
            "reliability": self._points.reliability,
        }

    def _views(self) -> Iterator[Block]:
        yield Picture("Dendrogram", self.plot, f"{self.method.capitalize()} linkage. The dashed line is the cut.")
        volumes = self._points._volumes
        size_of = dict(zip(self.labels, volumes, strict=True))
        by_size = [sorted(members, key=lambda name: -size_of[name]) for members in self.clusters]
        summary = {
            "cluster": list(range(1, len(self.names) + 1)),
            "name": self.names,
            "share": np.bincount(self._membership, volumes) / volumes.sum() * self._points.coverage,
            "members": [blocks.names(members, 4 if max(map(len, members)) < 20 else 1) for members in by_size],
        }
        yield Sheet("Clusters", summary, {"cluster": "d", "share": ".0%"})
        formats = {**dict.fromkeys(self.schedule, "d"), "coefficient": ".3f"}
        yield Sheet("Agglomeration schedule", self.schedule, formats, is_detail=self._points.measure != "lift")
        yield Sheet("Cluster of each member", self.to_columns(), {"cluster": "d"}, shown=200, is_detail=True)

    def _blocks(self) -> Iterator[Block]:
        order = (
            f" The attributes most constant inside them are {' > '.join(self.attribute_order)}."
            if self.attribute_order
            else ""
        )
        yield Paragraph(
            f"The dendrogram is cut into {blocks.counted(len(self.clusters), 'cluster')}.{order}", is_finding=True
        )
        yield from (*self._views(), Paragraph(self._points._summary()))


def cluster(
    d: Any,
    products: TableLike | None = None,
    *,
    method: str = "average",
    n_clusters: int | None = None,
    product: str = "product",
    attributes: Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
) -> Clusters:
    """Cluster products hierarchically.

    Args:
        d: The result of `dissimilarity`, or a square array or table.
        products: The product table, to name the clusters and order the attributes.
        method: "average", "single", "complete", "weighted" or "ward".
        n_clusters: Where to cut; by default at the largest jump between merges, into at most 15 and at most
            half as many as there are products.
        product: The product table's column of codes.
        attributes: Its columns to use.
        by: Cluster the groups that these attributes define, rather than single products.
    """
    return clusters_of(*described(d, products, product, attributes, by), method, n_clusters)


def clusters_of(points: Dissimilarity, attributes: Attributes | None, method: str, n_clusters: int | None) -> Clusters:
    from scipy.cluster.hierarchy import linkage

    check_choice("method", method, ("average", "single", "complete", "weighted", "ward"))
    n = len(points.labels)
    merges: Floats = linkage(condensed(points.values), method)  # type: ignore[arg-type]
    if n_clusters is None:
        heights = merges[-min(_MOST_CLUSTERS, (n + 1) // 2) :, 2]
        # Profiles are centred, which pushes the last two clusters apart, so their jumps are taken as ratios.
        jumps = np.diff(np.log(np.maximum(heights, 0.2)) if points.measure == "profile" else heights)[::-1]
        n_clusters = 2 + int(jumps.argmax()) if n > 2 else 2
    check_count("n_clusters", n_clusters, 1, n)
    membership = _cut(merges, n_clusters)
    constancy = (
        {}
        if attributes is None
        else {
            name: _constancy(states, membership)
            for name, states in zip(attributes.names, attributes.codes, strict=True)
        }
    )
    order = tuple(sorted(constancy, key=lambda name: -round(constancy[name], 12)))
    members = [np.flatnonzero(membership == k) for k in range(n_clusters)]
    return Clusters(
        labels=points.labels,
        linkage=merges,
        clusters=tuple(tuple(points.labels[k] for k in rows) for rows in members),
        names=tuple(_name(rows, points, attributes, order) for rows in members),
        attribute_order=order or None,
        constancy=constancy,
        method=method,
        _membership=membership,
        _points=points,
    )


def _cut(merges: Floats, n_clusters: int) -> Ints:
    """Undo the last merges; a cut by height would give the wrong count where heights tie."""
    n = len(merges) + 1
    top = np.arange(2 * n - n_clusters)
    for stage in range(n - n_clusters - 1, -1, -1):
        top[merges[stage, :2].astype(int)] = top[n + stage]
    return np.unique(np.where(top[:n] >= n, top[:n], top[:n] + 2 * n), return_inverse=True)[1]


def _pairs(groups: Ints) -> float:
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes @ (sizes - 1) / 2)


def _constancy(states: Ints, membership: Ints) -> float:
    chance, together = _pairs(states) / _pairs(states * 0), _pairs(membership)
    if chance == 1 or not together:
        return 0.0
    return (_pairs(states.astype(np.int64) * len(states) + membership) / together - chance) / (1 - chance)


def _name(rows: Ints, points: Dissimilarity, attributes: Attributes | None, order: Sequence[str]) -> str:
    volumes, parts = points._volumes, []
    for name in order:
        assert attributes is not None
        attribute = attributes.index(name)
        states = attributes.codes[attribute]
        inside = np.bincount(states[rows], volumes[rows]) / volumes[rows].sum()
        typical = int(inside.argmax())
        overall = volumes[states == typical].sum() / volumes.sum()
        if inside[typical] >= _TYPICAL and inside[typical] - overall > 0.1:
            parts.append(f"{name} {attributes.states[attribute][typical]}")
    leader = points.labels[rows[volumes[rows].argmax()]]
    return ", ".join(parts[:3]) or (leader if len(rows) == 1 else f"mixed, led by {leader}")
