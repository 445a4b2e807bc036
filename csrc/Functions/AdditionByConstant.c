#include "AdditionByConstant.h"

#define NAME ADDITION_BY_CONSTANT
#define TITLE "AdditionByConstant"
#define SELF Addition_by_constant
#define VALUE (x + (real) self.constant)
#define DERIVATIVE g
#define LINEAR
#include "Functions/Elementwise/Pointwise.def"

Addition_by_constant_ptr create_addition_by_constant(double constant) {
    return NEW_FUNCTION(Addition_by_constant, &ADDITION_BY_CONSTANT.operation,
                        .constant = constant);
}

NAMED_CALLS(addition_by_constant, Addition_by_constant)
