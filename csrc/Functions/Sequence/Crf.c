/* The loss and the marginals of a CRF. */
#include "Functions/Crf.h"

#include "Functions/Creation.h"
#include "Functions/Traversal.h"
#include "Lattice.h"

enum { LABELS = CRF_INPUTS };

static const uint64_t TABLES = 1 << TRANSITIONS | 1 << START | 1 << END;

/* The gradients that are wanted, ready to be added to. */
typedef struct {
    void *scores, *transitions, *start, *end;
} Sums;

static Sums open_sums(const Call* call) {
    return (Sums){.scores = summable_gradient(call, SCORES),
                  .transitions = summable_gradient(call, TRANSITIONS),
                  .start = summable_gradient(call, START),
                  .end = summable_gradient(call, END)};
}

/* Adds a table (tokens, labels) to the scores' gradient. `start` and `end` are more scores for the
 * first and last tokens, so theirs follow. */
static void add_rows(const Field* field, const Sums* sums, const void* table, double scale) {
    const Dtype dtype = field->dtype;
    const int64_t labels = field->labels;
    if (sums->scores) scale_strip(dtype, sums->scores, table, scale, field->tokens * labels, true);
    for (int64_t sequence = 0; sequence < field->sequences; sequence++) {
        const int64_t first = field->offsets[sequence];
        const int64_t last = field->offsets[sequence + 1] - 1;
        if (last < first) continue;
        if (sums->start)
            scale_strip(dtype, sums->start, cell_at(table, dtype, first * labels), scale, labels,
                        true);
        if (sums->end)
            scale_strip(dtype, sums->end, cell_at(table, dtype, last * labels), scale, labels,
                        true);
    }
}

/* The loss is the log of the total of all paths, less that of those that agree with the labels. */
typedef struct {
    Function function;
    int64_t ignore_index;
} Crf_loss;

typedef struct {
    Field field;
    int64_t* labels; /* a checked copy, with -1 for the unknown */
    bool* partial;   /* whether any is unknown; otherwise one path agrees, and needs no lattice */
    Lattice all, agreeing;
    int64_t bytes;
} Likelihood;

static void lay_out(Likelihood* saved, const Shape* scores, int64_t sequences, const Call* call) {
    Carver carver = {.block = call ? call->saved : NULL};
    saved->field = carve_field(&carver, scores, sequences, call);
    saved->labels = carve(&carver, scores->size[0], sizeof(int64_t));
    saved->partial = carve(&carver, 1, sizeof(bool));
    saved->all = carve_lattice(&carver, &saved->field, NULL);
    saved->agreeing = carve_lattice(&carver, &saved->field, saved->labels);
    saved->bytes = carver.used;
}

static Status loss_shape(UNUSED const void* function, Signature* signature) {
    const Shape* scores = &signature->inputs[SCORES];
    TRY(expect_crf(signature));
    const Shape labels = {.dtype = DTYPE_INT64, .rank = 1, .size = {scores->size[0]}};
    TRY(expect_shape(signature, LABELS, labels, "the labels"));
    Likelihood saved;
    lay_out(&saved, scores, signature->inputs[LENGTHS].size[0], NULL);
    signature->outputs->rank = 0;
    signature->reads = TABLES;
    signature->saved = saved.bytes;
    signature->gradient_scratch =
        add_sizes(align_bytes(shape_bytes(scores)), pair_scratch(&saved.field));
    return STATUS_OK;
}

static double path_score(const Field* field, const int64_t* labels, int64_t sequence) {
    const int64_t first = field->offsets[sequence];
    const int64_t last = field->offsets[sequence + 1] - 1;
    if (last < first) return 0;
    double total = read_cell(field->start, field->dtype, labels[first]) +
                   read_cell(field->end, field->dtype, labels[last]);
    for (int64_t token = first; token <= last; token++)
        total += read_cell(field->scores, field->dtype, token * field->labels + labels[token]);
    for (int64_t token = first; token < last; token++)
        total += read_cell(field->transitions, field->dtype,
                           labels[token] * field->labels + labels[token + 1]);
    return total;
}

/* The gradient of that. */
static void add_path(const Field* field, const Sums* sums, const int64_t* labels, int64_t sequence,
                     double scale) {
    const int64_t first = field->offsets[sequence];
    const int64_t last = field->offsets[sequence + 1] - 1;
    if (last < first) return;
    if (sums->start) add_to_cell(sums->start, field->dtype, labels[first], scale);
    if (sums->end) add_to_cell(sums->end, field->dtype, labels[last], scale);
    for (int64_t token = first; sums->scores && token <= last; token++)
        add_to_cell(sums->scores, field->dtype, token * field->labels + labels[token], scale);
    for (int64_t token = first; sums->transitions && token < last; token++)
        add_to_cell(sums->transitions, field->dtype,
                    labels[token] * field->labels + labels[token + 1], scale);
}

static Status loss_forward(const void* function, const Call* call) {
    Likelihood saved;
    lay_out(&saved, &call->inputs[SCORES]->shape, call->inputs[LENGTHS]->shape.size[0], call);
    const Field* field = &saved.field;
    TRY(prepare_field(field, call->inputs[LENGTHS]));
    *saved.partial = false;
    for (int64_t token = 0; token < field->tokens; token++) {
        const int64_t label = ((const int64_t*) call->inputs[LABELS]->data)[token];
        const bool unknown = label == ((const Crf_loss*) function)->ignore_index;
        REQUIRE(unknown || (label >= 0 && label < field->labels),
                "label %" PRId64 " is out of range for %" PRId64 " labels", label, field->labels);
        saved.labels[token] = unknown ? -1 : label;
        *saved.partial |= unknown;
    }
    fill_lattice(&saved.all);
    if (*saved.partial) fill_lattice(&saved.agreeing);
    double total = 0;
    for (int64_t sequence = 0; sequence < field->sequences; sequence++) {
        const double agreeing = *saved.partial ? saved.agreeing.log_totals[sequence]
                                               : path_score(field, saved.labels, sequence);
        total += agreeing == -INFINITY ? INFINITY : saved.all.log_totals[sequence] - agreeing;
    }
    write_real(call->outputs[0]->data, field->dtype, 0, total / greater(field->tokens, 1));
    return STATUS_OK;
}

/* The gradient of a lattice's log total is the expected count of each cell. */
static void add_counts(const Lattice* lattice, const Sums* sums, double scale, const Call* call) {
    void* marginals = call->scratch;
    void* rest = (char*) marginals + align_bytes(shape_bytes(&call->inputs[SCORES]->shape));
    find_marginals(lattice, marginals);
    add_rows(lattice->field, sums, marginals, scale);
    if (sums->transitions) add_pairs(lattice, NULL, marginals, scale, sums->transitions, rest);
}

static Status loss_gradient(UNUSED const void* function, const Call* call) {
    Likelihood saved;
    lay_out(&saved, &call->inputs[SCORES]->shape, call->inputs[LENGTHS]->shape.size[0], call);
    const Field* field = &saved.field;
    const Sums sums = open_sums(call);
    const double scale =
        read_cell(call->backward[0]->data, field->dtype, 0) / greater(field->tokens, 1);
    add_counts(&saved.all, &sums, scale, call);
    if (*saved.partial)
        add_counts(&saved.agreeing, &sums, -scale, call);
    else
        for (int64_t sequence = 0; sequence < field->sequences; sequence++)
            add_path(field, &sums, saved.labels, sequence, -scale);
    return STATUS_OK;
}

static const Operation LOSS = {
    .name = "CrfLoss",
    .min_inputs = CRF_INPUTS + 1,
    .max_inputs = CRF_INPUTS + 1,
    .types = TYPES_MIXED,
    .shape = loss_shape,
    .forward = loss_forward,
    .gradient = loss_gradient,
};

Function* sp_create_crf_loss(int64_t ignore_index) {
    return CREATE(Crf_loss, &LOSS, .ignore_index = ignore_index);
}

static Status marginals_shape(UNUSED const void* function, Signature* signature) {
    const Shape* scores = &signature->inputs[SCORES];
    TRY(expect_crf(signature));
    Carver saved = {0};
    const Field field = carve_field(&saved, scores, signature->inputs[LENGTHS].size[0], NULL);
    carve_lattice(&saved, &field, NULL);
    signature->reads = TABLES;
    signature->reads_outputs = true;
    signature->saved = saved.used;
    signature->gradient_scratch =
        add_sizes(multiply_sizes(3, align_bytes(shape_bytes(scores))), pair_scratch(&field));
    return STATUS_OK;
}

static Lattice saved_lattice(const Call* call, Field* field) {
    Carver saved = {.block = call->saved};
    *field = carve_field(&saved, &call->inputs[SCORES]->shape, call->inputs[LENGTHS]->shape.size[0],
                         call);
    return carve_lattice(&saved, field, NULL);
}

static Status marginals_forward(UNUSED const void* function, const Call* call) {
    Field field;
    const Lattice lattice = saved_lattice(call, &field);
    TRY(prepare_field(&field, call->inputs[LENGTHS]));
    fill_lattice(&lattice);
    find_marginals(&lattice, call->outputs[0]->data);
    return STATUS_OK;
}

static Status marginals_gradient(UNUSED const void* function, const Call* call) {
    Field field;
    const Lattice lattice = saved_lattice(call, &field);
    const Sums sums = open_sums(call);
    const void* marginals = call->outputs[0]->data;
    const int64_t bytes = shape_bytes(&call->outputs[0]->shape);
    Carver scratch = {.block = call->scratch};
    void* covariances = carve(&scratch, bytes, 1);
    void* past = carve(&scratch, bytes, 1);
    void* future = carve(&scratch, bytes, 1);
    void* rest = carve(&scratch, pair_scratch(&field), 1);
    find_covariances(&lattice, marginals, call->backward[0]->data, covariances, past, future);
    add_rows(&field, &sums, covariances, 1);
    if (!sums.transitions) return STATUS_OK;
    add_pairs(&lattice, past, marginals, 1, sums.transitions, rest);
    add_pairs(&lattice, NULL, future, 1, sums.transitions, rest);
    return STATUS_OK;
}

static const Operation MARGINALS = {
    .name = "CrfMarginals",
    .min_inputs = CRF_INPUTS,
    .max_inputs = CRF_INPUTS,
    .types = TYPES_MIXED,
    .shape = marginals_shape,
    .forward = marginals_forward,
    .gradient = marginals_gradient,
};

Function* sp_create_crf_marginals(void) {
    return create_plain(&MARGINALS);
}
