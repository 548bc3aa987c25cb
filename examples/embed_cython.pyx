# cython: language_level=3
"""gaptree's kernels from Cython. Build with `cythonize -i embed_cython.pyx`, then call `main()`."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from gaptree cimport capi


def main():
    cdef double gap = 3.5 / 26.7, exact = 0
    cdef int64_t hits = 0
    cdef int64_t[8] household = [1, 2, 1, 2, 1, 2, 1, 2]
    cdef double[8] time = [1, 1, 2, 2, 3, 3, 4, 4]
    cdef int32_t[8] product = [0, 2, 1, 3, 0, 3, 1, 0]
    cdef int32_t[8] states = [0, 1, 0, 1, 0, 0, 1, 1]  # size, then brand, of each product
    cdef int32_t[4] partitions = [0, 0, 0, 0]
    cdef int64_t[5] row_starts
    cdef int32_t[16] destinations
    cdef int32_t[2] order
    cdef double[16] counts
    cdef double[4] raw, adjusted
    cdef int status
    with nogil:
        status = (
            capi.gap_law(39, 38, &gap, 1, &exact)
            or capi.null_gaps(39, 38, 0, NULL, NULL, NULL, &gap, 1, 0, 0, 99999, &hits)
            or capi.count_pairs(
                8, household, time, product, NULL, NULL, NULL, 4, INFINITY, 16, row_starts, destinations, counts
            )
            or capi.entropy_order(4, row_starts, destinations, counts, 2, states, 2, partitions, order, raw, adjusted)
        )
    if status:
        raise RuntimeError(f"gaptree status {status}")
    print(f"exact {exact:.7f} simulated {(hits + 1) / 100000.0:.5f}")
    print(f"cells {row_starts[4]} first {counts[0]:.1f}")
    print(f"top {order[0]} entropy {adjusted[order[0]]:.5f}")
