# What the scalar and the vector loops must agree on.

from cpython.buffer cimport PyBUF_RECORDS, PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer

cdef extern from "<assert.h>" nogil:
    void require "assert"(bint condition)  # active in the checked build only

cdef extern from *:
    char NATIVE_ORDER "(PY_LITTLE_ENDIAN ? '<' : '>')"  # arrays read from files often name it

cdef enum:
    MAX_PAIRS = 4096  # of a panel of the plan, so that its slots stay in the L2 cache
    PANEL = 64  # columns worked on at a time, so that their tiles stay in the L1 cache

cdef enum:  # in place of a class number
    NO_CLASS = -1  # the label is missing, or every class's score is
    UNDECIDED = -2  # infinities hide the answer
    RETRY = -3  # a fast path leaves the row to the exact one

cdef enum:  # what a loop met, as bits of its return value
    MET_NAN = 1
    MET_INFINITY = 2
    MET_OUTSIDE_UNIT = 4
    MET_NO_ANSWER = 8
    MET_NO_MEMORY = 16


cdef inline Py_ssize_t pieces(Py_ssize_t length, Py_ssize_t piece) noexcept nogil:
    return (length + piece - 1) // piece


# The loops run without bounds checks, so every function that Python can call checks its arguments first.

cdef int check(bint holds, str requirement) except -1:
    if not holds:
        raise ValueError(requirement)
    return 0


cdef struct Cells:  # of an array of up to two axes, valid while the caller holds it
    char* data
    Py_ssize_t rows, columns
    Py_ssize_t down, across  # strides in bytes
    char kind  # b"d" for float64, b"f" for float32, b"n" for intp; otherwise 0


cdef Cells cells_of(array, int ndim, bint writable) except *:
    """For the calls that may have only one row: a typed memoryview takes several times as long to make."""
    cdef Py_buffer buffer
    cdef Cells cells = Cells(NULL, 0, 1, 0, 0, 0)
    PyObject_GetBuffer(array, &buffer, PyBUF_RECORDS if writable else PyBUF_RECORDS_RO)
    cdef bint fits = buffer.ndim == ndim and buffer.strides != NULL
    cdef const char* code = buffer.format + (buffer.format[0] in b"@=" or buffer.format[0] == NATIVE_ORDER)
    if fits:
        cells = Cells(<char*>buffer.buf, buffer.shape[0], 1, buffer.strides[0], 0, 0)
        if ndim == 2:
            cells.columns = buffer.shape[1]
            cells.across = buffer.strides[1]
        if code[0] in b"df" and code[1] == 0:
            cells.kind = code[0]
        elif code[0] in b"lqn" and code[1] == 0 and buffer.itemsize == sizeof(Py_ssize_t):
            cells.kind = b"n"
    PyBuffer_Release(&buffer)
    check(fits, "an array must have another number of axes")
    return cells


cdef Py_ssize_t* classes_to_fill(array, Py_ssize_t rows) except? NULL:
    """A contiguous intp array with a place for each row, or NULL for None."""
    if array is None:
        return NULL
    cdef Cells cells = cells_of(array, 1, True)
    check(cells.kind == b"n" and (cells.down == sizeof(Py_ssize_t) or rows < 2), "chosen must be contiguous intp")
    check(cells.rows == rows, "chosen must have a place for each row")
    return <Py_ssize_t*>cells.data


cdef bint all_within(const Py_ssize_t[::1] indices, Py_ssize_t low, Py_ssize_t end) noexcept nogil:
    """Whether each is in range(low, end). Sign bits are gathered, since SSE2 cannot compare 64-bit numbers."""
    cdef Py_ssize_t i
    cdef size_t signs = 0
    for i in range(indices.shape[0]):
        signs |= (<size_t>indices[i] - <size_t>low) | (<size_t>end - 1 - <size_t>indices[i])
    return <Py_ssize_t>signs >= 0
