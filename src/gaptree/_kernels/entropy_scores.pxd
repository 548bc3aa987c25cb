# The entropy of switching between an attribute's states, inside partitions.
#
# Attributes with few states share one pass over the cells, each with a small count table for the partition in hand.
# The table of any other attribute is never stored: each of its rows is gathered, scored and cleared in turn.
from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from gaptree._kernels.sorting cimport sort_by
from gaptree._kernels.status cimport NO_MEMORY, OK

cdef enum:
    FEW_STATES = 256
    TOGETHER = 6  # attributes in one pass; their row pointers stay in registers

ctypedef struct Market:
    int32_t n_products
    # The cells that stay inside a partition. Row i is starts[i]:stops[i].
    const int64_t* starts
    const int64_t* stops
    const int32_t* destinations
    const double* weights
    const int32_t* states  # attributes x products
    int32_t* n_states  # by attribute
    int32_t* partitions
    int32_t* ordered  # products, by partition
    double* shares  # by product: its share of first purchases
    char* present  # by product: bought at all

# One attribute's entropy in one partition, as its rows are scored.
ctypedef struct Score:
    double information  # pairs times the entropy of the next state
    double pairs
    int32_t n_present


cdef inline void sort_products(
    const Market* market, const int32_t* states, int32_t* scratch, int32_t* ordered,
) noexcept nogil:
    """By partition and then state. `scratch` has room for twice the products, plus 1."""
    sort_by(states, NULL, market.n_products, scratch + market.n_products, scratch)
    sort_by(market.partitions, scratch, market.n_products, scratch + market.n_products, ordered)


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


cdef inline int32_t end_of_partition(const Market* market, int32_t start, double* share) noexcept nogil:
    cdef const int32_t* ordered = market.ordered
    cdef int32_t stop = start
    share[0] = 0
    while stop < market.n_products and market.partitions[ordered[stop]] == market.partitions[ordered[start]]:
        share[0] += market.shares[ordered[stop]]
        stop += 1
    return stop


cdef inline int score_alone(const Market* market, int64_t attribute, double* raw, double* adjusted) noexcept nogil:
    cdef int32_t start = 0, stop, end, i, n = market.n_products
    cdef double* sums = <double*>calloc(n + 1, sizeof(double) + 3 * sizeof(int32_t))  # one row of the table
    if sums == NULL:
        return NO_MEMORY
    cdef const int32_t* states = market.states + attribute * n
    cdef int32_t* ordered = <int32_t*>(sums + n)
    cdef int64_t cell
    cdef double share, total
    cdef bint present
    cdef Score score
    sort_products(market, states, ordered + n, ordered)
    while start < n:
        end, score = end_of_partition(market, start, &share), Score(0, 0, 0)
        while start < end:
            stop, present, total = start, False, 0
            while stop < end and states[ordered[stop]] == states[ordered[start]]:
                for cell in range(market.starts[ordered[stop]], market.stops[ordered[stop]]):
                    sums[states[market.destinations[cell]]] += market.weights[cell]
                present |= market.present[ordered[stop]]
                stop += 1
            for i in range(start, stop):
                for cell in range(market.starts[ordered[i]], market.stops[ordered[i]]):
                    take(&sums[states[market.destinations[cell]]], &total, &score)
            close_row(total, present, &score)
            start = stop
        close_partition(score, share, &raw[attribute], &adjusted[attribute])
    free(sums)
    return OK


cdef inline void add_cells(
    const Market* market, const uint64_t* packed, int32_t product, double** rows, int n,
) noexcept nogil:
    cdef const int32_t* destinations = market.destinations
    cdef const double* weights = market.weights
    cdef uint64_t states
    cdef double weight
    cdef int64_t cell
    cdef int k
    for cell in range(market.starts[product], market.stops[product]):
        states, weight = packed[destinations[cell]], weights[cell]
        for k in range(n):
            rows[k][states >> 8 * k & 255] += weight


cdef inline void add_row(
    const Market* market, const uint64_t* packed, int32_t product, double** rows, int n,
) noexcept nogil:
    """Each count gets a loop of its own, which the compiler unrolls."""
    if n == 1:
        add_cells(market, packed, product, rows, 1)
    elif n == 2:
        add_cells(market, packed, product, rows, 2)
    elif n == 3:
        add_cells(market, packed, product, rows, 3)
    elif n == 4:
        add_cells(market, packed, product, rows, 4)
    elif n == 5:
        add_cells(market, packed, product, rows, 5)
    else:
        add_cells(market, packed, product, rows, 6)


cdef inline Score score_table(
    const Market* market, int64_t attribute, int32_t start, int32_t stop, double* table, char* marks,
) noexcept nogil:
    """Leaves the table and the marks at zero, as they were before the partition."""
    cdef int32_t seen[FEW_STATES]
    cdef int32_t product, state, column, n_seen = 0
    cdef Score score = Score(0, 0, 0)
    cdef double total
    for product in market.ordered[start:stop]:
        state = market.states[attribute * market.n_products + product]
        if not marks[state]:
            seen[n_seen] = state
            n_seen += 1
        marks[state] |= 1 + 2 * market.present[product]
    for state in seen[:n_seen]:
        total = 0
        for column in seen[:n_seen]:
            take(&table[state * market.n_states[attribute] + column], &total, &score)
        close_row(total, marks[state] == 3, &score)
        marks[state] = 0
    return score


cdef inline int score_together(
    const Market* market, const int32_t* attributes, int n, double* raw, double* adjusted,
) noexcept nogil:
    cdef int32_t product, start = 0, stop, n_products = market.n_products
    cdef int32_t offsets[TOGETHER + 1]
    cdef int32_t widths[TOGETHER]
    cdef double* rows[TOGETHER]
    cdef const int32_t* states[TOGETHER]
    cdef char marks[FEW_STATES]  # 1 if a state is in the partition, 3 if also present
    cdef int k
    cdef double share
    cdef Score score
    offsets[0] = 0
    for k in range(n):
        widths[k], states[k] = market.n_states[attributes[k]], market.states + <int64_t>attributes[k] * n_products
        offsets[k + 1] = offsets[k] + widths[k] * widths[k]
    cdef double* tables = <double*>calloc(<size_t>offsets[n] + n_products, 8)
    if tables == NULL:
        return NO_MEMORY
    cdef uint64_t* packed = <uint64_t*>(tables + offsets[n])  # each product's states, a byte apiece
    memset(marks, 0, sizeof(marks))
    while start < n_products:
        stop = end_of_partition(market, start, &share)
        if stop - start > 1:
            for product in market.ordered[start:stop]:
                for k in range(n):
                    packed[product] |= <uint64_t>states[k][product] << 8 * k
            for product in market.ordered[start:stop]:
                for k in range(n):
                    rows[k] = tables + offsets[k] + states[k][product] * widths[k]
                add_row(market, packed, product, rows, n)
            for k in range(n):
                score = score_table(market, attributes[k], start, stop, tables + offsets[k], marks)
                close_partition(score, share, &raw[attributes[k]], &adjusted[attributes[k]])
        start = stop
    free(tables)
    return OK


cdef inline int score_attributes(
    const Market* market, const int32_t* attributes, int32_t n, double* raw, double* adjusted,
) noexcept nogil:
    """Add to `raw` and `adjusted`, which are by attribute. Which attributes come together changes no bit."""
    cdef int32_t batch[TOGETHER]
    cdef int32_t k, n_batched = 0, size = (n - 1) // ((n - 1) // TOGETHER + 1) + 1
    cdef int status = OK
    for k in range(n):
        if market.n_states[attributes[k]] <= FEW_STATES:
            batch[n_batched] = attributes[k]
            n_batched += 1
        else:
            status = status or score_alone(market, attributes[k], raw, adjusted)
        if n_batched == size or (n_batched and k == n - 1):
            status, n_batched = status or score_together(market, batch, n_batched, raw, adjusted), 0
    return status
