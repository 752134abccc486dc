# Symmetric matrices, of which only the upper triangle counts. NumPy's BLAS cannot be called without the GIL, and
# one loop gives the Hessians, the rows' products and Cholesky's factor.

cdef enum:
    STACK = 96  # rows whose outer products are added at once; of 1,000 columns each, they stay in the L2 cache
    ACROSS = 3  # vectors, so that LANES * ACROSS sums stay in registers


cdef inline void add_block(
    double* corner, Py_ssize_t stride, const double* left, const double** rows, Py_ssize_t count, Py_ssize_t column,
    int across
) noexcept nogil:
    cdef vec total[LANES][ACROSS]
    cdef const vec* right
    cdef Py_ssize_t k
    cdef int i, v
    for i in range(LANES):
        for v in range(across):
            total[i][v] = splat(0)
    for k in range(count):
        right = <const vec*>(rows[k] + column)
        for i in range(LANES):
            for v in range(across):
                total[i][v] = muladd(splat(left[k * LANES + i]), right[v], total[i][v])
    for i in range(LANES):
        for v in range(across):
            (<vec*>(corner + i * stride))[v] = (<vec*>(corner + i * stride))[v] + total[i][v]


cdef void add_outer_products(
    double* matrix, Py_ssize_t size, Py_ssize_t first, Py_ssize_t end, const double** rows, const double* weights,
    Py_ssize_t count
) noexcept nogil:
    """Add those of at most STACK rows, to the matrix's rows from `first` to `end`. All three are whole vectors."""
    cdef vec left[STACK]
    cdef Py_ssize_t j, k, i = first
    while i < end:
        for k in range(count):
            left[k] = (<const vec*>(rows[k] + i))[0] * splat(weights[k])
        j = i
        while j + ACROSS * LANES <= size:
            add_block(matrix + i * size + j, size, <double*>left, rows, count, j, ACROSS)
            j += ACROSS * LANES
        if j + 2 * LANES == size:
            add_block(matrix + i * size + j, size, <double*>left, rows, count, j, 2)
        elif j < size:
            add_block(matrix + i * size + j, size, <double*>left, rows, count, j, 1)
        i += LANES


cdef int add_weighted_squares(
    Workspace space, double* matrix, const Rows* X, const int32_t* rows, const double* weights, Py_ssize_t count
) except -1 nogil:
    """Add weights[k] x x' for each row x = X[rows[k]]. Sparse rows fill both triangles."""
    cdef const double* stack[STACK]
    cdef Py_ssize_t k, cell, height, first = 0, size = padded(X.p)
    if X.starts:
        for k in range(count):
            for cell in range(X.starts[rows[k]], X.starts[rows[k] + 1]):
                add_row(X, rows[k], AS_IT_IS, weights[k] * X.cells[cell], matrix + X.columns[cell] * size)
            space.spend(square_work(X))
        return 0
    while first < count:
        height = min(count - first, <Py_ssize_t>STACK)
        for k in range(height):
            stack[k] = X.cells + rows[first + k] * size
        add_outer_products(matrix, size, 0, size, stack, weights + first, height)
        space.spend(height * square_work(X))
        first += height
    return 0


cdef inline double square_work(const Rows* X) noexcept nogil:
    """Of one row's outer product. The loop does about 16 of its p^2 / 2 multiplications in a nanosecond."""
    return row_work(X) * row_work(X) if X.starts else X.stride * (X.stride + 16) / 32.0


cdef inline double factor_work(double size) noexcept nogil:
    return size * size * (size / 80 + 1)


cdef int find_products(Workspace space, double* matrix, const Rows* X, Py_ssize_t p) except -1 nogil:
    """Of dense rows, in their first p columns. Both triangles are filled."""
    cdef Rows columns
    new_dense(space, &columns, STACK, X.n)
    cdef const double* stack[STACK]
    cdef double ones[STACK]
    cdef Py_ssize_t i, k, height, first = 0, size = columns.stride
    clear(matrix, size * size)
    for k in range(STACK):
        stack[k] = dense_row(&columns, k)
        ones[k] = 1
    while first < p:
        height = min(p - first, <Py_ssize_t>STACK)
        for i in range(X.n):
            for k in range(height):
                columns.cells[k * size + i] = X.cells[i * X.stride + first + k]
        add_outer_products(matrix, size, 0, size, stack, ones, height)
        space.spend(height * square_work(&columns))
        first += height
    for i in range(X.n):
        for k in range(i):
            matrix[i * size + k] = matrix[k * size + i]
    space.used -= 1
    return 0


cdef int factorise(Workspace space, double* matrix, Py_ssize_t n) except -1 nogil:
    """Factorise an (n, n) matrix, padded to whole vectors, as U' D U, where U has ones on its diagonal.

    It is left holding D (U - I), and one more row below it holds 1 / D. A direction of which rounding has left
    nothing is all but left out.
    """
    cdef const double* stack[STACK]
    cdef double weights[STACK]
    cdef Py_ssize_t i, k, block, end, first = 0, size = padded(n)
    cdef double* diagonal = matrix + size * size
    cdef double* row
    cdef double pivot
    for i in range(n):
        diagonal[i] = matrix[i * size + i]
        matrix[i * size + i] *= 1 + 1e-13  # for dependent columns too large for the penalty to tell apart
    while first < n:
        end = min(first + STACK, n)
        for i in range(first, end):
            block = i - i % LANES
            if i == block and i > first:
                add_outer_products(matrix, size, i, i + LANES, stack, weights, i - first)
            row = matrix + i * size
            for k in range(block, i):
                add_multiple(row + block, weights[k - first] * stack[k - first][i], stack[k - first] + block, n - block)
            pivot = row[i] if row[i] > 1e-14 * diagonal[i] else diagonal[i]
            for k in range(block, i + 1):
                row[k] = 0
            diagonal[i] = 1 / pivot
            stack[i - first] = row
            weights[i - first] = -diagonal[i]
        if end < n:
            add_outer_products(matrix, size, end, size, stack, weights, STACK)
        space.spend(<double>(end - first) * (n - first) * (n - first) / 32)
        first = end
    return 0


cdef void solve_factored(const double* matrix, Py_ssize_t n, double* x) noexcept nogil:
    """Replace a right side with the solution."""
    cdef Py_ssize_t i, block, size = padded(n)
    cdef const double* reciprocals = matrix + size * size
    for i in range(n):
        block = i - i % LANES
        add_multiple(x + block, -x[i] * reciprocals[i], matrix + i * size + block, n - block)
    for i in range(n - 1, -1, -1):
        block = i - i % LANES
        x[i] = (x[i] - inner(matrix + i * size + block, x + block, n - block)) * reciprocals[i]
