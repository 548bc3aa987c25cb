"""Columns of UTF-8 text, and integer codes for columns of text or integers, without a Python object per row."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memchr, memcpy

from gaptree._kernels.folds cimport NO_KEY
from gaptree._kernels.random cimport mix
from gaptree._kernels.status cimport NO_MEMORY, OK

ctypedef struct Slot:
    int64_t key
    int64_t code  # plus 1; 0 marks an empty slot


cdef inline bint is_digit(char c) noexcept nogil:
    return <uint8_t>(c - c'0') < 10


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


cdef inline bint read_integer(Span span, int64_t* out) noexcept nogil:
    """Whether this is an integer as a program prints it: 123, -5 or 123.0, but not 0123."""
    cdef bint negative = span.start[0] == c'-'
    cdef int64_t i = negative, digits
    cdef uint64_t value = 0
    while i < span.size and is_digit(span.start[i]):
        value = value * 10 + <uint64_t>(span.start[i] - c'0')
        i += 1
    digits = i - negative
    if digits == 0 or digits > 19 or value >> 63 or (span.start[negative] == c'0' and (digits > 1 or negative)):
        return False
    if i + 1 < span.size and span.start[i] == c'.':
        i += 1
        while i < span.size and span.start[i] == c'0':
            i += 1
    out[0] = -<int64_t>value if negative else <int64_t>value
    return i == span.size


cdef inline int64_t plain_clock(Span span) noexcept nogil:
    """The seconds in an HH:MM:SS that ends the text and follows a date, or -1."""
    cdef const char* at = span.start + span.size - 8
    cdef int64_t seconds = 0, part
    cdef int k
    if span.size < 14 or at[2] != c':' or at[5] != c':' or span.start[span.size - 9] not in b" T":
        return -1
    for k in range(0, 9, 3):
        part = 10 * (at[k] - c'0') + at[k + 1] - c'0'
        if not (is_digit(at[k]) and is_digit(at[k + 1]) and part < (60 if k else 24)):
            return -1
        seconds = 60 * seconds + part
    return seconds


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


cdef inline Slot* find_slot(Slot* table, int bits, int64_t key) noexcept nogil:
    cdef uint64_t at = (<uint64_t>key * 0x9E3779B97F4A7C15ULL) >> (64 - bits)
    while table[at].code and table[at].key != key:
        at = (at + 1) & ((<uint64_t>1 << bits) - 1)
    return table + at


cdef int number_keys(const int64_t* keys, int64_t n, int32_t* codes, int32_t* firsts, int64_t* found) noexcept nogil:
    """Number the distinct keys in order of appearance, NO_KEY as -1, and note each one's first row."""
    cdef int bits = 12
    cdef Slot* table = <Slot*>calloc(<size_t>1 << bits, sizeof(Slot))
    cdef Slot* slot
    cdef int64_t i, code, count = 0
    for i in range(n):
        if table == NULL:
            return NO_MEMORY
        if keys[i] == NO_KEY:
            codes[i] = -1
            continue
        slot = find_slot(table, bits, keys[i])
        if slot.code:
            codes[i] = <int32_t>(slot.code - 1)
            continue
        codes[i], firsts[count] = <int32_t>count, <int32_t>i
        count += 1
        slot[0] = Slot(keys[i], count)
        if count << (3 if bits < 16 else 1) > (<int64_t>1 << bits):  # a sparse table mispredicts less
            free(table)
            bits += 1
            table = <Slot*>calloc(<size_t>1 << bits, sizeof(Slot))
            for code in range(count if table != NULL else 0):
                find_slot(table, bits, keys[firsts[code]])[0] = Slot(keys[firsts[code]], code + 1)
    free(table)
    found[0] = count
    return OK


def factorize(const int64_t[::1] keys, int32_t[::1] codes, int32_t[::1] firsts):
    """Fill `codes` and the start of `firsts`; return how many distinct keys there are."""
    cdef int64_t found = 0
    cdef int status
    with nogil:
        status = number_keys(&keys[0], keys.shape[0], &codes[0], &firsts[0], &found)
    if status != OK:
        raise MemoryError
    return found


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
        for i in range(self.size):
            trim_span(&self.spans[i])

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
        """An integer's value, a 64-bit hash of other text, NO_KEY if missing. Returns how many were hashed."""
        cdef int64_t i, hashed = 0
        with nogil:
            for i in range(self.size):
                if self.spans[i].size == 0:
                    out[i] = NO_KEY
                elif not read_integer(self.spans[i], &out[i]):
                    out[i] = hash_span(self.spans[i])
                    hashed += 1
        return hashed

    def split_clock(self, double[::1] seconds):
        """Cut each timestamp before its hour. Days and clock times each repeat, so few need parsing.

        A plain HH:MM:SS, of which there are too many for that, goes straight to `seconds` and leaves no text.
        """
        cdef Text days = Text.empty(self.size, self), clocks = Text.empty(self.size, self)
        cdef const char* colon
        cdef Span span
        cdef int64_t i, cut, plain, n_left = 0
        with nogil:
            for i in range(self.size):
                span = self.spans[i]
                plain = plain_clock(span)
                if plain >= 0:
                    days.spans[i], clocks.spans[i] = Span(span.start, span.size - 8), Span(span.start, 0)
                    seconds[i] = <double>plain
                    continue
                colon = <const char*>memchr(span.start, c':', span.size)
                cut = colon - span.start if colon != NULL else span.size
                while colon != NULL and cut and colon - span.start - cut < 2 and is_digit(span.start[cut - 1]):
                    cut -= 1
                days.spans[i], clocks.spans[i] = Span(span.start, cut), Span(span.start + cut, span.size - cut)
                seconds[i] = 0
                n_left += cut < span.size
        return days, clocks if n_left else None
