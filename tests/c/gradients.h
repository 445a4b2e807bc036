/* Checks a function's values and gradients on random inputs. */
#pragma once

#include "check.h"

/* float32 against float64, and float64 against central differences. The int64 inputs take their
 * cells from `integers`, in turn. Frees the function. */
void check_function(void* f, int count, const Shape* shapes, const int64_t* integers);

#define SHAPE(type, ...)                                                                           \
    {                                                                                              \
        .dtype = type, .rank = COUNT(((int64_t[]) {__VA_ARGS__})), .size = {__VA_ARGS__}           \
    }
#define OF(...) SHAPE(DTYPE_FLOAT64, __VA_ARGS__)
#define INTEGERS(...) SHAPE(DTYPE_INT64, __VA_ARGS__)
#define CHECK_GRADIENT(f, ...)                                                                     \
    check_function(f, COUNT(((Shape[]) {__VA_ARGS__})), (Shape[]) {__VA_ARGS__}, NULL)
