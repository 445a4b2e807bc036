#include "Inverse.h"

#define NAME INVERSE
#define TITLE "Inverse"
#define VALUE (1 / x)
#define DERIVATIVE (-(y * y) * g) /* y is the output, so this is -g/x² */
#define CYCLES 0.5
#include "Functions/Elementwise/Pointwise.def"

Inverse_ptr create_inverse(void) {
    return (Inverse_ptr) create_plain(&INVERSE.operation);
}

NAMED_CALLS(inverse, Inverse)
