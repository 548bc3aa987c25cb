"""Kernel status codes, as Python sees them."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    BAD_ARGUMENT = 1
    NO_MEMORY = 2
    NO_SPACE = 3
    BASKET_TOO_LARGE = 4
    WEIGHT_VARIES = 5


def check(status: int) -> None:
    """Raise for a status that validated input cannot cause."""
    if status == Status.NO_MEMORY:
        raise MemoryError("gaptree ran out of memory.")
    if status != Status.OK:
        raise RuntimeError(f"A gaptree kernel returned {Status(status).name}; please report this as a bug.")
