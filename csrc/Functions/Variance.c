#include "Variance.h"

#include "Creation.h"
#include "Traversal.h"

static Status shape(UNUSED const void* function, Signature* signature) {
    signature->reads = !signature->java;
    signature->reads_outputs = signature->java;
    signature->in_place = 1;
    return STATUS_OK;
}

static Status forward(UNUSED const void* function, const Call* call) {
    return fill_with_row_means(call, /* squared */ true);
}

/* Cell by cell, because a caller's `value` need not be constant along its rows. */
static void derivative_row(const Row* row) {
    const double n = row->width;
    void* dx = row_gradient(row);
    for (int64_t i = 0; i < row->width; i++) {
        const double y = read_cell(row_output(row), row->dtype, i);
        const double g = read_cell(row_backward(row), row->dtype, i);
        const double before = accumulates(row->call->gradients) ? read_cell(dx, row->dtype, i) : 0;
        write_real(dx, row->dtype, i, before + g * 2 * sqrt(n * y) / n);
    }
}

static void gradient_row(const Row* row) {
    const double total = fold_strip(COMBINE_ADD, row->dtype, row_backward(row), row->width);
    scale_strip(row->dtype, row_gradient(row), row_input(row), 2 * total / row->width, row->width,
                accumulates(row->call->gradients));
}

ROW_PASS(gradient, call->java ? derivative_row : gradient_row, 0.4)

static const Operation VARIANCE = {
    .name = "Variance",
    .min_inputs = 1,
    .max_inputs = 1,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

Variance_ptr create_variance(void) {
    return (Variance_ptr) create_plain(&VARIANCE);
}

NAMED_CALLS(variance, Variance)
