"""`delist`: where the demand for some products goes when they are dropped."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._decisions.diversion import Diversion, normalised
from gaptree._decisions.reach import availability, check_tree, product_rows
from gaptree._errors import InputError, check_fraction
from gaptree._kernels.pool import spans
from gaptree._result import Result, result
from gaptree._structure.tree import Tree
from gaptree._switching.resampling import check_resampling, matrix_fold_weights, percentile_interval
from gaptree._tables.attributes import Attributes
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet, facts, names
from gaptree._typing import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@result
class Delisting(Result):
    """Where the demand of the delisted products goes. Each mapping runs from the largest gain down.

    Attributes:
        delisted: The products dropped.
        shares: {product: its share of their demand}; with `walk_away` these sum to 1.
        intervals: {product: (low, high)}, from the household bootstrap.
        units: {product: units gained over a period as long as the log}; None without a quantity column.
        revenue: {product: revenue gained, at its own average price}; None without a revenue column.
        lost_units: What the delisted products sold.
        lost_revenue: What they took.
        walk_away: The assumed share of their demand that leaves the category.
    """

    _title = "Where the demand goes"

    delisted: tuple[str, ...]
    shares: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]]
    units: Mapping[str, float] | None
    revenue: Mapping[str, float] | None
    lost_units: float | None
    lost_revenue: float | None
    walk_away: float
    confidence: float
    seed: int
    notes: tuple[str, ...]
    _attributes: Attributes  # of the products in `shares`
    _replicates: Floats
    _data: tuple[Block, ...]

    def by(self, attribute: str) -> dict[str, Any]:
        """The same, summed over the states of an attribute, as a dict of columns."""
        index = self._attributes.index(attribute)
        groups, states = self._attributes.groups([index])
        return self._columns(self._attributes.names[index], states, groups)

    def to_columns(self) -> dict[str, Any]:
        return self._columns("product", list(self.shares), np.arange(len(self.shares)))

    def _columns(self, title: str, labels: list[str], groups: Ints) -> dict[str, Any]:
        amounts = {"share": self.shares, "units": self.units, "revenue": self.revenue}
        sums = {name: np.bincount(groups, list(values.values())) for name, values in amounts.items() if values}
        replicates = np.array([np.bincount(groups, shares) for shares in self._replicates]).reshape(-1, len(labels))
        low, high = _around(sums["share"], replicates, self.confidence).T
        columns = {"share": sums.pop("share"), "low": low, "high": high, **sums}
        order = np.argsort(-columns["share"], kind="stable")
        return {title: [labels[k] for k in order], **{name: values[order] for name, values in columns.items()}}

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        top = [f"{name} ({share:.0%})" for name, share in list(self.shares.items())[:3]]
        said = f"Without {names(self.delisted, 4)}, the demand goes first to {names(top)}. "
        said += f"This assumes that {self.walk_away:.0%} of it leaves the category, which switching cannot measure."
        if self.revenue and self.lost_revenue:
            said += (
                f" Revenue of {self.lost_revenue:,.0f} is lost; pack for pack, at their own prices, the others gain "
            )
            said += f"{sum(self.revenue.values()):,.0f}."
        return said

    def plot(self, ax: "Axes | None" = None, *, by: str | None = None) -> "Axes":
        """The flows to the largest destinations: products, or the states of an attribute."""
        from gaptree._plots.flows import flow_plot

        labels, shares, *_ = (self.by(by) if by else self.to_columns()).values()
        return flow_plot(names(self.delisted, 2), labels, shares, self.walk_away, ax=ax)

    def _contents(self) -> dict[str, Any]:
        return {
            **super()._contents(),
            "by": {name: self.by(name) for name in self._attributes.names},
        }

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self.verdict, is_finding=True)
        yield Picture("Where the demand goes", self.plot)
        formats = {"share": ".1%", "low": ".1%", "high": ".1%", "units": ",.0f", "revenue": ",.0f"}
        yield Sheet(f"By product, with {self.confidence:.0%} intervals", self.to_columns(), formats, shown=10)
        for name in self._attributes.names:
            yield Sheet(f"By {name}", self.by(name), formats, shown=6)
        yield from (*map(Paragraph, self.notes), *self._data)
        yield facts("Settings", {"walk_away": self.walk_away, "n_bootstrap": len(self._replicates), "seed": self.seed})


def _around(estimates: Floats, replicates: Floats, confidence: float) -> Floats:
    """A skewed draw can leave a tiny share just outside its own interval, which would read as a mistake."""
    low, high = percentile_interval(replicates, confidence).T
    return np.column_stack([np.minimum(low, estimates), np.maximum(high, estimates)])


def delist(
    t: Tree,
    products: object,
    *,
    recent: object = "auto",
    walk_away: float = 0.0,
    scope: Mapping[str, object] | None = None,
    active: Iterable[object] | None = None,
    confidence: float = 0.9,
    n_bootstrap: int = 200,
    seed: int = _limits.SEED,
) -> Delisting:
    """Predict where the demand for one or several products goes if they are dropped.

    Args:
        t: The market's tree.
        products: A product, or several to drop together.
        recent: Destinations are weighted by their sales in this last stretch of the log: days, a timedelta or
            text such as "12 weeks". "auto" is 8 weeks when the log has dates; None ignores recency.
        walk_away: The share of the demand that you assume leaves the category.
        scope: {attribute: state or states} that destinations must have, to keep out complements.
        active: The products still on the shelf.
        confidence: The level of the intervals.
        n_bootstrap: Household resamples; 0 turns the intervals off.
        seed: The same seed gives the same answer.

    >>> import gaptree as gt
    >>> next(iter(delist(gt.partition(*gt.datasets.paper_example()), "C").shares))
    'D'
    """
    check_fraction("walk_away", walk_away, closed=True)
    check_resampling(n_bootstrap, confidence, seed)
    matrix, rows = check_tree(t)._matrix, product_rows(t, products)
    pull, notes = availability(t, recent, scope, active)
    pull[rows] = 0
    if not len(rows) or not pull.any():
        raise InputError("Name at least one product to delist, and leave at least one in scope for its buyers.")
    sales, model = matrix._sales, Diversion.of(t)
    units = sales["units"][rows]
    if not units.any():
        raise InputError(f"Nobody bought {names([matrix.labels[k] for k in rows])}, so there is no demand to move.")
    demand = (1 - walk_away) * units / units.sum()
    draws, rng = matrix_fold_weights(matrix, n_bootstrap, seed), np.random.default_rng(seed)

    def spread(flows: Callable[[Ints], Floats]) -> Floats:
        parts = [slice(*span) for span in spans(len(rows), max(500_000 // len(pull), 1))]
        return sum(
            (demand[part] @ normalised(flows(rows[part]) * pull + 1e-300) for part in parts), np.zeros(len(pull))
        )

    shares = spread(model.flows)
    replicates = np.reshape([spread(flows) for flows in model.replicates(draws, rng)], (-1, len(pull)))
    order = np.argsort(-shares - (pull > 0), kind="stable")[: np.count_nonzero(pull)]
    labels, shares, replicates = [matrix.labels[k] for k in order], shares[order], replicates[:, order]
    gained, has = shares * units.sum(), {name: matrix._settings.get(name) for name in ("quantity", "revenue")}

    def labelled(values: Floats) -> dict[str, Any]:
        return dict(zip(labels, values.tolist(), strict=True))

    return Delisting(
        delisted=tuple(matrix.labels[k] for k in rows),
        shares=labelled(shares),
        intervals={name: tuple(ends) for name, ends in labelled(_around(shares, replicates, confidence)).items()},
        units=labelled(gained) if has["quantity"] else None,
        revenue=labelled(gained * sales["revenue"][order] / sales["units"][order]) if has["revenue"] else None,
        lost_units=float(units.sum()) if has["quantity"] else None,
        lost_revenue=float(sales["revenue"][rows].sum()) if has["revenue"] else None,
        walk_away=float(walk_away),
        confidence=confidence,
        seed=seed,
        notes=tuple(notes),
        _attributes=t._attributes.of(labels),
        _replicates=replicates,
        _data=tuple(matrix._data_blocks()),
    )
