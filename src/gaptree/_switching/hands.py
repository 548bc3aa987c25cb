"""Coded lines, sorted by household fold, and where they wait to be counted."""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gaptree import _limits
from gaptree._kernels import folds, records
from gaptree._switching.shelf import Shelf, Stored, join
from gaptree._typing import Ints, Records

_SLAB_BYTES = 1 << 25  # the system maps an array this large in huge pages, with far fewer faults
_SPILL_BYTES = 1 << 25  # hands go to disk merged to this size, since each is then mapped once for every fold


@dataclass(frozen=True)
class Hand:
    """Fold k is lines[starts[k]:starts[k + 1]]."""

    lines: Stored
    details: Stored | None
    starts: Ints

    def cut(self, first: int, stop: int) -> "Hand":
        """Those folds alone, in memory."""
        starts = self.starts[first : stop + 1]
        rows = slice(starts[0], starts[-1])
        return Hand(self.lines[rows], None if self.details is None else self.details[rows], starts - starts[0])

    def as_bytes(self) -> tuple[bool, Ints, Ints | None, Ints]:
        """What the pair kernel takes."""
        details = None if self.details is None else self.details[:].view(np.uint8)
        return self.lines.dtype == records.SHORT_LINE, self.lines[:].view(np.uint8), details, self.starts


def gather(hands: Sequence[Hand], first: int, stop: int) -> tuple[Records, Records | None]:
    """Fresh copies of the lines and details of those folds, in order of fold."""
    edges = [hand.starts[first : stop + 1].tolist() for hand in hands]
    rows = [
        (hand, slice(*ends[k : k + 2])) for k in range(stop - first) for hand, ends in zip(hands, edges, strict=True)
    ]
    details = [hand.details[part] for hand, part in rows if hand.details is not None]
    lines = [hand.lines[part] for hand, part in rows]
    if len({hand.lines.dtype.itemsize for hand in hands}) > 1:
        lines = [widened(part) for part in lines]
    return join(lines), join(details) if details else None


def widened(lines: Records) -> Records:
    """As LINE records, whichever kind they were."""
    wide = np.zeros(len(lines), records.LINE)
    for name in records.SHORT_LINE.names or ():
        wide[name] = lines[name]
    return wide


@dataclass
class Pile:
    """All the lines of one segment."""

    hands: list[Hand] = field(default_factory=list)
    present: Ints = field(default_factory=lambda: np.zeros(_limits.PRODUCTS, np.uint8))  # by product code
    first_time: float = math.inf
    last_time: float = -math.inf


class Dealer:
    """Deals lines into piles, from any thread. Past `budget` bytes, they go to a temporary file."""

    def __init__(self, budget: float = math.inf) -> None:
        self.piles: dict[str, Pile] = {}
        self._budget, self._lock, self._disk = budget, threading.Lock(), Shelf(0)
        self._dealt, self._slab = 0, np.empty(0, np.uint8)
        self._loose: dict[str, list[Hand]] = {}
        self._loose_bytes = 0

    def deal(self, segment: str, values: Mapping[str, Any], has_details: bool) -> None:
        """`values` has a column for each role that the log has; products are codes."""
        n, times = len(values["time"]), (float(values["time"].min()), float(values["time"].max()))
        is_short = folds.fit_short_lines(values["time"])
        kind = records.SHORT_LINE if is_short else records.LINE
        line_bytes, size = n * kind.itemsize, n * (kind.itemsize + has_details * records.DETAIL.itemsize)
        with self._lock:
            pile = self.piles.get(segment) or self.piles.setdefault(segment, Pile())
            _limits.check_segments_seen(len(self.piles))
            pile.first_time, pile.last_time = min(pile.first_time, times[0]), max(pile.last_time, times[1])
            self._dealt += size
            stays = self._dealt <= self._budget
            memory = self._from_slab(size) if stays else np.empty(size, np.uint8)
        lines = memory[:line_bytes].view(kind)
        details = memory[line_bytes:].view(records.DETAIL) if has_details else None
        starts = np.empty(folds.N_FOLDS + 1, np.int64)
        folds.deal(is_short, memory, details, starts, pile.present, **values)
        if stays:
            pile.hands.append(Hand(lines, details, starts))
        else:
            self._set_aside(segment, Hand(lines, details, starts), size)

    def finish(self) -> dict[str, Pile]:
        self._spill(self._loose)
        return self.piles

    def _from_slab(self, size: int) -> Ints:
        if len(self._slab) < size:
            self._slab = np.empty(max(size, min(2 * (self._dealt - size), _SLAB_BYTES)), np.uint8)
        memory, self._slab = self._slab[:size], self._slab[size:]
        return memory

    def _set_aside(self, segment: str, hand: Hand, size: int) -> None:
        with self._lock:
            self._loose.setdefault(segment, []).append(hand)
            self._loose_bytes += size
            if self._loose_bytes < _SPILL_BYTES:
                return
            loose, self._loose, self._loose_bytes = self._loose, {}, 0
        self._spill(loose)

    def _spill(self, loose: Mapping[str, Sequence[Hand]]) -> None:
        for segment, hands in loose.items():
            lines, details = gather(hands, 0, folds.N_FOLDS)
            stored = self._disk.put(lines), None if details is None else self._disk.put(details)
            self.piles[segment].hands.append(Hand(*stored, np.sum([hand.starts for hand in hands], axis=0)))
