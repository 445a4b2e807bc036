/* Zeroes each cell with probability p, and divides the rest by 1 - p, in training programs only.
 * The mask is a pure function of the seed, the edge, the step and the cell, so it is never stored.
 */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* Free it with free_function. NULL unless 0 ≤ p ≤ 1. */
Function* create_dropout(double p);

END_PUBLIC
