# Newton's method for a linear learner: the least of sum_i c_i loss(margin_i) + penalty, with a free intercept.
#
# A row pulls on the plane with alpha = c * share, where its share, from 0 to 1, is a curve of its `position`. For the
# logistic loss that is the sigmoid of minus the margin. The hinge has a jump there, so it is solved by the method of
# multipliers (Hestenes 1969; Rockafellar 1976). Each round spreads the jump over a `width`, and shifts it by the last
# round's share. The shift makes the error fall faster than the width does, so that need not become tiny.
#
# A step is found by conjugate gradients until they take more work than an exact one, for narrow or for wide rows; or
# for the lasso by coordinates (lasso.pxi). Whatever found a plane, it is kept only if `certify` proves it to be near
# the optimum.

cdef enum:
    HINGE, LOGISTIC, LASSO

LOSSES = ("hinge", "logistic", "lasso")

cdef enum:
    MAX_SIDE = 4096  # of a Hessian, which with its factor then takes 270 MB
    MAX_STEPS = 600  # about 10 are needed for the logistic loss, and 40 for the hinge; a cell of 1e37 needs 100 more
    MAX_ROUNDS = 40  # about 10 are needed, and 24 halvings reach the least width
    MAX_STALLS = 10  # steps in a row that go nowhere
    MAX_PRODUCTS = 30_000  # of conjugate gradients, for one solution; text needs a few hundred


cdef struct Fit:
    int loss
    Rows X  # whose last column is all ones, for the intercept. For the lasso it is transposed.
    const float* singles  # its cells as float32, for the first rough steps; or NULL
    Py_ssize_t n, p  # p leaves out that last column
    double aim, floor  # the gap that is wanted, as a part of the gain, and of the objective; see `allowed_gap`
    double constant  # the objective of the best plane without slopes
    double objective, penalty, slack, gap, stretch  # see `measure` and `certify`
    double width
    # For each row:
    double* signs
    double* c
    double* margin
    double* position
    double* alpha
    double* curvature  # times the width
    double* change  # of the margin, along the step
    double* counted  # the alpha that `pulled` holds
    double* held  # the curvature that `hessian` holds
    double* factors  # for the `listed` rows
    int32_t* listed
    int32_t* near  # the rows that may change their share in this round; for the lasso, the columns that may change
    Py_ssize_t n_near
    int32_t* live  # the vectors of rows that have any of those
    Py_ssize_t n_live
    # For each column:
    double* theta
    double* pulled  # sum_i alpha_i sign_i x_i
    double* descent
    double* step
    double* means  # see `precondition`
    double* scales
    # For the exact steps:
    bint exact  # whether they have taken over
    double* hessian  # or NULL for wide rows
    double* row_products  # instead of that, if they are dense
    bint has_row_products
    double* factor  # or NULL if there is neither
    double* peaks  # of the Hessian's diagonal, since it was last built anew
    double products  # made by conjugate gradients, or passes by the lasso
    double unsolved  # the work of those passes since the last exact solution


cdef inline vec softplus(vec x) noexcept nogil:
    return larger(x, splat(0)) + twice_atanh(softplus_argument(magnitude(x)), 1)


cdef inline double move_shares(Fit* fit, bint hinge, double length, double* bend) noexcept nogil:
    """Set alpha and the curvature for a step of that length. Returns what the rows add to the slope along it."""
    cdef const vec* c = <const vec*>fit.c
    cdef const vec* change = <const vec*>fit.change
    cdef const vec* position = <const vec*>fit.position
    cdef const vec* counted = <const vec*>fit.counted
    cdef vec* alphas = <vec*>fit.alpha
    cdef vec* curvatures = <vec*>fit.curvature
    cdef vec x, share, small, large, curvature, slope = splat(0), total = splat(0), rate = splat(-length / fit.width)
    cdef Py_ssize_t k, v
    for k in range(fit.n_live):
        v = fit.live[k]
        x = muladd(change[v], rate, position[v])
        if hinge:
            share = smaller(larger(x, splat(0)), splat(1))
            curvature = where(equal(share, x), c[v], splat(0))
        else:
            small = exp_of(larger(-magnitude(x), splat(-600)))  # subnormal numbers would be slow
            large = splat(1) / (splat(1) + small)
            share = where(below(x, splat(0)), small * large, large)
            curvature = c[v] * small * large * large
        alphas[v] = c[v] * share
        curvatures[v] = curvature
        slope = muladd(counted[v] - c[v] * share, change[v], slope)
        total = muladd(curvature * change[v], change[v], total)
    bend[0] = sum_of(total) / fit.width
    return sum_of(slope)


cdef double try_length(Fit* fit, double length, double* bend) noexcept nogil:
    return move_shares(fit, True, length, bend) if fit.loss == HINGE else move_shares(fit, False, length, bend)


cdef double search_line(Fit* fit, double gain) noexcept nogil:
    """Move to near the least along the step, whose slope starts at -gain. Returns the length, or 0 if none is found.

    The slope rises, and Newton's method, kept in a bracket, finds its zero. A length of -1 is a whole step that
    landed exactly, as it does when no row leaves or joins the hinge's curve.
    """
    cdef double slope, bend, guess, length = 1, low = 0, high = INFINITY
    cdef double own_bend = 0 if fit.loss == LASSO else squared_slopes(fit, fit.step)
    cdef int _trial
    cdef Py_ssize_t k, v
    for k in range(fit.n_live):
        (<vec*>fit.counted)[fit.live[k]] = (<vec*>fit.alpha)[fit.live[k]]
    for _trial in range(60):
        slope = try_length(fit, length, &bend) + length * own_bend - gain
        if fabs(slope) <= 0.1 * gain or (fit.loss == LASSO and length == 1 and slope < 0):  # its zeros lie at 1
            break
        if slope < 0:
            low = length
        else:
            high = length
        guess = length - slope / (bend + own_bend)
        length = guess if low < guess < high else min((low + high) / 2, 4 * length)
    else:
        length = low
        try_length(fit, length, &bend)
    add_multiple(fit.theta, length, fit.step, fit.p + 1)
    for k in range(fit.n_live):
        v = fit.live[k] * LANES
        add_multiple(fit.margin + v, length, fit.change + v, LANES)
        add_multiple(fit.position + v, -length / fit.width, fit.change + v, LANES)
    return -1 if length == 1 and fabs(slope) < 1e-9 * gain else length


cdef inline double squared_slopes(const Fit* fit, double* vector) noexcept nogil:
    """The squared length without the intercept's entry."""
    cdef double total, last = vector[fit.p]
    vector[fit.p] = 0
    total = inner(vector, vector, fit.p)
    vector[fit.p] = last
    return total


cdef void measure(Fit* fit, double stretch) noexcept nogil:
    """Set the objective of the plane times `stretch`, and the `slack`: the part of the gap that the width causes."""
    cdef const vec* c = <const vec*>fit.c
    cdef const vec* margin = <const vec*>fit.margin
    cdef vec shortfall, loss, losses = splat(0), slack = splat(0)
    cdef Py_ssize_t v
    for v in range(pieces(fit.n, LANES)):
        if fit.loss == HINGE:
            shortfall = splat(1) - margin[v] * splat(stretch)
            loss = c[v] * larger(shortfall, splat(0))
            slack = slack + (loss - (<const vec*>fit.alpha)[v] * shortfall)
        else:
            loss = c[v] * softplus(larger(-margin[v], splat(-600)))
        losses = losses + loss
    fit.penalty = lasso_penalty(fit) if fit.loss == LASSO else stretch * stretch * squared_slopes(fit, fit.theta) / 2
    fit.objective = fit.penalty + sum_of(losses)
    fit.slack = sum_of(slack)
    fit.stretch = stretch


cdef inline double allowed_gap(const Fit* fit) noexcept nogil:
    """A part of the objective; or of the gain over a constant model, if that is less.

    Small columns gain so little that a plane without slopes would otherwise pass. The optimum gains at least its own
    ridge penalty, which unlike the difference has all its digits.
    """
    cdef double gain = max(fit.constant - fit.objective, fit.penalty)
    return max(fit.aim * min(fit.objective, gain), fit.floor * fit.objective)


cdef void pull(const Fit* fit, int form, const double* factors, double* total) noexcept nogil:
    """total = sum_i factors[i] x_i."""
    cdef Rows X = fit.X
    cdef Py_ssize_t i
    clear(total, fit.p + 1)
    for i in range(X.n):
        if fit.loss == LASSO:
            total[i] = row_times(&X, i, factors) if form == AS_IT_IS else weighted_sum(&X, i, ITS_SIZE, factors)
        elif factors[i] != 0 and form == AS_IT_IS:
            add_row(&X, i, AS_IT_IS, factors[i], total)
        elif factors[i] != 0:
            add_row(&X, i, ITS_SIZE, factors[i], total)


cdef void pull_by_alpha(Fit* fit) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(fit.n):
        fit.factors[i] = fit.alpha[i] * fit.signs[i]
    pull(fit, AS_IT_IS, fit.factors, fit.pulled)


cdef void find_margins(Fit* fit) noexcept nogil:
    cdef Rows X = fit.X
    cdef Py_ssize_t i
    if fit.loss == LASSO:
        lasso_margins(fit, fit.theta, fit.margin)
        return
    for i in range(X.n):
        fit.margin[i] = fit.signs[i] * row_times(&X, i, fit.theta)


cdef double penalty_gap(const Fit* fit, const double* pulled, const double* sizes, double* shrink) noexcept nogil:
    """The penalty's part of the gap. For the lasso, alpha must also `shrink` until no column pulls more than 1.

    Each column's pull is allowed an error of 1e-12 of its terms' `sizes`: alpha has no more digits than that.
    """
    cdef double excess, total = 0, most = 1
    cdef Py_ssize_t j
    if fit.loss != LASSO:
        for j in range(fit.p):
            excess = max(fabs(fit.stretch * fit.theta[j] - pulled[j]) - 1e-12 * sizes[j], 0)
            total += excess * excess / 2
        return total
    for j in range(fit.p):
        most = max(most, fabs(pulled[j]) - 1e-12 * sizes[j])
        total += fit.theta[j] * pulled[j] + 1e-12 * fabs(fit.theta[j]) * sizes[j]
    shrink[0] = 1 / most
    return max(fit.penalty - total / most, 0)


cdef double loss_gap(const Fit* fit, double plus, double minus) noexcept nogil:
    """The rows' part of the gap, when each side's alpha is multiplied by its factor."""
    cdef double factor, share, total = fit.slack, log_plus = log(plus), log_minus = log(minus)
    cdef Py_ssize_t i
    for i in range(fit.n):
        factor = plus if fit.signs[i] > 0 else minus
        if fit.loss == HINGE:
            total += (1 - factor) * fit.alpha[i] * (1 - fit.stretch * fit.margin[i])
        elif factor < 1:  # the relative entropy of the lowered share from the sigmoid's
            share = factor * fit.alpha[i] / fit.c[i]
            total += fit.c[i] * share * (log_plus if fit.signs[i] > 0 else log_minus)
            total += fit.c[i] * (1 - share) * log_one_plus(1 - factor, -fit.margin[i])
    return total


cdef inline double log_one_plus(double factor, double exponent) noexcept nogil:
    """log(1 + factor exp(exponent)), where the exponential may overflow."""
    return log1p(factor * exp(exponent)) if exponent < 700 else log(factor) + exponent


cdef int certify(Workspace space, Fit* fit, bint in_full) except -1 nogil:
    """Whether the duality gap, between the plane with its margins and alpha, is small enough. Sets `gap`.

    The dual needs the two sides' alpha to have equal sums, so the heavier side is scaled down. The gap is then a sum
    of terms that are each at least 0, and nothing large cancels. Unless it is wanted `in_full`, a gap that is plainly
    too large is only estimated.
    """
    cdef Py_ssize_t i
    cdef double plus = 0, minus = 0, nearest = 1, shrink = 1, plain, rows_part, ratio
    measure(fit, 1)
    if fit.loss == HINGE:
        # Rows that belong on the margin fall a hair inside it, which costs much if c is large. A stretch clears them.
        for i in range(fit.n):
            nearest = min(nearest, fit.margin[i] if fit.alpha[i] < fit.c[i] else 1)
        plain = fit.slack
        if nearest > (0.5 if fit.aim > 1e-9 else 1 - 1e-10):  # it also costs the plane that much of its precision
            measure(fit, (1 + 1e-13) / nearest)
            if not fit.slack < plain:
                measure(fit, 1)
    fit.gap = fit.slack
    if not (in_full or fit.gap <= allowed_gap(fit)):
        return False

    for i in range(fit.n):
        plus += fit.alpha[i] * (fit.signs[i] > 0)
        minus += fit.alpha[i] * (fit.signs[i] < 0)
    ratio = minus / plus if plus + minus > 0 else 1
    plus = min(ratio, 1)
    minus = min(1 / ratio, 1)
    for i in range(fit.n):
        fit.factors[i] = fit.alpha[i] * (plus if fit.signs[i] > 0 else -minus)
    pull(fit, AS_IT_IS, fit.factors, fit.descent)
    clear(fit.step, fit.p + 1)
    fit.gap = penalty_gap(fit, fit.descent, fit.step, &shrink)
    rows_part = loss_gap(fit, shrink * plus, shrink * minus)
    space.spend(3 * fit.X.n * row_work(&fit.X))
    if not fit.gap + rows_part <= allowed_gap(fit) and (in_full or fit.loss != LASSO):
        for i in range(fit.n):
            fit.factors[i] = fabs(fit.factors[i])
        pull(fit, ITS_SIZE, fit.factors, fit.step)
        fit.gap = penalty_gap(fit, fit.descent, fit.step, &shrink)
        if fit.loss == LASSO:
            rows_part = loss_gap(fit, shrink * plus, shrink * minus)
    fit.gap += rows_part
    return fit.gap <= allowed_gap(fit) < INFINITY


cdef int centre_intercept(Workspace space, Fit* fit) except -1 nogil:
    """Take the intercept of least hinge loss; the middle one, as in libsvm, if there is an interval of them."""
    cdef double move, plus = 0, minus = 0
    cdef Py_ssize_t i
    for i in range(fit.n):
        fit.factors[i] = fit.signs[i] * (1 - fit.margin[i])  # the move that puts the row on its margin
        plus += fit.c[i] * (fit.signs[i] > 0)
        minus += fit.c[i] * (fit.signs[i] < 0)
    move = weighted_middle(space, fit.factors, fit.c, fit.n, plus, 1e-12 * min(plus, minus))
    fit.theta[fit.p] += move
    add_multiple(fit.margin, move, fit.signs, fit.n)
    return 0


cdef double find_descent(Fit* fit, bint anew) noexcept nogil:
    """Minus the gradient. Unless it is made `anew`, only the rows that changed are visited. Returns its square."""
    cdef Rows X = fit.X
    cdef Py_ssize_t i, k, count = 0
    if anew:
        pull_by_alpha(fit)
    else:
        for k in range(fit.n_near):
            i = fit.listed[count] = fit.near[k]
            count += fit.alpha[i] != fit.counted[i]
        for k in range(count):
            i = fit.listed[k]
            add_row(&X, i, AS_IT_IS, (fit.alpha[i] - fit.counted[i]) * fit.signs[i], fit.pulled)
    for k in range(fit.p):
        fit.descent[k] = fit.pulled[k] - fit.theta[k]
    fit.descent[fit.p] = fit.pulled[fit.p]
    return inner(fit.descent, fit.descent, fit.p + 1)


cdef Py_ssize_t list_curved(Fit* fit) noexcept nogil:
    """List the rows that have any curvature, with that as their factors."""
    cdef Py_ssize_t i, k, count = 0
    for k in range(fit.n_near):
        i = fit.listed[count] = fit.near[k]
        fit.factors[count] = fit.curvature[i]
        count += fit.curvature[i] > 0
    return count


cdef inline double least_bend(const Fit* fit) noexcept nogil:
    """What stands in for the intercept's curvature, when no row is on the curve."""
    return fit.c[0] / fit.width


cdef int update_hessian(Workspace space, Fit* fit, bint anew) except -1 nogil:
    """Add and remove the rows whose curvature has changed, unless that is more work or leaves too few digits."""
    cdef Py_ssize_t i, k, count = 0, n_curved = 0, size = padded(fit.p + 1)
    for k in range(0 if anew else fit.n_near):
        i = fit.listed[count] = fit.near[k]
        fit.factors[count] = fit.curvature[i] - fit.held[i]
        count += fit.curvature[i] != fit.held[i]
        n_curved += fit.curvature[i] > 0
    anew = count >= n_curved
    if anew:
        count = list_curved(fit)
        clear(fit.hessian, size * size)
        clear(fit.peaks, size)
    add_weighted_squares(space, fit.hessian, &fit.X, fit.listed, fit.factors, count)
    for k in range(fit.p + 1):
        fit.peaks[k] = max(fit.peaks[k], fit.hessian[k * size + k])
        if not anew and (fit.hessian[k * size + k] + fit.width) < 1e-4 * fit.peaks[k]:
            return update_hessian(space, fit, True)
    for k in range(fit.n_live):
        (<vec*>fit.held)[fit.live[k]] = (<vec*>fit.curvature)[fit.live[k]]
    return 0


cdef int narrow_step(Workspace space, Fit* fit) except -1 nogil:
    cdef Py_ssize_t i, v, p = fit.p, size = padded(p + 1)
    update_hessian(space, fit, fit.loss != HINGE or not fit.exact)
    fit.exact = True
    for i in range(size):
        for v in range(i // LANES, size // LANES):
            (<vec*>(fit.factor + i * size))[v] = (<vec*>(fit.hessian + i * size))[v] * splat(1 / fit.width)
        fit.factor[i * size + i] += i < p
    if not fit.factor[p * size + p] > 0:
        fit.factor[p * size + p] = least_bend(fit)
    factorise(space, fit.factor, p + 1)
    memcpy(fit.step, fit.descent, size * sizeof(double))
    solve_factored(fit.factor, p + 1, fit.step)
    return 0


cdef int wide_step(Workspace space, Fit* fit) except -1 nogil:
    """The exact step, from a system with an unknown u for each row on the curve (Woodbury's identity).

    With h the rows' curvature, (X X' + 1 / h) u = X descent + the intercept's step; u sums to the intercept's
    descent; and the slopes' step is descent - X' u.
    """
    cdef Py_ssize_t a, b, p = fit.p, count = list_curved(fit), size = padded(count)
    cdef const double* row
    cdef double shift = fit.descent[p], total = 0
    if not fit.has_row_products:
        find_products(space, fit.row_products, &fit.X, p)
    fit.exact = fit.has_row_products = True
    cdef double* u = space.zeros(count)
    cdef double* per_shift = space.zeros(count)
    memcpy(fit.step, fit.descent, p * sizeof(double))
    fit.step[p] = 0
    clear(fit.factor, size * size)
    for a in range(count):
        row = fit.row_products + fit.listed[a] * padded(fit.n)
        for b in range(a, count):
            fit.factor[a * size + b] = row[fit.listed[b]]
        fit.factor[a * size + a] += min(fit.width / fit.factors[a], 1e300)
        u[a] = row_times(&fit.X, fit.listed[a], fit.step)
        per_shift[a] = 1
    factorise(space, fit.factor, count)
    solve_factored(fit.factor, count, u)
    solve_factored(fit.factor, count, per_shift)
    for a in range(count):
        shift -= u[a]
        total += per_shift[a]
    shift /= total if count else least_bend(fit)
    for a in range(count):
        add_row(&fit.X, fit.listed[a], AS_IT_IS, -u[a] - shift * per_shift[a], fit.step)
    fit.step[p] = shift
    space.used -= 2
    return 0


cdef void precondition(Fit* fit, Py_ssize_t count) noexcept nogil:
    """For the listed rows. It eliminates the intercept, which centres the columns under the curvature, and scales."""
    cdef Rows X = fit.X
    cdef Py_ssize_t j, k, p = fit.p
    cdef double total, diagonal, typical = 0
    clear(fit.means, p + 1)
    clear(fit.scales, p + 1)
    for k in range(count):
        add_row(&X, fit.listed[k], AS_IT_IS, fit.factors[k], fit.means)
        add_row(&X, fit.listed[k], SQUARED, fit.factors[k], fit.scales)
    total = fit.scales[p] if count else least_bend(fit)
    for j in range(p):
        fit.means[j] /= total
        diagonal = max(fit.scales[j] - total * fit.means[j] * fit.means[j], 0)
        # The whole diagonal would spread the many eigenvalues that wide rows leave at 1 (Hsia and others 2018).
        fit.scales[j] = 1 / (1 + diagonal / 100)
        typical += (1 + diagonal) * fit.scales[j]
    fit.means[p] = 0
    fit.scales[p] = (typical / p if p else 1) / total  # which puts the intercept's eigenvalue among the others


cdef int conjugate_step(Workspace space, Fit* fit, double roughness, Py_ssize_t steps) except -1 nogil:
    """Returns whether it got there; it gives up once an exact step would have been less work.

    It also sets `change` for the rows on the curve.
    """
    cdef Py_ssize_t j, k, made = 0, p = fit.p, count = list_curved(fit)
    cdef double work = 2 * count * row_work(&fit.X) + 2 * p
    # The hinge's Hessian is kept from step to step, and about a quarter of its rows change.
    cdef double exact_work = square_work(&fit.X) * count / (4 if fit.loss == HINGE else 1) + factor_work(p)
    if fit.row_products:  # which are found once, for about ten steps
        exact_work = factor_work(count) + 2 * work + (0 if fit.has_row_products else <double>fit.n * fit.n * p / 320)
    # A rough step is worth about half of an exact one, and needs at least three products.
    cdef double limit = exact_work / 2 / work if fit.factor else INFINITY
    if limit < 3:
        return False
    cdef double* residual = <double*>memcpy(space.take(p + 1), fit.descent, padded(p + 1) * sizeof(double))
    cdef double* scaled = space.zeros(p + 1)
    cdef double* direction = space.zeros(p + 1)
    cdef double* bent = space.take(p + 1)
    cdef double* products = space.zeros(count)
    cdef double* changes = space.zeros(count)
    cdef double length, size, last, earlier = INFINITY, enough = 0, gain = 0
    space.used -= 6
    for k in range(count):
        fit.factors[k] /= fit.width
    if fit.loss == HINGE or steps % 4 == 0:  # the logistic curvature changes slowly
        precondition(fit, count)
    clear(fit.step, p + 1)
    while fit.products < MAX_PRODUCTS:
        last = residual[p]
        for j in range(p):
            scaled[j] = (residual[j] - fit.means[j] * last) * fit.scales[j]
        scaled[p] = last * fit.scales[p] - inner(fit.means, scaled, p)
        size = inner(residual, scaled, p + 1)
        enough = enough or size * roughness
        if not size > enough:
            break
        if made >= limit:
            return False
        length = size / earlier
        for j in range(padded(p + 1)):
            bent[j] = direction[j] = scaled[j] + length * direction[j]
        bent[p] = 0 if count else least_bend(fit) * direction[p]
        add_bent_rows(&fit.X, fit.singles, fit.listed, fit.factors, count, direction, products, bent)
        length = size / inner(direction, bent, p + 1)
        add_multiple(fit.step, length, direction, p + 1)
        add_multiple(changes, length, products, count)
        add_multiple(residual, -length, bent, p + 1)
        earlier = size
        made += 1
        fit.products += 1
        space.spend(work)
        gain += length * size
        if length * size * made < 10 * roughness * gain:  # it added little beside the mean gain so far
            break
    for k in range(count):
        fit.change[fit.listed[k]] = fit.signs[fit.listed[k]] * changes[k]
    return True


cdef inline bint is_landing(const Fit* fit) noexcept nogil:
    """Whether this is the hinge's last round at full precision. It then goes on until it is exact, since a gap
    of 1e-11 alone would leave the plane only five digits."""
    return fit.loss == HINGE and fit.aim < 1e-9 and fit.slack <= allowed_gap(fit)


cdef double ridge_step(Workspace space, Fit* fit, bint anew, Py_ssize_t steps, double last_gain) except? -1 nogil:
    """Set `step` and `change`, and return the rate at which the objective falls along them.

    Half the gradient's square bounds the gap that a step could close. If that is small already, it returns 0.
    """
    cdef Rows X = fit.X
    cdef Py_ssize_t i, k
    cdef double roughness = 0.01, square = find_descent(fit, anew or fit.loss != HINGE)
    if square <= max(allowed_gap(fit), fit.slack) and not (anew or is_landing(fit)):
        return 0
    if fit.loss == LOGISTIC:  # finer as the optimum nears, but no finer than the end needs
        roughness = min(roughness, max(sqrt(last_gain / fit.objective), allowed_gap(fit) / 2 / square))
    if fit.exact or not conjugate_step(space, fit, roughness, steps):
        if fit.hessian:
            narrow_step(space, fit)
        else:
            wide_step(space, fit)
    for k in range(fit.n_near):
        i = fit.near[k]
        if fit.exact or not fit.curvature[i] > 0:
            fit.change[i] = fit.signs[i] * row_times(&X, i, fit.step)
    space.spend(2 * fit.n_near * row_work(&X) + 2 * fit.n)
    return inner(fit.descent, fit.step, fit.p + 1)


cdef void make_all_live(Fit* fit) noexcept nogil:
    cdef Py_ssize_t v
    fit.n_live = pieces(fit.n, LANES)
    for v in range(fit.n_live):
        fit.live[v] = v


cdef void start_round(Fit* fit, double reach) noexcept nogil:
    """Rows whose margins are further than `reach` from the hinge's curve are taken to keep their shares."""
    cdef Py_ssize_t i, count = 0
    cdef double bend, radius = 0.5 + reach / fit.width
    clear(fit.change, fit.n)
    make_all_live(fit)
    try_length(fit, 0, &bend)
    for i in range(fit.n):
        fit.near[count] = i
        count += (not fabs(fit.position[i] - 0.5) > radius) | (fit.held[i] > 0)
    fit.n_near = count
    fit.n_live = 0
    for i in range(count):
        fit.live[fit.n_live] = fit.near[i] // LANES
        fit.n_live += i == 0 or fit.near[i] // LANES > fit.near[i - 1] // LANES


cdef void shift_hinge(Fit* fit, double width) noexcept nogil:
    cdef Py_ssize_t i
    fit.width = width
    for i in range(fit.n):
        fit.position[i] = fit.alpha[i] / fit.c[i] + (1 - fit.margin[i]) / width


cdef bint any_strayed(Fit* fit, double* at_start, double* reach) noexcept nogil:
    """Bring every margin up to date, and tell whether a row that was left out has reached the hinge's curve.

    `reach` becomes the furthest that a margin has moved from where it was `at_start`.
    """
    cdef Py_ssize_t i, k
    cdef bint strayed = False
    cdef double moved
    memcpy(fit.change, fit.margin, fit.n * sizeof(double))
    find_margins(fit)
    for k in range(fit.n_near):  # their positions have more digits than the margins could give them
        fit.change[fit.near[k]] = fit.margin[fit.near[k]]
    for i in range(fit.n):
        moved = fit.position[i] + (fit.change[i] - fit.margin[i]) / fit.width
        strayed |= min(max(moved, 0), 1) != min(max(fit.position[i], 0), 1)
        fit.position[i] = moved
        at_start[i] -= fit.margin[i]
    reach[0] = largest_size(at_start, fit.n)
    memcpy(at_start, fit.margin, fit.n * sizeof(double))
    return strayed


cdef double small_gain(const Fit* fit) noexcept nogil:
    """A step that gains less than this ends a round. The factors were tuned, and matter little within three times."""
    if fit.loss == LASSO:  # its gap is in proportion to the gradient, and a gain to the square of that
        return fit.gap * min(fit.gap / fit.objective, 0.1)
    if fit.loss == LOGISTIC:  # rough steps leave it to the gradient, unless rounding keeps that large
        return allowed_gap(fit) / (10 if fit.exact else 1e6)
    if is_landing(fit):
        return 1e-22 * fit.objective
    if fit.slack <= allowed_gap(fit):  # the last round
        return allowed_gap(fit) / 1000
    return fit.slack / (20 if fit.exact else 100)


cdef void place_logistic(Fit* fit) noexcept nogil:
    cdef Py_ssize_t i
    cdef double bend
    for i in range(fit.n):
        fit.position[i] = -fit.margin[i]
    try_length(fit, 0, &bend)
    measure(fit, 1)


cdef int minimise(Workspace space, Fit* fit, double width) except -1 nogil:
    """From the plane, margins and alpha that the fit has. Returns whether the result is certified."""
    cdef Py_ssize_t steps, rounds = 0, round_start = 0, stalls = 0
    cdef double gain, length, narrowing, reach
    cdef double* at_start = space.zeros(fit.n)
    cdef bint anew = True
    fit.products = 0
    fit.exact = False
    fit.width = 1
    clear(fit.held, fit.n)
    make_all_live(fit)
    memcpy(at_start, fit.margin, fit.n * sizeof(double))
    if fit.loss == HINGE:
        shift_hinge(fit, width)
    else:
        place_logistic(fit)
    if fit.loss == LASSO:
        if certify(space, fit, False):
            return True
        choose_columns(space, fit)
    else:
        start_round(fit, INFINITY)
        measure(fit, 1)

    gain = fit.objective
    for steps in range(MAX_STEPS):
        gain = lasso_step(space, fit) if fit.loss == LASSO else ridge_step(space, fit, anew, steps, gain)
        length = search_line(fit, gain) if gain > 0 else 0
        measure(fit, 1)
        stalls = 0 if length else stalls + 1
        if stalls > MAX_STALLS or fit.products >= MAX_PRODUCTS or not fit.objective + fabs(gain) < INFINITY:
            break
        anew = not (gain > small_gain(fit) and (length > 0 or (length < 0 and not fit.exact)))
        if fit.singles and (anew or steps > 10):  # by then, more digits may be what is lacking
            fit.singles = NULL
            find_margins(fit)
            place_logistic(fit)
        if not anew:
            continue

        if fit.loss == HINGE and any_strayed(fit, at_start, &reach):
            start_round(fit, max(2 * reach, fit.width))
        elif certify(space, fit, fit.loss != HINGE and gain < 1e-8 * allowed_gap(fit)):
            return True
        elif fit.loss == LASSO:
            choose_columns(space, fit)
        elif fit.loss == HINGE and fit.slack < allowed_gap(fit) / 2 and length > 0 and gain > 1e-20 * fit.objective:
            clear(fit.change, fit.n)  # only the gradient is still too large, and a narrower curve would not help
        elif fit.loss == HINGE:
            rounds += 1
            if rounds > MAX_ROUNDS:
                break
            # Rows that a narrower curve loses come back a few in each step, so a hard round is followed by a mild
            # narrowing. Under a width of 1e-7, a position would keep too few of its margin's digits.
            narrowing = min(max(12.0 / (steps + 1 - round_start), 2), 10) if fit.exact else 2
            round_start = steps + 1
            shift_hinge(fit, max(fit.width / narrowing, 1e-7))
            start_round(fit, reach / 3)  # about as far as the margins will move this time
    find_margins(fit)
    if fit.loss != HINGE:
        place_logistic(fit)
    return certify(space, fit, True)
