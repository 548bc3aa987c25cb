from gaptree._typing import Floats, Ints

def order(
    row_starts: Ints,
    destinations: Ints,
    weights: Floats,
    states: Ints,
    partitions: Ints,
    chosen: Ints,
    raw: Floats,
    adjusted: Floats,
) -> int: ...
