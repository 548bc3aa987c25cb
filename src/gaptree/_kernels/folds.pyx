"""Deal purchase lines into folds by a stable hash of the household, and resample the folds."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from gaptree._kernels.cache cimport prefetch
from gaptree._kernels.random cimport below, stream_state

cdef enum:
    AT_ONCE = 8  # replicates

N_FOLDS = FOLDS
N_AT_ONCE = AT_ONCE
MISSING_KEY = NO_KEY


cdef bint are_short(const double* times, int64_t n) noexcept nogil:
    """Whether a ShortLine can hold each of these times."""
    cdef bint fit = True
    cdef int64_t i
    for i in range(n):
        fit &= <uint32_t>min(max(times[i], 0.0), 4294967295.0) == times[i]
    return fit


cdef void deal_lines(
    const Log* log, bint is_short, void* lines, Detail* details, int64_t* starts, uint8_t* present,
) noexcept nogil:
    """Fold f lands in starts[f]:starts[f + 1]. `present` marks the products; it and `details` may be NULL."""
    cdef int64_t cursor[FOLDS]
    cdef int64_t i, at
    cdef int fold
    for fold in range(FOLDS):
        cursor[fold] = 0
    for i in range(log.n_lines):
        cursor[fold_of(log.household[i])] += 1
    starts[0] = 0
    for fold in range(FOLDS):
        starts[fold + 1] = starts[fold] + cursor[fold]
        cursor[fold] = starts[fold]
    for i in range(log.n_lines):
        fold = fold_of(log.household[i])
        at = cursor[fold]
        cursor[fold] = at + 1
        if is_short:
            prefetch(<ShortLine*>lines + at + 4)
            (<ShortLine*>lines)[at] = ShortLine(log.household[i], <uint32_t>log.time[i], log.product[i])
        else:
            prefetch(<Line*>lines + at + 4)
            (<Line*>lines)[at] = Line(log.household[i], log.time[i], log.product[i], 0)
        if present != NULL:
            present[log.product[i]] = 1
        if details != NULL:
            details[at].basket = log.basket[i] if log.basket != NULL else NO_KEY
            details[at].context = log.context[i] if log.context != NULL else 0
            details[at].weight = log.weight[i] if log.weight != NULL else 1
            details[at].units = log.units[i] if log.units != NULL else 1
            details[at].revenue = log.revenue[i] if log.revenue != NULL else 0


def fit_short_lines(const double[::1] times):
    cdef bint fit
    with nogil:
        fit = are_short(&times[0], times.shape[0])
    return fit


def deal(
    bint is_short, uint8_t[::1] lines, Detail[::1] details, int64_t[::1] starts, uint8_t[::1] present,
    const int64_t[::1] household, const double[::1] time, const int32_t[::1] product,
    const int64_t[::1] basket=None, const int64_t[::1] context=None,
    const double[::1] weight=None, const double[::1] quantity=None, const double[::1] revenue=None,
):
    cdef Log log
    log.n_lines, log.household, log.time, log.product = household.shape[0], &household[0], &time[0], &product[0]
    log.basket = log.context = NULL
    log.weight = log.units = log.revenue = NULL
    if basket is not None:
        log.basket = &basket[0]
    if context is not None:
        log.context = &context[0]
    if weight is not None:
        log.weight = &weight[0]
    if quantity is not None:
        log.units = &quantity[0]
    if revenue is not None:
        log.revenue = &revenue[0]
    cdef Detail* first_detail = NULL if details is None else &details[0]
    with nogil:
        deal_lines(&log, is_short, &lines[0], first_detail, &starts[0], &present[0])


def draw(const uint8_t[::1] filled, uint64_t seed, uint8_t[:, ::1] counts):
    """Add to each row of `counts` as many draws from the `filled` folds as there are of them."""
    cdef uint64_t state
    cdef Py_ssize_t replicate
    with nogil:
        for replicate in range(counts.shape[0]):
            state = stream_state(~seed, replicate)  # not the streams of the permutations
            for _ in range(filled.shape[0]):
                counts[replicate, filled[below(&state, <uint32_t>filled.shape[0])]] += 1


def reweigh(
    const int64_t[::1] starts, const uint8_t[::1] folds, const double[::1] weights, const double[:, ::1] draws,
    double[:, ::1] out,
):
    """Each cell's weight (replicates x cells) from its entries, under `draws` (folds x AT_ONCE)."""
    cdef double total[AT_ONCE]
    cdef Py_ssize_t cell, entry, lane
    with nogil:
        for cell in range(out.shape[1]):
            for lane in range(AT_ONCE):
                total[lane] = 0
            for entry in range(starts[cell], starts[cell + 1]):
                for lane in range(AT_ONCE):
                    total[lane] += weights[entry] * draws[folds[entry], lane]
            for lane in range(out.shape[0]):
                out[lane, cell] = total[lane]
