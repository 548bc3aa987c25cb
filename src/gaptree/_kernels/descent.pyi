from typing_extensions import disjoint_base

from gaptree._typing import Floats, Ints

@disjoint_base
class Fit:
    def __init__(self, nodes: Ints, is_open: Ints, pull: Floats, stay: Floats, rates: Floats) -> None: ...
    def run(self, counts: Floats, arrivals: Floats, n_rounds: int) -> None: ...
