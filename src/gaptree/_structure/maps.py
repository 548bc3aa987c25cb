"""`perceptual_map`: the products on a map, how well it fits, and what its axes mean."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError, check_choice, check_count
from gaptree._result import Result, result
from gaptree._structure.dissimilarity import Dissimilarity, condensed, described
from gaptree._structure.scaling import Solution, scale
from gaptree._tables.attributes import Attributes
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet, facts
from gaptree._typing import Floats, Ints, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@result
class PerceptualMap(Result):
    """Products placed so that close competitors are close together.

    Attributes:
        labels: The products, or attribute groups.
        coordinates: Points x dimensions, on principal axes, in the units of the dissimilarities.
        stress: Kruskal's stress-1, whichever loss was minimised.
        rsq: The squared correlation between distances and disparities.
        point_stress: Each point's share of the squared error.
        axis_fit: For each attribute, the share of each axis's variance that its states explain (adjusted R-squared).
        axis_attributes: The attribute that best explains each axis, or None if none explains a third of it.
        degenerate: Whether the layout is an artefact; `notes` says why.
    """

    _title = "Map of the market"

    labels: tuple[str, ...]
    coordinates: Floats
    stress: float
    rsq: float
    point_stress: Floats
    axis_fit: Mapping[str, tuple[float, ...]]
    axis_attributes: tuple[str | None, ...]
    degenerate: bool
    notes: tuple[str, ...]
    level: str
    loss: str
    ties: str
    _solution: Solution
    _points: Dissimilarity
    _attributes: Attributes | None

    def to_columns(self) -> dict[str, Any]:
        axes = {f"dim_{axis + 1}": values for axis, values in enumerate(self.coordinates.T)}
        return {"product": list(self.labels), **axes, "point_stress": self.point_stress}

    def plot(self, ax: "Axes | None" = None, *, kind: str = "map", colour: str | None = None) -> "Axes":
        """The "map", with bubbles for volume and coloured by an attribute, or the "shepard" diagram of its fit."""
        from gaptree._plots.maps import map_plot, shepard_plot

        check_choice("kind", kind, ("map", "shepard"))
        if kind == "shepard":
            fit = self._solution
            return shepard_plot(condensed(self._points.values), fit.distances, fit.disparities, self.stress, ax=ax)
        if colour is not None and self._attributes is None:
            raise InputError("`colour` needs a map that was made with the product table.")
        colour = colour or max(self.axis_fit, key=lambda name: sum(self.axis_fit[name]), default=None)
        states = self._attributes.column(colour).values() if self._attributes and colour else None
        titles = [f"Axis {k + 1}" + (f": mostly {name}" if name else "") for k, name in enumerate(self.axis_attributes)]
        return map_plot(self.coordinates, self.labels, self._points._volumes, states, colour or "", titles, ax=ax)

    def _summary(self) -> str:
        fit = "good" if self.stress < 0.1 else "fair" if self.stress < 0.2 else "poor"
        opening = "The map is degenerate" if self.degenerate else f"The map's fit is {fit}"
        return " ".join([f"{opening}: stress {self.stress:.3f}, RSQ {self.rsq:.3f}.", *self.notes])

    def _views(self) -> Iterator[Block]:
        yield Picture("Map", self.plot, "Close points trade buyers. A bubble's area is its purchases.")
        yield Picture(
            "Shepard diagram",
            partial(self.plot, kind="shepard"),
            "The closer the dots are to the line, the truer the map.",
        )
        fits = {f"axis {k + 1}": [fit[k] for fit in self.axis_fit.values()] for k in range(self.coordinates.shape[1])}
        yield Sheet(
            "How much of each axis an attribute explains",
            {"attribute": list(self.axis_fit), **fits},
            dict.fromkeys(fits, ".0%"),
        )
        columns = self.to_columns()
        formats = {**dict.fromkeys(list(columns)[1:], ".3f"), "point_stress": ".1%"}
        yield Sheet("Coordinates", columns, formats, is_detail=self._points.measure == "profile")

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self._summary(), is_finding=True)
        yield from (*self._views(), Paragraph(self._points._summary()))
        yield facts("Settings", {"level": self.level, "loss": self.loss, "ties": self.ties})


def perceptual_map(
    d: Any,
    products: TableLike | None = None,
    *,
    dims: int = 2,
    level: str = "ordinal",
    loss: str = "stress",
    ties: str = "primary",
    product: str = "product",
    attributes: Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
) -> PerceptualMap:
    """Map the products by multidimensional scaling, from a classical start.

    Args:
        d: The result of `dissimilarity`, or a square array or table.
        products: The product table, to explain the axes and colour the map.
        dims: The number of dimensions.
        level: What the distances must follow: the dissimilarities' "ratio"s, "interval"s or "ordinal" order.
        loss: Kruskal's "stress", or ALSCAL's "sstress" on squared distances.
        ties: At the ordinal level, "primary" lets tied dissimilarities part and "secondary" does not.
        product: The product table's column of codes.
        attributes: Its columns to use.
        by: Map the groups that these attributes define, rather than single products.
    """
    return map_of(*described(d, products, product, attributes, by), dims, level, loss, ties)


def map_of(
    points: Dissimilarity, attributes: Attributes | None, dims: int, level: str, loss: str, ties: str
) -> PerceptualMap:
    from scipy.spatial.distance import squareform

    check_choice("level", level, ("ratio", "interval", "ordinal"))
    check_choice("loss", loss, ("stress", "sstress"))
    check_choice("ties", ties, ("primary", "secondary"))
    n = len(points.labels)
    _limits.check_limit(n, _limits.MAP_POINTS, "points to map", "Map attribute groups with `by`.")
    if n < 3:
        raise InputError(f"A map needs at least 3 products, and there are {n}.")
    check_count("dims", dims, 1, min(n - 1, 20))
    dissimilarities = condensed(points.values)
    if not dissimilarities.any():
        raise InputError("Every dissimilarity is zero, so there is nothing to map.")
    solution = scale(dissimilarities, dims, level, loss, ties)
    errors = (solution.distances - solution.disparities) ** 2
    stress = float(np.sqrt(errors.sum() / (solution.distances @ solution.distances)))
    spreads = [values - values.mean() for values in (solution.distances, solution.disparities)]
    rsq = float((spreads[0] @ spreads[1]) ** 2 / (spreads[0] @ spreads[0] * (spreads[1] @ spreads[1]) or 1))
    axis_fit = {}
    if attributes is not None:
        for name, states in zip(attributes.names, attributes.codes, strict=True):
            axis_fit[name] = tuple(_explained(axis, states) for axis in solution.coordinates.T)
    best = [max(axis_fit, key=lambda name: axis_fit[name][k], default=None) for k in range(dims)]
    flaws = list(_degeneracies(dissimilarities, solution, stress, n, level))
    crowded = ["Much of the structure does not fit; try `by` or more `dims`."] if stress >= 0.25 else []
    return PerceptualMap(
        labels=points.labels,
        coordinates=solution.coordinates,
        stress=stress,
        rsq=rsq,
        point_stress=squareform(errors).sum(axis=1) / (2 * errors.sum()) if stress > 1e-6 else np.full(n, 1 / n),
        axis_fit=axis_fit,
        axis_attributes=tuple(name if name and axis_fit[name][k] >= 1 / 3 else None for k, name in enumerate(best)),
        degenerate=bool(flaws),
        notes=(*flaws, *crowded),
        level=level,
        loss=loss,
        ties=ties,
        _solution=solution,
        _points=points,
        _attributes=attributes,
    )


def _explained(axis: Floats, states: Ints) -> float:
    """Adjusted, because an attribute with many states would explain anything."""
    groups = np.unique(states, return_inverse=True)[1]
    spare = len(axis) - groups.max() - 1
    if not spare or axis.var() < 1e-20:
        return 0.0
    residuals = axis - (np.bincount(groups, axis) / np.bincount(groups))[groups]
    return float(max(1 - residuals @ residuals / spare / axis.var(ddof=1), 0))


def _degeneracies(dissimilarities: Floats, solution: Solution, stress: float, n: int, level: str) -> Iterator[str]:
    typical = np.sqrt(np.mean(solution.distances**2))
    fused = (solution.distances < 0.02 * typical) & (dissimilarities > 0.1 * dissimilarities.mean())
    if np.ptp(np.quantile(dissimilarities, [0.05, 0.95])) < 0.03 * dissimilarities.mean():
        yield "Nearly all the dissimilarities are the same, so the layout is arbitrary."
    elif level != "ratio" and stress < 0.05 and (fused.mean() > 0.08 or 2 * fused.sum() > n):
        yield "Distinct products collapsed into clumps, which fits their order but hides distance; try level='ratio'."
    elif level == "ordinal" and stress < 0.01 and n <= 3 * solution.coordinates.shape[1]:
        yield "So few points fit almost any order, so the low stress says little; try level='ratio'."
