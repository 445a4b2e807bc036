/* The functions of two numbers that the kernels know. */
#pragma once

#include "../Tensor/Public.h"

BEGIN_PUBLIC

/* Max and min propagate NaN, and share the gradient of a tie equally. Comparisons give 1 or 0. */
typedef enum {
    COMBINE_ADD,
    COMBINE_SUBTRACT,
    COMBINE_MULTIPLY,
    COMBINE_DIVIDE,
    COMBINE_MAX,
    COMBINE_MIN,
    COMBINE_SQUARED_DIFFERENCE,
    COMBINE_ABSOLUTE_DIFFERENCE,
    COMBINE_MEAN,
    COMBINE_POW,
    COMBINE_EQUAL,
    COMBINE_GREATER,
    COMBINE_LESS
} Combinator;

END_PUBLIC
