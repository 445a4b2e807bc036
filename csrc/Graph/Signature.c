/* Running shape rules, and the checks that they share. */
#include "Operations.h"

#include <stdio.h>

bool match_size(Signature* signature, int64_t* size, int64_t other) {
    if (*size == other) return true;
    if (*size >= 0 && other >= 0) return false;
    if (*size != SIZE_UNKNOWN && other != SIZE_UNKNOWN &&
        signature->assumed_count + 2 <= signature->assumed_capacity) {
        signature->assumed[signature->assumed_count++] = *size;
        signature->assumed[signature->assumed_count++] = other;
    }
    if (other >= 0 || *size == SIZE_UNKNOWN) *size = other;
    return true;
}

Status expect_real(const Signature* signature, int input, const char* what) {
    if (signature->inputs[input].dtype != DTYPE_INT64) return STATUS_OK;
    return report_error(STATUS_BAD_TYPE, "%s must be float32 or float64, not int64", what);
}

Status expect_type(const Signature* signature, int input, Dtype dtype, const char* what) {
    const Dtype found = signature->inputs[input].dtype;
    if (found == dtype) return STATUS_OK;
    return report_error(STATUS_BAD_TYPE, "%s must be %s, not %s", what, dtype_name(dtype),
                        dtype_name(found));
}

Status expect_shape(Signature* signature, int input, Shape expected, const char* what) {
    TRY(expect_type(signature, input, expected.dtype, what));
    const Shape* found = &signature->inputs[input];
    bool fits = found->rank == expected.rank;
    for (int axis = 0; fits && axis < expected.rank; axis++)
        fits = match_size(signature, &expected.size[axis], found->size[axis]);
    REQUIRE(fits, "%s must have shape %s", what, shape_text(&expected).text);
    return STATUS_OK;
}

Status broadcast_shapes(Signature* signature, Shape* shape, const Shape* other) {
    const Shape own = *shape;
    shape->rank = greater(own.rank, other->rank);
    for (int back = 1; back <= shape->rank; back++) {
        int64_t size = back <= own.rank ? own.size[own.rank - back] : 1;
        const int64_t theirs = back <= other->rank ? other->size[other->rank - back] : 1;
        if (size == 1) size = theirs;
        REQUIRE(theirs == 1 || match_size(signature, &size, theirs), "the shapes do not broadcast");
        shape->size[shape->rank - back] = size;
    }
    return STATUS_OK;
}

static Status apply_rule(const Function* function, Signature* signature) {
    const Operation* operation = operation_of(function);
    const int outputs = function_output_count(function);
    if (operation->types == TYPES_REAL) TRY(expect_real(signature, 0, "its input"));
    for (int i = 1; operation->types != TYPES_MIXED && i < signature->input_count; i++)
        TRY(expect_type(signature, i, signature->inputs[0].dtype, "every input"));
    for (int i = 0; i < outputs; i++) signature->outputs[i] = signature->inputs[0];
    TRY(operation->shape(function, signature));
    for (int i = 0; i < outputs; i++) TRY(check_shape(&signature->outputs[i], true));
    return STATUS_OK;
}

/* Puts the function's name before a rule's complaint, and the shapes that it saw after it. */
static Status explain(Status status, const Function* function, const Signature* signature) {
    enum { SHOWN = 6 };
    char shapes[SHOWN * (sizeof(Shape_text) + 2)];
    size_t used = 0;
    for (int i = 0; i < lesser(signature->input_count, SHOWN); i++)
        used += snprintf(shapes + used, sizeof shapes - used, "%s%s", i ? ", " : "",
                         shape_text(&signature->inputs[i]).text);
    return report_error(status, "%s: %s; got %s%s", function_name(function), last_error(), shapes,
                        signature->input_count > SHOWN ? ", ..." : "");
}

Status infer_signature(const Function* function, Signature* signature) {
    REQUIRE(function && signature, "expected a function, got NULL");
    const Operation* operation = operation_of(function);
    const int count = signature->input_count, least = greater(operation->min_inputs, 1);
    if (count < least || count > operation->max_inputs)
        return report_error(STATUS_BAD_TYPE, "%s: expected at %s %d input(s), got %d",
                            operation->name, count < least ? "least" : "most",
                            count < least ? least : operation->max_inputs, count);
    for (int i = 0; i < count; i++) TRY(check_shape(&signature->inputs[i], true));
    const Status status = apply_rule(function, signature);
    return status ? explain(status, function, signature) : STATUS_OK;
}
