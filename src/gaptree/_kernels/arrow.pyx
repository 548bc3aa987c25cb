"""Read text, int64 and float64 columns in place from an Arrow C stream, so that no Arrow library is needed."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t

from gaptree._kernels.folds cimport NO_KEY
from gaptree._kernels.text cimport Span, Text

# These three structs are Arrow's C data interface, which is frozen.
cdef struct Schema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    Schema** children
    Schema* dictionary
    void (*release)(Schema*) noexcept
    void* private_data

cdef struct Array:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void** buffers
    Array** children
    Array* dictionary
    void (*release)(Array*) noexcept
    void* private_data

cdef struct ArrayStream:
    int (*get_schema)(ArrayStream*, Schema*) noexcept
    int (*get_next)(ArrayStream*, Array*) noexcept nogil
    const char* (*get_last_error)(ArrayStream*) noexcept
    void (*release)(ArrayStream*) noexcept
    void* private_data


class StreamError(Exception):
    """The producer failed; the message is its own."""


cdef inline bint is_null(const Array* array, int64_t at) noexcept nogil:
    cdef const uint8_t* valid = <const uint8_t*>array.buffers[0]
    return array.null_count != 0 and valid != NULL and not (valid[at >> 3] >> (at & 7)) & 1


cdef inline Span string_at(const Array* array, char layout, int64_t at) noexcept nogil:
    cdef const int32_t* narrow = <const int32_t*>array.buffers[1]
    cdef const int64_t* wide = <const int64_t*>array.buffers[1]
    if layout == c'u':
        return Span(<const char*>array.buffers[2] + narrow[at], narrow[at + 1] - narrow[at])
    if layout == c'U':
        return Span(<const char*>array.buffers[2] + wide[at], wide[at + 1] - wide[at])
    cdef const int32_t* view = narrow + 4 * at  # size, then the text itself or (prefix, buffer, offset)
    if view[0] <= 12:
        return Span(<const char*>(view + 1), view[0])
    return Span(<const char*>array.buffers[2 + view[2]] + view[3], view[0])


cdef class Chunk:
    """One array or record batch of a stream."""

    cdef Array array
    cdef tuple formats
    cdef bint is_batch
    cdef object stream

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)

    def __len__(self):
        return self.array.length

    cdef const Array* column(self, int index, tuple formats, int64_t* offset) except NULL:
        if self.formats[index] not in formats:
            raise TypeError(f"Expected an Arrow column of format {formats}, not {self.formats[index]!r}.")
        cdef const Array* array = self.array.children[index] if self.is_batch else &self.array
        offset[0] = array.offset + (self.array.offset if self.is_batch else 0)
        return array

    def text(self, int index):
        cdef int64_t i, offset = 0
        cdef const Array* array = self.column(index, ("u", "U", "vu"), &offset)
        cdef char layout = ord(self.formats[index][0])
        cdef Text text = Text.empty(self.array.length, self)
        with nogil:
            for i in range(text.size):
                text.spans[i] = Span("", 0) if is_null(array, offset + i) else string_at(array, layout, offset + i)
            text.trim()
        return text

    def integers(self, int index, int64_t[::1] out):
        cdef int64_t i, offset = 0
        cdef const Array* array = self.column(index, ("l",), &offset)
        with nogil:
            for i in range(out.shape[0]):
                out[i] = NO_KEY if is_null(array, offset + i) else (<const int64_t*>array.buffers[1])[offset + i]

    def floats(self, int index, double[::1] out):
        cdef int64_t i, offset = 0
        cdef const Array* array = self.column(index, ("g",), &offset)
        with nogil:
            for i in range(out.shape[0]):
                out[i] = NAN if is_null(array, offset + i) else (<const double*>array.buffers[1])[offset + i]


cdef class Stream:
    """The non-empty chunks of anything with `__arrow_c_stream__`."""

    cdef object capsule  # releases the stream when it goes
    cdef ArrayStream* stream
    cdef bint is_batch
    cdef readonly tuple formats

    def __init__(self, producer):
        cdef Schema schema
        self.capsule = producer.__arrow_c_stream__()
        self.stream = <ArrayStream*>PyCapsule_GetPointer(self.capsule, "arrow_array_stream")
        self.check(self.stream.get_schema(self.stream, &schema))
        self.is_batch = schema.format[0] == c'+'
        formats = [] if self.is_batch else [schema.format.decode()]
        for i in range(schema.n_children):
            formats.append(schema.children[i].format.decode())
        self.formats = tuple(formats)
        schema.release(&schema)

    cdef check(self, int code):
        cdef const char* message = self.stream.get_last_error(self.stream) if code else NULL
        if code:
            raise StreamError(message.decode("utf-8", "replace") if message != NULL else f"error {code}")

    def __iter__(self):
        return self

    def __next__(self):
        cdef Chunk chunk
        cdef int code
        while True:
            chunk = Chunk.__new__(Chunk)
            chunk.formats, chunk.is_batch, chunk.stream = self.formats, self.is_batch, self
            with nogil:
                code = self.stream.get_next(self.stream, &chunk.array)
            self.check(code)
            if chunk.array.release == NULL:
                raise StopIteration
            if chunk.array.length:
                return chunk
