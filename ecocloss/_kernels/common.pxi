# What the scalar and the vector loops must agree on.

cdef extern from "<assert.h>" nogil:
    void require "assert"(bint condition)  # active in the checked build only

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


cdef bint all_within(const Py_ssize_t[::1] indices, Py_ssize_t low, Py_ssize_t end) noexcept nogil:
    """Whether each is in range(low, end). Sign bits are gathered, since SSE2 cannot compare 64-bit numbers."""
    cdef Py_ssize_t i
    cdef size_t signs = 0
    for i in range(indices.shape[0]):
        signs |= (<size_t>indices[i] - <size_t>low) | (<size_t>end - 1 - <size_t>indices[i])
    return <Py_ssize_t>signs >= 0
