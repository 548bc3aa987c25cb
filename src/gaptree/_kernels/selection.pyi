from gaptree._typing import Ints

def inside(
    row_starts: Ints,
    destinations: Ints,
    rows: Ints,
    partitions: Ints,
    with_diagonal: bool,
    new_starts: Ints,
    cells: Ints,
) -> None: ...
