"""The sums of cells that the loyalty model needs, fold by fold.

A bootstrap replicate then costs one term for each product and fold, however many cells there are.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from gaptree._kernels.folds cimport FOLDS
from gaptree._kernels.status cimport NO_MEMORY, OK

ctypedef struct Cells:
    int32_t n_products
    const int64_t* row_starts
    const int32_t* destinations
    const int64_t* positions  # each cell's place in `entry_starts`; NULL if the cells are not split by fold
    const int64_t* entry_starts
    const uint8_t* folds
    const double* weights  # by entry, or by cell

ctypedef struct Output:
    int64_t* starts  # advances by one with each sum
    uint8_t* folds
    double* weights
    double by_fold[FOLDS]  # zero between sums


cdef void write_sum(const Cells* cells, const int64_t* listed, int64_t n, Output* out) noexcept nogil:
    cdef int64_t k, entry, position, start = out.starts[0], stop = start
    cdef uint8_t* folds = out.folds
    cdef double* by_fold = out.by_fold
    cdef double total = 0
    cdef uint8_t fold
    if cells.positions == NULL:
        for k in range(n):
            total += cells.weights[listed[k]]
        folds[start], out.weights[start], stop = 0, total, start + 1
    else:
        for k in range(n):
            position = cells.positions[listed[k]]
            for entry in range(cells.entry_starts[position], cells.entry_starts[position + 1]):
                fold = folds[stop] = cells.folds[entry]
                stop += by_fold[fold] == 0
                by_fold[fold] += cells.weights[entry]
        for k in range(start, stop):
            out.weights[k], by_fold[folds[k]] = by_fold[folds[k]], 0
    out.starts += 1
    out.starts[0] = stop


cdef void write_rows(const Cells* cells, const int32_t* states, int64_t* listed, Output* out) noexcept nogil:
    """For each product, its cells that keep its state; all of them if `states` is NULL."""
    cdef int64_t i, cell, n
    for i in range(cells.n_products):
        n = 0
        for cell in range(cells.row_starts[i], cells.row_starts[i + 1]):
            listed[n] = cell  # listed without a branch, which would be a coin toss
            n += states == NULL or states[cells.destinations[cell]] == states[i]
        write_sum(cells, listed, n, out)


cdef void write_columns(const Cells* cells, int64_t* cursors, int64_t* listed, Output* out) noexcept nogil:
    cdef int64_t i, cell, start = 0, n_cells = cells.row_starts[cells.n_products]
    for cell in range(n_cells):
        cursors[cells.destinations[cell] + 1] += 1
    for i in range(cells.n_products):
        cursors[i + 1] += cursors[i]
    for cell in range(n_cells):
        listed[cursors[cells.destinations[cell]]] = cell
        cursors[cells.destinations[cell]] += 1
    for i in range(cells.n_products):
        write_sum(cells, listed + start, cursors[i] - start, out)
        start = cursors[i]


def write(
    const int64_t[::1] row_starts, const int32_t[::1] destinations, const int32_t[:, ::1] states,
    const int64_t[::1] positions, const int64_t[::1] entry_starts, const uint8_t[::1] entry_folds,
    const double[::1] entry_weights, int64_t[::1] starts, uint8_t[::1] folds, double[::1] weights,
):
    """Each product's switches out, its switches in, and then for each attribute those that keep its state.

    Sum s has the terms starts[s]:starts[s + 1]. Weights are positive, and the outputs have room for one more term.
    """
    cdef int64_t attribute, n = row_starts.shape[0] - 1
    cdef Cells cells = Cells(<int32_t>n, &row_starts[0], &destinations[0], NULL, NULL, NULL, &entry_weights[0])
    if positions is not None:
        cells.positions, cells.entry_starts, cells.folds = &positions[0], &entry_starts[0], &entry_folds[0]
    cdef Output out
    out.starts, out.folds, out.weights, starts[0] = &starts[0], &folds[0], &weights[0], 0
    memset(out.by_fold, 0, sizeof(out.by_fold))
    cdef int64_t* cursors = <int64_t*>calloc(n + 2 + destinations.shape[0], sizeof(int64_t))
    if cursors == NULL:
        return NO_MEMORY
    with nogil:
        write_rows(&cells, NULL, cursors + n + 1, &out)
        write_columns(&cells, cursors, cursors + n + 1, &out)
        for attribute in range(states.shape[0]):
            write_rows(&cells, &states[attribute, 0], cursors + n + 1, &out)
    free(cursors)
    return OK
