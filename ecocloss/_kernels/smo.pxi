# The dual of a kernel SVM, by sequential minimal optimisation with the second-order choice of the pair (Fan, Chen
# and Lin 2005). kernel/dual.py drives it, and planes.pxi for a linear SVM of few rows.
#
# The unknowns are signed coefficients, each between `low` and `high`, whose sum stays as it is. A row's residual is
# its sign less its score without the intercept. At the optimum, no row whose coefficient can rise has a larger
# residual than one whose coefficient can fall; a step moves the same amount from such a row to such a row.
#
# Shrinking is a recursion. The rows that may still take part are copied to a smaller Level, which is solved in the
# same way. Every loop therefore runs over whole vectors, with no branches.

cdef enum:
    SMALLEST_LEVEL = 48  # rows; fewer are not worth shrinking further


cdef struct Gram:  # the kernel between some rows, which is computed from the points, or else from their products
    Shape shape
    bint gaussian
    Py_ssize_t n_columns
    vec* tiles  # for each TILE points, a tile for each column
    const Rows* rows  # instead of the tiles: aligned rows, with a last column that does not count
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
    Gram* source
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


cdef vec* tiles_of(Workspace space, const Rows* X, Py_ssize_t p) except NULL nogil:
    """The first p columns of dense rows. The last row is repeated to fill its tile."""
    cdef double* tiles = space.take(pieces(X.n, TILE) * TILE * p)
    cdef Py_ssize_t i, k
    cdef double* column
    cdef const double* point
    for i in range(pieces(X.n, TILE) * TILE):
        column = tiles + (i // TILE) * TILE * p + i % TILE
        point = dense_row(X, min(i, X.n - 1))
        for k in range(p):
            column[k * TILE] = point[k]
    return <vec*>tiles


cdef inline void compare_with_group(
    const vec* tiles, int count, Py_ssize_t p, const double* point, int step, bint gaussian, vec* out
) noexcept nogil:
    cdef vec total[8]
    cdef vec x, y
    cdef Py_ssize_t k
    cdef int v
    for v in range(count * VECTORS):
        total[v] = splat(0)
    for k in range(p):
        y = splat(point[k * step])
        for v in range(count * VECTORS):
            x = tiles[(v // VECTORS * p + k) * VECTORS + v % VECTORS]
            total[v] = muladd(x - y, x - y, total[v]) if gaussian else muladd(x, y, total[v])
    for v in range(count * VECTORS):
        out[v] = total[v]


cdef void compare_with_tiles(
    const vec* tiles, Py_ssize_t count, Py_ssize_t p, const double* point, int step, bint gaussian, vec* out
) noexcept nogil:
    """The squared distances from a point, whose numbers are `step` apart, or the products with it."""
    cdef int group = 8 // VECTORS  # eight sums at once, so that no addition waits for the one before
    cdef Py_ssize_t t = 0
    while t < count:
        if t + group <= count and gaussian:
            compare_with_group(tiles + t * p * VECTORS, group, p, point, step, True, out + t * VECTORS)
        elif t + group <= count:
            compare_with_group(tiles + t * p * VECTORS, group, p, point, step, False, out + t * VECTORS)
        elif gaussian:
            compare_with_group(tiles + t * p * VECTORS, 1, p, point, step, True, out + t * VECTORS)
        else:
            compare_with_group(tiles + t * p * VECTORS, 1, p, point, step, False, out + t * VECTORS)
        t += group if t + group <= count else 1


cdef void apply_kernel_to_row(const Gram* source, double* row, Py_ssize_t width) noexcept nogil:
    cdef vec* values = <vec*>row
    cdef Shape shape = source.shape
    cdef Py_ssize_t v
    cdef int wide = min(<int>VECTORS, <int>WIDE)
    for v in range(width // (wide * LANES)):
        if source.gaussian:
            apply_kernel(values + v * wide, values + v * wide, shape, True, wide)
        else:
            apply_kernel(values + v * wide, values + v * wide, shape, False, wide)


cdef inline void multiply_rows(
    const Rows* X, Py_ssize_t i, Py_ssize_t first, Py_ssize_t end, double* out
) noexcept nogil:
    """Row i with some rows, without the last column, which holds ones."""
    cdef double* own = dense_row(X, i)
    cdef Py_ssize_t j
    own[X.p - 1] = 0
    for j in range(first, end):
        out[j - first] = row_times(X, j, own)
    own[X.p - 1] = 1


cdef void compute_row(const Gram* source, const Level* level, Py_ssize_t i, double* row) noexcept nogil:
    cdef Py_ssize_t j, p = source.n_columns
    cdef const double* own
    if source.rows:
        multiply_rows(source.rows, i, 0, level.n, row)
        memset(row + level.n, 0, (level.width - level.n) * sizeof(double))
    elif source.products == NULL:
        own = <const double*>source.tiles + (i // TILE) * TILE * p + i % TILE
        compare_with_tiles(source.tiles, level.width // TILE, p, own, TILE, source.gaussian, <vec*>row)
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


cdef int start_level(Workspace space, Level* level, Gram* source, const Rows* X, Py_ssize_t p) except -1 nogil:
    """For the first p columns of X. If the source has products, X's `order` gives the rows' places among them."""
    cdef Py_ssize_t i, k, n = X.n, size = level_size(n)
    cdef const double* point
    k = n
    while k >= SMALLEST_LEVEL:
        k //= 2
        size += level_size(k)
    lay_out(level, space.take(size), n, NULL)
    source.squares = space.zeros(level.width)
    source.n_columns = 0 if source.products else p
    if not (source.products or source.rows):
        source.tiles = tiles_of(space, X, p)
    for i in range(level.width):
        k = level.places[i] = row_number(X, min(i, n - 1))
        if source.products:
            source.squares[i] = source.products[k * source.stride + k]
        elif source.rows:
            multiply_rows(source.rows, k, k, k + 1, source.squares + i)
        elif not source.gaussian:
            point = dense_row(X, min(i, n - 1))
            for k in range(p):
                source.squares[i] += point[k] * point[k]
        level.diagonal[i] = 0 if source.gaussian else source.squares[i]
        level.coef[i] = 0
    apply_kernel_to_row(source, level.diagonal, level.width)
    return 0


cdef inline void set_bound(Level* level, Py_ssize_t i, double bound) noexcept nogil:
    """A coefficient lies between 0 and its signed bound."""
    level.low[i] = min(bound, 0)
    level.high[i] = max(bound, 0)
    set_coef(level, i, level.coef[i])


cdef int search_until(
    Workspace space, Search* search, Level* level, double tolerance, Py_ssize_t max_steps, double* work_left
) except -1 nogil:
    """Go on until top - bottom is within the tolerance, or the steps or the work run out. Returns whether it is."""
    cdef double work
    while True:
        work = min(space.between_listens, work_left[0], (max_steps - search.steps) * (level.width + 64.0))
        search.work_left = work
        solve_level(search, level, tolerance)
        search.steps += 1  # so that even a search that cannot move comes to an end
        space.spend(work - search.work_left)
        work_left[0] -= work - search.work_left
        if not search.top - search.bottom > tolerance or search.steps >= max_steps or not work_left[0] > 0:
            return search.top - search.bottom <= tolerance


cdef int check_shapes(const double[:, ::1] shapes, Py_ssize_t count) except -1:
    cdef Py_ssize_t j
    check(shapes.shape[0] == count and shapes.shape[1] == 3, "each learner needs a gain, an offset and an order")
    for j in range(count):
        check(1 <= shapes[j, 2] < 2.0**31, "the order must be from 1 to 2^31")
    return 0


cdef inline Shape shape_of(const double* numbers) noexcept nogil:
    return Shape(numbers[0], numbers[1], numbers[2], 0)


cdef bint lie_near(const Gram* source, const Rows* X) noexcept nogil:
    """Whether a Gaussian kernel can be had from the products. Past an exponent of 1e5 too much of them cancels."""
    cdef Py_ssize_t i
    for i in range(X.n):
        if not source.products[row_number(X, i) * (source.stride + 1)] * -source.shape.gain <= 1e5:
            return False
    return True


def solve_duals(
    Points points not None, const double[:, ::1] products, const Py_ssize_t[::1] starts not None,
    const Py_ssize_t[::1] rows not None, bint gaussian, const double[:, ::1] shapes not None,
    const double[:, ::1] bounds not None, const double[::1] first_coef not None,
    const double[::1] first_residual not None, const double[:, :, ::1] tolerances not None,
    Py_ssize_t fine_steps, Py_ssize_t max_steps, Workspace space not None
):
    """Solve each learner's dual for each row of `bounds` in turn, which must not shrink.

    The points' `products` may be None. `shapes` has each learner's gain, offset and order. From the first of its
    (2, L, B) `tolerances` a solution goes on towards the second for `fine_steps`. Returns the (L, N) coefficients,
    and (4, L, B): top, bottom, the kernel's largest value, and the steps taken.
    """
    cdef Py_ssize_t i, j, point, first, count = points.count_learners(starts, rows, True), L = bounds.shape[0]
    cdef Rows X
    cdef Gram source
    cdef Level level
    cdef Search search
    cdef double rough, fine, largest, any_work = INFINITY
    check_shapes(shapes, count)
    check(bounds.shape[1] == first_coef.shape[0] == first_residual.shape[0] == rows.shape[0], ENTRY_FOR_EACH_ROW)
    check(products is None or products.shape[0] == products.shape[1] == points.X.n, "the products must be square")
    check(tolerances.shape[0] == 2, "each solution needs a rough tolerance and a fine one")
    check(tolerances.shape[1] == L and tolerances.shape[2] == count, "each solution needs its tolerances")
    check(0 < fine_steps <= max_steps < 1LL << 40, "the numbers of steps must be from 1 to 2^40")
    for j in range(count):
        check(starts[j + 1] - starts[j] <= 1 << 16, "2^16 rows are the most")
    cdef const double* shared = NULL
    if products is not None:
        shared = &products[0, 0]
    cdef double[:, ::1] coef = np.zeros((L, rows.shape[0]))
    cdef double[:, :, ::1] outcome = np.zeros((4, L, count))
    with nogil:
        for j in range(count):
            space.used = 0
            first = starts[j]
            X = some_rows(&points.X, &rows[first], starts[j + 1] - first)
            source = Gram(shape_of(&shapes[j, 0]), gaussian, 0, NULL, NULL, shared, points.X.n, NULL)
            if shared and gaussian and not lie_near(&source, &X):
                source.products = NULL
            start_level(space, &level, &source, &X, X.p)
            largest = 0
            for i in range(X.n):
                level.coef[i] = first_coef[first + i]
                level.residual[i] = first_residual[first + i]
                largest = max(largest, level.diagonal[i] if level.diagonal[i] < INFINITY else INFINITY)
            for point in range(L):
                search = Search(&source, 0, 0, 0, 0)
                for i in range(X.n):
                    set_bound(&level, i, bounds[point, first + i])
                rough = tolerances[0, point, j]
                fine = tolerances[1, point, j]
                if largest < INFINITY and search_until(space, &search, &level, rough, max_steps, &any_work):
                    if not search_until(space, &search, &level, fine, search.steps + fine_steps, &any_work):
                        search_until(space, &search, &level, rough, search.steps + max_steps, &any_work)
                memcpy(&coef[point, first], level.coef, X.n * sizeof(double))
                outcome[0, point, j] = search.top
                outcome[1, point, j] = search.bottom
                outcome[2, point, j] = largest
                outcome[3, point, j] = search.steps
    return coef.base, outcome.base


def kernel_scores(
    Points vectors not None, const Py_ssize_t[::1] vector_starts not None, const Py_ssize_t[::1] support not None,
    const double[:, ::1] coef not None, bint gaussian, const double[:, ::1] shapes not None, Points points not None,
    const Py_ssize_t[::1] starts not None, const Py_ssize_t[::1] rows not None, Workspace space not None
):
    """(L, N): each learner's sum over its `support` among the vectors, for its own `rows` of the points."""
    cdef Py_ssize_t j, k, point, first, width, count = points.count_learners(starts, rows, True), L = coef.shape[0]
    cdef Py_ssize_t strip = 8 * TILE  # rows whose tiles stay in the cache while the vectors pass
    cdef Rows X
    cdef Gram source
    cdef double* values
    cdef double* sums
    check_shapes(shapes, count)
    check(vectors.count_learners(vector_starts, support, True) == count, "each learner needs its support")
    check(coef.shape[1] == support.shape[0] and vectors.X.p == points.X.p, "the vectors and the points disagree")
    cdef double[:, ::1] out = np.empty((L, rows.shape[0]))
    source.gaussian = gaussian
    with nogil:
        for j in range(count):
            source.shape = shape_of(&shapes[j, 0])
            first = starts[j]
            while first < starts[j + 1]:
                space.used = 0
                X = some_rows(&points.X, &rows[first], min(strip, starts[j + 1] - first))
                width = pieces(X.n, TILE) * TILE
                source.tiles = tiles_of(space, &X, X.p)
                values = space.take(width)
                sums = space.zeros(L * width)
                for k in range(vector_starts[j], vector_starts[j + 1]):
                    compare_with_tiles(
                        source.tiles, width // TILE, X.p, dense_row(&vectors.X, support[k]), 1, gaussian, <vec*>values
                    )
                    apply_kernel_to_row(&source, values, width)
                    for point in range(L):
                        add_multiple(sums + point * width, coef[point, k], values, width)
                for point in range(L):
                    memcpy(&out[point, first], sums + point * width, X.n * sizeof(double))
                space.spend(<double>(vector_starts[j + 1] - vector_starts[j]) * width * (1 + X.p / 8.0))
                first += strip
    return out.base


cdef enum:
    SAMPLE = 100  # rows of a side from which MATLAB finds its automatic scale


cdef Py_ssize_t sample_side(
    const Rows* X, const double* signs, const double* counts, double side, Py_ssize_t* picks
) noexcept nogil:
    """Evenly spaced rows of one side, where a row counts as the rows that it stands for. Returns their number."""
    cdef Py_ssize_t i, size, taken = 0
    cdef double total = 0, passed = 0
    for i in range(X.n):
        total += counts[i] if signs[i] == side else 0
    size = <Py_ssize_t>min(total, <double>SAMPLE) if total > 0 else 0
    for i in range(X.n):
        passed += counts[i] if signs[i] == side else 0
        while taken < size and rint(taken * ((total - 1) / max(size - 1, 1))) < passed:
            picks[taken] = row_number(X, i)
            taken += 1
    return taken


cdef double median_distance(Workspace space, const Rows* sample, Py_ssize_t n_plus) except -1 nogil:
    """From each of the first `n_plus` rows to the nearest of the others that differs from it; 1 if none does."""
    cdef Py_ssize_t i, k, found = 0, p = sample.p
    cdef Rows X
    new_dense(space, &X, sample.n, p)
    cdef const double* origin = dense_row(sample, 0)
    cdef double least, unit = 0
    for i in range(X.n):
        for k in range(p):
            dense_row(&X, i)[k] = dense_row(sample, i)[k] - origin[k]
        unit = max(unit, largest_size(dense_row(&X, i), X.stride))
    unit = power_of_two_above(unit)
    for k in range(X.n * X.stride):
        X.cells[k] *= 1 / unit
    cdef Rows minus = X
    minus.cells = dense_row(&X, n_plus)
    minus.n -= n_plus
    cdef const vec* tiles = tiles_of(space, &minus, p)
    cdef double* squares = space.take(SAMPLE + TILE)
    cdef double* nearest = space.take(SAMPLE)
    for i in range(n_plus):
        compare_with_tiles(tiles, pieces(minus.n, TILE), p, dense_row(&X, i), 1, True, <vec*>squares)
        least = INFINITY
        for k in range(minus.n):
            least = min(least, squares[k] if squares[k] > 0 else INFINITY)
        nearest[found] = sqrt(least)
        found += least < INFINITY
    space.spend(<double>n_plus * minus.n * p / 8)
    for i in range(found):
        squares[i] = 1
    return unit * weighted_middle(space, nearest, squares, found, found / 2.0, 0.25) if found else 1


def automatic_scales(
    Points points not None, const Py_ssize_t[::1] starts not None, const Py_ssize_t[::1] rows not None,
    const double[::1] signs not None, const double[::1] counts not None, Workspace space not None
):
    """MATLAB's rule, for each learner: the median distance from a +1 row to the nearest -1 row."""
    cdef Py_ssize_t j, first, n_plus, n_minus, count = points.count_learners(starts, rows, False)
    cdef Py_ssize_t picks[2 * SAMPLE]
    cdef int32_t* numbers
    cdef int32_t* used
    cdef Rows X
    check(signs.shape[0] == counts.shape[0] == rows.shape[0], ENTRY_FOR_EACH_ROW)
    cdef double[::1] scales = np.ones(count)
    with nogil:
        space.used = 0
        numbers = <int32_t*>space.zeros(points.X.p // 2 + 1)
        for j in range(count):
            space.used = 1
            first = starts[j]
            X = some_rows(&points.X, &rows[first], starts[j + 1] - first)
            n_plus = sample_side(&X, &signs[first], &counts[first], 1, picks)
            n_minus = sample_side(&X, &signs[first], &counts[first], -1, &picks[n_plus])
            if n_plus and n_minus:
                X = some_rows(&points.X, picks, n_plus + n_minus)
                if X.starts:
                    keep_own_columns(space, &X, numbers, &used)
                    make_dense(space, &X)
                scales[j] = median_distance(space, &X, n_plus)
    return scales.base
