#include "MultiplyByConstant.h"

#define NAME MULTIPLY_BY_CONSTANT
#define TITLE "MultiplyByConstant"
#define SELF Multiply_by_constant
#define VALUE ((real) self.constant * x)
#define DERIVATIVE ((real) self.constant * g)
#define LINEAR
#include "Functions/Elementwise/Pointwise.def"

Multiply_by_constant_ptr create_multiply_by_constant(double constant) {
    return NEW_FUNCTION(Multiply_by_constant, &MULTIPLY_BY_CONSTANT.operation,
                        .constant = constant);
}

NAMED_CALLS(multiply_by_constant, Multiply_by_constant)
