#include "Mean.h"

#include "Shared.h"

static Status shape(UNUSED const void* function, Signature* signature) {
    signature->in_place = 1;
    return STATUS_OK;
}

static double mean(const Row* row, const void* cells) {
    return fold_strip(COMBINE_ADD, row->dtype, cells, row->width) / row->width;
}

static void mean_row(const Row* row) {
    fill_strip(row->dtype, row_output(row), mean(row, row_input(row)), row->width);
}

static void gradient_row(const Row* row) {
    const bool accumulate = accumulates(row->call->gradients);
    if (row->call->java)
        scale_strip(row->dtype, row_gradient(row), row_backward(row), 1. / row->width, row->width,
                    accumulate);
    else if (accumulate)
        shift_strip(row->dtype, row_gradient(row), mean(row, row_backward(row)), row->width);
    else
        fill_strip(row->dtype, row_gradient(row), mean(row, row_backward(row)), row->width);
}

ROW_PASS(forward, mean_row, 0.3)
ROW_PASS(gradient, gradient_row, 0.3)

static const Operation MEAN = {"Mean", 1, 1, .shape = shape, forward, gradient};

Mean_ptr create_mean(void) {
    return (Mean_ptr) create_plain(&MEAN);
}

NAMED_CALLS(mean, Mean)
