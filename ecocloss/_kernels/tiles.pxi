# A tile is one column of TILE rows, held as VECTORS vectors. Every vector loop works across rows,
# so a row's arithmetic is the same whatever its neighbours, its place or the memory layout.

cimport cython
from libc.stdint cimport SIZE_MAX, uintptr_t
from libc.stdlib cimport free, malloc

# The vector builds force every inline function to be inlined. Before Cython 3.3 its conversions of integers call
# themselves, and GCC stops at that, unless they were first declared never to be inlined.
cdef extern from *:
    """
    #ifndef __clang__
    #pragma GCC diagnostic ignored "-Wattributes"
    #pragma GCC diagnostic ignored "-Wunused-function"
    #define KEEP_OUT_OF_LINE(type) static type __Pyx_PyLong_As_##type(PyObject *) __attribute__((noinline));
    KEEP_OUT_OF_LINE(char) KEEP_OUT_OF_LINE(int) KEEP_OUT_OF_LINE(long)
    KEEP_OUT_OF_LINE(size_t) KEEP_OUT_OF_LINE(int32_t) KEEP_OUT_OF_LINE(uint64_t)
    #endif
    """

cdef extern from "vector.h" nogil:
    enum: LANES
    ctypedef double vec  # a vector in C; declared as a number so that Cython allows arithmetic
    ctypedef int mask
    vec splat(double)
    double sum_of(vec)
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
    void prefetch_soon(const char*, Py_ssize_t offset)

cdef enum:
    TILE = 16
    VECTORS = TILE // LANES
    GROUP = 3 + LANES // 8  # tiles of sums that are kept in registers together
    CACHE_LINE = 64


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


cdef inline Py_ssize_t group_of(Py_ssize_t left) noexcept nogil:
    """How many tiles to take next. Callers branch on it, so that each size is compiled as a constant."""
    return GROUP if left >= GROUP else min(left, 2)


cdef inline void fill(Tiles tiles, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(tiles.count * VECTORS):
        tiles.data[i] = splat(value)


cdef inline void* allocate(Py_ssize_t count, Tiles* tiles) noexcept nogil:
    """Aligned tiles. Returns what to free, which is NULL if there is no memory."""
    cdef bint countable = <size_t>count < SIZE_MAX // (2 * TILE * sizeof(double))
    cdef void* memory = malloc(count * TILE * sizeof(double) + CACHE_LINE) if countable else NULL
    tiles.data = <vec*>((<uintptr_t>memory // CACHE_LINE + 1) * CACHE_LINE)
    tiles.count = count
    return memory


cdef inline Tiles take(Tiles* spare, Py_ssize_t count) noexcept nogil:
    cdef Tiles taken = part(spare[0], 0, count)
    spare[0] = part(spare[0], count, spare.count - count)
    return taken


@cython.final
@cython.internal
cdef class Scratch:
    """Working memory that lasts for one call from Python."""
    cdef void* memory
    cdef Tiles spare

    def __cinit__(self, Py_ssize_t count):
        self.memory = allocate(count, &self.spare)
        if self.memory == NULL:
            raise MemoryError()

    def __dealloc__(self):
        free(self.memory)

    cdef Tiles take(self, Py_ssize_t count) noexcept:
        return take(&self.spare, count)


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
