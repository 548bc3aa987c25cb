# The plainest spellings of integers, decimals, days and times. Python reads every other, once for each distinct text.
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp

from gaptree._kernels.text cimport Span


cdef inline bint is_digit(char c) noexcept nogil:
    return <uint8_t>(c - c'0') < 10


cdef inline uint64_t four_bytes(const char* text) noexcept nogil:
    cdef const uint8_t* at = <const uint8_t*>text
    return at[0] | <uint64_t>at[1] << 8 | <uint64_t>at[2] << 16 | <uint64_t>at[3] << 24


cdef inline bint read_few_digits(Span span, int64_t* out) noexcept nogil:
    """One to eight digits, all at once: the end of a loop over them could not be predicted."""
    cdef const uint8_t* at = <const uint8_t*>span.start
    cdef int64_t last = span.size - 1
    cdef uint64_t word
    if span.size > 4:
        word = four_bytes(span.start) | four_bytes(span.start + last - 3) << 8 * (last - 3)
    else:
        word = at[0] | <uint64_t>at[last >> 1] << 8 * (last >> 1) | <uint64_t>at[last] << 8 * last
        word |= <uint64_t>at[span.size >> 1] << 8 * (span.size >> 1)
    word = (word ^ 0x3030303030303030ULL) << 8 * (7 - last)
    if (word | (word + 0x0606060606060606ULL)) & 0xF0F0F0F0F0F0F0F0ULL:
        return False
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFULL
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFULL
    out[0] = <int64_t>((word * 10000 + (word >> 32)) & 0xFFFFFFFFULL)
    return True


cdef inline bint read_integer(Span span, int64_t* out) noexcept nogil:
    """Whether this is an integer as a program prints it: 123, -5 or 123.0, but not 0123."""
    cdef bint negative = span.start[0] == c'-'
    cdef int64_t i = negative, digits
    cdef uint64_t value = 0
    if span.size <= 8 and ((span.start[0] != c'0') | (span.size == 1)) and read_few_digits(span, out):
        return True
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


cdef inline int read_decimal(Span span, char mark, double* out) noexcept nogil:
    """The digits in a number such as -12.5, or 0 for any other text. `out` is exact for up to 15 digits."""
    cdef bint negative = span.start[0] == c'-', marked = False
    cdef int64_t i
    cdef uint64_t value = 0
    cdef double scale = 1
    if span.size > 40:
        return 0
    for i in range(negative, span.size):
        if is_digit(span.start[i]):
            value = value * 10 + <uint64_t>(span.start[i] - c'0')
            scale *= 10 if marked else 1
        elif marked or not mark or span.start[i] != mark:
            return 0
        else:
            marked = True
    out[0] = <double>value / (-scale if negative else scale)
    return <int>span.size - negative - marked


cdef inline int two_digits(const char* at, uint32_t bound) noexcept nogil:
    """Far below zero unless they are digits, and below `bound`, which is at most 100."""
    cdef uint32_t units = <uint8_t>(at[1] - c'0'), value = 10 * <uint8_t>(at[0] - c'0') + units
    return <int>value if units < 10 and value < bound else -100000


cdef inline bint read_day(Span span, double* out) noexcept nogil:
    """YYYY-MM-DD from 1901 to 2099, perhaps with the space or T before a clock, as seconds from 1970."""
    cdef const char* at = span.start
    if not (span.size == 10 or (span.size == 11 and at[10] in b" T")) or at[4] != c'-' or at[7] != c'-':
        return False
    cdef int year = 100 * two_digits(at, 100) + two_digits(at + 2, 100)
    cdef int month = two_digits(at + 5, 13), day = two_digits(at + 8, 32)
    if not (1900 < year < 2100 and month > 0 and day > 0):  # in these years, every fourth is a leap year
        return False
    # Years that start in March end with the leap day.
    cdef uint32_t years = year - (month < 3), months = month - 3 + 12 * (month < 3)
    out[0] = 86400.0 * (<int>(1461 * years // 4 + (979 * months + 15) // 32) + day - 719484)
    return day <= 30 + ((month + (month >> 3)) & 1) - (month == 2) * (1 + (year % 4 != 0))


cdef inline bint read_clock(const char* at, const char* end, double* out) noexcept nogil:
    """HH:MM, with any of :SS, a fraction, and Z, UTC or an offset, as seconds from midnight in UTC."""
    if end - at < 5 or at[2] != c':':
        return False
    cdef int whole = 3600 * two_digits(at, 24) + 60 * two_digits(at + 3, 60), micro = 0, unit = 100000, offset = 0
    at += 5
    if end - at >= 3 and at[0] == c':':
        whole += two_digits(at + 1, 60)
        at += 3
        if end - at >= 2 and at[0] == c'.' and is_digit(at[1]):
            at += 1
            while at < end and is_digit(at[0]):
                micro, unit, at = micro + unit * (at[0] - c'0'), unit // 10, at + 1
    at += at < end and at[0] == c' '
    if at < end and at[0] in b"+-" and (end - at == 3 or end - at == 5 or (end - at == 6 and at[3] == c':')):
        offset = 3600 * two_digits(at + 1, 24) + (60 * two_digits(end - 2, 60) if end - at > 3 else 0)
    elif not (at == end or (end - at == 1 and at[0] == c'Z') or (end - at == 3 and memcmp(at, b"UTC", 3) == 0)):
        return False
    out[0] = whole + (micro / 1e6 if micro else 0) + (offset if offset and at[0] == c'-' else -offset)
    return whole >= 0 and offset >= 0
