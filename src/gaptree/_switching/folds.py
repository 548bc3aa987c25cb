"""The counts of one fold of households, and their sums."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gaptree._kernels import records
from gaptree._kernels.cells import Parts
from gaptree._kernels.pool import in_order, thread_count
from gaptree._kernels.status import check
from gaptree._switching.shelf import Stored, join
from gaptree._typing import Floats, Ints, Records

_CELLS_AT_ONCE = 1 << 24


@dataclass(frozen=True, eq=False)
class Counts:
    """A square matrix in compressed sparse rows, with sorted columns."""

    row_starts: Ints
    destinations: Ints
    weights: Floats
    capped: Floats

    @property
    def origins(self) -> Ints:
        return origins_of(self.row_starts)

    def cells(self) -> Records:
        return make_cells(self.origins, self.destinations, self.weights, self.capped)


@dataclass(frozen=True, eq=False)
class Fold:
    cells: Stored
    sales: Records
    amounts: Records  # one for each of `sales`, or none if the log has no optional columns
    tally: Records  # one record

    def regrouped(self, codes: Ints, n_products: int) -> "Fold":
        sales = self.sales.copy()
        sales["product"] = codes[sales["product"]]
        return replace(self, cells=regroup(self.cells[:], codes, n_products).cells(), sales=sales)

    def plus(self, other: "Fold", n_products: int) -> "Fold":
        sales, amounts = join([self.sales, other.sales]), join([self.amounts, other.amounts])
        return Fold(
            sum_cells([self.cells, other.cells], n_products).cells(), sales, amounts, sum_tallies([self, other])
        )


EMPTY_FOLD = Fold(
    np.empty(0, records.CELL), np.empty(0, records.SALES), np.empty(0, records.AMOUNTS), np.zeros(1, records.TALLY)
)


def origins_of(row_starts: Ints) -> Ints:
    """Each cell's row."""
    return np.repeat(np.arange(len(row_starts) - 1, dtype=np.int32), np.diff(row_starts))


def make_cells(origins: Ints, destinations: Ints, weights: Floats, capped: Floats) -> Records:
    """The cells with any weight, sorted by origin."""
    cells = np.empty(len(origins), records.CELL)
    cells["origin"], cells["destination"], cells["weight"], cells["capped"] = origins, destinations, weights, capped
    if (weights > 0).all() and (origins[1:] >= origins[:-1]).all():
        return cells
    filled = np.flatnonzero(weights > 0)
    return cells[filled[np.argsort(origins[filled], kind="stable")]]


def regroup(cells: Records, codes: Ints, n_products: int) -> Counts:
    moved = make_cells(codes[cells["origin"]], codes[cells["destination"]], cells["weight"], cells["capped"])
    return sum_cells([moved], n_products)


def sum_cells(lists: Sequence[Stored], n_products: int, workers: int = 1) -> Counts:
    """Add lists of cells in their order. Taking them in runs bounds memory and changes no bit."""
    total: Counts | None = None
    for run in _runs([cells for cells in lists if len(cells)]):
        so_far = [total.cells()] if total else []
        total = _sum_run(Parts([*so_far, *(cells[:] for cells in run)]), n_products, workers)
    assert total is not None
    return total


def _runs(lists: Sequence[Stored]) -> Iterator[list[Stored]]:
    run: list[Stored] = []
    size = 0
    for cells in lists:
        if run and size + len(cells) > _CELLS_AT_ONCE:
            yield run
            run, size = [], 0
        run.append(cells)
        size += len(cells)
    yield run


def _sum_run(parts: Parts, n_products: int, workers: int) -> Counts:
    n_tasks = min(4 * thread_count(workers), n_products) if parts.cells_before(n_products) > 1 << 17 else 1
    edges = np.linspace(0, n_products, n_tasks + 1).astype(int).tolist()
    sizes = np.empty(n_products, np.int64)

    def add_rows(task: int) -> tuple[Ints, Floats, Floats]:
        first, stop = edges[task : task + 2]
        room = min(parts.cells_before(stop) - parts.cells_before(first), (stop - first) * n_products) + 1
        destinations, weights, capped = np.empty(room, np.int32), np.empty(room), np.empty(room)
        check(parts.sum(first, n_products, sizes[first:stop], destinations, weights, capped))
        used = sizes[first:stop].sum()
        return destinations[:used], weights[:used], capped[:used]

    columns = [np.concatenate(column) for column in zip(*in_order(add_rows, range(n_tasks), workers), strict=True)]
    return Counts(np.concatenate([[0], np.cumsum(sizes)]), *columns)


def sum_sales(folds: Sequence[Fold], n_products: int) -> dict[str, Floats]:
    """Each product's lines, purchases, units and revenue."""
    sales, amounts = join([fold.sales for fold in folds]), join([fold.amounts for fold in folds])
    products = sales["product"].astype(np.intp)
    lines = np.bincount(products, sales["lines"], n_products).astype(float)
    if not len(amounts):
        return {"lines": lines, "purchases": lines, "units": lines, "revenue": np.zeros(n_products)}
    names = records.AMOUNTS.names or ()
    return {"lines": lines, **{name: np.bincount(products, amounts[name], n_products) for name in names}}


def sum_tallies(folds: Sequence[Fold]) -> Records:
    tallies = np.frombuffer(b"".join(fold.tally.tobytes() for fold in folds), records.TALLY)
    total = np.zeros(1, records.TALLY)
    for name in records.TALLY.names or ():
        total[name] = tallies[name].sum(axis=0)
    return total
