"""The loyalty model's gain when the attribute rows are permuted among the products of each partition."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from gaptree._kernels.lanes cimport LANES, aligned
from gaptree._kernels.loyalty_model cimport PERIODS, REPLICATES, admit, clear, copy, fit_loyalty, without_own
from gaptree._kernels.random cimport Streams, next_bits, seed_streams
from gaptree._kernels.status cimport NO_MEMORY, OK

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


cdef inline int64_t count_states(const int32_t* states, int64_t n) noexcept nogil:
    cdef int32_t highest = 0
    cdef int64_t i
    for i in range(n):
        highest = max(highest, states[i])
    return highest + 1


cdef void shuffle(const Market* market, uint64_t seed, int64_t block, int32_t* products) noexcept nogil:
    """Products x lanes. The first replicate of all is left in order, to be rounded just as its ties are."""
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


# Sixteen dot products of sixteen periods. Adding neighbours halves each one's terms, so every step has a full vector.
# The steps are written out, which lets the compiler keep them in registers.
cdef inline void add_neighbours(const float* terms, float* out) noexcept nogil:
    cdef int k
    for k in range(PERIODS):
        out[k] = terms[2 * k] + terms[2 * k + 1]


cdef inline void dot_two(const float* view, const float* by_state, const uint32_t* codes, float* out) noexcept nogil:
    cdef float terms[2 * PERIODS]
    cdef const float* first = by_state + codes[0]
    cdef const float* second = by_state + codes[1]
    cdef int t
    for t in range(PERIODS):
        terms[t], terms[PERIODS + t] = view[t] * first[t], view[t] * second[t]
    add_neighbours(terms, out)


cdef inline void dot_four(const float* view, const float* by_state, const uint32_t* codes, float* out) noexcept nogil:
    cdef float terms[2 * PERIODS]
    dot_two(view, by_state, codes, terms)
    dot_two(view, by_state, codes + 2, &terms[PERIODS])
    add_neighbours(terms, out)


cdef inline void dot_sixteen(
    const float* view, const float* by_state, const uint32_t* codes, float* out,
) noexcept nogil:
    cdef float quarters[4 * PERIODS]
    cdef float halves[2 * PERIODS]
    cdef int k
    for k in range(4):
        dot_four(view, by_state, codes + 4 * k, &quarters[k * PERIODS])
    add_neighbours(quarters, halves)
    add_neighbours(&quarters[2 * PERIODS], &halves[PERIODS])
    add_neighbours(halves, out)


cdef inline void pull_in_periods(
    const Market* market, const uint32_t* codes, int64_t n_states, int n_periods, float* by_state, float* out,
) noexcept nogil:
    """For LANES of the replicates. A state's code is its offset in `by_state`, which is states x lanes x periods."""
    cdef float own[PERIODS]
    cdef float* mass
    cdef int64_t i, lane, t
    memset(by_state, 0, n_states * LANES * n_periods * sizeof(float))
    for i in range(market.n_products):
        for t in range(n_periods):
            own[t] = market.mass[i * n_periods + t]
        for lane in range(LANES):
            mass = by_state + codes[i * REPLICATES + lane]
            for t in range(n_periods):
                mass[t] += own[t]
    for i in range(market.n_products):
        if market.row_starts[i] == market.row_starts[i + 1]:
            continue
        if n_periods == 1:
            for lane in range(LANES):
                out[i * REPLICATES + lane] = market.view[i] * by_state[codes[i * REPLICATES + lane]]
        else:
            dot_sixteen(market.view + i * PERIODS, by_state, codes + i * REPLICATES, out + i * REPLICATES)


cdef void pull_of_states(
    const Market* market, const int32_t* states, const int32_t* shuffled, uint32_t* codes, float* by_state, float* out,
) noexcept nogil:
    """Each product's permuted state [lanes], and the pull on its buyers of all that have it, itself included."""
    cdef int lane, n_periods = market.n_periods
    cdef int64_t i, part, at, n_states = count_states(states, market.n_products)
    for i in range(market.n_products):
        for lane in range(REPLICATES):
            codes[i * REPLICATES + lane] = <uint32_t>states[shuffled[i * REPLICATES + lane]]
    for i in range(market.n_products):
        for lane in range(REPLICATES):
            codes[i * REPLICATES + lane] = (codes[i * REPLICATES + lane] * LANES + lane % LANES) * n_periods
    for part in range(REPLICATES // LANES):
        at = part * LANES
        if market.n_periods == 1:
            pull_in_periods(market, codes + at, n_states, 1, by_state, out + at)
        else:
            pull_in_periods(market, codes + at, n_states, PERIODS, by_state, out + at)


cdef inline void add_if_kept(
    const Market* market, const uint32_t* codes, int64_t origin, int64_t cell, float* total,
) noexcept nogil:
    cdef const uint32_t* own = codes + origin * REPLICATES
    cdef const uint32_t* theirs = codes + <int64_t>market.destinations[cell] * REPLICATES
    cdef float weight = market.weights[cell]
    cdef int lane
    for lane in range(REPLICATES):
        total[lane] = total[lane] + weight if theirs[lane] == own[lane] else total[lane]


cdef inline void sum_kept(const Market* market, const uint32_t* codes, int64_t origin, float* out) noexcept nogil:
    """One product's switches [lanes] that keep its permuted state, in two running sums so that neither waits."""
    cdef float even[REPLICATES]
    cdef float odd[REPLICATES]
    cdef int64_t pair, start = market.row_starts[origin], size = market.row_starts[origin + 1] - start
    cdef int lane
    clear(&even[0])
    clear(&odd[0])
    for pair in range(size // 2):
        add_if_kept(market, codes, origin, start + 2 * pair, even)
        add_if_kept(market, codes, origin, start + 2 * pair + 1, odd)
    if size % 2:
        add_if_kept(market, codes, origin, start + size - 1, even)
    for lane in range(REPLICATES):
        out[lane] = even[lane] + odd[lane]


cdef void fit_permuted(
    const Market* market, const uint32_t* codes, const float* rows, const float* overlap, float* expected, float* kept,
    float* gain,
) noexcept nogil:
    cdef float e[REPLICATES]
    cdef float keeps[REPLICATES]
    cdef float row[REPLICATES]
    cdef float switches[REPLICATES]
    cdef float lost[REPLICATES]
    cdef int64_t i, n_used = 0
    cdef int lane
    clear(&switches[0])
    clear(&lost[0])
    for i in range(market.n_products):
        if market.row_starts[i] == market.row_starts[i + 1]:
            continue
        sum_kept(market, codes, i, keeps)
        for lane in range(REPLICATES):
            e[lane], row[lane] = without_own(expected[i * REPLICATES + lane], overlap[i]), rows[i]
        admit(&row[0], &e[0], &keeps[0], &switches[0], &lost[0])
        copy(expected + n_used * REPLICATES, &e[0])
        copy(kept + n_used * REPLICATES, &keeps[0])
        n_used += 1
    fit_loyalty(n_used, expected, kept, &switches[0], &lost[0], gain, &e[0])


cdef int score(const Market* market, uint64_t seed, int64_t first_block, int64_t n_blocks, float* gain) noexcept nogil:
    """G (blocks x attributes x lanes). Each block has its own random streams."""
    cdef int64_t i, k, block, attribute, n = market.n_products, size = n * REPLICATES
    cdef int64_t most = count_states(market.states, market.n_attributes * n)
    cdef void* memory
    cdef float* expected = <float*>aligned((4 * size + most * LANES * market.n_periods + 2 * n) * 4, &memory)
    if memory == NULL:
        return NO_MEMORY
    cdef float* kept = expected + size
    cdef int32_t* shuffled = <int32_t*>(kept + size)
    cdef uint32_t* codes = <uint32_t*>(shuffled + size)
    cdef float* by_state = <float*>(codes + size)
    cdef float* rows = by_state + most * LANES * market.n_periods
    cdef float* overlap = rows + n
    for i in range(n):
        rows[i] = overlap[i] = 0
        for k in range(market.row_starts[i], market.row_starts[i + 1]):
            rows[i] += market.weights[k]
        for k in range(i * market.n_periods, (i + 1) * market.n_periods):
            overlap[i] += market.view[k] * market.mass[k]
    for block in range(first_block, first_block + n_blocks):
        shuffle(market, seed, block, shuffled)
        for attribute in range(market.n_attributes):
            pull_of_states(market, market.states + attribute * n, shuffled, codes, by_state, expected)
            fit_permuted(market, codes, rows, overlap, expected, kept, gain)
            gain += REPLICATES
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
