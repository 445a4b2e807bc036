/* Private arithmetic on shapes and on the cells laid out under them. */
#pragma once

#include "Dtypes.h"
#include "Support.h"

/* The address `index` cells after `data`. Like strchr, it drops const. */
static inline void* cell_at(const void* data, Dtype dtype, int64_t index) {
    return (char*) data + index * cell_size(dtype);
}

static inline double read_cell(const void* data, Dtype dtype, int64_t index) {
    if (dtype == DTYPE_FLOAT32) return ((const float*) data)[index];
    if (dtype == DTYPE_FLOAT64) return ((const double*) data)[index];
    return (double) ((const int64_t*) data)[index];
}

static inline void write_real(void* data, Dtype dtype, int64_t index, double value) {
    if (dtype == DTYPE_FLOAT32)
        ((float*) data)[index] = (float) value;
    else
        ((double*) data)[index] = value;
}

/* The product of the sizes of axes `first` to `end` - 1, by the rules of multiply_sizes. */
int64_t span_cells(const Shape* shape, int first, int end);

/* A row is the last axis; a scalar is one row of one cell. */
static inline int64_t row_width(const Shape* shape) {
    return shape->rank ? shape->size[shape->rank - 1] : 1;
}

static inline int64_t row_count(const Shape* shape) {
    return span_cells(shape, 0, shape->rank - 1);
}

/* Rounds a byte count up to ALIGNMENT, by the rules of add_sizes. */
int64_t align_bytes(int64_t bytes);

/* Row-major strides, in cells. */
void dense_strides(const Shape* shape, int64_t* stride);

/* Refuses a bad Dtype or rank, too many cells and, unless `symbolic`, a negative size. */
Status check_shape(const Shape* shape, bool symbolic);

/* "(3, ?)", for messages: write shape_text(shape).text. */
typedef struct {
    char text[MAX_RANK * 22 + 4];
} Shape_text;
Shape_text shape_text(const Shape* shape);
