# Fitting many linear learners in one call: each one's own copy of its rows, the choice of solver, and the path.
#
# Newton's method (newton.pxi) solves every shape. For the hinge, two methods on the dual are quicker on some, and are
# tried first, for a part of the time that Newton's would take: pairs of rows (smo.pxi) when the rows are few for their
# columns, and single rows (ascent.pxi) when the columns are so many that exact steps are dear.


cdef struct Copy:  # a learner's rows, as (x - centre) / scale and a last column of ones
    Rows X
    Py_ssize_t n, p
    int32_t* places  # of its columns among the points', or NULL if it has them all
    double* origin  # the row of the copy that the learner's own frame makes 0
    double* mean  # of that frame, or NULL if it does not standardise
    double* scale
    float* singles  # X's cells, or NULL
    double* products  # of the rows, or NULL


cdef inline double median_of_three(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef int find_centre(Workspace space, const Rows* X, Py_ssize_t p, double* centre) except -1 nogil:
    """Near the middle of most rows, whatever a few wild ones do: Tukey's median of three medians of three.

    Of sparse columns, only those with a cell in every row can have a large offset, and centring them fills nothing.
    """
    cdef const double* x[9]
    cdef double* row
    cdef Py_ssize_t i, j, mark = space.used
    cdef int32_t* stored = NULL
    cdef bint any_full = False
    if X.starts:
        stored = <int32_t*>space.zeros(X.p)
        for i in range(X.starts[X.n]):
            stored[X.columns[i]] += 1
        for j in range(p):
            any_full |= stored[j] == X.n
    if any_full or not X.starts:
        for i in range(9):
            if X.starts:
                row = space.zeros(X.p)
                add_row(X, (2 * i + 1) * X.n // 18, AS_IT_IS, 1, row)
                x[i] = row
            else:
                x[i] = dense_row(X, (2 * i + 1) * X.n // 18)
        for j in range(p):
            centre[j] = median_of_three(
                median_of_three(x[0][j], x[3][j], x[6][j]), median_of_three(x[1][j], x[4][j], x[7][j]),
                median_of_three(x[2][j], x[5][j], x[8][j])
            )
        for j in range(p if stored else 0):
            centre[j] *= stored[j] == X.n
    space.used = mark
    return 0


cdef int transpose_sparse(Workspace space, Rows* X) except -1 nogil:
    cdef Rows columns
    new_sparse(space, &columns, X.p, X.n, X.starts[X.n])
    cdef Py_ssize_t* ends = columns.starts + 1  # each moves from the start of its column to the end
    cdef Py_ssize_t i, k, j
    for k in range(X.starts[X.n]):
        ends[X.columns[k] + 1] += 1
    for j in range(X.p):
        ends[j + 1] += ends[j]
    for i in range(X.n):
        for k in range(X.starts[i], X.starts[i + 1]):
            j = X.columns[k]
            columns.columns[ends[j]] = i
            columns.cells[ends[j]] = X.cells[k]
            ends[j] += 1
    X[0] = columns
    return 0


cdef int make_copy(
    Workspace space, Copy* copy, Rows X, int loss, int32_t* numbers, const double* v, const double* counts,
    const unsigned char* indicators
) except -1 nogil:
    """With `indicators`, the other columns are standardised."""
    cdef Py_ssize_t i, j, k, p
    cdef Moments moments
    cdef const double* row
    cdef double* to
    cdef float* singles
    copy.places = NULL
    copy.singles = NULL
    copy.n = X.n
    copy.p = X.p
    if X.starts:
        keep_own_columns(space, &X, numbers, &copy.places)
        copy.p = X.p - 1
        # A dense cell costs about a fifth of a sparse one, and tiny problems are solved exactly in any case.
        if X.n * X.p <= max(1 << 15, 5 * X.starts[X.n]):
            make_dense(space, &X)
    p = copy.p
    cdef double* centre = space.zeros(p + 1)
    cdef double* scale = space.take(p + 1)
    copy.origin = space.zeros(p + 1)
    copy.mean = NULL
    copy.scale = scale
    find_centre(space, &X, p, centre)
    for j in range(p + 1):
        scale[j] = 1
        copy.origin[j] = -centre[j]
    copy.origin[p] = 1
    if indicators:
        find_moments(space, &X, v, counts, True, &moments)
        copy.mean = moments.mean
        for j in range(p):
            if indicators[copy.places[j] if copy.places else j]:
                copy.mean[j] = 0
            else:
                scale[j] = moments.deviation[j] or 1
            copy.origin[j] = (copy.mean[j] - centre[j]) / scale[j]

    if X.starts:
        for k in range(X.starts[X.n] if indicators or largest_size(centre, p) else 0):
            X.cells[k] = (X.cells[k] - centre[X.columns[k]]) / scale[X.columns[k]]
        for i in range(X.n):
            X.cells[X.starts[i + 1] - 1] = 1
        copy.X = X
        if loss == LASSO:
            transpose_sparse(space, &copy.X)
    elif loss == LASSO:
        new_dense(space, &copy.X, p + 1, X.n)
        for k in range(pieces(X.n, TILE)):  # a transposition is quick in pieces that stay in the cache
            for j in range(p + 1):
                to = dense_row(&copy.X, j)
                for i in range(k * TILE, min(k * TILE + TILE, X.n)):
                    to[i] = (dense_row(&X, i)[j] - centre[j]) / scale[j] if j < p else 1
    else:
        new_dense(space, &copy.X, X.n, p + 1)
        if loss == LOGISTIC and p >= 64 and X.n * p > 1 << 18:  # conjugate gradients then wait on memory past L2
            copy.singles = <float*>space.take(X.n * copy.X.stride // 2)
        for i in range(X.n):
            row = dense_row(&X, i)
            to = dense_row(&copy.X, i)
            for j in range(p):
                to[j] = (row[j] - centre[j]) / scale[j] if indicators else row[j] - centre[j]
            to[p] = 1
            singles = copy.singles + i * copy.X.stride if copy.singles else NULL
            for j in range(copy.X.stride if singles else 0):
                singles[j] = <float>min(max(to[j], -1e38), 1e38)
    copy.products = NULL
    # Most of so few rows will be support vectors, and their products are quicker to find all at once.
    if suits_pairs(copy, loss) and 24 <= X.n <= p:
        copy.products = space.take(padded(X.n) * padded(X.n))
        find_products(space, copy.products, &copy.X, p)
    return space.spend(4 * copy.X.n * row_work(&copy.X))


cdef inline bint suits_pairs(const Copy* copy, int loss) noexcept nogil:
    """With more rows for each column the sides seldom come apart. Past 512 rows, the ascent is quicker."""
    return loss == HINGE and not copy.X.starts and copy.n <= min(8 * copy.p, 512)


cdef double newton_work(const Fit* fit) noexcept nogil:
    """About what the hinge takes by exact steps: 35 of them, in which each row joins or leaves the Hessian 3 times.

    A step for wide rows passes over them three times.
    """
    cdef double steps = 35 * (800 + fit.n * (4 + row_work(&fit.X)) + factor_work(min(fit.n, fit.p)))
    return steps + (3 * fit.n * square_work(&fit.X) if fit.hessian else 2 * steps)


cdef int put_on_margin(Workspace space, Search* search, Level* level) except -1 nogil:
    """Give all the rows inside their bounds the same residual at once, or go as far that way as the bounds allow."""
    cdef Py_ssize_t a, b, i, m = 0, mark = space.used
    cdef int32_t* free = <int32_t*>space.take(level.n)
    for i in range(level.n):
        free[m] = i
        m += level.low[i] < level.coef[i] < level.high[i]
    # The first of them takes up what the others change by, as the coefficients' sum must stay.
    m = max(m - 1, 0)
    cdef double* matrix = space.zeros(padded(m) * (padded(m) + 1))
    cdef double* move = space.zeros(m + 1)
    cdef const double* row
    cdef const double* first = kernel_row(search, level, free[0]) if m else NULL
    cdef double total = 0, length = 1
    for a in range(m):
        row = kernel_row(search, level, free[a + 1])
        for b in range(a, m):
            matrix[a * padded(m) + b] = row[free[b + 1]] - row[free[0]] - first[free[b + 1]] + first[free[0]]
        matrix[a * padded(m) + a] += least_curvature(first[free[0]])
        move[a] = level.residual[free[a + 1]] - level.residual[free[0]]
    factorise(space, matrix, m)
    solve_factored(matrix, m, move)
    for a in range(m):
        total += move[a]
    move[m] = -total
    for a in range(m + 1 if m else 0):
        i = free[(a + 1) % (m + 1)]
        if move[a]:
            length = min(length, ((level.high[i] if move[a] > 0 else level.low[i]) - level.coef[i]) / move[a])
    for a in range(m + 1 if m and length > 0 and fabs(total) < INFINITY else 0):
        i = free[(a + 1) % (m + 1)]
        add_multiple(level.residual, -length * move[a], kernel_row(search, level, i), level.width)
        set_coef(level, i, moved(level.coef[i], length * move[a], level.high[i] if move[a] > 0 else level.low[i]))
    space.used = mark
    return 0


cdef int by_pairs(Workspace space, Fit* fit, Gram* source, Level* level) except -1 nogil:
    """Returns whether the result is certified.

    Pairs soon find which rows lie on the margin, and are then slow to gain digits, which one exact step gives.
    """
    cdef Search search = Search(source, 0, 0, 0, 0)
    # With more rows than columns the sides may not come apart, and then pairs would take far longer than Newton.
    cdef double work_left = newton_work(fit) / (3 if fit.n > fit.p else 1)
    cdef double tolerance = 0.03, fine = fit.aim / 4
    cdef Py_ssize_t i
    for i in range(fit.n):
        set_bound(level, i, fit.c[i] * fit.signs[i])
    while search_until(space, &search, level, tolerance, 1 << 30, &work_left) and fine > fit.aim / 1000:
        if search.top - search.bottom > fine:
            put_on_margin(space, &search, level)
            work_left -= fit.n * fit.n / 8
            tolerance = max(tolerance / 10, fine)
            continue
        for i in range(fit.n):
            fit.factors[i] = level.coef[i]
            fit.alpha[i] = fabs(level.coef[i])
        pull(fit, AS_IT_IS, fit.factors, fit.theta)
        fit.theta[fit.p] = (search.top + search.bottom) / 2
        find_margins(fit)
        if certify(space, fit, False):
            return True
        fine /= 15
        tolerance = max(tolerance / 10, fine)
    return False


cdef int start_fit(Workspace space, Fit* fit, const Copy* copy, int loss, const double* signs) except -1 nogil:
    cdef Py_ssize_t n = copy.n, p = copy.p, size = padded(p + 1)
    cdef Py_ssize_t width = padded(n) + LANES  # so that the arrays do not fall on the same lines of the cache
    cdef double* by_row = space.zeros(11 * width)
    cdef double* by_column = space.zeros(7 * size)
    memset(fit, 0, sizeof(Fit))
    fit.loss = loss
    fit.X = copy.X
    fit.n = n
    fit.p = p
    fit.signs = <double*>memcpy(by_row, signs, n * sizeof(double))
    fit.c = by_row + width
    fit.margin = by_row + 2 * width
    fit.position = by_row + 3 * width
    fit.alpha = by_row + 4 * width
    fit.curvature = by_row + 5 * width
    fit.change = by_row + 6 * width
    fit.counted = by_row + 7 * width
    fit.held = by_row + 8 * width
    fit.factors = by_row + 9 * width
    fit.listed = <int32_t*>(by_row + 10 * width)
    fit.live = fit.listed + width
    fit.near = <int32_t*>space.take(max(n, p) // 2 + 1)
    fit.theta = by_column
    fit.pulled = by_column + size
    fit.descent = by_column + 2 * size
    fit.step = by_column + 3 * size
    fit.peaks = by_column + 4 * size
    fit.means = by_column + 5 * size
    fit.scales = by_column + 6 * size
    if loss != LASSO and p <= min(2 * n + 64, <Py_ssize_t>MAX_SIDE):  # pages that are never reached cost nothing
        fit.hessian = space.take(size * size)
        fit.factor = space.take(size * (size + 1))
    elif loss != LASSO and not copy.X.starts and n <= MAX_SIDE:
        fit.has_row_products = copy.products != NULL
        fit.row_products = copy.products if copy.products else space.take(padded(n) * padded(n))
        fit.factor = space.take(padded(n) * (padded(n) + 1))

    # Full precision is cheap when an exact step takes about a millisecond, or has at most 128 columns. The ridge
    # logistic gap is the square of the error, and the others are in proportion to it.
    fit.aim = 1e-4
    cdef bint small = <double>n * p * min(n, p) <= 2e7
    if small or p <= 128:
        fit.aim = 1e-9 if loss == LASSO else 1e-16 if loss == LOGISTIC and small else 1e-11
    # The hinge's optimum may truly be constant, and then no part of its gain can be reached.
    fit.floor = max(fit.aim / 1000, 1e-11) if loss == HINGE else 1e-26 if loss == LOGISTIC else 1e-15
    return 0


cdef void set_weights(Fit* fit, const double* v, double total, bint first) noexcept nogil:
    cdef double plus = 0, minus = 0
    cdef Py_ssize_t i
    for i in range(fit.n):
        fit.c[i] = max(total * v[i], 1e-300)
        plus += fit.c[i] * (fit.signs[i] > 0)
        minus += fit.c[i] * (fit.signs[i] < 0)
    if fit.loss == HINGE:
        fit.constant = 2 * min(plus, minus)
        return
    fit.constant = plus * log1p(minus / plus) + minus * log1p(plus / minus)
    if first:
        fit.theta[fit.p] = log(plus) - log(minus)
        add_multiple(fit.margin, fit.theta[fit.p], fit.signs, fit.n)


cdef int drop_noise(Workspace space, Fit* fit) except -1 nogil:
    """Make an SVM that gains nothing, and whose rows' pulls cancel, exactly constant, so that its ties are ties."""
    cdef Py_ssize_t j
    if fit.objective < fit.constant * (1 - 1e-10):
        return 0
    pull(fit, ITS_SIZE, fit.alpha, fit.step)
    for j in range(fit.p):
        if not fabs(fit.theta[j]) <= 1e-9 * fit.step[j]:
            return 0
    clear(fit.theta, fit.p + 1)
    clear(fit.margin, fit.n)
    fit.stretch = 1
    return centre_intercept(space, fit)


cdef struct Outputs:  # each array has a row for each point of the path
    double* coef
    Py_ssize_t coef_stride
    double* alpha  # or NULL
    Py_ssize_t alpha_stride
    double* intercept
    double* gap
    Py_ssize_t count


cdef int fit_path(
    Workspace space, Copy* copy, int loss, const double* signs, const double* v, const double* totals, Py_ssize_t L,
    Outputs out
) except -1 nogil:
    """Each point starts from the last. A method on the dual that has given up once is not tried again."""
    cdef Fit fit
    cdef Gram source = Gram(Shape(1, 0, 1, 0), False, 0, NULL, NULL, copy.products, padded(copy.n), NULL)
    cdef Level level
    cdef Py_ssize_t j, point, mark
    cdef bint solved, rows, pairs = suits_pairs(copy, loss)
    cdef double width
    start_fit(space, &fit, copy, loss, signs)
    cdef double sweep_work = 2 * fit.n * row_work(&fit.X)
    # The ascent takes 10 to 300 sweeps of all the rows' worth, so it is tried if half of Newton's time allows 200.
    cdef double ascent_work = 2000 * sweep_work
    if fit.factor:
        ascent_work = min(ascent_work, newton_work(&fit) / 2)
    rows = loss == HINGE and not pairs and ascent_work > 200 * sweep_work
    if pairs:
        source.rows = NULL if copy.products else &copy.X
        start_level(space, &level, &source, &copy.X, copy.p)
        memcpy(level.residual, signs, copy.n * sizeof(double))
    mark = space.used
    for point in range(L):
        space.used = mark
        set_weights(&fit, v, totals[point], point == 0)
        width = 0.5 if point else 2  # from no plane at all, every row then starts in the middle of the curve
        solved = False
        if pairs:
            solved = pairs = by_pairs(space, &fit, &source, &level)
            if not solved:
                clear(fit.theta, fit.p + 1)
                clear(fit.alpha, fit.n)
                clear(fit.margin, fit.n)
                width = 2
        elif rows:
            solved = rows = by_rows(space, &fit, ascent_work)
            width = 0.5
            if not solved:
                find_margins(&fit)
        if not solved:
            fit.singles = copy.singles
            solved = minimise(space, &fit, width)
            if loss == HINGE:
                for j in range(fit.p + 1):
                    fit.theta[j] *= fit.stretch
                for j in range(fit.n):
                    fit.margin[j] *= fit.stretch
                fit.stretch = 1
                centre_intercept(space, &fit)
        if solved and loss == HINGE:
            drop_noise(space, &fit)

        for j in range(fit.p):
            out.coef[point * out.coef_stride + j] = fit.stretch * fit.theta[j]
        out.intercept[point * out.count] = fit.stretch * inner(fit.theta, copy.origin, fit.p + 1)
        out.gap[point * out.count] = 0 if solved else fit.gap / fit.objective if fit.gap > 0 else INFINITY
        if out.alpha:
            memcpy(out.alpha + point * out.alpha_stride, fit.alpha, fit.n * sizeof(double))
    return 0


def fit_planes(
    Points points not None, const Py_ssize_t[::1] starts not None, const Py_ssize_t[::1] rows not None,
    const double[::1] signs not None, const double[::1] v not None, const double[::1] counts not None,
    const double[:, ::1] totals not None, int loss, const unsigned char[::1] indicators, double[:, ::1] alpha,
    Workspace space not None
):
    """Minimise ``total * sum(v * loss) + penalty`` for each learner, and for each of its rising (B, L) `totals`.

    Unless `indicators` is None, each learner standardises the columns that it does not mark. `alpha`, unless None,
    gets the (L, N) multipliers. Returns the learners' columns end to end: their (B + 1,) starts, their places among
    the points' columns, (L, m) coefficients, and (2, m) means and scales. Then come the (L, B) intercepts, and the
    (L, B) gaps: 0 for a result that is as exact as it should be, and otherwise as a part of the objective.
    """
    cdef Py_ssize_t j, k, first, end, n, mark = 0, size = 0, L = totals.shape[1]
    cdef Py_ssize_t count = points.count_learners(starts, rows, False), N = rows.shape[0], p = points.X.p
    cdef bint standardises = indicators is not None, wants_alpha = alpha is not None
    cdef Rows X
    cdef Copy copy
    cdef Outputs out
    cdef int32_t* numbers
    cdef unsigned char none = 0
    check(signs.shape[0] == v.shape[0] == counts.shape[0] == N, ENTRY_FOR_EACH_ROW)
    check(not wants_alpha or (alpha.shape[0] == L and alpha.shape[1] == N), ENTRY_FOR_EACH_ROW)
    check(not standardises or indicators.shape[0] == p, "the indicators must have an entry for every column")
    check(totals.shape[0] == count and L > 0 and HINGE <= loss <= LASSO, "each learner needs totals and a known loss")
    cdef const unsigned char* marks = &none if standardises else NULL
    if standardises and p:
        marks = &indicators[0]
    for j in range(count):
        X = some_rows(&points.X, &rows[starts[j]], starts[j + 1] - starts[j])
        size += min(count_cells(&X), p) if X.starts else p
    cdef Py_ssize_t[::1] ends = np.zeros(count + 1, np.intp)
    cdef int32_t[::1] places = np.empty(size + 1, np.int32)
    cdef double[:, ::1] coef = np.empty((L, size + 1))
    cdef double[:, ::1] frames = np.empty((2, size + 1 if standardises else 1))
    cdef double[:, ::1] intercept = np.empty((L, count))
    cdef double[:, ::1] gap = np.empty((L, count))
    with nogil:
        space.used = 0
        numbers = <int32_t*>space.zeros(p // 2 + 1 if points.X.starts else 0)
        for j in range(count):
            first = starts[j]
            n = starts[j + 1] - first
            # Under one-vs-all, among other codes, every learner has the same rows.
            if j == 0 or standardises or n != copy.n or memcmp(&rows[first], &rows[first - n], n * sizeof(Py_ssize_t)):
                space.used = 1
                X = some_rows(&points.X, &rows[first], n)
                make_copy(space, &copy, X, loss, numbers, &v[first], &counts[first], marks)
                mark = space.used
            space.used = mark
            end = ends[j]
            out = Outputs(&coef[0, end], size + 1, NULL, N, &intercept[0, j], &gap[0, j], count)
            if wants_alpha:
                out.alpha = &alpha[0, first]
            fit_path(space, &copy, loss, &signs[first], &v[first], &totals[j, 0], L, out)
            for k in range(copy.p):
                places[end + k] = copy.places[k] if copy.places else k
            if standardises:
                memcpy(&frames[0, end], copy.mean, copy.p * sizeof(double))
                memcpy(&frames[1, end], copy.scale, copy.p * sizeof(double))
            ends[j + 1] = end + copy.p
    end = ends[count]
    means_and_scales = frames.base[:, :end] if standardises else np.broadcast_to([[0.0], [1.0]], (2, end))
    return ends.base, places.base[:end], coef.base[:, :end], means_and_scales, intercept.base, gap.base


def plane_scores(
    Points points not None, const Py_ssize_t[::1] starts not None, const Py_ssize_t[::1] rows not None,
    const Py_ssize_t[::1] ends not None, const int32_t[::1] places not None, const double[:, :] slopes not None,
    const double[:] means not None, Workspace space not None
):
    """(L, N): ``(x - means) @ slopes`` for each learner's own rows. Its columns are as `fit_planes` gives them."""
    cdef Py_ssize_t i, j, k, point, count = points.count_learners(starts, rows, False), m = places.shape[0]
    cdef Rows X = points.X
    cdef double total, offset
    cdef double* weights
    cdef double* centre
    cdef const double* row
    cdef bint valid = ends.shape[0] == count + 1 and all_within(ends, 0, m + 1)
    valid &= slopes.shape[1] == means.shape[0] == m
    for k in range(m):
        valid &= (0 <= places[k]) & (places[k] < X.p)
    check(valid, "the learners' columns must be among the points'")
    cdef double[:, ::1] out = np.empty((slopes.shape[0], rows.shape[0]))
    with nogil:
        space.used = 0
        weights = space.zeros(X.p)
        centre = space.zeros(X.p)
        for j in range(count):
            for point in range(slopes.shape[0]):
                offset = 0
                for k in range(ends[j], ends[j + 1]):
                    weights[places[k]] = slopes[point, k]
                    centre[places[k]] = means[k]
                    offset += slopes[point, k] * means[k]
                for i in range(starts[j], starts[j + 1]):
                    if X.starts:
                        total = row_times(&X, rows[i], weights) - offset
                    else:
                        row = dense_row(&X, rows[i])
                        total = centred_product(row, centre, weights, X.p)
                    out[point, i] = total
                space.spend((starts[j + 1] - starts[j]) * row_work(&X))
            for k in range(ends[j], ends[j + 1]):
                weights[places[k]] = 0
    return out.base


cdef inline double centred_product(
    const double* row, const double* centre, const double* weights, Py_ssize_t p
) noexcept nogil:
    """The row need not be aligned. Data with a large offset keeps its digits only if it is centred first."""
    cdef vec sums = splat(0)
    cdef Py_ssize_t k
    for k in range(p // LANES):
        sums = muladd(load(<const char*>(row + k * LANES), False) - (<vec*>centre)[k], (<vec*>weights)[k], sums)
    cdef double total = sum_of(sums)
    for k in range(p - p % LANES, p):
        total += (row[k] - centre[k]) * weights[k]
    return total
