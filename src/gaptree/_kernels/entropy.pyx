"""Carter and Silverman's recursive partitioning by the entropy of switching.

A partition's state-by-state count tensor is never stored: each of its rows is gathered, scored and cleared in turn.
"""

from libc.math cimport NAN, log
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from gaptree._kernels.status cimport BAD_ARGUMENT, NO_MEMORY, OK

cdef enum:
    BANKS = 4  # separate running sums, so that neighbouring cells of one state do not wait for each other

cdef double TIE = 1e-12  # rounding must not break a tie

ctypedef struct Work:
    Matrix inside  # the cells that stay inside a partition
    int32_t* partitions
    double* shares  # by product: its share of first purchases
    char* present  # by product: bought at all
    int32_t* ordered  # products, by partition and then state
    int32_t* spare
    int32_t* counts
    double* sums  # states x BANKS


cdef void sort_by(const int32_t* keys, const int32_t* items, int32_t n, int32_t* counts, int32_t* out) noexcept nogil:
    """A stable counting sort of `items` (NULL for 0, 1, 2, ...) by keys below n."""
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


cdef void sort_products(Work* work, const int32_t* states) noexcept nogil:
    sort_by(states, NULL, work.inside.n_products, work.counts, work.spare)
    sort_by(work.partitions, work.spare, work.inside.n_products, work.counts, work.ordered)


cdef inline void take(double* banks, double* total, double* information) noexcept nogil:
    cdef double count = (banks[0] + banks[1]) + (banks[2] + banks[3])
    if count > 0:
        total[0] += count
        information[0] -= count * log(count)
        banks[0] = banks[1] = banks[2] = banks[3] = 0


cdef double row_information(
    Work* work, const int32_t* products, int32_t n, const int32_t* states, int32_t n_states, double* pairs,
) noexcept nogil:
    """Pairs times the entropy of the next state, for products that share a partition and a state."""
    cdef const int64_t* starts = work.inside.row_starts
    cdef const int32_t* destinations = work.inside.destinations
    cdef const double* weights = work.inside.weights
    cdef double* sums = work.sums
    cdef double total = 0, information = 0
    cdef int64_t i, cell, stop, n_cells = 0
    cdef int bank
    for i in range(n):
        cell, stop = starts[products[i]], starts[products[i] + 1]
        n_cells += stop - cell
        while cell + BANKS <= stop:
            for bank in range(BANKS):
                sums[<int64_t>states[destinations[cell + bank]] * BANKS + bank] += weights[cell + bank]
            cell += BANKS
        for cell in range(cell, stop):
            sums[<int64_t>states[destinations[cell]] * BANKS] += weights[cell]
    if n_states <= n_cells:
        for i in range(n_states):
            take(sums + i * BANKS, &total, &information)
    else:
        for i in range(n):
            for cell in range(starts[products[i]], starts[products[i] + 1]):
                take(sums + <int64_t>states[destinations[cell]] * BANKS, &total, &information)
    pairs[0] += total
    return max(information + total * log(total), 0.0) if total > 0 else 0


cdef void score_attribute(Work* work, const int32_t* states, double* raw, double* adjusted) noexcept nogil:
    cdef const int32_t* ordered = work.ordered
    cdef int32_t n = work.inside.n_products, start = 0, stop, partition, n_present, n_states = 0
    cdef double share, pairs, information
    cdef bint present
    for stop in range(n):
        n_states = max(n_states, states[stop] + 1)
    sort_products(work, states)
    raw[0] = adjusted[0] = 0
    while start < n:
        partition, n_present, share, pairs, information = work.partitions[ordered[start]], 0, 0, 0, 0
        while start < n and work.partitions[ordered[start]] == partition:
            stop, present = start, False
            while (
                stop < n and work.partitions[ordered[stop]] == partition
                and states[ordered[stop]] == states[ordered[start]]
            ):
                share += work.shares[ordered[stop]]
                present |= work.present[ordered[stop]]
                stop += 1
            n_present += present
            information += row_information(work, ordered + start, stop - start, states, n_states, &pairs)
            start = stop
        if n_present > 1 and pairs > 0:
            raw[0] += share * information / pairs
            adjusted[0] += share * information / pairs / log(n_present)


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
    cdef double total = 0, row, weight
    cdef int64_t cell
    cdef int32_t i
    for i in range(matrix.n_products):
        row = 0
        for cell in range(matrix.row_starts[i], matrix.row_starts[i + 1]):
            weight = matrix.weights[cell]
            if not (0 <= matrix.destinations[cell] < matrix.n_products and weight >= 0):
                return BAD_ARGUMENT
            row += weight
            if weight > 0:
                work.present[matrix.destinations[cell]] = True
        work.shares[i] = row
        work.present[i] |= row > 0
        total += row
    for i in range(matrix.n_products):
        work.shares[i] /= total
    return OK if 0 < total < 1e300 else BAD_ARGUMENT


cdef int32_t score_level(
    Work* work, int32_t n_attributes, const int32_t* states, const int32_t* used, int32_t n_used,
    double* raw, double* adjusted,
) noexcept nogil:
    """Score the unused attributes and return the lowest; the first wins a tie."""
    cdef int32_t attribute, k, best = -1
    for attribute in range(n_attributes):
        raw[attribute] = adjusted[attribute] = NAN
        for k in range(n_used):
            if used[k] == attribute:
                break
        else:
            score_attribute(
                work, states + <int64_t>attribute * work.inside.n_products, &raw[attribute], &adjusted[attribute]
            )
            if best < 0 or adjusted[attribute] < adjusted[best] - TIE:
                best = attribute
    return best


cdef bint all_below(const int32_t* codes, int64_t n, int32_t bound) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        if not 0 <= codes[i] < bound:
            return False
    return True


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
    cdef double* shares = <double*>calloc(n + 1, 8 * (2 + BANKS) + 4 * 3 + 1)
    cdef double* weights = <double*>malloc(n_cells * (sizeof(double) + sizeof(int32_t)))
    cdef int status = OK if shares != NULL and weights != NULL else NO_MEMORY
    cdef int64_t* row_starts = NULL
    cdef Work work
    if status == OK:
        work.inside, work.partitions, work.shares, work.sums = matrix[0], partitions, shares, shares + n
        row_starts = <int64_t*>(work.sums + <int64_t>BANKS * n)
        work.ordered = <int32_t*>(row_starts + n + 1)
        work.spare, work.counts = work.ordered + n, work.ordered + 2 * n
        work.present = <char*>(work.counts + n + 1)
        status = find_shares(&work)
    for level in range(n_levels if status == OK else 0):
        if not all_below(partitions, n, 1):
            keep_inside(&work, row_starts, <int32_t*>(weights + n_cells), weights)
        order[level] = score_level(
            &work, n_attributes, states, order, level, raw + level * n_attributes, adjusted + level * n_attributes
        )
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
