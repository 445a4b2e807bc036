#include "Kernels/Strided.h"
#include "Operations.h"

static Status two_slot_shape(const void* function, Signature* signature) {
    REQUIRE(((const Function*) function)->calculate, "it has no `calculate`");
    signature->reads_outputs = true;
    return STATUS_OK;
}

/* Checks and frees the tensor that a slot returned. */
static Status take_result(Tensor_ptr result, const char* slot, const Tensor* target,
                          bool accumulate) {
    if (!result) return report_error(STATUS_FUNCTION_FAILED, "`%s` returned NULL", slot);
    Status status = STATUS_OK;
    if (!same_shape(&result->shape, &target->shape)) {
        status = report_error(STATUS_BAD_VALUE, "expected `%s` to return %s %s, got %s %s", slot,
                              dtype_name(target->shape.dtype), shape_text(&target->shape).text,
                              dtype_name(result->shape.dtype), shape_text(&result->shape).text);
    } else if (accumulate) {
        add_cells(target, result);
    } else {
        copy_cells(target, result);
    }
    free_tensor(result);
    return status;
}

static Status two_slot_forward(const void* function, const Call* call) {
    const Function* self = function;
    return take_result(self->calculate(self, call->inputs[0]), "calculate", call->outputs[0],
                       false);
}

static Status two_slot_gradient(const void* function, const Call* call) {
    const Function* self = function;
    REQUIRE(self->derivative, "it has no `derivative`");
    return take_result(self->derivative(self, call->outputs[0], call->backward[0]), "derivative",
                       call->gradients->tensor, accumulates(call->gradients));
}

static const Operation TWO_SLOT = {
    .name = "Function",
    .min_inputs = 1,
    .max_inputs = 1,
    .shape = two_slot_shape,
    .forward = two_slot_forward,
    .gradient = two_slot_gradient,
};

const Operation* operation_of(const Function* function) {
    return function->operation ? function->operation : &TWO_SLOT;
}

const char* function_name(const Function* function) {
    return operation_of(function)->name;
}

int function_output_count(const Function* function) {
    const Operation* operation = operation_of(function);
    return operation->output_count ? operation->output_count(function) : 1;
}

void* copy_function(const void* function, size_t size, int64_t extra) {
    void* copy = allocate(1, add_sizes(size, extra));
    return copy ? memcpy(copy, function, size) : NULL;
}

void free_function(void* function) {
    release(function);
}

void mark_row(const Gradient* gradient, int64_t row) {
    Row_set* set = gradient->rows;
    if (!set || !set->tracking || set->marked[row]) return;
    set->marked[row] = true;
    set->rows[set->count++] = row;
}
