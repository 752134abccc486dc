# The linear SVM's dual by coordinate ascent (Hsieh and others 2008), with shuffling, shrinking and momentum.
#
# A column that is large in many rows makes the rows nearly parallel, and the steps tiny. A step therefore moves such a
# `heavy` column's coefficient by only a part, its `give`, and the rest is built up by proximal steps: after each
# sweep, the coefficient's `anchor` moves towards it. The intercept is such a column, without any penalty.

cdef extern from *:
    void fetch "__builtin_prefetch"(const void* address) noexcept nogil


cdef struct Ascent:
    double* give  # for each column
    double* squares  # for each row, under the gives
    int32_t* heavy
    Py_ssize_t n_heavy
    double* anchor  # for each heavy column
    double typical  # the root mean square of a heavy column, times the root of its give
    int32_t* order  # of the rows, the `active` ones first
    Py_ssize_t active
    uint64_t random
    # For the momentum: where things were at the last push, and where it put alpha.
    double* earlier_alpha
    double* earlier_theta
    double* earlier_anchor
    double* pushed
    double streak


cdef int start_ascent(Workspace space, Fit* fit, Ascent* a) except -1 nogil:
    """No column may hold more than a twentieth of the rows' squares, once those that do are cut down to that."""
    cdef Py_ssize_t i, j, above, p = fit.p
    cdef double* squares = space.zeros(p + 1)
    cdef double total, limit = INFINITY
    for i in range(fit.n):
        add_row(&fit.X, i, SQUARED, 1.0 / fit.n, squares)
    while True:
        total = above = 0
        for j in range(p):
            total += min(squares[j], limit)
            above += (squares[j] > limit) - (0 < squares[j] <= limit)
        # With few columns, each one is more than that share however far they are cut, so the cutting stops at half.
        if not total / 20 < 0.8 * limit or above > 0:
            break
        limit = total / 20
    limit = limit or 1
    a.typical = sqrt(limit)
    a.give = squares
    a.heavy = <int32_t*>space.take(p // 2 + 1)
    a.n_heavy = 0
    for j in range(p + 1):
        a.heavy[a.n_heavy] = j
        a.n_heavy += squares[j] > 2 * limit or j == p
        a.give[j] = limit / squares[j] if squares[j] > 2 * limit or j == p else 1
    a.squares = space.take(fit.n)
    a.order = fit.near
    for i in range(fit.n):
        a.squares[i] = weighted_sum(&fit.X, i, SQUARED, a.give)
        a.order[i] = i
    pull_by_alpha(fit)
    a.anchor = space.take(a.n_heavy)
    for j in range(a.n_heavy):
        a.anchor[j] = fit.theta[a.heavy[j]] - a.give[a.heavy[j]] * fit.pulled[a.heavy[j]]
    a.active = fit.n
    a.random = 0
    a.earlier_alpha = space.zeros(fit.n)
    a.earlier_theta = space.zeros(p + 1)
    a.earlier_anchor = space.zeros(a.n_heavy)
    a.pushed = space.zeros(fit.n)
    a.streak = 0
    return 0


cdef inline void fetch_rows(const Fit* fit, const Ascent* a, Py_ssize_t place) noexcept nogil:
    """Shuffled rows are each a wait for memory. A row's start must have arrived before its cells are asked for."""
    cdef Py_ssize_t k, far = a.order[place + 8], near = a.order[place + 4]
    fetch(fit.X.starts + far)
    fetch(fit.signs + far)
    fetch(fit.alpha + far)
    fetch(fit.c + far)
    fetch(a.squares + far)
    for k in range(fit.X.starts[near], fit.X.starts[near + 1], 8):
        fetch(fit.X.cells + k)
        fetch(fit.X.columns + k)


cdef double sweep(Fit* fit, Ascent* a, double safe) noexcept nogil:
    """Returns the furthest that a margin was from its place. A row at a bound with `safe` to spare is left out."""
    cdef Rows X = fit.X
    cdef Py_ssize_t i, k, kept = 0
    cdef double shortfall, alpha, worst = 0
    shuffle(&a.random, a.order, a.active)
    for k in range(a.active):
        if X.starts and k + 8 < a.active:
            fetch_rows(fit, a, k)
        i = a.order[k]
        shortfall = 1 - fit.signs[i] * row_times(&X, i, fit.theta)
        alpha = fit.alpha[i]
        if (alpha <= 0 and shortfall <= 0) or (alpha >= fit.c[i] and shortfall >= 0):
            if fabs(shortfall) > safe:
                continue
        else:
            worst = max(worst, fabs(shortfall))
            fit.alpha[i] = min(max(alpha + shortfall / a.squares[i], 0), fit.c[i])
            add_weighted_row(&X, i, (fit.alpha[i] - alpha) * fit.signs[i], a.give, fit.theta)
        a.order[k] = a.order[kept]
        a.order[kept] = i
        kept += 1
    a.active = kept
    return worst


cdef double move_anchors(Fit* fit, Ascent* a) noexcept nogil:
    """Returns about the most by which that changes a typical score."""
    cdef Py_ssize_t j, k
    cdef double change, most = 0
    for k in range(a.n_heavy):
        j = a.heavy[k]
        change = fit.theta[j] * (1 - a.give[j] * (j < fit.p)) - a.anchor[k]
        a.anchor[k] += change
        fit.theta[j] += change
        most = max(most, fabs(change) * a.typical / sqrt(a.give[j]))
    return most


cdef inline void carry_on(double* x, double* earlier, double momentum, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    cdef double change
    for k in range(count):
        change = x[k] - earlier[k]
        earlier[k] = x[k]
        x[k] += momentum * change


cdef void push(Fit* fit, Ascent* a) noexcept nogil:
    """Nesterov's momentum, started again when the sweeps turn against it (O'Donoghue and Candes 2015).

    Like texts with different labels, rows that nearly cancel have to climb to their bounds by small steps. On word
    counts with C = 10 this takes a tenth of the sweeps.
    """
    cdef Py_ssize_t i, v
    cdef vec agreement = splat(0)
    cdef vec now
    cdef double alpha, momentum
    for v in range(pieces(fit.n, LANES)):
        now = (<vec*>fit.alpha)[v]
        agreement = muladd(now - (<vec*>a.pushed)[v], now - (<vec*>a.earlier_alpha)[v], agreement)
    a.streak = a.streak + 1 if sum_of(agreement) > 0 else 1
    momentum = (a.streak - 1) / (a.streak + 2)
    carry_on(fit.theta, a.earlier_theta, momentum, fit.p + 1)
    carry_on(a.anchor, a.earlier_anchor, momentum, a.n_heavy)
    carry_on(fit.alpha, a.earlier_alpha, momentum, fit.n)
    for i in range(fit.n):
        alpha = fit.alpha[i]
        if (alpha < 0) | (alpha > fit.c[i]):
            fit.alpha[i] = min(max(alpha, 0), fit.c[i])
            add_weighted_row(&fit.X, i, (fit.alpha[i] - alpha) * fit.signs[i], a.give, fit.theta)
    memcpy(a.pushed, fit.alpha, fit.n * sizeof(double))


cdef double choose_rows(const Fit* fit, Ascent* a) noexcept nogil:
    """With every margin known, make active the rows that may yet move. Returns how far the worst is from its place."""
    cdef Py_ssize_t i
    cdef double shortfall, worst = 0
    for i in range(fit.n):
        shortfall = 1 - fit.margin[i]
        worst = max(worst, shortfall * (fit.alpha[i] < fit.c[i]), -shortfall * (fit.alpha[i] > 0))
    a.active = 0
    for i in range(fit.n):
        a.order[a.active] = i
        a.active += ((0 < fit.alpha[i]) & (fit.alpha[i] < fit.c[i])) | (fabs(1 - fit.margin[i]) <= 2 * worst)
    return worst


cdef int by_rows(Workspace space, Fit* fit, double work_left) except -1 nogil:
    """Returns whether the result is certified."""
    cdef Ascent a
    cdef Py_ssize_t sweeps = 0
    cdef double work, worst, moved, intercept, tolerance = 0.01  # which is enough under a small C
    cdef double safe = INFINITY
    cdef double leeway = INFINITY  # how much further the anchors may move before the rows left out are looked at
    start_ascent(space, fit, &a)
    while work_left > 0:
        work = (a.active + 8) * 2 * row_work(&fit.X) + (fit.n + fit.p) / 2
        work_left -= work
        space.spend(work)
        worst = sweep(fit, &a, safe)
        moved = move_anchors(fit, &a)
        sweeps += 1
        # The rows left out cannot resist the anchors, which would run away if those never came back.
        leeway = min(leeway, 6 * safe) - moved
        safe = max(worst, moved)
        if not max(worst, moved) > tolerance or leeway < 0:
            work_left -= fit.n * (row_work(&fit.X) + 10)
            find_margins(fit)
            intercept = fit.theta[fit.p]
            if leeway >= 0:
                centre_intercept(space, fit)
                if certify(space, fit, False):
                    return True
                a.anchor[a.n_heavy - 1] += fit.theta[fit.p] - intercept
                a.earlier_anchor[a.n_heavy - 1] += fit.theta[fit.p] - intercept
                a.earlier_theta[fit.p] += fit.theta[fit.p] - intercept
            # Unless rows that were left out are to blame, the gap is about in proportion to the tolerance.
            if choose_rows(fit, &a) < 4 * tolerance and leeway >= 0:
                tolerance *= min(max(allowed_gap(fit) / 2 / fit.gap, 0.05), 0.5)
            safe = leeway = INFINITY
        elif sweeps >= 10 and sweeps % 2 == 0:  # easy problems end sooner, and one sweep's move is mostly noise
            push(fit, &a)
    return False
