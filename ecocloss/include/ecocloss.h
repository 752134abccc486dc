/* Decode binary scores from C, Cython or Numba, with the very code that Python calls.
 *
 * There is nothing to link to. In Python, `Decoder.compiled` has the function's `address` and the `state` to pass
 * it. Both are valid for as long as that object is alive, in that process. */
#ifndef ECOCLOSS_H
#define ECOCLOSS_H

#include <stddef.h>

/* What the function returns. */
enum {
    ECOCLOSS_OK = 0,
    ECOCLOSS_BAD_ARGUMENT = 1,      /* `state` is NULL, `n_rows` is negative, or there are rows and `scores` is NULL */
    ECOCLOSS_NO_MEMORY = 2,         /* the outputs are not to be used */
    ECOCLOSS_NOT_PROBABILITIES = 3, /* the decoder reads probabilities, and one is outside [0, 1]; likewise */
    ECOCLOSS_NO_ANSWER = 4          /* the outputs are filled, but `classes` has one of the two values below */
};

/* In place of a class number. */
enum {
    ECOCLOSS_NO_CLASS = -1, /* every learner abstained, with a NaN */
    ECOCLOSS_UNDECIDED = -2 /* infinities hide the answer */
};

/* Reads C-ordered (n_rows, B) `scores`, and fills whichever of the (n_rows,) `classes` and the C-ordered (n_rows, K)
 * `neg_loss` is not NULL. The outputs must not overlap the scores. It needs no GIL, and many threads may call it at
 * once with the same `state`. */
typedef int ecocloss_decode_function(const void *state, const double *scores, ptrdiff_t n_rows, ptrdiff_t *classes,
                                     double *neg_loss);

#endif
