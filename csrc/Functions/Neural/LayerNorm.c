#include "Functions/LayerNorm.h"

#include "Gemm/Gemm.h"
#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"

enum {
    GROUP = 4, /* rows that are summed together, so that their latencies overlap */
    RUN = 32   /* vectors in one running sum */
};

typedef struct {
    Function function;
    double epsilon;
    bool centred;
} Norm;

/* Each part of the rows sums its own gradient of the gain and the shift, in `part_cells` of
 * scratch. */
typedef struct {
    const Norm* self;
    const Call* call;
    const void *gain, *shift;
    int64_t count, width, parts, part_cells;
} Rows;

#define KERNEL_TEXT "Functions/Neural/LayerNorm.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(normalise);
KERNEL_TABLE(differentiate);

static Rows describe(const Norm* self, const Shape* x, const Call* call) {
    const int inputs = call ? call->input_count : 0;
    const int64_t count = row_count(x), width = row_width(x);
    return (Rows){.self = self,
                  .call = call,
                  .gain = inputs > 1 ? call->inputs[1]->data : NULL,
                  .shift = inputs > 2 ? call->inputs[2]->data : NULL,
                  .count = count,
                  .width = width,
                  .parts = greater(lesser(count / 32, 64), 1),
                  .part_cells = align_bytes(multiply_sizes(width, 2))};
}

static Status shape(const void* function, Signature* signature) {
    const Rows rows = describe(function, signature->inputs, NULL);
    const int64_t size = cell_size(signature->inputs->dtype);
    for (int i = 1; i < signature->input_count; i++)
        TRY(expect_row(signature, i, i == 1 ? "the gain" : "the shift"));
    signature->saved = multiply_sizes(rows.count, 2 * size); /* each row's mean and scale */
    signature->gradient_scratch = multiply_sizes(rows.part_cells, rows.parts * size);
    signature->reads = input_bit(0) | input_bit(1);
    signature->in_place = input_bit(0);
    signature->cached = true;
    return STATUS_OK;
}

static Status forward(const void* function, const Call* call) {
    const Rows rows = describe(function, &call->inputs[0]->shape, call);
    parallel_ranges(rows.count, 50 + 0.6 * rows.width, PICK(normalise, call_dtype(call)), &rows);
    return STATUS_OK;
}

static Status gradient(const void* function, const Call* call) {
    const Rows rows = describe(function, &call->inputs[0]->shape, call);
    const Dtype dtype = call_dtype(call);
    parallel_for(rows.parts, rows.count * (50. + rows.width), PICK(differentiate, dtype), &rows);
    for (int i = 1; i < call->input_count; i++)
        if (call->gradients[i].mode)
            sum_rows(dtype, cell_at(call->scratch, dtype, (i - 1) * rows.width), rows.part_cells,
                     rows.parts, rows.width, gradient_cells(call, i),
                     accumulates(&call->gradients[i]));
    return STATUS_OK;
}

static const Operation LAYER_NORM = {
    .name = "LayerNorm",
    .min_inputs = 1,
    .max_inputs = 3,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};
static const Operation RMS_NORM = {
    .name = "RMSNorm",
    .min_inputs = 1,
    .max_inputs = 3,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

Function* create_layer_norm(double epsilon) {
    return CREATE(Norm, &LAYER_NORM, .epsilon = epsilon, .centred = true);
}

Function* create_rms_norm(double epsilon) {
    return CREATE(Norm, &RMS_NORM, .epsilon = epsilon, .centred = false);
}
