#include "Functions/Matmul.h"

#include "Functions/ShapeRules.h"
#include "Gemm/Packed.h"
#include "Functions/StaticFunctions.h"
#include "Functions/Elementwise/Pointwise.h"

typedef struct {
    Function function;
    Matmul_settings settings;
    bool rounded;
} Matmul;

/* The rows (0) or columns (1) of a matrix as it is used, less one if that is a bias. */
static int64_t extent(const Shape* shape, int which, bool transpose, bool less_one) {
    const int64_t size = shape->size[shape->rank - 2 + (which != transpose)];
    return !less_one ? size : size < 0 ? SIZE_UNKNOWN : size - 1;
}

/* Only a single, tall product is rounded: a batch of them would each need the scratch. */
static bool rounds(const Matmul* self, const Shape* b) {
    return self->rounded && b->rank == 2 && !self->settings.transpose_a;
}

static Status shape(const void* function, Signature* signature) {
    const Matmul_settings* s = &((const Matmul*) function)->settings;
    Shape a = signature->inputs[0], b = signature->inputs[1], *c = signature->outputs;
    const int packs = signature->input_count - 2 - s->bias;
    REQUIRE(a.rank >= 2 && b.rank >= 2, "expected two matrices, or batches of them");
    REQUIRE(packs >= 0 && packs <= 2, "expected %d inputs", 2 + s->bias);
    REQUIRE(b.rank == 2 || !(s->bias_row || packs), "expected one matrix on the right");
    REQUIRE(!(s->drop_last && !row_width(&a)) && !(s->bias_row && !b.size[0]),
            "there is no bias cell");
    const int64_t m = extent(&a, 0, s->transpose_a, false);
    const int64_t n = extent(&b, 1, s->transpose_b, false);
    int64_t k = extent(&a, 1, s->transpose_a, s->drop_last);
    REQUIRE(match_size(signature, &k, extent(&b, 0, s->transpose_b, s->bias_row)),
            "the columns of the first must match the rows of the second");
    c->rank -= 2;
    b.rank -= 2;
    TRY(broadcast_shapes(signature, c, &b));
    c->size[c->rank++] = m;
    c->size[c->rank++] = n;
    if (s->bias) TRY(expect_row(signature, 2, "the bias"));
    for (int i = 0; i < packs; i++)
        TRY(expect_shape(signature, 2 + s->bias + i,
                         (Shape){.dtype = a.dtype,
                                 .rank = 1,
                                 .size = {packed_cells(a.dtype, i ? n : k, i ? k : n)}},
                         "a Pack"));

    signature->reads = s->bias ? ~input_bit(2) : UINT64_MAX;
    if (rounds(function, &signature->inputs[1]))
        signature->scratch = signature->gradient_scratch =
            rounding_bytes(a.dtype, row_count(c), n, k);
    if (!s->activation) return STATUS_OK;
    signature->gradient_scratch = add_sizes(signature->gradient_scratch, shape_bytes(c));
    if (slope_needs_input(s->activation, signature->java))
        signature->saved = shape_bytes(c);
    else
        signature->reads_outputs = true;
    return STATUS_OK;
}

/* A call as a batch of products. A batch by one matrix is a single, taller product. */
typedef struct {
    const Matmul_settings* settings;
    const Call* call;
    Dtype dtype;
    int64_t m, n, k, count;
    void* linear;  /* a·b + bias, before any activation */
    const void* g; /* its gradient */
    void* room;    /* for rounding, or NULL */
    bool accumulate[2];
} Batch;

static Batch describe(const Matmul* self, const Call* call) {
    const Matmul_settings* s = &self->settings;
    const Shape *a = &call->inputs[0]->shape, *c = &call->outputs[0]->shape;
    const bool tall = call->inputs[1]->shape.rank == 2 && !s->transpose_a;
    const bool saves = s->activation && slope_needs_input(s->activation, call->java);
    return (Batch){.settings = s,
                   .call = call,
                   .dtype = c->dtype,
                   .m = tall ? row_count(c) : c->size[c->rank - 2],
                   .n = row_width(c),
                   .k = extent(a, 1, s->transpose_a, s->drop_last),
                   .count = tall ? 1 : span_cells(c, 0, c->rank - 2),
                   .linear = saves ? call->saved : call->outputs[0]->data,
                   .room = rounds(self, &call->inputs[1]->shape) ? call->scratch : NULL};
}

/* The matrix that product `index` takes from an input or its gradient, as it is used. */
static Matrix operand(const Batch* batch, const Tensor* tensor, bool transpose, int64_t index) {
    const Shape* c = &batch->call->outputs[0]->shape;
    int64_t offset = 0;
    for (int back = 3; index > 0 && back <= tensor->shape.rank; index /= c->size[c->rank - back++])
        if (tensor->shape.size[tensor->shape.rank - back] > 1)
            offset += index % c->size[c->rank - back] * tensor->stride[tensor->shape.rank - back];
    const Matrix matrix = row_major(cells_from(tensor, offset), row_width(&tensor->shape));
    return transpose ? transposed(matrix) : matrix;
}

static const void* pack(const Batch* batch, int which) {
    const int input = 2 + batch->settings->bias + which;
    return input < batch->call->input_count ? batch->call->inputs[input]->data : NULL;
}

static double cycles(const Batch* batch) {
    return batch->count * (100 + 0.07 * batch->m * batch->n * batch->k);
}

typedef struct {
    const Batch* batch;
    int64_t offset;
} Finish;

static void activate(const void* context, Block block) {
    const Batch* batch = ((const Finish*) context)->batch;
    for (int64_t row = block.row; row < block.row + block.rows; row++) {
        const int64_t first = ((const Finish*) context)->offset + row * batch->n + block.column;
        pointwise_value(batch->settings->activation, batch->dtype,
                        cell_at(batch->linear, batch->dtype, first),
                        cells_from(batch->call->outputs[0], first), block.columns);
    }
}

static void multiply(const void* context, int64_t index) {
    const Batch* batch = context;
    const Matmul_settings* s = batch->settings;
    Tensor* const* inputs = batch->call->inputs;
    const Finish finish = {.batch = batch, .offset = index * batch->m * batch->n};
    gemm_rounded(batch->room, (Gemm){.dtype = batch->dtype,
                                     .m = batch->m,
                                     .n = batch->n,
                                     .k = batch->k,
                                     .a = operand(batch, inputs[0], s->transpose_a, index),
                                     .b = operand(batch, inputs[1], s->transpose_b, index),
                                     .c = cell_at(batch->linear, batch->dtype, finish.offset),
                                     .c_step = batch->n,
                                     .packed = pack(batch, 0),
                                     .bias = s->bias       ? inputs[2]->data
                                             : s->bias_row ? row_at(inputs[1], batch->k)
                                                           : NULL,
                                     .finish = s->activation ? activate : NULL,
                                     .context = &finish});
}

static Status forward(const void* function, const Call* call) {
    const Batch batch = describe(function, call);
    if (batch.m > 0 && batch.n > 0) parallel_for(batch.count, cycles(&batch), multiply, &batch);
    return STATUS_OK;
}

/* Runs a product into a matrix that is stored transposed by transposing the whole equation. */
static void multiply_into(void* room, Gemm job, Matrix target, bool transpose) {
    if (transpose)
        job = (Gemm){.dtype = job.dtype,
                     .m = job.n,
                     .n = job.m,
                     .k = job.k,
                     .a = transposed(job.b),
                     .b = transposed(job.a),
                     .accumulate = job.accumulate};
    job.c = (void*) target.data;
    job.c_step = transpose ? target.column : target.row;
    gemm_rounded(room, job);
}

/* da = g·bᵀ and db = aᵀ·g */
static void differentiate(const void* context, int64_t index) {
    const Batch* batch = context;
    const Matmul_settings* s = batch->settings;
    const Call* call = batch->call;
    const Matrix a = operand(batch, call->inputs[0], s->transpose_a, index);
    const Matrix b = operand(batch, call->inputs[1], s->transpose_b, index);
    const Matrix g =
        row_major(cell_at(batch->g, batch->dtype, index * batch->m * batch->n), batch->n);
    if (call->gradients[0].mode)
        multiply_into(batch->room,
                      (Gemm){.dtype = batch->dtype,
                             .m = batch->m,
                             .n = batch->k,
                             .k = batch->n,
                             .a = g,
                             .b = transposed(b),
                             .accumulate = batch->accumulate[0],
                             .packed = pack(batch, 1)},
                      operand(batch, call->gradients[0].tensor, s->transpose_a, index),
                      s->transpose_a);
    if (call->gradients[1].mode)
        multiply_into(batch->room,
                      (Gemm){.dtype = batch->dtype,
                             .m = batch->k,
                             .n = batch->n,
                             .k = batch->m,
                             .a = transposed(a),
                             .b = g,
                             .accumulate = batch->accumulate[1]},
                      operand(batch, call->gradients[1].tensor, s->transpose_b, index),
                      s->transpose_b);
}

static void deactivate(const void* context, int64_t first, int64_t count) {
    const Batch* batch = context;
    const void* known = cell_at(batch->linear, batch->dtype, first); /* whichever the slope needs */
    pointwise_slope(batch->settings->activation, batch->dtype, batch->call->java, known, known,
                    cells_from(batch->call->backward[0], first),
                    cell_at(batch->g, batch->dtype, first), count, false);
}

static Status gradient(const void* function, const Call* call) {
    Batch batch = describe(function, call);
    const Matmul_settings* s = batch.settings;
    const int64_t rows = batch.count * batch.m;
    const int64_t room_bytes = batch.room ? rounding_bytes(batch.dtype, rows, batch.n, batch.k) : 0;
    batch.g = s->activation ? (char*) call->scratch + room_bytes : call->backward[0]->data;
    if (s->activation) parallel_ranges(rows * batch.n, 0.5, deactivate, &batch);

    bool shared = false; /* several products add to one gradient, so they take turns */
    for (int i = 0; i < 2; i++) {
        const Shape* input = &call->inputs[i]->shape;
        const bool broadcast =
            batch.count != 1 && span_cells(input, 0, input->rank - 2) != batch.count;
        batch.accumulate[i] = accumulates(&call->gradients[i]);
        if (broadcast || (i == 0 && s->drop_last)) batch.accumulate[i] = summable_gradient(call, i);
        shared |= broadcast && call->gradients[i].mode;
    }
    if (batch.m * batch.k + batch.k * batch.n > 0)
        parallel_for(batch.count, shared ? 0 : 2 * cycles(&batch), differentiate, &batch);
    if (s->bias && call->gradients[2].mode)
        sum_rows(batch.dtype, batch.g, batch.n, rows, batch.n, gradient_cells(call, 2),
                 accumulates(&call->gradients[2]));
    if (s->bias_row && call->gradients[1].mode)
        sum_rows(batch.dtype, batch.g, batch.n, rows, batch.n,
                 row_at(call->gradients[1].tensor, batch.k), batch.accumulate[1]);
    for (int i = 2 + s->bias; i < call->input_count; i++) summable_gradient(call, i);
    return STATUS_OK;
}

static const Operation MATMUL = {
    .name = "Matmul",
    .min_inputs = 2,
    .max_inputs = 5,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

static Function* create(Matmul_settings s, bool rounded) {
    if (s.activation && !as_pointwise(s.activation))
        return REFUSE("Matmul: the activation must be a built-in function of one cell");
    if ((s.drop_last && s.transpose_a) || (s.bias_row && (s.transpose_b || s.bias)))
        return REFUSE(
            "Matmul: drop_last excludes transpose_a, and bias_row excludes transpose_b and bias");
    return CREATE(Matmul, &MATMUL, .settings = s, .rounded = rounded);
}

Function* create_matmul(Matmul_settings settings) {
    return create(settings, false);
}

Function* sp_create_rounded_matmul(Matmul_settings settings) {
    return create(settings, true);
}

const Function* shared_matmul(void) {
    static const Matmul plain = {.function = BUILT_IN(&MATMUL)};
    return &plain.function;
}

typedef struct {
    Function function;
    bool transpose, bias_row;
} Pack;

/* The rows (0) or columns (1) that are packed. */
static int64_t pack_extent(const Pack* self, const Shape* matrix, int which) {
    return extent(matrix, which, self->transpose, self->bias_row && which == self->transpose);
}

static Status pack_shape(const void* function, Signature* signature) {
    const Shape* matrix = signature->inputs;
    REQUIRE(matrix->rank == 2 && !(((const Pack*) function)->bias_row && !matrix->size[0]),
            "expected a matrix");
    const int64_t cells = packed_cells(matrix->dtype, pack_extent(function, matrix, 0),
                                       pack_extent(function, matrix, 1));
    *signature->outputs = (Shape){.dtype = matrix->dtype, .rank = 1, .size = {cells}};
    signature->cached = signature->no_gradient = true;
    return STATUS_OK;
}

static Status pack_forward(const void* function, const Call* call) {
    const Shape* shape = &call->inputs[0]->shape;
    const Matrix matrix = row_major(call->inputs[0]->data, shape->size[1]);
    pack_matrix(shape->dtype, ((const Pack*) function)->transpose ? transposed(matrix) : matrix,
                pack_extent(function, shape, 0), pack_extent(function, shape, 1),
                call->outputs[0]->data);
    return STATUS_OK;
}

static const Operation PACK = {
    .name = "Pack",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_REAL,
    .shape = pack_shape,
    .forward = pack_forward,
    .derivative_shape = no_derivative,
};

Function* create_pack(bool transpose, bool bias_row) {
    return CREATE(Pack, &PACK, .transpose = transpose, .bias_row = bias_row);
}
