"""The loyalty model's gain when the attribute rows are permuted among the products of each partition."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free

from gaptree._kernels.dots cimport dot_sixteen
from gaptree._kernels.lanes cimport LANES, aligned
from gaptree._kernels.loyalty_model cimport PERIODS, REPLICATES, admit, clear, copy, fit_loyalty, without_own
from gaptree._kernels.random cimport Streams, next_bits, seed_streams
from gaptree._kernels.sorting cimport count_states, end_of_run, sort_by
from gaptree._kernels.status cimport NO_MEMORY, OK

cdef enum:
    TOGETHER = 4  # attributes in one pass over the cells

ctypedef struct Market:
    int32_t n_products
    int32_t n_attributes
    int32_t n_periods
    bint exhaustive  # every permutation in turn, not random ones
    const int32_t* partitions  # they rise, and no cell leaves one
    const int32_t* states  # attributes x products; no two partitions share one
    const int64_t* row_starts
    const int32_t* destinations
    const float* weights
    # Products x periods. Without loyalty, a switch out of i goes to j with the chance view[i] . mass[j].
    const float* view
    const float* mass

ctypedef struct Work:
    int32_t* orders  # for each attribute, the rows by state
    int32_t* holders  # rows x lanes: the product that gets each row of attributes
    uint32_t* words  # products x lanes: a batch's states
    float* by_state  # states x lanes x periods: the mass
    # The products that have a switch out, and for each of them:
    int32_t* left
    int64_t n_left
    float* rows  # its switches
    float* overlap  # its pull on its own buyers
    float* expected  # [lanes]
    float* kept  # [lanes], for each attribute of a batch

# Where in a word each attribute's state is.
ctypedef struct Batch:
    int size
    int shifts[TOGETHER]
    uint32_t masks[TOGETHER]


cdef void shuffle(const Market* market, uint64_t seed, int64_t block, int32_t* products) noexcept nogil:
    """Rows x lanes. The first replicate of all is left in order, to be rounded just as its ties are."""
    cdef Streams streams
    cdef uint32_t others[LANES]
    cdef uint32_t digits[LANES]  # of the permutation's number, in a base that grows
    cdef int32_t* column
    cdef int64_t i, start
    cdef uint32_t choices
    cdef int part, lane
    for part in range(REPLICATES // LANES):
        seed_streams(&streams, seed, block * (REPLICATES // LANES) + part)
        for lane in range(LANES):
            digits[lane] = <uint32_t>(block * REPLICATES + part * LANES + lane)
        start = 0
        for i in range(market.n_products):
            if market.partitions[i] != market.partitions[start]:
                start = i
            choices, column = <uint32_t>(i - start + 1), products + start * REPLICATES + part * LANES
            if market.exhaustive:
                for lane in range(LANES):
                    others[lane], digits[lane] = choices - 1 - digits[lane] % choices, digits[lane] // choices
            else:
                for lane in range(LANES):
                    others[lane] = <uint32_t>((<uint64_t>next_bits(&streams, lane) * choices) >> 32)
            for lane in range(LANES):
                others[lane] = others[lane] * REPLICATES + lane
            for lane in range(LANES):
                products[i * REPLICATES + part * LANES + lane] = column[others[lane]]
                column[others[lane]] = <int32_t>i
    for i in range(0 if block else market.n_products):
        products[i * REPLICATES] = <int32_t>i


cdef Batch pack_states(const Market* market, const Work* work, int32_t first) noexcept nogil:
    """Give each product [lanes] its permuted states of as many attributes as fit in a word."""
    cdef Batch batch
    cdef int64_t i, n = market.n_products
    cdef const int32_t* states = market.states + first * n
    cdef int k, lane, bits, used = 0
    cdef uint32_t word
    batch.size = 0
    for k in range(min(market.n_attributes - first, TOGETHER)):
        bits = 1
        while states[k * n + work.orders[(first + k + 1) * n - 1]] >> bits:
            bits += 1
        if used + bits > 32:
            break
        batch.shifts[k], batch.masks[k] = used, ((<uint32_t>1 << bits) - 1) << used
        batch.size, used = k + 1, used + bits
    for i in range(n):
        word = 0
        for k in range(batch.size):
            word |= <uint32_t>states[k * n + i] << batch.shifts[k]
        for lane in range(REPLICATES):
            work.words[<int64_t>work.holders[i * REPLICATES + lane] * REPLICATES + lane] = word
    return batch


cdef inline void sum_kept(const Market* market, const Work* work, Batch batch, int size) noexcept nogil:
    """For each attribute, and each product that is left: its switches [lanes] that keep the permuted state."""
    cdef float total[TOGETHER * REPLICATES]
    cdef const uint32_t* own
    cdef const uint32_t* theirs
    cdef float* out = work.kept
    cdef float weight, before
    cdef uint32_t differs
    cdef int64_t i, cell
    cdef int k, lane
    for i in work.left[:work.n_left]:
        own = work.words + i * REPLICATES
        for k in range(size):
            clear(&total[k * REPLICATES])
        for cell in range(market.row_starts[i], market.row_starts[i + 1]):
            theirs, weight = work.words + <int64_t>market.destinations[cell] * REPLICATES, market.weights[cell]
            for k in range(size):
                for lane in range(REPLICATES):
                    before, differs = total[k * REPLICATES + lane], (theirs[lane] ^ own[lane]) & batch.masks[k]
                    total[k * REPLICATES + lane] = before if differs else before + weight
        for k in range(size):
            copy(out + k * work.n_left * REPLICATES, &total[k * REPLICATES])
        out += REPLICATES


cdef inline void sum_mass(
    const Market* market, const Work* work, const int32_t* rows, int32_t n, int n_periods, int at_once, float* out,
) noexcept nogil:
    """The mass (lanes x periods) of the products that hold these attribute rows."""
    cdef float total[4 * PERIODS]  # as much as stays in registers
    cdef const float* mass
    cdef const int32_t* holders
    cdef int part, k, lane, t
    for part in range(REPLICATES // at_once):
        for t in range(at_once * n_periods):
            total[t] = 0
        for k in range(n):
            holders = work.holders + <int64_t>rows[k] * REPLICATES + part * at_once
            for lane in range(at_once):
                mass = market.mass + <int64_t>holders[lane] * n_periods
                for t in range(n_periods):
                    total[lane * n_periods + t] += mass[t]
        for t in range(at_once * n_periods):
            out[part * at_once * n_periods + t] = total[t]


cdef void sum_states(const Market* market, const Work* work, int64_t attribute) noexcept nogil:
    cdef const int32_t* states = market.states + attribute * market.n_products
    cdef const int32_t* order = work.orders + attribute * market.n_products
    cdef int32_t start = 0, stop
    cdef float* out
    while start < market.n_products:
        stop = end_of_run(states, order, start, market.n_products)
        out = work.by_state + <int64_t>states[order[start]] * REPLICATES * market.n_periods
        if market.n_periods == 1:
            sum_mass(market, work, order + start, stop - start, 1, LANES, out)
        else:
            sum_mass(market, work, order + start, stop - start, PERIODS, 4, out)
        start = stop


cdef inline void pull_of_state(
    const Market* market, const Work* work, int64_t product, uint32_t mask, int shift, float* out,
) noexcept nogil:
    """The pull [lanes] on a product's buyers of all that have its permuted state, itself included."""
    cdef uint32_t offsets[REPLICATES]
    cdef const float* view = market.view + product * market.n_periods
    cdef int lane
    for lane in range(REPLICATES):
        offsets[lane] = ((work.words[product * REPLICATES + lane] & mask) >> shift) * REPLICATES + lane
    if market.n_periods == 1:
        for lane in range(REPLICATES):
            out[lane] = view[0] * work.by_state[offsets[lane]]
    else:
        for lane in range(REPLICATES):
            offsets[lane] *= PERIODS
        for lane in range(REPLICATES // 16):
            dot_sixteen(view, work.by_state, &offsets[16 * lane], out + 16 * lane)


cdef void fit_permuted(
    const Market* market, const Work* work, uint32_t mask, int shift, float* kept, float* gain,
) noexcept nogil:
    cdef float e[REPLICATES]
    cdef float keeps[REPLICATES]
    cdef float row[REPLICATES]
    cdef float switches[REPLICATES]
    cdef float lost[REPLICATES]
    cdef int64_t k
    cdef int lane
    clear(&switches[0])
    clear(&lost[0])
    for k in range(work.n_left):
        pull_of_state(market, work, work.left[k], mask, shift, work.expected + k * REPLICATES)
    for k in range(work.n_left):
        copy(&e[0], work.expected + k * REPLICATES)
        copy(&keeps[0], kept + k * REPLICATES)
        for lane in range(REPLICATES):
            e[lane], row[lane] = without_own(e[lane], work.overlap[k]), work.rows[k]
        admit(&row[0], &e[0], &keeps[0], &switches[0], &lost[0])
        copy(work.expected + k * REPLICATES, &e[0])
        copy(kept + k * REPLICATES, &keeps[0])
    fit_loyalty(work.n_left, work.expected, kept, &switches[0], &lost[0], gain, &e[0])


cdef void score_block(const Market* market, const Work* work, float* gain) noexcept nogil:
    cdef int32_t k, first = 0
    cdef Batch batch
    while first < market.n_attributes:
        batch = pack_states(market, work, first)
        if batch.size == 1:  # each size gets a loop of its own, which the compiler unrolls
            sum_kept(market, work, batch, 1)
        elif batch.size == 2:
            sum_kept(market, work, batch, 2)
        elif batch.size == 3:
            sum_kept(market, work, batch, 3)
        else:
            sum_kept(market, work, batch, 4)
        for k in range(batch.size):
            sum_states(market, work, first + k)
            fit_permuted(market, work, batch.masks[k], batch.shifts[k], work.kept + k * work.n_left * REPLICATES, gain)
            gain += REPLICATES
        first += batch.size


cdef void list_left(const Market* market, Work* work) noexcept nogil:
    cdef int64_t i, k
    cdef float row, overlap
    work.n_left = 0
    for i in range(market.n_products):
        row = overlap = 0
        for k in range(market.row_starts[i], market.row_starts[i + 1]):
            row += market.weights[k]
        for k in range(i * market.n_periods, (i + 1) * market.n_periods):
            overlap += market.view[k] * market.mass[k]
        work.left[work.n_left], work.rows[work.n_left], work.overlap[work.n_left] = <int32_t>i, row, overlap
        work.n_left += market.row_starts[i] < market.row_starts[i + 1]


cdef int score(const Market* market, uint64_t seed, int64_t first_block, int64_t n_blocks, float* gain) noexcept nogil:
    """G (blocks x attributes x lanes). Each block has its own random streams."""
    cdef int64_t k, n = market.n_products, a = market.n_attributes, size = n * REPLICATES, together = min(a, TOGETHER)
    cdef int64_t state_size = count_states(market.states, a * n) * REPLICATES * market.n_periods
    cdef void* memory
    cdef Work work
    work.expected = <float*>aligned(((3 + together) * size + state_size + (a + 4) * n + 1) * 4, &memory)
    if memory == NULL:
        return NO_MEMORY
    work.kept = work.expected + size
    work.by_state = work.kept + together * size
    work.holders = <int32_t*>(work.by_state + state_size)
    work.words = <uint32_t*>(work.holders + size)
    work.rows = <float*>(work.words + size)
    work.overlap = work.rows + n
    work.left = <int32_t*>(work.overlap + n)
    work.orders = work.left + n
    list_left(market, &work)
    for k in range(a):
        sort_by(market.states + k * n, NULL, <int32_t>n, work.orders + a * n, work.orders + k * n)
    for k in range(n_blocks):
        shuffle(market, seed, first_block + k, work.holders)
        score_block(market, &work, gain + k * a * REPLICATES)
    free(memory)
    return OK


def gains(
    bint exhaustive, const int32_t[::1] partitions, const int32_t[:, ::1] states,
    const int64_t[::1] row_starts, const int32_t[::1] destinations, const float[::1] weights,
    const float[:, ::1] view, const float[:, ::1] mass, uint64_t seed, int64_t first_block, float[:, :, ::1] out,
):
    cdef Market market = Market(
        <int32_t>states.shape[1], <int32_t>states.shape[0], <int32_t>view.shape[1], exhaustive, &partitions[0],
        &states[0, 0], &row_starts[0], &destinations[0], &weights[0], &view[0, 0], &mass[0, 0],
    )
    cdef int status
    with nogil:
        status = score(&market, seed, first_block, out.shape[0], &out[0, 0, 0])
    return status
