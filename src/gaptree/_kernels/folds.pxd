from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from gaptree._kernels.random cimport mix

cdef enum:
    FOLDS = 256

ctypedef struct Line:
    int64_t household  # the id itself, or a hash of its text
    double time
    int32_t product
    uint32_t row  # scratch for sorting

# How lines wait to be counted if their times are whole numbers that fit, as dates and seconds nearly always do.
ctypedef struct ShortLine:
    int64_t household
    uint32_t time
    int32_t product

# The optional columns, kept apart so that a plain log does not carry them.
ctypedef struct Detail:
    int64_t basket  # NO_KEY where there is none
    int64_t context
    double weight
    double units
    double revenue

# A log in columns. Any pointer from `basket` on may be NULL.
ctypedef struct Log:
    int64_t n_lines
    const int64_t* household
    const double* time
    const int32_t* product
    const int64_t* basket
    const int64_t* context
    const double* weight
    const double* units
    const double* revenue


cdef extern from "<stdint.h>":
    const int64_t NO_KEY "INT64_MIN"


cdef inline int fold_of(int64_t household) noexcept nogil:
    return <int>(mix(<uint64_t>household + 1) >> 56)


cdef bint are_short(const double* times, int64_t n) noexcept nogil
cdef void deal_lines(
    const Log* log, bint is_short, void* lines, Detail* details, int64_t* starts, uint8_t* present,
) noexcept nogil
