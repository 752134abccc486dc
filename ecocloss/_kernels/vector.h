/* Vector primitives for GCC and Clang. The compiler's flags pick the instruction set.
 * Arithmetic on `vec` uses the ordinary operators; everything else is here. */
#pragma once
#include <stdint.h>
#include <string.h>

#if defined(__AVX512DQ__)
#define LANES 8
#elif defined(__AVX2__) && defined(__FMA__)
#define LANES 4
#else
#define LANES 2
#endif
#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define INLINE static inline __attribute__((always_inline))

/* An address to prefetch may lie outside its array, where pointer arithmetic is undefined. */
#define beyond(address, offset) ((const char *)((uintptr_t)(address) + (offset)))

/* A later tile goes to the L2 cache, which can await more lines than the L1 and is not crowded by the working tiles.
 * A loop that reads straight through memory needs its lines so soon that it takes them into the L1. */
#define prefetch(address, offset) __builtin_prefetch(beyond(address, offset), 0, 2)
#define prefetch_soon(address, offset) __builtin_prefetch(beyond(address, offset))

typedef double vec __attribute__((vector_size(8 * LANES), may_alias));
typedef uint64_t bits __attribute__((vector_size(8 * LANES)));

INLINE vec splat(double x) { return x - (vec){0}; }
INLINE vec magnitude(vec x) { return (vec)((bits)x & (UINT64_MAX >> 1)); }
INLINE void store(void *to, vec x) { memcpy(to, &x, sizeof x); }
INLINE double element(const char *from, int single) { return single ? *(const float *)from : *(const double *)from; }

/* larger(a, b) and smaller(a, b) give b when either is NaN, as x86 does. */
#if LANES == 8

typedef __mmask8 mask;
INLINE mask below(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
INLINE mask equal(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ); }
INLINE mask either_nan(vec a, vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_UNORD_Q); }
INLINE int any_lane(mask m) { return m != 0; }
INLINE vec where(mask m, vec a, vec b) { return _mm512_mask_blend_pd(m, b, a); }
INLINE vec larger(vec a, vec b) { return _mm512_max_pd(a, b); }
INLINE vec smaller(vec a, vec b) { return _mm512_min_pd(a, b); }
INLINE vec muladd(vec a, vec b, vec c) { return _mm512_fmadd_pd(a, b, c); }
INLINE vec widen(const float *from) { return _mm512_cvtps_pd(_mm256_loadu_ps(from)); }
INLINE vec times_two_to(vec x, vec k) { return _mm512_scalef_pd(x, k); }
INLINE double sum_of(vec x) { return _mm512_reduce_add_pd(x); }

/* Four elements of a row, then the same four of the row four further on. */
INLINE vec load_quads(const char *from, intptr_t stride, int single) {
    const char *next = from + 4 * stride;
    if (single)
        return _mm512_cvtps_pd(_mm256_set_m128(_mm_loadu_ps((const float *)next), _mm_loadu_ps((const float *)from)));
    return _mm512_insertf64x4(_mm512_castpd256_pd512(_mm256_loadu_pd((const double *)from)),
                              _mm256_loadu_pd((const double *)next), 1);
}
INLINE void store_quads(char *to, intptr_t stride, vec x) {
    _mm256_storeu_pd((double *)to, _mm512_castpd512_pd256(x));
    _mm256_storeu_pd((double *)(to + 4 * stride), _mm512_extractf64x4_pd(x, 1));
}
INLINE vec evens(vec a, vec b) { return _mm512_unpacklo_pd(a, b); }
INLINE vec odds(vec a, vec b) { return _mm512_unpackhi_pd(a, b); }
INLINE vec fronts(vec a, vec b) { return _mm512_permutex2var_pd(a, (__m512i){0, 1, 8, 9, 4, 5, 12, 13}, b); }
INLINE vec backs(vec a, vec b) { return _mm512_permutex2var_pd(a, (__m512i){2, 3, 10, 11, 6, 7, 14, 15}, b); }

#elif LANES == 4

typedef bits mask;
INLINE mask below(vec a, vec b) { return (mask)_mm256_cmp_pd(a, b, _CMP_LT_OQ); }
INLINE mask equal(vec a, vec b) { return (mask)_mm256_cmp_pd(a, b, _CMP_EQ_OQ); }
INLINE mask either_nan(vec a, vec b) { return (mask)_mm256_cmp_pd(a, b, _CMP_UNORD_Q); }
INLINE int any_lane(mask m) { return _mm256_movemask_pd((vec)m) != 0; }
INLINE vec where(mask m, vec a, vec b) { return _mm256_blendv_pd(b, a, (vec)m); }
INLINE vec larger(vec a, vec b) { return _mm256_max_pd(a, b); }
INLINE vec smaller(vec a, vec b) { return _mm256_min_pd(a, b); }
INLINE vec muladd(vec a, vec b, vec c) { return _mm256_fmadd_pd(a, b, c); }
INLINE vec widen(const float *from) { return _mm256_cvtps_pd(_mm_loadu_ps(from)); }
INLINE double sum_of(vec x) { return (x[0] + x[2]) + (x[1] + x[3]); }

INLINE vec load_quads(const char *from, intptr_t stride, int single) {
    return single ? widen((const float *)from) : (vec)_mm256_loadu_pd((const double *)from);
}
INLINE void store_quads(char *to, intptr_t stride, vec x) { store(to, x); }
INLINE vec evens(vec a, vec b) { return _mm256_unpacklo_pd(a, b); }
INLINE vec odds(vec a, vec b) { return _mm256_unpackhi_pd(a, b); }
INLINE vec fronts(vec a, vec b) { return _mm256_permute2f128_pd(a, b, 0x20); }
INLINE vec backs(vec a, vec b) { return _mm256_permute2f128_pd(a, b, 0x31); }

#else

typedef bits mask;
INLINE mask below(vec a, vec b) { return (mask)(a < b); }
INLINE mask equal(vec a, vec b) { return (mask)(a == b); }
INLINE mask either_nan(vec a, vec b) { return (mask)(a != a) | (mask)(b != b); }
INLINE int any_lane(mask m) { return (m[0] | m[1]) != 0; }
INLINE vec where(mask m, vec a, vec b) { return (vec)((m & (bits)a) | (~m & (bits)b)); }
INLINE vec larger(vec a, vec b) { return where(below(b, a), a, b); }
INLINE vec smaller(vec a, vec b) { return where(below(a, b), a, b); }
INLINE vec muladd(vec a, vec b, vec c) { return a * b + c; }
INLINE vec widen(const float *from) { return (vec){from[0], from[1]}; }
INLINE double sum_of(vec x) { return x[0] + x[1]; }

#endif

INLINE mask no_lanes(void) { return (mask){0}; }
INLINE mask either(mask a, mask b) { return a | b; }
INLINE mask is_nan(vec x) { return either_nan(x, x); }

INLINE vec load(const char *from, int single) {
    vec x;
    if (single) return widen((const float *)from);
    memcpy(&x, from, sizeof x);
    return x;
}

#if LANES < 8
/* x * 2^k for whole |k| < 2000, in two steps so that it overflows and underflows as one product would.
 * Adding 1.5 * 2^52 leaves an integer in the low bits, from where it is shifted into the exponent. */
INLINE vec times_two_to(vec x, vec k) {
    const double biased = 0x1.8p52 + 1023;
    vec half = muladd(k, splat(0.5), splat(biased)), rest = k - (half - biased) + biased;
    return x * (vec)((bits)half << 52) * (vec)((bits)rest << 52);
}
#endif

/* Move LANES rows by four columns between a row-major array and four vectors, `step` vectors apart. */
#if LANES > 2
INLINE void transpose(vec *x) {
    vec a = evens(x[0], x[1]), b = odds(x[0], x[1]), c = evens(x[2], x[3]), d = odds(x[2], x[3]);
    x[0] = fronts(a, c), x[1] = fronts(b, d), x[2] = backs(a, c), x[3] = backs(b, d);
}
INLINE void read_columns(const char *from, intptr_t stride, int single, vec *to, int step) {
    vec x[4];
    for (int i = 0; i < 4; i++) x[i] = load_quads(from + i * stride, stride, single);
    transpose(x);
    for (int j = 0; j < 4; j++) to[j * step] = x[j];
}
INLINE void write_columns(char *to, intptr_t stride, const vec *from, int step) {
    vec x[4] = {from[0], from[step], from[2 * step], from[3 * step]};
    transpose(x);
    for (int i = 0; i < 4; i++) store_quads(to + i * stride, stride, x[i]);
}
#else
INLINE void read_columns(const char *from, intptr_t stride, int single, vec *to, int step) {
    for (int j = 0; j < 4; j++, from += single ? 4 : 8)
        to[j * step] = (vec){element(from, single), element(from + stride, single)};
}
INLINE void write_columns(char *to, intptr_t stride, const vec *from, int step) {
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 4; j++) ((double *)(to + i * stride))[j] = from[j * step][i];
}
#endif
