"""`gaptree concepts`."""

from pathlib import Path
from typing import Any

import gaptree as gt
from gaptree._cli.arguments import Arguments, Names, add_command, add_file_options, as_file, assignment, given, grouped
from gaptree._errors import InputError
from gaptree._result import Result
from gaptree._tables.sources import open_table

_RATING_OPTIONS = ("respondent", "rating", "concepts", "weight", "measure", "scale", "missing", "where", "by")


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands,
        "concepts",
        run,
        "find the best concepts, from scores or from respondents' ratings",
        "scores.csv",
        "ratings.csv --rating intent --by region --report concepts.html",
        "survey.sav --concepts 'Q6_*' --scale 2 6",
        "new.csv --databank databank.csv",
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="scores or ratings: CSV, Excel, SPSS or Parquet")
    add = parser.add_argument_group("scores (columns are found by their usual names)").add_argument
    add("--concept", metavar="COL", help="the concepts")
    add("--score", metavar="COL", help="their scores; higher is better")
    add("--base", metavar="COL|N", help="their bases, or one base for all; '' ignores the column")
    add("--error", metavar="COL", help="standard errors, for means and other measures")
    add("--unit", choices=["percent", "proportion"], help="for scores that are all below 1")
    add("--databank", type=Path, metavar="FILE", help="earlier scores to place these concepts against")
    add_file_options(add)
    add = parser.add_argument_group("ratings").add_argument
    add("--respondent", metavar="COL", help="respondent ids")
    add("--rating", metavar="COL", help="the answers, in long data")
    add("--concepts", action=Names, metavar="COL", help="the rating columns of wide data, or a pattern with *")
    add("--weight", metavar="COL", help="respondent weights")
    add("--measure", help="top1, top2 (default), top3, ..., mean or ratio")
    add(
        "--scale",
        action=Names,
        metavar="ANSWER",
        help="worst and best (default: 1 5), or every answer from worst to best",
    )
    add("--missing", action=Names, metavar="ANSWER", help="answers to leave out, such as 99")
    add("--where", type=assignment, action="append", metavar="COL=VALUE", help="score one subgroup")
    add("--by", metavar="COL", help="score every subgroup")
    add = parser.add_argument_group("the test").add_argument
    add("--paper", action="store_true", help="the paper's test: --null uniform")
    add("--null", choices=["smooth", "uniform", "normal"], help="default: smooth")
    add(
        "--among",
        type=lambda text: int(text) if text.isdigit() else text,
        help="all (default), upper, or how many from the top",
    )
    add("--alpha", type=float, help="default: 0.05")
    add("--method", choices=["auto", "simulate", "exact"], help="default: auto")
    add("--resamples", dest="n_resamples", type=int, metavar="N", help="default: 99,999")


def run(arguments: Arguments) -> Result | dict[str, Result]:
    arguments.where = grouped(arguments.where)
    options = given(arguments, "null", "among", "alpha", "method", "n_resamples", "seed", "workers")
    if arguments.paper:
        options.setdefault("null", "uniform")

    def judge(scores: gt.ConceptScores, bases: float | None = None) -> Result:
        if arguments.databank is None:
            return gt.gap_test(scores, bases=bases, unit=arguments.unit, **options)
        table = open_table(as_file(arguments, arguments.databank), "databank", ["concept", "score"])
        columns = {
            role: name
            for role, name in given(arguments, "concept", "score", "base", "error").items()
            if table.matches(name)
        }
        bank = gt.read_scores(table, unit=arguments.unit, **columns)
        shared = bases if bank.bases is None else None
        return gt.place_concepts(scores, bank, bases=bases, databank_bases=shared, unit=arguments.unit, **options)

    hints = [arguments.concept or "concept", arguments.score or "score", arguments.rating or "rating", "respondent"]
    table = open_table(as_file(arguments, arguments.file, arguments.sheet), "concepts", hints)
    about_ratings, about_scores = given(arguments, *_RATING_OPTIONS), given(arguments, "score", "base", "error")
    if about_ratings and about_scores:
        raise InputError(
            f"`{next(iter(about_scores))}` is for scores and `{next(iter(about_ratings))}` for ratings; use one kind."
        )
    if about_ratings or (not about_scores and table.matches("rating") and table.matches("respondent")):
        about_ratings |= given(arguments, "concept")
        if (
            not {"concept", "concepts"} & about_ratings.keys()
            and not table.matches("concept")
            and table.matches("item")
        ):
            about_ratings["concept"] = "item"
        if arguments.by:
            return {name: judge(scores) for name, scores in gt.score_subgroups(table, **about_ratings).items()}
        return judge(gt.score_concepts(table, **about_ratings))
    one_base = None
    if arguments.base and arguments.base.isdigit() and not table.matches(arguments.base):
        one_base, about_scores["base"] = float(arguments.base), ""
    return judge(gt.read_scores(table, **about_scores, **given(arguments, "concept", "unit")), one_base)
