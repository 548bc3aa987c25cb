"""Pack sizes in one unit, and bands of any number."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from gaptree._errors import InputError, check_choice, check_count, listing
from gaptree._tables.labels import label
from gaptree._tables.numbers import parse_number
from gaptree._typing import Floats

Size = tuple[float, str]
"""A whole pack's amount, and its unit."""

_OUNCE, _FLUID_OUNCE = 28.349523125, 29.5735295625
_UNITS = {  # name: (what it measures, grams or millilitres, other spellings)
    "g": ("weight", 1.0, "gr gm gram gramme"),
    "mg": ("weight", 0.001, ""),
    "kg": ("weight", 1000.0, "kilo kilogram"),
    "oz": ("weight", _OUNCE, "z ounce onz"),
    "lb": ("weight", 16 * _OUNCE, "pound #"),
    "ml": ("volume", 1.0, "millilitre milliliter"),
    "cl": ("volume", 10.0, ""),
    "dl": ("volume", 100.0, ""),
    "l": ("volume", 1000.0, "lt ltr litre liter"),
    "floz": ("volume", _FLUID_OUNCE, "fo flo"),
    "pt": ("volume", 16 * _FLUID_OUNCE, "pint"),
    "qt": ("volume", 32 * _FLUID_OUNCE, "quart"),
    "gal": ("volume", 128 * _FLUID_OUNCE, "ga gl gallon"),
    "ct": ("count", 1.0, "count cnt pk pack ea each pc piece"),
}
_SPELLINGS = {spelling: unit for unit, (_, _, others) in _UNITS.items() for spelling in (unit, *others.split())}
_NUMBER = r"\d*[.,]?\d+"
_SIZE = re.compile(
    rf"(?:(?P<whole>\d+) (?=\d/\d))?(?:(?P<count>\d+) ?(?:pk|pack|ct)? ?(?P<sign>[-/x*\u00d7]|(?<=[kt] )) ?)?"
    rf"(?P<amount>{_NUMBER}) ?(?P<unit>fl\.? ?oz|[a-z]+|#)\.?(?: ?(?P<ounces>{_NUMBER}) ?oz|"
    rf" ?[x*\u00d7] ?(?P<times>\d+)|[ /](?P<packs>\d+) ?(?:pk|pack))?(?: [a-z .]+)?"
)


def parse_size(text: str) -> Size | None:
    match = _SIZE.fullmatch(" ".join(text.lower().split()))
    spelling = re.sub(r"[ .]", "", match["unit"]) if match else ""
    unit = _SPELLINGS.get(spelling) or _SPELLINGS.get(spelling.removesuffix("s"))
    if match is None or unit is None:
        return None
    amount, count = parse_number(match["amount"], "."), int(match["count"] or 1)
    # "2/8 OZ" is two packs of 8 ounces, but "1/2 GAL" and "1 1/2 OZ" are fractions.
    is_fraction = count == 1 or match["whole"] or (amount == 4 and unit in ("lb", "gal", "l", "qt"))
    if match["sign"] == "/" and count < amount <= 8 and is_fraction:
        return int(match["whole"] or 0) + count / amount, unit
    if match["whole"] or (match["ounces"] and unit != "lb"):
        return None
    if match["ounces"]:
        amount += parse_number(match["ounces"], ".") / 16
    return amount * count * int(match["times"] or match["packs"] or 1), unit


def convert(size: Size | None, unit: str) -> float:
    if size is None:
        return math.nan
    amount, source = size
    # Labels write fluid ounces as plain ounces, so beside a volume that is what "oz" means.
    source, unit = (
        "floz" if own == "oz" and _UNITS[other][0] == "volume" else own
        for own, other in ((source, unit), (unit, source))
    )
    if _UNITS[source][0] != _UNITS[unit][0]:
        return math.nan
    return round(amount * _UNITS[source][1] / _UNITS[unit][1], 6)


def pack_sizes(values: Iterable[object], *, unit: str | None = None, errors: str = "raise") -> Floats:
    """Pack sizes such as "1 LB", "16 OZ", "2/8 OZ" and "4 x 125g" as numbers in one unit.

    `unit` defaults to the most common one. Missing values become NaN, as do unreadable ones with `errors="nan"`.

    >>> pack_sizes(["1 LB", "16 OZ", "2/8 OZ", None], unit="oz")
    array([16., 16., 16., nan])
    """
    check_choice("errors", errors, ("raise", "nan"))
    texts = [label(value) for value in values]
    parsed = {text: (parse_size(text), count) for text, count in Counter(texts).items()}
    unit = unit or common_unit(parsed.values())
    check_choice("unit", unit, _UNITS)
    sizes = {text: convert(size, unit) for text, (size, _) in parsed.items()}
    unreadable = [text for text, size in sizes.items() if text and math.isnan(size)]
    if unreadable and errors == "raise":
        raise InputError(f"Cannot express {listing(unreadable)} in {unit}. Correct them, or pass errors='nan'.")
    return np.array([sizes[text] for text in texts], dtype=float)


def common_unit(counted: Iterable[tuple[Size | None, int]]) -> str:
    units: Counter[str] = Counter()
    for size, count in counted:
        if size:
            units[size[1]] += count
    return max(sorted(units), key=units.__getitem__, default="oz")


def bands(
    values: Iterable[object], *, n_bands: int = 4, edges: Sequence[float] | None = None, unit: str = ""
) -> list[str | None]:
    """Cut numbers into named bands that hold about equally many values, or at your own `edges`.

    Equal values always share a band, and missing ones give None. An edge belongs to the band above it.

    >>> bands([8, 8, 15, 16, 45, None], edges=[10, 20], unit="oz")
    ['8 oz', '8 oz', '15-16 oz', '15-16 oz', '45 oz', None]
    """
    check_count("n_bands", n_bands, 1, 1000)
    numbers = np.array([_number(value) for value in values])
    if edges is not None and not all(low < high for low, high in pairwise(edges)):
        raise InputError(f"edges must increase, and {list(edges)} do not.")
    cuts, titles = fit_bands(numbers, n_bands, edges, unit)
    band_of = np.searchsorted(cuts, numbers, side="right")
    return [None if math.isnan(number) else titles[band] for number, band in zip(numbers, band_of, strict=True)]


def fit_bands(numbers: Floats, n_bands: int, edges: Sequence[float] | None, unit: str) -> tuple[Floats, list[str]]:
    """The cuts between bands, and each band's name: the range of the values in it."""
    known = np.sort(numbers[~np.isnan(numbers)])
    cuts = _even_cuts(known, n_bands) if edges is None else np.asarray(edges, dtype=float)
    titles = []
    for members in np.split(known, np.searchsorted(known, cuts)):
        ends = dict.fromkeys(
            f"{round(end, 2 if unit and abs(end) >= 1 else 6):.8g}" for end in (*members[:1], *members[-1:])
        )
        titles.append(f"{(' to ' if (members < 0).any() else '-').join(ends)} {unit}".strip())
    return cuts, titles


def _number(value: object) -> float:
    try:
        return parse_number(label(value), ".")
    except ValueError as error:
        raise InputError(f"{value!r} {error}; turn pack sizes into numbers with pack_sizes() first.") from None


def _even_cuts(known: Floats, n_bands: int) -> Floats:
    """Near each quantile, the widest step between values: 15 and 16 oz should not part while 16 and 32 share."""
    distinct, first = np.unique(known, return_index=True)
    if len(distinct) <= n_bands:
        return distinct[1:]
    steps = np.diff(np.log(distinct) if distinct[0] > 0 else distinct)
    place = first[1:] / len(known) * n_bands
    nearest = np.clip(np.round(place), 1, n_bands - 1)
    worth = steps * np.exp(-2 * (place - nearest) ** 2)
    chosen = [np.argmax(np.where(nearest == k, worth, -1)) for k in range(1, n_bands) if k in nearest]
    return distinct[1:][chosen]
