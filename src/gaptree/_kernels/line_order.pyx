"""Put one fold's lines in an order that does not depend on how they arrived."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from gaptree._kernels.folds cimport NO_KEY, Detail, Line
from gaptree._kernels.random cimport mix
from gaptree._kernels.sorting cimport to_offsets
from gaptree._kernels.status cimport NO_MEMORY, OK

cdef enum:
    TIME_BUCKETS = 2048
    SHORT_RUN = 64


cdef inline int bits_for(int64_t n) noexcept nogil:
    cdef int bits = 1
    while (<int64_t>1 << bits) < n:
        bits += 1
    return bits


cdef int align_baskets(Line* lines, const Detail* details, int64_t n) noexcept nogil:
    """Give every line of a basket the basket's earliest time; from then on, time alone defines an occasion."""
    cdef uint64_t slot, mask = (<uint64_t>2 << bits_for(n)) - 1
    cdef uint32_t* table = <uint32_t*>calloc(mask + 1, sizeof(uint32_t))  # a basket's first row, plus 1
    if table == NULL:
        return NO_MEMORY
    cdef int64_t i, first
    for i in range(n):
        first = i
        if details[i].basket != NO_KEY:
            slot = mix(mix(<uint64_t>lines[i].household) + <uint64_t>details[i].basket) & mask
            while table[slot]:
                first = table[slot] - 1
                if lines[first].household == lines[i].household and details[first].basket == details[i].basket:
                    break
                slot = (slot + 1) & mask
            else:
                table[slot], first = <uint32_t>(i + 1), i
        lines[i].row = <uint32_t>first
        lines[first].time = min(lines[first].time, lines[i].time)
    for i in range(n):
        lines[i].time = lines[lines[i].row].time
    free(table)
    return OK


cdef inline uint64_t rank_of(int64_t household) noexcept nogil:
    return <uint64_t>household * 0x9E3779B97F4A7C15ULL


cdef inline bint precedes(const Line* a, const Line* b, const Detail* details) noexcept nogil:
    if a.household != b.household:
        return rank_of(a.household) < rank_of(b.household)
    if details != NULL and details[a.row].context != details[b.row].context:
        return details[a.row].context < details[b.row].context
    if a.time != b.time:
        return a.time < b.time
    if a.product != b.product or details == NULL:
        return a.product < b.product
    if details[a.row].units != details[b.row].units:
        return details[a.row].units < details[b.row].units
    return details[a.row].revenue < details[b.row].revenue


cdef void merge_sort(Line* lines, const Detail* details, int64_t n, Line* spare) noexcept nogil:
    """Linear on lines that are nearly in order already."""
    cdef int64_t i, left, right, half = n // 2
    cdef Line line
    if n <= SHORT_RUN:
        for i in range(1, n):
            if not precedes(&lines[i], &lines[i - 1], details):
                continue
            line, left = lines[i], i
            while left and precedes(&line, &lines[left - 1], details):
                lines[left] = lines[left - 1]
                left -= 1
            lines[left] = line
        return
    merge_sort(lines, details, half, spare)
    merge_sort(lines + half, details, n - half, spare)
    if not precedes(&lines[half], &lines[half - 1], details):
        return
    memcpy(spare, lines, half * sizeof(Line))
    left, right = 0, half
    while left < half:
        if right < n and precedes(&lines[right], &spare[left], details):
            lines[left + right - half] = lines[right]
            right += 1
        else:
            lines[left + right - half] = spare[left]
            left += 1


cdef int sort_lines(Line* lines, const Detail* details, int64_t n, Line* out) noexcept nogil:
    """Sort into `out` by household, context, time and product. `lines` is used up; out[i].row indexes `details`.

    Counting sorts on coarse time and on household do most of the work without a comparison.
    """
    cdef int shift = 64 - bits_for(n // 2)
    cdef int64_t i, bucket, n_buckets = <int64_t>1 << (64 - shift)
    cdef uint32_t* by_time = <uint32_t*>calloc(TIME_BUCKETS + n_buckets + 3 * n, sizeof(uint32_t))
    if by_time == NULL:
        return NO_MEMORY
    cdef uint32_t* by_household = by_time + TIME_BUCKETS
    cdef uint32_t* buckets = by_household + n_buckets
    cdef uint32_t* in_time = buckets + n
    cdef uint32_t* rows = in_time + n
    cdef double first = lines[0].time, last = lines[0].time
    for i in range(n):
        first, last = min(first, lines[i].time), max(last, lines[i].time)
        buckets[i] = <uint32_t>(rank_of(lines[i].household) >> shift)
        by_household[buckets[i]] += 1
    cdef double scale = (TIME_BUCKETS - 1) / (last - first) if 1e-300 < last - first < 1e300 else 0
    for i in range(n):
        rows[i] = <uint32_t>((lines[i].time - first) * scale) if scale else 0
        by_time[rows[i]] += 1
    to_offsets(by_time, TIME_BUCKETS)
    to_offsets(by_household, n_buckets)
    for i in range(n):
        in_time[by_time[rows[i]]] = <uint32_t>i
        by_time[rows[i]] += 1
    for i in range(n):
        bucket = buckets[in_time[i]]
        rows[by_household[bucket]] = in_time[i]
        by_household[bucket] += 1
    for i in range(n):
        out[i] = lines[rows[i]]
        out[i].row = rows[i]
    i = 0
    while i < n:
        bucket = rank_of(out[i].household) >> shift
        merge_sort(out + i, details, by_household[bucket] - i, lines)
        i = by_household[bucket]
    free(by_time)
    return OK


def sort(Line[::1] lines, Detail[::1] details, bint has_baskets, Line[::1] out):
    cdef const Detail* first_detail = NULL if details is None else &details[0]
    cdef int status
    with nogil:
        status = align_baskets(&lines[0], first_detail, lines.shape[0]) if has_baskets else OK
        if status == OK:
            status = sort_lines(&lines[0], first_detail, lines.shape[0], &out[0])
    return status
