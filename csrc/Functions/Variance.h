/* The mean of x² in each row, not centred, repeated across it. Java's derivative is
 * g·2√(n·y)/n; the gradient is 2x/n times the row sum of g. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

typedef struct variance {
    Function function;
} Variance;

typedef Variance* Variance_ptr;

/* The caller frees what each returns; NULL means failure. `value` is the output. */
Variance_ptr create_variance(void);
void free_variance(Variance_ptr function);
Tensor_ptr calculate_variance(const void* function, const Tensor* tensor);
Tensor_ptr derivative_variance(const void* function, const Tensor* value, const Tensor* backward);

END_PUBLIC
