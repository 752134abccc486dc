# The derivative of the negated losses by the binary scores, by walking the plan of additions (plan.pxi) backwards.


cdef bint share_out(const Rule* rule, Tiles shares, const Totals* totals, vec* poison) noexcept nogil:
    """Divide each class's upstream by its number of terms, in place, and say whether any is not finite.

    `poison` is then NaN for that row, and 0 for the others.
    """
    cdef Py_ssize_t k, v
    cdef vec used, width
    cdef mask broken = no_lanes()
    for v in range(VECTORS):
        poison[v] = splat(0)
    for k in range(shares.count):
        for v in range(VECTORS):
            used = splat(rule.code.counts[k])
            width = splat(rule.code.columns)
            if totals.gaps:
                used = used - at(totals.absent, k)[v]
                width = width - at(totals.absent, shares.count)[v]
            width = used if rule.decoding == LOSSWEIGHTED else width
            at(shares, k)[v] = where(equal(used, splat(0)), splat(0), at(shares, k)[v] / width)
            poison[v] += at(shares, k)[v] * splat(0)
    for v in range(VECTORS):
        broken = either(broken, is_nan(poison[v]))
    return any_lane(broken)


cdef const int* spread_panel(const int* plan, Tiles shares, Tiles slots) noexcept nogil:
    """The reverse of `add_panel`: each slot gets the shares of the classes that add it. Returns the next panel."""
    cdef Py_ssize_t i, t, v, pairs = plan[0], classes = plan[1]
    cdef const int* halves = plan + 2
    cdef vec share[VECTORS]
    fill(part(slots, 0, 2 * PANEL + pairs), 0)
    plan = halves + 2 * pairs
    for i in range(classes):
        for v in range(VECTORS):
            share[v] = at(shares, max(plan[0], ~plan[0]))[v]
        for t in range(plan[1]):
            add_tile(at(slots, plan[2 + t]), share)
        plan += 2 + plan[1]
    for i in range(pairs - 1, -1, -1):
        for v in range(VECTORS):
            share[v] = at(slots, 2 * PANEL + i)[v]
        add_tile(at(slots, halves[2 * i]), share)
        add_tile(at(slots, halves[2 * i + 1]), share)
    return plan


cdef inline void add_tile(vec* to, const vec* tile) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(VECTORS):
        to[v] += tile[v]


cdef inline vec derivative(int loss, vec s, vec plus, vec minus) noexcept nogil:
    """Of -(plus g(s) + minus g(-s))."""
    cdef vec zero = splat(0), rising, falling
    if loss == HINGE:
        return splat(0.5) * (where(below(s, splat(1)), plus, zero) - where(below(splat(-1), s), minus, zero))
    if loss == LINEAR:
        return splat(0.5) * (plus - minus)
    if loss == QUADRATIC:
        return splat(4) * (plus * (splat(1) - s) - minus * s)
    if loss == EXPONENTIAL:  # a side that nothing pulls on adds 0, even if its slope is infinite
        exp_both(s, 0.5, &rising, &falling)
        return where(equal(plus, zero), zero, plus * falling) - where(equal(minus, zero), zero, minus * rising)
    cdef double steepness = 2 if loss == BINODEVIANCE else 1
    falling = exp_of(magnitude(s) * splat(-steepness))
    rising = where(below(s, zero), plus - minus * falling, plus * falling - minus)
    return rising / muladd(falling, splat(2 * M_LN2 / steepness), splat(2 * M_LN2 / steepness))


cdef inline bint apply_derivative(int loss, Tiles scores, Tiles slots, const vec* poison) noexcept nogil:
    cdef Py_ssize_t j, v
    cdef vec s
    cdef mask missing = no_lanes()
    for j in range(scores.count):
        for v in range(VECTORS):
            s = at(scores, j)[v]
            missing = either(missing, is_nan(s))
            s = where(is_nan(s), splat(0), derivative(loss, s, at(slots, 2 * j)[v], at(slots, 2 * j + 1)[v]))
            at(scores, j)[v] = s + poison[v]
    return any_lane(missing)


cdef bint differentiate(int loss, Tiles scores, Tiles slots, const vec* poison) noexcept nogil:
    """Replace each score by its derivative, and say whether any was NaN."""
    # A constant first argument makes the compiler write one loop for each loss.
    if loss == HINGE:
        return apply_derivative(HINGE, scores, slots, poison)
    if loss == EXPONENTIAL:
        return apply_derivative(EXPONENTIAL, scores, slots, poison)
    return apply_derivative(loss, scores, slots, poison)


cdef int fill_gradient(const Rule* rule, Matrix source, Matrix upstream, Matrix target) noexcept nogil:
    """Returns MET_ bits. MET_NAN says that an upstream was not finite, and that its row of `target` is NaN."""
    cdef Py_ssize_t classes = rule.code.classes, row = 0, column
    cdef const int* plan
    cdef int met = 0
    cdef bint broken
    cdef vec poison[VECTORS]
    cdef Totals totals
    cdef Matrix columns
    cdef Tiles spare, scores
    cdef void* memory = allocate(PANEL + rule.code.slots + 3 * classes + 1, &spare)
    if memory == NULL:
        return MET_NO_MEMORY
    cdef Tiles panel = take(&spare, PANEL), slots = take(&spare, rule.code.slots), shares = take(&spare, classes)
    totals = Totals(shares, take(&spare, classes), take(&spare, classes + 1), False)
    while row < source.rows:
        gather(&upstream, row, 0, shares)
        broken = share_out(rule, shares, &totals, poison)
        plan = rule.code.plan
        column = 0
        while column < source.columns:
            scores = part(panel, 0, min(PANEL, source.columns - column))
            gather(&source, row, column, scores)
            if rule.probabilities:
                met |= check_unit(scores)
            plan = spread_panel(plan, shares, slots)
            if differentiate(rule.loss, scores, slots, poison) and not totals.gaps:
                break
            columns = Matrix(target.data + 8 * column, target.rows, scores.count, target.down, 8, False, NULL)
            scatter(&columns, row, scores)
            column += PANEL
        if column < source.columns:  # a learner abstains: count each class's, and take the tile again
            add_stripe(rule, &source, row, &totals, 1, panel, slots, MET_OUTSIDE_UNIT)
        else:
            met |= MET_NAN if broken else 0
            totals.gaps = False
            row += TILE
    free(memory)
    return met
