#include "Switch.h"

#include "Creation.h"
#include "ShapeRules.h"
#include "Traversal.h"

static int64_t latch(const void* function) {
    return __atomic_load_n(&((const Switch*) function)->turn, __ATOMIC_RELAXED);
}

/* All of the cells or none. An input that is switched off is not read, so a NaN cannot leak. */
static Status let_through(const Call* call, const Tensor* target, const Tensor* source,
                          bool accumulate) {
    const int64_t cells = shape_cells(&target->shape);
    emit_prefix(call_dtype(call), target->data, source->data, call->latched ? cells : 0, cells,
                accumulate);
    return STATUS_OK;
}

static Status forward(UNUSED const void* function, const Call* call) {
    return let_through(call, call->outputs[0], call->inputs[0], false);
}

static Status gradient(UNUSED const void* function, const Call* call) {
    return let_through(call, call->gradients->tensor, call->backward[0],
                       accumulates(call->gradients));
}

static const Operation SWITCH = {
    .name = "Switch",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_REAL,
    .shape = in_place_shape,
    .forward = forward,
    .gradient = gradient,
    .latch = latch,
};

Switch_ptr create_switch(bool turn) {
    return NEW_FUNCTION(Switch, &SWITCH, .turn = turn);
}

void set_turn(Switch_ptr function, bool turn) {
    __atomic_store_n(&function->turn, turn, __ATOMIC_RELAXED);
}

NAMED_CALLS(switch, Switch)
