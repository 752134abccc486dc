"""The loops that train learners, compiled for AVX2 and FMA."""

include "solvers_baseline.pyx"
