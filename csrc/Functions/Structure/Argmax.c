#include "Functions/Along.h"

#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"
#include "Lines.h"

#define KERNEL_TEXT "Functions/Structure/Argmax.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(find_extreme);

typedef struct {
    Function function;
    int axis;
    bool smallest;
} Argmax;

int64_t first_largest(Dtype dtype, const void* cells, int64_t count) {
    return PICK(find_extreme, dtype)(cells, count, false);
}

static Status shape(const void* function, Signature* signature) {
    const int axis = ((const Argmax*) function)->axis;
    TRY(expect_axis(signature->inputs, axis));
    REQUIRE(lines_along(signature->inputs, axis).length != 0, "axis %d is empty", axis);
    drop_axis(signature->outputs, axis);
    signature->outputs->dtype = DTYPE_INT64;
    signature->no_gradient = true;
    return STATUS_OK;
}

static bool beats(const Tensor* x, int64_t cell, int64_t best, bool smallest) {
    if (x->shape.dtype == DTYPE_INT64) {
        const int64_t* cells = x->data;
        return smallest ? cells[cell] < cells[best] : cells[cell] > cells[best];
    }
    const double a = read_cell(x->data, x->shape.dtype, cell);
    const double b = read_cell(x->data, x->shape.dtype, best);
    return !isnan(b) && !(smallest ? a >= b : a <= b);
}

static void search_lines(const void* context, int64_t first, int64_t count) {
    const Job* job = context;
    const Argmax* self = job->function;
    const Tensor* x = job->call->inputs[0];
    const Dtype dtype = x->shape.dtype;
    const Lines lines = lines_along(&x->shape, self->axis);
    for (int64_t line = first; line < first + count; line++) {
        const int64_t start = line_start(lines, line);
        int64_t best = 0;
        if (lines.step == 1 && dtype != DTYPE_INT64)
            best = PICK(find_extreme, dtype)(cells_from(x, start), lines.length, self->smallest);
        else
            for (int64_t i = 1; i < lines.length; i++)
                if (beats(x, start + i * lines.step, start + best * lines.step, self->smallest))
                    best = i;
        ((int64_t*) job->call->outputs[0]->data)[line] = best;
    }
}

static Status forward(const void* function, const Call* call) {
    const Lines lines = lines_along(&call->inputs[0]->shape, ((const Argmax*) function)->axis);
    return each_range(function, call, 30 + 0.3 * lines.length, search_lines);
}

static const Operation ARGMAX = {
    .name = "Argmax",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_SAME,
    .shape = shape,
    .forward = forward,
    .derivative_shape = no_derivative,
};

Function* sp_create_argmax(int axis, bool smallest) {
    return CREATE(Argmax, &ARGMAX, .axis = axis, .smallest = smallest);
}
