/* Functions that live for ever, for the named edges: the caller of add_addition_edge has no
 * function to own. */
#pragma once

#include "Graph/Function.h"

const Function* shared_append_bias(void);
const Function* shared_addition(void);
const Function* shared_hadamard(void);
const Function* shared_matmul(void);
const Function* shared_concat(int axis); /* 0 ≤ axis < MAX_RANK */
