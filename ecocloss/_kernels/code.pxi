# The way in: one function chooses among the paths, for Python and for C alike.

cimport cython
from libc.math cimport frexp, ldexp
from libc.stdint cimport uintptr_t

cdef extern from "ecocloss.h":
    enum: ECOCLOSS_OK, ECOCLOSS_BAD_ARGUMENT, ECOCLOSS_NO_MEMORY, ECOCLOSS_NOT_PROBABILITIES, ECOCLOSS_NO_ANSWER

cdef enum:
    CHUNK = 2048  # rows, for each of which a fast path gets a new chance
    SCAN_CLASSES = 320  # from here on, the scan is faster than the screen
    FEW_ROWS = 4  # up to here, the screen saves nothing; but the scan does, as it takes rows one by one


cdef int decode_chunk(const Rule* rule, Matrix source, Py_ssize_t* chosen, int met) noexcept nogil:
    """Classes alone: by a fast path, and by the exact one for the rows that it leaves."""
    cdef Matrix nothing = view_of(NULL, 0, 0), close = source
    cdef Py_ssize_t i, done = 0
    cdef Py_ssize_t picked[CHUNK]
    cdef Py_ssize_t answers[CHUNK]
    if rule.code.blocks != NULL and (rule.code.classes >= SCAN_CLASSES or source.rows <= FEW_ROWS):
        done = scan(rule, &source, 1, chosen, NULL, &met)
    elif source.rows > FEW_ROWS and can_screen(rule.code):
        done = screen(rule, &source, chosen, &met)
    close.picked, close.rows = picked, 0
    for i in range(done):
        picked[close.rows] = i
        close.rows += chosen[i] == RETRY
    if 2 * close.rows > done:  # reading them all in order is faster than picking most
        done = 0
    elif close.rows:
        met = decode_exactly(rule, close, nothing, answers, met)
        for i in range(close.rows):
            chosen[picked[i]] = answers[i]
    if done < source.rows:
        met = decode_exactly(rule, rows_from(source, done, CHUNK), nothing, chosen + done, met)
    return met


cdef int decode_rows(const Rule* rule, Matrix source, Matrix target, Py_ssize_t* chosen) noexcept nogil:
    """Fill `target` if it has rows, and `chosen` unless it is NULL. Returns MET_ bits."""
    cdef bint by_rivals = rule.code.rivals != NULL and rule.loss != HAMMING
    cdef Py_ssize_t i
    cdef int met = 0
    if target.rows:
        met = decode_exactly(rule, source, target, NULL if by_rivals else chosen, met)
    if chosen != NULL and by_rivals:
        met = decode_by_rivals(rule, &source, chosen, met)
    elif chosen != NULL and not target.rows:
        for i in range(pieces(source.rows, CHUNK)):
            met = decode_chunk(rule, rows_from(source, i * CHUNK, CHUNK), chosen + i * CHUNK, met)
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
cdef class Kernel:
    """The tables of a `Plan`, which describes them, and every rule on them. It never changes."""

    cdef Code code
    cdef Rule rules[QUADRATIC + 1][ALLWEIN + 1][2]
    cdef tuple tables  # which `code` points into

    def __cinit__(
        self, Py_ssize_t columns, const int[::1] plan not None, const double[::1] counts not None,
        const unsigned char[::1] depths not None, const Py_ssize_t[::1] rivals, const unsigned char[::1] blocks,
        const unsigned char[::1] signs,
    ):
        cdef Py_ssize_t k, K = counts.shape[0]
        cdef int loss, decoding, probabilities, exponent
        check(K >= 1 and 1 <= columns <= 1 << 30, "a code must have some classes and some columns")
        check(is_sound(plan, K, columns), "the plan does not fit the code, or a class has no learner")
        check(depths.shape[0] == pieces(columns, PANEL), "there must be a depth for each panel")
        for k in range(K):
            check(1 <= counts[k] <= columns, "a class's count of learners is out of range")
        self.tables = plan, counts, depths, rivals, blocks, signs
        self.code = Code(
            counts.shape[0], columns, plan[0], &plan[1], &counts[0], columns, 0, &depths[0], NULL, NULL, NULL
        )
        if rivals is not None:
            check(rivals.shape[0] == K + 1 and all_within(rivals[:K], -columns, columns), "a rival is out of range")
            check(rivals[K] >= 0 or columns == K, "a one-vs-all code in its plain order must be square")
            self.code.rivals = &rivals[0]
        if blocks is not None:
            k = pieces(K, BLOCK) * BLOCK
            check(columns <= MAX_SCAN_COLUMNS, "the code is too long to scan")
            check(blocks.shape[0] == k * pieces(columns, 8), "the blocks do not fit the code")
            check(signs is not None and signs.shape[0] == 8 * k * depths.shape[0], "the signs do not fit the code")
            self.code.blocks, self.code.signs = &blocks[0], &signs[0]
        for k in range(counts.shape[0]):
            self.code.fewest, self.code.most = min(self.code.fewest, counts[k]), max(self.code.most, counts[k])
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

    def decode(self, tuple numbers not None, scores not None, neg_loss, Py_ssize_t[::1] chosen, bint fast=True):
        """Fill `neg_loss` (n, K) and `chosen` (n,), either of which may be None. Returns MET_ bits."""
        cdef const Rule* rule = self.rule(numbers)
        cdef Matrix source = view(scores), target = view_to_fill(neg_loss, source.rows, self.code.classes)
        check(source.columns == self.code.columns, "there must be a score for each learner")
        check(chosen is None or chosen.shape[0] == source.rows, "chosen must have a place for each row")
        cdef Py_ssize_t* classes = &chosen[0] if chosen is not None and source.rows else NULL
        cdef int met
        with nogil:
            if fast:
                met = decode_rows(rule, source, target, classes)
            else:  # to compare with
                met = decode_exactly(rule, source, target, classes, 0)
        if met & MET_NO_MEMORY:
            raise MemoryError()
        return met

    def scan(
        self, tuple numbers not None, scores not None, Py_ssize_t[:, ::1] best not None, double[:, ::1] values not None
    ):
        """Fill the (n, k) `best` and `values`, for n >= 1, but start a row with RETRY if it is not scanned."""
        cdef const Rule* rule = self.rule(numbers)
        cdef Matrix source = view(scores)
        cdef int met = 0
        cdef Py_ssize_t i, k = best.shape[1]
        check(self.code.blocks != NULL and 1 <= k <= min(MAX_SCAN_BEST, self.code.classes), "that cannot be scanned")
        check(source.columns == self.code.columns, "there must be a score for each learner")
        check(1 <= source.rows == best.shape[0] == values.shape[0] and values.shape[1] == k,
              "best and values must both be (n, k)")
        with nogil:
            for i in range(scan(rule, &source, best.shape[1], &best[0, 0], &values[0, 0], &met), source.rows):
                best[i, 0] = RETRY
        return met

    def entry(self, tuple numbers not None):
        """The addresses of `ecocloss_decode` and of its state."""
        return <uintptr_t>&ecocloss_decode, <uintptr_t>self.rule(numbers)
