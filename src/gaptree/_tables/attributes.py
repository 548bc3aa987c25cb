"""The product table as states: one clean, coded value of each attribute for each product."""

import re
from collections import Counter, defaultdict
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
from gaptree._tables.table import Table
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

    def values(self, attribute: int) -> list[str]:
        return [self.states[attribute][code] for code in self.codes[attribute].tolist()]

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
        return _matching({name: self.values(self.index(name)) for name in wanted}, wanted)

    def of(self, products: Sequence[str]) -> "Attributes":
        rows = positions(products, self.products, "products", "the product table")
        return replace(self, products=tuple(products), codes=np.ascontiguousarray(self.codes[:, rows]))


@dataclass(frozen=True, eq=False)
class ProductTable:
    """Every column of the product table, as labels."""

    table: Table
    products: Sequence[str]
    columns: Mapping[str, Sequence[str]]

    def column(self, name: object, option: str) -> Sequence[str]:
        found = self.table.find(name, option)
        return self.columns.get(found, self.products)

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
        candidates = list(dict.fromkeys([*(self.columns if chosen is None else ()), *named]))
        _limits.check_limit(len(candidates), _limits.ATTRIBUTES, "attributes", "Choose some with `attributes`.")
        notes, cleaned = [], {}
        for name in candidates:
            values, changes = _clean(name, self.columns.get(name, self.products), rows, self.table.decimal)
            flaw = None if name in named else _flaw(name, [values[row] for row in rows])
            notes += [f"Left out {name!r}: {flaw}."] if flaw else changes
            if not flaw:
                cleaned[name] = values
        if not cleaned:
            raise InputError(f"{self.table.name} has no attribute to work with. {' '.join(notes)}".strip())
        order = sorted(cleaned, key=lambda name: (len({cleaned[name][row] for row in rows}), name))
        states = [tuple(sorted(set(cleaned[name]), key=_state_order)) for name in order]
        codes = [positions(cleaned[name], known, "", "") for name, known in zip(order, states, strict=True)]
        return Attributes(tuple(self.products), tuple(order), np.array(codes, np.int32), tuple(states), tuple(notes))


def _matching(columns: Mapping[str, Sequence[str]], wanted: Mapping[str, object]) -> Bools:
    matches = []
    for name, column in columns.items():
        values = [fold_case(value) or UNKNOWN for value in column]
        for state in as_labels(wanted[name]):
            if fold_case(state) not in values:
                raise InputError(f"No product has {name} {state!r}; the values are {listing(sorted(set(column)), 12)}.")
        matches.append(np.isin(values, [fold_case(state) for state in as_labels(wanted[name])]))
    keep: Bools = np.all(matches, axis=0)
    return keep


def read_products(source: TableLike, product: str) -> ProductTable:
    if isinstance(source, ProductTable):
        return source
    table = open_table(source, "product", [product])
    key = table.find(product, "product")
    check_distinct(table.columns, f"The columns of {table.name}")
    batch = table.read(table.columns)
    products = batch.labels(key)
    batch.require(key, np.array([bool(text) for text in products]), "should name a product")
    check_distinct(products, f"{table.name}, column {key!r}")
    return ProductTable(
        table, products, {name: batch.labels(name, spelled=True) for name in table.columns if name != key}
    )


def fold_case(text: str) -> str:
    """Spaces go too, unless they part two digits."""
    return re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", text.casefold())


def _state_order(state: str) -> tuple[bool, tuple[int, int, str]]:
    return state == UNKNOWN, natural(state)


def _clean(name: str, values: Sequence[str], rows: Ints, decimal: str | None) -> tuple[list[str], list[str]]:
    values, notes = merge_spellings(name, values)
    amounts = _as_amounts(name, values, rows, decimal)
    if amounts:
        values, notes = amounts
    unknown = sum(values[row] == UNKNOWN for row in rows)
    if unknown:
        notes.append(f"{name!r} is {UNKNOWN} for {unknown:,} of {len(rows):,} products.")
    return values, notes


def merge_spellings(name: str, values: Sequence[str]) -> tuple[list[str], list[str]]:
    """Each value in the most common spelling of its case and spacing variants, and a note if there were any."""
    variants = defaultdict(list)
    for value, _ in sorted(Counter(values).items(), key=lambda item: (-item[1], item[0])):
        variants[fold_case(value)].append(value)
    spelling = {
        value: UNKNOWN if key in ("", UNKNOWN) else group[0] for key, group in variants.items() for value in group
    }
    merged = [" = ".join(map(repr, group)) for group in variants.values() if len(group) > 1]
    notes = [f"Merged spellings of {name!r}: {names(merged, 4)}."] if merged else []
    return [spelling[value] for value in values], notes


def _as_amounts(
    name: str, values: Sequence[str], rows: Ints, decimal: str | None
) -> tuple[list[str], list[str]] | None:
    """Pack sizes in one unit, and sizes or prices in bands when there are many. None for any other column."""
    given = [value != UNKNOWN and value.casefold() not in NOT_AVAILABLE for value in values]
    used = [values[row] for row in rows if given[row]]
    if not used:
        return None
    if all(is_number(value) for value, known in set(zip(values, given, strict=True)) if known):
        try:
            numbers = np.array(
                [parse_number(v, decimal) if known else np.nan for v, known in zip(values, given, strict=True)]
            )
        except ValueError as error:
            raise InputError(f"The product table has a value in column {name!r} that {error}.") from None
        is_amount = _AMOUNT.search(name) or (numbers[rows] % 1 > 0).any()
        if not is_amount or len(set(used)) <= _FEW_STATES:
            return None
        unit, notes = "", []
    else:
        unit = common_unit(used)
        if np.isnan(pack_sizes(used, unit=unit, errors="nan")).mean() > 0.3:
            return None
        numbers = pack_sizes(values, unit=unit, errors="nan")
        notes = [f"Read {name!r} as pack sizes in {unit}."]
    many = len(set(numbers[rows][~np.isnan(numbers[rows])])) > _FEW_STATES
    # Bands are fitted to the products that were bought; the others join the band that they fall in.
    # Common values are damped, so that one standard size does not push all the larger ones into a single band.
    distinct, counts = np.unique(numbers[rows], return_counts=True)
    cuts, titles = fit_bands(
        distinct.repeat(np.ceil(np.sqrt(counts)).astype(int)), 5 if many else _FEW_STATES, None, unit
    )
    if many:
        notes.append(f"Cut {name!r} into bands: {', '.join(titles)}.")
    band_of = np.searchsorted(cuts, numbers, side="right")
    # A size that is not an amount, such as "FAMILY", stays a state of its own.
    leftovers = [value if known else UNKNOWN for value, known in zip(values, given, strict=True)]
    return [leftovers[k] if np.isnan(numbers[k]) else titles[band] for k, band in enumerate(band_of)], notes


def _flaw(name: str, values: Sequence[str]) -> str | None:
    """Why a column cannot describe a choice, if it cannot."""
    distinct = len(set(values))
    if distinct == 1:
        return "it is the same for every product"
    own = distinct / len(values)
    named_so = _IDENTIFIER.search(name) and "brand" not in name.casefold()
    if (own == 1 and len(values) > 4) or (own > 0.9 and len(values) >= 20) or (own > 0.6 and named_so):
        return "it names products rather than groups of them"
    return None
