# Sort a stream of random columns into coding matrices, for drawn.py.

from libc.stdint cimport uint64_t

import numpy as np


cdef inline int leading_sign(const signed char* column, Py_ssize_t K) noexcept nogil:
    """The sign of the first entry that has one, or 0 unless the column has both signs."""
    cdef Py_ssize_t k
    cdef int leading = 0, plus = 0, minus = 0
    for k in range(K):
        leading += (leading == 0) * column[k]
        plus |= column[k] > 0
        minus |= column[k] < 0
    return leading * (plus & minus)


cdef inline bint equal_or_opposite(const signed char* a, const signed char* b, Py_ssize_t K) noexcept nogil:
    cdef Py_ssize_t k
    cdef int differences = 0, sums = 0
    for k in range(K):
        differences |= a[k] - b[k]
        sums |= a[k] + b[k]
    return (differences == 0) | (sums == 0)


def distinct_columns(const signed char[:, ::1] stream not None, Py_ssize_t B):
    """Make draws of B two-sided columns, none equal or opposite to another, from the (n, K) columns of `stream`.

    A draw takes rounds of B columns until it has enough. A column that comes again keeps its first place, and takes
    its last sign. Returns the (draws, B) numbers of the columns chosen, and where the unfinished draw begins.
    """
    check(1 <= B <= stream.shape[0] and stream.shape[1] >= 1, "the stream must hold at least one round of B columns")
    cdef Py_ssize_t K = stream.shape[1], size = 8, draws = 0, count = 0, begin = 0, i, k, place
    cdef uint64_t key
    cdef int sign
    while size < 8 * B:
        size *= 2
    cdef Py_ssize_t[::1] table = np.full(size, -1, np.intp)  # places in `held`, by hash
    cdef Py_ssize_t[::1] held = np.empty(2 * B, np.intp)
    chosen = np.empty((stream.shape[0] // B, B), np.intp)
    cdef Py_ssize_t[:, ::1] out = chosen
    for i in range(stream.shape[0]):
        sign = leading_sign(&stream[i, 0], K)
        if sign:
            key = 0
            for k in range(K):
                key = 3 * key + <uint64_t>(sign * stream[i, k])
            place = spread(key) & (size - 1)
            while table[place] >= 0 and not equal_or_opposite(&stream[i, 0], &stream[held[table[place]], 0], K):
                place = (place + 1) & (size - 1)
            if table[place] < 0:
                table[place] = count
                count += 1
            held[table[place]] = i
        if count >= B and (i + 1) % B == 0:
            out[draws, :] = held[:B]
            table[:] = -1
            draws += 1
            count = 0
            begin = i + 1
    return chosen[:draws], begin
