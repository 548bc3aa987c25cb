from collections.abc import Mapping

from gaptree._typing import Ints, Records

N_SIZE_CLASSES: int
SWITCH_UNIT: int

def count(
    lines: Records,
    details: Records | None,
    codes: Ints,
    rules: Mapping[str, float],
    cells: Records,
    sales: Records,
    timeline: Ints,
    tally: Ints,
) -> int: ...
