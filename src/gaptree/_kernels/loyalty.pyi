from typing_extensions import disjoint_base

from gaptree._typing import Floats, Ints

N_LANES: int
N_PERIODS: int

@disjoint_base
class Scorer:
    def __init__(
        self,
        repeats: bool,
        partition_starts: Ints,
        states: Ints,
        row_starts: Ints,
        destinations: Ints,
        cell_starts: Ints,
        cell_stops: Ints,
        entry_folds: Ints,
        entry_weights: Floats,
        leaving: Floats,
        arriving: Floats,
    ) -> None: ...
    def reweighted(self, fold_weights: Floats, out: Floats) -> int: ...
    def permuted(self, fold_weights: Floats, seed: int, first_block: int, out: Floats) -> int: ...
