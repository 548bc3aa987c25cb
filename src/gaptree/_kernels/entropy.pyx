"""Carter and Silverman's recursive partitioning by the entropy of switching.

Attributes with few states share one pass over the cells, each with a small count table for the partition in hand.
The table of any other attribute is never stored: each of its rows is gathered, scored and cleared in turn.
"""

from libc.math cimport NAN, log
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from gaptree._kernels.sorting cimport sort_by
from gaptree._kernels.status cimport BAD_ARGUMENT, NO_MEMORY, OK

cdef enum:
    FEW_STATES = 256
    TOGETHER = 12  # attributes in one pass; their row pointers stay in registers

cdef double TIE = 1e-12  # rounding must not break a tie

ctypedef struct Work:
    Matrix inside  # the cells that stay inside a partition
    int32_t* partitions
    double* shares  # by product: its share of first purchases
    char* present  # by product: bought at all
    int32_t* ordered  # products, by partition and then state
    int32_t* spare
    int32_t* counts
    double* sums  # one row of a table
    uint8_t* packed  # products x TOGETHER states


# One attribute's entropy in one partition, as its rows are scored.
ctypedef struct Score:
    double information  # pairs times the entropy of the next state
    double pairs
    int32_t n_present


cdef void sort_products(Work* work, const int32_t* states) noexcept nogil:
    sort_by(states, NULL, work.inside.n_products, work.counts, work.spare)
    sort_by(work.partitions, work.spare, work.inside.n_products, work.counts, work.ordered)


cdef inline void take(double* count, double* total, Score* score) noexcept nogil:
    if count[0] > 0:
        total[0] += count[0]
        score.information -= count[0] * log(count[0])
        count[0] = 0


cdef inline void close_row(double total, bint present, Score* score) noexcept nogil:
    score.n_present += present
    if total > 0:
        score.information += total * log(total)
        score.pairs += total


cdef inline void close_partition(Score score, double share, double* raw, double* adjusted) noexcept nogil:
    if score.n_present > 1 and score.pairs > 0 and score.information > 0:
        raw[0] += share * score.information / score.pairs
        adjusted[0] += share * score.information / score.pairs / log(score.n_present)


cdef int32_t end_of_partition(const Work* work, int32_t start, double* share) noexcept nogil:
    cdef int32_t stop = start
    share[0] = 0
    while stop < work.inside.n_products and work.partitions[work.ordered[stop]] == work.partitions[work.ordered[start]]:
        share[0] += work.shares[work.ordered[stop]]
        stop += 1
    return stop


cdef void score_alone(Work* work, const int32_t* states, double* raw, double* adjusted) noexcept nogil:
    cdef Matrix matrix = work.inside
    cdef const int32_t* ordered = work.ordered
    cdef int32_t start = 0, stop, end, i
    cdef int64_t cell
    cdef double share, total
    cdef bint present
    cdef Score score
    sort_products(work, states)
    while start < matrix.n_products:
        end, score = end_of_partition(work, start, &share), Score(0, 0, 0)
        while start < end:
            stop, present, total = start, False, 0
            while stop < end and states[ordered[stop]] == states[ordered[start]]:
                for cell in range(matrix.row_starts[ordered[stop]], matrix.row_starts[ordered[stop] + 1]):
                    work.sums[states[matrix.destinations[cell]]] += matrix.weights[cell]
                present |= work.present[ordered[stop]]
                stop += 1
            for i in range(start, stop):
                for cell in range(matrix.row_starts[ordered[i]], matrix.row_starts[ordered[i] + 1]):
                    take(&work.sums[states[matrix.destinations[cell]]], &total, &score)
            close_row(total, present, &score)
            start = stop
        close_partition(score, share, raw, adjusted)


cdef inline void add_row(const Work* work, int32_t product, double** rows, int n) noexcept nogil:
    cdef Matrix matrix = work.inside
    cdef const uint8_t* states
    cdef double weight
    cdef int64_t cell
    cdef int k
    for cell in range(matrix.row_starts[product], matrix.row_starts[product + 1]):
        states, weight = work.packed + <int64_t>matrix.destinations[cell] * TOGETHER, matrix.weights[cell]
        for k in range(TOGETHER):
            if k < n:
                rows[k][states[k]] += weight


cdef int score_together(
    Work* work, const int32_t* states, const int32_t* attributes, int n, double* raw, double* adjusted,
) noexcept nogil:
    cdef int32_t i, product, state, column, start = 0, stop, n_products = work.inside.n_products
    cdef int32_t sizes[TOGETHER]
    cdef int32_t offsets[TOGETHER + 1]
    cdef double* rows[TOGETHER]
    cdef int32_t seen[FEW_STATES]  # the states in this partition
    cdef char marks[FEW_STATES]  # 1 if seen, 3 if also present
    cdef int k, n_seen
    cdef double share, total
    cdef Score score
    offsets[0] = 0
    for k in range(n):
        sizes[k] = 0
        for i in range(n_products):
            state = states[<int64_t>attributes[k] * n_products + i]
            work.packed[<int64_t>i * TOGETHER + k], sizes[k] = <uint8_t>state, max(sizes[k], state + 1)
        offsets[k + 1] = offsets[k] + sizes[k] * sizes[k]
    cdef double* tables = <double*>calloc(offsets[n], sizeof(double))
    if tables == NULL:
        return NO_MEMORY
    memset(marks, 0, sizeof(marks))
    sort_by(work.partitions, NULL, n_products, work.counts, work.ordered)
    while start < n_products:
        stop = end_of_partition(work, start, &share)
        for i in range(start, stop):
            product = work.ordered[i]
            for k in range(n):
                rows[k] = tables + offsets[k] + work.packed[<int64_t>product * TOGETHER + k] * sizes[k]
            add_row(work, product, rows, n)
        for k in range(n):
            n_seen, score = 0, Score(0, 0, 0)
            for i in range(start, stop):
                state = work.packed[<int64_t>work.ordered[i] * TOGETHER + k]
                if not marks[state]:
                    seen[n_seen] = state
                    n_seen += 1
                marks[state] |= 1 + 2 * work.present[work.ordered[i]]
            for state in seen[:n_seen]:
                total = 0
                for column in seen[:n_seen]:
                    take(&tables[offsets[k] + state * sizes[k] + column], &total, &score)
                close_row(total, marks[state] == 3, &score)
                marks[state] = 0
            close_partition(score, share, &raw[attributes[k]], &adjusted[attributes[k]])
        start = stop
    free(tables)
    return OK


cdef void split_partitions(Work* work, const int32_t* states) noexcept nogil:
    cdef int32_t i, product, partition = -1, state = -1, code = -1
    sort_products(work, states)
    for i in range(work.inside.n_products):
        product = work.ordered[i]
        code += work.partitions[product] != partition or states[product] != state
        partition, state = work.partitions[product], states[product]
        work.partitions[product] = code


cdef void keep_inside(Work* work, int64_t* row_starts, int32_t* destinations, double* weights) noexcept nogil:
    """Drop the cells that leave their partition. The outputs may be the arrays that `work.inside` points at."""
    cdef Matrix matrix = work.inside
    cdef const int32_t* partitions = work.partitions
    cdef int64_t cell, start = matrix.row_starts[0], stop, kept = 0
    cdef int32_t i, destination, partition
    row_starts[0] = 0
    for i in range(matrix.n_products):
        stop, partition = matrix.row_starts[i + 1], partitions[i]
        for cell in range(start, stop):
            destination = matrix.destinations[cell]
            destinations[kept], weights[kept] = destination, matrix.weights[cell]
            kept += partitions[destination] == partition
        row_starts[i + 1], start = kept, stop
    work.inside = Matrix(matrix.n_products, row_starts, destinations, weights)


cdef int find_shares(Work* work) noexcept nogil:
    cdef Matrix matrix = work.inside
    cdef char* present = work.present
    cdef double total = 0, row, lowest = 0
    cdef int64_t cell, n_cells = matrix.row_starts[matrix.n_products]
    cdef int32_t i
    cdef bint all_left = True
    if not all_below(matrix.destinations, n_cells, matrix.n_products):
        return BAD_ARGUMENT
    for i in range(matrix.n_products):
        row = 0
        for cell in range(matrix.row_starts[i], matrix.row_starts[i + 1]):
            row += matrix.weights[cell]
            lowest = min(lowest, matrix.weights[cell])
        work.shares[i] = row
        present[i] = row > 0
        all_left &= row > 0
        total += row
    for cell in range(0 if all_left else n_cells):
        present[matrix.destinations[cell]] |= matrix.weights[cell] > 0
    for i in range(matrix.n_products):
        work.shares[i] /= total
    return OK if 0 < total < 1e300 and lowest == 0 else BAD_ARGUMENT


cdef bint all_below(const int32_t* codes, int64_t n, int32_t bound) noexcept nogil:
    cdef bint outside = False
    cdef int64_t i
    for i in range(n):
        outside |= <uint32_t>codes[i] >= <uint32_t>bound
    return not outside


cdef int score_level(
    Work* work, int32_t n_attributes, const int32_t* states, int32_t* order, int32_t level,
    double* raw, double* adjusted,
) noexcept nogil:
    """Score the unused attributes, and put the lowest in order[level]; the first wins a tie."""
    cdef int32_t batch[TOGETHER]
    cdef int32_t attribute, n_batched = 0, best = -1, n = work.inside.n_products
    cdef int status = OK
    memset(raw, 0, n_attributes * sizeof(double))
    memset(adjusted, 0, n_attributes * sizeof(double))
    for attribute in order[:level]:
        raw[attribute] = adjusted[attribute] = NAN
    for attribute in range(n_attributes):
        if raw[attribute] == 0 and all_below(states + <int64_t>attribute * n, n, FEW_STATES):
            batch[n_batched] = attribute
            n_batched += 1
        elif raw[attribute] == 0:
            score_alone(work, states + <int64_t>attribute * n, &raw[attribute], &adjusted[attribute])
        if n_batched == TOGETHER or (n_batched and attribute == n_attributes - 1):
            status, n_batched = status or score_together(work, states, batch, n_batched, raw, adjusted), 0
    for attribute in range(n_attributes):
        if adjusted[attribute] >= 0 and (best < 0 or adjusted[attribute] < adjusted[best] - TIE):
            best = attribute
    order[level] = best
    return status


cdef int order_attributes(
    const Matrix* matrix, int32_t n_attributes, const int32_t* states, int32_t n_levels,
    int32_t* partitions, int32_t* order, double* raw, double* adjusted,
) noexcept nogil:
    """Choose `n_levels` attributes, each with the lowest adjusted entropy inside the partitions so far.

    `states` is attributes x products. `partitions` holds each product's partition, before and after.
    `raw` and `adjusted` are levels x attributes, NaN where an attribute is already used.
    """
    cdef int32_t level, n = matrix.n_products
    if not (n > 0 and 0 < n_levels <= n_attributes and all_below(states, <int64_t>n_attributes * n, n)):
        return BAD_ARGUMENT
    if not all_below(partitions, n, n):
        return BAD_ARGUMENT
    cdef int64_t n_cells = matrix.row_starts[n] + 1
    cdef double* shares = <double*>calloc(n + 1, 8 * 3 + 4 * 3 + 1 + TOGETHER)
    cdef double* weights = <double*>malloc(n_cells * (sizeof(double) + sizeof(int32_t)))
    cdef int status = OK if shares != NULL and weights != NULL else NO_MEMORY
    cdef int64_t* row_starts = NULL
    cdef Work work
    if status == OK:
        work.inside, work.partitions, work.shares, work.sums = matrix[0], partitions, shares, shares + n
        row_starts = <int64_t*>(work.sums + n)
        work.ordered = <int32_t*>(row_starts + n + 1)
        work.spare, work.counts = work.ordered + n, work.ordered + 2 * n
        work.present = <char*>(work.counts + n + 1)
        work.packed = <uint8_t*>(work.present + n)
        status = find_shares(&work)
    for level in range(n_levels if status == OK else 0):
        if not all_below(partitions, n, 1):
            keep_inside(&work, row_starts, <int32_t*>(weights + n_cells), weights)
        status = score_level(
            &work, n_attributes, states, order, level, raw + level * n_attributes, adjusted + level * n_attributes
        )
        if status != OK:
            break
        split_partitions(&work, states + <int64_t>order[level] * n)
    free(shares)
    free(weights)
    return status


def order(
    const int64_t[::1] row_starts, const int32_t[::1] destinations, const double[::1] weights,
    const int32_t[:, ::1] states, int32_t[::1] partitions, int32_t[::1] chosen,
    double[:, ::1] raw, double[:, ::1] adjusted,
):
    cdef Matrix matrix = Matrix(<int32_t>states.shape[1], &row_starts[0], &destinations[0], &weights[0])
    cdef int status
    with nogil:
        status = order_attributes(
            &matrix, <int32_t>states.shape[0], &states[0, 0], <int32_t>chosen.shape[0],
            &partitions[0], &chosen[0], &raw[0, 0], &adjusted[0, 0],
        )
    return status
