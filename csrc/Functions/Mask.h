/* -inf where the column is past the row. Java's derivative lets all of `backward` through; the
 * gradient is zero where masked. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

typedef struct mask {
    Function function;
} Mask;

typedef Mask* Mask_ptr;

/* The caller frees what each returns; NULL means failure. `value` is the output. */
Mask_ptr create_mask(void);
void free_mask(Mask_ptr function);
Tensor_ptr calculate_mask(const void* function, const Tensor* tensor);
Tensor_ptr derivative_mask(const void* function, const Tensor* value, const Tensor* backward);

END_PUBLIC
