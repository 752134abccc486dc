# Sums of kernel values over support vectors, for a strip of rows at a time. kernel/expansion.py lays out
# the tables. Distances are sums of squared differences, so nothing cancels, wherever the data lies.

cdef enum:
    DEEP = 3 + 3 * (LANES // 8)  # points at a time, so that their WIDE * DEEP sums stay in registers

cdef struct Chunk:  # some points whose values stay in the L1 cache
    Py_ssize_t point, run, frame, gaussian
    Py_ssize_t shared  # a learner whose kernel all that use these points have, or -1

cdef struct Run:  # one learner's terms in one chunk
    Py_ssize_t term, learner

cdef struct Expansion:
    Py_ssize_t n_columns, n_chunks, n_learners
    const Chunk* chunks
    const Run* runs
    const Shape* shapes
    const unsigned char* places
    const double* coef
    const double* points
    const double* frames
    vec* strip
    vec* values
    vec* sums


cdef inline void compare_points(
    const Expansion* e, Py_ssize_t first, Py_ssize_t count, bint gaussian, int wide
) noexcept nogil:
    """The strip's squared distances from some points, or its products with them."""
    cdef vec total[DEEP][WIDE]
    cdef const double* point[DEEP]
    cdef vec x, y
    cdef Py_ssize_t group, k
    cdef int i, j
    for group in range(pieces(count, DEEP)):
        for j in range(DEEP):
            point[j] = e.points + (first + min(group * DEEP + j, count - 1)) * e.n_columns
            for i in range(wide):
                total[j][i] = splat(0)
        for k in range(e.n_columns):
            for j in range(DEEP):
                y = splat(point[j][k])
                for i in range(wide):
                    x = e.strip[k * wide + i]
                    total[j][i] = muladd(x - y, x - y, total[j][i]) if gaussian else muladd(x, y, total[j][i])
        for j in range(DEEP):
            for i in range(wide):
                e.values[(group * DEEP + j) * wide + i] = total[j][i]


cdef void compare_chunk(const Expansion* e, Py_ssize_t first, Py_ssize_t count, bint gaussian, int wide) noexcept nogil:
    """Not inline, or the constants of `two_to` would push the sums out of the registers."""
    if gaussian and wide == WIDE:
        compare_points(e, first, count, True, WIDE)
    elif gaussian:
        compare_points(e, first, count, True, 1)
    elif wide == WIDE:
        compare_points(e, first, count, False, WIDE)
    else:
        compare_points(e, first, count, False, 1)


cdef inline void add_run(const Expansion* e, const Run* run, bint applied, bint gaussian, int wide) noexcept nogil:
    cdef vec total[WIDE]
    cdef vec own[WIDE]
    cdef const vec* values
    cdef Shape shape = e.shapes[run.learner]
    cdef Py_ssize_t term
    cdef int i
    for i in range(wide):
        total[i] = e.sums[run.learner * wide + i]
    for term in range(run.term, run[1].term):
        values = e.values + e.places[term] * wide
        if not applied:
            apply_kernel(values, own, shape, gaussian, wide)
        for i in range(wide):
            total[i] = muladd(values[i] if applied else own[i], splat(e.coef[term]), total[i])
    for i in range(wide):
        e.sums[run.learner * wide + i] = total[i]


cdef inline void add_chunk(const Expansion* e, const Chunk* chunk, bint gaussian, int wide) noexcept nogil:
    cdef Py_ssize_t j, count = chunk[1].point - chunk.point
    cdef Shape shape
    compare_chunk(e, chunk.point, count, gaussian, wide)
    if chunk.shared < 0:
        for j in range(chunk.run, chunk[1].run):
            add_run(e, e.runs + j, False, gaussian, wide)
        return
    shape = e.shapes[chunk.shared]
    for j in range(count):
        apply_kernel(e.values + j * wide, e.values + j * wide, shape, gaussian, wide)
    for j in range(chunk.run, chunk[1].run):
        add_run(e, e.runs + j, True, gaussian, wide)


cdef inline void score_strip(
    const Expansion* e, const double* X, Py_ssize_t rows, vec* raw, double* out, int wide
) noexcept nogil:
    cdef Py_ssize_t c, i, k, frame = -1, p = e.n_columns, B = e.n_learners, lanes = wide * LANES
    cdef const double* moments
    cdef vec poison[WIDE]  # NaN where standardising overflows
    for i in range(lanes):
        for k in range(p):
            (<double*>raw)[k * lanes + i] = X[min(i, rows - 1) * p + k]
    for i in range(B * wide):
        e.sums[i] = splat(0)
    for i in range(wide):
        poison[i] = splat(0)
    for c in range(e.n_chunks):
        if e.chunks[c].frame != frame:
            frame = e.chunks[c].frame
            moments = e.frames + frame * 2 * p
            for k in range(p):
                for i in range(wide):
                    e.strip[k * wide + i] = (raw[k * wide + i] - splat(moments[k])) / splat(moments[p + k])
                    poison[i] = muladd(e.strip[k * wide + i], splat(0), poison[i])
        if e.chunks[c].gaussian:
            add_chunk(e, e.chunks + c, True, wide)
        else:
            add_chunk(e, e.chunks + c, False, wide)
    for k in range(B):
        for i in range(wide):
            e.sums[k * wide + i] = e.sums[k * wide + i] + splat(e.shapes[k].intercept) + poison[i]
    for i in range(rows):
        for k in range(B):
            out[i * B + k] = (<double*>e.sums)[k * lanes + i]


cdef enum:
    MAX_CHUNK = 252  # points; a multiple of DEEP, whose places fit in a byte


cdef class Expander:
    """The tables of some learners, checked once. They must not change afterwards."""
    cdef Expansion tables
    cdef object arrays  # which own the tables' memory

    def __cinit__(
        self,
        const Py_ssize_t[:, ::1] chunks not None,
        const Py_ssize_t[:, ::1] runs not None,
        const unsigned char[::1] places not None,
        const double[::1] coef not None,
        const double[:, ::1] shapes not None,
        const double[:, ::1] points not None,
        const double[:, :, ::1] frames not None,
    ):
        cdef Expansion* e = &self.tables
        if (
            (chunks.shape[1], runs.shape[1], shapes.shape[1], frames.shape[1]) != (5, 2, 4, 2)
            or (places.shape[0], frames.shape[2]) != (coef.shape[0], points.shape[1])
            or min(chunks.shape[0] - 1, runs.shape[0] - 1, coef.shape[0], shapes.shape[0]) < 1
            or min(points.shape[0], points.shape[1], frames.shape[0]) < 1
        ):
            raise ValueError("the shapes of the tables disagree")
        self.arrays = chunks, runs, places, coef, shapes, points, frames
        e.n_columns = points.shape[1]
        e.n_chunks = chunks.shape[0] - 1
        e.n_learners = shapes.shape[0]
        e.chunks = <const Chunk*>&chunks[0, 0]
        e.runs = <const Run*>&runs[0, 0]
        e.shapes = <const Shape*>&shapes[0, 0]
        e.places = &places[0]
        e.coef = &coef[0]
        e.points = &points[0, 0]
        e.frames = &frames[0, 0, 0]
        if not entries_are_valid(e, points.shape[0], runs.shape[0] - 1, coef.shape[0], frames.shape[0]):
            raise ValueError("an entry of the tables points outside them")

    def expand(self, const double[:, ::1] X not None, double[:, ::1] out not None):
        """Fill `out` with the (n, B) scores of X."""
        cdef Expansion e = self.tables
        cdef Py_ssize_t start = 0, rows, n = X.shape[0], p = e.n_columns, B = e.n_learners
        if X.shape[1] != p or out.shape[0] != n or out.shape[1] != B:
            raise ValueError("the shapes of X, out and the tables disagree")
        cdef Scratch scratch = Scratch(pieces((2 * p + MAX_CHUNK + B) * WIDE, VECTORS))
        cdef vec* raw = scratch.spare.data
        e.strip = raw + p * WIDE
        e.values = e.strip + p * WIDE
        e.sums = e.values + MAX_CHUNK * WIDE
        with nogil:
            while start < n:
                if n - start > 2 * LANES:
                    rows = min(n - start, WIDE * LANES)
                    score_strip(&e, &X[start, 0], rows, raw, &out[start, 0], WIDE)
                else:
                    rows = min(n - start, LANES)
                    score_strip(&e, &X[start, 0], rows, raw, &out[start, 0], 1)
                start += rows


cdef bint entries_are_valid(
    const Expansion* e, Py_ssize_t n_points, Py_ssize_t n_runs, Py_ssize_t n_terms, Py_ssize_t n_frames
) noexcept:
    cdef const Chunk* chunk
    cdef const Run* run
    cdef Py_ssize_t c, r, term
    for c in range(e.n_chunks):
        chunk = e.chunks + c
        if not (
            0 <= chunk.point < chunk[1].point <= n_points
            and chunk[1].point - chunk.point <= MAX_CHUNK
            and 0 <= chunk.run <= chunk[1].run <= n_runs
            and 0 <= chunk.frame < n_frames
            and chunk.shared < e.n_learners
        ):
            return False
        for r in range(chunk.run, chunk[1].run):
            run = e.runs + r
            if not (0 <= run.term <= run[1].term <= n_terms and 0 <= run.learner < e.n_learners):
                return False
            for term in range(run.term, run[1].term):
                if e.places[term] >= chunk[1].point - chunk.point:
                    return False
    for c in range(e.n_learners):
        if not 1 <= e.shapes[c].order < 2.0**31:
            return False
    return True
