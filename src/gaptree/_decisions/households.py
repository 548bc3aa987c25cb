"""A log as households, for the jobs that need more than pairs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaptree._errors import InputError
from gaptree._kernels.folds import N_FOLDS
from gaptree._kernels.pairs import N_SIZE_CLASSES
from gaptree._kernels.status import Status
from gaptree._switching.coding import DealtLog, deal_log
from gaptree._switching.counting import explain, line_limit, outsized_above
from gaptree._switching.log import log_options
from gaptree._tables.attributes import Attributes, read_products
from gaptree._tables.labels import as_labels
from gaptree._typing import Floats, Ints, Records, TableLike


@dataclass(frozen=True, eq=False)
class Lines:
    """One fold's lines, sorted by household, context and time."""

    fold: int
    households: Ints  # numbered from 0
    products: Ints
    times: Floats
    details: Records | None

    def detail(self, name: str) -> Floats:
        return np.ones(len(self.times)) if self.details is None else self.details[name]


class Panel:
    def __init__(
        self,
        purchases: TableLike,
        products: TableLike | None,
        product: str,
        where: Mapping[str, object] | None,
        given: Mapping[str, Any],
        workers: int,
        *,
        needs_time: bool = True,
    ) -> None:
        self.table = None if products is None else read_products(products, product)
        self.options = log_options(given, product, self.table, where)
        if not needs_time and not {"time", "start", "end"} & given.keys():
            del self.options["time"]
        self.log: DealtLog = deal_log(purchases, self.options, workers)[""]
        self.audit = Counter(self.log.audit)

    def attributes(self, names: Sequence[str]) -> Attributes:
        if self.table is None:
            raise InputError(f"Working by {names[0]!r} needs the product table.")
        return self.table.attributes(self.log.labels, names).of(self.log.labels)

    def groups(self, by: str | Sequence[str] | None) -> tuple[Ints, list[str]]:
        """Each product's group, and the groups' labels; without `by`, the products themselves."""
        if by is None:
            return np.arange(len(self.log.labels)), list(self.log.labels)
        attributes = self.attributes(as_labels(by))
        return attributes.groups([attributes.index(name) for name in as_labels(by)])

    def _line_limit(self) -> int:
        if self.options["max_lines"] != "auto":
            return line_limit(self.options)
        sizes = np.concatenate(
            [np.unique(self.log.fold(k)[0]["household"], return_counts=True)[1] for k in range(N_FOLDS)]
        )
        return outsized_above(np.bincount(np.ceil(np.log2(sizes)).astype(int), minlength=N_SIZE_CLASSES))

    def folds(self) -> Iterator[Lines]:
        """Outsized households are left out, as `count_switches` leaves them."""
        limit = self._line_limit()
        for fold in range(N_FOLDS):
            lines, details = self.log.sorted_fold(fold)
            starts = np.append(True, lines["household"][1:] != lines["household"][:-1])[: len(lines)]
            households = np.cumsum(starts) - 1
            kept = np.bincount(households)[households] <= limit
            self.audit["outsized_household"] += int(np.count_nonzero(~kept))
            if details is not None:
                for row in np.flatnonzero(details["weight"] != details["weight"][starts][households])[:1]:
                    raise explain(
                        Status.WEIGHT_VARIES, self.log.household_label(lines["household"][row]), self.log.reading
                    )
            if kept.any():
                numbered = np.cumsum(starts[kept]) - 1
                yield Lines(
                    fold,
                    numbered,
                    lines["product"][kept],
                    lines["time"][kept],
                    None if details is None else details[kept],
                )
