#include "Functions/Sequences.h"
#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"

#define KERNEL_TEXT "Functions/Sequence/Bag.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(add_rows);

enum { BLOCK = 32 }; /* of the rows that are summed before they join the rest */

static Status shape(UNUSED const void* function, Signature* signature) {
    TRY(expect_real(signature, 0, "the table"));
    TRY(expect_type(signature, 1, DTYPE_INT64, "the indices"));
    REQUIRE(signature->inputs[0].rank == 2 && signature->inputs[1].rank == 1,
            "expected a matrix and a vector of indices");
    TRY(expect_lengths(signature, 2, &signature->outputs->size[0]));
    signature->scratch = multiply_sizes(add_sizes(signature->outputs->size[0], 1), sizeof(int64_t));
    return STATUS_OK;
}

static Status mean_of(const Call* call, int64_t first, int64_t end, void* y) {
    const Tensor* table = call->inputs[0];
    const int64_t height = table->shape.size[0], width = table->shape.size[1];
    const int64_t* indices = call->inputs[1]->data;
    memset(y, 0, width * cell_size(table->shape.dtype));
    for (int64_t start = first; start < end; start += BLOCK) {
        const int count = lesser(BLOCK, end - start);
        const void* rows[BLOCK];
        for (int i = 0; i < count; i++) {
            const int64_t row = indices[start + i];
            REQUIRE(row >= 0 && row < height,
                    "index %" PRId64 " is out of range for a table of %" PRId64 " rows", row,
                    height);
            rows[i] = cells_from(table, row * width);
        }
        PICK(add_rows, table->shape.dtype)(y, rows, count, 1. / (end - first), width);
    }
    return STATUS_OK;
}

static Status forward(UNUSED const void* function, const Call* call) {
    const Shape* output = &call->outputs[0]->shape;
    int64_t* starts = call->scratch;
    TRY(sequence_offsets(call->inputs[2], call->inputs[1]->shape.size[0], starts));
    for (int64_t i = 0; i < output->size[0]; i++)
        TRY(mean_of(call, starts[i], starts[i + 1],
                    cells_from(call->outputs[0], i * output->size[1])));
    return STATUS_OK;
}

static const Operation BAG = {
    .name = "Bag",
    .min_inputs = 3,
    .max_inputs = 3,
    .types = TYPES_MIXED,
    .shape = shape,
    .forward = forward,
};

Function* sp_create_bag(void) {
    return create_plain(&BAG);
}
