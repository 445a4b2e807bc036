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

static Span sequence_at(const Call* call, int64_t sequence) {
    const int64_t* offsets = call->saved;
    return (Span){.first = offsets[sequence], .end = offsets[sequence + 1]};
}

/* One tap of a window: a token's cells, or zeros, which lie `size` apart. */
static void fill_tap(Dtype dtype, void* y, int64_t size, const void* x, int64_t channels) {
    if (dtype == DTYPE_FLOAT32)
        for (int64_t c = 0; c < channels; c++)
            ((float*) y)[c * size] = x ? ((const float*) x)[c] : 0;
    else
        for (int64_t c = 0; c < channels; c++)
            ((double*) y)[c * size] = x ? ((const double*) x)[c] : 0;
}

/* A window is the one `dilation` before it, moved along by a cell, with a new last tap. */
static void gather(const Windows* self, const Call* call, Span span) {
    const Tensor *x = call->inputs[0], *y = call->outputs[0];
    const Dtype dtype = call_dtype(call);
    const int64_t channels = row_width(&x->shape);
    for (int64_t window = span.first; channels && window < span.end; window++) {
        const bool follows = window - self->dilation >= span.first;
        void* cells = row_at(y, window);
        if (follows)
            memcpy(cells, cell_at(row_at(y, window - self->dilation), dtype, 1),
                   (channels * self->size - 1) * cell_size(dtype));
        for (int64_t tap = follows ? self->size - 1 : 0; tap < self->size; tap++) {
            const int64_t token = window - self->before + tap * self->dilation;
            const bool inside = token >= span.first && token < span.end;
            fill_tap(dtype, cell_at(cells, dtype, tap), self->size,
                     inside ? row_at(x, token) : NULL, channels);
        }
    }
}

static void collect(const Windows* self, const Call* call, Span span) {
    const int64_t channels = row_width(&call->inputs[0]->shape), size = self->size;
    for (int64_t token = span.first; token < span.end; token++)
        for (int64_t tap = 0; tap < size; tap++) {
            const int64_t window = token + self->before - tap * self->dilation;
            if (window < span.first || window >= span.end) continue;
            const void* g = row_at(call->backward[0], window);
            void* dx = row_at(call->gradients->tensor, token);
            if (call_dtype(call) == DTYPE_FLOAT32)
                for (int64_t c = 0; c < channels; c++)
                    ((float*) dx)[c] += ((const float*) g)[c * size + tap];
            else
                for (int64_t c = 0; c < channels; c++)
                    ((double*) dx)[c] += ((const double*) g)[c * size + tap];
        }
}

static void run_range(const void* context, int64_t first, int64_t count) {
    const Job* job = context;
    for (int64_t sequence = first; sequence < first + count; sequence++)
        (job->call->gradients ? collect : gather)(job->function, job->call,
                                                  sequence_at(job->call, sequence));
}

static Status each_sequence(const void* function, const Call* call) {
    const int64_t sequences = call->input_count > 1 ? call->inputs[1]->shape.size[0] : 1;
    parallel_ranges(sequences, 20 + shape_cells(&call->outputs[0]->shape) / (sequences + 1.),
                    run_range, &(Job){.function = function, .call = call});
    return STATUS_OK;
}

static Status forward(const void* function, const Call* call) {
    const int64_t tokens = call->inputs[0]->shape.size[0];
    if (call->input_count > 1)
        TRY(sequence_offsets(call->inputs[1], tokens, call->saved));
    else
        memcpy(call->saved, (int64_t[]){0, tokens}, 2 * sizeof(int64_t));
    return each_sequence(function, call);
}

static Status gradient(const void* function, const Call* call) {
    summable_gradient(call, 0);
    return each_sequence(function, call);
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
