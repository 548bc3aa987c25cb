from libc.stdint cimport int64_t

from gaptree._kernels.folds cimport Detail, Line


cdef int align_baskets(Line* lines, const Detail* details, int64_t n) noexcept nogil
cdef int sort_lines(Line* lines, const Detail* details, int64_t n, Line* out) noexcept nogil
