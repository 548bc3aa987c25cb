"""When each product was bought and switched: enough to see launches, exits and recent sales."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gaptree._kernels.pairs import SWITCH_UNIT
from gaptree._tables.times import DAY
from gaptree._typing import Floats, Ints

LINES, SWITCHES_IN, SWITCHES_OUT = range(3)


@dataclass(frozen=True, eq=False)
class Timeline:
    """Periods are a power of two long and start at multiples of their length, so any two timelines can be added."""

    activity: Ints  # products x periods x (lines, switches in, switches out)
    period_length: float
    first_time: float
    last_time: float
    is_dated: bool

    @classmethod
    def empty(cls, first_time: float, last_time: float, is_dated: bool, n_products: int) -> "Timeline":
        most = 64 if n_products <= 20_000 else 16
        unit = DAY if is_dated else 1.0
        length = unit * 2.0 ** math.floor(math.log2(max((last_time - first_time) / unit / most, 2.0**-20)))
        while last_time // length - first_time // length >= most:
            length *= 2
        n_periods = int(last_time // length - first_time // length) + 1
        return cls(np.zeros((n_products, n_periods, 3), np.int64), length, first_time, last_time, is_dated)

    @property
    def first_period(self) -> float:
        return self.first_time // self.period_length

    @property
    def starts(self) -> Floats:
        return (self.first_period + np.arange(self.activity.shape[1])) * self.period_length

    def regrouped(self, codes: Ints, n_products: int) -> "Timeline":
        activity = np.zeros((n_products, *self.activity.shape[1:]), np.int64)
        np.add.at(activity, codes, self.activity)
        return replace(self, activity=activity)

    def __add__(self, other: "Timeline") -> "Timeline":
        span = min(self.first_time, other.first_time), max(self.last_time, other.last_time)
        total = Timeline.empty(*span, self.is_dated, len(self.activity))
        for part in (self, other):
            periods = np.maximum(part.starts // total.period_length - total.first_period, 0).astype(int)
            np.add.at(total.activity.swapaxes(0, 1), periods, part.activity.swapaxes(0, 1))
        return total

    def recency(self, window: float) -> Floats:
        """(Lines in the last `window` + 1) / (lines in an average window + 1), for each product."""
        starts = np.maximum(self.starts, self.first_time)
        stops = np.minimum(self.starts + self.period_length, self.last_time)
        cut = self.last_time - window
        inside = np.where(starts >= cut, 1, np.clip((stops - cut) / np.maximum(stops - starts, 1e-300), 0, 1))
        lines = self.activity[:, :, LINES]
        average = lines.sum(axis=1) * window / max(self.last_time - self.first_time, window)
        ratio: Floats = (lines @ inside + 1) / (average + 1)
        return ratio

    def strata(self, count: int) -> Floats:
        """Strata x products x 3: the activity in runs of periods with about equally many switches."""
        volume = self.activity[:, :, SWITCHES_IN].sum(axis=0).astype(float)
        busy = volume > 0
        middle = (np.cumsum(volume) - volume / 2) / max(volume.sum(), 1)
        stratum = np.maximum(np.cumsum(busy) - 1, 0) if busy.sum() <= count else np.minimum(middle * count, count - 1)
        merged = np.zeros((count, len(self.activity), 3))
        for period, own in enumerate(stratum.astype(int).tolist()):
            merged[own] += self.activity[:, period]
        merged[..., SWITCHES_IN:] /= SWITCH_UNIT
        return merged
