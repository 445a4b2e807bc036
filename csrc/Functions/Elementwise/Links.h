/* Lets a chain see inside the functions of several cells. */
#pragma once

#include "Functions/Arithmetic.h"

typedef struct {
    Function function;
    Combinator combinator;
} Arithmetic;

/* NULL for any other kind of function. */
const Arithmetic* as_arithmetic(const Function* function);

bool is_where(const Function* function);
bool is_comparison(const Function* function);

/* Runs a comparison of reals on the caller's thread, and gives its 1s and 0s as reals. */
void compare_strips(const Function* function, Dtype dtype, const void* a, const void* b,
                    void* result, int64_t count);
