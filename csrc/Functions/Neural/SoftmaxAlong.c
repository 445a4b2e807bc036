/* Softmax along any axis, with no transposed copy. */
#include "Functions/Along.h"

#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/StaticFunctions.h"
#include "Functions/Structure/Lines.h"
#include "Functions/Traversal.h"

enum { BAND = 64 };

typedef struct {
    Function function;
    int axis;
    bool logarithm;
} Softmax_along;

/* Up to BAND neighbouring lines. */
typedef struct {
    Lines lines;
    int64_t width;
    bool logarithm, accumulate;
    const void *x, *backward;
    void *y, *dx;
} Band;

#define KERNEL_TEXT "Functions/Neural/SoftmaxAlong.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(softmax_lines);
KERNEL_TABLE(softmax_line_slopes);

static Status shape(const void* function, Signature* signature) {
    signature->reads_outputs = true;
    signature->in_place = input_bit(0);
    return expect_axis(signature->inputs, ((const Softmax_along*) function)->axis);
}

static void visit_bands(const void* context, int64_t first, int64_t count) {
    const Job* job = context;
    const Softmax_along* self = job->function;
    const Call* call = job->call;
    const Lines lines = lines_along(&call->outputs[0]->shape, self->axis);
    const int64_t bands = divide_up(lines.step, BAND);
    for (int64_t index = first; index < first + count; index++) {
        const int64_t column = index % bands * BAND;
        const int64_t start = index / bands * lines.length * lines.step + column;
        Band band = {.lines = lines,
                     .width = lesser(BAND, lines.step - column),
                     .logarithm = self->logarithm,
                     .x = cells_from(call->inputs[0], start),
                     .y = cells_from(call->outputs[0], start)};
        if (!call->gradients) {
            PICK(softmax_lines, call_dtype(call))(&band);
            continue;
        }
        band.backward = cells_from(call->backward[0], start);
        band.dx = cells_from(call->gradients->tensor, start);
        band.accumulate = accumulates(call->gradients);
        PICK(softmax_line_slopes, call_dtype(call))(&band);
    }
}

static Status run(const void* function, const Call* call) {
    const Shape* shape = &call->outputs[0]->shape;
    const Softmax_along* self = function;
    if (axis_number(shape, self->axis) == shape->rank - 1) {
        const Function* rows = shared_row_softmax(self->logarithm);
        return (call->gradients ? rows->operation->gradient : rows->operation->forward)(rows, call);
    }
    const Lines lines = lines_along(shape, self->axis);
    if (shape_cells(shape) > 0)
        parallel_ranges(lines.blocks * divide_up(lines.step, BAND),
                        lines.length * (20 + 2. * lesser(lines.step, BAND)), visit_bands,
                        &(Job){.function = function, .call = call});
    return STATUS_OK;
}

#define ALONG(title)                                                                               \
    {.name = title,                                                                                \
     .min_inputs = 1,                                                                              \
     .max_inputs = 1,                                                                              \
     .shape = shape,                                                                               \
     .forward = run,                                                                               \
     .gradient = run}
static const Operation SOFTMAX = ALONG("Softmax");
static const Operation LOG_SOFTMAX = ALONG("LogSoftmax");

Function* sp_create_softmax_along(int axis, bool logarithm) {
    return CREATE(Softmax_along, logarithm ? &LOG_SOFTMAX : &SOFTMAX, .axis = axis,
                  .logarithm = logarithm);
}
