cimport cython
from libc.stdint cimport int64_t

ctypedef struct Span:
    const char* start
    int64_t size


@cython.final
cdef class Text:
    cdef Span* spans
    cdef int64_t size
    cdef object owner  # whatever holds the bytes

    @staticmethod
    cdef Text empty(int64_t size, object owner)
    cdef inline void keep(self, int64_t row, Span span, int64_t* first) noexcept nogil
    cdef void trim(self) noexcept nogil
