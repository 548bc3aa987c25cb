"""The exact law of the largest of k gaps between n uniform scores, given their range.

Its alternating sum cancels about twice as many digits as the answer's complement has leading zeros,
so it is taken in double-double arithmetic with a separate exponent.
"""

from libc.math cimport exp, frexp, ldexp, log1p
from libc.stdint cimport int64_t

from gaptree._kernels.status cimport BAD_ARGUMENT, OK

# Gaps are negatively associated, so with this many expected above x the answer is within exp(-30) of 1.
cdef double CERTAIN = 30

# (high + low) * 2^exponent
ctypedef struct Wide:
    double high
    double low
    int64_t exponent


cdef inline Wide exact_sum(double a, double b) noexcept nogil:
    cdef double total = a + b
    cdef double part = total - a
    return Wide(total, (a - (total - part)) + (b - part), 0)


cdef inline double upper_half(double a) noexcept nogil:
    cdef double spread = 134217729.0 * a
    return spread - (spread - a)


cdef inline Wide exact_product(double a, double b) noexcept nogil:
    cdef double a1 = upper_half(a), b1 = upper_half(b)
    cdef double a2 = a - a1, b2 = b - b1, product = a * b
    return Wide(product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2, 0)


cdef inline Wide plus(Wide a, double high, double low) noexcept nogil:
    """Add to a number whose exponent is zero."""
    cdef Wide total = exact_sum(a.high, high)
    return exact_sum(total.high, total.low + (a.low + low))


cdef Wide times(Wide a, Wide b) noexcept nogil:
    cdef Wide product = exact_product(a.high, b.high)
    cdef int shift
    product = exact_sum(product.high, product.low + (a.high * b.low + a.low * b.high))
    cdef double high = frexp(product.high, &shift)
    return Wide(high, ldexp(product.low, -shift), a.exponent + b.exponent + shift)


cdef Wide ratio(double a, double b) noexcept nogil:
    cdef Wide back = exact_product(a / b, b)
    return Wide(a / b, ((a - back.high) - back.low) / b, 0)


cdef Wide power(Wide base, int64_t exponent) noexcept nogil:
    cdef Wide result = Wide(1, 0, 0)
    while exponent:
        if exponent & 1:
            result = times(result, base)
        base = times(base, base)
        exponent >>= 1
    return result


cdef double largest_gap_pvalue(int64_t n, int64_t examined, double x) noexcept nogil:
    if x == 0 or n == 2:
        return 1
    if x >= 1:
        return 0
    if examined * exp((n - 2) * log1p(-x)) > CERTAIN:
        return 1
    cdef Wide total = Wide(0, 0, 0), ways = Wide(1, 0, 0), covered, rest, term
    cdef double sign = 1, size
    cdef int64_t j
    for j in range(1, examined + 1):
        covered = exact_product(<double>j, x)
        rest = plus(Wide(1, 0, 0), -covered.high, -covered.low)
        if rest.high <= 0:
            break
        ways = times(ways, ratio(<double>(examined - j + 1), <double>j))
        term = times(ways, power(rest, n - 2))
        if term.exponent < -1080:
            break
        size = ldexp(term.high, <int>term.exponent)
        total = plus(total, sign * size, sign * ldexp(term.low, <int>term.exponent))
        if size < 1e-18 * abs(total.high):
            break
        sign = -sign
    return min(max(total.high, 0), 1)


cdef int largest_gap_pvalues(
    int64_t n, int64_t examined, const double* gaps, int64_t n_gaps, double* pvalues,
) noexcept nogil:
    """For each gap, as a share of the range: the chance that one of `examined` gaps is at least as wide."""
    cdef int64_t i
    if not 0 < examined < n or n_gaps < 0:
        return BAD_ARGUMENT
    for i in range(n_gaps):
        if not gaps[i] >= 0:
            return BAD_ARGUMENT
        pvalues[i] = largest_gap_pvalue(n, examined, gaps[i])
    return OK


def pvalues(int64_t n, int64_t examined, const double[::1] gaps, double[::1] out):
    cdef int status
    with nogil:
        status = largest_gap_pvalues(n, examined, &gaps[0], gaps.shape[0], &out[0])
    return status
