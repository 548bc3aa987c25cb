"""Which vector instructions this processor and its operating system support."""

cdef extern from *:
    """
    #if defined(_MSC_VER) && defined(_M_X64)
    #include <windows.h>
    #define gaptree_has_avx2() IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
    #define gaptree_has_avx512() IsProcessorFeaturePresent(PF_AVX512F_INSTRUCTIONS_AVAILABLE)
    #elif defined(__x86_64__)
    #define gaptree_has_avx2() __builtin_cpu_supports("avx2")
    #define gaptree_has_avx512() (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") \\
                                  && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
    #else
    #define gaptree_has_avx2() 0
    #define gaptree_has_avx512() 0
    #endif
    """
    bint gaptree_has_avx2()
    bint gaptree_has_avx512()


def supported():
    """Instruction sets that can run here, slowest first."""
    offered = {"baseline": True, "avx2": gaptree_has_avx2(), "avx512": gaptree_has_avx512()}
    return [name for name, present in offered.items() if present]
