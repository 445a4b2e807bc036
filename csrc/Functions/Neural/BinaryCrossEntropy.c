#include "Functions/Losses.h"

#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/Traversal.h"

#define KERNEL_TEXT "Functions/Neural/BinaryCrossEntropy.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(binary_losses);
KERNEL_TABLE(binary_slopes);

enum { LOGITS, TARGETS };

static Status shape(UNUSED const void* function, Signature* signature) {
    signature->reads = input_bit(LOGITS) | input_bit(TARGETS);
    return expect_shape(signature, TARGETS, signature->inputs[LOGITS], "the targets");
}

static void forward_range(const void* context, int64_t first, int64_t count) {
    const Call* call = ((const Job*) context)->call;
    PICK(binary_losses, call_dtype(call))(cells_from(call->inputs[LOGITS], first),
                                          cells_from(call->inputs[TARGETS], first),
                                          cells_from(call->outputs[0], first), count);
}

static void gradient_range(const void* context, int64_t first, int64_t count) {
    const Call* call = ((const Job*) context)->call;
    for (int input = LOGITS; input <= TARGETS; input++) {
        const Gradient* target = &call->gradients[input];
        if (!target->mode) continue;
        PICK(binary_slopes, call_dtype(call))(
            cells_from(call->inputs[LOGITS], first), cells_from(call->inputs[TARGETS], first),
            cells_from(call->backward[0], first), cells_from(target->tensor, first), count,
            input == TARGETS, accumulates(target));
    }
}

static Status forward(const void* function, const Call* call) {
    return each_range(function, call, 3, forward_range);
}

static Status gradient(const void* function, const Call* call) {
    return each_range(function, call, 2, gradient_range);
}

static const Operation BINARY_CROSS_ENTROPY = {
    .name = "BinaryCrossEntropy",
    .min_inputs = 2,
    .max_inputs = 2,
    .shape = shape,
    .forward = forward,
    .gradient = gradient,
};

Function* sp_create_binary_cross_entropy(void) {
    return create_plain(&BINARY_CROSS_ENTROPY);
}
