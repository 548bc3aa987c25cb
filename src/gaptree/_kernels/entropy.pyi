from typing import Self

from typing_extensions import disjoint_base

from gaptree._typing import Floats, Ints

@disjoint_base
class Ordering:
    def __new__(
        cls,
        row_starts: Ints,
        destinations: Ints,
        weights: Floats,
        states: Ints,
        partitions: Ints,
        order: Ints,
        raw: Floats,
        adjusted: Floats,
    ) -> Self: ...
    @property
    def status(self) -> int: ...
    def advance(self, may_share: bool) -> bool: ...
    def part(self, n_parts: int, part: int) -> None: ...
