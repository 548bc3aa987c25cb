"""`place_concepts`: new concepts against a databank of earlier scores."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from gaptree._concepts import comparisons
from gaptree._concepts.gap_test import gap_test
from gaptree._concepts.scores import ConceptScores, as_scores, shares_with_bases
from gaptree._concepts.verdict import GapTest
from gaptree._errors import InputError
from gaptree._result import Result, result
from gaptree._tables.blocks import Block, Heading, Paragraph, Picture, Sheet, names
from gaptree._tables.labels import check_distinct
from gaptree._typing import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@result
class Placement(Result):
    """Where new concepts stand in a databank.

    Attributes:
        labels: The new concepts, best first.
        scores: Their scores.
        percentiles: The percentage of the databank that each one beats, ties counting half.
        ranks: Each one's rank among old and new together.
        hurdle: The databank's hurdle, or None if it has no best cluster.
        clears: Whether each reaches the hurdle; None without one.
        p_clears: The probability that its true score does, given both errors; None without a hurdle or errors.
        joined: The concepts that enter the best cluster once the new ones are added.
        left: Those that drop out of it.
        before: The gap test of the databank alone.
        after: The gap test of all the concepts.
    """

    _title = "New concepts against the databank"

    labels: tuple[str, ...]
    scores: Floats
    percentiles: Floats
    ranks: Ints
    hurdle: float | None
    clears: tuple[bool, ...] | None
    p_clears: Floats | None
    joined: tuple[str, ...]
    left: tuple[str, ...]
    before: GapTest
    after: GapTest

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        show, said = self.after._show, []
        for k, name in enumerate(self.labels[:5]):
            text = f"{name} scores {show(self.scores[k])}, ahead of {self.percentiles[k]:.0f}% of the databank"
            if self.hurdle is not None and self.clears is not None:
                text += f", and {'clears' if self.clears[k] else 'misses'} the hurdle of {show(self.hurdle)}"
            if self.p_clears is not None:
                text += f" (the chance that its true score clears it is {self.p_clears[k]:.0%})"
            said.append(text + ".")
        if self.hurdle is None:
            said.append("The databank has no best cluster, so there is no hurdle to clear.")
        moves = [f"{verb} {names(moved)}" for verb, moved in (("gains", self.joined), ("loses", self.left)) if moved]
        if moves or self.hurdle is not None:
            said.append(f"With the new concepts in it, the best cluster {' and '.join(moves) or 'stays as it is'}.")
        return " ".join(said)

    def to_columns(self) -> dict[str, Any]:
        leaders = self.after.leaders
        optional = {
            "clears": self.clears and list(self.clears),
            "p_clears": self.p_clears,
            "leader": leaders and [name in leaders for name in self.labels],
        }
        columns = {
            "concept": list(self.labels),
            "score": self.scores,
            "percentile": self.percentiles,
            "rank": self.ranks,
        }
        return columns | {name: values for name, values in optional.items() if values is not None}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """All the concepts with their intervals, the new ones marked."""
        from gaptree._plots.concepts import interval_plot

        after = self.after
        is_new = [name in self.labels for name in after.labels]
        breaks = np.flatnonzero(after.pvalue <= after.alpha)
        return interval_plot(after.labels, after.scores, after.intervals, is_new, breaks, marked_as="new", ax=ax)

    def _blocks(self) -> Iterator[Block]:
        yield Paragraph(self.verdict, is_finding=True)
        yield Picture("The new concepts among the old", self.plot)
        formats = {"score": self.after._scores._format, "percentile": ".0f", "rank": "d", "p_clears": ".0%"}
        yield Sheet("New concepts", self.to_columns(), formats)
        yield Heading("The databank with the new concepts in it")
        yield from (
            block for block in self.after._blocks() if not (isinstance(block, Picture) and block.title == "Concepts")
        )


def place_concepts(
    new: Any,
    databank: Any,
    *,
    bases: Any = None,
    errors: Any = None,
    databank_bases: Any = None,
    databank_errors: Any = None,
    unit: str | None = None,
    **options: Any,
) -> Placement:
    """Place new concepts against earlier scores.

    `new` and `databank` take any form that `gap_test` does; the databank is usually your own table of concept,
    score and base. `bases` and `errors` belong to the new concepts. Other options go to `gap_test`.
    """
    bank = as_scores(databank, databank_bases, databank_errors, unit)
    if np.isscalar(new) and not isinstance(new, str):
        new = {"new": new}
    elif isinstance(new, list | tuple | np.ndarray):
        new = {f"new {position + 1}": score for position, score in enumerate(new)}
    fresh = as_scores(new, bases, errors, unit)
    if not fresh.labels:
        raise InputError("There are no new concepts to place.")
    fresh = _in_unit_of(bank, fresh)._best_first()
    check_distinct([*bank.labels, *fresh.labels], "The new concepts and the databank")
    before, after = gap_test(bank, **options), gap_test(_together(bank, fresh), **options)
    below, not_above = (np.searchsorted(before.scores[::-1], fresh.scores, side) for side in ("left", "right"))
    hurdle = before.hurdle
    return Placement(
        labels=fresh.labels,
        scores=fresh.scores,
        percentiles=50 * (below + not_above) / len(bank.labels),
        ranks=1 + np.searchsorted(-after.scores, -fresh.scores),
        hurdle=hurdle,
        clears=None if hurdle is None else tuple((fresh.scores >= hurdle).tolist()),
        p_clears=None if hurdle is None or fresh.errors is None else _p_clears(fresh, before),
        joined=tuple(name for name in after.best_cluster if name not in before.best_cluster),
        left=tuple(name for name in before.best_cluster if name not in after.best_cluster),
        before=before,
        after=after,
    )


def _in_unit_of(bank: ConceptScores, fresh: ConceptScores) -> ConceptScores:
    if fresh._full and bank._full and fresh.bases is not None and bank.unit:
        return shares_with_bases(
            fresh.labels,
            fresh.scores * (bank._full / fresh._full),
            fresh.bases,
            bank.unit,
            notes=fresh.notes,
            correlation=fresh.correlation,
        )
    sizes = [float(np.abs(scores.scores).max(initial=0)) for scores in (bank, fresh)]
    if 0 < min(sizes) <= 1 and max(sizes) > 10:
        raise InputError(
            f"The databank's scores reach {sizes[0]:g} and the new ones {sizes[1]:g}: one seems to be in proportions "
            "and the other in percent. Put them on one scale."
        )
    return fresh


def _together(bank: ConceptScores, fresh: ConceptScores) -> ConceptScores:
    """What only one side knows, such as bases, is left out."""
    parts = {name: (getattr(bank, name), getattr(fresh, name)) for name in ("scores", "bases", "errors", "_steps")}
    joined: dict[str, Any] = {
        name: None if a is None or b is None else np.concatenate([a, b]) for name, (a, b) in parts.items()
    }
    correlation = None
    if joined["errors"] is not None and (bank.correlation is not None or fresh.correlation is not None):
        correlation = np.eye(len(joined["scores"]))
        for part, own in ((slice(len(bank.labels)), bank), (slice(len(bank.labels), None), fresh)):
            if own.correlation is not None:
                correlation[part, part] = own.correlation
    unit = bank.unit if bank.unit == fresh.unit else None
    notes = tuple(dict.fromkeys(bank.notes + fresh.notes))
    return ConceptScores(labels=bank.labels + fresh.labels, unit=unit, correlation=correlation, notes=notes, **joined)


def _p_clears(fresh: ConceptScores, before: GapTest) -> Floats:
    last = before._scores._take(np.array([len(before.best_cluster) - 1]))
    if last.errors is None:
        last = ConceptScores(labels=last.labels, scores=last.scores, errors=np.zeros(1))
    values, errors = comparisons.stabilised(_together(last, fresh))
    return np.array(
        [
            NormalDist().cdf((v - values[0]) / math.hypot(e, errors[0]))
            for v, e in zip(values[1:], errors[1:], strict=True)
        ]
    )
