"""`source_of_volume`: where a product's growth came from, or its decline went."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree import _limits
from gaptree._decisions.households import Lines, Panel
from gaptree._errors import InputError, check_choice
from gaptree._kernels.folds import N_FOLDS
from gaptree._result import Result, result
from gaptree._switching.audit import describe
from gaptree._switching.resampling import bootstrap_sums, check_resampling, percentile_interval
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet, facts, names
from gaptree._tables.labels import as_labels, positions
from gaptree._tables.times import DAY, moment, show_moment
from gaptree._typing import Floats, Ints, TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OTHER_SOURCES = ("new buyers", "lapsed buyers", "more buying", "less buying")
Period = tuple[float, float]


@result
class SourceOfVolume(Result):
    """The change in a product's volume between two periods, split into parts that add up to it.

    Attributes:
        focus: The product or state.
        measure: "purchases", "units" or "revenue".
        periods: The two periods, as text.
        before: Its volume in the first.
        after: Its volume in the second.
        change: The difference, which is also the sum of `net`.
        sources: Each competitor, then buyers new to the category, buyers who left it, and buyers who stayed and
            bought more or less in all.
        won: The volume won from each source.
        lost: The volume lost to it.
        net: Won less lost.
        intervals: Household-bootstrap intervals for `net`.
        change_interval: The same for the whole change.
    """

    _title = "Source of volume"

    focus: str
    measure: str
    periods: tuple[str, str]
    before: float
    after: float
    change: float
    sources: tuple[str, ...]
    won: Floats
    lost: Floats
    net: Floats
    intervals: Floats
    change_interval: Floats
    confidence: float
    seed: int
    audit: Mapping[str, int]
    notes: tuple[str, ...]

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        low, high = self.change_interval
        said = f"{self.focus} went from {self.before:,.0f} to {self.after:,.0f} in {self.measure}"
        said += f", a change of {self.change:+,.0f}"
        said += "." if np.isnan(low) else f" ({self.confidence:.0%} interval {low:+,.0f} to {high:+,.0f})."
        largest = [f"{self.sources[k]} ({self.net[k]:+,.0f})" for k in np.argsort(-np.abs(self.net))[:3] if self.net[k]]
        return f"{said} The largest parts are {names(largest)}." if largest else said

    def to_columns(self) -> dict[str, Any]:
        low, high = self.intervals.T
        kinds = ["switching"] * (len(self.sources) - len(_OTHER_SOURCES)) + ["category"] * len(_OTHER_SOURCES)
        return {
            "source": list(self.sources),
            "kind": kinds,
            "won": self.won,
            "lost": self.lost,
            "net": self.net,
            "low": low,
            "high": high,
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """A waterfall from the first period's volume to the second's."""
        from gaptree._plots.flows import waterfall_plot

        n = len(self.sources) - len(_OTHER_SOURCES)
        steps = [
            (f"{'won from' if net > 0 else 'lost to'} {name}", net)
            for name, net in zip(self.sources[: min(n, 8)], self.net, strict=False)
        ]
        steps += [(f"{n - 8:,} other competitors", self.net[8:n].sum())] * (n > 8)
        steps += zip(_OTHER_SOURCES, self.net[n:], strict=True)
        return waterfall_plot(self.periods, self.before, steps, f"{self.focus}: {self.measure}", ax=ax)

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self.verdict, is_finding=True)
        yield Picture("From one period to the next", self.plot)
        columns, n = self.to_columns(), len(self.sources) - len(_OTHER_SOURCES)
        del columns["kind"]
        formats = {"won": ",.1f", "lost": ",.1f", **dict.fromkeys(("net", "low", "high"), "+,.1f")}
        for title, rows in (("Switching with competitors", slice(n)), ("Buying the category", slice(n, None))):
            yield Sheet(
                f"{title}, with {self.confidence:.0%} intervals",
                {name: values[rows] for name, values in columns.items()},
                formats,
                shown=12,
            )
        yield Paragraph(
            " ".join([f"The periods are {self.periods[0]} and {self.periods[1]}.", *self.notes, describe(self.audit)])
        )
        yield facts("Settings", {"measure": self.measure, "seed": self.seed})


def source_of_volume(
    purchases: TableLike,
    focus: object,
    products: TableLike | None = None,
    *,
    before: Sequence[object] | None = None,
    after: Sequence[object] | None = None,
    by: str | Sequence[str] | None = None,
    measure: str | None = None,
    product: str = "product",
    where: Mapping[str, object] | None = None,
    confidence: float = 0.9,
    n_bootstrap: int = 1000,
    seed: int = _limits.SEED,
    workers: int = 1,
    **reading: Any,
) -> SourceOfVolume:
    """Split the change in a product's volume between two periods into its sources.

    Within each household, gains and losses are matched in proportion; what is left over is more or less buying.

    Args:
        purchases: The log. Options such as `household`, `time` and `quantity` are those of `count_switches`.
        focus: A product, several taken together, or {attribute: state}.
        products: The product table, for an attribute state, `by` or `where`.
        before: The (first, last) date or time of the first period; by default the first half of the log.
        after: The same for the second period.
        by: Group the competitors by these attributes; by default the focus's own attribute, or single products.
        measure: "purchases", "units" or "revenue"; by default units if there is a quantity column.
        where: {column: value or values} of the product table, to take one category of a larger log.
    """
    check_resampling(n_bootstrap, confidence, seed)
    measure = measure or ("units" if reading.get("quantity") else "purchases")
    check_choice("measure", measure, ("purchases", "units", "revenue"))
    needed = {"units": "quantity", "revenue": "revenue"}.get(measure)
    if needed and not reading.get(needed):
        raise InputError(f"measure={measure!r} needs the `{needed}` column.")
    panel = Panel(purchases, products, product, where, reading, workers)
    if isinstance(focus, Mapping):
        is_focus = panel.attributes(list(focus)).matching(focus)
        title, by = ", ".join(f"{name} {names(as_labels(state))}" for name, state in focus.items()), by or list(focus)
    else:
        title, is_focus = names(as_labels(focus), 3), np.zeros(len(panel.log.labels), bool)
        is_focus[positions(as_labels(focus), panel.log.labels, "products", "the log")] = True
    groups, labels = panel.groups(by)
    groups, periods, dated = (
        np.where(is_focus, len(labels), groups),
        _periods(panel, before, after),
        panel.log.reading.times.is_dated,
    )

    # For each fold: won from and lost to each competitor and each other source, then the focus's two volumes.
    parts, volumes, sold = np.zeros((N_FOLDS, 2, len(labels) + len(_OTHER_SOURCES))), np.zeros(2), np.zeros(2)
    for lines in panel.folds():
        amounts = lines.detail("weight") * (1 if measure == "purchases" else lines.detail(measure))
        by_period = np.array([amounts * ((start <= lines.times) & (lines.times <= end)) for start, end in periods])
        parts[lines.fold] = _decompose(lines, groups[lines.products], by_period, len(labels))
        volumes, sold = volumes + by_period @ is_focus[lines.products], sold + np.abs(by_period).sum(axis=1)
    first, second = (f"{show_moment(start, dated)} to {show_moment(end, dated)}" for start, end in periods)
    if not sold.all():
        raise InputError(f"Nothing was bought from {second if sold[0] else first}; check the periods.")
    won, lost = parts.sum(axis=0)
    rivals = np.flatnonzero((won + lost)[: len(labels)])
    shown = [*rivals[np.argsort(-np.abs(won - lost)[rivals], kind="stable")], *range(len(labels), len(won))]
    replicates = bootstrap_sums((parts[:, 0] - parts[:, 1])[:, shown], n_bootstrap, seed)
    lengths = [end - start + (0 if dated else 1) for start, end in periods]
    uneven = "They differ in length, which shows up as more or less buying."
    return SourceOfVolume(
        focus=title,
        measure=measure,
        periods=(first, second),
        before=float(volumes[0]),
        after=float(volumes[1]),
        change=float(volumes[1] - volumes[0]),
        sources=tuple([*labels, *_OTHER_SOURCES][k] for k in shown),
        won=won[shown],
        lost=lost[shown],
        net=(won - lost)[shown],
        intervals=percentile_interval(replicates, confidence),
        change_interval=percentile_interval(replicates.sum(axis=1), confidence),
        confidence=confidence,
        seed=seed,
        audit=dict(+panel.audit),
        notes=(uneven,) if abs(lengths[0] - lengths[1]) > 0.05 * max(lengths) else (),
    )


def _periods(panel: Panel, before: Sequence[object] | None, after: Sequence[object] | None) -> tuple[Period, Period]:
    dated, (first, last) = panel.log.reading.times.is_dated, panel.log.time_range
    if before is None and after is None:
        if dated and last - first >= 2 * DAY:  # whole days, so that the periods can be named
            middle = (first // DAY + last // DAY + 1) // 2 * DAY
            return (first // DAY * DAY, middle - 1e-6), (middle, (last // DAY + 1) * DAY - 1e-6)
        middle = (first + last) / 2
        return (first, middle), (float(np.nextafter(middle, np.inf)), last)
    periods = []
    for option, period in (("before", before), ("after", after)):
        if period is None or isinstance(period, str) or np.shape(np.array(period, dtype=object)) != (2,):
            raise InputError(f"Give both periods as (first, last); {option} is {period!r}.")
        periods.append((moment(period[0], dated, option), moment(period[1], dated, option, end=True)))
    if not periods[0][0] <= periods[0][1] < periods[1][0] <= periods[1][1]:
        raise InputError("Each period must run from first to last, and `before` must end before `after` starts.")
    return periods[0], periods[1]


def _decompose(lines: Lines, groups: Ints, by_period: Floats, focus: int) -> Floats:
    """Won and lost, by competitor and then by other source. The focus is the last group."""
    keys, holding = np.unique(lines.households.astype(np.int64) * (focus + 1) + groups, return_inverse=True)
    household, group = np.divmod(keys, focus + 1)
    change = np.bincount(holding, by_period[1] - by_period[0])
    own = np.bincount(household, change * (group == focus))
    bought = [np.bincount(lines.households, amounts != 0) > 0 for amounts in by_period]
    stayed = bought[0] & bought[1]
    gains, losses = np.bincount(household, np.maximum(change, 0)), np.bincount(household, np.maximum(-change, 0))
    matched = stayed * own / np.maximum(np.maximum(gains, losses), 1e-300)
    # The focus's gain is set against the others' losses, and its loss against their gains.
    swapped = np.abs(change) * matched[household] * (change * own[household] < 0)
    unmatched = stayed * own - np.bincount(household, swapped)
    others = np.array(
        [own * ~bought[0], own * (bought[0] & ~bought[1]), np.maximum(unmatched, 0), np.minimum(unmatched, 0)]
    )
    return np.array(
        [
            np.append(
                np.bincount(group, np.maximum(sign * swapped, 0), focus + 1)[:focus],
                np.maximum(sign * others, 0).sum(axis=1),
            )
            for sign in (1, -1)
        ]
    )
