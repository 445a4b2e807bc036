/* Softmax and its loss in one pass. The gradient reuses the exponentials. */
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"
#include "Functions/Softmax.h"

typedef struct {
    Function function;
    int64_t ignore_index;
} Cross_entropy;

/* What cross-entropy keeps for its gradient. */
typedef struct {
    const Call* call;
    int64_t rows, classes, bytes;
    int64_t *labels, *counted; /* a checked copy, with -1 for the ignored; how many are not */
    double *losses, *sums;
    void* exponentials;
} Scores;

static Scores lay_out(const Shape* logits, const Call* call) {
    Scores scores = {.call = call, .rows = row_count(logits), .classes = row_width(logits)};
    Carver saved = {.block = call ? call->saved : NULL, .used = 0};
    scores.labels = carve(&saved, scores.rows, sizeof(int64_t));
    scores.counted = carve(&saved, 1, sizeof(int64_t));
    scores.losses = carve(&saved, scores.rows, sizeof(double));
    scores.sums = carve(&saved, scores.rows, sizeof(double));
    scores.exponentials = carve(&saved, shape_bytes(logits), 1);
    scores.bytes = saved.used;
    return scores;
}

static Status shape(UNUSED const void* function, Signature* signature) {
    Shape labels = signature->inputs[0];
    TRY(expect_real(signature, 0, "the logits"));
    REQUIRE(labels.rank > 0, "the logits need an axis of classes");
    labels.dtype = DTYPE_INT64;
    labels.rank--;
    TRY(expect_shape(signature, 1, labels, "the labels"));
    signature->outputs->rank = 0;
    signature->saved = lay_out(signature->inputs, NULL).bytes;
    return STATUS_OK;
}

static void score_rows(const void* context, int64_t first, int64_t count) {
    const Scores* scores = context;
    const Dtype dtype = call_dtype(scores->call);
    for (int64_t row = first; row < first + count; row++) {
        const void* logits = row_at(scores->call->inputs[0], row);
        double peak;
        scores->losses[row] = 0;
        if (scores->labels[row] < 0) continue;
        const double sum = scores->sums[row] = exponentiate_row(
            dtype, logits, cell_at(scores->exponentials, dtype, row * scores->classes),
            scores->classes, 1, &peak);
        scores->losses[row] =
            peak - read_cell(logits, dtype, scores->labels[row]) + (sum == 0 ? 0 : log(sum));
    }
}

static Status forward(const void* function, const Call* call) {
    const Scores scores = lay_out(&call->inputs[0]->shape, call);
    *scores.counted = 0;
    for (int64_t row = 0; row < scores.rows; row++) {
        const int64_t label = ((const int64_t*) call->inputs[1]->data)[row];
        const bool ignored = label == ((const Cross_entropy*) function)->ignore_index;
        REQUIRE(ignored || (label >= 0 && label < scores.classes),
                "label %" PRId64 " is out of range for %" PRId64 " classes", label, scores.classes);
        scores.labels[row] = ignored ? -1 : label;
        *scores.counted += !ignored;
    }
    parallel_ranges(scores.rows, 100 + 2. * scores.classes, score_rows, &scores);
    const double total = fold_strip(COMBINE_ADD, DTYPE_FLOAT64, scores.losses, scores.rows);
    write_real(call->outputs[0]->data, call_dtype(call), 0, total / greater(*scores.counted, 1));
    return STATUS_OK;
}

/* softmax - one-hot, times the backward over the count */
static void gradient_rows(const void* context, int64_t first, int64_t count) {
    const Scores* scores = context;
    const Call* call = scores->call;
    const Dtype dtype = call_dtype(call);
    const double weight =
        read_cell(call->backward[0]->data, dtype, 0) / greater(*scores->counted, 1);
    for (int64_t row = first; row < first + count; row++) {
        const int64_t label = scores->labels[row];
        void* dx = row_at(call->gradients->tensor, row);
        if (label < 0) {
            if (!accumulates(call->gradients)) fill_strip(dtype, dx, 0, scores->classes);
            continue;
        }
        scale_strip(dtype, dx, cell_at(scores->exponentials, dtype, row * scores->classes),
                    scores->sums[row] == 0 ? 0 : weight / scores->sums[row], scores->classes,
                    accumulates(call->gradients));
        write_real(dx, dtype, label, read_cell(dx, dtype, label) - weight);
    }
}

static Status gradient(UNUSED const void* function, const Call* call) {
    const Scores scores = lay_out(&call->inputs[0]->shape, call);
    parallel_ranges(scores.rows, 30 + 0.3 * scores.classes, gradient_rows, &scores);
    return STATUS_OK;
}

static const Operation CROSS_ENTROPY = {
    .name = "CrossEntropy",
    .min_inputs = 2,
    .max_inputs = 2,
    .types = TYPES_MIXED,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

Function* create_cross_entropy(int64_t ignore_index) {
    return CREATE(Cross_entropy, &CROSS_ENTROPY, .ignore_index = ignore_index);
}
