# Each learner's probability from its score.


def apply_sigmoids(double[:, ::1] scores not None, const double[:, ::1] sigmoids not None):
    """In place: 1 / (1 + exp(-(slope * score + offset))). `sigmoids` is (2, B), the slopes and the offsets."""
    cdef Py_ssize_t i, j, v, B = scores.shape[1], size = scores.shape[0] * B
    cdef vec last = splat(0)
    check(sigmoids.shape[0] == 2 and sigmoids.shape[1] == B, "there must be a slope and an offset for each learner")
    if size == 0:
        return
    cdef double* cells = &scores[0, 0]
    with nogil:
        for i in range(scores.shape[0]):
            for j in range(B):
                scores[i, j] = scores[i, j] * -sigmoids[0, j] - sigmoids[1, j]
        for v in range(size // LANES):
            store(cells + v * LANES, splat(1) / (exp_of(load(<char*>(cells + v * LANES), False)) + splat(1)))
        cells += size - size % LANES
        for j in range(size % LANES):
            (<double*>&last)[j] = cells[j]
        last = splat(1) / (exp_of(last) + splat(1))
        for j in range(size % LANES):
            cells[j] = (<double*>&last)[j]
