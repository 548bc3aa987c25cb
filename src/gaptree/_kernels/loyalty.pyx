"""Score attributes by the loyalty model, on the data as they are or with the household folds reweighted."""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from gaptree._kernels.folds cimport FOLDS
from gaptree._kernels.lanes cimport aligned
from gaptree._kernels.loyalty_model cimport (
    PERIODS, REPLICATES, admit, clear, copy, fit_factors, fit_loyalty, log, quotient, real, width, without_own,
)
from gaptree._kernels.sorting cimport end_of_run, sort_by
from gaptree._kernels.status cimport NO_MEMORY, OK

N_REPLICATES = REPLICATES
N_PERIODS = PERIODS

ctypedef struct Market:
    int32_t n_products
    int32_t n_attributes
    int32_t n_periods
    bint repeats  # whether the diagonal is part of the model
    const int32_t* partitions  # they rise, and no cell leaves one
    const int32_t* states  # attributes x products; codes are below n_products, and rise with the partitions
    # The sums that margins.pyx wrote.
    const int64_t* starts
    const uint8_t* folds
    const void* weights
    # Products x periods. The chance of switching from i to j is proportional to leaving[i] . arriving[j].
    const void* leaving
    const void* arriving


cdef inline void weigh(const Market* market, int64_t index, const real* fold_weights, real* out) noexcept nogil:
    """One of the sums [lanes]."""
    cdef real total[REPLICATES]
    cdef const real* weights = <const real*>market.weights
    cdef const real* lanes
    cdef int64_t term
    cdef int lane
    clear(&total[0])
    for term in range(market.starts[index], market.starts[index + 1]):
        lanes = fold_weights + market.folds[term] * width(out)
        for lane in range(width(out)):
            total[lane] += weights[term] * lanes[lane]
    copy(out, &total[0])


cdef inline void add_mass(
    const real* arriving, const real* pull, const int32_t* members, int32_t n, int n_periods, int at_once, real* mass,
) noexcept nogil:
    cdef real total[4 * REPLICATES]
    cdef int64_t i
    cdef int k, t, lane, lanes = width(pull)
    for t in range(at_once):
        clear(&total[t * lanes])
    for k in range(n):
        i = members[k]
        for t in range(at_once):
            for lane in range(lanes):
                total[t * lanes + lane] += arriving[i * n_periods + t] * pull[i * lanes + lane]
    for t in range(at_once):
        copy(mass + t * lanes, &total[t * lanes])


cdef inline real dot4(const real* factors, const real* lane) noexcept nogil:
    cdef int n = width(lane)
    return (factors[0] * lane[0] + factors[1] * lane[n]) + (factors[2] * lane[2 * n] + factors[3] * lane[3 * n])


cdef inline real dot16(const real* factors, const real* lane) noexcept nogil:
    """Written out, so that the additions do not queue behind one running sum."""
    cdef int step = 4 * width(lane)
    return (dot4(factors, lane) + dot4(factors + 4, lane + step)) + (
        dot4(factors + 8, lane + 2 * step) + dot4(factors + 12, lane + 3 * step)
    )


cdef inline void pull_in_periods(
    const Market* market, const real* overlap, const real* pull, const int32_t* members, int32_t n,
    int n_periods, int at_once, real* out,
) noexcept nogil:
    cdef real mass[PERIODS * REPLICATES]
    cdef real total[REPLICATES]
    cdef const real* leaving
    cdef int64_t i
    cdef int k, t, lane, lanes = width(pull)
    for k in range(n_periods // at_once):  # as many periods at once as stay in registers
        t = k * at_once
        add_mass(<const real*>market.arriving + t, pull, members, n, n_periods, at_once, &mass[t * lanes])
    for k in range(n):
        i = members[k]
        leaving = <const real*>market.leaving + i * n_periods
        for lane in range(lanes):
            total[lane] = without_own(
                leaving[0] * mass[lane] if n_periods == 1 else dot16(leaving, &mass[lane]),
                overlap[i] * pull[i * lanes + lane],
            )
        copy(out + k * lanes, &total[0])


cdef void pull_of_fellows(
    const Market* market, const real* overlap, const real* pull, const int32_t* members, int32_t n, real* out,
) noexcept nogil:
    """For each member of a group in turn: the pull [lanes] of the others on its buyers."""
    if market.n_periods == 1:
        pull_in_periods(market, overlap, pull, members, n, 1, 1, out)
    else:
        pull_in_periods(market, overlap, pull, members, n, PERIODS, 4, out)


cdef inline void sum_members(const real* columns, const int32_t* members, int32_t n, real* out) noexcept nogil:
    cdef real total[REPLICATES]
    cdef int k, lane, lanes = width(columns)
    clear(&total[0])
    for k in range(n):
        for lane in range(lanes):
            total[lane] += columns[<int64_t>members[k] * lanes + lane]
    copy(out, &total[0])


cdef void fit_baseline(
    const Market* market, const int32_t* order, const real* overlap, const real* fold_weights, real* work,
) noexcept nogil:
    """Fill the start of `work`: rows, columns, pull, 1 / the pull on each product, and its partition's switches."""
    cdef int64_t i, lanes = width(work), n = market.n_products, size = n * lanes
    cdef real* rows = work
    cdef real* columns = work + size
    cdef real* pull = work + 2 * size
    cdef real* reach = work + 3 * size
    cdef int32_t start = 0, stop
    for i in range(2 * n):
        weigh(market, i, fold_weights, rows + i * lanes)
    memcpy(pull, columns, size * sizeof(real))
    memset(reach, 0, size * sizeof(real))
    while start < n:
        stop, i = end_of_run(market.partitions, order, start, n), start * lanes
        if not market.repeats:
            fit_factors(rows + i, columns + i, stop - start, reach + i, pull + i)
        pull_of_fellows(market, overlap, pull, order + start, stop - start, reach + i)
        start = stop
    for i in range(size):
        reach[i] = quotient(<real>1, reach[i])


cdef void sum_information(
    const Market* market, const int32_t* states, const int32_t* order, const int32_t* identity, const real* columns,
    real* out,
) noexcept nogil:
    """H [lanes]: the switches times the entropy of the state switched to, within the partitions."""
    cdef real whole[REPLICATES]
    cdef real part[REPLICATES]
    cdef real total[REPLICATES]
    cdef int32_t start = 0, stop, end
    cdef int lane
    clear(&total[0])
    while start < market.n_products:
        end = end_of_run(market.partitions, identity, start, market.n_products)
        sum_members(columns, identity + start, end - start, &whole[0])
        while start < end:
            stop = end_of_run(states, order, start, end)
            sum_members(columns, order + start, stop - start, &part[0])
            for lane in range(width(out)):
                total[lane] += part[lane] * log(max(quotient(whole[lane], part[lane]), <real>1))
            start = stop
    copy(out, &total[0])


cdef void fit_attribute(
    const Market* market, int64_t attribute, const int32_t* order, const real* overlap, const real* fold_weights,
    real* work, real* gain, real* loyalty,
) noexcept nogil:
    cdef real e[REPLICATES]
    cdef real keeps[REPLICATES]
    cdef real switches[REPLICATES]
    cdef real lost[REPLICATES]
    cdef int64_t i, k, index, n_used = 0, lanes = width(work), n = market.n_products, size = n * lanes
    cdef real* expected = work + 4 * size
    cdef real* kept = work + 5 * size
    cdef int32_t start = 0, stop
    cdef int lane
    while start < n:
        stop = end_of_run(market.states + attribute * n, order, start, n)
        pull_of_fellows(market, overlap, work + 2 * size, order + start, stop - start, expected + start * lanes)
        start = stop
    clear(&switches[0])
    clear(&lost[0])
    for k in range(n):
        i = order[k]
        index = (2 + attribute) * n + i
        weigh(market, index, fold_weights, &keeps[0])
        for lane in range(lanes):
            e[lane] = expected[k * lanes + lane] * work[3 * size + i * lanes + lane]
        admit(work + i * lanes, &e[0], &keeps[0], &switches[0], &lost[0])
        copy(expected + n_used * lanes, &e[0])
        copy(kept + n_used * lanes, &keeps[0])
        n_used += market.starts[index + 1] > market.starts[index]  # only kept switches enter the fit one by one
    fit_loyalty(n_used, expected, kept, &switches[0], &lost[0], gain, loyalty)


cdef int score(
    const Market* market, const uint8_t* draws, int64_t n_blocks, real* out, double* baseline,
) noexcept nogil:
    """G, H and w (blocks x 3 x attributes x lanes) for `draws` (blocks x folds x lanes)."""
    cdef int64_t i, t, block, attribute, lanes = width(out), n = market.n_products, a = market.n_attributes
    cdef void* memory
    cdef real* fold_weights = <real*>aligned(
        ((FOLDS + 6 * n) * lanes + n) * sizeof(real) + ((a + 2) * n + 1) * sizeof(int32_t), &memory
    )
    if memory == NULL:
        return NO_MEMORY
    cdef real* work = fold_weights + FOLDS * lanes
    cdef real* overlap = work + 6 * n * lanes
    cdef int32_t* identity = <int32_t*>(overlap + n)
    cdef int32_t* orders = identity + n
    cdef const real* leaving = <const real*>market.leaving
    cdef const real* arriving = <const real*>market.arriving
    for i in range(n):
        identity[i], overlap[i] = <int32_t>i, 0
        for t in range(i * market.n_periods, (i + 1) * market.n_periods):
            overlap[i] += leaving[t] * arriving[t] * (not market.repeats)
    for attribute in range(a):
        sort_by(market.states + attribute * n, NULL, <int32_t>n, orders + a * n, orders + attribute * n)
    for block in range(n_blocks):
        for i in range(FOLDS * lanes):
            fold_weights[i] = draws[block * FOLDS * lanes + i] if draws != NULL else 1
        fit_baseline(market, identity, overlap, fold_weights, work)
        for attribute in range(a):
            fit_attribute(
                market, attribute, orders + attribute * n, overlap, fold_weights, work,
                out + attribute * lanes, out + (2 * a + attribute) * lanes,
            )
            sum_information(
                market, market.states + attribute * n, orders + attribute * n, identity, work + n * lanes,
                out + (a + attribute) * lanes,
            )
        out += 3 * a * lanes
    for i in range(4 * n if baseline != NULL else 0):
        baseline[i] = work[i]
    free(memory)
    return OK


def observed(
    bint repeats, const int32_t[::1] partitions, const int32_t[:, ::1] states,
    const int64_t[::1] starts, const uint8_t[::1] folds, const double[::1] weights,
    const double[:, ::1] leaving, const double[:, ::1] arriving, double[:, ::1] out, double[:, ::1] baseline,
):
    """`baseline` gets each product's switches out, switches in, pull, and 1 / the pull on its buyers."""
    cdef Market market = Market(
        <int32_t>states.shape[1], <int32_t>states.shape[0], <int32_t>leaving.shape[1], repeats, &partitions[0],
        &states[0, 0], &starts[0], &folds[0], &weights[0], &leaving[0, 0], &arriving[0, 0],
    )
    cdef int status
    with nogil:
        status = score(&market, NULL, 1, &out[0, 0], &baseline[0, 0])
    return status


def reweighted(
    bint repeats, const int32_t[::1] partitions, const int32_t[:, ::1] states,
    const int64_t[::1] starts, const uint8_t[::1] folds, const float[::1] weights,
    const float[:, ::1] leaving, const float[:, ::1] arriving, const uint8_t[:, :, ::1] draws, float[:, :, :, ::1] out,
):
    cdef Market market = Market(
        <int32_t>states.shape[1], <int32_t>states.shape[0], <int32_t>leaving.shape[1], repeats, &partitions[0],
        &states[0, 0], &starts[0], &folds[0], &weights[0], &leaving[0, 0], &arriving[0, 0],
    )
    cdef int status
    with nogil:
        status = score(&market, &draws[0, 0, 0], draws.shape[0], &out[0, 0, 0, 0], NULL)
    return status


def factors(const double[:, ::1] rows, const double[:, ::1] columns, double[:, ::1] push, double[:, ::1] pull):
    """`fit_factors` on each row."""
    cdef Py_ssize_t k
    with nogil:
        for k in range(rows.shape[0]):
            fit_factors(&rows[k, 0], &columns[k, 0], rows.shape[1], &push[k, 0], &pull[k, 0])
