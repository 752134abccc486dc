# The best classes of a code without zeros, by table look-ups across classes: the fast scan of Andre, Kermarrec and
# Le Scouarnec (2015).
#
# A class's summed loss is a constant plus its excess: the gap |g(s) - g(-s)| of each column in which it is on the
# worse side. For each four columns, a row gets a table of the 16 possible excesses, in whole units, rounded down and
# capped at 127. A byte shuffle looks one up for a vector of classes. With T tables, a class's sum of entries S obeys
#
#   S <= excess / unit,   and if no entry was capped,   excess / unit < S + T (1 + 4/64),
#
# since each gap is first cut to 64ths of a unit. The unit is at least 2^-36 of the sizes of all the losses, so the exact
# kernel's rounding, 1e-13 of them, is under 0.01 units. The classes that these bounds leave in question are summed in
# float64, in the plan's own order, which gives the exact kernel's bits and so its ties.

from libc.math cimport INFINITY
from libc.stdint cimport INT16_MAX, int16_t, uint8_t, uint32_t
from libc.string cimport memcpy

cdef enum:
    BLOCK = 64  # classes that lie together in `blocks`
    TOGETHER = 4  # rows that share each read of the code

MAX_SCAN_COLUMNS = 1024  # so that a sum of entries fits in 15 bits


cdef struct Row:
    Tiles losses  # for each 16 columns, a tile of the losses for +1 and one for -1
    uint8_t* tables
    int16_t* sums
    double unit, base  # a class's summed loss is base + excess
    bint usable, capped


cdef inline double across_lanes(vec x, bint largest) noexcept nogil:
    cdef Py_ssize_t i, half = LANES // 2
    cdef double lanes[LANES]
    store(lanes, x)
    while half:
        for i in range(half):
            lanes[i] = max(lanes[i], lanes[i + half]) if largest else lanes[i] + lanes[i + half]
        half //= 2
    return lanes[0]


cdef int prepare_row(const Rule* rule, const Matrix* source, Py_ssize_t i, Tiles work, Row* row, int met) noexcept nogil:
    """The row's losses and its tables. It is not `usable` with a NaN, or a loss that is near overflow."""
    cdef Py_ssize_t j, v, B = source.columns, count = pieces(B, TILE)
    cdef const char* start = source.data + i * source.down
    cdef Tiles scores = part(work, 0, count)
    cdef double* numbers = <double*>scores.data
    cdef int16_t* gaps = <int16_t*>at(work, count)
    cdef vec plus, minus, sizes = splat(0), spread = splat(0), widest = splat(0), base = splat(0)
    cdef Window nowhere = Window(NULL, 0, 0, SCATTERED, NULL, False, 0)
    fill(part(scores, count - 1, 1), 0.5 if rule.probabilities else 0)  # whose gap is 0
    if source.across == 8 and not source.single:
        memcpy(numbers, start, 8 * B)
    elif source.across == 4 and source.single:
        for j in range(B):
            numbers[j] = (<const float*>start)[j]
    else:
        for j in range(B):
            numbers[j] = element(start + j * source.across, source.single)
    for j in range(0, B, 8):
        prefetch(start, j * source.across + 2 * TOGETHER * source.down)
    if not met & MET_OUTSIDE_UNIT:
        met |= check_unit(scores)
    row.usable = not fill_slots(rule, nowhere, 0, scores, row.losses)
    for j in range(count):
        for v in range(VECTORS):
            plus, minus = at(row.losses, 2 * j)[v], at(row.losses, 2 * j + 1)[v]
            at(scores, j)[v] = plus - minus
            sizes, base = sizes + (magnitude(plus) + magnitude(minus)), base + smaller(plus, minus)
            spread, widest = spread + magnitude(plus - minus), larger(widest, magnitude(plus - minus))
    cdef double size = across_lanes(sizes, False)
    row.usable &= size < 1e300
    # Room for nine mean gaps in an entry is rarely too little, and is not spoilt by one huge gap.
    row.unit = min(9 * across_lanes(spread, False) / B, 4 * across_lanes(widest, True)) / 127
    row.unit = max(row.unit, size * 2.0 ** -36, 1e-290)
    row.base = across_lanes(base, False) - (count * TILE - B) * rule.scale / 2
    plus = splat(64 / row.unit if row.usable else 0)
    for j in range(count * VECTORS):  # a NaN comes out as 8191
        scores.data[j] = larger(smaller(scores.data[j] * plus, splat(8191)), splat(-8191))
    for j in range(count * TILE):
        gaps[j] = <int16_t><int>numbers[j]
    row.capped = make_tables(gaps, 2 * pieces(B, 8), row.tables) or across_lanes(widest, True) > 127 * row.unit
    return met


cdef inline void add_entries(const Code* code, const Row* rows, int count) noexcept nogil:
    """Every class's sum of entries, for `count` rows. Two entries fit in a byte, and a word sums two classes'."""
    cdef Py_ssize_t block, v, b, r, width = pieces(code.columns, 8)
    cdef words low, high, entries
    cdef words both[TOGETHER]
    cdef words odd[TOGETHER]
    cdef const uint8_t* tables[TOGETHER]
    cdef const uint8_t* signs
    for r in range(count):
        tables[r] = rows[r].tables
    for block in range(pieces(code.classes, BLOCK)):
        for v in range(BLOCK // (8 * LANES)):
            signs = code.blocks + block * width * BLOCK + v * 8 * LANES
            for r in range(count):
                both[r], odd[r] = no_words(), no_words()
            for b in range(width):
                low, high = nibbles(load_words(signs + b * BLOCK), False), nibbles(load_words(signs + b * BLOCK), True)
                for r in range(count):
                    entries = look_up(tables[r] + 32 * b, low) + look_up(tables[r] + 32 * b + 16, high)
                    both[r], odd[r] = both[r] + entries, odd[r] + odd_bytes(entries)
            for r in range(count):
                (<words*>(rows[r].sums + block * BLOCK))[v] = even_bytes(both[r], odd[r])
                (<words*>(rows[r].sums + block * BLOCK + BLOCK // 2))[v] = odd[r]


cdef int16_t enough_for(const int16_t* sums, Py_ssize_t length, Py_ssize_t k, int16_t* minima) noexcept nogil:
    """A sum that at least k classes do not exceed, and not many more. `minima` is room for 32."""
    cdef Py_ssize_t i, j, count
    cdef int16_t lowest[32]
    cdef int16_t low = INT16_MAX, high = 0, middle
    for j in range(32):
        lowest[j] = INT16_MAX
    for i in range(length // 32):
        for j in range(32):
            lowest[j] = min(lowest[j], sums[32 * i + j])
    for j in range(32):
        low, high, minima[j] = min(low, lowest[j]), max(high, lowest[j]), lowest[j]
    if k == 1:
        return low
    if k <= 16:  # the lanes' minima belong to 32 different classes
        sums, length = minima, 32
    else:
        high = INT16_MAX
    while low < high:
        middle, count = (low + high) >> 1, 0
        for i in range(length // 32):
            count += count_bits(at_most(sums + 32 * i, middle))
        low, high = (low if count >= k else middle + 1), (middle if count >= k else high)
    return low


cdef Py_ssize_t collect(const int16_t* sums, Py_ssize_t length, int limit, int* found, Py_ssize_t room) noexcept nogil:
    """The classes whose sum is at most `limit`, in order. Returns how many, or -1 if there is no room."""
    cdef Py_ssize_t i, count = 0
    cdef uint32_t lanes
    for i in range(length // 32):
        lanes = at_most(sums + 32 * i, min(limit, INT16_MAX - 1))
        while lanes:
            if count == room:
                return -1
            found[count] = 32 * i + lowest_bit(lanes)
            count, lanes = count + 1, lanes & (lanes - 1)
    return count


cdef vec exact_values(const Rule* rule, const Row* row, const int* classes, Py_ssize_t count) noexcept nogil:
    """The negated losses of up to LANES classes, by the very operations of `add_panel` and `finish`."""
    cdef const Code* code = rule.code
    cdef Py_ssize_t i, j, p, width, panels = pieces(code.columns, PANEL)
    cdef vec terms[PANEL]
    cdef vec signs, total, sums = splat(0)
    cdef const double* losses
    for p in range(panels):
        for i in range(LANES):
            memcpy(<double*>terms + i, code.signs + 8 * (classes[i if i < count else 0] * panels + p), 8)
        signs, width = terms[0], min(PANEL, code.columns - p * PANEL)
        for i in range(pieces(width, TILE)):
            losses = <const double*>at(row.losses, 2 * (p * PANEL // TILE + i))
            for j in range(TILE):
                terms[i * TILE + j] = where(has_bit(signs, i * TILE + j), splat(losses[TILE + j]), splat(losses[j]))
        for _ in range(code.depths[p]):
            for j in range(width // 2):
                terms[j] = terms[2 * j] + terms[2 * j + 1]
            if width & 1:
                terms[width // 2] = terms[width - 1]
            width = (width + 1) // 2
        total = terms[0]
        for j in range(1, width):
            total = total + terms[j]
        sums = sums + total if p else total
    return (splat(0) - sums) / splat(code.columns * rule.scale)


cdef void rank_exactly(
    const Rule* rule, const Row* row, const int* found, Py_ssize_t count, Py_ssize_t k, Py_ssize_t* best, double* values
) noexcept nogil:
    """The k best of at least k classes, by insertion, so that among equals the first comes first."""
    cdef Py_ssize_t i, place
    cdef double lanes[LANES]
    for i in range(count):
        if i % LANES == 0:
            store(lanes, exact_values(rule, row, found + i, count - i))
        place = min(i, k)
        while place and values[place - 1] < lanes[i % LANES]:
            if place < k:
                best[place], values[place] = best[place - 1], values[place - 1]
            place -= 1
        if place < k:
            best[place], values[place] = found[i], lanes[i % LANES]


cdef bint choose(
    const Rule* rule, const Row* row, Py_ssize_t k, Tiles work, Py_ssize_t room, Py_ssize_t* best, double* values
) noexcept nogil:
    """Fill `best`, and `values` unless it is NULL. False if too many classes are in question."""
    cdef Py_ssize_t i, count, length = pieces(rule.code.classes, BLOCK) * BLOCK
    cdef int* found = <int*>at(work, 1)
    cdef double value, needed
    for i in range(rule.code.classes, length):
        row.sums[i] = INT16_MAX
    cdef int limit = enough_for(row.sums, length, k, <int16_t*>work.data) + 17 * pieces(rule.code.columns, 4) // 16 + 2
    count = collect(row.sums, length, limit, found, room)
    if count == 1 and values == NULL and not row.capped:
        best[0] = found[0]
        return True
    values = &value if values == NULL else values
    while count >= k:
        rank_exactly(rule, row, found, count, k, best, values)
        needed = (-values[k - 1] * rule.code.columns * rule.scale - row.base) / row.unit + 1
        if needed <= limit or limit >= INT16_MAX:  # no class beyond the limit can match the k-th
            return True
        limit = <int>min(needed + 1, <double>INT16_MAX)
        count = collect(row.sums, length, limit, found, room)
    return False


cdef Py_ssize_t scan(
    const Rule* rule, const Matrix* source, Py_ssize_t k, Py_ssize_t* best, double* values, int* met
) noexcept nogil:
    """Like `screen`, for (n, k) classes, and their `values` unless that is NULL and k is 1."""
    cdef const Code* code = rule.code
    cdef Py_ssize_t r, count, done = 0, unsettled = 0, width = pieces(code.columns, TILE), together
    cdef Py_ssize_t room = code.classes // 32 + 4 * k + 32, blocks = pieces(code.classes, BLOCK)
    cdef Py_ssize_t shared = max(2 * width, 1 + pieces(4 * room, 8 * TILE))
    cdef Row rows[TOGETHER]
    cdef Tiles spare
    together = TOGETHER if source.rows >= TOGETHER else 1
    cdef void* memory = allocate(shared + together * (3 * width + blocks), &spare)
    if memory == NULL:
        return 0
    cdef Tiles work = take(&spare, shared)
    for r in range(together):
        rows[r].losses, rows[r].tables = take(&spare, 2 * width), <uint8_t*>take(&spare, width).data
        rows[r].sums = <int16_t*>take(&spare, blocks).data
    while done < source.rows and 2 * unsettled <= done + 4:
        count = TOGETHER if source.rows - done >= TOGETHER else 1
        for r in range(count):
            met[0] = prepare_row(rule, source, done + r, work, &rows[r], met[0])
        if count == TOGETHER:
            add_entries(code, rows, TOGETHER)
        else:
            add_entries(code, rows, 1)
        for r in range(count):
            if not (rows[r].usable and choose(rule, &rows[r], k, work, room, best, values)):
                best[0] = RETRY
                unsettled += 1
            best, values = best + k, NULL if values == NULL else values + k
        done += count
    free(memory)
    return done
