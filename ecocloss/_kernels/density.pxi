# Log densities, and the step from them to posteriors.

from libc.math cimport INFINITY, sqrt

cdef enum:
    NORMAL, BOX, TRIANGLE, EPANECHNIKOV

KERNELS = ("normal", "box", "triangle", "epanechnikov")


cdef inline void subtract_squares(
    Tiles x, const double* mean, const double* slope, Py_ssize_t stride, Tiles joint, bint gaps
) noexcept nogil:
    """For each class in `joint`, of which there are at most GROUP."""
    cdef Py_ssize_t j, k, v
    cdef vec total[GROUP][VECTORS]
    cdef vec z
    for k in range(joint.count):
        for v in range(VECTORS):
            total[k][v] = splat(0)
    for j in range(x.count):
        for k in range(joint.count):
            for v in range(VECTORS):
                z = (at(x, j)[v] - splat(mean[k * stride + j])) * splat(slope[k * stride + j])  # centred first
                z = where(is_nan(at(x, j)[v]), splat(0), z) if gaps else z
                total[k][v] = muladd(z, z, total[k][v])
    for k in range(joint.count):
        for v in range(VECTORS):
            at(joint, k)[v] = at(joint, k)[v] - total[k][v]


cdef void subtract_constants(Tiles x, const double* constant, vec* joint) noexcept nogil:
    """Those of the cells that are present."""
    cdef Py_ssize_t j, v
    cdef vec total
    for v in range(VECTORS):
        total = splat(0)
        for j in range(x.count):
            total = total + where(is_nan(at(x, j)[v]), splat(0), splat(constant[j]))
        joint[v] = joint[v] - total


cdef inline int check_finite(Tiles tiles) noexcept nogil:
    cdef Py_ssize_t i
    cdef mask missing = no_lanes(), infinite = no_lanes()
    for i in range(tiles.count * VECTORS):
        missing = either(missing, is_nan(tiles.data[i]))
        infinite = either(infinite, equal(magnitude(tiles.data[i]), splat(INFINITY)))
    return (MET_NAN if any_lane(missing) else 0) | (MET_INFINITY if any_lane(infinite) else 0)


cdef inline int write_largest(
    Py_ssize_t* chosen, Py_ssize_t rows, Tiles logs, double floor, double stretch, double gap
) noexcept nogil:
    cdef Py_ssize_t k, v
    cdef vec best[VECTORS]
    cdef vec second[VECTORS]
    cdef vec index[VECTORS]
    for v in range(VECTORS):
        best[v] = splat(-INFINITY)
        second[v] = splat(-INFINITY)
        index[v] = splat(RETRY)
    for k in range(logs.count):
        for v in range(VECTORS):
            index[v] = where(below(best[v], at(logs, k)[v]), splat(k), index[v])
            second[v] = larger(smaller(at(logs, k)[v], best[v]), second[v])
            best[v] = larger(at(logs, k)[v], best[v])
    for v in range(VECTORS):
        index[v] = where(below(splat(floor), best[v]), index[v], splat(RETRY))
        index[v] = where(below(second[v], best[v] * splat(stretch) - splat(gap)), index[v], splat(RETRY))
    return write_classes(chosen, rows, index)


def normal_joint(
    X not None, const double[:, :, ::1] parameters not None, const double[:, ::1] constants not None,
    const double[::1] start not None, joint, chosen=None, double floor=-INFINITY,
    double stretch=1, double gap=-INFINITY,
):
    """joint[i, k] = start[k] - sum_j ((x_ij - mean) * slope)^2 + constant, over the cells present.

    `parameters` is (3, K, p): mean, slope, constant. `constants` is (panels, K): their sums, from left to right.
    If `joint` is None, `chosen` gets each row's first largest, or RETRY unless that is above `floor`
    and every other is below ``largest * stretch - gap``.
    Returns MET_ bits.
    """
    cdef Matrix source = view(X), target = view_to_fill(joint, source.rows, start.shape[0])
    cdef Py_ssize_t t, p, j, k, v, count, K = start.shape[0], stride = source.columns
    check(parameters.shape[0] == 3 and parameters.shape[1] == K and parameters.shape[2] == source.columns,
          "the parameters must have shape (3, classes, columns of X)")
    check(constants.shape[0] == pieces(source.columns, PANEL) and constants.shape[1] == K,
          "the constants must have shape (panels, classes)")
    check((joint is None) != (chosen is None), "exactly one of joint and chosen must be given")
    cdef Py_ssize_t* classes = classes_to_fill(chosen, source.rows)
    cdef Scratch scratch = Scratch(PANEL + K)
    cdef Tiles panel = scratch.take(PANEL), sums = scratch.take(K), x
    cdef const double* mean
    cdef const double* slope
    cdef int met = 0, found
    with nogil:
        for t in range(pieces(source.rows, TILE)):
            for k in range(K):
                fill(part(sums, k, 1), start[k])
            for p in range(pieces(source.columns, PANEL)):
                j = p * PANEL
                x = part(panel, 0, min(PANEL, source.columns - j))
                gather(&source, t * TILE, j, x)
                found = check_finite(x)
                met |= found
                k = 0
                while k < K:
                    mean = &parameters[0, k, j]
                    slope = &parameters[1, k, j]
                    if found:
                        subtract_constants(x, &parameters[2, k, j], at(sums, k))
                        subtract_squares(x, mean, slope, stride, part(sums, k, 1), True)
                        k += 1
                        continue
                    count = group_of(K - k)
                    for v in range(count * VECTORS):
                        at(sums, k)[v] = at(sums, k)[v] - splat(constants[p, k + v // VECTORS])
                    if count == GROUP:
                        subtract_squares(x, mean, slope, stride, part(sums, k, GROUP), False)
                    elif count == 2:
                        subtract_squares(x, mean, slope, stride, part(sums, k, 2), False)
                    else:
                        subtract_squares(x, mean, slope, stride, part(sums, k, 1), False)
                    k += count
            if target.rows:
                scatter(&target, t * TILE, sums)
            else:
                met |= write_largest(classes + t * TILE, source.rows - t * TILE, sums, floor, stretch, gap)
    return met


def clear_largest(joint not None, chosen not None, double floor, double stretch, double gap):
    """Fill `chosen` as `normal_joint` does, from (n, K) logs. Returns MET_ bits."""
    cdef Matrix source = view(joint)
    cdef Py_ssize_t* classes = classes_to_fill(chosen, source.rows)
    check(source.columns >= 1, "there must be a class")
    cdef Scratch scratch = Scratch(source.columns)
    cdef Tiles logs = scratch.take(source.columns)
    cdef Py_ssize_t t
    cdef int met = 0
    with nogil:
        for t in range(pieces(source.rows, TILE)):
            gather(&source, t * TILE, 0, logs)
            met |= write_largest(classes + t * TILE, source.rows - t * TILE, logs, floor, stretch, gap)
    return met


cdef inline vec bounded(vec z) noexcept nogil:
    """Keep a distance finite, and its square too."""
    return smaller(splat(1e150), larger(splat(-1e150), z))


cdef inline vec kernel_term(int kind, vec x, vec nearest, vec point, vec slope) noexcept nogil:
    """The kernel at unit variance, without its constant factor; the normal one relative to `nearest`."""
    cdef vec z, gap
    if kind == NORMAL:  # z^2 less the nearest point's, as a product, which is exact enough however far x is
        z = bounded((x - nearest) * slope)
        gap = bounded((nearest - point) * slope)
        return exp_of(smaller(splat(0), gap * muladd(gap, splat(-0.5), -z)))
    z = magnitude(x - point) * slope
    if kind == BOX:
        return where(below(splat(sqrt(3)), z), splat(0), splat(1))
    if kind == TRIANGLE:
        return larger(splat(1) - z * splat(1 / sqrt(6)), splat(0))
    return larger(splat(1) - z * z * splat(0.2), splat(0))


def kernel_mass(
    const double[::1] sample not None, const double[::1] weight not None, int kind, double bandwidth,
    double reach, const double[::1] x not None, double[::1] nearest not None, double[::1] mass not None,
):
    """For each x, the nearest sample point and the weighted sum of `kernel_term`.

    `sample` and `x` are ascending, so a tile of x shares one window of the sample: the points
    within `reach` of it or of its nearest points.
    """
    cdef Py_ssize_t t, i, v, rows, row, near = 0, low = 0, high = 0, size = sample.shape[0]
    cdef vec here[VECTORS]
    cdef vec centre[VECTORS]
    cdef vec total[VECTORS]
    cdef vec slope = splat(1 / bandwidth)
    check(NORMAL <= kind <= EPANECHNIKOV, "there is no such kernel")
    check(1 <= size == weight.shape[0], "the sample must have some points, and a weight for each")
    check(x.shape[0] == nearest.shape[0] == mass.shape[0], "nearest and mass must have a place for each x")
    with nogil:
        for t in range(pieces(x.shape[0], TILE)):
            rows = min(TILE, x.shape[0] - t * TILE)
            for i in range(TILE):
                row = t * TILE + min(i, rows - 1)
                while near + 1 < size and (sample[near + 1] <= x[row]
                                           or sample[near + 1] - x[row] < x[row] - sample[near]):
                    near += 1
                nearest[row] = sample[near]
                (<double*>here)[i] = x[row]
                (<double*>centre)[i] = sample[near]
            while low < size and sample[low] < min(x[t * TILE], nearest[t * TILE]) - reach:
                low += 1
            while high < size and sample[high] <= max(x[row], nearest[row]) + reach:
                high += 1
            for v in range(VECTORS):
                total[v] = splat(0)
            for i in range(low, high):
                for v in range(VECTORS):
                    total[v] = muladd(kernel_term(kind, here[v], centre[v], splat(sample[i]), slope),
                                      splat(weight[i]), total[v])
            for i in range(rows):
                mass[t * TILE + i] = (<double*>total)[i]


def normalise(joint not None, posterior, summary):
    """Turn log weights into `posterior` (n, K) and `summary` (n, 2); either may be None.

    The summary is each row's largest entry, and the sum of exp(entry - largest) over the other entries.
    Every row needs a finite entry.
    """
    cdef Matrix source = view(joint), target = view_to_fill(posterior, source.rows, source.columns)
    cdef Matrix brief = view_to_fill(summary, source.rows, 2)
    check(source.columns >= 1, "there must be a class")
    cdef Scratch scratch = Scratch(source.columns + 2)
    cdef Tiles x = scratch.take(source.columns), both = scratch.take(2)
    cdef Py_ssize_t t, k, v
    cdef vec top, rest, ties, value, share
    cdef mask lower
    with nogil:
        for t in range(pieces(source.rows, TILE)):
            gather(&source, t * TILE, 0, x)
            for v in range(VECTORS):
                top = splat(-INFINITY)
                rest = splat(0)
                ties = splat(-1)
                for k in range(x.count):
                    top = larger(at(x, k)[v], top)
                for k in range(x.count):
                    lower = below(at(x, k)[v], top)
                    value = exp_of(at(x, k)[v] - top)
                    rest = rest + where(lower, value, splat(0))
                    ties = ties + where(lower, splat(0), splat(1))
                    at(x, k)[v] = value
                at(both, 0)[v] = top
                at(both, 1)[v] = rest + ties
                share = splat(1) / (splat(1) + at(both, 1)[v])
                for k in range(x.count):
                    at(x, k)[v] = at(x, k)[v] * share
            if target.rows:
                scatter(&target, t * TILE, x)
            if brief.rows:
                scatter(&brief, t * TILE, both)
