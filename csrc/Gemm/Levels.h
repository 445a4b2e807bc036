/* From weights to int8 levels, so that those which come back give the same scale and levels again.
 */
#pragma once

#include "Tile.h"

#include <float.h>
#include <math.h>

enum { TOP_WEIGHT = 127 };

/* The least scale that would do, rounded to 22 bits. A weight that comes back is off in its 24th,
 * which therefore cannot move the scale. One too small to invert is zero. */
static inline float steady_scale(double least) {
    const Word word = {.single = least};
    if (isnan(least)) return NAN;
    return word.single < FLT_MIN ? 0 : (Word) {.bits = (word.bits + 2) & ~3u}.single;
}

/* A little over 1 / scale, so that the weights which set a scale reach their limit though it was
 * rounded up. Zero if the scale is zero or NaN. */
static inline double inverse_of(float scale) {
    return scale > 0 ? (1 + 0x1p-20) / scale : 0;
}

/* Halves go away from zero. */
static inline int nearest_level(float weight, double inverse) {
    const double exact = inverse ? weight * inverse : 0;
    return (int) (exact + copysign(0.5, exact));
}
