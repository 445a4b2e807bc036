#include "SquareRoot.h"

#define NAME SQUARE_ROOT
#define TITLE "SquareRoot"
#define SELF Square_root
#define VALUE vsqrt((real) self.epsilon + x)
#define DERIVATIVE (g / (2 * y)) /* y is the output, so this is g/(2·√(ε + x)) */
#define CYCLES 0.7
#include "Functions/Elementwise/Pointwise.def"

Square_root_ptr create_square_root(double epsilon) {
    return NEW_FUNCTION(Square_root, &SQUARE_ROOT.operation, .epsilon = epsilon);
}

NAMED_CALLS(square_root, Square_root)
