from typing_extensions import disjoint_base

from gaptree._typing import Ints

@disjoint_base
class Numbering:
    def add(self, keys: Ints, codes: Ints, firsts: Ints) -> int: ...
