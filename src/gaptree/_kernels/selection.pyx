"""Pick the cells of a sparse matrix that stay inside partitions."""

from libc.stdint cimport int32_t, int64_t


def inside(
    const int64_t[::1] row_starts, const int32_t[::1] destinations, const int64_t[::1] rows,
    const int32_t[::1] partitions, bint with_diagonal, int64_t[::1] new_starts, int64_t[::1] cells,
):
    """List the cells of `rows`, in that order. `cells` has room for all of theirs, plus one."""
    cdef int64_t k, cell, skipped, n = 0
    cdef int32_t partition
    with nogil:
        for k in range(rows.shape[0]):
            new_starts[k], partition, skipped = n, partitions[rows[k]], -1 if with_diagonal else rows[k]
            for cell in range(row_starts[rows[k]], row_starts[rows[k] + 1]):
                cells[n] = cell  # listed without a branch, which would be a coin toss
                n += (partitions[destinations[cell]] == partition) & (destinations[cell] != skipped)
        new_starts[rows.shape[0]] = n
