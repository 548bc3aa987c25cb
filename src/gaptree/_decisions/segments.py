"""`segment_trees`: one tree for each region, shopper group, period or category, and whether they really differ."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._decisions.segmenting import Segmenting, segmenting
from gaptree._errors import InputError
from gaptree._kernels.folds import N_FOLDS
from gaptree._kernels.pool import in_order
from gaptree._result import Result, result
from gaptree._structure.growth import tree_of
from gaptree._structure.model import LoyaltyModel
from gaptree._structure.study import Settings, Study, check_matrix
from gaptree._structure.tree import Tree, switches_of
from gaptree._switching.audit import describe
from gaptree._switching.coding import DealtLog, deal_log, open_log
from gaptree._switching.counting import count_log
from gaptree._switching.log import log_options
from gaptree._switching.resampling import fold_weights, percentile_interval
from gaptree._tables.attributes import read_products
from gaptree._tables.blocks import Block, Heading, Paragraph, Picture, Sheet, counted, facts, names, p_is
from gaptree._tables.labels import as_labels
from gaptree._typing import Floats, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MIN_HOUSEHOLDS = 30
_REPLICATES = 999


@result
class Segments(Result):
    """One tree for each segment.

    Attributes:
        by: What the segments are values of.
        trees: {segment: tree}. A thin segment has the overall tree, unless the segments are categories.
        thin: The segments with too few households or switches for a tree of their own.
        skipped: {category: why it has no tree}.
        overall: The tree of the whole log; None for categories.
        pvalue: For the hypothesis that loyalty to every attribute is the same in every segment; None for categories,
            or with fewer than two segments to compare.
        differ: Whether that is rejected.
        loyalty: Columns of each segment's loyalty to each attribute, with 90% intervals and family-wise p-values
            for its difference from the other segments.
    """

    _title = "Trees by segment"

    by: str
    trees: Mapping[str, Tree]
    thin: tuple[str, ...]
    skipped: Mapping[str, str]
    overall: Tree | None
    pvalue: float | None
    differ: bool | None
    loyalty: Mapping[str, Any]
    audit: Mapping[str, int]
    _sizes: Mapping[str, tuple[int, float]]  # households and switches
    _settings: Settings

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        tops: dict[str, list[str]] = {}
        for name, tree in self.trees.items():
            if tree is not self.overall:
                tops.setdefault(tree.root.attribute or "nothing", []).append(name)
        ranked = sorted(tops.items(), key=lambda item: -len(item[1]))
        firsts = "; ".join(f"{top} in {names(which, 3)}" for top, which in ranked[:4])
        said = [f"Shoppers hold first to {firsts}."] if tops else []
        if self.pvalue is not None and self.differ:
            k = int(np.argmin(self.loyalty["pvalue"]))
            where = f"{self.loyalty['attribute'][k]} in {self.loyalty['segment'][k]}"
            said.insert(0, f"Loyalty really differs by {self.by} ({p_is(self.pvalue)}), most clearly to {where}.")
        elif self.pvalue is not None:
            said.insert(
                0, f"Loyalty does not differ by {self.by} more than chance ({p_is(self.pvalue)}): one tree serves."
            )
        if self.thin:
            serves = ", so the overall tree stands in" if self.overall else ""
            said.append(f"There is little data for {names(self.thin, 4)}{serves}.")
        return " ".join(said)

    def to_columns(self) -> dict[str, Any]:
        roots = [tree.root for tree in self.trees.values()]
        return {
            "segment": list(self.trees),
            "households": [self._sizes[name][0] for name in self.trees],
            "switches": [self._sizes[name][1] for name in self.trees],
            "first_split": [root.attribute for root in roots],
            **{
                name: np.array([getattr(root, name) for root in roots], dtype=float) for name in ("pvalue", "stability")
            },
            "thin": [name in self.thin for name in self.trees],
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each segment's loyalty to each attribute, for up to 40 segments."""
        from gaptree._plots.heat import share_map

        own = {name: tree.root.loyalty for name, tree in self.trees.items() if tree is not self.overall}
        own = dict(list(own.items())[:40]) or {"overall": next(iter(self.trees.values())).root.loyalty}
        attributes = list(dict.fromkeys(name for loyalty in own.values() for name in loyalty))[:15]
        values = np.array([[loyalty.get(name, np.nan) for name in attributes] for loyalty in own.values()])
        return share_map(values, list(own), attributes, "Switchers who hold to the attribute, beyond chance", ax=ax)

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self.verdict, is_finding=True)
        yield Picture("Loyalty by segment", self.plot)
        formats = {"households": ",d", "switches": ",.0f", "pvalue": "p", "stability": ".0%"}
        yield Sheet("Segments", self.to_columns(), formats, shown=60)
        formats |= dict.fromkeys(("loyalty", "low", "high"), ".0%")
        yield Sheet("Loyalty, with 90% intervals", self.loyalty, formats, is_detail=not self.differ)
        own = [(name, tree) for name, tree in self.trees.items() if tree is not self.overall]
        yield Heading(f"The trees of {counted(len(own), 'segment')}")
        yield from (
            tree.root._outline(name) for name, tree in [*([("Overall", self.overall)] if self.overall else []), *own]
        )
        yield from (Paragraph(f"{name} has no tree. {reason}") for name, reason in self.skipped.items())
        yield from (Paragraph(describe(self.audit)), facts("Settings", vars(self._settings)))


def segment_trees(
    purchases: TableLike,
    products: TableLike,
    by: str | None = None,
    *,
    households: TableLike | None = None,
    periods: Sequence[object] | None = None,
    min_switches: float = 200,
    product: str = "product",
    attributes: Sequence[str] | None = None,
    where: Mapping[str, object] | None = None,
    order: Sequence[str] = (),
    criterion: str = "loyalty",
    max_depth: int | None = 4,
    min_share: float = 0.02,
    alpha: float = 0.05,
    n_bootstrap: int = 200,
    n_permutations: int = 999,
    seed: int = _limits.SEED,
    workers: int = 1,
    **counting: Any,
) -> Segments:
    """Grow one tree for each segment, and test whether the segments differ. Pairs form within a segment.

    Other options are those of `count_switches` and `partition`.

    Args:
        by: A column of the `households` table, of the product table or of the log, looked for in that order.
            A column of the product table gives every category of a store its own tree.
        households: A table with one row for each household.
        periods: In place of `by`: the dates or times at which a new period starts.
        min_switches: A segment with fewer switches, or fewer than 30 households, is thin.
    """
    settings, pinned = Settings(criterion, alpha, n_bootstrap, n_permutations, seed), as_labels(order)
    table = read_products(products, product)
    options = log_options(counting, product, table, where)
    source = open_log(purchases, options, workers)
    plan: Segmenting = segmenting(source, table, households, by, periods, options)
    logs = deal_log(source, options, workers, plan.grouping, plan.columns)
    audit = dict(next(iter(logs.values())).audit)
    overall, shared = None, None
    if not plan.is_category:
        whole = check_matrix(count_log(deal_log(source, options, workers)[""], options, workers))
        shared = table.attributes(whole.labels, attributes, pinned)
        overall = tree_of(Study(whole, shared, settings, workers), shared, pinned, max_depth, min_share)
    else:  # so that a wrong name is an error, and not a reason to skip every category
        table.attributes(list({name for log in logs.values() for name in log.labels}), attributes, pinned)

    def grow(log: DealtLog) -> tuple[tuple[int, float], Tree | str]:
        matrix = count_log(log, options, 1)
        size = matrix.n_households or 0, float(switches_of(matrix).weights.sum())
        if overall and is_thin(size):
            return size, overall
        try:
            described = shared or table.attributes(check_matrix(matrix).labels, attributes, pinned)
        except InputError as error:
            return size, str(error)
        return size, tree_of(Study(matrix, described, settings, 1), described, pinned, max_depth, min_share)

    def is_thin(size: tuple[int, float]) -> bool:
        return size[0] < _MIN_HOUSEHOLDS or size[1] < max(min_switches, 1)

    grown = dict(zip(logs, in_order(grow, list(logs.values()), workers), strict=True))
    trees = {name: tree for name, (_, tree) in grown.items() if isinstance(tree, Tree)}
    if not trees:
        raise InputError(f"No value of {plan.title!r} has a tree. {next(iter(grown.values()))[1]}")
    compared = {name: tree for name, tree in trees.items() if overall and tree is not overall}
    loyalty = _compare(compared, settings, workers) if len(compared) > 1 else {}
    pvalue = float(loyalty["pvalue"].min()) if loyalty else None
    audit["outsized_household"] = sum(
        tree._matrix.audit["outsized_household"] for tree in ([overall] if overall else trees.values())
    )
    return Segments(
        by=plan.title,
        trees=trees,
        thin=tuple(name for name in trees if is_thin(grown[name][0])),
        skipped={name: reason for name, (_, reason) in grown.items() if isinstance(reason, str)},
        overall=overall,
        pvalue=pvalue,
        differ=None if pvalue is None else pvalue <= alpha,
        loyalty=loyalty,
        audit=audit,
        _sizes={name: size for name, (size, _) in grown.items()},
        _settings=settings,
    )


def _compare(trees: Mapping[str, Tree], settings: Settings, workers: int) -> dict[str, Any]:
    """Each loyalty against the other segments', adjusted by the largest standardised difference.

    A household is in the same fold in every segment, so shared fold weights allow for households that span them.
    """
    draws = fold_weights(np.ones(N_FOLDS, bool), _REPLICATES, settings.seed)
    attributes = next(iter(trees.values()))._attributes.names
    fits = []
    for tree in trees.values():
        study = Study(tree._matrix, tree._attributes, settings, workers)
        study.fold_weights = draws
        model = LoyaltyModel(study, study.flows.switches, np.arange(len(attributes)))
        with study.crew:
            fits.append(np.vstack([model.fit.loyalty, model.resampled().loyalty]))
    loyalty = np.stack(fits, axis=1)  # the data, then the replicates x segments x attributes
    sizes = np.array([switches_of(tree._matrix).weights.sum() for tree in trees.values()])
    differences: Floats = loyalty - np.average(loyalty, axis=1, weights=sizes)[:, None]
    spread = np.maximum(differences[1:].std(axis=0), 1e-3)
    largest = (np.abs(differences[1:] - differences[0]) / spread).max(axis=(1, 2))
    observed = (np.abs(differences[0]) / spread).ravel()
    low, high = percentile_interval(loyalty[1:], 0.9).reshape(-1, 2).T
    return {
        "segment": [name for name in trees for _ in attributes],
        "attribute": list(attributes) * len(trees),
        "loyalty": loyalty[0].ravel(),
        "low": low,
        "high": high,
        "pvalue": (1 + (largest[:, None] >= observed).sum(axis=0)) / (_REPLICATES + 1),
    }
