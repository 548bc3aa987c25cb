from collections.abc import Iterable
from typing import Self

from typing_extensions import disjoint_base

from gaptree._typing import Floats, Ints, Records

@disjoint_base
class Parts:
    def __new__(cls, arrays: Iterable[Records]) -> Self: ...
    def cells_before(self, row: int) -> int: ...
    def sum(
        self, first_row: int, n_products: int, row_sizes: Ints, destinations: Ints, weights: Floats, capped: Floats
    ) -> int: ...
    def spread(
        self,
        folds: Ints,
        row_starts: Ints,
        destinations: Ints,
        capped: bool,
        starts: Ints,
        entry_folds: Ints,
        weights: Floats,
    ) -> int: ...
