# Couple the probabilities of a one-vs-all code, in time proportional to the classes.
#
# With r_k for class k's own side, and weights that sum to at most 1, the objective of coupling.pxi is convex:
#
#   f(p) = -sum_k w_k (r_k log p_k + (1 - r_k) log(1 - p_k)).
#
# At its minimum w_k (r_k - p_k) = m p_k (1 - p_k), where m is the multiplier of sum(p) = 1. So each p_k is a root of
# a quadratic, which falls as m rises, and m is where they sum to 1. Then |m| <= 1, because p_k <= w_k / m if m > 0,
# and 1 - p_k <= w_k / -m if m < 0. A class without a learner takes what the others leave, so with one m >= 0.

from libc.math cimport NAN, fabs, sqrt

cdef enum:
    ROOT_STEPS = 200  # every other step halves the bracket or the error, and each has some 60 bits to lose

cdef double LIGHTEST = 1e-130  # weight, so that no square underflows


cdef double fill_shares(
    const double* r, const double* w, Py_ssize_t K, double m, double* p, double* slope
) noexcept nogil:
    """Fill p for the multiplier m. Returns its sum, and puts how fast that falls with m in `slope`."""
    cdef Py_ssize_t k
    cdef double middle, root, total = 0, falling = 0
    for k in range(K):
        # Of the two forms of the discriminant, and of the root, each time the one in which nothing cancels.
        middle = w[k] + m
        if m > 0:
            root = sqrt((w[k] - m) * (w[k] - m) + 4 * m * w[k] * (1 - r[k]))
        else:
            root = sqrt(middle * middle - 4 * m * w[k] * r[k])
        p[k] = r[k] * (2 * w[k] / (middle + root)) if middle > 0 else (middle - root) / (2 * m)
        total += p[k]
        falling += p[k] * (1 - p[k]) / root
    slope[0] = falling
    return total


cdef void balance(const double* r, const double* w, Py_ssize_t K, double sign, double* p) noexcept nogil:
    """Fill p, given the sign of m. It takes Newton's steps on 1 / sum(p), which is nearly linear, within a bracket."""
    cdef Py_ssize_t k
    cdef double slope, total = 1, error, last_error = 1e300
    cdef double size = 0, low = 1, high = 1  # of m
    for k in range(K):
        low = min(low, w[k] * 2.0 ** -60)  # too little to move any p
    for _ in range(ROOT_STEPS):
        total = fill_shares(r, w, K, sign * size, p, &slope)
        error = fabs(total - 1)
        if error <= 1e-15 * sqrt(<double>K) or high - low <= 4e-16 * high:
            break
        if sign * (total - 1) > 0:
            low = max(low, size)
        else:
            high = max(low, size)
        size += sign * (total - 1) * total / slope
        if low < size < high and error < last_error / 2:
            last_error = error
        else:
            size = sqrt(low * high)
            last_error = 1e300
    for k in range(K):
        p[k] /= total


def couple_one_vs_all(
    const double[::1] weight not None, const double[:, ::1] probabilities not None, double[:, :] out not None
):
    """Fill `out` from each class's own probability, both (n, K). A row is NaN if two of its classes have NaN."""
    cdef Py_ssize_t n = probabilities.shape[0], K = probabilities.shape[1], i, k, count
    check(K >= 3 and weight.shape[0] == K, "there must be a weight for each of at least three classes")
    check(out.shape[0] == n and out.shape[1] == K, "out must have the shape of the probabilities")
    cdef Scratch scratch = Scratch(pieces(3 * K, TILE))
    cdef double* r = <double*>scratch.spare.data  # these three hold only the classes that have a learner
    cdef double* w = r + K
    cdef double* p = w + K
    cdef const double* shares
    cdef double total, left
    with nogil:
        for i in range(n):
            count = 0
            total = 0
            for k in range(K):
                if probabilities[i, k] == probabilities[i, k]:
                    r[count] = probabilities[i, k]
                    w[count] = max(weight[k], LIGHTEST)
                    total += r[count]
                    count += 1
            if count < K - 1:
                for k in range(K):
                    out[i, k] = NAN
                continue
            if count < K and total <= 1:
                shares = r
                left = 1 - total
            else:
                balance(r, w, count, 1 if total > 1 else -1, p)
                shares = p
                left = 0
            for k in range(K):
                if probabilities[i, k] == probabilities[i, k]:
                    out[i, k] = shares[0]
                    shares += 1
                else:
                    out[i, k] = left
