#include "Mask.h"

#include "Creation.h"
#include "Traversal.h"

static Status shape(UNUSED const void* function, Signature* signature) {
    REQUIRE(signature->inputs->rank >= 2, "expected at least two axes");
    signature->in_place = 1;
    return STATUS_OK;
}

static void mask_row(const Row* row) {
    const int64_t visible = causal_width(row);
    emit_cells(row->dtype, row_output(row), row_input(row), visible, false);
    fill_strip(row->dtype, cell_at(row_output(row), row->dtype, visible), -INFINITY,
               row->width - visible);
}

static void gradient_row(const Row* row) {
    emit_prefix(row->dtype, row_gradient(row), row_backward(row),
                row->call->java ? row->width : causal_width(row), row->width,
                accumulates(row->call->gradients));
}

ROW_PASS(forward, mask_row, 0.3)
ROW_PASS(gradient, gradient_row, 0.3)

static const Operation MASK = {
    .name = "Mask",
    .min_inputs = 1,
    .max_inputs = 1,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

Mask_ptr create_mask(void) {
    return (Mask_ptr) create_plain(&MASK);
}

NAMED_CALLS(mask, Mask)
