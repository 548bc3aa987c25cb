"""The product table as states: one clean, coded value of each attribute for each product."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError, listing
from gaptree._tables.blocks import names
from gaptree._tables.labels import as_labels, check_distinct, label, natural, positions, simplified
from gaptree._tables.numbers import NOT_AVAILABLE, is_number, parse_number
from gaptree._tables.sizes import common_unit, fit_bands, pack_sizes
from gaptree._tables.sources import open_table
from gaptree._tables.table import Batch, Table
from gaptree._typing import Bools, Ints, TableLike

UNKNOWN = "unknown"
_FEW_STATES = 8  # more distinct sizes or prices than this are banded
_IDENTIFIER = re.compile(r"(^|[\W_])(name|desc|description|title|upc|ean|gtin|sku|barcode)$", re.IGNORECASE)
_AMOUNT = re.compile(r"price|size|weight|volume|cost", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Attributes:
    products: tuple[str, ...]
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

    def column(self, name: object) -> "Coded":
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
        if tuple(products) == self.products:
            return self
        rows = positions(products, self.products, "products", "the product table")
        return replace(self, products=tuple(products), codes=np.ascontiguousarray(self.codes[:, rows]))


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as its distinct values, which are few, and each row's position among them."""

    codes: Ints
    labels: Sequence[str]

    @classmethod
    def of(cls, batch: Batch, name: str) -> "Coded":
        codes, labels = batch.codes(name)
        spelling = batch.table.value_labels.get(name, {})
        return cls(codes % (len(labels) + 1), [*(spelling.get(text, text) for text in labels), ""])

    def renamed(self, labels: Sequence[str]) -> "Coded":
        """Values given the same name merge, and those that no row has go."""
        used = np.flatnonzero(np.bincount(self.codes)).tolist()
        states = sorted({labels[k] for k in used}, key=lambda state: (state == UNKNOWN, natural(state)))
        index = {state: code for code, state in enumerate(states)}
        return Coded(np.array([index.get(text, 0) for text in labels], np.int32)[self.codes], states)

    def counts(self, rows: Ints | slice = slice(None)) -> Ints:
        return np.bincount(self.codes[rows], minlength=len(self.labels))

    def values(self) -> list[str]:
        return [self.labels[code] for code in self.codes.tolist()]


@dataclass(frozen=True, eq=False)
class ProductTable:
    table: Table
    key: str
    products: Sequence[str]
    columns: Mapping[str, Coded]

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
            column, changes = _clean(name, self.columns[name], rows, self.table.decimal)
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
        return Attributes(tuple(self.products), tuple(order), codes, tuple(states), tuple(notes))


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
    return ProductTable(table, key, products, columns)


def fold_case(text: str) -> str:
    """Spaces go too, unless they part two digits."""
    return text.casefold() if text.isalnum() else re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", text.casefold())


def _clean(name: str, column: Coded, rows: Ints, decimal: str | None) -> tuple[Coded, list[str]]:
    column, notes = merge_spellings(name, column)
    column, notes = _as_amounts(name, column, rows, decimal) or (column, notes)
    if column.labels[-1] == UNKNOWN and (unknown := column.counts(rows)[-1]):
        notes.append(f"{name!r} is {UNKNOWN} for {unknown:,} of {len(rows):,} products.")
    return column, notes


def merge_spellings(name: str, column: Coded) -> tuple[Coded, list[str]]:
    """Each value in the most common spelling of its case and spacing variants, and a note if there were any."""
    variants = defaultdict(list)
    for count, value in sorted(zip((-column.counts()).tolist(), column.labels, strict=True)):
        if count:
            variants[fold_case(value)].append(value)
    spelling = {value: group[0] for key, group in variants.items() if key not in ("", UNKNOWN) for value in group}
    merged = [" = ".join(map(repr, group)) for group in variants.values() if len(group) > 1]
    notes = [f"Merged spellings of {name!r}: {names(merged, 4)}."] if merged else []
    return column.renamed([spelling.get(value, UNKNOWN) for value in column.labels]), notes


def _as_amounts(name: str, column: Coded, rows: Ints, decimal: str | None) -> tuple[Coded, list[str]] | None:
    """Pack sizes in one unit, and sizes or prices in bands when there are many. None for any other column."""
    texts = ["" if value == UNKNOWN or value.casefold() in NOT_AVAILABLE else value for value in column.labels]
    counts = column.counts(rows) * [bool(text) for text in texts]
    if not counts.any() or (all(text.isdigit() for text in texts if text) and not _AMOUNT.search(name)):
        return None  # whole numbers are codes, unless the column's name says otherwise
    if all(is_number(text) for text in texts if text):
        if not (_AMOUNT.search(name) or re.search("[.,]", "".join(texts))):
            return None
        try:
            numbers, unit, notes = np.array([parse_number(text, decimal) for text in texts]), "", []
        except ValueError as error:
            raise InputError(f"The product table has a value in column {name!r} that {error}.") from None
    else:
        unit = common_unit(dict(zip(texts, counts.tolist(), strict=True)))
        numbers, notes = pack_sizes(texts, unit=unit, errors="nan"), [f"Read {name!r} as pack sizes in {unit}."]
        if counts[np.isnan(numbers)].sum() > 0.3 * counts.sum():
            return None
    # Bands are fitted to the products that were bought. Common values are damped, so that one standard size
    # does not push all the larger ones into a single band.
    sample = numbers.repeat(np.ceil(np.sqrt(counts)).astype(int))
    many = len(set(sample[~np.isnan(sample)])) > _FEW_STATES
    cuts, titles = fit_bands(sample, 5 if many else _FEW_STATES, None, unit)
    if many:
        notes.append(f"Cut {name!r} into bands: {', '.join(titles)}.")
    # A size that is not an amount, such as "FAMILY", stays a state of its own.
    bands = zip(texts, numbers, np.searchsorted(cuts, numbers, side="right"), strict=True)
    return column.renamed(
        [text or UNKNOWN if np.isnan(number) else titles[band] for text, number, band in bands]
    ), notes


def _flaw(name: str, distinct: int, n_products: int) -> str | None:
    """Why a column cannot describe a choice, if it cannot."""
    if distinct == 1:
        return "it is the same for every product"
    own, named_so = distinct / n_products, _IDENTIFIER.search(name) and "brand" not in name.casefold()
    if (own == 1 and n_products > 4) or (own > 0.9 and n_products >= 20) or (own > 0.6 and named_so):
        return "it names products rather than groups of them"
    return None
