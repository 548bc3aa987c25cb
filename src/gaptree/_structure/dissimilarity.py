"""`dissimilarity`: how far apart products are, from how shoppers switch between them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError, check_choice, check_count
from gaptree._result import Result, result
from gaptree._structure.study import check_matrix
from gaptree._switching.bare import given_entries
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._tables.attributes import Attributes, read_products
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet, counted
from gaptree._tables.labels import as_labels, indexed, positions
from gaptree._typing import Floats, Ints, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SMALL_MARKET = 12  # this many products are kept however little they sell
READABLE = 30  # groups in a dendrogram or on a map


@result
class Dissimilarity(Result):
    """A symmetric table of how little products compete.

    Attributes:
        labels: The products that were kept.
        values: The square table. Under "lift" its diagonal is the paper's, and is not zero.
        measure: "profile", "lift", or "given" for a table of your own.
        coverage: The kept products' share of all purchases.
    """

    _title = "Dissimilarity between products"

    labels: tuple[str, ...]
    values: Floats
    measure: str
    coverage: float
    _volumes: Floats
    _matrix: SwitchingMatrix | None = None
    _noun: str = "product"

    @cached_property
    def reliability(self) -> float | None:
        """The cophenetic correlation between two halves of the households: 1 is the same dendrogram, 0 is noise."""
        if self._matrix is None or self._matrix.shares or len(self.labels) < 4:
            return None
        from scipy.cluster.hierarchy import cophenet, linkage

        keep = positions(self.labels, self._matrix.labels, "", "")
        heights = [
            cophenet(linkage(condensed(_MEASURES[self.measure](half, keep)), "average"))
            for half in self._matrix.split()
        ]
        return float(np.corrcoef(heights[0], heights[1])[0, 1]) if min(map(np.std, heights)) > 1e-12 else None

    def to_columns(self) -> dict[str, Any]:
        first, second = np.triu_indices(len(self.labels), 1)
        labels = np.array(self.labels, dtype=object)
        return {
            "first": labels[first].tolist(),
            "second": labels[second].tolist(),
            "dissimilarity": condensed(self.values),
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The table for the best sellers, with similar products next to each other."""
        from scipy.cluster.hierarchy import leaves_list, linkage

        from gaptree._plots.heat import distance_map

        keep = np.argsort(-self._volumes, kind="stable")[:40]
        keep = keep[leaves_list(linkage(condensed(self.values[np.ix_(keep, keep)]), "average"))]
        return distance_map(self.values[np.ix_(keep, keep)], [self.labels[k] for k in keep], ax=ax)

    def _contents(self) -> dict[str, Any]:
        return {**super()._contents(), "reliability": self.reliability}

    def _summary(self) -> str:
        if self._matrix is None:
            return f"Dissimilarities as given, between {len(self.labels):,} items."
        points = f"{counted(len(self.labels), self._noun)} with {self.coverage:.0%} of purchases"
        said = f"{self.measure.capitalize()} dissimilarity between {points}."
        if self.reliability is None:
            return said
        caution = ", so the detail is mostly noise" if self.reliability < 0.3 else ""
        return f"{said} Two halves of the data agree at {self.reliability:.2f} (1 is perfect){caution}."

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self._summary(), is_finding=True)
        yield Picture("Dissimilarity", self.plot)
        values = condensed(self.values)
        closest = np.argsort(values, kind="stable")[:1000]
        first, second = ([self.labels[k] for k in ends[closest]] for ends in np.triu_indices(len(self.labels), 1))
        yield Sheet(
            "Closest pairs",
            {"first": first, "second": second, "dissimilarity": values[closest]},
            {"dissimilarity": ".3f"},
            shown=10,
        )


def condensed(square: Floats) -> Floats:
    """The upper triangle, as SciPy wants it. Given the square table, it would treat rows as observations."""
    return np.concatenate([row[position + 1 :] for position, row in enumerate(square)])


def dissimilarity(m: SwitchingMatrix, *, measure: str = "profile", min_lines: int | None = None) -> Dissimilarity:
    """How far apart products are.

    Args:
        m: The switching matrix.
        measure: "profile" compares whom two products trade buyers with. "lift" is the paper's, which one rare
            product can flatten.
        min_lines: Products bought less often are left out: 20 for "profile" and 0 for "lift" by default.
            A small market keeps them all.
    """
    check_choice("measure", measure, _MEASURES)
    if min_lines is not None:
        check_count("min_lines", min_lines, 0, 2**62)
    return of_largest(check_matrix(m), measure, min_lines, None)


def of_largest(matrix: SwitchingMatrix, measure: str, min_lines: int | None, most: int | None) -> Dissimilarity:
    counts, lines, purchases = matrix._counts, matrix._sales["lines"], matrix._sales["purchases"]
    paired = np.zeros(len(lines), bool)
    paired[counts.origins] = paired[counts.destinations] = True
    ranked = np.flatnonzero(paired)[np.argsort(-lines[paired], kind="stable")]
    enough = int(
        np.count_nonzero(lines[ranked] >= ((20 if measure == "profile" else 0) if min_lines is None else min_lines))
    )
    keep = np.sort(ranked[: max(enough, _SMALL_MARKET) if min_lines is None else enough][:most])
    if len(keep) < 2:
        raise InputError(f"Dissimilarity needs at least 2 products with enough purchases, and there are {len(keep)}.")
    return Dissimilarity(
        labels=tuple(matrix.labels[k] for k in keep),
        values=_MEASURES[measure](matrix, keep),
        measure=measure,
        coverage=float(purchases[keep].sum() / purchases.sum()),
        _volumes=purchases[keep],
        _matrix=matrix,
    )


def _lift(matrix: SwitchingMatrix, keep: Ints) -> Floats:
    counts = matrix._dense(matrix._counts.weights, keep)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / (counts.sum() or 1)
    known = expected > 0  # a product seen only last has no row, so its column speaks alone
    lift = np.divide(counts, expected, out=np.zeros(counts.shape), where=known)
    values: Floats = lift.max() - (lift + lift.T) / np.maximum(known.astype(int) + known.T, 1)
    return values


def _profile(matrix: SwitchingMatrix, keep: Ints) -> Floats:
    traded = matrix._dense(matrix._counts.capped * matrix._scale, keep)
    traded += traded.T.copy()
    np.fill_diagonal(traded, 0)
    expected = np.outer(traded.sum(axis=1), traded.sum(axis=1))
    np.fill_diagonal(expected, 0)
    expected *= traded.sum() / (expected.sum() or 1)
    profiles = np.log((traded + 1) / (expected + 1))
    np.fill_diagonal(profiles, profiles.max(axis=1))
    profiles -= profiles.mean(axis=1, keepdims=True)
    profiles /= np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-12)
    products = np.vstack([profiles[start : start + 512] @ profiles.T for start in range(0, len(keep), 512)])
    lengths = products.diagonal()
    values: Floats = np.sqrt(np.maximum(np.add.outer(lengths, lengths) - (products + products.T), 0))
    return values


_MEASURES = {"profile": _profile, "lift": _lift}


def as_dissimilarity(given: Any) -> Dissimilarity:
    """A `Dissimilarity`, or a square array or labelled table of your own."""
    if isinstance(given, Dissimilarity):
        return given
    if isinstance(given, SwitchingMatrix):
        return dissimilarity(given)
    (labels, rows, columns, entries), _ = given_entries(given, None)
    _limits.check_limit(len(labels), _limits.DENSE_PRODUCTS, "products", "Group them first.")
    values = np.zeros((len(labels), len(labels)))
    values[rows, columns] = entries
    for row, column in np.argwhere(np.abs(values - values.T) > 1e-6 * values.max())[:1]:
        raise InputError(
            f"Dissimilarities must be symmetric, but {labels[row]!r} to {labels[column]!r} is {values[row, column]:g} "
            f"and the reverse is {values[column, row]:g}. For switching counts, call dissimilarity() first."
        )
    if len(labels) < 2:
        raise InputError("Dissimilarity needs at least 2 products.")
    return Dissimilarity(
        labels=tuple(labels), values=values, measure="given", coverage=1.0, _volumes=np.ones(len(labels))
    )


def described(
    given: Any,
    products: TableLike | None,
    product: str,
    attributes: Sequence[str] | None,
    by: str | Sequence[str] | None,
) -> tuple[Dissimilarity, Attributes | None]:
    """The points to cluster or map, which are attribute groups if `by` is set, and their attributes."""
    if products is None:
        if by is not None:
            raise InputError("`by` needs the product table.")
        return as_dissimilarity(given), None
    points, table = as_dissimilarity(given), read_products(products, product)
    if by is None:
        return points, table.attributes((points._matrix or points).labels, attributes).of(points.labels)
    if points._matrix is None:
        raise InputError("`by` needs the switching behind the dissimilarities; pass the result of dissimilarity().")
    found = table.attributes(points._matrix.labels, by)
    return grouped(points._matrix, found, [found.index(name) for name in as_labels(by)], points.measure, None)


def grouped(
    matrix: SwitchingMatrix, attributes: Attributes, by: Sequence[int], measure: str, most: int | None
) -> tuple[Dissimilarity, Attributes]:
    bought = attributes.of(matrix.labels)
    groups, labels = bought.groups(by)
    points = replace(of_largest(matrix._regrouped(groups, labels), measure, None, most), _noun="group")
    examples, by = np.unique(groups, return_index=True)[1], sorted(by)
    names, states = tuple(bought.names[k] for k in by), tuple(bought.states[k] for k in by)
    return points, Attributes(indexed(labels), names, bought.codes[by][:, examples], states).of(points.labels)
