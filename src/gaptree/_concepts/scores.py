"""Concept scores with what is known of their sampling error, from any form they come in."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from gaptree import _limits
from gaptree._errors import InputError, check_choice, listing
from gaptree._result import Result, result
from gaptree._tables.blocks import Block, Paragraph, Picture, Sheet
from gaptree._tables.labels import as_labels, cell_text, check_distinct, is_total, label, positions, simplified
from gaptree._tables.numbers import is_number, parse_number
from gaptree._tables.sources import is_file, open_table
from gaptree._tables.table import Batch, Table, cells_of
from gaptree._typing import Floats, Ints, TableLike

_USUAL_NAMES = {
    "concept": ("concept", "item", "name", "label", "idea", "product", "conceptname", "conceptid"),
    "score": ("score", "top2pct", "t2b", "top2box", "toptwobox", "top2", "percent", "percentage", "pct"),
    "base": ("base", "bases", "n", "samplesize", "basesize", "respondents"),
    "error": ("se", "error", "standarderror", "stderr", "sem"),
}
_FULL = {"percent": 100.0, "proportion": 1.0}


@result
class ConceptScores(Result):
    """One score for each concept.

    Attributes:
        labels: The concepts.
        scores: Their scores.
        bases: Respondents behind each score; with weights, Kish's effective number. None if unknown.
        errors: Standard errors, or None if unknown.
        unit: "percent" or "proportion" for shares of a base; None for any other measure.
        correlation: Between the scores' errors, where respondents rated several concepts; otherwise None.
        audit: Answers left out, by reason.
        notes: What was counted, and who is in the base.
    """

    _title = "Concept scores"

    labels: tuple[str, ...]
    scores: Floats
    bases: Floats | None = None
    errors: Floats | None = None
    unit: str | None = None
    correlation: Floats | None = None
    audit: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    _steps: Floats | None = None  # how far one respondent can move each score

    @property
    def _full(self) -> float | None:
        """The score of a concept that everyone chose, for shares with bases."""
        return _FULL[self.unit] if self.unit and self.bases is not None else None

    def _take(self, rows: Ints) -> "ConceptScores":
        parts = {name: getattr(self, name) for name in ("scores", "bases", "errors", "_steps")}
        taken: dict[str, Any] = {name: values[rows] for name, values in parts.items() if values is not None}
        return replace(
            self,
            labels=tuple(self.labels[row] for row in rows),
            correlation=None if self.correlation is None else self.correlation[np.ix_(rows, rows)],
            **taken,
        )

    def _best_first(self) -> "ConceptScores":
        ties = [values for values in (np.array(self.labels), self.errors) if values is not None]
        return self._take(np.lexsort((*ties, -self.scores)))

    @property
    def _format(self) -> str:
        size = float(np.abs(self.scores).max())
        return f".{min(max(2 - math.floor(math.log10(size or 1)), 0), 8)}f"

    def to_columns(self) -> dict[str, Any]:
        known = {"base": self.bases, "error": self.errors}
        return {"concept": list(self.labels), "score": self.scores, **{k: v for k, v in known.items() if v is not None}}

    def plot(self, ax: Any = None) -> Any:
        """Each concept with its 95% interval."""
        from gaptree._concepts.comparisons import intervals
        from gaptree._plots.concepts import interval_plot

        ranked = self._best_first()
        return interval_plot(ranked.labels, ranked.scores, intervals(ranked, 0.05), ax=ax)

    def _blocks(self) -> Iterator[Block]:
        yield from map(Paragraph, self.notes)
        yield Picture("Scores", self.plot)
        yield Sheet("Scores", self.to_columns(), {"score": self._format, "base": ",.0f", "error": ".3g"}, shown=60)


def shares_with_bases(labels: Sequence[str], scores: Floats, bases: Floats, unit: str, **rest: Any) -> ConceptScores:
    full = _FULL[unit]
    errors = np.sqrt(scores * (full - scores) / bases)
    return ConceptScores(
        labels=tuple(labels), scores=scores, bases=bases, errors=errors, unit=unit, _steps=full / bases, **rest
    )


def read_scores(
    table: TableLike,
    *,
    concept: str | None = None,
    score: str | None = None,
    base: str | None = None,
    error: str | None = None,
    unit: str | None = None,
) -> ConceptScores:
    """Scores from a table with one row for each concept, such as a databank.

    Columns that you do not name are found by their usual names, and the result says which were used;
    `base=""` ignores a column of bases. `unit` is as in `gap_test`.
    """
    named = {"concept": concept, "score": score, "base": base, "error": error}
    source = open_table(table, "scores", [*named.values(), *(usual[0] for usual in _USUAL_NAMES.values())])
    batch = source.read(source.columns)
    columns = _find_columns(source, batch, named)
    labels = batch.labels(columns["concept"], spelled=True) if "concept" in columns else as_labels(range(len(batch)))
    kept = np.array([not _is_summary(text) for text in labels])
    values = {role: batch.numbers(columns[role]) for role in ("score", "base", "error") if role in columns}
    for role, numbers in values.items():
        batch.require(columns[role], ~np.isnan(numbers) | ~kept, f"is missing; every concept needs a {role}")
    if "concept" in columns:
        batch.require(columns["concept"], np.array(labels) != "", "should name a concept")
    if "base" in values and any("%" in cell for cell in cells_of(batch.columns[columns["score"]], range(len(batch)))):
        unit = unit or "percent"
    guessed = [
        f"{role}s from {name!r}" for role, name in columns.items() if simplified(name) != role and not named[role]
    ]
    notes = [f"Read {', '.join(guessed)}."] if guessed else []
    return _checked(labels, values["score"], values.get("base"), values.get("error"), unit, notes)


def _find_columns(table: Table, batch: Batch, named: Mapping[str, str | None]) -> dict[str, str]:
    columns = {role: table.find(name, role) for role, name in named.items() if name}
    for role, usual in _USUAL_NAMES.items():
        found = [name for name in usual if table.matches(name) and table.matches(name)[0] not in columns.values()]
        if named[role] is None and found:
            columns[role] = table.find(found[0], role)
    free = [name for name in table.columns if name not in columns.values()]
    samples = {
        name: [cell for cell in cells_of(batch.columns[name], range(min(len(batch), 50))) if cell] for name in free
    }
    numeric = [name for name in free if 2 * sum(map(is_number, samples[name])) > len(samples[name])]
    if "concept" not in columns and (
        set(free) - set(numeric) or (len(free) > ("score" not in columns) and free[0] == table.columns[0])
    ):
        columns["concept"] = next((name for name in free if name not in numeric), free[0])
    numeric = [name for name in numeric if name != columns.get("concept") and not name.startswith("column ")]
    if "score" not in columns:
        columns["score"] = numeric[0] if len(numeric) == 1 else table.find("score", "score")
    if is_number(columns["score"]) and named["score"] is None:
        raise InputError(f"{table.name} seems to have no header row; add one, such as concept,score.")
    if "base" in columns and "error" not in columns and any(w in columns["score"].lower() for w in ("mean", "av")):
        if named["base"]:
            raise InputError(f"{columns['score']!r} looks like means, whose error a base cannot give; use `error`.")
        del columns["base"]
    return {role: columns[role] for role in _USUAL_NAMES if role in columns}


def _is_summary(text: str) -> bool:
    return is_total(text) or simplified(text) in ("average", "mean")


def as_scores(scores: Any, bases: Any = None, errors: Any = None, unit: str | None = None) -> ConceptScores:
    """Whatever `gap_test` accepts, checked."""
    if unit is not None:
        check_choice("unit", unit, _FULL)
    columns = isinstance(scores, Mapping) and any(np.ndim(value) == 1 for value in scores.values())
    if columns or is_file(scores) or hasattr(type(scores), "columns"):
        base, error = (value if isinstance(value, str) else None if value is None else "" for value in (bases, errors))
        scores = read_scores(scores, base=base, error=error, unit=unit)
        bases, errors = (None if isinstance(value, str) else value for value in (bases, errors))
    if isinstance(scores, ConceptScores):
        if bases is None and errors is None:
            return scores
        labels, values, notes = list(scores.labels), scores.scores, scores.notes
    else:
        (labels, values), notes = _labelled(scores, "scores"), ()
    return _checked(labels, values, _aligned(bases, labels, "bases"), _aligned(errors, labels, "errors"), unit, notes)


def _labelled(values: Any, what: str) -> tuple[list[str], Floats]:
    if isinstance(values, str) or not hasattr(values, "__iter__"):
        raise InputError(f"{what} must be a sequence of numbers or a mapping from concept to number, not {values!r}.")
    items = list(values.items() if hasattr(values, "items") else enumerate(values))
    numbers = np.empty(len(items))
    for position, (key, value) in enumerate(items):
        try:
            numbers[position] = value if isinstance(value, float) else parse_number(cell_text(value).strip(), ".")
        except ValueError as error:
            raise InputError(f"In the {what}, {value!r} for concept {label(key)!r} {error}.") from None
    return [label(key) for key, _ in items], numbers


def _aligned(values: Any, labels: Sequence[str], what: str) -> Floats | None:
    if values is None:
        return None
    if np.isscalar(values):
        return _labelled([values], what)[1].repeat(len(labels))
    keys, numbers = _labelled(values, what)
    if hasattr(values, "items") and keys != as_labels(range(len(keys))):
        return numbers[positions(labels, keys, "concepts", f"the {what}")]
    if len(numbers) != len(labels):
        raise InputError(f"There are {len(labels)} scores but {len(numbers)} {what}; give one for each.")
    return (
        numbers[positions(labels, keys, "", "")] if hasattr(values, "items") and set(keys) == set(labels) else numbers
    )


def _checked(
    labels: Sequence[str],
    scores: Floats,
    bases: Floats | None,
    errors: Floats | None,
    unit: str | None,
    notes: Sequence[str],
) -> ConceptScores:
    _limits.check_limit(len(labels), _limits.CONCEPTS, "concepts", "Are these ratings rather than scores?")
    summary = np.array([_is_summary(text) for text in labels], bool)
    if summary.any():
        notes = [*notes, f"Left out {listing(np.array(labels)[summary].tolist())} as a summary row, not a concept."]
    labels = [text for text, dropped in zip(labels, summary, strict=True) if not dropped]
    scores = scores[~summary]
    bases, errors = (None if values is None else values[~summary] for values in (bases, errors))
    check_distinct(labels, "The concepts")

    def require(values: Floats, good: Any, what: str, problem: str) -> None:
        for row in np.flatnonzero(~good)[:1]:
            shown = "missing (NaN)" if np.isnan(values[row]) else f"{values[row]:g}"
            raise InputError(f"The {what} of concept {labels[row]!r} is {shown}; {problem}.")

    require(scores, np.abs(scores) < 1e150, "score", "every concept needs a finite number")
    if bases is not None:
        require(bases, np.isfinite(bases) & (bases >= 1), "base", "a base is a number of respondents, at least 1")
    if errors is not None:
        require(errors, np.isfinite(errors) & (errors >= 0), "standard error", "it must be finite and not negative")
    if bases is None or errors is not None:
        return ConceptScores(labels=tuple(labels), scores=scores, bases=bases, errors=errors, notes=tuple(notes))
    if unit is None:
        unit = "proportion" if len(scores) and scores.max() <= 1 else "percent"
        if unit == "proportion":
            notes = [*notes, "No score is above 1, so they were read as proportions (0.38 is 38%)."]
    problem = f"with bases, scores are shares from 0 to {_FULL[unit]:g}. For other measures give `errors` instead"
    require(scores, (scores >= 0) & (scores <= _FULL[unit]), "score", problem)
    return shares_with_bases(labels, scores, bases, unit, notes=tuple(notes))
