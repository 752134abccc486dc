"""The vector loops, for the instructions that every CPU of the platform has (SSSE3, NEON)."""

# The loops are specialised by passing constants to inline functions, so inlining must not be optional.
cdef extern from *:
    """
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    """

include "common.pxi"
include "tiles.pxi"
include "narrow.pxi"
include "matrix.pxi"
include "elementary.pxi"
include "decode.pxi"
include "rank.pxi"
include "proper.pxi"
include "screen.pxi"
include "scan.pxi"
include "code.pxi"
include "density.pxi"
include "linear.pxi"
include "picks.pxi"
include "sigmoid.pxi"
include "kernel_values.pxi"
include "expansion.pxi"
include "votes.pxi"
include "coupling.pxi"
