"""Time columns as float64: seconds since 1970 for dates, or the user's own numbers."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import lru_cache

import numpy as np

from gaptree._errors import InputError, check_choice
from gaptree._kernels.folds import MISSING_KEY
from gaptree._kernels.text import Text
from gaptree._tables.labels import cell_text
from gaptree._tables.numbers import NOT_AVAILABLE, is_number
from gaptree._tables.table import Batch, factorize, keys_of
from gaptree._typing import Floats

DAY = 86_400.0
_EXCEL_1970 = 25_569
_ORDERS = {"dmy": ("%d %m %y", "%d %m %Y"), "mdy": ("%m %d %y", "%m %d %Y"), "ymd": ("%y %m %d",)}
_PLAIN = ("%Y %m %d", "%Y %m", "%Y %b %d", "%b %Y", "%d %b %y", "%d %b %Y", "%b %d %y", "%b %d %Y", "%G w %V %u")
_NOISE = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|t)\b|\b(of|at)\b")
_TWELVE_HOUR = re.compile(r"(.*?)\s*([ap])\.?m\.?", re.IGNORECASE)


def parse_day(text: str, order: str | None) -> float:
    """Seconds to the start of the day. With no `order`, only spellings that cannot be misread are accepted."""
    words = [word[:3] if word.isalpha() else word for word in re.findall(r"\d+|[a-z]+", _NOISE.sub(" ", text.lower()))]
    if words[1:2] == ["w"] and len(words) == 3:
        words.append("1")
    if len(words) == 1 and len(words[0]) == 8:
        words = [words[0][:4], words[0][4:6], words[0][6:]]
    for pattern in (*_PLAIN, *(_ORDERS[order] if order else ())):
        with suppress(ValueError):
            return (datetime.strptime(" ".join(words), pattern) - datetime(1970, 1, 1)).total_seconds()
    raise ValueError("is not a date" + (f" in {order!r} order, as the other rows are" if order else ""))


def parse_clock(text: str) -> float:
    """Seconds from the start of the day, in UTC where an offset is given."""
    twelve = _TWELVE_HOUR.fullmatch(text)
    bare = (twelve[1] if twelve else text).removesuffix("UTC").replace(" ", "")
    try:
        clock = time.fromisoformat("0" + bare if bare[1:2] == ":" else bare)
    except ValueError:
        raise ValueError("does not end in a time of day") from None
    hour = clock.hour % 12 + 12 * (twelve[2] in "pP") if twelve else clock.hour
    offset = clock.utcoffset() or timedelta()
    return hour * 3600 + clock.minute * 60 + clock.second + clock.microsecond / 1e6 - offset.total_seconds()


@dataclass
class TimeReader:
    """How one column spells time. It is settled before counting, so that every batch is read alike."""

    column: str
    kind: str  # "number", "date", "yyyymmdd" or "excel"
    order: str | None = None
    _parsed: dict[int, float] = field(default_factory=dict, repr=False)

    @property
    def is_dated(self) -> bool:
        return self.kind != "number"

    def read(self, batch: Batch) -> Floats:
        """NaN where missing."""
        column = batch.columns[self.column]
        if isinstance(column, np.ndarray) and column.dtype.kind == "M":
            seconds: Floats = (column - np.datetime64(0, "s")) / np.timedelta64(1, "s")
            return seconds
        if self.kind == "date" and isinstance(column, Text):
            seconds = np.empty(len(column))
            days, clocks = column.timestamps(seconds)
            if days is not None:
                seconds += self._parse(batch, days, self._day)
            if clocks is not None:
                undated = np.isnan(seconds) & (keys_of(clocks) != MISSING_KEY)
                batch.require(self.column, ~undated, "is a time of day with no date; use the column that has the dates")
                seconds += self._parse(batch, clocks, parse_clock)
            return seconds
        if self.kind == "yyyymmdd":
            codes, labels = batch.codes(self.column)
            return np.append(self._parse(batch, Text.of(labels), self._day, codes), np.nan)[codes]
        numbers = batch.numbers(self.column)
        if self.kind == "excel":
            return np.asarray(np.round((numbers - _EXCEL_1970) * DAY, 3))
        if np.fmax.reduce(numbers) > 2**53:
            keys = batch.keys(self.column)
            exact = (keys == MISSING_KEY) | (numbers > 2**62) | (np.fmin(numbers, 2**62).astype(np.int64) == keys)
            batch.require(self.column, exact, "is too long to be ordered exactly; use dates, or subtract a constant")
        return numbers

    def _day(self, text: str) -> float:
        return math.nan if text.casefold() in NOT_AVAILABLE else parse_day(text, self.order)

    def _parse(self, batch: Batch, column: Text, parse: Callable[[str], float], rows: object = None) -> Floats:
        """Seconds; 0 where there is no text."""
        keys = keys_of(column)
        codes, firsts = factorize(keys)
        distinct = keys[firsts].tolist()
        known = self._parsed if len(self._parsed) < 1 << 18 else {}  # a cache must not grow with the log
        new = [(key, row) for key, row in zip(distinct, firsts, strict=True) if key not in known]
        for (key, row), text in zip(new, column.take([row for _, row in new]), strict=True):
            try:
                known[key] = parse(text)
            except ValueError as error:
                batch.fail(self.column, row if rows is None else int(np.argmax(rows == row)), str(error))
        return np.array([*map(known.__getitem__, distinct), 0.0]).take(codes)


def time_reader(column: str, order: str | None, batches: Iterable[Batch]) -> TimeReader:
    """Look at as many `batches` as it takes to know how the column is written; usually that is one."""
    if order is not None:
        check_choice("date_order", order, _ORDERS)
    orders = [order] if order else list(_ORDERS)
    example = None
    for batch in batches:
        values = batch.columns[column]
        if isinstance(values, np.ndarray) and values.dtype.kind == "M":
            return TimeReader(column, "date")
        if not isinstance(values, Text) or _holds_numbers(values):
            numbers = batch.numbers(column)
            if not np.isnan(numbers).all():
                return TimeReader(column, _kind_of_number(column, numbers))
            continue
        days = values.timestamps(np.empty(len(values)))[0] or Text.of([""])
        firsts = factorize(keys_of(days))[1]
        for row, text in zip(firsts, days.take(firsts), strict=True):
            if text.casefold() in NOT_AVAILABLE or _day_or_none(text, None) is not None:
                continue
            # Nobody writes year-first dates with two-digit years and slashes or dots.
            fitting = [k for k in orders if (k != "ymd" or order or "-" in text) and _day_or_none(text, k) is not None]
            if not fitting:
                batch.fail(column, row, "is not a date" + (" in the order that the rows above use" if example else ""))
            orders = fitting
            example = example or (batch, row)
            if len(orders) == 1:
                return TimeReader(column, "date", orders[0])
        if example is None:
            return TimeReader(column, "date", order)
    if example:
        choices = " or ".join(map(repr, orders))
        example[0].fail(column, example[1], f"is ambiguous, like every date here; set `date_order` to {choices}")
    return TimeReader(column, "number")


def _holds_numbers(column: Text) -> bool:
    firsts = np.flatnonzero(keys_of(column) != MISSING_KEY)[:1000].tolist()
    texts = [text for text in column.take(firsts) if text.casefold() not in NOT_AVAILABLE]
    return 2 * sum(map(is_number, texts)) >= len(texts)


@lru_cache(maxsize=4096)
def _day_or_none(text: str, order: str | None) -> float | None:
    try:
        return parse_day(text, order)
    except ValueError:
        return None


def _kind_of_number(column: str, numbers: Floats) -> str:
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if 1900_00_00 < low <= high < 2200_00_00:
        distinct = np.unique(numbers[~np.isnan(numbers)])
        if all(_day_or_none(cell_text(value), None) is not None for value in distinct):
            return "yyyymmdd"
    named_as_date = re.search("date|day|stamp|time", column, re.IGNORECASE)
    return "excel" if named_as_date and 30_000 < low <= high < 60_000 else "number"


def moment(value: object, dated: bool, option: str, *, end: bool = False) -> float:
    """An option's point in time, on the log's scale. As an `end`, a bare date includes its whole day."""
    text = value.isoformat() if isinstance(value, date) else cell_text(value)
    try:
        if not dated:
            return float(text)
        day, clock = [*re.split(r"(?=\d\d?:)", text, maxsplit=1), ""][:2]
        return parse_day(day, None) + (parse_clock(clock) if clock else DAY - 1e-6 if end else 0)
    except ValueError:
        wanted = "a date such as '2024-03-31'" if dated else "a number, as the time column holds numbers"
        raise InputError(f"{option} must be {wanted}, not {value!r}.") from None


def show_moment(value: float, dated: bool) -> str:
    return str(np.datetime64(int(value // DAY), "D")) if dated else f"{value:.10g}"


def duration(value: object, dated: bool, option: str) -> float:
    """An option's length of time, on the log's scale. With dates, a plain number is days."""
    units = {"": 1, "d": 1, "day": 1, "w": 7, "week": 7, "h": 1 / 24, "hour": 1 / 24}
    if isinstance(value, np.timedelta64):
        value = timedelta(seconds=float(value / np.timedelta64(1, "s")))
    text = f"{value / timedelta(days=1):f}d" if isinstance(value, timedelta) else cell_text(value).lower()
    match = re.fullmatch(r"(\d+\.?\d*)\s*([a-z]*?)s?", text.strip())
    if not match or match[2] not in units or (match[2] and not dated):
        wanted = "a number of days, a timedelta or text such as '8 weeks'" if dated else "a number, as the times are"
        raise InputError(f"{option} must be {wanted}, not {value!r}.")
    if isinstance(value, timedelta):
        return value.total_seconds()
    return float(match[1]) * (units[match[2]] * DAY if dated else 1)
