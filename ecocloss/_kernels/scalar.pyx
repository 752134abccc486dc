"""The loops that gain nothing from vector instructions, and the question of which ones the CPU has."""

from libc.stdint cimport uint64_t

cdef extern from *:
    """
    #ifdef __x86_64__
    #define HAS_BASELINE __builtin_cpu_supports("ssse3")
    #define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #define HAS_AVX512 (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") \\
        && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
    #else
    #define HAS_BASELINE 1
    #define HAS_AVX2 0
    #define HAS_AVX512 0
    #endif
    """
    bint HAS_BASELINE, HAS_AVX2, HAS_AVX512


CODES = {
    "NO_CLASS": NO_CLASS, "UNDECIDED": UNDECIDED, "RETRY": RETRY, "MET_NAN": MET_NAN, "MET_INFINITY": MET_INFINITY,
    "MET_OUTSIDE_UNIT": MET_OUTSIDE_UNIT, "MET_NO_ANSWER": MET_NO_ANSWER, "PANEL": PANEL,
}


def supported_builds():
    """The builds that this CPU can run, fastest last."""
    if not HAS_BASELINE:
        return []
    if not HAS_AVX2:
        return ["baseline"]
    return ["baseline", "avx2", "avx512"] if HAS_AVX512 else ["baseline", "avx2"]


cdef inline Py_ssize_t spread(uint64_t key) noexcept nogil:
    """A 31-bit hash, by multiplying with 2^64 over the golden ratio."""
    return ((key ^ key >> 29) * 0x9E3779B97F4A7C15ULL) >> 33


include "common.pxi"
include "plan.pxi"
include "factorize.pxi"
include "levels.pxi"
include "tally.pxi"
include "sparse.pxi"
