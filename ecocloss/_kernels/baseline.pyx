"""The vector loops, for the instructions that every CPU of the platform has (SSE2, NEON)."""

include "common.pxi"
include "tiles.pxi"
include "elementary.pxi"
include "decode.pxi"
include "rank.pxi"
include "density.pxi"
