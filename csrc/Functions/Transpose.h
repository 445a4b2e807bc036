/* Swaps the last two axes. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

typedef struct transpose {
    Function function;
} Transpose;

typedef Transpose* Transpose_ptr;

/* The caller frees what each returns; NULL means failure. `value` is the output. */
Transpose_ptr create_transpose(void);
void free_transpose(Transpose_ptr function);
Tensor_ptr calculate_transpose(const void* function, const Tensor* tensor);
Tensor_ptr derivative_transpose(const void* function, const Tensor* value, const Tensor* backward);

END_PUBLIC
