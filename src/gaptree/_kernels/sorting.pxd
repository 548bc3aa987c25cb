from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset


cdef inline void sort_by(
    const int32_t* keys, const int32_t* items, int32_t n, int32_t* counts, int32_t* out,
) noexcept nogil:
    """A stable counting sort of `items` (NULL for 0, 1, 2, ...) by keys below n. `counts` has room for n + 1."""
    cdef int32_t i, item
    memset(counts, 0, (n + 1) * sizeof(int32_t))
    for i in range(n):
        counts[keys[i] + 1] += 1
    for i in range(n):
        counts[i + 1] += counts[i]
    for i in range(n):
        item = items[i] if items != NULL else i
        out[counts[keys[item]]] = item
        counts[keys[item]] += 1


cdef inline int32_t end_of_run(const int32_t* codes, const int32_t* order, int32_t start, int32_t n) noexcept nogil:
    cdef int32_t stop = start + 1
    while stop < n and codes[order[stop]] == codes[order[start]]:
        stop += 1
    return stop


cdef inline int64_t count_states(const int32_t* states, int64_t n) noexcept nogil:
    cdef int32_t highest = 0
    cdef int64_t i
    for i in range(n):
        highest = max(highest, states[i])
    return highest + 1


cdef inline void to_offsets(uint32_t* counts, int64_t n) noexcept nogil:
    cdef uint32_t total = 0
    cdef int64_t i
    for i in range(n):
        counts[i], total = total, total + counts[i]
