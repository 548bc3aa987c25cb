"""Type aliases shared across the package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]  # NumPy's stubs call a weighted bincount integer, so the dtype cannot be checked
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[Any]
"""A structured array that mirrors a kernel's struct."""

TableLike: TypeAlias = Any
"""A pandas, Polars or Arrow frame, a dict of columns, a path, or the result of `read_table`."""
