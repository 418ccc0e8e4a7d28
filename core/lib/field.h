/* The field of p = 2^255 - 19: one contract, with two representations under it.
 *
 * An element is *tight* or *loose*. A loose one is a sum or difference of at most four tight ones, so a tight
 * one is loose too. Each representation gives the bounds. Outputs may be inputs unless noted, and everything
 * takes constant time.
 *
 *     fe_from_words(out, words)          words below 2^255 + 2^10            -> tight
 *     fe_to_words(words, a)              loose                               -> the value in [0, p)
 *     fe_add(out, a, b), fe_sub          a loose, b tight                    -> loose
 *     fe_add_sub(sum, difference, a, b)  both tight; neither is an output    -> loose
 *     fe_mul(out, a, b), fe_square       loose                               -> tight
 *     fe_mul_a24_add(out, a, b)          121665 * a + b, both loose          -> tight
 *     fe_select(out, a, b, bit)          b if bit is 1, a if it is 0
 *     fe_lookup(out[3], window, digit)   the signed comb entry for a digit in [0, 63] (constants.h) -> loose
 */
#ifndef LB_FIELD_H
#define LB_FIELD_H

#include "invert.h"

#ifdef LB_KERNELS
#include "field_64.h"
#else
#include "field_51.h"
#endif

static const fe FE_ZERO = {{0}};
static const fe FE_ONE = {{1}};

/* Loose to tight, and 0 to 0. */
LB_INLINE void fe_invert(fe *out, const fe *a) {
    uint256 words;
    fe_to_words(&words, a);
    LB_INVERT(&words, &words);
    fe_from_words(out, &words);
}

#endif
