#include "Functions/Elementary.h"

#include "Kernels/Vector.h"

#define KERNEL_TEXT "Functions/Elementwise/Elementary.inc"
#include "Kernels/Stamp.inc"

typedef struct {
    Function function;
    double low, high, tie;
} Clip;

#define NAME EXP
#define TITLE "Exp"
#define VALUE KERNEL(gradual_exp)(x)
#define DERIVATIVE (y * g)
#define CYCLES 1.5
#include "Pointwise.def"

#define NAME LOG1P
#define TITLE "Log1p"
#define VALUE KERNEL(log_one_plus)(x)
#define GRADIENT (g / (1 + x))
#define CYCLES 2.5
#include "Pointwise.def"

#define NAME ABS
#define TITLE "Abs"
#define VALUE vabs(x)
#define GRADIENT choose(x > 0, g, only(x < 0, -g))
#include "Pointwise.def"

#define NAME SIN
#define TITLE "Sin"
#define VALUE KERNEL(shifted_sine)(x, 0)
#define GRADIENT (KERNEL(shifted_sine)(x, 1) * g)
#define CYCLES 2
#include "Pointwise.def"

#define NAME COS
#define TITLE "Cos"
#define VALUE KERNEL(shifted_sine)(x, 1)
#define GRADIENT (-KERNEL(shifted_sine)(x, 0) * g)
#define CYCLES 2
#include "Pointwise.def"

#define NAME CLIP
#define TITLE "Clip"
#define SELF Clip
#define VALUE vmin(splat(self.high), vmax(splat(self.low), x))
#define GRADIENT KERNEL(clip_slope)(x, g, self.low, self.high, self.tie)
#include "Pointwise.def"

Function* sp_create_exp(void) {
    return create_plain(&EXP.operation);
}

Function* sp_create_log1p(void) {
    return create_plain(&LOG1P.operation);
}

Function* sp_create_abs(void) {
    return create_plain(&ABS.operation);
}

Function* sp_create_sin(void) {
    return create_plain(&SIN.operation);
}

Function* sp_create_cos(void) {
    return create_plain(&COS.operation);
}

Function* sp_create_clip(double low, double high, double tie) {
    return CREATE(Clip, &CLIP.operation, .low = low, .high = high, .tie = tie);
}
