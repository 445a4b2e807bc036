/* What the real functions that broadcast their inputs share. */
#pragma once

#include "Kernels/Nest.h"
#include "Graph/Operations.h"

/* Their shape rule. The output may overwrite any input that has its shape. */
Status broadcast_inputs(Signature* signature);

/* Folds a formula of `count` tensors, broadcast over the call's output, into `target`. */
void broadcast(const Call* call, const Tensor* target, bool accumulate, Tensor* const* tensors,
               int count, Formula formula, const void* context);

static inline bool is_whole(const Call* call, int input) {
    return shape_cells(&call->inputs[input]->shape) == shape_cells(&call->outputs[0]->shape);
}
