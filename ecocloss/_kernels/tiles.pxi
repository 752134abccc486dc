# A tile is one column of TILE rows, held as VECTORS vectors. Every vector loop works across rows,
# so a row's arithmetic is the same whatever its neighbours, its place or the memory layout.

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport uintptr_t

cdef extern from "vector.h" nogil:
    enum: LANES
    ctypedef double vec  # a vector in C; declared as a number so that Cython allows arithmetic
    ctypedef int mask
    vec splat(double)
    vec magnitude(vec)
    vec larger(vec, vec)
    vec smaller(vec, vec)
    vec muladd(vec, vec, vec)
    vec times_two_to(vec, vec)
    vec where(mask, vec, vec)
    mask below(vec, vec)
    mask equal(vec, vec)
    mask is_nan(vec)
    mask either_nan(vec, vec)
    mask either(mask, mask)
    mask no_lanes()
    bint any_lane(mask)
    double element(const char*, bint single)
    vec load(const char*, bint single)
    void store(void*, vec)
    void read_columns(const char*, Py_ssize_t stride, bint single, vec*, int step)
    void write_columns(char*, Py_ssize_t stride, const vec*, int step)
    const char* beyond(const char*, Py_ssize_t offset)
    void prefetch(const char*, Py_ssize_t offset)

cdef enum:
    TILE = 16
    VECTORS = TILE // LANES
    CACHE_LINE = 64

cdef enum:  # what a loop met, as bits of its return value
    MET_NAN = 1
    MET_INFINITY = 2
    MET_OUTSIDE_UNIT = 4
    MET_NO_ANSWER = 8


cdef struct Tiles:
    vec* data
    Py_ssize_t count


cdef inline vec* at(Tiles tiles, Py_ssize_t index) noexcept nogil:
    require(0 <= index < tiles.count)
    return tiles.data + index * VECTORS


cdef inline Tiles part(Tiles tiles, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    require(0 <= start)
    require(start + count <= tiles.count)
    tiles.data += start * VECTORS
    tiles.count = count
    return tiles


cdef inline void fill(Tiles tiles, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(tiles.count * VECTORS):
        tiles.data[i] = splat(value)


@cython.final
@cython.internal
cdef class Scratch:
    """Aligned working memory that lasts for one call."""
    cdef void* memory
    cdef Tiles spare

    def __cinit__(self, Py_ssize_t count):
        self.memory = PyMem_Malloc(count * TILE * sizeof(double) + CACHE_LINE)
        if self.memory == NULL:
            raise MemoryError()
        self.spare.data = <vec*>((<uintptr_t>self.memory // CACHE_LINE + 1) * CACHE_LINE)
        self.spare.count = count

    def __dealloc__(self):
        PyMem_Free(self.memory)

    cdef Tiles take(self, Py_ssize_t count) noexcept:
        cdef Tiles taken = part(self.spare, 0, count)
        self.spare = part(self.spare, count, self.spare.count - count)
        return taken


cdef struct Matrix:
    char* data
    Py_ssize_t rows, columns
    Py_ssize_t down, across  # strides in bytes
    bint single  # float32, not float64


cdef Matrix view(array) except *:
    """An aligned 2-D float array of any strides, valid while the caller holds it. None has no rows."""
    cdef const float[:, :] singles
    cdef const double[:, :] doubles
    if array is None:
        return Matrix(NULL, 0, 0, 0, 0, False)
    if array.itemsize == 4:
        singles = array
        with cython.boundscheck(False):
            return Matrix(<char*>&singles[0, 0], singles.shape[0], singles.shape[1],
                          singles.strides[0], singles.strides[1], True)
    doubles = array
    with cython.boundscheck(False):
        return Matrix(<char*>&doubles[0, 0], doubles.shape[0], doubles.shape[1],
                      doubles.strides[0], doubles.strides[1], False)


cdef enum:  # how a tile lies in memory; the float32 ones are odd
    BY_ROW, BY_ROW_SINGLE, BY_COLUMN, BY_COLUMN_SINGLE, SCATTERED


cdef struct Window:  # TILE rows of a matrix, from some column on
    const char* corner
    Py_ssize_t down, across
    int layout
    const char* later  # what to prefetch while the corner is read
    bint in_order  # whether `later` is walked in address order, or in the window's own shape


cdef inline Window window(const Matrix* source, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    """A tile is read in short runs from many places, which the CPU does not foresee, so this says what is next."""
    cdef Window w
    cdef Py_ssize_t size = 4 if source.single else 8
    require(0 <= row < source.rows)
    w.corner = source.data + row * source.down + column * source.across
    w.down, w.across, w.layout = source.down, source.across, SCATTERED
    if row + TILE <= source.rows and w.across == size:
        w.layout = BY_ROW + source.single
    elif row + TILE <= source.rows and w.down == size:
        w.layout = BY_COLUMN + source.single
    w.in_order = w.down == source.columns * size <= 16384  # a tile of whole rows sits well within the L2 cache
    if w.in_order:
        w.later = beyond(source.data, (row + TILE) * w.down + column * TILE * size + 4096)
    elif w.across == size and column + PANEL < source.columns:
        w.later = beyond(w.corner, PANEL * size)
    elif w.across == size:
        w.later = beyond(w.corner, TILE * w.down - column * size)
    else:
        w.later = beyond(w.corner, 2 * TILE * w.down)
    return w


cdef inline void read_rows(Window w, Py_ssize_t j, Py_ssize_t v, vec* to, int step, bint single) noexcept nogil:
    cdef Py_ssize_t i, size = 4 if single else 8, offset = j * size + v * LANES * w.down
    for i in range(LANES // 2):  # as many bytes as are read; a cache line holds eight columns of a row
        if w.in_order:
            prefetch(w.later, (j * TILE + v * 4 * LANES + i * 8) * size)
        else:
            prefetch(w.later, offset + (2 * i + (j >> 2 & 1)) * w.down)
    read_columns(w.corner + offset, w.down, single, to, step)


cdef inline void read_four(Window w, Py_ssize_t j, Py_ssize_t v, vec* to, int step) noexcept nogil:
    """Vector v of columns j to j + 3, put `step` vectors apart."""
    cdef Py_ssize_t i, offset
    if w.layout == BY_ROW:
        read_rows(w, j, v, to, step, False)
    elif w.layout == BY_ROW_SINGLE:
        read_rows(w, j, v, to, step, True)
    else:
        for i in range(4):
            offset = (j + i) * w.across + v * LANES * w.down
            prefetch(w.later, offset)
            to[i * step] = load(w.corner + offset, w.layout == BY_COLUMN_SINGLE)


cdef void gather(const Matrix* source, Py_ssize_t row, Py_ssize_t column, Tiles to) noexcept nogil:
    """Fill `to` from (row, column) on.

    Lanes past the last row repeat the tile's first, so they show nothing that the data does not.
    """
    cdef Window w = window(source, row, column)
    cdef Py_ssize_t i, j, v
    cdef vec four[4]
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
                (<double*>at(to, j))[i] = element(w.corner + i * w.down + j * w.across, source.single)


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


cdef inline int write_classes(Py_ssize_t* to, Py_ssize_t rows, const vec* classes) noexcept nogil:
    cdef Py_ssize_t i
    cdef mask unanswered = no_lanes()
    for i in range(min(rows, TILE)):
        to[i] = <Py_ssize_t>(<const double*>classes)[i]
    for i in range(VECTORS):
        unanswered = either(unanswered, below(classes[i], splat(0)))
    return MET_NO_ANSWER if any_lane(unanswered) else 0


cdef int check_unit(Tiles tiles) noexcept nogil:
    cdef Py_ssize_t i
    cdef mask outside = no_lanes()
    for i in range(tiles.count * VECTORS):
        outside = either(outside, either(below(tiles.data[i], splat(0)), below(splat(1), tiles.data[i])))
    return MET_OUTSIDE_UNIT if any_lane(outside) else 0
