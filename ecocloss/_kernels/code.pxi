# The way in: one function chooses among the paths, for Python and for C alike.

cimport cython
from libc.math cimport frexp, ldexp
from libc.stdint cimport uintptr_t

cdef extern from "ecocloss.h":
    enum: ECOCLOSS_OK, ECOCLOSS_BAD_ARGUMENT, ECOCLOSS_NO_MEMORY, ECOCLOSS_NOT_PROBABILITIES, ECOCLOSS_NO_ANSWER

include "lookup.pxi"

include "top.pxi"

include "gradient.pxi"

cdef enum:
    CHUNK = 2048  # rows, for each of which a fast path gets a new chance
    SCAN_CLASSES = 4096  # from here on, the scan is faster than the look-up
    FEW_ROWS = 4  # up to here, the screen saves nothing

cdef enum:
    BY_SCAN, BY_LOOKUP, BY_SCREEN, EXACTLY


cdef inline bint prefers_scan(const Code* code, Py_ssize_t rows) noexcept nogil:
    """The scan takes rows one by one, so it also wins where the look-up's tile would be part empty, or very wide."""
    if code.blocks == NULL:
        return False
    if code.classes < 256:  # too few to repay a row's own tables
        return rows <= FEW_ROWS
    return code.classes >= SCAN_CLASSES or rows <= 3 * SCREEN // 4 or code.columns > 4 * PANEL


cdef int fastest_path(const Rule* rule, Py_ssize_t rows) noexcept nogil:
    if prefers_scan(rule.code, rows):
        return BY_SCAN
    if rows <= FEW_ROWS or not can_screen(rule.code):
        return EXACTLY
    return BY_LOOKUP if can_look_up(rule) else BY_SCREEN


cdef int retry_exactly(const Rule* rule, Matrix source, Py_ssize_t* chosen, int met) noexcept nogil:
    """Replace each RETRY among at most CHUNK classes."""
    cdef Matrix nothing = view_of(NULL, 0, 0)
    cdef Py_ssize_t i, count = 0
    cdef Py_ssize_t picked[CHUNK]
    cdef Py_ssize_t answers[CHUNK]
    for i in range(source.rows):
        picked[count] = i
        count += chosen[i] == RETRY
    if 2 * count > source.rows:  # reading them all in order is faster than picking most
        return decode_exactly(rule, source, nothing, chosen, met)
    if count:
        source.picked = picked
        source.rows = count
        met = decode_exactly(rule, source, nothing, answers, met)
        for i in range(count):
            chosen[picked[i]] = answers[i]
    return met


cdef int decode_chunk(int path, const Rule* rule, Matrix source, Py_ssize_t* chosen, int met) noexcept nogil:
    """Classes alone: by a fast path, and by the exact one for the rows that it leaves."""
    cdef Py_ssize_t done
    if path == EXACTLY:
        return decode_exactly(rule, source, view_of(NULL, 0, 0), chosen, met)
    if path == BY_SCAN:
        done = scan(rule, &source, 1, chosen, NULL, &met)
    elif path == BY_LOOKUP:
        done = look_up_rows(rule, &source, chosen, &met)
    else:
        done = screen_rows(rule, &source, chosen, &met)
    met = retry_exactly(rule, rows_from(source, 0, done), chosen, met)
    if done < source.rows:  # it gave up. Sixteen bits may be too few where float32 is enough
        path = BY_SCREEN if path == BY_LOOKUP else EXACTLY
        met = decode_chunk(path, rule, rows_from(source, done, CHUNK), chosen + done, met)
    return met


cdef int decode_rows(const Rule* rule, Matrix source, Matrix target, Py_ssize_t* chosen) noexcept nogil:
    """Fill `target` if it has rows, and `chosen` unless it is NULL. Returns MET_ bits."""
    cdef bint by_own_column = rule.code.own_columns != NULL and rule.loss != HAMMING
    cdef Py_ssize_t i
    cdef Matrix chunk
    cdef int met = 0
    if target.rows:
        met = decode_exactly(rule, source, target, NULL if by_own_column else chosen, met)
    if chosen != NULL and by_own_column:
        met = decode_by_own_column(rule, &source, chosen, met)
    elif chosen != NULL and not target.rows:
        for i in range(pieces(source.rows, CHUNK)):
            chunk = rows_from(source, i * CHUNK, CHUNK)
            met = decode_chunk(fastest_path(rule, chunk.rows), rule, chunk, chosen + i * CHUNK, met)
    return met


cdef inline Matrix view_of(const double* data, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    return Matrix(<char*>data, 0 if data == NULL else rows, columns, 8 * columns, 8, False, NULL)


cdef int ecocloss_decode(
    const void* state, const double* scores, Py_ssize_t n_rows, Py_ssize_t* classes, double* neg_loss
) noexcept nogil:
    cdef const Rule* rule = <const Rule*>state
    if rule == NULL or n_rows < 0 or (n_rows and scores == NULL):
        return ECOCLOSS_BAD_ARGUMENT
    cdef int met = decode_rows(
        rule, view_of(scores, n_rows, rule.code.columns), view_of(neg_loss, n_rows, rule.code.classes), classes
    )
    if met & MET_NO_MEMORY:
        return ECOCLOSS_NO_MEMORY
    if met & MET_OUTSIDE_UNIT and rule.probabilities:
        return ECOCLOSS_NOT_PROBABILITIES
    return ECOCLOSS_NO_ANSWER if met & MET_NO_ANSWER else ECOCLOSS_OK


cdef inline bint is_filled(int slot, Py_ssize_t width, Py_ssize_t pairs) noexcept:
    """In a panel of `width` columns, once so many pairs have been added."""
    return 0 <= slot < 2 * width or 2 * PANEL <= slot < 2 * PANEL + pairs


cdef bint is_sound(const int[::1] plan, Py_ssize_t classes, Py_ssize_t columns) except -1:
    """Whether a plan (plan.pxi) stays within itself, reads only what it has written, and gives every class a sum."""
    cdef Py_ssize_t p, i, j, width, pairs, sums, terms, k, here = 1, end = plan.shape[0], started = 0
    cdef unsigned char[::1] begun = bytearray(classes)
    if end == 0 or not 2 * PANEL <= plan[0] <= 2 * PANEL + MAX_PAIRS:
        return False
    for p in range(pieces(columns, PANEL)):
        width = min(PANEL, columns - p * PANEL)
        if here + 2 > end:
            return False
        pairs = plan[here]
        sums = plan[here + 1]
        here += 2
        if not 0 <= pairs <= plan[0] - 2 * PANEL or here + 2 * pairs > end or sums < 0:
            return False
        for i in range(2 * pairs):
            if not is_filled(plan[here + i], width, i // 2):
                return False
        here += 2 * pairs
        for i in range(sums):
            if here + 2 > end:
                return False
            k = max(plan[here], ~plan[here])
            terms = plan[here + 1]
            if k >= classes or begun[k] != (plan[here] >= 0) or not 1 <= terms <= end - here - 2:
                return False
            started += not begun[k]
            begun[k] = True
            for j in range(terms):
                if not is_filled(plan[here + 2 + j], width, pairs):
                    return False
            here += 2 + terms
    return here == end and started == classes


@cython.final
@cython.auto_pickle(False)
cdef class CompiledCode:
    """The tables of a `Plan`, which describes them, and every rule on them. It never changes."""

    cdef Code code
    cdef Rule rules[QUADRATIC + 1][ALLWEIN + 1][2]
    cdef tuple tables  # which `code` points into

    def __cinit__(
        self, Py_ssize_t columns, const int[::1] plan not None, const double[::1] counts not None,
        const unsigned char[::1] depths not None, const Py_ssize_t[::1] own_columns,
        const unsigned char[::1] blocks, const unsigned char[::1] signs,
    ):
        cdef Py_ssize_t k, K = counts.shape[0]
        cdef int loss, decoding, probabilities, exponent
        check(K >= 1 and 1 <= columns <= 1 << 30, "a code must have some classes and some columns")
        check(is_sound(plan, K, columns), "the plan does not fit the code, or a class has no learner")
        check(depths.shape[0] == pieces(columns, PANEL), "there must be a depth for each panel")
        for k in range(K):
            check(1 <= counts[k] <= columns, "a class's count of learners is out of range")
        self.tables = plan, counts, depths, own_columns, blocks, signs
        self.code = Code(
            counts.shape[0], columns, plan[0], &plan[1], &counts[0], columns, 0, &depths[0], NULL, NULL, NULL
        )
        if own_columns is not None:
            check(own_columns.shape[0] == K + 1, "each class must have a column of its own")
            check(all_within(own_columns[:K], -columns, columns), "a column is out of range")
            check(own_columns[K] >= 0 or columns == K, "a one-vs-all code in its plain order must be square")
            self.code.own_columns = &own_columns[0]
        self.code.fewest = self.code.most = counts[0]
        for k in range(K):
            self.code.fewest = min(self.code.fewest, counts[k])
            self.code.most = max(self.code.most, counts[k])
        if signs is not None:
            check(columns <= MAX_SCAN_COLUMNS, "the code must be shorter to have signs")
            check(signs.shape[0] == 8 * K * pieces(sign_bits(&self.code), 64), "the signs do not fit the code")
            self.code.signs = &signs[0]
        if blocks is not None:
            check(signs is not None and self.code.fewest == columns, "a code with blocks must have signs, and no zeros")
            check(blocks.shape[0] == pieces(K, BLOCK) * BLOCK * pieces(columns, 8), "the blocks do not fit the code")
            self.code.blocks = &blocks[0]
        for decoding in range(ALLWEIN + 1):
            frexp(self.code.most if decoding == LOSSWEIGHTED else columns, &exponent)
            for loss in range(QUADRATIC + 1):
                for probabilities in range(2):
                    self.rules[loss][decoding][probabilities] = Rule(
                        &self.code, loss, decoding, probabilities, ldexp(1, -exponent)
                    )

    cdef const Rule* rule(self, tuple numbers) except NULL:
        cdef int loss, decoding, probabilities
        loss, decoding, probabilities = numbers
        check(0 <= loss <= QUADRATIC and 0 <= decoding <= ALLWEIN and 0 <= probabilities <= 1, "there is no such rule")
        return &self.rules[loss][decoding][probabilities]

    def decode(self, tuple numbers not None, scores not None, neg_loss, chosen, bint fast=True):
        """Fill `neg_loss` (n, K) and `chosen` (n,), either of which may be None. Returns MET_ bits."""
        cdef const Rule* rule = self.rule(numbers)
        cdef Matrix source = view(scores), target = view_to_fill(neg_loss, source.rows, self.code.classes)
        check(source.columns == self.code.columns, "there must be a score for each learner")
        cdef Py_ssize_t* classes = classes_to_fill(chosen, source.rows)
        cdef int met
        with nogil:
            if fast:
                met = decode_rows(rule, source, target, classes)
            else:  # to compare with
                met = decode_exactly(rule, source, target, classes, 0)
        if met & MET_NO_MEMORY:
            raise MemoryError()
        return met

    def gradient(self, tuple numbers not None, scores not None, upstream not None, out not None):
        """Fill `out` (n, B) with the gradient of the sum of `upstream` (n, K) times the negated losses.

        Returns MET_ bits, of which MET_NAN marks a row of NaN for an upstream that is not finite.
        """
        cdef const Rule* rule = self.rule(numbers)
        cdef Matrix source = view(scores), pulls = view(upstream)
        cdef Matrix target = view_to_fill(out, source.rows, self.code.columns)
        cdef int met
        check(rule.loss != HAMMING, "the loss must have a gradient")
        check(source.columns == self.code.columns, "there must be a score for each learner")
        check(pulls.rows == source.rows and pulls.columns == self.code.classes, "upstream must be (n, K)")
        check(target.across == 8 or target.columns == 1, "out must be stored by row")
        with nogil:
            met = fill_gradient(rule, source, pulls, target)
        if met & MET_NO_MEMORY:
            raise MemoryError()
        return met

    def top(
        self, tuple numbers not None, scores not None, Py_ssize_t[:, ::1] classes not None,
        double[:, ::1] values not None, bint fast,
    ):
        """Fill the (n, k) best `classes` and their `values`, or start a row with RETRY. Returns MET_ bits.

        It leaves the rows whose k best reach NaN or -inf, and if `fast`, those that a fast path leaves in doubt.
        """
        cdef const Rule* rule = self.rule(numbers)
        cdef Matrix source = view(scores)
        cdef Py_ssize_t i, done = 0, k = classes.shape[1]
        cdef int met = 0
        check(1 <= k <= min(MAX_BEST, self.code.classes), "k is out of range")
        check(source.columns == self.code.columns, "there must be a score for each learner")
        check(1 <= source.rows == classes.shape[0] == values.shape[0] and values.shape[1] == k,
              "classes and values must both be (n, k), with some rows")
        cdef Best best = Best(k, &classes[0, 0], &values[0, 0])
        with nogil:
            if fast and fastest_path(rule, source.rows) == BY_LOOKUP and suits_candidates(&self.code, k):
                done = top_by_lookup(rule, &source, best, &met)
            elif fast and self.code.blocks != NULL:
                done = scan(rule, &source, k, best.classes, best.values, &met)
            else:
                met = top_exactly(rule, source, best, 0)
                done = source.rows
            for i in range(done, source.rows):
                classes[i, 0] = RETRY
        if met & MET_NO_MEMORY:
            raise MemoryError()
        return met

    def entry(self, tuple numbers not None):
        """The addresses of `ecocloss_decode` and of its state."""
        return <uintptr_t>&ecocloss_decode, <uintptr_t>self.rule(numbers)
