# Per-class sums, from which any weighted loss follows under any prior.
#
# A class's row is (scale, weight, total, unassigned): the sums of w, of w * term, and of w over the rows
# that no class claimed, each times `scale`. That is a power of two that keeps the class's largest weight
# near 1, so weights may be of any size. A new tally has scale 2^1000 and zero sums.

from libc.math cimport INFINITY, frexp, ldexp

cdef enum:
    SCALE, WEIGHT, TOTAL, UNASSIGNED


cdef void rescale(double* sums, double scale) noexcept nogil:
    cdef int i
    for i in range(WEIGHT, UNASSIGNED + 1):
        if -INFINITY < sums[i] < INFINITY:
            sums[i] *= scale / sums[SCALE]
    sums[SCALE] = scale


cdef void make_room(double* sums, double weight) noexcept nogil:
    cdef int exponent
    frexp(weight, &exponent)
    rescale(sums, ldexp(1, -exponent))


def tally(
    double[:, ::1] sums not None, const Py_ssize_t[::1] truth not None, const double[::1] weights,
    const double[::1] terms, const Py_ssize_t[::1] chosen, const double[:, ::1] cost,
):
    """Add rows whose term is `terms`, or else the cost of `chosen`. None is unit weights and unit costs.

    Returns False if a weight is negative, NaN or infinite.
    """
    cdef bint weighted = weights is not None, given = terms is not None, costed = cost is not None
    cdef bint valid = True
    cdef Py_ssize_t i, k
    cdef double weight = 1, scaled
    cdef double* row
    with nogil:
        for i in range(truth.shape[0]):
            k = truth[i]
            if weighted:
                weight = weights[i]
                if not 0 < weight < INFINITY:
                    valid &= weight == 0
                    continue
            if k == NO_CLASS:
                continue
            row = &sums[k, 0]
            scaled = weight * row[SCALE]
            if scaled > 1:
                make_room(row, weight)
                scaled = weight * row[SCALE]
            row[WEIGHT] += scaled
            if given:
                row[TOTAL] += scaled * terms[i] if scaled > 0 or terms[i] - terms[i] == 0 else terms[i]
            elif chosen[i] < 0:
                row[UNASSIGNED] += scaled
            elif costed:
                row[TOTAL] += scaled * cost[k, chosen[i]]
            else:
                row[TOTAL] += scaled * <double>(chosen[i] != k)
    return valid


def merge_tallies(double[:, ::1] sums not None, const double[:, ::1] other not None):
    """Add `other` to `sums`."""
    cdef Py_ssize_t k, i
    cdef double row[4]
    for k in range(sums.shape[0]):
        for i in range(4):
            row[i] = other[k, i]
        rescale(&sums[k, 0], min(sums[k, SCALE], row[SCALE]))
        rescale(row, sums[k, SCALE])
        for i in range(WEIGHT, UNASSIGNED + 1):
            sums[k, i] += row[i]
