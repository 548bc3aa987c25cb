"""Parse, run, print, and turn bad input into one message and exit status 2."""

import argparse
import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from gaptree._about import __version__
from gaptree._cli import concepts, decisions, demo, structure
from gaptree._cli.arguments import Parser
from gaptree._errors import InputError, MissingExtraError
from gaptree._result import Collection, Result

_EXAMPLES = """examples:
  gaptree demo
  gaptree concepts scores.csv --report concepts.html
  gaptree structure purchases.csv --products products.csv --report market.html
  gaptree delist purchases.csv --products products.csv --drop 1042

Run `gaptree COMMAND --help` for a command's options."""


def build_parser() -> argparse.ArgumentParser:
    description = "Which tested concepts are really the best, and how a market is structured."
    parser = Parser(prog="gaptree", description=description, epilog=_EXAMPLES)
    parser.add_argument("--version", action="version", version=f"gaptree {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (concepts, structure, decisions, demo):
        module.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if "run" not in arguments:
        parser.print_help()
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console that cannot show a label must not stop the run
    try:
        _execute(arguments)
    except (InputError, MissingExtraError, MemoryError) as error:
        print(f"gaptree: {_with_flags(str(error) or 'Out of memory.', arguments)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return 141
    return 0


def _execute(arguments: argparse.Namespace) -> None:
    for path in arguments.report:
        from gaptree._report import check_destination

        target = check_destination(path)
        inputs = [value for value in vars(arguments).values() if isinstance(value, Path) and value.exists()]
        if target.exists() and any(map(target.samefile, inputs)):
            raise InputError(f"{path} is one of the inputs; choose another name for the report.")
    with _progress() as arguments.progress:
        outcome: Result | Mapping[str, Result] = arguments.run(arguments)
        result = outcome if isinstance(outcome, Result) else Collection(results=outcome)
        for path in arguments.report:
            result.report(path)
    if arguments.json:
        print(json.dumps(result.to_dict(), allow_nan=False))
        return
    from rich.console import Console

    from gaptree._tables.terminal import print_blocks

    print_blocks(result._blocks(), Console(width=None if sys.stdout.isatty() else 120))
    for path in arguments.report:
        print(f"Wrote {path}", file=sys.stderr)


@contextmanager
def _progress() -> Iterator[Callable[[int, int | None], None] | None]:
    """A bar while a log is read and a pulse after that, on a terminal only."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        working = display.add_task("Working", total=None)
        reading = display.add_task("", visible=False)

        def advance(done: int, total: int | None) -> None:
            finished = total is None or done >= 0.98 * total
            display.update(
                reading, description=f"Read {done:,} lines", completed=done, total=total, visible=not finished
            )
            display.update(working, description=f"Working on {done:,} lines", visible=finished)

        yield advance


def _with_flags(message: str, arguments: argparse.Namespace) -> str:
    """The library names its options as `this_one`; here they are flags."""

    def as_flag(match: re.Match[str]) -> str:
        flag = "--" + match[1].replace("_", "-")
        return "--no-" + flag[2:] if match[2] else flag if match[1] in arguments else match[0]

    return re.sub(r"`(\w+)(=False)?`", as_flag, message)
