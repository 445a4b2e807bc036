/* x + constant */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

typedef struct addition_by_constant {
    Function function;
    double constant;
} Addition_by_constant;

typedef Addition_by_constant* Addition_by_constant_ptr;

/* The caller frees what each returns; NULL means failure. `value` is the output. */
Addition_by_constant_ptr create_addition_by_constant(double constant);
void free_addition_by_constant(Addition_by_constant_ptr function);
Tensor_ptr calculate_addition_by_constant(const void* function, const Tensor* tensor);
Tensor_ptr derivative_addition_by_constant(const void* function, const Tensor* value,
                                           const Tensor* backward);

END_PUBLIC
