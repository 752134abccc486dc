# One-vs-one voting as other libraries do it, on scores that may differ from theirs by rounding.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY


cdef inline vec leader(Tiles votes, Tiles sums, Py_ssize_t v, vec slack, bint by_sums, vec* most) noexcept nogil:
    """The first class of most votes; or, `by_sums`, the one of them whose sum leads by over `slack`, else RETRY."""
    cdef Py_ssize_t k
    cdef vec index = splat(0), best = splat(-INFINITY), second = best, value
    most[0] = splat(0)
    for k in range(votes.count):
        most[0] = larger(at(votes, k)[v], most[0])
    for k in range(votes.count):
        value = where(below(at(votes, k)[v], most[0]), splat(-INFINITY), at(sums, k)[v] if by_sums else splat(0))
        index = where(below(best, value), splat(k), index)
        second = larger(smaller(value, best), second)
        best = larger(value, best)
    if not by_sums:
        return index
    return where(either(equal(second, splat(-INFINITY)), below(second + slack, best)), index, splat(RETRY))


def most_votes(
    scores not None, const Py_ssize_t[:, ::1] pairs not None, Py_ssize_t K, doubt not None, bint by_sums,
    Py_ssize_t[::1] chosen not None,
):
    """Each row's class, or RETRY if moving its finite scores by its `doubt`, (n, 1), might change that.

    `pairs` is (B, 2): the class that a positive score votes for, and the other.
    """
    cdef Matrix source = view(scores), doubts = view(doubt)
    cdef Py_ssize_t t, p, j, v, plus, minus
    check(pairs.shape[0] == source.columns and pairs.shape[1] == 2, "there must be two classes for each learner")
    check(2 <= K <= source.columns + 1, "there are too few classes, or too few learners for them")
    for j in range(source.columns):
        check(0 <= pairs[j, 0] < K and 0 <= pairs[j, 1] < K, "a learner's class is out of range")
    check(doubts.rows == source.rows and doubts.columns == 1, "doubt must have shape (n, 1)")
    check(chosen.shape[0] == source.rows, "chosen must have a place for each row")
    cdef Scratch scratch = Scratch(PANEL + 2 * K + 1)
    cdef Tiles panel = scratch.take(PANEL), votes = scratch.take(K), sums = scratch.take(K), unsure = scratch.take(1), x
    cdef vec least[VECTORS]
    cdef vec size[VECTORS]
    cdef vec index[VECTORS]
    cdef vec s, d, most
    with nogil:
        for t in range(pieces(source.rows, TILE)):
            gather(&doubts, t * TILE, 0, unsure)
            fill(votes, 0)
            fill(sums, 0)
            for v in range(VECTORS):
                least[v] = splat(INFINITY)
                size[v] = splat(1)
            for p in range(pieces(source.columns, PANEL)):
                x = part(panel, 0, min(PANEL, source.columns - p * PANEL))
                gather(&source, t * TILE, p * PANEL, x)
                for j in range(x.count):
                    plus = pairs[p * PANEL + j, 0]
                    minus = pairs[p * PANEL + j, 1]
                    for v in range(VECTORS):  # a score that is in doubt votes for neither
                        s = at(x, j)[v]
                        d = unsure.data[v]
                        at(votes, plus)[v] = at(votes, plus)[v] + where(below(d, s), splat(1), splat(0))
                        at(votes, minus)[v] = at(votes, minus)[v] + where(below(s, -d), splat(1), splat(0))
                        at(sums, plus)[v] = at(sums, plus)[v] + s
                        at(sums, minus)[v] = at(sums, minus)[v] - s
                        least[v] = smaller(magnitude(s), least[v])
                        size[v] = size[v] + magnitude(s)
            for v in range(VECTORS):
                # scikit-learn squashes a sum s to s / (3 + 3 |s|) and adds it to the votes, which rounds it.
                d = unsure.data[v]
                s = splat(2 * K) * (d + splat(8 * K * DBL_EPSILON) * size[v] * size[v])
                index[v] = leader(votes, sums, v, s, by_sums, &most)
                index[v] = where(either(below(d, least[v]), equal(most, splat(K - 1))), index[v], splat(RETRY))
            write_classes(&chosen[t * TILE], source.rows - t * TILE, index)
