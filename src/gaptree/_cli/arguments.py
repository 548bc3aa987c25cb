"""Arguments that several commands share."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

from gaptree._tables.sources import File

Arguments = argparse.Namespace


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def add_command(commands: Any, name: str, run: Callable[[Arguments], object], summary: str, *examples: str) -> Any:
    """A command with the output options that all of them have."""
    epilog = "examples:\n" + "\n".join(f"  gaptree {name} {example}".rstrip() for example in examples)
    parser = commands.add_parser(
        name,
        help=summary,
        description=summary[0].upper() + summary[1:] + ".",
        epilog=epilog,
        usage="%(prog)s [options]" + " FILE" * (name != "demo"),
    )
    parser.set_defaults(run=run)
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the result as JSON")
    add(
        "--report",
        metavar="FILE",
        action="append",
        default=[],
        help="write .html, .xlsx, .csv, .png or .svg; repeatable",
    )
    add("--seed", type=int, help="the same seed gives the same answer (default: 0)")
    add("--workers", type=int, default=-1, metavar="N", help="threads (default: all cores)")
    return parser


def add_file_options(add: Callable[..., object]) -> None:
    add("--sheet", metavar="NAME", help="the Excel sheet of FILE")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', for numbers such as 1,234")


def as_file(arguments: Arguments, path: Path | None, sheet: str | None = None) -> File | None:
    return None if path is None else File(path, sheet=sheet, decimal=arguments.decimal)


def given(arguments: Arguments, *names: str) -> dict[str, Any]:
    """The options that the user set, so that every default stands once, in the library."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value


def grouped(assignments: Iterable[tuple[str, str]] | None) -> dict[str, list[str]] | None:
    values: dict[str, list[str]] = {}
    for name, value in assignments or ():
        values.setdefault(name, []).append(value)
    return values or None


class Names(argparse.Action):
    """Several names, parted by spaces or commas."""

    def __init__(self, *flags: Any, **options: Any) -> None:
        super().__init__(*flags, **{"nargs": "+", "metavar": "NAME", **options})

    def __call__(self, parser: object, namespace: Arguments, values: Any, option_string: str | None = None) -> None:
        names = values[0].split(",") if len(values) == 1 else values
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or ()), *(name.strip() for name in names)])
