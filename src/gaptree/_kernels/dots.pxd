# Sixteen dot products of sixteen periods. Adding neighbours halves each one's terms, so every step has a full vector.
# The steps are written out, which lets the compiler keep them in registers.
from libc.stdint cimport uint32_t

from gaptree._kernels.loyalty_model cimport PERIODS


cdef inline void add_neighbours(const float* terms, float* out) noexcept nogil:
    cdef int k
    for k in range(PERIODS):
        out[k] = terms[2 * k] + terms[2 * k + 1]


cdef inline void dot_two(const float* view, const float* table, const uint32_t* offsets, float* out) noexcept nogil:
    cdef float terms[2 * PERIODS]
    cdef const float* first = table + offsets[0]
    cdef const float* second = table + offsets[1]
    cdef int t
    for t in range(PERIODS):
        terms[t], terms[PERIODS + t] = view[t] * first[t], view[t] * second[t]
    add_neighbours(terms, out)


cdef inline void dot_four(const float* view, const float* table, const uint32_t* offsets, float* out) noexcept nogil:
    cdef float terms[2 * PERIODS]
    dot_two(view, table, offsets, terms)
    dot_two(view, table, offsets + 2, &terms[PERIODS])
    add_neighbours(terms, out)


cdef inline void dot_sixteen(
    const float* view, const float* table, const uint32_t* offsets, float* out,
) noexcept nogil:
    """Of `view` with the rows that start at these offsets in `table`."""
    cdef float quarters[4 * PERIODS]
    cdef float halves[2 * PERIODS]
    cdef int k
    for k in range(4):
        dot_four(view, table, offsets + 4 * k, &quarters[k * PERIODS])
    add_neighbours(quarters, halves)
    add_neighbours(&quarters[2 * PERIODS], &halves[PERIODS])
    add_neighbours(halves, out)
