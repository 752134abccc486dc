# Moving rows between the caller's arrays and tiles.

cdef enum:
    RUN = 16  # tiles down one column that are prefetched together


cdef struct Matrix:
    char* data
    Py_ssize_t rows, columns
    Py_ssize_t down, across  # strides in bytes
    bint single  # float32, not float64
    const Py_ssize_t* picked  # if not NULL, the numbers of the rows to read, which are `rows` in all


cdef Matrix view(array) except *:
    """An aligned 2-D float array of any strides, valid while the caller holds it. None has no rows."""
    if array is None:
        return Matrix(NULL, 0, 0, 0, 0, False, NULL)
    cdef Cells cells = cells_of(array, 2, False)
    check(cells.kind in b"df", "a matrix must hold float64 or float32")
    return Matrix(cells.data, cells.rows, cells.columns, cells.down, cells.across, cells.kind == b"f", NULL)


cdef Matrix view_to_fill(array, Py_ssize_t rows, Py_ssize_t columns) except *:
    """Like `view`, for a writable float64 array that must have this shape."""
    if array is None:
        return view(None)
    cdef Cells cells = cells_of(array, 2, True)
    check(cells.kind == b"d", "the output must hold float64")
    if cells.rows != rows or cells.columns != columns:
        raise ValueError(f"the output must have shape {(rows, columns)}, got {(cells.rows, cells.columns)}")
    return Matrix(cells.data, rows, columns, cells.down, cells.across, False, NULL)


cdef const double* doubles_of(Cells cells) except? NULL:
    check(cells.kind == b"d", "a table of parameters must hold float64")
    check(cells.rows < 2 or cells.down == 8 * cells.columns, "a table of parameters must be contiguous")
    check(cells.columns < 2 or cells.across == 8, "a table of parameters must be stored by row")
    return <const double*>cells.data


cdef inline Matrix rows_from(Matrix matrix, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    require(0 <= start <= matrix.rows)
    matrix.data += start * matrix.down
    matrix.rows = min(count, matrix.rows - start)
    return matrix


cdef inline Py_ssize_t offset_of(const Matrix* matrix, Py_ssize_t row) noexcept nogil:
    return (row if matrix.picked == NULL else matrix.picked[row]) * matrix.down


cdef enum:  # how a tile lies in memory; the float32 ones are odd
    BY_ROW, BY_ROW_SINGLE, BY_COLUMN, BY_COLUMN_SINGLE, SCATTERED


cdef struct Window:  # TILE rows of a matrix, from some column on
    const char* corner
    Py_ssize_t down, across
    int layout
    # A tile is read in short runs from many places, which the CPU does not foresee, so each read prefetches
    # as many bytes from `later`: in address order where that is possible, else in the window's own shape.
    const char* later
    bint in_order
    size_t done  # vectors of `later` that earlier tiles have prefetched, if it is in order and by column


cdef inline Window window(const Matrix* source, Py_ssize_t row, Py_ssize_t column, Py_ssize_t step) noexcept nogil:
    """The caller finishes `step` rows before it starts on the next."""
    cdef Window w
    cdef Py_ssize_t size = 4 if source.single else 8
    require(0 <= row < source.rows)
    w.corner = source.data + offset_of(source, row) + column * source.across
    w.down = source.down
    w.across = source.across
    w.layout = SCATTERED
    w.done = 0
    if w.across == size:
        w.layout = BY_ROW + source.single
        w.in_order = w.down == source.columns * size <= 16384  # a tile of whole rows is well within the L2 cache
        if w.in_order:
            w.later = beyond(source.data, (row + step) * w.down + column * TILE * size + 4096)
        elif column + PANEL < source.columns:
            w.later = beyond(w.corner, PANEL * size)
        else:
            w.later = beyond(w.corner, step * w.down - column * size)
    else:
        w.layout = BY_COLUMN + source.single if w.down == size else SCATTERED
        w.in_order = source.columns <= PANEL
        if w.in_order:  # RUN tiles share the job of fetching the next RUN, column after column
            w.later = beyond(source.data, (row // (RUN * TILE) + 1) * RUN * TILE * size)
            w.done = row // TILE % RUN * source.columns * VECTORS
        else:
            w.later = beyond(w.corner, 2 * step * size)
    if row + TILE > source.rows or source.picked != NULL:
        w.layout = SCATTERED
    return w


cdef inline void read_by_row(Window w, Py_ssize_t j, Py_ssize_t v, vec* to, int step, bint single) noexcept nogil:
    cdef Py_ssize_t i, size = 4 if single else 8, offset = j * size + v * LANES * w.down
    for i in range(LANES // 2):  # a cache line holds eight columns of a row
        if w.in_order:
            prefetch(w.later, (j * TILE + v * 4 * LANES + i * 8) * size)
        else:
            prefetch(w.later, offset + (2 * i + (j >> 2 & 1)) * w.down)
    read_columns(w.corner + offset, w.down, single, to, step)


cdef inline void read_by_column(Window w, Py_ssize_t j, Py_ssize_t v, vec* to, int step, bint single) noexcept nogil:
    cdef Py_ssize_t i, length = LANES * (4 if single else 8), offset = j * w.across + v * length
    cdef size_t done = w.done + j * VECTORS + v * 4
    for i in range(4):
        if w.in_order:
            prefetch(w.later, done // (RUN * VECTORS) * w.across + (done % (RUN * VECTORS) + i) * length)
        else:
            prefetch(w.later, offset + i * w.across)
        to[i * step] = load(w.corner + offset + i * w.across, single)


cdef inline void read_four(Window w, Py_ssize_t j, Py_ssize_t v, vec* to, int step) noexcept nogil:
    """Vector v of columns j to j + 3, put `step` vectors apart."""
    if w.layout == BY_ROW:
        read_by_row(w, j, v, to, step, False)
    elif w.layout == BY_ROW_SINGLE:
        read_by_row(w, j, v, to, step, True)
    elif w.layout == BY_COLUMN:
        read_by_column(w, j, v, to, step, False)
    else:
        read_by_column(w, j, v, to, step, True)


cdef void gather(const Matrix* source, Py_ssize_t row, Py_ssize_t column, Tiles to) noexcept nogil:
    """Fill `to` from (row, column) on.

    Lanes past the last row repeat the tile's first, so they show nothing that the data does not.
    """
    cdef Window w = window(source, row, column, TILE)
    cdef Py_ssize_t i, j, v
    cdef vec four[4]
    cdef const char* start
    require(0 <= column <= source.columns - to.count)
    if w.layout != SCATTERED and to.count >= 4:
        for j in range(0, to.count, 4):
            j = min(j, to.count - 4)  # the last four overlap the ones before
            for v in range(VECTORS):
                read_four(w, j, v, at(to, j) + v, VECTORS)
    elif w.in_order and w.layout <= BY_ROW_SINGLE and row + TILE + 3 <= source.rows:
        for v in range(VECTORS):  # too few columns: read on into the next rows, and drop the excess
            read_four(w, 0, v, four, 1)
            for j in range(3):
                if j < to.count:
                    at(to, j)[v] = four[j]
    elif w.layout == BY_COLUMN or w.layout == BY_COLUMN_SINGLE:
        for j in range(to.count):
            for v in range(VECTORS):
                at(to, j)[v] = load(w.corner + j * w.across + v * LANES * w.down, source.single)
    else:
        for j in range(to.count):
            for v in range(VECTORS):
                at(to, j)[v] = splat(element(w.corner + j * w.across, source.single))
        for i in range(1, min(TILE, source.rows - row)):
            start = w.corner + offset_of(source, row + i) - offset_of(source, row)
            for j in range(to.count):
                (<double*>at(to, j))[i] = element(start + j * w.across, source.single)


cdef void scatter(const Matrix* target, Py_ssize_t row, Tiles tiles) noexcept nogil:
    """Write whole rows of a float64 matrix."""
    cdef Py_ssize_t i, j, v, rows = min(TILE, target.rows - row), down = target.down
    cdef char* corner = target.data + row * down
    require(0 <= row < target.rows and tiles.count == target.columns and not target.single)
    if rows == TILE and target.across == 8 and tiles.count >= 4:
        for v in range(VECTORS):
            for j in range(0, tiles.count, 4):
                j = min(j, tiles.count - 4)
                write_columns(corner + v * LANES * down + j * 8, down, at(tiles, j) + v, VECTORS)
                for i in range(LANES // 2):  # as many bytes of the next tile
                    prefetch(corner, TILE * down + (v * tiles.count + j) * LANES * 8 + i * CACHE_LINE)
    elif rows == TILE and down == 8:
        for j in range(tiles.count):
            for v in range(VECTORS):
                store(corner + j * target.across + v * LANES * 8, at(tiles, j)[v])
    else:
        for j in range(tiles.count):
            for i in range(rows):
                (<double*>(corner + i * down + j * target.across))[0] = (<double*>at(tiles, j))[i]
