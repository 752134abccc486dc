# Sums of the rows of a table that a sparse matrix, or the levels of categorical predictors, pick.
#
# Here the vectors run along a row of the table. Each sum is taken in a fixed order, and products are rounded before
# they are added, so every build gives the same bits.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

cdef enum:
    HELD = 12  # vectors of sums that stay in registers, of which the narrowest builds have 16
    ABREAST = 4  # rows whose sums are taken side by side, so that one addition need not wait for the last

ctypedef fused column_number:
    int32_t
    int64_t


cdef struct Picked:  # a table, stored by row
    const double* cells
    size_t rows, width
    const uint32_t* places  # each column's row in the table; NULL if that is the column's own number
    size_t columns


cdef inline const double* row_for(Picked table, size_t column) noexcept nogil:
    if table.places != NULL:
        column = min(<size_t>table.places[column], table.rows - 1)
    return table.cells + column * table.width


cdef inline vec read_step(const double* source, Py_ssize_t step) noexcept nogil:
    return splat(source[0]) if step == 1 else load(<const char*>source, False)


cdef inline mask write_step(double* target, vec value, Py_ssize_t step) noexcept nogil:
    """Returns where the value is not finite."""
    cdef vec copy = value
    memcpy(target, &copy, step * sizeof(double))
    return is_nan(value - value)


cdef inline mask sum_sparse_row(
    const column_number* columns, const double* cells, Py_ssize_t n_cells, Picked table, const double* start,
    double* out, Py_ssize_t width, Py_ssize_t step,
) noexcept nogil:
    """A vector holds `step` sums: LANES, or 1 if the table is narrower than that."""
    cdef Py_ssize_t k, v, count, last, first = 0
    cdef const double* row
    cdef vec total[HELD - 1]
    cdef vec cell, end  # the last vector, which may overlap the one before
    cdef mask bad = no_lanes()
    while first < width:
        last = min(HELD * step, width - first) - step
        count = pieces(last, step)
        end = splat(0)
        for v in range(HELD - 1):
            total[v] = splat(0)
        for k in range(n_cells):
            row = row_for(table, columns[k]) + first
            cell = splat(cells[k])
            end = end + cell * read_step(row + last, step)
            for v in range(HELD - 1):
                if v == count:
                    break
                total[v] = total[v] + cell * read_step(row + v * step, step)
        for v in range(HELD - 1):
            if v == count:
                break
            k = first + v * step
            bad = either(bad, write_step(out + k, total[v] + read_step(start + k, step), step))
        bad = either(bad, write_step(out + first + last, end + read_step(start + first + last, step), step))
        first += HELD * step
    return bad


def sparse_scores(
    const Py_ssize_t[::1] starts not None, const column_number[::1] columns not None, const double[::1] cells not None,
    const uint32_t[::1] places, weights not None, start not None, double[:, ::1] out not None,
):
    """out = X @ weights + start, for an X in CSR form. Returns whether it is finite.

    With `places`, column j of X has row ``places[j]`` of the weights, or the last row if there is no such.
    """
    cdef Cells slopes = cells_of(weights, 2, False), constants = cells_of(start, 1, False)
    cdef Picked table = Picked(doubles_of(slopes), slopes.rows, slopes.columns, NULL, slopes.rows)
    cdef const double* offsets = doubles_of(constants)
    cdef Py_ssize_t i, k, count, n = out.shape[0]
    cdef column_number lowest = 0, highest = 0
    cdef bint ascending = True
    cdef const column_number* own
    cdef const double* values
    cdef mask found, bad = no_lanes()
    if places is not None:
        table.columns = places.shape[0]
        table.places = &places[0] if table.columns else NULL
    check(table.rows >= 1 and table.columns >= 1, "X must have some columns, and the weights some rows")
    check(1 <= slopes.columns == constants.rows == out.shape[1], "start and out must be as wide as the weights")
    check(starts.shape[0] == n + 1 and columns.shape[0] == cells.shape[0], "X must be CSR, with the rows of out")
    with nogil:
        for i in range(n):
            ascending &= starts[i] <= starts[i + 1]
        for k in range(columns.shape[0]):
            lowest = min(lowest, columns[k])
            highest = max(highest, columns[k])
    check(ascending and 0 <= starts[0] and starts[n] <= cells.shape[0] and lowest >= 0
          and <size_t>highest < table.columns, "the indices of a sparse matrix must not point outside it")
    cdef const column_number* all_columns = &columns[0] if cells.shape[0] else NULL
    cdef const double* all_cells = &cells[0] if cells.shape[0] else NULL
    with nogil:
        for i in range(n):
            own = all_columns + starts[i]
            values = all_cells + starts[i]
            count = starts[i + 1] - starts[i]
            if table.width == 1:  # two classes or three, for which the counting would be most of the work
                found = sum_sparse_row(own, values, count, table, offsets, &out[i, 0], 1, 1)
            elif table.width == 2:
                found = sum_sparse_row(own, values, count, table, offsets, &out[i, 0], 2, 1)
            elif table.width == 3:
                found = sum_sparse_row(own, values, count, table, offsets, &out[i, 0], 3, 1)
            elif table.width < LANES:
                found = sum_sparse_row(own, values, count, table, offsets, &out[i, 0], table.width, 1)
            else:
                found = sum_sparse_row(own, values, count, table, offsets, &out[i, 0], table.width, LANES)
            bad = either(bad, found)
    return not any_lane(bad)


# Levels are summed four columns at a time, and each such sum is then added to the total. Four booleans can therefore
# look their sum up in a table of all sixteen, and get the same bits in a quarter of the time.

cdef enum:  # what the cells are
    CODES, BOOLEANS, ADJACENT_BOOLEANS


cdef inline size_t four_booleans(const char* cells, Py_ssize_t across, Py_ssize_t count, int kind) noexcept nogil:
    """The first is the lowest bit."""
    cdef Py_ssize_t j
    cdef uint32_t bits = 0
    if kind == ADJACENT_BOOLEANS and count == 4:  # the product moves each byte's bit into the top byte
        memcpy(&bits, cells, 4)
        return <uint32_t>((bits & 0x01010101U) * 0x01020408U) >> 24
    for j in range(count):
        bits |= (cells[j * across] & 1) << j
    return bits


cdef inline void pick_abreast(
    int kind, Cells cells, Py_ssize_t column, Py_ssize_t count, uint8_t* picks
) noexcept nogil:
    """The `four_booleans` of each of ABREAST rows."""
    cdef Py_ssize_t i, j
    cdef const char* corner = cells.data + column * cells.across
    cdef uint32_t of_column, bits = 0
    if kind == BOOLEANS and cells.down == 1:  # stored by column, as in a frame, so a word has a byte of each row
        for j in range(count):
            memcpy(&of_column, corner + j * cells.across, ABREAST)
            bits |= (of_column & 0x01010101U) << j
        memcpy(picks, &bits, ABREAST)
    else:
        for i in range(ABREAST):
            picks[i] = four_booleans(corner + i * cells.down, cells.across, count, kind)


cdef inline void add_four(
    int kind, Cells cells, Py_ssize_t column, Py_ssize_t n_columns, Picked table, vec* total, Py_ssize_t count
) noexcept nogil:
    """Up to four columns, to `count` vectors of sums for each of ABREAST rows."""
    cdef Py_ssize_t i, j, v
    cdef const char* own
    cdef const double* row
    cdef vec four[HELD]
    cdef uint8_t picks[ABREAST]
    if kind != CODES:
        pick_abreast(kind, cells, column, n_columns, picks)
    for i in range(ABREAST):
        own = cells.data + i * cells.down + column * cells.across
        for j in range(n_columns if kind == CODES else 1):
            if kind == CODES:
                row = row_for(table, (<const uint32_t*>(own + j * cells.across))[0])
            else:
                row = row_for(table, 4 * column + picks[i])
            for v in range(count):
                four[v] = four[v] + read_step(row + v * LANES, LANES) if j else read_step(row + v * LANES, LANES)
        for v in range(count):
            total[i * count + v] += four[v]


cdef inline void add_columns(int kind, Cells cells, Picked table, vec* sums, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t group, v, rest = cells.columns % 4
    cdef vec total[HELD]
    table.places = NULL  # which the compiler then knows
    for v in range(ABREAST * count):
        total[v] = sums[v]
    for group in range(cells.columns // 4):
        add_four(kind, cells, 4 * group, 4, table, total, count)
    if rest:
        add_four(kind, cells, cells.columns - rest, rest, table, total, count)
    for v in range(ABREAST * count):
        sums[v] = total[v]


cdef inline void add_rows(int kind, Cells cells, Picked table, Matrix target) noexcept nogil:
    cdef Py_ssize_t i, k, row, count, together, first = 0, K = target.columns
    cdef Cells some = cells
    cdef vec sums[HELD]
    cdef double* own
    for k in range(HELD):
        sums[k] = splat(0)
    while first < K:
        count = min(HELD // ABREAST, pieces(K - first, LANES))
        row = 0
        while row < cells.rows:
            together = ABREAST if row + ABREAST <= cells.rows else 1  # a row that is left over stands for all of them
            some.data = cells.data + row * cells.down
            some.down = cells.down if together > 1 else 0
            for i in range(together):
                own = <double*>(sums + i * count)
                for k in range(min(count * LANES, K - first)):
                    own[k] = (<double*>(target.data + (row + i) * target.down + (first + k) * target.across))[0]
            if count == 1:
                add_columns(kind, some, table, sums, 1)
            elif count == 2:
                add_columns(kind, some, table, sums, 2)
            else:
                add_columns(kind, some, table, sums, 3)
            for i in range(together):
                own = <double*>(sums + i * count)
                for k in range(min(count * LANES, K - first)):
                    (<double*>(target.data + (row + i) * target.down + (first + k) * target.across))[0] = own[k]
            row += together
        first += count * LANES
        table.cells += count * LANES


cdef Picked padded_table(table, Py_ssize_t K) except *:
    cdef Cells rows = cells_of(table, 2, False)
    check(rows.columns == 8 * pieces(K, 8), "the table must be as wide as out, rounded up to a multiple of eight")
    return Picked(doubles_of(rows), rows.rows, rows.columns, NULL, rows.rows)


def add_levels(const uint32_t[:, :] codes not None, table not None, out not None):
    """out[i] += table[codes[i, j]], for every j. The table's rows are padded to a multiple of eight."""
    cdef Cells cells = cells_of(codes.base, 2, False)
    cdef Matrix target = view_to_fill(out, cells.rows, view(out).columns)
    cdef Picked rows = padded_table(table, target.columns)
    cdef Py_ssize_t i
    cdef uint32_t highest = 0
    if not cells.rows or not cells.columns:
        return
    check(codes.is_c_contig() or codes.is_f_contig(), "the codes must be contiguous")
    with nogil:
        for i in range(cells.rows * cells.columns):
            highest = max(highest, (<const uint32_t*>cells.data)[i])
    check(highest < rows.rows, "each code must be the number of a row of the table")
    with nogil:
        add_rows(CODES, cells, rows, target)


def add_booleans(const uint8_t[:, :] flags not None, table not None, out not None):
    """The same for bytes of 0 or 1, with sixteen rows of the table for every four columns."""
    cdef Cells cells = cells_of(flags.base, 2, False)
    cdef Matrix target = view_to_fill(out, cells.rows, view(out).columns)
    cdef Picked rows = padded_table(table, target.columns)
    check(rows.rows == <size_t>(16 * pieces(cells.columns, 4)), "the table must have sixteen rows for four columns")
    with nogil:
        if cells.across == 1 and NATIVE_ORDER == b"<":
            add_rows(ADJACENT_BOOLEANS, cells, rows, target)
        else:
            add_rows(BOOLEANS, cells, rows, target)
