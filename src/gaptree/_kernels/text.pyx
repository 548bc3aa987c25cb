"""Columns of UTF-8 text, read without a Python object per row."""

cimport cython
from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcpy, memset

from gaptree._kernels.folds cimport NO_KEY
from gaptree._kernels.random cimport mix
from gaptree._kernels.spelling cimport is_digit, read_clock, read_day, read_decimal, read_integer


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


cdef inline int64_t start_of_clock(Span span, int64_t guess) noexcept nogil:
    """Where the hour is, which is usually where it was in the row before; the end if there is none."""
    if 0 < guess < span.size - 2 and span.start[guess + 2] == c':' and span.start[guess - 1] in b" T":
        return guess
    cdef const char* colon = <const char*>memchr(span.start, c':', span.size)
    cdef int64_t cut = colon - span.start if colon != NULL else span.size
    while colon != NULL and cut and colon - span.start - cut < 2 and is_digit(span.start[cut - 1]):
        cut -= 1
    return cut


@cython.final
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
        cdef Text rest = Text.empty(self.size, self)
        cdef char spelled[41]
        cdef int64_t i, k, n_long = 0, rest_from = self.size
        cdef Span span
        cdef int digits
        with nogil:
            for i in range(self.size):
                span, out[i] = self.spans[i], NAN
                digits = read_decimal(span, mark, &out[i]) if span.size else 0
                n_long += digits > 15
                rest.keep(i, Span(span.start, 0 if digits else span.size), &rest_from)
        for i in range(self.size if n_long else 0):
            span = self.spans[i]
            if span.size and read_decimal(span, mark, &out[i]) > 15:
                for k in range(span.size):
                    spelled[k] = c'.' if span.start[k] == mark else span.start[k]
                spelled[span.size] = 0
                out[i] = PyOS_string_to_double(spelled, NULL, NULL)
        return rest if rest_from < self.size else None

    def timestamps(self, double[::1] seconds):
        """Read plain days and clocks into `seconds`, with NaN where there is no day.

        Returns the text of the other days, and of the other clocks; None if there are none. Days repeat, so that
        few need parsing.
        """
        cdef Text days = Text.empty(self.size, self), clocks = Text.empty(self.size, self)
        cdef Span day, clock
        cdef int64_t i, cut = 0, days_from = self.size, clocks_from = self.size
        cdef double day_start, since
        with nogil:
            for i in range(self.size):
                cut = start_of_clock(self.spans[i], cut)
                day, clock = Span(self.spans[i].start, cut), Span(self.spans[i].start + cut, self.spans[i].size - cut)
                if read_day(day, &day_start):
                    day.size = 0
                else:
                    day_start = 0 if cut else NAN
                if cut > 5 and read_clock(clock.start, clock.start + clock.size, &since):
                    clock.size = 0
                else:
                    since = 0
                seconds[i] = since + day_start
                days.keep(i, day, &days_from)
                clocks.keep(i, clock, &clocks_from)
        return days if days_from < self.size else None, clocks if clocks_from < self.size else None

    cdef inline void keep(self, int64_t row, Span span, int64_t* first) noexcept nogil:
        """Fill the rows in order, but touch no memory until the `first` that has text."""
        if span.size and row < first[0]:
            memset(self.spans, 0, row * sizeof(Span))
            first[0] = row
        if row >= first[0]:
            self.spans[row] = span
