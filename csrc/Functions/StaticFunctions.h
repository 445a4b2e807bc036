/* Functions that live for ever, for callers that have none to own, such as add_addition_edge. */
#pragma once

#include "Graph/Function.h"

const Function* shared_append_bias(void);
const Function* shared_row_softmax(bool logarithm);
const Function* shared_addition(void);
const Function* shared_hadamard(void);
const Function* shared_matmul(void);
const Function* shared_concat(int axis); /* 0 ≤ axis < MAX_RANK */
