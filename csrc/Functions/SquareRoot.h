/* √(epsilon + x) */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

typedef struct square_root {
    Function function;
    double epsilon;
} Square_root;

typedef Square_root* Square_root_ptr;

/* The caller frees what each returns; NULL means failure. `value` is the output. */
Square_root_ptr create_square_root(double epsilon);
void free_square_root(Square_root_ptr function);
Tensor_ptr calculate_square_root(const void* function, const Tensor* tensor);
Tensor_ptr derivative_square_root(const void* function, const Tensor* value,
                                  const Tensor* backward);

END_PUBLIC
