# What the solvers work with: memory, dense or sparse rows, and their columns' moments.
#
# A call takes many learners at once. Their rows lie end to end, and learner j has those from starts[j] to
# starts[j + 1]. Work is counted in units of about a nanosecond.

from libc.math cimport INFINITY, NAN, exp, fabs, frexp, ldexp, log, log1p, rint, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

import numpy as np

cdef str ENTRY_FOR_EACH_ROW = "each array must have an entry for every row"

cdef enum:
    MAX_BLOCKS = 64  # of memory in use at once; the deepest solver holds about 45
    LARGE = 1 << 21  # numbers in a block, 16 MB; the C library reuses smaller ones without asking the system


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return pieces(count, LANES) * LANES


@cython.final
cdef class Workspace:
    """The memory of one call, and the function that it calls now and then, which may raise in order to stop it.

    Blocks are taken as from a stack, and given back by lowering `used`. The next learner then reuses them.
    """
    cdef void* blocks[MAX_BLOCKS]
    cdef Py_ssize_t sizes[MAX_BLOCKS]
    cdef int used
    cdef dict arrays  # which own the large blocks
    cdef object listen
    cdef double work, between_listens

    def __cinit__(self, listen not None, double between_listens=5e7):
        check(between_listens > 0, "the work between two calls must be positive")
        self.arrays = {}
        self.listen = listen
        self.between_listens = between_listens

    def __dealloc__(self):
        cdef int i
        for i in range(MAX_BLOCKS):
            if self.sizes[i] < LARGE:
                free(self.blocks[i])

    cdef void* large_block(self, int i, Py_ssize_t count) except NULL with gil:
        """NumPy asks the system for huge pages, which are quicker both to get and to read."""
        self.arrays[i] = None
        cdef double[::1] block = np.empty(count + CACHE_LINE // 8)
        self.arrays[i] = block
        return &block[0]

    cdef double* take(self, Py_ssize_t count) except NULL nogil:
        """Room for that many numbers, in whole aligned vectors."""
        cdef int i = self.used
        require(i < MAX_BLOCKS)
        count = padded(count + 1)
        if count > self.sizes[i]:
            if self.sizes[i] < LARGE:
                free(self.blocks[i])
            self.blocks[i] = NULL
            self.sizes[i] = 0
            self.blocks[i] = malloc(count * 8 + CACHE_LINE) if count < LARGE else self.large_block(i, count)
            if not self.blocks[i]:
                with gil:
                    raise MemoryError
            self.sizes[i] = count
        self.used += 1
        return <double*>((<uintptr_t>self.blocks[i] | (CACHE_LINE - 1)) + 1)

    cdef double* zeros(self, Py_ssize_t count) except NULL nogil:
        return <double*>memset(self.take(count), 0, padded(count) * sizeof(double))

    cdef inline int spend(self, double work) except -1 nogil:
        self.work += work
        if self.work > self.between_listens:
            self.work = 0
            with gil:
                self.listen()
        return 0


# Vectors of numbers, which are aligned, and padded with zeros.

cdef inline double inner(const double* a, const double* b, Py_ssize_t count) noexcept nogil:
    cdef const vec* x = <const vec*>a
    cdef const vec* y = <const vec*>b
    cdef vec even = splat(0), odd = splat(0)  # two sums, so that one addition need not wait for the last
    cdef Py_ssize_t v = 0, end = <size_t>(count + LANES - 1) // LANES
    while v + 1 < end:
        even = muladd(x[v], y[v], even)
        odd = muladd(x[v + 1], y[v + 1], odd)
        v += 2
    if v < end:
        even = muladd(x[v], y[v], even)
    return sum_of(even + odd)


cdef inline void add_multiple(double* to, double factor, const double* x, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(pieces(count, LANES)):
        (<vec*>to)[v] = muladd((<const vec*>x)[v], splat(factor), (<vec*>to)[v])


cdef inline void clear(double* x, Py_ssize_t count) noexcept nogil:
    memset(x, 0, padded(count) * sizeof(double))


cdef double largest_size(const double* x, Py_ssize_t count) noexcept nogil:
    cdef vec sizes = splat(0)
    cdef double largest = 0
    cdef Py_ssize_t v
    for v in range(pieces(count, LANES)):
        sizes = larger(magnitude((<const vec*>x)[v]), sizes)
    for v in range(LANES):
        largest = max(largest, (<double*>&sizes)[v])
    return largest


cdef inline double power_of_two_above(double size) noexcept nogil:
    """A unit in which no square overflows or vanishes, and whose reciprocal is exact."""
    cdef int exponent = 0
    frexp(size, &exponent)
    return ldexp(1, min(max(exponent, -1022), 1022))


cdef double weighted_middle(
    Workspace space, const double* values, const double* weights, Py_ssize_t n, double target, double slack
) except? -1 nogil:
    """The value at which the weights, summed in order of value, reach the target.

    If they come within the slack of it, it is halfway from there to the next value. This is Hoare's selection.
    """
    cdef double* x = <double*>memcpy(space.take(n), values, n * sizeof(double))
    cdef double* w = <double*>memcpy(space.take(n), weights, n * sizeof(double))
    cdef double pivot = 0, under, level, value, following = INFINITY
    cdef Py_ssize_t i, kept
    cdef uint64_t random = 0
    cdef bint go_down
    space.used -= 2
    while n:
        pivot = x[random_below(&random, n)]
        under = level = 0
        for i in range(n):
            under += w[i] * (x[i] < pivot)
            level += w[i] * (x[i] == pivot)
        go_down = under >= target - slack and under > 0
        if go_down:
            following = pivot
        elif under + level >= target + slack:
            return pivot
        elif under + level >= target - slack:
            for i in range(n):
                following = min(following, x[i] if x[i] > pivot else INFINITY)
            return (pivot + following) / 2 if following < INFINITY else pivot
        else:
            target -= under + level
        kept = 0
        for i in range(n):
            value = x[kept] = x[i]
            w[kept] = w[i]
            kept += value < pivot if go_down else value > pivot
        n = kept
    return pivot


cdef inline Py_ssize_t random_below(uint64_t* state, Py_ssize_t end) noexcept nogil:
    """By Knuth's linear congruential generator. The seeds are fixed, so a fit is the same on every run."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return ((state[0] >> 32) * <uint64_t>end) >> 32


cdef inline void shuffle(uint64_t* random, int32_t* order, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(count - 1, 0, -1):
        j = random_below(random, i + 1)
        order[i], order[j] = order[j], order[i]


cdef struct Rows:
    Py_ssize_t n, p
    double* cells
    Py_ssize_t stride  # between dense rows
    Py_ssize_t* starts  # of sparse rows; NULL if they are dense
    int32_t* columns
    const Py_ssize_t* order  # the numbers of the rows that are meant, or NULL for all


cdef inline Py_ssize_t row_number(const Rows* X, Py_ssize_t i) noexcept nogil:
    return X.order[i] if X.order else i


cdef inline double* dense_row(const Rows* X, Py_ssize_t i) noexcept nogil:
    return X.cells + row_number(X, i) * X.stride


cdef inline void prefetch_row(const Rows* X, Py_ssize_t i) noexcept nogil:
    """A dense row some way after row i. Those of one class lie scattered, so the CPU does not foresee them."""
    cdef const char* later = <const char*>dense_row(X, min(i + 16, X.n - 1))
    cdef Py_ssize_t line
    for line in range(min(X.p // 8 + 2, 16)):  # the CPU follows a longer one by itself
        prefetch(later, line * CACHE_LINE)


cdef inline Rows some_rows(const Rows* X, const Py_ssize_t* order, Py_ssize_t n) noexcept nogil:
    return Rows(n, X.p, X.cells, X.stride, X.starts, X.columns, order)


cdef int new_dense(Workspace space, Rows* X, Py_ssize_t n, Py_ssize_t p) except -1 nogil:
    """Each row is aligned, and its padding is 0."""
    X[0] = Rows(n, p, space.take(n * padded(p)), padded(p), NULL, NULL, NULL)
    cdef Py_ssize_t i
    for i in range(n if p else 0):
        store(X.cells + (i + 1) * X.stride - LANES, splat(0))
    return 0


cdef int new_sparse(Workspace space, Rows* X, Py_ssize_t n, Py_ssize_t p, Py_ssize_t size) except -1 nogil:
    X[0] = Rows(n, p, space.take(size), 0, NULL, NULL, NULL)
    X.starts = <Py_ssize_t*>space.zeros(n + 2)
    X.columns = <int32_t*>space.take(size // 2 + 1)
    return 0


# The products, which are for the solvers' own copies: those have aligned rows, and no `order`.

cdef enum:  # what is made of each cell
    AS_IT_IS, SQUARED, ITS_SIZE


cdef inline double row_work(const Rows* X) noexcept nogil:
    """Of one product with a typical row."""
    return 4 + (<double>X.starts[X.n] / X.n if X.starts else X.stride / 5.0)


cdef inline double row_times(const Rows* X, Py_ssize_t i, const double* vector) noexcept nogil:
    if not X.starts:
        return inner(X.cells + i * X.stride, vector, X.stride)
    cdef Py_ssize_t k = X.starts[i], end = X.starts[i + 1]
    cdef double even = 0, odd = 0
    while k + 1 < end:
        even += X.cells[k] * vector[X.columns[k]]
        odd += X.cells[k + 1] * vector[X.columns[k + 1]]
        k += 2
    if k < end:
        even += X.cells[k] * vector[X.columns[k]]
    return even + odd


cdef inline void add_row(const Rows* X, Py_ssize_t i, int form, double factor, double* to) noexcept nogil:
    cdef const double* cells = X.cells
    cdef const int32_t* columns = X.columns
    cdef const vec* row = <const vec*>(cells + i * X.stride)
    cdef Py_ssize_t k
    cdef double cell
    cdef vec x
    if X.starts:
        for k in range(X.starts[i], X.starts[i + 1]):
            cell = cells[k]
            to[columns[k]] += factor * (cell * cell if form == SQUARED else fabs(cell) if form == ITS_SIZE else cell)
        return
    for k in range(<size_t>X.stride // LANES):
        x = row[k] * row[k] if form == SQUARED else magnitude(row[k]) if form == ITS_SIZE else row[k]
        (<vec*>to)[k] = muladd(x, splat(factor), (<vec*>to)[k])


cdef inline void add_dense_bent_rows(
    const char* cells, bint single, Py_ssize_t stride, const int32_t* rows, const double* weights, Py_ssize_t count,
    const vec* vector, double* products, vec* to
) noexcept nogil:
    """Each row is read while the one before it is added, so that memory is never idle."""
    cdef Py_ssize_t k, v, step = LANES * (4 if single else 8), end = <size_t>stride // LANES
    cdef const char* row = cells + rows[0] * end * step
    cdef const char* following
    cdef vec even, odd, factor = splat(0)
    for k in range(count + 1):
        following = cells + rows[min(k, count - 1)] * end * step
        even = odd = splat(0)
        for v in range(end):
            prefetch_soon(following + v * step, 2048)
            even, odd = odd, muladd(load(following + v * step, single), vector[v], even)
            to[v] = muladd(load(row + v * step, single), factor, to[v])
        if k < count:
            products[k] = sum_of(even + odd)
            factor = splat(weights[k] * products[k])
        row = following


cdef void add_bent_rows(
    const Rows* X, const float* singles, const int32_t* rows, const double* weights, Py_ssize_t count,
    const double* vector, double* products, double* to
) noexcept nogil:
    """Add weight (x . vector) x for some rows x, and keep each x . vector. `singles` may stand in for dense cells."""
    cdef Py_ssize_t k
    if X.starts or not count:
        for k in range(count):
            products[k] = row_times(X, rows[k], vector)
            add_row(X, rows[k], AS_IT_IS, weights[k] * products[k], to)
    elif singles:
        add_dense_bent_rows(<char*>singles, True, X.stride, rows, weights, count, <vec*>vector, products, <vec*>to)
    else:
        add_dense_bent_rows(<char*>X.cells, False, X.stride, rows, weights, count, <vec*>vector, products, <vec*>to)


cdef inline double weighted_sum(const Rows* X, Py_ssize_t j, int form, const double* weights) noexcept nogil:
    """Of a row's squares, or of its sizes."""
    cdef const vec* row = <const vec*>(X.cells + j * X.stride)
    cdef vec sums = splat(0)
    cdef double total = 0
    cdef Py_ssize_t k
    if X.starts:
        for k in range(X.starts[j], X.starts[j + 1]):
            total += weights[X.columns[k]] * (X.cells[k] * X.cells[k] if form == SQUARED else fabs(X.cells[k]))
        return total
    for k in range(X.stride // LANES):
        sums = muladd(row[k] * row[k] if form == SQUARED else magnitude(row[k]), (<const vec*>weights)[k], sums)
    return sum_of(sums)


cdef inline void add_weighted_row(
    const Rows* X, Py_ssize_t j, double factor, const double* weights, double* to
) noexcept nogil:
    cdef const vec* row = <const vec*>(X.cells + j * X.stride)
    cdef Py_ssize_t k
    if X.starts:
        for k in range(X.starts[j], X.starts[j + 1]):
            to[X.columns[k]] += factor * X.cells[k] * weights[X.columns[k]]
        return
    for k in range(X.stride // LANES):
        (<vec*>to)[k] = muladd(row[k] * splat(factor), (<const vec*>weights)[k], (<vec*>to)[k])


cdef Py_ssize_t count_cells(const Rows* X) noexcept nogil:
    cdef Py_ssize_t i, size = 0
    for i in range(X.n):
        size += X.starts[X.order[i] + 1] - X.starts[X.order[i]]
    return size


cdef int keep_own_columns(Workspace space, Rows* source, int32_t* numbers, int32_t** used) except -1 nogil:
    """Copy sparse rows with only the columns that they have cells in, and a last cell of 0 in a column after those.

    `used` gets the places of those columns. `numbers` is room for each column's new one, and is left at 0.
    """
    cdef Py_ssize_t i, k, p = 0, end = 0, size = count_cells(source)
    cdef Rows X
    new_sparse(space, &X, source.n, 0, size + source.n)
    cdef int32_t column
    cdef int32_t* places = <int32_t*>space.take(min(size, source.p) // 2 + 1)
    for i in range(X.n):
        for k in range(source.starts[source.order[i]], source.starts[source.order[i] + 1]):
            column = source.columns[k]
            if numbers[column] == 0:
                places[p] = column
                p += 1
                numbers[column] = p
            X.columns[end] = numbers[column] - 1
            X.cells[end] = source.cells[k]
            end += 1
        X.cells[end] = 0
        end += 1
        X.starts[i + 1] = end
    for k in range(p):
        numbers[places[k]] = 0
    for i in range(X.n):
        X.columns[X.starts[i + 1] - 1] = p
    used[0] = places
    X.p = p + 1
    source[0] = X
    return 0


cdef int make_dense(Workspace space, Rows* X) except -1 nogil:
    cdef Rows dense
    cdef Py_ssize_t i
    new_dense(space, &dense, X.n, X.p)
    clear(dense.cells, X.n * dense.stride)
    for i in range(X.n):
        add_row(X, i, AS_IT_IS, 1, dense_row(&dense, i))
    X[0] = dense
    return 0


@cython.final
cdef class Points:
    """A C-ordered array, or the arrays of a CSR matrix, checked once. They must not change afterwards."""
    cdef Rows X
    cdef object arrays
    cdef readonly object matrix
    cdef readonly tuple shape
    cdef readonly Py_ssize_t n_cells

    def __cinit__(self, matrix not None):
        cdef const double[:, ::1] dense
        cdef const Py_ssize_t[::1] starts
        cdef const int32_t[::1] columns
        cdef const double[::1] cells
        cdef Py_ssize_t i, n, p
        cdef bint valid
        self.matrix = matrix
        n, p = self.shape = tuple(matrix.shape)
        check(0 < n < 1 << 31 and 0 <= p < (1 << 31) - 1, "the points need from 1 to 2^31 rows, and no more columns")
        self.X = Rows(n, p, NULL, 0, NULL, NULL, NULL)
        if isinstance(matrix, np.ndarray):
            dense = matrix
            check(p > 0 and dense.shape[0] == n and dense.shape[1] == p, "dense points need a column")
            self.arrays = dense
            self.X.cells = <double*>&dense[0, 0]
            self.X.stride = p
            self.n_cells = n * p
            return
        starts = matrix.indptr
        columns = matrix.indices
        cells = matrix.data
        self.arrays = starts, columns, cells
        valid = starts.shape[0] == n + 1 and starts[0] == 0 and starts[n] == columns.shape[0] == cells.shape[0]
        for i in range(n if valid else 0):
            valid &= starts[i] <= starts[i + 1]
        for i in range(columns.shape[0]):
            valid &= (0 <= columns[i]) & (columns[i] < p)
        check(valid, "the indices of a sparse matrix point outside it")
        self.n_cells = cells.shape[0]
        self.X.starts = <Py_ssize_t*>&starts[0]
        if cells.shape[0]:
            self.X.columns = <int32_t*>&columns[0]
            self.X.cells = <double*>&cells[0]

    cdef Py_ssize_t count_learners(
        self, const Py_ssize_t[::1] starts, const Py_ssize_t[::1] rows, bint dense
    ) except -1:
        """Checks that each has some of these points."""
        cdef Py_ssize_t j, count = starts.shape[0] - 1
        cdef bint valid = count >= 0 and starts[0] == 0 and starts[count] == rows.shape[0] < 1 << 31
        for j in range(count):
            valid &= starts[j] < starts[j + 1]
        check(valid and all_within(rows, 0, self.X.n), "each learner needs some rows, which must be among the points")
        check(not (dense and self.X.starts), "the points must be dense")
        return count


cdef struct Moments:  # of each column, without its missing cells
    double* mean
    double* deviation
    double* low
    double* high
    double* size  # the number of rows that the cells stand for
    double* base  # the number nearest to 0 in the column's range, from which sums keep their digits
    double* gain  # the reciprocal of a unit near that range
    double* weight  # of the cells
    double* unbiasing  # weight^2 - sum(v^2 / counts), in a form that does not cancel when one weight dominates
    double* unstored  # the weight of the zeros that sparse rows leave out


cdef enum:
    FIND_ENDS, FIND_MEAN, FIND_DEVIATION, FIND_UNBIASING


cdef inline void visit_cells(
    int task, Moments m, const double* cells, bint sparse, const int32_t* columns, Py_ssize_t length, double v,
    double count
) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef double x, own = v * (1 - 1 / count)
    for k in range(length):
        j = columns[k] if sparse else k
        x = cells[k]
        if task == FIND_ENDS:
            m.low[j] = x if x < m.low[j] else m.low[j]
            m.high[j] = x if x > m.high[j] else m.high[j]
            m.size[j] -= 0 if x == x else count
            if sparse:
                m.base[j] += 1
                m.unstored[j] -= v
        elif task == FIND_MEAN:
            x = (x - m.base[j]) * m.gain[j]
            m.mean[j] += v * x if x == x else 0
            m.weight[j] += v if x == x else 0
        elif task == FIND_DEVIATION:
            x = (x - m.base[j]) * m.gain[j] - m.mean[j]
            m.deviation[j] += v * x * x if x == x else 0
        elif x == x:  # in shares of the column's own weight, whose running sum `unstored` has room for
            m.unbiasing[j] += v / m.weight[j] * (2 * m.unstored[j] + own / m.weight[j])
            m.unstored[j] += v / m.weight[j]


cdef inline void visit_rows(int task, Moments m, const Rows* X, const double* v, const double* counts) noexcept nogil:
    cdef Py_ssize_t i, k, length
    for i in range(X.n):
        if not X.starts:
            prefetch_row(X, i)
            visit_cells(task, m, dense_row(X, i), False, NULL, X.p, v[i], counts[i])
        elif X.columns:
            k = X.starts[row_number(X, i)]
            length = X.starts[row_number(X, i) + 1] - k
            visit_cells(task, m, X.cells + k, True, X.columns + k, length, v[i], counts[i])


cdef int find_moments(
    Workspace space, const Rows* X, const double* v, const double* counts, bint deviations, Moments* out
) except -1 nogil:
    """For weights that sum to 1, of rows that each stand for `counts` rows. Sparse rows with gaps have no deviations.

    A deviation's square is sum(v (x - mean)^2) / (1 - sum(v^2 / counts)), and it is exactly 0 for a constant.
    """
    cdef Py_ssize_t i, j, p = X.p
    cdef double* block = space.zeros(10 * p)
    cdef Moments m = Moments(
        block, block + p, block + 2 * p, block + 3 * p, block + 4 * p, block + 5 * p, block + 6 * p, block + 7 * p,
        block + 8 * p, block + 9 * p
    )
    cdef double before = 0, unbiasing = 0, size = 0
    cdef bint gaps = False
    for i in range(X.n):
        unbiasing += v[i] * (2 * before + v[i] * (1 - 1 / counts[i]))
        before += v[i]
        size += counts[i]
    for j in range(p):
        m.low[j] = INFINITY
        m.high[j] = -INFINITY
    visit_rows(FIND_ENDS, m, X, v, counts)
    for j in range(p):
        gaps |= m.size[j] < 0
        m.size[j] += size
        if X.starts and m.base[j] < X.n:  # so far it counts the cells
            m.low[j] = min(m.low[j], 0)
            m.high[j] = max(m.high[j], 0)
            m.weight[j] = m.unstored[j] = max(1 + m.unstored[j], 1e-300)
        else:
            m.unstored[j] = 0
        m.base[j] = min(max(m.low[j], 0), m.high[j])
        m.gain[j] = 1 / power_of_two_above(max(m.high[j] - m.base[j], m.base[j] - m.low[j]))
    visit_rows(FIND_MEAN, m, X, v, counts)
    for j in range(p):
        m.mean[j] /= m.weight[j]
        m.deviation[j] = m.unstored[j] * m.mean[j] * m.mean[j] if deviations else NAN
    if deviations:
        visit_rows(FIND_DEVIATION, m, X, v, counts)
        if gaps:
            visit_rows(FIND_UNBIASING, m, X, v, counts)
        for j in range(p):
            m.deviation[j] = sqrt(m.deviation[j] / m.weight[j] / (m.unbiasing[j] if gaps else unbiasing)) / m.gain[j]
            m.deviation[j] = 0 if m.low[j] == m.high[j] else m.deviation[j]
    for j in range(p):
        m.mean[j] = m.base[j] + m.mean[j] / m.gain[j]
    out[0] = m
    return space.spend(X.n * (4 if X.starts else X.p))


def column_moments(
    Points points not None, const Py_ssize_t[::1] starts not None, const Py_ssize_t[::1] rows not None,
    const double[::1] v not None, const double[::1] counts not None, bint deviations, Workspace space not None
):
    """(4, B, p): the means, deviations, ranges and sizes, for each of B sets of rows."""
    cdef Py_ssize_t j, k, first, count = points.count_learners(starts, rows, False)
    cdef Rows X
    cdef Moments m
    check(v.shape[0] == counts.shape[0] == rows.shape[0], ENTRY_FOR_EACH_ROW)
    cdef double[:, :, ::1] out = np.empty((4, count, points.X.p))
    with nogil:
        for j in range(count):
            space.used = 0
            first = starts[j]
            X = some_rows(&points.X, &rows[first], starts[j + 1] - first)
            find_moments(space, &X, &v[first], &counts[first], deviations, &m)
            for k in range(X.p):
                out[0, j, k] = m.mean[k]
                out[1, j, k] = m.deviation[k]
                out[2, j, k] = m.high[k] - m.low[k] if m.low[k] <= m.high[k] else NAN
                out[3, j, k] = m.size[k]
    return out.base
