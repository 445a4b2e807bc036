/* A cell type and sizes.
 *
 * While a graph is being built a size may be negative. SIZE_UNKNOWN stands for any size; each
 * number below it is a symbol, which has one value throughout a run. */
#pragma once

#include "Error.h"

BEGIN_PUBLIC

enum { MAX_RANK = 8, SIZE_UNKNOWN = -1 };

typedef enum { DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_INT64 } Dtype;

typedef struct shape {
    Dtype dtype;
    int rank;
    int64_t size[MAX_RANK];
} Shape;

/* Arithmetic on sizes. A negative operand gives SIZE_UNKNOWN. Overflow gives INT64_MAX, which no
 * check and no allocation accepts. */
int64_t add_sizes(int64_t a, int64_t b);
int64_t multiply_sizes(int64_t a, int64_t b);

/* The product of the sizes, and that many cells in bytes, by the same rules. */
int64_t shape_cells(const Shape* shape);
int64_t shape_bytes(const Shape* shape);

bool same_shape(const Shape* a, const Shape* b);

END_PUBLIC
