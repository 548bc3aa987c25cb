from gaptree._typing import Floats, Ints

def gains(
    exhaustive: bool,
    partitions: Ints,
    states: Ints,
    row_starts: Ints,
    destinations: Ints,
    weights: Floats,
    view: Floats,
    mass: Floats,
    seed: int,
    first_block: int,
    out: Floats,
) -> int: ...
