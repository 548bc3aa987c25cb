from gaptree._typing import Floats, Ints

N_REPLICATES: int
N_PERIODS: int

def observed(
    repeats: bool,
    partitions: Ints,
    states: Ints,
    starts: Ints,
    folds: Ints,
    weights: Floats,
    leaving: Floats,
    arriving: Floats,
    out: Floats,
    baseline: Floats,
) -> int: ...
def reweighted(
    repeats: bool,
    partitions: Ints,
    states: Ints,
    starts: Ints,
    folds: Ints,
    weights: Floats,
    leaving: Floats,
    arriving: Floats,
    draws: Ints,
    out: Floats,
) -> int: ...
def factors(rows: Floats, columns: Floats, push: Floats, pull: Floats) -> None: ...
