/* Softmax and its loss in one pass. The gradient reuses the exponentials.
 *
 * A row's loss is Σ target·(-log softmax). The target is the class weights times a distribution:
 * 1 - smoothing on the label, and the rest spread evenly. */
#include "Functions/Losses.h"

#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Softmax.h"
#include "Functions/Traversal.h"

#define KERNEL_TEXT "Functions/Neural/CrossEntropy.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(weighted_gaps);

enum { LOGITS, LABELS, WEIGHTS };

typedef struct {
    Function function;
    int64_t ignore_index;
    double smoothing;
    sp_Reduction reduction;
} Cross_entropy;

typedef struct {
    double weight;  /* of all classes */
    double divisor; /* of the sum of the losses */
    double loss;    /* after that division */
} Totals;

/* What cross-entropy keeps for its gradient. */
typedef struct {
    const Cross_entropy* self;
    const Call* call;
    const void* weights; /* or NULL */
    int64_t rows, classes, bytes;
    int64_t* labels; /* a checked copy, with -1 for the ignored */
    Totals* totals;
    double *losses, *sums, *peaks;
    void* exponentials;
} Scores;

static Scores lay_out(const void* function, const Shape* logits, const Call* call) {
    Scores scores = {
        .self = function, .call = call, .rows = row_count(logits), .classes = row_width(logits)};
    if (call && call->input_count > WEIGHTS) scores.weights = call->inputs[WEIGHTS]->data;
    Carver saved = {.block = call ? call->saved : NULL};
    scores.labels = carve(&saved, scores.rows, sizeof(int64_t));
    scores.totals = carve(&saved, 1, sizeof(Totals));
    scores.losses = carve(&saved, scores.rows, sizeof(double));
    scores.sums = carve(&saved, scores.rows, sizeof(double));
    scores.peaks = carve(&saved, scores.rows, sizeof(double));
    scores.exponentials = carve(&saved, shape_bytes(logits), 1);
    scores.bytes = saved.used;
    return scores;
}

static Status shape(const void* function, Signature* signature) {
    const Shape* logits = &signature->inputs[LOGITS];
    TRY(expect_real(signature, LOGITS, "the logits"));
    REQUIRE(logits->rank > 0, "the logits need an axis of classes");
    Shape labels = *logits;
    labels.dtype = DTYPE_INT64;
    labels.rank--;
    TRY(expect_shape(signature, LABELS, labels, "the labels"));
    if (signature->input_count > WEIGHTS) {
        const Shape weights = {.dtype = logits->dtype, .rank = 1, .size = {row_width(logits)}};
        TRY(expect_shape(signature, WEIGHTS, weights, "the class weights"));
        signature->reads = input_bit(LOGITS) | input_bit(WEIGHTS);
    }
    const bool each = ((const Cross_entropy*) function)->reduction == SP_REDUCTION_NONE;
    signature->outputs->rank = each ? labels.rank : 0;
    signature->saved = lay_out(function, logits, NULL).bytes;
    return STATUS_OK;
}

static double class_weight(const Scores* scores, int64_t label) {
    return scores->weights ? read_cell(scores->weights, call_dtype(scores->call), label) : 1;
}

static double log_sum(const Scores* scores, int64_t row) {
    return scores->sums[row] == 0 ? 0 : log(scores->sums[row]);
}

/* -log softmax */
static double surprise(const Scores* scores, int64_t row, int64_t label) {
    const void* logits = row_at(scores->call->inputs[LOGITS], row);
    return scores->peaks[row] - read_cell(logits, call_dtype(scores->call), label) +
           log_sum(scores, row);
}

static void score_rows(const void* context, int64_t first, int64_t count) {
    const Scores* scores = context;
    const Dtype dtype = call_dtype(scores->call);
    const double smoothing = scores->self->smoothing;
    for (int64_t row = first; row < first + count; row++) {
        const void* logits = row_at(scores->call->inputs[LOGITS], row);
        const int64_t label = scores->labels[row];
        scores->losses[row] = 0;
        if (label < 0) continue;
        scores->sums[row] = exponentiate_row(
            dtype, logits, cell_at(scores->exponentials, dtype, row * scores->classes),
            scores->classes, 1, &scores->peaks[row]);
        const double own = (1 - smoothing) * class_weight(scores, label);
        if (own != 0) scores->losses[row] = own * surprise(scores, row, label);
        if (smoothing == 0) continue;
        const double gaps = PICK(weighted_gaps, dtype)(logits, scores->weights, scores->peaks[row],
                                                       scores->classes);
        scores->losses[row] +=
            smoothing / scores->classes * (gaps + scores->totals->weight * log_sum(scores, row));
    }
}

static Status forward(const void* function, const Call* call) {
    const Cross_entropy* self = function;
    const Scores scores = lay_out(self, &call->inputs[LOGITS]->shape, call);
    const Dtype dtype = call_dtype(call);
    Totals* totals = scores.totals;
    double counted = 0;
    for (int64_t row = 0; row < scores.rows; row++) {
        const int64_t label = ((const int64_t*) call->inputs[LABELS]->data)[row];
        const bool ignored = label == self->ignore_index;
        REQUIRE(ignored || (label >= 0 && label < scores.classes),
                "label %" PRId64 " is out of range for %" PRId64 " classes", label, scores.classes);
        scores.labels[row] = ignored ? -1 : label;
        if (!ignored) counted += class_weight(&scores, label);
    }
    totals->divisor = self->reduction == SP_REDUCTION_MEAN && counted != 0 ? counted : 1;
    totals->weight = scores.weights ? fold_strip(COMBINE_ADD, dtype, scores.weights, scores.classes)
                                    : scores.classes;
    parallel_ranges(scores.rows, 100 + 2. * scores.classes, score_rows, &scores);
    totals->loss =
        fold_strip(COMBINE_ADD, DTYPE_FLOAT64, scores.losses, scores.rows) / totals->divisor;
    if (self->reduction != SP_REDUCTION_NONE)
        write_real(call->outputs[0]->data, dtype, 0, totals->loss);
    else
        for (int64_t row = 0; row < scores.rows; row++)
            write_real(call->outputs[0]->data, dtype, row, scores.losses[row]);
    return STATUS_OK;
}

/* The gradient of one row's loss. */
static double loss_backward(const Scores* scores, int64_t row) {
    const int64_t cell = scores->self->reduction == SP_REDUCTION_NONE ? row : 0;
    return read_cell(scores->call->backward[0]->data, call_dtype(scores->call), cell) /
           scores->totals->divisor;
}

/* (Σ target)·softmax - target, times the backward */
static void gradient_rows(const void* context, int64_t first, int64_t count) {
    const Scores* scores = context;
    const Call* call = scores->call;
    const Dtype dtype = call_dtype(call);
    const int64_t classes = scores->classes;
    const double smoothing = scores->self->smoothing;
    for (int64_t row = first; row < first + count; row++) {
        const int64_t label = scores->labels[row];
        void* dx = row_at(call->gradients->tensor, row);
        if (label < 0) {
            if (!accumulates(call->gradients)) fill_strip(dtype, dx, 0, classes);
            continue;
        }
        const double g = loss_backward(scores, row);
        const double own = g * (1 - smoothing) * class_weight(scores, label);
        const double spread = g * smoothing / classes;
        const double total = own + spread * scores->totals->weight;
        scale_strip(dtype, dx, cell_at(scores->exponentials, dtype, row * classes),
                    scores->sums[row] == 0 ? 0 : total / scores->sums[row], classes,
                    accumulates(call->gradients));
        add_to_cell(dx, dtype, label, -own);
        if (smoothing == 0) continue;
        if (scores->weights)
            scale_strip(dtype, dx, scores->weights, -spread, classes, true);
        else
            shift_strip(dtype, dx, -spread, classes);
    }
}

static void add_weight_gradient(const Scores* scores, void* sums) {
    const Dtype dtype = call_dtype(scores->call);
    const double smoothing = scores->self->smoothing;
    const double mean = scores->self->reduction == SP_REDUCTION_MEAN ? scores->totals->loss : 0;
    for (int64_t row = 0; row < scores->rows; row++) {
        const int64_t label = scores->labels[row];
        if (label < 0) continue;
        const double g = loss_backward(scores, row);
        add_to_cell(sums, dtype, label,
                    g * ((1 - smoothing) * surprise(scores, row, label) - mean));
        for (int64_t c = 0; smoothing != 0 && c < scores->classes; c++)
            add_to_cell(sums, dtype, c, g * smoothing / scores->classes * surprise(scores, row, c));
    }
}

static Status gradient(const void* function, const Call* call) {
    const Scores scores = lay_out(function, &call->inputs[LOGITS]->shape, call);
    if (gradient_cells(call, LOGITS))
        parallel_ranges(scores.rows, 30 + 0.3 * scores.classes, gradient_rows, &scores);
    void* weight_sums = summable_gradient(call, WEIGHTS);
    if (weight_sums) add_weight_gradient(&scores, weight_sums);
    return STATUS_OK;
}

static const Operation CROSS_ENTROPY = {
    .name = "CrossEntropy",
    .min_inputs = 2,
    .max_inputs = 3,
    .types = TYPES_MIXED,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

Function* sp_create_cross_entropy(int64_t ignore_index, double smoothing, sp_Reduction reduction) {
    if (!(smoothing >= 0 && smoothing <= 1) || (unsigned) reduction > SP_REDUCTION_NONE)
        return REFUSE("CrossEntropy: expected a smoothing from 0 to 1, and an sp_Reduction");
    return CREATE(Cross_entropy, &CROSS_ENTROPY, .ignore_index = ignore_index,
                  .smoothing = smoothing, .reduction = reduction);
}

Function* create_cross_entropy(int64_t ignore_index) {
    return sp_create_cross_entropy(ignore_index, 0, SP_REDUCTION_MEAN);
}
