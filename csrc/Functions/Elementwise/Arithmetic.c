#include "Links.h"

#include "Functions/StaticFunctions.h"
#include "Functions/Creation.h"
#include "Functions/Traversal.h"
#include "Broadcast.h"

static bool is_linear(const Arithmetic* self) {
    return self->combinator == COMBINE_ADD || self->combinator == COMBINE_SUBTRACT;
}

static Status shape(const void* function, Signature* signature) {
    signature->reads = is_linear(function) ? 0 : 3;
    signature->no_gradient = ((const Arithmetic*) function)->combinator == COMBINE_GREATER;
    return broadcast_inputs(signature);
}

static void combine_range(const void* context, int64_t first, int64_t count) {
    const Job* job = context;
    const Call* call = job->call;
    combine_strips(((const Arithmetic*) job->function)->combinator, call_dtype(call),
                   cells_from(call->inputs[0], first), cells_from(call->inputs[1], first),
                   cells_from(call->outputs[0], first), count);
}

static Status forward(const void* function, const Call* call) {
    if (is_whole(call, 0) && is_whole(call, 1))
        return each_range(function, call, 0.4, combine_range);
    broadcast(call, call->outputs[0], false, call->inputs, 2, combine_formula,
              &((const Arithmetic*) function)->combinator);
    return STATUS_OK;
}

typedef struct {
    const Arithmetic* self;
    int side;
} Slope;

/* The strips are g, then a and b if the slope depends on them. */
static void slope_formula(const void* context, Dtype dtype, const void* const* strips, void* result,
                          int64_t count) {
    const Slope* slope = context;
    const bool linear = is_linear(slope->self);
    combine_slope(slope->self->combinator, slope->side, dtype, strips[linear ? 0 : 1],
                  strips[linear ? 0 : 2], strips[0], result, count);
}

static Status gradient(const void* function, const Call* call) {
    const Arithmetic* self = function;
    Tensor* const tensors[] = {call->backward[0], call->inputs[0], call->inputs[1]};
    for (int side = 0; side < 2; side++) {
        const Gradient* target = &call->gradients[side];
        const bool unchanged = self->combinator == COMBINE_ADD || (is_linear(self) && side == 0);
        if (!target->mode) continue;
        if (unchanged && is_whole(call, side))
            emit_cells(call_dtype(call), target->tensor->data, tensors[0]->data,
                       shape_cells(&tensors[0]->shape), accumulates(target));
        else
            broadcast(call, target->tensor, accumulates(target), tensors, is_linear(self) ? 1 : 3,
                      unchanged ? NULL : slope_formula, &(Slope){.self = self, .side = side});
    }
    return STATUS_OK;
}

#define OF_TWO(title)                                                                              \
    {.name = title,                                                                                \
     .min_inputs = 2,                                                                              \
     .max_inputs = 2,                                                                              \
     .shape = shape,                                                                               \
     .forward = forward,                                                                           \
     .gradient = gradient}
static const Operation ARITHMETIC[COMBINE_LESS + 1] = {
    [COMBINE_ADD] = OF_TWO("Add"),           [COMBINE_SUBTRACT] = OF_TWO("Subtract"),
    [COMBINE_MULTIPLY] = OF_TWO("Multiply"), [COMBINE_DIVIDE] = OF_TWO("Divide"),
    [COMBINE_MAX] = OF_TWO("Maximum"),       [COMBINE_MIN] = OF_TWO("Minimum"),
    [COMBINE_POW] = OF_TWO("Pow"),           [COMBINE_GREATER] = OF_TWO("Greater"),
};

Function* create_arithmetic(Combinator combinator) {
    if ((unsigned) combinator > COMBINE_LESS || !ARITHMETIC[combinator].name)
        return REFUSE("expected add, subtract, multiply, divide, max, min, pow or greater");
    return CREATE(Arithmetic, &ARITHMETIC[combinator], .combinator = combinator);
}

const Arithmetic* as_arithmetic(const Function* function) {
    return operation_of(function)->forward == forward ? (const Arithmetic*) function : NULL;
}

const Function* shared_addition(void) {
    static const Arithmetic addition = {.function = BUILT_IN(&ARITHMETIC[COMBINE_ADD]),
                                        .combinator = COMBINE_ADD};
    return &addition.function;
}

const Function* shared_hadamard(void) {
    static const Arithmetic product = {.function = BUILT_IN(&ARITHMETIC[COMBINE_MULTIPLY]),
                                       .combinator = COMBINE_MULTIPLY};
    return &product.function;
}
