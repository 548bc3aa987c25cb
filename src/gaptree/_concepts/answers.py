"""A rating scale, and what each answer given on it means."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gaptree._errors import InputError, listing
from gaptree._tables.labels import as_labels, check_distinct
from gaptree._tables.numbers import NOT_AVAILABLE, is_number, parse_number

_NO_OPINION = re.compile(
    r"\b(do ?n.?t know|do not know|dk|no (opinion|answer|response)|refused?|not (applicable|asked|answered|shown)|"
    r"prefer not|can.?t say|cannot say|n/a|never (heard|tried)|missing|skipped)\b"
)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


@dataclass(frozen=True)
class Scale:
    points: tuple[str, ...]  # worst first
    values: tuple[float, ...]  # rising, whichever way the points run
    is_numeric: bool
    missing: frozenset[str]

    @classmethod
    def of(cls, scale: Iterable[object], missing: Iterable[object]) -> "Scale":
        points, declared = as_labels(scale), frozenset(map(_plain, as_labels(missing)))
        check_distinct([_plain(point) for point in points], "The scale")
        numeric = all(re.fullmatch(r"-?\d+", point) for point in points)
        if len(points) < 2 or (numeric and abs(int(points[0]) - int(points[-1])) > 1000):
            raise InputError(f"scale must be (worst, best) or the answers from worst to best, not {listing(points)}.")
        if numeric and len(points) == 2:
            worst, best = map(int, points)
            step = 1 if best > worst else -1
            points = as_labels(range(worst, best + step, step))
        values = sorted(map(float, points)) if numeric else [float(k + 1) for k in range(len(points))]
        return cls(tuple(points), tuple(values), numeric, declared)

    def read(self, answer: str, spelling: Mapping[str, str], decimal: str | None) -> float | str:
        """The answer's value, higher being better, or why it is left out. A ValueError says what is wrong with it."""
        forms = [_plain(answer), _plain(spelling.get(answer, answer))]
        if not answer:
            return "blank"
        if self.missing.intersection(forms):
            return "declared_missing"
        points = [_plain(point) for point in self.points]
        listed = next((form for form in forms if form in points), None)
        if any(_NO_OPINION.search(form) for form in forms) and (self.is_numeric or listed is None):
            return "not_applicable" if forms[1] in NOT_AVAILABLE else "dont_know"
        if listed is not None:
            return self.values[points.index(listed)]
        if NOT_AVAILABLE.intersection(forms):
            return "not_applicable"
        # Survey tools export "5 - Definitely" and "4,0"; a slider gives 3.5.
        coded = re.match(r"\(?(-?\d+)\)?\s*[-=:.)\u2013]?\s*[^\d\s.,]", answer)
        number = parse_number(answer, decimal or ".") if is_number(answer) else float(coded[1]) if coded else math.nan
        if self.is_numeric and self.values[0] <= number <= self.values[-1]:
            if number % 1 == 0 and number not in self.values:
                raise ValueError(self._not_on_scale(spelling))
            rising = float(self.points[0]) < float(self.points[-1])
            return number if rising else self.values[0] + self.values[-1] - number
        raise ValueError(self._not_on_scale(spelling))

    def check_spelling(self, column: str, spelling: Mapping[str, str]) -> None:
        """A "don't know" code at the end of the scale means that the scale is not the one stated."""
        for end in (self.points[0], self.points[-1]):
            if self.is_numeric and _NO_OPINION.search(_plain(spelling.get(end, ""))):
                raise InputError(
                    f"In column {column!r}, code {end} is {spelling[end]!r}, so it cannot be an end of the scale. "
                    f"Set `scale` to the worst and best answers.{_legend(spelling)}"
                )

    def _not_on_scale(self, spelling: Mapping[str, str]) -> str:
        extent = f"{self.points[0]} to {self.points[-1]}" if self.is_numeric else listing(self.points, 11)
        return f"is outside the scale ({extent}). Correct `scale`, or declare it in `missing`.{_legend(spelling)}"[:-1]


def _legend(spelling: Mapping[str, str]) -> str:
    codes = ", ".join(f"{code} = {text}" for code, text in list(spelling.items())[:12])
    return f" The file's codes are {codes}." if codes else ""
