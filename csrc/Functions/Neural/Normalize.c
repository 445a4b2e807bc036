#include "Functions/Normalize.h"

#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/Traversal.h"

#define KERNEL_TEXT "Functions/Neural/Normalize.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(unit_slope);

typedef struct {
    Function function;
    double epsilon;
} Normalize;

static Status shape(UNUSED const void* function, Signature* signature) {
    signature->saved = multiply_sizes(row_count(signature->inputs), sizeof(double)); /* lengths */
    signature->reads_outputs = true;
    signature->in_place = input_bit(0);
    return STATUS_OK;
}

static void normalize_row(const Row* row) {
    const double epsilon = ((const Normalize*) row->function)->epsilon;
    const double length = sqrt(sum_of_squares(row->dtype, row_input(row), row->width));
    ((double*) row->call->saved)[row->index] = length;
    scale_strip(row->dtype, row_output(row), row_input(row),
                1 / (length < epsilon ? epsilon : length), row->width, false);
}

static void gradient_row(const Row* row) {
    const double epsilon = ((const Normalize*) row->function)->epsilon;
    const double length = ((const double*) row->call->saved)[row->index];
    const bool held = length < epsilon;
    PICK(unit_slope, row->dtype)(row_output(row), row_backward(row), row_gradient(row), row->width,
                                 held ? epsilon : length, held, accumulates(row->call->gradients));
}

ROW_PASS(forward, normalize_row, 0.5)
ROW_PASS(gradient, gradient_row, 0.5)

static const Operation NORMALIZE = {
    .name = "Normalize",
    .min_inputs = 1,
    .max_inputs = 1,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

Function* sp_create_normalize(double epsilon) {
    return CREATE(Normalize, &NORMALIZE, .epsilon = epsilon);
}
