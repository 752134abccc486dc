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


cdef inline void gather_as(
    const Matrix* source, Py_ssize_t row, Py_ssize_t column, Tiles to, Py_ssize_t ahead, bint single
) noexcept nogil:
    cdef Py_ssize_t size = 4 if single else 8, down = source.down, across = source.across
    cdef Py_ssize_t i, j, v, rows = min(TILE, source.rows - row)
    cdef const char* corner = source.data + row * down + column * across
    cdef const char* start
    if rows == TILE and across == size and to.count >= 4:
        for v in range(VECTORS):
            start = corner + v * LANES * down
            for j in range(0, to.count, 4):
                if j * size % CACHE_LINE == 0:
                    for i in range(LANES):
                        prefetch(start + i * down + j * size, ahead)
                j = min(j, to.count - 4)  # the last four overlap the ones before
                read_columns(start + j * size, down, single, at(to, j) + v, VECTORS)
    elif rows == TILE and down == size:
        for j in range(to.count):
            for i in range(TILE * size // CACHE_LINE):
                prefetch(corner + j * across + i * CACHE_LINE, ahead)
            for v in range(VECTORS):
                at(to, j)[v] = load(corner + j * across + v * LANES * size, single)
    else:
        for j in range(to.count):
            for v in range(VECTORS):
                at(to, j)[v] = splat(element(corner + j * across, single))
            for i in range(1, rows):
                (<double*>at(to, j))[i] = element(corner + i * down + j * across, single)


cdef void gather(
    const Matrix* source, Py_ssize_t row, Py_ssize_t column, Tiles to, Py_ssize_t ahead
) noexcept nogil:
    """Fill `to` from (row, column) on, and prefetch what lies `ahead` bytes further.

    Lanes past the last row repeat the tile's first, so they show nothing that the data does not.
    """
    require(0 <= row < source.rows and 0 <= column and column + to.count <= source.columns)
    if source.single:
        gather_as(source, row, column, to, ahead, True)
    else:
        gather_as(source, row, column, to, ahead, False)


cdef inline Py_ssize_t next_panel(const Matrix* source, Py_ssize_t column) noexcept nogil:
    """Bytes from this panel to one soon to be read, when each tile of rows is read from left to right."""
    if column + PANEL < source.columns:
        return PANEL * source.across
    return max(1, PANEL // source.columns) * TILE * source.down - column * source.across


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
