"""`compare_hierarchies`: which structure best predicts the switches of households it has not seen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError, check_count, check_fraction
from gaptree._kernels.folds import N_FOLDS
from gaptree._result import Result, result
from gaptree._structure.growth import tree_of
from gaptree._structure.order import order_of
from gaptree._structure.study import Settings, Study, check_matrix
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._switching.resampling import Entries, fold_weights, percentile_interval
from gaptree._tables.attributes import read_products
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet, facts, names
from gaptree._tables.labels import as_labels, check_distinct
from gaptree._typing import Floats, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BUILT_IN = ("fitted tree", "paper's order", "share alone")


@result
class HierarchyComparison(Result):
    """Held-out log loss, in nats per switch; lower is better.

    Attributes:
        labels: The hierarchies, the fitted tree first.
        log_loss: Each one's loss.
        difference: Its loss less the fitted tree's.
        intervals: Household-bootstrap intervals for the differences.
        confidence: Their level.
    """

    _title = "Hierarchies on held-out households"

    labels: tuple[str, ...]
    log_loss: Floats
    difference: Floats
    intervals: Floats
    confidence: float
    n_splits: int
    seed: int
    _data: tuple[Block, ...]

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        low, high = self.intervals[1:].T
        outcomes = {"better than": low > 0, "worse than": high < 0, "about as well as": (low <= 0) & (high >= 0)}
        rivals = np.array(self.labels[1:])
        said = [f"{outcome} {names(rivals[which].tolist())}" for outcome, which in outcomes.items() if which.any()]
        return f"On households it has not seen, the fitted tree predicts switches {', and '.join(said)}."

    def to_columns(self) -> dict[str, Any]:
        low, high = self.intervals.T
        return {
            "hierarchy": list(self.labels),
            "log_loss": self.log_loss,
            "difference": self.difference,
            "low": low,
            "high": high,
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """How much worse than the fitted tree each hierarchy predicts."""
        from gaptree._plots.bars import bar_plot

        title = "Extra loss beyond the fitted tree's, nats per switch"
        return bar_plot(self.labels[1:], self.difference[1:], title, "+.3f", self.intervals[1:], ax=ax)

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self.verdict, is_finding=True)
        yield Picture("Held-out loss", self.plot)
        formats = {"log_loss": ".4f", **dict.fromkeys(("difference", "low", "high"), "+.4f")}
        yield Sheet(f"Nats per switch, with {self.confidence:.0%} intervals", self.to_columns(), formats)
        yield from (*self._data, facts("Settings", {"n_splits": self.n_splits, "seed": self.seed}))


def compare_hierarchies(
    m: SwitchingMatrix,
    products: TableLike,
    hierarchies: Mapping[str, Sequence[str]] | None = None,
    *,
    product: str = "product",
    attributes: Sequence[str] | None = None,
    max_depth: int | None = 4,
    min_share: float = 0.02,
    n_splits: int = 4,
    confidence: float = 0.9,
    n_permutations: int = 999,
    seed: int = _limits.SEED,
    workers: int = 1,
) -> HierarchyComparison:
    """Cross-validate by household: the fitted tree, the paper's order, share alone and your own hierarchies.

    `hierarchies` is {name: attributes, top first}. The tree and the paper's order are chosen afresh in each of
    `n_splits` training sets. The other options are those of `partition`.
    """
    check_count("n_splits", n_splits, 2, N_FOLDS)
    check_fraction("confidence", confidence)
    if hierarchies is not None and not isinstance(hierarchies, Mapping):
        raise InputError("hierarchies must be {name: attributes}, such as {'ours': ['brand', 'size']}.")
    own = {str(name): as_labels(order) for name, order in (hierarchies or {}).items()}
    check_distinct([*_BUILT_IN, *own], "The hierarchies")
    table = read_products(products, product)
    described = table.attributes(check_matrix(m).labels, attributes)
    with_own = table.attributes(m.labels, attributes, [name for order in own.values() for name in order])
    settings = Settings("loyalty", 0.05, 0, n_permutations, seed)
    untested = replace(settings, n_permutations=0)

    losses, switches = np.zeros((len(_BUILT_IN) + len(own), N_FOLDS)), np.zeros(N_FOLDS)
    for split in range(n_splits):
        held = np.arange(N_FOLDS) % n_splits == split
        train, test = m._select(~held), m._select(held)
        if not len(test._counts.weights) or not len(train._counts.weights):
            raise InputError(f"There are too few households for {n_splits} splits; lower `n_splits`.")
        papers = order_of(Study(train, described, replace(untested, criterion="adjusted"), workers)).order[:max_depth]
        fixed = Study(train, with_own, untested, workers)
        trees = [tree_of(Study(train, described, settings, workers), described, (), max_depth, min_share)]
        trees += [tree_of(fixed, with_own, order, 0, 0) for order in (papers, (), *own.values())]
        entries = Entries.of(test)
        cell = entries.cells
        for row, tree in enumerate(trees):
            loss, weight = tree._losses(test)
            losses[row] += np.bincount(entries.folds, entries.weights * loss[cell], N_FOLDS)
        switches += np.bincount(entries.folds, entries.weights * (weight[cell] > 0), N_FOLDS)
    if not switches.any():
        raise InputError("The matrix has no switches between different products to predict.")
    draws = fold_weights(switches > 0, 2000, seed)
    log_loss = losses.sum(axis=1) / switches.sum()
    return HierarchyComparison(
        labels=(*_BUILT_IN, *own),
        log_loss=log_loss,
        difference=log_loss - log_loss[0],
        intervals=percentile_interval(draws @ (losses - losses[0]).T / (draws @ switches)[:, None], confidence),
        confidence=confidence,
        n_splits=n_splits,
        seed=seed,
        _data=tuple(m._data_blocks()),
    )
