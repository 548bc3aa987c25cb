from typing_extensions import disjoint_base

from gaptree._typing import Floats, Ints

ADDRESS: int
BLOCK_SIZE: int

@disjoint_base
class Null:
    def __init__(
        self, n: int, examined: int, width: float, tail: float, noise: Floats | None, fence: float
    ) -> None: ...
    def moments(self, seed: int, start: int, stop: int, out: Floats) -> int: ...
    def exceedances(
        self, centre: Floats, spread: Floats, thresholds: Floats, seed: int, start: int, stop: int, hits: Ints
    ) -> int: ...
