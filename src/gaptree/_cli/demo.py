"""`gaptree demo`: both jobs, on data that needs no download."""

from pathlib import Path
from typing import Any

import gaptree as gt
from gaptree._cli.arguments import Arguments, add_command, given
from gaptree._errors import InputError
from gaptree._result import Result


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "demo", demo, "show both jobs on simulated data", "", "--paper", "--save data")
    parser.add_argument("--paper", action="store_true", help="the papers' settings, and the switching paper's example")
    parser.add_argument(
        "--save", metavar="FOLDER", help="also write the data there as CSV files, to try the other commands"
    )


def demo(arguments: Arguments) -> dict[str, Result]:
    options = given(arguments, "seed", "workers")
    ratings, market = gt.datasets.simulate_ratings(base=400), gt.datasets.simulate_market(n_products=36)
    scores = gt.score_concepts(ratings)
    if arguments.save:
        tables = {"ratings": ratings, "purchases": market.purchases, "products": market.products}
        _save(
            Path(arguments.save),
            {**tables, "scores": {"concept": scores.labels, "score": scores.scores, "base": scores.bases}},
        )
    data = gt.datasets.paper_example() if arguments.paper else (market.purchases, market.products)
    return {
        "concepts": gt.gap_test(scores, null="uniform" if arguments.paper else "smooth", **options),
        "structure": gt.market_structure(*data, paper=arguments.paper, **options),
    }


def _save(folder: Path, tables: dict[str, Any]) -> None:
    from gaptree._report import write_report

    paths = {name: folder / f"{name}.csv" for name in tables}
    for path in paths.values():
        if path.exists():
            raise InputError(f"{path} exists already; save the demo data in another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    for name, path in paths.items():
        write_report(path, name, (), tables[name].copy)
