# Numbering the values of an array without sorting: any values by their bytes, and close integers by a table.

from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport calloc, free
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


cdef inline Py_ssize_t integer_at(Cells cells, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t value
    memcpy(&value, cells.data + i * cells.down, sizeof(value))  # which need not be aligned
    return value


cdef Cells integers_of(array) except *:
    cdef Cells cells = cells_of(array, 1, False)
    check(cells.kind == b"n", "the values must be intp")
    return cells


cdef (Py_ssize_t, size_t) extent(Cells values) noexcept nogil:
    """The least of some values, and how far above it the greatest is."""
    cdef Py_ssize_t i, least = integer_at(values, 0), greatest = least
    for i in range(values.rows):
        least = min(least, integer_at(values, i))
        greatest = max(greatest, integer_at(values, i))
    return least, <size_t>greatest - <size_t>least


cdef inline bint is_worth_a_table(size_t width, Py_ssize_t n) noexcept:
    """Clearing several entries is still much quicker than a value's turn in a dict."""
    return width < 1024 + 8 * <size_t>n


def distinct_integers(array not None):
    """The ascending distinct values of an intp array, as a list; or None if they lie too far apart for a table."""
    cdef Cells values = integers_of(array)
    cdef Py_ssize_t i, least
    cdef size_t width, place
    if not values.rows:
        return []
    least, width = extent(values)
    if not is_worth_a_table(width, values.rows):
        return None
    present = bytearray(width + 1)
    cdef char* seen = present
    for i in range(values.rows):
        seen[integer_at(values, i) - least] = True
    return [least + <Py_ssize_t>place for place in range(width + 1) if seen[place]]


cdef bint count_up(Cells labels) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(1, labels.rows):
        if integer_at(labels, i - 1) == PY_SSIZE_T_MAX or integer_at(labels, i) != integer_at(labels, i - 1) + 1:
            return False
    return True


cdef Py_ssize_t subtract(Cells values, size_t least, size_t width, Py_ssize_t* places) noexcept nogil:
    """Of contiguous values, so that it is vectorised. The result is negative if a place is not from 0 to `width`."""
    cdef Py_ssize_t i
    cdef size_t place, signs = 0
    values.down = sizeof(Py_ssize_t)
    for i in range(values.rows):
        place = <size_t>integer_at(values, i) - least
        places[i] = <Py_ssize_t>place
        signs |= place | (width - place)
    return <Py_ssize_t>signs


def place_integers(array not None, known not None, out not None):
    """Fill `out` with each value's place among the distinct `known` ones. All three are intp.

    Returns False, and leaves `out` undefined, if a value is not among them, or they lie too far apart for a table.
    """
    cdef Cells values = integers_of(array), labels = integers_of(known)
    cdef Py_ssize_t* places = classes_to_fill(out, values.rows)
    cdef Py_ssize_t i, least, lowest = 0
    cdef size_t width
    check(labels.rows >= 1, "some values must be known")
    least, width = extent(labels)
    if values.down == sizeof(Py_ssize_t) and count_up(labels):
        with nogil:
            lowest = subtract(values, least, width, places)
        return lowest >= 0
    if not is_worth_a_table(width, labels.rows):
        return False
    cdef Py_ssize_t* table = <Py_ssize_t*>calloc(width + 2, sizeof(Py_ssize_t))  # the last is for values outside
    if table == NULL:
        raise MemoryError()
    with nogil:
        for i in range(labels.rows):
            table[integer_at(labels, i) - least] = i + 1
        for i in range(values.rows):
            places[i] = table[min(<size_t>integer_at(values, i) - <size_t>least, width + 1)] - 1
            lowest |= places[i]
    free(table)
    return lowest >= 0
