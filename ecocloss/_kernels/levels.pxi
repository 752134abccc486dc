# The cells of categorical predictors whose levels are whole numbers, to their codes.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

ctypedef fused level_cell:
    uint8_t
    int64_t
    double


cdef inline uint32_t code_of(level_cell cell, int64_t low, uint64_t size, const uint32_t* entries) noexcept nogil:
    cdef int64_t whole
    if level_cell is double:
        whole = <int64_t>cell if -4e9 < cell < 4e9 else 0
        if whole != cell:
            return entries[size + (cell != cell)]
    else:
        whole = cell
    return entries[min(<uint64_t>whole - <uint64_t>low, size)]


def code_levels(
    const level_cell[:, :] X not None, const int64_t[:, ::1] spans not None, const uint32_t[::1] entries not None,
    uint32_t[:, :] codes not None,
):
    """Fill `codes` with each cell's entry. `spans` has a low, a size and a start for each column.

    From its start on, a column has entries for `size` whole numbers from `low` on, for any other number, and for NaN.
    """
    cdef Py_ssize_t i, j, n = X.shape[0], q = X.shape[1]
    cdef const uint32_t* own
    cdef int64_t low, size
    check(codes.shape[0] == n and codes.shape[1] == q, "the codes must have the shape of X")
    check(spans.shape[0] == q and spans.shape[1] == 3, "the spans must have three numbers for each column")
    for j in range(q):
        check(0 <= spans[j, 1] < entries.shape[0] and 0 <= spans[j, 2] < entries.shape[0] - spans[j, 1] - 1,
              "each span must lie among the entries")
    with nogil:
        if codes.strides[0] < codes.strides[1]:
            for j in range(q):
                low = spans[j, 0]
                size = spans[j, 1]
                own = &entries[spans[j, 2]]
                for i in range(n):
                    codes[i, j] = code_of(X[i, j], low, size, own)
        else:
            for i in range(n):
                for j in range(q):
                    codes[i, j] = code_of(X[i, j], spans[j, 0], spans[j, 1], &entries[spans[j, 2]])
