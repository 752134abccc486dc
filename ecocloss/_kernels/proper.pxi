# The two proper scores of class probabilities, in the same pass that checks them.

from libc.string cimport memcpy


cdef inline vec surprise(vec p) noexcept nogil:
    """-log(p), for any p in [0, 1] or NaN."""
    cdef mask tiny = below(p, splat(2.0 ** -1000))
    cdef vec value = where(tiny, splat(64 * M_LN2), splat(0)) - log_of(where(tiny, p * splat(2.0 ** 64), p))
    return where(is_nan(p), p, where(equal(p, splat(0)), splat(INFINITY), value))


cdef void to_surprises(double* p, Py_ssize_t count) noexcept nogil:
    """A loop of its own, since the logarithm is a long chain of operations, and many must overlap."""
    cdef Py_ssize_t v, rest = count % LANES
    cdef vec last = splat(1)
    for v in range(count // LANES):
        store(p + v * LANES, surprise(load(<char*>(p + v * LANES), False)))
    memcpy(&last, p + count - rest, rest * sizeof(double))
    last = surprise(last)
    memcpy(p + count - rest, &last, rest * sizeof(double))


cdef struct Seen:  # of some probabilities, for a vector of rows
    vec lowest, highest, total
    vec own  # that of the true class; NaN until it is met
    vec squares  # of the others, in which NaN is 0


cdef inline Seen with_value(Seen seen, vec value, mask is_own, bint squared) noexcept nogil:
    seen.lowest = smaller(value, seen.lowest)
    seen.highest = larger(value, seen.highest)
    seen.total += value
    seen.own = where(is_own, value, seen.own)
    if squared:
        value = where(is_own, splat(0), larger(value, splat(0)))
        seen.squares = muladd(value, value, seen.squares)
    return seen


cdef inline vec as_numbers(const Py_ssize_t* classes) noexcept nogil:
    cdef Py_ssize_t i
    cdef vec numbers
    for i in range(LANES):
        (<double*>&numbers)[i] = classes[i]
    return numbers


cdef inline bint score_rows(
    const Matrix* source, const Py_ssize_t* truth, double* out, Tiles panel, double slack, bint brier
) noexcept nogil:
    """Fill `out` with the Brier scores, or else with the true classes' probabilities."""
    cdef Py_ssize_t t, p, row, rows, j, v
    cdef Tiles tiles
    cdef Seen seen[VECTORS]
    cdef Py_ssize_t padded[TILE]
    cdef const Py_ssize_t* own_truth
    cdef vec classes[VECTORS]
    cdef vec terms[VECTORS]
    cdef vec column, excess
    cdef mask doubtful = no_lanes()
    for t in range(pieces(source.rows, TILE)):
        row = t * TILE
        rows = min(<Py_ssize_t>TILE, source.rows - row)
        own_truth = truth + row
        if rows < TILE:
            for j in range(TILE):
                padded[j] = own_truth[j] if j < rows else NO_CLASS
            own_truth = padded
        for v in range(VECTORS):
            classes[v] = as_numbers(own_truth + v * LANES)
            seen[v] = Seen(splat(0), splat(0), splat(0), splat(NAN), splat(0))
        column = splat(0)
        for p in range(pieces(source.columns, PANEL)):
            tiles = part(panel, 0, min(PANEL, source.columns - p * PANEL))
            gather(source, row, p * PANEL, tiles)
            for j in range(tiles.count):
                for v in range(VECTORS):
                    seen[v] = with_value(seen[v], at(tiles, j)[v], equal(classes[v], column), brier)
                column += splat(1)
        for v in range(VECTORS):
            excess = where(is_nan(seen[v].own), splat(0), magnitude(seen[v].total - splat(1)))
            doubtful = either(doubtful, below(splat(slack), excess))
            doubtful = either(doubtful, either(below(seen[v].lowest, splat(0)), below(splat(1), seen[v].highest)))
            terms[v] = seen[v].own
            if brier:
                terms[v] = muladd(splat(1) - terms[v], splat(1) - terms[v], seen[v].squares)
        if rows == TILE:  # as a constant, so that it is no call
            memcpy(out + row, terms, sizeof(terms))
        else:
            memcpy(out + row, terms, rows * sizeof(double))
    return any_lane(doubtful)


def proper_scores(
    probabilities not None, const Py_ssize_t[::1] truth not None, double[::1] out not None, double slack, bint brier
):
    """Each row's log loss, or its `brier` score; NaN without a class.

    Returns whether some row has a value outside [0, 1], or has a class, no NaN and a sum further than `slack` from 1.
    """
    cdef Matrix source = view(probabilities)
    check(truth.shape[0] == out.shape[0] == source.rows, "truth and out must have a place for each row")
    check(all_within(truth, NO_CLASS, source.columns), "a true class is out of range")
    cdef Scratch scratch = Scratch(PANEL)
    cdef Tiles panel = scratch.take(PANEL)
    cdef bint doubtful = False
    with nogil:
        if source.rows and brier:
            doubtful = score_rows(&source, &truth[0], &out[0], panel, slack, True)
        elif source.rows:
            doubtful = score_rows(&source, &truth[0], &out[0], panel, slack, False)
            to_surprises(&out[0], source.rows)
    return doubtful
