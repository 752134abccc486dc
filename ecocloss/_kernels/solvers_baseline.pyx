"""The loops that train learners, for the instructions that every CPU of the platform has (SSSE3, NEON)."""

# The loops are specialised by passing constants to inline functions, so inlining must not be optional.
cdef extern from *:
    """
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    """

include "common.pxi"
include "tiles.pxi"
include "elementary.pxi"
include "kernel_values.pxi"
include "points.pxi"
include "cholesky.pxi"
include "smo.pxi"
include "newton.pxi"
include "lasso.pxi"
include "ascent.pxi"
include "planes.pxi"
