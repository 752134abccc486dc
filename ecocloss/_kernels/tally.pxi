# Per-class sums, from which any weighted loss follows under any prior.
#
# A class's row is (scale, weight, total, unassigned): the sums of w, of w * term, and of w over the rows
# that no class claimed, each times `scale`. That is a power of two that keeps the class's largest weight
# near 2^-40, so that weights and terms of any size add up without overflow.
# A new tally has scale 2^1000 and zero sums.
#
# A class's multiplier turns its sums into its part of the whole, up to a common factor.

from libc.math cimport INFINITY, frexp, ldexp
from libc.stdlib cimport free, malloc
from libc.string cimport memset

cdef extern from * nogil:
    bint unlikely(bint)  # Cython's own hint

cdef enum:
    SCALE, WEIGHT, TOTAL, UNASSIGNED
    FEW = 255  # classes
    COPIES = 4

cdef double HEAVIEST = 2.0 ** -40


cdef void rescale(double* sums, double scale) noexcept nogil:
    cdef int i
    for i in range(WEIGHT, UNASSIGNED + 1):
        if -INFINITY < sums[i] < INFINITY:
            sums[i] *= scale / sums[SCALE]
    sums[SCALE] = scale


cdef void make_room(double* sums, double weight) noexcept nogil:
    cdef int exponent
    frexp(weight, &exponent)
    rescale(sums, ldexp(HEAVIEST, -exponent))


cdef void count_errors(double[:, ::1] sums, const Py_ssize_t[::1] truth, const Py_ssize_t[::1] chosen) noexcept nogil:
    """The usual case, of few classes and unit weights and costs, in integers."""
    cdef Py_ssize_t counts[FEW + 1][3]  # right, wrong and unassigned; the first row is for NO_CLASS
    cdef Py_ssize_t i, k
    memset(counts, 0, (sums.shape[0] + 1) * sizeof(counts[0]))
    for i in range(truth.shape[0]):
        counts[truth[i] + 1][(chosen[i] != truth[i]) + (chosen[i] < 0)] += 1
    for k in range(sums.shape[0]):
        i = counts[k + 1][0] + counts[k + 1][1] + counts[k + 1][2]
        if i:
            if sums[k, SCALE] > HEAVIEST:
                make_room(&sums[k, 0], 1)
            sums[k, WEIGHT] += i * sums[k, SCALE]
            sums[k, TOTAL] += counts[k + 1][1] * sums[k, SCALE]
            sums[k, UNASSIGNED] += counts[k + 1][2] * sums[k, SCALE]


cdef void add_terms(double[:, ::1] sums, const Py_ssize_t[::1] truth, const double[::1] terms) noexcept nogil:
    """The same case, for given terms. Rows take turns among copies of the sums, so that few wait for the one before."""
    cdef double totals[FEW + 1][COPIES][2]  # the count, and the terms times HEAVIEST
    cdef Py_ssize_t i, k
    cdef double* total
    memset(totals, 0, (sums.shape[0] + 1) * sizeof(totals[0]))
    for i in range(truth.shape[0]):
        total = totals[truth[i] + 1][<size_t>i % COPIES]
        total[0] += 1
        total[1] += terms[i] * HEAVIEST
    for k in range(sums.shape[0]):
        for i in range(COPIES):
            total = totals[k + 1][i]
            if total[0]:
                if sums[k, SCALE] > HEAVIEST:
                    make_room(&sums[k, 0], 1)
                sums[k, WEIGHT] += total[0] * sums[k, SCALE]
                sums[k, TOTAL] += total[1] * (sums[k, SCALE] / HEAVIEST)


cdef inline bint add_rows(
    double* sums, Py_ssize_t K, const Py_ssize_t[::1] truth, const double* weights, const double* terms,
    const Py_ssize_t* chosen, const double* cost, bint given,
) noexcept nogil:
    """Any case. The terms are `given`, or else those of `chosen`. Returns whether the weights are valid."""
    cdef bint valid = True
    cdef Py_ssize_t i, k
    cdef double weight = 1, scaled, term, heaviest = HEAVIEST
    cdef double[2] unit_cost = [0, 1]
    cdef double* row
    for i in range(truth.shape[0]):
        k = truth[i]
        if weights != NULL:
            weight = weights[i]
        row = sums + 4 * max(k, 0)
        scaled = weight * row[SCALE]
        if unlikely(not 0 < scaled <= heaviest or k == NO_CLASS):
            if not 0 < weight < INFINITY:
                valid &= weight == 0
                continue
            if k == NO_CLASS:
                continue
            if scaled:
                make_room(row, weight)
                scaled = weight * row[SCALE]
            elif given and not -INFINITY < terms[i] < INFINITY:  # too light to register, but inf is inf
                row[TOTAL] += terms[i]
                continue
        if given:
            term = terms[i]
        elif unlikely(chosen[i] < 0):
            row[UNASSIGNED] += scaled
            term = 0
        else:  # a look-up, because a branch on being right would often be mispredicted
            term = unit_cost[chosen[i] != k] if cost == NULL else cost[k * K + chosen[i]]
        row[WEIGHT] += scaled
        row[TOTAL] += scaled * term
    return valid


def tally(
    double[:, ::1] sums not None, const Py_ssize_t[::1] truth not None, const double[::1] weights,
    const double[::1] terms, const Py_ssize_t[::1] chosen, const double[:, ::1] cost,
):
    """Add rows whose term is `terms`, or else the cost of `chosen`. None is unit weights and unit costs.

    Returns False if a weight is negative, NaN or infinite.
    """
    cdef bint weighted = weights is not None, given = terms is not None, costed = cost is not None
    cdef bint valid = True
    cdef Py_ssize_t n = truth.shape[0], K = sums.shape[0]
    check(K >= 1 and sums.shape[1] == 4, "a tally must have four sums for each class")
    check(all_within(truth, NO_CLASS, K), "a true class is out of range")
    check(not weighted or weights.shape[0] == n, "there must be a weight for each row")
    if given:
        check(terms.shape[0] == n, "there must be a term for each row")
    else:
        check(chosen is not None and chosen.shape[0] == n, "there must be a term or a chosen class for each row")
        if costed:  # otherwise a chosen class is only compared
            check(cost.shape[0] == cost.shape[1] == K, "the cost must have a row and a column for each class")
            check(all_within(chosen, RETRY, K), "a chosen class is out of range")
    if not n:
        return True
    cdef const double* own_weights = &weights[0] if weighted else NULL
    cdef const double* own_cost = &cost[0, 0] if costed and not given else NULL
    with nogil:
        if given and not weighted and K <= FEW:
            add_terms(sums, truth, terms)
        elif given:
            valid = add_rows(&sums[0, 0], K, truth, own_weights, &terms[0], NULL, NULL, True)
        elif not (weighted or costed) and K <= FEW:
            count_errors(sums, truth, chosen)
        else:
            valid = add_rows(&sums[0, 0], K, truth, own_weights, NULL, &chosen[0], own_cost, False)
    return valid


def merge_tallies(double[:, ::1] sums not None, const double[:, ::1] other not None):
    """Add `other` to `sums`."""
    cdef Py_ssize_t k, i
    cdef double row[4]
    check(sums.shape[0] == other.shape[0] and sums.shape[1] == other.shape[1] == 4, "the tallies must both be (K, 4)")
    for k in range(sums.shape[0]):
        for i in range(4):
            row[i] = other[k, i]
        rescale(&sums[k, 0], min(sums[k, SCALE], row[SCALE]))
        rescale(row, sums[k, SCALE])
        for i in range(WEIGHT, UNASSIGNED + 1):
            sums[k, i] += row[i]


cdef double pairwise_sum(const double* terms, Py_ssize_t n) noexcept nogil:
    """In NumPy's order, in which the error grows only with log n."""
    cdef Py_ssize_t i, half = n // 16 * 8, whole = n - n % 8
    cdef double lanes[8]
    cdef double total = 0
    if n > 128:
        return pairwise_sum(terms, half) + pairwise_sum(terms + half, n - half)
    if whole:
        for i in range(8):
            lanes[i] = terms[i]
        for i in range(8, whole):
            lanes[i % 8] += terms[i]
        total = ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) + ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]))
    for i in range(whole, n):
        total += terms[i]
    return total


cdef void make_shares(double* weights, Py_ssize_t n) noexcept nogil:
    """Scale weights of any size to sum to 1, as `shares` of weights.py does."""
    cdef Py_ssize_t i
    cdef double largest = 0, total
    cdef int exponent
    for i in range(n):
        largest = max(largest, weights[i])
    frexp(largest, &exponent)
    cdef double first = ldexp(1, -exponent // 2), second = ldexp(1, -exponent - (-exponent // 2))  # one may overflow
    for i in range(n):
        weights[i] = weights[i] * first * second
    total = pairwise_sum(weights, n)
    for i in range(n):
        weights[i] /= total


cdef bint find_multipliers(const double[:, ::1] sums, const double[::1] prior, double* out) except -1:
    """Returns whether any class has both some weight and some prior."""
    cdef Py_ssize_t k, K = sums.shape[0]
    cdef double least_scale = INFINITY
    cdef bint any_counts = False
    check(sums.shape[1] == 4 and (prior is None or prior.shape[0] == K), "a class must have four sums and a prior")
    for k in range(K):
        least_scale = min(least_scale, sums[k, SCALE])
        out[k] = 0 if not sums[k, WEIGHT] > 0 else 1 if prior is None else prior[k]
        any_counts |= out[k] > 0
    if prior is not None and any_counts:
        make_shares(out, K)
    for k in range(K):
        if out[k]:
            out[k] = least_scale / sums[k, SCALE] if prior is None else out[k] / sums[k, WEIGHT]
    return any_counts


def multipliers(const double[:, ::1] sums not None, const double[::1] prior, double[::1] out not None):
    """Fill `out` with the classes' multipliers. Returns whether any is positive."""
    check(1 <= sums.shape[0] == out.shape[0], "there must be a place for each class")
    return find_multipliers(sums, prior, &out[0])


def tally_mean(const double[:, ::1] sums not None, const double[::1] prior):
    """The weighted mean term, or None if no class has a positive multiplier."""
    cdef Py_ssize_t k, K = sums.shape[0]
    cdef double total
    check(K >= 1, "there must be a class")
    cdef double* weights = <double*>malloc(2 * K * sizeof(double))
    if weights == NULL:
        raise MemoryError()
    cdef double* parts = weights + K
    try:
        if not find_multipliers(sums, prior, weights):
            return None
        for k in range(K):
            total = sums[k, TOTAL] if prior is None or prior[k] > 0 else 0
            parts[k] = weights[k] * total if -INFINITY < total < INFINITY else total  # inf stays inf, however light
            weights[k] *= sums[k, WEIGHT]
        return (0 + pairwise_sum(parts, K)) / pairwise_sum(weights, K)
    finally:
        free(weights)


def add_pairs(
    double[:, ::1] table not None, const Py_ssize_t[::1] truth not None, const Py_ssize_t[::1] chosen not None,
    const double[::1] weights,
):
    """Add each row's weight, or 1, to a (K + 1, K) table of true by chosen class.

    Its last row is for the rows that no class claimed, by their true class.
    """
    cdef Py_ssize_t i, K = table.shape[1]
    cdef bint weighted = weights is not None
    check(table.shape[0] == K + 1, "the table must have a row for each class, and one more")
    check(chosen.shape[0] == truth.shape[0], "there must be a chosen class for each row")
    check(not weighted or weights.shape[0] == truth.shape[0], "there must be a weight for each row")
    check(all_within(truth, NO_CLASS, K) and all_within(chosen, RETRY, K), "a class is out of range")
    with nogil:
        for i in range(truth.shape[0]):
            if truth[i] == NO_CLASS:
                continue
            if chosen[i] >= 0:
                table[truth[i], chosen[i]] += weights[i] if weighted else 1
            else:
                table[K, truth[i]] += weights[i] if weighted else 1


def row_weights(
    const double[:, ::1] sums not None, const double[::1] multipliers not None, const Py_ssize_t[::1] truth not None,
    const double[::1] weights, double[::1] out not None,
):
    """Fill `out` with each row's weight, or 1, times its class's scale and multiplier, so that they sum to 1."""
    cdef Py_ssize_t i, k, n = truth.shape[0]
    cdef bint weighted = weights is not None
    check(sums.shape[1] == 4 and multipliers.shape[0] == sums.shape[0], "a class must have four sums and a multiplier")
    check(1 <= n == out.shape[0] and (not weighted or weights.shape[0] == n), "each row must have a weight")
    check(all_within(truth, NO_CLASS, sums.shape[0]), "a true class is out of range")
    with nogil:
        for i in range(n):
            k = truth[i]
            out[i] = 0 if k == NO_CLASS else sums[k, SCALE] * (weights[i] if weighted else 1) * multipliers[k]
        make_shares(&out[0], n)
