# The dual of a kernel SVM, by sequential minimal optimisation with the second-order choice of the pair (Fan, Chen
# and Lin 2005). kernel/dual.py drives it.
#
# The unknowns are signed coefficients, each between `low` and `high`, whose sum stays as it is. A row's residual is
# its sign less its score without the intercept. At the optimum, no row whose coefficient can rise has a larger
# residual than one whose coefficient can fall; a step moves the same amount from such a row to such a row.
#
# Shrinking is a recursion. The rows that may still take part are copied to a smaller Level, which is solved in the
# same way. Every loop therefore runs over whole vectors, with no branches.

from libc.math cimport INFINITY, fabs

cdef enum:
    SMALLEST_LEVEL = 48  # rows; fewer are not worth shrinking further


cdef struct KernelSource:  # the kernel is computed from the points, or else from their products
    Shape shape
    bint gaussian
    Py_ssize_t n_columns
    vec* tiles  # for each TILE points, a tile for each column
    const double* products
    Py_ssize_t stride  # of the products, in numbers
    double* squares  # each point's product with itself


cdef struct Level:
    Py_ssize_t n, width  # the width is n, rounded up to whole tiles
    Level* parent  # NULL at the top
    Py_ssize_t* places  # of each row, in the parent or in the products
    double* coef
    double* low
    double* high
    double* residual
    double* diagonal
    double* rise_block  # 0, or -inf where the coefficient cannot rise
    double* fall_block  # 0, or +inf where it cannot fall
    double** cache  # each row of the kernel, or NULL until it is needed
    double* unused  # where the next row of the kernel goes
    double* end  # where the next level goes


cdef struct Search:
    KernelSource* source
    double work_left  # in operations on one number; the search pauses when it runs out
    Py_ssize_t steps
    double top, bottom  # the largest residual of a row that can rise, and the least of one that can fall


cdef inline Py_ssize_t level_size(Py_ssize_t n) noexcept nogil:
    """In numbers: nine arrays, and room for the whole kernel. Pages that are never reached cost nothing."""
    cdef Py_ssize_t width = pieces(n, TILE) * TILE
    return (9 + n) * width


cdef void lay_out(Level* level, double* memory, Py_ssize_t n, Level* parent) noexcept nogil:
    cdef Py_ssize_t i, width = pieces(n, TILE) * TILE
    level.n = n
    level.width = width
    level.parent = parent
    level.places = <Py_ssize_t*>memory
    level.coef = memory + width
    level.low = memory + 2 * width
    level.high = memory + 3 * width
    level.residual = memory + 4 * width
    level.diagonal = memory + 5 * width
    level.rise_block = memory + 6 * width
    level.fall_block = memory + 7 * width
    level.cache = <double**>(memory + 8 * width)
    level.unused = memory + 9 * width
    level.end = memory + level_size(n)
    for i in range(width):  # the padding stays like this: rows that can neither rise nor fall
        level.places[i] = 0
        level.residual[i] = 0
        level.diagonal[i] = 0
        level.rise_block[i] = -INFINITY
        level.fall_block[i] = INFINITY
        level.cache[i] = NULL


cdef inline void set_coef(Level* level, Py_ssize_t i, double coef) noexcept nogil:
    level.coef[i] = coef
    level.rise_block[i] = 0 if coef < level.high[i] else -INFINITY
    level.fall_block[i] = 0 if coef > level.low[i] else INFINITY


cdef void fill_tiles(vec* tiles, const double[:, ::1] points, const Py_ssize_t[::1] rows) noexcept nogil:
    """The last row is repeated to fill its tile."""
    cdef Py_ssize_t i, k, n = rows.shape[0], p = points.shape[1]
    cdef double* column
    cdef const double* point
    for i in range(pieces(n, TILE) * TILE):
        column = <double*>tiles + (i // TILE) * TILE * p + i % TILE
        point = &points[rows[min(i, n - 1)], 0]
        for k in range(p):
            column[k * TILE] = point[k]


cdef inline void compare_with_tiles(
    const vec* tiles, Py_ssize_t count, Py_ssize_t p, const double* point, int step, bint gaussian, vec* out
) noexcept nogil:
    """The squared distances from a point, whose numbers are `step` apart, or the products with it."""
    cdef vec total[VECTORS]
    cdef vec x, y
    cdef Py_ssize_t t, k
    cdef int v
    for t in range(count):
        for v in range(VECTORS):
            total[v] = splat(0)
        for k in range(p):
            y = splat(point[k * step])
            for v in range(VECTORS):
                x = tiles[(t * p + k) * VECTORS + v]
                total[v] = muladd(x - y, x - y, total[v]) if gaussian else muladd(x, y, total[v])
        for v in range(VECTORS):
            out[t * VECTORS + v] = total[v]


cdef void apply_kernel_to_row(const KernelSource* source, double* row, Py_ssize_t width) noexcept nogil:
    cdef vec* values = <vec*>row
    cdef Shape shape = source.shape
    cdef Py_ssize_t v
    cdef int wide = min(<int>VECTORS, <int>WIDE)
    for v in range(width // (wide * LANES)):
        if source.gaussian:
            apply_kernel(values + v * wide, values + v * wide, shape, True, wide)
        else:
            apply_kernel(values + v * wide, values + v * wide, shape, False, wide)


cdef void compute_row(const KernelSource* source, const Level* level, Py_ssize_t i, double* row) noexcept nogil:
    cdef Py_ssize_t j, p = source.n_columns
    cdef const double* own
    if source.products == NULL:
        own = <const double*>source.tiles + (i // TILE) * TILE * p + i % TILE
        if source.gaussian:
            compare_with_tiles(source.tiles, level.width // TILE, p, own, TILE, True, <vec*>row)
        else:
            compare_with_tiles(source.tiles, level.width // TILE, p, own, TILE, False, <vec*>row)
    else:
        own = source.products + level.places[i] * source.stride
        for j in range(level.width):
            row[j] = own[level.places[j]]
        if source.gaussian:
            for j in range(level.width):
                row[j] = max(source.squares[i] + source.squares[j] - 2 * row[j], 0)
    apply_kernel_to_row(source, row, level.width)


cdef const double* kernel_row(Search* search, Level* level, Py_ssize_t i) noexcept nogil:
    cdef double* row = level.cache[i]
    cdef const double* longer
    cdef Py_ssize_t j
    if row != NULL:
        return row
    row = level.cache[i] = level.unused
    level.unused += level.width
    if level.parent == NULL:
        compute_row(search.source, level, i, row)
        search.work_left -= level.width * (1 + search.source.n_columns / 4.0)
    else:
        longer = kernel_row(search, level.parent, level.places[i])
        for j in range(level.width):
            row[j] = longer[level.places[j]]
    return row


cdef inline vec lane_numbers() noexcept nogil:
    cdef vec numbers
    cdef int lane
    for lane in range(LANES):
        (<double*>&numbers)[lane] = lane
    return numbers


cdef inline Py_ssize_t place_of_largest(vec values, vec places) noexcept nogil:
    cdef int lane, best = 0
    for lane in range(1, LANES):
        if (<double*>&values)[lane] > (<double*>&values)[best]:
            best = lane
    return <Py_ssize_t>(<double*>&places)[best]


cdef inline Py_ssize_t move_and_find_top(
    Level* level, double amount, const double* rising, const double* falling
) noexcept nogil:
    """Update the residuals for a step, given the two rows' kernels. Returns the highest row that can rise."""
    cdef vec* residual = <vec*>level.residual
    cdef const vec* block = <const vec*>level.rise_block
    cdef vec value, best = splat(-INFINITY), best_place = splat(0), place = lane_numbers()
    cdef Py_ssize_t v
    for v in range(level.width // LANES):
        value = muladd((<const vec*>falling)[v] - (<const vec*>rising)[v], splat(amount), residual[v])
        residual[v] = value
        value = value + block[v]
        best_place = where(below(best, value), place, best_place)
        best = larger(value, best)
        place = place + splat(LANES)
    return place_of_largest(best, best_place)


cdef inline double least_curvature(double diagonal) noexcept nogil:
    """Equal rows have none, and rounding can leave nearly equal ones less than none."""
    return 1e-15 * diagonal + 1e-150


cdef inline Py_ssize_t find_partner(Search* search, const Level* level, Py_ssize_t i, const double* row) noexcept nogil:
    """The row whose step with row i would gain most, which is difference^2 / curvature. Sets `bottom` too."""
    cdef const vec* residual = <const vec*>level.residual
    cdef const vec* block = <const vec*>level.fall_block
    cdef const vec* diagonal = <const vec*>level.diagonal
    cdef vec top = splat(search.top), own = splat(level.diagonal[i]), floor = splat(least_curvature(level.diagonal[i]))
    cdef vec value, curvature, gain, least = splat(INFINITY)
    cdef vec best = splat(0), best_place = splat(i), place = lane_numbers()
    cdef Py_ssize_t v
    for v in range(level.width // LANES):
        value = residual[v] + block[v]
        least = smaller(value, least)
        value = larger(top - value, splat(0))
        curvature = larger(muladd((<const vec*>row)[v], splat(-2), diagonal[v] + own), floor)
        gain = value * value / curvature
        best_place = where(below(best, gain), place, best_place)
        best = larger(gain, best)
        place = place + splat(LANES)
    search.bottom = INFINITY
    for v in range(LANES):
        search.bottom = min(search.bottom, (<double*>&least)[v])
    return place_of_largest(best, best_place)


cdef inline double moved(double coef, double amount, double bound) noexcept nogil:
    """coef + amount; or the bound, if only rounding keeps it from there. A row left a hair inside its box would
    count as being on the margin, and so fix an intercept that is really free to be the middle of a range."""
    return bound if fabs(bound - coef) - fabs(amount) <= 1e-12 * max(fabs(coef), fabs(amount)) else coef + amount


cdef bint take_steps(Search* search, Level* level, double tolerance, Py_ssize_t count) noexcept nogil:
    """Up to `count` steps. Returns whether the level is then solved; `top` and `bottom` are up to date."""
    cdef const double* rising
    cdef const double* falling
    cdef double curvature, amount
    cdef Py_ssize_t j, i = move_and_find_top(level, 0, level.diagonal, level.diagonal)
    while True:
        search.top = level.residual[i] + level.rise_block[i]
        rising = kernel_row(search, level, i)
        j = find_partner(search, level, i, rising)
        if not search.top - search.bottom > tolerance:
            return True
        if count == 0 or search.work_left <= 0:
            return False
        falling = kernel_row(search, level, j)
        curvature = max(level.diagonal[i] + level.diagonal[j] - 2 * rising[j], least_curvature(level.diagonal[i]))
        amount = (search.top - level.residual[j]) / curvature
        amount = min(amount, level.high[i] - level.coef[i], level.coef[j] - level.low[j])
        set_coef(level, i, moved(level.coef[i], amount, level.high[i]))
        set_coef(level, j, moved(level.coef[j], -amount, level.low[j]))
        i = move_and_find_top(level, amount, rising, falling)
        count -= 1
        search.steps += 1
        search.work_left -= level.width + 64


cdef inline bint may_take_part(const Search* search, const Level* level, Py_ssize_t i) noexcept nogil:
    """Whether any row could be row i's partner, as things stand."""
    cdef double residual = level.residual[i]
    return (residual + level.rise_block[i] >= search.bottom) | (residual + level.fall_block[i] <= search.top)


cdef void solve_shrunk(Search* search, Level* level, Py_ssize_t n, double tolerance) noexcept nogil:
    """Solve for the n rows that may take part, and then bring the other rows' residuals up to date."""
    cdef Level part
    cdef Py_ssize_t i, k = 0, v
    cdef const vec* row
    cdef vec change
    lay_out(&part, level.end, n, level)
    for i in range(level.n):
        if may_take_part(search, level, i):
            part.places[k] = i
            part.low[k] = level.low[i]
            part.high[k] = level.high[i]
            part.residual[k] = level.residual[i]
            part.diagonal[k] = level.diagonal[i]
            set_coef(&part, k, level.coef[i])
            k += 1
    solve_level(search, &part, tolerance)
    for k in range(n):
        i = part.places[k]
        if part.coef[k] != level.coef[i]:
            row = <const vec*>kernel_row(search, level, i)
            change = splat(level.coef[i] - part.coef[k])
            for v in range(level.width // LANES):
                (<vec*>level.residual)[v] = muladd(row[v], change, (<vec*>level.residual)[v])
            set_coef(level, i, part.coef[k])


cdef void solve_level(Search* search, Level* level, double tolerance) noexcept nogil:
    cdef Py_ssize_t i, n, count = 32
    while not take_steps(search, level, tolerance, count) and search.work_left > 0:
        n = 0
        for i in range(level.n):
            n += may_take_part(search, level, i)
        count = 32
        if level.n >= SMALLEST_LEVEL and 2 * n <= level.n:
            # Some of the rows left out may come back, so there is no use in solving exactly for the others.
            solve_shrunk(search, level, n, max(tolerance, (search.top - search.bottom) / 300))
            count = 0


cdef int check_rows(const Py_ssize_t[::1] rows, Py_ssize_t count) except -1:
    cdef Py_ssize_t i
    if rows.shape[0] == 0:
        raise ValueError("there must be some rows")
    for i in range(rows.shape[0]):
        if not 0 <= rows[i] < count:
            raise ValueError(f"row {rows[i]} is not among the {count} points")
    return 0


cdef class PairSolver:
    """The solver for some `rows` of a matrix of points, or of their products. It keeps the kernel between calls.

    `shape` is the kernel's gain, offset and order, as in expansion.pxi.
    """
    cdef KernelSource source
    cdef Level level
    cdef Scratch scratch
    cdef const double[:, ::1] matrix
    cdef readonly double largest  # value of the kernel

    def __cinit__(
        self, const double[:, ::1] matrix not None, bint of_products, const Py_ssize_t[::1] rows not None,
        bint gaussian, shape
    ):
        cdef Py_ssize_t i, k, n = rows.shape[0], p = 0 if of_products else matrix.shape[1], size = level_size(n)
        cdef double* squares
        check_rows(rows, matrix.shape[0])
        if matrix.shape[1] == 0 or (of_products and matrix.shape[0] != matrix.shape[1]) or n > 1 << 16:
            raise ValueError("the points need a column, their products must be square, and 2^16 rows are the most")
        k = n
        while k >= SMALLEST_LEVEL:
            k //= 2
            size += level_size(k)
        self.scratch = Scratch(size // TILE + pieces(n, TILE) * (p + 1))
        self.matrix = matrix
        self.source.shape.gain, self.source.shape.offset, self.source.shape.order = shape
        if not 1 <= self.source.shape.order < 2.0**31:
            raise ValueError("the order must be from 1 to 2^31")
        self.source.gaussian = gaussian
        self.source.n_columns = p
        self.source.tiles = self.scratch.take(pieces(n, TILE) * p).data
        self.source.products = &matrix[0, 0] if of_products else NULL
        self.source.stride = matrix.shape[1]
        self.source.squares = squares = <double*>self.scratch.take(pieces(n, TILE)).data
        with nogil:
            lay_out(&self.level, <double*>self.scratch.spare.data, n, NULL)
            if not of_products:
                fill_tiles(self.source.tiles, matrix, rows)
            for i in range(self.level.width):
                k = self.level.places[i] = rows[min(i, n - 1)]
                squares[i] = matrix[k, k] if of_products else 0 if gaussian else square_of(&matrix[k, 0], p)
                self.level.diagonal[i] = 0 if gaussian else squares[i]
            apply_kernel_to_row(&self.source, self.level.diagonal, self.level.width)
            for i in range(n):
                if not self.level.diagonal[i] <= self.largest:
                    self.largest = self.level.diagonal[i] if self.level.diagonal[i] < INFINITY else INFINITY

    def solve(
        self, const double[::1] bounds not None, double[::1] coef not None, double[::1] residual not None,
        double tolerance, double work
    ):
        """Improve `coef` and its `residual` in place. Each coefficient lies between 0 and its signed bound.

        It stops once top - bottom is within the tolerance, or after about `work` operations. Returns the number of
        steps, top and bottom.
        """
        cdef Level* level = &self.level
        cdef Search search = Search(&self.source, work, 0, 0, 0)
        cdef Py_ssize_t i
        if not bounds.shape[0] == coef.shape[0] == residual.shape[0] == level.n or not tolerance >= 0:
            raise ValueError("the bounds, coefficients and residuals must each have an entry for every row")
        with nogil:
            for i in range(level.n):
                level.low[i] = min(bounds[i], 0)
                level.high[i] = max(bounds[i], 0)
                level.residual[i] = residual[i]
                set_coef(level, i, coef[i])
            solve_level(&search, level, tolerance)
            for i in range(level.n):
                coef[i] = level.coef[i]
                residual[i] = level.residual[i]
        return search.steps, search.top, search.bottom


cdef inline double square_of(const double* point, Py_ssize_t p) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(p):
        total += point[k] * point[k]
    return total


def nearest_squares(
    const double[:, ::1] points not None, const Py_ssize_t[::1] rows not None, const Py_ssize_t[::1] others not None,
    double[::1] out not None
):
    """For each of the `rows`, the least squared distance to one of the `others` that is not 0; or else inf."""
    cdef Py_ssize_t i, j, p = points.shape[1], count = pieces(others.shape[0], TILE)
    cdef double least
    check_rows(rows, points.shape[0])
    check_rows(others, points.shape[0])
    if p == 0 or out.shape[0] != rows.shape[0]:
        raise ValueError("the points need a column, and out an entry for every row")
    cdef Scratch scratch = Scratch(count * (p + 1))
    cdef vec* tiles = scratch.take(count * p).data
    cdef double* squares = <double*>scratch.take(count).data
    with nogil:
        fill_tiles(tiles, points, others)
        for i in range(rows.shape[0]):
            compare_with_tiles(tiles, count, p, &points[rows[i], 0], 1, True, <vec*>squares)
            least = INFINITY
            for j in range(others.shape[0]):
                least = min(least, squares[j] if squares[j] > 0 else INFINITY)
            out[i] = least
