# Sparse rows: their products, and the linear SVM's dual by coordinate ascent. linear/ascent.py drives that.

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t

import numpy as np

cdef extern from *:
    void fetch "__builtin_prefetch"(const void* address) noexcept nogil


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

    def take(self, const Py_ssize_t[::1] rows not None):
        """Some rows, with only the columns that they have cells in; and the numbers of those columns."""
        cdef Py_ssize_t i, k, size = 0, n_used = 0
        cdef int32_t column
        for i in range(rows.shape[0]):
            if not 0 <= rows[i] < self.n:
                raise ValueError(f"row {rows[i]} is not among the {self.n}")
            size += self.starts[rows[i] + 1] - self.starts[rows[i]]
        indptr = np.zeros(rows.shape[0] + 1, np.intp)
        indices = np.empty(size, np.int32)
        data = np.empty(size)
        used = np.empty(min(size, self.p), np.int32)
        cdef Py_ssize_t[::1] starts = indptr
        cdef int32_t[::1] columns = indices, old = used, new = np.zeros(self.p, np.int32)  # `new` counts from 1
        cdef double[::1] cells = data
        with nogil:
            size = 0
            for i in range(rows.shape[0]):
                for k in range(self.starts[rows[i]], self.starts[rows[i] + 1]):
                    column = self.columns[k]
                    if new[column] == 0:
                        old[n_used] = column
                        n_used += 1
                        new[column] = n_used
                    columns[size] = new[column] - 1
                    cells[size] = self.cells[k]
                    size += 1
                starts[i + 1] = size
        return SparseRows(indptr, indices, data, n_used), used[:n_used]


cdef int check_length(Py_ssize_t length, Py_ssize_t expected) except -1:
    if length != expected:
        raise ValueError(f"an array has {length} entries where {expected} are needed")
    return 0


@cython.final
cdef class Ascent:
    """Dual coordinate ascent (Hsieh and others 2008), with shuffling and shrinking.

    The weights are ``anchor + sum_i alpha_i sign_i x_i``. Most columns have no anchor. The `anchored` ones have been
    shrunk, and after each pass their anchors move to `pull` times their weights, which is a proximal step. The bias
    is such a column, of constant square `bias_square`, and with a pull of 1, since it has no penalty.
    """
    cdef SparseRows X
    cdef const double[::1] signs, pull
    cdef const Py_ssize_t[::1] anchored
    cdef double[::1] multipliers, w, anchor, squares
    cdef Py_ssize_t[::1] order
    cdef double bias_square
    cdef double imbalance  # sum_i alpha_i sign_i
    cdef public double bias
    cdef uint64_t random
    cdef readonly object alpha, weights

    def __cinit__(
        self, SparseRows X not None, const double[::1] signs not None, const Py_ssize_t[::1] anchored not None,
        const double[::1] pull not None, double bias_square
    ):
        cdef Py_ssize_t i, k
        check_length(signs.shape[0], X.n)
        check_length(pull.shape[0], anchored.shape[0])
        for k in range(anchored.shape[0]):
            if not 0 <= anchored[k] < X.p:
                raise ValueError(f"column {anchored[k]} is not among the {X.p}")
        self.X = X
        self.signs = signs
        self.anchored = anchored
        self.pull = pull
        self.bias_square = bias_square
        self.multipliers = self.alpha = np.zeros(X.n)
        self.w = np.zeros(X.p + 1)
        self.weights = self.w.base[:X.p]
        self.anchor = np.zeros(anchored.shape[0])
        self.order = np.arange(X.n, dtype=np.intp)
        self.squares = np.full(X.n, bias_square)
        for i in range(X.n):
            for k in range(X.starts[i], X.starts[i + 1]):
                self.squares[i] += X.cells[k] * X.cells[k]

    cdef inline void shuffle(self, Py_ssize_t count) noexcept nogil:
        """By Knuth's linear congruential generator, from a fixed seed."""
        cdef Py_ssize_t i, j
        for i in range(count - 1, 0, -1):
            self.random = self.random * 6364136223846793005ULL + 1442695040888963407ULL
            j = ((self.random >> 32) * <uint64_t>(i + 1)) >> 32
            self.order[i], self.order[j] = self.order[j], self.order[i]

    cdef inline void fetch_ahead(self, Py_ssize_t place, const double* c) noexcept nogil:
        """Shuffled rows are each a wait for memory. A row's start must have arrived before its cells are asked for."""
        cdef Py_ssize_t k, far = self.order[place + 8], near = self.order[place + 4]
        fetch(&self.X.starts[far])
        fetch(&self.signs[far])
        fetch(&self.multipliers[far])
        fetch(&self.squares[far])
        fetch(c + far)
        for k in range(self.X.starts[near], self.X.starts[near + 1], 8):
            fetch(&self.X.cells[k])
            fetch(&self.X.columns[k])

    cdef inline double move_anchors(self) noexcept nogil:
        """Returns about the most by which that changes a typical score."""
        cdef Py_ssize_t k
        cdef double change, most = fabs(self.bias_square * self.imbalance)
        self.bias += self.bias_square * self.imbalance
        for k in range(self.anchored.shape[0]):
            change = self.pull[k] * self.w[self.anchored[k]] - self.anchor[k]
            self.anchor[k] += change
            self.w[self.anchored[k]] += change
            most = max(most, fabs(change) * sqrt(self.bias_square))
        return most

    def run(self, const double[::1] c not None, double tolerance, double work):
        """Go on until no margin is further than the tolerance from its place, or for about `work` operations.

        `c` bounds the multipliers, and may grow between calls. Returns the work done, and whether it got there.
        """
        cdef SparseRows X = self.X
        cdef Py_ssize_t i, place, kept, active = X.n
        cdef double shortfall, alpha, worst, change, moved, done = 0
        cdef double safe = INFINITY  # a row at a bound, with this much margin to spare, is left out until the end
        cdef double leeway = INFINITY  # how much further the anchors may move before those rows come back
        cdef bint finished = False
        check_length(c.shape[0], X.n)
        with nogil:
            while done < work and not finished:
                self.shuffle(active)
                worst = 0
                kept = 0
                for place in range(active):
                    if place + 8 < active:
                        self.fetch_ahead(place, &c[0])
                    i = self.order[place]
                    shortfall = 1 - self.signs[i] * (X.dot(i, &self.w[0]) + self.bias)
                    alpha = self.multipliers[i]
                    done += X.starts[i + 1] - X.starts[i] + 8
                    if (alpha <= 0 and shortfall <= 0) or (alpha >= c[i] and shortfall >= 0):
                        if fabs(shortfall) > safe:
                            continue
                    else:
                        worst = max(worst, fabs(shortfall))
                        self.multipliers[i] = min(max(alpha + shortfall / self.squares[i], 0), c[i])
                        change = (self.multipliers[i] - alpha) * self.signs[i]
                        X.add_row(i, change, &self.w[0])
                        self.bias += self.bias_square * change
                        self.imbalance += change
                    self.order[place] = self.order[kept]
                    self.order[kept] = i
                    kept += 1
                active = kept
                moved = self.move_anchors()
                done += self.anchored.shape[0] + 8
                # The rows left out cannot resist the anchors, which would run away if those never came back.
                leeway = min(leeway, 6 * safe) - moved
                safe = max(worst, moved)
                if leeway < 0 or not safe > tolerance:
                    finished = active == X.n and not safe > tolerance
                    active = X.n
                    safe = leeway = INFINITY
        return done, finished
