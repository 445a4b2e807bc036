/* Connectionist temporal classification, in float64 logarithms.
 *
 * A target of n labels has 2n + 1 states: its labels, with blanks between and round them. From
 * frame to frame a path stays, steps to the next state, or skips a blank between two different
 * labels.
 *
 * A table of every frame's alphas has a size that the shapes do not give. So the frames are cut
 * into spans: forward saves the alphas that enter each, and the gradient fills one span at a time.
 */
#include "Functions/Losses.h"

#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"

#define KERNEL_TEXT "Functions/Sequence/Ctc.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(merge_states);

enum { LOG_PROBS, TARGETS, LENGTHS, TARGET_LENGTHS };
enum { MARGIN = 2 }; /* cells of -inf at each end of a row of states */
enum { GATES, EMISSIONS, EVEN, ODD, BETA, LATER, WORK_ROWS };

typedef struct {
    Function function;
    int64_t blank;
    sp_Reduction reduction;
    bool zero_infinity;
} Ctc;

typedef struct {
    const Ctc* self;
    const Call* call;
    int64_t sequences, bytes;
    int64_t span, span_bytes; /* the frames in a span, which is also the most spans in a sequence */
    int64_t *frames, *starts; /* where each sequence's frames and its target start */
    int64_t* targets;         /* a checked copy */
    double* log_totals;
    double* work;    /* WORK_ROWS rows of states for each sequence */
    double* entries; /* `span` rows of states for each sequence */
} Batch;

static Batch lay_out(const void* function, int64_t frames, int64_t targets, int64_t sequences,
                     const Call* call) {
    Batch batch = {.self = function, .call = call, .sequences = sequences};
    const int64_t states =
        add_sizes(multiply_sizes(targets, 2), multiply_sizes(sequences, 1 + 2 * MARGIN));
    batch.span = sqrt(greater(frames, 0)) + 1;
    batch.span_bytes = multiply_sizes(states, batch.span * sizeof(double));
    Carver saved = {.block = call ? call->saved : NULL};
    batch.frames = carve(&saved, add_sizes(sequences, 1), sizeof(int64_t));
    batch.starts = carve(&saved, add_sizes(sequences, 1), sizeof(int64_t));
    batch.targets = carve(&saved, targets, sizeof(int64_t));
    batch.log_totals = carve(&saved, sequences, sizeof(double));
    batch.work = carve(&saved, states, WORK_ROWS * sizeof(double));
    batch.entries = carve(&saved, batch.span_bytes, 1);
    batch.bytes = saved.used;
    return batch;
}

static Batch batch_of(const void* function, const Call* call) {
    return lay_out(function, call->inputs[LOG_PROBS]->shape.size[0],
                   call->inputs[TARGETS]->shape.size[0], call->inputs[LENGTHS]->shape.size[0],
                   call);
}

static Status shape(const void* function, Signature* signature) {
    const Ctc* self = function;
    const Shape* inputs = signature->inputs;
    int64_t sequences;
    TRY(expect_real(signature, LOG_PROBS, "the log-probabilities"));
    REQUIRE(inputs[LOG_PROBS].rank == 2, "the log-probabilities must be (frames, classes)");
    REQUIRE(inputs[LOG_PROBS].size[1] < 0 || self->blank < inputs[LOG_PROBS].size[1],
            "the blank, %" PRId64 ", must be one of the classes", self->blank);
    TRY(expect_type(signature, TARGETS, DTYPE_INT64, "the targets"));
    REQUIRE(inputs[TARGETS].rank == 1, "the targets must be packed into a vector");
    TRY(expect_lengths(signature, LENGTHS, &sequences));
    TRY(expect_shape(signature, TARGET_LENGTHS, inputs[LENGTHS], "the targets' lengths"));
    signature->outputs->rank = self->reduction == SP_REDUCTION_NONE;
    signature->outputs->size[0] = sequences;
    signature->reads = input_bit(LOG_PROBS);
    const Batch batch =
        lay_out(self, inputs[LOG_PROBS].size[0], inputs[TARGETS].size[0], sequences, NULL);
    signature->saved = batch.bytes;
    signature->gradient_scratch = batch.span_bytes;
    return STATUS_OK;
}

/* One sequence of a batch. */
typedef struct {
    const Batch* batch;
    int64_t first, frames, states;
    int64_t place; /* of its rows, in the batch's entries and in the gradient's table */
    const int64_t* target;
    double* rows[WORK_ROWS];
} Trellis;

static int64_t target_length(const Batch* batch, int64_t sequence) {
    return batch->starts[sequence + 1] - batch->starts[sequence];
}

static Trellis open_trellis(const Batch* batch, int64_t sequence) {
    Trellis trellis = {.batch = batch,
                       .first = batch->frames[sequence],
                       .frames = batch->frames[sequence + 1] - batch->frames[sequence],
                       .states = 2 * target_length(batch, sequence) + 1,
                       .target = batch->targets + batch->starts[sequence]};
    const int64_t room = trellis.states + 2 * MARGIN;
    const int64_t earlier_states = 2 * batch->starts[sequence] + (1 + 2 * MARGIN) * sequence;
    double* work = batch->work + WORK_ROWS * earlier_states;
    trellis.place = batch->span * earlier_states;
    fill_strip(DTYPE_FLOAT64, work, -INFINITY, WORK_ROWS * room);
    for (int row = 0; row < WORK_ROWS; row++) trellis.rows[row] = work + row * room + MARGIN;
    for (int64_t state = 3; state < trellis.states; state += 2)
        if (trellis.target[state / 2] != trellis.target[state / 2 - 1])
            trellis.rows[GATES][state] = 0;
    return trellis;
}

/* The cell of the log-probabilities that a state emits at a frame. */
static int64_t emitted_cell(const Trellis* trellis, int64_t frame, int64_t state) {
    const int64_t classes = trellis->batch->call->inputs[LOG_PROBS]->shape.size[1];
    const int64_t label = state % 2 ? trellis->target[state / 2] : trellis->batch->self->blank;
    return (trellis->first + frame) * classes + label;
}

static const double* gather_emissions(const Trellis* trellis, int64_t frame) {
    const Tensor* x = trellis->batch->call->inputs[LOG_PROBS];
    for (int64_t state = 0; state < trellis->states; state++)
        trellis->rows[EMISSIONS][state] =
            read_cell(x->data, x->shape.dtype, emitted_cell(trellis, frame, state));
    return trellis->rows[EMISSIONS];
}

/* The saved alphas of the frame before a span's first. */
static double* entry_of(const Trellis* trellis, int64_t frame) {
    const Batch* batch = trellis->batch;
    return batch->entries + trellis->place + frame / batch->span * trellis->states;
}

/* The alphas of the frame before `frame`. */
static double* alphas_before(const Trellis* trellis, int64_t frame) {
    return trellis->rows[EVEN + frame % 2];
}

static const double* advance(const Trellis* trellis, int64_t frame) {
    const double* alpha = alphas_before(trellis, frame);
    double* next = alphas_before(trellis, frame + 1);
    PICK(merge_states, DTYPE_FLOAT64)(alpha, alpha - 1, alpha - 2, trellis->rows[GATES],
                                      gather_emissions(trellis, frame), next, trellis->states);
    return next;
}

/* The log of the total of all paths. */
static double sum_paths(const Trellis* trellis) {
    const int64_t states = trellis->states;
    alphas_before(trellis, 0)[0] = 0;
    for (int64_t frame = 0; frame < trellis->frames; frame++) {
        if (frame % trellis->batch->span == 0)
            memcpy(entry_of(trellis, frame), alphas_before(trellis, frame),
                   states * sizeof(double));
        advance(trellis, frame);
    }
    const double* alpha = alphas_before(trellis, trellis->frames);
    double peak;
    const double sum = exponentiate_row(DTYPE_FLOAT64, alpha + states - 2, NULL, 2, 1, &peak);
    return peak + log(sum);
}

static void score_sequences(const void* context, int64_t first, int64_t count) {
    const Batch* batch = context;
    for (int64_t sequence = first; sequence < first + count; sequence++) {
        const Trellis trellis = open_trellis(batch, sequence);
        batch->log_totals[sequence] = sum_paths(&trellis);
    }
}

/* What a sequence's loss counts for in the result. */
static double sequence_weight(const Batch* batch, int64_t sequence) {
    if (batch->self->reduction != SP_REDUCTION_MEAN) return 1;
    return 1. / greater(target_length(batch, sequence), 1) / batch->sequences;
}

static void each_sequence(const Batch* batch, Range_task task) {
    const double sequences = greater(batch->sequences, 1);
    const double frames = batch->frames[batch->sequences] / sequences;
    const double states = 2 * batch->starts[batch->sequences] / sequences + 1;
    parallel_ranges(batch->sequences, frames * (100 + 15 * states), task, batch);
}

static Status forward(const void* function, const Call* call) {
    const Ctc* self = function;
    const Batch batch = batch_of(self, call);
    const Shape* x = &call->inputs[LOG_PROBS]->shape;
    const int64_t targets = call->inputs[TARGETS]->shape.size[0];
    TRY(sequence_offsets(call->inputs[LENGTHS], x->size[0], batch.frames));
    if (sequence_offsets(call->inputs[TARGET_LENGTHS], targets, batch.starts))
        return report_error(last_status(), "the targets: %s", last_error());
    for (int64_t i = 0; i < targets; i++) {
        const int64_t label = ((const int64_t*) call->inputs[TARGETS]->data)[i];
        REQUIRE(label >= 0 && label < x->size[1] && label != self->blank,
                "expected targets from 0 to %" PRId64 " that are not the blank, %" PRId64
                ", got %" PRId64,
                x->size[1] - 1, self->blank, label);
        batch.targets[i] = label;
    }
    each_sequence(&batch, score_sequences);
    double total = 0;
    for (int64_t sequence = 0; sequence < batch.sequences; sequence++) {
        const double log_total = batch.log_totals[sequence];
        const double loss = self->zero_infinity && log_total == -INFINITY ? 0 : -log_total;
        total += loss * sequence_weight(&batch, sequence);
        if (self->reduction == SP_REDUCTION_NONE)
            write_real(call->outputs[0]->data, x->dtype, sequence, loss);
    }
    if (self->reduction != SP_REDUCTION_NONE)
        write_real(call->outputs[0]->data, x->dtype, 0, total);
    return STATUS_OK;
}

/* Writes the alphas of the span that has `last`, up to that frame. */
static void fill_span(const Trellis* trellis, int64_t last, double* table) {
    const int64_t first = last - last % trellis->batch->span;
    const size_t bytes = trellis->states * sizeof(double);
    memcpy(alphas_before(trellis, first), entry_of(trellis, first), bytes);
    for (int64_t frame = first; frame <= last; frame++)
        memcpy(table + (frame - first) * trellis->states, advance(trellis, frame), bytes);
}

/* A cell's slope is minus the probability that a path emits it: exp(alpha + beta - log total). */
static void differentiate(const Batch* batch, int64_t sequence) {
    const Call* call = batch->call;
    const Dtype dtype = call_dtype(call);
    const Trellis trellis = open_trellis(batch, sequence);
    const int64_t states = trellis.states;
    const int64_t cell = batch->self->reduction == SP_REDUCTION_NONE ? sequence : 0;
    const double scale =
        -read_cell(call->backward[0]->data, dtype, cell) * sequence_weight(batch, sequence);
    double* table = (double*) call->scratch + trellis.place;
    double* beta = trellis.rows[BETA];
    double* later = trellis.rows[LATER]; /* the next frame's beta and emissions */
    later[states - 1] = -batch->log_totals[sequence];
    for (int64_t frame = trellis.frames - 1; frame >= 0; frame--) {
        if (frame + 1 == trellis.frames || (frame + 1) % batch->span == 0)
            fill_span(&trellis, frame, table);
        double* shares = table + frame % batch->span * states;
        PICK(merge_states, DTYPE_FLOAT64)(later, later + 1, later + 2, trellis.rows[GATES] + 2,
                                          NULL, beta, states);
        combine_strips(COMBINE_ADD, DTYPE_FLOAT64, beta, gather_emissions(&trellis, frame), later,
                       states);
        scale_strip(DTYPE_FLOAT64, beta, beta, -1, states, false);
        exp_strip(DTYPE_FLOAT64, shares, beta, shares, states);
        for (int64_t state = 0; state < states; state++)
            add_to_cell(call->gradients->tensor->data, dtype, emitted_cell(&trellis, frame, state),
                        scale * shares[state]);
    }
}

static void differentiate_sequences(const void* context, int64_t first, int64_t count) {
    const Batch* batch = context;
    for (int64_t sequence = first; sequence < first + count; sequence++)
        if (batch->log_totals[sequence] != -INFINITY) differentiate(batch, sequence);
}

static Status gradient(const void* function, const Call* call) {
    const Batch batch = batch_of(function, call);
    summable_gradient(call, LOG_PROBS);
    each_sequence(&batch, differentiate_sequences);
    return STATUS_OK;
}

static const Operation CTC_LOSS = {
    .name = "CtcLoss",
    .min_inputs = 4,
    .max_inputs = 4,
    .types = TYPES_MIXED,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

Function* sp_create_ctc_loss(int64_t blank, sp_Reduction reduction, bool zero_infinity) {
    if (blank < 0 || (unsigned) reduction > SP_REDUCTION_NONE)
        return REFUSE("CtcLoss: expected a blank of at least 0, and an sp_Reduction");
    return CREATE(Ctc, &CTC_LOSS, .blank = blank, .reduction = reduction,
                  .zero_infinity = zero_infinity);
}
