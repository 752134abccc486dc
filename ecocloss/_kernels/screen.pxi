# Classes from float32 sums, wherever those leave no doubt about the exact kernel's answer.
#
# The plan runs as in decode.pxi, on 32 rows at a time, and on these multiples of the losses. With e = 2^-24, each
# computed term is within alpha * term + beta of the true one:
#
#   loss          term                 alpha    beta         because
#   hinge         max(0, 1 - u)        3e       2e           rounding s moves it by |s| e <= (1 + term) e
#   exponential   exp(-u)              1e-4     e^-60        see `exponentials`; u is clamped to [-60, 60]
#   logistic      log(1 + exp(-u))     3e       6.1e-5       see `root_of_softplus`; rounding s is as for hinge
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

include "floats.pxi"

cdef enum:
    ONE_SIDED = QUADRATIC + 1

cdef double EPSILON = 2.0 ** -24
cdef float LARGEST = 1e16  # of a score or a sum that is trusted. A clamped term's share, e^60 / 2^30, is more


cdef inline void exponentials(floats x, floats* rising, floats* falling) noexcept nogil:
    """exp(x) and exp(-x) for |x| <= 60, with relative error under 1e-4.

    With x = (k + r) log 2, the minimax cubic in r leaves 7.5e-5, and the roundings of x and of k + r add
    3 |x| e = 1.1e-5.
    """
    cdef floats biased = fused(x, each(M_LOG2E), each(12582912)), r = fused(x, each(M_LOG2E), each(12582912) - biased)
    cdef floats square = r * r
    cdef floats even = fused(square, each(0.24261113), each(0.99992807))
    cdef floats odd = fused(square, each(0.05517167), each(0.69326099))
    rising[0] = shifted(fused(r, odd, even), biased, True)
    falling[0] = shifted(fused(-r, odd, even), biased, False)


cdef inline floats root_of_softplus(floats a) noexcept nogil:
    """A number whose square is within 6e-5 of log(1 + exp(-a)), for a >= 0.

    The eighth root of that is nearly straight, and has a minimax fit up to 10.
    """
    a = least(a, each(10))
    cdef floats square = a * a
    cdef floats root = fused(fused(a, each(6.7224169e-06), each(-0.00021250634)), square,
                             fused(a, each(0.0022539236), each(-0.0064003965)))
    root = fused(root, square, fused(a, each(-0.085923998), each(0.95521112)))
    root = root * root
    return root * root


cdef inline void rough_loss(int loss, floats s, floats* plus, floats* minus) noexcept nogil:
    cdef floats zero = each(0), one = each(1), root, above
    if loss == HINGE:
        plus[0] = most(one - s, zero)
        minus[0] = most(one + s, zero)
    elif loss == EXPONENTIAL:
        exponentials(least(most(s, each(-60)), each(60)), minus, plus)
    elif loss == LOGIT or loss == BINODEVIANCE:
        s = s + s if loss == BINODEVIANCE else s
        root = root_of_softplus(size_of(s))
        above = most(s, zero)
        plus[0] = fused(root, root, above - s)
        minus[0] = fused(root, root, above)
    elif loss == LINEAR or loss == HAMMING:
        plus[0] = one - s
        minus[0] = one + s
    elif loss == QUADRATIC:
        plus[0] = (one - s) * (one - s)
        minus[0] = s * s
    else:
        minus[0] = most(s, zero)
        plus[0] = minus[0] - s


cdef struct Screen:
    const Rule* rule
    int loss  # a row of the table above
    bint divide  # whether classes differ in their divisors
    double zero_entry  # the term of a score that favours neither side
    double rho, beta, by_peak  # beta grows by `by_peak` times the row's largest score


cdef Screen screen_for(const Rule* rule) noexcept nogil:
    cdef const Code* code = rule.code
    cdef int loss = LOGIT if rule.loss == BINODEVIANCE else rule.loss
    cdef Screen screen
    if code.fewest == code.columns and (loss == LOGIT or loss == LINEAR):
        loss = ONE_SIDED
    screen.rule = rule
    screen.loss = loss
    screen.divide = code.fewest < code.most and rule.decoding == LOSSWEIGHTED
    screen.zero_entry = M_LN2 if loss == LOGIT else 0.25 if loss == QUADRATIC else 1
    screen.rho = (PANEL + pieces(code.columns, PANEL) + 12) * EPSILON
    screen.rho += 1e-4 if loss == EXPONENTIAL else 0
    screen.by_peak = screen.rho if loss == LINEAR else 1e-12 if loss == ONE_SIDED else 0
    screen.beta = 3 * EPSILON if loss == HINGE or loss == QUADRATIC else screen.by_peak + 1e-26
    screen.beta += 6.1e-5 if loss == LOGIT else 0
    if rule.decoding == ALLWEIN:  # the exact kernel's rounding of what the zero entries cost
        screen.beta += 1e-12 * code.columns / code.most
    return screen


cdef enum:  # what a column's two tiles are to hold
    TERMS  # its term for +1, and its term for -1
    TALLIED_TERMS  # the same, for lookup.pxi, which also wants each row's total
    TALLIED_GAPS  # in the first, the gap between its terms. The total is of their sizes


cdef inline floats rough_gap(int loss, floats s) noexcept nogil:
    """The term for -1 less the term for +1. The short forms round no more than that difference would."""
    cdef floats plus, minus
    if loss == ONE_SIDED:
        return s
    if loss == HINGE:
        return s + least(most(s, each(-1)), each(1))
    rough_loss(loss, s, &plus, &minus)
    return minus - plus


cdef inline void write_terms(int form, int loss, Reader* reader, Tiles terms, floats* totals) noexcept nogil:
    """Replace each column's scores, which are in the first of its two tiles."""
    cdef Py_ssize_t j, v
    cdef floats plus, minus, gap
    cdef floats total[VECTORS]
    cdef Ahead ahead = reader.ahead
    for v in range(VECTORS if form != TERMS else 0):
        total[v] = totals[v]
    for j in range(0, terms.count, 2):
        if form == TERMS:  # the look-up has later loops for these
            fetch(&ahead, FETCHES // 2)
        for v in range(VECTORS):
            if form == TALLIED_GAPS:
                gap = rough_gap(loss, floats_at(terms, j)[v])
                floats_at(terms, j)[v] = gap
                total[v] = total[v] + size_of(gap)
            else:
                rough_loss(loss, floats_at(terms, j)[v], &plus, &minus)
                floats_at(terms, j)[v] = plus
                floats_at(terms, j + 1)[v] = minus
                if form == TALLIED_TERMS:
                    total[v] = total[v] + (plus + minus)
    for v in range(VECTORS if form != TERMS else 0):
        totals[v] = total[v]


cdef inline void write_any_loss(
    int form, const Screen* screen, Reader* reader, Tiles terms, floats* totals
) noexcept nogil:
    """Constant arguments make the compiler write one loop for each form and loss."""
    if screen.loss == HINGE:
        write_terms(form, HINGE, reader, terms, totals)
    elif screen.loss == EXPONENTIAL:
        write_terms(form, EXPONENTIAL, reader, terms, totals)
    elif screen.loss == QUADRATIC:
        write_terms(form, QUADRATIC, reader, terms, totals)
    elif screen.loss == ONE_SIDED:
        write_terms(form, ONE_SIDED, reader, terms, totals)
    elif screen.rule.loss == LOGIT:
        write_terms(form, LOGIT, reader, terms, totals)
    elif screen.rule.loss == BINODEVIANCE:
        write_terms(form, BINODEVIANCE, reader, terms, totals)
    else:  # Hamming is linear in the signs
        write_terms(form, LINEAR, reader, terms, totals)


cdef inline Reader reader_for(const Rule* rule, int met) noexcept nogil:
    """Its walk `ahead` is set anew for each tile."""
    return Reader(rule.loss == HAMMING, 0.5 if rule.probabilities else 0, Ahead(NULL, 0, 0, 0, 0), met)


cdef struct Leaders:  # of each row: its two least values, and the first class that has the least
    floats best[VECTORS]
    floats second[VECTORS]
    floats index[VECTORS]


cdef inline Py_ssize_t write_leaders(const Leaders* leaders, Py_ssize_t* chosen, Py_ssize_t rows) noexcept nogil:
    """Returns how many are RETRY."""
    cdef Py_ssize_t i
    cdef int index, unsettled = 0
    for i in range(min(rows, SCREEN)):
        index = <int>(<const float*>leaders.index)[i]
        chosen[i] = index
        unsettled += index < 0
    return unsettled


cdef Py_ssize_t settle(
    Screen screen, Tiles sums, const floats* peak, Py_ssize_t* chosen, Py_ssize_t rows
) noexcept nogil:
    """Write each row's class, or RETRY. Returns how many are to be retried."""
    cdef const Code* code = screen.rule.code
    cdef Py_ssize_t k, v
    cdef Leaders lead
    cdef floats value, doubt
    cdef bint charge = code.fewest < code.most and screen.rule.decoding == ALLWEIN
    # Where the divisor is alike for all classes, sums stand for the means, and beta counts once for each term.
    cdef double terms = 1 if screen.divide else code.most
    for v in range(VECTORS):
        lead.best[v] = lead.second[v] = each(INFINITY)
        lead.index[v] = each(0)
    for k in range(sums.count):
        for v in range(VECTORS):
            value = floats_at(sums, k)[v]
            if screen.divide:
                value = value / each(<float>code.counts[k])
            if charge:
                value = value + each(<float>((code.most - code.counts[k]) * screen.zero_entry))
            lead.second[v] = least(lead.second[v], most(lead.best[v], value))
            lead.index[v] = if_below(value, lead.best[v], each(<float>k), lead.index[v])
            lead.best[v] = least(value, lead.best[v])
    for v in range(VECTORS):
        doubt = fused(peak[v], each(<float>(2.04 * screen.by_peak * terms)), each(<float>(2.04 * screen.beta * terms)))
        doubt = fused(size_of(lead.best[v]) + size_of(lead.second[v]), each(<float>(1.02 * screen.rho)), doubt)
        # Two unequal fractions with denominators up to 2^10 stay unequal in float32.
        if screen.loss != HAMMING or code.most > (1 << 10 if screen.divide else 1 << 22):
            lead.index[v] = if_below(doubt, lead.second[v] - lead.best[v], lead.index[v], each(RETRY))
        lead.index[v] = if_below(most(lead.best[v], peak[v]), each(LARGEST), lead.index[v], each(RETRY))
    return write_leaders(&lead, chosen, rows)


cdef inline bint can_screen(const Code* code) noexcept nogil:
    """Class numbers are exact in float32, and rho stays under 0.01."""
    return code.classes <= 1 << 24 and code.columns <= 1 << 23


cdef Py_ssize_t screen_rows(const Rule* rule, const Matrix* source, Py_ssize_t* chosen, int* met) noexcept nogil:
    """Write classes or RETRY for the first rows, and return how many. It gives up where too few rows settle."""
    cdef const Code* code = rule.code
    cdef Screen screen = screen_for(rule)
    cdef Reader reader = reader_for(rule, met[0])
    cdef Py_ssize_t K = code.classes, stripe = stripe_height(source, K, SCREEN), height, row = 0, unsettled = 0, p, t
    cdef const int* plan
    cdef const int* following = NULL
    cdef Tiles spare, terms
    cdef void* memory = allocate(PANEL + code.slots + stripe * (K + 1), &spare)
    if memory == NULL:
        return 0
    cdef Tiles panel = take(&spare, PANEL), slots = take(&spare, code.slots), peaks = take(&spare, stripe), sums = spare
    while row < source.rows and 5 * unsettled <= row:
        height = min(stripe if row else 1, pieces(source.rows - row, SCREEN))
        plan = code.plan
        fill(peaks, 0)
        for p in range(pieces(source.columns, PANEL)):
            for t in range(height):
                reader.ahead = ahead_of(source, row + t * SCREEN, p * PANEL, PANEL)
                terms = read_floats(&reader, source, row + t * SCREEN, p * PANEL, panel, slots, floats_at(peaks, t))
                write_any_loss(TERMS, &screen, &reader, terms, NULL)
                following = add_panel(plan, slots, part(sums, t * K, K), True)
            plan = following
        for t in range(height):
            unsettled += settle(screen, part(sums, t * K, K), floats_at(peaks, t), chosen + row, source.rows - row)
            row += SCREEN
    free(memory)
    met[0] = reader.met
    return min(row, source.rows)


def rough(float x):
    """exp(x), exp(-x) and log(1 + exp(-|x|)) as the screen computes them, so that their bounds can be tested."""
    cdef floats results[4]
    rough_loss(EXPONENTIAL, each(x), &results[1], &results[0])
    rough_loss(LOGIT, each(abs(x)), &results[2], &results[3])
    return (<float*>results)[0], (<float*>results)[2 * LANES], (<float*>results)[4 * LANES]
