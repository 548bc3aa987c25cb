"""`hendry_test`: a proposed partition against switching in proportion to share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError
from gaptree._result import Result, result
from gaptree._structure.study import check_matrix
from gaptree._structure.tree import Tree
from gaptree._switching.independence import quasi_independence, steady_timing, timing
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._switching.resampling import Entries, check_resampling, matrix_fold_weights, percentile_interval
from gaptree._tables.attributes import read_products
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet, facts, p_is
from gaptree._tables.labels import as_labels, label, positions
from gaptree._typing import Floats, Ints, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PARTITIONS = 200
_FIT_PRODUCTS = 30  # among smaller sellers, cells are too empty to show a lack of fit


@result
class HendryTest(Result):
    """Switches between different products, summed by partition (rows = from).

    Attributes:
        labels: The partitions.
        observed: The switches.
        expected: The switches in proportion to share, were there no partitions.
        index: Observed over expected.
        intervals: Household-bootstrap intervals for `index`.
        within_index: The same ratio for all switches that stay inside their partition.
        pvalue: For the hypothesis that no more stay inside than share would have it. Small means the partition is real.
        fit_pvalue: For Hendry's model, that switching follows share with one constant inside each partition and one
            between them. Small means that there is more structure than this partition.
    """

    _title = "A partition against switching in proportion to share"

    labels: tuple[str, ...]
    observed: Floats
    expected: Floats
    index: Floats
    intervals: Floats
    within_index: float
    pvalue: float | None
    fit_pvalue: float | None
    confidence: float
    seed: int
    _data: tuple[Block, ...]

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        said = (
            f"Switching stays inside these partitions {self.within_index:.2f} times as often as share alone would give"
        )
        if self.pvalue is None or self.fit_pvalue is None:
            return said + "."
        real = "the partition is real" if self.pvalue <= 0.05 else "that is no evidence for the partition"
        fits = (
            "does not follow share, so there is more structure" if self.fit_pvalue <= 0.05 else "is in line with share"
        )
        return f"{said}: {real} ({p_is(self.pvalue)}). Allowing for it, switching {fits} ({p_is(self.fit_pvalue)})."

    def to_columns(self) -> dict[str, Any]:
        low, high = self.intervals.reshape(-1, 2).T
        return {
            "from": [name for name in self.labels for _ in self.labels],
            "to": list(self.labels) * len(self.labels),
            **{name: getattr(self, name).ravel() for name in ("observed", "expected", "index")},
            "low": low,
            "high": high,
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The index between the 40 largest partitions."""
        from gaptree._plots.heat import index_map

        return index_map(self.index[:40, :40], self.labels[:40], ax=ax)

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self.verdict, is_finding=True)
        yield Picture("Observed over expected", self.plot)
        formats = {"observed": ",.0f", "expected": ",.0f", **dict.fromkeys(("index", "low", "high"), ".2f")}
        columns = self.to_columns()
        inside = {name: values[:: len(self.labels) + 1] for name, values in columns.items() if name != "to"}
        yield Sheet(f"Within each partition, with {self.confidence:.0%} intervals", inside, formats)
        yield Sheet("Within and between", columns, formats, shown=100, is_detail=len(self.labels) > 4)
        yield from (*self._data, facts("Settings", {"seed": self.seed}))


def hendry_test(
    m: SwitchingMatrix,
    partitions: TableLike | Tree,
    by: str | Sequence[str] | None = None,
    *,
    product: str = "product",
    confidence: float = 0.9,
    n_bootstrap: int = 499,
    seed: int = _limits.SEED,
) -> HendryTest:
    """Check a proposed partition against switching in proportion to share.

    Args:
        m: The switching matrix.
        partitions: The product table, with `by`; or {product: partition}; or a tree, for its leaves. A tree should
            come from other households than `m`, or the p-values flatter it.
        by: The attributes whose states are the partitions.
    """
    check_resampling(n_bootstrap, confidence, seed)
    groups, labels = _partitions(check_matrix(m), partitions, by, product)
    _limits.check_limit(len(labels), _MOST_PARTITIONS, "partitions", "Use fewer attributes.")
    counts, n = m._counts, len(m.labels)
    origins, destinations = counts.origins, counts.destinations
    is_switch = origins != destinations
    if not 1 < len(labels) < n or not is_switch.any():
        raise InputError("A test needs switches, at least two partitions, and a partition with more than one product.")
    leaving, arriving = timing(m._timeline) or steady_timing(n)
    top = np.argsort(-np.bincount(destinations, counts.weights * is_switch, n), kind="stable")[:_FIT_PRODUCTS]
    together, members = (
        leaving[top] @ arriving[top].T * (1 - np.eye(len(top))),
        groups == np.arange(len(labels))[:, None],
    )
    between = groups[origins] * len(labels) + groups[destinations]
    top_cells = m._dense(np.arange(1.0, len(origins) + 1), top).astype(int) - 1
    block = np.where(groups[top, None] == groups[top], groups[top] + 1, 0)

    def tables(weights: Floats, start: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Observed and expected by partition; then observed and Hendry's expected among the top products."""
        weights = weights * is_switch
        rows = np.bincount(origins, weights, n)
        pull = quasi_independence(rows, np.bincount(destinations, weights, n))[1][:, None] * arriving
        push = leaving * (rows / np.maximum((leaving * (pull.sum(axis=0) - pull)).sum(axis=1), 1e-100))[:, None]
        expected = (members @ push) @ (members @ pull).T - np.diag(members @ (push * pull).sum(axis=1))
        observed = np.bincount(between, weights, len(labels) ** 2)
        among_top = np.append(weights, 0)[top_cells]
        return (
            observed.reshape(expected.shape),
            np.maximum(expected, 0),
            among_top,
            _hendry(among_top, start, block),
        )

    observed, expected, among_top, fitted = tables(counts.weights, together)
    draws, indices, excesses, misfits = matrix_fold_weights(m, n_bootstrap, seed), [], [], []
    precision = np.divide(1, fitted, out=np.zeros(fitted.shape), where=fitted > 1e-6)
    for weights in Entries.of(m).reweighted(draws) if len(draws) else ():
        again = tables(weights, fitted)  # a replicate is close to the data, and empty wherever they are
        indices.append(_ratio(again[0], again[1]))
        excesses.append(np.trace(again[0] - again[1]))
        misfits.append(np.sum((again[2] - again[3] - (among_top - fitted)) ** 2 * precision))
    excess = np.trace(observed - expected)

    def pvalue(null: Floats, value: float) -> float | None:
        return float((1 + np.sum(null >= value - 1e-6)) / (1 + len(null))) if len(null) else None

    return HendryTest(
        labels=tuple(labels),
        observed=observed,
        expected=expected,
        index=_ratio(observed, expected),
        intervals=percentile_interval(np.reshape(indices, (-1, *observed.shape)), confidence),
        within_index=float(_ratio(np.trace(observed), np.trace(expected))),
        pvalue=pvalue(np.array(excesses) - excess, excess),
        fit_pvalue=pvalue(np.array(misfits), np.sum((among_top - fitted) ** 2 * precision)),
        confidence=confidence,
        seed=seed,
        _data=tuple(m._data_blocks()),
    )


def _ratio(observed: Floats, expected: Floats) -> Floats:
    return np.asarray(np.divide(observed, expected, out=np.full(np.shape(observed), np.nan), where=expected > 1e-9))


def _hendry(observed: Floats, start: Floats, block: Ints) -> Floats:
    """Proportional fitting to the rows, the columns and each block's total."""
    rows, columns, totals = observed.sum(axis=1), observed.sum(axis=0), np.bincount(block.ravel(), observed.ravel())
    fitted, ones = start, np.ones(len(start))
    for _ in range(200):
        previous = fitted
        fitted = fitted * (rows / (fitted @ ones + 1e-100))[:, None]
        fitted *= columns / (ones @ fitted + 1e-100)
        fitted *= (totals / (np.bincount(block.ravel(), fitted.ravel()) + 1e-100)).take(block)
        if np.abs(fitted - previous).max() <= 1e-4 * fitted.max():
            break
    return fitted


def _partitions(
    matrix: SwitchingMatrix, given: Any, by: str | Sequence[str] | None, product: str
) -> tuple[Ints, list[str]]:
    """Each product's partition, the largest first."""
    if isinstance(given, Tree):
        given = {name: " > ".join(path) for path, node in given.leaves.items() for name in node.labels} | dict.fromkeys(
            set(matrix.labels) - set(given.root.labels), "(not in the tree)"
        )
    if by is None:
        if not isinstance(given, Mapping) or any(np.ndim(value) for value in given.values()):
            raise InputError("Name the attributes that define the partitions with `by`.")
        given, by = {product: list(given), "partition": [label(value) for value in given.values()]}, "partition"
    attributes = read_products(given, product).attributes(matrix.labels, by).of(matrix.labels)
    groups, labels = attributes.groups([attributes.index(name) for name in as_labels(by)])
    ranked = [labels[k] for k in np.argsort(-np.bincount(groups, matrix._sales["purchases"]), kind="stable")]
    return positions(labels, ranked, "", "")[groups], ranked
