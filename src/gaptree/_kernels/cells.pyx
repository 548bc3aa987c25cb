"""Add lists of cells into sparse rows, in a fixed order so that every engine gives the same bits."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from gaptree._kernels.sorting cimport to_offsets
from gaptree._kernels.status cimport NO_MEMORY, OK

ctypedef struct Sum:
    double weight
    double capped


cdef void sort_codes(int32_t* codes, int64_t n, int32_t bound, int32_t* spare) noexcept nogil:
    """By insertion if they are few, and otherwise a byte at a time."""
    cdef uint32_t starts[256]
    cdef int64_t i, k, shift = 0
    cdef int32_t code
    for i in range(1, n if n <= 24 else 0):
        code, k = codes[i], i
        while k and codes[k - 1] > code:
            codes[k], k = codes[k - 1], k - 1
        codes[k] = code
    while n > 24 and <int64_t>bound >> shift:
        memset(starts, 0, sizeof(starts))
        for i in range(n):
            spare[i] = codes[i]
            starts[codes[i] >> shift & 255] += 1
        to_offsets(starts, 256)
        for i in range(n):
            codes[starts[spare[i] >> shift & 255]] = spare[i]
            starts[spare[i] >> shift & 255] += 1
        shift += 8


cdef const Cell* first_from(const Cell* start, const Cell* stop, int32_t row) noexcept nogil:
    cdef const Cell* middle
    while start < stop:
        middle = start + (stop - start) // 2
        if middle.origin < row:
            start = middle + 1
        else:
            stop = middle
    return start


cdef int sum_cells(
    Part* parts, int64_t n_parts, int32_t first_row, int32_t stop_row, int32_t n_products,
    int64_t* row_sizes, int32_t* destinations, double* weights, double* capped,
) noexcept nogil:
    """Sum rows first_row:stop_row of parts whose weights are positive, advancing each part's start.

    Destinations come out sorted. The outputs need room for every distinct cell, plus one.
    """
    cdef Sum* sums = <Sum*>calloc(n_products + 1, sizeof(Sum) + sizeof(int32_t))
    if sums == NULL:
        return NO_MEMORY
    cdef const Cell* cell
    cdef const Cell* stop
    cdef int64_t part, size, k
    cdef int32_t row, column
    for part in range(n_parts):
        parts[part].start = first_from(parts[part].start, parts[part].stop, first_row)
    for row in range(first_row, stop_row):
        size = 0
        for part in range(n_parts):
            cell, stop = parts[part].start, parts[part].stop
            while cell < stop and cell.origin == row:
                column = cell.destination
                destinations[size] = column
                size += sums[column].weight == 0
                sums[column].weight += cell.weight
                sums[column].capped += cell.capped
                cell += 1
            parts[part].start = cell
        if 8 * size < n_products:
            sort_codes(destinations, size, n_products, <int32_t*>(sums + n_products))
        else:
            size = 0
            for column in range(n_products):
                destinations[size] = column
                size += sums[column].weight != 0
        for k in range(size):
            weights[k], capped[k] = sums[destinations[k]].weight, sums[destinations[k]].capped
            sums[destinations[k]] = Sum(0, 0)
        row_sizes[row - first_row] = size
        destinations += size
        weights += size
        capped += size
    free(sums)
    return OK


cdef int spread_cells(
    Part* parts, const uint8_t* folds, int64_t n_parts, const int64_t* row_starts, const int32_t* destinations,
    int32_t n_products, bint capped, int64_t* starts, uint8_t* entry_folds, double* weights,
) noexcept nogil:
    """List, for each cell of the parts' sum, the parts that have it. `starts` is zero on entry."""
    cdef int64_t* cursors = <int64_t*>calloc(n_products + 1, sizeof(int64_t))  # by destination
    if cursors == NULL:
        return NO_MEMORY
    cdef const Cell* cell
    cdef int64_t part, k, at
    cdef int32_t row
    for row in range(n_products):
        for part in range(n_parts):
            cell = parts[part].start
            while cell < parts[part].stop and cell.origin == row:
                cursors[cell.destination] += 1
                cell += 1
        for k in range(row_starts[row], row_starts[row + 1]):
            starts[k + 1], cursors[destinations[k]] = starts[k] + cursors[destinations[k]], starts[k]
        for part in range(n_parts):
            cell = parts[part].start
            while cell < parts[part].stop and cell.origin == row:
                at = cursors[cell.destination]
                cursors[cell.destination] = at + 1
                entry_folds[at], weights[at] = folds[part], cell.capped if capped else cell.weight
                cell += 1
            parts[part].start = cell
        for k in range(row_starts[row], row_starts[row + 1]):
            cursors[destinations[k]] = 0
    free(cursors)
    return OK


cdef class Parts:
    """Non-empty arrays of cells, ready to be summed from several threads."""

    cdef list arrays
    cdef Part* parts
    cdef int64_t count

    def __cinit__(self, arrays):
        cdef const Cell[::1] cells
        self.arrays = list(arrays)
        self.parts = <Part*>malloc((len(self.arrays) + 1) * sizeof(Part))
        if self.parts == NULL:
            raise MemoryError
        for cells in self.arrays:
            self.parts[self.count] = Part(&cells[0], &cells[0] + cells.shape[0])
            self.count += 1

    def __dealloc__(self):
        free(self.parts)

    def cells_before(self, int32_t row):
        cdef int64_t part, total = 0
        for part in range(self.count):
            total += first_from(self.parts[part].start, self.parts[part].stop, row) - self.parts[part].start
        return total

    def sum(
        self, int32_t first_row, int32_t n_products,
        int64_t[::1] row_sizes, int32_t[::1] destinations, double[::1] weights, double[::1] capped,
    ):
        cdef Part* cursors = <Part*>malloc((self.count + 1) * sizeof(Part))
        cdef int64_t part
        cdef int status
        if cursors == NULL:
            return NO_MEMORY
        with nogil:
            for part in range(self.count):
                cursors[part] = self.parts[part]
            status = sum_cells(
                cursors, self.count, first_row, first_row + <int32_t>row_sizes.shape[0], n_products,
                &row_sizes[0], &destinations[0], &weights[0], &capped[0],
            )
        free(cursors)
        return status

    def spread(
        self, const uint8_t[::1] folds, const int64_t[::1] row_starts, const int32_t[::1] destinations, bint capped,
        int64_t[::1] starts, uint8_t[::1] entry_folds, double[::1] weights,
    ):
        """Uses the parts up."""
        cdef int status
        with nogil:
            status = spread_cells(
                self.parts, &folds[0], self.count, &row_starts[0], &destinations[0], <int32_t>row_starts.shape[0] - 1,
                capped, &starts[0], &entry_folds[0], &weights[0],
            )
        return status
