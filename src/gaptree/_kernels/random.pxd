# Random streams: SplitMix64 for hashing, seeding and shuffling, and xoshiro128+ in lanes for simulation.
from libc.stdint cimport uint32_t, uint64_t

from gaptree._kernels.lanes cimport LANES

ctypedef struct Streams:
    uint32_t a[LANES]
    uint32_t b[LANES]
    uint32_t c[LANES]
    uint32_t d[LANES]


cdef inline uint64_t mix(uint64_t x) noexcept nogil:
    """A bijective scramble. Household folds rest on it, so it must never change."""
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline uint64_t next_word(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    return mix(state[0])


cdef inline uint64_t stream_state(uint64_t seed, uint64_t stream) noexcept nogil:
    return mix(mix(seed + 1) + stream)


cdef inline uint32_t below(uint64_t* state, uint32_t bound) noexcept nogil:
    return <uint32_t>(((next_word(state) >> 32) * bound) >> 32)


cdef inline void seed_streams(Streams* streams, uint64_t seed, uint64_t block) noexcept nogil:
    cdef uint64_t word, state = stream_state(seed, block)
    cdef int lane
    for lane in range(LANES):
        word = next_word(&state)
        streams.a[lane], streams.b[lane] = <uint32_t>word, <uint32_t>(word >> 32)
        word = next_word(&state)
        streams.c[lane], streams.d[lane] = <uint32_t>word, <uint32_t>(word >> 32)


cdef inline uint32_t next_bits(Streams* streams, int lane) noexcept nogil:
    cdef uint32_t a = streams.a[lane], b = streams.b[lane]
    cdef uint32_t c = streams.c[lane] ^ a, d = streams.d[lane] ^ b
    cdef uint32_t result = a + streams.d[lane]
    streams.a[lane] = a ^ d
    streams.b[lane] = b ^ c
    streams.c[lane] = c ^ (b << 9)
    streams.d[lane] = (d << 11) | (d >> 21)
    return result


cdef inline float open_unit(uint32_t bits) noexcept nogil:
    """A uniform draw strictly between 0 and 1, from the top 23 bits."""
    return (<float><int>(bits >> 9) + <float>0.5) * <float>(1.0 / 8388608)
