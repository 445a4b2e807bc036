#include "Functions/Attention.h"

#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"
#include "Kernels/Vector.h"
#include "Lines.h"

#include <stdatomic.h>

enum {
    KEY_BLOCK = 64,
    LINE_BYTES = QUERY_VECTORS * ALIGNMENT /* room for one cell of each query of a block */
};

/* A window that no sequence fills, and that a position can be added to. */
#define NO_WINDOW (INT64_MAX / 2)

typedef struct {
    Function function;
    Attention_settings settings;
    int64_t kv_heads, window;
    bool relative, reduced;
} Attention;

/* One call. */
typedef struct {
    const Attention* self;
    const Call* call;
    const Tensor *mask, *table;
    double scale, dropout, cycles;
    int64_t group;          /* heads that share their keys and values */
    int64_t depth, breadth; /* a head's columns of q and k, and of v */
    int64_t behind, ahead;  /* how far a query sees */
    int64_t sequences;
    int64_t *query_starts, *key_starts; /* rows; one more than there are sequences */
    bool packed, rounded;
    /* Each worker has its own part of the scratch, and takes the next group that is left. */
    char* room;
    int64_t room_bytes;
    _Atomic int64_t* next;
} Attending;

/* One head of one sequence. */
typedef struct {
    const Attending* job;
    int64_t number;
    int64_t first_query, queries, first_key, keys;
    void* room;
} Head;

/* Some of its queries by some of its keys. */
typedef struct {
    int64_t query, key;
    int queries, keys, vectors;
} Patch;

static int table_input(const Attention* self) {
    return 3 + self->settings.masked;
}

static int lengths_input(const Attention* self) {
    return table_input(self) + self->relative;
}

/* A head's columns of a tensor of queries, from one of its sequence's rows on. */
static Matrix query_rows(const Head* head, const Tensor* tensor, int64_t row) {
    const int64_t step = row_width(&tensor->shape);
    const int64_t column = head->number * (step / head->job->self->settings.heads);
    return row_major(cells_from(tensor, (head->first_query + row) * step + column), step);
}

static Matrix key_rows(const Head* head, const Tensor* tensor, int64_t row) {
    const int64_t step = row_width(&tensor->shape);
    const int64_t column = head->number / head->job->group * (step / head->job->self->kv_heads);
    return row_major(cells_from(tensor, (head->first_key + row) * step + column), step);
}

/* Where a head's queries keep their peaks. Their shares follow. */
static int64_t moments_offset(const Head* head) {
    return 2 * (head->first_query * head->job->self->settings.heads + head->number * head->queries);
}

static int64_t mask_offset(const Head* head, int64_t query, int64_t key) {
    const Attending* job = head->job;
    const Shape* mask = &job->mask->shape;
    const int64_t row = mask->size[0] == 1 ? 0 : (job->packed ? head->first_query : 0) + query;
    return row * mask->size[1] + (job->packed ? head->first_key : 0) + key;
}

static int64_t table_offset(const Head* head, int64_t distance) {
    const int64_t width = head->job->table->shape.size[1], reach = width / 2;
    return head->number * width + reach + greater(lesser(distance, reach), -reach);
}

/* A block of queries goes from the first key that its first sees, to the last that its last sees.
 */
static int64_t opening_key(const Head* head, int64_t query) {
    return greater(query - head->job->behind, 0);
}

static bool is_opening(const Head* head, Patch patch) {
    return patch.key == opening_key(head, patch.query);
}

/* The count of the next keys. */
static int keys_left(const Head* head, Patch patch) {
    const int64_t end = lesser(head->keys, patch.query + patch.queries + head->job->ahead);
    return greater(lesser(KEY_BLOCK, end - patch.key), 0);
}

static bool hides_keys(const Attending* job) {
    return job->mask || job->ahead < NO_WINDOW;
}

#define KERNEL_TEXT "Functions/Neural/AttentionScores.inc"
#include "Kernels/Stamp.inc"
#define KERNEL_TEXT "Functions/Neural/Attention.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(attend);
KERNEL_TABLE(differentiate);

/* A width for `heads`, scaled to `wanted` heads. */
static int64_t rescale(int64_t width, int64_t heads, int64_t wanted) {
    return heads == wanted ? width : multiply_sizes(width < 0 ? width : width / heads, wanted);
}

static int64_t worker_bytes(int64_t depth, int64_t breadth) {
    return multiply_sizes(add_sizes(multiply_sizes(depth, 2), breadth), LINE_BYTES);
}

static Status check_additions(const Attention* self, Signature* signature, int64_t queries,
                              int64_t keys) {
    const Dtype dtype = signature->inputs->dtype;
    if (self->settings.masked) {
        const Shape* mask = &signature->inputs[3];
        const bool one_row = mask->rank == 2 && mask->size[0] == 1;
        const Shape expected = {.dtype = mask->dtype == DTYPE_INT64 ? DTYPE_INT64 : dtype,
                                .rank = 2,
                                .size = {one_row ? 1 : queries, keys}};
        TRY(expect_shape(signature, 3, expected, "the mask"));
    }
    if (!self->relative) return STATUS_OK;
    const int64_t width = row_width(&signature->inputs[table_input(self)]);
    REQUIRE(width < 0 || width % 2, "the table needs an odd count of columns");
    const Shape expected = {.dtype = dtype, .rank = 2, .size = {self->settings.heads, width}};
    return expect_shape(signature, table_input(self), expected, "the table");
}

static Status shape(const void* function, Signature* signature) {
    const Attention* self = function;
    const Shape *q = &signature->inputs[0], *v = &signature->inputs[2];
    const int64_t heads = self->settings.heads;
    const int lengths = signature->input_count - lengths_input(self), last = q->rank - 1;
    REQUIRE(lengths == 0 || lengths == 2,
            "expected q, k, v,%s%s and perhaps two vectors of lengths",
            self->settings.masked ? " a mask" : "", self->relative ? " a table" : "");
    TRY(expect_real(signature, 0, "q"));
    REQUIRE(q->rank >= 2 && v->rank == q->rank && (!lengths || q->rank == 2),
            "q, k and v must be matrices, or without lengths batches of them");
    REQUIRE(greater(row_width(q), 0) % heads == 0 &&
                greater(row_width(v), 0) % self->kv_heads == 0 && row_width(q) != 0,
            "the widths must divide into %" PRId64 " heads", heads);
    Shape expected = *q;
    expected.size[last - 1] = v->size[last - 1];
    expected.size[last] = rescale(row_width(q), heads, self->kv_heads);
    TRY(expect_shape(signature, 1, expected, "k"));
    expected.size[last] = row_width(v);
    TRY(expect_shape(signature, 2, expected, "v"));
    signature->outputs->size[last] = rescale(row_width(v), self->kv_heads, heads);
    TRY(check_additions(self, signature, q->size[last - 1], v->size[last - 1]));

    int64_t sequences = span_cells(q, 0, last - 1);
    if (lengths) {
        TRY(expect_lengths(signature, lengths_input(self), &sequences));
        const Shape vector = {.dtype = DTYPE_INT64, .rank = 1, .size = {sequences}};
        TRY(expect_shape(signature, lengths_input(self) + 1, vector, "the keys' lengths"));
    }
    /* A few spare workers, in case the count of threads rises before the shapes change. */
    const int64_t workers =
        lesser(multiply_sizes(sequences, self->kv_heads), greater(get_num_threads(), 4));
    const int64_t each =
        worker_bytes(rescale(row_width(q), heads, 1), rescale(row_width(v), self->kv_heads, 1));
    const int64_t starts = multiply_sizes(add_sizes(sequences, 1), 2 * sizeof(int64_t));
    signature->scratch = signature->gradient_scratch =
        add_sizes(align_bytes(starts), multiply_sizes(workers, each));
    signature->saved = multiply_sizes(multiply_sizes(row_count(q), heads), 2 * cell_size(q->dtype));
    signature->reads = UINT64_MAX;
    signature->reads_outputs = true;
    return STATUS_OK;
}

static Status describe(const Attention* self, const Call* call, Attending* job) {
    const Attention_settings* s = &self->settings;
    const Shape *q = &call->inputs[0]->shape, *v = &call->inputs[2]->shape;
    Tensor* const* lengths = call->inputs + lengths_input(self);
    const int64_t depth = row_width(q) / s->heads, breadth = row_width(v) / self->kv_heads;
    const int64_t queries = q->size[q->rank - 2], keys = v->size[v->rank - 2];
    const bool packed = call->input_count > lengths_input(self);
    const bool hides = s->masked || s->causal; /* then a NaN would choose the way to sum */
    const int64_t sequences = packed ? lengths[0]->shape.size[0] : span_cells(q, 0, q->rank - 2);
    *job = (Attending){.self = self,
                       .call = call,
                       .mask = s->masked ? call->inputs[3] : NULL,
                       .table = self->relative ? call->inputs[table_input(self)] : NULL,
                       .scale = isnan(s->scale) ? 1 / sqrt(depth) : s->scale,
                       .dropout = call->training ? s->dropout : 0,
                       .group = s->heads / self->kv_heads,
                       .depth = depth,
                       .breadth = breadth,
                       .behind = self->window,
                       .ahead = s->causal ? 0 : self->window,
                       .sequences = sequences,
                       .query_starts = call->scratch,
                       .key_starts = (int64_t*) call->scratch + sequences + 1,
                       .packed = packed,
                       .rounded = self->reduced && !hides && can_multiply_rounded(),
                       .room = (char*) call->scratch +
                               align_bytes((sequences + 1) * 2 * sizeof(int64_t)),
                       .room_bytes = worker_bytes(depth, breadth)};
    if (packed) TRY(sequence_offsets(lengths[0], queries, job->query_starts));
    if (packed) TRY(sequence_offsets(lengths[1], keys, job->key_starts));
    for (int64_t i = 0; !packed && i <= sequences; i++) {
        job->query_starts[i] = i * queries;
        job->key_starts[i] = i * keys;
    }
    for (int64_t i = 0; i < sequences; i++) {
        const double seen = fmin(job->key_starts[i + 1] - job->key_starts[i], 2. * self->window);
        job->cycles += (job->query_starts[i + 1] - job->query_starts[i] + 8.) * (seen + 8) *
                       s->heads * (2 + (depth + breadth) / 16.);
    }
    return STATUS_OK;
}

static void work(const void* context, int64_t worker) {
    const Attending* job = context;
    const Call* call = job->call;
    const int64_t groups = job->self->kv_heads;
    for (int64_t task; (task = (*job->next)++) < job->sequences * groups;) {
        const int64_t *queries = job->query_starts + task / groups,
                      *keys = job->key_starts + task / groups;
        Head head = {.job = job,
                     .number = task % groups * job->group,
                     .first_query = queries[0],
                     .queries = queries[1] - queries[0],
                     .first_key = keys[0],
                     .keys = keys[1] - keys[0],
                     .room = job->room + worker * job->room_bytes};
        for (int64_t i = 0; i < job->group; i++, head.number++)
            PICK(call->gradients ? differentiate : attend, call_dtype(call))(&head);
    }
}

static Status run(const void* function, const Call* call) {
    const Attention* self = function;
    _Alignas(ALIGNMENT) _Atomic int64_t next = 0;
    Attending job;
    REQUIRE(!self->reduced || !call->gradients, "in a reduced precision it has no gradient");
    TRY(describe(self, call, &job));
    job.next = &next;
    const int64_t room = call->scratch_bytes - (job.room - (char*) call->scratch);
    int64_t workers =
        lesser(lesser(room / job.room_bytes, job.sequences * self->kv_heads), get_num_threads());
    for (int i = 0; call->gradients && i < call->input_count; i++)
        if (summable_gradient(call, i) && i >= 3) /* every head adds to a mask's, or a table's */
            workers = lesser(workers, 1);
    parallel_for(workers, call->gradients ? 2.5 * job.cycles : job.cycles, work, &job);
    return STATUS_OK;
}

static const Operation ATTENTION = {.name = "Attention",
                                    .min_inputs = 3,
                                    .max_inputs = 7,
                                    .types = TYPES_MIXED,
                                    .shape = shape,
                                    .forward = run,
                                    .gradient = run};

Function* sp_create_windowed_attention(Attention_settings settings, int64_t kv_heads, bool relative,
                                       sp_Precision precision, int64_t window) {
    if (!sp_precision_kernel(precision)) return NULL;
    if (settings.heads < 1 || !(settings.dropout >= 0 && settings.dropout <= 1))
        return REFUSE("Attention: expected at least one head, and dropout between 0 and 1");
    if (kv_heads < 1 || settings.heads % kv_heads)
        return REFUSE("Attention: expected kv_heads to divide %" PRId64 " heads, got %" PRId64,
                      settings.heads, kv_heads);
    if (window < 0)
        return REFUSE("Attention: expected a window of 0 or more, got %" PRId64, window);
    return CREATE(Attention, &ATTENTION, .settings = settings, .kv_heads = kv_heads,
                  .window = lesser(window, NO_WINDOW), .relative = relative,
                  .reduced = precision != SP_PRECISION_FULL);
}

Function* sp_create_attention(Attention_settings settings, int64_t kv_heads, bool relative,
                              sp_Precision precision) {
    return sp_create_windowed_attention(settings, kv_heads, relative, precision, NO_WINDOW);
}

Function* create_attention(Attention_settings settings) {
    return sp_create_attention(settings, settings.heads, false, SP_PRECISION_FULL);
}
