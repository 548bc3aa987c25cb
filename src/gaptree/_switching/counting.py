"""Run the pair kernel over the folds of a log, wherever their lines are."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError, check_count
from gaptree._kernels import pairs, records
from gaptree._kernels.folds import N_FOLDS
from gaptree._kernels.pool import in_order, spans, thread_count
from gaptree._kernels.status import Status, check
from gaptree._switching.audit import describe
from gaptree._switching.coding import DealtLog, Reading
from gaptree._switching.folds import EMPTY_FOLD, Fold, sum_tallies
from gaptree._switching.hands import Hand
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._switching.shelf import Shelf, part
from gaptree._switching.timeline import SWITCHES_IN, Timeline
from gaptree._tables.blocks import counted
from gaptree._tables.times import duration
from gaptree._typing import Ints, Records

logger = logging.getLogger(__name__)

_ORDINARY_LINES = 2_000  # no household with this many lines or fewer is outsized
_TIMES_TYPICAL = 100
_LINES_PER_THREAD, _LINES_PER_TASK = 30_000, 600_000


@dataclass(frozen=True)
class Plan:
    """Everything that counting a fold needs besides its lines."""

    reading: Reading
    labels: tuple[str, ...]
    codes: Ints
    time_range: tuple[float, float]
    max_interval: float
    max_lines: int

    def empty_timeline(self) -> Timeline:
        return Timeline.empty(*self.time_range, self.reading.times.is_dated, len(self.labels))


class HouseholdError(Exception):
    """A household that cannot be counted; its args are the status and the household's key."""


Counted = tuple[list[Fold], Timeline]


def count_folds(hands: Sequence[Hand], plan: Plan, timeline: Timeline, shelf: Shelf) -> list[Fold]:
    """Every fold that the `hands`, which are in memory, have."""
    sizes = np.diff(np.sum([hand.starts for hand in hands], axis=0))
    given = [hand.as_bytes() for hand in hands if len(hand.lines)]
    rules = {
        "n_products": len(plan.labels),
        "max_basket": _limits.BASKET_PRODUCTS,
        "has_baskets": "basket" in plan.reading.columns,
        "n_periods": timeline.activity.shape[1],
        "max_lines": plan.max_lines,
        "max_interval": plan.max_interval,
        "first_period": timeline.first_period,
        "period_length": timeline.period_length,
    }
    folds: list[Fold] = []
    room = int(sizes.sum()) + 1
    while len(folds) < len(sizes):
        n_sales = int(np.minimum(sizes[len(folds) :], len(plan.labels)).sum()) + 1
        cells, sales = np.empty(room, records.CELL), np.empty(n_sales, records.SALES)
        amounts = np.empty(n_sales, records.AMOUNTS) if plan.reading.has_details else None
        tallies = np.empty(len(sizes) - len(folds), records.TALLY)
        out = cells, sales, amounts, tallies.view(np.uint8), timeline.activity
        status, done = pairs.count(given, len(folds), len(sizes), plan.codes, rules, *out)
        if status in (Status.BASKET_TOO_LARGE, Status.WEIGHT_VARIES):
            raise HouseholdError(status, int(tallies["culprit"][done]))
        if status == Status.NO_SPACE:  # baskets can make more cells than lines
            room = max(room, int(tallies["n_cells"][done]) * min(len(tallies) - done, 4))
        else:
            check(status)
        folds += _split(cells, sales, amounts, tallies[:done], shelf)
    return folds


def _split(cells: Records, sales: Records, amounts: Records | None, tallies: Records, shelf: Shelf) -> list[Fold]:
    """The folds that the kernel wrote end to end."""
    cell_edges, sales_edges = ([0, *np.cumsum(tallies[name]).tolist()] for name in ("n_cells", "n_sales"))
    cells.resize(cell_edges[-1], refcheck=False)
    stored, amounts = shelf.put(cells), EMPTY_FOLD.amounts if amounts is None else amounts
    return [
        Fold(part(stored, *cell_span), sales[start:stop], amounts[start:stop], tallies[k : k + 1])
        for k, (cell_span, (start, stop)) in enumerate(zip(pairwise(cell_edges), pairwise(sales_edges), strict=True))
    ]


def _count_locally(log: DealtLog, plan: Plan, workers: int) -> Counted:
    shelf, n_lines = Shelf(log.budget), sum(len(hand.lines) for hand in log.hands)
    idle = [plan.empty_timeline() for _ in range(min(thread_count(workers), n_lines // _LINES_PER_THREAD + 1))]

    def count(span: tuple[int, int]) -> list[Fold]:
        timeline = idle.pop()
        try:
            return count_folds([hand.cut(*span) for hand in log.hands], plan, timeline, shelf)
        finally:
            idle.append(timeline)

    tasks = spans(N_FOLDS, min(max(N_FOLDS * _LINES_PER_TASK // n_lines, 1), N_FOLDS // len(idle)))
    folds = [fold for run in in_order(count, tasks, len(idle)) for fold in run]
    return folds, replace(idle[0], activity=sum((timeline.activity for timeline in idle[1:]), idle[0].activity))


def count_log(log: DealtLog, options: Mapping[str, Any], workers: int) -> SwitchingMatrix:
    plan = make_plan(log.reading, log.labels, log.codes, log.time_range, options)
    engine = lambda plan: _count_locally(log, plan, workers)  # noqa: E731
    return build_matrix(engine, plan, log.audit, options, log.household_label, workers)


def make_plan(
    reading: Reading, labels: tuple[str, ...], codes: Ints, time_range: tuple[float, float], options: Mapping[str, Any]
) -> Plan:
    return Plan(reading, labels, codes, time_range, longest_interval(reading, options), line_limit(options))


def longest_interval(reading: Reading, options: Mapping[str, Any]) -> float:
    interval = options["max_interval"]
    return math.inf if interval is None else duration(interval, reading.times.is_dated, "max_interval")


def line_limit(options: Mapping[str, Any]) -> int:
    """Under "auto", the limit for a first pass."""
    most = options["max_lines"]
    if most in ("auto", None):
        return _ORDINARY_LINES if most else 2**62
    check_count("max_lines", most, 1, 2**62)
    return int(most)


def outsized_above(sizes: Ints) -> int:
    """The most lines that a real household may have, given how many households have up to 1, 2, 4, ... lines."""
    typical = 2 ** int(np.searchsorted(np.cumsum(sizes), sizes.sum() / 2))
    return max(_ORDINARY_LINES, _TIMES_TYPICAL * int(typical))


def build_matrix(
    engine: Callable[[Plan], Counted],
    plan: Plan,
    audit: Counter[str],
    options: Mapping[str, Any],
    household_label: Callable[[int], str],
    workers: int,
) -> SwitchingMatrix:
    try:
        folds, timeline = engine(plan)
        sizes = sum_tallies(folds)["sizes"][0]
        limit = outsized_above(sizes)
        # The limit depends on all the folds, so heavy buyers that the first pass set aside take a second.
        may_be_real = sizes[_ORDINARY_LINES.bit_length() : limit.bit_length() + 1].any()
        if options["max_lines"] == "auto" and limit > plan.max_lines and may_be_real:
            del folds
            folds, timeline = engine(replace(plan, max_lines=limit))
    except HouseholdError as error:
        raise explain(error.args[0], household_label(error.args[1]), plan.reading) from None
    settings = {
        **{role: plan.reading.columns.get(role) for role in ("basket", "quantity", "revenue", "weight", "context")},
        "max_interval": None if math.isinf(plan.max_interval) else plan.max_interval,
    }
    matrix = SwitchingMatrix._from_folds(plan.labels, folds, timeline, audit, settings, workers)
    logger.info(
        "Counted %s among %d products. %s", counted(matrix.n_pairs, "pair"), len(plan.labels), describe(matrix.audit)
    )
    if options["check_order"]:
        _refuse_if_sorted(folds, timeline, plan.reading)
    return matrix


def explain(status: int, household: str, reading: Reading) -> InputError:
    if status == Status.WEIGHT_VARIES:
        return InputError(
            f"Column {reading.columns['weight']!r} varies within household {household!r}; "
            "give each household one weight."
        )
    return InputError(
        f"Household {household!r} has more than {_limits.BASKET_PRODUCTS:,} products in one basket or at one time, "
        "which is the limit. Is it a store's default card? Leave it out, or lower `max_lines`."
    )


def _refuse_if_sorted(folds: Sequence[Fold], timeline: Timeline, reading: Reading) -> None:
    """Real shoppers come back to products they left, at least as often as chance would have it."""
    tally = sum_tallies(folds)[0]
    arrivals = timeline.activity[..., SWITCHES_IN].sum(axis=1)
    expected = tally["chances_to_return"] * np.sum((arrivals / max(arrivals.sum(), 1)) ** 2)
    if expected >= 20 and tally["returns"] < 0.02 * expected:
        raise InputError(
            f"The log seems to be sorted by product within household: households return to an earlier product "
            f"{tally['returns']:,} times, where chance alone would give about {expected:,.0f}. So column "
            f"{reading.columns['time']!r} is not the order of purchase, and the switching would be an artefact. "
            "Use real dates, or a duplication table, which needs no order. (`check_order=False` overrides this.)"
        )
