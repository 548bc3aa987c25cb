from gaptree._typing import Floats, Ints, Records

N_FOLDS: int
N_AT_ONCE: int
MISSING_KEY: int

def fit_short_lines(times: Floats) -> bool: ...
def deal(
    is_short: bool,
    lines: Ints,
    details: Records | None,
    starts: Ints,
    present: Ints,
    household: Ints,
    time: Floats,
    product: Ints,
    basket: Ints | None = None,
    context: Ints | None = None,
    weight: Floats | None = None,
    quantity: Floats | None = None,
    revenue: Floats | None = None,
) -> None: ...
def draw(filled: Ints, seed: int, counts: Ints) -> None: ...
def reweigh(starts: Ints, folds: Ints, weights: Floats, draws: Floats, out: Floats) -> None: ...
