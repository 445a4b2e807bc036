/* Softmax over rows, and what fuses with it. Each call returns a new function, or NULL; free it
 * with free_function. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* Stable. A row of only -inf gives zeros. */
Function* create_softmax(void);

/* Softmax(Mask(scale·x)) in one pass; without `causal`, there is no Mask. */
Function* create_masked_softmax(double scale, bool causal);

/* Logarithm(Softmax(x)), finite even where the softmax underflows. */
Function* create_log_softmax(void);

/* Of logits (..., classes) and int64 labels (...): the mean of -log softmax at each label that is
 * not `ignore_index`, or 0 if there is none. */
Function* create_cross_entropy(int64_t ignore_index);

END_PUBLIC
