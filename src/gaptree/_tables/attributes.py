"""The product table as states: one clean, coded value of each attribute for each product."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError, listing
from gaptree._tables.cleaning import UNKNOWN, Cleaner, Coded, fold_case
from gaptree._tables.labels import as_labels, check_distinct, indexed, label, positions, simplified
from gaptree._tables.sources import open_table
from gaptree._tables.table import Table
from gaptree._typing import Bools, Ints, TableLike

_IDENTIFIER = re.compile(r"(^|[\W_])(name|desc|description|title|upc|ean|gtin|sku|barcode)$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Attributes:
    products: Mapping[str, int]  # each one's position
    names: tuple[str, ...]
    codes: Ints  # attributes x products
    states: tuple[tuple[str, ...], ...]  # for each attribute, the label of each code
    notes: tuple[str, ...] = ()

    def index(self, name: object) -> int:
        for spell in (str, simplified):
            for position, known in enumerate(self.names):
                if spell(known) == spell(label(name)):
                    return position
        raise InputError(f"{name!r} is not among the attributes, which are {listing(self.names, 30)}.")

    def column(self, name: object) -> Coded:
        return Coded(self.codes[self.index(name)], self.states[self.index(name)])

    def groups(self, attributes: Sequence[int]) -> tuple[Ints, list[str]]:
        """Each product's combination of these attributes' states, and each combination's label."""
        combinations, groups = np.unique(self.codes[list(attributes)], axis=1, return_inverse=True)
        labels = [
            " / ".join(self.states[a][code] for a, code in zip(attributes, codes, strict=True))
            for codes in combinations.T
        ]
        return groups.ravel(), labels

    def matching(self, wanted: Mapping[str, object]) -> Bools:
        """Which products have one of the given states of every given attribute."""
        return _matching({name: self.column(name) for name in wanted}, wanted)

    def of(self, products: Sequence[str]) -> "Attributes":
        if len(products) == len(self.products) and tuple(products) == tuple(self.products):
            return self
        rows = positions(products, self.products, "products", "the product table")
        return replace(self, products=indexed(products), codes=self.codes.take(rows, 1))


@dataclass(frozen=True, eq=False)
class ProductTable:
    table: Table
    key: str
    products: Mapping[str, int]  # each one's row
    columns: Mapping[str, Coded]
    _cleaners: dict[str, Cleaner] = field(default_factory=dict)

    def column(self, name: object, option: str) -> Coded:
        return self.columns[self.table.find(name, option)]

    def matching(self, where: Mapping[str, object]) -> list[str]:
        """The products that have one of the given values in every given column."""
        keep = _matching({name: self.column(name, "where") for name in where}, where)
        return [product for product, kept in zip(self.products, keep, strict=True) if kept]

    def attributes(self, bought: Sequence[str], chosen: object = None, also: Sequence[str] = ()) -> Attributes:
        """The `chosen` columns, or those that can describe a choice among the `bought` products, and `also`.

        Coarse attributes come first, which is how ties are broken whatever the order of the columns.
        """
        rows = positions(bought, self.products, "products", self.table.name.replace("The ", "the ", 1))
        named = [
            self.table.find(name, "attributes") for name in [*([] if chosen is None else as_labels(chosen)), *also]
        ]
        candidates = dict.fromkeys([*(name for name in self.columns if chosen is None and name != self.key), *named])
        _limits.check_limit(len(candidates), _limits.ATTRIBUTES, "attributes", "Choose some with `attributes`.")
        notes, cleaned, sizes = [], {}, {}
        for name in candidates:
            if name not in self._cleaners:
                self._cleaners[name] = Cleaner(name, self.columns[name], self.table.decimal)
            column, changes = self._cleaners[name].clean(rows)
            sizes[name] = int(np.count_nonzero(column.counts(rows)))
            flaw = None if name in named else _flaw(name, sizes[name], len(rows))
            notes += [f"Left out {name!r}: {flaw}."] if flaw else changes
            if not flaw:
                cleaned[name] = column
        if not cleaned:
            raise InputError(f"{self.table.name} has no attribute to work with. {' '.join(notes)}".strip())
        order = sorted(cleaned, key=lambda name: (sizes[name], name))
        codes, states = (
            np.array([cleaned[name].codes for name in order]),
            (tuple(cleaned[name].labels) for name in order),
        )
        return Attributes(self.products, tuple(order), codes, tuple(states), tuple(notes))


def _matching(columns: Mapping[str, Coded], wanted: Mapping[str, object]) -> Bools:
    matches = []
    for name, column in columns.items():
        values = [fold_case(value) or UNKNOWN for value in column.labels]
        for state in as_labels(wanted[name]):
            if fold_case(state) not in values:
                known = listing(sorted(filter(None, column.labels)), 12)
                raise InputError(f"No row has {name} {state!r}; the values are {known}.")
        matches.append(np.isin(values, [fold_case(state) for state in as_labels(wanted[name])])[column.codes])
    keep: Bools = np.all(matches, axis=0)
    return keep


def read_products(source: TableLike, product: str) -> ProductTable:
    if isinstance(source, ProductTable):
        return source
    table = open_table(source, "product", [product])
    key = table.find(product, "product")
    check_distinct(table.columns, f"The columns of {table.name}")
    batch = table.read(table.columns)
    codes, products = batch.codes(key)
    batch.require(key, codes >= 0, "should name a product")
    batch.require(key, codes == np.arange(len(codes)), "is a duplicate; list each product once")
    columns = {name: Coded(codes, products) if name == key else Coded.of(batch, name) for name in table.columns}
    return ProductTable(table, key, indexed(products), columns)


def _flaw(name: str, distinct: int, n_products: int) -> str | None:
    """Why a column cannot describe a choice, if it cannot."""
    if distinct == 1:
        return "it is the same for every product"
    own, named_so = distinct / n_products, _IDENTIFIER.search(name) and "brand" not in name.casefold()
    if (own == 1 and n_products > 4) or (own > 0.9 and n_products >= 20) or (own > 0.6 and named_so):
        return "it names products rather than groups of them"
    return None
