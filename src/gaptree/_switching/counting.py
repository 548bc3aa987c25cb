"""Run the pair kernel over the folds of a log, wherever their lines are."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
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
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._switching.shelf import Shelf
from gaptree._switching.timeline import SWITCHES_IN, Timeline
from gaptree._tables.blocks import counted
from gaptree._tables.times import duration
from gaptree._typing import Ints, Records

logger = logging.getLogger(__name__)

_ORDINARY_LINES = 2_000  # no household with this many lines or fewer is outsized
_TIMES_TYPICAL = 100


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


def count_fold(read: Callable[[], tuple[Records, Records | None]], plan: Plan, timeline: Timeline) -> Fold:
    lines, details = read()
    if not len(lines):
        return EMPTY_FOLD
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
    sales, tally = np.empty(len(plan.labels), records.SALES), np.zeros(1, records.TALLY)
    cells = np.empty(len(lines), records.CELL)
    status = pairs.count(lines, details, plan.codes, rules, cells, sales, timeline.activity, tally.view(np.uint8))
    if status == Status.NO_SPACE:  # baskets can make more cells than lines
        cells = np.empty(tally["n_cells"][0], records.CELL)
        status = pairs.count(*read(), plan.codes, rules, cells, sales, timeline.activity, tally.view(np.uint8))
    if status in (Status.BASKET_TOO_LARGE, Status.WEIGHT_VARIES):
        raise HouseholdError(status, int(tally["culprit"][0]))
    check(status)
    cells.resize(tally["n_cells"][0], refcheck=False)
    sales.resize(tally["n_sales"][0], refcheck=False)
    return Fold(cells, sales, tally)


def _count_locally(log: DealtLog, plan: Plan, workers: int) -> Counted:
    shelf, threads = Shelf(log.budget), thread_count(workers)
    n_lines = sum(len(hand.lines) for hand in log.hands)
    idle = [plan.empty_timeline() for _ in range(threads if n_lines > 1 << 16 else 1)]

    def count(span: tuple[int, int]) -> list[Fold]:
        timeline = idle.pop()
        try:
            folds = [count_fold(lambda k=k: log.fold(k), plan, timeline) for k in range(*span)]  # type: ignore[misc]
        finally:
            idle.append(timeline)
        return [replace(fold, cells=shelf.put(fold.cells[:])) for fold in folds]

    tasks = spans(N_FOLDS, min(max(N_FOLDS * 300_000 // n_lines, 1), 32))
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
