# Binary scores to negated losses and class numbers, by walking a plan of additions (plan.pxi).

from libc.math cimport INFINITY, M_LN2, NAN

cdef enum:
    HINGE, EXPONENTIAL, BINODEVIANCE, LOGIT, LINEAR, HAMMING, QUADRATIC

cdef enum:
    LOSSWEIGHTED, LOSSBASED, ALLWEIN

BINARY_LOSSES = ("hinge", "exponential", "binodeviance", "logit", "linear", "hamming", "quadratic")
DECODINGS = ("lossweighted", "lossbased", "allwein")

cdef enum:
    # Totals are set aside after this many panels. Rounding error grows with the longest chain of
    # additions, which then stays under 900 (1e-13) up to nine million learners.
    CARRY_EVERY = 256
    MAX_STRIPE = 32


cdef struct Code:  # see Plan in plan.py
    Py_ssize_t classes, columns, slots
    const int* plan
    const double* counts  # non-zero entries in each class's row
    double fewest, most  # of the counts
    const unsigned char* depths
    const Py_ssize_t* own_columns  # or NULL
    const unsigned char* blocks  # for the scan, or NULL
    const unsigned char* signs  # for the scan and the look-up, or NULL


cdef struct Rule:
    const Code* code
    int loss, decoding
    bint probabilities
    # Every g is multiplied by a power of two near 1 / denominator, which is exact and means that
    # a total overflows only if the mean does.
    double scale


cdef struct Totals:  # for one tile of rows
    Tiles sums, carried
    Tiles absent  # abstaining learners of each class, and then of the whole row; set only if `gaps`
    bint gaps


cdef inline void binary_loss(int loss, const Rule* rule, vec s, vec* plus, vec* minus) noexcept nogil:
    """The scaled g(u) for the entries +1 and -1."""
    cdef vec zero = splat(0), half = splat(rule.scale / 2), whole = splat(rule.scale), shared
    if loss == HINGE:
        plus[0] = larger(muladd(s, -half, half), zero)
        minus[0] = larger(muladd(s, half, half), zero)
    elif loss == LINEAR:
        plus[0] = muladd(s, -half, half)
        minus[0] = muladd(s, half, half)
    elif loss == EXPONENTIAL:
        exp_both(s, rule.scale / 2, minus, plus)
    elif loss == HAMMING:
        shared = splat(0.5 if rule.probabilities else 0)
        plus[0] = where(below(s, shared), whole, where(below(shared, s), zero, half))
        minus[0] = whole - plus[0]
    elif loss == QUADRATIC:  # (1 - u)^2 / 2 without forming u = 2s - 1, which would round a small s away
        plus[0] = (splat(1) - s) * (splat(1) - s) * (whole + whole)
        minus[0] = s * s * (whole + whole)
    else:  # only the first half, because two short chains of operations overlap better than one long one
        plus[0] = s
        minus[0] = softplus_argument(magnitude(s + s if loss == BINODEVIANCE else s))


cdef void finish_logistic(Rule rule, Tiles slots) noexcept nogil:
    """The second half of log(1 + exp(-u)) = max(0, -u) + log(1 + exp(-|u|))."""
    cdef Py_ssize_t j, v
    cdef double unit = rule.scale / (2 * M_LN2)
    cdef vec s, shared, slope = splat(unit * (2 if rule.loss == BINODEVIANCE else 1))
    for j in range(0, slots.count, 2):
        for v in range(VECTORS):
            s = at(slots, j)[v]
            # An ulp high and then capped, so that g(0) is exactly 1/2.
            shared = smaller(twice_atanh(at(slots, j + 1)[v], unit * (1 + 2.0 ** -52)), splat(rule.scale / 2))
            at(slots, j)[v] = muladd(smaller(s, splat(0)), -slope, shared)
            at(slots, j + 1)[v] = muladd(larger(s, splat(0)), slope, shared)


cdef inline bint apply_loss(int loss, Rule rule, Window w, Py_ssize_t direct, Tiles scores, Tiles slots) noexcept nogil:
    cdef Py_ssize_t i, j, v
    cdef mask missing = no_lanes()
    cdef vec s[4]
    for j in range(0, direct, 4):
        for v in range(VECTORS):
            read_four(w, j, v, s, 1)
            missing = either(missing, either(either_nan(s[0], s[1]), either_nan(s[2], s[3])))
            for i in range(4):
                binary_loss(loss, &rule, s[i], at(slots, 2 * (j + i)) + v, at(slots, 2 * (j + i) + 1) + v)
    for j in range(direct, scores.count):
        for v in range(VECTORS):
            missing = either(missing, is_nan(at(scores, j)[v]))
            binary_loss(loss, &rule, at(scores, j)[v], at(slots, 2 * j) + v, at(slots, 2 * j + 1) + v)
    if loss == BINODEVIANCE or loss == LOGIT:
        finish_logistic(rule, part(slots, 0, 2 * scores.count))
    return any_lane(missing)


cdef bint fill_slots(const Rule* rule, Window w, Py_ssize_t direct, Tiles scores, Tiles slots) noexcept nogil:
    """Put each column's two losses in slots 2j and 2j + 1, and say whether any score is NaN.

    The first `direct` columns come straight from the caller's array, so that waiting for memory
    overlaps the arithmetic. The others are in `scores`.
    """
    # A constant first argument makes the compiler write one loop for each loss.
    if rule.loss == HINGE:
        return apply_loss(HINGE, rule[0], w, direct, scores, slots)
    if rule.loss == EXPONENTIAL:
        return apply_loss(EXPONENTIAL, rule[0], w, direct, scores, slots)
    if rule.loss == BINODEVIANCE:
        return apply_loss(BINODEVIANCE, rule[0], w, direct, scores, slots)
    if rule.loss == LOGIT:
        return apply_loss(LOGIT, rule[0], w, direct, scores, slots)
    if rule.loss == LINEAR:
        return apply_loss(LINEAR, rule[0], w, direct, scores, slots)
    if rule.loss == HAMMING:
        return apply_loss(HAMMING, rule[0], w, direct, scores, slots)
    return apply_loss(QUADRATIC, rule[0], w, direct, scores, slots)


cdef inline const int* add_panel(const int* plan, Tiles slots, Tiles sums, bint as_floats) noexcept nogil:
    """Run one panel of the plan, and return where the next begins."""
    cdef Py_ssize_t i, k, v, pairs = plan[0], classes = plan[1]
    cdef const int* end
    cdef vec total[VECTORS]
    plan += 2
    for i in range(pairs):
        for v in range(VECTORS):
            total[v] = add(at(slots, plan[0])[v], at(slots, plan[1])[v], as_floats)
        for v in range(VECTORS):
            at(slots, 2 * PANEL + i)[v] = total[v]
        plan += 2
    for i in range(classes):
        k = plan[0]
        end = plan + 2 + plan[1]
        for v in range(VECTORS):
            total[v] = at(slots, plan[2])[v]
        plan += 3
        while plan != end:
            for v in range(VECTORS):
                total[v] = add(total[v], at(slots, plan[0])[v], as_floats)
            plan += 1
        if k < 0:
            for v in range(VECTORS):
                at(sums, ~k)[v] = total[v]
        else:
            for v in range(VECTORS):
                at(sums, k)[v] = add(at(sums, k)[v], total[v], as_floats)
    return plan


cdef const int* add_up(const int* plan, Tiles slots, Tiles sums) noexcept nogil:
    return add_panel(plan, slots, sums, False)


cdef const int* add_up_with_gaps(const int* plan, Tiles scores, Tiles slots, Totals* totals) noexcept nogil:
    """Add 0 for each NaN score; then run the same plan on flags, to count what each class lost."""
    cdef Py_ssize_t j, v
    cdef vec flag
    cdef vec* in_row = at(totals.absent, totals.sums.count)
    if not totals.gaps:
        totals.gaps = True
        fill(totals.absent, 0)
    for j in range(2 * scores.count):
        for v in range(VECTORS):
            at(slots, j)[v] = where(is_nan(at(scores, j >> 1)[v]), splat(0), at(slots, j)[v])
    add_up(plan, slots, totals.sums)
    for j in range(scores.count):
        for v in range(VECTORS):
            flag = where(is_nan(at(scores, j)[v]), splat(1), splat(0))
            at(slots, 2 * j)[v] = flag
            at(slots, 2 * j + 1)[v] = flag
            in_row[v] = in_row[v] + flag
    return add_up(plan, slots, totals.absent)


cdef void pour(Tiles source, Tiles target) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(source.count * VECTORS):
        target.data[i] = target.data[i] + source.data[i]
    fill(source, 0)


cdef inline void finish(Rule rule, Totals totals, double learners, vec* winner, bint keep, bint gaps) noexcept nogil:
    """Turn the sums into negated losses, in place if `keep`, and find the first largest of each row."""
    cdef Py_ssize_t k, v
    cdef vec best[VECTORS]
    cdef vec index[VECTORS]
    cdef mask clash[VECTORS]
    cdef vec value, used, width
    cdef vec zero_entry = splat(-rule.scale / 2 if rule.decoding == ALLWEIN else 0)
    for v in range(VECTORS):
        best[v] = splat(-INFINITY)
        index[v] = splat(NO_CLASS if gaps else UNDECIDED)
        clash[v] = no_lanes()
    for k in range(totals.sums.count):
        for v in range(VECTORS):
            used = splat(rule.code.counts[k])
            width = splat(learners)
            if gaps:
                used = used - at(totals.absent, k)[v]
                width = width - at(totals.absent, totals.sums.count)[v]
            value = muladd(width - used, zero_entry, splat(0)) - at(totals.sums, k)[v]
            clash[v] = either(clash[v], is_nan(value))  # inf - inf
            # A true division, so that equal fractions tie exactly.
            value = value / ((used if rule.decoding == LOSSWEIGHTED else width) * splat(rule.scale))
            if gaps:
                value = where(equal(used, splat(0)), splat(NAN), value)
                index[v] = where(equal(best[v], value), where(below(index[v], splat(0)), splat(UNDECIDED),
                                                              index[v]), index[v])
            index[v] = where(below(best[v], value), splat(k), index[v])
            best[v] = larger(value, best[v])
            if keep:
                at(totals.sums, k)[v] = value
    for v in range(VECTORS):
        winner[v] = where(clash[v], splat(UNDECIDED), index[v])


cdef int add_stripe(
    const Rule* rule, const Matrix* source, Py_ssize_t row, Totals* totals, Py_ssize_t height,
    Tiles panel, Tiles slots, int met,
) noexcept nogil:
    """Sum the losses of `height` tiles of rows, one panel of columns after another."""
    cdef Py_ssize_t p, column, t, direct
    cdef Window w
    cdef const int* plan = rule.code.plan
    cdef const int* following = NULL
    cdef bint long_sum = source.columns > CARRY_EVERY * PANEL
    cdef Tiles scores
    for t in range(height):
        totals[t].gaps = False
        if long_sum:
            fill(totals[t].carried, 0)
    for p in range(pieces(source.columns, PANEL)):
        column = p * PANEL
        scores = part(panel, 0, min(PANEL, source.columns - column))
        for t in range(height):
            w = window(source, row + t * TILE, column, TILE)
            direct = scores.count // 4 * 4 if met & MET_OUTSIDE_UNIT and w.layout != SCATTERED else 0
            if direct == 0:
                gather(source, row + t * TILE, column, scores)
                met |= check_unit(scores)
            elif direct < scores.count:
                gather(source, row + t * TILE, column + scores.count - 4, part(scores, scores.count - 4, 4))
            if fill_slots(rule, w, direct, scores, slots):
                if direct:
                    gather(source, row + t * TILE, column, scores)
                following = add_up_with_gaps(plan, scores, slots, &totals[t])
            else:
                following = add_up(plan, slots, totals[t].sums)
            if long_sum and (p + 1) % CARRY_EVERY == 0:
                pour(totals[t].sums, totals[t].carried)
        plan = following
    if long_sum:
        for t in range(height):
            pour(totals[t].carried, totals[t].sums)
    return met


cdef inline Py_ssize_t stripe_height(const Matrix* source, Py_ssize_t classes, Py_ssize_t rows) noexcept nogil:
    """How many tiles of so many rows to take at once.

    Column-major scores are read in long runs down each column, while their sums fit the L2 cache.
    """
    if max(source.down, -source.down) < max(source.across, -source.across) and source.columns > PANEL:
        return max(1, min(MAX_STRIPE, 2048 // classes, source.rows // rows))
    return 1


cdef int decode_exactly(const Rule* rule, Matrix source, Matrix target, Py_ssize_t* chosen, int met) noexcept nogil:
    """Fill `target` if it has rows, and `chosen` unless it is NULL. Adds to the bits `met`."""
    cdef Py_ssize_t classes = rule.code.classes, row = 0, t, height, stripe = stripe_height(&source, classes, TILE)
    cdef Totals totals[MAX_STRIPE]
    cdef vec winner[VECTORS]
    cdef Tiles spare
    cdef void* memory = allocate(PANEL + rule.code.slots + stripe * (3 * classes + 1), &spare)
    if memory == NULL:
        return met | MET_NO_MEMORY
    cdef Tiles panel = take(&spare, PANEL), slots = take(&spare, rule.code.slots)
    for t in range(stripe):
        totals[t].sums = take(&spare, classes)
    for t in range(stripe):
        totals[t].absent = take(&spare, classes + 1)
        totals[t].carried = take(&spare, classes)
    while row < source.rows:
        height = min(stripe, pieces(source.rows - row, TILE))
        met = add_stripe(rule, &source, row, totals, height, panel, slots, met)
        for t in range(height):
            if totals[t].gaps:
                finish(rule[0], totals[t], source.columns, winner, target.rows > 0, True)
            else:
                finish(rule[0], totals[t], source.columns, winner, target.rows > 0, False)
            if target.rows:
                scatter(&target, row, totals[t].sums)
            if chosen != NULL:
                met |= write_classes(chosen + row, source.rows - row, winner)
            row += TILE
    free(memory)
    return met
