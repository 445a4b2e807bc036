#include "Functions/Convolution.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"

typedef struct {
    Function function;
    int64_t region[2];
    bool average;
} Subsampling;

static Status shape(const void* function, Signature* signature) {
    const Subsampling* self = function;
    REQUIRE(signature->inputs->rank == 4, "expected images of four axes");
    for (int axis = 0; axis < 2; axis++) {
        int64_t* size = &signature->outputs->size[2 + axis];
        *size = *size < 0 ? SIZE_UNKNOWN : *size / self->region[axis];
    }
    signature->reads = signature->reads_outputs = !self->average;
    return STATUS_OK;
}

/* Where the regions of an output row start in the input. */
static int64_t first_cell(const Row* row) {
    const int64_t* input = row->call->inputs[0]->shape.size;
    const int64_t rows = row->call->outputs[0]->shape.size[2];
    return (row->index / rows * input[2] +
            row->index % rows * ((const Subsampling*) row->function)->region[0]) *
           input[3];
}

/* Under a maximum, the sum takes only NaNs, which it then passes on. */
static inline __attribute__((always_inline)) void subsample(const Row* row, Dtype dtype,
                                                            bool average) {
    const int64_t* region = ((const Subsampling*) row->function)->region;
    const int64_t width = row->call->inputs[0]->shape.size[3];
    const void* x = cells_from(row->call->inputs[0], first_cell(row));
    void* y = row_output(row);
    for (int64_t column = 0; column < row->width; column++) {
        double sum = 0, largest = -INFINITY;
        for (int64_t dy = 0; dy < region[0]; dy++)
            for (int64_t dx = 0; dx < region[1]; dx++) {
                const double cell = read_cell(x, dtype, dy * width + column * region[1] + dx);
                sum += average || cell != cell ? cell : 0;
                largest = cell > largest ? cell : largest;
            }
        write_real(y, dtype, column, average ? sum / (region[0] * region[1]) : sum + largest);
    }
}

static void forward_row(const Row* row) {
    const bool average = ((const Subsampling*) row->function)->average;
    if (row->dtype == DTYPE_FLOAT32)
        average ? subsample(row, DTYPE_FLOAT32, true) : subsample(row, DTYPE_FLOAT32, false);
    else
        average ? subsample(row, DTYPE_FLOAT64, true) : subsample(row, DTYPE_FLOAT64, false);
}

static void gradient_row(const Row* row) {
    const Subsampling* self = row->function;
    const Dtype dtype = row->dtype;
    const int64_t* region = self->region;
    const int64_t width = row->call->inputs[0]->shape.size[3];
    const int64_t first = first_cell(row);
    const void* x = row->call->inputs[0]->data;
    void* sums = row->call->gradients->tensor->data;
    for (int64_t column = 0; column < row->width; column++) {
        const double g = read_cell(row_backward(row), dtype, column) /
                         (self->average ? region[0] * region[1] : 1);
        const double largest = self->average ? 0 : read_cell(row_output(row), dtype, column);
        bool found = false;
        for (int64_t dy = 0; !found && dy < region[0]; dy++)
            for (int64_t dx = 0; !found && dx < region[1]; dx++) {
                const int64_t cell = first + dy * width + column * region[1] + dx;
                found = !self->average && !(read_cell(x, dtype, cell) < largest) &&
                        (largest == largest || isnan(read_cell(x, dtype, cell)));
                if (self->average || found)
                    write_real(sums, dtype, cell, read_cell(sums, dtype, cell) + g);
            }
    }
}

static double region_cycles(const Subsampling* self) {
    return 2. * self->region[0] * self->region[1];
}

ROW_PASS(forward, forward_row, region_cycles(function))

static Status gradient(const void* function, const Call* call) {
    summable_gradient(call, 0);
    return each_row(function, call, 2 * region_cycles(function), gradient_row);
}

static const Operation SUBSAMPLING_2D = {
    .name = "Subsampling2D",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_REAL,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
    .derivative_shape = no_derivative,
};

Function* create_subsampling_2d(const int64_t* region, bool average) {
    if (!region || region[0] < 1 || region[1] < 1)
        return REFUSE("Subsampling2D: expected a positive region");
    return CREATE(Subsampling, &SUBSAMPLING_2D, .region = {region[0], region[1]},
                  .average = average);
}
