"""`score_concepts`: from respondents' answers to scores, bases and the correlation between them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gaptree import _limits
from gaptree._concepts.answers import Scale
from gaptree._concepts.ratings import Ratings, long_ratings, wide_columns, wide_ratings
from gaptree._concepts.scores import ConceptScores, shares_with_bases
from gaptree._errors import InputError, listing
from gaptree._tables.blocks import counted, names
from gaptree._tables.cleaning import Coded, fold_case, merge_spellings
from gaptree._tables.labels import as_labels, natural, positions
from gaptree._tables.sources import open_table
from gaptree._tables.table import Batch
from gaptree._typing import Bools, Floats, Ints, TableLike

_LEFT_OUT = {
    "blank": "blank",
    "not_applicable": "N/A",
    "dont_know": "don't know",
    "declared_missing": "declared missing",
    "outside_subgroup": "outside the subgroup",
    "zero_weight": "with zero weight",
}


def score_concepts(
    ratings: TableLike,
    *,
    respondent: str | None = "respondent",
    concept: str = "concept",
    rating: str = "rating",
    concepts: str | Iterable[str] | Mapping[str, str] | None = None,
    weight: str | None = None,
    measure: str = "top2",
    scale: Iterable[object] = (1, 5),
    missing: Iterable[object] = (),
    where: Mapping[str, object] | None = None,
) -> ConceptScores:
    """Score concepts from respondents' ratings, best first.

    A concept's base is everyone who gave it an answer on the scale. Blank, "N/A" and "don't know" answers are left
    out and counted; any other answer outside the scale is an error.

    Args:
        ratings: Long data, with a row for each answer, or wide data, with a row for each respondent.
        respondent: The column of respondent ids. Wide data needs none; None treats long rows as separate people.
        concept: In long data, the column of concepts.
        rating: In long data, the column of answers.
        concepts: For wide data: the rating columns, a pattern such as "Q6_*", or {column: label}.
        weight: A column with one weight for each respondent.
        measure: "top1" (or "top"), "top2", "top3" and so on, in percent; "mean"; or "ratio", top box over bottom box.
        scale: (worst, best), so (5, 1) is a reversed scale; or every answer's label, from worst to best.
        missing: Answers or codes to leave out, such as 99.
        where: {column: value or values}, to score one subgroup.

    >>> answers = {"respondent": [1, 2, 1, 2], "concept": ["A", "A", "B", "B"], "rating": [5, 4, 4, 1]}
    >>> score_concepts(answers).scores
    array([100.,  50.])
    """
    return _Survey.read(**locals()).score()


def score_subgroups(ratings: TableLike, by: str, **options: Any) -> dict[str, ConceptScores]:
    """`score_concepts` for each value of the column `by`; respondents without one are the subgroup "unknown"."""
    survey = _Survey.read(ratings, by=by, **{**(score_concepts.__kwdefaults__ or {}), **options})
    groups = np.array(merge_spellings(by, Coded.of(survey.batch, survey.batch.table.find(by, "by")))[0].values())
    found = sorted(set(groups.tolist()), key=natural)
    _limits.check_limit(len(found), _limits.SEGMENTS, "subgroups", "Group them first.")
    return {group: survey.score(groups == group) for group in found}


@dataclass(frozen=True, eq=False)
class _Survey:
    batch: Batch
    ratings: Ratings
    weights: Floats | None  # by row
    included: Bools  # by row
    scale: Scale
    measure: str
    boxes: int  # counted as top

    @classmethod
    def read(cls, ratings: TableLike, *, by: str | None = None, **options: Any) -> "_Survey":
        respondent, concepts, weight = options["respondent"], options["concepts"], options["weight"]
        scale, where = Scale.of(options["scale"], options["missing"]), options["where"] or {}
        measure, boxes = _parse_measure(options["measure"], scale)
        table = open_table(ratings, "ratings", [respondent, options["concept"], options["rating"]])
        if concepts is not None and respondent == "respondent" and not table.matches(respondent):
            respondent = None
        if concepts is None and not table.matches(options["concept"]) and not table.matches(options["rating"]):
            raise InputError(
                f"{table.name} has no column {options['concept']!r} or {options['rating']!r}; its columns are "
                f"{listing(table.columns, 12)}. Name them with `concept` and `rating` or, if each concept has a "
                "column of its own, name those with `concepts`."
            )
        roles = {"respondent": respondent, "weight": weight, "by": by}
        if concepts is None:
            roles |= {role: options[role] for role in ("concept", "rating")}
        columns = {role: table.find(name, role) for role, name in roles.items() if name is not None}
        wide = {} if concepts is None else wide_columns(table, concepts)
        filters = {table.find(name, "where"): wanted for name, wanted in where.items()}
        batch = table.read([*columns.values(), *wide, *filters])
        if concepts is None:
            answers = long_ratings(batch, columns.get("respondent"), columns["concept"], columns["rating"], scale)
        else:
            answers = wide_ratings(batch, columns.get("respondent"), wide, scale)
        weights = None if weight is None else _weights(batch, columns["weight"], answers)
        return cls(batch, answers, weights, _included(batch, filters), scale, measure, boxes)

    def score(self, group: Bools | None = None) -> ConceptScores:
        ratings = self.ratings
        inside = (self.included if group is None else self.included & group)[ratings.rows]
        weights = np.ones(len(inside)) if self.weights is None else self.weights[ratings.rows]
        audit = ratings.audit(inside)
        audit["outside_subgroup"] = int(np.count_nonzero(~self.included[ratings.rows]))
        audit["zero_weight"] = int(np.count_nonzero(inside & (ratings.reasons == 0) & (weights == 0)))
        used = np.flatnonzero(inside & (ratings.reasons == 0) & (weights > 0))
        if not len(used):
            raise InputError(f"{self.batch.table.name} has no answers on the scale to score.")
        used = used[
            np.lexsort((weights[used], ratings.values[used], ratings.respondents[used], ratings.concepts[used]))
        ]
        rated, concepts = np.unique(ratings.concepts[used], return_inverse=True)
        labels, weights, respondents = [ratings.labels[k] for k in rated], weights[used], ratings.respondents[used]

        numerator, denominator = self._terms(ratings.values[used])
        totals = np.bincount(concepts, weights * denominator)
        if not totals.all():
            unscored = listing(np.array(labels)[totals == 0].tolist())
            raise InputError(f"Nobody gave {unscored} the bottom answer, so there is no ratio; use another `measure`.")
        scores = np.bincount(concepts, weights * numerator) / totals
        bases = np.bincount(concepts, weights) ** 2 / np.bincount(concepts, weights**2)
        influence = weights * (numerator - scores[concepts] * denominator) / totals[concepts]
        correlation = _correlation(respondents, concepts, influence)
        unrated = sorted(set(ratings.labels) - set(labels), key=natural)
        notes = self._notes(int(np.count_nonzero(np.bincount(respondents))), +audit, unrated, correlation is not None)
        rest: dict[str, Any] = {"correlation": correlation, "audit": dict(+audit), "notes": notes}
        if self.measure == "top":
            return shares_with_bases(labels, np.minimum(scores, 100), bases, "percent", **rest)._best_first()
        errors = np.sqrt(np.bincount(concepts, influence**2) * bases / np.maximum(bases - 1, 1e-9))
        # A few respondents can all agree by chance, which must not read as certainty.
        steps = np.bincount(concepts, weights) / bases / totals
        errors = np.maximum(errors, np.where(bases < 1.5, np.ptp(self.scale.values) / 2, steps))
        return ConceptScores(
            labels=tuple(labels), scores=scores, bases=bases, errors=errors, _steps=steps, **rest
        )._best_first()

    def _terms(self, values: Floats) -> tuple[Floats, Floats]:
        """Every measure is a ratio of two weighted sums."""
        is_top = (values >= self.scale.values[-self.boxes]).astype(float)
        if self.measure == "ratio":
            return is_top, (values <= self.scale.values[0]).astype(float)
        return 100 * is_top if self.measure == "top" else values, np.ones(len(values))

    def _notes(self, people: int, audit: Mapping[str, int], unrated: list[str], paired: bool) -> tuple[str, ...]:
        spelling, scale = self.ratings.spelling, self.scale
        points = [f"{point} ({spelling[point]})" if point in spelling else point for point in scale.points]
        top = " or ".join(points[-self.boxes :])
        meaning = {
            "top": f"the percentage who answered {top}",
            "ratio": f"the ratio of those who answered {top} to those who answered {points[0]}",
            "mean": f"the mean, counting {points[0]} as {scale.values[0]:g} and {points[-1]} as {scale.values[-1]:g}",
        }
        notes = [
            f"Each score is {meaning[self.measure]}, on a scale from {points[0]} up to {points[-1]}.",
            f"A concept's base is those of the {counted(people, 'respondent')} who gave it an answer on the scale"
            + ("." if self.weights is None else ", as an effective number after weighting."),
        ]
        if audit:
            left_out = ", ".join(f"{count:,} {_LEFT_OUT[reason]}" for reason, count in audit.items())
            notes.append(f"Answers left out: {left_out}.")
        if unrated:
            notes.append(f"Left out {names(unrated)}, which nobody rated.")
        if paired:
            notes.append("Respondents rated several concepts, and the comparisons use that correlation.")
        return tuple(notes)


def _parse_measure(measure: str, scale: Scale) -> tuple[str, int]:
    match = re.fullmatch(r"top[-_ ]?(\d*)[-_ ]?(?:box)?|mean|ratio", str(measure).lower())
    if match is None:
        raise InputError(f"measure={measure!r} is not an option; use 'top1', 'top2', 'top3', ..., 'mean' or 'ratio'.")
    boxes = int(match[1] or 1)
    if not 0 < boxes < len(scale.points):
        raise InputError(f"measure={measure!r} does not fit a scale of {len(scale.points)} points; count fewer as top.")
    return "top" if match[1] is not None else match[0], boxes


def _weights(batch: Batch, column: str, ratings: Ratings) -> Floats:
    weights = batch.numbers(column)
    batch.require(column, weights >= 0, "is not a weight; use a number from 0 up")
    respondents = ratings.respondents[: len(batch)]
    first = np.unique(respondents, return_index=True)[1]
    batch.require(column, weights == weights[first][respondents], "differs from this respondent's weight above")
    return weights


def _included(batch: Batch, filters: Mapping[str, object]) -> Bools:
    included = np.ones(len(batch), bool)
    for column, wanted in filters.items():
        forms = [[fold_case(text) for text in batch.labels(column, spelled=spelled)] for spelled in (True, False)]
        states = [fold_case(value) for value in as_labels(wanted)]
        positions(states, list({*forms[0], *forms[1]}), "values", f"column {column!r}")
        included &= np.isin(forms, states).any(axis=0)
    return included


def _correlation(respondents: Ints, concepts: Ints, influence: Floats) -> Floats | None:
    """Between the scores' errors, from each respondent's pull on every score that they helped to make."""
    n = int(concepts.max()) + 1
    if np.bincount(respondents).max() == 1 or n > _limits.CONCEPTS_WITH_BASES:
        return None
    from scipy.sparse import csr_array

    pulls = csr_array((influence, (respondents, concepts)))
    covariance = (pulls.T @ pulls).toarray()
    errors = np.sqrt(covariance.diagonal())
    errors[errors < 1e-12] = np.inf
    correlation: Floats = covariance / np.outer(errors, errors)
    np.fill_diagonal(correlation, 1)
    return correlation
