# Prefetching for the paths that take SCREEN rows at a time.
#
# They read faster than memory delivers, and then spend as long again on arithmetic. So every loop that works on a
# panel prefetches a share of a later one, which keeps memory busy throughout.

cdef enum:
    SCREEN = 2 * TILE  # rows at a time, which as floats fill the same vectors as a tile
    FETCHES = SCREEN // 8  # for each column of a panel. Each is of eight scores, which in float64 are a cache line
    SHARERS = 4  # panels of long rows that share the job of fetching as many more, since long runs arrive faster


cdef struct Ahead:  # a walk through runs of consecutive scores
    const char* next
    Py_ssize_t step  # bytes from one fetch to the next
    Py_ssize_t skip  # bytes from the end of one run to the start of the next
    Py_ssize_t run, left  # fetches in a run, and left in this one


cdef inline Ahead ahead_of(
    const Matrix* source, Py_ssize_t row, Py_ssize_t column, Py_ssize_t width
) noexcept nogil:
    """The walk to make while working on `width` columns at (row, column). It is in address order where possible."""
    cdef Py_ssize_t size = 4 if source.single else 8, down = source.down, across = source.across, step = 8 * size
    cdef Py_ssize_t start = row * down + column * across, rows = RUN * TILE, jump = across, run = FETCHES, done = 0
    cdef Py_ssize_t turn
    if across == size:
        run = max(pieces(width, 8), FETCHES)
        jump = down
        if down == source.columns * size <= 4096:  # the next rows, which fit the L2 cache
            start = (row + SCREEN) * down + column * SCREEN * size
            run = width * FETCHES
            jump = run * step
        elif width == PANEL and source.columns >= 2 * SHARERS * PANEL:
            turn = column // PANEL % SHARERS
            row += turn * (SCREEN // SHARERS)
            column += (SHARERS - turn) * PANEL
            start = row * down + column * size if column < source.columns else (row + SCREEN) * down
            run = SHARERS * PANEL // 8
        elif column + width < source.columns:
            start += width * size
        else:
            start = (row + SCREEN) * down
    elif source.columns <= PANEL:  # so many `rows` share the job of fetching the next, column after column
        run = rows // 8
        done = row % rows // 8 * source.columns
        start = (row // rows + 1) * rows * down + done // run * jump
        done %= run
    else:
        start += 2 * SCREEN * down
    return Ahead(beyond(source.data, start + done * step), step, jump - run * step, run, run - done)


cdef inline void fetch(Ahead* ahead, int count) noexcept nogil:
    """`count` is at most FETCHES, which is the shortest run."""
    cdef int i
    for i in range(FETCHES):
        if i < count:
            prefetch(ahead.next, i * ahead.step)
    ahead.next = beyond(ahead.next, count * ahead.step)
    ahead.left -= count
    if ahead.left <= 0:
        ahead.next = beyond(ahead.next, ahead.skip)
        ahead.left += ahead.run


cdef inline void fetch_share(Ahead* ahead, Py_ssize_t* owed, Py_ssize_t fetches, Py_ssize_t turns) noexcept nogil:
    """One turn of a loop that is to make so many `fetches` in so many `turns`. `owed` begins at 0."""
    owed[0] += fetches
    while owed[0] >= turns:
        fetch(ahead, 1)
        owed[0] -= turns
