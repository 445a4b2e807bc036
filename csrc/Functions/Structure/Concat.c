/* Concat and Split, each the other's gradient. */
#include "Functions/StaticFunctions.h"
#include "Functions/Rearrange.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"

typedef struct {
    Function function;
    int axis, count;
    const int64_t* sizes; /* of Split's outputs, stored after the struct */
} Seam;

static int axis_of(const Seam* self, const Shape* shape) {
    return self->axis < 0 ? self->axis + shape->rank : self->axis;
}

static Status check_axis(const Seam* self, const Shape* shape) {
    REQUIRE(self->axis >= -shape->rank && self->axis < shape->rank, "there is no axis %d",
            self->axis);
    return STATUS_OK;
}

/* One side of a seam: the whole, or its parts. Gradients say how to write; tensors are read. */
typedef struct {
    const Tensor* whole;
    Tensor* const* parts;      /* their shapes, and their cells unless `gradients` has those */
    const Gradient* gradients; /* of the parts, or NULL */
    int axis, count;
    bool joining, accumulate; /* from the parts to the whole; adding to it */
} Move;

static void move_lines(const void* context, int64_t first, int64_t lines) {
    const Move* move = context;
    const Shape* shape = &move->whole->shape;
    const int64_t line = span_cells(shape, move->axis, shape->rank);
    for (int64_t i = 0, start = 0, width; i < move->count; i++, start += width) {
        const Gradient* gradient = move->gradients ? &move->gradients[i] : NULL;
        const Tensor* part = gradient ? gradient->tensor : move->parts[i];
        width = move->parts[i]->shape.size[move->axis] * move->whole->stride[move->axis];
        for (int64_t row = first; part && row < first + lines; row++) {
            void* inside = cells_from(move->whole, row * line + start);
            void* apart = cells_from(part, row * width);
            if (move->joining)
                emit_cells(shape->dtype, inside, apart, width, move->accumulate);
            else
                emit_cells(shape->dtype, apart, inside, width, gradient && accumulates(gradient));
        }
    }
}

static Status move_parts(const Seam* self, Move move) {
    const Shape* shape = &move.whole->shape;
    move.axis = axis_of(self, shape);
    if (shape_cells(shape) > 0)
        parallel_ranges(span_cells(shape, 0, move.axis),
                        20. * move.count + 0.3 * span_cells(shape, move.axis, shape->rank),
                        move_lines, &move);
    return STATUS_OK;
}

static Status concat_shape(const void* function, Signature* signature) {
    Shape* output = signature->outputs;
    TRY(check_axis(function, output));
    const int along = axis_of(function, output);
    for (int i = 1; i < signature->input_count; i++) {
        const Shape* part = &signature->inputs[i];
        bool fits = part->rank == output->rank;
        for (int axis = 0; fits && axis < part->rank; axis++)
            fits = axis == along || match_size(signature, &output->size[axis], part->size[axis]);
        REQUIRE(fits, "the parts may differ only in axis %d", along);
        output->size[along] = add_sizes(output->size[along], part->size[along]);
    }
    signature->cached = true;
    return STATUS_OK;
}

static Status concat_forward(const void* function, const Call* call) {
    return move_parts(function, (Move){.whole = call->outputs[0],
                                       .parts = call->inputs,
                                       .count = call->input_count,
                                       .joining = true});
}

static Status concat_gradient(const void* function, const Call* call) {
    return move_parts(function, (Move){.whole = call->backward[0],
                                       .parts = call->inputs,
                                       .gradients = call->gradients,
                                       .count = call->input_count});
}

static const Operation CONCAT = {
    .name = "Concat",
    .min_inputs = 1,
    .max_inputs = INT_MAX,
    .types = TYPES_SAME,
    .shape = concat_shape,
    .forward = concat_forward,
    .gradient = concat_gradient,
    .derivative_shape = no_derivative,
};

Function* create_concat(int axis) {
    return CREATE(Seam, &CONCAT, .axis = axis);
}

const Function* shared_concat(int axis) {
#define ALONG(number)                                                                              \
    {                                                                                              \
        .function = BUILT_IN(&CONCAT), .axis = number                                              \
    }
    static const Seam seams[MAX_RANK] = {ALONG(0), ALONG(1), ALONG(2), ALONG(3),
                                         ALONG(4), ALONG(5), ALONG(6), ALONG(7)};
    return &seams[axis].function;
}

static int split_count(const void* function) {
    return ((const Seam*) function)->count;
}

static Status split_shape(const void* function, Signature* signature) {
    const Seam* self = function;
    TRY(check_axis(self, signature->inputs));
    const int along = axis_of(self, signature->inputs);
    int64_t total = 0;
    for (int i = 0; i < self->count; i++)
        total = add_sizes(total, signature->outputs[i].size[along] = self->sizes[i]);
    REQUIRE(match_size(signature, &total, signature->inputs->size[along]),
            "expected %" PRId64 " places in axis %d", total, along);
    return STATUS_OK;
}

static Status split_forward(const void* function, const Call* call) {
    return move_parts(
        function,
        (Move){.whole = call->inputs[0], .parts = call->outputs, .count = split_count(function)});
}

static Status split_gradient(const void* function, const Call* call) {
    return move_parts(function, (Move){.whole = call->gradients->tensor,
                                       .parts = call->backward,
                                       .count = split_count(function),
                                       .joining = true,
                                       .accumulate = accumulates(call->gradients)});
}

static const Operation SPLIT = {
    .name = "Split",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_SAME,
    .shape = split_shape,
    .forward = split_forward,
    .gradient = split_gradient,
    .output_count = split_count,
    .derivative_shape = no_derivative,
};

Function* create_split(int axis, int count, const int64_t* sizes) {
    if (!sizes || count < 1) return REFUSE("Split: expected at least one size");
    for (int i = 0; i < count; i++)
        if (sizes[i] < 0) return REFUSE("Split: a size cannot be negative");
    Seam* self = copy_function(
        &(Seam){.function = BUILT_IN(&SPLIT), .axis = axis, .count = count, .sizes = NULL},
        sizeof *self, count * sizeof *sizes);
    if (self) self->sizes = memcpy(self + 1, sizes, count * sizeof *sizes);
    return (Function*) self;
}
