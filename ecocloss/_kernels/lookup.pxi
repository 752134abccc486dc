# Classes from 16-bit sums, for a code of many classes and few zeros.
#
# The screen's terms are scaled, each row by its own gain, and cut to whole numbers. Each four bits of a class's
# `signs`, which stand for four columns without zeros or two with, pick one of 16 partial sums for 32 rows at once.
# Without zeros, only the gap between a column's two terms is kept, on its worse side: the rest is alike for all.
#
# Sums stop at 65535, so a sum S of n terms, whose exact value is X after the gain, obeys
#
#   S <= (1 + rho) X + n beta gain,   and if it did not stop,   S > (1 - rho) X - n (beta gain + 1),
#
# with rho and beta as in screen.pxi. A gap is off by both its terms' errors. The lesser term is at most 1, so that adds
# 2 (rho + beta) to beta; ONE_SIDED's gap is the score itself. The exact kernel's rounding, 1e-13 of terms whose sizes
# come to at most B more than the sum of the gaps, 2^17 / gain, is within 1e-12 more of beta and a hundredth of a unit.
# A row is settled if its least sum did not stop, and the next is more than the width of that range above it.
#
# Where classes differ in their divisors, S is multiplied by fewest / n in 16 bits. That shrinks the range to what it is
# for the fewest terms, and rounds down by under 3. Hamming's terms are whole, so its sums and ties are exact.

from libc.stdint cimport UINT16_MAX, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    TABLES = 16  # made at a time: those of one 64-bit word of signs, which stay in the L1 cache
    TABLE = 16 * HALF  # vectors


cdef inline Py_ssize_t sign_bits(const Code* code) noexcept nogil:
    """Of a class. A column has one, which is set for -1; or with zeros two, which are 0, 1 for +1, and 3 for -1."""
    return code.columns if code.fewest == code.columns else 2 * code.columns


cdef inline bint can_look_up(const Rule* rule) noexcept nogil:
    """Terms must not be negative, and unequal divisors would spoil Hamming's ties."""
    cdef const Code* code = rule.code
    if code.signs == NULL or code.classes > UINT16_MAX:
        return False
    if code.fewest < code.columns and rule.loss == LINEAR:
        return False
    return not (rule.loss == HAMMING and rule.decoding == LOSSWEIGHTED and code.fewest < code.most)


cdef struct Lookup:  # for SCREEN rows at a time
    Screen screen
    Reader reader
    bint gaps  # whether the code has no zeros, so that a column needs only the gap between its terms
    Tiles panel, terms
    words* tables
    words* sums  # HALF vectors for each class
    uint16_t* shares  # of 65536, by which each class's sum is multiplied; NULL unless the divisors differ
    floats peak[VECTORS]
    floats typical[VECTORS]  # the sum of a class whose signs are random, which the best class seldom reaches
    floats gain[VECTORS]


cdef inline Py_ssize_t tiles_for_lookup(const Code* code) noexcept nogil:
    return PANEL + 8 * pieces(code.columns, 4) + 8 * TABLES + pieces(code.classes, 2) + pieces(code.classes, 4 * TILE)


cdef void begin_lookup(Lookup* lookup, const Rule* rule, int met, Tiles* spare) noexcept nogil:
    cdef const Code* code = rule.code
    cdef Py_ssize_t k, K = code.classes, padded = 4 * pieces(code.columns, 4)
    lookup.screen = screen_for(rule)
    lookup.reader = reader_for(rule, met)
    lookup.gaps = code.fewest == code.columns
    lookup.panel = take(spare, PANEL)
    lookup.terms = take(spare, 2 * padded)
    lookup.tables = <words*>take(spare, 8 * TABLES).data
    lookup.sums = <words*>take(spare, pieces(K, 2)).data
    lookup.shares = NULL
    fill(part(lookup.terms, 2 * code.columns, 2 * (padded - code.columns)), 0)
    if lookup.screen.divide:
        lookup.shares = <uint16_t*>take(spare, pieces(K, 4 * TILE)).data
        for k in range(K):
            lookup.shares[k] = <uint16_t>(UINT16_MAX * code.fewest / code.counts[k])


cdef void read_terms(Lookup* lookup, const Matrix* source, Py_ssize_t row) noexcept nogil:
    """Fill the `terms` of the rows from `row` on, and choose their gains."""
    cdef const Screen* screen = &lookup.screen
    cdef const Code* code = screen.rule.code
    cdef Py_ssize_t p, v
    cdef Tiles terms
    cdef floats total[VECTORS]
    cdef double zeros = code.columns - code.fewest if screen.rule.decoding == ALLWEIN else 0
    for v in range(VECTORS):
        lookup.peak[v] = total[v] = each(0)
    lookup.reader.ahead = ahead_of(source, row, 0, code.columns)
    for p in range(pieces(code.columns, PANEL)):
        terms = part(lookup.terms, 2 * p * PANEL, lookup.terms.count - 2 * p * PANEL)
        terms = read_floats(&lookup.reader, source, row, p * PANEL, lookup.panel, terms, lookup.peak)
        if lookup.gaps:
            write_any_loss(TALLIED_GAPS, screen, &lookup.reader, terms, total)
        else:
            write_any_loss(TALLIED_TERMS, screen, &lookup.reader, terms, total)
    for v in range(VECTORS):  # no term is over 2 B / most of this, so none comes to 2^31 after the gain
        lookup.typical[v] = fused(total[v], each(<float>(code.most / (2 * code.columns))),
                                  each(<float>(zeros * screen.zero_entry + 1e-20)))
        lookup.gain[v] = each(1) if screen.loss == HAMMING else each(UINT16_MAX) / lookup.typical[v]


cdef inline words scaled(const floats* term, const floats* gain, Py_ssize_t v, float sign) noexcept nogil:
    return to_words(term[2 * v] * gain[2 * v] * each(sign), term[2 * v + 1] * gain[2 * v + 1] * each(sign))


cdef inline void make_table(bint gaps, Tiles terms, const floats* gain, const words* zero, words* table) noexcept nogil:
    """From the first four columns of `terms` if they hold `gaps`, else from the first two."""
    cdef Py_ssize_t v, h, i, j
    cdef words halves[2][4]  # what the two low bits pick, and the two high ones
    cdef words sides[2][2]
    for v in range(HALF):
        for h in range(2):
            if gaps:
                for j in range(2):
                    sides[j][0] = scaled(floats_at(terms, 4 * h + 2 * j), gain, v, -1)
                    sides[j][1] = scaled(floats_at(terms, 4 * h + 2 * j), gain, v, 1)
                for i in range(4):
                    halves[h][i] = add_words(sides[0][i & 1], sides[1][i >> 1])
            else:
                halves[h][0] = zero[v]
                halves[h][1] = scaled(floats_at(terms, 2 * h), gain, v, 1)
                halves[h][3] = scaled(floats_at(terms, 2 * h + 1), gain, v, 1)
        for j in range(4):
            for i in range(4):
                if gaps or (i != 2 and j != 2):
                    table[(4 * j + i) * HALF + v] = add_words(halves[0][i], halves[1][j])


cdef inline void add_picks(
    const Code* code, Py_ssize_t word, const words* tables, Py_ssize_t count, words* sums, Ahead* ahead,
    Py_ssize_t fetches,
) noexcept nogil:
    """Add to each class's sum the entries that one word of its signs picks from `count` tables."""
    cdef Py_ssize_t k, i, v, stride = 8 * pieces(sign_bits(code), 64), classes = code.classes, owed = 0
    cdef const unsigned char* signs = code.signs + 8 * word
    cdef const words* entry
    cdef uint64_t picks
    cdef words total[VECTORS]
    for k in range(classes):
        fetch_share(ahead, &owed, fetches, classes)
        memcpy(&picks, signs + k * stride, 8)
        for v in range(HALF):
            total[v] = sums[k * HALF + v] if word else no_words()
        for i in range(TABLES):
            if i == count:
                break
            entry = tables + i * TABLE + (picks >> 4 * i & 15) * HALF
            for v in range(HALF):
                total[v] = add_words(total[v], entry[v])
        for v in range(HALF):
            sums[k * HALF + v] = total[v]


cdef void sum_words(Lookup* lookup, const Matrix* source, Py_ssize_t row) noexcept nogil:
    """Fill the `sums` of the rows from `row` on."""
    cdef const Rule* rule = lookup.screen.rule
    cdef const Code* code = rule.code
    cdef bint gaps = lookup.gaps
    cdef Py_ssize_t word, t, k, v, count, column
    cdef Py_ssize_t nibbles = pieces(sign_bits(code), 4), in_nibble = 4 if gaps else 2
    cdef Tiles terms = lookup.terms
    cdef Ahead ahead
    cdef words zero[VECTORS]
    cdef floats gain[VECTORS]
    cdef floats zero_entry = each(<float>(lookup.screen.zero_entry if rule.decoding == ALLWEIN and not gaps else 0))
    read_terms(lookup, source, row)
    ahead = lookup.reader.ahead
    for v in range(VECTORS):
        gain[v] = lookup.gain[v]
    for v in range(HALF):
        zero[v] = to_words(zero_entry * gain[2 * v], zero_entry * gain[2 * v + 1])
    for word in range(pieces(nibbles, TABLES)):
        count = min(TABLES, nibbles - word * TABLES)
        column = word * TABLES * in_nibble
        for t in range(count):  # the tables make one fetch for each column, and the picks the last
            if gaps:
                fetch(&ahead, 4)
                make_table(True, part(terms, 2 * column + 8 * t, 8), gain, zero, lookup.tables + t * TABLE)
            else:
                fetch(&ahead, 2)
                make_table(False, part(terms, 2 * column + 4 * t, 4), gain, zero, lookup.tables + t * TABLE)
        if count == TABLES:  # as a constant, so that nothing is counted
            add_picks(code, word, lookup.tables, TABLES, lookup.sums, &ahead, count * in_nibble)
        else:
            add_picks(code, word, lookup.tables, count, lookup.sums, &ahead, count * in_nibble)
    for k in range(code.classes if lookup.shares != NULL else 0):
        for v in range(HALF):
            lookup.sums[k * HALF + v] = scale_words(lookup.sums[k * HALF + v], each_word(lookup.shares[k]))


cdef void lead_of_words(const Lookup* lookup, Leaders* leaders) noexcept nogil:
    cdef Py_ssize_t k, v
    cdef words best[VECTORS]
    cdef words second[VECTORS]
    cdef words index[VECTORS]
    cdef words value, lowest, number = no_words()
    for v in range(HALF):
        best[v] = second[v] = each_word(UINT16_MAX)
        index[v] = no_words()
    for k in range(lookup.screen.rule.code.classes):
        for v in range(HALF):
            value = lookup.sums[k * HALF + v]
            second[v] = least_words(second[v], most_words(best[v], value))
            lowest = least_words(best[v], value)
            index[v] = most_words(index[v], unless_equal(lowest, best[v], number))
            best[v] = lowest
        number = number + each_word(1)
    for v in range(VECTORS):
        leaders.best[v] = from_words(best[v // 2], v & 1)
        leaders.second[v] = from_words(second[v // 2], v & 1)
        leaders.index[v] = from_words(index[v // 2], v & 1)


cdef inline float stopped_sum(const Screen* screen) noexcept nogil:
    """Any sum that stopped is above this, even after its share is taken."""
    cdef const Code* code = screen.rule.code
    return <float>((UINT16_MAX * code.fewest / code.most if screen.divide else UINT16_MAX) - 4)


cdef void doubt_words(const Lookup* lookup, Leaders* lead) noexcept nogil:
    """Replace the index by RETRY wherever the bounds leave it in doubt."""
    cdef const Screen* screen = &lookup.screen
    cdef const Code* code = screen.rule.code
    cdef Py_ssize_t v
    cdef double beta = screen.beta + 1e-12, terms = code.fewest if screen.divide else code.most
    cdef floats doubt
    if lookup.gaps and screen.loss != ONE_SIDED:
        beta += 2 * (screen.rho + screen.beta)
    if screen.rule.decoding == ALLWEIN:  # every column has a term, and so may one past the end
        terms = code.columns + 1
    for v in range(VECTORS):
        doubt = fused(lookup.gain[v], each(<float>(2.04 * beta * terms)), each(<float>(1.02 * (terms + 4))))
        doubt = fused(lead.best[v] + lead.second[v], each(<float>(1.02 * screen.rho)), doubt)
        if screen.loss != HAMMING:
            lead.index[v] = if_below(doubt, lead.second[v] - lead.best[v], lead.index[v], each(RETRY))
        lead.index[v] = if_below(lead.best[v], each(stopped_sum(screen)), lead.index[v], each(RETRY))
        lead.index[v] = if_below(most(lookup.typical[v], lookup.peak[v]), each(LARGEST), lead.index[v], each(RETRY))


cdef Py_ssize_t look_up_rows(const Rule* rule, const Matrix* source, Py_ssize_t* chosen, int* met) noexcept nogil:
    """Like `screen_rows`."""
    cdef Py_ssize_t row = 0, unsettled = 0
    cdef Lookup lookup
    cdef Leaders leaders
    cdef Tiles spare
    cdef void* memory = allocate(tiles_for_lookup(rule.code), &spare)
    if memory == NULL:
        return 0
    begin_lookup(&lookup, rule, met[0], &spare)
    while row < source.rows and 5 * unsettled <= row:
        sum_words(&lookup, source, row)
        lead_of_words(&lookup, &leaders)
        doubt_words(&lookup, &leaders)
        unsettled += write_leaders(&leaders, chosen + row, source.rows - row)
        row += SCREEN
    free(memory)
    met[0] = lookup.reader.met
    return min(row, source.rows)
