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
    vec squares  # in which NaN is 0


cdef inline Seen with_value(Seen seen, vec value, bint squared) noexcept nogil:
    seen.lowest = smaller(value, seen.lowest)
    seen.highest = larger(value, seen.highest)
    seen.total += value
    if squared:
        value = larger(value, splat(0))
        seen.squares = muladd(value, value, seen.squares)
    return seen


cdef inline void take_own(
    Tiles tiles, Py_ssize_t column, const Py_ssize_t* truth, Py_ssize_t rows, double* own
) noexcept nogil:
    """Move each row's probability for its true class to `own`, if it is among the tiles. They start at `column`."""
    cdef Py_ssize_t i
    cdef double* cell
    for i in range(rows):
        if <size_t>(truth[i] - column) < <size_t>tiles.count:
            cell = <double*>at(tiles, truth[i] - column) + i
            own[i] = cell[0]
            cell[0] = 0


cdef inline bint score_rows(
    const Matrix* source, const Py_ssize_t* truth, double* out, Tiles panel, double slack, bint brier
) noexcept nogil:
    """Fill `out` with the Brier scores, or else with the true classes' probabilities."""
    cdef Py_ssize_t t, p, row, rows, j, v
    cdef Tiles tiles
    cdef Seen others[VECTORS]
    cdef Seen seen
    cdef vec own[VECTORS]
    cdef mask doubtful = no_lanes()
    for t in range(pieces(source.rows, TILE)):
        row = t * TILE
        rows = min(<Py_ssize_t>TILE, source.rows - row)
        for v in range(VECTORS):
            others[v] = Seen(splat(0), splat(0), splat(0), splat(0))
            own[v] = splat(NAN)
        for p in range(pieces(source.columns, PANEL)):
            tiles = part(panel, 0, min(PANEL, source.columns - p * PANEL))
            gather(source, row, p * PANEL, tiles)
            take_own(tiles, p * PANEL, truth + row, rows, <double*>own)
            for v in range(VECTORS):
                seen = others[v]
                for j in range(tiles.count):
                    seen = with_value(seen, at(tiles, j)[v], brier)
                others[v] = seen
        for v in range(VECTORS):
            seen = with_value(others[v], own[v], False)
            doubtful = either(doubtful, either(below(seen.lowest, splat(0)), below(splat(1), seen.highest)))
            doubtful = either(doubtful, below(splat(slack), magnitude(seen.total - splat(1))))
            if brier:
                own[v] = muladd(splat(1) - own[v], splat(1) - own[v], seen.squares)
        memcpy(out + row, own, rows * sizeof(double))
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
