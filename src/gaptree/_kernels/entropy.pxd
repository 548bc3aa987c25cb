from libc.stdint cimport int32_t, int64_t

# A square matrix in compressed sparse rows.
ctypedef struct Matrix:
    int32_t n_products
    const int64_t* row_starts
    const int32_t* destinations
    const double* weights


cdef int order_attributes(
    const Matrix* matrix, int32_t n_attributes, const int32_t* states, int32_t n_levels,
    int32_t* partitions, int32_t* order, double* raw, double* adjusted,
) noexcept nogil
