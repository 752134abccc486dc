# Number the distinct values of an array by comparing their bytes, without sorting.

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np


cdef inline uint64_t word(const char* item, Py_ssize_t offset, Py_ssize_t size) noexcept nogil:
    """Up to eight bytes of an item; the last word of a long one overlaps the word before."""
    cdef uint64_t value = 0
    cdef uint32_t half
    cdef Py_ssize_t i
    if size >= 8:
        memcpy(&value, item + min(offset, size - 8), 8)
    elif size == 4:
        memcpy(&half, item, 4)
        value = half
    else:
        for i in range(size):
            value = value << 8 | <unsigned char>item[i]
    return value


cdef inline Py_ssize_t number(
    const char* data, Py_ssize_t stride, Py_ssize_t size, Py_ssize_t[::1] codes, Py_ssize_t[::1] first,
    int[::1] table,
) noexcept nogil:
    """Returns the number of distinct items, or -1 if there are more than `first` can hold."""
    cdef Py_ssize_t i, offset, place, code, count = 0
    cdef const char* item
    cdef uint64_t mixed, difference
    for i in range(codes.shape[0]):
        item = data + i * stride
        mixed = 0
        for offset in range(0, size, 8):
            mixed = (mixed << 7 | mixed >> 57) + word(item, offset, size)
        place = spread(mixed)
        while True:
            place &= table.shape[0] - 1
            code = table[place] - 1
            if code < 0:
                if count == first.shape[0]:
                    return -1
                code = count
                first[count] = i
                table[place] = count + 1
                count += 1
                break
            difference = 0
            for offset in range(0, size, 8):
                difference |= word(item, offset, size) ^ word(data + first[code] * stride, offset, size)
            if difference == 0:
                break
            place += 1
        codes[i] = code
    return count


def factorize(values not None):
    """For a 1-D array: a code for each item, and the row where each code first occurs.

    Objects are told apart by address, so equal objects may get several codes.
    """
    cdef Py_buffer buffer
    cdef Py_ssize_t count = -1, room = 16
    cdef Py_ssize_t[::1] codes, first
    cdef int[::1] table
    PyObject_GetBuffer(values, &buffer, PyBUF_RECORDS_RO)
    try:
        check(buffer.ndim == 1 and buffer.strides != NULL, "the values must be a 1-D array")
        codes = all_codes = np.empty(buffer.shape[0], np.intp)
        while count < 0:
            room *= 8
            first = all_first = np.empty(room, np.intp)
            table = np.zeros(max(4 * room, 4096), np.intc)  # sparse, since a collision is a missed branch
            with nogil:
                if buffer.itemsize == 8:  # the constant lets the compiler drop the loops over words
                    count = number(<char*>buffer.buf, buffer.strides[0], 8, codes, first, table)
                else:
                    count = number(<char*>buffer.buf, buffer.strides[0], buffer.itemsize, codes, first, table)
    finally:
        PyBuffer_Release(&buffer)
    return all_codes, all_first[:count]
