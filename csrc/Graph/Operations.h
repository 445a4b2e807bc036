/* Private helpers for running and for writing Operations. */
#pragma once

#include "Tensor/Cells.h"
#include "Apply.h"

/* The function's own Operation, or the one that runs its first two slots. */
const Operation* operation_of(const Function* function);

static inline uint64_t input_bit(int input) {
    return (uint64_t) 1 << lesser(input, 63);
}

/* The Function of a built-in Operation. */
#define BUILT_IN(slots)                                                                            \
    {.calculate = calculate_function, .derivative = derivative_function, .operation = (slots)}

/* A copy on the heap of a function's struct, with room for `extra` bytes after it. */
void* copy_function(const void* function, size_t size, int64_t extra);
#define NEW_FUNCTION(type, operation, ...)                                                         \
    copy_function(&(type) {.function = BUILT_IN(operation), __VA_ARGS__}, sizeof(type), 0)

/* The rows of a gradient that may be non-zero. Only an optimizer's step tracks them. */
typedef struct row_set {
    bool tracking;
    bool* marked;
    int64_t *rows, count;
} Row_set;

static inline bool accumulates(const Gradient* gradient) {
    return gradient->mode == GRADIENT_ACCUMULATE;
}

/* The cells of an input's gradient, or NULL if it is skipped or the call has no such input. */
static inline void* gradient_cells(const Call* call, int input) {
    const bool wanted = input >= 0 && input < call->input_count && call->gradients[input].mode;
    return wanted ? call->gradients[input].tensor->data : NULL;
}

static inline void clear_tensor(const Tensor* tensor) {
    memset(tensor->data, 0, shape_bytes(&tensor->shape));
}

/* The same, ready to be added to: for gradients that can only accumulate. */
static inline void* summable_gradient(const Call* call, int input) {
    void* cells = gradient_cells(call, input);
    if (cells && !accumulates(&call->gradients[input])) clear_tensor(call->gradients[input].tensor);
    return cells;
}

/* For TYPES_MIXED rules. `what` names the input in the message. */
Status expect_real(const Signature* signature, int input, const char* what);
Status expect_type(const Signature* signature, int input, Dtype dtype, const char* what);

/* Matches an input against a Dtype and sizes. */
Status expect_shape(Signature* signature, int input, Shape expected, const char* what);

/* Widens `shape` to what it and `other` broadcast to. Only a literal 1 broadcasts. */
Status broadcast_shapes(Signature* signature, Shape* shape, const Shape* other);
