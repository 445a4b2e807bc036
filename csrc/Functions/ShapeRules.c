#include "ShapeRules.h"

Status in_place_shape(UNUSED const void* function, Signature* signature) {
    signature->in_place = input_bit(0);
    return STATUS_OK;
}

Status no_derivative(UNUSED const void* function, UNUSED Shape* shape) {
    return report_error(STATUS_BAD_VALUE, "it has no `derivative`; use the gradient");
}

Status expect_row(Signature* signature, int input, const char* what) {
    const Shape* row = &signature->inputs[input];
    int64_t width = row_width(signature->outputs);
    REQUIRE(row->rank <= signature->outputs->rank && row_count(row) == 1 &&
                match_size(signature, &width, row_width(row)),
            "%s must be one row of the result", what);
    return STATUS_OK;
}

Status expect_lengths(Signature* signature, int input, int64_t* sequences) {
    const Shape* lengths = &signature->inputs[input];
    TRY(expect_type(signature, input, DTYPE_INT64, "lengths"));
    REQUIRE(lengths->rank == 1, "lengths must be a vector");
    *sequences = lengths->size[0];
    return STATUS_OK;
}

Status sequence_offsets(const Tensor* lengths, int64_t tokens, int64_t* offsets) {
    const int64_t count = lengths->shape.size[0];
    offsets[0] = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t length = ((const int64_t*) lengths->data)[i];
        REQUIRE(length >= 0, "lengths cannot be negative, got %" PRId64, length);
        offsets[i + 1] = add_sizes(offsets[i], length);
    }
    REQUIRE(offsets[count] == tokens,
            "expected lengths that add up to %" PRId64 " tokens, got %" PRId64, tokens,
            offsets[count]);
    return STATUS_OK;
}
