/* The gradient of a logsumexp over a, or over a + b, in one pass. It is most of the work of a
 * dynamic program, whose rows are too short for the general nest's strips. */
#pragma once

#include "Kernels/Nest.h"

/* `nest` goes from the `operands` to the result. Adds to each of the two `gradients` that is not
 * NULL; or returns false, with nothing done, if the layout does not suit. */
bool spread_log_sum(const Nest* nest, int operands, const void* backward, void* const* gradients);
