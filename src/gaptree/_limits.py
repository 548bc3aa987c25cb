"""Stated limits and shared defaults; docs/inputs.md explains each limit."""

from gaptree._errors import InputError, check_count

SEED = 0

CONCEPTS = 100_000
CONCEPTS_WITH_BASES = 2_000
RESAMPLES = 100_000_000
REPLICATES = 100_000
PRODUCTS = 500_000
DENSE_PRODUCTS = 5_000
MAP_POINTS = 3_000
ATTRIBUTES = 200
BASKET_PRODUCTS = 2_000
SEGMENTS = 1_000


def check_limit(count: int, limit: int, what: str, fix: str) -> None:
    if count > limit:
        raise InputError(f"There are {count:,} {what}, and the limit is {limit:,}. {fix}")


def check_products_seen(count: int) -> None:
    check_limit(count, PRODUCTS, "or more products", "Is that the product column?")


def check_segments_seen(count: int) -> None:
    check_limit(count, SEGMENTS, "or more segments", "Group them first.")


def check_seed(seed: object) -> None:
    check_count("seed", seed, 0, 2**63 - 1)
