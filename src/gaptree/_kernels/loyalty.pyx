"""The one-weight loyalty model, P(keep a state) = w + (1 - w) e, for sixteen replicates at a time.

A replicate either reweights the household folds or permutes the attribute rows among the products.
Arrays marked [lanes] hold the replicates side by side, so their inner loops become vector code.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from gaptree._kernels.lanes cimport LANES, aligned_zeros, log64
from gaptree._kernels.random cimport below, stream_state
from gaptree._kernels.status cimport NO_MEMORY, OK

cdef enum:
    PERIODS = 16
    MAX_SCALINGS = 200
    MAX_STEPS = 60

N_LANES = LANES
N_PERIODS = PERIODS

cdef double TINY = 1e-100
cdef double EDGE = 1e-9  # an e this close to 0 or 1 says nothing about loyalty

ctypedef struct Market:
    int32_t n_products
    int32_t n_attributes
    int32_t n_partitions
    bint repeats  # whether the diagonal is part of the model
    const int32_t* partition_starts  # products are sorted by partition, and no cell leaves one
    const int32_t* states  # attributes x products; codes are below n_products, and no two partitions share one
    const int64_t* row_starts
    const int32_t* destinations
    const int64_t* cell_starts  # a cell's weight is spread over a run of entries, one for each fold that has it
    const int64_t* cell_stops
    const int32_t* entry_folds
    const double* entry_weights
    # Products x PERIODS. The chance of switching from i to j is proportional to leaving[i] . arriving[j].
    const double* leaving
    const double* arriving

ctypedef struct Work:
    double* rows  # [lanes] switches out of each product
    double* columns  # [lanes] switches into it
    double* push  # [lanes] the fitted row factor
    double* pull  # [lanes] the fitted column factor
    double* reach  # [lanes] the fitted pull of the rest of its partition
    double* expected  # [lanes] e
    double* codes  # [lanes] permuted states
    double* kept  # [lanes] attributes x products: switches that keep the state
    double* mass  # [lanes] states x PERIODS
    double* cells  # one row's cell weights [lanes], or every cell's weight
    int32_t* shuffled  # lanes x products
    int32_t* states  # one replicate's states
    int32_t* partitions
    int64_t* listed  # offsets of some of one row's cells
    void* block


cdef inline int64_t count_states(const int32_t* states, int64_t n) noexcept nogil:
    cdef int32_t highest = 0
    cdef int64_t i
    for i in range(n):
        highest = max(highest, states[i])
    return highest + 1


cdef int allocate(Work* work, const Market* market, int64_t n_attributes, int64_t n_cell_weights) noexcept nogil:
    cdef int64_t i, n = market.n_products, size = n * LANES, longest = 0
    cdef int64_t n_mass = count_states(market.states, market.n_attributes * n) * PERIODS * LANES
    cdef int32_t partition
    for i in range(n):
        longest = max(longest, market.row_starts[i + 1] - market.row_starts[i])
    n_cell_weights = max(n_cell_weights, longest * LANES)
    work.rows = <double*>aligned_zeros(
        ((7 + n_attributes) * size + n_mass + n_cell_weights + longest + 1) * 8 + (size + 2 * n) * 4,
        &work.block,
    )
    if work.block == NULL:
        return NO_MEMORY
    work.columns, work.push, work.pull = work.rows + size, work.rows + 2 * size, work.rows + 3 * size
    work.reach, work.expected, work.codes = work.rows + 4 * size, work.rows + 5 * size, work.rows + 6 * size
    work.kept = work.rows + 7 * size
    work.mass = work.kept + n_attributes * size
    work.cells = work.mass + n_mass
    work.listed = <int64_t*>(work.cells + n_cell_weights)
    work.shuffled = <int32_t*>(work.listed + longest + 1)
    work.states, work.partitions = work.shuffled + size, work.shuffled + size + n
    for partition in range(market.n_partitions):
        for i in range(market.partition_starts[partition], market.partition_starts[partition + 1]):
            work.partitions[i] = partition
    return OK


cdef inline void clear(double* lanes) noexcept nogil:
    cdef int lane
    for lane in range(LANES):
        lanes[lane] = 0


cdef inline void add(double* total, const double* lanes) noexcept nogil:
    cdef double copy[LANES]  # tells the compiler that the two do not overlap
    cdef int lane
    for lane in range(LANES):
        copy[lane] = total[lane] + lanes[lane]
    for lane in range(LANES):
        total[lane] = copy[lane]


cdef inline void add_listed(double* total, const double* cells, const int64_t* listed, int64_t n) noexcept nogil:
    """Four cells at a time, so that the additions do not queue behind one running sum."""
    cdef double four[LANES]
    cdef int64_t k
    cdef int lane
    for k in range(0, n - 3, 4):
        for lane in range(LANES):
            four[lane] = cells[listed[k] + lane] + cells[listed[k + 1] + lane]
            four[lane] += cells[listed[k + 2] + lane] + cells[listed[k + 3] + lane]
        add(total, four)
    for k in range(n - n % 4, n):
        add(total, cells + listed[k])


cdef void sum_margins(const Market* market, const double* fold_weights, int n_attributes, Work* work) noexcept nogil:
    """Row sums, column sums and kept switches, with the folds weighted by `fold_weights` [lanes]."""
    cdef double part[LANES]
    cdef double weight
    cdef double* cells = work.cells
    cdef int64_t* listed = work.listed
    cdef const double* folds
    cdef const int32_t* states
    cdef const int32_t* destinations
    cdef int64_t i, cell, entry, start, size, n_kept, n = market.n_products
    cdef int lane, attribute
    for i in range(n):
        start = market.row_starts[i]
        size, destinations = market.row_starts[i + 1] - start, market.destinations + start
        memset(cells, 0, size * LANES * sizeof(double))
        for cell in range(size):
            listed[cell] = cell * LANES
            for entry in range(market.cell_starts[start + cell], market.cell_stops[start + cell]):
                weight, folds = market.entry_weights[entry], fold_weights + market.entry_folds[entry] * LANES
                for lane in range(LANES):
                    part[lane] = weight * folds[lane]
                add(cells + cell * LANES, part)
        for cell in range(size):
            add(work.columns + <int64_t>destinations[cell] * LANES, cells + cell * LANES)
        add_listed(work.rows + i * LANES, cells, listed, size)
        for attribute in range(n_attributes):
            states, n_kept = market.states + attribute * n, 0
            for cell in range(size):  # listed without a branch, which would be a coin toss
                listed[n_kept] = cell * LANES
                n_kept += states[destinations[cell]] == states[i]
            add_listed(work.kept + (attribute * n + i) * LANES, cells, listed, n_kept)


cdef bint rescale(const double* margins, const double* other, int64_t n, double* factors) noexcept nogil:
    """One half-step of proportional fitting without the diagonal. True once the factors have settled."""
    cdef double total[LANES]
    cdef double moved[LANES]
    cdef double rest, factor
    cdef int64_t i
    cdef int lane
    clear(total)
    clear(moved)
    for i in range(n):
        add(total, other + i * LANES)
    for i in range(n):
        for lane in range(LANES):
            rest = total[lane] - other[i * LANES + lane]
            factor = margins[i * LANES + lane] / (rest if rest > TINY else 1)
            moved[lane] += abs(factor - factors[i * LANES + lane]) * rest - 1e-9 * margins[i * LANES + lane]
            factors[i * LANES + lane] = factor
    for lane in range(LANES):
        if moved[lane] > 0:
            return False
    return True


cdef void fit_pull(const Market* market, Work* work) noexcept nogil:
    """Quasi-independence within each partition, or plain independence when repeats count."""
    cdef int64_t start, n
    cdef int32_t partition
    memcpy(work.pull, work.columns, market.n_products * LANES * sizeof(double))
    for partition in range(0 if market.repeats else market.n_partitions):
        start = <int64_t>market.partition_starts[partition] * LANES
        n = market.partition_starts[partition + 1] - market.partition_starts[partition]
        for _ in range(MAX_SCALINGS):
            rescale(work.rows + start, work.pull + start, n, work.push + start)
            if rescale(work.columns + start, work.push + start, n, work.pull + start):
                break


cdef void pull_of_state(const Market* market, const int32_t* states, int lane, Work* work, double* out) noexcept nogil:
    """For one replicate and each product: the pull on its buyers of the products that share its state."""
    cdef double terms[PERIODS]
    cdef double pull
    cdef double* mass
    cdef const double* leaving
    cdef const double* arriving
    cdef int64_t i
    cdef int t
    memset(work.mass, 0, count_states(states, market.n_products) * PERIODS * sizeof(double))
    for i in range(market.n_products):
        pull, mass = work.pull[i * LANES + lane], work.mass + <int64_t>states[i] * PERIODS
        for t in range(PERIODS):
            terms[t] = mass[t] + pull * market.arriving[i * PERIODS + t]
        for t in range(PERIODS):
            mass[t] = terms[t]
    for i in range(market.n_products):
        pull, mass = work.pull[i * LANES + lane], work.mass + <int64_t>states[i] * PERIODS
        leaving, arriving = market.leaving + i * PERIODS, market.arriving + i * PERIODS
        for t in range(8):
            terms[t] = leaving[t] * (mass[t] - pull * arriving[t])
            terms[t] += leaving[t + 8] * (mass[t + 8] - pull * arriving[t + 8])
        out[i * LANES + lane] = (
            ((terms[0] + terms[4]) + (terms[2] + terms[6])) + ((terms[1] + terms[5]) + (terms[3] + terms[7]))
        )


cdef void pull_of_states(const Market* market, const int32_t* states, Work* work, double* out) noexcept nogil:
    """`pull_of_state` for all the replicates at once, which works when they share their states."""
    cdef double own[LANES]
    cdef double total[LANES]
    cdef double weight, overlap
    cdef double* mass
    cdef int64_t i
    cdef int t, lane
    memset(work.mass, 0, count_states(states, market.n_products) * PERIODS * LANES * sizeof(double))
    for i in range(market.n_products):
        mass = work.mass + <int64_t>states[i] * PERIODS * LANES
        memcpy(own, work.pull + i * LANES, sizeof(own))
        for t in range(PERIODS):
            weight = market.arriving[i * PERIODS + t]
            for lane in range(LANES):
                mass[t * LANES + lane] += weight * own[lane]
    for i in range(market.n_products):
        mass, overlap = work.mass + <int64_t>states[i] * PERIODS * LANES, 0
        clear(total)
        for t in range(PERIODS):
            weight = market.leaving[i * PERIODS + t]
            overlap += weight * market.arriving[i * PERIODS + t]
            for lane in range(LANES):
                total[lane] += weight * mass[t * LANES + lane]
        overlap *= not market.repeats
        for lane in range(LANES):
            own[lane] = total[lane] - overlap * work.pull[i * LANES + lane]
        memcpy(out + i * LANES, own, sizeof(own))


cdef void fit_baseline(const Market* market, Work* work) noexcept nogil:
    fit_pull(market, work)
    pull_of_states(market, work.partitions, work, work.reach)


cdef void fit_loyalty(int64_t n, Work* work, double* kept, double* gain, double* loyalty) noexcept nogil:
    """The best w and its log-likelihood gain [lanes], from `work.expected` as `pull_of_state` left it."""
    cdef double switches[LANES]
    cdef double lost[LANES]
    cdef double w[LANES]
    cdef double level[LANES]
    cdef double slope[LANES]
    cdef double* expected = work.expected
    cdef double e, usable, inverse, step, largest_step
    cdef int64_t i
    cdef int lane
    clear(switches)
    clear(lost)
    clear(w)
    for i in range(n):
        for lane in range(LANES):
            e = expected[i * LANES + lane] / (work.reach[i * LANES + lane] + TINY)
            usable = 1.0 if abs(e - 0.5) < 0.5 - EDGE else 0.0
            level[lane] = e if abs(e - 0.5) < 0.5 - EDGE else 0.5
            slope[lane] = usable * kept[i * LANES + lane]
            switches[lane] += usable * work.rows[i * LANES + lane]
            lost[lane] += usable * work.rows[i * LANES + lane] - slope[lane]
        memcpy(expected + i * LANES, level, sizeof(level))
        memcpy(kept + i * LANES, slope, sizeof(slope))
    # At the optimum, sum(kept / P(keep)) equals the switches. That sum's reciprocal is concave in w
    # and nearly straight, so Newton's method on it climbs to the root in a few steps.
    for _ in range(MAX_STEPS):
        clear(level)
        clear(slope)
        for i in range(n):
            for lane in range(LANES):
                e = expected[i * LANES + lane]
                inverse = 1 / (e + w[lane] * (1 - e))
                level[lane] += kept[i * LANES + lane] * inverse
                slope[lane] += kept[i * LANES + lane] * inverse * inverse * (1 - e)
        largest_step = 0
        for lane in range(LANES):
            step = level[lane] * (level[lane] - switches[lane]) / (switches[lane] * slope[lane] + TINY)
            step = min(max(step, 0.0), 1 - EDGE - w[lane])
            w[lane] += step
            largest_step = max(largest_step, step / (w[lane] + 1e-6))
        if largest_step < 1e-4:  # convergence is quadratic, so the error left is far smaller
            break
    for lane in range(LANES):
        level[lane] = lost[lane] * log64(1 - w[lane])
    for i in range(n):
        for lane in range(LANES):
            level[lane] += kept[i * LANES + lane] * log64(1 + w[lane] * (1 / expected[i * LANES + lane] - 1))
    for lane in range(LANES):
        gain[lane], loyalty[lane] = max(level[lane], 0.0), w[lane]


cdef void add_information(int64_t n, const int32_t* states, double sign, Work* work, double* out) noexcept nogil:
    """Add sign * sum(c log c) [lanes] over the switches c into each state."""
    cdef double total[LANES]
    cdef int64_t i, n_states = count_states(states, n)
    cdef int lane
    memset(work.codes, 0, n_states * LANES * sizeof(double))
    for i in range(n):
        add(work.codes + <int64_t>states[i] * LANES, work.columns + i * LANES)
    clear(total)
    for i in range(n_states):
        for lane in range(LANES):
            total[lane] += sign * work.codes[i * LANES + lane] * log64(work.codes[i * LANES + lane] + TINY)
    add(out, total)


cdef int score_reweighted(
    const Market* market, const double* fold_weights, double* gain, double* information, double* loyalty,
) noexcept nogil:
    """G, H and w (attributes x LANES, zero on entry) for each column of `fold_weights`."""
    cdef int64_t attribute, n = market.n_products
    cdef const int32_t* states
    cdef Work work
    if allocate(&work, market, market.n_attributes, 0) != OK:
        return NO_MEMORY
    sum_margins(market, fold_weights, market.n_attributes, &work)
    fit_baseline(market, &work)
    for attribute in range(market.n_attributes):
        states = market.states + attribute * n
        pull_of_states(market, states, &work, work.expected)
        fit_loyalty(n, &work, work.kept + attribute * n * LANES, gain + attribute * LANES, loyalty + attribute * LANES)
        add_information(n, work.partitions, 1, &work, information + attribute * LANES)
        add_information(n, states, -1, &work, information + attribute * LANES)
    free(work.block)
    return OK


cdef void shuffle_products(const Market* market, uint64_t state, int32_t* products) noexcept nogil:
    cdef int32_t i, other, start, partition
    for partition in range(market.n_partitions):
        start = market.partition_starts[partition]
        for i in range(start, market.partition_starts[partition + 1]):
            other = start + <int32_t>below(&state, <uint32_t>(i - start + 1))
            products[i] = products[other]
            products[other] = i


cdef void sum_kept(const Market* market, Work* work) noexcept nogil:
    """Switches that keep each replicate's own states."""
    cdef double total[LANES]
    cdef double own[LANES]
    cdef double weight
    cdef const double* codes
    cdef int64_t i, cell
    cdef int lane
    for i in range(market.n_products):
        for lane in range(LANES):
            total[lane], own[lane] = 0, work.codes[i * LANES + lane]
        for cell in range(market.row_starts[i], market.row_starts[i + 1]):
            weight, codes = work.cells[cell], work.codes + <int64_t>market.destinations[cell] * LANES
            for lane in range(LANES):
                total[lane] += weight if codes[lane] == own[lane] else 0.0
        for lane in range(LANES):
            work.kept[i * LANES + lane] = total[lane]


cdef int score_permuted(
    const Market* market, const double* fold_weights, uint64_t seed, int64_t first_block, int64_t n_blocks,
    double* gain,
) noexcept nogil:
    """G (blocks x attributes x LANES) with the attribute rows permuted within each partition.

    Every lane of `fold_weights` is the same. Permutation p has its own random stream.
    """
    cdef int64_t i, block, attribute, entry, n = market.n_products, n_cells = market.row_starts[n]
    cdef double loyalty[LANES]
    cdef int lane
    cdef Work work
    if allocate(&work, market, 1, n_cells) != OK:
        return NO_MEMORY
    sum_margins(market, fold_weights, 0, &work)
    fit_baseline(market, &work)
    for i in range(n_cells):
        work.cells[i] = 0
        for entry in range(market.cell_starts[i], market.cell_stops[i]):
            work.cells[i] += market.entry_weights[entry] * fold_weights[market.entry_folds[entry] * LANES]
    for block in range(n_blocks):
        for lane in range(LANES):
            shuffle_products(market, stream_state(seed, (first_block + block) * LANES + lane), work.shuffled + lane * n)
        for attribute in range(market.n_attributes):
            for lane in range(LANES):
                for i in range(n):
                    work.states[i] = market.states[attribute * n + work.shuffled[lane * n + i]]
                    work.codes[i * LANES + lane] = work.states[i]
                pull_of_state(market, work.states, lane, &work, work.expected)
            sum_kept(market, &work)
            fit_loyalty(n, &work, work.kept, gain + (block * market.n_attributes + attribute) * LANES, loyalty)
    free(work.block)
    return OK


cdef class Scorer:
    """A `Market` with at least one cell, holding on to the arrays it points at."""

    cdef Market market
    cdef tuple arrays

    def __init__(
        self, bint repeats, const int32_t[::1] partition_starts, const int32_t[:, ::1] states,
        const int64_t[::1] row_starts, const int32_t[::1] destinations,
        const int64_t[::1] cell_starts, const int64_t[::1] cell_stops,
        const int32_t[::1] entry_folds, const double[::1] entry_weights,
        const double[:, ::1] leaving, const double[:, ::1] arriving,
    ):
        self.arrays = (
            partition_starts, states, row_starts, destinations, cell_starts, cell_stops, entry_folds, entry_weights,
            leaving, arriving,
        )
        self.market = Market(
            <int32_t>states.shape[1], <int32_t>states.shape[0], <int32_t>partition_starts.shape[0] - 1, repeats,
            &partition_starts[0], &states[0, 0], &row_starts[0], &destinations[0],
            &cell_starts[0], &cell_stops[0], &entry_folds[0], &entry_weights[0], &leaving[0, 0], &arriving[0, 0],
        )

    def reweighted(self, const double[:, ::1] fold_weights, double[:, :, ::1] out):
        cdef int status
        with nogil:
            status = score_reweighted(
                &self.market, &fold_weights[0, 0], &out[0, 0, 0], &out[1, 0, 0], &out[2, 0, 0]
            )
        return status

    def permuted(self, const double[:, ::1] fold_weights, uint64_t seed, int64_t first_block, double[:, :, ::1] out):
        cdef int status
        with nogil:
            status = score_permuted(&self.market, &fold_weights[0, 0], seed, first_block, out.shape[0], &out[0, 0, 0])
        return status
