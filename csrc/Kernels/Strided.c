#include "Strided.h"

#include "Nest.h"

void add_cells(const Tensor* target, const Tensor* source) {
    Nest nest;
    start_nest(&nest, &target->shape);
    nest.output = (Walk){.data = target->data, .dtype = target->shape.dtype, .stride = {0}};
    nest.inputs[nest.input_count++] =
        (Walk){.data = source->data, .dtype = source->shape.dtype, .stride = {0}};
    memcpy(nest.output.stride, target->stride, sizeof target->stride);
    memcpy(nest.inputs[0].stride, source->stride, sizeof source->stride);
    fold_nest(&nest, NULL, NULL, COMBINE_ADD, true);
}
