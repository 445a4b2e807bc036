/* What differs from one Dtype to the next. */
#pragma once

#include "Shape.h"

enum { DTYPE_COUNT = DTYPE_INT64 + 1 };

static const struct {
    const char* name;
    int64_t bytes;
    int kernels; /* its column in a table of kernels; int64 is only moved and zeroed by them */
} DTYPES[DTYPE_COUNT] = {
    [DTYPE_FLOAT32] = {.name = "float32", .bytes = 4, .kernels = 0},
    [DTYPE_FLOAT64] = {.name = "float64", .bytes = 8, .kernels = 1},
    [DTYPE_INT64] = {.name = "int64", .bytes = 8, .kernels = 1},
};

static inline int64_t cell_size(Dtype dtype) {
    return DTYPES[dtype].bytes;
}

static inline const char* dtype_name(Dtype dtype) {
    return (unsigned) dtype < DTYPE_COUNT ? DTYPES[dtype].name : "an unknown Dtype";
}
