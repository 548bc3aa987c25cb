from libc.stdint cimport int64_t


cdef int largest_gap_pvalues(
    int64_t n, int64_t examined, const double* gaps, int64_t n_gaps, double* pvalues,
) noexcept nogil
