# gaptree's compiled kernels, for Cython. include/gaptree.h describes each function; all return 0 on success.
from libc.stdint cimport int32_t, int64_t, uint64_t


cdef int api_version() noexcept nogil

cdef int null_gaps(
    int64_t n, int64_t examined, double width, const double* noise, const double* centre, const double* spread,
    const double* thresholds, int64_t n_thresholds, uint64_t seed, int64_t first_sample, int64_t n_samples,
    int64_t* hits,
) noexcept nogil

cdef int gap_law(int64_t n, int64_t examined, const double* gaps, int64_t n_gaps, double* pvalues) noexcept nogil

cdef int count_pairs(
    int64_t n_lines, const int64_t* household, const double* time, const int32_t* product,
    const int64_t* basket, const int64_t* context, const double* weight, int32_t n_products, double max_interval,
    int64_t capacity, int64_t* row_starts, int32_t* destinations, double* counts,
) noexcept nogil

cdef int entropy_order(
    int32_t n_products, const int64_t* row_starts, const int32_t* destinations, const double* counts,
    int32_t n_attributes, const int32_t* states, int32_t n_levels,
    int32_t* partitions, int32_t* order, double* raw, double* adjusted,
) noexcept nogil
