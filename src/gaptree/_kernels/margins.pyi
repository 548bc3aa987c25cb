from gaptree._typing import Floats, Ints

def write(
    row_starts: Ints,
    destinations: Ints,
    states: Ints,
    positions: Ints | None,
    entry_starts: Ints | None,
    entry_folds: Ints | None,
    entry_weights: Floats,
    starts: Ints,
    folds: Ints,
    weights: Floats,
) -> int: ...
