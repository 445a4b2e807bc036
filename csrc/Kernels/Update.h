/* The optimizers' loops, which follow PyTorch's formulas. */
#pragma once

#include "Tensor/Shape.h"
#include "OptimizerSettings.h"

/* One step of one parameter. */
typedef struct {
    Optimizer_settings settings;
    Dtype dtype;
    void *weights, *moments[MAX_MOMENTS];
    const void* gradient;
    double scale;             /* of the gradient: clipping, and the sign for maximize */
    bool first;               /* SGD: the first step with momentum */
    double step_size, unbias; /* Adam: lr/(1 - beta1^t) and 1/√(1 - beta2^t) */
} Update;

/* A Range_task over an Update's cells. */
void update_cells(const void* update, int64_t first, int64_t count);
