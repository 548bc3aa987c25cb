"""The one exception users catch, and the wording its messages share."""

from collections.abc import Collection, Iterable
from importlib import import_module
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """The data or an option cannot be used; the message names the cause and the fix."""

    __module__ = "gaptree"


def listing(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted, and how many more there are."""
    values = list(values)
    shown = ", ".join(repr(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option}={value!r} is not an option; use one of {listing(choices, 20)}.")


def check_count(option: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{option} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def check_fraction(option: str, value: object, *, closed: bool = False) -> None:
    """`closed` admits 0 and 1 themselves."""
    if not isinstance(value, Real) or not (0 < float(value) < 1 or (closed and value in (0, 1))):
        raise InputError(f"{option} must be a number between 0 and 1, such as 0.05, not {value!r}.")


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def optional(module: str, extra: str) -> Any:
    """Import a module that comes with one of gaptree's extras."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(f"This needs {error.name}: install gaptree with its [{extra}] extra.") from error
