/* Lets a chain see inside the arithmetic functions. */
#pragma once

#include "Functions/Arithmetic.h"

typedef struct {
    Function function;
    Combinator combinator;
} Arithmetic;

/* NULL for any other kind of function. */
const Arithmetic* as_arithmetic(const Function* function);
