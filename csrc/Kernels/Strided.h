/* Copying and adding between strided tensors of one Shape that do not overlap. */
#pragma once

#include "Tensor/Cells.h"

/* target += source */
void add_cells(const Tensor* target, const Tensor* source);

static inline void emit_tensor(const Tensor* target, const Tensor* source, bool accumulate) {
    if (accumulate)
        add_cells(target, source);
    else
        copy_cells(target, source);
}
