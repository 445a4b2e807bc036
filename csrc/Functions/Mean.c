#include "Mean.h"

#include "Creation.h"
#include "ShapeRules.h"
#include "Traversal.h"

static Status forward(UNUSED const void* function, const Call* call) {
    return fill_with_row_means(call, /* squared */ false);
}

static void derivative_row(const Row* row) {
    scale_strip(row->dtype, row_gradient(row), row_backward(row), 1. / row->width, row->width,
                accumulates(row->call->gradients));
}

static void gradient_row(const Row* row) {
    const double share =
        fold_strip(COMBINE_ADD, row->dtype, row_backward(row), row->width) / row->width;
    if (accumulates(row->call->gradients))
        shift_strip(row->dtype, row_gradient(row), share, row->width);
    else
        fill_strip(row->dtype, row_gradient(row), share, row->width);
}

ROW_PASS(gradient, call->java ? derivative_row : gradient_row, 0.3)

static const Operation MEAN = {
    .name = "Mean",
    .min_inputs = 1,
    .max_inputs = 1,
    .shape = in_place_shape,
    .forward = forward,
    .gradient = gradient,
};

Mean_ptr create_mean(void) {
    return (Mean_ptr) create_plain(&MEAN);
}

NAMED_CALLS(mean, Mean)
