/* constant·x */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

typedef struct multiply_by_constant {
    Function function;
    double constant;
} Multiply_by_constant;

typedef Multiply_by_constant* Multiply_by_constant_ptr;

/* The caller frees what each returns; NULL means failure. `value` is the output. */
Multiply_by_constant_ptr create_multiply_by_constant(double constant);
void free_multiply_by_constant(Multiply_by_constant_ptr function);
Tensor_ptr calculate_multiply_by_constant(const void* function, const Tensor* tensor);
Tensor_ptr derivative_multiply_by_constant(const void* function, const Tensor* value,
                                           const Tensor* backward);

END_PUBLIC
