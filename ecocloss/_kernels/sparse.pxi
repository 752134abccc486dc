# Sparse rows and their products.

cimport cython
from libc.stdint cimport int32_t

import numpy as np


@cython.final
cdef class SparseRows:
    """A matrix in CSR form, whose indices are checked once, so that no loop has to. Its arrays must not change.

    ``rows @ vector`` and ``vector @ rows`` are as for an array. A row's columns may be in any order.
    """
    cdef readonly object indptr, indices, data
    cdef readonly tuple shape
    cdef Py_ssize_t n, p
    cdef const Py_ssize_t[::1] starts
    cdef const int32_t[::1] columns
    cdef const double[::1] cells
    __array_ufunc__ = None  # so that NumPy leaves `vector @ rows` to this class

    def __cinit__(self, indptr not None, indices not None, data not None, Py_ssize_t n_columns):
        cdef Py_ssize_t i
        cdef bint valid
        self.starts = self.indptr = indptr
        self.columns = self.indices = indices
        self.cells = self.data = data
        self.n = self.starts.shape[0] - 1
        self.p = n_columns
        self.shape = self.n, self.p
        valid = self.n >= 0 and 0 <= n_columns < 1 << 31 and self.starts[0] == 0
        valid = valid and self.starts[self.n] == self.columns.shape[0] == self.cells.shape[0]
        for i in range(self.n):
            valid &= self.starts[i] <= self.starts[i + 1]
        for i in range(self.columns.shape[0]):
            valid &= (0 <= self.columns[i]) & (self.columns[i] < n_columns)
        if not valid:
            raise ValueError("the indices of a sparse matrix point outside it")

    cdef inline double dot(self, Py_ssize_t i, const double* vector) noexcept nogil:
        cdef Py_ssize_t k = self.starts[i], end = self.starts[i + 1]
        cdef double even = 0, odd = 0  # two sums, so that one addition need not wait for the last
        while k + 1 < end:
            even += self.cells[k] * vector[self.columns[k]]
            odd += self.cells[k + 1] * vector[self.columns[k + 1]]
            k += 2
        if k < end:
            even += self.cells[k] * vector[self.columns[k]]
        return even + odd

    cdef inline void add_row(self, Py_ssize_t i, double factor, double* vector) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.starts[i], self.starts[i + 1]):
            vector[self.columns[k]] += factor * self.cells[k]

    def __matmul__(self, const double[::1] vector not None):
        cdef Py_ssize_t i
        check_length(vector.shape[0], self.p)
        result = np.zeros(self.n)
        cdef double[::1] out = result
        with nogil:
            for i in range(self.n if self.p else 0):
                out[i] = self.dot(i, &vector[0])
        return result

    def __rmatmul__(self, const double[::1] vector not None):
        cdef Py_ssize_t i
        check_length(vector.shape[0], self.n)
        result = np.zeros(self.p + 1)  # never empty, so that it has an address
        cdef double[::1] out = result
        with nogil:
            for i in range(self.n):
                if vector[i] != 0:
                    self.add_row(i, vector[i], &out[0])
        return result[:self.p]

    def add_product(self, SparseRows other not None, double[:, ::1] out not None):
        """out += self @ other."""
        cdef Py_ssize_t i, k
        check_length(other.n, self.p)
        check_length(out.shape[0], self.n)
        check_length(out.shape[1], max(other.p, 1))
        with nogil:
            for i in range(self.n):
                for k in range(self.starts[i], self.starts[i + 1]):
                    other.add_row(self.columns[k], self.cells[k], &out[i, 0])

    def transposed(self):
        cdef Py_ssize_t i, k, j
        indptr = np.zeros(self.p + 2, np.intp)
        indices = np.empty(self.cells.shape[0], np.int32)
        data = np.empty(self.cells.shape[0])
        cdef Py_ssize_t[::1] ends = indptr  # entry j + 1 moves from the start of column j to its end
        cdef int32_t[::1] rows = indices
        cdef double[::1] cells = data
        with nogil:
            for k in range(self.cells.shape[0]):
                ends[self.columns[k] + 2] += 1
            for j in range(self.p):
                ends[j + 2] += ends[j + 1]
            for i in range(self.n):
                for k in range(self.starts[i], self.starts[i + 1]):
                    j = self.columns[k] + 1
                    rows[ends[j]] = i
                    cells[ends[j]] = self.cells[k]
                    ends[j] += 1
        return SparseRows(indptr[:self.p + 1], indices, data, self.n)


cdef enum:
    LONGEST_RANKED = 512  # entries of a row, beyond which comparing every pair takes longer than a sort
    RANKED = 16  # entries whose ranks are counted side by side


def order_in_rows(const Py_ssize_t[::1] starts not None, const int32_t[::1] columns not None):
    """The order of a CSR matrix's entries that sorts each row, unless the row is long or repeats a column.

    An entry's place is the number of smaller ones, which can be counted without the branches that a sort mispredicts.
    """
    cdef Py_ssize_t i, k, piece, first, m, total
    cdef int32_t keys[LONGEST_RANKED]
    cdef int32_t ranks[LONGEST_RANKED]
    check(all_within(starts, 0, columns.shape[0] + 1), "the indices of a sparse matrix must not point outside it")
    result = np.arange(columns.shape[0], dtype=np.intp)
    cdef Py_ssize_t[::1] order = result
    with nogil:
        for k in range(LONGEST_RANKED):
            keys[k] = 0
        for i in range(starts.shape[0] - 1):
            first = starts[i]
            m = starts[i + 1] - first
            if m > LONGEST_RANKED:
                continue
            for k in range(m):
                keys[k] = columns[first + k]
            for piece in range(pieces(m, RANKED)):
                count_smaller(keys, m, keys + piece * RANKED, ranks + piece * RANKED)
            total = 0
            for k in range(m):
                total += ranks[k]
            if total == m * (m - 1) // 2:  # a repeat would make it less
                for k in range(m):
                    order[first + ranks[k]] = first + k
    return result


cdef inline void count_smaller(const int32_t* keys, Py_ssize_t m, const int32_t* own, int32_t* ranks) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef int32_t counts[RANKED]
    for k in range(RANKED):
        counts[k] = 0
    for j in range(m):
        for k in range(RANKED):
            counts[k] += keys[j] < own[k]
    for k in range(RANKED):
        ranks[k] = counts[k]


cdef int check_length(Py_ssize_t length, Py_ssize_t expected) except -1:
    if length != expected:
        raise ValueError(f"an array has {length} entries where {expected} are needed")
    return 0
