"""`duplication`: who buys what else, for logs with no usable order."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._decisions.households import Panel
from gaptree._errors import InputError, check_count
from gaptree._kernels.folds import N_FOLDS
from gaptree._result import Result, result
from gaptree._switching.audit import describe
from gaptree._switching.resampling import bootstrap_sums, check_resampling, percentile_interval
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet, facts
from gaptree._typing import Floats, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@result
class Duplication(Result):
    """The duplication-of-purchase table.

    Attributes:
        labels: The products or states, by falling penetration.
        penetration: The share of the category's households that bought each.
        duplication: The share of each row's buyers who also bought the column; NaN on the diagonal.
        intervals: Household-bootstrap intervals for `duplication`.
        coefficient: Mean duplication over mean penetration.
        index: Duplication over coefficient x penetration: above 1, two share more buyers than size explains.
    """

    _title = "Duplication of purchase"

    labels: tuple[str, ...]
    penetration: Floats
    duplication: Floats
    intervals: Floats
    coefficient: float
    index: Floats
    confidence: float
    seed: int
    audit: Mapping[str, int]
    notes: tuple[str, ...]

    def to_columns(self) -> dict[str, Any]:
        rows, columns = np.nonzero(~np.eye(len(self.labels), dtype=bool))
        low, high = self.intervals[rows, columns].T
        return {
            "buyers_of": [self.labels[k] for k in rows],
            "also_bought": [self.labels[k] for k in columns],
            "duplication": self.duplication[rows, columns],
            "low": low,
            "high": high,
            "expected": self.coefficient * self.penetration[columns],
            "index": self.index[rows, columns],
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The index between the 40 most bought."""
        from gaptree._plots.heat import index_map

        return index_map(self.index[:40, :40], self.labels[:40], axes=("Buyers of", "Also bought"), ax=ax)

    def _blocks(self) -> Iterator[Block]:
        said = f"A product's buyers are {self.coefficient:.2f} times as likely as the average household to buy another."
        surplus = np.nan_to_num((self.duplication - self.coefficient * self.penetration) * self.penetration[:, None])
        row, column = np.unravel_index(surplus.argmax(), surplus.shape)
        if surplus.max() > 0:
            pair = f"{self.labels[row]} and {self.labels[column]}"
            said += f" {pair} share most buyers beyond that (index {self.index[row, column]:.2f})."
        yield Paragraph(said, is_finding=True)
        yield Picture("Shared buyers, over what size alone would give", self.plot)
        also = {f"{k + 1}": self.duplication[:, k] for k in range(min(len(self.labels), 10))}
        table = {
            "#": list(range(1, len(self.labels) + 1)),
            "buyers of": self.labels,
            "penetration": self.penetration,
            **also,
        }
        yield Sheet(
            "The share of each row's buyers who also bought each #",
            table,
            {"#": "d", **dict.fromkeys(["penetration", *also], ".0%")},
            shown=10,
        )
        formats = {**dict.fromkeys(("duplication", "low", "high", "expected"), ".1%"), "index": ".2f"}
        yield Sheet(f"Every pair, with {self.confidence:.0%} intervals", self.to_columns(), formats, is_detail=True)
        yield from (Paragraph(" ".join([*self.notes, describe(self.audit)])), facts("Settings", {"seed": self.seed}))


def duplication(
    purchases: TableLike,
    products: TableLike | None = None,
    *,
    by: str | Sequence[str] | None = None,
    top: int = 30,
    product: str = "product",
    where: Mapping[str, object] | None = None,
    confidence: float = 0.9,
    n_bootstrap: int = 500,
    seed: int = _limits.SEED,
    workers: int = 1,
    **reading: Any,
) -> Duplication:
    """The share of each product's buyers who also bought each other one. It needs no time column.

    Args:
        purchases: The log. Options such as `household` and `quantity` are those of `count_switches`.
        products: The product table, for `by` or `where`.
        by: Tabulate the states of these attributes rather than products.
        top: How many of the most bought to tabulate, up to 200.
    """
    check_resampling(n_bootstrap, confidence, seed)
    check_count("top", top, 2, 200)
    panel = Panel(purchases, products, product, where, reading, workers, needs_time=False)
    groups, labels = panel.groups(by)
    buyers, households, holdings = np.zeros(len(labels)), 0.0, {}
    for lines in panel.folds():
        keys = np.sort(lines.households.astype(np.int64) * len(labels) + groups[lines.products])
        household, group = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(labels))  # np.unique hashes, slowly
        weights = lines.detail("weight")[np.unique(lines.households, return_index=True)[1]]
        buyers, households = buyers + np.bincount(group, weights[household], len(labels)), households + weights.sum()
        holdings[lines.fold] = household.astype(np.int32), group.astype(np.int32), weights
    ranked = np.argsort(-buyers, kind="stable")[: min(top, np.count_nonzero(buyers))]
    if len(ranked) < 2:
        raise InputError("A duplication table needs at least two products or states.")
    position = np.full(len(labels), len(ranked))
    position[ranked] = np.arange(len(ranked))
    both = np.zeros((N_FOLDS, len(ranked), len(ranked)))
    for fold, (household, group, weights) in holdings.items():
        bought = np.zeros((len(weights), len(ranked) + 1))
        bought[household, position[group]] = 1
        both[fold] = (bought[:, :-1].T * weights) @ bought[:, :-1]

    def row_shares(sums: Floats) -> Floats:
        shares = sums / np.maximum(np.diagonal(sums, axis1=-2, axis2=-1), 1e-300)[..., None]
        return np.where(np.eye(len(ranked)), np.nan, shares)

    table, penetration = row_shares(both.sum(axis=0)), buyers[ranked] / households
    coefficient = float(np.nanmean(table) / penetration.mean())
    return Duplication(
        labels=tuple(labels[k] for k in ranked),
        penetration=penetration,
        duplication=table,
        intervals=percentile_interval(row_shares(bootstrap_sums(both, n_bootstrap, seed)), confidence),
        coefficient=coefficient,
        index=table / ((coefficient or np.nan) * penetration),
        confidence=confidence,
        seed=seed,
        audit=dict(+panel.audit),
        notes=(f"The table has the {len(ranked)} most bought of {len(labels):,}.",) * (len(ranked) < len(labels)),
    )
