# Reading scores as float32 for the screen. A tile of floats is one column of SCREEN rows.

include "ahead.pxi"

cdef enum:
    HALF = VECTORS // 2  # vectors that hold TILE floats, or SCREEN 16-bit words

cdef enum:  # what is done in float64 on the way
    NOTHING, FIND_RANGE, TAKE_SIGN


cdef inline floats* floats_at(Tiles tiles, Py_ssize_t index) noexcept nogil:
    return <floats*>at(tiles, index)


cdef struct Reader:
    bint signs  # whether only they are wanted
    double neutral  # the score that favours neither side
    Ahead ahead
    int met


cdef inline vec on_the_way(int task, vec s, vec neutral, vec* low, vec* high) noexcept nogil:
    if task != NOTHING:
        low[0] = smaller(s, low[0])
        high[0] = larger(s, high[0])
    if task == TAKE_SIGN:  # by a product too large to stay under 1
        s = (s - neutral) * splat(2.0 ** 600) * splat(2.0 ** 600)
        return smaller(splat(1), larger(splat(-1), s))
    return s


cdef inline void read_window(
    int task, int layout, Reader* reader, Window w, Py_ssize_t count, floats* to, floats* peak
) noexcept nogil:
    """Read TILE rows of at least four columns, and raise each row's `peak` size."""
    cdef bint single = layout & 1, by_row = layout < BY_COLUMN
    cdef Py_ssize_t i, v, left, advance, size = 4 if single else 8
    cdef Py_ssize_t down = w.down if by_row else size, across = size if by_row else w.across
    cdef const char* start
    cdef floats* target
    cdef floats four[4]
    cdef floats top
    cdef vec front, back, neutral = splat(reader.neutral), low = splat(0), high = splat(1)
    cdef Ahead ahead = reader.ahead
    for v in range(HALF):
        start = w.corner + 2 * LANES * v * down
        target = to + v
        top = peak[v]
        left = count
        while True:
            fetch(&ahead, LANES // 2)
            for i in range(4):
                if by_row:
                    front = load_half_quads(start + i * down, down, single, 0)
                    back = load_half_quads(start + i * down, down, single, 1)
                else:
                    front = load(start + i * across, single)
                    back = load(start + i * across + LANES * size, single)
                front = on_the_way(task, front, neutral, &low, &high)
                back = on_the_way(task, back, neutral, &low, &high)
                four[i] = narrow(front, back)
            if by_row:
                transpose_quads(four)
            for i in range(4):
                target[2 * i * VECTORS] = four[i]
                top = peak_of(top, size_of(four[i]))
            advance = min(left - 4, 4)  # the last four overlap the ones before
            if advance == 0:
                break
            start += advance * across
            target += advance * 2 * VECTORS
            left -= advance
        peak[v] = top
    reader.ahead = ahead
    if any_lane(either(below(low, splat(0)), below(splat(1), high))):
        reader.met |= MET_OUTSIDE_UNIT


cdef inline void read_any_layout(
    int task, Reader* reader, Window w, Py_ssize_t count, floats* to, floats* peak
) noexcept nogil:
    if w.layout == BY_ROW:
        read_window(task, BY_ROW, reader, w, count, to, peak)
    elif w.layout == BY_ROW_SINGLE:
        read_window(task, BY_ROW_SINGLE, reader, w, count, to, peak)
    elif w.layout == BY_COLUMN:
        read_window(task, BY_COLUMN, reader, w, count, to, peak)
    else:
        read_window(task, BY_COLUMN_SINGLE, reader, w, count, to, peak)


cdef Tiles read_floats(
    Reader* reader, const Matrix* source, Py_ssize_t row, Py_ssize_t column, Tiles panel, Tiles to, floats* peak
) noexcept nogil:
    """Put the panel at (row, column) into every other tile of `to`, and make half of its fetches.

    Returns the part of `to` that is the panel's.
    """
    cdef Py_ssize_t half, first, count = min(PANEL, source.columns - column), width = max(count, 4)
    cdef Window w
    cdef floats* target
    require(2 * width <= to.count)
    for half in range(2):
        first = row + TILE if half and row + TILE < source.rows else row
        w = window(source, first, column, SCREEN)
        # What cannot be read four columns at a time is gathered into `panel` first, and padded with zeros.
        if w.layout == SCATTERED or source.columns < 4:
            fill(part(panel, 0, 4), 0)
            gather(source, first, column, part(panel, 0, count))
            w = Window(<const char*>panel.data, 8, 8 * TILE, BY_COLUMN, NULL, False, 0)
        elif count < 4:
            fill(part(panel, 0, 8), 0)
            gather(source, first, column + count - 4, part(panel, 0, 4))
            w = Window(<const char*>at(panel, 4 - count), 8, 8 * TILE, BY_COLUMN, NULL, False, 0)
        target = floats_at(to, 0) + half * HALF
        # A constant first argument makes the compiler write one loop for each case.
        if reader.signs:
            read_any_layout(TAKE_SIGN, reader, w, width, target, peak + half * HALF)
        elif reader.met & MET_OUTSIDE_UNIT:
            read_any_layout(NOTHING, reader, w, width, target, peak + half * HALF)
        else:
            read_any_layout(FIND_RANGE, reader, w, width, target, peak + half * HALF)
    return part(to, 0, 2 * count)
