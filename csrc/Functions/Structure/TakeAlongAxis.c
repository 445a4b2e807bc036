#include "Functions/Along.h"

#include "Kernels/Nest.h"
#include "Functions/Creation.h"
#include "Functions/Traversal.h"
#include "Lines.h"

typedef struct {
    Function function;
    int axis;
} Take_along_axis;

static Status shape(const void* function, Signature* signature) {
    const Shape* indices = &signature->inputs[1];
    const int axis = ((const Take_along_axis*) function)->axis;
    TRY(expect_axis(signature->inputs, axis));
    TRY(expect_type(signature, 1, DTYPE_INT64, "the indices"));
    REQUIRE(indices->rank == signature->inputs->rank, "the indices must have %d axes",
            signature->inputs->rank);
    signature->outputs->size[axis_number(indices, axis)] = 1;
    signature->reads = input_bit(1);
    return broadcast_shapes(signature, signature->outputs, indices);
}

/* Where a walk is at the start of one of the rows of `shape`. */
static int64_t row_offset(const Walk* walk, const Shape* shape, int64_t row) {
    int64_t offset = 0;
    for (int axis = shape->rank - 2; axis >= 0; axis--) {
        offset += row % shape->size[axis] * walk->stride[axis];
        row /= shape->size[axis];
    }
    return offset;
}

/* Copies cells out of the input, or adds the backward's to its gradient. */
static Status run(const void* function, const Call* call) {
    const Shape* result = &call->outputs[0]->shape;
    const Tensor* x = call->inputs[0];
    const Dtype dtype = result->dtype;
    const int axis = axis_number(result, ((const Take_along_axis*) function)->axis);
    const int last = result->rank - 1;
    const Walk indices = broadcast_walk(call->inputs[1]->data, &call->inputs[1]->shape, last + 1);
    Walk cells = broadcast_walk(x->data, &x->shape, last + 1);
    const int64_t length = x->shape.size[axis];
    const int64_t step = cells.stride[axis];
    const int64_t width = row_width(result);
    const int64_t rows = width ? row_count(result) : 0;
    void* sums = call->gradients ? summable_gradient(call, 0) : NULL;
    cells.stride[axis] = 0;
    for (int64_t row = 0; row < rows; row++) {
        const int64_t* chosen = (const int64_t*) indices.data + row_offset(&indices, result, row);
        const int64_t start = row_offset(&cells, result, row);
        for (int64_t column = 0; column < width; column++) {
            const int64_t index = chosen[column * indices.stride[last]];
            REQUIRE(index >= -length && index < length,
                    "index %" PRId64 " is out of range for an axis of %" PRId64, index, length);
            const int64_t from =
                start + column * cells.stride[last] + (index < 0 ? index + length : index) * step;
            const int64_t to = row * width + column;
            if (sums)
                write_real(sums, dtype, from,
                           read_cell(sums, dtype, from) +
                               read_cell(call->backward[0]->data, dtype, to));
            else
                memcpy(cells_from(call->outputs[0], to), cells_from(x, from), cell_size(dtype));
        }
    }
    return STATUS_OK;
}

static const Operation TAKE_ALONG_AXIS = {
    .name = "TakeAlongAxis",
    .min_inputs = 2,
    .max_inputs = 2,
    .types = TYPES_MIXED,
    .shape = shape,
    .forward = run,
    .gradient = run,
};

Function* sp_create_take_along_axis(int axis) {
    return CREATE(Take_along_axis, &TAKE_ALONG_AXIS, .axis = axis);
}
