# Classes from float32 sums, wherever those leave no doubt about the exact kernel's answer.
#
# The plan runs as in decode.pxi, on 32 rows at a time, and on these multiples of the losses. With e = 2^-24, each
# computed term is within alpha * term + beta of the true one:
#
#   loss          term                 alpha    beta         because
#   hinge         max(0, 1 - u)        3e       2e           rounding s moves it by |s| e <= (1 + term) e
#   exponential   exp(-u)              1e-4     e^-60        see `exponentials`; u is clamped to [-60, 60]
#   logistic      log(1 + exp(-u))     3e-4     e^-60        the same, and 7e-5 from `log1p_of`
#   linear        1 - u                0        see below
#   quadratic     (1 - s)^2 or s^2     4e       3e           rounding s moves 1 - s by e
#   Hamming       0, 1 or 2            0        0            the sign is taken in float64
#   ONE_SIDED     max(0, -u)           e        see below    for a code without zeros, in place of the logistic and
#                                                            linear losses: the rest of them is alike for all classes
#
# A sum of non-negative terms, at most PANEL + panels additions deep, and the few operations that make it a mean,
# add (PANEL + panels + 8) e to alpha, which makes rho. The linear terms have signs, so there that error is absolute:
# beta = rho (1 + max |s|). The exact kernel is itself off by 1e-13 of its terms' sizes, which the 8 e cover, except
# that ONE_SIDED has dropped some of those: beta = 1e-12 (1 + max |s|). That covers float32's underflow too.
#
# So a computed mean m stands for an exact one within rho |m| + beta (with rho < 0.01, 1.02 times that). A row is
# settled if its two least means are further apart than that for both. Clamping a negative u only lowers a mean, so it
# is harmless if the least mean is too small to hold such a term. Hamming's sums are exact, and so are its ties.

from libc.math cimport INFINITY, M_LN2, M_LOG2E

cdef enum:
    ONE_SIDED = QUADRATIC + 1
    SCREEN = 2 * TILE  # rows at a time, which as floats fill the same vectors
    HALF = VECTORS // 2  # of a slot, which holds one tile of rows

cdef double EPSILON = 2.0 ** -24


cdef inline void exponentials(floats x, floats* rising, floats* falling) noexcept nogil:
    """exp(x) and exp(-x) for |x| <= 60, with relative error under 1e-4.

    With x = (k + r) log 2, the Taylor series to r^4 leaves 0.347^5 / 120 * 2 = 8.4e-5 at the most, and the roundings
    of x and of k + r add 3 |x| e = 1.1e-5.
    """
    cdef floats t = x * each(M_LOG2E), biased = t + each(12582912), r = t - (biased - each(12582912))
    cdef floats square = r * r
    cdef floats even = fused(fused(square, each(0.009618129), each(0.2402265)), square, each(1))
    cdef floats odd = fused(square, each(0.05550411), each(M_LN2))
    rising[0] = shifted(fused(r, odd, even), biased, True)
    falling[0] = shifted(fused(-r, odd, even), biased, False)


cdef inline floats log1p_of(floats x) noexcept nogil:
    """For 0 <= x <= 1, by the Chebyshev fit of log(1 + x) / x; relative error under 7e-5."""
    cdef floats series = fused(fused(x, each(0.04066344), each(-0.1560295)), x, each(0.3054))
    return x * fused(fused(series, x, each(-0.4967887)), x, each(0.9999368))


cdef inline void rough_loss(int loss, floats s, floats* plus, floats* minus) noexcept nogil:
    cdef floats zero = each(0), one = each(1), shared, unused
    if loss == HINGE:
        plus[0], minus[0] = most(one - s, zero), most(one + s, zero)
    elif loss == EXPONENTIAL:
        exponentials(least(most(s, each(-60)), each(60)), minus, plus)
    elif loss == LOGIT:
        exponentials(least(size_of(s), each(60)), &unused, &shared)
        shared = log1p_of(shared)
        plus[0], minus[0] = shared - least(s, zero), shared + most(s, zero)
    elif loss == LINEAR or loss == HAMMING:
        plus[0], minus[0] = one - s, one + s
    elif loss == QUADRATIC:
        plus[0], minus[0] = (one - s) * (one - s), s * s
    else:
        minus[0] = most(s, zero)
        plus[0] = minus[0] - s


cdef inline vec prepared(int loss, const Rule* rule, vec s) noexcept nogil:
    """What has to be done in float64. For Hamming that is the sign, by a product too large to stay under 1."""
    if loss == HAMMING:
        s = (s - splat(0.5 if rule.probabilities else 0)) * splat(2.0 ** 600) * splat(2.0 ** 600)
        return smaller(splat(1), larger(splat(-1), s))
    return s * splat(2 if rule.loss == BINODEVIANCE else 1) if loss == LOGIT else s


cdef inline int read_losses(
    int loss, Rule rule, Window w, Py_ssize_t count, Tiles slots, Py_ssize_t half, floats* peak, int met
) noexcept nogil:
    """Fill one half of the slots from a window of at least four columns, and raise each row's `peak` size."""
    cdef Py_ssize_t i, j, v, place
    cdef vec first[4]
    cdef vec second[4]
    cdef floats s
    cdef floats top[VECTORS]
    cdef vec low = splat(0), high = splat(1)
    for v in range(HALF):
        top[v] = peak[half + v]
    for j in range(0, count, 4):
        j = min(j, count - 4)  # the last four overlap the ones before
        for v in range(HALF):
            read_four(w, j, 2 * v, first, 1)
            read_four(w, j, 2 * v + 1, second, 1)
            for i in range(4):
                if loss == QUADRATIC or loss == HAMMING:  # for which probabilities must be checked throughout
                    low, high = smaller(second[i], smaller(first[i], low)), larger(second[i], larger(first[i], high))
                s = narrow(prepared(loss, &rule, first[i]), prepared(loss, &rule, second[i]))
                top[v] = peak_of(top[v], size_of(s))
                place = 2 * (j + i)
                rough_loss(loss, s, <floats*>at(slots, place) + half + v, <floats*>at(slots, place + 1) + half + v)
    for v in range(HALF):
        peak[half + v] = top[v]
    return met | MET_OUTSIDE_UNIT if any_lane(either(below(low, splat(0)), below(splat(1), high))) else met


cdef int fill_half(
    int loss, const Rule* rule, const Matrix* source, Py_ssize_t row, Py_ssize_t column, Tiles panel, Tiles slots,
    Py_ssize_t half, floats* peak, int met,
) noexcept nogil:
    cdef Py_ssize_t count = min(PANEL, source.columns - column), j, v
    cdef Window w = window(source, row, column, SCREEN)
    if count < 4 or w.layout == SCATTERED or not (met & MET_OUTSIDE_UNIT or loss == QUADRATIC or loss == HAMMING):
        gather(source, row, column, part(panel, 0, count))
        met |= check_unit(part(panel, 0, count))
        for j in range(count, 4):
            for v in range(VECTORS):
                at(panel, j)[v] = splat(0)
        count = max(count, 4)
        w = Window(<const char*>panel.data, 8, 8 * TILE, BY_COLUMN, <const char*>panel.data, False, 0)
    # A constant first argument makes the compiler write one loop for each loss.
    if loss == HINGE:
        return read_losses(HINGE, rule[0], w, count, slots, half, peak, met)
    if loss == EXPONENTIAL:
        return read_losses(EXPONENTIAL, rule[0], w, count, slots, half, peak, met)
    if loss == LOGIT:
        return read_losses(LOGIT, rule[0], w, count, slots, half, peak, met)
    if loss == LINEAR:
        return read_losses(LINEAR, rule[0], w, count, slots, half, peak, met)
    if loss == QUADRATIC:
        return read_losses(QUADRATIC, rule[0], w, count, slots, half, peak, met)
    if loss == HAMMING:
        return read_losses(HAMMING, rule[0], w, count, slots, half, peak, met)
    return read_losses(ONE_SIDED, rule[0], w, count, slots, half, peak, met)


cdef Py_ssize_t settle(
    int loss, const Rule* rule, Tiles sums, const floats* peak, Py_ssize_t* chosen, Py_ssize_t rows
) noexcept nogil:
    """Write each row's class, or RETRY. Returns how many are to be retried."""
    cdef const Code* code = rule.code
    cdef Py_ssize_t k, v, unsettled = 0
    cdef floats best[VECTORS]
    cdef floats second[VECTORS]
    cdef floats index[VECTORS]
    cdef floats value, doubt
    cdef bint uneven = code.fewest < code.most
    cdef bint divide = uneven and rule.decoding == LOSSWEIGHTED, charge = uneven and rule.decoding == ALLWEIN
    cdef double zero_entry = M_LN2 if loss == LOGIT else 0.25 if loss == QUADRATIC else 1
    cdef double rho = (PANEL + pieces(code.columns, PANEL) + 12) * EPSILON, beta = 1e-26, by_peak = 0
    rho += 1e-4 if loss == EXPONENTIAL else 3e-4 if loss == LOGIT else 0
    if loss == HINGE or loss == QUADRATIC:
        beta = 3 * EPSILON
    elif loss == LINEAR or loss == ONE_SIDED:
        beta = by_peak = rho if loss == LINEAR else 1e-12
    if rule.decoding == ALLWEIN:  # the exact kernel's rounding of what the zero entries cost
        beta += 1e-12 * code.columns / code.most
    # Where the divisor is alike for all classes, sums stand for the means, and beta counts once for each term.
    cdef double terms = 1 if divide else code.most
    for v in range(VECTORS):
        best[v], second[v], index[v] = each(INFINITY), each(INFINITY), each(0)
    for k in range(sums.count):
        for v in range(VECTORS):
            value = (<floats*>at(sums, k))[v]
            if divide:
                value = value / each(<float>code.counts[k])
            if charge:
                value = value + each(<float>((code.most - code.counts[k]) * zero_entry))
            second[v] = least(second[v], most(best[v], value))
            index[v] = if_below(value, best[v], each(<float>k), index[v])
            best[v] = least(value, best[v])
    for v in range(VECTORS):
        doubt = fused(peak[v], each(<float>(2.04 * by_peak * terms)), each(<float>(2.04 * beta * terms)))
        doubt = fused(size_of(best[v]) + size_of(second[v]), each(<float>(1.02 * rho)), doubt)
        # Two unequal fractions with denominators up to 2^10 stay unequal in float32.
        if loss != HAMMING or code.most > (1 << 10 if divide else 1 << 22):
            index[v] = if_below(doubt, second[v] - best[v], index[v], each(RETRY))
        index[v] = if_below(most(best[v], peak[v]), each(1e16), index[v], each(RETRY))  # e^60 / 2^30 is more
    for k in range(min(rows, SCREEN)):
        chosen[k] = <int>(<float*>index)[k]
        unsettled += chosen[k] < 0
    return unsettled


cdef inline bint can_screen(const Code* code) noexcept nogil:
    """Class numbers are exact in float32, and rho stays under 0.01."""
    return code.classes <= 1 << 24 and code.columns <= 1 << 23


cdef Py_ssize_t screen(const Rule* rule, const Matrix* source, Py_ssize_t* chosen, int* met) noexcept nogil:
    """Write classes or RETRY for the first rows, and return how many. It gives up where too few rows settle."""
    cdef const Code* code = rule.code
    cdef int loss = LOGIT if rule.loss == BINODEVIANCE else rule.loss
    if code.fewest == code.columns and (loss == LOGIT or loss == LINEAR):
        loss = ONE_SIDED
    cdef Py_ssize_t stripe = stripe_height(source, code.classes, SCREEN), height, row = 0, unsettled = 0, p, t, start
    cdef const int* plan
    cdef const int* following = NULL
    cdef Tiles spare
    cdef void* memory = allocate(PANEL + code.slots + stripe * (code.classes + 1), &spare)
    if memory == NULL:
        return 0
    cdef Tiles panel = take(&spare, PANEL), slots = take(&spare, code.slots), peaks = take(&spare, stripe)
    while row < source.rows and 5 * unsettled <= row:
        height, plan = min(stripe if row else 1, pieces(source.rows - row, SCREEN)), code.plan
        fill(peaks, 0)
        for p in range(pieces(source.columns, PANEL)):
            for t in range(height):
                start = row + t * SCREEN
                met[0] = fill_half(loss, rule, source, start, p * PANEL, panel, slots, 0, <floats*>at(peaks, t), met[0])
                met[0] = fill_half(loss, rule, source, start + TILE if start + TILE < source.rows else start,
                                   p * PANEL, panel, slots, HALF, <floats*>at(peaks, t), met[0])
                following = add_panel(plan, slots, part(spare, t * code.classes, code.classes), True)
            plan = following
        for t in range(height):
            unsettled += settle(loss, rule, part(spare, t * code.classes, code.classes), <floats*>at(peaks, t),
                                chosen + row, source.rows - row)
            row += SCREEN
    free(memory)
    return min(row, source.rows)


def rough(float x):
    """exp(x), exp(-x) and log(1 + exp(-|x|)) as the screen computes them, so that their bounds can be tested."""
    cdef floats results[4]
    rough_loss(EXPONENTIAL, each(x), &results[1], &results[0])
    rough_loss(LOGIT, each(abs(x)), &results[2], &results[3])
    return (<float*>results)[0], (<float*>results)[2 * LANES], (<float*>results)[4 * LANES]
