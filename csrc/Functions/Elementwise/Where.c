#include "Links.h"

#include "Functions/Creation.h"
#include "Functions/Traversal.h"
#include "Broadcast.h"

static Status where_shape(UNUSED const void* function, Signature* signature) {
    TRY(expect_real(signature, 1, "the choices"));
    TRY(expect_type(signature, 2, signature->inputs[1].dtype, "both choices"));
    signature->outputs->dtype = signature->inputs[1].dtype;
    signature->reads = 1;
    return broadcast_inputs(signature);
}

/* The context lists the strips that stand for `yes` and `no`; 0 stands for zeros. */
static void select_formula(const void* context, Dtype dtype, const void* const* strips,
                           void* result, int64_t count) {
    const int* choices = context;
    select_strips(dtype, strips[0], choices[0] ? strips[choices[0]] : NULL,
                  choices[1] ? strips[choices[1]] : NULL, result, count);
}

/* A mask of tokens has a cell for each row, so that choosing is copying rows. */
static bool masks_rows(const Call* call) {
    const Shape* condition = &call->inputs[0]->shape;
    const Shape* result = &call->outputs[0]->shape;
    return row_width(result) > 1 && row_width(condition) == 1 &&
           row_count(condition) == row_count(result);
}

static bool has_each_row_or_one(const Call* call, int input) {
    const int64_t rows = row_count(&call->inputs[input]->shape);
    return rows == 1 || rows == row_count(&call->outputs[0]->shape);
}

static int chosen_input(const Row* row) {
    const Tensor* condition = row->call->inputs[0];
    return read_cell(condition->data, condition->shape.dtype, row->index) != 0 ? 1 : 2;
}

static void choose_row(const Row* row) {
    const Tensor* source = row->call->inputs[chosen_input(row)];
    const void* cells = row_at(source, row_count(&source->shape) == 1 ? 0 : row->index);
    if (row_width(&source->shape) == 1)
        fill_strip(row->dtype, row_output(row), read_cell(cells, row->dtype, 0), row->width);
    else
        memmove(row_output(row), cells, row->width * cell_size(row->dtype));
}

/* Serves the choices that have the result's shape. */
static void return_row(const Row* row) {
    const int chosen = chosen_input(row);
    for (int i = 1; i <= 2; i++) {
        const Gradient* target = &row->call->gradients[i];
        if (!target->mode || !is_whole(row->call, i)) continue;
        void* dx = row_at(target->tensor, row->index);
        if (i == chosen)
            scale_strip(row->dtype, dx, row_backward(row), 1, row->width, accumulates(target));
        else if (!accumulates(target))
            fill_strip(row->dtype, dx, 0, row->width);
    }
}

static Status where_forward(const void* function, const Call* call) {
    if (masks_rows(call) && has_each_row_or_one(call, 1) && has_each_row_or_one(call, 2))
        return each_row(function, call, 0.2, choose_row);
    broadcast(call, call->outputs[0], false, call->inputs, 3, select_formula, (int[]){1, 2});
    return STATUS_OK;
}

static Status where_gradient(const void* function, const Call* call) {
    Tensor* const tensors[] = {call->inputs[0], call->backward[0]};
    summable_gradient(call, 0); /* a condition's gradient is zero */
    const bool by_rows = masks_rows(call);
    if (by_rows) TRY(each_row(function, call, 0.3, return_row));
    for (int i = 1; i <= 2; i++)
        if (call->gradients[i].mode && !(by_rows && is_whole(call, i)))
            broadcast(call, call->gradients[i].tensor, accumulates(&call->gradients[i]), tensors, 2,
                      select_formula, (int[]){i == 1, i == 2});
    return STATUS_OK;
}

static const Operation WHERE = {
    .name = "Where",
    .min_inputs = 3,
    .max_inputs = 3,
    .types = TYPES_MIXED,
    .shape = where_shape,
    .forward = where_forward,
    .gradient = where_gradient,
};

Function* create_where(void) {
    return create_plain(&WHERE);
}

bool is_where(const Function* function) {
    return operation_of(function) == &WHERE;
}
