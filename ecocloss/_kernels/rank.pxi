# From class scores to the best class, the true class's score and its best rival.

from libc.math cimport INFINITY, NAN


def best_class(scores not None, Py_ssize_t[::1] chosen not None):
    """The first largest score of each row, NaN passed over. Returns MET_ bits."""
    cdef Matrix source = view(scores)
    cdef Scratch scratch = Scratch(PANEL)
    cdef Tiles panel = scratch.take(PANEL), tiles
    cdef Py_ssize_t t, p, row, column, j, v
    cdef vec best[VECTORS]
    cdef vec least[VECTORS]
    cdef vec index[VECTORS]
    cdef vec winner[VECTORS]
    cdef vec value
    cdef int met = 0
    with nogil:
        for t in range(pieces(source.rows, TILE)):
            row = t * TILE
            for v in range(VECTORS):
                best[v], least[v], index[v] = splat(-INFINITY), splat(INFINITY), splat(NO_CLASS)
            for p in range(pieces(source.columns, PANEL)):
                column = p * PANEL
                tiles = part(panel, 0, min(PANEL, source.columns - column))
                gather(&source, row, column, tiles)
                for j in range(tiles.count):
                    for v in range(VECTORS):
                        value = at(tiles, j)[v]
                        index[v] = where(below(best[v], value), splat(column + j), index[v])
                        best[v] = larger(value, best[v])
                        least[v] = smaller(value, least[v])
            for v in range(VECTORS):
                # Only a row of -inf, with or without NaN, has equal extremes and no winner.
                winner[v] = where(either(below(splat(-INFINITY), best[v]), below(best[v], least[v])),
                                  index[v], splat(UNDECIDED))
                if any_lane(either(below(least[v], splat(0)), below(splat(1), best[v]))):
                    met |= MET_OUTSIDE_UNIT
            met |= write_classes(&chosen[row], source.rows - row, winner)
    return met


def true_scores(scores not None, const Py_ssize_t[::1] truth not None, double[::1] out not None, bint margin):
    """Each row's score for its true class, less the best other score if `margin`; NaN without a class."""
    cdef Matrix source = view(scores)
    cdef Py_ssize_t i, k
    cdef double rival, value
    cdef const char* row
    with nogil:
        for i in range(source.rows):
            if truth[i] == NO_CLASS:
                out[i] = NAN
                continue
            require(0 <= truth[i] < source.columns)
            row = source.data + i * source.down
            out[i] = element(row + truth[i] * source.across, source.single)
            if margin:
                rival = NAN
                for k in range(source.columns):
                    value = element(row + k * source.across, source.single)
                    value = rival if k == truth[i] or value != value else value
                    rival = rival if rival > value else value
                out[i] -= rival
