"""gaptree's kernels inside numba's @njit. Run with `python embed_numba.py`."""

from ctypes import CFUNCTYPE, c_double, c_int, c_int32, c_int64, c_uint64
from ctypes import c_void_p as pointer

import numpy as np
from numba import njit
from numba.extending import get_cython_function_address


def kernel(name, *arguments):
    return CFUNCTYPE(c_int, *arguments)(get_cython_function_address("gaptree.capi", name))


gap_law = kernel("gap_law", c_int64, c_int64, pointer, c_int64, pointer)
null_gaps = kernel(
    "null_gaps", c_int64, c_int64, c_double, *[pointer] * 4, c_int64, c_uint64, c_int64, c_int64, pointer
)
count_pairs = kernel("count_pairs", c_int64, *[pointer] * 6, c_int32, c_double, c_int64, *[pointer] * 3)
entropy_order = kernel("entropy_order", c_int32, *[pointer] * 3, c_int32, pointer, c_int32, *[pointer] * 4)
NULL = 0


@njit(nogil=True)
def check(status):
    if status:
        raise RuntimeError("a gaptree kernel failed")


@njit(nogil=True)
def gap_pvalues(gaps):
    exact, hits = np.empty(len(gaps)), np.empty(len(gaps), np.int64)
    check(gap_law(39, 38, gaps.ctypes, len(gaps), exact.ctypes))
    check(null_gaps(39, 38, 0.0, NULL, NULL, NULL, gaps.ctypes, len(gaps), 0, 0, 99999, hits.ctypes))
    return exact, (hits + 1) / 100000


@njit(nogil=True)
def order_attributes(household, time, product, states):
    n_attributes, n = states.shape
    starts, columns, counts = np.empty(n + 1, np.int64), np.empty(n * n, np.int32), np.empty(n * n)
    log, matrix = (household.ctypes, time.ctypes, product.ctypes), (starts.ctypes, columns.ctypes, counts.ctypes)
    check(count_pairs(*(len(time), *log, NULL, NULL, NULL, n, np.inf, n * n, *matrix)))
    partitions, order = np.zeros(n, np.int32), np.empty(n_attributes, np.int32)
    raw, adjusted = np.empty((n_attributes, n_attributes)), np.empty((n_attributes, n_attributes))
    outputs = partitions.ctypes, order.ctypes, raw.ctypes, adjusted.ctypes
    check(entropy_order(*(n, *matrix, n_attributes, states.ctypes, n_attributes, *outputs)))
    return counts[: starts[n]], order, adjusted


if __name__ == "__main__":
    exact, simulated = gap_pvalues(np.array([3.5 / 26.7]))
    print(f"exact {exact[0]:.7f} simulated {simulated[0]:.5f}")
    counts, order, adjusted = order_attributes(
        np.array([1, 2, 1, 2, 1, 2, 1, 2], np.int64),
        np.array([1.0, 1, 2, 2, 3, 3, 4, 4]),
        np.array([0, 2, 1, 3, 0, 3, 1, 0], np.int32),
        np.array([[0, 1, 0, 1], [0, 0, 1, 1]], np.int32),  # size, then brand, of each product
    )
    print(f"cells {len(counts)} first {counts[0]:.1f}")
    print(f"top {order[0]} entropy {adjusted[0, order[0]]:.5f}")
