"""The result of a gap test, and what it means in plain words."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree._concepts.comparisons import letter
from gaptree._concepts.scores import ConceptScores
from gaptree._errors import check_choice, check_fraction
from gaptree._result import Result, result
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet, counted, facts, names, p_is
from gaptree._typing import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEVELS = (0.1, 0.05, 0.025, 0.01, 0.005, 0.001)


@result
class GapTest(Result):
    """Concepts, best first, with the gaps between them. `gaps[i]` lies below concept `i`.

    Attributes:
        labels: The concepts.
        scores: Their scores.
        bases: Their bases, if known.
        errors: Their standard errors, if known.
        gaps: The differences between neighbours.
        p_single: The paper's P, for a gap chosen in advance.
        p_sidak: The paper's 1 - (1 - P)^k.
        pvalue: Family-wise under `null`; NaN where the gap was not examined.
        clusters: The concepts between significant gaps.
        best_cluster: The top cluster; empty if there is no break, or none that does more than shed the worst.
        hurdle: The lowest score in the best cluster, or None.
        leaders: The concepts that cannot be told from the best. This and the next four need bases or errors.
        intervals: Each score's confidence interval.
        rank_intervals: The best and worst true rank that each concept could have.
        p_best: Each concept's probability of being the best, under a flat prior.
        letters: The concepts that each one beats, lettered in rank order: capitals at 95%, lower case at 90%.
    """

    _title = "Which concepts are the best?"

    labels: tuple[str, ...]
    scores: Floats
    bases: Floats | None
    errors: Floats | None
    gaps: Floats
    p_single: Floats
    p_sidak: Floats
    pvalue: Floats
    clusters: tuple[tuple[str, ...], ...]
    best_cluster: tuple[str, ...]
    hurdle: float | None
    leaders: tuple[str, ...] | None = None
    intervals: Floats | None = None
    rank_intervals: Ints | None = None
    p_best: Floats | None = None
    letters: tuple[str, ...] | None = None
    null: str
    among: str | int
    alpha: float
    method: str
    n_resamples: int | None
    seed: int
    _scores: ConceptScores

    def critical_gaps(self, levels: Sequence[float] | float = _LEVELS) -> Floats:
        """The paper's Table Two: the width at which one gap, chosen in advance, has each significance level."""
        for level in np.ravel(levels):
            check_fraction("Each level", level)
        widths: Floats = -np.ptp(self.scores) * np.expm1(np.log(levels) / (len(self.scores) - 2))
        return widths

    @property
    def uniform_fit(self) -> float:
        """R-squared of the percentile plot against a straight line; NaN if all scores are equal."""
        if not self.gaps.any():
            return float("nan")
        return float(np.corrcoef(self.scores, np.arange(len(self.scores)))[0, 1] ** 2)

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        return " ".join([*self._about_leaders(), *self._about_breaks()])

    @property
    def notes(self) -> tuple[str, ...]:
        """What was counted, and what limits the finding."""
        notes, n = list(self._scores.notes), len(self.labels)
        if self.errors is None:
            notes.append(
                "Sampling error is unknown without bases or standard errors, so there are no leaders or intervals, "
                "and a break is harder to prove."
            )
        if n <= 8:
            notes.append(f"With only {n} concepts a gap test has almost no power: finding no break says little.")
        if self.null == "uniform":
            notes.append("This is the paper's test. It ignores sampling noise, so it finds breaks too readily.")
        field = self.scores[len(self.best_cluster) :]
        if self.best_cluster and len(field) > 4 and np.mean((field - field.mean()) ** 3) > 0.3 * field.std() ** 3:
            notes.append(
                "The other scores trail off towards the top, which can mimic a break; see the percentile plot."
            )
        return tuple(notes)

    def _show(self, value: float) -> str:
        return format(value, self._scores._format)

    def _about_leaders(self) -> Iterator[str]:
        if self.leaders is None:
            return
        sure = f"{100 * (1 - self.alpha):g}% confidence"
        if len(self.leaders) == 1:
            yield f"{self.leaders[0]} is the sole leader: it is the best concept, with {sure}."
        elif len(self.leaders) == len(self.labels):
            yield f"All {len(self.labels):,} concepts are leaders: none can be ruled out as the best, with {sure}."
        else:
            yield f"The leaders are {names(self.leaders)}:"
            yield f"the best concept is one of these {len(self.leaders)}, with {sure}."

    def _about_breaks(self) -> Iterator[str]:
        top = len(self.clusters[0]) - 1
        if len(self.clusters) == 1:
            nearest = int(np.nanargmin(self.pvalue))
            yield "There is no significant gap, so no natural break, best cluster or hurdle."
            if self.pvalue[nearest] < 1:
                yield f"The nearest to one is {self._gap(nearest)}."
        elif self.hurdle is None:
            worst = self.labels[top + 1 :]
            yield f"There is no best cluster or hurdle: {self._gap(top)} only sheds the worst ({names(worst, 5)})."
        else:
            yield f"A natural break, {self._gap(top)}, sets the best cluster apart: {names(self.best_cluster)}."
            yield f"The hurdle for a new concept is {self._show(self.hurdle)}."
        if len(self.clusters) > 2:
            yield f"The scores have {counted(len(self.clusters) - 2, 'more break')} lower down."

    def _gap(self, index: int) -> str:
        return f"the gap of {self._show(self.gaps[index])} below {self.labels[index]} ({p_is(self.pvalue[index])})"

    def to_columns(self) -> dict[str, Any]:
        per_gap = {"gap": self.gaps, "p_single": self.p_single, "p_sidak": self.p_sidak, "pvalue": self.pvalue}
        columns = {
            **self._scores.to_columns(),
            **{name: np.append(values, np.nan) for name, values in per_gap.items()},
            "cluster": np.repeat(np.arange(len(self.clusters)) + 1, [len(cluster) for cluster in self.clusters]),
        }
        if self.intervals is not None and self.rank_intervals is not None:
            columns |= {
                "leader": self._is_leader(),
                "low": self.intervals[:, 0],
                "high": self.intervals[:, 1],
                "best_rank": self.rank_intervals[:, 0],
                "worst_rank": self.rank_intervals[:, 1],
                "p_best": self.p_best,
                "letter": [letter(position) for position in range(len(self.labels))],
                "beats": list(self.letters or ()),
            }
        return columns

    def _is_leader(self) -> list[bool]:
        leaders = set(self.leaders or ())
        return [name in leaders for name in self.labels]

    def plot(self, ax: "Axes | None" = None, *, kind: str = "percentile") -> "Axes":
        """The paper's "percentile" plot with the breaks and hurdle marked, or each concept's "intervals"."""
        from gaptree._plots.concepts import interval_plot, percentile_plot

        check_choice("kind", kind, ("percentile", "intervals"))
        breaks = np.flatnonzero(self.pvalue <= self.alpha)
        if kind == "intervals":
            return interval_plot(self.labels, self.scores, self.intervals, self._is_leader(), breaks, ax=ax)
        nearest = breaks if len(breaks) or not self.gaps.any() else [int(np.nanargmin(self.pvalue))]
        marks = {int(k): f"gap {self._show(self.gaps[k])}, {p_is(self.pvalue[k])}" for k in nearest}
        return percentile_plot(
            self.labels, self.scores, marks, len(self.best_cluster), bool(len(breaks)), self.uniform_fit, ax=ax
        )

    def _contents(self) -> dict[str, Any]:
        return {**super()._contents(), "uniform_fit": self.uniform_fit, "notes": self.notes}

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self.verdict, is_finding=True)
        if self.intervals is not None:
            caption = f"Bars are {100 * (1 - self.alpha):g}% intervals."
            yield Picture("Concepts", partial(self.plot, kind="intervals"), caption)
        yield Picture("Percentile plot", self.plot, "Evenly spread scores lie on the line; a break is a step in it.")
        yield from self._sheets()
        yield from map(Paragraph, self.notes)
        critical = {"level": _LEVELS, "gap": self.critical_gaps()}
        title = "The paper's critical gaps, for one gap chosen in advance"
        yield Sheet(title, critical, {"level": "g", "gap": self._scores._format}, is_detail=self.null != "uniform")
        settings = ("null", "among", "alpha", "method", "n_resamples", "seed")
        yield facts("Settings", {name: getattr(self, name) for name in settings})

    def _sheets(self) -> Iterator[Block]:
        table, score = self.to_columns(), self._scores._format
        columns = {"concept": table["concept"], "score": self.scores, "cluster": table["cluster"]}
        if len(self.clusters) == 1:
            del columns["cluster"]
        if self.intervals is not None and self.rank_intervals is not None:
            columns = {"id": table["letter"], **columns, **({} if self.bases is None else {"base": self.bases})}
            columns |= {
                "interval": [f"{self._show(low)} to {self._show(high)}" for low, high in self.intervals],
                "rank": [f"{low}" if low == high else f"{low}-{high}" for low, high in self.rank_intervals],
                "P(best)": self.p_best,
                "beats": table["beats"],
            }
        formats = {"score": score, "cluster": "d", "base": ",.0f", "interval": "", "rank": "", "P(best)": ".0%"}
        yield Sheet("Concepts", columns, formats, shown=60)
        if self.letters:
            yield Paragraph("Under 'beats' are the ids that a concept outscores: capitals at 95%, lower case at 90%.")
        order = np.lexsort((-self.gaps, self.pvalue))[: np.count_nonzero(~np.isnan(self.pvalue))]
        gaps = {
            "below": [self.labels[k] for k in order],
            "gap": self.gaps[order],
            f"p ({self.null} null)": self.pvalue[order],
            "paper's P": self.p_single[order],
            "1-(1-P)^k": self.p_sidak[order],
        }
        formats = {"gap": score, **dict.fromkeys(list(gaps)[2:], "p")}
        yield Sheet("Gaps, most significant first", gaps, formats, shown=max(5, len(self.clusters)))
