#include "Functions/Along.h"

#include "Functions/Creation.h"
#include "Functions/Traversal.h"
#include "Lines.h"

typedef struct {
    Function function;
    int axis;
} Cumsum;

static Status shape(const void* function, Signature* signature) {
    return expect_axis(signature->inputs, ((const Cumsum*) function)->axis);
}

enum { BAND = 64 }; /* neighbouring lines, which are summed together */

/* The gradient is the same sum from the other end. */
typedef struct {
    const Tensor *source, *target;
    Lines lines;
    bool backwards, accumulate;
} Sums;

static void sum_bands(const void* context, int64_t first, int64_t count) {
    const Sums* job = context;
    const Lines lines = job->lines;
    const Dtype dtype = job->source->shape.dtype;
    const int64_t bands = divide_up(lines.step, BAND);
    const void* x = job->source->data;
    void* y = job->target->data;
    for (int64_t band = first; band < first + count; band++) {
        const int64_t column = band % bands * BAND;
        const int64_t width = lesser(BAND, lines.step - column);
        double reals[BAND] = {0};
        uint64_t wholes[BAND] = {0};
        for (int64_t i = 0; i < lines.length; i++) {
            const int64_t row = job->backwards ? lines.length - 1 - i : i;
            const int64_t start = (band / bands * lines.length + row) * lines.step + column;
            for (int64_t j = 0; j < width; j++) {
                if (dtype == DTYPE_INT64) {
                    wholes[j] += ((const uint64_t*) x)[start + j];
                    ((uint64_t*) y)[start + j] = wholes[j];
                } else {
                    const double before = job->accumulate ? read_cell(y, dtype, start + j) : 0;
                    reals[j] += read_cell(x, dtype, start + j);
                    write_real(y, dtype, start + j, before + reals[j]);
                }
            }
        }
    }
}

static Status run(const void* function, Sums job) {
    if (shape_cells(&job.source->shape) == 0) return STATUS_OK;
    job.lines = lines_along(&job.source->shape, ((const Cumsum*) function)->axis);
    parallel_ranges(job.lines.blocks * divide_up(job.lines.step, BAND),
                    40 + 2. * job.lines.length * lesser(job.lines.step, BAND), sum_bands, &job);
    return STATUS_OK;
}

static Status forward(const void* function, const Call* call) {
    return run(function, (Sums){.source = call->inputs[0], .target = call->outputs[0]});
}

static Status gradient(const void* function, const Call* call) {
    return run(function, (Sums){.source = call->backward[0],
                                .target = call->gradients->tensor,
                                .backwards = true,
                                .accumulate = accumulates(call->gradients)});
}

static const Operation CUMSUM = {
    .name = "Cumsum",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_SAME,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

Function* sp_create_cumsum(int axis) {
    return CREATE(Cumsum, &CUMSUM, .axis = axis);
}
