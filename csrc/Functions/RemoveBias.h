/* All cells but the last, as one row. Java's derivative is one row too; the gradient has the
 * input's shape. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

typedef struct remove_bias {
    Function function;
    bool per_row;
} Remove_bias;

typedef Remove_bias* Remove_bias_ptr;

/* The caller frees what each returns; NULL means failure. `value` is the output. */
Remove_bias_ptr create_remove_bias(void);
void free_remove_bias(Remove_bias_ptr function);
Tensor_ptr calculate_remove_bias(const void* function, const Tensor* tensor);
Tensor_ptr derivative_remove_bias(const void* function, const Tensor* value,
                                  const Tensor* backward);

/* For batches: drops the last cell of each row, and keeps the rows. */
Remove_bias_ptr create_remove_bias_per_row(void);

/* Appends a 1 to each row: what `is_biased` does. */
Function* create_append_bias(void);

END_PUBLIC
