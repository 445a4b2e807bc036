#include "Functions/Arithmetic.h"

#include "Functions/Creation.h"
#include "Functions/Traversal.h"
#include "Broadcast.h"

static Status where_shape(UNUSED const void* function, Signature* signature) {
    TRY(expect_real(signature, 1, "the choices"));
    TRY(expect_type(signature, 2, signature->inputs[1].dtype, "both choices"));
    signature->outputs->dtype = signature->inputs[1].dtype;
    signature->reads = 1;
    return broadcast_inputs(signature);
}

/* The context lists the strips that stand for `yes` and `no`; 0 stands for zeros. */
static void select_formula(const void* context, Dtype dtype, const void* const* strips,
                           void* result, int64_t count) {
    const int* choices = context;
    select_strips(dtype, strips[0], choices[0] ? strips[choices[0]] : NULL,
                  choices[1] ? strips[choices[1]] : NULL, result, count);
}

static Status where_forward(UNUSED const void* function, const Call* call) {
    broadcast(call, call->outputs[0], false, call->inputs, 3, select_formula, (int[]){1, 2});
    return STATUS_OK;
}

static Status where_gradient(UNUSED const void* function, const Call* call) {
    Tensor* const tensors[] = {call->inputs[0], call->backward[0]};
    summable_gradient(call, 0); /* a condition's gradient is zero */
    for (int i = 1; i <= 2; i++)
        if (call->gradients[i].mode)
            broadcast(call, call->gradients[i].tensor, accumulates(&call->gradients[i]), tensors, 2,
                      select_formula, (int[]){i == 1, i == 2});
    return STATUS_OK;
}

static const Operation WHERE = {
    .name = "Where",
    .min_inputs = 3,
    .max_inputs = 3,
    .types = TYPES_MIXED,
    .shape = where_shape,
    .forward = where_forward,
    .gradient = where_gradient,
};

Function* create_where(void) {
    return create_plain(&WHERE);
}
