"""`market_structure`: the paper's three methods side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError, check_choice, listing
from gaptree._result import Result, result
from gaptree._structure.clusters import Clusters, clusters_of
from gaptree._structure.dissimilarity import READABLE, Dissimilarity, grouped, of_largest
from gaptree._structure.growth import tree_of
from gaptree._structure.maps import PerceptualMap, map_of
from gaptree._structure.order import AttributeOrder, order_of
from gaptree._structure.study import Settings, Study, check_matrix
from gaptree._structure.tree import Tree
from gaptree._switching.log import count_switches, log_options
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._tables.attributes import Attributes, ProductTable, read_products
from gaptree._tables.blocks import Block, Heading, Paragraph, Sheet, facts, names
from gaptree._tables.labels import as_labels
from gaptree._typing import TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MANY = 40  # products that a dendrogram or map can show one by one
_DEFAULTS = {
    "criterion": "loyalty",
    "measure": "profile",
    "level": "ordinal",
    "loss": "stress",
    "n_bootstrap": 200,
    "n_permutations": 999,
}
_PAPER = {
    "criterion": "adjusted",
    "measure": "lift",
    "level": "ratio",
    "loss": "sstress",
    "n_bootstrap": 0,
    "n_permutations": 0,
}


@result
class MarketStructure(Result):
    """A market seen by entropy, by clustering and by scaling.

    Attributes:
        order: One order of the attributes.
        tree: The decision tree.
        clusters: The clusters; None with fewer than three products.
        map: The map; None likewise.
        by: The attributes whose groups were clustered and mapped; empty if single products were.
        matrix: The switching matrix. `to_dict` gives only its summary.
    """

    _title = "How the market is structured"

    order: AttributeOrder
    tree: Tree
    clusters: Clusters | None
    map: PerceptualMap | None
    by: tuple[str, ...]
    matrix: SwitchingMatrix

    @property
    def top_attributes(self) -> dict[str, str | None]:
        """What each method puts first."""
        by_clusters = self.clusters.attribute_order if self.clusters else None
        return {
            "entropy": self.order.order[0],
            "clustering": by_clusters[0]
            if by_clusters and self.clusters and self.clusters.constancy[by_clusters[0]] > 0
            else None,
            "scaling": self.map.axis_attributes[0] if self.map else None,
        }

    @property
    def agreement(self) -> str:
        """Where the three methods agree, in plain words."""
        methods: dict[str | None, list[str]] = {}
        for method, top in self.top_attributes.items():
            methods.setdefault(top, []).append(method)
        if len(methods) == 1:
            return f"All three methods put {self.order.order[0]} first."
        said = [
            f"{names(which)} put{'s' * (len(which) == 1)} {top or 'no attribute'} first"
            for top, which in methods.items()
        ]
        return f"The methods differ: {'; '.join(said)}."

    def to_columns(self) -> dict[str, Any]:
        order, constancy = self.order.order, self.clusters.constancy if self.clusters else {}
        fits = self.map.axis_fit if self.map else {}
        return {
            "attribute": list(order),
            "entropy_rank": list(range(1, len(order) + 1)),
            "cluster_constancy": [constancy.get(name, np.nan) for name in order],
            "first_axis_fit": [fits[name][0] if name in fits else np.nan for name in order],
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The decision tree. The parts have plots of their own."""
        return self.tree.plot(ax)

    def _contents(self) -> dict[str, Any]:
        summary = {"matrix": self.matrix._summary(), "top_attributes": self.top_attributes, "agreement": self.agreement}
        return {"verdict": self.tree.verdict, **super()._contents(), **summary}

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self.tree.verdict, is_finding=True)
        yield from self.tree._views()
        yield Heading("The three methods side by side")
        yield Paragraph(self.agreement)
        titles = ("attribute", "rank by entropy", "constant inside clusters", "explains the first axis")
        columns = dict(zip(titles, self.to_columns().values(), strict=True))
        yield Sheet("Attributes", columns, dict(zip(titles[1:], ("d", ".0%", ".0%"), strict=True)))
        yield from self.order._sheets()
        settings = {**asdict(self.tree._settings), **self.tree._limits}
        if self.clusters:
            grouping = f"Clusters and map show groups of products by {' / '.join(self.by)}. " if self.by else ""
            yield Paragraph(grouping + self.clusters._points._summary())
            yield from self.clusters._views()
            settings |= {"measure": self.clusters._points.measure, "linkage": self.clusters.method}
        if self.map:
            yield from (Paragraph(self.map._summary()), *self.map._views())
            settings |= {"level": self.map.level, "loss": self.map.loss}
        yield from (Heading("The data"), *self.tree._basis(), facts("Settings", settings))


def as_matrix(
    purchases: Any,
    table: ProductTable,
    product: str,
    where: Mapping[str, object] | None,
    workers: int,
    counting: dict[str, Any],
) -> SwitchingMatrix:
    """A matrix as it is, or a log counted with `counting`, among the products that match `where`."""
    if isinstance(purchases, SwitchingMatrix):
        if counting or where:
            raise InputError(
                f"{listing([*counting, *['where'] * bool(where)])} can only apply to a log, not to a matrix."
            )
        return check_matrix(purchases)
    options = log_options(counting, product, table, where)
    return check_matrix(count_switches(purchases, **options, workers=workers))


def market_structure(
    purchases_or_matrix: Any,
    products: TableLike,
    *,
    product: str = "product",
    attributes: Sequence[str] | None = None,
    where: Mapping[str, object] | None = None,
    order: Sequence[str] = (),
    by: str | Sequence[str] | None = None,
    paper: bool = False,
    criterion: str | None = None,
    measure: str | None = None,
    level: str | None = None,
    loss: str | None = None,
    ties: str = "primary",
    dims: int = 2,
    method: str = "average",
    n_clusters: int | None = None,
    max_depth: int | None = 4,
    min_share: float = 0.02,
    alpha: float = 0.05,
    n_bootstrap: int | None = None,
    n_permutations: int | None = None,
    seed: int = _limits.SEED,
    workers: int = 1,
    **counting: Any,
) -> MarketStructure:
    """Order, tree, clusters and map in one call, and where they agree.

    Options are those of `count_switches`, `partition`, `dissimilarity`, `cluster` and `perceptual_map`, where None
    is that function's default, and:

    Args:
        where: {column: value or values} of the product table, to analyse one category of a larger log.
        by: Cluster and map the groups that these attributes define. With more than 40 products the top attributes
            are used; `by=()` keeps single products.
        paper: Use all the paper's settings: adjusted entropy, lift, a ratio-level S-stress map, no resampling.

    >>> from gaptree.datasets import paper_example
    >>> market_structure(*paper_example(), paper=True).agreement
    'All three methods put brand first.'
    """
    given = locals()
    chosen: dict[str, Any] = {
        name: default if given[name] is None else given[name]
        for name, default in (_PAPER if paper else _DEFAULTS).items()
    }
    check_choice("measure", chosen["measure"], ("profile", "lift"))
    settings = Settings(chosen["criterion"], alpha, chosen["n_bootstrap"], chosen["n_permutations"], seed)
    table, pinned, grouping = read_products(products, product), as_labels(order), [] if by is None else as_labels(by)
    matrix = as_matrix(purchases_or_matrix, table, product, where, workers, counting)
    described = table.attributes(matrix.labels, attributes, [*pinned, *grouping])
    study = Study(matrix, described, settings, workers)
    ranking, tree = order_of(study), tree_of(study, described, pinned, max_depth, min_share)

    groups = _readable_groups(study, ranking.order) if by is None else [described.index(name) for name in grouping]
    clusters = picture = None
    if np.count_nonzero(np.bincount(np.append(matrix._counts.origins, matrix._counts.destinations))) >= 3:
        points, traits = _points(matrix, described, groups, chosen["measure"], READABLE if by is None else None)
        clusters = clusters_of(points, traits, method, n_clusters)
        if len(points.labels) >= 3 and np.triu(points.values, 1).any():
            picture = map_of(points, traits, dims, chosen["level"], chosen["loss"], ties)
    by = tuple(described.names[k] for k in groups)
    return MarketStructure(order=ranking, tree=tree, clusters=clusters, map=picture, by=by, matrix=matrix)


def _points(
    matrix: SwitchingMatrix, described: Attributes, groups: Sequence[int], measure: str, most: int | None
) -> tuple[Dissimilarity, Attributes]:
    if groups:
        return grouped(matrix, described, groups, measure, most)
    points = of_largest(matrix, measure, None, None if most is None else _MANY)
    return points, described.of(points.labels)


def _readable_groups(study: Study, order: Sequence[str]) -> list[int]:
    """As many of the top attributes as still let a readable number of groups cover most of the market."""
    if len(study.flows.products) <= _MANY:
        return []
    purchases, chosen = study.matrix._sales["purchases"], list[int]()
    n_groups = 1
    for name in order:
        trial = [*chosen, study.attributes.index(name)]
        sizes = np.sort(np.bincount(study.attributes.groups(trial)[0], purchases))
        if len(chosen) >= 2 and n_groups >= 8 and sizes[-READABLE:].sum() < 0.7 * sizes.sum():
            break
        if len(sizes) > n_groups:
            chosen, n_groups = trial, len(sizes)
    return chosen if n_groups >= 5 else []
