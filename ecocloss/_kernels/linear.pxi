# The scores of linear learners.

# BLAS needs a centred copy, and is slow on narrow shapes. It gets the models that would not stay in the cache, and
# most of those of the baseline build, beside which it may use wider vectors.
MAX_LINEAR_WEIGHTS = 1 << 17 if LANES > 2 else 1 << 9


cdef inline mask add_products_of(
    Tiles x, const double* weights, Py_ssize_t stride, const double* start, Tiles sums
) noexcept nogil:
    """For at most GROUP learners. They begin at `start`, unless it is NULL. Returns where a sum is not finite."""
    cdef Py_ssize_t j, k, v
    cdef vec total[GROUP][VECTORS]
    cdef mask bad = no_lanes()
    for k in range(sums.count):
        for v in range(VECTORS):
            total[k][v] = at(sums, k)[v] if start == NULL else splat(start[k])
    for j in range(x.count):
        for k in range(sums.count):
            for v in range(VECTORS):
                total[k][v] = muladd(at(x, j)[v], splat(weights[j * stride + k]), total[k][v])
    for k in range(sums.count):
        for v in range(VECTORS):
            at(sums, k)[v] = total[k][v]
            bad = either(bad, is_nan(total[k][v] - total[k][v]))
    return bad


def linear_scores(X not None, centre not None, weights not None, out not None):
    """out = (X - centre) @ weights[:-1] + weights[-1], for an X with some columns. Returns whether it is finite."""
    cdef Py_ssize_t t, p, j, k, v, count
    cdef Cells centres = cells_of(centre, 1, False), table = cells_of(weights, 2, False)
    cdef Py_ssize_t B = table.columns
    cdef Matrix source = view(X), target = view_to_fill(out, source.rows, B)
    check(1 <= source.columns == centres.rows, "X must have some columns, and a centre for each")
    check(table.rows == source.columns + 1, "the weights must have a row for each column of X, and one more")
    cdef const double* means = doubles_of(centres)
    cdef const double* slopes = doubles_of(table)
    cdef Scratch scratch = Scratch(PANEL + B)
    cdef Tiles panel = scratch.take(PANEL), sums = scratch.take(B), x
    cdef const double* start
    cdef mask bad = no_lanes()
    with nogil:
        for t in range(pieces(source.rows, TILE)):
            for p in range(pieces(source.columns, PANEL)):
                j = p * PANEL
                x = part(panel, 0, min(PANEL, source.columns - j))
                gather(&source, t * TILE, j, x)
                for k in range(x.count):
                    for v in range(VECTORS):
                        at(x, k)[v] = at(x, k)[v] - splat(means[j + k])
                k = 0
                while k < B:
                    count = group_of(B - k)
                    start = <const double*>NULL if p else slopes + source.columns * B + k
                    if count == GROUP:
                        bad = either(bad, add_products_of(x, slopes + j * B + k, B, start, part(sums, k, GROUP)))
                    elif count == 2:
                        bad = either(bad, add_products_of(x, slopes + j * B + k, B, start, part(sums, k, 2)))
                    else:
                        bad = either(bad, add_products_of(x, slopes + j * B + k, B, start, part(sums, k, 1)))
                    k += count
            scatter(&target, t * TILE, sums)
    return not any_lane(bad)
