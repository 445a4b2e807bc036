#include "Softmax.h"

#include "../Kernels/Vector.h"
#include "Shared.h"

#define KERNEL_TEXT "../Functions/Softmax.inc"
#include "../Kernels/Stamp.inc"

KERNEL_TABLE(exponentials);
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
    const double sum = PICK(exponentials, row->dtype)(
        row_input(row), y, visible, ((const Softmax*) row->function)->scale, &peak);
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

static const Operation SOFTMAX = {"Softmax", 1, 1, .shape = shape, forward, gradient};
static const Operation MASKED_SOFTMAX = {"MaskedSoftmax", 1, 1, .shape = shape, forward, gradient};
static const Operation LOG_SOFTMAX = {"LogSoftmax",   1,           1,
                                      .shape = shape, log_forward, log_gradient};

Function* create_softmax(void) {
    return CREATE(Softmax, &SOFTMAX, 1, false);
}

Function* create_masked_softmax(double scale, bool causal) {
    return CREATE(Softmax, &MASKED_SOFTMAX, scale, causal);
}

Function* create_log_softmax(void) {
    return CREATE(Softmax, &LOG_SOFTMAX, 1, false);
}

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
    Scores scores = {call, row_count(logits), .classes = row_width(logits)};
    Carver saved = {call ? call->saved : NULL, 0};
    scores.labels = carve(&saved, scores.rows, sizeof(int64_t));
    scores.counted = carve(&saved, 1, sizeof(int64_t));
    scores.losses = carve(&saved, scores.rows, sizeof(double));
    scores.sums = carve(&saved, scores.rows, sizeof(double));
    scores.exponentials = carve(&saved, shape_bytes(logits), 1);
    scores.bytes = saved.used;
    return scores;
}

static Status loss_shape(UNUSED const void* function, Signature* signature) {
    Shape labels = signature->inputs[0];
    TRY(expect_real(signature, 0, "the logits"));
    REQUIRE(labels.rank > 0, "the logits need an axis of classes");
    labels.dtype = DTYPE_INT64, labels.rank--;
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
        const double sum = scores->sums[row] = PICK(exponentials, dtype)(
            logits, cell_at(scores->exponentials, dtype, row * scores->classes), scores->classes, 1,
            &peak);
        scores->losses[row] =
            peak - read_cell(logits, dtype, scores->labels[row]) + (sum == 0 ? 0 : log(sum));
    }
}

static Status loss_forward(const void* function, const Call* call) {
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
static void loss_gradient_rows(const void* context, int64_t first, int64_t count) {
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

static Status loss_gradient(UNUSED const void* function, const Call* call) {
    const Scores scores = lay_out(&call->inputs[0]->shape, call);
    parallel_ranges(scores.rows, 30 + 0.3 * scores.classes, loss_gradient_rows, &scores);
    return STATUS_OK;
}

static const Operation CROSS_ENTROPY = {
    "CrossEntropy", 2, 2, .types = TYPES_MIXED, loss_shape, loss_forward, loss_gradient};

Function* create_cross_entropy(int64_t ignore_index) {
    return CREATE(Cross_entropy, &CROSS_ENTROPY, ignore_index);
}
