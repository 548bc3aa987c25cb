"""`safest_cuts`: rank a whole range by how much of each product's demand stays in its partition."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._decisions.diversion import Diversion, rates
from gaptree._decisions.reach import availability, check_tree
from gaptree._errors import InputError
from gaptree._kernels.pool import spans
from gaptree._result import Result, result
from gaptree._structure.tree import Tree
from gaptree._switching.resampling import check_resampling, matrix_fold_weights, percentile_interval
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet, facts, names
from gaptree._tables.labels import positions
from gaptree._typing import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@result
class Cuts(Result):
    """The range, safest cut first. Each figure is for dropping that product alone.

    Attributes:
        labels: The products.
        stays: The share of each one's demand that would stay in its own partition of the tree.
        intervals: Household-bootstrap intervals for `stays`.
        shares: Each one's share of all purchases.
        partitions: Each one's partition.
        substitutes: The product that would gain most.
    """

    _title = "The safest products to cut"

    labels: tuple[str, ...]
    stays: Floats
    intervals: Floats
    shares: Floats
    partitions: tuple[str, ...]
    substitutes: tuple[str, ...]
    confidence: float
    seed: int
    notes: tuple[str, ...]
    _data: tuple[Block, ...]

    def to_columns(self) -> dict[str, Any]:
        low, high = self.intervals.T
        figures = {"stays": self.stays, "low": low, "high": high, "share": self.shares}
        return {
            "product": list(self.labels),
            **figures,
            "substitute": list(self.substitutes),
            "partition": list(self.partitions),
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The 25 safest cuts."""
        from gaptree._plots.bars import bar_plot

        return bar_plot(
            self.labels[:25],
            self.stays[:25],
            "Demand that stays in the product's partition",
            ".0%",
            self.intervals[:25],
            ax=ax,
        )

    def _blocks(self) -> Iterator[Block]:
        top = [f"{name} ({stays:.0%})" for name, stays in zip(self.labels[:3], self.stays, strict=False)]
        yield Paragraph(
            f"The safest cuts, by the share of their demand that stays in their partition, are {names(top)}.",
            is_finding=True,
        )
        yield Picture("The safest cuts", self.plot)
        formats = {"stays": ".0%", "low": ".0%", "high": ".0%", "share": ".2%"}
        yield Sheet(f"The range, with {self.confidence:.0%} intervals", self.to_columns(), formats, shown=25)
        yield Paragraph(
            " ".join(
                ["Each figure is for cutting that product alone; delist several to see them together.", *self.notes]
            )
        )
        yield from (*self._data, facts("Settings", {"seed": self.seed}))


def safest_cuts(
    t: Tree,
    *,
    recent: object = "auto",
    scope: Mapping[str, object] | None = None,
    active: Iterable[object] | None = None,
    confidence: float = 0.9,
    n_bootstrap: int = 200,
    seed: int = _limits.SEED,
) -> Cuts:
    """Rank the products in scope by how much of their demand stays in their partition. Options are `delist`'s."""
    check_resampling(n_bootstrap, confidence, seed)
    matrix = check_tree(t)._matrix
    pull, notes = availability(t, recent, scope, active)
    ranked, n = np.flatnonzero(pull), len(pull)
    _limits.check_limit(len(ranked), 4 * _limits.DENSE_PRODUCTS, "products to rank", "Narrow the `scope`.")
    if len(ranked) < 2:
        raise InputError("There must be at least two products in scope to rank.")
    home, titles = np.full(n, -1), [" > ".join(path) or "(all)" for path in t.leaves]
    for leaf, node in enumerate(t.leaves.values()):
        home[positions(node.labels, matrix.labels, "", "")] = leaf
    if len(titles) == 1:
        notes.append("The tree has no structure, so all demand stays in its one partition; small sellers come first.")

    # A flow is rate x (firmness + switches). The two terms are summed apart, inside and outside the partition,
    # so that a replicate costs only the non-empty cells.
    model, counts = Diversion.of(t), matrix._counts
    ends = [(counts.origins, counts.destinations), (counts.destinations, counts.origins)]
    sums, squares, cell_rates, best = (
        np.zeros((2, n)),
        np.zeros((2, n)),
        np.zeros((2, len(counts.weights))),
        np.zeros(n, int),
    )
    for start, stop in spans(n, max(500_000 // n, 1)):
        rows = np.arange(start, stop)
        rate = rates(model.prior(rows), model.evidence.sizes[rows], model.firmness) * pull
        best[rows] = np.argmax(rate * (model.firmness + model.evidence.traded[rows].toarray()), axis=1)
        for side, part in enumerate((rate * (home[rows, None] != home), rate * (home[rows, None] == home))):
            sums[side, rows], squares[side, rows] = part.sum(axis=1), (part**2).sum(axis=1)
        for direction, (own, other) in enumerate(ends):
            here = (own >= start) & (own < stop)
            cell_rates[direction, here] = rate[own[here] - start, other[here]] * matrix._scale / 2
    slots = (home[ends[0][0]] == home[ends[0][1]]) * n + np.array(ends[0])

    def stays(unseen: Floats, capped: Floats) -> Floats:
        flows = unseen + np.bincount(slots.ravel(), (cell_rates * capped).ravel(), 2 * n).reshape(2, n)
        share: Floats = flows[1] / np.maximum(flows.sum(axis=0), 1e-300)
        return share[ranked]

    rng, scale = np.random.default_rng(seed), squares / np.maximum(sums, 1e-300)
    shape = model.firmness * sums / np.maximum(scale, 1e-300)
    draws = matrix_fold_weights(matrix, n_bootstrap, seed)
    replicates = [stays(rng.gamma(shape, scale), capped) for capped in model.resampled_cells(draws)]
    estimates, purchases = stays(model.firmness * sums, counts.capped), matrix._sales["purchases"]
    order = np.lexsort((purchases[ranked], -estimates.round(12)))
    return Cuts(
        labels=tuple(matrix.labels[k] for k in ranked[order]),
        stays=estimates[order],
        intervals=percentile_interval(np.reshape(replicates, (-1, len(ranked))), confidence)[order],
        shares=purchases[ranked[order]] / purchases.sum(),
        partitions=tuple(titles[k] for k in home[ranked[order]]),
        substitutes=tuple(matrix.labels[k] for k in best[ranked[order]]),
        confidence=confidence,
        seed=seed,
        notes=tuple(notes),
        _data=tuple(matrix._data_blocks()),
    )
