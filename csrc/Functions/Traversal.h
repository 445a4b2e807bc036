/* Walks the rows and the ranges of a call's cells. */
#pragma once

#include "Graph/Operations.h"
#include "Kernels/Pool.h"
#include "Kernels/Strips.h"

#include <limits.h>
#include <math.h>

static inline Dtype call_dtype(const Call* call) {
    return call->outputs[0]->shape.dtype;
}

static inline void* row_at(const Tensor* tensor, int64_t row) {
    return cell_at(tensor->data, tensor->shape.dtype, row * row_width(&tensor->shape));
}

static inline void add_to_cell(void* cells, Dtype dtype, int64_t index, double value) {
    write_real(cells, dtype, index, read_cell(cells, dtype, index) + value);
}

/* The cells of a tensor from number `first` on; NULL if the call has not given it any. */
static inline void* cells_from(const Tensor* tensor, int64_t first) {
    return tensor->data ? cell_at(tensor->data, tensor->shape.dtype, first) : NULL;
}

typedef struct {
    const void* function;
    const Call* call;
} Job;

/* Hands a Job and ranges of the first output's cells to `task`, and returns STATUS_OK. */
static inline Status each_range(const void* function, const Call* call, double cycles_a_cell,
                                Range_task task) {
    parallel_ranges(shape_cells(&call->outputs[0]->shape), cycles_a_cell, task,
                    &(Job) {.function = function, .call = call});
    return STATUS_OK;
}

/* One row of a call: the first output has `width` cells in each. */
typedef struct {
    const void* function;
    const Call* call;
    Dtype dtype;
    int64_t index, width;
} Row;

/* Visits the rows of the first output, on the pool if they are many, and returns STATUS_OK. */
Status each_row(const void* function, const Call* call, double cycles_a_cell,
                void (*visit)(const Row* row));

/* Defines a forward or a gradient that does only that. */
#define ROW_PASS(name, visit, cycles_a_cell)                                                       \
    static Status name(const void* function, const Call* call) {                                   \
        return each_row(function, call, cycles_a_cell, visit);                                     \
    }

/* That row of the first input, output, backward and gradient. */
static inline void* row_input(const Row* row) {
    return row_at(row->call->inputs[0], row->index);
}

static inline void* row_output(const Row* row) {
    return row_at(row->call->outputs[0], row->index);
}

static inline void* row_backward(const Row* row) {
    return row_at(row->call->backward[0], row->index);
}

static inline void* row_gradient(const Row* row) {
    return row_at(row->call->gradients->tensor, row->index);
}

/* The cells of a row that Mask leaves: those up to the diagonal of its matrix. */
static inline int64_t causal_width(const Row* row) {
    const Shape* shape = &row->call->outputs[0]->shape;
    return lesser(row->index % shape->size[shape->rank - 2] + 1, row->width);
}

/* Fills each row of the output with the mean of the input's, or of its squares. Returns STATUS_OK.
 */
Status fill_with_row_means(const Call* call, bool squared);

/* Writes or adds `count` cells to the front of a gradient's `total`; the rest of it is zero. */
void emit_prefix(Dtype dtype, void* target, const void* source, int64_t count, int64_t total,
                 bool accumulate);

/* The gradient of a function that only renames or copies its first input's cells. */
Status pass_gradient(const void* function, const Call* call);
