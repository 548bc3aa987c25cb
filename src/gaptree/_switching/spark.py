"""Count a Spark DataFrame on its executors, with the same coding and the same kernel as any other log."""

import pickle
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError
from gaptree._kernels.folds import N_FOLDS
from gaptree._switching.coding import deal_batch, find_columns, nothing_left, plan_reading
from gaptree._switching.counting import Counted, HouseholdError, Plan, build_matrix, count_folds, make_plan
from gaptree._switching.folds import EMPTY_FOLD
from gaptree._switching.hands import Dealer
from gaptree._switching.matrix import SwitchingMatrix
from gaptree._switching.shelf import Shelf
from gaptree._tables.dictionary import Dictionary
from gaptree._tables.frames import FrameTable
from gaptree._tables.labels import indexed, label, natural
from gaptree._tables.table import BATCH_ROWS, Batch, Column, Table

_NAME = "The Spark DataFrame"
_MESSAGES = "fold int, payload binary"


class _SparkTable(Table):
    def __init__(self, frame: Any) -> None:
        self.name, self.columns, self._frame = _NAME, tuple(map(label, frame.columns)), frame

    def select(self, columns: Sequence[str]) -> Any:
        # Renaming by position spares us Spark's quoting rules for dots and backticks.
        plain = self._frame.toDF(*(f"c{k}" for k in range(len(self.columns))))
        return plain.select([f"c{self.columns.index(name)}" for name in columns])

    def chunks(self, columns: Sequence[str]) -> Iterator[list[Column]]:
        """A sample, then the distinct rows: all that settling a date format needs."""
        for frame in (self.select(columns).dropna().limit(10_000), self.select(columns).distinct()):
            yield from FrameTable(frame.toArrow().rename_columns(list(columns)), _NAME).chunks(columns)


class _Partition(FrameTable):
    def place(self, row: int) -> str:
        return self.name  # its rows have no order, and so no numbers


def _batches(chunks: Iterator[Any], columns: Sequence[str]) -> Iterator[Batch]:
    """Spark's record batches are small, so they are gathered first."""
    import pyarrow

    pending, rows = [], 0
    for chunk in chunks:
        pending.append(chunk)
        rows += len(chunk)
        if rows >= BATCH_ROWS:
            yield from _Partition(pyarrow.Table.from_batches(pending).rename_columns(columns), _NAME).batches(columns)
            pending, rows = [], 0
    if pending:
        yield from _Partition(pyarrow.Table.from_batches(pending).rename_columns(columns), _NAME).batches(columns)


def _messages(payloads: Mapping[int, object]) -> Any:
    import pyarrow

    columns = [
        pyarrow.array(payloads, pyarrow.int32()),
        pyarrow.array(map(pickle.dumps, payloads.values()), pyarrow.binary()),
    ]
    return pyarrow.record_batch(columns, names=["fold", "payload"])


def _received(frame: Any) -> Iterator[tuple[int, Any]]:
    """Our executors send errors as values, because Spark would bury a raised one in a stack trace."""
    for fold, payload in frame.toLocalIterator(prefetchPartitions=True):
        value = pickle.loads(payload)
        if isinstance(value, Exception):
            raise value
        yield fold, value


def count_on_spark(frame: Any, options: Mapping[str, Any], workers: int) -> SwitchingMatrix:
    table = _SparkTable(frame)
    roles = find_columns(table, options)
    reading = plan_reading(roles, table.batches([roles["time"]]), options)
    columns = list(dict.fromkeys(roles.values()))
    selected = table.select(columns)

    def survey(chunks: Iterator[Any]) -> Iterator[Any]:
        """The products, time range and audit, which every executor must agree on before counting."""
        products = Dictionary()
        try:
            for batch in _batches(chunks, columns):
                dealer = Dealer()
                audit = deal_batch(batch, reading, products, dealer)
                found = [
                    ([products.labels[k] for k in np.flatnonzero(pile.present)], pile.first_time, pile.last_time)
                    for pile in dealer.piles.values()
                ]
                yield _messages({0: (found, audit)})
        except InputError as error:
            yield _messages({0: error})

    bought, times = set(), []
    audit: Counter[str] = Counter()
    for _, (found, left_out) in _received(selected.mapInArrow(survey, _MESSAGES)):
        audit += left_out
        for names, *span in found:
            bought.update(names)
            times += span
        _limits.check_products_seen(len(bought))
    if not times:
        raise nothing_left(table, audit)
    labels, codes = tuple(sorted(bought, key=natural)), np.arange(len(bought), dtype=np.int32)
    code_of = indexed(labels)

    def deal(chunks: Iterator[Any]) -> Iterator[Any]:
        products = Dictionary()
        for batch in _batches(chunks, columns):
            dealer = Dealer()
            deal_batch(batch, reading, products, dealer)
            shared = np.array([code_of.get(text, 0) for text in products.labels], np.int32)
            for hand in (pile.hands[0] for pile in dealer.piles.values()):
                hand.lines[:]["product"] = shared[hand.lines[:]["product"]]
                yield _messages({k: hand.cut(k, k + 1) for k in np.flatnonzero(np.diff(hand.starts)).tolist()})

    plan = make_plan(reading, labels, codes, (min(times), max(times)), options)
    dealt = selected.mapInArrow(deal, _MESSAGES)
    return build_matrix(lambda plan: _count_remotely(dealt, plan), plan, audit, options, _household_label, workers)


def _household_label(key: int) -> str:
    return f"{key} (for a text id, this is its hash)"


def _count_remotely(dealt: Any, plan: Plan) -> Counted:
    def count(group: Any) -> Any:
        import pyarrow

        parts = [pickle.loads(payload) for payload in group["payload"].to_pylist()]

        timeline = plan.empty_timeline()
        outcome: object
        try:
            (fold,) = count_folds(parts, plan, timeline, Shelf())
            active = np.flatnonzero(timeline.activity)
            outcome = fold, active, timeline.activity.flat[active]
        except HouseholdError as error:
            outcome = error
        return pyarrow.Table.from_batches([_messages({group["fold"][0].as_py(): outcome})])

    count.__annotations__ = {}  # Spark infers a calling convention from annotations
    folds, timeline = [EMPTY_FOLD] * N_FOLDS, plan.empty_timeline()
    # Grouping by fold hands each household to one call whole; mapInArrow would cut it across batches.
    for index, (fold, active, activity) in _received(dealt.groupBy("fold").applyInArrow(count, _MESSAGES)):
        folds[index] = fold
        timeline.activity.flat[active] += activity
    return folds, timeline
