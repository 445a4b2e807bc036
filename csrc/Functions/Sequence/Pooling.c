#include "Gemm/Gemm.h"
#include "Functions/Sequences.h"
#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"

#define KERNEL_TEXT "Functions/Sequence/Pooling.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(reach_maxima);

typedef struct {
    Function function;
    Pool_mode mode;
} Pooling;

static Status shape(const void* function, Signature* signature) {
    TRY(expect_real(signature, 0, "the input"));
    REQUIRE(signature->inputs->rank == 2, "the input must be a matrix");
    TRY(expect_lengths(signature, 1, &signature->outputs->size[0]));
    signature->saved = multiply_sizes(add_sizes(signature->outputs->size[0], 1),
                                      sizeof(int64_t)); /* the offsets */
    signature->reads = signature->reads_outputs = ((const Pooling*) function)->mode == POOL_MAX;
    return STATUS_OK;
}

/* The tokens that a row's sequence pools, and the weight of each. */
typedef struct {
    int64_t first, end;
    double weight;
    bool largest;
} Span;

static Span pooled_span(const Row* row) {
    const Pool_mode mode = ((const Pooling*) row->function)->mode;
    const int64_t* starts = (const int64_t*) row->call->saved + row->index;
    Span span = {.first = starts[0],
                 .end = starts[1],
                 .weight = 1,
                 .largest = mode == POOL_MAX && starts[0] < starts[1]};
    if (mode == POOL_FIRST) span.end = lesser(span.end, span.first + 1);
    if (mode == POOL_LAST) span.first = greater(span.first, span.end - 1);
    if (mode == POOL_MEAN) span.weight /= greater(span.end - span.first, 1);
    return span;
}

static void pool_row(const Row* row) {
    const Span span = pooled_span(row);
    const Tensor* x = row->call->inputs[0];
    void* y = row_output(row);
    sum_rows(row->dtype, row_at(x, span.first), row->width,
             span.largest ? 1 : span.end - span.first, row->width, y, false);
    scale_strip(row->dtype, y, y, span.weight, row->width, false);
    for (int64_t token = span.first + 1; span.largest && token < span.end; token++)
        combine_strips(COMBINE_MAX, row->dtype, y, row_at(x, token), y, row->width);
}

static void gradient_row(const Row* row) {
    const Span span = pooled_span(row);
    const Tensor *x = row->call->inputs[0], *dx = row->call->gradients->tensor;
    const void* g = row_backward(row);
    if (span.largest)
        PICK(reach_maxima, row->dtype)(row_at(dx, span.first), row_at(x, span.first),
                                       row_output(row), g, span.end - span.first, row->width);
    else
        for (int64_t token = span.first; token < span.end; token++)
            scale_strip(row->dtype, row_at(dx, token), g, span.weight, row->width, true);
}

static double tokens_a_row(const Call* call) {
    return call->inputs[0]->shape.size[0] / (call->outputs[0]->shape.size[0] + 1.);
}

static Status forward(const void* function, const Call* call) {
    TRY(sequence_offsets(call->inputs[1], call->inputs[0]->shape.size[0], call->saved));
    return each_row(function, call, 0.3 * tokens_a_row(call), pool_row);
}

static Status gradient(const void* function, const Call* call) {
    summable_gradient(call, 0);
    return each_row(function, call, tokens_a_row(call), gradient_row);
}

static const Operation POOLING = {
    .name = "Pooling",
    .min_inputs = 2,
    .max_inputs = 2,
    .types = TYPES_MIXED,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

Function* create_pooling(Pool_mode mode) {
    if ((unsigned) mode > POOL_LAST) return REFUSE("unknown Pool_mode %d", (int) mode);
    return CREATE(Pooling, &POOLING, .mode = mode);
}
