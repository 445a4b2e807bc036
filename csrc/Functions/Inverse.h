/* 1/x */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

typedef struct inverse {
    Function function;
} Inverse;

typedef Inverse* Inverse_ptr;

/* The caller frees what each returns; NULL means failure. `value` is the output. */
Inverse_ptr create_inverse(void);
void free_inverse(Inverse_ptr function);
Tensor_ptr calculate_inverse(const void* function, const Tensor* tensor);
Tensor_ptr derivative_inverse(const void* function, const Tensor* value, const Tensor* backward);

END_PUBLIC
