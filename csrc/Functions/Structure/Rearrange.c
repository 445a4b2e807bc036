/* Reshape, Permute and Slice. */
#include "Functions/Rearrange.h"

#include "Kernels/Strided.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"

typedef struct {
    Function function;
    int rank;
    int64_t sizes[MAX_RANK];
    int order[MAX_RANK];
    Range ranges[MAX_RANK];
} Axes;

static Status check_rank(int rank, const void* list) {
    REQUIRE(rank >= 0 && rank <= MAX_RANK && (list || !rank), "expected at most %d axes, got %d",
            MAX_RANK, rank);
    return STATUS_OK;
}

/* Copied axes cancel. What is left of the input is a number times some symbols. */
static Status reshape_shape(const void* function, Signature* signature) {
    const Axes* self = function;
    Shape rest = *signature->inputs, *output = signature->outputs;
    int64_t stated = 1, number = 1, symbols = 1, *open = NULL;
    output->rank = self->rank;
    for (int axis = 0; axis < self->rank; axis++) {
        const int64_t size = output->size[axis] = self->sizes[axis];
        const int64_t source = size < -1 ? -2 - size : -1;
        REQUIRE(source < rest.rank, "the input has no axis %" PRId64, source);
        if (source >= 0) {
            output->size[axis] = rest.size[source];
            rest.size[source] = 1;
        } else if (size == -1)
            open = &output->size[axis];
        else
            stated = multiply_sizes(stated, size);
    }
    for (int axis = 0; axis < rest.rank; axis++) {
        int64_t* product = rest.size[axis] < 0 ? &symbols : &number;
        *product = multiply_sizes(*product, rest.size[axis]);
    }
    if (symbols == 1)
        REQUIRE(open ? stated > 0 && number % stated == 0 : number == stated,
                "the cells do not fill shape %s", shape_text(output).text);
    if (open) *open = symbols == 1 ? number / stated : number == stated ? symbols : SIZE_UNKNOWN;
    signature->view = true;
    return STATUS_OK;
}

static const Operation RESHAPE = {
    .name = "Reshape",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_SAME,
    .shape = reshape_shape,
    .forward = NULL,
    .gradient = pass_gradient,
    .derivative_shape = no_derivative,
};

Function* create_reshape(int rank, const int64_t* sizes) {
    Axes self = {.function = BUILT_IN(&RESHAPE), .rank = rank};
    unsigned seen = 0;
    if (check_rank(rank, sizes)) return NULL;
    for (int axis = 0; axis < rank; axis++) {
        const int64_t size = self.sizes[axis] = sizes[axis];
        if (size >= 0) continue;
        if (size < -1 - MAX_RANK || seen & 1u << -size)
            return REFUSE("Reshape: only one size can be -1, and an axis can be copied once");
        seen |= 1u << -size;
    }
    return copy_function(&self, sizeof self, 0);
}

static Status permute_shape(const void* function, Signature* signature) {
    const Axes* self = function;
    REQUIRE(signature->inputs->rank == self->rank, "expected %d axes", self->rank);
    *signature->outputs = permute_axes(&(Tensor){.shape = *signature->inputs}, self->order).shape;
    return STATUS_OK;
}

static Status permute_forward(const void* function, const Call* call) {
    const Tensor view = permute_axes(call->inputs[0], ((const Axes*) function)->order);
    copy_cells(call->outputs[0], &view);
    return STATUS_OK;
}

static Status permute_gradient(const void* function, const Call* call) {
    const Tensor view = permute_axes(call->gradients->tensor, ((const Axes*) function)->order);
    emit_tensor(&view, call->backward[0], accumulates(call->gradients));
    return STATUS_OK;
}

static const Operation PERMUTE = {
    .name = "Permute",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_SAME,
    .shape = permute_shape,
    .forward = permute_forward,
    .gradient = permute_gradient,
    .derivative_shape = no_derivative,
};

Function* create_permute(int rank, const int* order) {
    Axes self = {.function = BUILT_IN(&PERMUTE), .rank = rank};
    if (check_rank(rank, order) || check_permutation(order, rank)) return NULL;
    for (int axis = 0; axis < rank; axis++) self.order[axis] = order[axis];
    return copy_function(&self, sizeof self, 0);
}

static int64_t clamp_end(int64_t end, int64_t size, bool backward) {
    return greater(lesser(end < 0 ? end + size : end, size - backward), -backward);
}

/* How many places a range takes from an axis, and the first of them. */
static int64_t range_length(Range range, int64_t size, int64_t* start) {
    const bool backward = range.step < 0;
    *start = clamp_end(range.start, size, backward);
    const int64_t span = clamp_end(range.stop, size, backward) - *start;
    return greater(backward ? divide_up(-span, -range.step) : divide_up(span, range.step), 0);
}

static Status slice_shape(const void* function, Signature* signature) {
    const Axes* self = function;
    REQUIRE(self->rank <= signature->inputs->rank, "expected at least %d axes", self->rank);
    for (int axis = 0; axis < self->rank; axis++) {
        const Range range = self->ranges[axis];
        const bool whole =
            range.step == 1
                ? (range.start == 0 || range.start == INT64_MIN) && range.stop == INT64_MAX
                : range.step == -1 && range.start == INT64_MAX && range.stop == INT64_MIN;
        int64_t start, *size = &signature->outputs->size[axis];
        if (!whole) *size = *size < 0 ? SIZE_UNKNOWN : range_length(range, *size, &start);
    }
    return STATUS_OK;
}

static Tensor sliced(const Axes* self, Tensor view) {
    for (int axis = 0; axis < self->rank; axis++) {
        int64_t start;
        const int64_t length = range_length(self->ranges[axis], view.shape.size[axis], &start);
        narrow_axis(&view, axis, start, length, self->ranges[axis].step);
    }
    return view;
}

static Status slice_forward(const void* function, const Call* call) {
    const Tensor view = sliced(function, *call->inputs[0]);
    copy_cells(call->outputs[0], &view);
    return STATUS_OK;
}

static Status slice_gradient(const void* function, const Call* call) {
    const Tensor view = sliced(function, *call->gradients->tensor);
    summable_gradient(call, 0);
    emit_tensor(&view, call->backward[0], accumulates(call->gradients));
    return STATUS_OK;
}

static const Operation SLICE = {
    .name = "Slice",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_SAME,
    .shape = slice_shape,
    .forward = slice_forward,
    .gradient = slice_gradient,
    .derivative_shape = no_derivative,
};

Function* create_slice(int count, const Range* ranges) {
    Axes self = {.function = BUILT_IN(&SLICE), .rank = count};
    if (check_rank(count, ranges)) return NULL;
    for (int axis = 0; axis < count; axis++) {
        self.ranges[axis] = ranges[axis];
        self.ranges[axis].step = greater(ranges[axis].step, -INT64_MAX);
        if (ranges[axis].step == 0) return REFUSE("Slice: a step cannot be zero");
    }
    return copy_function(&self, sizeof self, 0);
}
