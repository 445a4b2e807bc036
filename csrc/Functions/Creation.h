/* Makes the structs of the built-in functions. */
#pragma once

#include "Graph/Operations.h"

/* The three calls that each of Java's ten functions offers under its own name. */
#define NAMED_CALLS(name, Type)                                                                    \
    void free_##name(Type* function) {                                                             \
        free_function(function);                                                                   \
    }                                                                                              \
    Tensor_ptr calculate_##name(const void* function, const Tensor* tensor) {                      \
        return calculate_function(function, tensor);                                               \
    }                                                                                              \
    Tensor_ptr derivative_##name(const void* function, const Tensor* value,                        \
                                 const Tensor* backward) {                                         \
        return derivative_function(function, value, backward);                                     \
    }

/* A function that has no settings. */
static inline Function* create_plain(const Operation* operation) {
    return copy_function(&(Function) BUILT_IN(operation), sizeof(Function), 0);
}

/* A function's settings follow its Function, so this is the address of both. */
#define CREATE(Type, operation, ...) ((Function*) NEW_FUNCTION(Type, operation, __VA_ARGS__))
