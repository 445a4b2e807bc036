/* Convolution on the GEMM: the patches under a band of output rows are unfolded into a matrix that
 * fits in L2, and multiplied by the kernels. */
#include "Gemm/Gemm.h"
#include "Functions/Convolution.h"
#include "Functions/Creation.h"
#include "Functions/Traversal.h"

enum { BAND_CELLS = 48 << 10, LANES = 8 /* groups of images, each with its own scratch */ };

typedef struct {
    Function function;
    int64_t stride[2], padding[2];
} Conv_2d;

typedef struct {
    const Conv_2d* self;
    const Call* call;
    Dtype dtype;
    const int64_t *image, *kernel, *result; /* their sizes */
    int64_t patch, band, lanes;             /* cells under a kernel; output rows at a time */
    int64_t unfolded_cells, lane_cells; /* after the patches, a lane has its kernels' gradient */
} Plan;

static Plan plan_bands(const Conv_2d* self, const Call* call, const Shape* images,
                       const Shape* kernels, const Shape* result) {
    Plan plan = {.self = self,
                 .call = call,
                 .dtype = images->dtype,
                 .image = images->size,
                 .kernel = kernels->size,
                 .result = result->size,
                 .patch = span_cells(kernels, 1, 4)};
    const int64_t row_cells = multiply_sizes(plan.patch, result->size[3]);
    plan.band = greater(lesser(BAND_CELLS / greater(row_cells, 1), result->size[2]), 1);
    plan.lanes = lesser(images->size[0], LANES);
    plan.unfolded_cells = align_bytes(multiply_sizes(row_cells, plan.band));
    plan.lane_cells = add_sizes(plan.unfolded_cells, align_bytes(shape_cells(kernels)));
    return plan;
}

static Status shape(const void* function, Signature* signature) {
    const Conv_2d* self = function;
    const Shape *images = &signature->inputs[0], *kernels = &signature->inputs[1];
    Shape* result = signature->outputs;
    REQUIRE(images->rank == 4 && kernels->rank == 4, "expected images and kernels of four axes");
    int64_t channels = images->size[1];
    REQUIRE(match_size(signature, &channels, kernels->size[1]),
            "the images and the kernels must have the same channels");
    result->size[1] = kernels->size[0];
    for (int axis = 0; axis < 2; axis++) {
        const int64_t padded = add_sizes(images->size[2 + axis], 2 * self->padding[axis]);
        const int64_t kernel = kernels->size[2 + axis];
        const bool known = padded >= 0 && kernel >= 0;
        REQUIRE(kernel != 0 && (!known || kernel <= padded),
                "a kernel must fit inside the padded image");
        result->size[2 + axis] = known ? (padded - kernel) / self->stride[axis] + 1 : SIZE_UNKNOWN;
    }
    const Plan plan = plan_bands(self, NULL, images, kernels, result);
    signature->scratch = signature->gradient_scratch =
        multiply_sizes(multiply_sizes(plan.lanes, plan.lane_cells), cell_size(plan.dtype));
    signature->reads = UINT64_MAX;
    return STATUS_OK;
}

/* Copies the patches under `rows` output rows to `unfolded`; or, `folding`, adds them back. */
static void unfold(const Plan* plan, void* image, void* unfolded, int64_t first, int64_t rows,
                   bool folding) {
    const Dtype dtype = plan->dtype;
    const int64_t *stride = plan->self->stride, *padding = plan->self->padding;
    const int64_t height = plan->image[2], width = plan->image[3], columns = plan->result[3];
    if (!folding && (padding[0] || padding[1]))
        memset(unfolded, 0, plan->patch * rows * columns * cell_size(dtype));
    for (int64_t p = 0; p < plan->patch; p++) {
        const int64_t dx = p % plan->kernel[3] - padding[1];
        const int64_t dy = p / plan->kernel[3] % plan->kernel[2] - padding[0];
        const int64_t channel = p / (plan->kernel[2] * plan->kernel[3]);
        /* The output columns whose cell of the patch is not padding. */
        const int64_t left = greater(divide_up(-dx, stride[1]), 0);
        const int64_t count = lesser(divide_up(width - dx, stride[1]), columns) - left;
        for (int64_t row = 0; count > 0 && row < rows; row++) {
            const int64_t y = (first + row) * stride[0] + dy;
            if (y < 0 || y >= height) continue;
            void* pixels =
                cell_at(image, dtype, (channel * height + y) * width + left * stride[1] + dx);
            void* line = cell_at(unfolded, dtype, (p * rows + row) * columns + left);
            if (stride[1] == 1 && folding)
                combine_strips(COMBINE_ADD, dtype, pixels, line, pixels, count);
            else if (stride[1] == 1)
                memcpy(line, pixels, count * cell_size(dtype));
            else if (folding)
                for (int64_t x = 0; x < count; x++)
                    write_real(pixels, dtype, x * stride[1],
                               read_cell(pixels, dtype, x * stride[1]) + read_cell(line, dtype, x));
            else
                for (int64_t x = 0; x < count; x++)
                    write_real(line, dtype, x, read_cell(pixels, dtype, x * stride[1]));
        }
    }
}

static void run_band(const Plan* plan, void* unfolded, int64_t n, int64_t first, int64_t rows) {
    const Call* call = plan->call;
    const int64_t outputs = plan->result[1];
    const int64_t area = plan->result[2] * plan->result[3];
    const int64_t places = rows * plan->result[3];
    const int64_t image = n * span_cells(&call->inputs[0]->shape, 1, 4);
    const int64_t start = n * outputs * area + first * plan->result[3];
    const Matrix kernels = row_major(call->inputs[1]->data, plan->patch);
    const Matrix patches = row_major(unfolded, places);
    if (!call->gradients || call->gradients[1].mode)
        unfold(plan, cells_from(call->inputs[0], image), unfolded, first, rows, false);
    if (!call->gradients) {
        gemm(&(Gemm){.dtype = plan->dtype,
                     .m = outputs,
                     .n = places,
                     .k = plan->patch,
                     .a = kernels,
                     .b = patches,
                     .c = cells_from(call->outputs[0], start),
                     .c_step = area});
        return;
    }
    const Matrix g = row_major(cells_from(call->backward[0], start), area);
    if (call->gradients[1].mode)
        gemm(&(Gemm){.dtype = plan->dtype,
                     .m = outputs,
                     .n = plan->patch,
                     .k = places,
                     .a = g,
                     .b = transposed(patches),
                     .c = cell_at(unfolded, plan->dtype, plan->unfolded_cells),
                     .c_step = plan->patch,
                     .accumulate = true});
    if (!call->gradients[0].mode) return;
    gemm(&(Gemm){.dtype = plan->dtype,
                 .m = plan->patch,
                 .n = places,
                 .k = outputs,
                 .a = transposed(kernels),
                 .b = g,
                 .c = unfolded,
                 .c_step = places});
    unfold(plan, cells_from(call->gradients[0].tensor, image), unfolded, first, rows, true);
}

static void run_lane(const void* context, int64_t lane) {
    const Plan* plan = context;
    void* unfolded = cell_at(plan->call->scratch, plan->dtype, lane * plan->lane_cells);
    if (plan->call->gradients)
        fill_strip(plan->dtype, cell_at(unfolded, plan->dtype, plan->unfolded_cells), 0,
                   plan->result[1] * plan->patch);
    for (int64_t n = plan->image[0] * lane / plan->lanes;
         n < plan->image[0] * (lane + 1) / plan->lanes; n++)
        for (int64_t row = 0; row < plan->result[2]; row += plan->band)
            run_band(plan, unfolded, n, row, lesser(plan->band, plan->result[2] - row));
}

static Status run(const void* function, const Call* call) {
    const Shape* result = &call->outputs[0]->shape;
    const Plan plan =
        plan_bands(function, call, &call->inputs[0]->shape, &call->inputs[1]->shape, result);
    if (call->gradients) summable_gradient(call, 0);
    if (result->size[1] == 0) return STATUS_OK;
    parallel_for(plan.lanes, shape_cells(result) * (1 + 0.1 * plan.patch), run_lane, &plan);
    if (call->gradients && call->gradients[1].mode)
        sum_rows(plan.dtype,
                 cell_at(call->scratch, plan.dtype, plan.lanes ? plan.unfolded_cells : 0),
                 plan.lane_cells, plan.lanes, plan.result[1] * plan.patch, gradient_cells(call, 1),
                 accumulates(&call->gradients[1]));
    return STATUS_OK;
}

static const Operation CONV_2D = {
    .name = "Conv2D",
    .min_inputs = 2,
    .max_inputs = 2,
    .shape = shape,
    .forward = run,
    .gradient = run,
};

Function* create_conv_2d(const int64_t* stride, const int64_t* padding) {
    for (int axis = 0; axis < 2; axis++)
        if (!stride || !padding || stride[axis] < 1 || stride[axis] > INT_MAX ||
            padding[axis] < 0 || padding[axis] > INT_MAX)
            return REFUSE("Conv2D: expected a positive stride, and padding that is not negative");
    return CREATE(Conv_2d, &CONV_2D, .stride = {stride[0], stride[1]},
                  .padding = {padding[0], padding[1]});
}
