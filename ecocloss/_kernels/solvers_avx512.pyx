"""The loops that train learners, compiled for AVX-512."""

include "solvers_baseline.pyx"
