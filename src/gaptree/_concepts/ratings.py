"""Respondent data, long or wide, as one list of valid answers."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any
from unicodedata import normalize

import numpy as np

from gaptree._concepts.answers import Scale
from gaptree._errors import InputError, listing
from gaptree._kernels.folds import MISSING_KEY
from gaptree._tables.labels import as_labels, check_distinct, label, natural, positions
from gaptree._tables.table import Batch, Table
from gaptree._typing import Floats, Ints


@dataclass(frozen=True, eq=False)
class Ratings:
    """One entry for each answer slot, filled or not."""

    labels: Sequence[str]
    rows: Ints  # in the table
    respondents: Ints
    concepts: Ints
    values: Floats
    reasons: Ints  # into `REASONS`; 0 for an answer that counts
    spelling: Mapping[str, str] = field(default_factory=dict)

    def audit(self, chosen: Any) -> Counter[str]:
        counts = np.bincount(self.reasons[chosen], minlength=len(REASONS))
        return Counter({reason: int(count) for reason, count in zip(REASONS[1:], counts[1:], strict=True) if count})


REASONS = ("", "blank", "not_applicable", "dont_know", "declared_missing")


def wide_columns(table: Table, concepts: Any) -> dict[str, str]:
    """Each rating column and its concept's label."""
    if isinstance(concepts, Mapping):
        return {table.find(column, "concepts"): label(name) for column, name in concepts.items()}
    columns: list[str] = []
    for name in as_labels(concepts):
        is_pattern = "*" in name and name not in table.columns
        pattern = name.casefold().replace("[", "[[]")
        found = [column for column in table.columns if is_pattern and fnmatchcase(column.casefold(), pattern)]
        columns += found or [table.find(name, "concepts")]
    check_distinct(columns, "The rating columns")
    questions = _without_shared_wording([table.captions.get(column, column) for column in columns])
    distinct = all(questions) and len(set(questions)) == len(columns)
    return dict(zip(columns, questions if distinct else columns, strict=True))


def _without_shared_wording(questions: Sequence[str]) -> list[str]:
    """From "How do you like the cuisine of Italy?" and its siblings, "Italy". Short names stay as they are."""
    spaced = [" ".join(question.split()) for question in questions]
    before, after = (os.path.commonprefix([text[::step] for text in spaced])[::step] for step in (1, -1))  # noqa: RUF071
    # Cut at a word's end: where most of the questions have a space.
    at_word_end = 2 * sum(text[len(before) : len(before) + 1] == " " for text in spaced) > len(spaced)
    before, after = before if at_word_end else before[: before.rfind(" ") + 1], after[(after + " ").find(" ") :]
    if len(questions) < 2 or not (len((before + after).split()) >= 3 or re.search(r"[-:?.] ?$", before)):
        return list(questions)
    return [text[len(before) : len(text) - len(after)].strip(" .:?-") for text in spaced]


def _answers(batch: Batch, column: str, scale: Scale) -> tuple[Floats, Ints]:
    spelling = batch.table.value_labels.get(column, {})
    scale.check_spelling(column, spelling)
    codes, answers = batch.codes(column)
    meanings = []
    for code, answer in enumerate([*answers, ""]):
        try:
            meanings.append(scale.read(answer, spelling, batch.table.decimal))
        except ValueError as error:
            batch.fail(column, int(np.argmax(codes == code)), str(error))
    values = np.array([np.nan if isinstance(meaning, str) else meaning for meaning in meanings])
    reasons = np.array([REASONS.index(meaning) if isinstance(meaning, str) else 0 for meaning in meanings])
    return values[codes], reasons[codes]


def _respondents(batch: Batch, column: str | None) -> Ints:
    """Numbered by id rather than by row, so that sums do not depend on the order of the rows."""
    if column is None:
        return np.arange(len(batch))
    keys = batch.keys(column)
    batch.require(column, keys != MISSING_KEY, "should name a respondent")
    return np.unique(keys, return_inverse=True)[1]


def _require_once(batch: Batch, column: str, keys: Ints, problem: str) -> None:
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    batch.require(column, first, problem)


def long_ratings(batch: Batch, respondent: str | None, concept: str, rating: str, scale: Scale) -> Ratings:
    codes, found = batch.codes(concept)
    batch.require(concept, codes >= 0, "should name a concept")
    found = [batch.table.value_labels.get(concept, {}).get(text, text) for text in found]
    looks = {text: normalize("NFC", " ".join(text.split())) for text in sorted(found, reverse=True)}
    spelling = {look: text for text, look in looks.items()}  # names that look the same are one concept
    found = [spelling[looks[text]] for text in found]
    labels = sorted(set(found), key=natural)
    concepts, respondents = positions(found, labels, "", "")[codes], _respondents(batch, respondent)
    if respondent:
        problem = "has already rated this concept; keep one answer for each respondent and concept"
        _require_once(batch, respondent, respondents * len(labels) + concepts, problem)
    values, reasons = _answers(batch, rating, scale)
    return Ratings(
        labels, np.arange(len(batch)), respondents, concepts, values, reasons, batch.table.value_labels.get(rating, {})
    )


def wide_ratings(batch: Batch, respondent: str | None, columns: Mapping[str, str], scale: Scale) -> Ratings:
    check_distinct(list(columns.values()), "The concepts")
    if not columns:
        raise InputError(f"`concepts` names no columns; {batch.table.name} has {listing(batch.table.columns, 30)}.")
    respondents = _respondents(batch, respondent)
    if respondent:
        _require_once(batch, respondent, respondents, "is a duplicate; wide data has one row for each respondent")
    values, reasons = map(np.concatenate, zip(*(_answers(batch, column, scale) for column in columns), strict=True))
    rows = np.tile(np.arange(len(batch)), len(columns))
    concepts = np.repeat(np.arange(len(columns)), len(batch))
    spelling = batch.table.value_labels.get(next(iter(columns)), {})
    return Ratings(list(columns.values()), rows, respondents[rows], concepts, values, reasons, spelling)
