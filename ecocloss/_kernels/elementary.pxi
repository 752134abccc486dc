# exp, log and log(1 + exp) without branches, because libm's do not vectorise. tests/kernels/test_elementary.py
# holds each to the bound stated here.

from libc.math cimport M_LN2, M_LOG2E, M_SQRT2

cdef extern from * nogil:
    """
    INLINE vec mantissa_of(vec x) { return (vec)(((bits)x & (UINT64_MAX >> 12)) | (bits)splat(1)); }
    INLINE vec exponent_of(vec x) { return (vec)((bits)x >> 52 | (bits)splat(0x1p52)) - (0x1p52 + 1023); }
    """
    vec mantissa_of(vec)
    vec exponent_of(vec)


cdef inline vec horner(vec x, vec higher, double coefficient) noexcept nogil:
    return muladd(higher, x, splat(coefficient))


cdef inline vec reduce(vec x, vec* k) noexcept nogil:
    """r and whole k with x = k log 2 + r and |r| <= 0.347, for |x| <= 800."""
    k[0] = horner(x, splat(M_LOG2E), 6755399441055744.0) - splat(6755399441055744.0)  # 1.5 * 2^52 rounds
    # log 2 in two parts. The first has 32 bits, so that its product with k is exact without an FMA.
    x = muladd(k[0], splat(-2977044471.0 / 4294967296.0), x)
    return muladd(k[0], splat(-1.9082149292705877e-10), x)


cdef inline void exp_both(vec x, double factor, vec* rising, vec* falling) noexcept nogil:
    """factor * exp(x) and factor * exp(-x), for any x and a power of two above 2^-64 as factor.

    Relative error under 6e-16, or one step of the subnormals. The Taylor series to r^12 leaves
    2.4e-16, and its even and odd halves serve both signs.
    """
    cdef vec k, square, even, odd
    cdef vec r = reduce(smaller(splat(800), larger(splat(-800), x)), &k)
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


# log(1 + exp(-a)) = 2 atanh(z) for a >= 0, where z = 1 / (1 + 2 exp(a)) is at most 1/3. The two halves
# together have relative error under 2e-15, or two steps of the subnormals.

cdef inline vec softplus_argument(vec a) noexcept nogil:
    """z. exp(r) is the ratio of its [5/5] Pade approximant (error 9e-16), so one division serves for both."""
    cdef vec k
    cdef vec r = reduce(larger(splat(-800), -a), &k), square = r * r
    cdef vec even = horner(square, horner(square, splat(1.0 / 1008), 1.0 / 9), 1)
    cdef vec odd = horner(square, horner(square, splat(1.0 / 30240), 1.0 / 72), 0.5)
    cdef vec above = times_two_to(muladd(r, odd, even), k)
    return above / muladd(muladd(-r, odd, even), splat(2), above)


cdef inline vec twice_atanh(vec z, double factor) noexcept nogil:
    """factor * 2 atanh(z), by the Chebyshev fit of 2 atanh(z) / z as a polynomial in z^2 (error 5e-17)."""
    cdef vec square = z * z
    cdef vec series = horner(square, splat(0.17780763826113302 * factor), 0.09880789048764786 * factor)
    series = horner(square, horner(square, series, 0.13591305485579894 * factor), 0.15363676248891633 * factor)
    series = horner(square, horner(square, series, 0.1818285980047391 * factor), 0.22222190861346283 * factor)
    series = horner(square, horner(square, series, 0.2857142911165716 * factor), 0.399999999952876 * factor)
    return z * horner(square, horner(square, series, 0.6666666666668257 * factor), 2 * factor)


cdef inline vec log_of(vec x) noexcept nogil:
    """log(x) for a positive normal x, as k log 2 + 2 atanh((m - 1) / (m + 1)) with m within sqrt(2) of 1.

    Relative error under 6e-16.
    """
    cdef vec m = mantissa_of(x), k = exponent_of(x)
    cdef mask high = below(splat(M_SQRT2), m)
    m = where(high, m * splat(0.5), m)
    k = where(high, k + splat(1), k)
    return muladd(k, splat(M_LN2), twice_atanh((m - splat(1)) / (m + splat(1)), 1))


def elementary(double x):
    """exp(x), exp(-x) and log(1 + exp(-|x|)) as the loops compute them, so that their bounds can be tested."""
    cdef vec results[3]
    exp_both(splat(x), 1, &results[0], &results[1])
    results[2] = twice_atanh(softplus_argument(magnitude(splat(x))), 1)
    return (<double*>results)[0], (<double*>results)[LANES], (<double*>results)[2 * LANES]
