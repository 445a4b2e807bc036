/* The mean of each row, repeated across it. Java's derivative is g/n; the gradient is the row
 * mean of g. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

typedef struct mean {
    Function function;
} Mean;

typedef Mean* Mean_ptr;

/* The caller frees what each returns; NULL means failure. `value` is the output. */
Mean_ptr create_mean(void);
void free_mean(Mean_ptr function);
Tensor_ptr calculate_mean(const void* function, const Tensor* tensor);
Tensor_ptr derivative_mean(const void* function, const Tensor* value, const Tensor* backward);

END_PUBLIC
