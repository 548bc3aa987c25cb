"""NumPy twins of the structs in folds.pxd, cells.pxd and pairs.pxd, which document the fields."""

import numpy as np

from gaptree._kernels.pairs import N_SIZE_CLASSES

LINE = np.dtype([("household", "i8"), ("time", "f8"), ("product", "i4"), ("row", "u4")])
SHORT_LINE = np.dtype([("household", "i8"), ("time", "u4"), ("product", "i4")])
DETAIL = np.dtype([("basket", "i8"), ("context", "i8"), ("weight", "f8"), ("units", "f8"), ("revenue", "f8")])
CELL = np.dtype([("origin", "i4"), ("destination", "i4"), ("weight", "f8"), ("capped", "f8")])
SALES = np.dtype([("product", "i4"), ("lines", "u4")])
AMOUNTS = np.dtype([("purchases", "f8"), ("units", "f8"), ("revenue", "f8")])
TALLY = np.dtype(
    [
        ("households", "i8"),
        ("household_weight", "f8"),
        ("occasions", "i8"),
        ("pairs", "i8"),
        ("long_intervals", "i8"),
        ("outsized_households", "i8"),
        ("outsized_lines", "i8"),
        ("returns", "i8"),
        ("chances_to_return", "i8"),
        ("n_cells", "i8"),
        ("n_sales", "i8"),
        ("culprit", "i8"),
        ("sizes", "i8", N_SIZE_CLASSES),
    ]
)
