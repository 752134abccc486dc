/* Primitives on narrow lanes, for the paths that want only classes: floats, 16-bit words and bytes. */
#pragma once
#include "vector.h"

typedef float floats __attribute__((vector_size(8 * LANES), may_alias));
typedef int32_t ints __attribute__((vector_size(8 * LANES), may_alias));
typedef uint32_t unsigned_ints __attribute__((vector_size(8 * LANES)));
typedef uint16_t words __attribute__((vector_size(8 * LANES), may_alias));

/* The x86 instruction of that name, at this build's width. */
#if LANES == 8
#define X86(name) _mm512_##name
typedef __m512i x86_ints;
#elif LANES == 4
#define X86(name) _mm256_##name
typedef __m256i x86_ints;
#elif defined(__x86_64__)
#define X86(name) _mm_##name
typedef __m128i x86_ints;
#endif

INLINE floats each(float x) { return x - (floats){0}; }
INLINE floats size_of(floats x) { return (floats)((ints)x & INT32_MAX); }
INLINE vec add(vec a, vec b, int as_floats) {
    if (as_floats) return (vec)((floats)a + (floats)b);
    return a + b;
}

#if LANES == 8
INLINE floats if_below(floats a, floats b, floats x, floats y) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), y, x);
}
INLINE floats narrow(vec a, vec b) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(a)), _mm512_cvtpd_ps(b), 1);
}
INLINE mask top_bit(vec x) { return _mm512_movepi64_mask((__m512i)x); }
#elif LANES == 4
INLINE floats if_below(floats a, floats b, floats x, floats y) { return _mm256_blendv_ps(y, x, (floats)(a < b)); }
INLINE floats narrow(vec a, vec b) { return _mm256_set_m128(_mm256_cvtpd_ps(b), _mm256_cvtpd_ps(a)); }
INLINE mask top_bit(vec x) { return (mask)x; }
#else
INLINE floats if_below(floats a, floats b, floats x, floats y) {
    return (floats)(((a < b) & (ints)x) | (~(a < b) & (ints)y));
}
INLINE floats narrow(vec a, vec b) { return (floats){a[0], a[1], b[0], b[1]}; }
INLINE mask top_bit(vec x) { return -((bits)x >> 63); }
#endif

/* A quad is four floats of one row. Narrowing halves 0 and 1 gives the quads of every fourth row. */
INLINE vec load_half_quads(const char *from, intptr_t stride, int single, int half) {
#if LANES > 2
    return load_quads(from + half * LANES * stride, stride, single);
#else
    return load(from + half * (single ? 8 : 16), single);
#endif
}

/* Transpose each 4 x 4 square of floats, whose rows are the like quads of four vectors. */
INLINE void transpose_quads(floats *x) {
#ifdef X86
    floats a = X86(unpacklo_ps)(x[0], x[1]), b = X86(unpackhi_ps)(x[0], x[1]);
    floats c = X86(unpacklo_ps)(x[2], x[3]), d = X86(unpackhi_ps)(x[2], x[3]);
    x[0] = (floats)X86(unpacklo_pd)((vec)a, (vec)c), x[1] = (floats)X86(unpackhi_pd)((vec)a, (vec)c);
    x[2] = (floats)X86(unpacklo_pd)((vec)b, (vec)d), x[3] = (floats)X86(unpackhi_pd)((vec)b, (vec)d);
#else
    floats a = x[0], b = x[1], c = x[2], d = x[3];
    for (int j = 0; j < 4; j++) x[j] = (floats){a[j], b[j], c[j], d[j]};
#endif
}

/* Whether bit j of each lane is set. */
INLINE mask has_bit(vec x, int j) { return top_bit((vec)((bits)x << (63 - j))); }
INLINE vec drop_bits(vec x, int count) { return (vec)((bits)x >> count); }

/* most(a, b) and least(a, b) give b when either is NaN. */
#ifdef X86
INLINE floats most(floats a, floats b) { return X86(max_ps)(a, b); }
INLINE floats least(floats a, floats b) { return X86(min_ps)(a, b); }
#else
INLINE floats most(floats a, floats b) { return if_below(b, a, a, b); }
INLINE floats least(floats a, floats b) { return if_below(a, b, a, b); }
#endif

#if LANES > 2
INLINE floats fused(floats a, floats b, floats c) { return X86(fmadd_ps)(a, b, c); }
/* The larger of two sizes, with NaN above them all. */
INLINE floats peak_of(floats a, floats b) { return (floats)X86(max_epi32)((x86_ints)a, (x86_ints)b); }
#else
INLINE floats fused(floats a, floats b, floats c) { return a * b + c; }
INLINE floats peak_of(floats a, floats b) {
    ints first = (ints)a > (ints)b;
    return (floats)((first & (ints)a) | (~first & (ints)b));
}
#endif

/* x * 2^k or x / 2^k, without overflow or underflow, where `biased` is 1.5 * 2^23 + k. */
INLINE floats shifted(floats x, floats biased, int up) {
    unsigned_ints exponent = (unsigned_ints)biased << 23;
    return (floats)(up ? (unsigned_ints)x + exponent : (unsigned_ints)x - exponent);
}

/* The place of the first largest of n >= 4 * LANES numbers, or -1 if that is infinite or any is NaN.
 * Places are exact as numbers. They are kept negated, so that the first is the largest. */
#define ARGMAX(name, number, vector, integer, max)                                                       \
    INLINE intptr_t name(const number *row, intptr_t n) {                                                \
        enum { WIDTH = sizeof(vector) / sizeof(number) };                                                \
        typedef integer flags __attribute__((vector_size(sizeof(vector))));                              \
        const vector zero = {0};                                                                         \
        static const integer lanes[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};         \
        flags lane, doubt = {0};                                                                         \
        memcpy(&lane, lanes, sizeof lane);                                                               \
        vector x, y, best, here = __builtin_convertvector(-lane, vector);                                \
        vector where = here, last = here - (number)(n - 2 * WIDTH);                                      \
        memcpy(&best, row, sizeof best);                                                                 \
        for (intptr_t next = 0; next < n; next += 2 * WIDTH) { /* two vectors meet, then the best */     \
            intptr_t j = next < n - 2 * WIDTH ? next : n - 2 * WIDTH; /* the last two overlap */         \
            for (size_t line = 0; line < 2 * sizeof x; line += 64) prefetch_soon(row + j, 2048 + line);  \
            memcpy(&x, row + j, sizeof x);                                                               \
            memcpy(&y, row + j + WIDTH, sizeof y);                                                       \
            doubt |= (flags)(x != x) | (flags)(y != y);                                                  \
            vector place = max(here, last) - PICK(y > x, zero + (number)WIDTH, zero);                    \
            x = max(y, x);                                                                               \
            where = PICK(x > best, place, where);                                                        \
            best = max(x, best);                                                                         \
            here -= (number)(2 * WIDTH);                                                                 \
        }                                                                                                \
        vector top = PICK(doubt, zero + __builtin_inff(), best);                                         \
        for (int half = WIDTH / 2; half; half /= 2) top = max(top, SWAP(top, lane ^ half));              \
        x = PICK(best == top, where, zero - (number)n);                                                  \
        for (int half = WIDTH / 2; half; half /= 2) x = max(x, SWAP(x, lane ^ half));                    \
        return __builtin_isinf(top[0]) ? -1 : -(intptr_t)x[0];                                           \
    }
#define PICK(test, a, b) (__typeof__(a))(((flags)(test) & (flags)(a)) | (~(flags)(test) & (flags)(b)))
#ifdef __clang__
#define SWAP(x, order) ({ __typeof__(x) y_; for (int i_ = 0; i_ < WIDTH; i_++) y_[i_] = (x)[(order)[i_]]; y_; })
#else
#define SWAP(x, order) __builtin_shuffle(x, order)
#endif
ARGMAX(argmax_doubles, double, vec, int64_t, larger)
ARGMAX(argmax_floats, float, floats, int32_t, most)

INLINE words no_words(void) { return (words){0}; }
INLINE words load_words(const uint8_t *from) {
    words x;
    memcpy(&x, from, sizeof x);
    return x;
}
INLINE words nibbles(words x, int high) { return (high ? x >> 4 : x) & 0x0F0F; }
INLINE words odd_bytes(words x) { return x >> 8; }
INLINE words even_bytes(words sums, words odd_sums) { return sums - (odd_sums << 8); }

INLINE words each_word(uint16_t x) { return x - (words){0}; }
INLINE words unless_equal(words a, words b, words x) { return x & ~(words)(a == b); }

/* Word by word: a + b but at most 65535, and a * b / 65536 rounded down. */
#ifdef X86
INLINE words add_words(words a, words b) { return (words)X86(adds_epu16)((x86_ints)a, (x86_ints)b); }
INLINE words scale_words(words a, words b) { return (words)X86(mulhi_epu16)((x86_ints)a, (x86_ints)b); }
#else
INLINE words add_words(words a, words b) {
#ifdef __aarch64__
    return (words)vqaddq_u16((uint16x8_t)a, (uint16x8_t)b);
#else
    return (a + b) | (words)(a + b < a);
#endif
}
INLINE words scale_words(words a, words b) {
    for (int i = 0; i < 4 * LANES; i++) a[i] = (uint32_t)a[i] * b[i] >> 16;
    return a;
}
#endif

/* to_words cuts two vectors of floats, of sizes under 2^31, to whole numbers from 0 to 65535. The order of the words is
 * the build's own, and from_words undoes it. */
#if LANES > 2
INLINE words least_words(words a, words b) { return (words)X86(min_epu16)((x86_ints)a, (x86_ints)b); }
INLINE words most_words(words a, words b) { return (words)X86(max_epu16)((x86_ints)a, (x86_ints)b); }
INLINE words to_words(floats a, floats b) {
    return (words)X86(packus_epi32)(X86(cvttps_epi32)(a), X86(cvttps_epi32)(b));
}
INLINE floats from_words(words x, int second) {
    const x86_ints zero = {0};
    if (second) return X86(cvtepi32_ps)(X86(unpackhi_epi16)((x86_ints)x, zero));
    return X86(cvtepi32_ps)(X86(unpacklo_epi16)((x86_ints)x, zero));
}
#else
#ifdef X86 /* SSSE3 cannot compare unsigned words, but it can subtract them and stop at 0 */
INLINE words least_words(words a, words b) { return a - (words)X86(subs_epu16)((x86_ints)a, (x86_ints)b); }
INLINE words most_words(words a, words b) { return b + (words)X86(subs_epu16)((x86_ints)a, (x86_ints)b); }
#else
INLINE words least_words(words a, words b) { return b ^ ((a ^ b) & (words)(a < b)); }
INLINE words most_words(words a, words b) { return a ^ ((a ^ b) & (words)(a < b)); }
#endif
INLINE unsigned_ints cut(floats x) {
    return (unsigned_ints)__builtin_convertvector(least(most(x, each(0)), each(65535)), ints);
}
INLINE words to_words(floats a, floats b) { return (words)(cut(a) | cut(b) << 16); }
INLINE floats from_words(words x, int second) {
    return __builtin_convertvector((ints)((unsigned_ints)x >> 16 * second & 0xFFFF), floats);
}
#endif

/* Byte by byte, and at most 255. */
INLINE words add_capped(words a, words b) {
#ifdef X86
    return (words)X86(adds_epu8)((x86_ints)a, (x86_ints)b);
#else
    typedef uint8_t bytes __attribute__((vector_size(8 * LANES)));
    bytes sum = (bytes)a + (bytes)b;
    return (words)(sum | (bytes)(sum < (bytes)a));
#endif
}

/* Each byte of `index`, which is under 16, looked up in a table. */
INLINE words look_up(const uint8_t *table, words index) {
#if LANES == 8
    return (words)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(*(const __m128i *)table), (__m512i)index);
#elif LANES == 4
    return (words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(*(const __m128i *)table), (__m256i)index);
#elif defined(__SSSE3__)
    return (words)_mm_shuffle_epi8(*(const __m128i *)table, (__m128i)index);
#elif defined(__aarch64__)
    return (words)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)index);
#else
    for (int i = 0; i < 4 * LANES; i++) index[i] = table[index[i] & 15] | table[index[i] >> 8] << 8;
    return index;
#endif
}

/* Two tables, each from four gaps within 8191 of 0. Entry i sums max(gap, 0) over the clear bits of i and
 * max(-gap, 0) over the set ones, then drops six bits and is capped at 127. */
INLINE void make_tables(const int16_t *gaps, uint8_t *tables) {
#if LANES > 2
    /* A gap's two terms lie side by side in 16 bytes, from where a shuffle deals them out. */
    typedef int16_t entries __attribute__((vector_size(8 * LANES)));
    typedef uint8_t bytes __attribute__((vector_size(4 * LANES), may_alias));
    __m128i all = _mm_loadu_si128((const __m128i *)gaps), zero = _mm_setzero_si128();
    __m128i clear = _mm_max_epi16(all, zero), set = _mm_sub_epi16(clear, all);
    __m128i terms[2] = {_mm_unpacklo_epi16(clear, set), _mm_unpackhi_epi16(clear, set)};
    entries index, sum;
    for (int i = 0; i < 4 * LANES; i++) index[i] = i;
    for (int t = 0; t < 8 / LANES; t++) {
#if LANES == 8
        x86_ints both = _mm512_inserti64x4(_mm512_broadcast_i32x4(terms[0]), _mm256_broadcastsi128_si256(terms[1]), 1);
#else
        x86_ints both = _mm256_broadcastsi128_si256(terms[t]);
#endif
        sum = (entries){0};
        for (int j = 0; j < 4; j++)
            sum += (entries)X86(shuffle_epi8)(both, (x86_ints)(((index >> j & 1) + (int16_t)(2 * j)) * 0x202 + 0x100));
        sum = (entries)X86(min_epi16)((x86_ints)(sum >> 6), X86(set1_epi16)(127));
        ((bytes *)tables)[t] = __builtin_convertvector(sum, bytes);
    }
#else
    typedef int16_t entries __attribute__((vector_size(32)));
    typedef uint8_t bytes __attribute__((vector_size(16), may_alias));
    const entries index = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (int t = 0; t < 2; t++) {
        entries sum = {0};
        for (int j = 0; j < 4; j++) {
            entries term = (1 - 2 * (index >> j & 1)) * gaps[4 * t + j];
            sum += term & ~(term >> 15);
        }
        ((bytes *)tables)[t] = __builtin_convertvector((sum >> 6 | (8191 - sum) >> 15) & 127, bytes);
    }
#endif
}

/* A bit for each of 32 aligned numbers that is at most `limit`. */
INLINE uint32_t at_most(const int16_t *x, int16_t limit) {
#if LANES == 8
    return _mm512_cmple_epi16_mask(*(const __m512i *)x, _mm512_set1_epi16(limit));
#elif defined(__x86_64__)
    uint32_t above = 0;
    for (int i = 0; i < 4; i += 2)
        above |= (uint32_t)_mm_movemask_epi8(_mm_packs_epi16(
                     _mm_cmpgt_epi16(((const __m128i *)x)[i], _mm_set1_epi16(limit)),
                     _mm_cmpgt_epi16(((const __m128i *)x)[i + 1], _mm_set1_epi16(limit)))) << 8 * i;
    return ~above;
#else
    uint32_t found = 0;
    for (int i = 0; i < 32; i++) found |= (uint32_t)(x[i] <= limit) << i;
    return found;
#endif
}
