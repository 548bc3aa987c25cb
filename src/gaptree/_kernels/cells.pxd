from libc.stdint cimport int32_t, int64_t

# One non-empty cell of a switching matrix. Lists of cells are sorted by origin.
ctypedef struct Cell:
    int32_t origin
    int32_t destination
    double weight
    double capped  # the weight once each household's switches out of a product count for at most 1

ctypedef struct Part:
    const Cell* start
    const Cell* stop


cdef int sum_cells(
    Part* parts, int64_t n_parts, int32_t first_row, int32_t stop_row, int32_t n_products,
    int64_t* row_sizes, int32_t* destinations, double* weights, double* capped,
) noexcept nogil
