# The best classes of a code without zeros, by table look-ups across classes: the fast scan of Andre, Kermarrec and
# Le Scouarnec (2015).
#
# A class's summed loss is a constant plus its excess: the gap |g(s) - g(-s)| of each column in which it is on the
# worse side. For each four columns, a row gets a table of the 16 possible excesses, in whole units, rounded down and
# capped at 127. A byte shuffle looks one up for a vector of classes, and each eight are summed with a cap of 255.
# With T tables, a class's sum of entries S obeys
#
#   S <= excess / unit,   and if nothing was capped,   excess / unit < S + T (1 + 4/64),
#
# since each gap is first cut to 64ths of a unit. The unit is at least 2^-36 of the sizes of all the losses, so the
# exact kernel's rounding, 1e-13 of them, is under 0.01 units. The classes that these bounds leave in question are
# summed in float64, in the plan's own order, which gives the exact kernel's bits and so its ties.
# Hamming's gaps are all 0 or one power of two, which is made 2 units. Then S is exact, and even.

from libc.math cimport INFINITY
from libc.stdint cimport INT16_MAX, int16_t, uint8_t, uint32_t
from libc.string cimport memcpy

cdef enum:
    BLOCK = 64  # classes that lie together in `blocks`
    TOGETHER = 4  # rows that share each read of the code
    STRETCH = 4  # blocks that share their minima, so that the search for the best can pass over them together
    PAIRS = 32 * TOGETHER  # bytes from one of a row's pairs of tables to the next
    SPAN = 4  # pairs of tables whose entries are summed in one byte
    MAX_FOUND = 512  # classes in question, in one row
    FOUND_VECTORS = MAX_FOUND // LANES

MAX_SCAN_COLUMNS = 1024  # so that a sum of entries fits in 15 bits
MAX_BEST = MAX_FOUND // 4


cdef struct Row:
    Tiles losses  # for each 16 columns, a tile of the losses for +1 and one for -1
    uint8_t* tables  # a pair for each 8 columns, among those of the other rows
    int16_t* sums
    int16_t* minima  # 32 for each stretch: the least sum of the classes that are alike modulo 32
    double unit, base  # a class's summed loss is base + excess
    bint usable


cdef inline double across_lanes(vec x, bint largest) noexcept nogil:
    cdef Py_ssize_t i, half = LANES // 2
    cdef double lanes[LANES]
    store(lanes, x)
    while half:
        for i in range(half):
            lanes[i] = max(lanes[i], lanes[i + half]) if largest else lanes[i] + lanes[i + half]
        half //= 2
    return lanes[0]


cdef int prepare_row(
    const Rule* rule, const Matrix* source, Py_ssize_t i, Tiles work, Row* row, int met
) noexcept nogil:
    """The row's losses and its tables. It is not `usable` with a NaN, or a loss that is near overflow."""
    cdef Py_ssize_t j, v, whole = 0, B = source.columns, count = pieces(B, TILE)
    cdef const char* start = source.data + i * source.down
    cdef Tiles scores = part(work, 0, count)
    cdef double* numbers = <double*>scores.data
    cdef int16_t* gaps = <int16_t*>at(work, count)
    cdef vec plus, minus, sizes = splat(0), spread = splat(0), widest = splat(0), base = splat(0)
    cdef Window nowhere = Window(NULL, 0, 0, SCATTERED, NULL, False, 0)
    fill(part(scores, count - 1, 1), 0)
    if source.across == (4 if source.single else 8):
        whole = B // LANES
        for j in range(whole):
            scores.data[j] = load(start + j * LANES * source.across, source.single)
    for j in range(whole * LANES, B):
        numbers[j] = element(start + j * source.across, source.single)
    for j in range(0, B, 8):
        prefetch(start, j * source.across + 2 * TOGETHER * source.down)
    if not met & MET_OUTSIDE_UNIT:
        met |= check_unit(scores)
    row.usable = not fill_slots(rule, nowhere, 0, scores, row.losses)
    for j in range(B, count * TILE):
        (<double*>at(row.losses, 2 * count - 2))[j % TILE] = (<double*>at(row.losses, 2 * count - 1))[j % TILE] = 0
    for j in range(count):
        for v in range(VECTORS):
            plus = at(row.losses, 2 * j)[v]
            minus = at(row.losses, 2 * j + 1)[v]
            at(scores, j)[v] = plus - minus
            sizes = sizes + (magnitude(plus) + magnitude(minus))
            base = base + smaller(plus, minus)
            spread = spread + magnitude(plus - minus)
            widest = larger(widest, magnitude(plus - minus))
    cdef double size = across_lanes(sizes, False)
    row.usable &= size < 1e300
    # Room for nine mean gaps in an entry is rarely too little, and is not spoilt by one huge gap.
    row.unit = across_lanes(widest, True) / 2 if rule.loss == HAMMING else 9 * across_lanes(spread, False) / B / 127
    row.unit = max(row.unit, size * 2.0 ** -36, 1e-290)
    row.base = across_lanes(base, False)
    plus = splat(64 / row.unit if row.usable else 0)
    for j in range(count * VECTORS):  # a NaN comes out as 8191
        scores.data[j] = larger(smaller(scores.data[j] * plus, splat(8191)), splat(-8191))
    for j in range(count * TILE):
        gaps[j] = <int16_t><int>numbers[j]
    for j in range(pieces(B, 8)):
        make_tables(gaps + 8 * j, row.tables + PAIRS * j)
    return met


cdef inline void add_span(
    const uint8_t* signs, const uint8_t* tables, int length, int count, words* both, words* odd
) noexcept nogil:
    """Add the entries for `length` bytes of signs. They are summed as bytes first, and a word holds two classes'."""
    cdef Py_ssize_t b, r
    cdef words low, high, entries
    cdef words span[TOGETHER]
    for b in range(length):
        low = nibbles(load_words(signs + b * BLOCK), False)
        high = nibbles(load_words(signs + b * BLOCK), True)
        for r in range(count):
            entries = look_up(tables + b * PAIRS + 32 * r, low) + look_up(tables + b * PAIRS + 32 * r + 16, high)
            span[r] = add_capped(span[r], entries) if b else entries
    for r in range(count):
        both[r] = both[r] + span[r]
        odd[r] = odd[r] + odd_bytes(span[r])


cdef inline void write_sums(const Row* row, Py_ssize_t block, Py_ssize_t v, words both, words odd) noexcept nogil:
    cdef words even = even_bytes(both, odd), lowest = least_words(even, odd)
    cdef words* minima = <words*>(row.minima + block // STRETCH * 32) + v
    (<words*>(row.sums + block * BLOCK))[v] = even
    (<words*>(row.sums + block * BLOCK + BLOCK // 2))[v] = odd
    minima[0] = least_words(lowest, minima[0]) if block % STRETCH else lowest


cdef inline void add_entries(const Code* code, const Row* rows, int count) noexcept nogil:
    """Every class's sum of entries, for `count` rows."""
    cdef Py_ssize_t block, v, r, b, width = pieces(code.columns, 8)
    cdef words both[TOGETHER]
    cdef words odd[TOGETHER]
    cdef const uint8_t* signs
    for block in range(pieces(code.classes, BLOCK)):
        for v in range(BLOCK // (8 * LANES)):
            signs = code.blocks + block * width * BLOCK + v * 8 * LANES
            for r in range(count):
                both[r] = no_words()
                odd[r] = no_words()
            for b in range(width // SPAN):
                add_span(signs + b * SPAN * BLOCK, rows[0].tables + b * SPAN * PAIRS, SPAN, count, both, odd)
            for b in range(width - width % SPAN, width):
                add_span(signs + b * BLOCK, rows[0].tables + b * PAIRS, 1, count, both, odd)
            for r in range(count):
                write_sums(&rows[r], block, v, both[r], odd[r])


cdef int16_t enough_for(const Row* row, Py_ssize_t length, Py_ssize_t k, int16_t* minima) noexcept nogil:
    """A sum that at least k classes do not exceed, and not many more. `minima` is room for 32."""
    cdef Py_ssize_t i, j, count
    cdef const int16_t* sums = row.sums
    cdef int16_t lowest[32]
    cdef int16_t low = INT16_MAX, high = 0, middle
    for j in range(32):
        lowest[j] = INT16_MAX
    for i in range(pieces(length, STRETCH * BLOCK)):
        for j in range(32):
            lowest[j] = min(lowest[j], row.minima[32 * i + j])
    for j in range(32):
        low = min(low, lowest[j])
        high = max(high, lowest[j])
        minima[j] = lowest[j]
    if k == 1:
        return low
    if k <= 16:  # the lanes' minima belong to 32 different classes
        sums = minima
        length = 32
    else:
        high = INT16_MAX
    while low < high:
        middle = (low + high) >> 1
        count = 0
        for i in range(length // 32):
            count += count_bits(at_most(sums + 32 * i, middle))
        low = (low if count >= k else middle + 1)
        high = (middle if count >= k else high)
    return low


cdef Py_ssize_t collect(const Row* row, Py_ssize_t length, int limit, int* found, Py_ssize_t room) noexcept nogil:
    """The classes whose sum is at most `limit`, in order. Returns how many, or -1 if there is no room.

    Which vectors of a stretch have any cannot be foreseen, so no loop branches on that.
    """
    cdef Py_ssize_t stretch, i, groups = 0, count = 0
    cdef uint32_t lanes[MAX_FOUND + 1]
    cdef int starts[MAX_FOUND + 1]
    limit = min(limit, INT16_MAX - 1)
    for stretch in range(pieces(length, STRETCH * BLOCK)):
        if not at_most(row.minima + 32 * stretch, limit):
            continue
        for i in range(stretch * STRETCH * BLOCK // 32, min((stretch + 1) * STRETCH * BLOCK, length) // 32):
            lanes[groups] = at_most(row.sums + 32 * i, limit)
            starts[groups] = 32 * i
            groups += lanes[groups] != 0
            if groups == room:
                return -1
    i = 0
    while i < groups and count < room:
        found[count] = starts[i] + lowest_bit(lanes[i])
        lanes[i] &= lanes[i] - 1
        count = count + 1
        i = i + (lanes[i] == 0)
    return count if i == groups else -1


cdef inline bint is_capped(const Code* code, const Row* row, Py_ssize_t k) noexcept nogil:
    """Whether any of class k's entries may be, or any sum of a span of them."""
    cdef const uint8_t* signs = code.signs + 8 * k * pieces(code.columns, PANEL)
    cdef Py_ssize_t b
    cdef int low, high, span = 0, over = 0
    for b in range(pieces(code.columns, 8)):
        low = row.tables[PAIRS * b + (signs[b] & 15)]
        high = row.tables[PAIRS * b + 16 + (signs[b] >> 4)]
        span = low + high + (span if b % SPAN else 0)
        over |= (low + 1) | (high + 1) | (span >> 1)
    return over >= 128


cdef vec exact_values(const Rule* rule, const Row* row, const int* classes, Py_ssize_t count) noexcept nogil:
    """The negated losses of up to LANES classes, by the very operations of `add_panel` and `finish`."""
    cdef const Code* code = rule.code
    cdef Py_ssize_t i, j, p, width, depth, panels = pieces(code.columns, PANEL)
    cdef vec terms[PANEL]
    cdef vec four[4]
    cdef vec signs, total, sums = splat(0)
    cdef const double* losses
    for p in range(panels):
        for i in range(LANES):
            memcpy(<double*>terms + i, code.signs + 8 * (classes[i if i < count else 0] * panels + p), 8)
        signs = terms[0]
        width = min(PANEL, code.columns - p * PANEL)
        depth = code.depths[p]
        for i in range(pieces(width, 4)):  # the columns past the end add 0
            losses = <const double*>at(row.losses, 2 * ((p * PANEL + 4 * i) // TILE)) + (4 * i & TILE - 1)
            for j in range(4):
                four[j] = where(has_bit(signs, j), splat(losses[TILE + j]), splat(losses[j]))
            signs = drop_bits(signs, 4)
            if depth >= 2:  # two rounds of pairing at once
                terms[i] = (four[0] + four[1]) + (four[2] + four[3])
            else:
                for j in range(4):
                    terms[4 * i + j] = four[j]
        if depth >= 2:
            width = pieces(width, 4)
            depth = depth - 2
        for _ in range(depth):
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
    """The k best of at least k classes, each placed by counting those ahead of it. Among equals the first is ahead."""
    cdef Py_ssize_t i, j, place
    cdef vec exact[FOUND_VECTORS]
    cdef vec ahead, own
    cdef double places[MAX_FOUND]
    cdef Py_ssize_t ranked[MAX_FOUND]
    cdef const double* numbers = <const double*>exact
    for i in range(pieces(count, LANES)):
        exact[i] = exact_values(rule, row, found + i * LANES, count - i * LANES)
    for i in range(pieces(count, LANES)):
        own = exact[i]
        ahead = splat(0)
        for j in range(count):
            ahead = ahead + where(below(own, splat(numbers[j])), splat(1), splat(0))
        store(places + i * LANES, ahead)
    for i in range(max(count, 0)):
        ranked[i] = -1
    for i in range(count):
        place = <Py_ssize_t>places[i]
        while ranked[place] >= 0:
            place += 1
        ranked[place] = i
    for i in range(k):
        best[i] = found[ranked[i]]
        values[i] = numbers[ranked[i]]


cdef bint choose(
    const Rule* rule, const Row* row, Py_ssize_t k, Tiles work, Py_ssize_t room, Py_ssize_t* best, double* values
) noexcept nogil:
    """Fill `best`, and `values` unless it is NULL. False if too many classes are in question."""
    cdef Py_ssize_t i, count, length = pieces(rule.code.classes, BLOCK) * BLOCK
    cdef int* found = <int*>at(work, 1)
    cdef double value, needed
    for i in range(rule.code.classes, length):
        row.sums[i] = INT16_MAX
    cdef bint exact = rule.loss == HAMMING
    cdef int limit = enough_for(row, length, k, <int16_t*>work.data)
    limit += 1 if exact else 17 * pieces(rule.code.columns, 4) // 16 + 2
    count = collect(row, length, limit, found, room)
    if values == NULL and (count > 0 if exact else count == 1 and not is_capped(rule.code, row, found[0])):
        best[0] = found[0]
        return True
    values = &value if values == NULL else values
    while count >= k:
        rank_exactly(rule, row, found, count, k, best, values)
        needed = (-values[k - 1] * rule.code.columns * rule.scale - row.base) / row.unit + 1
        if needed <= limit or limit >= INT16_MAX:  # no class beyond the limit can match the k-th
            return True
        limit = <int>min(needed + 1, <double>INT16_MAX)
        count = collect(row, length, limit, found, room)
    return False


cdef Py_ssize_t scan(
    const Rule* rule, const Matrix* source, Py_ssize_t k, Py_ssize_t* best, double* values, int* met
) noexcept nogil:
    """Like `screen_rows`, for (n, k) classes, and their `values` unless that is NULL and k is 1."""
    cdef const Code* code = rule.code
    cdef Py_ssize_t r, count, done = 0, unsettled = 0, width = pieces(code.columns, TILE), together
    cdef Py_ssize_t room = min(code.classes // 32 + 4 * k + 32, MAX_FOUND), blocks = pieces(code.classes, BLOCK)
    cdef Py_ssize_t shared = max(2 * width, 1 + pieces(4 * room, 8 * TILE))
    cdef Py_ssize_t minima = pieces(blocks, 2 * STRETCH)  # tiles
    cdef Row rows[TOGETHER]
    cdef Tiles spare
    together = TOGETHER if source.rows >= TOGETHER else 1
    cdef void* memory = allocate(shared + 2 * width + together * (2 * width + blocks + minima), &spare)
    if memory == NULL:
        return 0
    cdef Tiles work = take(&spare, shared), tables = take(&spare, 2 * width)
    for r in range(together):
        rows[r].losses = take(&spare, 2 * width)
        rows[r].tables = <uint8_t*>tables.data + 32 * r
        rows[r].sums = <int16_t*>take(&spare, blocks).data
        rows[r].minima = <int16_t*>take(&spare, minima).data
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
            best = best + k
            values = NULL if values == NULL else values + k
        done += count
    free(memory)
    return done
