# Each row's k best classes, with the exact kernel's negated losses. For the scan's way, see scan.pxi.
#
# The look-up can name k + 1 candidates. If its bounds put every other class behind k of them, only those are summed
# in float64. Otherwise all the classes are, and the best are picked from the tile.

cdef enum:
    MAX_CANDIDATES = 32
    CANDIDATE_COST = 12  # one costs as much as so many classes do in the exact kernel
    SCAN_CLASSES_FOR_TOP = 768  # from here on the scan is faster, as it need not pass over the classes k + 1 times


cdef struct Best:  # (n, k) results. A row that begins with RETRY has none
    Py_ssize_t k
    Py_ssize_t* classes
    double* values


cdef inline Best best_from(Best best, Py_ssize_t row) noexcept nogil:
    return Best(best.k, best.classes + row * best.k, best.values + row * best.k)


cdef void pick_best(Tiles values, Best best, Py_ssize_t rows) noexcept nogil:
    """By taking each row's first largest value out, k times. It is RETRY if that comes to NaN or -inf."""
    cdef Py_ssize_t rank, i, k, v
    cdef vec top[VECTORS]
    cdef vec index[VECTORS]
    cdef double tops[TILE]
    cdef double indices[TILE]
    for rank in range(best.k):
        for v in range(VECTORS):
            top[v] = splat(-INFINITY)
            index[v] = splat(RETRY)
        for k in range(values.count):
            for v in range(VECTORS):
                index[v] = where(below(top[v], at(values, k)[v]), splat(k), index[v])
                top[v] = larger(at(values, k)[v], top[v])
        for v in range(VECTORS):
            store(tops + v * LANES, top[v])
            store(indices + v * LANES, index[v])
        for i in range(min(rows, TILE)):
            k = <Py_ssize_t>indices[i]
            best.classes[i * best.k + rank] = k
            best.values[i * best.k + rank] = tops[i]
            if k == RETRY:
                best.classes[i * best.k] = RETRY
            else:
                (<double*>at(values, k))[i] = -INFINITY


def best_columns(scores not None, Py_ssize_t[:, ::1] classes not None, double[:, ::1] values not None):
    """Fill the (n, k) best `classes` of any (n, K) scores, and their `values`, as `pick_best` does."""
    cdef Matrix source = view(scores)
    cdef Py_ssize_t t, k = classes.shape[1]
    check(1 <= k <= source.columns, "k is out of range")
    check(1 <= source.rows == classes.shape[0] == values.shape[0] and values.shape[1] == k,
          "classes and values must both be (n, k), with some rows")
    cdef Best best = Best(k, &classes[0, 0], &values[0, 0])
    cdef Scratch scratch = Scratch(source.columns)
    cdef Tiles tiles = scratch.take(source.columns)
    with nogil:
        for t in range(pieces(source.rows, TILE)):
            gather(&source, t * TILE, 0, tiles)
            pick_best(tiles, best_from(best, t * TILE), source.rows - t * TILE)


cdef int top_exactly(const Rule* rule, Matrix source, Best best, int met) noexcept nogil:
    cdef Py_ssize_t K = rule.code.classes, t
    cdef Totals totals
    cdef vec winner[VECTORS]
    cdef Py_ssize_t winners[TILE]
    cdef Tiles spare
    cdef void* memory = allocate(PANEL + rule.code.slots + 3 * K + 1, &spare)
    if memory == NULL:
        return met | MET_NO_MEMORY
    cdef Tiles panel = take(&spare, PANEL), slots = take(&spare, rule.code.slots)
    totals.sums = take(&spare, K)
    totals.absent = take(&spare, K + 1)
    totals.carried = take(&spare, K)
    for t in range(pieces(source.rows, TILE)):
        met = add_stripe(rule, &source, t * TILE, &totals, 1, panel, slots, met)
        if totals.gaps:
            finish(rule[0], totals, source.columns, winner, True, True)
        else:
            finish(rule[0], totals, source.columns, winner, True, False)
        met |= write_classes(winners, TILE, winner)
        pick_best(totals.sums, best_from(best, t * TILE), source.rows - t * TILE)
    free(memory)
    return met


cdef void take_leaders(Lookup* lookup, const floats* places, Leaders* lead, int* classes) noexcept nogil:
    """Name each row's best class, and take it out of the sums."""
    cdef Py_ssize_t i
    lead_of_words(lookup, lead)
    for i in range(SCREEN):
        classes[i] = <int>(<float*>lead.index)[i]
        (<uint16_t*>lookup.sums)[<Py_ssize_t>classes[i] * SCREEN + <int>(<const float*>places)[i]] = UINT16_MAX


cdef void name_candidates(Lookup* lookup, Py_ssize_t k, int* candidates, floats* settled) noexcept nogil:
    """Fill the (k + 1, SCREEN) `candidates`. `settled` is RETRY unless they surely hold a row's k best."""
    cdef Py_ssize_t rank, i, v
    cdef Leaders lead, kth
    cdef uint16_t numbers[SCREEN]
    cdef floats places[VECTORS]  # of each row among the words
    for i in range(SCREEN):
        numbers[i] = i
    for v in range(VECTORS):
        places[v] = from_words(load_words(<uint8_t*>(numbers + v // 2 * 4 * LANES)), v & 1)
    for rank in range(k - 1):
        take_leaders(lookup, places, &lead, candidates + rank * SCREEN)
    take_leaders(lookup, places, &kth, candidates + (k - 1) * SCREEN)
    take_leaders(lookup, places, &lead, candidates + k * SCREEN)
    for v in range(VECTORS):
        kth.second[v] = lead.second[v]  # the least of all the other classes
    doubt_words(lookup, &kth)
    for v in range(VECTORS):  # a sum that stopped cannot be told from one that was taken out
        settled[v] = if_below(lead.best[v], each(stopped_sum(&lookup.screen)), kth.index[v], each(RETRY))


cdef inline vec term_of(Tiles slots, Py_ssize_t j, Py_ssize_t v, vec signs, int place, bint zeros) noexcept nogil:
    """Column j's loss, for the entry at that `place` in each lane's signs."""
    if not zeros:
        return where(has_bit(signs, place), at(slots, 2 * j + 1)[v], at(slots, 2 * j)[v])
    cdef vec term = where(has_bit(signs, 2 * place + 1), at(slots, 2 * j + 1)[v], at(slots, 2 * j)[v])
    return where(has_bit(signs, 2 * place), term, splat(0))


cdef inline void add_candidate(
    const Code* code, Py_ssize_t p, const int* classes, Tiles slots, Tiles work, vec* sums, bint zeros
) noexcept nogil:
    """Add panel p to the sum of one class in each row, as `add_panel` would: a zero entry adds 0, which is exact."""
    cdef Py_ssize_t i, j, v, word, width = min(PANEL, code.columns - p * PANEL), depth = code.depths[p]
    cdef Py_ssize_t stride = pieces(sign_bits(code), 64), in_word = PANEL // 2 if zeros else PANEL
    cdef uint64_t words_of_rows[TILE]
    cdef vec signs[VECTORS]
    cdef vec total[VECTORS]
    cdef vec first, second
    for v in range(VECTORS):
        total[v] = splat(0)
    for word in range(pieces(width, in_word)):
        for i in range(TILE):
            memcpy(words_of_rows + i, code.signs + 8 * (classes[i] * stride + p * (PANEL // in_word) + word), 8)
        for v in range(VECTORS):
            signs[v] = load(<const char*>(words_of_rows + v * LANES), False)
        j = word * in_word
        while j < min(width, (word + 1) * in_word):
            for v in range(VECTORS):
                first = term_of(slots, j, v, signs[v], 0, zeros)
                second = term_of(slots, j + 1, v, signs[v], 1, zeros)
                signs[v] = drop_bits(signs[v], 4 if zeros else 2)
                if depth > 1:
                    at(work, j >> 1)[v] = first + second
                else:
                    total[v] = total[v] + (first + second) if depth else (total[v] + first) + second
            j += 2
    if depth > 1:
        width = pieces(width, 2)
        for _ in range(depth - 1):
            fill(part(work, width, 1), 0)
            width = pieces(width, 2)
            for j in range(width):
                for v in range(VECTORS):
                    at(work, j)[v] = at(work, 2 * j)[v] + at(work, 2 * j + 1)[v]
        for j in range(width):
            for v in range(VECTORS):
                total[v] = total[v] + at(work, j)[v]
    for v in range(VECTORS):
        sums[v] = sums[v] + total[v]


cdef void sum_candidates(
    const Rule* rule, const Matrix* source, Py_ssize_t row, const int* candidates, Tiles panel, Tiles slots, Tiles sums
) noexcept nogil:
    """For TILE rows. Their scores are known to the screen, so nothing is checked."""
    cdef Py_ssize_t p, rank, direct
    cdef Tiles scores
    cdef Window w
    fill(sums, 0)
    for p in range(pieces(source.columns, PANEL)):
        scores = part(panel, 0, min(PANEL, source.columns - p * PANEL))
        w = window(source, row, p * PANEL, TILE)
        direct = scores.count if scores.count % 4 == 0 and w.layout != SCATTERED else 0
        if not direct:
            gather(source, row, p * PANEL, scores)
        fill_slots(rule, w, direct, scores, slots)
        fill(part(slots, 2 * scores.count, 2), 0)  # the partner of an odd column
        for rank in range(sums.count):
            if rule.code.fewest < rule.code.columns:
                add_candidate(rule.code, p, candidates + rank * SCREEN, slots, panel, at(sums, rank), True)
            else:
                add_candidate(rule.code, p, candidates + rank * SCREEN, slots, panel, at(sums, rank), False)


cdef void rank_candidates(const Rule* rule, const int* candidates, Tiles sums, Py_ssize_t i, Best best) noexcept nogil:
    """Finish row i's sums as `finish` would, and sort them by insertion. Among equals the first class is ahead."""
    cdef Py_ssize_t rank, place, k
    cdef Py_ssize_t classes[MAX_CANDIDATES]
    cdef double values[MAX_CANDIDATES]
    cdef double value, used, width = rule.code.columns
    cdef double zero_entry = -rule.scale / 2 if rule.decoding == ALLWEIN else 0
    for rank in range(sums.count):
        k = candidates[rank * SCREEN + i]
        used = rule.code.counts[k]
        value = ((width - used) * zero_entry + 0.0) - (<double*>at(sums, rank))[i]
        value /= (used if rule.decoding == LOSSWEIGHTED else width) * rule.scale
        place = rank
        while place and (values[place - 1] < value or (values[place - 1] == value and classes[place - 1] > k)):
            values[place] = values[place - 1]
            classes[place] = classes[place - 1]
            place -= 1
        values[place] = value
        classes[place] = k
    for rank in range(best.k):
        best.classes[rank] = classes[rank]
        best.values[rank] = values[rank]


cdef Py_ssize_t top_by_lookup(const Rule* rule, const Matrix* source, Best best, int* met) noexcept nogil:
    """Like `screen_rows`."""
    cdef Py_ssize_t row = 0, unsettled = 0, i, first
    cdef int candidates[MAX_CANDIDATES * SCREEN]
    cdef floats settled[VECTORS]
    cdef Lookup lookup
    cdef Tiles spare
    cdef void* memory = allocate(tiles_for_lookup(rule.code) + 2 * PANEL + 2 + best.k + 1, &spare)
    if memory == NULL:
        return 0
    begin_lookup(&lookup, rule, met[0], &spare)
    cdef Tiles slots = take(&spare, 2 * PANEL + 2), sums = take(&spare, best.k + 1)
    while row < source.rows and 2 * unsettled <= row:
        sum_words(&lookup, source, row)
        name_candidates(&lookup, best.k, candidates, settled)
        for i in range(min(SCREEN, source.rows - row)):
            first = i // TILE * TILE
            if i == first:
                sum_candidates(rule, source, row + first, candidates + first, lookup.panel, slots, sums)
            if (<float*>settled)[i] == RETRY:
                best.classes[(row + i) * best.k] = RETRY
                unsettled += 1
            else:
                rank_candidates(rule, candidates + first, sums, i - first, best_from(best, row + i))
        row += SCREEN
    free(memory)
    met[0] = lookup.reader.met
    return min(row, source.rows)


cdef inline bint suits_candidates(const Code* code, Py_ssize_t k) noexcept nogil:
    if code.blocks != NULL and code.classes >= SCAN_CLASSES_FOR_TOP:
        return False
    return k < MAX_CANDIDATES and CANDIDATE_COST * (k + 1) <= code.classes
