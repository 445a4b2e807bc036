/* Rows times a packed weight, for programs that only run forward. Several results cost no copy. */
#include "Functions/Matmul.h"

#include "Functions/Creation.h"
#include "Functions/Elementwise/Pointwise.h"
#include "Functions/ShapeRules.h"
#include "Gemm/Packed.h"
#include "Kernels/Vector.h"

/* Rows are prepared so many at a time for each thread, which then stay in its cache. */
enum { THREAD_ROWS = 288, MOST_ROWS = 8 * THREAD_ROWS };

typedef struct {
    Function function;
    sp_Projection_settings settings;
    int count;
    const int64_t* widths; /* stored after the struct */
    int64_t columns;
} Projection;

static Status shape(const void* function, Signature* signature) {
    const Projection* self = function;
    const sp_Projection_settings* s = &self->settings;
    const Shape* x = signature->inputs;
    int64_t width = s->depth + s->drop_last;
    REQUIRE(x->rank > 0 && match_size(signature, &width, row_width(x)),
            "expected rows of %" PRId64 " cells", width);
    Packed weight;
    TRY(plan_packed(x->dtype, s->precision, s->depth, self->columns, &weight));
    TRY(expect_shape(signature, 1, packed_shape(&weight), "the packed weight"));
    REQUIRE(signature->input_count < 3 || shape_cells(&signature->inputs[2]) == self->columns,
            "the bias must have %" PRId64 " cells", self->columns);
    for (int i = 0; i < self->count; i++) signature->outputs[i].size[x->rank - 1] = self->widths[i];
    signature->cached = true;
    signature->scratch = prepared_bytes(&weight, lesser(row_count(x), MOST_ROWS));
    return STATUS_OK;
}

typedef struct {
    const Function* activation;
    Value_loop loop;
    void* y;
    Dtype dtype;
    int64_t step;
} Finish;

static void activate(const void* context, Block block) {
    const Finish* finish = context;
    for (int64_t row = block.row; row < block.row + block.rows; row++) {
        void* cells = cell_at(finish->y, finish->dtype, row * finish->step + block.column);
        finish->loop(finish->activation, cells, cells, block.columns);
    }
}

static Value_loop activation_loop(const Function* activation, const Packed* weight) {
    if (!activation) return NULL;
    const Pointwise* kind = as_pointwise(activation);
    return PICK(weight->tile ? kind->rough : kind->value, weight->dtype);
}

static void project(const Projection* self, const Call* call, const Packed* weight, int64_t row,
                    int64_t rows) {
    const Function* activation = self->settings.activation;
    const Tensor* x = call->inputs[0];
    const Matrix a =
        prepare_rows(weight, row_major(row_at(x, row), row_width(&x->shape)), rows, call->scratch);
    for (int64_t i = 0, first = 0; i < self->count; first += self->widths[i++]) {
        const Finish finish = {.activation = activation,
                               .loop = activation_loop(activation, weight),
                               .y = row_at(call->outputs[i], row),
                               .dtype = weight->dtype,
                               .step = self->widths[i]};
        Gemm job = product_by(weight, first, self->widths[i]);
        job.m = rows;
        job.a = a;
        job.c = finish.y;
        job.c_step = job.n;
        job.bias = call->input_count > 2 ? cells_from(call->inputs[2], first) : NULL;
        job.finish = activation ? activate : NULL;
        job.context = &finish;
        gemm(&job);
    }
}

static Status forward(const void* function, const Call* call) {
    const Projection* self = function;
    const sp_Projection_settings* s = &self->settings;
    const Shape* x = &call->inputs[0]->shape;
    Packed weight;
    TRY(plan_packed(x->dtype, s->precision, s->depth, self->columns, &weight));
    weight.cells = call->inputs[1]->data;
    const int64_t rows = row_count(x),
                  most = weight.tile ? lesser(THREAD_ROWS * get_num_threads(), MOST_ROWS) : rows;
    for (int64_t row = 0; row < rows; row += most)
        project(self, call, &weight, row, lesser(most, rows - row));
    return STATUS_OK;
}

static Status gradient(UNUSED const void* function, UNUSED const Call* call) {
    return report_error(STATUS_BAD_VALUE, "it has no gradient; use a Matmul");
}

static int output_count(const void* function) {
    return ((const Projection*) function)->count;
}

static const Operation PROJECTION = {.name = "Matmul",
                                     .min_inputs = 2,
                                     .max_inputs = 3,
                                     .shape = shape,
                                     .forward = forward,
                                     .gradient = gradient,
                                     .output_count = output_count,
                                     .derivative_shape = no_derivative};

Function* sp_create_projection(sp_Projection_settings s, int count, const int64_t* widths) {
    if (s.activation && !as_pointwise(s.activation))
        return REFUSE("Projection: the activation must be a built-in function of one cell");
    if (!widths || count < 1 || s.depth < 0 || s.depth > INT64_MAX >> 8)
        return REFUSE("Projection: expected a depth and at least one width");
    Projection projection = {.function = BUILT_IN(&PROJECTION), .settings = s, .count = count};
    for (int i = 0; i < count; i++) {
        if (widths[i] < 0 || projection.columns % PANEL_MULTIPLE)
            return REFUSE("Projection: each width but the last must be a multiple of %d",
                          PANEL_MULTIPLE);
        projection.columns = add_sizes(projection.columns, widths[i]);
    }
    const int64_t bytes = count * sizeof *widths;
    Projection* self = copy_function(&projection, sizeof projection, bytes);
    if (self) self->widths = memcpy(self + 1, widths, bytes);
    return (Function*) self;
}
