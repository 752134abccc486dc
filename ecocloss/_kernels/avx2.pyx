"""The vector loops, compiled for AVX2 and FMA."""

include "baseline.pyx"
