"""The switching matrix, with the household folds that resampling and hold-out rest on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import FrozenInstanceError
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError
from gaptree._result import Result
from gaptree._switching.audit import REASONS, describe
from gaptree._switching.bare import given_entries, holds_shares, random_folds
from gaptree._switching.folds import EMPTY_FOLD, Counts, Fold, make_cells, regroup, sum_cells, sum_sales, sum_tallies
from gaptree._switching.independence import size_index
from gaptree._switching.timeline import Timeline
from gaptree._tables.attributes import read_products
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet, counted, facts
from gaptree._tables.labels import natural, positions
from gaptree._typing import Floats, Ints, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from scipy.sparse import csr_array


class SwitchingMatrix(Result):
    """How often a purchase of each product (row) is followed by a purchase of each product (column).

    Args:
        counts: A square array or sparse array; or a table or path, either with labels down the first column
            and across the header, or as from, to, count rows.
        labels: The products, for an array.
        shares: Whether the cells are percentages rather than counts. By default, rows or columns that all sum
            to 1 or 100 are taken to be. Shares have no sample size, so nothing is tested on them.

    Attributes:
        labels: The products.
        audit: What was left out of a log, by reason.
        n_pairs: The pairs of occasions counted, unweighted.
        n_households: None for a matrix that did not come from a log.
        notes: Anything to know about how the matrix was read.
    """

    _title = "Switching between products"

    labels: tuple[str, ...]
    audit: dict[str, int]
    n_pairs: float
    n_households: int | None
    shares: bool
    notes: tuple[str, ...]
    _counts: Counts
    _household_folds: Sequence[Fold] | None
    _timeline: Timeline | None
    _settings: Mapping[str, Any]
    _scale: float  # turns counts into a sample size: household weights to mean 1, shares to a fixed total

    def __init__(self, counts: Any, labels: Iterable[object] | None = None, *, shares: bool | None = None) -> None:
        (known, origins, destinations, weights), notes = given_entries(counts, labels)
        total = sum_cells([make_cells(origins, destinations, weights, weights)], len(known))
        self._set_bare(known, total, holds_shares(total) if shares is None else shares, notes)

    def _set_bare(self, labels: Sequence[str], counts: Counts, shares: bool, notes: Sequence[str]) -> None:
        total = float(counts.weights.sum())
        vars(self).update(
            labels=tuple(labels),
            audit={},
            n_pairs=total,
            n_households=None,
            shares=shares,
            notes=tuple(notes),
            _counts=counts,
            _household_folds=None,
            _timeline=None,
            _settings={},
            _scale=100 * len(labels) / (total or 1) if shares else 1.0,
        )

    @classmethod
    def _bare(cls, labels: Sequence[str], counts: Counts, shares: bool) -> "SwitchingMatrix":
        matrix = cls.__new__(cls)
        matrix._set_bare(labels, counts, shares, ())
        return matrix

    @classmethod
    def _from_folds(
        cls,
        labels: Sequence[str],
        folds: Sequence[Fold],
        timeline: Timeline | None,
        audit: Mapping[str, int],
        settings: Mapping[str, Any],
        workers: int = 1,
    ) -> "SwitchingMatrix":
        matrix = cls._bare(labels, sum_cells([fold.cells for fold in folds], len(labels), workers), False)
        tally = sum_tallies(folds)[0]
        found = {**audit, "outsized_household": tally["outsized_lines"], "pairs_too_far_apart": tally["long_intervals"]}
        vars(matrix).update(
            audit={reason: int(found.get(reason, 0)) for reason in REASONS},
            n_pairs=int(tally["pairs"]),
            n_households=int(tally["households"]),
            _household_folds=tuple(folds),
            _timeline=timeline,
            _settings=settings,
            _scale=tally["households"] / tally["household_weight"] if tally["households"] else 1.0,
        )
        return matrix

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}  # no caches

    @property
    def counts(self) -> "csr_array":
        """A SciPy sparse array, rows = from."""
        from scipy.sparse import csr_array

        counts, n = self._counts, len(self.labels)
        starts = counts.row_starts.astype(np.int32 if len(counts.weights) < 2**31 else np.int64)
        return csr_array((counts.weights.copy(), counts.destinations.copy(), starts), shape=(n, n))

    @cached_property
    def _folds(self) -> Sequence[Fold]:
        return self._household_folds or random_folds(self._counts)

    @cached_property
    def _sales(self) -> dict[str, Floats]:
        """Each product's lines, purchases, units and revenue. A bare matrix only knows its margins."""
        n, counts = len(self.labels), self._counts
        if self._household_folds is None:
            both = np.bincount(counts.origins, counts.weights, n) + np.bincount(counts.destinations, counts.weights, n)
            return {"lines": both / 2 * self._scale, "purchases": both / 2, "units": both / 2, "revenue": np.zeros(n)}
        return sum_sales(self._household_folds, n)

    def _with_folds(self, folds: Sequence[Fold]) -> "SwitchingMatrix":
        if self._household_folds is None:
            return self._bare(self.labels, sum_cells([fold.cells for fold in folds], len(self.labels)), self.shares)
        return self._from_folds(self.labels, folds, self._timeline, {}, self._settings)

    def _select(self, keep: Iterable[bool]) -> "SwitchingMatrix":
        """The households of the chosen folds."""
        if self.shares:
            raise InputError("This matrix holds shares, which cannot be split into samples; give counts or a log.")
        return self._with_folds([fold if kept else EMPTY_FOLD for fold, kept in zip(self._folds, keep, strict=True)])

    def _regrouped(self, codes: Ints, labels: Sequence[str]) -> "SwitchingMatrix":
        n = len(labels)
        if self._household_folds is None:
            return self._bare(labels, regroup(self._counts.cells(), codes, n), self.shares)
        folds = [fold.regrouped(codes, n) for fold in self._household_folds]
        timeline = self._timeline.regrouped(codes, n) if self._timeline else None
        return self._from_folds(labels, folds, timeline, self.audit, self._settings)

    def _relabelled(self, labels: Sequence[str]) -> "SwitchingMatrix":
        return self if tuple(labels) == self.labels else self._regrouped(positions(self.labels, labels, "", ""), labels)

    def by(self, products: TableLike, attribute: str | Sequence[str], *, product: str = "product") -> "SwitchingMatrix":
        """The switching matrix of an attribute's states, or of the combinations of several attributes."""
        wanted = [attribute] if isinstance(attribute, str) else list(attribute)
        attributes = read_products(products, product).attributes(self.labels, wanted).of(self.labels)
        groups, labels = attributes.groups([attributes.index(name) for name in wanted])
        return self._regrouped(groups, labels)

    def split(self) -> tuple["SwitchingMatrix", "SwitchingMatrix"]:
        """Two halves with no household in common, for holding out. A bare matrix is split by pair instead."""
        even = np.arange(len(self._folds)) % 2 == 0
        return self._select(even), self._select(~even)

    def __add__(self, other: "SwitchingMatrix") -> "SwitchingMatrix":
        """The sum, aligned by label, of matrices of different households counted with the same options."""
        if not isinstance(other, SwitchingMatrix):
            return NotImplemented
        if self.shares or other.shares:
            raise InputError("Matrices of shares cannot be added; use counts.")
        labels = self.labels if self.labels == other.labels else sorted({*self.labels, *other.labels}, key=natural)
        parts = self._relabelled(labels), other._relabelled(labels)
        if parts[0]._timeline is None or parts[1]._timeline is None:
            return self._bare(labels, sum_cells([part._counts.cells() for part in parts], len(labels)), False)
        self._check_counted_alike(other)
        folds = [a.plus(b, len(labels)) for a, b in zip(parts[0]._folds, parts[1]._folds, strict=True)]
        audit = Counter(self.audit) + Counter(other.audit)
        return self._from_folds(labels, folds, parts[0]._timeline + parts[1]._timeline, audit, self._settings)

    def __radd__(self, other: int) -> "SwitchingMatrix":
        return self if other == 0 else NotImplemented  # so that sum() works

    def _check_counted_alike(self, other: "SwitchingMatrix") -> None:
        for option, own in self._settings.items():
            theirs = other._settings[option]
            if own != theirs and not (isinstance(own, str) and isinstance(theirs, str)):
                raise InputError(f"These matrices were counted with different `{option}` ({own!r} and {theirs!r}).")
        if self._timeline and other._timeline and self._timeline.is_dated != other._timeline.is_dated:
            raise InputError("One of these matrices was counted with dates and the other with plain numbers as times.")

    def _check_has_pairs(self) -> None:
        if not len(self._counts.weights):
            raise InputError(
                "The switching matrix is empty: no household has two occasions. Check the household and time columns."
            )

    def _dense(self, values: Floats, keep: Ints) -> Floats:
        """The rows and columns in `keep`, with one of `values` for each cell."""
        _limits.check_limit(len(keep), _limits.DENSE_PRODUCTS, "products", "Group them with `by`, or use `only`.")
        position = np.full(len(self.labels), -1)
        position[keep] = np.arange(len(keep))
        rows, columns = position[self._counts.origins], position[self._counts.destinations]
        inside = (rows >= 0) & (columns >= 0)
        dense = np.zeros((len(keep), len(keep)))
        dense[rows[inside], columns[inside]] = values[inside]
        return dense

    def to_columns(self) -> dict[str, Any]:
        labels, counts = np.array(self.labels, dtype=object), self._counts
        ends = {"from": labels[counts.origins].tolist(), "to": labels[counts.destinations].tolist()}
        return {**ends, "count": counts.weights.copy()}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """A heat map of the best sellers: switching against what their sizes alone would give."""
        from gaptree._plots.heat import index_map

        keep = np.sort(np.argsort(-self._sales["purchases"], kind="stable")[:40])
        index = size_index(self._dense(self._counts.weights * self._scale, keep), has_diagonal=False)
        return index_map(index, [self.labels[k] for k in keep], ax=ax)

    def _summary(self) -> dict[str, Any]:
        names = ("n_pairs", "n_households", "shares", "audit", "notes")
        return {"n_products": len(self.labels), **{name: getattr(self, name) for name in names}}

    def _contents(self) -> dict[str, Any]:
        return {"labels": self.labels, "counts": self.to_columns(), **self._summary()}

    def _data_blocks(self) -> Iterator[Block]:
        """What the counts rest on, for any result that is built from them."""
        products = counted(len(self.labels), "product")
        if self.shares:
            basis = f"{products}, with shares in place of counts. Shares have no sample size, so nothing is tested."
        elif self.n_households is None:
            basis = (
                f"{counted(self.n_pairs, 'pair')} of purchases among {products}. A bare matrix has no households, so "
                "pairs are treated as independent, which overstates how sure the results are."
            )
        else:
            basis = f"{counted(self.n_pairs, 'pair')} of purchases by {counted(self.n_households, 'household')}, "
            basis += f"among {products}."
        audit = describe(self.audit) if self.audit else ""
        yield Paragraph(" ".join(filter(None, [basis, audit, *self.notes])))
        yield facts("Counting options", self._settings)

    def _blocks(self) -> Iterator[Block]:
        yield from self._data_blocks()
        yield Picture("Switching", self.plot)
        counts = self._counts
        top = np.argsort(-counts.weights, kind="stable")[:10_000]
        ends = {"from": counts.origins[top], "to": counts.destinations[top]}
        columns = {
            **{end: [self.labels[k] for k in codes] for end, codes in ends.items()},
            "count": counts.weights[top],
        }
        yield Sheet("Largest cells", columns, {"count": ",.1f"}, shown=10)
