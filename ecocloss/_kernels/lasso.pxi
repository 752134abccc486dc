# The lasso's Newton step, by coordinate descent on a working set of columns (Yuan, Ho and Lin 2012). The penalty is
# sum |theta|, and fit.X is transposed, so that its rows are the columns.


cdef double lasso_penalty(const Fit* fit) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(fit.n_near):
        total += fabs(fit.theta[fit.near[k]])
    return total


cdef void lasso_margins(const Fit* fit, const double* theta, double* margins) noexcept nogil:
    cdef Rows X = fit.X
    cdef Py_ssize_t i, k
    for i in range(fit.n):
        margins[i] = theta[fit.p]
    for k in range(fit.n_near):
        if theta[fit.near[k]] != 0:
            add_row(&X, fit.near[k], AS_IT_IS, theta[fit.near[k]], margins)
    for i in range(fit.n):
        margins[i] *= fit.signs[i]


cdef int choose_columns(Workspace space, Fit* fit) except -1 nogil:
    """Those in use, and about as many more of those that `certify` found to pull hardest."""
    cdef double* pulls = space.take(fit.p)
    cdef double* ones = space.take(fit.p)
    cdef Py_ssize_t j, n_used = 0, count = 0, room
    cdef double least = 0.9  # a column that nearly pulls enough to leave 0 may well do so after a step
    for j in range(fit.p):
        n_used += fit.theta[j] != 0
        pulls[count] = fabs(fit.descent[j])
        ones[count] = 1
        count += (fit.theta[j] == 0) & (pulls[count] >= least)
    room = max(n_used, 64)  # fewer would save less than the pass over all the columns that another round takes
    if count > room:
        least = weighted_middle(space, pulls, ones, count, count - room, 0.25)
    count = 0
    for j in range(fit.p):
        fit.near[count] = j
        count += (fit.theta[j] != 0) | (fabs(fit.descent[j]) >= least)
    fit.n_near = count
    space.used -= 2
    return 0


cdef struct Model:  # the quadratic that a step minimises, with the intercept eliminated. Arrays follow the working set.
    double total  # of the rows' curvature
    double* means  # under the curvature
    double* bends
    double* descent
    double* values  # theta + step
    double* bent  # for each row, its curvature times the change of its score, without the intercept's
    double shift  # the mean change of the scores, which the intercept takes back


cdef inline double pull_on(const Fit* fit, const Model* model, Py_ssize_t k) noexcept nogil:
    return model.descent[k] - row_times(&fit.X, fit.near[k], model.bent) + model.total * model.means[k] * model.shift


cdef inline void set_value(const Fit* fit, Model* model, Py_ssize_t k, double value) noexcept nogil:
    add_weighted_row(&fit.X, fit.near[k], value - model.values[k], fit.curvature, model.bent)
    model.shift += (value - model.values[k]) * model.means[k]
    model.values[k] = value


cdef double solve_on_support(
    Workspace space, const Fit* fit, Model* model, const int32_t* support, Py_ssize_t m
) except? -1 nogil:
    """Move to the exact least for these columns with their signs, leaving out each one that reaches 0 on the way.

    Returns the progress, as a pass counts it.
    """
    cdef Py_ssize_t a, b, first, _, size = padded(m)
    cdef double* matrix = space.zeros(size * size)
    cdef double* factor = space.take(size * (size + 1))
    cdef double* descent = space.zeros(m)
    cdef double* values = space.take(m)
    cdef double* move = space.take(m)
    cdef double* column = space.take(fit.n)
    cdef double value, length, progress = 0
    for a in range(m):
        clear(column, fit.n)
        add_weighted_row(&fit.X, fit.near[support[a]], 1, fit.curvature, column)
        for b in range(a + 1, m):
            value = model.total * model.means[support[a]] * model.means[support[b]]
            matrix[a * size + b] = row_times(&fit.X, fit.near[support[b]], column) - value
        matrix[a * size + a] = model.bends[support[a]]
        values[a] = model.values[support[a]]
        descent[a] = pull_on(fit, model, support[a]) - (1 if values[a] > 0 else -1)
        space.spend(m * row_work(&fit.X))
    for _ in range(min(m, <Py_ssize_t>(1e8 / factor_work(m)) + 1)):  # a tenth of a second; passes drop many at once
        memcpy(factor, matrix, size * size * sizeof(double))
        memcpy(move, descent, size * sizeof(double))
        factorise(space, factor, m)
        solve_factored(factor, m, move)
        length = 1
        first = -1
        for a in range(m):
            if 0 < -values[a] / move[a] < length:
                length = -values[a] / move[a]
                first = a
        progress += length * inner(descent, move, m)
        for a in range(m):
            values[a] += length * move[a]
            descent[a] *= 1 - length
        if first < 0:
            break
        values[first] = descent[first] = 0
        for a in range(m):
            matrix[min(a, first) * size + max(a, first)] = a == first
    for a in range(m):
        set_value(fit, model, support[a], values[a])
    space.used -= 6
    return progress


cdef double lasso_step(Workspace space, Fit* fit) except? -1 nogil:
    """Set `step` and `change`, and return the least rate at which the objective falls along them."""
    cdef Py_ssize_t i, j, k, place, count, passes, m = fit.n_near, n_active = m
    cdef Model model = Model(0, space.take(m), space.take(m), space.take(m), space.take(m), space.zeros(fit.n), 0)
    cdef int32_t* active = <int32_t*>space.take(m)
    cdef double imbalance = 0, all_progress = 0, work = 0, gain, squares, value, progress
    cdef uint64_t random = <uint64_t>fit.products
    for i in range(fit.n):
        fit.factors[i] = fit.alpha[i] * fit.signs[i]
        imbalance += fit.factors[i]
        model.total += fit.curvature[i]
    for k in range(m):
        j = fit.near[k]
        model.means[k] = row_times(&fit.X, j, fit.curvature) / model.total
        squares = weighted_sum(&fit.X, j, SQUARED, fit.curvature)
        model.bends[k] = max(squares - model.total * model.means[k] * model.means[k], 1e-14 * squares + 1e-300)
        model.descent[k] = row_times(&fit.X, j, fit.factors) - model.means[k] * imbalance
        model.values[k] = fit.theta[j]
        active[k] = k
        work += 2 * (4 + fit.X.starts[j + 1] - fit.X.starts[j] if fit.X.starts else row_work(&fit.X))

    for passes in range(MAX_PRODUCTS):
        shuffle(&random, active, n_active)
        progress = 0
        count = 0
        for place in range(n_active):
            k = active[place]
            value = model.values[k] * model.bends[k] + pull_on(fit, &model, k)
            value = (value - min(max(value, -1), 1)) / model.bends[k]
            if value != model.values[k]:
                progress += model.bends[k] * (value - model.values[k]) * (value - model.values[k])
                set_value(fit, &model, k, value)
            # After the first pass, a column that is at 0 waits for the next step.
            active[count] = k
            count += value != 0 or passes == 0
        n_active = count
        all_progress += progress
        space.spend(work)
        fit.products += 1
        # Columns that are much alike make coordinates slow. An exact solution is tried each time that they have
        # taken as much work as it does, and again at once if it gained more than they did.
        fit.unsolved += work
        if passes and 0 < count <= MAX_SIDE and fit.unsolved > work * (count + 16) / 4 + factor_work(count):
            fit.unsolved = INFINITY if solve_on_support(space, fit, &model, active, count) > all_progress else 0
            break
        if passes and not progress > all_progress / 1000:  # a finer step would not save a later one
            break

    clear(fit.step, fit.p + 1)
    fit.step[fit.p] = imbalance / model.total - model.shift
    gain = imbalance * imbalance / model.total
    for k in range(m):
        j = fit.near[k]
        fit.step[j] = model.values[k] - fit.theta[j]
        gain += model.descent[k] * fit.step[j] - (fabs(model.values[k]) - fabs(fit.theta[j]))
    lasso_margins(fit, fit.step, fit.change)
    space.used -= 6
    return gain
