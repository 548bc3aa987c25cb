from collections.abc import Mapping, Sequence

from gaptree._typing import Ints, Records

N_SIZE_CLASSES: int
SWITCH_UNIT: int

def count(
    given: Sequence[tuple[bool, Ints, Ints | None, Ints]],
    first: int,
    stop: int,
    codes: Ints,
    rules: Mapping[str, float],
    cells: Records,
    sales: Records,
    amounts: Records | None,
    tallies: Ints,
    timeline: Ints,
) -> tuple[int, int]: ...
