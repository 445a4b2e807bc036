/* The middle values of what a nest folds. */
#pragma once

#include "Nest.h"

/* For each output cell, writes the lower middle value to `low` and the upper one to `high`, laid
 * out as the output; if `high` is NULL, writes their mean to `low`. Each thread needs a row of
 * `scratch`, as long as the fold, and as many work as there are rows. */
void middle_values(const Nest* nest, Formula formula, const void* context, void* low, void* high,
                   void* scratch, int64_t scratch_bytes);
