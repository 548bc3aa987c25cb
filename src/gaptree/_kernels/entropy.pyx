"""Carter and Silverman's recursive partitioning by the entropy of switching, in steps that threads can share."""

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport calloc, free, malloc

from gaptree._kernels.entropy_scores cimport Market, score_attributes, sort_products
from gaptree._kernels.sorting cimport count_states, sort_by
from gaptree._kernels.status cimport BAD_ARGUMENT, NO_MEMORY, OK

cdef enum Step:
    MEASURE  # the products' shares
    NARROW  # to the cells inside partitions
    SCORE  # the unused attributes
    DONE

cdef enum:
    WORTH_SHARING = 300000  # cells, times the attributes scored

cdef double TIE = 1e-12  # rounding must not break a tie

ctypedef struct Work:
    Matrix whole
    Market market
    int64_t n_cells  # in the market
    Step step
    int32_t level
    int32_t n_levels
    int32_t n_unused
    int32_t n_attributes
    int32_t* unused
    int32_t* scratch
    # Where the market's cells go once it is narrowed.
    int64_t* starts
    int64_t* stops
    int32_t* destinations
    double* weights
    int32_t* order
    double* raw
    double* adjusted


cdef inline bint all_below(const int32_t* codes, int64_t n, int32_t bound) noexcept nogil:
    cdef bint outside = False
    cdef int64_t i
    for i in range(n):
        outside |= <uint32_t>codes[i] >= <uint32_t>bound
    return not outside


cdef int measure_rows(Work* work, int32_t first, int32_t stop) noexcept nogil:
    cdef const int64_t* starts = work.whole.row_starts
    cdef const double* weights
    cdef double sums[4]  # several, so that no addition waits for the last
    cdef double lowest[4]
    cdef int64_t i, cell, size, k
    if not all_below(work.whole.destinations + starts[first], starts[stop] - starts[first], work.whole.n_products):
        return BAD_ARGUMENT
    lowest[:] = [0, 0, 0, 0]
    for i in range(first, stop):
        weights, size = work.whole.weights + starts[i], starts[i + 1] - starts[i]
        sums[:] = [0, 0, 0, 0]
        for cell in range(size // 4):
            for k in range(4):
                sums[k] += weights[4 * cell + k]
                lowest[k] = min(lowest[k], weights[4 * cell + k])
        for cell in range(size - size % 4, size):
            sums[0] += weights[cell]
            lowest[0] = min(lowest[0], weights[cell])
        work.market.shares[i] = (sums[0] + sums[1]) + (sums[2] + sums[3])
    return OK if min(lowest[0], lowest[1], lowest[2], lowest[3]) == 0 else BAD_ARGUMENT


cdef int settle_shares(Work* work) noexcept nogil:
    cdef Matrix matrix = work.whole
    cdef char* present = work.market.present
    cdef double total = 0
    cdef int64_t i, n_present = 0
    for i in range(matrix.n_products):
        present[i] = work.market.shares[i] > 0
        n_present += present[i]
        total += work.market.shares[i]
    if n_present < matrix.n_products:
        for i in range(matrix.row_starts[0], matrix.row_starts[matrix.n_products]):
            if not present[matrix.destinations[i]] and matrix.weights[i] > 0:
                present[matrix.destinations[i]] = True
    for i in range(matrix.n_products):
        work.market.shares[i] /= total
    return OK if 0 < total < 1e300 else BAD_ARGUMENT


cdef void narrow_rows(Work* work, int32_t first, int32_t stop) noexcept nogil:
    """Drop the cells that leave their partition. The rest move up, in place from the second time on."""
    cdef Market market = work.market
    cdef int32_t* destinations = work.destinations
    cdef double* weights = work.weights
    cdef int64_t i, cell, start, end, kept = market.starts[first]
    cdef int32_t destination, partition
    for i in range(first, stop):
        start, end, partition = market.starts[i], market.stops[i], market.partitions[i]
        work.starts[i] = kept
        for cell in range(start, end):
            destination = market.destinations[cell]
            destinations[kept], weights[kept] = destination, market.weights[cell]
            kept += market.partitions[destination] == partition
        work.stops[i] = kept


cdef void choose(Work* work) noexcept nogil:
    """Take the unused attribute with the lowest entropy, the first in a tie, and split the partitions by it."""
    cdef Market* market = &work.market
    cdef const double* adjusted = work.adjusted + work.level * work.n_attributes
    cdef int32_t k, product, best = 0, partition = -1, state = -1, code = -1
    for k in range(work.n_unused):
        if adjusted[work.unused[k]] < adjusted[work.unused[best]] - TIE:
            best = k
    work.order[work.level] = work.unused[best]
    cdef const int32_t* states = market.states + <int64_t>work.unused[best] * market.n_products
    work.level, work.n_unused = work.level + 1, work.n_unused - 1
    for k in range(best, work.n_unused):
        work.unused[k] = work.unused[k + 1]
    sort_products(market, states, work.scratch, market.ordered)
    for product in market.ordered[:market.n_products]:
        code += market.partitions[product] != partition or states[product] != state
        partition, state = market.partitions[product], states[product]
        market.partitions[product] = code


cdef int32_t first_row(const Matrix* matrix, int part, int n_parts) noexcept nogil:
    """Parts have about equally many cells."""
    cdef int32_t row = 0
    while row < matrix.n_products and matrix.row_starts[row] * n_parts < matrix.row_starts[matrix.n_products] * part:
        row += 1
    return row if part < n_parts else matrix.n_products


cdef int do_part(Work* work, int part, int n_parts) noexcept nogil:
    cdef int32_t first, stop, row = work.level * work.n_attributes
    if work.step == SCORE:
        first, stop = work.n_unused * part // n_parts, work.n_unused * (part + 1) // n_parts
        return score_attributes(&work.market, work.unused + first, stop - first, work.raw + row, work.adjusted + row)
    first, stop = first_row(&work.whole, part, n_parts), first_row(&work.whole, part + 1, n_parts)
    if work.step == MEASURE:
        return measure_rows(work, first, stop)
    if first < stop:
        narrow_rows(work, first, stop)
    return OK


cdef int finish_step(Work* work) noexcept nogil:
    cdef Market* market = &work.market
    cdef int32_t k, row
    if work.step == MEASURE and settle_shares(work) != OK:
        return BAD_ARGUMENT
    if work.step == NARROW:
        market.starts, market.stops = work.starts, work.stops
        market.destinations, market.weights = work.destinations, work.weights
        work.n_cells = 0
        for k in range(market.n_products):
            work.n_cells += work.stops[k] - work.starts[k]
    if work.step == SCORE:
        choose(work)
    if work.level == work.n_levels:
        work.step = DONE
    elif work.step != NARROW and not all_below(market.partitions, market.n_products, 1):
        work.step = NARROW
    else:
        work.step, row = SCORE, work.level * work.n_attributes
        for k in range(work.n_attributes):
            work.raw[row + k] = work.adjusted[row + k] = NAN
        for k in work.unused[:work.n_unused]:
            work.raw[row + k] = work.adjusted[row + k] = 0
        sort_by(market.partitions, NULL, market.n_products, work.scratch, market.ordered)
    return OK


cdef int work_alone(Work* work, bint until_large) noexcept nogil:
    """To the end or, with `until_large`, to a step that is worth sharing."""
    cdef int status = OK
    while work.step != DONE and status == OK:
        if until_large and work.n_cells * (work.n_unused if work.step == SCORE else 1) > WORTH_SHARING:
            break
        status = do_part(work, 0, 1) or finish_step(work)
    return status


cdef int begin(
    Work* work, const Matrix* matrix, int32_t n_attributes, const int32_t* states, int32_t n_levels,
    int32_t* partitions, int32_t* order, double* raw, double* adjusted,
) noexcept nogil:
    """Whatever the status, `end` must follow."""
    cdef Market* market = &work.market
    cdef int64_t k, n = matrix.n_products
    work.starts, work.weights = NULL, NULL
    if not (n > 0 and 0 < n_levels <= n_attributes and all_below(partitions, n, matrix.n_products)):
        return BAD_ARGUMENT
    work.starts = <int64_t*>calloc(n + n_attributes, 3 * 8 + 3 * sizeof(int32_t) + 1)
    work.weights = <double*>malloc((matrix.row_starts[n] + 1) * (sizeof(double) + sizeof(int32_t)))
    if work.starts == NULL or work.weights == NULL:
        return NO_MEMORY
    work.stops, work.destinations = work.starts + n, <int32_t*>(work.weights + matrix.row_starts[n] + 1)
    market.shares = <double*>(work.stops + n)
    market.ordered = <int32_t*>(market.shares + n)
    work.scratch = market.ordered + n
    work.unused = work.scratch + 2 * n + 1
    market.n_states = work.unused + n_attributes
    market.present = <char*>(market.n_states + n_attributes)
    market.n_products, market.states, market.partitions = matrix.n_products, states, partitions
    work.n_cells, market.starts, market.stops = matrix.row_starts[n], matrix.row_starts, matrix.row_starts + 1
    market.destinations, market.weights = matrix.destinations, matrix.weights
    work.whole, work.step, work.level, work.n_levels = matrix[0], MEASURE, 0, n_levels
    work.n_unused = work.n_attributes = n_attributes
    work.order, work.raw, work.adjusted = order, raw, adjusted
    for k in range(n_attributes):
        if not all_below(states + k * n, n, matrix.n_products):
            return BAD_ARGUMENT
        work.unused[k], market.n_states[k] = <int32_t>k, <int32_t>count_states(states + k * n, n)
    return OK


cdef void end(Work* work) noexcept nogil:
    free(work.starts)
    free(work.weights)


cdef int order_attributes(
    const Matrix* matrix, int32_t n_attributes, const int32_t* states, int32_t n_levels,
    int32_t* partitions, int32_t* order, double* raw, double* adjusted,
) noexcept nogil:
    """Choose `n_levels` attributes, each with the lowest adjusted entropy inside the partitions so far.

    `states` is attributes x products. `partitions` holds each product's partition, before and after.
    `raw` and `adjusted` are levels x attributes, NaN where an attribute is already used.
    """
    cdef Work work
    cdef int status = begin(&work, matrix, n_attributes, states, n_levels, partitions, order, raw, adjusted)
    status = status or work_alone(&work, False)
    end(&work)
    return status


cdef class Ordering:
    """`order_attributes` on threads: for as long as `advance` stops at a step, do every `part` of it."""

    cdef Work work
    cdef tuple arrays
    cdef readonly int status
    cdef bint is_shared

    def __cinit__(
        self, const int64_t[::1] row_starts, const int32_t[::1] destinations, const double[::1] weights,
        const int32_t[:, ::1] states, int32_t[::1] partitions, int32_t[::1] order,
        double[:, ::1] raw, double[:, ::1] adjusted,
    ):
        cdef Matrix matrix = Matrix(<int32_t>states.shape[1], &row_starts[0], &destinations[0], &weights[0])
        self.arrays = row_starts, destinations, weights, states, partitions, order, raw, adjusted
        self.status = begin(
            &self.work, &matrix, <int32_t>states.shape[0], &states[0, 0], <int32_t>order.shape[0],
            &partitions[0], &order[0], &raw[0, 0], &adjusted[0, 0],
        )

    def __dealloc__(self):
        end(&self.work)

    def advance(self, bint may_share):
        """Whether there is a step to share. If not, `status` says how the work ended."""
        with nogil:
            if self.is_shared:
                self.status = self.status or finish_step(&self.work)
            self.status, self.is_shared = self.status or work_alone(&self.work, may_share), True
        return self.status == OK and self.work.step != DONE

    def part(self, int n_parts, int part):
        cdef int status
        with nogil:
            status = do_part(&self.work, part, n_parts)
        self.status = self.status or status
