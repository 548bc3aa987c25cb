from gaptree._typing import Floats, Ints, Records

N_FOLDS: int
MISSING_KEY: int

def deal(
    household: Ints,
    time: Floats,
    product: Ints,
    basket: Ints | None,
    context: Ints | None,
    weight: Floats | None,
    units: Floats | None,
    revenue: Floats | None,
    lines: Records,
    details: Records | None,
    starts: Ints,
    present: Ints,
) -> int: ...
def draw(filled: Ints, seed: int, counts: Ints) -> None: ...
