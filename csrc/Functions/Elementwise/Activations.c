#include "Functions/Activations.h"

#include "Kernels/Vector.h"

#define KERNEL_TEXT "Functions/Elementwise/Activations.inc"
#include "Kernels/Stamp.inc"

typedef struct {
    Function function;
    double a, b, c;
} Tuned;

#define NAME NEGATION
#define TITLE "Negation"
#define VALUE (-x)
#define DERIVATIVE (-g)
#define LINEAR
#include "Pointwise.def"

#define NAME SIGMOID
#define TITLE "Sigmoid"
#define VALUE vsigmoid(x)
#define DERIVATIVE (y * (1 - y) * g)
#define CYCLES 1.5
#include "Pointwise.def"

#define NAME TANH
#define TITLE "Tanh"
#define VALUE vtanh(x)
#define DERIVATIVE ((1 - y * y) * g)
#define CYCLES 1.5
#include "Pointwise.def"

#define NAME RELU
#define TITLE "ReLU"
#define VALUE vmax(splat(0), x)
#define DERIVATIVE only(y > 0, g)
#include "Pointwise.def"

#define NAME ELU
#define TITLE "ELU"
#define SELF Tuned
#define VALUE choose(x > 0, x, (real) self.a * vexpm1(vmin(splat(0), x)))
#define DERIVATIVE choose(y < 0, (y + (real) self.a) * g, g)
#define GRADIENT choose(x > 0, g, (real) self.a * vexp(x) * g)
#define CYCLES 1.5
#include "Pointwise.def"

#define NAME DELU
#define TITLE "DELU"
#define SELF Tuned
#define VALUE choose(x > (real) self.c, x, (vexp((real) self.a * x) - 1) / (real) self.b)
#define DERIVATIVE                                                                                 \
    choose(y > (real) self.c, g, (y * (real) self.b + 1) * (real) (self.a / self.b) * g)
#define GRADIENT                                                                                   \
    choose(x > (real) self.c, g, (real) (self.a / self.b) * vexp((real) self.a * x) * g)
#define CYCLES 1.5
#include "Pointwise.def"

#define NAME LOGARITHM
#define TITLE "Logarithm"
#define VALUE vlog(x)
#define DERIVATIVE (g / vexp(y))
#define GRADIENT (g / x)
#define CYCLES 2
#include "Pointwise.def"

#define NAME SOFTPLUS
#define TITLE "Softplus"
#define VALUE vsoftplus(x)
#define DERIVATIVE (-vexpm1(-y) * g)
#define CYCLES 3
#include "Pointwise.def"

#define NAME POWER
#define TITLE "Power"
#define SELF Tuned
#define VALUE KERNEL(raise)(x, self.a)
#define GRADIENT (self.a == 0 ? splat(0) : (real) self.a * KERNEL(raise)(x, self.a - 1) * g)
#define CYCLES 2
#include "Pointwise.def"

#define NAME SILU
#define TITLE "SiLU"
#define VALUE KERNEL(gated)(x, vsigmoid(x))
#define GRADIENT (KERNEL(silu_slope)(x) * g)
#define CYCLES 2
#include "Pointwise.def"

#define NAME GELU
#define TITLE "GELU"
#define VALUE KERNEL(gated)(x, vnormal_cdf(x))
#define ROUGH KERNEL(rough_gelu)(x)
#define GRADIENT (KERNEL(gelu_slope)(x) * g)
#define CYCLES 3
#include "Pointwise.def"

#define NAME TANH_GELU
#define TITLE "GELU"
#define VALUE KERNEL(gated)(x, KERNEL(tanh_gate)(x))
#define GRADIENT (KERNEL(tanh_gelu_slope)(x) * g)
#define CYCLES 2
#include "Pointwise.def"

#define NAME MISH
#define TITLE "Mish"
#define VALUE KERNEL(gated)(x, vtanh(vsoftplus(x)))
#define GRADIENT (KERNEL(mish_slope)(x) * g)
#define CYCLES 5
#include "Pointwise.def"

#define NAME TANH_SHRINK
#define TITLE "TanhShrink"
#define VALUE (x - vtanh(x))
#define GRADIENT (vtanh(x) * vtanh(x) * g)
#define CYCLES 1.5
#include "Pointwise.def"

Function* create_negation(void) {
    return create_plain(&NEGATION.operation);
}

Function* create_sigmoid(void) {
    return create_plain(&SIGMOID.operation);
}

Function* create_tanh(void) {
    return create_plain(&TANH.operation);
}

Function* create_relu(void) {
    return create_plain(&RELU.operation);
}

Function* create_elu(double a) {
    return CREATE(Tuned, &ELU.operation, .a = a);
}

Function* create_delu(double a, double b, double xc) {
    return CREATE(Tuned, &DELU.operation, .a = a, .b = b, .c = xc);
}

Function* create_logarithm(void) {
    return create_plain(&LOGARITHM.operation);
}

Function* create_softplus(void) {
    return create_plain(&SOFTPLUS.operation);
}

Function* create_power(double n) {
    return CREATE(Tuned, &POWER.operation, .a = n);
}

Function* create_silu(void) {
    return create_plain(&SILU.operation);
}

Function* create_gelu(bool approximate) {
    return create_plain(approximate ? &TANH_GELU.operation : &GELU.operation);
}

Function* create_mish(void) {
    return create_plain(&MISH.operation);
}

Function* create_tanh_shrink(void) {
    return create_plain(&TANH_SHRINK.operation);
}
