# What the scalar and the vector loops must agree on.

cdef extern from "<assert.h>" nogil:
    void require "assert"(bint condition)  # active in the checked build only

cdef enum:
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
