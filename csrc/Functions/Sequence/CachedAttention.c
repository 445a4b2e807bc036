#include "Functions/CachedAttention.h"

#include "Kernels/Vector.h"
#include "Runtime/Cache.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"

/* A tile of rows stays in registers, and a block of them shares each page while that is in L1. */
enum { TILE_ROWS = 6, BLOCK_ROWS = 8 * TILE_ROWS };

typedef struct {
    Function function;
    int64_t heads, kv_heads;
    bool causal;
} Cached_attention;

/* One call. A stream is one head of k and v in one sequence, and its rows are the queries that
 * attend to it: token by token, each head of its group.
 *
 * A page holds, for each stream, the keys as (depth, PAGE_TOKENS) and then the values as
 * (PAGE_TOKENS, breadth). So both products run along rows, and nothing is ever packed. */
typedef struct {
    const Cached_attention* self;
    const Call* call;
    void* const* pages;
    int64_t first, tokens;  /* the piece */
    int64_t depth, breadth; /* a head's columns of q and k, and of v */
    int64_t group, blocks;  /* heads, and blocks of rows, in a stream */
} Attending;

/* Where a stream's keys start in a page, in cells. */
static int64_t stream_offset(const Attending* job, int64_t stream) {
    return stream * PAGE_TOKENS * (job->depth + job->breadth);
}

/* Counts heads from the start of k or v, up to that of one token of a stream. */
static int64_t kv_head_at(const Attending* job, int64_t stream, int64_t token) {
    const int64_t heads = job->self->kv_heads;
    return (stream / heads * job->tokens + token) * heads + stream % heads;
}

#define KERNEL_TEXT "Functions/Sequence/CachedAttention.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(attend);

static Status shape(const void* function, Signature* signature) {
    const Cached_attention* self = function;
    const int64_t q_width = row_width(&signature->inputs[0]);
    const int64_t v_width = row_width(&signature->inputs[2]);
    Shape expected = signature->inputs[0];
    const int last = expected.rank - 1;
    REQUIRE(expected.rank >= 2, "q, k and v must be matrices, or batches of them");
    REQUIRE(q_width > 0 && q_width % self->heads == 0 && v_width > 0 &&
                v_width % self->kv_heads == 0,
            "the widths must be known, and divide into %" PRId64 " and %" PRId64 " heads",
            self->heads, self->kv_heads);
    expected.size[last] = q_width / self->heads * self->kv_heads;
    TRY(expect_shape(signature, 1, expected, "k"));
    expected.size[last] = v_width;
    TRY(expect_shape(signature, 2, expected, "v"));
    signature->outputs->size[last] = multiply_sizes(v_width / self->kv_heads, self->heads);
    return STATUS_OK;
}

/* Copies a stream's part of the piece into the pages. */
static void append(const void* context, int64_t stream) {
    const Attending* job = context;
    const Dtype dtype = call_dtype(job->call);
    const Tensor* k = job->call->inputs[1];
    const Tensor* v = job->call->inputs[2];
    for (int64_t token = 0, count; token < job->tokens; token += count) {
        const int64_t position = job->first + token;
        const int64_t place = position % PAGE_TOKENS;
        void* keys = cell_at(job->pages[position / PAGE_TOKENS], dtype, stream_offset(job, stream));
        void* values = cell_at(keys, dtype, PAGE_TOKENS * job->depth);
        count = lesser(PAGE_TOKENS - place, job->tokens - token);
        transpose_block(dtype, cell_at(keys, dtype, place), PAGE_TOKENS,
                        cells_from(k, kv_head_at(job, stream, token) * job->depth),
                        row_width(&k->shape), count, job->depth, false);
        for (int64_t i = 0; i < count; i++)
            memcpy(cell_at(values, dtype, (place + i) * job->breadth),
                   cells_from(v, kv_head_at(job, stream, token + i) * job->breadth),
                   job->breadth * cell_size(dtype));
    }
}

static Status forward(const void* function, const Call* call) {
    const Cached_attention* self = function;
    const Shape* q = &call->inputs[0]->shape;
    const int64_t streams = span_cells(q, 0, q->rank - 2) * self->kv_heads;
    Attending job = {.self = self,
                     .call = call,
                     .tokens = q->size[q->rank - 2],
                     .depth = row_width(q) / self->heads,
                     .breadth = row_width(&call->inputs[2]->shape) / self->kv_heads,
                     .group = self->heads / self->kv_heads};
    job.blocks = divide_up(job.tokens * job.group, BLOCK_ROWS);
    const Shape page = {
        .dtype = q->dtype, .rank = 3, .size = {streams, PAGE_TOKENS, job.depth + job.breadth}};
    TRY(place_piece(job.tokens, &job.first));
    TRY(next_cache(&page, &job.pages));

    const double cells = (double) streams * (job.depth + job.breadth);
    const double reads = (job.tokens * job.group / 16. + job.blocks / 4.) * cells;
    parallel_for(streams, cells * job.tokens, append, &job);
    parallel_for(streams * job.blocks, reads * (job.first + job.tokens), PICK(attend, q->dtype),
                 &job);
    return STATUS_OK;
}

static Status refuse_gradient(UNUSED const void* function, UNUSED const Call* call) {
    return report_error(STATUS_BAD_VALUE, "it has no gradient; train without the cache");
}

static const Operation CACHED_ATTENTION = {
    .name = "CachedAttention",
    .min_inputs = 3,
    .max_inputs = 3,
    .shape = shape,
    .forward = forward,
    .gradient = refuse_gradient,
    .derivative_shape = no_derivative,
};

Function* sp_create_cached_attention(int64_t heads, int64_t kv_heads, bool causal) {
    if (heads < 1 || kv_heads < 1 || heads % kv_heads)
        return REFUSE("CachedAttention: expected heads that are a positive multiple of kv_heads");
    return CREATE(Cached_attention, &CACHED_ATTENTION, .heads = heads, .kv_heads = kv_heads,
                  .causal = causal);
}

static Status positions_shape(UNUSED const void* function, Signature* signature) {
    REQUIRE(signature->inputs->rank > 0, "expected an axis of tokens");
    *signature->outputs =
        (Shape){.dtype = DTYPE_INT64, .rank = 1, .size = {signature->inputs->size[0]}};
    signature->no_gradient = true;
    return STATUS_OK;
}

static Status positions_forward(UNUSED const void* function, const Call* call) {
    int64_t* positions = call->outputs[0]->data;
    const int64_t tokens = call->outputs[0]->shape.size[0];
    int64_t first;
    TRY(place_piece(tokens, &first));
    for (int64_t token = 0; token < tokens; token++) positions[token] = first + token;
    return STATUS_OK;
}

static const Operation CACHED_POSITIONS = {
    .name = "CachedPositions",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_MIXED,
    .shape = positions_shape,
    .forward = positions_forward,
    .derivative_shape = no_derivative,
};

Function* sp_create_cached_positions(void) {
    return create_plain(&CACHED_POSITIONS);
}
