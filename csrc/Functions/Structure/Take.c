#include "Functions/Rearrange.h"
#include "Functions/Creation.h"
#include "Functions/Traversal.h"

static Status shape(UNUSED const void* function, Signature* signature) {
    const Shape *table = &signature->inputs[0], *indices = &signature->inputs[1];
    Shape* output = signature->outputs;
    TRY(expect_type(signature, 1, DTYPE_INT64, "the indices"));
    REQUIRE(table->rank > 0, "the table needs an axis of rows");
    output->rank = indices->rank + table->rank - 1;
    REQUIRE(output->rank <= MAX_RANK, "the result would have more than %d axes", MAX_RANK);
    for (int axis = 0; axis < output->rank; axis++)
        output->size[axis] =
            axis < indices->rank ? indices->size[axis] : table->size[axis - indices->rank + 1];
    signature->reads = input_bit(1);
    signature->row_sparse = input_bit(0);
    return STATUS_OK;
}

/* Copies rows out of the table, or adds the backward's rows to its gradient. Each index is checked
 * as it is used, since the caller's array could change under a run. */
static Status run(UNUSED const void* function, const Call* call) {
    const Shape* table = &call->inputs[0]->shape;
    const int64_t width = span_cells(table, 1, table->rank);
    const int64_t count = shape_cells(&call->inputs[1]->shape);
    void* sums = call->gradients ? summable_gradient(call, 0) : NULL;
    for (int64_t i = 0; i < count; i++) {
        const int64_t row = ((const int64_t*) call->inputs[1]->data)[i];
        REQUIRE(row >= 0 && row < table->size[0],
                "index %" PRId64 " is out of range for a table of %" PRId64 " rows", row,
                table->size[0]);
        if (sums) {
            mark_row(call->gradients, row);
            emit_cells(table->dtype, cell_at(sums, table->dtype, row * width),
                       cells_from(call->backward[0], i * width), width, true);
        } else {
            memcpy(cells_from(call->outputs[0], i * width),
                   cells_from(call->inputs[0], row * width), width * cell_size(table->dtype));
        }
    }
    return STATUS_OK;
}

static const Operation TAKE = {
    .name = "Take",
    .min_inputs = 2,
    .max_inputs = 2,
    .types = TYPES_MIXED,
    .shape = shape,
    .forward = run,
    .gradient = run,
};

Function* create_take(void) {
    return create_plain(&TAKE);
}
