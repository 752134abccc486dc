# From class scores to the best class, the true class's score and the best of the others.

from libc.math cimport INFINITY, NAN


cdef int best_of_tiles(const Matrix* source, Py_ssize_t* chosen, Tiles panel, bint wary) noexcept nogil:
    """Each row's first largest score, NaN passed over. If `wary`, RETRY for NaN and for an infinite largest."""
    cdef Tiles tiles
    cdef Py_ssize_t t, p, row, column, j, v
    cdef vec best[VECTORS]
    cdef vec lowest[VECTORS]
    cdef vec index[VECTORS]
    cdef mask missing[VECTORS]
    cdef vec value
    cdef int met = 0
    for t in range(pieces(source.rows, TILE)):
        row = t * TILE
        for v in range(VECTORS):
            best[v] = splat(-INFINITY)
            lowest[v] = splat(INFINITY)
            index[v] = splat(NO_CLASS)
            missing[v] = no_lanes()
        for p in range(pieces(source.columns, PANEL)):
            column = p * PANEL
            tiles = part(panel, 0, min(PANEL, source.columns - column))
            gather(source, row, column, tiles)
            for j in range(tiles.count):
                for v in range(VECTORS):
                    value = at(tiles, j)[v]
                    index[v] = where(below(best[v], value), splat(column + j), index[v])
                    best[v] = larger(value, best[v])
                    lowest[v] = smaller(value, lowest[v])
                    missing[v] = either(missing[v], is_nan(value))
        for v in range(VECTORS):
            # Only a row of -inf, with or without NaN, has equal extremes and no winner.
            index[v] = where(either(below(splat(-INFINITY), best[v]), below(best[v], lowest[v])),
                             index[v], splat(UNDECIDED))
            if wary:
                index[v] = where(either(missing[v], is_nan(best[v] - best[v])), splat(RETRY), index[v])
            if any_lane(either(below(lowest[v], splat(0)), below(splat(1), best[v]))):
                met |= MET_OUTSIDE_UNIT
        met |= write_classes(chosen + row, source.rows - row, index)
    return met


cdef inline bint has_long_rows(const Matrix* source) noexcept nogil:
    """Whether it pays to run along each row, and not to transpose."""
    return source.across == (4 if source.single else 8) and 32 <= source.columns < 1 << 24


cdef int best_of_rows(const Matrix* source, Py_ssize_t* chosen, int met) noexcept nogil:
    """Like `best_of_tiles` when it is wary."""
    cdef Py_ssize_t i, j, place
    cdef const char* row
    cdef double value
    for i in range(source.rows):
        row = source.data + i * source.down
        if source.single:
            place = argmax_floats(<const float*>row, source.columns)
        else:
            place = argmax_doubles(<const double*>row, source.columns)
        chosen[i] = place if place >= 0 else RETRY
        met |= MET_NO_ANSWER if place < 0 else 0
        if not met & MET_OUTSIDE_UNIT:
            place = 0
            for j in range(source.columns):
                value = element(row + j * source.across, source.single)
                place |= (value < 0) | (value > 1)
            met |= MET_OUTSIDE_UNIT if place else 0
    return met


def best_class(scores not None, chosen not None, bint in_unit=True):
    """The first largest score of each row, NaN passed over. Returns MET_ bits if asked whether they are `in_unit`."""
    cdef Matrix source = view(scores)
    cdef Py_ssize_t* classes = classes_to_fill(chosen, source.rows)
    cdef Scratch scratch = Scratch(PANEL)
    cdef Tiles panel = scratch.take(PANEL)
    cdef int met = 0
    if source.rows:
        with nogil:
            if in_unit or not has_long_rows(&source) or (
                best_of_rows(&source, classes, MET_OUTSIDE_UNIT) & MET_NO_ANSWER
            ):
                met = best_of_tiles(&source, classes, panel, False)
    return met


def unit_range(scores not None):
    """The count, the least and the greatest of the scores that are not NaN, up to the first outside [0, 1]."""
    cdef Matrix source = view(scores)
    cdef Py_ssize_t i, j, count = 0
    cdef double value, low = INFINITY, high = -INFINITY
    for i in range(source.rows):
        for j in range(source.columns):
            value = element(source.data + i * source.down + j * source.across, source.single)
            count += value == value
            low = value if value < low else low
            high = value if value > high else high
        if low < 0 or high > 1:
            break
    return count, low, high


cdef int best_by_own_column(const Rule* rule, const Matrix* source, Py_ssize_t i, Py_ssize_t* chosen) noexcept nogil:
    """One row's class under a one-vs-all code, whatever the order and the signs of its columns."""
    cdef const Py_ssize_t* own_columns = rule.code.own_columns
    cdef Py_ssize_t k, column, present = 0, ties = 0
    cdef double s, best = -INFINITY, neutral = 0.5 if rule.probabilities else 0
    # The mirror image of a probability is 1 - s. If they are all mirrored, -s ranks alike and loses no digits.
    cdef double mirror = 0 if own_columns[rule.code.classes] == rule.code.classes else 2 * neutral
    cdef int met = 0
    chosen[i] = 0
    for k in range(rule.code.classes):
        column = max(own_columns[k], ~own_columns[k])
        s = element(source.data + i * source.down + column * source.across, source.single)
        met |= MET_OUTSIDE_UNIT if (s < 0) | (s > 1) else 0
        present += s == s
        s = s if s == s else neutral  # an abstention changes every class's loss alike, as a neutral score does
        s = s if own_columns[k] >= 0 else mirror - s
        ties = 1 if s > best else ties + (s == best)
        chosen[i] = k if s > best else chosen[i]
        best = max(s, best)
    if present == 0 or (ties > 1 and not -INFINITY < best < INFINITY):
        chosen[i] = UNDECIDED if present else NO_CLASS
        met |= MET_NO_ANSWER
    return met


cdef int decode_by_own_column(const Rule* rule, const Matrix* source, Py_ssize_t* chosen, int met) noexcept nogil:
    """Against the rest, class k's summed loss is a constant less g(-s_k) - g(s_k). For every named loss but Hamming
    that rises with s_k, so the scores rank the classes, and keep differences that the sums would round away.
    """
    cdef Py_ssize_t i, K = rule.code.classes
    cdef bint plain = rule.code.own_columns[K] < 0
    cdef vec memory[PANEL * VECTORS]
    cdef int found = MET_NO_ANSWER
    if plain and has_long_rows(source):
        found = best_of_rows(source, chosen, met & MET_OUTSIDE_UNIT)
    elif plain:
        found = best_of_tiles(source, chosen, Tiles(&memory[0], PANEL), True)
    met |= found & MET_OUTSIDE_UNIT
    if found & MET_NO_ANSWER:
        for i in range(source.rows):
            if not plain or chosen[i] == RETRY:
                met |= best_by_own_column(rule, source, i, chosen)
    return met


def true_scores(scores not None, const Py_ssize_t[::1] truth not None, double[::1] out not None, bint margin):
    """Each row's score for its true class, less the best other score if `margin`; NaN without a class."""
    cdef Matrix source = view(scores)
    cdef Py_ssize_t i, k
    cdef double rival, value
    cdef const char* row
    check(truth.shape[0] == out.shape[0] == source.rows, "truth and out must have a place for each row")
    check(all_within(truth, NO_CLASS, source.columns), "a true class is out of range")
    with nogil:
        for i in range(source.rows):
            k = min(i + 128, source.rows - 1)  # far enough on for memory to answer
            prefetch(source.data, k * source.down + truth[k] * source.across)
            if truth[i] == NO_CLASS:
                out[i] = NAN
                continue
            row = source.data + i * source.down
            out[i] = element(row + truth[i] * source.across, source.single)
            if margin:
                rival = NAN
                for k in range(source.columns):
                    value = element(row + k * source.across, source.single)
                    value = rival if k == truth[i] or value != value else value
                    rival = rival if rival > value else value
                out[i] -= rival
