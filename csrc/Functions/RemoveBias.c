#include "RemoveBias.h"

#include "StaticFunctions.h"
#include "Creation.h"
#include "ShapeRules.h"
#include "Traversal.h"

/* Plain RemoveBias sees its whole input as one row. */
static Status as_rows(const Remove_bias* self, Shape* shape) {
    REQUIRE(!self->per_row || shape->rank > 0, "expected at least one axis");
    if (!self->per_row)
        *shape = (Shape){.dtype = shape->dtype, .rank = 2, .size = {1, shape_cells(shape)}};
    return STATUS_OK;
}

static Status narrow(const void* function, Signature* signature) {
    TRY(as_rows(function, signature->outputs));
    int64_t* width = &signature->outputs->size[signature->outputs->rank - 1];
    REQUIRE(*width != 0, "there is no cell to remove");
    *width = *width < 0 ? SIZE_UNKNOWN : *width - 1;
    return STATUS_OK;
}

static Status widen(Shape* shape) {
    REQUIRE(shape->rank > 0, "expected at least one axis");
    shape->size[shape->rank - 1] = add_sizes(row_width(shape), 1);
    return STATUS_OK;
}

static Status restore(const void* function, Shape* shape) {
    TRY(as_rows(function, shape));
    return widen(shape);
}

/* The row of a tensor that is one cell wider than the output. */
static void* wider_row(const Row* row, const Tensor* tensor) {
    return cells_from(tensor, row->index * (row->width + 1));
}

static void remove_row(const Row* row) {
    emit_cells(row->dtype, row_output(row), wider_row(row, row->call->inputs[0]), row->width,
               false);
}

static void remove_gradient_row(const Row* row) {
    emit_prefix(row->dtype, wider_row(row, row->call->gradients->tensor), row_backward(row),
                row->width, row->width + 1, accumulates(row->call->gradients));
}

ROW_PASS(remove_forward, remove_row, 0.3)
ROW_PASS(remove_gradient, remove_gradient_row, 0.3)

static const Operation REMOVE_BIAS = {
    .name = "RemoveBias",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_REAL,
    .shape = narrow,
    .forward = remove_forward,
    .gradient = remove_gradient,
    .derivative_shape = restore,
};

Remove_bias_ptr create_remove_bias(void) {
    return NEW_FUNCTION(Remove_bias, &REMOVE_BIAS, .per_row = false);
}

Remove_bias_ptr create_remove_bias_per_row(void) {
    return NEW_FUNCTION(Remove_bias, &REMOVE_BIAS, .per_row = true);
}

NAMED_CALLS(remove_bias, Remove_bias)

static Status append_shape(UNUSED const void* function, Signature* signature) {
    return widen(signature->outputs);
}

static void append_row(const Row* row) {
    emit_cells(row->dtype, row_output(row), row_input(row), row->width - 1, false);
    write_real(row_output(row), row->dtype, row->width - 1, 1);
}

static void append_gradient_row(const Row* row) {
    emit_cells(row->dtype, row_gradient(row), row_backward(row), row->width - 1,
               accumulates(row->call->gradients));
}

ROW_PASS(append_forward, append_row, 0.3)
ROW_PASS(append_gradient, append_gradient_row, 0.3)

static const Operation APPEND_BIAS = {
    .name = "AppendBias",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_REAL,
    .shape = append_shape,
    .forward = append_forward,
    .gradient = append_gradient,
    .derivative_shape = no_derivative,
};

const Function* shared_append_bias(void) {
    static const Function function = BUILT_IN(&APPEND_BIAS);
    return &function;
}

Function* create_append_bias(void) {
    return create_plain(&APPEND_BIAS);
}
