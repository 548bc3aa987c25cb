# The one-weight loyalty model, P(keep a state) = w + (1 - w) e.
#
# Each function has two forms. In double precision it fits the data as they are. In single precision it fits
# REPLICATES resamples side by side, in arrays marked [lanes], so that its inner loops become vector code.
from libc.stdint cimport int64_t

from gaptree._kernels.lanes cimport log32, log64

cdef enum:
    REPLICATES = 32
    PERIODS = 16  # or 1, if the range never changed
    MAX_SCALINGS = 200
    MAX_STEPS = 60

ctypedef fused real:
    float
    double


cdef inline int width(const real* lanes) noexcept nogil:
    return REPLICATES if sizeof(real) == 4 else 1


cdef inline real rounding(real value) noexcept nogil:
    """The error that a sum of about this size may have."""
    return value * <real>(4e-6 if sizeof(real) == 4 else 1e-9)


cdef inline real log(real x) noexcept nogil:
    if real is float:
        return log32(x)
    else:
        return log64(x)


cdef inline real log1p(real x) noexcept nogil:
    cdef real rounded = <real>1 + x
    return log(rounded) + (x - (rounded - <real>1) if rounded < <real>2 else <real>0)


cdef inline real quotient(real part, real whole) noexcept nogil:
    """Zero where the whole is."""
    return (part if whole > <real>1e-25 else <real>0) / max(whole, <real>1e-25)


cdef inline void clear(real* lanes) noexcept nogil:
    cdef int lane
    for lane in range(width(lanes)):
        lanes[lane] = 0


cdef inline void copy(real* target, const real* lanes) noexcept nogil:
    """Loops write to a local array, which can overlap nothing, and copy it out."""
    cdef int lane
    for lane in range(width(lanes)):
        target[lane] = lanes[lane]


cdef inline bint rescale(const real* margins, const real* other, int64_t n, real* factors) noexcept nogil:
    """One half-step of proportional fitting without the diagonal. True once the factors have settled."""
    cdef real total[REPLICATES]
    cdef real moved[REPLICATES]
    cdef real factor[REPLICATES]
    cdef real rest, change
    cdef int64_t i
    cdef int lane, lanes = width(margins)
    cdef bint unsettled = False
    cdef real tolerance = <real>(2e-4 if lanes > 1 else 1e-9)
    clear(&total[0])
    clear(&moved[0])
    for i in range(n):
        for lane in range(lanes):
            total[lane] += other[i * lanes + lane]
    for i in range(n):
        for lane in range(lanes):
            rest = total[lane] - other[i * lanes + lane]
            factor[lane] = quotient(margins[i * lanes + lane], rest)
            change = factor[lane] - factors[i * lanes + lane]  # abs would be a call, under -fno-builtin
            moved[lane] += max(change, -change) * rest - tolerance * margins[i * lanes + lane]
        copy(factors + i * lanes, &factor[0])
    for lane in range(lanes):
        unsettled |= moved[lane] > 0
    return not unsettled


cdef inline void fit_factors(const real* rows, const real* columns, int64_t n, real* push, real* pull) noexcept nogil:
    """Quasi-independence: push[i] * pull[j], off the diagonal, gets these margins. Both start as a guess."""
    for _ in range(MAX_SCALINGS):
        rescale(rows, pull, n, push)
        if rescale(columns, push, n, pull):
            break


cdef inline real without_own(real total, real own) noexcept nogil:
    """The pull of a product's fellows. It must be exactly zero if it has none."""
    return total - own if total - own > rounding(own) else <real>0


cdef inline void admit(
    const real* rows, real* expected, real* kept, real* switches, real* lost,
) noexcept nogil:
    """Count one product's switches [lanes], or blank them where its e of 0 or 1 says nothing about loyalty."""
    cdef real usable, e
    cdef int lane
    for lane in range(width(rows)):
        e = expected[lane]
        usable = <real>1 if (e > <real>1e-9) & (e < <real>1 - rounding(<real>1)) else <real>0
        expected[lane] = e * usable + (<real>1 - usable)
        kept[lane] *= usable
        switches[lane] += usable * rows[lane]
        lost[lane] += usable * rows[lane] - kept[lane]


cdef inline void fit_loyalty(
    int64_t n, const real* expected, const real* kept, const real* switches, const real* lost,
    real* gain, real* loyalty,
) noexcept nogil:
    """The best w and its log-likelihood gain [lanes], from what `admit` let through."""
    cdef real w[REPLICATES]
    cdef real level[REPLICATES]
    cdef real slope[REPLICATES]
    cdef real e, inverse, ratio, step
    cdef int64_t i
    cdef int lane, lanes = width(kept)
    cdef bint unsettled
    cdef real tolerance = <real>(3e-2 if lanes > 1 else 1e-4)
    clear(&w[0])
    # At the optimum, sum(kept / P(keep)) equals the switches. That sum's reciprocal is concave in w
    # and nearly straight, so Newton's method on it climbs to the root in a few steps.
    for _ in range(MAX_STEPS):
        clear(&level[0])
        clear(&slope[0])
        for i in range(n):
            for lane in range(lanes):
                e = expected[i * lanes + lane]
                inverse = <real>1 / (e + w[lane] * (<real>1 - e))
                ratio = kept[i * lanes + lane] * inverse
                level[lane] += ratio
                slope[lane] += ratio * (inverse * (<real>1 - e))
        unsettled = False
        for lane in range(lanes):
            step = quotient(level[lane] - switches[lane], switches[lane]) * quotient(level[lane], slope[lane])
            step = min(max(step, <real>0), <real>1 - rounding(<real>1) - w[lane])
            w[lane] += step
            # Convergence is quadratic, so the error left is far smaller than the last step.
            unsettled |= step > tolerance * (w[lane] + <real>1e-6)
        if not unsettled:
            break
    for lane in range(lanes):
        level[lane] = lost[lane] * log1p(-w[lane])
    for i in range(n):
        for lane in range(lanes):
            e = expected[i * lanes + lane]
            level[lane] += kept[i * lanes + lane] * log1p(w[lane] * (<real>1 - e) / e)
    for lane in range(lanes):
        gain[lane] = max(level[lane], <real>0)
    copy(loyalty, &w[0])
