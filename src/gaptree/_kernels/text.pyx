"""Columns of UTF-8 text, read without a Python object per row."""

from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcpy, memset

from gaptree._kernels.folds cimport NO_KEY
from gaptree._kernels.random cimport mix
from gaptree._kernels.spelling cimport is_digit, read_clock, read_decimal, read_integer


cdef inline int space_at(const char* at, int64_t room) noexcept nogil:
    """Bytes of white space, the no-break space and NUL padding included, that start at `at`."""
    if at[0] == c' ' or at[0] == 0 or c'\t' <= at[0] <= c'\r':
        return 1
    return 2 if room > 1 and <uint8_t>at[0] == 0xC2 and <uint8_t>at[1] == 0xA0 else 0


cdef inline void trim_span(Span* span) noexcept nogil:
    cdef int size
    while span.size:
        size = space_at(span.start, span.size)
        if not size:
            break
        span.start += size
        span.size -= size
    while span.size:
        if space_at(span.start + span.size - 1, 1):
            span.size -= 1
        elif span.size > 1 and space_at(span.start + span.size - 2, 2) == 2:
            span.size -= 2
        else:
            break


cdef inline int64_t hash_span(Span span) noexcept nogil:
    cdef uint64_t word = 0, state = <uint64_t>span.size * 0x9E3779B97F4A7C15ULL
    cdef int64_t i = 0
    if span.size < 8:
        for i in range(span.size):
            word = word << 8 | <uint8_t>span.start[i]
    else:
        while i + 8 < span.size:
            memcpy(&word, span.start + i, 8)
            state = mix(state ^ word)
            i += 8
        memcpy(&word, span.start + span.size - 8, 8)
    return <int64_t>mix(state ^ word)


cdef class Text:
    """Trimmed strings; an empty one is missing."""

    @staticmethod
    cdef Text empty(int64_t size, object owner):
        cdef Text text = Text.__new__(Text)
        text.spans, text.size, text.owner = <Span*>malloc((size + 1) * sizeof(Span)), size, owner
        if text.spans == NULL:
            raise MemoryError
        return text

    @staticmethod
    cdef Text blank(int64_t size, object owner):
        cdef Text text = Text.empty(size, owner)
        memset(text.spans, 0, size * sizeof(Span))
        return text

    @staticmethod
    def of(strings):
        cdef list encoded = [string.encode("utf-8", "replace") for string in strings]
        cdef bytes joined = b"".join(encoded)
        cdef Text text = Text.empty(len(encoded), joined)
        cdef const char* at = joined
        cdef int64_t i
        for i in range(text.size):
            text.spans[i] = Span(at, len(encoded[i]))
            at += text.spans[i].size
        text.trim()
        return text

    @staticmethod
    def join(list parts):
        cdef Text part, text = Text.empty(sum(map(len, parts)), parts)
        cdef int64_t at = 0
        for part in parts:
            memcpy(text.spans + at, part.spans, part.size * sizeof(Span))
            at += part.size
        return text

    cdef void trim(self) noexcept nogil:
        cdef int64_t i
        cdef Span* span
        for i in range(self.size):
            span = &self.spans[i]
            if span.size and (<signed char>span.start[0] <= c' ') | (<signed char>span.start[span.size - 1] <= c' '):
                trim_span(span)

    def __dealloc__(self):
        free(self.spans)

    def __len__(self):
        return self.size

    def take(self, rows):
        cdef list strings = []
        cdef int64_t row
        for row in rows:
            if not 0 <= row < self.size:
                raise IndexError(row)
            strings.append(self.spans[row].start[:self.spans[row].size].decode("utf-8"))
        return strings

    def keys(self, int64_t[::1] out):
        """An integer's value, a 64-bit hash of other text, NO_KEY if missing."""
        cdef int64_t i
        with nogil:
            for i in range(self.size):
                if self.spans[i].size == 0:
                    out[i] = NO_KEY
                elif not read_integer(self.spans[i], &out[i]):
                    out[i] = hash_span(self.spans[i])

    def decimals(self, char mark, double[::1] out):
        """Read plain numbers, and blanks as NaN. Returns the text of the other rows, or None if there are none."""
        cdef char spelled[41]
        cdef int64_t i, k, n_long = 0, n_left = 0
        cdef int digits
        with nogil:
            for i in range(self.size):
                out[i] = NAN
                if self.spans[i].size:
                    digits = read_decimal(self.spans[i], mark, &out[i])
                    n_long += digits > 15
                    n_left += digits == 0
        cdef Text rest = Text.blank(self.size, self) if n_left else None
        for i in range(self.size if n_long or n_left else 0):
            digits = read_decimal(self.spans[i], mark, &out[i]) if self.spans[i].size else 1
            if digits == 0:
                rest.spans[i] = self.spans[i]
            elif digits > 15:
                for k in range(self.spans[i].size):
                    spelled[k] = c'.' if self.spans[i].start[k] == mark else self.spans[i].start[k]
                spelled[self.spans[i].size] = 0
                out[i] = PyOS_string_to_double(spelled, NULL, NULL)
        return rest

    def split_clock(self, double[::1] seconds):
        """Cut each timestamp before its hour; days repeat, so few need parsing.

        A plain time of day goes straight to `seconds`. Any others are returned as text.
        """
        cdef Text days = Text.empty(self.size, self)
        cdef const char* colon
        cdef Span span
        cdef int64_t i, cut = 0, n_left = 0
        with nogil:
            for i in range(self.size):
                span = self.spans[i]
                # The clock usually starts where the last row's did.
                if not (0 < cut < span.size - 2 and span.start[cut + 2] == c':' and span.start[cut - 1] in b" T"):
                    colon = <const char*>memchr(span.start, c':', span.size)
                    cut = colon - span.start if colon != NULL else span.size
                    while colon != NULL and cut and colon - span.start - cut < 2 and is_digit(span.start[cut - 1]):
                        cut -= 1
                days.spans[i] = Span(span.start, cut)
                if not (cut > 5 and read_clock(span.start + cut, span.start + span.size, &seconds[i])):
                    seconds[i] = NAN if cut < span.size else 0
                    n_left += cut < span.size
        cdef Text clocks = Text.blank(self.size, self) if n_left else None
        for i in range(self.size if n_left else 0):
            if seconds[i] != seconds[i]:
                span, cut, seconds[i] = self.spans[i], days.spans[i].size, 0
                clocks.spans[i] = Span(span.start + cut, span.size - cut)
        return days, clocks
