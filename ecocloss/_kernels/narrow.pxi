# The declarations of narrow.h.

from libc.stdint cimport int16_t, uint8_t, uint32_t

cdef extern from "narrow.h" nogil:
    ctypedef float floats  # vectors in C, like `vec`
    ctypedef unsigned int words
    floats each(float)
    floats size_of(floats)
    floats most(floats, floats)
    floats least(floats, floats)
    floats peak_of(floats, floats)
    floats fused(floats, floats, floats)
    floats if_below(floats, floats, floats, floats)
    floats shifted(floats, floats biased, bint up)
    floats narrow(vec, vec)
    vec add(vec, vec, bint as_floats)
    mask has_bit(vec, int)
    vec drop_bits(vec, int)
    Py_ssize_t argmax_doubles(const double*, Py_ssize_t)
    Py_ssize_t argmax_floats(const float*, Py_ssize_t)
    words no_words()
    words add_capped(words, words)
    words load_words(const uint8_t*)
    words nibbles(words, bint high)
    words odd_bytes(words)
    words even_bytes(words sums, words odd_sums)
    words look_up(const uint8_t* table, words index)
    void make_tables(const int16_t* gaps, uint8_t* table)
    uint32_t at_most(const int16_t*, int16_t limit)
    int lowest_bit "__builtin_ctz"(uint32_t)
    int count_bits "__builtin_popcount"(uint32_t)
