#include "Traversal.h"

typedef struct {
    Row row;
    void (*visit)(const Row* row);
} Rows;

static void visit_rows(const void* context, int64_t first, int64_t count) {
    const Rows* rows = context;
    Row row = rows->row;
    for (row.index = first; row.index < first + count; row.index++) rows->visit(&row);
}

Status each_row(const void* function, const Call* call, double cycles_a_cell,
                void (*visit)(const Row* row)) {
    const Shape* shape = &call->outputs[0]->shape;
    const Rows rows = {.row = {.function = function,
                               .call = call,
                               .dtype = shape->dtype,
                               .index = 0,
                               .width = row_width(shape)},
                       .visit = visit};
    if (rows.row.width > 0 || row_width(&call->inputs[0]->shape) > 0)
        parallel_ranges(row_count(shape), 20 + cycles_a_cell * rows.row.width, visit_rows, &rows);
    return STATUS_OK;
}

typedef struct {
    const Call* call;
    bool squared;
} Averaging;

static void average_rows(const void* context, int64_t first, int64_t count) {
    const Averaging* job = context;
    const Tensor* x = job->call->inputs[0];
    repeat_means(x->shape.dtype, row_at(job->call->outputs[0], first), row_at(x, first), count,
                 row_width(&x->shape), job->squared);
}

Status fill_with_row_means(const Call* call, bool squared) {
    const Shape* shape = &call->inputs[0]->shape;
    if (row_width(shape) > 0)
        parallel_ranges(row_count(shape), 40 + 0.3 * row_width(shape), average_rows,
                        &(Averaging){.call = call, .squared = squared});
    return STATUS_OK;
}

void emit_prefix(Dtype dtype, void* target, const void* source, int64_t count, int64_t total,
                 bool accumulate) {
    emit_cells(dtype, target, source, count, accumulate);
    if (!accumulate) memset(cell_at(target, dtype, count), 0, (total - count) * cell_size(dtype));
}

Status pass_gradient(UNUSED const void* function, const Call* call) {
    emit_cells(call_dtype(call), gradient_cells(call, 0), call->backward[0]->data,
               shape_cells(&call->outputs[0]->shape), accumulates(call->gradients));
    return STATUS_OK;
}
