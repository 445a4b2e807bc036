#include "Pointwise.h"

#include "Kernels/Vector.h"

const Pointwise* as_pointwise(const Function* function) {
    const Operation* operation = operation_of(function);
    return operation->forward == pointwise_forward ? (const Pointwise*) operation : NULL;
}

bool slope_needs_input(const Function* function, bool java) {
    const Pointwise* kind = as_pointwise(function);
    return kind->from_input[0][0] && !(java && kind->from_output[0][0]);
}

void pointwise_value(const Function* function, Dtype dtype, const void* x, void* y, int64_t count) {
    PICK(as_pointwise(function)->value, dtype)(function, x, y, count);
}

void pointwise_slope(const Function* function, Dtype dtype, bool java, const void* x, const void* y,
                     const void* g, void* dx, int64_t count, bool accumulate) {
    const Pointwise* kind = as_pointwise(function);
    if (slope_needs_input(function, java))
        PICK(kind->from_input, dtype)(function, x, g, dx, count, accumulate);
    else
        PICK(kind->from_output, dtype)(function, kind->linear ? g : y, g, dx, count, accumulate);
}

Status pointwise_shape(const void* function, Signature* signature) {
    signature->reads = slope_needs_input(function, signature->java);
    signature->reads_outputs = !signature->reads && !as_pointwise(function)->linear;
    signature->in_place = 1;
    return STATUS_OK;
}

/* NumPy aligns a result to 16 bytes, so every other store would straddle two cache lines. */
static void forward_range(const void* context, int64_t first, int64_t count) {
    const Job* job = context;
    const Tensor *x = job->call->inputs[0], *y = job->call->outputs[0];
    const Dtype dtype = y->shape.dtype;
    const int64_t head =
        count < 1024 ? 0 : -(uintptr_t) cells_from(y, first) % ALIGNMENT / cell_size(dtype);
    if (head)
        pointwise_value(job->function, dtype, cells_from(x, first), cells_from(y, first), head);
    pointwise_value(job->function, dtype, cells_from(x, first + head), cells_from(y, first + head),
                    count - head);
}

static void gradient_range(const void* context, int64_t first, int64_t count) {
    const Job* job = context;
    const Call* call = job->call;
    pointwise_slope(job->function, call_dtype(call), call->java, cells_from(call->inputs[0], first),
                    cells_from(call->outputs[0], first), cells_from(call->backward[0], first),
                    cells_from(call->gradients->tensor, first), count,
                    accumulates(call->gradients));
}

Status pointwise_forward(const void* function, const Call* call) {
    return each_range(function, call, as_pointwise(function)->cycles, forward_range);
}

Status pointwise_gradient(const void* function, const Call* call) {
    return each_range(function, call, as_pointwise(function)->cycles, gradient_range);
}
