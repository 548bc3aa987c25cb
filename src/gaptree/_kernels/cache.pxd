cdef extern from *:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #define gaptree_prefetch(address) __builtin_prefetch(address, 1)
    #else
    #define gaptree_prefetch(address) ((void)0)
    #endif
    """
    # A hint that this memory is about to be written. It never faults.
    void prefetch "gaptree_prefetch"(const void* address) noexcept nogil
