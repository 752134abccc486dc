# An SVM's kernel, from squared distances or from products. Scoring and training share it.

cdef enum:
    WIDE = 4  # vectors in a strip of rows

cdef struct Shape:  # the kernel is 2^(gain * distance^2), or (gain * product + offset)^order
    double gain, offset, order, intercept


cdef inline vec two_to(vec t) noexcept nogil:
    """2^t for t <= 0, by the Chebyshev fit of (2^r - 1) / r: relative error under 5e-14, and exact at 0."""
    t = larger(splat(-1100), t)
    cdef vec k = (t + splat(6755399441055744.0)) - splat(6755399441055744.0), r = t - k  # 1.5 * 2^52 rounds
    cdef vec series = horner(r, splat(1.0203121063391729e-07), 1.3255224878668817e-06)
    series = horner(r, horner(r, series, 1.525268684626772e-05), 0.00015403455852453838)
    series = horner(r, horner(r, series, 0.0013333558179043112), 0.009618129159402558)
    series = horner(r, horner(r, series, 0.055504108664760424), 0.2402265069581299)
    return times_two_to(horner(r, horner(r, series, 0.6931471805599453), 1), k)


cdef inline void apply_kernel(const vec* x, vec* to, Shape shape, bint gaussian, int wide) noexcept nogil:
    cdef vec base[WIDE]
    cdef int i
    cdef Py_ssize_t order = <Py_ssize_t>shape.order
    if gaussian:
        for i in range(wide):
            to[i] = two_to(x[i] * splat(shape.gain))
        return
    for i in range(wide):
        base[i] = muladd(x[i], splat(shape.gain), splat(shape.offset))
        to[i] = base[i] if order & 1 else splat(1)
    while order > 1:
        order >>= 1
        for i in range(wide):
            base[i] = base[i] * base[i]
            if order & 1:
                to[i] = to[i] * base[i]
