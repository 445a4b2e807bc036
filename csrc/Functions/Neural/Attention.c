#include "Attending.h"

#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Gemm/Paths.h"

#define KERNEL_TEXT "Functions/Neural/AttentionScores.inc"
#include "Kernels/Stamp.inc"
#define KERNEL_TEXT "Functions/Neural/AttentionPositions.inc"
#include "Kernels/Stamp.inc"
#define KERNEL_TEXT "Functions/Neural/Attention.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(attend);
KERNEL_TABLE(differentiate);

#if HAS_ROUNDED_LINES
#define BITS 32
#define ISA avx512
#define VECTOR_BYTES 64
BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512bf16,avx2,fma")
#include "AttentionRounded.inc"
END_TARGET
#else
static void attend_rounded(UNUSED const Head* head) {}
#endif

/* A width for `heads`, scaled to `wanted` heads. */
static int64_t rescale(int64_t width, int64_t heads, int64_t wanted) {
    return heads == wanted ? width : multiply_sizes(width < 0 ? width : width / heads, wanted);
}

static int64_t line_bytes(const Attention* self, int64_t depth, int64_t breadth) {
    const int64_t deep = multiply_sizes(depth, 2 + self->terms[POSITION_TO_CONTENT]);
    return multiply_sizes(add_sizes(deep, breadth), LINE_BYTES);
}

/* Room for all of one head's keys as lines, if they are multiplied by position queries. */
static int64_t key_bytes(const Attention* self, const Shape* q, const Shape* v) {
    if (!self->terms[POSITION_TO_CONTENT]) return 0;
    const int64_t column = multiply_sizes(v->size[v->rank - 2], cell_size(q->dtype));
    return multiply_sizes(align_bytes(add_sizes(column, LINE_BYTES)),
                          rescale(row_width(q), self->settings.heads, 1));
}

/* Under a mask, a NaN would choose the way to sum. A window accepts that, for the sake of speed. */
static bool is_rounded(const Attention* self, Dtype dtype) {
    const Attention_settings* s = &self->settings;
    return self->reduced && !s->masked && !s->causal && dtype == DTYPE_FLOAT32 && can_round();
}

/* Room for one head's keys, values and tables, unless no sequence can have many queries, or there
 * is one head, whose rows are side by side already. Rounded copies follow. */
static int64_t copy_bytes(const Attention* self, const Shape* q, const Shape* v, int64_t rows) {
    const int64_t keys = v->size[v->rank - 2];
    const int64_t depth = rescale(row_width(q), self->settings.heads, 1);
    const int64_t breadth = rescale(row_width(v), self->kv_heads, 1);
    const int64_t rounded =
        is_rounded(self, q->dtype) ? carve_rounded(NULL, keys, depth, breadth).bytes : 0;
    if (q->size[q->rank - 2] < MANY_QUERIES || self->kv_heads == 1) return rounded;
    const int64_t deep = add_sizes(keys, multiply_sizes(rows, term_count(self)));
    const int64_t cells = add_sizes(multiply_sizes(deep, depth), multiply_sizes(keys, breadth));
    return add_sizes(align_bytes(multiply_sizes(cells, cell_size(q->dtype))), rounded);
}

/* Lays out the start of the scratch, which all the workers read, and returns its size. */
static int64_t carve_shared(Attending* job, void* scratch, int64_t buckets) {
    Carver carver = {.block = scratch};
    job->query_starts = carve(&carver, add_sizes(job->sequences, 1), sizeof(int64_t));
    job->key_starts = carve(&carver, add_sizes(job->sequences, 1), sizeof(int64_t));
    job->slots = carve(&carver, buckets, sizeof *job->slots);
    job->runs = carve(&carver, buckets, sizeof *job->runs);
    return carver.used;
}

static Status check_positions(const Attention* self, Signature* signature, int64_t* buckets) {
    const Shape *q = signature->inputs, *table = &signature->inputs[3];
    const Shape rows = {.dtype = q->dtype,
                        .rank = 2,
                        .size = {table->rank ? table->size[0] : SIZE_UNKNOWN, row_width(q)}};
    for (int i = 3; i < buckets_input(self); i++)
        TRY(expect_shape(signature, i, rows, "a table of positions"));
    *buckets = row_width(&signature->inputs[buckets_input(self)]);
    const Shape vector = {.dtype = DTYPE_INT64, .rank = 1, .size = {*buckets}};
    TRY(expect_shape(signature, buckets_input(self), vector, "the buckets"));
    REQUIRE(*buckets < 0 || *buckets % 2, "expected an odd count of buckets");
    return STATUS_OK;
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
            "expected q, k, v,%s%s%s and perhaps two vectors of lengths",
            self->settings.masked ? " a mask" : "", self->relative ? " a table" : "",
            term_count(self) ? " a table for each term, buckets" : "");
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
    int64_t buckets = 0;
    if (term_count(self)) TRY(check_positions(self, signature, &buckets));

    int64_t sequences = span_cells(q, 0, last - 1);
    if (lengths) {
        TRY(expect_lengths(signature, lengths_input(self), &sequences));
        const Shape vector = {.dtype = DTYPE_INT64, .rank = 1, .size = {sequences}};
        TRY(expect_shape(signature, lengths_input(self) + 1, vector, "the keys' lengths"));
    }
    /* A few spare workers, in case the count of threads rises before the shapes change. */
    const int64_t workers =
        lesser(multiply_sizes(sequences, self->kv_heads), greater(get_num_threads(), 4));
    const int64_t rows = term_count(self) ? signature->inputs[3].size[0] : 0;
    const int64_t each = add_sizes(
        line_bytes(self, rescale(row_width(q), heads, 1), rescale(row_width(v), self->kv_heads, 1)),
        add_sizes(key_bytes(self, q, v), copy_bytes(self, q, v, rows)));
    const int64_t shared = carve_shared(&(Attending){.sequences = sequences}, NULL, buckets);
    signature->scratch = signature->gradient_scratch =
        add_sizes(shared, multiply_sizes(workers, each));
    signature->saved = multiply_sizes(multiply_sizes(row_count(q), heads), 2 * cell_size(q->dtype));
    signature->reads = UINT64_MAX;
    signature->reads_outputs = true;
    return STATUS_OK;
}

static Status find_runs(Attending* job, const Tensor* buckets) {
    const int64_t *rows = buckets->data, limit = job->call->inputs[3]->shape.size[0];
    int64_t count = 0;
    job->reach = buckets->shape.size[0] / 2;
    for (int64_t i = 0; i <= 2 * job->reach; i++) {
        const int64_t row = rows[i];
        REQUIRE(row >= 0 && row < limit,
                "bucket %" PRId64 " is not among the tables' %" PRId64 " rows", row, limit);
        if (!count || row != job->runs[count - 1].row)
            job->runs[count++] = (Run){.row = row, .length = 1};
        job->slots[i] = count - 1;
    }
    for (Run* run = job->runs + count - 1; run > job->runs; run--)
        if (run[-1].row + 1 == run->row) run[-1].length += run->length;
    return STATUS_OK;
}

static Status describe(const Attention* self, const Call* call, Attending* job) {
    const Attention_settings* s = &self->settings;
    const Shape *q = &call->inputs[0]->shape, *v = &call->inputs[2]->shape;
    Tensor* const* lengths = call->inputs + lengths_input(self);
    const Tensor* buckets = term_count(self) ? call->inputs[buckets_input(self)] : NULL;
    const int64_t depth = row_width(q) / s->heads, breadth = row_width(v) / self->kv_heads;
    const int64_t queries = q->size[q->rank - 2], keys = v->size[v->rank - 2];
    const bool packed = call->input_count > lengths_input(self);
    const int64_t sequences = packed ? lengths[0]->shape.size[0] : span_cells(q, 0, q->rank - 2);
    *job =
        (Attending){.self = self,
                    .call = call,
                    .mask = s->masked ? call->inputs[3] : NULL,
                    .table = self->relative ? call->inputs[table_input(self)] : NULL,
                    .scale = isnan(s->scale) ? 1 / sqrt(depth * (1 + term_count(self))) : s->scale,
                    .dropout = call->training ? s->dropout : 0,
                    .group = s->heads / self->kv_heads,
                    .depth = depth,
                    .breadth = breadth,
                    .behind = self->window,
                    .ahead = s->causal ? 0 : self->window,
                    .sequences = sequences,
                    .packed = packed,
                    .rounded = is_rounded(self, q->dtype) && !(call->training && s->dropout > 0),
                    /* Every sequence adds to a head's columns of the tables, so they go in turn. */
                    .span = call->gradients && buckets ? greater(sequences, 1) : 1,
                    .line_bytes = line_bytes(self, depth, breadth),
                    .key_bytes = key_bytes(self, q, v)};
    job->room_bytes = job->line_bytes + job->key_bytes +
                      copy_bytes(self, q, v, buckets ? call->inputs[3]->shape.size[0] : 0);
    job->room = (char*) call->scratch +
                carve_shared(job, call->scratch, buckets ? buckets->shape.size[0] : 0);
    if (buckets) TRY(find_runs(job, buckets));
    if (packed) TRY(sequence_offsets(lengths[0], queries, job->query_starts));
    if (packed) TRY(sequence_offsets(lengths[1], keys, job->key_starts));
    for (int64_t i = 0; !packed && i <= sequences; i++) {
        job->query_starts[i] = i * queries;
        job->key_starts[i] = i * keys;
    }
    for (int64_t i = 0; i < sequences; i++) {
        const double seen = fmin(job->key_starts[i + 1] - job->key_starts[i], 2. * self->window);
        job->cycles += (job->query_starts[i + 1] - job->query_starts[i] + 8.) * (seen + 8) *
                       s->heads * (2 + (depth * (1 + term_count(self)) + breadth) / 16.);
    }
    return STATUS_OK;
}

static int64_t task_count(const Attending* job) {
    return job->sequences / job->span * job->self->kv_heads;
}

/* A head's rows lie a whole token apart, and so crowd into a few sets of the cache. For many
 * queries they are first copied side by side, to `*room`, which then moves on. */
static Matrix compacted(const Head* head, Matrix rows, int64_t count, int64_t width, char** room) {
    if (head->queries < MANY_QUERIES || rows.row == width) return rows;
    const Dtype dtype = call_dtype(head->job->call);
    const Matrix copy = row_major(*room, width);
    const int64_t bytes = width * cell_size(dtype);
    for (int64_t row = 0; row < count; row++, *room += bytes)
        memcpy(*room, rows_from(rows, row, dtype).data, bytes);
    return copy;
}

static void run_group(const Attending* job, int64_t sequence, int64_t group, void* room) {
    const int64_t *queries = job->query_starts + sequence, *keys = job->key_starts + sequence;
    Head head = {.job = job,
                 .number = group * job->group,
                 .first_query = queries[0],
                 .queries = queries[1] - queries[0],
                 .first_key = keys[0],
                 .keys = keys[1] - keys[0],
                 .room = room,
                 .key_lines = (char*) room + job->line_bytes};
    Tensor* const* inputs = job->call->inputs;
    char* copies = (char*) head.key_lines + job->key_bytes;
    head.k = key_rows(&head, inputs[1], 0);
    head.v = key_rows(&head, inputs[2], 0);
    if (!job->rounded) {
        head.k = compacted(&head, head.k, head.keys, job->depth, &copies);
        head.v = compacted(&head, head.v, head.keys, job->breadth, &copies);
    }
    for (Term term = 0; term < TERM_COUNT; term++) { /* with these, a group is one head */
        if (!job->self->terms[term]) continue;
        const Tensor* table = inputs[term_input(job->self, term)];
        head.tables[term] = compacted(&head, position_rows(&head, table, 0), table->shape.size[0],
                                      job->depth, &copies);
    }
    head.copies = (char*) room + align_bytes(copies - (char*) room);
    void (*const kernel)(const Head*) =
        job->rounded ? attend_rounded
                     : PICK(job->call->gradients ? differentiate : attend, call_dtype(job->call));
    for (int64_t i = 0; i < job->group; i++, head.number++) kernel(&head);
}

static void work(const void* context, int64_t worker) {
    const Attending* job = context;
    const int64_t groups = job->self->kv_heads, tasks = task_count(job);
    Square_shapes before;
    if (job->rounded) open_squares(&before);
    for (int64_t task; (task = (*job->next)++) < tasks;)
        for (int64_t i = 0; i < job->span; i++)
            run_group(job, task / groups * job->span + i, task % groups,
                      job->room + worker * job->room_bytes);
    if (job->rounded) close_squares(&before);
}

static Status run(const void* function, const Call* call) {
    const Attention* self = function;
    _Alignas(ALIGNMENT) _Atomic int64_t next = 0;
    Attending job;
    REQUIRE(!self->reduced || !call->gradients, "in a reduced precision it has no gradient");
    TRY(describe(self, call, &job));
    job.next = &next;
    const int64_t room = call->scratch_bytes - (job.room - (char*) call->scratch);
    int64_t workers = lesser(lesser(room / job.room_bytes, task_count(&job)), get_num_threads());
    for (int i = 0; call->gradients && i < call->input_count; i++)
        if (summable_gradient(call, i) && i >= 3 && !term_count(self)) /* all heads add to it */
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

static const Operation DISENTANGLED_ATTENTION = {.name = "DisentangledAttention",
                                                 .min_inputs = 5,
                                                 .max_inputs = 8,
                                                 .types = TYPES_MIXED,
                                                 .shape = shape,
                                                 .forward = run,
                                                 .gradient = run};

static Function* create(const Operation* operation, Attention self, sp_Precision precision) {
    const Attention_settings* s = &self.settings;
    if (!sp_precision_kernel(precision)) return NULL;
    if (s->heads < 1 || !(s->dropout >= 0 && s->dropout <= 1))
        return REFUSE("Attention: expected at least one head, and dropout between 0 and 1");
    if (self.kv_heads < 1 || s->heads % self.kv_heads)
        return REFUSE("Attention: expected kv_heads to divide %" PRId64 " heads, got %" PRId64,
                      s->heads, self.kv_heads);
    self.function = (Function) BUILT_IN(operation);
    self.reduced = precision == SP_PRECISION_BFLOAT16 || precision == SP_PRECISION_INT8;
    return copy_function(&self, sizeof self, 0);
}

Function* sp_create_disentangled_attention(int64_t heads, double scale, double dropout,
                                           bool position_queries, bool position_keys,
                                           sp_Precision precision) {
    if (!position_queries && !position_keys)
        return REFUSE("DisentangledAttention: expected position queries, position keys or both");
    const Attention self = {
        .settings = {.heads = heads, .scale = scale, .dropout = dropout},
        .kv_heads = heads,
        .window = NO_WINDOW,
        .terms = {[POSITION_TO_CONTENT] = position_queries, [CONTENT_TO_POSITION] = position_keys}};
    return create(&DISENTANGLED_ATTENTION, self, precision);
}

Function* sp_create_windowed_attention(Attention_settings settings, int64_t kv_heads, bool relative,
                                       sp_Precision precision, int64_t window) {
    if (window < 0)
        return REFUSE("Attention: expected a window of 0 or more, got %" PRId64, window);
    const Attention self = {.settings = settings,
                            .kv_heads = kv_heads,
                            .window = lesser(window, NO_WINDOW),
                            .relative = relative};
    return create(&ATTENTION, self, precision);
}

Function* sp_create_attention(Attention_settings settings, int64_t kv_heads, bool relative,
                              sp_Precision precision) {
    return sp_create_windowed_attention(settings, kv_heads, relative, precision, NO_WINDOW);
}

Function* create_attention(Attention_settings settings) {
    return sp_create_attention(settings, settings.heads, false, SP_PRECISION_FULL);
}
