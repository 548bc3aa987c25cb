# The types that null_gaps.pyx shares with its callers; the module itself is picked at import.
from libc.stdint cimport int64_t, uint64_t

cdef enum:
    BLOCK = 256  # samples that share one random stream

# Score i is width * uniform + tail * exponential + noise[i] * normal.
ctypedef struct NullModel:
    int64_t n  # scores in a sample
    int64_t examined  # gaps looked at, from the top
    double width
    double tail
    const double* noise  # n values, or NULL for plain uniform scores
    # Gaps are divided by the range. A positive fence leaves out of it any score more than that many
    # interquartile ranges below the lower quartile; the quartiles are the scores with n // 4 beyond them.
    double fence

ctypedef int (*CountExceedances)(
    const NullModel* model, const double* centre, const double* spread, const double* thresholds,
    int64_t n_thresholds, uint64_t seed, int64_t first_sample, int64_t n_samples, int64_t* hits,
) noexcept nogil
