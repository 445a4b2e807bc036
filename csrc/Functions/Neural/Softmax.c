#include "Functions/Softmax.h"

#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/StaticFunctions.h"
#include "Functions/Traversal.h"

#define KERNEL_TEXT "Functions/Neural/Softmax.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(log_probabilities);
KERNEL_TABLE(softmax_slope);
KERNEL_TABLE(log_softmax_slope);

typedef struct {
    Function function;
    double scale;
    bool causal;
} Softmax;

static Status shape(const void* function, Signature* signature) {
    REQUIRE(!((const Softmax*) function)->causal || signature->inputs->rank >= 2,
            "expected at least two axes");
    signature->reads_outputs = true;
    signature->in_place = 1;
    return STATUS_OK;
}

static int64_t visible_width(const Row* row) {
    return ((const Softmax*) row->function)->causal ? causal_width(row) : row->width;
}

static void softmax_row(const Row* row) {
    const int64_t visible = visible_width(row);
    void* y = row_output(row);
    double peak;
    const double sum = exponentiate_row(row->dtype, row_input(row), y, visible,
                                        ((const Softmax*) row->function)->scale, &peak);
    scale_strip(row->dtype, y, y, sum == 0 ? 0 : 1 / sum, visible, false);
    fill_strip(row->dtype, cell_at(y, row->dtype, visible), 0, row->width - visible);
}

static void softmax_gradient_row(const Row* row) {
    const int64_t visible = visible_width(row);
    const bool accumulate = accumulates(row->call->gradients);
    void* dx = row_gradient(row);
    PICK(softmax_slope, row->dtype)(row_output(row), row_backward(row), dx, visible,
                                    ((const Softmax*) row->function)->scale, accumulate);
    if (!accumulate)
        fill_strip(row->dtype, cell_at(dx, row->dtype, visible), 0, row->width - visible);
}

static void log_row(const Row* row) {
    PICK(log_probabilities, row->dtype)(row_input(row), row_output(row), row->width);
}

static void log_gradient_row(const Row* row) {
    PICK(log_softmax_slope, row->dtype)(row_output(row), row_backward(row), row_gradient(row),
                                        row->width, accumulates(row->call->gradients));
}

ROW_PASS(forward, softmax_row, 2)
ROW_PASS(gradient, softmax_gradient_row, 0.5)
ROW_PASS(log_forward, log_row, 2)
ROW_PASS(log_gradient, log_gradient_row, 2)

static const Operation SOFTMAX = {
    .name = "Softmax",
    .min_inputs = 1,
    .max_inputs = 1,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};
static const Operation MASKED_SOFTMAX = {
    .name = "MaskedSoftmax",
    .min_inputs = 1,
    .max_inputs = 1,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};
static const Operation LOG_SOFTMAX = {
    .name = "LogSoftmax",
    .min_inputs = 1,
    .max_inputs = 1,
    .shape = shape,
    .forward = log_forward,
    .gradient = log_gradient,
};

Function* create_softmax(void) {
    return CREATE(Softmax, &SOFTMAX, .scale = 1, .causal = false);
}

Function* create_masked_softmax(double scale, bool causal) {
    return CREATE(Softmax, &MASKED_SOFTMAX, .scale = scale, .causal = causal);
}

Function* create_log_softmax(void) {
    return CREATE(Softmax, &LOG_SOFTMAX, .scale = 1, .causal = false);
}

const Function* shared_row_softmax(bool logarithm) {
    static const Softmax plain = {.function = BUILT_IN(&SOFTMAX), .scale = 1};
    static const Softmax logarithmic = {.function = BUILT_IN(&LOG_SOFTMAX), .scale = 1};
    return logarithm ? &logarithmic.function : &plain.function;
}
