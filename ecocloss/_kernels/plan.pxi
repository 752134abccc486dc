# Compile a coding matrix into a plan of additions.
#
# For each panel of columns, slots 2j and 2j + 1 hold column j's loss for the entries +1 and -1. Neighbouring
# columns are paired, each distinct pair of slots becomes a new slot, and that repeats while it saves work.
# Nothing is ever subtracted, and a zero entry never touches its score.
#
#   plan  = slots needed, panel...
#   panel = P, C, P times (slot, slot), C times (class, T, T times slot)
#
# Pair i fills slot 2 * PANEL + i; each class adds the sum of its T slots to its total. Where that is
# its first sum, which replaces the total instead, the class is written as ~class.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint64_t

import numpy as np

include "draws.pxi"

cdef enum:
    EMPTY = -1
    PADDING = 32  # after each column's terms, so that the columns fall in different sets of the cache
    PAIR_COST = 4  # two reads, a write and a slot of cache, where a term is one read


cdef Py_ssize_t pair_up(
    const short[:, ::1] terms, short[:, ::1] paired, Py_ssize_t width, int[:, ::1] pairs, Py_ssize_t known,
    int[::1] table,
) noexcept:
    """Halve the columns of `terms`. Returns the new number of pairs, or `known` if that is no gain."""
    cdef Py_ssize_t j, k, place, first, count = known, saved = 0
    cdef int a, b, found
    table[:] = EMPTY
    for j in range(0, width, 2):
        first = count  # the table's entries for earlier columns count as free
        for k in range(terms.shape[1] - PADDING):
            a = terms[j, k]
            b = terms[j + 1, k] if j + 1 < width else EMPTY
            if a == EMPTY or b == EMPTY:
                paired[j // 2, k] = max(a, b)
                continue
            place = spread(<uint64_t>a << 32 | <uint64_t>b)
            while True:
                place &= table.shape[0] - 1
                found = table[place]
                if found < first or (pairs[found, 0] == a and pairs[found, 1] == b):
                    break
                place += 1
            if found < first:
                if count == MAX_PAIRS:
                    return known
                found = table[place] = count
                pairs[count, 0] = a
                pairs[count, 1] = b
                count += 1
            paired[j // 2, k] = 2 * PANEL + found
            saved += 1
    return count if saved > PAIR_COST * (count - known) else known


cdef Py_ssize_t write_panel(
    const short[:, ::1] terms, Py_ssize_t width, const int[:, ::1] pairs, Py_ssize_t count, int[::1] out,
    unsigned char[::1] begun,
) noexcept:
    cdef Py_ssize_t i, j, k, head, end = 2 + 2 * count
    out[0] = count
    out[1] = 0
    for i in range(count):
        out[2 + 2 * i] = pairs[i, 0]
        out[3 + 2 * i] = pairs[i, 1]
    for k in range(terms.shape[1] - PADDING):
        head = end
        end += 2
        for j in range(width):
            if terms[j, k] != EMPTY:
                out[end] = terms[j, k]
                end += 1
        if end == head + 2:
            end = head
        else:
            out[head] = k if begun[k] else ~k
            out[head + 1] = end - head - 2
            begun[k] = True
            out[1] += 1
    return end


def make_plan(const signed char[:, ::1] coding not None):
    """The plan (int32), each row's number of non-zero entries (float64), and each panel's rounds of pairing."""
    cdef Py_ssize_t classes = coding.shape[0], columns = coding.shape[1], widest = min(columns, PANEL)
    cdef Py_ssize_t p, start, width, j, k, count, more, end, most = 0, size = 4
    cdef int side, entry
    check(classes >= 1 and columns >= 1, "the coding matrix must not be empty")
    while size < 4 * min(classes, MAX_PAIRS):
        size *= 2
    cdef short[:, :, ::1] terms = np.empty((2, widest, classes + PADDING), np.short)
    cdef int[:, ::1] pairs = np.empty((MAX_PAIRS, 2), np.intc)
    cdef int[::1] table = np.empty(size, np.intc)
    panel = np.empty(2 + 2 * MAX_PAIRS + classes * (widest + 2), np.intc)
    counts = np.zeros(classes)
    cdef int[::1] out = panel
    cdef double[::1] used = counts
    cdef unsigned char[::1] begun = bytearray(classes)
    panels = []
    depths = bytearray(pieces(columns, PANEL))
    for p in range(pieces(columns, PANEL)):
        start = p * PANEL
        width = min(PANEL, columns - start)
        for k in range(classes):
            count = 0
            for j in range(width):
                entry = coding[k, start + j]
                terms[0, j, k] = EMPTY if entry == 0 else 2 * j + (entry < 0)
                count += entry != 0
            used[k] += count
        count = side = 0
        while width > 1:
            more = pair_up(terms[side], terms[1 - side], width, pairs, count, table)
            if more == count:
                break
            count = more
            side = 1 - side
            width = (width + 1) // 2
            depths[p] += 1
        most = max(most, count)
        end = write_panel(terms[side], width, pairs, count, out, begun)
        panels.append(panel[:end].tobytes())
        PyErr_CheckSignals()
    out[0] = 2 * PANEL + most
    return np.frombuffer(b"".join([panel[:1].tobytes(), *panels]), np.intc), counts, np.frombuffer(depths, np.uint8)
