/* The half of a convolution over packed sequences that is not a Matmul. */
#include "Functions/Convolution.h"

#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"

enum { MAX_REACH = 1 << 30 };

typedef struct {
    Function function;
    int64_t size, dilation, before;
} Windows;

static Status shape(const void* function, Signature* signature) {
    int64_t sequences = 1;
    TRY(expect_real(signature, 0, "the input"));
    REQUIRE(signature->inputs->rank == 2, "the input must be a matrix");
    if (signature->input_count > 1) TRY(expect_lengths(signature, 1, &sequences));
    signature->outputs->size[1] =
        multiply_sizes(signature->inputs->size[1], ((const Windows*) function)->size);
    signature->saved = multiply_sizes(add_sizes(sequences, 1), sizeof(int64_t)); /* the offsets */
    return STATUS_OK;
}

/* The tokens of one sequence. */
typedef struct {
    int64_t first, end;
} Span;

static Span sequence_of(const Row* row) {
    const int64_t* offsets = row->call->saved;
    int64_t low = 0;
    int64_t high = row->call->input_count > 1 ? row->call->inputs[1]->shape.size[0] : 1;
    while (high - low > 1) {
        const int64_t middle = (low + high) / 2;
        if (offsets[middle] <= row->index)
            low = middle;
        else
            high = middle;
    }
    return (Span){.first = offsets[low], .end = offsets[high]};
}

static void gather_row(const Row* row) {
    const Windows* self = row->function;
    const Tensor* x = row->call->inputs[0];
    const Span span = sequence_of(row);
    const int64_t channels = row_width(&x->shape);
    void* y = row_output(row);
    for (int64_t tap = 0; tap < self->size; tap++) {
        const int64_t token = row->index - self->before + tap * self->dilation;
        const bool inside = token >= span.first && token < span.end;
        const void* source = inside ? row_at(x, token) : NULL;
        if (row->dtype == DTYPE_FLOAT32)
            for (int64_t c = 0; c < channels; c++)
                ((float*) y)[c * self->size + tap] = inside ? ((const float*) source)[c] : 0;
        else
            for (int64_t c = 0; c < channels; c++)
                ((double*) y)[c * self->size + tap] = inside ? ((const double*) source)[c] : 0;
    }
}

/* Each token collects from the windows that saw it, so that no two rows write one cell. */
static void collect_row(const Row* row) {
    const Windows* self = row->function;
    const Span span = sequence_of(row);
    const int64_t channels = row_width(&row->call->inputs[0]->shape);
    void* dx = row_gradient(row);
    for (int64_t tap = 0; tap < self->size; tap++) {
        const int64_t window = row->index + self->before - tap * self->dilation;
        if (window < span.first || window >= span.end) continue;
        const void* g = row_at(row->call->backward[0], window);
        if (row->dtype == DTYPE_FLOAT32)
            for (int64_t c = 0; c < channels; c++)
                ((float*) dx)[c] += ((const float*) g)[c * self->size + tap];
        else
            for (int64_t c = 0; c < channels; c++)
                ((double*) dx)[c] += ((const double*) g)[c * self->size + tap];
    }
}

static Status forward(const void* function, const Call* call) {
    const int64_t tokens = call->inputs[0]->shape.size[0];
    if (call->input_count > 1)
        TRY(sequence_offsets(call->inputs[1], tokens, call->saved));
    else
        memcpy(call->saved, (int64_t[]){0, tokens}, 2 * sizeof(int64_t));
    return each_row(function, call, 1, gather_row);
}

static Status gradient(const void* function, const Call* call) {
    summable_gradient(call, 0);
    return each_row(function, call, 1, collect_row);
}

static const Operation WINDOWS = {
    .name = "Windows",
    .min_inputs = 1,
    .max_inputs = 2,
    .types = TYPES_MIXED,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
    .derivative_shape = no_derivative,
};

Function* sp_create_windows(int64_t size, int64_t dilation, int64_t before) {
    if (size < 1 || dilation < 1 || before < 0 || before > MAX_REACH ||
        multiply_sizes(size, dilation) > MAX_REACH)
        return REFUSE(
            "Windows: expected a positive size and dilation, and a reach of 0 to %d tokens",
            MAX_REACH);
    return CREATE(Windows, &WINDOWS, .size = size, .dilation = dilation, .before = before);
}
