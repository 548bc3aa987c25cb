# Arithmetic that compilers turn into vector code. Library calls would not vectorise, and differ by platform.
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport malloc
from libc.string cimport memset

cdef enum:
    LANES = 16  # replicates computed side by side, whatever the instruction set

ctypedef union Bits32:
    float real
    uint32_t bits

ctypedef union Bits64:
    double real
    uint64_t bits


cdef inline void* aligned(size_t size, void** block) noexcept nogil:
    """Memory that starts on a cache line. The caller frees `block`, which is NULL on failure."""
    block[0] = malloc(size + 64)
    return <char*>block[0] + (-<size_t>block[0] & 63)  # an integer cast to a pointer could alias any local array


cdef inline void* aligned_zeros(size_t size, void** block) noexcept nogil:
    cdef void* start = aligned(size, block)
    return memset(start, 0, size) if block[0] != NULL else NULL


cdef inline float log32(float x) noexcept nogil:
    """Natural logarithm of a positive normal float, to about 1e-7."""
    cdef Bits32 value
    value.real = x
    # Shift so that the mantissa lands in [sqrt(1/2), sqrt(2)), where the series is short.
    cdef uint32_t shifted = value.bits + <uint32_t>0x004AFB0D
    cdef float exponent = <float>(<int>(shifted >> 23) - 127)
    value.bits = (shifted & <uint32_t>0x007FFFFF) + <uint32_t>0x3F3504F3
    cdef float s = (value.real - <float>1) / (value.real + <float>1)
    cdef float z = s * s
    return exponent * <float>0.6931471805599453 + s * (
        <float>2 + z * (<float>(2.0 / 3) + z * (<float>(2.0 / 5) + z * <float>(2.0 / 7)))
    )


cdef inline double log64(double x) noexcept nogil:
    """Natural logarithm of a positive normal double, to about 1e-15."""
    cdef Bits64 value, exponent
    value.real = x
    cdef uint64_t shifted = value.bits + 0x00095F6200000000ULL
    # Planting the exponent in the mantissa of 2^52 converts it without an instruction that AVX2 lacks.
    exponent.bits = (shifted >> 52) | 0x4330000000000000ULL
    value.bits = (shifted & 0x000FFFFFFFFFFFFFULL) + 0x3FE6A09E00000000ULL
    cdef double s = (value.real - 1) / (value.real + 1)
    cdef double z = s * s
    cdef double series = 2.0 / 11 + z * (2.0 / 13 + z * (2.0 / 15 + z * (2.0 / 17)))
    series = 2 + z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9 + z * series))))
    return (exponent.real - (4503599627370496.0 + 1023)) * 0.6931471805599453 + s * series
