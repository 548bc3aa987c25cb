"""One column of a product table as states: spellings merged, sizes in one unit, and numbers in bands."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize

import numpy as np

from gaptree._errors import InputError
from gaptree._tables.blocks import names
from gaptree._tables.labels import indexed, natural
from gaptree._tables.numbers import NOT_AVAILABLE, is_number, parse_number
from gaptree._tables.sizes import Size, common_unit, convert, fit_bands, parse_size
from gaptree._tables.table import Batch
from gaptree._typing import Floats, Ints

UNKNOWN = "unknown"
_FEW_STATES = 8  # more distinct sizes or prices than this are banded
_AMOUNT = re.compile(r"price|size|weight|volume|cost", re.IGNORECASE)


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
        index = indexed(states)
        return Coded(np.array([index.get(text, 0) for text in labels], np.int32)[self.codes], states)

    def counts(self, rows: Ints | slice = slice(None)) -> Ints:
        return np.bincount(self.codes[rows], minlength=len(self.labels))

    def values(self) -> list[str]:
        return [self.labels[code] for code in self.codes.tolist()]


def fold_case(text: str) -> str:
    """Unicode's variants of a letter go too, and spaces unless they part two digits."""
    folded = normalize("NFKC", text).casefold()
    return folded if folded.isalnum() else re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", folded)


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


class Cleaner:
    """It keeps what does not depend on which products were bought, since a store's table serves every category."""

    def __init__(self, name: str, column: Coded, decimal: str | None) -> None:
        self.name, self.decimal = name, decimal
        self.column, self.notes = merge_spellings(name, column)
        self.texts = [
            "" if text == UNKNOWN or text.casefold() in NOT_AVAILABLE else text for text in self.column.labels
        ]
        self._is_filled = np.array([bool(text) for text in self.texts])
        self._in_unit: dict[str, Floats] = {}

    def clean(self, rows: Ints) -> tuple[Coded, list[str]]:
        """The states that suit the products in `rows`, and notes on what was changed."""
        column, notes = self._as_amounts(rows) or (self.column, list(self.notes))
        if column.labels[-1] == UNKNOWN and (unknown := column.counts(rows)[-1]):
            notes.append(f"{self.name!r} is {UNKNOWN} for {unknown:,} of {len(rows):,} products.")
        return column, notes

    @cached_property
    def _kind(self) -> str:
        """Whole numbers are codes, unless the column's name says otherwise."""
        texts, is_named_so = list(filter(None, self.texts)), _AMOUNT.search(self.name)
        if not (all(map(str.isdigit, texts)) or all(map(is_number, texts))):
            return "text"
        return "numbers" if is_named_so or re.search("[.,]", "".join(texts)) else "codes"

    @cached_property
    def _numbers(self) -> Floats:
        try:
            return np.array([parse_number(text, self.decimal) for text in self.texts])
        except ValueError as error:
            raise InputError(f"The product table has a value in column {self.name!r} that {error}.") from None

    @cached_property
    def _sizes(self) -> list[Size | None]:
        return [parse_size(text) for text in self.texts]

    def _pack_sizes(self, counts: Ints) -> tuple[Floats, str] | None:
        bought = {code: int(counts[code]) for code in np.flatnonzero(counts).tolist()}
        most_unread = 0.3 * counts.sum()
        if sum(count for code, count in bought.items() if self.texts[code][0].isalpha()) > most_unread:
            return None  # a column of words is not worth parsing
        unit = common_unit((self._sizes[code], count) for code, count in bought.items())
        if unit not in self._in_unit:
            self._in_unit[unit] = np.array([convert(size, unit) for size in self._sizes])
        return None if counts[np.isnan(self._in_unit[unit])].sum() > most_unread else (self._in_unit[unit], unit)

    def _as_amounts(self, rows: Ints) -> tuple[Coded, list[str]] | None:
        """Pack sizes in one unit, and sizes or prices in bands when there are many. None for any other column."""
        counts = self.column.counts(rows) * self._is_filled
        if not counts.any() or self._kind == "codes":
            return None
        amounts = (self._numbers, "") if self._kind == "numbers" else self._pack_sizes(counts)
        if amounts is None:
            return None
        numbers, unit = amounts
        notes = [f"Read {self.name!r} as pack sizes in {unit}."] if unit else []
        # Bands are fitted to the products that were bought. Common values are damped, so that one standard size
        # does not push all the larger ones into a single band.
        sample = numbers.repeat(np.ceil(np.sqrt(counts)).astype(int))
        many = len(set(sample[~np.isnan(sample)].tolist())) > _FEW_STATES
        cuts, titles = fit_bands(sample, 5 if many else _FEW_STATES, None, unit)
        if many:
            notes.append(f"Cut {self.name!r} into bands: {', '.join(titles)}.")
        # A size that is not an amount, such as "FAMILY", stays a state of its own.
        bands = np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers, side="right")).tolist()
        states = [text or UNKNOWN if band < 0 else titles[band] for text, band in zip(self.texts, bands, strict=True)]
        return self.column.renamed(states), notes
