#include "Broadcast.h"

Status broadcast_inputs(Signature* signature) {
    for (int i = 1; i < signature->input_count; i++)
        TRY(broadcast_shapes(signature, signature->outputs, &signature->inputs[i]));
    for (int i = 0; i < signature->input_count; i++) {
        const Shape* input = &signature->inputs[i];
        bool same = same_shape(input, signature->outputs);
        for (int axis = 0; axis < input->rank; axis++) same &= input->size[axis] != SIZE_UNKNOWN;
        if (same) signature->in_place |= input_bit(i);
    }
    return STATUS_OK;
}

void broadcast(const Call* call, const Tensor* target, bool accumulate, Tensor* const* tensors,
               int count, Formula formula, const void* context) {
    Nest nest;
    start_nest(&nest, &call->outputs[0]->shape);
    nest.output = broadcast_walk(target->data, &target->shape, nest.rank);
    for (; nest.input_count < count; tensors++)
        nest.inputs[nest.input_count++] =
            broadcast_walk((*tensors)->data, &(*tensors)->shape, nest.rank);
    fold_nest(&nest, formula, context, COMBINE_ADD, accumulate);
}
