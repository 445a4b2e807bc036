#include "Functions/Attention.h"

#include "Gemm/Gemm.h"
#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"

enum { QUERY_BLOCK = 48, KEY_BLOCK = 96 /* whole panels */ };

typedef struct {
    Function function;
    Attention_settings settings;
} Attention;

/* One call. */
typedef struct {
    const Attention_settings* settings;
    const Call* call;
    const Tensor* mask;
    double scale, dropout, cycles;
    int64_t depth, breadth; /* a head's columns of q and k, and of v */
    int64_t q_step, v_step; /* all heads' */
    int64_t sequences;
    int64_t *query_starts, *key_starts; /* rows; one more than there are sequences */
    bool packed;
} Attending;

/* One head of one sequence: where its cells start in each tensor. */
typedef struct {
    const Attending* job;
    int64_t queries, keys;
    int64_t q, k, v, y, moments, mask_row, mask_column;
} Head;

static Head find_head(const Attending* job, int64_t task) {
    const int64_t heads = job->settings->heads, sequence = task / heads, head = task % heads;
    const int64_t query = job->query_starts[sequence];
    const int64_t queries = job->query_starts[sequence + 1] - query;
    const int64_t key = job->key_starts[sequence], keys = job->key_starts[sequence + 1] - key;
    return (Head){.job = job,
                  .queries = queries,
                  .keys = keys,
                  .q = query * job->q_step + head * job->depth,
                  .k = key * job->q_step + head * job->depth,
                  .v = key * job->v_step + head * job->breadth,
                  .y = query * job->v_step + head * job->breadth,
                  .moments = query * heads + head * queries,
                  .mask_row = job->packed ? query : 0,
                  .mask_column = job->packed ? key : 0};
}

/* A head's part of a tensor, from one of its rows on. */
static Matrix rows_from(const Tensor* tensor, int64_t start, int64_t row) {
    const int64_t step = row_width(&tensor->shape);
    return row_major(cell_at(tensor->data, tensor->shape.dtype, start + row * step), step);
}

static int64_t mask_offset(const Head* head, int64_t query, int64_t key) {
    const Shape* mask = &head->job->mask->shape;
    return (mask->size[0] == 1 ? 0 : head->mask_row + query) * mask->size[1] + head->mask_column +
           key;
}

/* The width of the next block of keys; causal queries stop at their own last position. */
static int64_t keys_left(const Head* head, Block block) {
    const int64_t end =
        head->job->settings->causal ? lesser(head->keys, block.row + block.rows) : head->keys;
    return lesser(KEY_BLOCK, end - block.column);
}

#define KERNEL_TEXT "Functions/Neural/Attention.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(attend);
KERNEL_TABLE(differentiate);

static Status shape(const void* function, Signature* signature) {
    const Attention_settings* s = &((const Attention*) function)->settings;
    const Shape *q = &signature->inputs[0], *v = &signature->inputs[2];
    const int lengths = signature->input_count - 3 - s->masked, last = q->rank - 1;
    REQUIRE(lengths == 0 || lengths == 2, "expected q, k, v,%s and perhaps two vectors of lengths",
            s->masked ? " a mask" : "");
    TRY(expect_real(signature, 0, "q"));
    REQUIRE(q->rank >= 2 && v->rank == q->rank && (!lengths || q->rank == 2),
            "q, k and v must be matrices, or without lengths batches of them");
    Shape expected = *q;
    const int64_t queries = q->size[last - 1], keys = expected.size[last - 1] = v->size[last - 1];
    TRY(expect_shape(signature, 1, expected, "k"));
    expected.size[last] = signature->outputs->size[last] = row_width(v);
    TRY(expect_shape(signature, 2, expected, "v"));
    REQUIRE(greater(row_width(q), 0) % s->heads == 0 && greater(row_width(v), 0) % s->heads == 0 &&
                row_width(q) != 0,
            "the widths must divide into %" PRId64 " heads", s->heads);
    if (s->masked) {
        const Shape* mask = &signature->inputs[3];
        const bool one_row = mask->rank == 2 && mask->size[0] == 1;
        TRY(expect_shape(signature, 3,
                         (Shape){.dtype = mask->dtype == DTYPE_INT64 ? DTYPE_INT64 : q->dtype,
                                 .rank = 2,
                                 .size = {one_row ? 1 : queries, keys}},
                         "the mask"));
    }
    int64_t sequences = span_cells(q, 0, last - 1);
    if (lengths) TRY(expect_lengths(signature, 3 + s->masked, &sequences));
    if (lengths)
        TRY(expect_shape(signature, 4 + s->masked,
                         (Shape){.dtype = DTYPE_INT64, .rank = 1, .size = {sequences}},
                         "the keys' lengths"));
    signature->scratch = signature->gradient_scratch =
        multiply_sizes(add_sizes(sequences, 1), 2 * sizeof(int64_t));
    signature->saved =
        multiply_sizes(multiply_sizes(row_count(q), s->heads), 2 * cell_size(q->dtype));
    signature->reads = UINT64_MAX;
    signature->reads_outputs = true;
    return STATUS_OK;
}

static Status describe(const Attention* self, const Call* call, Attending* job) {
    const Attention_settings* s = &self->settings;
    const Shape *q = &call->inputs[0]->shape, *v = &call->inputs[2]->shape;
    Tensor* const* lengths = call->inputs + 3 + s->masked;
    const int64_t depth = row_width(q) / s->heads;
    const int64_t queries = q->size[q->rank - 2];
    const int64_t keys = v->size[v->rank - 2];
    const bool packed = call->input_count > 3 + s->masked;
    const int64_t sequences = packed ? lengths[0]->shape.size[0] : span_cells(q, 0, q->rank - 2);
    *job = (Attending){.settings = s,
                       .call = call,
                       .mask = s->masked ? call->inputs[3] : NULL,
                       .scale = isnan(s->scale) ? 1 / sqrt(depth) : s->scale,
                       .dropout = call->training ? s->dropout : 0,
                       .cycles = 0,
                       .depth = depth,
                       .breadth = row_width(v) / s->heads,
                       .q_step = row_width(q),
                       .v_step = row_width(v),
                       .sequences = sequences,
                       .query_starts = call->scratch,
                       .key_starts = (int64_t*) call->scratch + sequences + 1,
                       .packed = packed};
    if (packed) TRY(sequence_offsets(lengths[0], queries, job->query_starts));
    if (packed) TRY(sequence_offsets(lengths[1], keys, job->key_starts));
    for (int64_t i = 0; !packed && i <= sequences; i++) {
        job->query_starts[i] = i * queries;
        job->key_starts[i] = i * keys;
    }
    for (int64_t i = 0; i < sequences; i++)
        job->cycles += (job->query_starts[i + 1] - job->query_starts[i] + 4.) *
                       (job->key_starts[i + 1] - job->key_starts[i] + 8.) *
                       (3 * s->heads + (job->q_step + job->v_step) / 12.);
    return STATUS_OK;
}

static Status forward(const void* function, const Call* call) {
    Attending job;
    TRY(describe(function, call, &job));
    parallel_for(job.sequences * job.settings->heads, job.cycles, PICK(attend, call_dtype(call)),
                 &job);
    return STATUS_OK;
}

static Status gradient(const void* function, const Call* call) {
    Attending job;
    TRY(describe(function, call, &job));
    for (int i = 0; i < call->input_count; i++) summable_gradient(call, i);
    const bool shared = job.mask && call->gradients[3].mode; /* every head adds to the mask's */
    parallel_for(job.sequences * job.settings->heads, shared ? 0 : 2.5 * job.cycles,
                 PICK(differentiate, call_dtype(call)), &job);
    return STATUS_OK;
}

static const Operation ATTENTION = {
    .name = "Attention",
    .min_inputs = 3,
    .max_inputs = 6,
    .types = TYPES_MIXED,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

Function* create_attention(Attention_settings settings) {
    if (settings.heads < 1 || !(settings.dropout >= 0 && settings.dropout <= 1))
        return REFUSE("Attention: expected at least one head, and dropout between 0 and 1");
    return CREATE(Attention, &ATTENTION, .settings = settings);
}
