# exp and log1p without branches, because libm's do not vectorise. tests/kernels/test_elementary.py
# holds each to the bound stated here.

from libc.math cimport M_LN2, M_LOG2E, M_SQRT2


cdef inline vec horner(vec x, vec higher, double coefficient) noexcept nogil:
    return muladd(higher, x, splat(coefficient))


cdef inline void exp_both(vec x, double factor, vec* rising, vec* falling) noexcept nogil:
    """factor * exp(x) and factor * exp(-x), for any x and a power of two above 2^-64 as factor.

    Relative error under 6e-16, or one step of the subnormals. With x = k log 2 + r and |r| <= 0.347,
    the Taylor series to r^12 leaves 2.4e-16, and its even and odd halves serve both signs.
    """
    cdef vec k, r, square, even, odd
    x = smaller(splat(800), larger(splat(-800), x))
    k = horner(x, splat(M_LOG2E), 6755399441055744.0) - splat(6755399441055744.0)  # 1.5 * 2^52 rounds
    # log 2 in two parts. The first has 32 bits, so that its product with k is exact without an FMA.
    r = muladd(k, splat(-2977044471.0 / 4294967296.0), x)
    r = muladd(k, splat(-1.9082149292705877e-10), r)
    square = r * r
    even = horner(square, splat(factor / 479001600), factor / 3628800)
    even = horner(square, horner(square, even, factor / 40320), factor / 720)
    even = horner(square, horner(square, horner(square, even, factor / 24), factor / 2), factor)
    odd = horner(square, splat(factor / 39916800), factor / 362880)
    odd = horner(square, horner(square, odd, factor / 5040), factor / 120)
    odd = horner(square, horner(square, odd, factor / 6), factor)
    rising[0] = times_two_to(muladd(r, odd, even), k)
    falling[0] = times_two_to(muladd(-r, odd, even), -k)


cdef inline vec exp_of(vec x) noexcept nogil:
    cdef vec rising, falling
    exp_both(x, 1, &rising, &falling)
    return rising


cdef inline vec log1p_of(vec t) noexcept nogil:
    """log(1 + t) for t in [0, 1], with relative error under 6e-16; exactly log 2 at 1.

    log y = 2 atanh((y - 1) / (y + 1)), for y = 1 + t or half of it, whichever is nearer to 1.
    The argument is then at most 0.172, and ten terms of the series leave 3e-17.
    """
    cdef mask halve = below(splat(M_SQRT2 - 1), t)
    cdef vec shift = where(halve, splat(1), splat(0))
    cdef vec twice = (t - shift) / muladd(t + shift, splat(0.5), splat(1))
    cdef vec square = twice * twice
    cdef vec fourth = square * square  # two short chains; the shifts make up for the doubled argument
    cdef vec even = horner(fourth, horner(fourth, splat(1.0 / (19 << 18)), 1.0 / (15 << 14)), 1.0 / (11 << 10))
    cdef vec odd = horner(fourth, horner(fourth, splat(1.0 / (17 << 16)), 1.0 / (13 << 12)), 1.0 / (9 << 8))
    even = horner(fourth, horner(fourth, even, 1.0 / (7 << 6)), 1.0 / (3 << 2))
    cdef vec series = muladd(square, horner(fourth, odd, 1.0 / (5 << 4)), even)
    return muladd(shift, splat(M_LN2), muladd(twice * square, series, twice))


def elementary(double x):
    """exp(x), exp(-x) and log1p(x) as the loops compute them, so that their bounds can be tested."""
    cdef vec results[3]
    exp_both(splat(x), 1, &results[0], &results[1])
    results[2] = log1p_of(splat(x))
    return (<double*>results)[0], (<double*>results)[LANES], (<double*>results)[2 * LANES]
